//! Edits control flow for the passes: drops unreachable blocks and needless parameters, gives a loop a
//! preheader, joins straight runs of blocks, and sends edges past blocks that only pass them on.

use super::count_uses;
use crate::ir::{Block, Cfg, Edge, Func, Loop, Loops, Op, Value, Values};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// Passing a block takes time in the square of its parameters.
const MOST_THREADED_PARAMS: usize = 64;

/// Removes the parameters that `keep` refuses, with their arguments. They are left detached.
pub(super) fn retain_params(func: &mut Func, cfg: &Cfg, block: Block, keep: impl Fn(Value) -> bool) {
    let params = func.detach_params(block);
    let are_kept: SmallVec<[bool; 16]> = params.iter().map(|&param| keep(param)).collect();
    for &edge in cfg.preds(block) {
        func.retain_edge_args(edge, &are_kept);
    }
    for (&param, &is_kept) in params.iter().zip(&are_kept) {
        if is_kept {
            func.attach_param(block, param);
        }
    }
}

/// Replaces each parameter that has one value on all of `edges` with that value.
#[inline]
pub(super) fn remove_constant_params(func: &mut Func, cfg: &Cfg, block: Block, edges: &[Edge]) -> bool {
    if func.params(block).is_empty() || edges.is_empty() {
        return false;
    }
    let mut constant: Vec<(Value, Value)> = Vec::new();
    for (position, &param) in func.params(block).iter().enumerate() {
        if let Some(value) = only_value(func, cfg, block, position, edges) {
            constant.push((param, value));
        }
    }
    if constant.is_empty() {
        return false;
    }
    constant.sort_unstable();
    retain_params(func, cfg, block, |param| constant.binary_search_by_key(&param, |&(param, _)| param).is_err());
    for (param, value) in constant {
        func.alias(param, value);
    }
    true
}

/// The one value that can stand for all that some edges pass to a block's parameter, if there is one.
#[inline]
fn only_value(func: &Func, cfg: &Cfg, block: Block, position: usize, edges: &[Edge]) -> Option<Value> {
    let param = func.params(block)[position];
    let (mut defined, mut undefined) = (None, None);
    for &edge in edges {
        let arg = func.edge_arg(edge, position);
        if arg == param {
            continue;
        }
        if func.op_of(arg) == Op::Undef {
            undefined.get_or_insert(arg);
        } else if *defined.get_or_insert(arg) != arg {
            return None;
        }
    }
    let Some(only) = defined else { return undefined };
    // A value can stand in for an undefined one only where it is in scope.
    let is_in_scope = || func.def_block(only) != block && cfg.dominates(func.def_block(only), block);
    (undefined.is_none() || is_in_scope()).then_some(only)
}

pub(super) fn remove_unreachable(func: &mut Func, cfg: &Cfg) {
    let unreachable: Vec<Block> = func.blocks().filter(|&block| !cfg.reaches(block)).collect();
    for block in unreachable {
        func.remove_block(block);
    }
}

/// Replaces a branch with a jump along one of its edges.
pub(super) fn take_edge(func: &mut Func, edge: Edge) {
    let (target, args) = (func.target(edge), func.edge_args(edge));
    func.before(edge.branch).jump(target, &args);
    func.remove(edge.branch);
}

/// A block that is the loop's only way in and does nothing else, made if need be.
pub(super) fn preheader(func: &mut Func, cfg: &Cfg, loops: &Loops, this: Loop) -> Block {
    let (header, (entries, _)) = (loops.all[this].header, loops.entries_and_latches(func, cfg, this));
    if let [edge] = entries[..]
        && func.op(edge.branch) == Op::Jump
        && loops.innermost(func.source(edge)) == loops.all[this].parent
    {
        return func.source(edge);
    }
    let block = func.add_block_after(func.source(entries[0]));
    if func.is_cold(header) {
        func.set_cold(block);
    }
    let params: Values = Values::from_slice(func.params(header))
        .into_iter()
        .map(|param| func.add_param(block, func.ty(param)))
        .collect();
    func.at_end(block).jump(header, &params);
    entries.into_iter().for_each(|edge| func.redirect(edge, block));
    block
}

/// Appends each block with one predecessor to the block that jumps to it. Leaves `cfg` stale if it did.
pub(super) fn join(func: &mut Func, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in cfg.order() {
        let &[edge] = cfg.preds(block) else { continue };
        if func.op(edge.branch) != Op::Jump {
            continue;
        }
        for (param, arg) in func.detach_params(block).into_iter().zip(func.edge_args(edge)) {
            func.alias(param, arg);
        }
        let earlier = func.source(edge);
        func.remove(edge.branch);
        func.move_rest(func.first_inst(block), earlier);
        func.remove_block(block);
        changed = true;
    }
    changed
}

/// Sends edges past blocks that hold only a jump, or only a branch that the edge decides.
/// Leaves `cfg` stale if it did.
pub(super) fn thread(func: &mut Func, cfg: &Cfg) -> bool {
    let mut threader = Threader { func, cfg, uses: None };
    let mut changed = false;
    // From the back, so that an edge passes a whole chain of such blocks at once.
    for &block in cfg.order()[1..].iter().rev() {
        if threader.can_be_passed(block) {
            for &edge in cfg.preds(block) {
                changed |= threader.send_past(block, edge);
            }
        }
    }
    changed
}

struct Threader<'a> {
    func: &'a mut Func,
    cfg: &'a Cfg,
    /// How often each value is used, once that has been needed.
    uses: Option<SecondaryMap<Value, u32>>,
}

impl Threader<'_> {
    /// Whether a block holds only a jump or a branch on one of its parameters, which nothing else uses.
    fn can_be_passed(&mut self, block: Block) -> bool {
        let (func, cfg) = (&*self.func, self.cfg);
        if func.first_inst(block) != func.terminator(block) || func.edges(block).next().is_none() {
            return false;
        }
        let (branch, params) = (func.terminator(block), func.params(block));
        let is_header = cfg.preds(block).iter().any(|&edge| cfg.goes_back(func, edge));
        let tests_something_else = func.branch_condition(branch).is_some_and(|condition| !params.contains(&condition));
        if is_header || tests_something_else || params.len() > MOST_THREADED_PARAMS {
            return false;
        }
        params.iter().all(|&param| {
            let uses_here = func.uses(branch).filter(|&value| value == param).count() as u32;
            self.uses.get_or_insert_with(|| count_uses(func))[param] == uses_here
        })
    }

    /// Sends an edge straight to where it would go on to from `block`, if that is known. Says whether it did.
    fn send_past(&mut self, block: Block, edge: Edge) -> bool {
        let (func, cfg) = (&*self.func, self.cfg);
        let (branch, old_args) = (func.terminator(block), func.edge_args(edge));
        let as_passed = |value: Value| match func.params(block).iter().position(|&param| param == value) {
            Some(position) => old_args[position],
            None => value,
        };
        let onward = match func.branch_condition(branch).map(as_passed) {
            None => Edge::of_jump(branch),
            // As in `a && b`, where a false `a` is the result.
            Some(condition) if func.branch_condition(edge.branch) == Some(condition) => {
                Edge::of_outcome(branch, edge.outcome())
            }
            Some(condition) => match func.constant_of(condition) {
                Some(bits) => Edge::of_outcome(branch, bits != 0),
                None => return false,
            },
        };
        // A loop keeps its one entry and its one latch.
        let target = func.target(onward);
        let closes_loop = cfg.position(target) <= cfg.position(block);
        let opens_loop = || cfg.preds(target).iter().any(|&edge| cfg.dominates(target, func.source(edge)));
        if cfg.preds(block).len() > 1 && (closes_loop || opens_loop()) {
            return false;
        }
        let new_args: Values = func.edge_args(onward).into_iter().map(as_passed).collect();
        if let Some(uses) = &mut self.uses {
            old_args.iter().for_each(|&arg| uses[arg] -= 1);
            new_args.iter().for_each(|&arg| uses[arg] += 1);
        }
        self.func.set_edge(edge, target, &new_args);
        // They now stand for only some of the ways to what follows.
        for position in 0..self.func.params(block).len() {
            self.func.lose_for_debugger(self.func.params(block)[position]);
        }
        true
    }
}
