//! What is done to exports before the pipeline: binding constants, setting the float mode, and finding their types.

use super::Specialization;
use super::unit::Unit;
use crate::abi::interface::{Export, Global, Interface, Param, Scalar, Type};
use crate::analysis::pointers;
use crate::emit::bindings::rust_type;
use crate::ir::types::{I32, I64};
use crate::ir::{self, Conv, Definition, Func, Inline, Linkage, Mem, Module, Op, Symbol};

/// Replaces a parameter of an export's C function by a constant. Inlining carries that into the body.
fn bind(module: &mut Module, export: &Export, position: usize, bits: u64) {
    if let Definition::Function(_, inline) = &mut module.symbols[export.body].definition {
        *inline = Inline::Always;
    }
    if let Definition::Function(func, _) = &mut module.symbols[export.symbol].definition {
        let entry = func.entry();
        let mut params = func.detach_params(entry);
        let bound = params.remove(position);
        for param in params {
            func.attach_param(entry, param);
        }
        let constant = func.constant(func.ty(bound), bits);
        func.alias(bound, constant);
        func.set_signature(Conv::C, &func.result_types());
    }
}

/// Binds a parameter of an export to a constant, and takes it out of the interface.
pub(super) fn specialize(unit: &mut Unit, specialization: &Specialization) -> Result<(), String> {
    let Specialization { kernel, parameter, value } = specialization;
    let index = unit.interface.find_export(kernel)?;
    let export = &unit.interface.exports[index];
    let position = export.find_param(parameter)?;
    if export.result.is_aggregate() || export.takes_aggregates() {
        return Err(format!("`{kernel}` cannot be specialised, as it takes or returns a struct by value"));
    }
    if export.vectorcall_bytes.is_some() {
        return Err(format!("`{kernel}` cannot be specialised, as it is `__vectorcall`"));
    }
    let ty = &export.params[position].ty;
    let bits = value.bits(ty, &unit.interface).ok_or_else(|| {
        format!("`{parameter}` of `{kernel}` is {}, and cannot be bound to {value}", rust_type(ty, &unit.interface))
    })?;
    // Wide CLIF has no body apart from the export, and may call that.
    let is_named = |func: &Func| {
        let mut ops = func.all_insts().into_iter().map(|inst| func.op(inst));
        ops.any(|op| matches!(op, Op::Call(symbol, _) | Op::SymbolAddr(symbol) if symbol == export.symbol))
    };
    if unit.module.functions().any(|(_, func)| is_named(func)) {
        return Err(format!("`{kernel}` cannot be specialised, as the module calls it"));
    }
    bind(&mut unit.module, export, position, bits);
    unit.interface.exports[index].params.remove(position);
    Ok(())
}

/// Makes each of these functions treat denormals as zero, and restore its caller's mode when it returns.
pub(super) fn flush_denormals(module: &mut Module, machine: &ir::Machine, entries: impl Iterator<Item = Symbol>) {
    for entry in entries {
        let Definition::Function(func, _) = &mut module.symbols[entry].definition else { continue };
        let flags = func.constant(I32, machine.flush_denormal_bits.into());
        let insts = func.all_insts();
        let start = insts.iter().position(|&inst| func.def(flags) == Some(inst)).map_or(0, |constant| constant + 1);
        let mut b = func.before(insts[start]);
        let old = b.op(Op::GetFloatMode, I32, &[]);
        let new = b.binary(Op::Or, old, flags);
        b.effect(Op::SetFloatMode, &[new]);
        for inst in insts {
            if func.op(inst) == Op::Return {
                func.before(inst).effect(Op::SetFloatMode, &[old]);
            }
        }
    }
}

/// The interface of wide CLIF, whose integers count as signed, and whose addresses as `void *`.
pub(super) fn infer_interface(module: &Module, lanes: u32, order: pointers::Order) -> Interface {
    let scalar = |ty: ir::Type| (!ty.is_vector()).then(|| Type::Scalar(Scalar::of(ty)));
    let exports = module.functions().filter_map(|(symbol, func)| {
        let decl = &module.symbols[symbol];
        if decl.linkage != Linkage::Export || func.conv() != Conv::C {
            return None;
        }
        let addresses = pointers::find(func, order);
        let params = func.params(func.entry()).iter().enumerate().map(|(position, &param)| {
            let ty =
                if addresses.contains(param) { Type::pointer_to(Type::Void, false) } else { scalar(func.ty(param))? };
            Some(Param { name: format!("arg{position}"), ty })
        });
        let result = match *func.result_types() {
            [] => Type::Void,
            [only] => scalar(only)?,
            _ => return None,
        };
        let (name, params) = (decl.name.clone(), params.collect::<Option<_>>()?);
        Some(Export {
            name,
            symbol,
            vectorcall_bytes: None,
            body: symbol,
            masked: false,
            params,
            result,
            in_header: true,
        })
    });
    Interface { lanes, exports: exports.collect(), globals: visible_data(module), ..Interface::default() }
}

/// The variables of wide CLIF that a host can see, each as an array of bytes.
fn visible_data(module: &Module) -> Vec<Global> {
    let mut globals = Vec::new();
    for (symbol, decl) in &module.symbols {
        if let Definition::Data(data) = &decl.definition
            && decl.linkage != Linkage::Local
        {
            let ty = Type::Array(Box::new(Type::Scalar(Scalar::U8)), Some(data.size as u32));
            globals.push(Global { name: decl.name.clone(), symbol, ty, constant: !data.writable });
        }
    }
    globals
}

/// Adds a function that takes the address of a list of 64-bit words, and calls `callee` with the words at these
/// positions. It leaves any result in the first word.
pub(super) fn add_list_entry(module: &mut Module, callee: Symbol, positions: impl Iterator<Item = usize>) -> Symbol {
    let Definition::Function(model, inline) = &mut module.symbols[callee].definition else {
        unreachable!("an entry is a function")
    };
    *inline = Inline::Never;
    let (mut func, list) = Func::with_entry(Conv::C, &[I64], &[]);
    let mut b = func.at_end(func.entry());
    let mut args = Vec::new();
    for (ty, position) in model.param_types().into_iter().zip(positions) {
        args.push(b.op(Op::Load(Mem::at(8 * position as i32)), ty, &list));
    }
    let call = b.inst(Op::Call(callee, model.conv()), &model.result_types(), &args);
    if let Some(&result) = b.func.results(call).first() {
        b.effect(Op::Store(Mem::default()), &[result, list[0]]);
    }
    b.effect(Op::Return, &[]);
    let symbol = module.declare(format!("{}.list", module.symbols[callee].name), Linkage::Export);
    module.define(symbol, Definition::Function(Box::new(func), Inline::Never));
    symbol
}
