//! Origins, aliases, dependences, bounds, and what calls touch.

use super::{evaluate, function, pick, pure_values};
use crate::analysis::alias::{Aliases, Relation};
use crate::analysis::bounds;
use crate::analysis::calls::{Calls, Touches};
use crate::analysis::dependence::{Dependences, Effect};
use crate::analysis::lanes::{Addressing, LaneAnalysis};
use crate::analysis::origins::Origins;
use crate::ir::eval::Lanes;
use crate::ir::types::{I8, I16, I32, I32X4, I64, I64X4};
use crate::ir::{
    Access, Align, Builder, Cfg, Conv, Func, Linkage, Loops, Mem, Module, Op, Origin, TypeExt, Value, mask_type,
};
use crate::testing::seeds;
use fastrand::Rng;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::rc::Rc;

fn slot(b: &mut Builder, bytes: u32) -> Value {
    let slot = b.func.add_slot(bytes, Align::of(16));
    b.func.intern(Op::StackAddr(slot), I64)
}

fn store(b: &mut Builder, address: Value) {
    let zero = b.constant(I32, 0);
    b.effect(Op::Store(Mem::default()), &[zero, address]);
}

/// Gives each access its origin, as the pipeline does before it asks about dependences.
fn dependences<'m>(func: &mut Func, module: &'m Module) -> Dependences<'m> {
    let cfg = Cfg::new(func);
    let origins = Origins::new(func, &cfg);
    for access in func.all_accesses() {
        func.set_origin(access.inst, origins.of(access.pointer(func)));
    }
    let lanes = LaneAnalysis::new(Rc::new(Loops::new(func, &cfg)), Addressing::Bits32);
    Dependences { aliases: Rc::new(Aliases::new(func, &cfg, module)), lanes }
}

#[test]
fn only_pointer_arithmetic_keeps_an_origin() {
    let (func, [p, indexed, summed, either]) = function(&[I64, I64, I64], |b, params| {
        let &[p, q, i] = params else { unreachable!() };
        b.effect(Op::Distinct, &[p, q]);
        [p, b.binary(Op::PtrAdd, p, i), b.binary(Op::Add, p, i), b.select(i, p, q)]
    });
    let origins = Origins::new(&func, &Cfg::new(&func));
    assert_eq!(
        [indexed, summed, either].map(|value| origins.of(value)),
        [Origin::Param(p), Origin::Unknown, Origin::Unknown]
    );
}

#[test]
fn a_slot_is_private_until_its_address_goes_elsewhere() {
    let (mut func, slots) = function(&[I64], |b, params| {
        let slots @ [indexed, stored, summed] = [(); 3].map(|()| slot(b, 64));
        let element = b.binary(Op::PtrAdd, indexed, params[0]);
        b.effect(Op::Store(Mem::default()), &[stored, element]);
        let anywhere = b.binary(Op::Add, summed, params[0]);
        store(b, anywhere);
        slots
    });
    let module = Module::default();
    let aliases = dependences(&mut func, &module).aliases;
    let origins = slots.map(|slot| crate::analysis::origins::of_object(&func, slot));
    let relations = origins.map(|origin| aliases.relation(origin, Origin::Unknown));
    assert_eq!(relations, [Relation::Apart, Relation::Unknown, Relation::Unknown]);
}

#[test]
fn an_index_is_in_bounds_as_far_as_its_range_shows() {
    let (mut func, ()) = function(&[I64], |b, params| {
        let array = slot(b, 64);
        for mask in [60, 61] {
            let offset = b.with_constant(Op::And, params[0], mask);
            let element = b.binary(Op::PtrAdd, array, offset);
            store(b, element);
        }
    });
    let module = Module::default();
    let mut lanes = dependences(&mut func, &module).lanes;
    let mut holds = |access: &Access| bounds::of(&func, &module, &lanes.address(&func, access)).unwrap().holds(&(0..4));
    assert_eq!(func.all_accesses().iter().map(&mut holds).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_call_touches_what_its_callees_do() {
    let mut module = Module::default();
    let [local, reader, writer, caller, unknown] =
        ["local", "reader", "writer", "caller", "unknown"].map(|name| module.declare(name, Linkage::Global));
    let call = |b: &mut Builder, callee, pointer: Value| b.effect(Op::Call(callee, Conv::Lanes), &[pointer]);
    let bodies = [
        function(&[I64], |b, _| {
            let own = slot(b, 4);
            store(b, own);
        }),
        function(&[I64], |b, params| _ = b.op(Op::Load(Mem::default()), I32, params)),
        function(&[I64], |b, params| store(b, params[0])),
        function(&[I64], |b, params| _ = [local, reader].map(|callee| call(b, callee, params[0]))),
    ];
    let mut calls = Calls::new(&module);
    for (symbol, (func, ())) in [local, reader, writer, caller].into_iter().zip(&bodies) {
        calls.summarize(symbol, func, &module);
    }
    let (func, insts) =
        function(&[I64], |b, params| [local, writer, caller, unknown].map(|callee| call(b, callee, params[0])));
    let expected =
        [(false, false), (false, true), (true, false), (true, true)].map(|(reads, writes)| Touches { reads, writes });
    assert_eq!(insts.map(|inst| calls.touches(&func, inst)), expected);
}

/// What random addresses are made of. In every run, both indices are `bias` plus a small number.
struct Parts {
    pointers: [Value; 3],
    uniform: Value,
    varying: Value,
    bias: u64,
}

/// A 32-bit index that comes to a small natural number, though its parts may wrap.
fn random_index(b: &mut Builder, random: &mut Rng, parts: &Parts, kind: u8) -> Value {
    let mut index = match kind {
        0 => parts.uniform,
        1 => parts.varying,
        _ => {
            let (first, lanes) = (b.splat(I32X4, parts.uniform), b.func.constant_vector(I32X4, &[0, 1, 2, 3]));
            b.binary(if parts.bias == 0 { Op::AddNsw } else { Op::Add }, first, lanes)
        }
    };
    let promises = parts.bias == 0 && random.u8(..4) > 0;
    let factor = pick(random, &[1, 2, 2, 3]);
    index = match factor {
        2 if random.bool() => b.with_constant(Op::Shl, index, 1),
        _ => b.with_constant(if promises { Op::MulNsw } else { Op::Mul }, index, factor),
    };
    let add = match factor {
        2 if parts.bias == 0 && random.bool() => Op::Or,
        _ if promises => Op::AddNsw,
        _ => Op::Add,
    };
    b.with_constant(add, index, random.u64(..3).wrapping_sub(factor * parts.bias))
}

fn random_access(b: &mut Builder, random: &mut Rng, parts: &Parts, kind: u8, size: u64) {
    let index = random_index(b, random, parts, kind);
    let index = b.resize(pick(random, &[Op::ExtS, Op::ExtS, Op::ExtU]), I64, index);
    let bytes = b.with_constant(Op::Mul, index, size);
    let (pointer, mem) = (pick(random, &parts.pointers), Mem::at(random.i32(0..6)));
    let lane = pick(random, &[I8, I16, I32]);
    if b.ty(bytes).is_vector() {
        let pointers = b.splat(I64X4, pointer);
        let addresses = b.binary(Op::PtrAdd, pointers, bytes);
        let (null, all_on) = (b.constant(I64, 0), b.constant(mask_type(4), 1));
        b.op(Op::Gather(mem, 1), lane.lanes(4), &[null, addresses, all_on]);
    } else {
        let address = b.binary(Op::PtrAdd, pointer, bytes);
        b.op(Op::Load(mem), lane.lanes(pick(random, &[1, 4])), &[address]);
    }
}

/// Where each lane of an access starts in one run.
fn starts(access: &Access, run: &FxHashMap<Value, Lanes>) -> Vec<u64> {
    let lanes = &run[&access.index.map_or(access.address, |index| index.lanes)];
    lanes.iter().map(|address| address.wrapping_add_signed(access.mem.offset.into())).collect()
}

#[test]
fn addresses_are_their_forms_and_independent_accesses_never_overlap() {
    let (mut independent, mut overlapping) = (0, 0);
    for seed in seeds(1500) {
        let mut random = Rng::with_seed(seed);
        let bias = pick(&mut random, &[0, 0, 0x7fff_fffe, 0xffff_fffd, 2_026_010_100]);
        let (mut func, ()) = function(&[I64, I64, I32, I32X4], |b, params| {
            let &[p, q, uniform, varying] = params else { unreachable!() };
            b.effect(Op::Distinct, &[p, q]);
            let parts = Parts { pointers: [p, q, slot(b, 1024)], uniform, varying, bias };
            let (usual_kind, size) = (random.u8(..3), pick(&mut random, &[1, 4, 12]));
            for _ in 0..8 {
                let kind = if random.u8(..5) == 0 { random.u8(..3) } else { usual_kind };
                random_access(b, &mut random, &parts, kind, size);
            }
        });
        let module = Module::default();
        let mut dependences = dependences(&mut func, &module);
        let mut small = || bias.wrapping_add(random.u64(..5)) & 0xffff_ffff;
        let (p, q) = (1 << 20, (1 << 20) + (seed % 2) * 4096);
        let inputs = [&[p][..], &[q], &[small()], &[small(), small(), small(), small()]].map(Lanes::from_slice);
        let run = evaluate(&func, &pure_values(&func), inputs.into());

        let accesses = func.all_accesses();
        for access in &accesses {
            for form in
                [dependences.lanes.address(&func, access).exact(), dependences.lanes.address_as_written(&func, access)]
            {
                for (lane, &start) in starts(access, &run).iter().enumerate() {
                    let mut sum = form.offset.wrapping_add(form.lane(lane as u32));
                    for term in form.all_terms() {
                        let (ty, lanes) = (func.ty(term.value), &run[&term.value]);
                        let bits = lanes[lane % lanes.len()];
                        let number = if term.reading.extension() == Op::ExtS { ty.signed(bits) } else { bits as i64 };
                        sum = sum.wrapping_add(number.wrapping_mul(term.factor));
                    }
                    assert_eq!(sum as u64, start, "seed {seed}: {form:?} of {} in\n{}", access.inst, func.to_clif());
                }
            }
        }
        let touched = |access: &Access| -> BTreeSet<u64> {
            starts(access, &run).into_iter().flat_map(|start| start..start + access.size(&func) as u64).collect()
        };
        for (position, a) in accesses.iter().enumerate() {
            for b in &accesses[..position] {
                let (may_overlap, overlaps) =
                    (dependences.may_overlap(&func, &Effect::Access(*a), b), !touched(a).is_disjoint(&touched(b)));
                assert!(
                    may_overlap || !overlaps,
                    "seed {seed}: {} and {} overlap in\n{}",
                    a.inst,
                    b.inst,
                    func.to_clif()
                );
                let may_meet = dependences.aliases.may_meet(a.mem.origin, b.mem.origin);
                independent += usize::from(may_meet && !may_overlap);
                overlapping += usize::from(overlaps);
            }
        }
    }
    assert!(independent > 0 && overlapping > 0, "{independent} were independent, and {overlapping} overlapped");
}
