//! The terms that `prelude.isle` declares as `extern`. What each means is said there.

use super::interval::Interval;
use super::rules::generated::Context;
use super::rules::{Root, Terms, no_value};
use super::shuffle::{Shuffle, pieces_in};
use crate::analysis::known_bits::KnownBits;
use crate::analysis::masks;
use crate::analysis::range::{self, Range};
use crate::ir::semantics::{self, from_f64, to_f64};
use crate::ir::types::{F32, I8, I64};
use crate::ir::{
    ANY_LANE, Access, CondCode, Definition, FloatCC, Func, Inst, IntCC, Mem, Node, Op, Pattern, Symbol, Type, TypeExt,
    Value, int_type,
};
use crate::opt::Stage;

/// How ISLE takes a condition.
fn holds(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl Terms<'_, '_, '_> {
    #[inline(always)]
    fn func(&self) -> &Func {
        self.folder.func
    }

    /// What gives a value. Patterns take it for a parameter unless it has just the operands that its row names.
    #[inline(always)]
    fn as_root(&self, value: Value) -> Root {
        let (func, ty) = (self.func(), self.func().ty(value));
        if let Some(inst) = func.def(value) {
            let (op, ([a, b, c, _], count)) = (func.op(inst), func.padded_args(inst));
            if count == op.operand_names().len() {
                return Root { op, ty, operands: [a, b, c] };
            }
        }
        Root { op: Op::Param, ty, operands: [no_value(); 3] }
    }

    fn access(&self, inst: Inst) -> Access {
        self.func().access(inst).expect("the rule's pattern is an access")
    }

    /// The widest type that either value is extended from.
    fn widest_source(&self, values: [Value; 2]) -> Option<Type> {
        let source = |value: Value| match self.func().node_of(value) {
            Node::ExtS { value } | Node::ExtU { value } => Some(self.func().ty(value)),
            _ => None,
        };
        values.into_iter().filter_map(source).max_by_key(|ty| ty.lane_bits())
    }

    fn are_narrow(&self, ty: Type, values: [Value; 2], fits: fn(Range, Type) -> bool) -> bool {
        self.widest_source(values).is_some_and(|source| source.lane_bits() <= ty.lane_bits())
            && values.iter().all(|&value| fits(Range::of(self.func(), value), ty))
    }
}

impl Context for Terms<'_, '_, '_> {
    // What the generated terms are made of.

    #[inline(always)]
    fn operation(&mut self, value: Value) -> (Type, Op, Op, Value, Value, Value) {
        let Root { op, ty, operands: [a, b, c] } = if value == no_value() { self.root } else { self.as_root(value) };
        (ty, if matches!(op, Op::PtrAdd) { op } else { op.wrapping() }, op, a, b, c)
    }

    #[inline(always)]
    fn effect(&mut self, inst: Inst) -> (Op, Value, Value, Value, Value) {
        let (op, ([a, b, c, d], count)) = (self.func().op(inst), self.func().padded_args(inst));
        (if count == op.operand_names().len() { op } else { Op::Param }, a, b, c, d)
    }

    fn build0(&mut self, op: &Op, ty: Type) -> Value {
        self.folder.func.intern(*op, ty)
    }

    fn build1(&mut self, op: &Op, ty: Type, a: Value) -> Value {
        self.folder.build(*op, ty, &[a])
    }

    fn build2(&mut self, op: &Op, ty: Type, a: Value, b: Value) -> Value {
        self.folder.build(*op, ty, &[a, b])
    }

    fn build3(&mut self, op: &Op, ty: Type, a: Value, b: Value, c: Value) -> Value {
        self.folder.build(*op, ty, &[a, b, c])
    }

    #[inline]
    fn fired(&mut self, _rule: usize, result: Value) -> Value {
        #[cfg(test)]
        super::tests::count_firing(_rule);
        result
    }

    // Patterns for types.

    fn vector(&mut self, ty: Type) -> Option<()> {
        holds(ty.is_vector())
    }

    fn scalar(&mut self, ty: Type) -> Option<()> {
        holds(!ty.is_vector())
    }

    fn mask(&mut self, ty: Type) -> Option<()> {
        holds(ty.is_mask())
    }

    fn data_vector(&mut self, ty: Type) -> Option<()> {
        holds(ty.is_vector() && !ty.is_mask())
    }

    fn not_floats(&mut self, ty: Type) -> Option<()> {
        holds(!ty.has_float_lanes())
    }

    fn lanes_of(&mut self, ty: Type) -> Type {
        ty.lane_type()
    }

    // Patterns for values.

    fn value_type(&mut self, value: Value) -> Type {
        self.func().ty(value)
    }

    #[inline]
    fn constant(&mut self, value: Value) -> Option<u64> {
        self.func().constant_of(value)
    }

    fn any_constant(&mut self, value: Value) -> Option<()> {
        holds(self.func().is_constant(value))
    }

    fn all_ones(&mut self, value: Value) -> Option<()> {
        holds(self.func().constant_of(value) == Some(self.func().ty(value).lane_ones()))
    }

    fn float(&mut self, value: Value) -> Option<i32> {
        let number = to_f64(self.func().ty(value), self.func().constant_of(value)?);
        (number != 0.0 && f64::from(number as i32) == number).then_some(number as i32)
    }

    fn negative_zero(&mut self, value: Value) -> Option<()> {
        holds(self.func().constant_of(value) == Some(1 << (self.func().ty(value).lane_bits() - 1)))
    }

    fn condition(&mut self, value: Value) -> Option<()> {
        holds(range::is_condition(self.func(), value))
    }

    fn widened(&mut self, value: Value) -> Option<()> {
        holds(matches!(self.func().op_of(value), Op::ExtS | Op::ExtU | Op::Splat | Op::Vconst(_)))
    }

    fn concatenation(&mut self, value: Value) -> Option<()> {
        holds(self.func().op_of(value) == Op::Concat)
    }

    // Patterns for accesses.

    fn storing(&mut self, inst: Inst) -> Option<Value> {
        self.func().stored_by(inst)
    }

    fn under_mask(&mut self, inst: Inst) -> Option<Value> {
        self.func().mask_of(inst)
    }

    fn at_address(&mut self, inst: Inst) -> Option<Value> {
        self.func().address_of(inst)
    }

    fn calling(&mut self, inst: Inst) -> Option<Value> {
        let is_indirect = matches!(self.func().op(inst), Op::CallIndirect(_));
        if is_indirect { self.func().each_arg(inst).next() } else { None }
    }

    // Conditions on the stage and the machine.

    fn before_split(&mut self) -> Option<()> {
        holds(self.folder.cx.stage < Stage::Split)
    }

    fn after_split(&mut self) -> Option<()> {
        holds(self.folder.cx.stage == Stage::Split)
    }

    fn before_coalesce(&mut self) -> Option<()> {
        holds(self.folder.cx.stage == Stage::Wide)
    }

    fn after_coalesce(&mut self) -> Option<()> {
        holds(self.folder.cx.stage > Stage::Wide)
    }

    fn scalar_or_before_split(&mut self, ty: Type) -> Option<()> {
        holds(!ty.is_vector() || self.folder.cx.stage < Stage::Split)
    }

    fn no_mask_registers(&mut self) -> Option<()> {
        holds(!self.folder.cx.machine.mask_registers)
    }

    fn machine_has(&mut self, op: &Op, ty: Type) -> Option<()> {
        holds(self.folder.cx.machine.has(*op, ty, ty))
    }

    fn machine_lacks(&mut self, op: &Op, ty: Type) -> Option<()> {
        holds(!self.folder.cx.machine.has(*op, ty, ty))
    }

    fn keeps_denormals(&mut self) -> Option<()> {
        holds(!self.folder.cx.calls.set_float_mode)
    }

    // Conditions on values.

    fn is_not_constant(&mut self, value: Value) -> Option<()> {
        holds(!self.func().is_constant(value))
    }

    fn is_condition(&mut self, value: Value) -> Option<()> {
        holds(self.func().ty(value).is_mask() || range::is_condition(self.func(), value))
    }

    fn is_natural(&mut self, value: Value) -> Option<()> {
        holds(Range::of(self.func(), value).is_natural())
    }

    fn is_at_most(&mut self, value: Value, bound: u64) -> Option<()> {
        holds(Range::of(self.func(), value).is_within(0, bound.min(i64::MAX as u64) as i64))
    }

    fn fits_signed(&mut self, value: Value, ty: Type) -> Option<()> {
        holds(Range::of(self.func(), value).fits(ty))
    }

    fn has_zeros(&mut self, value: Value, bits: u64) -> Option<()> {
        let ty = self.func().ty(value);
        holds(!ty.is_mask() && bits & ty.lane_ones() & !KnownBits::of(self.func(), value).zeros == 0)
    }

    fn share_no_bit(&mut self, a: Value, b: Value) -> Option<()> {
        holds(KnownBits::are_disjoint(self.func(), a, b))
    }

    fn implies(&mut self, inner: Value, outer: Value) -> Option<()> {
        holds(masks::is_directly_inside(self.func(), inner, outer))
    }

    fn decide(&mut self, cc: &IntCC, a: Value, b: Value) -> Option<bool> {
        Range::of(self.func(), a).compare(*cc, Range::of(self.func(), b))
    }

    fn are_signed_in(&mut self, ty: Type, a: Value, b: Value) -> Option<()> {
        holds(self.are_narrow(ty, [a, b], Range::fits))
    }

    fn are_unsigned_in(&mut self, ty: Type, a: Value, b: Value) -> Option<()> {
        holds(self.are_narrow(ty, [a, b], Range::fits_unsigned))
    }

    fn signed_source(&mut self, a: Value, b: Value) -> Option<Type> {
        self.widest_source([a, b]).filter(|&ty| self.are_narrow(ty, [a, b], Range::fits))
    }

    fn unsigned_source(&mut self, a: Value, b: Value) -> Option<Type> {
        self.widest_source([a, b]).filter(|&ty| self.are_narrow(ty, [a, b], Range::fits_unsigned))
    }

    fn is_above_least(&mut self, value: Value, ty: Type) -> Option<()> {
        holds(Range::of(self.func(), value).low > ty.signed(self.sign_bit(ty)))
    }

    // Intervals.

    fn interval(&mut self, ty: Type, cc: &IntCC, bound: u64) -> Option<Interval> {
        Interval::of(ty, *cc, bound)
    }

    fn outside(&mut self, interval: Interval) -> Interval {
        interval.outside()
    }

    fn overlap(&mut self, a: Interval, b: Interval) -> Option<Interval> {
        a.overlap(b)
    }

    fn interval_start(&mut self, interval: Interval) -> u64 {
        interval.start
    }

    fn interval_length(&mut self, interval: Interval) -> u64 {
        interval.length
    }

    // Arithmetic on constants.

    fn u64_excess(&mut self, a: u64, b: u64) -> Option<u64> {
        a.checked_sub(b)
    }

    fn u64_and(&mut self, a: u64, b: u64) -> u64 {
        a & b
    }

    fn are_signed_limits(&mut self, wide: Type, narrow: Type, least: u64, most: u64) -> Option<()> {
        let greatest = (narrow.lane_ones() / 2) as i64;
        holds(wide.signed(least) == !greatest && wide.signed(most) == greatest)
    }

    fn u64_add(&mut self, a: u64, b: u64) -> u64 {
        a.wrapping_add(b)
    }

    fn u64_sub(&mut self, a: u64, b: u64) -> u64 {
        a.wrapping_sub(b)
    }

    fn u64_mul(&mut self, a: u64, b: u64) -> u64 {
        a.wrapping_mul(b)
    }

    fn u64_rem(&mut self, a: u64, b: u64) -> u64 {
        a % b
    }

    fn u64_not(&mut self, a: u64) -> u64 {
        !a
    }

    fn u64_less(&mut self, a: u64, b: u64) -> Option<()> {
        holds(a < b)
    }

    fn log2(&mut self, a: u64) -> Option<u64> {
        a.is_power_of_two().then(|| a.ilog2().into())
    }

    fn exact_sum(&mut self, ty: Type, a: u64, b: u64) -> Option<u64> {
        let sum = ty.signed(a).checked_add(ty.signed(b))?;
        (ty.signed(sum as u64) == sum).then_some(sum as u64)
    }

    fn exact_product(&mut self, ty: Type, a: u64, b: u64) -> Option<u64> {
        let product = ty.signed(a).checked_mul(ty.signed(b))?;
        (ty.signed(product as u64) == product).then_some(product as u64)
    }

    fn exact_reciprocal(&mut self, ty: Type, bits: u64) -> Option<u64> {
        let divisor = to_f64(ty, bits);
        let is_normal = |x: f64| if ty.lane_type() == F32 { (x as f32).is_normal() } else { x.is_normal() };
        let has_no_fraction_bits = divisor.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
        (has_no_fraction_bits && is_normal(divisor) && is_normal(divisor.recip()))
            .then(|| from_f64(ty, divisor.recip()))
    }

    fn compare_constants(&mut self, cc: &IntCC, ty: Type, a: u64, b: u64) -> bool {
        semantics::lane(Op::Icmp(*cc), I8, ty, &[a, b]) == Some(1)
    }

    // Types and condition codes.

    fn type_of(&mut self, value: Value) -> Type {
        self.func().ty(value)
    }

    fn lane_type(&mut self, ty: Type) -> Type {
        ty.lane_type()
    }

    fn lane_bits(&mut self, ty: Type) -> u64 {
        ty.lane_bits().into()
    }

    fn lane_ones(&mut self, ty: Type) -> u64 {
        ty.lane_ones()
    }

    fn sign_bit(&mut self, ty: Type) -> u64 {
        ty.lane_ones() / 2 + 1
    }

    fn half_width(&mut self, ty: Type) -> Option<Type> {
        (ty.lane_bits() > 8).then(|| ty.with_lane(int_type(ty.lane_bits() / 2)))
    }

    fn filled_with(&mut self, ty: Type, lane: Type) -> Option<Type> {
        (ty.bytes() > lane.bytes()).then(|| lane.lanes(ty.bytes() / lane.bytes()))
    }

    fn mask_for(&mut self, ty: Type) -> Type {
        ty.condition()
    }

    fn as_integers(&mut self, ty: Type) -> Type {
        ty.as_int()
    }

    fn is_equality(&mut self, cc: &IntCC) -> Option<()> {
        holds(matches!(cc, IntCC::Equal | IntCC::NotEqual))
    }

    fn with_lanes_of(&mut self, ty: Type, lane: Type) -> Type {
        ty.with_lane(lane)
    }

    fn complement(&mut self, cc: &IntCC) -> IntCC {
        cc.complement()
    }

    fn swapped(&mut self, cc: &IntCC) -> IntCC {
        cc.swap_args()
    }

    fn swapped_floats(&mut self, cc: &FloatCC) -> FloatCC {
        cc.swap_args()
    }

    fn signed_twin(&mut self, cc: &IntCC) -> Option<IntCC> {
        IntCC::all().iter().copied().find(|signed| signed != cc && signed.unsigned() == *cc)
    }

    fn extreme(&mut self, cc: &IntCC) -> Option<Op> {
        match cc {
            IntCC::SignedLessThan | IntCC::SignedLessThanOrEqual => Some(Op::MinS),
            IntCC::SignedGreaterThan | IntCC::SignedGreaterThanOrEqual => Some(Op::MaxS),
            IntCC::UnsignedLessThan | IntCC::UnsignedLessThanOrEqual => Some(Op::MinU),
            IntCC::UnsignedGreaterThan | IntCC::UnsignedGreaterThanOrEqual => Some(Op::MaxU),
            IntCC::Equal | IntCC::NotEqual => None,
        }
    }

    fn float_extreme(&mut self, cc: &FloatCC) -> Option<Op> {
        match cc {
            FloatCC::LessThan => Some(Op::MinFast),
            FloatCC::GreaterThan => Some(Op::MaxFast),
            _ => None,
        }
    }

    // Lanes.

    fn wrapped_lane(&mut self, vector: Value, lane: u64) -> u8 {
        (lane % u64::from(self.func().ty(vector).lane_count())) as u8
    }

    fn number_in_whole(&mut self, part: Type, part_number: u8, piece: Type, piece_number: u8) -> u8 {
        (u32::from(part_number) * pieces_in(part, piece) + u32::from(piece_number)) as u8
    }

    fn piece_holding(&mut self, concatenation: Value, ty: Type, number: u8) -> Option<Value> {
        let (_, pieces) = self.func().view(concatenation);
        let per_piece = pieces_in(self.func().ty(pieces[0]), ty);
        Some(pieces[u32::from(number).checked_div(per_piece)? as usize])
    }

    fn number_in_piece(&mut self, piece: Value, ty: Type, number: u8) -> u8 {
        (u32::from(number) % pieces_in(self.func().ty(piece), ty)) as u8
    }

    fn source_lane(&mut self, pattern: Pattern, lane: u8) -> Option<u64> {
        let source = self.func().pattern(pattern)[usize::from(lane)];
        (source != ANY_LANE).then_some(source.into())
    }

    fn source_operand(&mut self, a: Value, b: Value, source: u64) -> Value {
        if source < self.func().ty(a).lane_count().into() { a } else { b }
    }

    fn reads_nothing(&mut self, pattern: Pattern, a: Value, b: Value) -> Option<()> {
        holds(Shuffle::new(self.func(), pattern, a, b).sources().all(|source| source.is_none()))
    }

    fn only_source(&mut self, pattern: Pattern, a: Value, b: Value) -> Option<Value> {
        Shuffle::new(self.func(), pattern, a, b).only_source()
    }

    fn keeps_places(&mut self, pattern: Pattern, a: Value, b: Value) -> Option<()> {
        holds(Shuffle::new(self.func(), pattern, a, b).keeps_places())
    }

    fn shuffled_constant(&mut self, ty: Type, pattern: Pattern, a: Value, b: Value) -> Option<Value> {
        let lanes = Shuffle::new(self.func(), pattern, a, b).constant_lanes()?;
        Some(self.folder.func.constant_vector(ty, &lanes))
    }

    fn compose(&mut self, pattern: Pattern, a: Value, b: Value, inner: Pattern) -> Pattern {
        let lanes = Shuffle::new(self.func(), pattern, a, b).composed_with(inner);
        self.folder.func.patterns.intern(&lanes)
    }

    fn blended(&mut self, mask: Value, first: Pattern, second: Pattern) -> Pattern {
        let func = self.func();
        let are_on = func.constant_lanes(mask).expect("the rule's pattern has a constant mask");
        let count = are_on.len() as u16;
        let mut lanes = Vec::new();
        for (place, &is_on) in are_on.iter().enumerate() {
            let (pattern, start) = if is_on != 0 { (first, 0) } else { (second, count) };
            let lane = func.pattern(pattern)[place];
            lanes.push(if lane == ANY_LANE { lane } else { start + lane % count });
        }
        self.folder.func.patterns.intern(&lanes)
    }

    fn pattern_of_lanes(&mut self, table: Value, lanes: Value) -> Pattern {
        let count = u64::from(self.func().ty(table).lane_count());
        let numbers = self.func().constant_lanes(lanes).expect("the rule's pattern has constant lanes");
        let lanes: Vec<u16> = numbers.iter().map(|number| (number % count) as u16).collect();
        self.folder.func.patterns.intern(&lanes)
    }

    // Results.

    fn make_constant(&mut self, ty: Type, bits: u64) -> Value {
        self.folder.func.constant(ty, bits)
    }

    // What becomes of an instruction that is not pure.

    fn delete(&mut self, inst: Inst) {
        self.folder.func.remove(inst);
    }

    fn replace(&mut self, inst: Inst, value: Value) {
        self.folder.func.replace(inst, &[value]);
    }

    fn result_type(&mut self, inst: Inst) -> Type {
        self.func().ty(self.func().result(inst))
    }

    fn drop_mask(&mut self, inst: Inst) {
        let Access { mem, data, address, op, .. } = self.access(inst);
        if op.is_read() {
            self.folder.replace_effect(inst, Op::Load(mem.unmasked()), &[address]);
        } else {
            self.folder.replace_effect(inst, Op::Store(mem.unmasked()), &[data, address]);
        }
    }

    fn advanced_offset(&mut self, inst: Inst, bytes: u64) -> Option<i32> {
        Mem::near((bytes as i64).checked_add(self.access(inst).mem.offset.into())?)
    }

    fn move_access(&mut self, inst: Inst, address: Value, offset: i32) {
        let access = self.access(inst);
        self.folder.func.move_access(&access, address, offset);
        self.folder.visit_effect(inst);
    }

    fn constant_data(&mut self, load: Inst, variable: Symbol) -> Option<Value> {
        let Definition::Data(data) = &self.folder.cx.module.symbols[variable].definition else { return None };
        let access = self.access(load);
        let ty = self.func().ty(access.data);
        let start = u64::try_from(access.mem.offset).ok()?;
        let end = start + u64::from(ty.bytes());
        if data.writable || end > data.size {
            return None;
        }
        let Some(pointer) = data.pointers.iter().find(|pointer| pointer.at < end && start < pointer.at + 8) else {
            let bytes: Vec<u8> = (start..end).map(|at| data.bytes.get(at as usize).copied().unwrap_or(0)).collect();
            return Some(self.folder.func.constant_from_bytes(ty, &bytes));
        };
        // Only the linker knows the bytes of an address, so it can be read only as a whole.
        if pointer.at != start || ty != I64 {
            return None;
        }
        let object = self.folder.func.intern(Op::SymbolAddr(pointer.symbol), I64);
        let addend = self.folder.func.constant(I64, pointer.addend as u64);
        Some(self.folder.build(Op::PtrAdd, I64, &[object, addend]))
    }

    fn can_call_directly(&mut self, call: Inst, callee: Symbol) -> Option<()> {
        holds(self.folder.cx.module.function(callee).is_some_and(|callee| self.func().fits_call(call, callee)))
    }

    fn call_directly(&mut self, call: Inst, callee: Symbol) {
        let (conv, args) = self.func().call_arguments(call).expect("the rule's pattern is a call");
        self.folder.replace_effect(call, Op::Call(callee, conv), &args);
    }
}
