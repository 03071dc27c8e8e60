//! Chooses the width of the lanes that each mask is kept in.
//!
//! Without mask registers, a mask is a vector with lanes of 0 and -1, and changing their width costs shuffles. Masks
//! that are combined with each other, or meet at a block's parameter, form a *group* that shares one width. Each
//! comparison, select and access votes for the width of its data, more heavily in loops, and the most votes win.

use crate::ir::{Block, Cfg, Func, Inst, Loops, Machine, Op, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

const WIDTHS: [u32; 4] = [8, 16, 32, 64];

pub(super) struct MaskWidths(SecondaryMap<Value, u8>);

impl MaskWidths {
    pub(super) fn choose(func: &Func, cfg: &Cfg, loops: &Loops, machine: &Machine) -> Self {
        let mut ballot = Ballot { func, machine, groups: Groups::default(), votes: Vec::new() };
        for &block in cfg.order() {
            // A loop is taken to run eight times.
            let weight = if func.is_cold(block) { 1 } else { 2 << (3 * loops.depth(block).min(12)) };
            for inst in func.insts(block) {
                ballot.visit(inst, weight);
            }
            ballot.join_along_edges(block);
        }
        ballot.count()
    }

    /// The bits of each lane.
    pub(super) fn of(&self, mask: Value) -> u32 {
        self.0[mask].into()
    }
}

struct Vote {
    mask: Value,
    bits: u32,
    weight: u64,
}

struct Ballot<'a> {
    func: &'a Func,
    machine: &'a Machine,
    groups: Groups,
    votes: Vec<Vote>,
}

impl Ballot<'_> {
    /// A constant is made at whatever width each use wants, so it has no part in this.
    fn needs_width(&self, value: Value) -> bool {
        self.func.ty(value).is_mask() && self.func.constant_of(value).is_none()
    }

    fn visit(&mut self, inst: Inst, weight: u64) {
        let func = self.func;
        if !func.each_arg(inst).chain(func.results(inst).iter().copied()).any(|value| func.ty(value).is_mask()) {
            return;
        }
        let mut values = func.args(inst);
        values.extend_from_slice(func.results(inst));
        let masks: Values = values.iter().copied().filter(|&value| self.needs_width(value)).collect();
        let Some(&first) = masks.first() else { return };
        let mut data_types = values.iter().map(|&value| func.ty(value)).filter(|ty| ty.is_vector() && !ty.is_mask());
        let data = match func.op(inst) {
            Op::Call(..) | Op::CallIndirect(_) | Op::Return => {
                let bits = self.machine.call_mask_bits;
                return self.votes.extend(masks.into_iter().map(|mask| Vote { mask, bits, weight }));
            }
            // Its first vector is the index.
            Op::Gather(..) => data_types.next_back(),
            _ => data_types.next(),
        };
        match data {
            Some(data) => self.votes.push(Vote { mask: first, bits: data.lane_bits(), weight }),
            None => masks.into_iter().for_each(|mask| self.groups.join(first, mask)),
        }
    }

    fn join_along_edges(&mut self, block: Block) {
        for edge in self.func.edges(block) {
            for (arg, param) in self.func.passed_along(edge) {
                if self.needs_width(arg) {
                    self.groups.join(param, arg);
                }
            }
        }
    }

    /// A group with no votes keeps the width that calls use.
    fn count(mut self) -> MaskWidths {
        let mut totals: FxHashMap<Value, [u64; WIDTHS.len()]> = FxHashMap::default();
        for Vote { mask, bits, weight } in self.votes {
            totals.entry(self.groups.leader(mask)).or_default()[(bits / 8).ilog2() as usize] += weight;
        }
        let mut chosen = SecondaryMap::with_default(self.machine.call_mask_bits as u8);
        for mask in self.groups.followers().into_iter().chain(totals.keys().copied()) {
            let Some(total) = totals.get(&self.groups.leader(mask)) else { continue };
            // Narrow masks take fewer registers, so they win a tie.
            let winner = WIDTHS.into_iter().zip(total).rev().max_by_key(|&(_, votes)| votes);
            chosen[mask] = winner.expect("there are widths").0 as u8;
        }
        MaskWidths(chosen)
    }
}

/// A union-find structure. Each mask points towards the leader of its group.
#[derive(Default)]
struct Groups(SecondaryMap<Value, Option<Value>>);

impl Groups {
    fn leader(&mut self, mut mask: Value) -> Value {
        while let Some(next) = self.0[mask] {
            self.0[mask] = self.0[next].or(Some(next));
            mask = next;
        }
        mask
    }

    fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.leader(a), self.leader(b));
        if a != b {
            self.0[a.max(b)] = Some(a.min(b));
        }
    }

    /// The masks that lead no group.
    fn followers(&self) -> Vec<Value> {
        self.0.keys().filter(|&mask| self.0[mask].is_some()).collect()
    }
}
