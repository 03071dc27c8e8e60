//! Describes a program's exports and variables, and the types that they reach, for its host.

use super::Context;
use crate::abi::interface::{
    Enum, Export, Field, Global, Import, Interface, Param, Prototype, Qualified, Scalar, Signature, Struct, Type,
};
use crate::lang::lex::Names;
use crate::lang::typed::{Function, FunctionId, Visibility};
use crate::lang::types::{Convention, EnumId, Part, Shape, SignatureId, StructId, Ty, Types, Variability};
use rustc_hash::{FxHashMap, FxHashSet};

struct Describer<'d> {
    cx: &'d Context<'d>,
    types: &'d Types,
    names: &'d Names,
    interface: Interface,
    structs: FxHashMap<Ty, usize>,
    soa_pointers: FxHashMap<Variability, usize>,
    struct_names: FxHashSet<(String, bool)>,
    /// A struct with no name is called after what first holds it: a struct and its member, a function and its
    /// parameter, or a variable. So the headers of two files do not give one name to two structs.
    held_names: FxHashMap<StructId, String>,
    enums: FxHashMap<EnumId, usize>,
    /// The structs whose fields are still to be described.
    pending_structs: Vec<Ty>,
}

/// `entries` are the functions that C can call.
pub(super) fn describe(cx: &mut Context, entries: &[FunctionId]) -> Interface {
    let (program, types, names) = (cx.program, cx.types, cx.names);
    let symbols: Vec<_> = entries.iter().map(|&id| (cx.entry_symbol(id), cx.function_symbol(id))).collect();
    let visible = program.globals.iter().filter(|(_, global)| !global.is_private && global.is_defined);
    let globals: Vec<_> = visible.map(|(id, global)| (global, cx.global_symbol(id))).collect();
    let mut describer = Describer {
        cx,
        types,
        names,
        interface: Interface { lanes: cx.options.lanes, convention: cx.options.c_convention, ..Interface::default() },
        structs: FxHashMap::default(),
        soa_pointers: FxHashMap::default(),
        struct_names: FxHashSet::default(),
        held_names: FxHashMap::default(),
        enums: FxHashMap::default(),
        pending_structs: Vec::new(),
    };
    for (&id, (symbol, body)) in entries.iter().zip(symbols) {
        let function = &program.functions[id];
        let signature = &types[function.signature];
        let Prototype { name, vectorcall_bytes, params, result } = describer.prototype(function);
        let export = Export {
            name,
            symbol,
            vectorcall_bytes,
            body,
            masked: signature.convention == Convention::Masked,
            params,
            result,
            in_header: matches!(function.visibility, Visibility::Export { .. }),
        };
        describer.interface.exports.push(export);
    }
    for function in program.functions.values().filter(|function| function.body.is_none()) {
        describer.describe_declaration(function);
    }
    for &ty in &program.exported_types {
        describer.add_other_type(ty);
    }
    for (global, symbol) in globals {
        describer.name_after_holder(global.ty, || format!("{}_type", &names[global.name]));
        describer.add_other_type(global.ty);
        let (name, ty) = (names[global.name].into(), describer.describe(global.ty));
        describer.interface.globals.push(Global { name, symbol, ty, constant: global.ty.constant });
    }
    while let Some(ty) = describer.pending_structs.pop() {
        describer.describe_fields(ty);
    }
    describer.interface
}

impl Describer<'_> {
    fn prototype(&mut self, function: &Function) -> Prototype {
        let (signature, name) = (&self.types[function.signature], &self.names[function.name]);
        let mut params = Vec::new();
        for (position, &ty) in signature.params.iter().enumerate() {
            let own_name = function.param_names.get(position).copied().flatten().map_or("", |name| &self.names[name]);
            self.name_after_holder(ty, || format!("{name}_{position}"));
            params.push(Param { name: own_name.into(), ty: self.describe(ty) });
        }
        self.name_after_holder(signature.result, || format!("{name}_result"));
        let result = self.describe(signature.result);
        Prototype { name: name.into(), vectorcall_bytes: self.cx.vectorcall_bytes(function), params, result }
    }

    /// The host may call an export that another file defines, and it defines an `extern "C"` function itself.
    fn describe_declaration(&mut self, function: &Function) {
        let signature = &self.types[function.signature];
        if matches!(function.visibility, Visibility::Export { .. }) {
            let prototype = self.prototype(function);
            self.interface.declared_exports.push(prototype);
        } else if signature.convention.is_c() {
            let prototype = self.prototype(function);
            let types = prototype.params.iter().map(|param| &param.ty).chain([&prototype.result]);
            self.interface.other_types.extend(types.cloned());
            self.interface.imports.push(Import { prototype, loc: function.span.loc() });
        }
    }

    fn add_other_type(&mut self, ty: Ty) {
        let described = self.describe(ty);
        self.interface.other_types.push(described);
    }

    /// The host has a vector type only for a short vector that fills a register, and none for varying values.
    fn function_type(&mut self, id: SignatureId) -> Type {
        let (types, signature) = (self.types, &self.types[id]);
        let register_bytes = 16..=u64::from(self.cx.options.vector_bytes);
        let can_declare = |&ty: &Ty| {
            !types.has_varying_part(ty) && (ty.vector_length().is_none() || register_bytes.contains(&types.size(ty)))
        };
        if !self.cx.is_c_pointer(signature) || !signature.params.iter().chain([&signature.result]).all(can_declare) {
            return Type::IspcFunction;
        }
        let params = signature.params.iter().map(|&param| self.describe(param)).collect();
        Type::Function(Box::new(Signature { params, result: self.describe(signature.result) }))
    }

    fn qualified(&mut self, ty: Ty) -> Qualified {
        Qualified { ty: self.describe(ty), constant: ty.constant }
    }

    /// C has nothing like an `soa` type, so it sees only integers that have its size and alignment.
    fn describe(&mut self, ty: Ty) -> Type {
        let types = self.types;
        let single = match ty.shape {
            Shape::Error | Shape::Void | Shape::Overloaded(_) => return Type::Void,
            _ if ty.soa_width().is_some() => {
                let unit = match types.align(ty) {
                    1 => Scalar::U8,
                    2 => Scalar::U16,
                    4 => Scalar::U32,
                    _ => Scalar::U64,
                };
                let length = types.size(ty) / u64::from(unit.bytes());
                return Type::Array(Box::new(Type::Scalar(unit)), Some(length as u32));
            }
            Shape::Pointer(_) if types.is_soa_pointer(ty) => return Type::Struct(self.soa_pointer_index(ty)),
            Shape::Struct(_) => return Type::Struct(self.struct_index(ty.with_const(false))),
            Shape::Array(_, length) => return Type::Array(Box::new(self.describe(types.part(ty, 0).ty)), length),
            Shape::Vector(_, length) if ty.is_varying() => {
                return Type::Array(Box::new(self.describe(types.part(ty, 0).ty)), Some(length));
            }
            Shape::Vector(element, length) => Type::Vector { element, length, bytes: types.size(ty) as u32 },
            Shape::Scalar(scalar) => Type::Scalar(scalar),
            Shape::Enum(id) => Type::Enum(self.enum_index(id)),
            Shape::Pointer(to) => Type::Pointer(Box::new(self.qualified(types[to]))),
            Shape::Reference(to) => Type::Reference(Box::new(self.qualified(types[to]))),
            Shape::Function(id) => self.function_type(id),
        };
        if ty.is_varying() { Type::Varying(Box::new(single)) } else { single }
    }

    fn enum_index(&mut self, id: EnumId) -> usize {
        *self.enums.entry(id).or_insert_with(|| {
            let definition = &self.types.enums[id];
            let enumerators =
                definition.enumerators.iter().map(|&(name, value)| (self.names[name].into(), value as i32)).collect();
            self.interface.enums.push(Enum {
                name: definition.name.map_or(String::new(), |name| self.names[name].into()),
                enumerators,
            });
            self.interface.enums.len() - 1
        })
    }

    /// Lists a struct after those that it contains. Its fields wait, as pointers can make chains of any length.
    fn struct_index(&mut self, ty: Ty) -> usize {
        let (types, Shape::Struct(id)) = (self.types, ty.shape) else { unreachable!("only a struct is listed") };
        if let Some(&known) = self.structs.get(&ty) {
            return known;
        }
        let name =
            types.structs[id].name.map(|name| self.names[name].into()).or_else(|| self.held_names.get(&id).cloned());
        if let Some(holder) = &name {
            self.name_held_structs(holder, id);
        }
        for position in 0..types.part_count(ty) {
            let inner = types.innermost_element(types.part(ty, position).ty);
            if inner.soa_width().is_some() {
                continue;
            }
            if inner.is_struct() {
                self.struct_index(inner.with_const(false));
            } else if types.is_soa_pointer(inner) {
                self.soa_pointer_index(inner);
            }
        }
        let (index, varying) = (self.interface.structs.len(), ty.variability == Variability::Varying);
        let name = self.unused_struct_name(name.unwrap_or_else(|| format!("anonymous{index}")), varying);
        self.interface.structs.push(Struct {
            name,
            varying,
            fields: None,
            size: types.size(ty),
            align: types.align(ty),
            words_with_float16: self.cx.words_with_float16(ty),
        });
        self.structs.insert(ty, index);
        self.pending_structs.push(ty);
        index
    }

    /// Lists the struct that stands for every pointer to an `soa` type of one variability.
    fn soa_pointer_index(&mut self, pointer: Ty) -> usize {
        let varying = pointer.is_varying();
        if let Some(&known) = self.soa_pointers.get(&pointer.variability) {
            return known;
        }
        let [block, position] = self.types.soa_pointer_parts(Part { ty: pointer, offset: 0 });
        let field = |name: &str, ty: Type, part: Part| Field {
            name: name.into(),
            ty: if varying { Type::Varying(Box::new(ty)) } else { ty },
            offset: part.offset,
        };
        let fields = vec![
            field("block", Type::pointer_to(Type::Void, false), block),
            field("position", Type::Scalar(Scalar::I32), position),
        ];
        let index = self.interface.structs.len();
        let name = self.unused_struct_name("lanelift_soa_pointer".into(), varying);
        self.interface.structs.push(Struct {
            name,
            varying,
            fields: Some(fields),
            size: self.types.size(pointer),
            align: self.types.align(pointer),
            words_with_float16: None,
        });
        self.soa_pointers.insert(pointer.variability, index);
        index
    }

    /// Takes a name for the struct that is listed next.
    fn unused_struct_name(&mut self, mut name: String, varying: bool) -> String {
        while !self.struct_names.insert((name.clone(), varying)) {
            name = format!("{name}_{}", self.interface.structs.len());
        }
        name
    }

    fn name_held_structs(&mut self, holder: &str, id: StructId) {
        let names = self.names;
        for member in self.types.structs[id].members() {
            self.name_after_holder(member.ty, || format!("{holder}_{}", &names[member.name]));
        }
    }

    /// Names the struct that a type leads to, if it has no name yet.
    fn name_after_holder(&mut self, ty: Ty, name: impl FnOnce() -> String) {
        let types = self.types;
        if let Shape::Struct(held) = types.innermost_target(ty).shape
            && types.structs[held].name.is_none()
        {
            self.held_names.entry(held).or_insert_with(name);
        }
    }

    fn describe_fields(&mut self, ty: Ty) {
        let Some(definition) = self.types.innermost_struct(ty).filter(|definition| definition.is_defined()) else {
            return;
        };
        let mut fields = Vec::new();
        for (position, member) in definition.members().iter().enumerate() {
            let part = self.types.part(ty, position);
            fields.push(Field {
                name: self.names[member.name].into(),
                ty: self.describe(part.ty),
                offset: part.offset,
            });
        }
        self.interface.structs[self.structs[&ty]].fields = Some(fields);
    }
}
