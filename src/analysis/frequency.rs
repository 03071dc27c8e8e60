//! A guess at how often each block runs, for one run of the function.
//!
//! A branch goes each way equally often, unless one way is cold or leaves a loop. A loop runs eight times.

use crate::ir::{Block, Cfg, Edge, Func, Loops};
use cranelift_entity::SecondaryMap;

const TRIPS: f32 = 8.0;
/// How much less often an edge is taken if it leads to a cold block.
const COLD: f32 = 1.0 / 32.0;
/// Deeper loops count as this deep, and no block is rarer than `LEAST`, so that sums of guesses stay finite and apart.
const MOST_DEPTH: u32 = 12;
const LEAST: f32 = 1e-6;

pub(crate) fn estimate(func: &Func, cfg: &Cfg, loops: &Loops) -> SecondaryMap<Block, f32> {
    // First as if each loop ran once.
    let mut shares: SecondaryMap<Block, f32> = SecondaryMap::new();
    shares[func.entry()] = 1.0;
    for &block in cfg.order() {
        let leaves_loop = |edge: Edge| loops.depth(func.target(edge)) < loops.depth(block);
        let odds = |edge: Edge| if func.is_cold(func.target(edge)) && !func.is_cold(block) { COLD } else { 1.0 };
        let forward = || func.edges(block).filter(|&edge| !cfg.goes_back(func, edge));
        let staying: f32 = forward().filter(|&edge| !leaves_loop(edge)).map(odds).sum();
        for edge in forward() {
            // Whatever enters a loop leaves it, and no trip is cut short for that.
            let part = if leaves_loop(edge) { odds(edge) } else { odds(edge) / staying };
            let target = func.target(edge);
            shares[target] = (shares[target] + shares[block] * part).clamp(LEAST, shares[cfg.dominator(target)]);
        }
    }
    for &block in cfg.order() {
        shares[block] *= TRIPS.powi(loops.depth(block).min(MOST_DEPTH) as i32);
    }
    shares
}
