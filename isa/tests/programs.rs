//! Random functions of wide CLIF, with branches, loops, calls and more live values than registers.
//! Each must do what the evaluator says it does: after every pass, and in machine code.

use super::operations::signatures;
use super::{Loaded, agree, compile, define, edge_values, settings, targets};
use crate::ir::eval::{Evaluator, Lanes};
use crate::ir::types::{F32, F64, I8, I16, I32, I64};
use crate::ir::{
    Align, Block, Builder, Combine, Conv, IntCC, Mem, Module, Op, Symbol, Type, TypeExt, Value, lane_from_bytes,
    mask_type,
};
use crate::pipeline::PASSES;
use crate::testing::{Random, seeds};

const LANE_TYPES: [Type; 6] = [I8, I16, I32, I64, F32, F64];
/// Memory starts with integers that statements read and write. Each variable has a slot after them.
const SHARED: usize = 2048;
const SLOT: usize = 512;

struct Generator<'a, 'f> {
    builder: Builder<'f>,
    random: &'a mut Random,
    width: u32,
    pointer: Value,
    /// What the program has computed. Each keeps its type.
    variables: Vec<Value>,
    /// A function that takes and gives the first variables.
    callee: Option<(Symbol, Conv, usize)>,
}

impl Generator<'_, '_> {
    /// A variable of this type, or now and then a constant.
    fn value(&mut self, ty: Type) -> Value {
        let fitting: Vec<Value> =
            self.variables.iter().copied().filter(|&value| self.builder.ty(value) == ty).collect();
        if !fitting.is_empty() && !self.random.chance(8) {
            return self.random.pick(&fitting);
        }
        if ty.is_mask() {
            let lane = self.random.pick(&LANE_TYPES[..4]).lanes(self.width);
            let (a, b) = (self.value(lane), self.value(lane));
            return self.builder.icmp(self.random.pick(&[IntCC::SignedLessThan, IntCC::UnsignedLessThanOrEqual]), a, b);
        }
        let (edges, same) = (edge_values(ty), self.random.chance(2));
        let first = self.random.pick(&edges);
        let lanes: Vec<u64> =
            (0..ty.lane_count()).map(|_| if same { first } else { self.random.pick(&edges) }).collect();
        self.builder.func.constant_vector(ty, &lanes)
    }

    /// Gives a value to some variable of its type.
    fn assign(&mut self, value: Value) {
        let ty = self.builder.ty(value);
        let fitting: Vec<usize> =
            (0..self.variables.len()).filter(|&index| self.builder.ty(self.variables[index]) == ty).collect();
        if !fitting.is_empty() {
            let index = self.random.pick(&fitting);
            // Mixing in the old value keeps earlier results visible.
            let mix = if ty.has_float_lanes() || self.random.chance(3) { None } else { Some(Op::Xor) };
            self.variables[index] = mix.map_or(value, |op| self.builder.binary(op, self.variables[index], value));
        }
    }

    fn mask(&mut self) -> Value {
        self.value(mask_type(self.width))
    }

    /// Integers below a power of two.
    fn index(&mut self, ty: Type, bound: u64) -> Value {
        let value = self.value(ty);
        self.builder.with_constant(Op::And, value, bound - 1)
    }

    fn condition(&mut self) -> Value {
        if self.random.chance(2) {
            let mask = self.mask();
            return self.builder.op(self.random.pick(&[Op::Any, Op::All]), I8, &[mask]);
        }
        let ty = self.random.pick(&LANE_TYPES[..4]);
        let (a, b) = (self.value(ty), self.value(ty));
        self.builder.icmp(IntCC::SignedGreaterThan, a, b)
    }

    /// Leaves out what is undefined, approximate, or shows a NaN's bits.
    fn lanewise(&mut self, all: &[(Op, usize, Type, Type)]) -> Option<Value> {
        let (op, count, from, to) = self.random.pick(all);
        let width = if self.random.chance(4) { 1 } else { self.width };
        let (from, to) = (from.lanes(width), to.lanes(width));
        let mut args: Vec<Value> = (0..count).map(|_| self.value(from)).collect();
        match op {
            Op::ToS | Op::ToU | Op::Rcp | Op::Rsqrt | Op::CopySign | Op::ToHalf => return None,
            Op::Icmp(_) | Op::Fcmp(_) => {
                let holds = self.builder.op(op, from.condition(), &args);
                let ty = self.random.pick(&LANE_TYPES).lanes(width);
                let (a, b) = (self.value(ty), self.value(ty));
                self.assign(holds);
                return Some(self.builder.select(holds, a, b));
            }
            _ if op.is_division() => {
                let positive = self.builder.with_constant(Op::ShrU, args[1], 1);
                args[1] = self.builder.with_constant(Op::Or, positive, 1);
            }
            _ => {}
        }
        Some(self.builder.op(op, to, &args))
    }

    fn across_lanes(&mut self) -> Value {
        let lane = self.random.pick(&LANE_TYPES);
        let (ty, masks) = (lane.lanes(self.width), mask_type(self.width));
        let (a, b, scalar, mask) = (self.value(ty), self.value(ty), self.value(lane), self.mask());
        let at = self.random.below(self.width.into()) as u8;
        let (op, ty, args) = match self.random.below(12) {
            0 => (Op::Splat, ty, vec![scalar]),
            1 => (Op::Extract(at), lane, vec![a]),
            2 => (Op::Insert(at), ty, vec![a, scalar]),
            3 => (Op::ExtractAt, lane, vec![a, self.value(I32)]),
            4 if lane == I8 && self.width >= 16 && at.is_multiple_of(2) => (Op::ByteLookup, ty, vec![a, b]),
            4 if lane == I8 && at % 4 == 1 => (Op::Permute, ty, vec![a, b]),
            4 if lane.bits() == 32 && at % 2 == 1 => {
                (Op::PermutePair, ty, vec![a, b, self.value(I32.lanes(self.width))])
            }
            4 if at.is_multiple_of(3) => {
                let expanded = self.builder.op(Op::Expand, ty, &[a, mask]);
                (Op::Select, ty, vec![mask, expanded, b])
            }
            4 => (Op::Permute, ty, vec![a, self.value(I32.lanes(self.width))]),
            5 if lane.is_int() => (Op::Reduce(self.random.pick(&Combine::ALL[..8])), lane, vec![a]),
            5 => (Op::Reduce(self.random.pick(&Combine::ALL[8..])), lane, vec![a]),
            6 => (Op::MaskBits, I64, vec![mask]),
            7 => (Op::MaskFromBits, masks, vec![self.value(I64)]),
            8 => (self.random.pick(&[Op::And, Op::Or, Op::AndNot]), masks, vec![mask, self.mask()]),
            9 => (Op::Select, ty, vec![mask, a, b]),
            10 => (Op::Select, ty, vec![self.condition(), a, b]),
            _ => {
                let lanes: Vec<u16> =
                    (0..self.width).map(|_| self.random.below(2 * u64::from(self.width)) as u16).collect();
                return self.builder.shuffle(a, b, &lanes);
            }
        };
        self.builder.op(op, ty, &args)
    }

    /// An access of any kind, and its result if it has one.
    fn memory(&mut self) -> Option<Value> {
        let lane = self.random.pick(&LANE_TYPES[..4]);
        let (ty, scale) = (lane.lanes(self.width), lane.bytes() as u8);
        let (value, scalar, mask) = (self.value(ty), self.value(lane), self.mask());
        let indices = self.random.pick(&[I32, I64]).lanes(self.width);
        let (offset, indices) = (self.index(I64, 64), self.index(indices, 64));
        let offset = self.builder.with_constant(Op::Shl, offset, 3);
        let (address, mem) =
            (self.builder.binary(Op::Add, self.pointer, offset), Mem::at(self.random.below(512) as i32));
        let (op, result, args) = match self.random.below(11) {
            0 => (Op::Load(mem), Some(self.random.pick(&[ty, lane])), vec![address]),
            1 => (Op::MaskedLoad(mem), Some(ty), vec![address, mask, value]),
            2 => {
                let gathered = self.builder.op(Op::Gather(mem, scale), ty, &[address, indices, mask]);
                (Op::Select, Some(ty), vec![mask, gathered, value])
            }
            3 => (Op::Store(mem), None, vec![self.random.pick(&[value, scalar]), address]),
            4 => (Op::MaskedStore(mem), None, vec![value, address, mask]),
            5 => (Op::Scatter(mem, scale), None, vec![value, address, indices, mask]),
            6 => (Op::CompressStore(mem), None, vec![value, address, mask]),
            7 => (Op::Atomic(self.random.pick(&Combine::ALL[..8])), Some(lane), vec![address, scalar]),
            8 => (Op::AtomicSwap, Some(lane), vec![address, scalar]),
            choice => {
                let bytes = self.random.pick(&[512, 5000, 20_000]);
                let start = if choice == 9 && self.random.chance(4) {
                    let bytes = self.builder.constant(I64, bytes.into());
                    self.builder.op(Op::Alloca, I64, &[bytes])
                } else {
                    let slot = self.builder.func.add_slot(bytes, Align::of(64));
                    self.builder.func.intern(Op::StackAddr(slot), I64)
                };
                self.builder.effect(Op::Store(Mem::default()), &[value, start]);
                let offset = self.index(I64, u64::from(ty.bytes() / 2));
                (Op::Load(Mem::default()), Some(lane), vec![self.builder.binary(Op::Add, start, offset)])
            }
        };
        let inst = self.builder.inst(op, result.as_slice(), &args);
        result.map(|_| self.builder.func.result(inst))
    }

    fn types(&self) -> Vec<Type> {
        self.variables.iter().map(|&value| self.builder.ty(value)).collect()
    }

    /// A block with a parameter for each variable.
    fn join(&mut self) -> Block {
        let block = self.builder.func.add_block();
        for ty in self.types() {
            self.builder.func.add_param(block, ty);
        }
        block
    }

    /// Moves a block to the end of the function, and goes on there with its parameters as the variables.
    fn go_on_in(&mut self, block: Block) {
        self.builder.func.move_to_end(block);
        self.builder.go_to_end(block);
        self.variables = self.builder.func.params(block).to_vec();
    }

    fn branches(&mut self, depth: u32) {
        let (arms, after) = ([self.join(), self.join()], self.join());
        let (condition, has_else) = (self.condition(), self.random.chance(2));
        self.builder.brif(
            condition,
            (arms[0], &self.variables),
            (if has_else { arms[1] } else { after }, &self.variables),
        );
        if !has_else {
            self.builder.func.remove_block(arms[1]);
        }
        for arm in arms.into_iter().take(1 + usize::from(has_else)) {
            self.go_on_in(arm);
            if self.random.chance(4) {
                self.builder.func.set_cold(arm);
            }
            self.statements(6, depth);
            self.builder.jump(after, &self.variables);
        }
        self.go_on_in(after);
    }

    /// A loop in two halves, which may be left between them, and now and then entered there.
    fn repeat(&mut self, depth: u32) {
        let after = self.join();
        // The counter is a variable that no statement sees.
        let halves = [self.join(), self.join()].map(|half| (half, self.builder.func.add_param(half, I32)));
        let with = |variables: &[Value], count| [variables, &[count]].concat();
        let (count, condition) = (self.builder.constant(I32, 1 + self.random.below(3)), self.condition());
        let args = with(&self.variables, count);
        match self.random.chance(4) {
            true => self.builder.brif(condition, (halves[0].0, &args), (halves[1].0, &args)),
            false => self.builder.jump(halves[0].0, &args),
        };
        for (index, (half, count)) in halves.into_iter().enumerate() {
            self.go_on_in(half);
            self.variables.pop();
            self.statements(5, depth);
            let count = self.builder.with_constant(Op::Sub, count, index as u64);
            let stays = if index == 0 && self.random.chance(3) { self.condition() } else { count };
            self.builder.brif(stays, (halves[1 - index].0, &with(&self.variables, count)), (after, &self.variables));
        }
        self.go_on_in(after);
    }

    fn call(&mut self) {
        let Some((symbol, conv, count)) = self.callee else { return };
        let (types, mut args) = (self.types(), vec![self.pointer]);
        args.extend(&self.variables[..count]);
        let call = self.builder.inst(Op::Call(symbol, conv), &types[..count], &args);
        self.variables[..count].copy_from_slice(self.builder.func.results(call));
    }

    /// In a loop, this gives the allocator a cycle of moves.
    fn swap_variables(&mut self) {
        let [a, b] = [(); 2].map(|()| self.random.below(self.variables.len() as u64) as usize);
        if self.builder.ty(self.variables[a]) == self.builder.ty(self.variables[b]) {
            self.variables.swap(a, b);
        }
    }

    /// Adds between half of `most` and `most` statements, with control flow up to `depth` levels deep.
    fn statements(&mut self, most: u64, depth: u32) {
        let all = signatures();
        for _ in 0..=most / 2 + self.random.below(most / 2) {
            let result = match self.random.below(20) {
                0..10 => self.lanewise(&all),
                10..13 => Some(self.across_lanes()),
                13..15 => self.memory(),
                choice => {
                    match choice {
                        15 | 16 if depth > 0 => self.branches(depth - 1),
                        17 if depth > 0 => self.repeat(depth - 1),
                        18 => self.call(),
                        _ => self.swap_variables(),
                    }
                    None
                }
            };
            if let Some(value) = result {
                self.assign(value);
            }
        }
    }
}

/// A module, and the types that its function `test` leaves in the variables' slots.
fn generate(random: &mut Random) -> (Module, Vec<Type>) {
    let width = random.pick(&[2, 4, 4, 8, 8, 8, 16, 16, 32, 64]);
    let shapes = LANE_TYPES.into_iter().flat_map(|lane| [lane, lane.lanes(width)]).chain([mask_type(width)]);
    let shapes: Vec<Type> = shapes.collect();
    let types: Vec<Type> =
        (0..4 + random.below(if width > 16 { 10 } else { 40 })).map(|_| random.pick(&shapes)).collect();
    let stored: Vec<Type> = types.iter().map(|&ty| if ty.is_mask() { I64 } else { ty }).collect();
    let passed = random.below(types.len() as u64) as usize + 1;
    let mut module = Module::default();
    define(&mut module, "callee", Conv::Lanes, &[&[I64], &types[..passed]].concat(), |builder, params| {
        let mut generator =
            Generator { builder, random, width, pointer: params[0], variables: params[1..].to_vec(), callee: None };
        generator.statements(6, 1);
        generator.variables
    });
    let callee = module.find("callee").map(|symbol| (symbol, Conv::Lanes, passed));
    define(&mut module, "test", Conv::C, &[I64], |mut builder, params| {
        let (pointer, slot) = (params[0], |index: usize| Mem::at((SHARED + index * SLOT) as i32));
        let load = |(index, (&ty, &stored))| match builder.op(Op::Load(slot(index)), stored, &[pointer]) {
            bits if ty != stored => builder.op(Op::MaskFromBits, ty, &[bits]),
            value => value,
        };
        let variables = types.iter().zip(&stored).enumerate().map(load).collect();
        let mut generator = Generator { builder, random, width, pointer, variables, callee };
        generator.statements(24, 3);
        let Generator { mut builder, variables, .. } = generator;
        for (index, value) in variables.into_iter().enumerate() {
            let value = if builder.ty(value).is_mask() { builder.op(Op::MaskBits, I64, &[value]) } else { value };
            builder.effect(Op::Store(slot(index)), &[value, pointer]);
        }
        Vec::new()
    });
    (module, stored)
}

fn evaluate(module: &Module, fused: bool, memory: &[u8]) -> Result<Vec<u8>, String> {
    let mut evaluator = Evaluator::new(module, fused).unwrap();
    let address = evaluator.memory.add_buffer(memory.to_vec());
    evaluator
        .call(module.find("test").unwrap(), vec![Lanes::from_slice(&[address])])
        .map_err(|halt| format!("{halt:?}"))?;
    Ok(evaluator.memory.remove(address))
}

/// Says where two memories differ, if they do.
fn difference(types: &[Type], expected: &[u8], found: &[u8]) -> Option<String> {
    let slots = types.iter().enumerate().map(|(index, &ty)| (ty, SHARED + index * SLOT, SLOT));
    for (ty, start, bytes) in [(I8, 0, SHARED)].into_iter().chain(slots) {
        let lane_bytes = ty.lane_bytes() as usize;
        for at in (start..start + bytes).step_by(lane_bytes) {
            let [a, b] = [expected, found].map(|memory| lane_from_bytes(&memory[at..at + lane_bytes]));
            if !agree(ty, a, b) {
                return Some(format!("the {ty} at {start} has {b:#x} at {at}, not {a:#x}"));
            }
        }
    }
    None
}

#[test]
fn random_functions_keep_their_meaning() {
    let targets = targets();
    for seed in seeds(48) {
        let mut random = Random::new(seed);
        let target = targets[seed as usize % targets.len()];
        let (module, types) = generate(&mut random);
        let mut memory: Vec<u8> = (0..SHARED).map(|_| random.bits() as u8).collect();
        for &ty in &types {
            let edges = edge_values(ty);
            let lanes =
                std::iter::repeat_with(|| random.pick(&edges).to_le_bytes().into_iter().take(ty.lane_bytes() as usize));
            memory.extend(lanes.flatten().take(SLOT));
        }
        let expected = evaluate(&module, target.has_fma(), &memory).unwrap();

        let mut settings = settings(!random.chance(3));
        settings.snapshots = PASSES.iter().map(|pass| pass.name.into()).collect();
        let compiled = compile(&module, &target, &settings);
        for (pass, snapshot) in &compiled.snapshots {
            let problem = evaluate(snapshot, target.has_fma(), &memory)
                .map_or_else(Some, |found| difference(&types, &expected, &found));
            assert!(
                problem.is_none(),
                "seed {seed} on {target}, after `{pass}`: {problem:?}\n{}",
                crate::ir::text::print_module(snapshot)
            );
        }
        if let Some(loaded) = Loaded::new(compiled, &target) {
            loaded.run(&mut memory);
            let problem = difference(&types, &expected, &memory);
            assert!(problem.is_none(), "seed {seed} on {target}: {problem:?}\n{}", loaded.listing());
        }
    }
}
