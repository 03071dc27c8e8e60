//! How a function's instructions, values and blocks are stored.
//!
//! Passes spend most of their time asking what gives a value, so that takes one look at one cache line. Instructions
//! and values are numbered together, as [`Item`]s, and an instruction has the number of its first result.

use super::func::Values;
use super::{Block, CounterFacts, Func, Inst, Link, Op, SourceLoc, Type, Value};
use cranelift_entity::packed_option::ReservedValue;
use cranelift_entity::{EntityRef, SecondaryMap};

/// How many operands an item holds itself. Only calls, returns and concatenations have more.
const INLINE_ARGS: usize = 4;

/// An instruction with its first result, a later result, or a block parameter.
#[derive(Clone, Copy)]
pub(super) struct Item {
    /// It is `Op::Param` for a parameter.
    pub(super) op: Op,
    pub(super) ty: Type,
    pub(super) role: Role,
    /// The first operands. The reserved value stands for those that it does not have.
    pub(super) args: [Value; INLINE_ARGS],
    /// A count above [`INLINE_ARGS`] says that the whole list is in `Func::long_args`.
    arg_count: u8,
    /// Whether folding has seen it as it is now.
    pub(super) is_folded: bool,
    /// There is none once it has been removed or detached.
    pub(super) block: Link<Block>,
    pub(super) previous: Link<Inst>,
    pub(super) next: Link<Inst>,
}

impl Item {
    pub(super) fn has_long_args(&self) -> bool {
        usize::from(self.arg_count) > INLINE_ARGS
    }
}

const _: () = assert!(size_of::<Item>() == 64, "an item is as large as a cache line");

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// An instruction with this one result.
    Result(Value),
    /// A value that has been replaced by this one.
    Alias(Value),
    /// A parameter, at this position in its block.
    Param(u32),
    /// An instruction with no result.
    Effect,
    /// A branch, whose edges are this run of `Func::destinations`.
    Branch { first: u32, count: u16 },
    /// One of the results that `Func::long_results` lists for this instruction.
    AmongResults(Inst),
}

/// Where an edge leads, and what it passes.
#[derive(Clone)]
pub(super) struct Destination {
    pub(super) target: Block,
    pub(super) args: Values,
}

/// Some stored values, as what they stand for.
#[derive(Clone)]
pub(crate) struct Resolved<'f> {
    pub(super) func: &'f Func,
    pub(super) stored: &'f [Value],
}

impl Iterator for Resolved<'_> {
    type Item = Value;

    #[inline(always)]
    fn next(&mut self) -> Option<Value> {
        let [first, rest @ ..] = self.stored else { return None };
        self.stored = rest;
        Some(self.func.resolve(*first))
    }
}

/// Reading. Every value that these methods give has had its aliases resolved, unless they say otherwise.
impl Func {
    #[inline(always)]
    pub(super) fn item(&self, inst: Inst) -> &Item {
        &self.items[inst.as_u32() as usize]
    }

    #[inline(always)]
    pub(super) fn item_mut(&mut self, inst: Inst) -> &mut Item {
        &mut self.items[inst.as_u32() as usize]
    }

    #[inline(always)]
    pub(super) fn value_item(&self, value: Value) -> &Item {
        &self.items[value.as_u32() as usize]
    }

    #[inline(always)]
    pub(super) fn value_item_mut(&mut self, value: Value) -> &mut Item {
        &mut self.items[value.as_u32() as usize]
    }

    /// Every value and every instruction has a number below this.
    pub(crate) fn number_limit(&self) -> usize {
        self.items.len()
    }

    /// A map with room for every value or instruction, which is faster to fill than one that has to grow.
    pub(crate) fn dense_map<K: EntityRef, V: Clone + Default>(&self) -> SecondaryMap<K, V> {
        let mut map = SecondaryMap::new();
        map.resize(self.number_limit());
        map
    }

    /// The instructions in the blocks that have been made since [`Self::number_limit`] gave this.
    pub(crate) fn insts_since(&self, number_limit: usize) -> Vec<Inst> {
        let is_placed = |&inst: &Inst| self.op(inst) != Op::Param && self.block_of(inst).is_some();
        (number_limit..self.items.len()).map(Inst::new).filter(is_placed).collect()
    }

    /// How many instructions have been made, with those that have been removed since.
    pub(crate) fn insts_made(&self) -> usize {
        self.insts_made
    }

    #[inline(always)]
    pub(crate) fn op(&self, inst: Inst) -> Op {
        self.item(inst).op
    }

    #[inline(always)]
    pub(crate) fn resolve(&self, mut value: Value) -> Value {
        while let Role::Alias(original) = self.value_item(value).role {
            value = original;
        }
        value
    }

    #[inline(always)]
    pub(crate) fn is_alias(&self, value: Value) -> bool {
        matches!(self.value_item(value).role, Role::Alias(_))
    }

    #[inline(always)]
    pub(crate) fn ty(&self, value: Value) -> Type {
        self.value_item(value).ty
    }

    /// The instruction that gives a value, unless it is a block parameter.
    #[inline(always)]
    pub(crate) fn def(&self, value: Value) -> Option<Inst> {
        let value = self.resolve(value);
        match self.value_item(value).role {
            Role::Result(_) => Some(Inst::from_u32(value.as_u32())),
            Role::AmongResults(inst) => Some(inst),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn op_of(&self, value: Value) -> Op {
        self.value_item(self.resolve(value)).op
    }

    /// The block and position of a block parameter.
    #[inline]
    pub(crate) fn as_param(&self, value: Value) -> Option<(Block, usize)> {
        let item = self.value_item(self.resolve(value));
        let Role::Param(position) = item.role else { return None };
        Some((item.block.get()?, position as usize))
    }

    /// The operands as they are stored. Some may be aliases.
    #[inline(always)]
    pub(crate) fn stored_args(&self, inst: Inst) -> &[Value] {
        let item = self.item(inst);
        match item.args.get(..usize::from(item.arg_count)) {
            Some(args) => args,
            None => self.long_args_of(inst),
        }
    }

    #[cold]
    fn long_args_of(&self, inst: Inst) -> &[Value] {
        &self.long_args[&inst]
    }

    /// The first operands, padded with the reserved value, and their count. That is larger still if there are more.
    #[inline(always)]
    pub(crate) fn padded_args(&self, inst: Inst) -> ([Value; INLINE_ARGS], usize) {
        let (mut args, count) = self.padded_stored_args(inst);
        let mut position = 0;
        while position < count && position < INLINE_ARGS {
            args[position] = self.resolve(args[position]);
            position += 1;
        }
        (args, count)
    }

    /// [`Self::padded_args`] as they are stored, for a caller that knows that none is an alias.
    #[inline(always)]
    pub(crate) fn padded_stored_args(&self, inst: Inst) -> ([Value; INLINE_ARGS], usize) {
        let item = self.item(inst);
        (item.args, item.arg_count.into())
    }

    /// The operands, without a branch's edge arguments.
    #[inline]
    pub(crate) fn args(&self, inst: Inst) -> Values {
        match self.padded_args(inst) {
            (args, count @ ..=INLINE_ARGS) => Values::from_buf_and_len(args, count),
            _ => self.resolved(self.long_args_of(inst)),
        }
    }

    /// [`Self::args`] one at a time, for a caller that only reads the function.
    #[inline(always)]
    pub(crate) fn each_arg(&self, inst: Inst) -> Resolved<'_> {
        Resolved { func: self, stored: self.stored_args(inst) }
    }

    /// Whether folding has seen an instruction as it is now, with the operands that it has now.
    #[inline]
    pub(crate) fn is_folded(&self, inst: Inst) -> bool {
        self.item(inst).is_folded && self.stored_args(inst).iter().all(|&arg| !self.is_alias(arg))
    }

    /// [`Self::is_folded`], for a caller that looks for aliases among the operands itself.
    #[inline(always)]
    pub(crate) fn is_marked_folded(&self, inst: Inst) -> bool {
        self.item(inst).is_folded
    }

    /// The result of an instruction that has just one.
    #[inline(always)]
    pub(crate) fn only_result(&self, inst: Inst) -> Option<Value> {
        match self.item(inst).role {
            Role::Result(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn resolved(&self, values: &[Value]) -> Values {
        let mut values = Values::from_slice(values);
        for value in &mut values {
            *value = self.resolve(*value);
        }
        values
    }

    #[inline(always)]
    pub(crate) fn results(&self, inst: Inst) -> &[Value] {
        match &self.item(inst).role {
            Role::Result(value) => std::slice::from_ref(value),
            Role::AmongResults(_) => self.long_results_of(inst),
            _ => &[],
        }
    }

    #[cold]
    fn long_results_of(&self, inst: Inst) -> &[Value] {
        &self.long_results[&inst]
    }

    /// The first result of an instruction that has one.
    #[inline(always)]
    pub(crate) fn result(&self, inst: Inst) -> Value {
        debug_assert!(matches!(self.item(inst).role, Role::Result(_) | Role::AmongResults(_)));
        Value::from_u32(inst.as_u32())
    }

    /// With `-g` it may name a point, and [`Self::position`] then gives the place in the source.
    #[inline]
    pub(crate) fn loc(&self, inst: Inst) -> SourceLoc {
        self.locs[inst.as_u32() as usize]
    }

    #[inline(always)]
    pub(super) fn destinations(&self, inst: Inst) -> &[Destination] {
        &self.destinations[self.destination_range(inst)]
    }

    #[inline(always)]
    fn destination_range(&self, inst: Inst) -> std::ops::Range<usize> {
        match self.item(inst).role {
            Role::Branch { first, count } => first as usize..first as usize + usize::from(count),
            _ => 0..0,
        }
    }
}

/// Making and changing items. None of these puts an instruction in a block.
impl Func {
    #[inline]
    fn push_item(&mut self, op: Op, ty: Type, role: Role, loc: SourceLoc) {
        let (args, none) = ([Value::reserved_value(); INLINE_ARGS], None.into());
        self.items.push(Item {
            op,
            ty,
            role,
            args,
            arg_count: 0,
            is_folded: false,
            block: None.into(),
            previous: none,
            next: none,
        });
        self.locs.push(loc);
    }

    fn next_value(&self) -> Value {
        Value::from_u32(self.items.len() as u32)
    }

    /// Makes any instruction but a branch.
    pub(super) fn make(&mut self, op: Op, results: &[Type], args: &[Value], loc: SourceLoc) -> Inst {
        let inst = Inst::from_u32(self.next_value().as_u32());
        match *results {
            [] => self.push_item(op, Type::default(), Role::Effect, loc),
            [ty] => self.push_item(op, ty, Role::Result(self.next_value()), loc),
            _ => {
                let mut values = Vec::new();
                for &ty in results {
                    values.push(self.next_value());
                    self.push_item(op, ty, Role::AmongResults(inst), loc);
                }
                self.long_results.insert(inst, values);
            }
        }
        self.set_args(inst, args);
        self.insts_made += 1;
        inst
    }

    /// Makes a terminator with some edges.
    pub(super) fn make_branch<'e>(
        &mut self,
        op: Op,
        args: &[Value],
        edges: impl IntoIterator<Item = (Block, &'e [Value])>,
        loc: SourceLoc,
    ) -> Inst {
        let (inst, first) = (self.make(op, &[], args, loc), self.destinations.len());
        for (target, args) in edges {
            self.destinations.push(Destination { target, args: Values::from_slice(args) });
        }
        let count = u16::try_from(self.destinations.len() - first).expect("a jump table's length is limited");
        self.item_mut(inst).role = Role::Branch { first: first as u32, count };
        inst
    }

    /// Makes a parameter that no block has yet.
    pub(super) fn make_param(&mut self, ty: Type) -> Value {
        let value = self.next_value();
        self.push_item(Op::Param, ty, Role::Param(0), SourceLoc::default());
        // Nothing is known of it that folding could use.
        self.value_item_mut(value).is_folded = true;
        value
    }

    #[inline]
    pub(crate) fn set_args(&mut self, inst: Inst, args: &[Value]) {
        let item = self.item_mut(inst);
        item.is_folded = false;
        item.arg_count = args.len().min(INLINE_ARGS + 1) as u8;
        let unused = Value::reserved_value();
        item.args = match *args {
            [] => [unused; INLINE_ARGS],
            [a] => [a, unused, unused, unused],
            [a, b] => [a, b, unused, unused],
            [a, b, c] => [a, b, c, unused],
            [a, b, c, d, ..] => [a, b, c, d],
        };
        if item.has_long_args() {
            self.long_args.insert(inst, args.to_vec());
        }
    }

    pub(crate) fn set_arg(&mut self, inst: Inst, position: usize, value: Value) {
        let item = self.item_mut(inst);
        item.is_folded = false;
        if let Some(arg) = item.args.get_mut(position) {
            *arg = value;
        }
        if item.has_long_args() {
            self.long_args.get_mut(&inst).expect("a long list is kept")[position] = value;
        }
    }

    /// Records what holds of a parameter on every trip of its loop.
    pub(crate) fn set_counter_facts(&mut self, param: Value, facts: CounterFacts) {
        self.counters[param] = Some(facts);
        self.value_item_mut(param).is_folded = false;
    }

    /// Whether more is known of a parameter than when this was last asked.
    #[inline]
    pub(crate) fn take_news_of(&mut self, param: Value) -> bool {
        !std::mem::replace(&mut self.value_item_mut(param).is_folded, true)
    }

    /// Changes an instruction's operation to one with the same operands and results.
    pub(crate) fn set_op(&mut self, inst: Inst, op: Op) {
        let item = self.item_mut(inst);
        (item.op, item.is_folded) = (op, false);
    }

    /// Says that folding has nothing to do to an instruction, until that or what it is computed from changes.
    #[inline(always)]
    pub(crate) fn mark_folded(&mut self, inst: Inst) {
        self.item_mut(inst).is_folded = true;
    }

    /// Has folding look at everything again.
    pub(crate) fn forget_folding(&mut self) {
        self.items.iter_mut().for_each(|item| item.is_folded = false);
    }

    /// Makes room for this many more values and instructions.
    pub(crate) fn reserve(&mut self, count: usize) {
        self.items.reserve(count);
        self.locs.reserve(count);
    }

    /// Sets the operands and the edge arguments, in the order of [`Self::uses`].
    pub(crate) fn set_uses(&mut self, inst: Inst, uses: &[Value]) {
        let (args, mut rest) = uses.split_at(self.stored_args(inst).len());
        self.set_args(inst, args);
        for destination in self.destinations_mut(inst) {
            let own;
            (own, rest) = rest.split_at(destination.args.len());
            destination.args.copy_from_slice(own);
        }
    }

    pub(super) fn destinations_mut(&mut self, inst: Inst) -> &mut [Destination] {
        let range = self.destination_range(inst);
        &mut self.destinations[range]
    }

    pub(crate) fn set_loc(&mut self, inst: Inst, loc: SourceLoc) {
        self.locs[inst.as_u32() as usize] = loc;
    }

    /// Sends the uses of a detached parameter, or of a result that is about to be removed, to `value`.
    #[inline]
    pub(crate) fn alias(&mut self, old: Value, value: Value) {
        let original = self.resolve(value);
        assert!(original != old, "a value cannot stand for itself");
        debug_assert_eq!(self.ty(old), self.ty(original), "{old} is replaced by a value of another type");
        self.value_item_mut(old).role = Role::Alias(original);
    }

    /// Removes an instruction, and sends the uses of its results to `values`.
    pub(crate) fn replace(&mut self, inst: Inst, values: &[Value]) {
        debug_assert_eq!(self.results(inst).len(), values.len());
        for (number, &value) in (inst.as_u32()..).zip(values) {
            self.alias(Value::from_u32(number), value);
        }
        self.remove(inst);
    }
}
