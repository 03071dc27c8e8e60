//! Random statements. Jumps may leave any number of them at once, so the control flow is far from structured.

use crate::generate::Generator;
use lanelift::cranelift::codegen::ir::condcodes::IntCC;
use lanelift::cranelift::codegen::ir::types::{F32, I8, I32, I64};
use lanelift::cranelift::codegen::ir::{AtomicRmwOp, Block, InstBuilder, JumpTableData, MemFlagsData, TrapCode, Value};

impl Generator<'_> {
    pub fn statement(&mut self) {
        self.statements_left = self.statements_left.saturating_sub(1);
        match self.rng.u8(..26) {
            0..4 => self.branch(),
            4..7 if self.loop_depth < 3 => self.counted_loop(),
            7 => self.table(),
            8..12 => self.early_exit(),
            12 | 13 => {
                let (address, offset, ty) = self.own_place(1);
                let value = self.expression(ty, false, 1);
                self.store(value, address, offset);
            }
            14 | 15 => self.call(),
            16 if self.may_trap => self.conditional_trap(),
            17 if self.one_in(2) => self.update_shared(),
            _ => {
                let (variable, ty, is_uniform) = self.pick(&self.variables.clone());
                let value = self.expression(ty, is_uniform, 2);
                self.b.def_var(variable, value);
            }
        }
    }

    /// Builds some statements from the start of a block, and then a jump.
    fn arm(&mut self, start: Block, end: Block) {
        self.b.switch_to_block(start);
        for _ in 0..self.rng.u32(1..4).min(self.statements_left) {
            self.statement();
        }
        self.b.ins().jump(end, &[]);
    }

    fn branch_to(&mut self, taken: Block, other: Block) {
        let is_uniform = self.one_in(3);
        let condition = self.condition(is_uniform, 1);
        let (taken, other) = if self.rng.bool() { (taken, other) } else { (other, taken) };
        self.b.ins().brif(condition, taken, &[], other, &[]);
    }

    fn branch(&mut self) {
        let [first, second, end] = [(); 3].map(|()| self.b.create_block());
        self.branch_to(first, second);
        self.labels.extend([end, second]);
        self.arm(first, end);
        self.labels.pop();
        self.arm(second, end);
        self.labels.pop();
        self.b.switch_to_block(end);
    }

    fn table(&mut self) {
        let (arms, end): (Vec<Block>, _) =
            ((0..self.rng.u32(1..4)).map(|_| self.b.create_block()).collect(), self.b.create_block());
        self.labels.push(end);
        let targets = [&arms[..], &arms, &self.labels].concat();
        let mut calls = Vec::new();
        for _ in 0..self.rng.u32(2..8) {
            let target = self.pick(&targets);
            calls.push(self.b.func.dfg.block_call(target, &[]));
        }
        let is_uniform = self.one_in(3);
        let (selector, table) =
            (self.expression(I32, is_uniform, 1), self.b.create_jump_table(JumpTableData::new(calls[0], &calls[1..])));
        let selector = if self.one_in(4) { selector } else { self.b.ins().band_imm_u(selector, 7) };
        self.b.ins().br_table(selector, table);
        for (position, &arm) in arms.iter().enumerate() {
            let falls_through = self.one_in(3);
            self.arm(arm, arms.get(position + 1).copied().filter(|_| falls_through).unwrap_or(end));
        }
        self.labels.pop();
        self.b.switch_to_block(end);
    }

    /// The count is tested at the top, at the bottom, or after a few statements. Rarely, the loop has a second entry.
    fn counted_loop(&mut self) {
        let [header, test, body, end] = [(); 4].map(|()| self.b.create_block());
        let (counter, is_uniform) = (self.b.declare_var(I32), self.rng.bool());
        let trips = self.expression(I32, is_uniform, 1);
        let trips = self.b.ins().band_imm_u(trips, 3);
        self.b.def_var(counter, trips);
        if self.one_in(40) {
            self.branch_to(header, body);
        } else {
            self.b.ins().jump(header, &[]);
        }
        self.loop_depth += 1;
        self.labels.extend([end, test]);
        if self.rng.bool() {
            self.arm(header, test);
        } else {
            self.b.switch_to_block(header);
            self.b.ins().jump(test, &[]);
        }
        self.labels.pop();

        self.b.switch_to_block(test);
        let left = self.b.use_var(counter);
        let (goes_on, fewer) =
            (self.b.ins().icmp_imm_s(IntCC::SignedGreaterThan, left, 0), self.b.ins().iadd_imm_s(left, -1));
        self.b.def_var(counter, fewer);
        if self.rng.bool() {
            self.assign(left);
        }
        let is_at_bottom = self.one_in(4);
        self.b.ins().brif(goes_on, if is_at_bottom { header } else { body }, &[], end, &[]);
        self.labels.push(header);
        self.arm(body, header);
        self.labels.truncate(self.labels.len() - 2);
        self.loop_depth -= 1;
        self.b.switch_to_block(end);
    }

    /// Mixes an integer into one of the variables.
    fn assign(&mut self, value: Value) {
        let integers: Vec<_> = self.variables.iter().copied().filter(|variable| variable.1.is_int()).collect();
        let (variable, ty, _) = self.pick(&integers);
        let (old, bits) = (self.b.use_var(variable), self.bits_of(value, ty));
        let new = if self.rng.bool() { bits } else { self.b.ins().iadd(old, bits) };
        self.b.def_var(variable, new);
    }

    fn early_exit(&mut self) {
        let rest = self.b.create_block();
        if self.labels.is_empty() || self.one_in(4) {
            let returning = self.b.create_block();
            self.branch_to(returning, rest);
            self.b.switch_to_block(returning);
            self.finish();
        } else {
            let label = self.pick(&self.labels.clone());
            self.branch_to(label, rest);
        }
        self.b.switch_to_block(rest);
    }

    fn conditional_trap(&mut self) {
        let (is_uniform, code) = (self.one_in(8), TrapCode::unwrap_user(self.rng.u8(1..5)));
        let value = self.expression(I32, is_uniform, 1);
        let rarely_zero = self.b.ins().band_imm_u(value, 15);
        if self.rng.bool() {
            self.b.ins().trapz(rarely_zero, code);
            return;
        }
        let (trapping, rest) = (self.b.create_block(), self.b.create_block());
        self.b.ins().brif(rarely_zero, rest, &[], trapping, &[]);
        self.b.switch_to_block(trapping);
        if self.rng.bool() {
            self.call();
        }
        self.b.ins().trap(code);
        self.b.switch_to_block(rest);
    }

    fn call(&mut self) {
        let is_uniform = self.one_in(3);
        let integer = self.expression(I64, is_uniform, 1);
        let (memory, _) = self.pick(&self.records.clone());
        let calls_helper = !self.helpers.is_empty() && !self.one_in(4);
        let (callee, depth) = match self.recursion {
            Some((own, depth)) if self.loop_depth == 0 && self.rng.bool() => (own, self.b.ins().iadd_imm_s(depth, -1)),
            _ if calls_helper => {
                let depth = self.expression(I32, is_uniform, 0);
                (self.pick(&self.helpers.clone()), self.b.ins().band_imm_u(depth, 2))
            }
            _ => return self.call_host(integer),
        };
        let (calling, rest) = (self.b.create_block(), self.b.create_block());
        let may_call = self.b.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, depth, 0);
        self.b.ins().brif(may_call, calling, &[], rest, &[]);
        self.b.switch_to_block(calling);
        let float = self.expression(F32, false, 0);
        let call = self.b.ins().call(callee, &[memory, depth, integer, float]);
        self.assign(self.b.inst_results(call)[0]);
        self.b.ins().jump(rest, &[]);
        self.b.switch_to_block(rest);
    }

    fn call_host(&mut self, integer: Value) {
        let args = [integer, self.expression(I8, false, 0)];
        let call = if self.one_in(4) {
            let address = self.b.ins().func_addr(I64, self.host_function);
            let signature = self.b.func.dfg.ext_funcs[self.host_function].signature;
            self.b.ins().call_indirect(signature, address, &args)
        } else {
            self.b.ins().call(self.host_function, &args)
        };
        self.assign(self.b.inst_results(call)[0]);
    }

    /// Changes memory that all rows share: in a way whose result shows their order, or with an atomic addition.
    fn update_shared(&mut self) {
        let Some((shared, _)) = self.shared_and_index else { return };
        let value = self.expression(I64, false, 1);
        if self.one_in(3) {
            let address = self.b.ins().iadd_imm_u(shared, 56);
            self.b.ins().atomic_rmw(I64, MemFlagsData::trusted(), AtomicRmwOp::Add, address, value);
            return;
        }
        let (address, offset) = if self.rng.bool() {
            (shared, 32 + 8 * self.rng.i32(0..3))
        } else {
            let key = self.b.ins().band_imm_u(value, 24);
            (self.b.ins().iadd(shared, key), 0)
        };
        let old = self.b.ins().load(I64, MemFlagsData::trusted(), address, offset);
        let tripled = self.b.ins().imul_imm_u(old, 3);
        let new = self.b.ins().iadd(tripled, value);
        self.store(new, address, offset);
    }
}
