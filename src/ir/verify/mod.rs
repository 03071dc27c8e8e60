//! Checks that a function is well formed: its blocks and edges, its types, and that definitions dominate uses.

mod typing;

pub(crate) use typing::{check_operation, check_type};

use super::{Block, Cfg, Class, Definition, Fault, Func, Inst, Module, Op, SourceLoc, Type, Value};
use cranelift_entity::SecondaryMap;

/// Which rules a function is held to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Wide,
    /// After `split`, masks may be integer vectors, and the two sides of a conversion may differ in lanes.
    Split,
}

pub(crate) fn check(func: &Func, module: &Module, form: Form) -> Result<(), Fault> {
    let at = |inst: Inst, problem: String| Fault {
        loc: func.loc(inst),
        message: format!("`{}` {problem}", func.op(inst).name()),
    };
    check_blocks(func).map_err(|message| Fault { loc: SourceLoc::default(), message })?;
    for block in func.blocks() {
        check_edges(func, block).map_err(|problem| at(func.terminator(block), problem))?;
    }
    let mut verifier = Verifier { func, module, form, cfg: Cfg::new(func), seen: SecondaryMap::new() };
    for block in func.blocks() {
        for inst in func.insts(block) {
            if verifier.cfg.reaches(block) {
                verifier.check_inst(block, inst).map_err(|problem| at(inst, problem))?;
            }
            verifier.seen[inst] = true;
        }
    }
    Ok(())
}

fn types_of(func: &Func, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| func.ty(value)).collect()
}

/// Types as a signature lists them.
fn list(types: &[Type]) -> String {
    format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

fn same(what: &str, given: &[Type], wanted: &[Type]) -> Result<(), String> {
    if given == wanted { Ok(()) } else { Err(format!("has {what} {}, where {} is needed", list(given), list(wanted))) }
}

fn check_blocks(func: &Func) -> Result<(), String> {
    let entry = func.blocks().next().ok_or("the function has no block")?;
    let declared = func.param_types();
    same("parameters", &types_of(func, func.params(entry)), &declared).map_err(|e| format!("the entry block {e}"))?;
    for block in func.blocks() {
        let mut ends = func.insts(block).rev().map(|inst| func.op(inst).class() == Class::Terminator);
        if ends.next() != Some(true) || ends.any(|ends| ends) {
            return Err(format!("{block} must have one terminator, at its end"));
        }
        func.params(block).iter().try_for_each(|&param| check_type(func.ty(param)))?;
    }
    Ok(())
}

fn check_edges(func: &Func, block: Block) -> Result<(), String> {
    for edge in func.edges(block) {
        let target = func.target(edge);
        if !func.has_block(target) || target == func.entry() {
            return Err(format!("leads to {target}, which is the entry or is not in the function"));
        }
    }
    Ok(())
}

struct Verifier<'a> {
    func: &'a Func,
    module: &'a Module,
    form: Form,
    cfg: Cfg,
    /// The instructions that come earlier in the layout.
    seen: SecondaryMap<Inst, bool>,
}

impl Verifier<'_> {
    fn check_inst(&self, block: Block, inst: Inst) -> Result<(), String> {
        let func = self.func;
        func.uses(inst).try_for_each(|value| self.check_use(block, value))?;
        for edge in func.edges(block).filter(|edge| edge.branch == inst) {
            let wanted = types_of(func, func.params(func.target(edge)));
            same("the block arguments", &types_of(func, &func.edge_args(edge)), &wanted)?;
        }
        let (op, args, results) = (func.op(inst), types_of(func, &func.args(inst)), types_of(func, func.results(inst)));
        check_operation(func, op, &results, &args, self.form)?;
        match op {
            Op::Return => same("the values", &args, &func.result_types()),
            Op::Call(symbol, _) | Op::SymbolAddr(symbol) => match (&self.module.symbols[symbol].definition, op) {
                (Definition::Dropped, _) => Err(format!("names `{}`, which is gone", self.module.symbols[symbol].name)),
                (Definition::Data(_), Op::Call(..)) => Err("names a variable".into()),
                (Definition::Function(callee, _), Op::Call(_, conv)) if conv != callee.conv() => {
                    Err("uses another calling convention than its callee".into())
                }
                // `split` changes signatures one function at a time.
                (Definition::Function(callee, _), Op::Call(..)) if self.form == Form::Wide => {
                    let params = callee.param_types();
                    same("the arguments", &args, &params).and(same("the results", &results, &callee.result_types()))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn check_use(&self, block: Block, value: Value) -> Result<(), String> {
        let func = self.func;
        let home = match func.def(value) {
            Some(inst) => func.block_of(inst).filter(|&home| home != block || self.seen[inst]),
            None => func.as_param(value).map(|(home, _)| home),
        };
        match home {
            Some(home) if self.cfg.reaches(home) && self.cfg.dominates(home, block) => Ok(()),
            _ => Err(format!("in {block} uses {value}, whose definition does not dominate it")),
        }
    }
}
