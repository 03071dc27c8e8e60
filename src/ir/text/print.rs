//! Prints functions and modules.

use super::attributes;
use crate::ir::export::signature;
use crate::ir::names::{escape, spell};
use crate::ir::types::{F32, F64};
use crate::ir::{Conv, Func, Inst, Module, Op, TypeExt, Value};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{Function, Opcode};
use cranelift_codegen::write::{write_block_header, write_operands};
use rustc_hash::FxHashMap;
use std::fmt::{self, Write};

pub(crate) fn print_module(module: &Module) -> String {
    let items = module.symbols.iter().filter_map(|(symbol, decl)| {
        let body = module.function(symbol).map(|func| print_function(func, &decl.name, module));
        attributes::print(module, symbol).into_iter().chain(body).reduce(|line, body| line + &body)
    });
    let contract = module.may_contract.then(|| format!("{}\n", attributes::CONTRACT));
    contract.into_iter().chain(items).collect::<Vec<_>>().join("\n")
}

fn print_function(func: &Func, name: &str, module: &Module) -> String {
    let clif = func.to_clif();
    let mut printer =
        Printer { func, clif, module, preamble: String::new(), body: String::new(), entities: FxHashMap::default() };
    printer.blocks().expect("writing to a string succeeds");
    let body = if printer.preamble.is_empty() { printer.body.trim_start() } else { &printer.body };
    format!("function %{}{} {{\n{}{body}}}\n", escape(name), printer.clif.signature, printer.preamble)
}

struct Printer<'a> {
    func: &'a Func,
    clif: Function,
    module: &'a Module,
    preamble: String,
    body: String,
    /// The number of each entity in the preamble, by its definition.
    entities: FxHashMap<String, usize>,
}

fn join(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

impl Printer<'_> {
    /// The name of an entity, which is declared if it is new.
    fn entity(&mut self, kind: &str, definition: String) -> String {
        let next = self.entities.len();
        let number = self.entities.entry(definition).or_insert_with_key(|definition| {
            self.preamble += &format!("    {kind}{next} = {definition}\n");
            next
        });
        format!("{kind}{number}")
    }

    fn blocks(&mut self) -> fmt::Result {
        let func = self.func;
        let mut slots = Vec::new();
        for block in func.blocks() {
            self.body.push('\n');
            write_block_header(&mut self.body, &self.clif, block, 4)?;
            let exported: Vec<Inst> = self.clif.layout.block_insts(block).collect();
            for (inst, exported) in func.insts(block).zip(exported) {
                let results = join(func.results(inst));
                write!(self.body, "    {results}{}", if results.is_empty() { "" } else { " = " })?;
                self.inst(inst, exported)?;
                self.body.push('\n');
                if let Op::StackAddr(slot) = func.op(inst) {
                    slots.push(slot);
                }
            }
        }
        slots.sort();
        slots.dedup();
        slots.iter().try_for_each(|&slot| writeln!(self.preamble, "    {slot} = {}", self.clif.sized_stack_slots[slot]))
    }

    /// `exported` is what stands for the instruction in Cranelift's function.
    fn inst(&mut self, inst: Inst, exported: Inst) -> fmt::Result {
        let func = self.func;
        let (op, args, opcode) = (func.op(inst), func.args(inst), self.clif.dfg.insts[exported].opcode());
        let types = |values: &[Value]| values.iter().map(|&value| func.ty(value)).collect::<Vec<_>>();
        let typed = |conv, args: &[Value]| signature(conv, &types(args), &types(func.results(inst)));
        match op {
            Op::Vconst(_) => {
                let (ty, lanes) = (func.ty(func.result(inst)), lanes(func, func.result(inst)));
                let constant = self.entity("const", format!("{ty} [{lanes}]"));
                write!(self.body, "vconst.{ty} {constant}  ; [{lanes}]")
            }
            Op::SymbolAddr(symbol) => {
                let name = escape(&self.module.symbols[symbol].name);
                let global = self.entity("gv", format!("symbol %{name}"));
                write!(self.body, "symbol_value.i64 {global}  ; %{name}")
            }
            Op::Call(symbol, conv) => {
                let name = escape(&self.module.symbols[symbol].name);
                let callee = self.entity("fn", format!("%{name}{}", typed(conv, &args)));
                write!(self.body, "call {callee}({})  ; %{name}", join(&args))
            }
            Op::CallIndirect(conv) => {
                let signature = self.entity("sig", typed(conv, &args[1..]).to_string());
                write!(self.body, "call_indirect {signature}, {}({})", args[0], join(&args[1..]))
            }
            _ if opcode == Opcode::Call || op != op.wrapping() => {
                let name = spell(func, op);
                let definition = format!("%{name}{}", typed(Conv::Lanes, &args));
                let callee = self.entity("fn", definition.trim_end_matches(" fast").to_owned());
                write!(self.body, "call {callee}({})  ; {name}", join(&args))?;
                let data = func.results(inst).first().or(args.first());
                data.map_or(Ok(()), |&data| write!(self.body, ".{}", func.ty(data)))
            }
            _ => {
                write!(self.body, "{opcode}")?;
                if opcode.constraints().is_polymorphic() && !opcode.is_branch() {
                    write!(self.body, ".{}", self.clif.dfg.ctrl_typevar(exported))?;
                }
                write_operands(&mut self.body, &self.clif.dfg, exported)
            }
        }
    }
}

fn lanes(func: &Func, constant: Value) -> String {
    let ty = func.ty(constant);
    let lane = |bits: u64| match ty.lane_type() {
        F32 => Ieee32::with_bits(bits as u32).to_string(),
        F64 => Ieee64::with_bits(bits).to_string(),
        _ => ty.signed(bits).to_string(),
    };
    func.constant_lanes(constant).into_iter().flatten().map(lane).collect::<Vec<_>>().join(" ")
}
