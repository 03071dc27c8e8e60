//! Random groups of gathers and scatters, in machine code against the evaluator before any pass.
//!
//! The buffer is one page between two inaccessible ones, and each group's active lanes reach one of its
//! ends, so a load that strays faults. The whole page is compared, gaps too.
//! `LANELIFT_SEEDS=first..end` runs other seeds.

use crate::analysis::lanes::Addressing;
use crate::ir::eval::{Evaluator, Lanes};
use crate::ir::types::{F32, F64, I8, I16, I32, I64};
use crate::ir::{
    Builder, Conv, Definition, Func, Inline, Linkage, Mem, Module, Op, Symbol, TypeExt, Value, mask_type, text,
};
use crate::isa::{self, Target};
use crate::opt::Policy;
use crate::pipeline::{self, Settings};
use crate::testing::{GuardedPages, Random, seeds};

const PAGE: i64 = 4096;
/// Room for what one program loads.
const OUTPUT: usize = 64 * 1024;

/// Builds `f(page, alias, inputs, output)`, and the bytes at `inputs`. `alias` is `page` again.
struct Program<'f> {
    b: Builder<'f>,
    random: Random,
    lanes: u32,
    params: [Value; 4],
    inputs: Vec<u8>,
    outputs: Vec<Value>,
}

impl Program<'_> {
    /// A value that the compiler cannot know.
    fn input(&mut self, ty: crate::ir::Type, lanes: &[i64]) -> Value {
        let mem = Mem { readonly: true, ..Mem::at(self.inputs.len() as i32) };
        self.inputs.extend(lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(ty.lane_bytes() as usize)));
        self.b.op(Op::Load(mem), ty, &[self.params[2]])
    }

    fn mask(&mut self) -> (Value, u64) {
        let all = u64::MAX >> (64 - self.lanes);
        let (kind, ty) = (self.random.below(8), mask_type(self.lanes));
        let bits = match kind {
            0..4 => return (self.b.constant(ty, 1), all),
            4 => all >> self.random.below(self.lanes.into()),
            5 => self.random.pick(&[0, all]),
            _ => self.random.bits() & all,
        };
        let known = if kind == 7 { self.b.constant(I64, bits) } else { self.input(I64, &[bits as i64]) };
        (self.b.op(Op::MaskFromBits, ty, &[known]), bits)
    }

    /// Each lane's element number.
    fn elements(&mut self) -> Vec<i64> {
        let count = i64::from(self.lanes);
        let kind = self.random.below(8);
        let element = |lane: i64| match kind {
            0 => count - 1 - lane,
            1 => lane / 2,
            2 => lane ^ 1,
            3 => self.random.below(count as u64) as i64,
            _ => lane,
        };
        (0..count).map(element).collect()
    }

    /// The offsets and types of some fields of a record, and the record's size.
    fn record(&mut self) -> (Vec<(i64, crate::ir::Type)>, i64) {
        let types = [I8, I16, I32, F32, F32, I64, F64];
        let (common, is_mixed, has_gaps) = (self.random.pick(&types), self.random.chance(4), self.random.chance(3));
        let (mut fields, mut size) = (Vec::new(), 0);
        for _ in 0..self.random.pick(&[1, 2, 2, 3, 3, 4, 4, 5, 8]) {
            let ty = if is_mixed { self.random.pick(&types) } else { common };
            if size + i64::from(ty.bytes()) > PAGE / i64::from(self.lanes) - 8 {
                break;
            }
            if fields.is_empty() || !has_gaps || !self.random.chance(3) {
                fields.push((size, ty));
            }
            size += i64::from(ty.bytes());
        }
        if self.random.chance(6) {
            let repeated = self.random.pick(&fields);
            fields.push(repeated);
        }
        if self.random.chance(2) {
            fields.reverse();
        }
        // A short stride makes the lanes' records overlap.
        (fields, if self.random.chance(8) { common.bytes().into() } else { size })
    }

    fn group(&mut self) {
        let ((mask, bits), elements, (fields, stride)) = (self.mask(), self.elements(), self.record());
        let active = || {
            elements.iter().enumerate().filter(|(lane, _)| bits >> lane & 1 == 1).map(|(_, element)| element * stride)
        };
        let first = active().min().unwrap_or(-PAGE) + fields.iter().map(|field| field.0).min().unwrap();
        let end = active().max().unwrap_or(-PAGE)
            + fields.iter().map(|field| field.0 + i64::from(field.1.bytes())).max().unwrap();
        let start = if self.random.chance(2) { -first } else { PAGE - end };
        let (index_type, wide) = (I32.lanes(self.lanes), I64.lanes(self.lanes));
        let index = match self.random.chance(3) {
            true => self.input(index_type, &elements),
            false => self
                .b
                .func
                .constant_vector(index_type, &elements.iter().map(|&element| element as u64).collect::<Vec<_>>()),
        };
        let index = self.b.op(self.random.pick(&[Op::ExtS, Op::ExtS, Op::ExtU]), wide, &[index]);
        let offsets = self.b.with_constant(Op::Mul, index, stride as u64);
        let base = self.b.splat(wide, self.params[0]);
        let (addresses, null) = (self.b.binary(Op::PtrAdd, base, offsets), self.b.constant(I64, 0));
        let stores = self.random.pick(&[0, 0, 0, 8, 8, 4]);
        for (offset, lane) in fields {
            let (ty, mem) =
                (lane.lanes(self.lanes), Mem { some_active: bits != 0, ..Mem::at((start + offset) as i32) });
            if self.random.below(8) < stores {
                let lanes: Vec<i64> = (0..self.lanes).map(|_| self.random.bits() as i64).collect();
                let value = self.input(ty, &lanes);
                self.b.effect(Op::Scatter(mem, 1), &[value, null, addresses, mask]);
            } else {
                let (loaded, zero) =
                    (self.b.op(Op::Gather(mem, 1), ty, &[null, addresses, mask]), self.b.constant(ty, 0));
                let seen = self.b.select(mask, loaded, zero);
                self.outputs.push(seen);
            }
            if self.random.chance(12) {
                let at = (start + first + self.random.below((end - first) as u64) as i64).clamp(0, PAGE - 1);
                let (byte, pointer) =
                    (self.b.constant(I8, self.random.bits()), self.params[self.random.below(2) as usize]);
                self.b.effect(Op::Store(Mem::at(at as i32)), &[byte, pointer]);
            }
        }
    }
}

fn generate(seed: u64, lanes: u32) -> (Module, Symbol, Vec<u8>) {
    let mut func = Func::new(Conv::C, &[I64; 4], &[]);
    let entry = func.add_block();
    let params = [(); 4].map(|()| func.add_param(entry, I64));
    let mut program = Program {
        b: func.at_end(entry),
        random: Random::new(seed),
        lanes,
        params,
        inputs: vec![0],
        outputs: Vec::new(),
    };
    if program.random.chance(6) {
        let (cold, after) = (program.b.func.add_block(), program.b.func.add_block());
        program.b.func.set_cold(cold);
        program.b.brif(params[0], (cold, &[]), (after, &[]));
        program.b.go_to_end(after);
        program.b.effect(Op::Return, &[]);
        program.b.go_to_end(cold);
    }
    (0..1 + program.random.below(3)).for_each(|_| program.group());
    let Program { mut b, inputs, outputs, .. } = program;
    for (output, index) in outputs.into_iter().zip(0..) {
        b.effect(Op::Store(Mem::at(index * 512)), &[output, params[3]]);
    }
    b.effect(Op::Return, &[]);
    let mut module = Module::default();
    let symbol = module.declare("f", Linkage::Export);
    module.define(symbol, Definition::Function(Box::new(func), Inline::Never));
    (module, symbol, inputs)
}

fn first_page() -> Vec<u8> {
    let mut random = Random::new(0);
    (0..PAGE).map(|_| random.bits() as u8).collect()
}

fn evaluate(module: &Module, symbol: Symbol, inputs: &[u8]) -> [Vec<u8>; 2] {
    let mut evaluator = Evaluator::new(module, true).unwrap();
    let [page, inputs, output] =
        [first_page(), inputs.to_vec(), vec![0; OUTPUT]].map(|bytes| evaluator.memory.add_buffer(bytes));
    let args = [page, page, inputs, output].map(|address| Lanes::from_slice(&[address]));
    evaluator.call(symbol, args.to_vec()).unwrap_or_else(|halt| panic!("{halt:?} in\n{}", text::print_module(module)));
    [page, output].map(|address| evaluator.memory.remove(address))
}

fn execute(compiled: &pipeline::Compiled, symbol: Symbol, inputs: &[u8]) -> [Vec<u8>; 2] {
    let image = crate::jit::link::load(&compiled.module, &compiled.code, Target::host().backend(), &|_| None).unwrap();
    let (mut page, mut output) = (GuardedPages::new(&first_page()), vec![0; OUTPUT]);
    // SAFETY: the function has this signature, and the evaluator has shown that it stays in these buffers.
    unsafe {
        let function: extern "C" fn(*mut u8, *mut u8, *const u8, *mut u8) =
            std::mem::transmute(image.address(symbol).unwrap());
        function(page.as_mut_ptr(), page.as_mut_ptr(), inputs.as_ptr(), output.as_mut_ptr());
    }
    [page.contents(), output]
}

#[test]
fn random_groups_keep_their_meaning() {
    let names = [
        "avx2-i32x8",
        "avx2-i32x16",
        "sse2-i32x4",
        "avx2-i32x8",
        "sse4-i8x16",
        "avx512skx-x16",
        "avx1-i32x8",
        "avx2-i8x32",
        "avx2-i32x4",
        "avx512icl-x32",
        "avx512skx-x4",
    ];
    let targets = names.map(|name| Target::parse(name).unwrap());
    for (name, _) in names.iter().zip(&targets).filter(|(_, target)| !target.runs_on_host()) {
        println!("this processor lacks {name}: its legalized code is evaluated, not run");
    }
    for seed in seeds(330) {
        let (name, target) = (names[seed as usize % names.len()], &targets[seed as usize % names.len()]);
        let (module, symbol, inputs) = generate(seed, target.lanes());
        let expected = evaluate(&module, symbol, &inputs);
        let addressing = if seed % 7 == 0 { Addressing::Bits64 } else { Addressing::Bits32 };
        let policy = Policy { optimize: seed % 13 != 0, addressing, ..Policy::default() };
        let settings = Settings {
            policy,
            verify: true,
            back_end: isa::Options { check: true, jit: true, ..Default::default() },
            ..Settings::default()
        };
        let context = || format!("seed {seed} on {name}:\n{}", text::print_module(&module));
        let compiled = pipeline::run(module.clone(), target, &settings)
            .unwrap_or_else(|fault| panic!("{} for {}", fault.message, context()));
        let after = || text::print_module(&compiled.module);
        assert!(
            evaluate(&compiled.module, symbol, &inputs) == expected,
            "the passes changed {}\ninto\n{}",
            context(),
            after()
        );
        if target.runs_on_host() {
            assert!(
                execute(&compiled, symbol, &inputs) == expected,
                "machine code differs for {}\nas\n{}",
                context(),
                after()
            );
        }
    }
}
