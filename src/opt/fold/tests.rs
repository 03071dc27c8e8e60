//! Checks every rule for pure operations, on random instances of its own pattern.

use crate::analysis::calls::Calls;
use crate::ir::eval::{Evaluator, Lanes};
use crate::ir::semantics::to_f64;
use crate::ir::types::{F32, F64, I8, I16, I32, I64};
use crate::ir::verify::{self, Form};
use crate::ir::{
    ANY_LANE, Builder, Conv, Definition, FloatCC, Func, Inline, IntCC, Linkage, Machine, Module, Op, Type, TypeExt,
    Value, int_type, mask_type, text,
};
use crate::opt::{Context, Policy, Stage, fold};
use crate::testing::{edge_value, machines, seeds};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// A rule's pattern, as the build script found it.
#[derive(Debug)]
enum Shape {
    Term(&'static str, &'static [Shape]),
    /// All of these at once, as in `x @ (constant k)`.
    All(&'static [Shape]),
    Variable(&'static str),
    /// A constant such as `$I8`.
    Named(&'static str),
    Number(i128),
    Anything,
}

struct Rule {
    place: &'static str,
    pattern: Shape,
}

const RULES: &[Rule] = include!(concat!(env!("OUT_DIR"), "/rule_shapes.rs"));

/// How often a rule must fire for each seed, and how many instances may be built to that end.
const FIRINGS: u32 = 4;
const MOST_INSTANCES: u32 = 200_000;

thread_local! {
    static FIRED: RefCell<Vec<u32>> = RefCell::new(vec![0; RULES.len()]);
}

pub(super) fn count_firing(rule: usize) {
    FIRED.with_borrow_mut(|fired| fired[rule] += 1);
}

#[test]
fn each_rule_fires_and_keeps_the_result() {
    let machines = machines();
    for seed in seeds(1) {
        let mut random = Rng::with_seed(seed);
        let mut idle = Vec::new();
        for (number, rule) in RULES.iter().enumerate() {
            FIRED.with_borrow_mut(|fired| fired[number] = 0);
            let has_fired_enough = || FIRED.with_borrow(|fired| fired[number]) >= FIRINGS;
            for _ in (0..MOST_INSTANCES).take_while(|_| !has_fired_enough()) {
                let machine = &machines[random.usize(..machines.len())];
                check_instance(number, machine, &mut random);
            }
            idle.extend((!has_fired_enough()).then_some(rule.place));
        }
        assert!(idle.is_empty(), "these rules hardly fire; an earlier one may hide them: {idle:?}");
    }
}

fn check_instance(number: usize, machine: &Machine, random: &mut Rng) {
    let (rule, firings) = (&RULES[number], || FIRED.with_borrow(|fired| fired[number]));
    let stage = [Stage::Wide, Stage::Addressed, Stage::Split][random.usize(..3)];
    let form = if stage == Stage::Split { Form::Split } else { Form::Wide };
    let Some(before) = Generator::function(rule, form, random) else { return };
    let (module, calls) = (Module::default(), Calls::default());
    let mut after = before.clone();
    let mut cx = Context::new(&module, machine, Policy::default(), &calls);
    cx.stage = stage;
    let earlier_firings = firings();
    fold::run(&mut after, &mut cx);
    // Evaluating takes most of the time, so only some of the near misses are checked.
    if firings() == earlier_firings && random.u8(..8) != 0 {
        return;
    }

    let mut module = Module::default();
    let [old, new] = [("before", &before), ("after", &after)].map(|(name, func)| {
        let symbol = module.declare(name, Linkage::Global);
        module.define(symbol, Definition::Function(Box::new(func.clone()), Inline::ByCost));
        symbol
    });
    let describe = || format!("{} at {stage:?}:\n{}", rule.place, text::print_module(&module));
    if let Err(fault) = verify::check(&after, &module, form) {
        panic!("{}: {}", fault.message, describe());
    }
    let ty = before.result_types()[0];
    for _ in 0..4 {
        let lanes =
            |&param: &Value| (0..before.ty(param).lane_count()).map(|_| edge_value(random, before.ty(param))).collect();
        let inputs: Vec<Lanes> = before.params(before.entry()).iter().map(lanes).collect();
        let run = |symbol, garbage| {
            let mut evaluator = Evaluator::new(&module, machine.fma).unwrap();
            evaluator.garbage = garbage;
            evaluator.call(symbol, inputs.clone()).ok().map(|mut results| results.remove(0))
        };
        // A run that traps promises nothing. Nor does a lane that depends on what undefined lanes hold.
        let Some(expected) =
            [0x00, 0x5a, 0xff].into_iter().map(|garbage| run(old, garbage)).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        let found = run(new, 0x5a).unwrap_or_else(|| panic!("it traps on {inputs:x?}: {}", describe()));
        for lane in (0..found.len()).filter(|&lane| expected.iter().all(|run| run[lane] == expected[0][lane])) {
            let (wanted, got) = (expected[0][lane], found[lane]);
            let both_nan = ty.has_float_lanes() && to_f64(ty, wanted).is_nan() && to_f64(ty, got).is_nan();
            assert!(wanted == got || both_nan, "lane {lane} of {inputs:x?} is {got:x}, not {wanted:x}: {}", describe());
        }
    }
}

/// Builds a function that returns an instance of a pattern. Its methods give `None` when the types do not work out.
struct Generator<'a> {
    b: Builder<'a>,
    random: &'a mut Rng,
    form: Form,
    values: FxHashMap<&'static str, Value>,
    types: FxHashMap<&'static str, Type>,
    /// Leaves are drawn from a few, so that they are often related.
    inputs: Vec<Value>,
    /// The lanes that most widened values come from, and how.
    narrow_bits: u32,
    extension: Op,
}

impl Generator<'_> {
    fn function(rule: &Rule, form: Form, random: &mut Rng) -> Option<Func> {
        let mut func = Func::new(Conv::Lanes, &[], &[]);
        let entry = func.add_block();
        let (values, types, inputs) = Default::default();
        let (narrow_bits, extension) =
            ([8, 16, 16, 32][random.usize(..4)], if random.bool() { Op::ExtS } else { Op::ExtU });
        let mut generator =
            Generator { b: func.at_end(entry), random, form, values, types, inputs, narrow_bits, extension };
        let ty = generator.any_type();
        let result = generator.value(&rule.pattern, ty, false)?;
        generator.b.effect(Op::Return, &[result]);
        func.set_signature(Conv::Lanes, &[ty]);
        Some(func)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn any_type(&mut self) -> Type {
        let lanes = self.pick(&[1, 1, 2, 4, 8]);
        if lanes > 1 && self.random.u8(..5) == 0 {
            return mask_type(lanes);
        }
        self.pick(&[I8, I8, I16, I32, I64, F32, F64]).lanes(lanes)
    }

    /// A guess at the type of an operand.
    fn type_near(&mut self, ty: Type) -> Type {
        let other = self.any_type();
        let same_lanes = if other.is_mask() { ty.condition() } else { ty.with_lane(other) };
        let same_lane_type = if ty.is_mask() { ty } else { ty.lanes(other.lane_count()) };
        self.pick(&[ty, ty, same_lanes, same_lanes, same_lane_type, other, I64])
    }

    /// `is_condition` asks for what a select can take: 0 or 1 in a scalar, and 0 or -1 in each lane of a vector.
    fn value(&mut self, shape: &Shape, ty: Type, is_condition: bool) -> Option<Value> {
        match *shape {
            Shape::Variable(name) => {
                self.all(&[shape], ty, is_condition).inspect(|&value| _ = self.values.insert(name, value))
            }
            Shape::All(shapes) => self.all(&shapes.iter().collect::<Vec<_>>(), ty, is_condition),
            Shape::Term(name, arguments) => self.term(name, arguments, ty, is_condition),
            _ => Some(self.leaf(ty, is_condition)),
        }
    }

    /// One value for several shapes, of which one at most says how it is made.
    fn all(&mut self, shapes: &[&Shape], ty: Type, is_condition: bool) -> Option<Value> {
        let mut value = None;
        for shape in shapes {
            match **shape {
                Shape::Term("value_type", [wanted]) => self.fit_type(wanted, ty)?,
                Shape::Variable(name) => value = value.or(self.values.get(name).copied()),
                _ => value = Some(self.value(shape, ty, is_condition)?),
            }
        }
        let value = value.unwrap_or_else(|| self.leaf(ty, is_condition));
        for shape in shapes {
            if let Shape::Variable(name) = **shape {
                self.values.insert(name, value);
            }
        }
        (self.b.ty(value) == ty).then_some(value)
    }

    fn fit_type(&mut self, shape: &Shape, ty: Type) -> Option<()> {
        let fits = match *shape {
            Shape::Variable(name) => *self.types.entry(name).or_insert(ty) == ty,
            Shape::All(shapes) => shapes.iter().all(|shape| self.fit_type(shape, ty).is_some()),
            Shape::Named(name) => name.to_lowercase() == ty.to_string(),
            Shape::Term("vector", _) => ty.is_vector(),
            Shape::Term("mask", _) => ty.is_mask(),
            Shape::Term("data_vector", _) => ty.is_vector() && !ty.is_mask(),
            Shape::Term("lanes_of", [lane]) => self.fit_type(lane, ty.lane_type()).is_some(),
            _ => true,
        };
        fits.then_some(())
    }

    fn term(&mut self, name: &str, arguments: &[Shape], ty: Type, is_condition: bool) -> Option<Value> {
        let truth = if ty.is_vector() { ty.lane_ones() } else { 1 };
        let bits = match (name, arguments) {
            ("constant" | "count", &[Shape::Number(number)]) => number as u64,
            ("float", &[Shape::Number(number)]) if ty.has_float_lanes() => {
                crate::ir::semantics::from_f64(ty, number as f64)
            }
            ("zero", _) => 0,
            ("constant" | "any_constant" | "one" | "all_ones", _) if is_condition => self.pick(&[0, truth]),
            ("one", _) => 1,
            ("all_ones", _) => ty.lane_ones(),
            ("negative_zero", _) => ty.lane_ones() / 2 + 1,
            ("constant" | "count", _) => edge_value(self.random, ty),
            ("limit", [name]) => {
                let most = (1 << (self.narrow_bits - 1)) - 1;
                match name {
                    Shape::Variable("least") => !most,
                    _ => self.pick(&[most, 2 * most + 1]),
                }
            }
            ("widened", _) if ty.lane_bits() > 8 && !ty.is_mask() && !ty.has_float_lanes() => {
                return Some(self.widened(ty));
            }
            ("shift_count", _) => return Some(self.shift_count(ty)),
            ("any_constant", _) => {
                let kept_bits = self.pick(&[u64::MAX, u64::MAX, 1, 7]);
                let lanes: Vec<u64> = (0..ty.lane_count()).map(|_| edge_value(self.random, ty) & kept_bits).collect();
                return Some(self.b.func.constant_vector(ty, &lanes));
            }
            ("condition", _) => return Some(self.leaf(ty, true)),
            ("value_type", [wanted]) => return self.fit_type(wanted, ty).map(|()| self.leaf(ty, is_condition)),
            ("concatenation", _) if ty.lane_count() >= 4 => {
                let pieces = [(); 2].map(|()| self.leaf(ty.lanes(ty.lane_count() / 2), is_condition));
                return Some(self.b.concat(&pieces));
            }
            _ => return self.operation(name, arguments, ty, is_condition),
        };
        Some(self.b.constant(ty, bits))
    }

    fn widened(&mut self, ty: Type) -> Value {
        let bits = self.pick(&[8, self.narrow_bits, self.narrow_bits, self.narrow_bits]).min(ty.lane_bits() / 2);
        let narrow = ty.with_lane(int_type(bits));
        let value = match self.random.u8(..6) {
            0 => self.b.constant(narrow, edge_value(self.random, narrow)),
            _ => self.input(narrow, false),
        };
        let extension = self.pick(&[Op::ExtS, Op::ExtU, self.extension, self.extension, self.extension]);
        self.b.op(extension, ty, &[value])
    }

    /// A constant, or the function's one variable count, perhaps taken from a constant.
    fn shift_count(&mut self, ty: Type) -> Value {
        let bits = self.pick(&[1, 7, 8, 24, 32, 63, 64]);
        let constant = self.b.constant(ty, bits);
        let variable = self.value(&Shape::Variable("the count"), ty, false).unwrap_or(constant);
        match self.random.u8(..5) {
            0 => self.b.binary(Op::Sub, constant, variable),
            1 => self.b.unary(Op::Neg, variable),
            2 => variable,
            _ => constant,
        }
    }

    fn operation(&mut self, name: &str, arguments: &[Shape], ty: Type, is_condition: bool) -> Option<Value> {
        let (type_shape, arguments) = arguments.split_first()?;
        self.fit_type(type_shape, ty)?;
        let (op, types) = (0..64).find_map(|_| self.try_signature(name, arguments, ty))?;
        if op == Op::Undef {
            return Some(self.b.undef(ty));
        }
        let is_bitwise = matches!(op, Op::And | Op::Or | Op::Xor | Op::Not | Op::AndNot);
        if is_condition && !is_bitwise && !matches!(op, Op::Icmp(_) | Op::Fcmp(_) | Op::Any | Op::All) && !ty.is_mask()
        {
            return None;
        }
        let mut operands = Vec::new();
        let shapes = &arguments[arguments.len() - types.len()..];
        for ((shape, operand_type), &role) in shapes.iter().zip(types).zip(op.operand_names()) {
            let wants_condition = matches!(role, "condition" | "mask") || op == Op::Splat && ty.is_mask();
            operands.push(self.value(shape, operand_type, wants_condition || is_condition && is_bitwise)?);
        }
        Some(self.b.op(op, ty, &operands))
    }

    /// Picks immediates and operand types for an operation, and gives them if they suit it.
    fn try_signature(&mut self, name: &str, arguments: &[Shape], ty: Type) -> Option<(Op, Vec<Type>)> {
        let is_mask_test = matches!(arguments.first(), Some(Shape::Term("any" | "all", _)));
        let first = if is_mask_test { I8 } else { self.type_near(ty) };
        let op = match (name, arguments.first()) {
            ("icmp", Some(Shape::Term(code, _))) => {
                Op::Icmp(*IntCC::all().iter().find(|cc| *code == format!("IntCC.{cc:?}"))?)
            }
            ("icmp", _) => Op::Icmp(self.pick(IntCC::all())),
            ("fcmp", _) => Op::Fcmp(self.pick(FloatCC::all())),
            ("extractlane", _) => Op::Extract(self.random.u8(..4)),
            ("insertlane", _) => Op::Insert(self.random.u8(..4)),
            ("part", _) => Op::Part(self.random.u8(..4)),
            ("shuffle", _) => self.shuffle(ty, first, true),
            _ => *Op::PLAIN.iter().find(|op| op.name() == name)?,
        };
        // A long pattern with several counts would hardly ever get all their types right by chance.
        let counts_in_i64 = matches!(arguments.last(), Some(Shape::Term("count", _)));
        if op.is_shift() && counts_in_i64 {
            return verify::check_operation(self.b.func, op, &[ty], &[ty, I64], self.form)
                .ok()
                .map(|()| (op, vec![ty, I64]));
        }
        let mut types = Vec::new();
        for _ in op.operand_names() {
            let near = self.type_near(ty);
            types.push(if types.is_empty() { first } else { self.pick(&[ty, first, near]) });
        }
        // After `split`, a blend's lanes of 0 and -1 are as wide as its data.
        let has_odd_mask = op == Op::Select && first.is_vector() && !first.is_mask() && first.bits() != ty.bits();
        let changes_lanes = op.class() == crate::ir::Class::Convert && first.lane_count() != ty.lane_count();
        let is_valid = verify::check_operation(self.b.func, op, &[ty], &types, self.form).is_ok();
        (is_valid && !has_odd_mask && !changes_lanes).then_some((op, types))
    }

    fn shuffle(&mut self, ty: Type, source: Type, may_leave_gaps: bool) -> Op {
        let (count, kind) = (source.lane_count() as u16, self.random.u8(..4));
        let lane = |place: u32| match kind {
            _ if may_leave_gaps && self.random.u8(..4) == 0 => ANY_LANE,
            0 => place as u16,
            1 => self.random.u16(..count),
            _ => self.random.u16(..2 * count),
        };
        let lanes: Vec<u16> = (0..ty.lane_count()).map(lane).collect();
        Op::Shuffle(self.b.func.patterns.intern(&lanes))
    }

    /// A value that the pattern says nothing about. Some have a narrow range, or lie inside another.
    fn leaf(&mut self, ty: Type, is_condition: bool) -> Value {
        let is_integer = !ty.is_mask() && !ty.has_float_lanes();
        let (a, b) = (self.input(ty, is_condition), self.input(ty, is_condition));
        match self.random.u8(..12) {
            0 | 1 => self.b.binary(Op::And, a, b),
            2 => self.b.binary(Op::AndNot, a, b),
            7 if is_integer && !is_condition => {
                let (shift, count) = (self.pick(&[Op::Shl, Op::ShrU]), self.pick(&[1, 4, 7]));
                self.b.with_constant(shift, a, count)
            }
            3..=5 if is_integer && !is_condition => {
                let bits = self.pick(&[1, 7, 0x7f, 0xf0, 0x7fff]);
                self.b.with_constant(Op::And, a, bits)
            }
            6 if ty.is_vector() && !ty.is_mask() && !is_condition => {
                let shape =
                    [Shape::Term("splat", &[Shape::Anything, Shape::Anything]), Shape::Term("any_constant", &[])];
                let choice = self.random.usize(..3);
                shape.get(choice).and_then(|shape| self.value(shape, ty, false)).unwrap_or_else(|| {
                    let op = self.shuffle(ty, ty, false);
                    self.b.op(op, ty, &[a, a])
                })
            }
            _ => a,
        }
    }

    fn input(&mut self, ty: Type, is_condition: bool) -> Value {
        if is_condition && !ty.is_mask() {
            let compared = if ty.is_vector() { ty.as_int() } else { I32 };
            let (a, b) = (self.input(compared, false), self.input(compared, false));
            let cc = self.pick(&[IntCC::SignedLessThan, IntCC::UnsignedLessThan]);
            let truth = self.b.op(Op::Icmp(cc), if ty.is_vector() { compared } else { I8 }, &[a, b]);
            return if ty.is_vector() {
                self.b.bitcast(ty, truth)
            } else {
                self.b.resize(Op::ExtU, ty.as_int(), truth)
            };
        }
        let known: Vec<Value> = self.inputs.iter().copied().filter(|&input| self.b.ty(input) == ty).collect();
        if known.len() == 3 || !known.is_empty() && self.random.u8(..3) == 0 {
            return self.pick(&known);
        }
        let input = self.b.func.add_param(self.b.func.entry(), ty);
        self.inputs.push(input);
        input
    }
}
