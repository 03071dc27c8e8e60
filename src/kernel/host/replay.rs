//! Builds a program's recorded steps for one gang width.

use super::{Function, Id, Program, Record, Step, is_identifier};
use crate::abi::interface::{Export, Interface, Type};
use crate::ir::types::I32;
use crate::ir::{Conv, Definition, Func, Inline, Linkage, Module, Symbol, Value};
use crate::kernel::foreach::Foreach;
use crate::kernel::{Kernel, Library, Range, Scalar, Settings, Spread, Stored, Typed, Unroll, Variable, Write};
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
            });
        }
        Ok(Interface { lanes: settings.lanes, exports, ..Interface::default() })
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
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        let passed = |scalar: Scalar| promoted(scalar).uniform();
        let taken = |scalar: Scalar| if settings.has_narrow_params { scalar.uniform() } else { passed(scalar) };
        let params: Vec<_> = self.params.iter().map(|param| taken(param.ty.scalar().unwrap_or(Scalar::U64))).collect();
        let mut func = Func::new(Conv::C, &params, self.result.map(passed).as_slice());
        let kernel = Kernel::new(&mut func, settings);
        let (values, variables) = Default::default();
        let mut player = Player {
            kernel,
            library,
            module,
            records: &self.records,
            values,
            variables,
            foreach: None,
            observer: self.sees_width.then(Default::default),
            result: None,
        };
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
    /// Where the kernel's lanes may see one another.
    observer: Option<crate::ir::SourceLoc>,
    result: Option<Value>,
}

impl Player<'_> {
    fn bind_param(&mut self, id: Id, record: &Record) {
        let Step::Param(position) = record.step else { return };
        let passed = self.kernel.params()[position];
        // Only the low byte of a `bool` is sure to be set.
        let stored = if record.scalar == Scalar::Bool { Scalar::U8 } else { record.scalar };
        let is_promoted = self.kernel.ty(passed) != stored.uniform();
        let narrowed = if is_promoted { self.kernel.convert(promoted(stored), stored, passed) } else { passed };
        self.values.insert(id, self.kernel.convert(stored, record.scalar, narrowed));
    }

    /// Builds one step.
    fn play(&mut self, id: Id) -> Result<(), String> {
        let record = &self.records[id];
        let scalar = record.scalar;
        // A variable is known by the step that declared it, and has no value of its own.
        let variable = record.args.first().and_then(|first| self.variables.get(first)).copied();
        let mut operands = Vec::new();
        for &arg in &record.args {
            if let Some(&value) = self.values.get(&arg) {
                operands.push(Typed { value, scalar: self.records[arg].scalar });
            }
        }
        let kernel = &mut self.kernel;
        let result = match (&record.step, &operands[..]) {
            (&Step::Constant(bits), []) => kernel.constant(scalar.uniform(), bits),
            (&Step::Unary(op), [operand]) => kernel.unary(op, scalar, operand.value),
            (&Step::Binary(op), [a, b]) => kernel.binary(op, scalar, a.value, b.value),
            (&Step::Compare(comparison), [a, b]) => kernel.compare(comparison, a.scalar, a.value, b.value),
            (Step::Convert, [operand]) => kernel.convert(operand.scalar, scalar, operand.value),
            (Step::Broadcast, [operand]) => kernel.broadcast(scalar, operand.value),
            (Step::Select, [condition, a, b]) => kernel.select(condition.value, a.value, b.value),
            (Step::LaneIndex, []) => kernel.lane_numbers(I32, 1),
            (Step::LaneCount, []) => kernel.constant(I32, kernel.lanes().into()),
            (Step::Get, []) if let Some(variable) = variable => kernel.get(variable),
            (Step::Address(element), [pointer, index]) => {
                kernel.index(pointer.value, index.scalar, index.value, element.bytes().into())
            }
            (Step::Load, [address]) => kernel.load(scalar, Stored::Uniform, address.value),
            (Step::Library(name), args) => match self.library.call(kernel, self.module, name, args)? {
                Some(result) => result.value,
                None => return Err(format!("`{name}` gives no value")),
            },
            (Step::Foreach, [start, end]) => {
                let range = Range { start: start.value, end: end.value, scalar: Scalar::I32 };
                let (foreach, indices) = kernel.begin_foreach(&[range], Spread::Row, Unroll::ByCost, self.observer);
                self.foreach = Some(foreach);
                indices[0]
            }
            _ => {
                self.play_statement(id, variable, &operands);
                return Ok(());
            }
        };
        self.values.insert(id, result);
        Ok(())
    }

    /// Builds a step that gives no value.
    fn play_statement(&mut self, id: Id, variable: Option<Variable>, operands: &[Typed]) {
        let kernel = &mut self.kernel;
        match (&self.records[id].step, operands) {
            (Step::Param(_), []) => {}
            (Step::Declare, [initial]) => _ = self.variables.insert(id, kernel.variable_with(initial.value)),
            (Step::Set, [new]) if let Some(variable) = variable => kernel.set(variable, new.value, Write::Assign),
            (Step::Store, [address, new]) => {
                kernel.store(new.scalar, Stored::Uniform, address.value, new.value, Write::Assign);
            }
            (Step::If, [condition]) => kernel.begin_if(condition.value),
            (Step::Else, []) => kernel.begin_else(),
            (Step::EndIf, []) => kernel.end_if(),
            (Step::Loop, []) => kernel.begin_loop(Unroll::ByCost),
            (Step::While, [condition]) => kernel.loop_while(condition.value),
            (Step::EndLoop, []) => {
                kernel.begin_step();
                kernel.end_loop();
            }
            (Step::EndForeach, []) => {
                kernel.end_foreach(self.foreach.take().expect("the builder pairs each end with a start"));
            }
            (&Step::Leave(exit), []) => kernel.leave(exit),
            (Step::Return, [result]) => {
                self.result = Some(kernel.convert(result.scalar, promoted(result.scalar), result.value));
            }
            (step, _) => unreachable!("the builder has recorded the wrong operands for {step:?}"),
        }
    }
}
