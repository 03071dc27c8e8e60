//! Counters, trip counts, the float mode's epochs, and what a `foreach` can observe.

use super::{evaluate, function, pick};
use crate::analysis::calls::Calls;
use crate::analysis::counters::Counting;
use crate::analysis::float_mode::{self, Epoch};
use crate::analysis::gang::{self, Verdict};
use crate::analysis::lanes::Addressing;
use crate::analysis::trip_count;
use crate::ir::types::{I8, I32, I32X4, I64};
use crate::ir::{Block, Builder, Cfg, Func, IntCC, Loops, Mem, Module, Op, Origin, Value, Values};
use crate::testing::seeds;
use fastrand::Rng;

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

/// The verdict on `foreach (i ...) to[i] = from[i + distance]`, and the two pointers.
fn verdict_on_copy(distance: i32, is_in_place: bool) -> (Verdict, (Value, Value)) {
    let (func, pointers) = function(&[I64, I64], |b, params| {
        let (to, from) = (params[0], params[usize::from(!is_in_place)]);
        let (zero, yes) = (b.constant(I64, 0), b.constant(I8, 1));
        build_loop(b, &[zero], |b, variables| {
            b.op(Op::WholeGang, I8, &[yes, yes]);
            let bytes = b.with_constant(Op::Mul, variables[0], 4);
            let [to_element, from_element] = [to, from].map(|array| b.binary(Op::PtrAdd, array, bytes));
            let loaded =
                b.op(Op::Load(Mem { origin: Origin::Param(from), ..Mem::at(4 * distance) }), I32X4, &[from_element]);
            b.effect(Op::Store(Mem { origin: Origin::Param(to), ..Mem::at(0) }), &[loaded, to_element]);
            (yes, vec![b.with_constant(Op::Add, variables[0], 4)])
        });
        (to, from)
    });
    (gang::judge(&func, &Module::default(), Addressing::Bits32, &Calls::default()), pointers)
}

#[test]
fn a_foreach_is_blind_while_its_iterations_share_no_bytes() {
    assert_eq!(verdict_on_copy(0, true).0, Verdict::Blind(Vec::new()));
    assert_eq!(verdict_on_copy(0, false).0, Verdict::Blind(Vec::new()));
    assert_eq!(verdict_on_copy(-1, true).0, Verdict::Observes);
    let (verdict, pointers) = verdict_on_copy(-1, false);
    assert_eq!(verdict, Verdict::Blind(vec![pointers]));
}
