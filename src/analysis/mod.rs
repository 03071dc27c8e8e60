//! Facts about a function. Nothing here changes one.
//!
//! | Question | Owner |
//! | --- | --- |
//! | Which object does a pointer point into? | [`origins`] |
//! | Which parameters of untyped code are meant as pointers? | [`pointers`] |
//! | Can accesses with these origins meet at all? | [`alias`] |
//! | Can these two instructions touch the same bytes? | [`dependence`] |
//! | Where in its object is an address? | [`bounds`] |
//! | What does a call read and write? | [`calls`] |
//! | What can an integer be? | [`range`], [`known_bits`] |
//! | How many low bits of an integer matter? | [`low_bits`] |
//! | How does a loop count? | [`counters`], [`trip_count`] |
//! | How do the lanes of an address lie? | [`lanes`] |
//! | Are the lanes of a value equal, or in fixed steps? | [`uniformity`] |
//! | Which lanes of a value matter? | [`demand`], [`lane_slots`] |
//! | Does one mask lie inside another? | [`masks`] |
//! | Which way does a branch go, on one path to it? | [`outcomes`] |
//! | How often does a block run? | [`frequency`] |
//! | Do two float operations run in the same mode? | [`float_mode`] |
//! | Can several rounds of a loop run as one wider gang? | [`gang`] |
//!
//! [`cache`] keeps those that several passes share, for as long as they hold.

pub(crate) mod alias;
pub(crate) mod bounds;
pub(crate) mod cache;
pub(crate) mod calls;
pub(crate) mod counters;
pub(crate) mod demand;
pub(crate) mod dependence;
pub(crate) mod float_mode;
pub(crate) mod frequency;
pub(crate) mod gang;
pub(crate) mod known_bits;
pub(crate) mod lane_slots;
pub(crate) mod lanes;
pub(crate) mod low_bits;
pub(crate) mod masks;
pub(crate) mod origins;
pub(crate) mod outcomes;
pub(crate) mod pointers;
pub(crate) mod range;
#[cfg(test)]
mod tests;
pub(crate) mod trip_count;
pub(crate) mod uniformity;

/// A round of an analysis takes a fact once round each loop. Variables that each take the next one's
/// value need a round apiece, so past this many an analysis gives up.
const MOST_ROUNDS: usize = 64;

/// Repeats a round for as long as it asks for another, and says whether that came to an end.
pub(crate) fn settles(mut round: impl FnMut() -> bool) -> bool {
    for _ in 0..MOST_ROUNDS {
        let needs_another = round();
        if !needs_another {
            return true;
        }
    }
    false
}
