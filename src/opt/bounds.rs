//! Where an address lies in a stack slot or a variable of known size.

use super::lanes::Linear;
use crate::ir::{Definition, Func, Module, Op, Value};
use std::ops::Range;

pub(crate) struct Bounds {
    /// The address of the slot or the variable.
    pub(crate) object: Value,
    pub(crate) size: i64,
    /// The address's constant distance from the object.
    pub(crate) offset: i64,
    /// Whether that is all of its uniform part.
    pub(crate) is_exact: bool,
    /// A power of two that every other term is a multiple of.
    pub(crate) step: i64,
    /// The least and the greatest distance from the object, over all lanes, on or off.
    reach: Option<(i128, i128)>,
}

impl Bounds {
    /// Whether these bytes from the address are inside the object, in every lane.
    pub(crate) fn holds(&self, bytes: &Range<i64>) -> bool {
        self.reach.is_some_and(|(low, high)| {
            low + i128::from(bytes.start) >= 0 && high + i128::from(bytes.end) <= self.size.into()
        })
    }
}

/// The bytes of the slot or the variable whose address this is.
pub(super) fn object_size(func: &Func, module: &Module, address: Value) -> Option<i64> {
    match func.op_of(address) {
        Op::StackAddr(slot) => Some(func.slot_size(slot).into()),
        Op::SymbolAddr(symbol) => match &module.symbols[symbol].definition {
            Definition::Data(data) => i64::try_from(data.size).ok(),
            _ => None,
        },
        _ => None,
    }
}

pub(crate) fn of(func: &Func, module: &Module, address: &Linear) -> Option<Bounds> {
    let size_of = |value: Value| object_size(func, module, value);
    let (object, size) =
        address.parts(func).find_map(|(value, factor, _)| Some((value, size_of(value).filter(|_| factor == 1)?)))?;
    let others = || address.parts(func).filter(|&(value, ..)| value != object);
    let lanes = [address.lanes.iter().min(), address.lanes.iter().max()]
        .map(|lane| i128::from(address.offset) + i128::from(*lane.unwrap_or(&0)));
    let reach = others().try_fold((lanes[0], lanes[1]), |(low, high), (_, factor, range)| {
        let ends = [range?.low, range?.high].map(|end| i128::from(end) * i128::from(factor));
        Some((low.checked_add(ends[0].min(ends[1]))?, high.checked_add(ends[0].max(ends[1]))?))
    });
    let is_exact = others().all(|(value, ..)| func.ty(value).is_vector());
    let step = 1 << others().fold(1 << 30, |bits, (_, factor, _)| bits | factor).trailing_zeros();
    Some(Bounds {
        object,
        size,
        offset: address.offset,
        is_exact,
        step,
        reach: reach.filter(|(low, high)| low.abs().max(high.abs()) < 1 << 62),
    })
}
