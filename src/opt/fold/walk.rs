//! One walk over a function in reverse postorder.
//!
//! A block is visited after all its predecessors but those that close a loop. So the walk knows which of its edges
//! can be taken, and skips it if none can. That is how an unrolled loop collapses in a single walk.

use super::branches_to_one_place;
use super::folder::Folder;
use crate::analysis::float_mode;
use crate::ir::{Block, Cfg, Edge, Func};
use crate::opt::{Context, blocks};
use cranelift_entity::SecondaryMap;

/// How control leaves a block.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Exit {
    /// The block does not run, or has not been visited.
    #[default]
    None,
    /// Its branch always takes this edge.
    Only(Edge),
    Any,
}

/// Says whether it decided a branch, and so changed the control flow.
pub(super) fn run(func: &mut Func, cfg: &Cfg, cx: &Context) -> bool {
    let epochs = if cx.calls.set_float_mode { float_mode::epochs(func, cfg) } else { SecondaryMap::new() };
    let mut folder = Folder::new(func, cfg, cx);
    let mut exits: SecondaryMap<Block, Exit> = SecondaryMap::new();
    exits.resize(folder.func.block_limit());
    let mut edges: Vec<Edge> = Vec::new();
    for &block in cfg.order() {
        let func = &*folder.func;
        let (mut is_entered_from_outside, mut all_edges_are_known) = (false, true);
        edges.clear();
        for &edge in cfg.preds(block) {
            let source = func.source(edge);
            let goes_back = cfg.position(block) <= cfg.position(source);
            let may_be_taken = match exits[source] {
                Exit::None => goes_back,
                Exit::Only(only) => only == edge,
                Exit::Any => true,
            };
            if may_be_taken {
                edges.push(edge);
                is_entered_from_outside |= !goes_back || !cfg.dominates(block, source);
                all_edges_are_known &= !goes_back;
            }
        }
        if block != func.entry() && !is_entered_from_outside {
            continue;
        }
        folder.enter(block, epochs[block]);
        if all_edges_are_known {
            blocks::remove_constant_params(folder.func, cfg, block, &edges);
            // A decided branch proves nothing: its two edges may be alike, whatever its condition is.
            if let [edge] = edges[..]
                && exits[folder.func.source(edge)] == Exit::Any
            {
                folder.learn_from(edge);
            }
        }
        let mut next = Some(folder.func.first_inst(block));
        while let Some(inst) = next {
            next = folder.func.next_inst(inst);
            folder.visit(inst);
        }
        folder.refine_edges(block);
        exits[block] = exit_of(folder.func, block);
    }
    let mut decided_any = false;
    for &block in cfg.order() {
        if let Exit::Only(edge) = exits[block] {
            blocks::take_edge(func, edge);
            decided_any = true;
        }
    }
    decided_any
}

fn exit_of(func: &Func, block: Block) -> Exit {
    let branch = func.terminator(block);
    let Some(condition) = func.branch_condition(branch) else { return Exit::Any };
    match func.constant_of(condition) {
        Some(bits) => Exit::Only(Edge::of_outcome(branch, bits != 0)),
        None if branches_to_one_place(func, block) => Exit::Only(Edge::of_outcome(branch, true)),
        None => Exit::Any,
    }
}
