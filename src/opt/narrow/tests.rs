//! Random expressions on narrow numbers give the same in the evaluator before and after the pass.

use super::products::{MOST_FOR_FLOATS, reciprocal_above};
use crate::analysis::calls::Calls;
use crate::ir::eval::{Evaluator, Lanes};
use crate::ir::types::{I8, I16, I32, I64};
use crate::ir::verify::{self, Form};
use crate::ir::{
    Builder, Combine, Conv, Definition, Func, Inline, IntCC, Linkage, Module, Op, Type, TypeExt, Value, text,
};
use crate::isa::Target;
use crate::opt::{Context, Policy, Stage, fold};
use crate::testing::{edge_value, machines, seeds};
use fastrand::Rng;
use rustc_hash::FxHashSet;

const CONSTANTS: [i64; 16] = [0, 1, 3, 5, 10, 127, 128, 255, 256, -1, -7, -128, 32767, -32768, 65535, 0xff00];

/// Builds a function with a loop of two rounds, which adds expressions to a running sum.
struct Generator<'a> {
    b: Builder<'a>,
    random: &'a mut Rng,
    ty: Type,
    inputs: Vec<Value>,
    /// The expressions so far, which later ones sometimes use again.
    made: Vec<Value>,
}

impl Generator<'_> {
    fn function(random: &mut Rng) -> Func {
        let mut func = Func::new(Conv::Lanes, &[], &[]);
        let [entry, body, exit] = [(); 3].map(|()| func.add_block());
        let ty = [I16, I32, I32, I32, I32, I64][random.usize(..6)].lanes(2 << random.u32(..5));
        let narrow = if ty.lane_type() == I16 || random.bool() { I8 } else { I16 };
        let inputs = [narrow, narrow, I8, ty].map(|lane| func.add_param(entry, ty.with_lane(lane))).into();
        let [sum, round] = [ty, I32].map(|ty| func.add_param(body, ty));
        let mut this = Generator { b: func.at_end(entry), random, ty, inputs, made: Vec::new() };
        let start = [this.b.constant(ty, 0), this.b.constant(I32, 0)];
        this.b.jump(body, &start);

        this.b.go_to_end(body);
        if this.random.bool() {
            this.join_of_two_ways(round);
        }
        let mut next = sum;
        for _ in 0..this.random.u8(1..3) {
            next = this.add_to(next);
        }
        let mut results = Vec::new();
        for _ in 0..this.random.u8(..3) {
            let (value, lane) = (this.expression(4), this.pick(&[I8, I8, I16, ty.lane_type()]));
            results.push(this.b.resize(Op::ExtU, lane, value));
        }
        let one = this.b.constant(I32, 1);
        this.b.brif(round, (exit, &[]), (body, &[next, one]));

        this.b.go_to_end(exit);
        results.push(this.b.op(Op::Reduce(Combine::Add), ty.lane_type(), &[next]));
        results.extend((this.random.u8(..8) == 0).then_some(sum));
        this.b.effect(Op::Return, &results);
        func.set_signature(Conv::Lanes, &results.iter().map(|&result| func.ty(result)).collect::<Vec<_>>());
        func
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn constant(&mut self) -> Value {
        let number = self.pick(&CONSTANTS);
        self.b.constant(self.ty, number as u64)
    }

    /// Makes a parameter that gets another expression in each round, for later ones to use.
    fn join_of_two_ways(&mut self, round: Value) {
        let (first, second) = (self.expression(2), self.expression(1));
        let join = self.b.func.add_block();
        let param = self.b.func.add_param(join, self.ty);
        self.b.brif(round, (join, &[first]), (join, &[second]));
        self.b.go_to_end(join);
        self.made = vec![param; 8];
    }

    fn add_to(&mut self, sum: Value) -> Value {
        let depth = self.random.u32(..3);
        let addend = self.expression(depth);
        let more = self.b.binary(Op::Add, sum, addend);
        match self.random.u8(..4) {
            0 => self.choice(1, more, sum),
            1 => self.choice(1, sum, more),
            _ => more,
        }
    }

    fn choice(&mut self, depth: u32, taken: Value, other: Value) -> Value {
        let mut comparison = || {
            let (cc, x, y) = (self.pick(IntCC::all()), self.expression(depth - 1), self.expression(0));
            self.b.icmp(cc, x, y)
        };
        let (first, second) = (comparison(), comparison());
        let op = self.pick(&[Op::And, Op::Or]);
        let mask = if self.random.bool() { first } else { self.b.binary(op, first, second) };
        self.b.select(mask, taken, other)
    }

    fn expression(&mut self, depth: u32) -> Value {
        let value = match self.random.u8(..10) {
            0 | 2 if !self.made.is_empty() => self.made[self.random.usize(..self.made.len())],
            1 => self.constant(),
            _ if depth > 0 => self.operation(depth),
            _ => {
                let number = self.pick(&[0, 0, 0, 1, 1, 1, 2, 3]);
                let input = self.inputs[number];
                let extension = self.pick(&[Op::ExtU, Op::ExtU, Op::ExtS]);
                self.b.resize(extension, self.ty.lane_type(), input)
            }
        };
        self.made.push(value);
        value
    }

    fn operation(&mut self, depth: u32) -> Value {
        use Op::*;
        let x = self.expression(depth - 1);
        let y = if self.random.u8(..3) == 0 { self.constant() } else { self.expression(depth - 1) };
        let (op, constant) = match self.random.u8(..12) {
            0 => return self.choice(depth, x, y),
            1 => {
                let op = self.pick(&[Neg, Not, Abs]);
                let difference = self.b.binary(Sub, x, y);
                return self.b.unary(op, difference);
            }
            2 => return self.sum_of_products(),
            3 => return self.moved_bytes(),
            4 => (self.pick(&[Shl, ShrU, ShrS]), self.pick(&[1, 4, 7, 8, 15, 16])),
            5 => (self.pick(&[DivS, DivU, RemS, RemU]), self.pick(&[3, 7, 10, 255, 1000])),
            6 => {
                let (op, count) = (self.pick(&[Shl, ShrU, ShrS]), self.b.with_constant(And, y, 7));
                return self.b.binary(op, x, count);
            }
            _ => {
                let op = self.pick(&[Add, Add, Sub, Mul, Mul, And, Or, Xor, MinS, MaxS, MinU, MaxU]);
                return self.b.binary(op, x, y);
            }
        };
        self.b.with_constant(op, x, constant)
    }

    fn sum_of_products(&mut self) -> Value {
        let mut sum = self.expression(0);
        for _ in 0..3 {
            let (x, y, op) = (self.expression(0), self.constant(), self.pick(&[Op::Add, Op::Sub]));
            let product = self.b.binary(Op::Mul, x, y);
            sum = self.b.binary(op, sum, product);
        }
        sum
    }

    fn moved_bytes(&mut self) -> Value {
        let (source, size) = (self.inputs[3], u64::from(self.ty.lane_bytes()));
        let mut all = self.b.constant(self.ty, 0);
        for _ in 0..3 {
            let op = self.pick(&[Op::Shl, Op::ShrU]);
            let shifted = self.b.with_constant(op, source, 8 * self.random.u64(..size));
            let byte = self.b.with_constant(Op::And, shifted, 0xff << (8 * self.random.u64(..size)));
            all = self.b.binary(Op::Or, all, byte);
        }
        all
    }
}

#[test]
fn narrowing_keeps_every_result() {
    let mut machines = machines().to_vec();
    machines.push(Target::parse("avx2vnni").unwrap().machine());
    let mut made = FxHashSet::default();
    for seed in seeds(1500) {
        let mut random = Rng::with_seed(seed);
        let machine = &machines[random.usize(..machines.len())];
        let before = Generator::function(&mut random);
        let (mut after, empty, calls) = (before.clone(), Module::default(), Calls::default());
        let mut cx = Context::new(&empty, machine, Policy::default(), &calls);
        cx.stage = Stage::Addressed;
        for pass in [fold::run, super::run, fold::run] {
            pass(&mut after, &mut cx);
        }
        made.extend(after.each_inst().map(|inst| after.op(inst)));

        let mut module = Module::default();
        let symbols = [("before", &before), ("after", &after)].map(|(name, func)| {
            let symbol = module.declare(name, Linkage::Global);
            module.define(symbol, Definition::Function(Box::new(func.clone()), Inline::ByCost));
            symbol
        });
        if let Err(fault) = verify::check(&after, &module, Form::Wide) {
            panic!("seed {seed}: {}\n{}", fault.message, text::print_module(&module));
        }
        for _ in 0..3 {
            let types = before.params(before.entry()).iter().map(|&param| before.ty(param));
            let inputs: Vec<Lanes> =
                types.map(|ty| (0..ty.lane_count()).map(|_| edge_value(&mut random, ty)).collect()).collect();
            let [expected, found] =
                symbols.map(|symbol| Evaluator::new(&module, true).unwrap().call(symbol, inputs.clone()).unwrap());
            assert!(expected == found, "seed {seed}, on {inputs:x?}:\n{}", text::print_module(&module));
        }
    }
    for op in [Op::SumAbsDiff, Op::DotPairs, Op::DotBytes, Op::NarrowSatS, Op::NarrowSatU] {
        assert!(made.contains(&op), "no function came to have `{}`", op.name());
    }
}

#[test]
fn dividing_as_floats_is_exact_beside_every_multiple() {
    for divisor in (3..300).chain([1000, 65535, 65537, 999_983]) {
        let reciprocal = reciprocal_above(divisor);
        for multiple in (divisor..=MOST_FOR_FLOATS).step_by(divisor as usize) {
            for dividend in [multiple - 1, multiple] {
                assert_eq!((dividend as f32 * reciprocal) as i64, dividend / divisor, "{dividend} / {divisor}");
            }
        }
    }
}
