//! Builds the first loads of a loop's cells, and the tests that its other accesses miss them.

use super::cells::{Plan, Span, Test, hull};
use crate::analysis::counters::Limit;
use crate::analysis::lanes::Linear;
use crate::ir::types::{I8, I64};
use crate::ir::{Access, Builder, Inst, IntCC, Loop, Loops, Op, Value, Values};
use rustc_hash::FxHashMap;

/// Builds before a loop.
pub(super) struct Preheader<'a> {
    b: Builder<'a>,
    loops: &'a Loops,
    this: Loop,
    page_bytes: u32,
    /// For values of the loop that it does not change, the same values before it.
    fixed: FxHashMap<Value, Value>,
    /// All of these must hold for the cells to be kept.
    conditions: Vec<Value>,
}

impl<'a> Preheader<'a> {
    pub(super) fn new(b: Builder<'a>, loops: &'a Loops, this: Loop, page_bytes: u32) -> Self {
        Self { b, loops, this, page_bytes, fixed: FxHashMap::default(), conditions: Vec::new() }
    }

    /// Gives the load of each cell's first value.
    pub(super) fn load_cells(&mut self, plan: &Plan) -> Vec<Inst> {
        let mut loads = Vec::new();
        for cell in &plan.cells {
            let span = &plan.spans[cell.span];
            let mut address = self.fixed(span.address);
            if cell.may_fault {
                // If the cell may be on another page, the value is not used, and any bytes that cannot fault will do.
                let is_on_one_page = self.is_on_one_page(span, address);
                let stand_in = self.b.func.add_slot(cell.ty.bytes(), Default::default());
                let stand_in = self.b.func.intern(Op::StackAddr(stand_in), I64);
                let stand_in = self.b.with_constant(Op::Sub, stand_in, i64::from(cell.mem.offset) as u64);
                address = self.b.select(is_on_one_page, address, stand_in);
                self.conditions.push(is_on_one_page);
            }
            let load = self.b.inst(Op::Load(cell.mem), &[cell.ty], &[address]);
            let loaded = self.b.func.result(load);
            for access in cell.accesses.iter().filter(|_| !cell.is_written()) {
                let value = self.b.bitcast(self.b.ty(access.data), loaded);
                self.fixed.insert(access.data, value);
            }
            loads.push(load);
        }
        loads
    }

    fn is_on_one_page(&mut self, span: &Span, address: Value) -> Value {
        let bytes = hull([span.bytes.clone(), span.sure_bytes.clone()].into_iter()).expect("there are two ranges");
        let first = self.b.with_constant(Op::Add, address, bytes.start as u64);
        let last = self.b.with_constant(Op::Add, address, (bytes.end - 1) as u64);
        let differing_bits = self.b.binary(Op::Xor, first, last);
        let page = self.b.constant(I64, self.page_bytes.into());
        self.b.icmp(IntCC::UnsignedLessThan, differing_bits, page)
    }

    /// Whether the cells can be kept, unless that is certain. `entry_args` are the first values of the loop's parameters.
    pub(super) fn test(mut self, plan: &Plan, entry_args: &[Value]) -> Option<Value> {
        for test in &plan.tests {
            let condition = match *test {
                Test::ParamsDiffer(a, b) => self.b.icmp(IntCC::NotEqual, a, b),
                Test::Misses { span, ref address, size } => {
                    let (start, length) = self.reached_bytes(plan, entry_args, address, size);
                    let span = Span { address: self.fixed(plan.spans[span].address), ..plan.spans[span].clone() };
                    misses(&mut self.b, start, length, &span)
                }
            };
            self.conditions.push(condition);
        }
        self.conditions.into_iter().reduce(|all, condition| self.b.binary(Op::And, all, condition))
    }

    /// The lowest address that an access reaches in any trip, and how many bytes from there it may reach.
    fn reached_bytes(&mut self, plan: &Plan, entry_args: &[Value], address: &Linear, size: i64) -> (Value, Value) {
        let lanes = || address.lanes.iter().copied().chain([0]);
        let (lowest_lane, highest_lane) = (lanes().fold(0, i64::min), lanes().fold(0, i64::max));
        let mut start = self.b.constant(I64, address.offset.wrapping_add(lowest_lane) as u64);
        let mut length = self.b.constant(I64, (highest_lane - lowest_lane + size) as u64);
        for term in &address.terms.exact {
            let value = match plan.limit.filter(|limit| limit.counter == term.value) {
                Some(limit) => {
                    let first = self.b.resize(Op::ExtS, I64, entry_args[limit.position]);
                    let counts = self.distance_to_last_count(limit, first);
                    let last = self.b.binary(Op::Add, first, counts);
                    let moved = self.b.with_constant(Op::Mul, counts, term.factor.unsigned_abs());
                    length = self.b.binary(Op::Add, moved, length);
                    if term.factor > 0 { first } else { last }
                }
                None => {
                    let value = self.fixed(term.value);
                    self.b.resize(term.reading.extension(), I64, value)
                }
            };
            let bytes = self.b.with_constant(Op::Mul, value, term.factor as u64);
            start = self.b.binary(Op::Add, bytes, start);
        }
        (start, length)
    }

    /// How far the counter can get from its first value, in 64 bits.
    fn distance_to_last_count(&mut self, limit: Limit, first: Value) -> Value {
        let bound = self.fixed(limit.bound);
        let bound = self.b.resize(Op::ExtS, I64, bound);
        let greatest = self.b.with_constant(Op::Sub, bound, (limit.cc == IntCC::SignedLessThan).into());
        let distance = self.b.binary(Op::Sub, greatest, first);
        // The first trip runs whatever the bound is.
        let distance = self.b.with_constant(Op::MaxS, distance, 0);
        self.b.with_constant(Op::And, distance, u64::MAX << limit.step.trailing_zeros())
    }

    fn fixed(&mut self, value: Value) -> Value {
        if let Some(&known) = self.fixed.get(&value) {
            return known;
        }
        if !self.loops.defines(self.b.func, self.this, value) {
            return value;
        }
        let (op, args) = self.b.func.view(value);
        let args: Values = args.into_iter().map(|arg| self.fixed(arg)).collect();
        let copy = self.b.op(op, self.b.ty(value), &args);
        self.fixed.insert(value, copy);
        copy
    }
}

/// Whether a write with no index touches none of some spans.
pub(super) fn write_misses(b: &mut Builder, write: &Access, spans: impl Iterator<Item = Span>) -> Value {
    let start = b.with_constant(Op::Add, write.address, i64::from(write.mem.offset) as u64);
    let length = b.constant(I64, write.size(b.func) as u64);
    let mut misses_all = b.constant(I8, 1);
    for span in spans {
        let misses_this = misses(b, start, length, &span);
        misses_all = b.binary(Op::And, misses_all, misses_this);
    }
    misses_all
}

/// Two ranges of bytes meet if the last of one is less than both their lengths past the start of the other.
fn misses(b: &mut Builder, start: Value, length: Value, span: &Span) -> Value {
    let last = b.with_constant(Op::Add, span.address, (span.bytes.end - 1) as u64);
    let distance = b.binary(Op::Sub, last, start);
    let reach = b.with_constant(Op::Add, length, (span.bytes.end - span.bytes.start - 1) as u64);
    b.icmp(IntCC::UnsignedGreaterThanOrEqual, distance, reach)
}
