//! Moves expressions into lanes of one narrower type.
//!
//! An operation is a *candidate* if its operands can be had in narrow lanes for nothing, and if the narrow result
//! tells all that matters: either its range fits, or only its low bits are read. Candidates that feed one another form a
//! *group*. A group moves if that saves more than it costs to convert what it gives to the rest of the function.
//!
//! ```text
//! v2 = iadd.i32x16 (uextend v0), (uextend v1)             v4 = iadd.i16x16 (uextend v0), (uextend v1)
//! v3 = udiv v2, 3                                  =>     v3 = uextend (udiv v4, 3)
//! ```
//!
//! Each moved value is extended again for its old users. Folding removes that where they narrow it.

use super::{Facts, registers};
use crate::analysis::low_bits::LowBits;
use crate::analysis::range::{Range, Ranges};
use crate::ir::types::{I8, I32};
use crate::ir::{
    Builder, Cfg, Class, CondCode, Func, Inst, IntCC, Machine, Node, Op, Type, TypeExt, Value, Values, int_type,
};
use crate::opt::debug::{StaleBindings, Verdict};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// How far back the comparison behind a mask is looked for.
const MOST_MASK_DEPTH: usize = 4;

struct Candidate {
    /// The result of an instruction, or a parameter of a block where ways join.
    value: Value,
    /// The operation in narrow lanes. It may differ from the old one in its signedness.
    op: Op,
    /// The lanes that it works in now. For a mask, those of the comparison that it comes from.
    wide_bits: u32,
    /// An earlier candidate of its group, or itself if it leads the group.
    leader: usize,
    /// The instructions that moving it saves.
    gain: f32,
}

struct Narrower<'a> {
    cfg: &'a Cfg,
    machine: &'a Machine,
    lane: Type,
    ranges: &'a Ranges,
    low_bits: &'a LowBits,
    uses: &'a SecondaryMap<Value, u32>,
    candidates: Vec<Candidate>,
    /// The number of the candidate that gives a value.
    numbers: FxHashMap<Value, usize>,
}

/// Moves what gains by it into lanes of type `lane`, and says whether anything did.
pub(super) fn run(func: &mut Func, facts: &Facts, machine: &Machine, lane: Type) -> bool {
    let cfg = facts.cfg;
    let insts: Vec<Inst> = cfg.order().iter().flat_map(|&block| func.insts(block)).collect();
    let is_wider = |value: Value| {
        func.ty(value).is_vector() && !func.ty(value).is_mask() && func.ty(value).lane_bits() > lane.bits()
    };
    let computes_wider = |&inst: &Inst| {
        func.op(inst).is_lanewise() && func.each_arg(inst).any(|arg| is_wider(arg) && !func.ty(arg).has_float_lanes())
    };
    if !insts.iter().any(computes_wider) {
        return false;
    }
    let mut narrower = Narrower {
        cfg,
        machine,
        lane,
        ranges: facts.ranges(func),
        low_bits: facts.low_bits(func),
        uses: facts.uses(func),
        candidates: Vec::new(),
        numbers: FxHashMap::default(),
    };
    for &block in cfg.order() {
        for &param in func.params(block) {
            if is_wider(param) && !func.ty(param).has_float_lanes() && cfg.is_plain_join(func, block) {
                narrower.consider_param(func, param);
            }
        }
        for inst in func.insts(block) {
            narrower.consider(func, inst);
        }
    }
    if narrower.candidates.is_empty() {
        return false;
    }
    narrower.charge_for_other_users(func, &insts);
    narrower.rewrite(func)
}

/// The operands of an instruction that have its lanes, leaving out a select's condition and a scalar count.
fn data_operands(func: &Func, inst: Inst) -> Values {
    match func.node(inst) {
        Node::Select { taken, other, .. } => Values::from_slice(&[taken, other]),
        _ => func.args(inst).into_iter().filter(|&arg| func.ty(arg).is_vector()).collect(),
    }
}

/// Finding the candidates.
impl Narrower<'_> {
    fn consider(&mut self, func: &Func, inst: Inst) {
        if !func.op(inst).is_lanewise() || !func.ty(func.result(inst)).is_vector() {
            return;
        }
        let operands = data_operands(func, inst);
        if !operands.iter().all(|&operand| self.is_at_hand(func, operand)) {
            return;
        }
        let ty = func.ty(operands[0]);
        let (op, wide_bits) = if ty.is_mask() {
            let Some(&first) = operands.iter().find_map(|operand| self.numbers.get(operand)) else { return };
            (func.op(inst), self.candidates[first].wide_bits)
        } else if !ty.has_float_lanes()
            && ty.lane_bits() > self.lane.bits()
            && let Some(op) = self.narrow_operation(func, inst, &operands)
            && self.narrow_result_is_enough(func, func.result(inst))
        {
            (op, ty.lane_bits())
        } else {
            return;
        };
        let gain = self.own_gain(func, inst, op, wide_bits);
        self.add(func.result(inst), op, wide_bits, gain, &func.args(inst));
    }

    fn consider_param(&mut self, func: &Func, param: Value) {
        let (block, index) = func.as_param(param).expect("the value is a parameter");
        let args: Values = self.cfg.preds(block).iter().map(|&edge| func.edge_arg(edge, index)).collect();
        if args.iter().all(|&arg| self.is_at_hand(func, arg)) && self.narrow_result_is_enough(func, param) {
            let gain = args.iter().map(|&arg| self.share_of_extension(func, arg)).sum();
            self.add(param, Op::Param, func.ty(param).lane_bits(), gain, &args);
        }
    }

    /// Adds a candidate to the groups of its operands, which thereby become one.
    fn add(&mut self, value: Value, op: Op, wide_bits: u32, gain: f32, operands: &[Value]) {
        let number = self.candidates.len();
        self.candidates.push(Candidate { value, op, wide_bits, leader: number, gain });
        self.numbers.insert(value, number);
        for &operand in operands {
            if let Some(&earlier) = self.numbers.get(&operand) {
                let (one, other) = (self.leader(earlier), self.leader(number));
                self.candidates[one.max(other)].leader = one.min(other);
            }
        }
    }

    fn leader(&mut self, mut number: usize) -> usize {
        while self.candidates[number].leader != number {
            let next = self.candidates[number].leader;
            self.candidates[number].leader = self.candidates[next].leader;
            number = next;
        }
        number
    }

    /// Whether a value's low bits can be had in narrow lanes without narrowing a vector.
    fn is_at_hand(&self, func: &Func, value: Value) -> bool {
        match func.node_of(value) {
            Node::Splat { .. } | Node::Vconst { .. } => true,
            Node::ExtS { value } | Node::ExtU { value } => func.ty(value).lane_bits() <= self.lane.bits(),
            _ => self.numbers.contains_key(&value),
        }
    }

    fn narrow_result_is_enough(&self, func: &Func, result: Value) -> bool {
        let fits = |range: Range| range.fits(self.lane) || range.fits_unsigned(self.lane);
        func.ty(result).is_mask() || self.low_bits.of(result) <= self.lane.bits() || fits(self.ranges.of(func, result))
    }

    /// The operation that gives an instruction's low bits from those of its operands, if there is one.
    fn narrow_operation(&self, func: &Func, inst: Inst, operands: &[Value]) -> Option<Op> {
        let (op, lane) = (func.op(inst), self.lane);
        let all = |holds: &dyn Fn(Range) -> bool| operands.iter().all(|&operand| holds(self.ranges.of(func, operand)));
        let (signed, unsigned) = (all(&|range| range.fits(lane)), all(&|range| range.fits_unsigned(lane)));
        let narrow = func.ty(operands[0]).with_lane(lane);
        let is_short = |count: Value| {
            self.ranges.of(func, count).is_within(0, i64::from(lane.bits()) - 1)
                && (!func.ty(count).is_vector() || self.machine.has(op, narrow, narrow))
        };
        let is_positive_constant = |divisor: Value| func.signed_constant_of(divisor).is_some_and(|number| number > 0);
        match func.node(inst) {
            // Bytes are multiplied as 16-bit numbers anyway.
            _ if lane == I8 && (op == Op::Mul || op.is_division()) => None,
            // The low bits of these depend on the operands' low bits alone.
            Node::Add { .. } | Node::Sub { .. } | Node::Mul { .. } | Node::Neg { .. } | Node::Select { .. } => Some(op),
            Node::And { .. } | Node::Or { .. } | Node::Xor { .. } | Node::AndNot { .. } | Node::Not { .. } => Some(op),
            Node::Shl { count, .. } if is_short(count) => Some(op),
            Node::ShrU { count, .. } | Node::ShrS { count, .. } if is_short(count) => {
                let read_bits = func.constant_of(count).map(|count| self.low_bits.of(func.result(inst)) + count as u32);
                if unsigned || read_bits.is_some_and(|bits| bits <= lane.bits()) {
                    Some(Op::ShrU)
                } else {
                    (signed && op == Op::ShrS).then_some(op)
                }
            }
            // The others need their operands whole. Narrowing keeps both orders of signed numbers that fit.
            Node::Abs { .. } | Node::MinS { .. } | Node::MaxS { .. } | Node::MinU { .. } | Node::MaxU { .. }
                if signed =>
            {
                Some(op)
            }
            Node::MinS { .. } | Node::MinU { .. } if unsigned => Some(Op::MinU),
            Node::MaxS { .. } | Node::MaxU { .. } if unsigned => Some(Op::MaxU),
            Node::AvgU { .. } | Node::AbsDiffU { .. } | Node::SubSatU { .. } if unsigned => Some(op),
            Node::Icmp { .. } if signed => Some(op),
            Node::Icmp { cc, .. } if unsigned => Some(Op::Icmp(cc.unsigned())),
            Node::DivS { divisor, .. } | Node::DivU { divisor, .. } if unsigned && is_positive_constant(divisor) => {
                Some(Op::DivU)
            }
            Node::RemS { divisor, .. } | Node::RemU { divisor, .. } if unsigned && is_positive_constant(divisor) => {
                Some(Op::RemU)
            }
            Node::DivS { divisor, .. } | Node::RemS { divisor, .. } if signed && is_positive_constant(divisor) => {
                Some(op)
            }
            _ => None,
        }
    }
}

/// Costs, in instructions.
impl Narrower<'_> {
    fn registers(&self, lanes: u32, bits: u32) -> f32 {
        registers(self.machine, lanes, bits) as f32
    }

    fn operation_cost(&self, op: Op, ty: Type) -> f32 {
        let is_unsigned_order = |cc: IntCC| cc == cc.unsigned() && cc != cc.swap_args();
        let each = match (op, ty.lane_bits()) {
            (Op::Mul, 16) => 1.0,
            (Op::Mul, 32) => 1.5,
            (Op::Mul, _) => 4.0,
            (_, 16) if op.is_division() => 3.0,
            (_, 32) if op.is_division() => 7.0,
            _ if op.is_division() => 20.0,
            (Op::Icmp(cc), _) if is_unsigned_order(cc) && !self.machine.mask_registers => 1.5,
            _ if self.machine.has(op, ty, if op.is_shift() { I32 } else { ty }) => 1.0,
            (Op::Shl | Op::ShrU, _) => 2.0,
            _ => 3.0,
        };
        each * self.registers(ty.lane_count(), ty.lane_bits())
    }

    /// Of extending or narrowing a vector that is in registers.
    fn conversion_cost(&self, lanes: u32, from: u32, to: u32) -> f32 {
        let (before, after) = (self.registers(lanes, from), self.registers(lanes, to));
        match from.cmp(&to) {
            std::cmp::Ordering::Less => 2.0 * after - before,
            std::cmp::Ordering::Equal => 0.0,
            std::cmp::Ordering::Greater => 2.0 * before,
        }
    }

    /// A mask in a mask register has no width, and only needs to be cut up or joined.
    fn mask_conversion_cost(&self, lanes: u32, from: u32, to: u32) -> f32 {
        if self.machine.mask_registers {
            (self.registers(lanes, from) - self.registers(lanes, to)).abs()
        } else {
            self.conversion_cost(lanes, from, to)
        }
    }

    /// If an operand is an extension, what one user saves of that. It goes only if all its users move.
    fn share_of_extension(&self, func: &Func, operand: Value) -> f32 {
        let (Node::ExtS { value } | Node::ExtU { value }) = func.node_of(operand) else { return 0.0 };
        let (lanes, bits) = (func.ty(operand).lane_count(), self.lane.bits());
        let still_needed = if func.ty(value).lane_bits() < bits { self.registers(lanes, bits) } else { 0.0 };
        (self.registers(lanes, func.ty(operand).lane_bits()) - still_needed) / self.uses[operand] as f32
    }

    /// The operands and the edge arguments of an instruction, apart from those that go to candidates.
    fn uses_that_stay(&self, func: &Func, user: Inst) -> Values {
        if func.results(user).first().is_some_and(|result| self.numbers.contains_key(result)) {
            return Values::new();
        }
        let mut values = func.args(user);
        if func.op(user).class() == Class::Terminator {
            for edge in func.edges(func.block_of(user).expect("a branch ends a block")) {
                let passed = func.edge_args(edge).into_iter().zip(func.params(func.target(edge)));
                values.extend(passed.filter(|(_, param)| !self.numbers.contains_key(param)).map(|(arg, _)| arg));
            }
        }
        values
    }

    /// What a candidate saves in its own instructions, and in those that bring it its operands.
    fn own_gain(&self, func: &Func, inst: Inst, op: Op, wide_bits: u32) -> f32 {
        let (lanes, bits) = (func.ty(func.result(inst)).lane_count(), self.lane.bits());
        let mut gain = self.operation_cost(func.op(inst), int_type(wide_bits).lanes(lanes))
            - self.operation_cost(op, self.lane.lanes(lanes));
        for operand in data_operands(func, inst) {
            gain += self.share_of_extension(func, operand);
        }
        if let Node::Select { condition, .. } = func.node(inst)
            && !self.numbers.contains_key(&condition)
            && let Some(compared) = compared_bits(func, condition)
        {
            gain += self.mask_conversion_cost(lanes, compared, wide_bits)
                - self.mask_conversion_cost(lanes, compared, bits);
        }
        gain
    }

    /// Charges each candidate for the conversions that the instructions which do not move will need of it, and credits
    /// it with those that they will no longer need.
    fn charge_for_other_users(&mut self, func: &Func, insts: &[Inst]) {
        let mut charged: FxHashMap<usize, [bool; 4]> = FxHashMap::default();
        for &user in insts {
            for value in self.uses_that_stay(func, user) {
                let Some(&number) = self.numbers.get(&value) else { continue };
                let (ty, wide_bits) = (func.ty(value), self.candidates[number].wide_bits);
                let data = func.access(user).map(|access| access.data);
                let wanted_bits = match func.op(user) {
                    Op::Any | Op::All | Op::MaskBits => continue,
                    Op::Narrow | Op::Select if !func.ty(func.result(user)).is_mask() => {
                        func.ty(func.result(user)).lane_bits()
                    }
                    _ if ty.is_mask()
                        && let Some(data) = data =>
                    {
                        func.ty(data).lane_bits()
                    }
                    _ => wide_bits,
                };
                // Users that want the same lanes share one conversion.
                if std::mem::replace(&mut charged.entry(number).or_default()[wanted_bits.ilog2() as usize - 3], true) {
                    continue;
                }
                let cost = if ty.is_mask() { Self::mask_conversion_cost } else { Self::conversion_cost };
                let [before, after] =
                    [wide_bits, self.lane.bits()].map(|from| cost(self, ty.lane_count(), from, wanted_bits));
                self.candidates[number].gain += before - after;
            }
        }
    }
}

/// The bits of the lanes whose comparison a mask comes from, if that is near.
fn compared_bits(func: &Func, mut mask: Value) -> Option<u32> {
    for _ in 0..MOST_MASK_DEPTH {
        mask = match func.node_of(mask) {
            Node::Icmp { a, .. } | Node::Fcmp { a, .. } => {
                return func.ty(a).is_vector().then(|| func.ty(a).lane_bits());
            }
            Node::And { b, .. } | Node::AndNot { b, .. } | Node::Or { b, .. } | Node::Not { value: b } => b,
            _ => break,
        };
    }
    None
}

impl Narrower<'_> {
    /// Moves the groups that gain by it, and says whether there were any.
    fn rewrite(&mut self, func: &mut Func) -> bool {
        let mut gains = vec![0.0; self.candidates.len()];
        for number in 0..self.candidates.len() {
            gains[self.leader(number)] += self.candidates[number].gain;
        }
        if func.has_points() {
            let moved: Vec<usize> = (0..gains.len()).filter(|&number| gains[self.leader(number)] > 0.0).collect();
            self.find_stale(func, &moved).apply(func);
        }
        let mut changed = false;
        for number in 0..self.candidates.len() {
            let Candidate { value, op, .. } = self.candidates[number];
            let ty = func.ty(value);
            let is_mask_logic = ty.is_mask() && !matches!(op, Op::Icmp(_));
            if gains[self.leader(number)] <= 0.0 || is_mask_logic {
                continue;
            }
            let extension = if ty.is_mask() || self.ranges.of(func, value).is_natural() { Op::ExtU } else { Op::ExtS };
            match func.def(value) {
                Some(inst) => self.move_instruction(func, inst, op, extension),
                None => self.move_param(func, value, extension),
            }
            changed = true;
        }
        changed
    }

    /// The variables whose high bits may change when these candidates move.
    fn find_stale(&self, func: &Func, moved: &[usize]) -> StaleBindings {
        let fits = |range: Range| range.fits(self.lane) || range.fits_unsigned(self.lane);
        let values = moved.iter().map(|&number| self.candidates[number].value);
        let truncated = values.filter(|&value| !func.ty(value).is_mask() && !fits(self.ranges.of(func, value)));
        StaleBindings::find(func, self.cfg, truncated, |value, _| {
            let ty = func.ty(value);
            let is_read_in_part = ty.is_vector() && !ty.is_mask() && self.low_bits.of(value) < ty.lane_bits();
            if is_read_in_part { Verdict::Wrong } else { Verdict::Right }
        })
    }

    fn move_instruction(&self, func: &mut Func, inst: Inst, op: Op, extension: Op) {
        let (ty, data, mut args) = (func.ty(func.result(inst)), data_operands(func, inst), func.args(inst));
        let mut b = func.before(inst);
        for arg in args.iter_mut().filter(|arg| data.contains(arg)) {
            *arg = narrow_leaf(&mut b, *arg, self.lane);
        }
        let narrow = b.op(op, if ty.is_mask() { ty } else { ty.with_lane(self.lane) }, &args);
        let wide = b.resize(extension, ty.lane_type(), narrow);
        func.replace(inst, &[wide]);
    }

    fn move_param(&self, func: &mut Func, param: Value, extension: Op) {
        let (ty, (block, index)) = (func.ty(param), func.as_param(param).expect("the value is a parameter"));
        for &edge in self.cfg.preds(block) {
            let mut args = func.edge_args(edge);
            args[index] = narrow_leaf(&mut func.before(edge.branch), args[index], self.lane);
            func.set_edge(edge, block, &args);
        }
        for other in func.detach_params(block) {
            if other != param {
                func.attach_param(block, other);
                continue;
            }
            let narrow = func.add_param(block, ty.with_lane(self.lane));
            let wide = func.before(func.first_inst(block)).resize(extension, ty.lane_type(), narrow);
            func.alias(param, wide);
        }
    }
}

/// The narrow form of an operand. One that was a candidate has become an extension by now.
fn narrow_leaf(b: &mut Builder, leaf: Value, lane: Type) -> Value {
    let ty = b.ty(leaf).with_lane(lane);
    match b.func.node_of(leaf) {
        Node::ExtS { value } => b.resize(Op::ExtS, lane, value),
        Node::ExtU { value } => b.resize(Op::ExtU, lane, value),
        _ if let Some(lanes) = b.func.constant_lanes(leaf) => b.func.constant_vector(ty, &lanes),
        _ => b.op(Op::Narrow, ty, &[leaf]),
    }
}
