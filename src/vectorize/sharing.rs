//! Finds the accesses through which rows would see one another, were they run in lockstep.
//!
//! A host promises that its rows are independent. But scalar code often keeps a total or a count in memory, and we
//! would rather be slow than wrong there. So two accesses *conflict* if one is a write and their addresses show that
//! different rows may meet at them:
//!
//! ```text
//! *total += x;   histogram[key] += 1;   out[(*count)++] = i;        a shared place is read and written
//! a[i + 1] = a[i] + x;                                              a row reads its neighbour's place
//! ```
//!
//! If all accesses of a conflict are in one block that runs once a row, that run of instructions is made for one lane
//! after another, which is the order of the rows. Any other conflict keeps the whole function scalar.

use super::flow::{Flow, Given, Shape};
use super::order::Step;
use super::plan::Obstacle;
use crate::analysis::lanes::{Addressing, LaneAnalysis, Linear, gcd};
use crate::ir::types::I64;
use crate::ir::{Access, Block, Func, Inst, Loops, Op, Value, Values};
use std::rc::Rc;

/// Each write is compared with each access, up to this many pairs.
const MOST_PAIRS: usize = 1 << 22;
/// An address is taken apart into no more addends than this.
const MOST_ADDENDS: usize = 16;

/// An access that is not in a slot.
struct Site {
    access: Access,
    block: Block,
    address: Rc<Linear>,
    shape: Shape,
    arrays: Values,
}

impl Site {
    fn end(&self, func: &Func) -> i128 {
        i128::from(self.address.offset) + i128::from(self.access.size(func))
    }
}

pub(super) struct Search<'a> {
    pub(super) given: &'a Given<'a>,
    pub(super) flow: &'a Flow,
    pub(super) loops: Rc<Loops>,
    /// The parameter that is the row's number. A callee has none.
    pub(super) index: Option<Value>,
    /// Whether the function runs once for each row, as a callee need not.
    pub(super) runs_once: bool,
    pub(super) lanes: u32,
}

impl Search<'_> {
    /// The instructions that must run for one lane at a time.
    pub(super) fn serial_insts(&self) -> Result<Vec<Inst>, Obstacle> {
        let func = self.given.func;
        let sites = self.sites();
        let writes: Vec<&Site> = sites.iter().filter(|site| site.access.is_write()).collect();
        let mut serial = Vec::new();
        for &write in &writes {
            let loc = func.loc(write.access.inst);
            if writes.len() * sites.len() > MOST_PAIRS {
                return Err(Obstacle { loc, reason: "it has too many accesses to compare", is_sharing: true });
            }
            for other in sites.iter().filter(|other| self.conflict(write, other)) {
                if !self.runs_once || other.block != write.block || self.loops.depth(write.block) > 0 {
                    return Err(Obstacle {
                        loc,
                        reason: "other rows use the memory that this writes",
                        is_sharing: true,
                    });
                }
                serial.extend(run_between(func, write.block, [write.access.inst, other.access.inst]));
            }
        }
        Ok(serial)
    }

    fn sites(&self) -> Vec<Site> {
        let Given { func, order, slots, .. } = *self.given;
        let mut analysis = LaneAnalysis::new(self.loops.clone(), Addressing::Bits64);
        let mut sites = Vec::new();
        if !func.each_inst().any(|inst| func.op(inst).is_write()) {
            return sites;
        }
        for &step in &order.steps {
            let Step::Block(block) = step else { continue };
            for access in func.accesses(block) {
                if slots.slot_of(access.address).is_none() && !(access.is_read() && access.mem.readonly) {
                    let shape = self.flow.shape_at(func, order, access.address, block);
                    let (address, arrays) = (analysis.address(func, &access), self.arrays(&access));
                    sites.push(Site { access, block, address, shape, arrays });
                }
            }
        }
        sites
    }

    fn conflict(&self, write: &Site, other: &Site) -> bool {
        let func = self.given.func;
        let have_same_terms = write.address.terms == other.address.terms;
        if write.shape == Shape::PerRow || other.shape == Shape::PerRow {
            return have_same_terms && self.neighbours_meet(write, other);
        }
        if other.access.is_write() && other.access.data == write.access.data && func.is_constant(write.access.data) {
            return false;
        }
        if other.access.inst == write.access.inst {
            // A gang's lanes write from first to last, but its trips round a loop would come in another order.
            return write.shape == Shape::Uniform && self.loops.depth(write.block) > 0;
        }
        if have_same_terms {
            return self.fields_meet(write, other);
        }
        // Two elements of one array may be the same.
        write.arrays.iter().any(|array| other.arrays.contains(array))
    }

    /// The uniform values that an address adds an index to. A place at a constant offset is taken for a field beside the
    /// array, unless it is written.
    fn arrays(&self, access: &Access) -> Values {
        let func = self.given.func;
        let (mut pending, mut addends) = (vec![access.address], Values::new());
        while let Some(value) = pending.pop() {
            match func.view(value) {
                (op, args) if op.wrapping() == Op::Add && pending.len() + addends.len() < MOST_ADDENDS => {
                    pending.extend(args)
                }
                _ if func.is_constant(value) => {}
                _ => addends.push(value),
            }
        }
        // A loop's counter is added to many arrays.
        let is_counter = |value: Value| func.as_param(value).is_some_and(|(block, _)| block != func.entry());
        let may_be_element = addends.len() > 1 || access.is_write();
        addends.retain(|&mut value| may_be_element && self.flow.shapes[value] == Shape::Uniform && !is_counter(value));
        addends
    }

    /// Of two addresses that differ by a constant, and that rows may share.
    fn fields_meet(&self, a: &Site, b: &Site) -> bool {
        let func = self.given.func;
        let (a_start, b_start) = (i128::from(a.address.offset), i128::from(b.address.offset));
        let overlap = a_start < b.end(func) && b_start < a.end(func);
        // They are apart if they are different fields of one record.
        let varying_terms = a.address.terms.exact.iter().filter(|term| self.flow.shapes[term.value] != Shape::Uniform);
        let keys = varying_terms.filter(|term| term.factor != 1 || func.ty(term.value) != I64);
        let record_bytes = keys.fold(0, |bytes, term| gcd(bytes, term.factor.unsigned_abs()));
        let span = a.end(func).max(b.end(func)) - a_start.min(b_start);
        overlap || record_bytes != 0 && span > record_bytes.into()
    }

    /// Of two addresses that differ by a constant: whether one row's `a` is the `b` of another row of the same gang.
    fn neighbours_meet(&self, a: &Site, b: &Site) -> bool {
        let func = self.given.func;
        let Some(stride) = a.address.terms.exact.iter().find(|term| Some(term.value) == self.index) else {
            return false;
        };
        let lanes = i128::from(self.lanes);
        (1 - lanes..lanes).filter(|&rows| rows != 0).any(|rows| {
            let shift = rows * i128::from(stride.factor);
            i128::from(a.address.offset) + shift < b.end(func) && i128::from(b.address.offset) < a.end(func) + shift
        })
    }
}

/// The instructions of a block from one of two to the other.
fn run_between(func: &Func, block: Block, ends: [Inst; 2]) -> Vec<Inst> {
    let mut run: Vec<Inst> = func.insts(block).skip_while(|inst| !ends.contains(inst)).collect();
    while run.pop_if(|inst| !ends.contains(inst)).is_some() {}
    run
}
