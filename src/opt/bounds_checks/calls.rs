//! Finds what touches memory without being a load or a store, and refuses what no check can make safe.

use super::{Request, refusal};
use crate::ir::types::I64;
use crate::ir::{Cfg, Class, Conv, Definition, Fault, Func, Inst, Module, Op, Symbol, TypeExt, Value};
use crate::opt::blocks;
use crate::source::Trap;

/// Bytes in a row that one instruction touches, of which there may be any number.
pub(super) struct Run {
    pub(super) inst: Inst,
    pub(super) address: Value,
    pub(super) bytes: Value,
    pub(super) is_write: bool,
    /// What the address must be a multiple of.
    pub(super) align: u64,
}

/// A safe call is always watched, so nothing runs after a failure, and every trap must be one.
pub(super) fn end_blocks_at_failures(func: &mut Func) {
    for block in func.blocks().collect::<Vec<_>>() {
        let failure = func.insts(block).find(|&inst| matches!(func.op(inst), Op::Fail(_)));
        let terminator = func.terminator(block);
        if let Some(failure) = failure {
            let loc = func.loc(failure);
            func.split_block(func.next_inst(failure).expect("a block ends in a terminator"));
            let mut b = func.at_end(block);
            b.loc = loc;
            b.effect(Op::Trap, &[]);
        } else if func.op(terminator) == Op::Trap {
            let no_message = func.constant(I64, 0);
            func.before(terminator).effect(Op::Fail(Trap::Assertion.number()), &[no_message]);
        }
    }
    let cfg = Cfg::new(func);
    blocks::remove_unreachable(func, &cfg);
}

pub(super) fn find_runs(func: &mut Func, module: &Module, request: &Request) -> Result<Vec<Run>, Fault> {
    let mut runs = Vec::new();
    for inst in func.all_insts() {
        let args = func.args(inst);
        match func.op(inst) {
            Op::Call(callee, conv) => runs.extend(runs_of_call(func, inst, (callee, conv), module, request)?),
            Op::CallIndirect(_) => return Err(refusal(func, inst, "this calls through a pointer")),
            Op::Alloca => return Err(refusal(func, inst, "this takes stack memory as it runs")),
            Op::Atomic(_) | Op::AtomicSwap | Op::AtomicCas => {
                let size = func.ty(args[1]).bytes().into();
                runs.push(Run { inst, address: args[0], bytes: func.constant(I64, size), is_write: true, align: size });
            }
            Op::CompressStore(mem) => {
                let mut b = func.before(inst);
                let bits = b.op(Op::MaskBits, I64, &[args[2]]);
                let count = b.unary(Op::Popcnt, bits);
                let bytes = b.with_constant(Op::Mul, count, b.ty(args[0]).lane_bytes().into());
                let address = b.with_constant(Op::Add, args[1], i64::from(mem.offset) as u64);
                runs.push(Run { inst, address, bytes, is_write: true, align: 1 });
            }
            Op::Fence | Op::Clock | Op::GetFloatMode | Op::SetFloatMode | Op::Fail(_) => {}
            op if op.class() == Class::Barrier => {
                return Err(refusal(func, inst, "it is not known which memory this touches"));
            }
            _ => {}
        }
    }
    Ok(runs)
}

fn runs_of_call(
    func: &Func,
    inst: Inst,
    (callee, conv): (Symbol, Conv),
    module: &Module,
    request: &Request,
) -> Result<Vec<Run>, Fault> {
    let (name, args) = (module.symbols[callee].name.as_str(), func.args(inst));
    if !matches!(module.symbols[callee].definition, Definition::Import) {
        return Err(refusal(func, inst, "this call cannot be inlined, being recursive or too large"));
    }
    if conv == Conv::C && (request.is_harmless)(name) {
        return Ok(Vec::new());
    }
    let is_word = |&value: &Value| func.ty(value) == I64;
    let run = |address: Value, bytes: Value, is_write: bool| Run { inst, address, bytes, is_write, align: 1 };
    let is_from_c = conv == Conv::C && (request.is_from_c)(name);
    let reason = match (name, &args[..]) {
        ("memcpy" | "memmove" | "memcmp", &[first, second, bytes]) if is_from_c && args.iter().all(is_word) => {
            return Ok(vec![run(first, bytes, name != "memcmp"), run(second, bytes, false)]);
        }
        ("memset", &[to, _, bytes]) if is_from_c && [to, bytes].iter().all(is_word) => {
            return Ok(vec![run(to, bytes, true)]);
        }
        ("ISPCAlloc" | "ISPCLaunch" | "ISPCSync", _) => "it has tasks".into(),
        ("malloc" | "posix_memalign" | "_aligned_malloc" | "free" | "_aligned_free", _) => "it uses the heap".into(),
        ("printf" | "puts" | "fflush", _) => "it prints".into(),
        _ => format!("`{name}` is neither a safe host function nor one of C's math functions"),
    };
    Err(refusal(func, inst, reason))
}
