//! Facts about a function. Nothing here changes one.
//!
//! | Question | Owner |
//! | --- | --- |
//! | Which object does a pointer point into? | [`origins`] |
//! | Can accesses with these origins meet at all? | [`alias`] |
//! | Can these two accesses touch the same bytes? | [`dependence`] |
//! | How do the lanes of an address lie? | [`lanes`] |
//! | Where in its object is an address? | [`bounds`] |
//! | Does each lane keep to its own bytes of a slot? | [`lane_slots`] |
//! | Is a value the same on every trip of a loop? | [`invariance`] |
//! | What can an integer be? | [`range`] |
//! | Do two float operations run in the same mode? | [`float_mode`] |
//! | What does a call touch? | [`calls`] |
//! | Can a `foreach` tell which iterations share a gang? | [`gang`] |

pub(crate) mod alias;
pub(crate) mod bounds;
pub(crate) mod calls;
pub(crate) mod dependence;
pub(crate) mod float_mode;
pub(crate) mod gang;
pub(crate) mod invariance;
pub(crate) mod lane_slots;
pub(crate) mod lanes;
pub(crate) mod origins;
pub(crate) mod range;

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
