//! Keeps in registers what a loop has at fixed addresses, even if it also writes through other pointers.
//!
//! A *cell* is some bytes at an address that the loop does not change, such as `stream->count`. It is loaded once,
//! before the loop, and each of its stores gives it a new value. Only the loop's other writes can make the register
//! wrong. Where one of those might hit a cell, it is tested:
//!
//! - **Before the loop**, if all that it can write is known there. A copy of the loop runs if the test fails.
//! - **Each time** otherwise. If it is about to hit a cell, memory is brought up to date, and then read again.
//!
//! A cell's stores stay where they are, unless every trip makes one and no other read can see it. Then one store is
//! made when the loop ends.
//!
//! ```text
//! loop:  n = load s+8;  store (n + 1), s+8      =>     brif (to[0..end] misses s+8), loop(load s+8), copy
//!        store x, to + 4 * i                           loop(n):  store x, to + 4 * i
//!                                                      exit:     store (n + 1), s+8
//! ```

mod cells;
mod guards;
mod variables;

use super::blocks::preheader;
use super::copy::Region;
use super::duplicate::Duplication;
use super::{Context, count_insts};
use crate::analysis::counters::Counting;
use crate::ir::{Block, Cfg, Edge, Func, Inst, Loop, Loops};
use cells::{Plan, Watched};
use cranelift_entity::EntitySet;
use guards::Preheader;
use variables::{LoopCells, Variables};

/// In instructions. A longer loop has no registers to spare, and hides a load's latency.
const LARGEST_LOOP: usize = 200;
const LARGEST_FUNCTION: usize = 40_000;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let plans = plan_loops(func, cx, &cfg, &loops);
    if plans.is_empty() {
        return false;
    }
    // One loop's exit may be another's entry, so all get their preheaders before any branch is replaced.
    let preheaders: Vec<Block> = plans.iter().map(|(this, _)| preheader(func, &cfg, &loops, *this)).collect();
    let mut first_loads: Vec<Vec<Inst>> = Vec::new();
    let mut fallbacks = Vec::new();
    for ((this, plan), block) in plans.iter().zip(preheaders) {
        let entry = Edge::of_jump(func.terminator(block));
        let (header, args) = (func.target(entry), func.edge_args(entry));
        let mut before = Preheader::new(func.before(entry.branch), &loops, *this, cx.machine.page_bytes);
        first_loads.push(before.load_cells(plan));
        if let Some(is_safe) = before.test(plan, &args) {
            let branch = func.before(entry.branch).brif(is_safe, (header, &args), (header, &args));
            func.remove(entry.branch);
            fallbacks.push(Fallback {
                this: *this,
                edge: Edge::of_outcome(branch, false),
                is_cold: !plan.may_well_fail,
            });
        }
    }
    add_copies(func, &loops, &fallbacks);

    let mut variables = Variables::default();
    for ((this, plan), loads) in plans.iter().zip(first_loads) {
        let cells = variables.add(func, plan, &loads);
        store_on_exits(func, &loops, *this, &cells, &mut variables);
        for write in &plan.watched {
            watch(func, write, &cells, &mut variables);
        }
    }
    variables.promote(func);
    true
}

/// No two of the loops share a block, and inner loops have the first choice.
fn plan_loops(func: &Func, cx: &mut Context, cfg: &Cfg, loops: &Loops) -> Vec<(Loop, Plan)> {
    let mut plans = Vec::new();
    if loops.all.is_empty() || count_insts(func) > LARGEST_FUNCTION {
        return plans;
    }
    let mut dependences = cx.dependences(func);
    let mut taken: EntitySet<Block> = EntitySet::new();
    for (this, data) in &loops.all {
        let is_taken = data.blocks.iter().any(|&block| taken.contains(block));
        if is_taken || func.is_cold(data.header) || loops.size(func, this) > LARGEST_LOOP {
            continue;
        }
        if let Some(plan) = cells::plan(func, cx, cfg, &Counting::new(func, cfg, loops, this), &mut dependences) {
            taken.extend(data.blocks.iter().copied());
            plans.push((this, plan));
        }
    }
    plans
}

/// The edge that a loop's tests take when they fail.
struct Fallback {
    this: Loop,
    edge: Edge,
    is_cold: bool,
}

/// Sends each edge to a copy of its loop. The copies keep their loads, since no variable stands for those.
fn add_copies(func: &mut Func, loops: &Loops, fallbacks: &[Fallback]) {
    if fallbacks.is_empty() {
        return;
    }
    let parts = fallbacks.iter().map(|fallback| &loops.all[fallback.this].blocks[..]);
    let mut duplication = Duplication::start(func, &Cfg::new(func), parts);
    for &Fallback { this, edge, is_cold } in fallbacks {
        let data = &loops.all[this];
        let copy = duplication.paste(func, &Region::new(func, &data.blocks));
        data.blocks.iter().filter(|_| is_cold).for_each(|block| func.set_cold(copy[block]));
        func.redirect(edge, copy[&data.header]);
    }
    duplication.finish(func);
}

fn store_on_exits(func: &mut Func, loops: &Loops, this: Loop, cells: &LoopCells, variables: &mut Variables) {
    if !cells.plan.cells.iter().any(|cell| cell.is_stored_late) {
        return;
    }
    for &block in &loops.all[this].blocks {
        func.hide_memory_between(func.first_inst(block), func.terminator(block));
        for exit in func.edges(block) {
            let (target, args) = (func.target(exit), func.edge_args(exit));
            if !loops.contains(this, target) {
                let on_the_way = func.add_block_like(block);
                let jump = func.at_end(on_the_way).jump(target, &args);
                variables.store_all(&mut func.before(jump), cells);
                func.set_edge(exit, on_the_way, &[]);
            }
        }
    }
}

/// Gives a write a cold twin, for when it hits a cell.
fn watch(func: &mut Func, watched: &Watched, cells: &LoopCells, variables: &mut Variables) {
    let write = func.access(watched.inst).expect("a write is an access");
    let (args, loc) = (func.args(write.inst), func.loc(write.inst));
    let before = func.block_of(write.inst).expect("the write is in a block");
    let next = func.next_inst(write.inst).expect("a block ends in a terminator");
    let (after, if_missing) = (func.split_block(next), func.split_block(write.inst));
    let if_hitting = func.add_block_after(if_missing);
    func.set_cold(if_hitting);
    func.at_end(if_missing).jump(after, &[]);

    let mut b = func.at_end(before);
    b.loc = loc;
    let misses = guards::write_misses(&mut b, &write, watched.spans.iter().map(|&span| cells.span(span)));
    b.brif(misses, (if_missing, &[]), (if_hitting, &[]));
    b.go_to_end(if_hitting);
    variables.store_all(&mut b, cells);
    b.effect(write.op, &args);
    variables.load_all(&mut b, cells);
    b.jump(after, &[]);
}
