//! Chooses the width of the lanes that each mask is kept in.
//!
//! Without mask registers, a mask is a vector with lanes of 0 and -1, and changing their width costs shuffles. Masks
//! of one loop that are combined with each other, or meet at a block's parameter, form a *group* that shares one width.
//! Each comparison, select and access *wants* the width of its data. A group takes the width at which its own
//! operations and the conversions cost least, weighted by how often their blocks run.
//!
//! Inner loops choose first. A mask that crosses into or out of a loop is then wanted at that loop's width.

use crate::analysis::frequency;
use crate::ir::{Block, Cfg, Func, Inst, Loops, Machine, Op, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

const WIDTHS: [u32; 4] = [8, 16, 32, 64];
/// What a conversion costs for each register of its wider side, where an operation on masks costs 1.
const CONVERSION: f32 = 2.0;

pub(super) struct MaskWidths(SecondaryMap<Value, u8>);

impl MaskWidths {
    pub(super) fn choose(func: &Func, cfg: &Cfg, loops: &Loops, machine: &Machine) -> Self {
        let frequencies = frequency::estimate(func, cfg, loops);
        let mut survey = Survey {
            func,
            loops,
            machine,
            groups: Groups::default(),
            uses: Vec::new(),
            converted: FxHashSet::default(),
        };
        for &block in cfg.order() {
            for inst in func.insts(block) {
                survey.visit(block, inst, frequencies[block]);
            }
            for edge in func.edges(block) {
                let weight = frequencies[block].min(frequencies[func.target(edge)]);
                func.passed_along(edge).for_each(|(arg, param)| survey.join(param, arg, weight));
            }
        }
        survey.decide()
    }

    /// The bits of each lane.
    pub(super) fn of(&self, mask: Value) -> u32 {
        self.0[mask].into()
    }
}

/// The width at which something makes or takes a mask.
#[derive(Clone, Copy)]
enum Wanted {
    Bits(u32),
    /// Whichever the mask's own group has.
    Own,
    /// That of a mask in another loop.
    Like(Value),
}

struct Use {
    mask: Value,
    wanted: Wanted,
    weight: f32,
}

struct Survey<'a> {
    func: &'a Func,
    loops: &'a Loops,
    machine: &'a Machine,
    groups: Groups,
    uses: Vec<Use>,
    /// One conversion serves all the uses in a block.
    converted: FxHashSet<(Value, u32, Block)>,
}

impl Survey<'_> {
    /// A constant is made at whatever width each use wants, so it has no part in this.
    fn needs_width(&self, value: Value) -> bool {
        self.func.ty(value).is_mask() && self.func.constant_of(value).is_none()
    }

    fn visit(&mut self, block: Block, inst: Inst, weight: f32) {
        let func = self.func;
        if !func.each_arg(inst).chain(func.results(inst).iter().copied()).any(|value| func.ty(value).is_mask()) {
            return;
        }
        let mut values = Values::from_slice(func.results(inst));
        values.extend(func.each_arg(inst));
        let masks: Values = values.iter().copied().filter(|&value| self.needs_width(value)).collect();
        let Some(&first) = masks.first() else { return };
        // A gather's result comes before its index.
        let data = values.iter().map(|&value| func.ty(value)).find(|ty| ty.is_vector() && !ty.is_mask());
        match (func.op(inst), data) {
            (Op::Call(..) | Op::CallIndirect(_) | Op::Return, _) => {
                masks.into_iter().for_each(|mask| self.want(mask, self.machine.call_mask_bits, block, weight));
            }
            (_, Some(data)) => self.want(first, data.lane_bits(), block, weight),
            (_, None) => {
                self.uses.push(Use { mask: first, wanted: Wanted::Own, weight });
                masks[1..].iter().for_each(|&mask| self.join(first, mask, weight));
            }
        }
    }

    fn want(&mut self, mask: Value, bits: u32, block: Block, weight: f32) {
        if self.converted.insert((mask, bits, block)) {
            self.uses.push(Use { mask, wanted: Wanted::Bits(bits), weight });
        }
    }

    /// Notes that `operand` is taken at the width of `mask`, this often.
    fn join(&mut self, mask: Value, operand: Value, weight: f32) {
        if !self.needs_width(operand) {
            return;
        }
        let [own_loop, other_loop] = [mask, operand].map(|value| self.loops.innermost(self.func.def_block(value)));
        if own_loop == other_loop {
            return self.groups.join(mask, operand);
        }
        self.uses.push(Use { mask, wanted: Wanted::Like(operand), weight });
        self.uses.push(Use { mask: operand, wanted: Wanted::Like(mask), weight });
    }

    /// A group that nothing uses keeps the width that calls have.
    fn decide(mut self) -> MaskWidths {
        let mut uses = std::mem::take(&mut self.uses);
        for own in &mut uses {
            own.mask = self.groups.leader(own.mask);
        }
        let depth = |mask: Value| self.loops.depth(self.func.def_block(mask));
        uses.sort_by_cached_key(|own| (std::cmp::Reverse(depth(own.mask)), own.mask));
        let mut decided: FxHashMap<Value, u32> = FxHashMap::default();
        for uses in uses.chunk_by(|a, b| a.mask == b.mask) {
            let mut costs = [0.0; WIDTHS.len()];
            for &Use { mask, wanted, weight } in uses {
                let wanted = match wanted {
                    Wanted::Like(other) => match decided.get(&self.groups.leader(other)) {
                        Some(&bits) => Some(bits),
                        None => continue,
                    },
                    Wanted::Bits(bits) => Some(bits),
                    Wanted::Own => None,
                };
                for (cost, bits) in costs.iter_mut().zip(WIDTHS) {
                    *cost += weight * self.cost(mask, bits, wanted);
                }
            }
            // That of calls wins a tie, and after it the narrowest, which takes the fewest registers.
            let is_unusual = |bits: u32| bits != self.machine.call_mask_bits;
            let choices = WIDTHS.into_iter().zip(costs);
            let best = choices.min_by(|a, b| a.1.total_cmp(&b.1).then(is_unusual(a.0).cmp(&is_unusual(b.0))));
            decided.insert(uses[0].mask, best.expect("there are widths").0);
        }
        let mut chosen = SecondaryMap::with_default(self.machine.call_mask_bits as u8);
        for mask in self.groups.followers().into_iter().chain(decided.keys().copied()) {
            if let Some(&bits) = decided.get(&self.groups.leader(mask)) {
                chosen[mask] = bits as u8;
            }
        }
        MaskWidths(chosen)
    }

    /// What one use of a mask with lanes of `bits` costs: a conversion to the width that it wants, or else an operation.
    fn cost(&self, mask: Value, bits: u32, wanted: Option<u32>) -> f32 {
        let registers = |bits: u32| (self.func.ty(mask).lane_count() * bits / 8).div_ceil(self.machine.vector_bytes);
        match wanted {
            None => registers(bits) as f32,
            Some(wanted) if wanted == bits => 0.0,
            Some(wanted) => CONVERSION * registers(bits.max(wanted)) as f32,
        }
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
