//! Rewrites wide CLIF into what the machine has. `docs/legalization.md` shows each pass at work.

pub(crate) mod alloca;
pub(crate) mod canonical_types;
pub(crate) mod coalesce;
pub(crate) mod expand;
mod fork;
mod lane_loop;
pub(crate) mod overlapping_loads;
mod prefix_store;
pub(crate) mod scalarize;
mod scratch;
mod shuffles;
mod single_lane;
pub(crate) mod split;
