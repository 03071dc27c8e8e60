//! Turns a gather or a scatter whose lanes are neighbours into one vector access, and one whose
//! lanes all read one address into a scalar load.
//!
//! ```text
//! v3 = gather(0, splat(a) + sextend(splat(i) + [0, 1, ...]) * 4, m)   =>   v3 = masked_load(a + i * 4, m)
//! ```
//!
//! A varying index into a short local array of varying values becomes a select for each element, so
//! that the array can stay in registers.

use super::Context;
use super::address_builder::AddressBuilder;
use crate::analysis::bounds::{self, Bounds};
use crate::analysis::lanes::{Linear, Term};
use crate::ir::{Access, Align, Func, IntCC, Loops, Mem, Op, TypeExt};

/// The longest array for which a compare and a blend an element beat a gather or a scatter.
const MOST_SELECTED: i64 = 6;
/// An element's number is then a small constant, which an index of 32 bits can be compared with.
const MOST_SELECTED_OFFSET: u64 = 1 << 20;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut indexed = func.all_insts();
    indexed.retain(|&inst| func.op(inst).is_indexed());
    if indexed.is_empty() {
        return false;
    }
    let (loops, mut lanes) = (cx.loops(func), cx.lanes(func));
    let mut changed = false;
    for inst in indexed {
        let access = func.access(inst).expect("a gather or a scatter is an access");
        let address = lanes.address(func, &access);
        if needs_no_index(func, &access, &address) {
            drop_index(func, &loops, &access, &address);
            changed = true;
        } else if let Some(array) = ShortArray::find(func, cx, &access, &address) {
            array.select_element(func, &access);
            changed = true;
        }
    }
    changed
}

/// Whether a gather or a scatter has its lanes side by side, or is a gather that is sure to read just one address.
pub(crate) fn needs_no_index(func: &Func, access: &Access, address: &Linear) -> bool {
    let ty = func.ty(access.data);
    let is_sure_to_read = access.is_read() && (access.mem.some_active || access.partial_mask(func).is_none());
    let is_uniform = is_sure_to_read && address.lanes.is_empty();
    let is_contiguous = address.has_lanes_in_steps(ty.lane_count(), ty.lane_bytes().into());
    (is_uniform || is_contiguous) && !address.has_varying_term(func)
}

/// Rewrites a gather or a scatter that [`needs_no_index`].
pub(crate) fn drop_index(func: &mut Func, loops: &Loops, access: &Access, address: &Linear) {
    let (ty, mask) = (func.ty(access.data), access.mask.expect("a gather or a scatter has a mask"));
    let mut b = func.before(access.inst);
    let base = AddressBuilder { b: &mut b, loops, mask: Some(mask) }.uniform(address);
    let mem = Mem { offset: base.offset, align: Align::BYTE, ..access.mem };
    let loaded = if access.is_write() {
        b.effect(Op::MaskedStore(mem), &[access.data, base.value, mask]);
        None
    } else if address.lanes.is_empty() {
        let scalar = b.op(Op::Load(mem.unmasked()), ty.lane_type(), &[base.value]);
        Some(b.splat(ty, scalar))
    } else {
        let merge = b.undef(ty);
        Some(b.op(Op::MaskedLoad(mem), ty, &[base.value, mask, merge]))
    };
    func.replace(access.inst, loaded.as_slice());
}

/// A local array of a few varying elements, with the index into it. The index's factor is an element's size.
struct ShortArray {
    bounds: Bounds,
    index: Term,
}

impl ShortArray {
    fn find(func: &Func, cx: &Context, access: &Access, address: &Linear) -> Option<Self> {
        let (bounds, address) = (bounds::of(func, cx.module, address)?, address.exact());
        let (index, ty) = (address.sole_varying_term(func)?, func.ty(access.data));
        let is_whole = |bytes: i64| bytes % i64::from(ty.bytes()) == 0;
        let holds_vectors = index.factor > 0
            && [index.factor, bounds.offset, bounds.size].into_iter().all(is_whole)
            && address.has_lanes_in_steps(ty.lane_count(), ty.lane_bytes().into());
        let is_local = matches!(func.op_of(bounds.object), Op::StackAddr(_));
        let index_tells_element = !bounds.has_uniform_term
            && bounds.offset.unsigned_abs() < MOST_SELECTED_OFFSET
            && func.ty(index.value).lane_bits() >= 32;
        let is_suitable = holds_vectors && is_local && index_tells_element;
        (is_suitable && bounds.size / index.factor <= MOST_SELECTED).then_some(Self { bounds, index })
    }

    /// Replaces a gather or a scatter with an access of each element, for the lanes whose index names it.
    fn select_element(&self, func: &mut Func, access: &Access) {
        let (Self { bounds, index }, ty) = (self, func.ty(access.data));
        let mask = access.mask.expect("a gather or a scatter has a mask");
        let mut b = func.before(access.inst);
        let mut loaded = access.is_read().then(|| b.undef(ty));
        for offset in (bounds.offset.rem_euclid(index.factor)..bounds.size).step_by(index.factor as usize) {
            let element = b.constant(b.ty(index.value), ((offset - bounds.offset) / index.factor) as u64);
            let (is_this, mem) = (b.icmp(IntCC::Equal, index.value, element), Mem::at(offset as i32));
            if let Some(loaded) = &mut loaded {
                let value = b.op(Op::Load(mem), ty, &[bounds.object]);
                *loaded = b.select(is_this, value, *loaded);
            } else {
                let mask = b.binary(Op::And, mask, is_this);
                b.effect(Op::MaskedStore(mem), &[access.data, bounds.object, mask]);
            }
        }
        func.replace(access.inst, loaded.as_slice());
    }
}

/// Sums each plain access's address anew, from the outermost loop's terms inwards. What a loop does not
/// change can then leave it, and neighbouring accesses share a register.
pub(crate) fn reassociate(func: &mut Func, cx: &mut Context) -> bool {
    let (loops, mut lanes) = (cx.loops(func), cx.lanes(func));
    let mut changed = false;
    for inst in func.all_insts() {
        let Some(access) = func.access(inst) else { continue };
        if access.index.is_some() || !matches!(func.op_of(access.address).wrapping(), Op::Add | Op::Sub) {
            continue;
        }
        let address = lanes.address(func, &access);
        let base = AddressBuilder { b: &mut func.before(inst), loops: &loops, mask: None }.uniform(&address);
        func.move_access(&access, base.value, base.offset);
        changed = true;
    }
    changed
}
