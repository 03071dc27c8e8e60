//! The lists of lanes that a function's shuffles take.

use super::Pattern;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Equal lists have one [`Pattern`], so equal shuffles are equal operations.
#[derive(Clone, Default)]
pub(crate) struct Patterns {
    lanes: PrimaryMap<Pattern, Arc<[u16]>>,
    by_lanes: FxHashMap<Arc<[u16]>, Pattern>,
}

impl Patterns {
    pub(crate) fn intern(&mut self, lanes: &[u16]) -> Pattern {
        if let Some(&known) = self.by_lanes.get(lanes) {
            return known;
        }
        let shared: Arc<[u16]> = lanes.into();
        let pattern = self.lanes.push(shared.clone());
        self.by_lanes.insert(shared, pattern);
        pattern
    }

    pub(super) fn get(&self, pattern: Pattern) -> &[u16] {
        &self.lanes[pattern]
    }
}
