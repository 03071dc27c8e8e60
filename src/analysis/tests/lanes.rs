//! Uniformity, masks and demanded lanes.

use super::{evaluate, function, pick, pure_values};
use crate::analysis::demand::Demands;
use crate::analysis::masks::{self, LaneSet, MaskTree, WhenOff};
use crate::analysis::uniformity::{self, Form};
use crate::ir::eval::Lanes;
use crate::ir::types::{I32, I32X4, I64};
use crate::ir::{Cfg, IntCC, Mem, Op, Value, mask_type};
use crate::testing::{edge_value, seeds};
use fastrand::Rng;

#[test]
fn lanes_that_are_called_uniform_or_stepped_are() {
    let mut stepped = 0;
    for seed in seeds(300) {
        let mut random = Rng::with_seed(seed);
        let (func, ()) = function(&[I32, I32X4], |b, params| {
            let steps = b.func.constant_vector(I32X4, &[random.u64(..3), 1, 5, random.u64(..)]);
            let mut values = vec![b.splat(I32X4, params[0]), b.constant(I32X4, 3), steps, params[1]];
            for _ in 0..8 {
                let op = pick(&mut random, &[Op::Add, Op::AddNsw, Op::Sub, Op::Mul]);
                values.push(b.binary(op, pick(&mut random, &values), pick(&mut random, &values)));
            }
        });
        let forms = uniformity::find(&func, &Cfg::new(&func)).unwrap();
        let inputs = [1, 4].map(|count| (0..count).map(|_| edge_value(&mut random, I32)).collect());
        for (value, lanes) in evaluate(&func, &pure_values(&func), inputs.into()) {
            let steps: Vec<u64> = lanes.iter().map(|lane| lane.wrapping_sub(lanes[0]) & 0xffff_ffff).collect();
            match &forms[value] {
                Form::Uniform => assert_eq!(steps, [0; 4], "seed {seed}: {value}"),
                Form::Stepped { lanes, .. } => assert_eq!(steps, lanes[..], "seed {seed}: {value}"),
                Form::Any | Form::Varying => continue,
            }
            stepped += usize::from(steps != [0; 4] && !func.is_constant(value));
        }
    }
    assert!(stepped > 0, "nothing was found to be stepped");
}

#[test]
fn what_is_said_of_masks_holds_in_every_lane() {
    let (mut nested, mut simpler) = (0, 0);
    for seed in seeds(300) {
        let mut random = Rng::with_seed(seed);
        let (func, (all_masks, data)) = function(&[I32X4; 3], |b, params| {
            let mut masks =
                vec![b.icmp(IntCC::SignedLessThan, params[0], params[1]), b.icmp(IntCC::Equal, params[1], params[2])];
            let mut data = vec![params[0], params[2], b.binary(Op::MinS, params[0], params[1])];
            for _ in 0..6 {
                let op = pick(&mut random, &[Op::And, Op::AndNot, Op::Or, Op::Xor]);
                masks.push(b.binary(op, pick(&mut random, &masks), pick(&mut random, &masks)));
                data.push(b.select(pick(&mut random, &masks), pick(&mut random, &data), pick(&mut random, &data)));
            }
            (masks, data)
        });
        let inputs = (0..3).map(|_| (0..4).map(|_| random.u64(..3)).collect::<Lanes>()).collect();
        let (run, cfg) = (evaluate(&func, &pure_values(&func), inputs), Cfg::new(&func));
        let tree = MaskTree::new(&func, &cfg).unwrap();
        for &outer in &all_masks {
            let lanes_off = || (0..4).filter(|&lane| run[&outer][lane] == 0);
            for &inner in &all_masks {
                let is_inside = masks::is_directly_inside(&func, inner, outer)
                    || masks::is_inside(&func, inner, outer)
                    || tree.is_inside(tree.lanes_of(inner), outer);
                assert!(
                    !is_inside || lanes_off().all(|lane| run[&inner][lane] == 0),
                    "seed {seed}: {inner} in {outer}"
                );
                nested += usize::from(is_inside && inner != outer);
            }
            for &value in all_masks.iter().chain(&data) {
                let found = masks::when_off(&func, value, outer);
                let expected = |lane: usize| match found {
                    WhenOff::Equals(other) => run[&other][lane],
                    WhenOff::Empty => 0,
                    WhenOff::Full => 1,
                };
                assert!(
                    lanes_off().all(|lane| run[&value][lane] == expected(lane)),
                    "seed {seed}: {value} without {outer}"
                );
                simpler += usize::from(found != WhenOff::Equals(value) && value != outer);
            }
        }
    }
    assert!(nested > 0 && simpler > 0, "{nested} were nested, and {simpler} simpler");
}

#[test]
fn a_value_is_demanded_only_under_the_masks_that_use_it() {
    let (func, (mask, values)) = function(&[mask_type(4), mask_type(4), I32X4, I64], |b, params| {
        let &[mask, condition, x, address] = params else { unreachable!() };
        let inner = b.binary(Op::And, mask, condition);
        let values @ [stored, hidden, reduced]: [Value; 3] = [Op::Neg, Op::Abs, Op::Not].map(|op| b.unary(op, x));
        let blended = b.select(mask, stored, hidden);
        b.effect(Op::MaskedStore(Mem::default()), &[blended, address, inner]);
        b.op(Op::Extract(0), I32, &[reduced]);
        (inner, values)
    });
    let cfg = Cfg::new(&func);
    let demands = Demands::new(&func, &cfg, None).unwrap();
    assert_eq!(values.map(|value| demands.of(value)), [LaneSet::Inside(mask), LaneSet::None, LaneSet::All]);
}
