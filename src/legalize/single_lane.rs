//! Makes masked stores as scalar ones when just one lane is on, as it is in a loop over lanes or in code that serves
//! one query at a time. Where masked stores are slow, they take as long for one lane as for seven.
//!
//! ```text
//! masked_store v, p, m     =>     bits = mask_bits m;  brif bits & (bits - 1) == 0, block1, block2
//!                                 block1:  lane = ctz bits;  store v[lane], p + 4 * lane
//!                                 block2:  masked_store v, p, m
//! ```

use super::fork::Fork;
use crate::ir::types::{I32, I64};
use crate::ir::{Access, Func, Inst, IntCC, Machine, Op, TypeExt};

/// The test and its branch, which may be mispredicted, pay off only for this many stores.
const FEWEST_STORES: usize = 3;

/// `stores` have one mask, and stand together.
pub(super) fn add_path(func: &mut Func, machine: &Machine, stores: &[Inst]) {
    let accesses: Vec<Access> = stores.iter().filter_map(|&store| func.access(store)).collect();
    let can_pick_lane = |access: &Access| {
        let ty = func.ty(access.data);
        access.mem.some_active && ty.bytes() == machine.vector_bytes && machine.has(Op::Permute, ty, ty)
    };
    if accesses.len() < FEWEST_STORES || !accesses.iter().all(can_pick_lane) {
        return;
    }
    let (last, mask) = (stores[stores.len() - 1], accesses[0].mask.expect("the stores are masked"));
    let mut b = func.before(last);
    let bits = b.op(Op::MaskBits, I64, &[mask]);
    let below = b.with_constant(Op::Sub, bits, 1);
    let (others, none) = (b.binary(Op::And, bits, below), b.constant(I64, 0));
    let is_alone = b.icmp(IntCC::Equal, others, none);
    let fork = Fork::new(func, last, is_alone);

    let mut b = func.before(fork.if_true);
    let lane = b.unary(Op::Ctz, bits);
    let number = b.op(Op::Narrow, I32, &[lane]);
    let numbers = b.splat(b.ty(mask).with_lane(I32), number);
    for Access { mem, data, address, .. } in accesses {
        let ty = b.ty(data);
        let spread = b.op(Op::Permute, ty, &[data, numbers]);
        let (value, bytes) = (b.extract(spread, 0), b.with_constant(Op::Mul, lane, ty.lane_bytes().into()));
        let element = b.binary(Op::PtrAdd, address, bytes);
        b.effect(Op::Store(mem.plain()), &[value, element]);
    }
    stores.iter().for_each(|&store| func.move_before(store, fork.if_false));
}
