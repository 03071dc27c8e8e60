//! Whether a `foreach` can tell which of its iterations share a gang. The answer is yes unless it can be disproved.
//!
//! The front end knows whether a function names its lanes or keeps varying data from round to round. What is left
//! for here is memory. A gang makes each access for all of its lanes before it makes the next, so iterations that
//! touch the same bytes see an order that depends on the gang. A loop is *blind* if none do:
//!
//! - Each write goes to its iteration's own *record*, at a fixed address plus the counter times a stride.
//! - Any other access that may be in the same object stays inside that record too.
//!
//! ```text
//! out[i] = src[i] + 1;                    blind, even if out is src
//! out[i] = src[i + 1];                    blind if out is not src
//! out[i % 8] += src[i];                   not blind
//! ```

use super::alias::{self, Aliases, Relation};
use super::calls::{self, Calls, Touches};
use super::counters::Counting;
use super::dependence::Footprint;
use super::lane_slots;
use super::lanes::{Addressing, LaneAnalysis, Linear};
use crate::ir::{Access, Cfg, Func, Inst, Loop, Loops, Module, Op, StackSlot, TypeExt, Value};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Each write of a loop is compared with each access, so a loop with more of those than this is given up on.
const MOST_ACCESSES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// No `foreach` can tell, provided that the parameters in each of these pairs differ.
    Blind(Vec<(Value, Value)>),
    Observes,
}

/// Judges all loops of a function whose accesses have their origins, and whose tails have not been peeled.
pub(crate) fn judge(func: &Func, module: &Module, addressing: Addressing, calls: &Calls) -> Verdict {
    let cfg = Cfg::new(func);
    let loops = Rc::new(Loops::new(func, &cfg));
    let is_marker = |inst: Inst| func.op(inst) == Op::WholeGang;
    let is_foreach = |this: &Loop| func.insts(loops.all[*this].header).any(is_marker);
    let foreach_loops: Vec<Loop> = loops.all.keys().filter(is_foreach).collect();
    if foreach_loops.is_empty() {
        return Verdict::Blind(Vec::new());
    }
    let aliases = Aliases::new(func, &cfg, module);
    let mut lanes = LaneAnalysis::new(loops.clone(), addressing);
    let lane_slots = lane_slots::find(func, module, &aliases, &mut lanes);
    let mut judge = Judge { func, aliases, lanes, lane_slots, calls, must_differ: Vec::new() };
    if !foreach_loops.into_iter().all(|this| judge.is_blind(&Counting::new(func, &cfg, &loops, this))) {
        return Verdict::Observes;
    }
    judge.must_differ.sort_unstable();
    judge.must_differ.dedup();
    Verdict::Blind(judge.must_differ)
}

struct Judge<'a> {
    func: &'a Func,
    aliases: Aliases<'a>,
    lanes: LaneAnalysis,
    lane_slots: FxHashMap<Inst, StackSlot>,
    calls: &'a Calls,
    must_differ: Vec<(Value, Value)>,
}

impl Judge<'_> {
    fn is_blind(&mut self, counting: &Counting) -> bool {
        let (func, data) = (self.func, &counting.loops.all[counting.this]);
        // Any other parameter is something that one round leaves for the next.
        let &[counter] = func.params(data.header) else { return false };
        let mut accesses = Vec::new();
        let mut markers = 0;
        for inst in data.blocks.iter().flat_map(|&block| func.insts(block)) {
            markers += u32::from(func.op(inst) == Op::WholeGang);
            match func.access(inst) {
                Some(access) if self.lane_slots.contains_key(&inst) || self.aliases.reads_constant(func, &access) => {}
                Some(access) => accesses.push((access, self.lanes.address(func, &access))),
                None if self.calls.touches(func, inst) == Touches::NOTHING || calls::never_returns(func, inst) => {}
                None => return false,
            }
        }
        if markers > 1 || accesses.len() > MOST_ACCESSES {
            return false;
        }
        for (write, address) in accesses.iter().filter(|(access, _)| access.is_write()) {
            let Some(stride) = self.stride(counting, counter, write, address) else { return false };
            for (other, other_address) in &accesses {
                let relation = self.aliases.relation(alias::origin(func, write), alias::origin(func, other));
                let is_in_record = self.stride(counting, counter, other, other_address) == Some(stride)
                    && share_record(func, (write, address), (other, other_address), relation, stride);
                match relation {
                    Relation::Apart => {}
                    _ if is_in_record => {}
                    Relation::SameIfEqual(a, b) => self.must_differ.push((a.min(b), a.max(b))),
                    Relation::Unknown => return false,
                }
            }
        }
        true
    }

    /// How many bytes an access moves by from one iteration to the next, if nothing else moves it.
    fn stride(&self, counting: &Counting, counter: Value, access: &Access, address: &Linear) -> Option<i64> {
        let (func, ty) = (self.func, self.func.ty(access.data));
        let mut stride = 0i64;
        for term in address.all_terms() {
            if term.value == counter {
                stride = stride.wrapping_add(term.factor);
            } else if term.is_varying(func) || !counting.is_invariant(func, term.value) {
                return None;
            }
        }
        let lanes_follow = match access.op {
            Op::Gather(..) | Op::Scatter(..) => address.has_lanes_in_steps(ty.lane_count(), stride),
            Op::Load(_) | Op::Store(_) | Op::MaskedLoad(_) | Op::MaskedStore(_) => {
                ty.is_vector() && stride == i64::from(ty.lane_bytes())
            }
            _ => false,
        };
        lanes_follow.then_some(stride)
    }
}

/// Whether the bytes that one iteration touches by two accesses lie within one stride.
fn share_record(
    func: &Func,
    (first, first_address): (&Access, &Linear),
    (second, second_address): (&Access, &Linear),
    relation: Relation,
    stride: i64,
) -> bool {
    let footprints = [Footprint::new(func, first, first_address), Footprint::new(func, second, second_address)];
    let end_of =
        |access: &Access, address: &Linear| i128::from(address.offset) + i128::from(func.ty(access.data).lane_bytes());
    let start = first_address.offset.min(second_address.offset);
    let end = end_of(first, first_address).max(end_of(second, second_address));
    footprints[0].differs_by_constants(relation, &footprints[1]) && end - i128::from(start) <= i128::from(stride).abs()
}
