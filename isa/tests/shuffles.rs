//! Shuffles of two registers, with patterns of each kind that the planner tells apart.

use super::{Loaded, compile, module, settings, targets};
use crate::ir::types::{F32, F64, I8, I16, I32, I64};
use crate::ir::{ANY_LANE, Mem, Op, Type, TypeExt};
use crate::testing::{Random, seeds};

/// A random pattern of a random kind, in which some lanes may be undefined.
fn pattern(random: &mut Random, ty: Type) -> Vec<u16> {
    let mut below = |bound: u32| random.below(bound.into()) as u32;
    let (count, lanes_per_block) = (ty.lane_count(), 16 / ty.lane_bytes());
    let (kind, start, step) = (below(11), below(2 * count), below(5));
    let unit = 1 << below(count.ilog2());
    let choices: Vec<u32> = (0..count).map(|_| below(2 * count)).collect();
    let source_start = |choice: u32| choice / count * count;
    let pick = |lane: u32| {
        let choice = choices[lane as usize];
        let in_own_block =
            |choice| source_start(choice) + lane / lanes_per_block * lanes_per_block + choice % lanes_per_block;
        match kind {
            // Any lane of either source, and then of the first.
            0 => choice,
            1 => choice % count,
            // A blend.
            2 => source_start(choice) + lane,
            // Lanes that stay in their blocks, and then alike in each block.
            3 => in_own_block(choice),
            4 => in_own_block(choices[(lane % lanes_per_block) as usize]),
            // A stride.
            5 => start + lane * step,
            // An interleaving.
            6 => lane % 2 * count + start / (count / 2) * (count / 2) + lane / 2,
            // Whole units from anywhere.
            7 => choices[(lane / unit) as usize] / unit * unit + lane % unit,
            // A shift of each unit, with the second source shifted in.
            8 => (lane % unit + step) / unit * count + lane / unit * unit + (lane + step) % unit,
            // A widening, which is an extension if the second source is zeros.
            9 if lane.is_multiple_of(unit) => lane / unit,
            9 => count,
            // Each lane several times in a row.
            _ => start % count + lane / (step + 1),
        }
    };
    let undefined_quarters = [0, 0, 0, 1, 3][below(5) as usize];
    let defined_lanes = if below(4) == 0 { count / 2 } else { count };
    let mut pattern = Vec::new();
    for lane in 0..count {
        let is_undefined = below(4) < undefined_quarters || lane >= defined_lanes;
        pattern.push(if is_undefined { ANY_LANE } else { (pick(lane) % (2 * count)) as u16 });
    }
    pattern
}

#[test]
fn any_pattern_moves_the_right_bytes() {
    const AT_ONCE: usize = 12;

    for target in targets() {
        let sizes = [16, 32, 64].into_iter().filter(|&size| size <= target.machine().vector_bytes);
        let types = sizes.flat_map(|size| [I8, I16, I32, I64, F32, F64].map(|lane| lane.lanes(size / lane.bytes())));
        for (ty, seed) in types.flat_map(|ty| seeds(3).map(move |seed| (ty, seed))) {
            let mut random = Random::new(seed << 16 | u64::from(ty.bytes() << 8 | ty.lane_bits()));
            let (size, zeros) = (ty.bytes() as usize, seed % 3 == 2);
            let patterns = [(); AT_ONCE].map(|()| pattern(&mut random, ty));
            let module = module(|builder, pointer| {
                let [a, b] = [0, size].map(|at| builder.op(Op::Load(Mem::at(at as i32)), ty, &[pointer]));
                let b = if zeros { builder.constant(ty, 0) } else { b };
                for (index, pattern) in patterns.iter().enumerate() {
                    let shuffled = builder.shuffle(a, b, pattern);
                    builder.effect(Op::Store(Mem::at(((2 + index) * size) as i32)), &[shuffled, pointer]);
                }
            });
            let Some(loaded) = Loaded::new(compile(&module, &target, &settings(false)), &target) else { continue };
            let mut memory: Vec<u8> =
                (1..=(2 + AT_ONCE) * size).map(|at| if zeros && at > size { 0 } else { at as u8 }).collect();
            loaded.run(&mut memory);
            let lanes: Vec<&[u8]> = memory.chunks(ty.lane_bytes() as usize).collect();
            for (pattern, result) in patterns.iter().zip(lanes.chunks(ty.lane_count() as usize).skip(2)) {
                let right = pattern
                    .iter()
                    .zip(result)
                    .all(|(&from, &lane)| from == ANY_LANE || lane == lanes[usize::from(from)]);
                assert!(right, "{ty} {pattern:?} on {target} gave {result:?}\n{}", loaded.listing());
            }
        }
    }
}
