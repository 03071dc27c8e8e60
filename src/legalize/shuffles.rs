//! The shuffle planner: builds any outputs from any sources with two-source shuffles.
//!
//! An output that draws on more than two sources is made from two intermediates, one for each half
//! of its lanes. Halves that draw on the same sources share an intermediate. That gives the known
//! short sequences: 2 shuffles for stride 2, 5 or 6 for stride 3, and 8 for a 4 x 4 transpose.
//!
//! ```text
//! sources:        [x0 y0 z0 w0]  [x1 y1 z1 w1]  [x2 y2 z2 w2]  [x3 y3 z3 w3]
//! intermediates:  [x0 y0 x1 y1]  [x2 y2 x3 y3]
//! outputs:        [x0 x1 x2 x3]  [y0 y1 y2 y3]
//! ```

use crate::ir::{ANY_LANE, Builder, MOST_LANES, Machine, TypeExt, Value, int_type};
use smallvec::SmallVec;

/// A lane of a register. Sources are numbered first, and then the results of a plan's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lane {
    pub(super) register: u32,
    pub(super) lane: u16,
}

/// The lanes of an output, `None` where any will do.
pub(super) type Wanted = SmallVec<[Option<Lane>; 16]>;
type Registers = SmallVec<[u32; 4]>;

struct Step {
    inputs: [u32; 2],
    pattern: SmallVec<[u16; 16]>,
}

/// Shuffles over registers that all have one lane count.
pub(super) struct Plan {
    sources: u32,
    lanes: usize,
    steps: Vec<Step>,
    outputs: Vec<u32>,
}

/// The lanes that an intermediate register must hold, with the registers that they come from.
struct Intermediate {
    registers: Registers,
    lanes: SmallVec<[Lane; 16]>,
}

fn registers_of<'a>(lanes: impl IntoIterator<Item = &'a Lane>) -> Registers {
    let mut registers = Registers::new();
    for lane in lanes {
        if !registers.contains(&lane.register) {
            registers.push(lane.register);
        }
    }
    registers
}

impl Plan {
    /// Each output has `lanes` lanes, as each source has.
    pub(super) fn new(sources: usize, lanes: usize, outputs: &[Wanted]) -> Self {
        let mut plan = Self { sources: sources as u32, lanes, steps: Vec::new(), outputs: Vec::new() };
        plan.outputs = plan.make(outputs.to_vec());
        plan
    }

    /// Adds the steps that make some outputs, and gives the register of each.
    fn make(&mut self, mut outputs: Vec<Wanted>) -> Vec<u32> {
        let mut intermediates: Vec<Intermediate> = Vec::new();
        // For each lane that comes by way of an intermediate: its output, its position there, and the intermediate.
        let mut routed = Vec::new();
        for (output, wanted) in outputs.iter().enumerate() {
            for positions in halves(wanted) {
                let lanes = positions.iter().filter_map(|&position| wanted[position]).collect();
                if let Some(intermediate) = self.find_room(&mut intermediates, lanes) {
                    routed.extend(positions.into_iter().map(|position| (output, position, intermediate)));
                }
            }
        }
        if !intermediates.is_empty() {
            let layouts: Vec<Wanted> = intermediates.iter().map(|intermediate| self.lay_out(intermediate)).collect();
            let registers = self.make(layouts.clone());
            for (output, position, intermediate) in routed {
                let wanted = &mut outputs[output][position];
                let lane =
                    layouts[intermediate].iter().position(|held| held == wanted).expect("the lane was put there");
                *wanted = Some(Lane { register: registers[intermediate], lane: lane as u16 });
            }
        }
        outputs.iter().map(|wanted| self.step(wanted)).collect()
    }

    /// Puts lanes in the latest intermediate that draws on the same registers and has room, or else in a new one,
    /// and gives its number. Lanes that are in one register already need none.
    fn find_room(&self, intermediates: &mut Vec<Intermediate>, mut lanes: SmallVec<[Lane; 16]>) -> Option<usize> {
        lanes.sort_unstable();
        lanes.dedup();
        let registers = registers_of(&lanes);
        if registers.len() < 2 {
            return None;
        }
        let has_room = |intermediate: &Intermediate| {
            let new = lanes.iter().filter(|lane| !intermediate.lanes.contains(lane)).count();
            intermediate.registers == registers && intermediate.lanes.len() + new <= self.lanes
        };
        let number = intermediates.iter().rposition(has_room).unwrap_or_else(|| {
            intermediates.push(Intermediate { registers, lanes: SmallVec::new() });
            intermediates.len() - 1
        });
        let held = &mut intermediates[number].lanes;
        held.extend(lanes);
        held.sort_unstable();
        held.dedup();
        Some(number)
    }

    /// The first register's lanes low and the second's high, which is the form of the cheapest shuffle.
    fn lay_out(&self, intermediate: &Intermediate) -> Wanted {
        let first = intermediate.lanes.iter().take_while(|lane| lane.register == intermediate.registers[0]).count();
        let half = self.lanes / 2;
        let gap = if intermediate.registers.len() == 2 && first < half && intermediate.lanes.len() - first <= half {
            half - first
        } else {
            0
        };
        let mut layout: Wanted = intermediate.lanes.iter().copied().map(Some).collect();
        layout.insert_many(first, std::iter::repeat_n(None, gap));
        layout.resize(self.lanes, None);
        layout
    }

    /// The register for an output that draws on two registers at most.
    fn step(&mut self, wanted: &Wanted) -> u32 {
        let registers = registers_of(wanted.iter().flatten());
        let inputs = [registers.first(), registers.last()].map(|register| register.copied().unwrap_or(0));
        let index = |lane: Lane| lane.lane + if lane.register == inputs[0] { 0 } else { self.lanes as u16 };
        let pattern: SmallVec<[u16; 16]> = wanted.iter().map(|lane| lane.map_or(ANY_LANE, index)).collect();
        if pattern.iter().zip(0..).all(|(&lane, position)| lane == position || lane == ANY_LANE) {
            return inputs[0];
        }
        self.steps.push(Step { inputs, pattern });
        self.sources + self.steps.len() as u32 - 1
    }

    /// What the plan costs on lanes of `lane_bytes`.
    pub(super) fn cost(&self, machine: &Machine, lane_bytes: u32) -> u32 {
        let block = (Machine::BLOCK_BYTES / lane_bytes) as usize;
        let costs = &machine.costs;
        let step_cost = |step: &Step| {
            let picks = || step.pattern.iter().enumerate().filter(|&(_, &lane)| lane != ANY_LANE);
            let crosses = picks().any(|(position, &lane)| usize::from(lane) % self.lanes / block != position / block);
            let two_sources = step.inputs[0] != step.inputs[1];
            // Where one instruction cannot take two sources, each is shuffled alone, and the two are blended.
            let is_narrow = lane_bytes < 4;
            match (crosses, is_narrow) {
                (false, true) if two_sources => 3 * costs.shuffle,
                (false, _) => costs.shuffle,
                (true, false) if two_sources && !machine.mask_registers => 2 * costs.permute + costs.shuffle,
                (true, false) => costs.permute,
                (true, true) if two_sources => 2 * (costs.permute + 3 * costs.shuffle),
                (true, true) => costs.permute + 3 * costs.shuffle,
            }
        };
        self.steps.iter().map(step_cost).sum()
    }

    /// Builds the outputs. The sources may be several times as wide as the plan, which then repeats.
    pub(super) fn emit(&self, b: &mut Builder, sources: &[Value]) -> Vec<Value> {
        let width = b.ty(sources[0]).lane_count() as u16;
        let lanes = self.lanes as u16;
        let mut registers = sources.to_vec();
        for Step { inputs, pattern } in &self.steps {
            let at = |start: u16| {
                pattern.iter().map(move |&lane| match lane {
                    ANY_LANE => ANY_LANE,
                    _ => lane / lanes * width + start + lane % lanes,
                })
            };
            let pattern: SmallVec<[u16; 16]> = (0..width).step_by(self.lanes).flat_map(at).collect();
            registers.push(b.shuffle(registers[inputs[0] as usize], registers[inputs[1] as usize], &pattern));
        }
        self.outputs.iter().map(|&register| registers[register as usize]).collect()
    }
}

/// The positions of an output in two groups that each draw on fewer registers, if it draws on more than two.
fn halves(wanted: &Wanted) -> SmallVec<[SmallVec<[usize; 16]>; 2]> {
    let registers = registers_of(wanted.iter().flatten());
    if registers.len() <= 2 {
        return SmallVec::new();
    }
    let (low, high) = wanted.split_at(wanted.len() / 2);
    let by_position = [low, high].iter().all(|half| registers_of(half.iter().flatten()).len() < registers.len());
    let is_low = |&position: &usize| match by_position {
        true => position < low.len(),
        false => wanted[position].is_some_and(|lane| registers[..registers.len() / 2].contains(&lane.register)),
    };
    let (low, high) = (0..wanted.len()).filter(|&position| wanted[position].is_some()).partition(is_low);
    SmallVec::from_buf([low, high])
}

/// Moves a vector's bytes down by `bytes`. Those at the top are undefined.
pub(super) fn shift_down(b: &mut Builder, vector: Value, bytes: u32) -> Value {
    let ty = b.ty(vector);
    let unit = (1 << bytes.trailing_zeros().min(2)).max(ty.bytes() / MOST_LANES);
    let count = ty.bytes() / unit;
    let units = b.bitcast(int_type(unit * 8).lanes(count), vector);
    let pattern: SmallVec<[u16; 16]> =
        (bytes / unit..).take(count as usize).map(|lane| if lane < count { lane as u16 } else { ANY_LANE }).collect();
    let shifted = b.shuffle(units, units, &pattern);
    b.bitcast(ty, shifted)
}

/// Joins registers two at a time, as a machine does.
pub(super) fn concat_pairs(b: &mut Builder, mut parts: Vec<Value>) -> Value {
    while parts.len() > 1 {
        parts = parts.chunks(2).map(|pair| b.concat(pair)).collect();
    }
    parts[0]
}
