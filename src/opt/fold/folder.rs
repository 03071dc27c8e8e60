//! Simplifies one instruction at a time, and gives equal expressions one value.
//!
//! The rules are tried only where something has changed since the last walk: on an instruction that is new or has
//! another operand, and on those that are computed from it in a few steps.

use super::facts::Facts;
use super::numbering::{Expression, Numbering};
use super::rules;
use crate::analysis::float_mode::{self, Epoch};
use crate::ir::{Block, Cfg, Class, Func, Inst, Op, Type, Value, Values};
use crate::opt::{Context, Stage};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::ReservedValue;
use smallvec::SmallVec;

/// How deep rules may build on rules.
const MOST_NESTING: u32 = 24;
/// How many operations a rule looks at, from the one that it simplifies back. A change further back rarely matters.
const REACH: u8 = 5;

pub(super) struct Folder<'a, 'cx> {
    pub(super) func: &'a mut Func,
    pub(super) cfg: &'a Cfg,
    pub(super) cx: &'a Context<'cx>,
    pub(super) block: Block,
    pub(super) facts: Facts,
    /// The instruction being simplified. New ones go before it.
    inst: Inst,
    /// The float mode there.
    epoch: Epoch,
    nesting: u32,
    numbering: Numbering,
    /// The float mode at each numbered instruction, if the module ever sets it.
    epochs: SecondaryMap<Inst, Epoch>,
    /// For each value, how many more operations after it are within reach of a change.
    reach_left: SecondaryMap<Value, u8>,
}

impl<'a, 'cx> Folder<'a, 'cx> {
    pub(super) fn new(func: &'a mut Func, cfg: &'a Cfg, cx: &'a Context<'cx>) -> Self {
        Self {
            cfg,
            cx,
            block: func.entry(),
            facts: Facts::default(),
            inst: Inst::reserved_value(),
            epoch: Epoch::Entry,
            nesting: 0,
            numbering: Numbering::new(func),
            epochs: SecondaryMap::new(),
            reach_left: func.dense_map(),
            func,
        }
    }

    pub(super) fn enter(&mut self, block: Block, epoch: Epoch) {
        (self.block, self.epoch) = (block, epoch);
        for position in 0..self.func.params(block).len() {
            let param = self.func.params(block)[position];
            if self.func.take_news_of(param) {
                self.reach_left[param] = REACH - 1;
            }
        }
    }

    /// Replaces an instruction of the current block, if there is something simpler or an equal value before it.
    #[inline]
    pub(super) fn visit(&mut self, inst: Inst) {
        let reach = self.update_operands(inst);
        if !self.func.op(inst).is_pure() {
            if self.cx.calls.set_float_mode && float_mode::may_change(self.func.op(inst)) {
                self.epoch = Epoch::After(inst);
            }
            if reach > 0 {
                self.visit_effect(inst);
            }
            return;
        }
        let simpler = if reach > 0 { self.simplify_inst(inst, reach) } else { None };
        let value = simpler.or_else(|| self.number(inst));
        if let Some(value) = value.filter(|&value| value != self.func.result(inst)) {
            self.func.replace(inst, &[value]);
        }
    }

    /// Gives an instruction the simplest operands that are known. Gives how many operations from it on, with itself,
    /// are within reach of a change.
    #[inline(always)]
    fn update_operands(&mut self, inst: Inst) -> u8 {
        let func = &*self.func;
        let mut reach = if func.is_marked_folded(inst) { 0 } else { REACH };
        let mut may_change = false;
        for &arg in func.stored_args(inst) {
            reach = reach.max(self.reach_left[arg]);
            may_change |= func.is_alias(arg) || self.may_be_refined(arg);
        }
        if may_change && self.replace_operands(inst) { REACH } else { reach }
    }

    /// Says whether it replaced any.
    fn replace_operands(&mut self, inst: Inst) -> bool {
        let mut changed = false;
        for position in 0..self.func.stored_args(inst).len() {
            let stored = self.func.stored_args(inst)[position];
            let arg = self.refine(self.func.resolve(stored));
            if arg != stored {
                self.func.set_arg(inst, position, arg);
                changed = true;
            }
        }
        changed
    }

    fn simplify_inst(&mut self, inst: Inst, reach: u8) -> Option<Value> {
        let (mut op, result) = (self.func.op(inst), self.func.result(inst));
        self.inst = inst;
        self.reach_left[result] = reach - 1;
        if self.cx.stage > Stage::Wide && op != op.wrapping() {
            op = op.wrapping();
            self.func.set_op(inst, op);
            self.reach_left[result] = REACH - 1;
        }
        self.func.mark_folded(inst);
        let (args, count) = self.func.padded_stored_args(inst);
        match args.get(..count) {
            Some(args) => self.simplify(op, self.func.ty(result), args),
            None => self.simplify(op, self.func.ty(result), &self.func.args(inst)),
        }
    }

    pub(super) fn visit_effect(&mut self, inst: Inst) {
        self.inst = inst;
        self.func.mark_folded(inst);
        if self.func.op(inst).class() != Class::Terminator {
            rules::simplify_effect(self, inst);
        }
    }

    /// Replaces an instruction with another that is not pure, and simplifies that.
    pub(super) fn replace_effect(&mut self, old: Inst, op: Op, args: &[Value]) {
        let types: SmallVec<[Type; 2]> = self.func.results(old).iter().map(|&value| self.func.ty(value)).collect();
        let new = self.func.before(old).inst(op, &types, args);
        self.func.replace(old, &Values::from_slice(self.func.results(new)));
        self.visit_effect(new);
    }

    /// The simplest value for an operation, made if need be.
    pub(super) fn build(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.nesting += 1;
        let simpler = if self.nesting < MOST_NESTING { self.simplify(op, ty, args) } else { None };
        self.nesting -= 1;
        let value = simpler.or_else(|| self.find_equal(op, ty, args)).unwrap_or_else(|| {
            let inst = self.func.before(self.inst).inst(op, &[ty], args);
            if self.nesting + 1 < MOST_NESTING {
                self.func.mark_folded(inst);
            }
            self.number(inst);
            self.func.result(inst)
        });
        self.refine(value)
    }

    /// An earlier value for an operation that does not exist yet.
    fn find_equal(&self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let expression = Expression::new(op, ty, rules::padded(args)?);
        let earlier = self.numbering.find(self.func, self.numbering.bucket(&expression), &expression)?;
        self.is_usable(earlier).then(|| self.func.result(earlier))
    }

    /// An earlier value that equals an instruction's. If there is none, later instructions will find this one.
    #[inline(always)]
    fn number(&mut self, inst: Inst) -> Option<Value> {
        // A constant has no operands, and is made only once.
        let ([a, b, c, _], 1..=3) = self.func.padded_stored_args(inst) else { return None };
        let expression = Expression::new(self.func.op(inst), self.func.ty(self.func.result(inst)), [a, b, c]);
        let bucket = self.numbering.bucket(&expression);
        if let Some(earlier) = self.numbering.find(self.func, bucket, &expression)
            && self.is_usable(earlier)
        {
            return Some(self.func.result(earlier));
        }
        self.numbering.insert(bucket, inst);
        if self.cx.calls.set_float_mode {
            self.epochs[inst] = self.epoch;
        }
        None
    }

    /// Whether a numbered instruction has run by now, and would give the same result here.
    fn is_usable(&self, earlier: Inst) -> bool {
        let has_run = self.func.block_of(earlier).is_some_and(|block| self.cfg.dominates(block, self.block));
        let mode_may_differ = self.cx.calls.set_float_mode && self.epochs[earlier] != self.epoch;
        has_run && !(mode_may_differ && float_mode::affects_inst(self.func, earlier))
    }

    /// A simpler value for an operation that need not exist yet.
    fn simplify(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        if op.class() == Class::Constant {
            return Some(self.canonical_constant(op, ty));
        }
        if self.cx.stage > Stage::Wide && op != op.wrapping() {
            return Some(self.build(op.wrapping(), ty, args));
        }
        if let Some(value) = self.evaluate(op, ty, args).or_else(|| self.compute_once(op, ty, args)) {
            return Some(value);
        }
        match *args {
            [a, b, ..] if op.class() == Class::Commutative && self.func.is_constant(a) && !self.func.is_constant(b) => {
                let mut swapped = Values::from_slice(args);
                swapped.swap(0, 1);
                Some(self.build(op, ty, &swapped))
            }
            _ if op == Op::Concat => self.simplify_concat(ty, args),
            _ => rules::simplify(self, op, ty, args),
        }
    }

    /// A rule's pattern has a fixed number of operands, so it cannot match a list of parts.
    fn simplify_concat(&mut self, ty: Type, parts: &[Value]) -> Option<Value> {
        if parts.iter().all(|&part| self.func.op_of(part) == Op::Undef) {
            return Some(self.func.intern(Op::Undef, ty));
        }
        let [whole] = self.func.matches(parts[0], Op::Part(0))?;
        let is_own_part = |(&part, number): (&Value, u8)| self.func.matches(part, Op::Part(number)) == Some([whole]);
        (self.func.ty(whole) == ty && parts.iter().zip(0..=u8::MAX).all(is_own_part)).then_some(whole)
    }
}
