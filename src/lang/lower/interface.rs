//! Describes a program's exports and variables, and the types that they reach, for its host.

use super::Context;
use crate::interface::{Enum, Export, Field, Interface, Param, Qualified, Scalar, Signature, Struct, Type};
use crate::lang::check::functions_that_see_width;
use crate::lang::lex::Names;
use crate::lang::typed::{FunctionId, Visibility};
use crate::lang::types::{Convention, EnumId, Member, Shape, StructId, Ty, Types, Variability};
use rustc_hash::{FxHashMap, FxHashSet};

struct Describer<'d> {
    types: &'d Types,
    names: &'d Names,
    interface: Interface,
    structs: FxHashMap<Ty, usize>,
    struct_names: FxHashSet<(String, bool)>,
    /// For a struct with no name, that of the struct and the member that first hold it. So headers of two files agree.
    held_names: FxHashMap<StructId, String>,
    enums: FxHashMap<EnumId, usize>,
    /// The structs whose fields are still to be described.
    unfilled: Vec<Ty>,
}

/// `entries` are the functions that C can call.
pub(super) fn describe(cx: &mut Context, entries: &[FunctionId]) -> Interface {
    let (program, names) = (cx.program, cx.names);
    let mut describer = Describer {
        types: &program.types,
        names,
        interface: Interface { lanes: cx.options.lanes, ..Interface::default() },
        structs: FxHashMap::default(),
        struct_names: FxHashSet::default(),
        held_names: FxHashMap::default(),
        enums: FxHashMap::default(),
        unfilled: Vec::new(),
    };
    let seeing = functions_that_see_width(program);
    for &id in entries {
        let function = &program.functions[id];
        let signature = &program.types[function.signature];
        let param = |(&ty, name): (&Ty, &Option<_>)| Param {
            name: name.map_or(String::new(), |name| names[name].into()),
            ty: describer.describe(ty),
        };
        let export = Export {
            name: names[function.name].into(),
            symbol: cx.entry_symbol(id),
            vectorcall_bytes: cx.vectorcall_bytes(function),
            body: cx.function_symbol(id),
            masked: signature.convention == Convention::Masked,
            params: signature.params.iter().zip(&function.param_names).map(param).collect(),
            result: describer.describe(signature.result),
            in_header: matches!(function.visibility, Visibility::Export { .. }),
            sees_width: seeing.contains(id)
                || shares_lanes(&program.types, signature.params.iter().chain([&signature.result])),
        };
        describer.interface.exports.push(export);
    }
    for &ty in &program.exported_types {
        let described = describer.describe(ty);
        describer.interface.exported_types.push(described);
    }
    for global in program.globals.values().filter(|global| !global.is_private && global.contents.is_some()) {
        let described = describer.describe(global.ty);
        describer.interface.global_types.push(described);
    }
    while let Some(ty) = describer.unfilled.pop() {
        describer.fill(ty);
    }
    describer.interface
}

/// Whether any of these types has varying data, or leads to some, or to a function.
fn shares_lanes<'t>(types: &Types, roots: impl Iterator<Item = &'t Ty>) -> bool {
    let (mut pending, mut seen): (Vec<Ty>, _) = (roots.copied().collect(), FxHashSet::default());
    while let Some(ty) = pending.pop() {
        if ty.is_varying() || matches!(ty.shape, Shape::Function(_)) {
            return true;
        }
        pending.extend(types.target(ty).or_else(|| types.element(ty)));
        if ty.is_struct() && seen.insert(ty) {
            pending.extend((0..types.part_count(ty)).map(|position| types.part(ty, position).ty));
        }
    }
    false
}

impl Describer<'_> {
    fn qualified(&mut self, ty: Ty) -> Qualified {
        Qualified { ty: self.describe(ty), constant: ty.constant }
    }

    /// C has nothing like an `soa` type, so it sees only the bytes.
    fn describe(&mut self, ty: Ty) -> Type {
        let types = self.types;
        let single = match ty.shape {
            Shape::Error | Shape::Void | Shape::Overloaded(_) => return Type::Void,
            _ if ty.soa_width().is_some() => {
                return Type::Array(Box::new(Type::Scalar(Scalar::U8)), Some(types.size(ty) as u32));
            }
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
            Shape::Function(id) => {
                let params = types[id].params.iter().map(|&param| self.describe(param)).collect();
                Type::Function(Box::new(Signature { params, result: self.describe(types[id].result) }))
            }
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
            let innermost = std::iter::successors(Some(types.part(ty, position).ty), |&ty| types.element(ty)).last();
            if let Some(inner) = innermost.filter(|inner| inner.is_struct() && inner.soa_width().is_none()) {
                self.struct_index(inner.with_const(false));
            }
        }
        let (index, varying) = (self.interface.structs.len(), ty.variability == Variability::Varying);
        let mut name = name.unwrap_or_else(|| format!("anonymous{index}"));
        while !self.struct_names.insert((name.clone(), varying)) {
            name = format!("{name}_{index}");
        }
        self.interface.structs.push(Struct {
            name,
            varying,
            fields: None,
            size: types.size(ty),
            align: types.align(ty),
        });
        self.structs.insert(ty, index);
        self.unfilled.push(ty);
        index
    }

    fn name_held_structs(&mut self, holder: &str, id: StructId) {
        let types = self.types;
        for member in types.structs[id].members() {
            let innermost =
                std::iter::successors(Some(member.ty), |&ty| types.target(ty).or_else(|| types.element(ty))).last();
            if let Some(Ty { shape: Shape::Struct(held), .. }) = innermost
                && types.structs[held].name.is_none()
            {
                self.held_names.entry(held).or_insert_with(|| format!("{holder}_{}", &self.names[member.name]));
            }
        }
    }

    fn fill(&mut self, ty: Ty) {
        let Some(definition) = self.types.innermost_struct(ty).filter(|definition| definition.is_defined()) else {
            return;
        };
        let field = |(position, member): (usize, &Member)| {
            let part = self.types.part(ty, position);
            Field { name: self.names[member.name].into(), ty: self.describe(part.ty), offset: part.offset }
        };
        let fields = definition.members().iter().enumerate().map(field).collect();
        self.interface.structs[self.structs[&ty]].fields = Some(fields);
    }
}
