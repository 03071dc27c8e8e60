//! Whether two accesses can be in the same object, judged by their origins alone.
//!
//! Slots and variables are different objects. A parameter cannot point into a slot of its own function. Two
//! parameters that `distinct` lists are either equal or in different objects. An access of unknown origin can
//! be anywhere, except in a *private* slot: one whose address reaches nothing but that slot's own accesses.

use super::{origins, settles};
use crate::ir::{Access, Cfg, Conv, Func, Inst, Mem, Module, Op, Origin, StackSlot, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

/// How the objects of two accesses are related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Apart,
    /// They are apart unless these two parameters are equal.
    SameIfEqual(Value, Value),
    /// They may be the same.
    Unknown,
}

pub(crate) struct Aliases<'a> {
    module: &'a Module,
    escaped: EntitySet<StackSlot>,
    handed_out: EntitySet<StackSlot>,
}

/// The object that an access stays inside. One that a late pass has made straight at a slot needs no record.
#[inline]
pub(crate) fn origin(func: &Func, access: &Access) -> Origin {
    origin_at(func, access.mem, access.address)
}

#[inline]
fn origin_at(func: &Func, mem: Mem, address: Value) -> Origin {
    match mem.origin {
        Origin::Unknown => origins::of_object(func, address),
        known => known,
    }
}

impl<'a> Aliases<'a> {
    pub(crate) fn new(func: &Func, cfg: &Cfg, module: &'a Module) -> Self {
        let (escaped, handed_out) = (EntitySet::new(), EntitySet::new());
        let mut search = EscapeSearch { func, carriers: SecondaryMap::new(), escaped, handed_out };
        if func.uses_slots() {
            search.carriers = func.dense_map();
            if !settles(|| search.round(cfg)) {
                func.slots.keys().for_each(|slot| search.hand_out(slot));
            }
        }
        Self { module, escaped: search.escaped, handed_out: search.handed_out }
    }

    /// Whether only this function's own accesses with this origin can reach the object.
    #[inline]
    pub(crate) fn is_private(&self, origin: Origin) -> bool {
        matches!(origin, Origin::Slot(slot) if !self.escaped.contains(slot))
    }

    /// Whether the object is a slot whose address goes nowhere but to ISPC functions, as an argument.
    pub(crate) fn is_only_lent(&self, origin: Origin) -> bool {
        matches!(origin, Origin::Slot(slot) if !self.handed_out.contains(slot))
    }

    /// Whether nothing may write what an access reads.
    pub(crate) fn reads_constant(&self, func: &Func, access: &Access) -> bool {
        let is_constant = matches!(origin(func, access), Origin::Global(symbol) if self.module.is_constant(symbol));
        access.is_read() && (access.mem.readonly || is_constant)
    }

    #[inline]
    pub(crate) fn relation(&self, a: Origin, b: Origin) -> Relation {
        use Origin::{Global, Param, Slot, Unknown, UnsharedParam};
        match (a, b) {
            _ if a == b => Relation::Unknown,
            _ if self.is_private(a) || self.is_private(b) => Relation::Apart,
            (Unknown, _) | (_, Unknown) => Relation::Unknown,
            (Slot(_), _) | (_, Slot(_)) | (Global(_), Global(_)) => Relation::Apart,
            (Global(_), _) | (_, Global(_)) => Relation::Unknown,
            (Param(first), Param(second)) => Relation::SameIfEqual(first, second),
            (Param(first) | UnsharedParam(first), Param(second) | UnsharedParam(second)) => {
                if first == second {
                    Relation::Unknown
                } else {
                    Relation::Apart
                }
            }
        }
    }

    /// Whether accesses with these origins can touch the same bytes, at any addresses.
    #[inline]
    pub(crate) fn may_meet(&self, a: Origin, b: Origin) -> bool {
        self.relation(a, b) != Relation::Apart
    }
}

/// Follows the address of each slot through every operation, to see where it ends up.
struct EscapeSearch<'a> {
    func: &'a Func,
    /// The slot whose address went into each value.
    carriers: SecondaryMap<Value, Option<StackSlot>>,
    escaped: EntitySet<StackSlot>,
    /// Those that escape in some other way than as an argument of an ISPC function.
    handed_out: EntitySet<StackSlot>,
}

impl EscapeSearch<'_> {
    /// Says whether a loop's parameter has come to carry an address, so that another round is needed.
    fn round(&mut self, cfg: &Cfg) -> bool {
        let func = self.func;
        let mut needs_another = false;
        for &block in cfg.order() {
            for inst in func.insts(block) {
                self.visit(inst);
            }
            for edge in func.edges(block) {
                for (arg, param) in func.passed_along(edge) {
                    if let Some(slot) = self.carriers[arg] {
                        needs_another |= self.carry(param, slot) && cfg.goes_back(func, edge);
                    }
                }
            }
        }
        needs_another
    }

    #[inline]
    fn visit(&mut self, inst: Inst) {
        let (func, op) = (self.func, self.func.op(inst));
        if let Op::StackAddr(slot) = op {
            self.carry(func.result(inst), slot);
        }
        for arg in func.each_arg(inst) {
            let Some(slot) = self.carriers[arg] else { continue };
            match op {
                Op::Icmp(_) | Op::Brif | Op::Prefetch(_) => {}
                _ if op.is_pure() => _ = self.carry(func.result(inst), slot),
                _ if self.is_own_access(inst, arg, slot) => {}
                Op::Call(_, Conv::Lanes) | Op::CallIndirect(Conv::Lanes) => _ = self.escaped.insert(slot),
                _ => self.hand_out(slot),
            }
        }
    }

    /// Whether an instruction uses `operand` only to reach `slot`, and says so in its origin.
    fn is_own_access(&self, inst: Inst, operand: Value, slot: StackSlot) -> bool {
        let func = self.func;
        let (Some(mem), Some(address)) = (func.op(inst).mem(), func.address_of(inst)) else { return false };
        let is_merged = matches!(func.op(inst), Op::MaskedLoad(_)) && func.each_arg(inst).last() == Some(operand);
        let is_data = is_merged || func.stored_by(inst) == Some(operand);
        !is_data && origin_at(func, mem, address) == Origin::Slot(slot)
    }

    /// Notes that a value carries a slot's address, and says whether it carried none before.
    /// Only one slot is followed through a value, so any other escapes there.
    fn carry(&mut self, value: Value, slot: StackSlot) -> bool {
        let Some(followed) = self.carriers[value] else {
            self.carriers[value] = slot.into();
            return true;
        };
        if followed != slot {
            self.hand_out(slot);
        }
        false
    }

    fn hand_out(&mut self, slot: StackSlot) {
        self.escaped.insert(slot);
        self.handed_out.insert(slot);
    }
}
