//! Simplifies one instruction at a time, and gives equal expressions one value.

use super::facts::Facts;
use super::rules;
use crate::analysis::float_mode::{self, Epoch};
use crate::ir::{Block, Cfg, Class, Func, Inst, Op, Type, TypeExt, Value, Values};
use crate::opt::{Context, Stage};
use cranelift_entity::packed_option::ReservedValue;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::hash_map::Entry;

/// How deep rules may build on rules.
const MOST_NESTING: u32 = 24;

/// A pure operation, as far as value numbering cares.
#[derive(PartialEq, Eq, Hash)]
struct Expression(Op, Type, [Value; 3]);

/// The value that an expression was given, and where.
#[derive(Clone, Copy)]
struct Numbered {
    value: Value,
    block: Block,
    epoch: Epoch,
}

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
    numbered: FxHashMap<Expression, Numbered>,
}

impl<'a, 'cx> Folder<'a, 'cx> {
    pub(super) fn new(func: &'a mut Func, cfg: &'a Cfg, cx: &'a Context<'cx>) -> Self {
        let (block, inst) = (func.entry(), Inst::reserved_value());
        let numbered = FxHashMap::with_capacity_and_hasher(func.insts_made() / 4, Default::default());
        Self { func, cfg, cx, block, facts: Facts::default(), inst, epoch: Epoch::Entry, nesting: 0, numbered }
    }

    pub(super) fn enter(&mut self, block: Block, epoch: Epoch) {
        (self.block, self.epoch) = (block, epoch);
    }

    /// Replaces an instruction of the current block, if there is something simpler or an equal value before it.
    pub(super) fn visit(&mut self, inst: Inst) {
        let (op, mut args) = (self.func.op(inst), self.func.args(inst));
        if !args.is_empty() {
            args.iter_mut().for_each(|arg| *arg = self.refine(*arg));
            self.func.set_args(inst, &args);
        }
        if !op.is_pure() {
            if self.cx.calls.set_float_mode && float_mode::may_change(op) {
                self.epoch = Epoch::After(inst);
            }
            return self.visit_effect(inst);
        }
        self.inst = inst;
        let result = self.func.result(inst);
        let ty = self.func.ty(result);
        let value = self.simplify(op, ty, &args).or_else(|| self.number(op, ty, &args, Some(result)));
        if let Some(value) = value.filter(|&value| value != result) {
            self.func.replace(inst, &[value]);
        }
    }

    pub(super) fn visit_effect(&mut self, inst: Inst) {
        self.inst = inst;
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
        let value = simpler.or_else(|| self.number(op, ty, args, None)).unwrap_or_else(|| {
            let value = self.func.before(self.inst).op(op, ty, args);
            self.number(op, ty, args, Some(value));
            value
        });
        self.refine(value)
    }

    /// An earlier value for an expression. If there is none, `fresh` becomes its value.
    fn number(&mut self, op: Op, ty: Type, args: &[Value], fresh: Option<Value>) -> Option<Value> {
        let mut operands = [Value::reserved_value(); 3];
        if args.len() > operands.len() {
            return None;
        }
        operands[..args.len()].copy_from_slice(args);
        // The order of two masks says which encloses which, so it is kept.
        if op.class() == Class::Commutative && !ty.is_mask() {
            operands[..2].sort_unstable();
        }
        let entry = self.numbered.entry(Expression(op, ty, operands));
        if let Entry::Occupied(known) = &entry {
            let Numbered { value, block, epoch } = *known.get();
            let needs_mode = || args.first().is_some_and(|&arg| float_mode::affects(op, self.func.ty(arg)));
            if self.cfg.dominates(block, self.block) && (epoch == self.epoch || !needs_mode()) {
                return Some(value);
            }
        }
        if let Some(value) = fresh {
            entry.insert_entry(Numbered { value, block: self.block, epoch: self.epoch });
        }
        None
    }

    /// A simpler value for an operation that need not exist yet.
    fn simplify(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        if op.class() == Class::Constant {
            return Some(self.canonical_constant(op, ty));
        }
        if op != op.wrapping() && self.cx.stage > Stage::Wide {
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
