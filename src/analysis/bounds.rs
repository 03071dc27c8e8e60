//! Where an address lies in a stack slot or a variable of known size.

use super::lanes::Linear;
use crate::ir::{Access, Definition, Func, Module, Op, Value};
use std::ops::Range;

/// Any distance inside an object of this size fits 32 bits with room to spare. A larger one has no [`Bounds`].
const LARGEST_OBJECT: i64 = 1 << 30;

pub(crate) struct Bounds {
    /// The address of the slot or the variable.
    pub(crate) object: Value,
    pub(crate) size: i64,
    /// The address's constant distance from the object.
    pub(crate) offset: i64,
    /// Whether a uniform term is added to that.
    pub(crate) has_uniform_term: bool,
    /// A power of two that every term but the object is a multiple of.
    pub(crate) step: i64,
    /// The least and the greatest distance from the object, over all lanes, on or off.
    reach: (i128, i128),
}

impl Bounds {
    /// Whether these bytes from the address are inside the object, in every lane.
    pub(crate) fn holds(&self, bytes: &Range<i64>) -> bool {
        let (low, high) = self.reach;
        low >= -i128::from(bytes.start) && high <= i128::from(self.size) - i128::from(bytes.end)
    }
}

/// The bytes of the slot or the variable whose address this is.
fn object_size(func: &Func, module: &Module, address: Value) -> Option<i64> {
    match func.op_of(address) {
        Op::StackAddr(slot) => Some(func.slot_size(slot).into()),
        Op::SymbolAddr(symbol) => match &module.symbols[symbol].definition {
            Definition::Data(data) => i64::try_from(data.size).ok(),
            _ => None,
        },
        _ => None,
    }
}

/// Whether all that an access may touch is inside a slot or a variable, so that it cannot fault wherever it is made.
pub(crate) fn cannot_fault(func: &Func, module: &Module, access: &Access) -> bool {
    access.bytes(func).is_some_and(|bytes| holds_bytes(func, module, access.address, bytes))
}

/// Whether an address is that of a slot or a variable, and these bytes are inside it.
pub(crate) fn holds_bytes(func: &Func, module: &Module, address: Value, bytes: Range<i64>) -> bool {
    object_size(func, module, address).is_some_and(|size| bytes.start >= 0 && bytes.end <= size)
}

/// The bounds of an address whose pointer is a slot or a variable. They describe its [exact](Linear::exact) form.
pub(crate) fn of(func: &Func, module: &Module, address: &Linear) -> Option<Bounds> {
    let object = address.pointer?;
    let size = object_size(func, module, object).filter(|&size| size <= LARGEST_OBJECT)?;
    let address = address.exact();
    let constant = |lane: Option<&i64>| i128::from(address.offset) + i128::from(lane.copied().unwrap_or(0));
    let mut bounds = Bounds {
        object,
        size,
        offset: address.offset,
        has_uniform_term: false,
        step: LARGEST_OBJECT,
        reach: (constant(address.lanes.iter().min()), constant(address.lanes.iter().max())),
    };
    for term in address.terms.exact.iter().filter(|term| term.value != object) {
        let (low, high) = term.range(func);
        bounds.reach = (bounds.reach.0.saturating_add(low), bounds.reach.1.saturating_add(high));
        bounds.has_uniform_term |= !term.is_varying(func);
        bounds.step = 1 << (bounds.step | term.factor).trailing_zeros();
    }
    Some(bounds)
}
