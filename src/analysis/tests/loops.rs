//! Counters, trip counts, the float mode's epochs, and which rounds can run together.

use super::{evaluate, function, pick};
use crate::analysis::alias::Aliases;
use crate::analysis::counters::Counting;
use crate::analysis::dependence::Dependences;
use crate::analysis::float_mode::{self, Epoch};
use crate::analysis::gang::memory::{MOST_ROUNDS, Separation};
use crate::analysis::gang::{self, Rounds};
use crate::analysis::lanes::{Addressing, LaneAnalysis};
use crate::analysis::trip_count;
use crate::ir::types::{I8, I32, I32X4, I64};
use crate::ir::{Block, Builder, Cfg, Func, IntCC, Loops, Mem, Module, Op, Origin, Value, Values};
use crate::testing::seeds;
use fastrand::Rng;
use std::rc::Rc;

/// Builds a loop of one block, and goes on after it. `body` gives the condition to go round and the next values.
fn build_loop(
    b: &mut Builder,
    firsts: &[Value],
    body: impl FnOnce(&mut Builder, &[Value]) -> (Value, Vec<Value>),
) -> Block {
    let (header, exit) = (b.func.add_block(), b.func.add_block());
    let params: Values = firsts.iter().map(|&first| b.func.add_param(header, b.func.ty(first))).collect();
    b.jump(header, firsts);
    b.go_to_end(header);
    let (goes_round, nexts) = body(b, &params);
    b.brif(goes_round, (header, &nexts), (exit, &[]));
    b.go_to_end(exit);
    header
}

fn with_only_loop<T>(func: &Func, ask: impl FnOnce(&Cfg, &Counting) -> T) -> T {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    ask(&cfg, &Counting::new(func, &cfg, &loops, loops.all.keys().next().unwrap()))
}

#[test]
fn a_counter_has_a_step_that_the_loop_does_not_change() {
    let mut inside = Vec::new();
    let (func, (header, n)) = function(&[I32], |b, params| {
        let n = params[0];
        let header = build_loop(b, &[n, n], |b, variables| {
            let (i, sum) = (variables[0], variables[1]);
            inside = vec![b.binary(Op::Mul, n, n), b.binary(Op::Mul, i, n), b.binary(Op::Mul, i, i)];
            (i, vec![b.binary(Op::Add, i, n), b.binary(Op::Add, sum, i)])
        });
        (header, n)
    });
    with_only_loop(&func, |_, counting| {
        let steps = func.params(header).iter().map(|&param| counting.counter(&func, param).map(|counter| counter.step));
        assert_eq!(steps.collect::<Vec<_>>(), [Some(n), None]);
        let kinds =
            inside.iter().map(|&value| (counting.is_invariant(&func, value), counting.moves_steadily(&func, value)));
        assert_eq!(kinds.collect::<Vec<_>>(), [(true, false), (false, true), (false, false)]);
    });
}

#[test]
fn a_trip_count_is_what_the_evaluator_counts() {
    let mut counted = 0;
    for seed in seeds(500) {
        let mut random = Rng::with_seed(seed);
        let (func, header) = function(&[], |b, _| {
            let firsts = [b.constant(I8, random.u64(..)), b.constant(I32, 0)];
            build_loop(b, &firsts, |b, variables| {
                let op = pick(&mut random, &[Op::Add, Op::Sub, Op::Mul, Op::Shl, Op::ShrU, Op::ShrS]);
                let next = b.with_constant(op, variables[0], random.u64(1..12));
                let limit = b.constant(I8, random.u64(..));
                let goes_round =
                    b.icmp(pick(&mut random, IntCC::all()), pick(&mut random, &[variables[0], next]), limit);
                (goes_round, vec![next, b.with_constant(Op::Add, variables[1], 1)])
            })
        });
        if let Some(count) = with_only_loop(&func, |cfg, counting| trip_count::find(&func, cfg, counting, 300)) {
            let trips = func.params(header)[1];
            assert_eq!(
                evaluate(&func, &[trips], Vec::new())[&trips][0],
                count.trips as u64,
                "seed {seed}:\n{}",
                func.to_clif()
            );
            counted += usize::from(count.trips > 1);
        }
    }
    assert!(counted > 0, "no loop was counted");
}

#[test]
fn a_loop_that_changes_the_float_mode_begins_an_epoch() {
    let mut change = None;
    let (func, [quiet, changing]) = function(&[I32], |b, params| {
        let quiet = build_loop(b, &[], |_, _| (params[0], Vec::new()));
        let changing = build_loop(b, &[], |b, _| {
            change = Some(b.effect(Op::SetFloatMode, params));
            (params[0], Vec::new())
        });
        [quiet, changing]
    });
    let (epochs, last) = (float_mode::epochs(&func, &Cfg::new(&func)), func.blocks().last().unwrap());
    assert_eq!(
        [epochs[quiet], epochs[changing], epochs[last]],
        [Epoch::Entry, Epoch::Join(changing), Epoch::After(change.unwrap())]
    );
}

/// What keeps apart the rounds of `for (i ...; i += 4) to[i] = from[i + distance]`, and the two pointers.
fn separation_of_copy(distance: i32, is_in_place: bool) -> (Option<Separation>, (Value, Value)) {
    let (func, pointers) = function(&[I64, I64, I64], |b, params| {
        let (to, from) = (params[0], params[usize::from(!is_in_place)]);
        let [header, body, exit] = [(); 3].map(|()| b.func.add_block());
        let (zero, counter) = (b.constant(I64, 0), b.func.add_param(header, I64));
        b.jump(header, &[zero]);
        b.go_to_end(header);
        let has_more = b.icmp(IntCC::SignedLessThan, counter, params[2]);
        b.brif(has_more, (body, &[]), (exit, &[]));
        b.go_to_end(body);
        let bytes = b.with_constant(Op::Mul, counter, 4);
        let [to_element, from_element] = [to, from].map(|array| b.binary(Op::PtrAdd, array, bytes));
        let loaded =
            b.op(Op::Load(Mem { origin: Origin::Param(from), ..Mem::at(4 * distance) }), I32X4, &[from_element]);
        b.effect(Op::Store(Mem { origin: Origin::Param(to), ..Mem::at(0) }), &[loaded, to_element]);
        let next = b.with_constant(Op::Add, counter, 4);
        b.jump(header, &[next]);
        b.go_to_end(exit);
        (to, from)
    });
    let (cfg, module) = (Cfg::new(&func), Module::default());
    let loops = Rc::new(Loops::new(&func, &cfg));
    let rounds = Rounds::new(&func, Counting::new(&func, &cfg, &loops, loops.all.keys().next().unwrap())).unwrap();
    let (aliases, lanes) =
        (Rc::new(Aliases::new(&func, &cfg, &module)), LaneAnalysis::new(loops.clone(), Addressing::Bits32));
    let verdict = gang::judge(&func, &cfg, &rounds, &mut Dependences { aliases, lanes }, false);
    (verdict.ok().map(|proof| proof.separation), pointers)
}

#[test]
fn rounds_run_together_while_they_share_no_bytes() {
    let summary = |distance, is_in_place| {
        separation_of_copy(distance, is_in_place).0.map(|it| (it.most_rounds, it.must_differ.len()))
    };
    assert_eq!(summary(0, true), Some((MOST_ROUNDS, 0)));
    assert_eq!(summary(0, false), Some((MOST_ROUNDS, 0)));
    assert_eq!(summary(-1, true), None);
    assert_eq!(summary(-12, true), Some((3, 0)));
    let (separation, pointers) = separation_of_copy(-1, false);
    assert_eq!(separation.unwrap().must_differ, [pointers]);
}
