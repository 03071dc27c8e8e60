//! Builds a program's module for one gang width: its symbols, its interface, and each function's body.

use super::Program;
use super::player::Player;
use super::record::{Function, Param, Place, Ty, is_identifier};
use crate::abi::interface::{self, Export, Global, Interface, Type};
use crate::abi::{Form, Scalar, Shape};
use crate::ir::{
    self, Align, Conv, Data, Definition, Fault, Func, Inline, Linkage, Module, SourceLoc, Symbol, mask_type,
};
use crate::kernel::{Kernel, Library, Settings};
use crate::source::SourceMap;
use rustc_hash::FxHashMap;

/// The position in the source map of each place in the host's source.
pub(crate) struct Places(FxHashMap<Place, SourceLoc>);

/// What the functions of a program share while they are built.
pub(super) struct Context<'a> {
    pub(super) library: &'a mut dyn Library,
    pub(super) module: &'a mut Module,
    pub(super) interface: Interface,
    pub(super) functions: FxHashMap<&'a str, (&'a Function, Symbol)>,
    places: &'a Places,
    /// For each struct of the interface, the full name of its Rust type.
    rust_names: Vec<&'static str>,
}

impl Ty {
    pub(super) fn in_registers(self, lanes: u32) -> ir::Type {
        if self.is_varying { self.scalar.varying(lanes) } else { self.scalar.uniform() }
    }
}

impl Program {
    /// Adds to a source map each place where the host has recorded a step.
    pub(crate) fn places(&self, sources: &mut SourceMap) -> Places {
        let mut places = FxHashMap::default();
        for function in &self.functions {
            let of_error = function.error.as_ref().map(|error| error.1);
            for place in function.records.iter().map(|record| record.place).chain([function.place]).chain(of_error) {
                places.entry(place).or_insert_with(|| SourceLoc::new(sources.add_rust_place(place)));
            }
        }
        Places(places)
    }

    /// Builds every function into an empty module. The kernels are its exports.
    pub(crate) fn build(
        &self,
        settings: Settings,
        places: &Places,
        library: &mut dyn Library,
        module: &mut Module,
    ) -> Result<Interface, Fault> {
        let interface = Interface { lanes: settings.lanes, ..Interface::default() };
        let mut cx =
            Context { library, module, interface, functions: FxHashMap::default(), places, rust_names: Vec::new() };
        for function in &self.functions {
            cx.declare(function)?;
        }
        for function in &self.functions {
            let func = function.build(settings, &mut cx).map_err(|fault| function.own(fault))?;
            cx.module
                .define(cx.functions[function.name.as_str()].1, Definition::Function(Box::new(func), Inline::ByCost));
        }
        Ok(cx.interface)
    }
}

impl Function {
    /// Says in a fault's message which function it is in.
    fn own(&self, fault: Fault) -> Fault {
        let kind = if self.is_kernel { "kernel" } else { "function" };
        Fault { message: format!("in the {kind} `{}`, {}", self.name, fault.message), ..fault }
    }

    fn build(&self, settings: Settings, cx: &mut Context) -> Result<Func, Fault> {
        let passed = |ty: Ty| if self.is_kernel { ty.scalar.passed_as() } else { ty.in_registers(settings.lanes) };
        let taken = |ty: Ty| if settings.has_narrow_params { ty.in_registers(settings.lanes) } else { passed(ty) };
        let mut params: Vec<ir::Type> = self.params.iter().map(|param| taken(param.ty)).collect();
        if !self.is_kernel {
            params.push(mask_type(settings.lanes));
        }
        let conv = if self.is_kernel { Conv::C } else { Conv::Lanes };
        let mut func = Func::new(conv, &params, self.result.map(passed).as_slice());
        Player::new(Kernel::new(&mut func, settings), self, cx).play_all()?;
        Ok(func)
    }
}

impl<'a> Context<'a> {
    pub(super) fn loc(&self, place: Place) -> SourceLoc {
        self.places.0[place]
    }

    fn declare(&mut self, function: &'a Function) -> Result<(), Fault> {
        let name = &function.name;
        if !is_identifier(name) || self.functions.contains_key(name.as_str()) {
            let message =
                format!("`{name}` cannot name a kernel or a function, as it is taken or is not an identifier");
            return Err(Fault { loc: self.loc(function.place), message });
        }
        if let Some((problem, place)) = &function.error {
            return Err(function.own(Fault { loc: self.loc(place), message: problem.clone() }));
        }
        if !function.is_kernel {
            // A C function that the program or the library calls may have the same name.
            let symbol = self.module.declare(format!("{name}.function"), Linkage::Local);
            self.functions.insert(name, (function, symbol));
            return Ok(());
        }
        let symbol = self.module.declare(name, Linkage::Export);
        self.functions.insert(name, (function, symbol));
        let params = function.params.iter().map(|param| self.interface_param(param)).collect();
        self.interface.exports.push(Export {
            vectorcall_bytes: None,
            name: name.clone(),
            symbol,
            body: symbol,
            masked: false,
            params,
            result: function.result.map_or(Type::Void, |ty| Type::Scalar(ty.scalar)),
            in_header: true,
        });
        Ok(())
    }

    fn interface_param(&mut self, param: &Param) -> interface::Param {
        let ty = match &param.target {
            Some((shape, is_constant)) => Type::pointer_to(self.interface_type(shape), *is_constant),
            None => Type::Scalar(param.ty.scalar),
        };
        interface::Param { name: param.name.clone(), ty }
    }

    fn interface_type(&mut self, shape: &Shape) -> Type {
        let rust_fields = match &shape.form {
            Form::Scalar(scalar) => return Type::Scalar(*scalar),
            Form::Pointer => return Type::pointer_to(Type::Void, false),
            Form::Array(element, length) => {
                return Type::Array(Box::new(self.interface_type(element)), Some(*length as u32));
            }
            Form::Struct(fields) => fields,
        };
        if let Some(index) = self.rust_names.iter().position(|&name| name == shape.name) {
            return Type::Struct(index);
        }
        let mut fields = Vec::new();
        for field in rust_fields {
            let name = if is_identifier(field.name) { field.name.into() } else { format!("_{}", field.name) };
            fields.push(interface::Field { name, ty: self.interface_type(&field.shape), offset: field.offset });
        }
        fields.sort_by_key(|field| field.offset);
        let path = shape.name.split('<').next().unwrap_or(shape.name);
        let mut name = path.rsplit("::").next().unwrap_or(path).to_owned();
        while self.interface.structs.iter().any(|other| other.name == name) {
            name.push('_');
        }
        let (size, align) = (shape.size, shape.align);
        let described =
            interface::Struct { name, varying: false, fields: Some(fields), size, align, words_with_float16: None };
        self.interface.structs.push(described);
        self.rust_names.push(shape.name);
        Type::Struct(self.rust_names.len() - 1)
    }

    /// The variable with a name, which is defined when it is first met.
    pub(super) fn global(&mut self, name: &str, shape: &Shape) -> Result<Symbol, String> {
        let ty = self.interface_type(shape);
        match (self.interface.find_global(name), self.module.find(name)) {
            (Ok(known), _) if known.ty == ty => return Ok(known.symbol),
            (_, Some(_)) => return Err(format!("`{name}` already names something else, or has another type")),
            (_, None) => {}
        }
        let symbol = self.module.declare(name, Linkage::Global);
        let data = Data { size: shape.size, align: Align::of(shape.align.into()), writable: true, ..Data::default() };
        self.module.define(symbol, Definition::Data(data));
        self.interface.globals.push(Global { name: name.into(), symbol, ty, constant: false });
        Ok(symbol)
    }

    pub(super) fn table(&mut self, bytes: &[u8], align: u32) -> Symbol {
        let symbol = self.module.declare(format!("table.{}", self.module.symbols.len()), Linkage::Local);
        let data =
            Data { size: bytes.len() as u64, bytes: bytes.into(), align: Align::of(align.into()), ..Data::default() };
        self.module.define(symbol, Definition::Data(data));
        symbol
    }

    /// The C function with a name. The host's is checked against these types.
    pub(super) fn import(
        &mut self,
        name: &str,
        params: Vec<Type>,
        result: Option<Scalar>,
        loc: SourceLoc,
    ) -> Result<Symbol, String> {
        let is_own = self.interface.find_export(name).is_ok() || self.interface.find_global(name).is_ok();
        if is_own || !is_identifier(name) {
            return Err(format!("`{name}` cannot name a host function, as it is taken or is not an identifier"));
        }
        let params = params.into_iter().map(|ty| interface::Param { name: String::new(), ty }).collect();
        let result = result.map_or(Type::Void, Type::Scalar);
        let prototype = interface::Prototype { name: name.into(), vectorcall_bytes: None, params, result };
        self.interface.imports.push(interface::Import { prototype, loc });
        Ok(self.module.find(name).unwrap_or_else(|| self.module.declare(name, Linkage::Global)))
    }
}
