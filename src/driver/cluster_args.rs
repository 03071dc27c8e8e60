//! Gives a kernel an entry that takes its pointers, and then the address of one block with its other arguments.
//!
//! ```text
//! function %scale(i32, i64, f32)        function %scale(i64, i64) {
//!                                       block0(v0: i64, v1: i64):
//!                                           v2 = load.i32 readonly v1
//!                                           v3 = load.f32 readonly v1+4
//!                                           call %scale.body(v2, v0, v3)
//! ```
//!
//! The entry reads only the block's words that hold an argument, and never writes to it.
//! A kernel that takes only pointers is left alone.

use crate::abi::interface::{Export, Field, Interface, Param, Scalar, Struct, Type, decorated};
use crate::emit::reflection::Reflection;
use crate::ir::types::{I32, I64};
use crate::ir::{
    self, Align, Builder, Conv, Definition, Func, Inline, Linkage, Mem, Module, Op, Symbol, Value, int_type,
};

/// Where arguments lie in their block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// As in a C struct.
    #[default]
    Natural,
    /// As in a C struct, but a struct starts at a multiple of 16 bytes.
    UniformBuffer,
    /// One array of 32-bit words for all of a module's kernels, as large as the largest needs.
    PushConstant {
        /// The bytes at the block's start that belong to the host.
        prefix: u32,
    },
}

/// The most bytes of a push constant block that may belong to the host.
pub(crate) const MOST_PREFIX: u32 = 65_535;
/// A struct with more scalars than this is copied by `memcpy`.
const MOST_FIELDS: usize = 64;

/// Where each export's arguments go.
pub(crate) fn plan(interface: &Interface, layout: Layout) -> Vec<Reflection> {
    let mut plans: Vec<_> = interface.exports.iter().map(|export| lay_out(export, interface, layout)).collect();
    if let Layout::PushConstant { .. } = layout {
        let largest = plans.iter().map(|plan| plan.block_size.next_multiple_of(4)).max().unwrap_or(0);
        plans.iter_mut().filter(|plan| plan.block_size > 0).for_each(|plan| plan.block_size = largest);
    }
    plans
}

fn lay_out(export: &Export, interface: &Interface, layout: Layout) -> Reflection {
    let mut plan = Reflection::new(export, interface);
    let block_position = export.params.iter().filter(|param| param.ty.pointee().is_some()).count();
    let prefix = if let Layout::PushConstant { prefix } = layout { u64::from(prefix).next_multiple_of(4) } else { 0 };
    let (mut pointers, mut end, mut block_align) = (0, prefix, 1);
    for (argument, param) in plan.arguments.iter_mut().zip(&export.params) {
        if param.ty.pointee().is_some() || !export.in_header {
            argument.new_position = pointers;
            pointers += 1;
            continue;
        }
        let align = interface.align_of(&param.ty);
        let padded = layout == Layout::UniformBuffer && matches!(param.ty, Type::Struct(_) | Type::Array(..));
        let offset = end.next_multiple_of(if padded { align.max(16) } else { align });
        (argument.new_position, argument.offset) = (block_position, Some(offset as usize));
        (end, block_align) = (offset + argument.size as u64, block_align.max(align));
        plan.block_size =
            end.max(1).next_multiple_of(if let Layout::PushConstant { .. } = layout { 4 } else { block_align })
                as usize;
    }
    plan
}

/// Puts the entries in the kernels' places, in the module and in its interface.
pub(crate) fn replace_entries(
    module: &mut Module,
    interface: &mut Interface,
    layout: Layout,
) -> Result<Vec<Reflection>, String> {
    let plans = plan(interface, layout);
    let mut shared = None;
    for (index, plan) in plans.iter().enumerate().filter(|(_, plan)| plan.block_size > 0) {
        let export = &interface.exports[index];
        if export.result.is_aggregate() {
            return Err(format!("the arguments of `{}` cannot be clustered, as it returns a struct", export.name));
        }
        // With only pointers for arguments, `__vectorcall` differs from the plain convention in nothing but its name.
        let pointers = plan.arguments.iter().filter(|argument| argument.offset.is_none()).count() as u64 + 1;
        let vectorcall_bytes = export.vectorcall_bytes.map(|_| 8 * pointers);
        let old = &mut module.symbols[export.symbol];
        let name = decorated(&export.name, vectorcall_bytes);
        old.name += ".body";
        let linkage = std::mem::replace(&mut old.linkage, Linkage::Local);
        let symbol = module.declare(name, linkage);
        define_entry(module, symbol, export, interface, plan, layout, Inline::Always);

        let block = match shared {
            Some(block) => block,
            None => declare_block(interface, index, plan, layout),
        };
        shared = matches!(layout, Layout::PushConstant { .. }).then_some(block);
        let export = &mut interface.exports[index];
        export.params.retain(|param| param.ty.pointee().is_some());
        let name = unused_name("args", |name| export.params.iter().any(|param| param.name == name));
        export.params.push(Param { name, ty: Type::pointer_to(Type::Struct(block), true) });
        (export.symbol, export.body, export.masked) = (symbol, symbol, false);
        export.vectorcall_bytes = vectorcall_bytes;
    }
    Ok(plans)
}

/// Adds an entry that calls the kernel's own, and so costs little to compile.
pub(crate) fn add_entry(
    module: &mut Module,
    export: &Export,
    interface: &Interface,
    plan: &Reflection,
    layout: Layout,
) -> Symbol {
    let symbol = module.declare(format!("{}.clustered", export.name), Linkage::Export);
    define_entry(module, symbol, export, interface, plan, layout, Inline::Never);
    symbol
}

fn unused_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    while is_taken(&name) {
        name.push('_');
    }
    name
}

/// Adds the block's struct to the interface.
fn declare_block(interface: &mut Interface, export: usize, plan: &Reflection, layout: Layout) -> usize {
    let export = &interface.exports[export];
    let size = plan.block_size as u64;
    let (name, fields) = if let Layout::PushConstant { prefix } = layout {
        let prefix = u64::from(prefix).next_multiple_of(4);
        let words = |name: &str, offset: u64, end: u64| {
            let ty = Type::Array(Box::new(Type::Scalar(Scalar::U32)), Some((end - offset) as u32 / 4));
            (end > offset).then(|| Field { name: name.into(), ty, offset })
        };
        // Headers of several modules may meet in one C file, so the name says all that the struct is.
        let fields = words("prefix", 0, prefix).into_iter().chain(words("words", prefix, size));
        (format!("push_constants_{prefix}_{size}"), fields.collect::<Vec<_>>())
    } else {
        let fields = export.params.iter().zip(&plan.arguments).filter_map(|(param, argument)| {
            let name = if param.name.is_empty() { format!("_{}", argument.position) } else { param.name.clone() };
            Some(Field { name, ty: param.ty.clone(), offset: argument.offset? as u64 })
        });
        (format!("{}_args", export.name), fields.collect())
    };
    let name = unused_name(&name, |name| interface.structs.iter().any(|known| known.name == name));
    let align = fields.iter().map(|field| interface.align_of(&field.ty)).max().unwrap_or(1) as u32;
    interface.structs.push(Struct {
        name,
        varying: false,
        fields: Some(fields),
        size,
        align,
        words_with_float16: None,
    });
    interface.structs.len() - 1
}

fn define_entry(
    module: &mut Module,
    symbol: Symbol,
    export: &Export,
    interface: &Interface,
    plan: &Reflection,
    layout: Layout,
    inline: Inline,
) {
    // The body takes a struct by its address, and has no padding among its arguments, which is simpler than C.
    let calls_body = export.takes_aggregates() || export.vectorcall_bytes.is_some();
    let callee = if calls_body { export.body } else { export.symbol };
    let Definition::Function(kernel, kernel_inline) = &mut module.symbols[callee].definition else { return };
    if !calls_body || inline == Inline::Always {
        *kernel_inline = inline;
    }
    let wanted: Vec<ir::Type> = kernel.params(kernel.entry()).iter().map(|&param| kernel.ty(param)).collect();
    let (conv, results) = (kernel.conv(), kernel.result_types());
    let promoted: Vec<ir::Type> = results.iter().map(|_| export.result.passed_as()).collect();

    let params = vec![I64; plan.arguments.iter().filter(|argument| argument.offset.is_none()).count() + 1];
    let mut func = Func::new(Conv::C, &params, &promoted);
    let entry = func.add_block();
    let params: Vec<Value> = params.iter().map(|&ty| func.add_param(entry, ty)).collect();
    let in_words = matches!(layout, Layout::PushConstant { .. });
    let mut block = Block { b: func.at_end(entry), address: params[params.len() - 1], in_words, module };
    let mut args = Vec::new();
    for ((param, argument), &ty) in export.params.iter().zip(&plan.arguments).zip(&wanted) {
        args.push(match (argument.offset, param.ty.scalar()) {
            (None, _) => params[argument.new_position],
            (Some(offset), None) => block.copy(offset as u64, &param.ty, interface),
            (Some(offset), Some(scalar)) => {
                let value = block.read(offset as u64, scalar.uniform());
                pass(&mut block.b, value, &param.ty, ty)
            }
        });
    }
    let mut b = block.b;
    args.extend(wanted[args.len()..].iter().map(|&mask| b.constant(mask, 1)));
    let call = b.inst(Op::Call(callee, conv), &results, &args);
    let results = b.func.results(call).to_vec();
    let results: Vec<_> =
        results.iter().zip(promoted).map(|(&value, ty)| pass(&mut b, value, &export.result, ty)).collect();
    b.effect(Op::Return, &results);
    module.define(symbol, Definition::Function(Box::new(func), Inline::Never));
}

/// A value of the type `ty` in the type that a calling convention has for it.
fn pass(b: &mut Builder, value: Value, ty: &Type, passed: ir::Type) -> Value {
    let extend = if ty.scalar().is_some_and(Scalar::is_signed) { Op::ExtS } else { Op::ExtU };
    let wide = b.resize(extend, int_type(passed.bits()), value);
    b.bitcast(passed, wide)
}

/// Reads arguments out of a block.
struct Block<'a, 'f> {
    b: Builder<'f>,
    address: Value,
    /// Whether the block is read only as whole 32-bit words.
    in_words: bool,
    module: &'a mut Module,
}

impl Block<'_, '_> {
    fn load(&mut self, offset: u64, ty: ir::Type) -> Value {
        self.b.op(Op::Load(Mem { readonly: true, ..Mem::at(offset as i32) }), ty, &[self.address])
    }

    fn read(&mut self, offset: u64, ty: ir::Type) -> Value {
        if !self.in_words {
            return self.load(offset, ty);
        }
        let word = self.load(offset / 4 * 4, I32);
        let bits = if ty.bytes() == 8 {
            let high = self.load(offset + 4, I32);
            let [low, high] = [word, high].map(|half| self.b.resize(Op::ExtU, I64, half));
            let high = self.b.with_constant(Op::Shl, high, 32);
            self.b.binary(Op::Or, low, high)
        } else {
            let shifted = self.b.with_constant(Op::ShrU, word, offset % 4 * 8);
            self.b.resize(Op::ExtU, int_type(ty.bits()), shifted)
        };
        self.b.bitcast(ty, bits)
    }

    /// Copies a struct or a short vector to a slot, scalar by scalar so that it can stay in registers.
    fn copy(&mut self, offset: u64, ty: &Type, interface: &Interface) -> Value {
        let size = interface.size_of(ty);
        let slot = self.b.func.add_slot(size as u32, Align::of(interface.align_of(ty) as i64));
        let copy = self.b.func.intern(Op::StackAddr(slot), I64);
        let mut fields = Vec::new();
        if list_scalars(ty, 0, interface, &mut fields) {
            for (at, field) in fields {
                let value = self.read(offset + at, field);
                self.b.effect(Op::Store(Mem::at(at as i32)), &[value, copy]);
            }
        } else {
            let memcpy = self.module.find("memcpy").unwrap_or_else(|| self.module.declare("memcpy", Linkage::Global));
            let args = [copy, self.b.with_constant(Op::Add, self.address, offset), self.b.constant(I64, size)];
            self.b.inst(Op::Call(memcpy, Conv::C), &[I64], &args);
        }
        copy
    }
}

/// Adds the scalars of a type to a list, with their offsets. Says whether there were few enough.
fn list_scalars(ty: &Type, at: u64, interface: &Interface, list: &mut Vec<(u64, ir::Type)>) -> bool {
    let mut list_each = |element: &Type, count: u32| {
        let size = interface.size_of(element);
        count as usize <= MOST_FIELDS
            && (0..u64::from(count)).all(|index| list_scalars(element, at + index * size, interface, list))
    };
    match ty {
        Type::Array(element, length) => list_each(element, length.unwrap_or(0)),
        Type::Vector { element, length, .. } => list_each(&Type::Scalar(*element), *length),
        Type::Varying(lane) => list_each(lane, interface.lanes),
        Type::Struct(index) => {
            let mut fields = interface.structs[*index].fields.iter().flatten();
            fields.all(|field| list_scalars(&field.ty, at + field.offset, interface, list))
        }
        _ => {
            list.push((at, ty.scalar().map_or(I64, Scalar::uniform)));
            list.len() <= MOST_FIELDS
        }
    }
}
