//! Builds a program's recorded steps for one gang width.

use super::{Function, Id, Program, Record, Step, is_identifier};
use crate::abi::interface::{Export, ExportSymbols, Interface, Type};
use crate::ir::types::I32;
use crate::ir::{Conv, Definition, Func, Inline, Linkage, Module, Symbol, Value};
use crate::kernel::foreach::Foreach;
use crate::kernel::{
    Kernel, Library, Range, Scalar, Scratch, Settings, Spread, Stored, Typed, Unroll, Variable, Write,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// How C passes a scalar.
fn promoted(scalar: Scalar) -> Scalar {
    if scalar.bytes() < 4 { Scalar::I32 } else { scalar }
}

impl Program {
    /// Builds every kernel into an empty module, as an export.
    pub(crate) fn build(
        &self,
        settings: Settings,
        library: &mut dyn Library,
        module: &mut Module,
    ) -> Result<Interface, String> {
        let mut exports = Vec::new();
        let mut names = FxHashSet::default();
        for function in &self.functions {
            let name = &function.name;
            if !is_identifier(name) || !names.insert(name) {
                return Err(format!("`{name}` cannot name a kernel, as it is taken or is not an identifier"));
            }
            let symbol = module.declare(name, Linkage::Export);
            function.define(symbol, settings, library, module)?;
            exports.push(Export {
                vectorcall_bytes: None,
                name: name.clone(),
                symbol,
                body: symbol,
                masked: false,
                params: function.params.clone(),
                result: function.result.map_or(Type::Void, Type::Scalar),
                in_header: true,
                sees_width: function.sees_width,
            });
        }
        Ok(Interface { lanes: settings.lanes, exports, ..Interface::default() })
    }

    /// Adds to a module a local copy of the kernels at these positions, for the width in `settings`.
    pub(crate) fn build_copies(
        &self,
        kernels: &[usize],
        settings: Settings,
        library: &mut dyn Library,
        module: &mut Module,
    ) -> Result<Vec<ExportSymbols>, String> {
        let mut copies = Vec::new();
        for &position in kernels {
            let function = &self.functions[position];
            let symbol = module.declare(format!("{}.x{}", function.name, settings.lanes), Linkage::Local);
            function.define(symbol, settings, library, module)?;
            copies.push(ExportSymbols { entry: symbol, body: symbol });
        }
        Ok(copies)
    }
}

impl Function {
    fn define(
        &self,
        symbol: Symbol,
        settings: Settings,
        library: &mut dyn Library,
        module: &mut Module,
    ) -> Result<(), String> {
        let func = self
            .build(settings, library, module)
            .map_err(|problem| format!("in the kernel `{}`, {problem}", self.name))?;
        module.define(symbol, Definition::Function(Box::new(func), Inline::ByCost));
        Ok(())
    }

    fn build(&self, settings: Settings, library: &mut dyn Library, module: &mut Module) -> Result<Func, String> {
        self.error.clone().map_or(Ok(()), Err)?;
        let passed = |scalar: Scalar| promoted(scalar).uniform();
        let params: Vec<_> = self.params.iter().map(|param| passed(param.ty.scalar().unwrap_or(Scalar::U64))).collect();
        let (mut func, mut scratch) = (Func::new(Conv::C, &params, self.result.map(passed).as_slice()), Scratch::new());
        let kernel = Kernel::new(&mut func, &mut scratch, settings);
        let (values, variables) = Default::default();
        let mut player =
            Player { kernel, library, module, records: &self.records, values, variables, foreach: None, result: None };
        // A parameter may have been declared inside a branch, and used after it.
        for (id, record) in self.records.iter().enumerate() {
            player.bind_param(id, record);
        }
        for id in 0..self.records.len() {
            player.play(id)?;
        }
        player.kernel.finish(player.result.as_slice()).map_err(|fault| fault.message)?;
        Ok(func)
    }
}

struct Player<'a> {
    kernel: Kernel<'a>,
    library: &'a mut dyn Library,
    module: &'a mut Module,
    records: &'a [Record],
    values: FxHashMap<Id, Value>,
    variables: FxHashMap<Id, Variable>,
    /// The open `foreach`.
    foreach: Option<Foreach>,
    result: Option<Value>,
}

impl Player<'_> {
    fn bind_param(&mut self, id: Id, record: &Record) {
        let Step::Param(position) = record.step else { return };
        let passed = self.kernel.params()[position];
        // Only the low byte of a `bool` is sure to be set.
        let stored = if record.scalar == Scalar::Bool { Scalar::U8 } else { record.scalar };
        let narrowed = self.kernel.convert(promoted(stored), stored, passed);
        self.values.insert(id, self.kernel.convert(stored, record.scalar, narrowed));
    }

    /// Builds one step.
    fn play(&mut self, id: Id) -> Result<(), String> {
        let Record { ref step, ref args, scalar, .. } = self.records[id];
        let value = |position: usize| self.values[&args[position]];
        let type_of = |position: usize| self.records[args[position]].scalar;
        let kernel = &mut self.kernel;
        let result = match *step {
            Step::Constant(bits) => kernel.constant(scalar.uniform(), bits),
            Step::Unary(op) => kernel.unary(op, scalar, value(0)),
            Step::Binary(op) => kernel.binary(op, scalar, value(0), value(1)),
            Step::Compare(comparison) => kernel.compare(comparison, type_of(0), value(0), value(1)),
            Step::Convert => kernel.convert(type_of(0), scalar, value(0)),
            Step::Broadcast => kernel.broadcast(scalar, value(0)),
            Step::Select => kernel.select(value(0), value(1), value(2)),
            Step::LaneIndex => kernel.lane_numbers(I32, 1),
            Step::LaneCount => kernel.constant(I32, kernel.lanes().into()),
            Step::Get => kernel.get(self.variables[&args[0]]),
            Step::Address(element) => kernel.index(value(0), type_of(1), value(1), element.bytes().into()),
            Step::Load => kernel.load(scalar, Stored::Uniform, value(0)),
            Step::Library(name) => {
                let args: Vec<_> = (0..args.len())
                    .map(|position| Typed { value: value(position), scalar: type_of(position) })
                    .collect();
                let result = self.library.call(kernel, self.module, name, &args)?;
                result.ok_or_else(|| format!("`{name}` gives no value"))?.value
            }
            Step::Foreach => {
                let range = Range { start: value(0), end: value(1), scalar: Scalar::I32 };
                let (foreach, indices) = kernel.begin_foreach(&[range], Spread::Row, Unroll::ByCost);
                self.foreach = Some(foreach);
                indices[0]
            }
            Step::EndForeach => {
                kernel.end_foreach(self.foreach.take().expect("the builder pairs each end with a start"));
                return Ok(());
            }
            _ => {
                self.statement(id);
                return Ok(());
            }
        };
        self.values.insert(id, result);
        Ok(())
    }

    fn statement(&mut self, id: Id) {
        let Record { step, args, .. } = &self.records[id];
        let value = |position: usize| self.values[&args[position]];
        let type_of = |position: usize| self.records[args[position]].scalar;
        let kernel = &mut self.kernel;
        match *step {
            Step::Declare => _ = self.variables.insert(id, kernel.variable_with(value(0))),
            Step::Set => kernel.set(self.variables[&args[0]], value(1), Write::Assign),
            Step::Store => kernel.store(type_of(1), Stored::Uniform, value(0), value(1), Write::Assign),
            Step::If => kernel.begin_if(value(0)),
            Step::Else => kernel.begin_else(),
            Step::EndIf => kernel.end_if(),
            Step::Loop => kernel.begin_loop(Unroll::ByCost),
            Step::While => kernel.loop_while(value(0)),
            Step::EndLoop => {
                kernel.begin_step();
                kernel.end_loop();
            }
            Step::Leave(exit) => kernel.leave(exit),
            Step::Return => self.result = Some(kernel.convert(type_of(0), promoted(type_of(0)), value(0))),
            _ => {}
        }
    }
}
