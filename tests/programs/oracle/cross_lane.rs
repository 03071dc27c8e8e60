//! The standard library's functions across the gang.

use super::values::extreme;
use super::{Lanes, Machine, Mask, lanes};
use crate::number::{Operator, Ty};
use crate::program::{CrossLane, Expr};
use std::cmp::Ordering;

impl Machine<'_> {
    pub(super) fn cross_lane(&mut self, operation: CrossLane, ty: Ty, operands: &[Expr], mask: Mask) -> Option<Lanes> {
        use CrossLane::*;
        let uniform_result = match operation {
            ProgramIndex => return Some((0..self.width as u64).collect()),
            ProgramCount => self.width as u64,
            LaneMask => mask,
            Any => (self.condition(&operands[0], mask)? != 0).into(),
            All => (self.condition(&operands[0], mask)? == mask).into(),
            None => (self.condition(&operands[0], mask)? == 0).into(),
            PopCount => self.condition(&operands[0], mask)?.count_ones().into(),
            PackMask => self.condition(&operands[0], mask)?,
            ReduceAdd | ReduceMin | ReduceMax | ReduceEqual => self.reduce(operation, &operands[0], mask)?,
            ScanAdd => return self.scan(Operator::Add, 0, &operands[0], mask),
            ScanOr => return self.scan(Operator::Or, 0, &operands[0], mask),
            ScanAnd => return self.scan(Operator::And, ty.of_integer(-1), &operands[0], mask),
            ExtractOwn if mask.count_ones() != 1 => return Option::None,
            ExtractOwn => return self.value(&operands[0], mask),
            Insert => {
                let old = self.value(&operands[0], mask)?;
                let (chosen, new) = (self.value(&operands[1], mask)?, self.value(&operands[2], mask)?);
                let is_chosen = |lane: usize| chosen[lane] as usize % self.width == lane;
                return self.each_lane(mask, |lane| Some(if is_chosen(lane) { new[lane] } else { old[lane] }));
            }
            Extract | Broadcast | Rotate | Shift | Shuffle | ShuffleTwo => {
                return self.movement(operation, operands, mask);
            }
        };
        Some(self.splat(uniform_result))
    }

    fn reduce(&mut self, operation: CrossLane, operand: &Expr, mask: Mask) -> Option<u64> {
        let (ty, values) = (operand.ty, self.value(operand, mask)?);
        let mut active = lanes(mask).map(|lane| values[lane]);
        let first = active.next()?;
        match operation {
            CrossLane::ReduceAdd => active.try_fold(first, |sum, value| ty.apply(Operator::Add, sum, value)),
            CrossLane::ReduceMin => Some(active.fold(first, |least, value| extreme(ty, Ordering::Less, least, value))),
            CrossLane::ReduceMax => Some(active.fold(first, |most, value| extreme(ty, Ordering::Greater, most, value))),
            _ => Some(active.all(|value| value == first).into()),
        }
    }

    /// Each lane gets the combination of the earlier lanes that are on.
    fn scan(&mut self, operator: Operator, identity: u64, operand: &Expr, mask: Mask) -> Option<Lanes> {
        let values = self.value(operand, mask)?;
        let mut total = identity;
        self.each_lane(mask, |lane| {
            let before = total;
            total = operand.ty.apply(operator, total, values[lane])?;
            Some(before)
        })
    }

    /// Each lane gets the value of another, which may be off. The printed source limits the choice in the same way.
    fn movement(&mut self, operation: CrossLane, operands: &[Expr], mask: Mask) -> Option<Lanes> {
        let (choice, variables) = operands.split_last()?;
        let mut sources = Vec::new();
        for variable in variables {
            sources.extend(self.value(variable, self.all_on())?);
        }
        let choices = self.value(choice, mask)?;
        let count = sources.len() as i128;
        self.each_lane(mask, |lane| {
            let choice = Ty::Int32.integer(choices[lane]);
            let source = match operation {
                CrossLane::Rotate => (lane as i128 + choice % 256).rem_euclid(count),
                CrossLane::Shift => lane as i128 + choice % count,
                _ => choice.rem_euclid(count),
            };
            Some(if (0..count).contains(&source) { sources[source as usize] } else { 0 })
        })
    }
}
