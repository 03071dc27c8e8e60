//! Makes the rest of a round fit to run for a gang from a queue, and for one that has left some lanes there.

use super::Regrouper;
use crate::analysis::gang::suspension::Point;
use crate::ir::types::I64;
use crate::ir::{Access, Block, Inst, Op, TypeExt, Value, Values};
use crate::opt::variables::Variable;
use rustc_hash::{FxHashMap, FxHashSet};

impl Regrouper<'_> {
    /// Cuts the rest loose from the start of the round, which a gang from a queue has not run. The rounds' own vectors
    /// go through variables, and anything else is made anew. Gives the variable of the arm's mask, if the rest uses that.
    pub(super) fn detach_rest(&mut self) -> Option<Variable> {
        let suspension = &self.regrouping.suspension;
        let mut variables: FxHashMap<Value, Variable> = FxHashMap::default();
        let mut own_mask = None;
        for &input in &suspension.inputs {
            let wide = self.copy.wide[&input];
            let variable = self.variables.add_for(self.b.func, wide);
            variables.insert(wide, variable);
            if input == suspension.mask {
                own_mask = Some(variable);
            } else {
                self.saved.push((variable, self.b.ty(wide)));
            }
        }
        let rest: Vec<Block> = suspension.rest.iter().map(|block| self.copy.blocks[block]).collect();
        let before: FxHashSet<Block> =
            self.copy.blocks.values().copied().filter(|block| !rest.contains(block)).collect();
        for inst in rest.iter().flat_map(|&block| self.b.func.insts(block)).collect::<Vec<_>>() {
            let mut uses: Values = self.b.func.uses(inst).collect();
            self.b.go_before(inst);
            for value in &mut uses {
                *value = match variables.get(value) {
                    Some(&variable) => self.get(variable),
                    None => self.made_anew(*value, self.copy.counter, &|block| before.contains(&block)),
                };
            }
            self.b.func.set_uses(inst, &uses);
        }
        own_mask
    }

    /// Computes a value again, for a round with this counter, as far as it is computed in some blocks.
    fn made_anew(&mut self, value: Value, counter: Value, is_skipped: &dyn Fn(Block) -> bool) -> Value {
        if value == self.copy.counter {
            return counter;
        }
        if !is_skipped(self.b.func.def_block(value)) {
            return value;
        }
        let (op, args) = self.b.func.view(value);
        let args: Values = args.into_iter().map(|arg| self.made_anew(arg, counter, is_skipped)).collect();
        self.b.op(op, self.b.ty(value), &args)
    }

    /// A loop that has been paused makes one trip with no lane on.
    pub(super) fn allow_empty_trip(&mut self) {
        let Point::Loop { this, .. } = self.regrouping.suspension.point else { return };
        for block in &self.plan.rounds.counting.loops.all[this].blocks {
            for access in self.b.func.accesses(self.copy.blocks[block]).collect::<Vec<_>>() {
                if let Some(mask) = access.mask.filter(|_| access.mem.some_active) {
                    self.b.go_before(access.inst);
                    self.replace_mask(&access, mask);
                }
            }
        }
    }

    /// Keeps the lanes that are not live out of votes and accesses.
    pub(super) fn hide_lanes(&mut self) {
        // An address is traced back before any block is split.
        let exposed: Vec<(Inst, Option<Value>)> =
            self.regrouping.suspension.exposed.iter().map(|&inst| self.with_first_address(inst)).collect();
        for (inst, first_address) in exposed {
            self.b.go_before(inst);
            self.b.loc = self.b.func.loc(inst);
            let live = self.get(self.state.live);
            match (self.b.func.access(inst), first_address) {
                (Some(access), Some(first_address)) => self.fork_access(&access, first_address, live),
                (Some(access), None) => {
                    let mask = self.restricted(access.mask, live);
                    self.replace_mask(&access, mask);
                }
                (None, _) => {
                    let [mask] = self.b.func.operands(inst);
                    let mask = if self.b.func.op(inst) == Op::Any {
                        self.restricted(Some(mask), live)
                    } else {
                        let dissenting = self.b.binary(Op::AndNot, live, mask);
                        self.b.unary(Op::Not, dissenting)
                    };
                    self.b.func.set_args(inst, &[mask]);
                }
            }
        }
    }

    /// The copy of an instruction. If that is a contiguous access, also the address that it has in the first round.
    fn with_first_address(&mut self, original: Inst) -> (Inst, Option<Value>) {
        let inst = self.copy.insts[&original];
        let Some(access) = self.b.func.access(inst).filter(|access| access.index.is_none()) else {
            return (inst, None);
        };
        let (copy, start) = (self.copy, self.entry.args[self.plan.rounds.position]);
        self.b.go_before(inst);
        (inst, Some(self.made_anew(access.address, start, &|block| copy.blocks.values().any(|&own| own == block))))
    }

    fn restricted(&mut self, mask: Option<Value>, live: Value) -> Value {
        mask.map_or(live, |mask| self.b.binary(Op::And, mask, live))
    }

    /// Gives a masked access another mask, which may be empty.
    fn replace_mask(&mut self, access: &Access, mask: Value) {
        let (mut op, mut args) = (access.op, self.b.func.args(access.inst));
        *op.mem_mut().expect("an access has its promises") = access.mem.unmasked();
        args[op.mask_operand().expect("the access has a mask")] = mask;
        let ty = access.is_read().then(|| self.b.ty(access.data));
        let made = self.b.inst(op, ty.as_slice(), &args);
        let results = Values::from_slice(self.b.func.results(made));
        self.b.func.replace(access.inst, &results);
    }

    /// Makes a contiguous access in each lane's own element if the gang is from a queue, and as it stands if not.
    fn fork_access(&mut self, access: &Access, first_address: Value, live: Value) {
        let (ty, mask) = (self.b.ty(access.data), self.restricted(access.mask, live));
        let (is_resumed, iterations) = (self.get(self.state.is_resumed), self.get(self.state.iterations));
        let before = self.b.func.block_of(access.inst).expect("the access is in a block");
        let join = self.b.func.split_block(access.inst);
        let [in_place, by_lane] = self.add_blocks(before);
        self.b.go_to_end(before);
        self.b.brif(is_resumed, (by_lane, &[]), (in_place, &[]));

        self.b.go_to_end(by_lane);
        let (mem, scale) = (access.mem.plain(), ty.lane_bytes() as u8);
        let index = self.b.resize(Op::ExtU, I64, iterations);
        // The source has no gather or scatter here, so this one has no place, and gets no warning.
        let loc = std::mem::take(&mut self.b.loc);
        if access.is_read() {
            let gathered = self.b.op(Op::Gather(mem, scale), ty, &[first_address, index, mask]);
            let loaded = access.merge.map_or(gathered, |merge| self.b.select(mask, gathered, merge));
            self.b.jump(join, &[loaded]);
        } else {
            self.b.effect(Op::Scatter(mem, scale), &[access.data, first_address, index, mask]);
            self.b.jump(join, &[]);
        }

        self.b.loc = loc;

        self.b.go_to_end(in_place);
        let loaded = self.in_place(access, mask);
        self.b.jump(join, loaded.as_slice());
        let joined = loaded.map(|_| self.b.func.add_param(join, ty));
        self.b.func.replace(access.inst, joined.as_slice());
    }

    /// An access that every round makes needs no mask. What it stores in a lane that has been set aside is wrong, but
    /// that lane stores there again, and nothing reads it in between.
    fn in_place(&mut self, access: &Access, mask: Value) -> Option<Value> {
        let (ty, mem) = (self.b.ty(access.data), access.mem.unmasked());
        match access.op {
            Op::Load(_) => Some(self.b.op(access.op, ty, &[access.address])),
            Op::MaskedLoad(_) => Some(self.b.op(Op::MaskedLoad(mem), ty, &[access.address, mask, access.merge?])),
            Op::Store(_) if !self.regrouping.reads_own_writes => {
                self.b.effect(access.op, &[access.data, access.address]);
                None
            }
            _ => {
                self.b.effect(Op::MaskedStore(mem), &[access.data, access.address, mask]);
                None
            }
        }
    }
}
