//! Cranelift functions that a host has made in memory. `tests/scalar/` compares random ones with Cranelift's results.

use crate::{Result, assert_error};
use lanelift::cranelift::codegen::ir::types::{F32, F64, I32, I64, I128};
use lanelift::cranelift::codegen::ir::{AbiParam, Function, InstBuilder, MemFlagsData, Signature, SourceLoc};
use lanelift::cranelift::codegen::ir::{TrapCode, Type, UserFuncName, Value};
use lanelift::cranelift::frontend::{FunctionBuilder, FunctionBuilderContext};
use lanelift::cranelift::module::{DataDescription, FuncId, Linkage, Module};
use lanelift::cranelift::{ClifModule, Input, Output};
use lanelift::{Compiler, Trap};

fn signature(module: &ClifModule, params: &[Type], results: &[Type]) -> Signature {
    let mut signature = module.make_signature();
    signature.params.extend(params.iter().copied().map(AbiParam::new));
    signature.returns.extend(results.iter().copied().map(AbiParam::new));
    signature
}

/// `body` gets the parameters, and gives the result.
fn function(
    module: &mut ClifModule,
    params: &[Type],
    result: Type,
    body: impl FnOnce(&mut ClifModule, &mut FunctionBuilder, &[Value]) -> Value,
) -> Function {
    let mut function = Function::with_name_signature(UserFuncName::user(0, 7), signature(module, params, &[result]));
    let mut scratch = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(&mut function, &mut scratch);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let params = b.block_params(entry).to_vec();
    let result = body(module, &mut b, &params);
    b.ins().return_(&[result]);
    b.seal_all_blocks();
    b.finalize(module.target_config());
    function
}

fn define(module: &mut ClifModule, name: &str, linkage: Linkage, function: Function) -> Result<FuncId> {
    let id = module.declare_function(name, linkage, &function.signature)?;
    module.define_function(id, &mut lanelift::cranelift::codegen::Context::for_function(function))?;
    Ok(id)
}

fn call(module: &mut ClifModule, b: &mut FunctionBuilder, callee: FuncId, args: &[Value]) -> Value {
    let callee = module.declare_func_in_func(callee, b.func);
    let call = b.ins().call(callee, args);
    b.inst_results(call)[0]
}

pub(crate) fn swap_bytes() -> Function {
    function(&mut ClifModule::new(), &[I32], I32, |_, b, params| b.ins().bswap(params[0]))
}

#[test]
fn a_lone_function_is_named_by_its_numbers() -> Result {
    let module = Compiler::new().jit(swap_bytes())?;
    assert_eq!(unsafe { module.kernel::<fn(i32) -> i32>("u0_7")?.call(0x0102_0304) }, 0x0403_0201);
    Ok(())
}

#[cfg(feature = "objects")]
#[test]
fn a_vectorised_function_goes_into_an_object() -> Result {
    let objects = Compiler::new().vectorize("u0_7", &[Input::Varying], &[]).compile(swap_bytes())?;
    let header = objects.files()[0].header();
    assert!(header.contains("u0_7(const int32_t *arg0, int32_t *result0, int64_t start, int64_t end)"), "{header}");
    Ok(())
}

#[test]
fn callees_data_and_imports_come_along() -> Result {
    static BIAS: i32 = 1000;
    let mut clif = ClifModule::new();
    let table = clif.declare_data("table", Linkage::Local, false, false)?;
    let mut description = DataDescription::new();
    description.define([10, 20, 30, 40].into());
    clif.define_data(table, &description)?;
    let bias = clif.declare_data("bias", Linkage::Import, false, false)?;
    let twice = clif.declare_function("twice", Linkage::Import, &signature(&clif, &[I32], &[I32]))?;

    let look_up = function(&mut clif, &[I64], I32, |clif, b, params| {
        let [table, bias] = [table, bias].map(|data| {
            let global = clif.declare_data_in_func(data, b.func);
            b.ins().symbol_value(I64, global)
        });
        let address = b.ins().iadd(table, params[0]);
        let entry = b.ins().uload8(I32, MemFlagsData::trusted(), address, 0);
        let bias = b.ins().load(I32, MemFlagsData::trusted(), bias, 0);
        b.ins().iadd(entry, bias)
    });
    let look_up = define(&mut clif, "look_up", Linkage::Local, look_up)?;
    let row = function(&mut clif, &[I64], I32, |clif, b, params| {
        let found = call(clif, b, look_up, params);
        call(clif, b, twice, &[found])
    });
    define(&mut clif, "row", Linkage::Export, row)?;

    let compiler = Compiler::new().host_function("twice", |x: i32| 2 * x).host_symbol("bias", (&raw const BIAS).cast());
    assert_eq!(unsafe { compiler.jit(&clif)?.kernel::<fn(i64) -> i32>("row")?.call(2) }, 2060);
    let module = compiler.vectorize("row", &[Input::Varying], &[]).jit(&clif)?;
    let mut results = [0; 3];
    let row = module.kernel::<fn(*const i64, *mut i32, i64, i64)>("row")?;
    unsafe { row.call([3, 0, 1].as_ptr(), results.as_mut_ptr(), 0, 3) };
    assert_eq!(results, [2080, 2020, 2040]);
    Ok(())
}

#[test]
fn a_math_function_that_the_host_gives_is_not_replaced() -> Result {
    let mut clif = ClifModule::new();
    let sin = clif.declare_function("sin", Linkage::Import, &signature(&clif, &[F64], &[F64]))?;
    let row = function(&mut clif, &[F64], F64, |clif, b, params| call(clif, b, sin, params));
    define(&mut clif, "row", Linkage::Export, row)?;

    let sum = |compiler: Compiler| -> Result<f64> {
        let module = compiler.vectorize("row", &[Input::Varying], &[Output::Sum]).jit(&clif)?;
        let (row, mut sum) = (module.kernel::<fn(*const f64, *mut f64, i64, i64)>("row")?, 0.0);
        unsafe { row.call([1.0, 2.0].as_ptr(), &mut sum, 0, 2) };
        Ok(sum)
    };
    assert!((sum(Compiler::new())? - (1f64.sin() + 2f64.sin())).abs() < 1e-14);
    assert_eq!(sum(Compiler::new().host_function("sin", |x: f64| x))?, 3.0);
    Ok(())
}

#[test]
fn a_trap_has_its_code_and_its_srcloc() -> Result {
    let checked = function(&mut ClifModule::new(), &[I32], I32, |_, b, params| {
        b.set_srcloc(SourceLoc::new(41));
        b.ins().trapz(params[0], TrapCode::unwrap_user(5));
        b.set_srcloc(SourceLoc::new(42));
        let less = b.ins().iadd_imm_s(params[0], -1);
        b.ins().udiv(params[0], less)
    });
    let module = Compiler::new().vectorize("u0_7", &[Input::Varying], &[Output::Ignore]).jit(checked)?;
    let kernel = module.kernel::<fn(*const i32, i64, i64)>("u0_7")?;
    let failure = |rows: &[i32]| {
        let error = unsafe { kernel.try_call(rows.as_ptr(), 0, rows.len() as i64) }.err()?;
        Some((error.trap()?, error.location()?.srcloc?.bits()))
    };
    assert_eq!(failure(&[2, 3, 0]), Some((Trap::User(5), 41)));
    assert_eq!(failure(&[2, 1, 3]), Some((Trap::DivisionByZero, 42)));
    assert_eq!(failure(&[2, 3, 4]), None);
    Ok(())
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let refusal = |body: fn(&mut FunctionBuilder, Value) -> Value| {
        Compiler::new().jit(function(&mut ClifModule::new(), &[I64], I64, |_, b, params| body(b, params[0])))
    };
    assert_error(refusal(|b, _| b.ins().get_stack_pointer(I64)), &["`get_stack_pointer`", "<u0_7>:3"]);
    let wide = |b: &mut FunctionBuilder, x| {
        let wide = b.ins().uextend(I128, x);
        b.ins().ireduce(I64, wide)
    };
    assert_error(refusal(wide), &["i128", "uextend"]);
    assert_error(refusal(|b, x| b.ins().fcvt_from_sint(F32, x)), &["Cranelift's verifier refuses `u0_7`"]);
}

#[test]
fn a_request_must_suit_its_function() {
    let refusal = |name, inputs, outputs| Compiler::new().vectorize(name, inputs, outputs).jit(swap_bytes());
    assert_error(refusal("row", &[Input::Index], &[]), &["no such function", "`u0_7`"]);
    assert_error(refusal("u0_7", &[], &[]), &["an input for each parameter, which makes 1 and not 0"]);
    assert_error(refusal("u0_7", &[Input::Pointer], &[]), &["only an i64 can be a pointer"]);
    assert_error(
        refusal("u0_7", &[Input::Index], &[Output::Sum; 2]),
        &["an output for each result, which makes 1 and not 2"],
    );
    assert_error(Compiler::new().vectorize("f", &[], &[]).jit("export void f() {}"), &["only Cranelift functions"]);
}
