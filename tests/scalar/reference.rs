//! Compiles a program with Cranelift's own back end, and catches its traps.

use crate::Result;
use crate::generate::{HOST_FUNCTION, Program};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use cranelift_jit::{JITBuilder, JITModule};
use lanelift::Trap;
use lanelift::cranelift::codegen::Context;
use lanelift::cranelift::module::{Module, ModuleDeclarations, default_libcall_names};
use std::cell::Cell;
use std::collections::HashMap;

#[repr(C)]
pub struct Results(pub [i64; 2]);

/// The index is in a whole register, so this suits a function whose index has 32 bits too.
pub type Row = unsafe extern "C" fn(*const u64, *mut u64, *mut u64, i32, usize, i32, f32) -> Results;

pub struct Reference {
    module: Option<JITModule>,
    row: Row,
    /// By the address of the instruction that traps.
    traps: HashMap<usize, Trap>,
}

thread_local! {
    static WAY_OUT: Cell<*const Yielder<(), usize>> = const { Cell::new(std::ptr::null()) };
    static STACK: Cell<Option<DefaultStack>> = const { Cell::new(None) };
}

/// Leaves the coroutine that the function runs in, with the address of the instruction.
extern "C" fn on_trap(_: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    if WAY_OUT.get().is_null() {
        std::process::abort();
    }
    // SAFETY: the pointer is set only while its coroutine runs, and the handler is on that's stack.
    unsafe { (*WAY_OUT.get()).suspend((*info).si_addr().addr()) };
}

impl Reference {
    pub fn new(declarations: &ModuleDeclarations, program: &Program, host_function: *const u8) -> Result<Self> {
        for signal in [libc::SIGILL, libc::SIGFPE] {
            // SAFETY: the handler has this signature. It never returns, so the signal must not stay blocked.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                (action.sa_sigaction, action.sa_flags) =
                    (on_trap as *const () as usize, libc::SA_SIGINFO | libc::SA_NODEFER);
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
        let mut builder = JITBuilder::with_flags(&[("enable_verifier", "false")], default_libcall_names())?;
        builder.symbol(HOST_FUNCTION, host_function);
        let mut module = JITModule::new(builder);
        for (id, declared) in declarations.get_functions() {
            module.declare_function(&declared.linkage_name(id), declared.linkage, &declared.signature)?;
        }
        for (id, declared) in declarations.get_data_objects() {
            module.declare_data(&declared.linkage_name(id), declared.linkage, declared.writable, false)?;
        }
        module.define_data(program.data.0, &program.data.1)?;
        let mut offsets = Vec::new();
        for (id, function) in &program.functions {
            let mut context = Context::for_function(function.clone());
            module.define_function(*id, &mut context).map_err(|error| format!("Cranelift: {error:?}"))?;
            let code = context.compiled_code().ok_or("the function has no code")?;
            offsets.extend(code.buffer.traps().iter().map(|trap| (*id, trap.offset as usize, Trap::from(trap.code))));
        }
        module.finalize_definitions()?;
        let traps = offsets
            .into_iter()
            .map(|(id, offset, trap)| (module.get_finalized_function(id).addr() + offset, trap))
            .collect();
        let address = module.get_finalized_function(program.functions.last().ok_or("no function")?.0);
        // SAFETY: the generator gives the last function this signature.
        Ok(Self { row: unsafe { std::mem::transmute::<*const u8, Row>(address) }, module: Some(module), traps })
    }

    pub fn call<T>(&self, call: impl FnOnce(Row) -> T) -> std::result::Result<T, Trap> {
        let body = |yielder: &Yielder<(), usize>, ()| {
            WAY_OUT.set(yielder);
            call(self.row)
        };
        // SAFETY: the coroutine ends here, and holds nothing that needs dropping when it traps.
        unsafe {
            let mut coroutine = Coroutine::with_stack_unchecked(STACK.take().unwrap_or_default(), body);
            let outcome = coroutine.resume(());
            WAY_OUT.set(std::ptr::null());
            coroutine.force_reset();
            STACK.set(Some(coroutine.into_stack()));
            match outcome {
                CoroutineResult::Return(result) => Ok(result),
                CoroutineResult::Yield(address) => Err(self.traps[&address]),
            }
        }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        // SAFETY: none of its functions is running, and the pointer to one goes with it.
        unsafe { self.module.take().expect("it is dropped once").free_memory() };
    }
}
