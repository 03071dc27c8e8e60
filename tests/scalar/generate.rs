//! Makes a random program with `cranelift-frontend`: some helpers, and then the function `row`.
//!
//! ```text
//! helper(memory, depth: i32, i64, f32) -> i64          may use 32 bytes at `memory`, and call itself if `depth` > 0
//! row(table, records, shared, i32, index, i32, f32) -> i64, i64
//! ```
//!
//! Every loop counts down, and every address is masked, so a program always ends and never faults.

use crate::Result;
use lanelift::cranelift::ClifModule;
use lanelift::cranelift::codegen::Context;
use lanelift::cranelift::codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use lanelift::cranelift::codegen::ir::{
    AbiParam, Block, FuncRef, Function, InstBuilder, Signature, StackSlotData, StackSlotKind, Type, Value,
};
use lanelift::cranelift::frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use lanelift::cranelift::module::{DataDescription, DataId, FuncId, Linkage, Module};
use std::fmt;

pub const HOST_FUNCTION: &str = "host_function";
/// The sizes of the memory that all rows read, and of each row's own.
pub const TABLE_BYTES: usize = 2048;
pub const RECORD_BYTES: usize = 32;
pub const INTEGERS: [Type; 6] = [I8, I16, I32, I32, I64, I64];
pub const TYPES: [Type; 8] = [I8, I16, I32, I32, I32, I64, F32, F64];

pub struct Program {
    pub functions: Vec<(FuncId, Function)>,
    pub data: (DataId, DataDescription),
}

/// Builds one function.
pub struct Generator<'a> {
    pub b: FunctionBuilder<'a>,
    pub rng: &'a mut fastrand::Rng,
    /// Each with its type, and whether it is given only values that are the same for all rows.
    pub variables: Vec<(Variable, Type, bool)>,
    /// Memory that is only read: the table or the module's data.
    pub tables: Vec<Value>,
    /// Memory of [`RECORD_BYTES`] that is this row's own. A slot may have one type for all its accesses.
    pub records: Vec<(Value, Option<Type>)>,
    /// In `row`: the memory that all rows update, and the row's number as an `i64`.
    pub shared_and_index: Option<(Value, Value)>,
    /// In a helper: itself, and its parameter `depth`.
    pub recursion: Option<(FuncRef, Value)>,
    pub helpers: Vec<FuncRef>,
    pub host_function: FuncRef,
    /// The blocks that a jump can lead to from here: the ends of open statements, and the headers of open loops.
    pub labels: Vec<Block>,
    pub loop_depth: u32,
    pub statements_left: u32,
    pub may_trap: bool,
}

fn signature(module: &ClifModule, params: &[Type], results: &[Type]) -> Signature {
    let abi = |types: &[Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
    Signature { params: abi(params), returns: abi(results), ..module.make_signature() }
}

impl Program {
    pub fn new(rng: &mut fastrand::Rng, module: &mut ClifModule) -> Result<Self> {
        let mut host_signature = signature(module, &[I64, I8], &[I32]);
        host_signature.params[1] = host_signature.params[1].sext();
        let host_function = module.declare_function(HOST_FUNCTION, Linkage::Import, &host_signature)?;
        let mut data = (module.declare_data("constants", Linkage::Local, false, false)?, DataDescription::new());
        data.1.define((0..TABLE_BYTES).map(|_| rng.u8(..)).collect());
        module.define_data(data.0, &data.1)?;

        let mut program = Self { functions: Vec::new(), data };
        let (helpers, may_trap) = (rng.usize(..5).saturating_sub(2), rng.u8(..3) == 0);
        for number in 0..=helpers {
            let (name, signature) = if number < helpers {
                (format!("helper{number}"), signature(module, &[I64, I32, I64, F32], &[I64]))
            } else {
                let index = if rng.bool() { I32 } else { I64 };
                ("row".into(), signature(module, &[I64, I64, I64, I32, index, I32, F32], &[I64, I64]))
            };
            let id = module.declare_function(&name, Linkage::Local, &signature)?;
            let mut function = Function::new();
            function.signature = signature;
            program.build(rng, module, [id, host_function], may_trap, &mut function);
            module.define_function(id, &mut Context::for_function(function.clone()))?;
            program.functions.push((id, function));
        }
        Ok(program)
    }

    fn build(
        &self,
        rng: &mut fastrand::Rng,
        module: &mut ClifModule,
        callees: [FuncId; 2],
        may_trap: bool,
        function: &mut Function,
    ) {
        let [own, host_function] = callees.map(|id| module.declare_func_in_func(id, function));
        let helpers = self.functions.iter().map(|&(id, _)| module.declare_func_in_func(id, function)).collect();
        let constants = module.declare_data_in_func(self.data.0, function);
        let mut scratch = FunctionBuilderContext::new();
        let mut b = FunctionBuilder::new(function, &mut scratch);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        let (params, tables) = (b.block_params(entry).to_vec(), vec![b.ins().symbol_value(I64, constants)]);
        let mut generator = Generator {
            statements_left: rng.u32(2..if params.len() == 4 { 8 } else { 18 }),
            b,
            rng,
            variables: Vec::new(),
            tables,
            records: Vec::new(),
            shared_and_index: None,
            recursion: None,
            helpers,
            host_function,
            labels: Vec::new(),
            loop_depth: 0,
            may_trap,
        };
        generator.start(own, &params);
        while generator.statements_left > 0 {
            generator.statement();
        }
        generator.finish();
        generator.b.seal_all_blocks();
        generator.b.finalize(module.target_config());
    }
}

impl Generator<'_> {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn declare(&mut self, value: Value, is_uniform: bool) {
        let ty = self.b.func.dfg.value_type(value);
        let variable = self.b.declare_var(ty);
        self.b.def_var(variable, value);
        self.variables.push((variable, ty, is_uniform));
    }

    fn start(&mut self, own: FuncRef, params: &[Value]) {
        match *params {
            [memory, depth, integer, float] => {
                self.records.push((memory, None));
                self.recursion = Some((own, depth));
                self.declare(depth, true);
                self.declare(integer, false);
                self.declare(float, false);
            }
            [table, records, shared, uniform, index, integer, float] => {
                let wide = match self.b.func.dfg.value_type(index) {
                    I64 => index,
                    _ if self.rng.bool() => self.b.ins().uextend(I64, index),
                    _ => self.b.ins().sextend(I64, index),
                };
                let offset = self.b.ins().imul_imm_u(wide, RECORD_BYTES as i64);
                self.records.push((self.b.ins().iadd(records, offset), None));
                self.tables.push(table);
                self.shared_and_index = Some((shared, wide));
                self.declare(uniform, true);
                for value in [index, integer, float] {
                    self.declare(value, false);
                }
            }
            _ => unreachable!("there are two kinds of function"),
        }
        for _ in 0..self.rng.u32(1..4) {
            let (ty, is_uniform) = (self.pick(&TYPES), self.one_in(3));
            let value = self.expression(ty, is_uniform, 1);
            self.declare(value, is_uniform);
        }
        if self.one_in(3) {
            self.add_slot();
        }
    }

    fn add_slot(&mut self) {
        let slot =
            self.b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, RECORD_BYTES as u32, 3));
        let (address, ty) = (self.b.ins().stack_addr(I64, slot, 0), self.pick(&[I32, I32, I64, F32, F64]));
        let first = self.expression(ty, false, 0);
        for offset in (0..RECORD_BYTES as i32).step_by(ty.bytes() as usize) {
            let value = if self.one_in(3) { self.constant(ty) } else { first };
            self.store(value, address, offset);
        }
        let has_one_type = !self.one_in(3);
        self.records.push((address, has_one_type.then_some(ty)));
    }

    /// Returns values that depend on several variables.
    pub fn finish(&mut self) {
        let mut hash = self.b.ins().iconst(I64, self.rng.i64(..));
        for _ in 0..3 {
            let (variable, ..) = self.pick(&self.variables.clone());
            let value = self.b.use_var(variable);
            let bits = self.bits_of(value, I64);
            let turned = self.b.ins().rotl_imm_u(hash, 13);
            hash = self.b.ins().bxor(turned, bits);
        }
        let mut results = vec![hash];
        if self.shared_and_index.is_some() {
            let condition = self.condition(false, 0);
            results.push(self.bits_of(condition, I64));
        }
        self.b.ins().return_(&results);
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.functions.iter().try_for_each(|(id, function)| writeln!(f, "; {id}\n{function}"))
    }
}
