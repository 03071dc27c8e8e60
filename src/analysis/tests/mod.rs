//! Each analysis on small functions, and on random ones against the evaluator.

mod integers;
mod lanes;
mod loops;
mod memory;

use crate::ir::eval::{Evaluator, Lanes};
use crate::ir::{Builder, Conv, Definition, Func, Inline, Linkage, Module, Op, Type, Value, Values};
use rustc_hash::FxHashMap;

/// Builds a function with these parameters, which returns nothing. `build` must leave the builder in its last block.
fn function<T>(params: &[Type], build: impl FnOnce(&mut Builder, &[Value]) -> T) -> (Func, T) {
    let mut func = Func::new(Conv::Lanes, params, &[]);
    let entry = func.add_block();
    let params: Values = params.iter().map(|&ty| func.add_param(entry, ty)).collect();
    let mut b = func.at_end(entry);
    let built = build(&mut b, &params);
    b.effect(Op::Return, &[]);
    (func, built)
}

/// What some values are when a function returns. It is run without its accesses, so any address will do.
fn evaluate(func: &Func, values: &[Value], inputs: Vec<Lanes>) -> FxHashMap<Value, Lanes> {
    let mut func = func.clone();
    for inst in func.all_insts() {
        if func.op(inst) == Op::Return {
            func.before(inst).effect(Op::Return, values);
        }
        if func.op(inst) == Op::Return || func.access(inst).is_some() {
            func.remove(inst);
        }
    }
    let mut module = Module::default();
    let symbol = module.declare("tested", Linkage::Global);
    module.define(symbol, Definition::Function(Box::new(func), Inline::ByCost));
    let results = Evaluator::new(&module, true).unwrap().call(symbol, inputs).unwrap();
    values.iter().copied().zip(results).collect()
}

/// The parameters of a function of one block, and all that it computes.
fn pure_values(func: &Func) -> Vec<Value> {
    let computed = func.each_inst().filter(|&inst| func.op(inst).is_pure()).map(|inst| func.result(inst));
    func.params(func.entry()).iter().copied().chain(computed).collect()
}

fn pick<T: Copy>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}
