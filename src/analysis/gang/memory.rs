//! Whether rounds that run together leave memory as they would one after another.
//!
//! Each write is compared with each access. The two are harmless if they are in different objects, or if no two
//! rounds that run together share a byte through them. Where that is not known yet, it is tested before the loop.
//!
//! ```text
//! out[i] = src[i] + 1;                    harmless, even if out is src
//! out[i] = src[index[i]];                 harmless if out is neither src nor index
//! out[i] = x;  out[n + i] = y;            harmless if n is not small
//! out[i % 8] += src[i];                   an obstacle
//! ```

use super::{Obstacle, Rounds};
use crate::analysis::alias::{self, Relation};
use crate::analysis::dependence::{Dependences, Footprint};
use crate::analysis::lanes::{Addressing, Linear, Reading, Term};
use crate::analysis::range;
use crate::ir::{Access, Cfg, Func, Inst, IntCC, Op, TypeExt, Value};
use cranelift_entity::EntitySet;
use std::ops::Range;
use std::rc::Rc;

/// A loop with more accesses than this, or that needs more tests, is given up on.
const MOST_ACCESSES: usize = 256;
const MOST_TESTS: usize = 24;
/// No more rounds than this ever run together.
pub(crate) const MOST_ROUNDS: u32 = 16;

/// How far iterations may be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// A few rounds in a row run together.
    OfRounds,
    /// Each lane's iteration may finish at any time.
    Any,
}

/// What keeps the rounds' accesses apart.
pub(crate) struct Separation {
    pub(crate) order: Order,
    /// How many rounds may run together.
    pub(crate) most_rounds: u32,
    /// The pointer parameters that must differ.
    pub(crate) must_differ: Vec<(Value, Value)>,
    /// The bytes that must not meet.
    pub(crate) must_not_meet: Vec<(Sweep, Sweep)>,
    /// The vector accesses that each round makes right after the bytes of the last.
    pub(crate) contiguous: EntitySet<Inst>,
    /// The accesses whose lanes are constant distances apart.
    pub(crate) regular: EntitySet<Inst>,
}

/// Bytes that move by a fixed stride from round to round.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sweep {
    /// Their sum is the address. All can be computed before the loop, from the counter's first value.
    pub(crate) terms: Vec<Term>,
    /// What one round touches, counted from that address.
    pub(crate) bytes: Range<i64>,
    pub(crate) stride: i64,
    /// If each lane has the next such part of the stride: the first lane's bytes, and the size of a part.
    record: Option<(Range<i64>, i64)>,
}

impl Sweep {
    /// How many rounds in a row share no byte, if the two sweeps have one address and one stride.
    fn rounds_apart(&self, other: &Self) -> u32 {
        let meets = |distance: i64| {
            other.bytes.start + distance < self.bytes.end && self.bytes.start < other.bytes.end + distance
        };
        let meet_at =
            |rounds: &u32| meets(i64::from(*rounds) * self.stride) || meets(-i64::from(*rounds) * self.stride);
        (1..MOST_ROUNDS).find(meet_at).unwrap_or(MOST_ROUNDS)
    }

    /// Whether no two iterations share a byte, if the two sweeps have one address.
    pub(crate) fn stays_in_record(&self, other: &Self) -> bool {
        let (Some((own, size)), Some((others, other_size))) = (&self.record, &other.record) else { return false };
        size == other_size && own.end.max(others.end) - own.start.min(others.start) <= size.abs()
    }

    /// Takes in the bytes of another sweep with the same address and stride, if they are near. Says whether it did.
    fn absorb(&mut self, other: &Self) -> bool {
        let both = self.bytes.start.min(other.bytes.start)..self.bytes.end.max(other.bytes.end);
        let is_near = self.terms == other.terms && both.end - both.start <= (self.bytes.end - self.bytes.start) + 256;
        if is_near {
            self.record.take_if(|record| Some(&*record) != other.record.as_ref());
            self.bytes = both;
        }
        is_near
    }
}

struct Touch {
    access: Access,
    address: Rc<Linear>,
    sweep: Option<Sweep>,
}

pub(crate) fn separate(
    func: &Func,
    cfg: &Cfg,
    rounds: &Rounds,
    dependences: &mut Dependences,
    order: Order,
) -> Result<Separation, Obstacle> {
    let mut separation = Separation {
        order,
        most_rounds: MOST_ROUNDS,
        must_differ: Vec::new(),
        must_not_meet: Vec::new(),
        contiguous: EntitySet::new(),
        regular: EntitySet::new(),
    };
    let mut touches = Vec::new();
    for access in rounds.blocks().iter().flat_map(|&block| func.accesses(block)) {
        if touches.len() == MOST_ACCESSES {
            return Err(Obstacle::at(func, access.inst, "this is one access too many"));
        }
        let address = dependences.lanes.address(func, &access);
        let sweep = sweep(func, cfg, rounds, dependences.lanes.addressing(), &access, &address);
        let ty = func.ty(access.data);
        let is_whole_vector = matches!(access.op, Op::Load(_) | Op::Store(_) | Op::MaskedLoad(_) | Op::MaskedStore(_));
        if is_whole_vector
            && ty.is_vector()
            && sweep.as_ref().is_some_and(|sweep| sweep.stride == i64::from(ty.bytes()))
        {
            separation.contiguous.insert(access.inst);
        }
        if !address.has_varying_term(func) {
            separation.regular.insert(access.inst);
        }
        if !dependences.aliases.reads_constant(func, &access) {
            touches.push(Touch { access, address, sweep });
        }
    }
    for (position, write) in touches.iter().enumerate().filter(|(_, touch)| touch.access.is_write()) {
        // Two writes are compared once.
        let earlier_reads = touches[..position].iter().filter(|touch| touch.access.is_read());
        for other in earlier_reads.chain(&touches[position..]) {
            let origins = [write, other].map(|touch| alias::origin(func, &touch.access));
            let relation = dependences.aliases.relation(origins[0], origins[1]);
            // The rounds take one instruction in their own order.
            let is_in_order = order == Order::OfRounds
                && write.access.inst == other.access.inst
                && rounds.is_outside_inner_loops(func, write.access.inst);
            if relation != Relation::Apart && !is_in_order && !separation.part(func, write, other, relation) {
                return Err(Obstacle::at(func, write.access.inst, "this may write what another gang reads or writes"));
            }
        }
    }
    Ok(separation)
}

impl Separation {
    /// Notes what keeps two accesses apart, and says whether anything does.
    fn part(&mut self, func: &Func, write: &Touch, other: &Touch, relation: Relation) -> bool {
        let sweeps = write.sweep.as_ref().zip(other.sweep.as_ref());
        let [own, others] = [write, other].map(|touch| Footprint::new(func, &touch.access, &touch.address));
        let known_apart = match sweeps {
            Some((first, second)) if own.differs_by_constants(relation, &others) => Some(match self.order {
                Order::OfRounds => first.rounds_apart(second),
                Order::Any if first.stays_in_record(second) => MOST_ROUNDS,
                Order::Any => 1,
            }),
            _ => None,
        };
        match (known_apart, relation, sweeps) {
            (Some(MOST_ROUNDS), ..) => {}
            (_, Relation::SameIfEqual(first, second), _) => {
                let pair = (first.min(second), first.max(second));
                if !self.must_differ.contains(&pair) {
                    self.must_differ.push(pair);
                }
            }
            (Some(rounds), ..) => self.most_rounds = self.most_rounds.min(rounds),
            (None, _, Some((first, second))) => self.add_test(first, second),
            (None, _, None) => return false,
        }
        self.most_rounds > 1 && self.must_differ.len() + self.must_not_meet.len() <= MOST_TESTS
    }

    /// Neighbours, such as the members of a struct or the points of a stencil, share a test.
    fn add_test(&mut self, first: &Sweep, second: &Sweep) {
        for test in &mut self.must_not_meet {
            let mut merged = test.clone();
            if merged.0.absorb(first) && merged.1.absorb(second) {
                *test = merged;
                return;
            }
        }
        self.must_not_meet.push((first.clone(), second.clone()));
    }
}

fn sweep(
    func: &Func,
    cfg: &Cfg,
    rounds: &Rounds,
    addressing: Addressing,
    access: &Access,
    address: &Linear,
) -> Option<Sweep> {
    // An index of 32 bits does not wrap between two elements that are accessed, so a round that is sure to access
    // its own shows that.
    let shows_no_wrap = addressing == Addressing::Bits32 && access.partial_mask(func).is_none();
    if address.wrapped.is_some() {
        return None;
    }
    let mut stride = 0i64;
    for term in &address.terms.exact {
        let step = rounds.step_of(func, cfg, term.value).filter(|_| !term.is_varying(func))?;
        let is_unsigned_counter = term.value == rounds.counter && rounds.less == IntCC::UnsignedLessThan;
        let cannot_wrap = match term.reading {
            _ if step.amount == 0 || func.ty(term.value).bits() == 64 => true,
            Reading::Signed => step.is_exact || range::Range::of(func, term.value).is_natural() && is_unsigned_counter,
            Reading::Unsigned => is_unsigned_counter,
        };
        if !cannot_wrap && !shows_no_wrap {
            return None;
        }
        stride = stride.checked_add(term.factor.checked_mul(step.amount)?)?;
    }
    let lanes = || address.lanes.iter().copied().chain([0]);
    let start = address.offset.checked_add(lanes().min()?)?;
    let end = address.offset.checked_add(lanes().max()?)?.checked_add(access.size(func))?;
    // Small numbers keep the tests' own arithmetic from wrapping.
    let is_small = stride.unsigned_abs() < 1 << 24 && [start, end].iter().all(|bytes| bytes.unsigned_abs() < 1 << 40);
    let ty = func.ty(access.data);
    let (lanes, lane_bytes) = (i64::from(ty.lane_count()), i64::from(ty.lane_bytes()));
    let lanes_follow = match access.index {
        Some(_) => stride % lanes == 0 && address.has_lanes_in_steps(ty.lane_count(), stride / lanes),
        None => stride == lanes * lane_bytes && access.size(func) == stride,
    };
    let record = (lanes_follow && is_small).then(|| (address.offset..address.offset + lane_bytes, stride / lanes));
    is_small.then(|| Sweep { terms: address.terms.exact.to_vec(), bytes: start..end, stride, record })
}
