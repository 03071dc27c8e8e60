//! Moves work down to the block that needs it, and repeats a test beside each branch that uses it.
//!
//! Value numbering leaves one test for all its branches, and its result would then take a register.
//!
//! ```text
//! block0:  v1 = imul v0, 24;  v2 = icmp slt v0, n        block0:  brif (icmp slt v0, n), block1, block2
//!          brif v2, block1, block2                  =>   block1:  v1 = imul v0, 24;  call f(v1)
//! block1:  call f(v1)                                    block2:  brif (icmp slt v0, n), ...
//! block2:  brif v2, ...
//! ```

use super::Context;
use crate::ir::{Block, Cfg, Class, Func, Inst, Loops, Op, Value};
use cranelift_entity::SecondaryMap;

/// Where a value is used.
#[derive(Clone, Copy, Default)]
enum Users {
    #[default]
    None,
    /// All in this block.
    In(Block),
    Scattered,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    // Work that moves might come to run in another float mode.
    if cx.calls.set_float_mode || func.blocks().nth(1).is_none() {
        return false;
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    for &block in cfg.order() {
        repeat_test(func, &loops, block);
    }
    // From the back, so that all uses of a value have found their places before it does.
    let mut users: SecondaryMap<Value, Users> = func.dense_map();
    for &block in cfg.order().iter().rev() {
        let mut next = Some(func.terminator(block));
        while let Some(inst) = next {
            next = func.previous_inst(inst);
            let mut home = block;
            if func.op(inst).is_pure() && func.op(inst).class() != Class::Constant {
                match users[func.result(inst)] {
                    Users::None if block != func.entry() => {
                        func.remove(inst);
                        continue;
                    }
                    Users::In(user) if user != block && gains_by_moving(func, &cfg, &loops, inst, user) => {
                        func.move_before(inst, func.first_inst(user));
                        home = user;
                    }
                    _ => {}
                }
            }
            func.for_each_use(inst, |value| {
                users[value] = match users[value] {
                    Users::None => Users::In(home),
                    Users::In(only) if only == home => Users::In(home),
                    _ => Users::Scattered,
                };
            });
        }
    }
    true
}

/// A test inside a loop that does not change it is repeated only if that takes no more registers.
fn repeat_test(func: &mut Func, loops: &Loops, block: Block) {
    let branch = func.terminator(block);
    let Some(condition) = func.branch_condition(branch).filter(|&test| func.def_block(test) != block) else { return };
    let (op, args) = func.view(condition);
    let is_in_same_loop = loops.innermost(func.def_block(condition)) == loops.innermost(block);
    let leaves_loop = loops.depth(block) < loops.depth(func.def_block(condition));
    if matches!(op, Op::Icmp(_)) && (is_in_same_loop || leaves_loop || count_variables(func, &args) == 1) {
        let ty = func.ty(condition);
        let own = func.before(branch).op(op, ty, &args);
        func.set_args(branch, &[own]);
    }
}

/// It must run less often there, and its operands must not take more registers on the way than its result did.
fn gains_by_moving(func: &Func, cfg: &Cfg, loops: &Loops, inst: Inst, to: Block) -> bool {
    let from = func.block_of(inst).expect("the instruction is in a block");
    if func.is_constant(func.result(inst)) || loops.innermost(to) != loops.innermost(from) || !cfg.is_reducible() {
        return false;
    }
    let is_conditional = matches!(cfg.preds(to), [edge] if func.op(edge.branch) == Op::Brif);
    let is_rarer = func.is_cold(to) && !func.is_cold(from);
    let is_scalar = !func.ty(func.result(inst)).is_vector();
    let variables = count_variables(func, &func.args(inst));
    (is_conditional || is_rarer) && (variables == 1 || is_scalar && func.source(cfg.preds(to)[0]) == from)
}

fn count_variables(func: &Func, values: &[Value]) -> usize {
    values.iter().filter(|&&value| !func.is_constant(value)).count()
}
