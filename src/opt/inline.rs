//! Replaces calls with the callee's body. Callees are optimised first, so their sizes are final,
//! and a function that has grown by inlining is no longer small: no chain of calls can explode.
//!
//! ```text
//! v1 = call %square(v0)     =>     jump block1(v0)
//!                                  block1(v2):  jump block2(fmul v2, v2)
//!                                  block2(v1):
//! ```

use super::copy::Region;
use super::{Context, Goal, Policy, count_insts};
use crate::ir::{Cfg, Conv, Func, Inline, Inst, Linkage, Op, TypeExt};

/// In instructions. A callee this small costs no more than its call.
const TINY: usize = 24;
/// What a callee may have in a block that rarely runs, if the source asks for it to be inlined.
const SMALL: usize = 60;
/// What a callee may have if the source says nothing, if it asks, and if this is its only call.
const BY_COST: usize = 120;
const ASKED: usize = 1000;
const ONLY_CALL: usize = 3000;
/// A larger callee that asks is inlined too, if it has so few calls that its copies add up to no more than this.
const ALL_COPIES: usize = 6000;
/// Code is copied and simplified again each time that it is inlined. So that a long chain of calls takes linear time,
/// a callee that holds this many levels of inlining is called. The levels of tiny callees do not count.
const MOST_LEVELS: u32 = 48;
/// A caller this large takes only tiny callees.
const LARGEST_CALLER: usize = 20_000;
/// For bounds checks every call is inlined, until the caller is this large.
const LARGEST_CHECKED: usize = 100_000;
/// In bytes. Calls use the same stack in turn, but each inlined copy has its own slots. This is the most
/// that they may take beyond what the largest of them does.
const MOST_EXTRA_STACK: u64 = 256 << 10;

/// How an optimised function may be inlined.
pub(crate) struct Callee {
    region: Region,
    size: usize,
    /// How many functions lie inlined inside one another in it.
    levels: u32,
    /// The bytes of its slots.
    stack: u64,
    limits: Limits,
}

/// The sizes up to which a function is inlined at a call in a hot block, and at one in a cold block.
#[derive(Clone, Copy)]
struct Limits {
    hot: usize,
    cold: usize,
}

impl Callee {
    /// `references` counts the calls and the other uses of the function in its module.
    pub(crate) fn new(
        func: &Func,
        asked: Inline,
        linkage: Linkage,
        references: u32,
        levels: u32,
        policy: Policy,
    ) -> Self {
        let insts = func.all_insts();
        let mask = func.params(func.entry()).last().copied().filter(|&param| func.ty(param).is_mask());
        let uses_mask =
            || mask.is_some_and(|mask| insts.iter().any(|&inst| func.uses(inst).any(|value| value == mask)));
        let limits = match asked {
            // Its memory would last until the caller returns.
            _ if insts.iter().any(|&inst| func.op(inst) == Op::Alloca) => Limits { hot: 0, cold: 0 },
            _ if policy.goal == Goal::BoundsChecks => Limits { hot: LARGEST_CHECKED, cold: LARGEST_CHECKED },
            Inline::Never => Limits { hot: 0, cold: 0 },
            // As a rule this is an export's body, and a debugger then has one frame for it and its entry.
            Inline::Always if !policy.optimize && references == 1 && levels < MOST_LEVELS => {
                Limits { hot: ONLY_CALL, cold: ONLY_CALL }
            }
            Inline::Always if !policy.optimize => Limits { hot: SMALL, cold: SMALL },
            _ if !policy.optimize => Limits { hot: 0, cold: 0 },
            _ if levels >= MOST_LEVELS => Limits { hot: TINY, cold: TINY },
            _ if linkage == Linkage::Local && references == 1 => Limits { hot: ONLY_CALL, cold: ONLY_CALL },
            // It is compiled on its own anyway, and a copy would learn nothing from its caller's mask.
            _ if linkage != Linkage::Local && func.conv() == Conv::Lanes && !uses_mask() && has_loop(func) => {
                Limits { hot: TINY, cold: TINY }
            }
            _ if linkage != Linkage::Local && references == 1 && asked == Inline::Always => {
                Limits { hot: ONLY_CALL, cold: TINY }
            }
            Inline::Always => {
                Limits { hot: (ALL_COPIES / references.max(1) as usize).clamp(ASKED, ONLY_CALL), cold: SMALL }
            }
            Inline::ByCost => Limits { hot: BY_COST, cold: TINY },
        };
        let size = count_insts(func);
        let region = if size <= limits.hot { Region::new(func, Cfg::new(func).order()) } else { Region::default() };
        let slots = insts.iter().filter_map(|&inst| match func.op(inst) {
            Op::StackAddr(slot) => Some(u64::from(func.slot_size(slot))),
            _ => None,
        });
        let levels = if size <= TINY { 0 } else { levels };
        Self { region, size, levels, stack: slots.sum(), limits }
    }
}

fn has_loop(func: &Func) -> bool {
    let cfg = Cfg::new(func);
    cfg.order().iter().any(|&block| func.edges(block).any(|edge| cfg.goes_back(func, edge)))
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut total = count_insts(func);
    // The only call is not the only copy, if it may be in a `foreach` whose tail is still to be made.
    let largest = if func.each_inst().any(|inst| func.op(inst) == Op::WholeGang) { ASKED } else { ONLY_CALL };
    let mut changed = false;
    let (mut largest_stack, mut extra_stack) = (0, 0);
    // From the back, so that splitting a block moves each instruction once.
    for call in func.all_insts().into_iter().rev() {
        let Op::Call(symbol, _) = func.op(call) else { continue };
        let Some((body, callee)) = (cx.callees)(symbol).filter(|(body, _)| func.fits_call(call, body)) else {
            continue;
        };
        let limit = if func.runs_rarely(call) { callee.limits.cold } else { callee.limits.hot };
        let limit = limit.min(if total > LARGEST_CALLER { TINY } else { largest });
        let extra = extra_stack + callee.stack.min(largest_stack);
        let is_needed =
            cx.policy.goal == Goal::BoundsChecks && callee.size <= callee.limits.hot && total <= LARGEST_CHECKED;
        if is_needed || callee.size <= limit && extra <= MOST_EXTRA_STACK {
            inline(func, call, body, &callee.region);
            total += callee.size;
            cx.inlined_levels = cx.inlined_levels.max(callee.levels + 1);
            changed = true;
            (largest_stack, extra_stack) = (callee.stack.max(largest_stack), extra);
        }
    }
    changed
}

fn inline(func: &mut Func, call: Inst, callee: &Func, region: &Region) {
    let (args, loc, is_cold) = (func.args(call), func.loc(call), func.runs_rarely(call));
    let before = func.block_of(call).expect("the call is in a block");
    let after = func.split_block(call);
    let results: Vec<_> = callee.result_types().into_iter().map(|ty| func.add_param(after, ty)).collect();
    func.replace(call, &results);
    let mut unplaced = Vec::new();
    let copies = region.paste(func, Some((callee, loc)), |original, copy| {
        if callee.loc(original).is_default() {
            unplaced.push(copy);
        }
    });
    // Library code has no place of its own in the user's source.
    unplaced.into_iter().for_each(|inst| func.set_loc(inst, loc));
    func.at_end(before).jump(copies[&callee.entry()], &args);
    for block in callee.blocks().filter_map(|block| copies.get(&block).copied()) {
        let last = func.terminator(block);
        if func.op(last) == Op::Return {
            let returned = func.args(last);
            func.before(last).jump(after, &returned);
            func.remove(last);
        }
        if is_cold {
            func.set_cold(block);
        }
    }
}
