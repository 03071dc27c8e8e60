//! Decides how a function and its callees run in lanes, before anything is built.

use super::flow::{self, Flow, Given, Shape};
use super::order::{Order, Step};
use super::sharing::Search;
use super::slots::Interleaved;
use crate::ir::{Cfg, Func, Inst, Loops, Module, Op, SourceLoc, Symbol, Value};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The most bytes that one function's slots may take for a whole gang.
const MOST_SLOT_BYTES: u64 = 1 << 20;
/// Past this many plans, a callee takes all its arguments as varying, so that it gets only one more.
const MOST_SPECIAL_PLANS: usize = 256;

/// Why a function must run for one row at a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Obstacle {
    pub(crate) loc: SourceLoc,
    /// Words that follow "as".
    pub(crate) reason: &'static str,
    /// Whether it is that rows share memory, which then holds for the callers too.
    pub(crate) is_sharing: bool,
}

/// How one function runs in lanes, for given shapes of its parameters.
pub(super) struct Plan {
    pub(super) symbol: Symbol,
    pub(super) func: Func,
    /// The parameter that is the row's number. A callee has none.
    pub(super) index: Option<Value>,
    pub(super) order: Order,
    pub(super) flow: Flow,
    pub(super) slots: Interleaved,
    pub(super) booleans: EntitySet<Value>,
    /// The instructions that run for one lane at a time, because rows share memory there.
    pub(super) serial: EntitySet<Inst>,
    /// For each call whose callee runs in lanes too, the position of that's plan.
    pub(super) callees: FxHashMap<Inst, usize>,
}

/// What a plan is made for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub(super) symbol: Symbol,
    pub(super) params: Vec<Shape>,
}

/// The plans of a kernel's function, which is the first, and of all that it calls.
/// Also gives the obstacles of the callees that stay scalar.
pub(super) fn with_callees(
    module: &Module,
    root: &Signature,
    lanes: u32,
) -> Result<(Vec<Plan>, Vec<Obstacle>), Obstacle> {
    let (mut plans, mut obstacles) = (vec![Plan::new(module, root, true, lanes)?], Vec::new());
    let mut known: FxHashMap<Signature, Option<usize>> = FxHashMap::default();
    let mut caller = 0;
    while caller < plans.len() {
        for (call, mut signature) in plans[caller].calls(module) {
            if plans.len() > MOST_SPECIAL_PLANS {
                signature.params.fill(Shape::Varying);
            }
            if !known.contains_key(&signature) {
                let position = match Plan::new(module, &signature, false, lanes) {
                    Ok(plan) => {
                        plans.push(plan);
                        Some(plans.len() - 1)
                    }
                    Err(obstacle) if obstacle.is_sharing => return Err(obstacle),
                    Err(obstacle) => {
                        obstacles.push(obstacle);
                        None
                    }
                };
                known.insert(signature.clone(), position);
            }
            plans[caller].callees.extend(known[&signature].map(|position| (call, position)));
        }
        caller += 1;
    }
    Ok((plans, obstacles))
}

impl Plan {
    fn new(module: &Module, signature: &Signature, is_root: bool, lanes: u32) -> Result<Self, Obstacle> {
        let Signature { symbol, ref params } = *signature;
        let func = module.function(symbol).expect("only a function has a plan").clone();
        let cfg = Cfg::new(&func);
        check_suits_lanes(&func, &cfg, lanes)?;
        let (order, loops) = (Order::new(&func, &cfg), Rc::new(Loops::new(&func, &cfg)));
        let index_position = params.iter().position(|&shape| is_root && shape == Shape::PerRow);
        let index = index_position.map(|position| func.params(func.entry())[position]);

        // What runs for each lane gives varying values, which may bring more accesses into conflict.
        let mut serial = EntitySet::new();
        loop {
            let slots = Interleaved::find(&func, cfg.order(), &serial);
            let given = Given { func: &func, order: &order, params, slots: &slots, serial: &serial };
            let flow = Flow::new(&given);
            let search = Search { given: &given, flow: &flow, loops: loops.clone(), index, runs_once: is_root, lanes };
            let mut has_grown = false;
            for inst in search.serial_insts()? {
                has_grown |= serial.insert(inst);
            }
            if !has_grown {
                let (booleans, callees) = (flow::find_booleans(&func, cfg.order()), FxHashMap::default());
                return Ok(Self { symbol, func, index, order, flow, slots, booleans, serial, callees });
            }
        }
    }

    /// The calls of the module's own functions that a whole gang makes at once.
    fn calls(&self, module: &Module) -> Vec<(Inst, Signature)> {
        let Self { func, order, flow, .. } = self;
        let mut calls = Vec::new();
        for &step in &order.steps {
            let Step::Block(block) = step else { continue };
            for inst in func.insts(block).filter(|&inst| !self.serial.contains(inst)) {
                if let Op::Call(symbol, _) = func.op(inst)
                    && module.function(symbol).is_some()
                {
                    let params = func.args(inst).iter().map(|&arg| flow.shape_at(func, order, arg, block)).collect();
                    calls.push((inst, Signature { symbol, params }));
                }
            }
        }
        calls
    }
}

fn check_suits_lanes(func: &Func, cfg: &Cfg, lanes: u32) -> Result<(), Obstacle> {
    let refuse = |inst: Inst, reason| Err(Obstacle { loc: func.loc(inst), reason, is_sharing: false });
    let mut slot_bytes = 0;
    for &block in cfg.order() {
        let has_vector = |values: &[Value]| values.iter().any(|&value| func.ty(value).is_vector());
        for inst in func.insts(block) {
            if has_vector(func.results(inst)) || has_vector(func.params(block)) {
                return refuse(func.terminator(block), "it has vectors of its own");
            }
            match func.op(inst) {
                Op::StackAddr(slot) => slot_bytes += u64::from(func.slot_size(slot).max(func.slot_align(slot).bytes())),
                Op::Alloca => return refuse(inst, "it takes stack memory as it runs"),
                _ => {}
            }
        }
        for edge in func.edges(block) {
            if cfg.goes_back(func, edge) && !cfg.dominates(func.target(edge), block) {
                return refuse(edge.branch, "this loop has more than one entry");
            }
        }
    }
    if slot_bytes * u64::from(lanes) > MOST_SLOT_BYTES {
        return refuse(func.terminator(func.entry()), "its slots would take more than 1 MiB for a gang");
    }
    Ok(())
}
