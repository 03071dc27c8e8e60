//! What the randomised tests share.

#[path = "../../tests/shared/seeds.rs"]
mod seeds;

pub(crate) use seeds::seeds;

use crate::ir::semantics::from_f64;
use crate::ir::{Machine, Type, TypeExt};
use crate::isa::Target;
use region::Protection;

/// A seeded generator, with the draws that the tests make.
pub(crate) struct Random(fastrand::Rng);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.0.u64(..bound)
    }

    /// True once in `times`.
    pub(crate) fn chance(&mut self, times: u64) -> bool {
        self.below(times) == 0
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}

/// Whole pages with an inaccessible one on each side.
pub(crate) struct GuardedPages(region::Allocation);

impl GuardedPages {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let mut pages = Self(region::alloc(bytes.len() + 2 * region::page::size(), Protection::NONE).unwrap());
        // SAFETY: the range is inside the allocation, which nothing else uses.
        unsafe {
            region::protect(pages.as_mut_ptr(), bytes.len(), Protection::READ_WRITE).unwrap();
            pages.as_mut_ptr().copy_from(bytes.as_ptr(), bytes.len());
        }
        pages
    }

    pub(crate) fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr::<u8>().wrapping_add(region::page::size())
    }

    pub(crate) fn contents(&mut self) -> Vec<u8> {
        // SAFETY: all but the two guards is readable.
        unsafe { std::slice::from_raw_parts(self.as_mut_ptr(), self.0.len() - 2 * region::page::size()) }.to_vec()
    }
}

/// The machines of an old, a middle and a new instruction set.
pub(crate) fn machines() -> [Machine; 3] {
    ["sse2-i32x4", "avx2-i32x8", "avx512skx-x16"].map(|name| Target::parse(name).unwrap().machine())
}

/// The bits of one lane: as a rule a small number, or one at which arithmetic changes its ways.
pub(crate) fn edge_value(random: &mut fastrand::Rng, ty: Type) -> u64 {
    if ty.has_float_lanes() {
        let sizes = [0.0, 0.3, 0.5, 1.0, 1.0, 2.0, 3.0, 1e10, f64::INFINITY, f64::NAN, random.f64()];
        let size = sizes[random.usize(..sizes.len())];
        return from_f64(ty, if random.bool() { size } else { -size });
    }
    let power = 1u64 << random.u32(..ty.lane_bits().min(64));
    let sign = ty.lane_ones() / 2 + 1;
    let choices = [0, 1, u64::MAX, random.u64(..9), random.u64(..70), power, power - 1, sign, sign - 1, random.u64(..)];
    choices[random.usize(..choices.len())] & ty.lane_ones()
}
