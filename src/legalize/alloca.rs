//! Takes the memory of `alloca` from the heap, for a back end whose frames have a fixed size.
//!
//! Each piece begins with the address of the one before it, and the function frees that list when it returns.
//!
//! ```text
//! v1 = alloca v0     =>     v2 = call malloc(v0 + 72);  store (load last), v2;  store v2, last
//!                           v1 = (v2 + 71) & -64
//! ```

use crate::ir::types::I64;
use crate::ir::{Align, Conv, Definition, Func, Inst, Linkage, Mem, Module, Op, Symbol, Value};

/// What `Op::Alloca` promises.
const ALIGN: u64 = 64;
const LINK_BYTES: u64 = 8;

pub(crate) fn move_to_heap(module: &mut Module) {
    let has_alloca = |func: &Func| func.each_inst().any(|inst| func.op(inst) == Op::Alloca);
    let users: Vec<Symbol> =
        module.functions().filter(|(_, func)| has_alloca(func)).map(|(symbol, _)| symbol).collect();
    for symbol in users {
        let [malloc, free] =
            ["malloc", "free"].map(|name| module.find(name).unwrap_or_else(|| module.declare(name, Linkage::Global)));
        if let Definition::Function(func, _) = &mut module.symbols[symbol].definition {
            rewrite(func, malloc, free);
        }
    }
}

fn rewrite(func: &mut Func, malloc: Symbol, free: Symbol) {
    let insts = func.all_insts();
    let slot = func.add_slot(LINK_BYTES as u32, Align::of(LINK_BYTES as i64));
    let (last, null) = (func.intern(Op::StackAddr(slot), I64), func.constant(I64, 0));
    let is_made = |inst: Inst| [last, null].iter().any(|&value| func.def(value) == Some(inst));
    let start = func.insts(func.entry()).rev().take_while(|&inst| !is_made(inst)).last();
    func.before(start.expect("a terminator follows the constants")).effect(Op::Store(Mem::default()), &[null, last]);
    for inst in insts {
        match func.op(inst) {
            Op::Alloca => allocate(func, inst, last, malloc),
            Op::Return => free_all(func, inst, last, free),
            _ => {}
        }
    }
}

/// If there is no memory, the first store faults, as it would on a full stack.
fn allocate(func: &mut Func, alloca: Inst, last: Value, malloc: Symbol) {
    let [bytes] = func.operands(alloca);
    let mut b = func.before(alloca);
    let with_room = b.with_constant(Op::AddSatU, bytes, LINK_BYTES + ALIGN);
    let piece = b.op(Op::Call(malloc, Conv::C), I64, &[with_room]);
    let earlier = b.op(Op::Load(Mem::default()), I64, &[last]);
    b.effect(Op::Store(Mem::default()), &[earlier, piece]);
    b.effect(Op::Store(Mem::default()), &[piece, last]);
    let last_start = b.with_constant(Op::Add, piece, LINK_BYTES + ALIGN - 1);
    let aligned = b.with_constant(Op::And, last_start, ALIGN.wrapping_neg());
    func.replace(alloca, &[aligned]);
}

fn free_all(func: &mut Func, exit: Inst, last: Value, free: Symbol) {
    let start = func.block_of(exit).expect("the instruction is in a block");
    let done = func.split_block(exit);
    let body = func.add_block_like(start);
    let piece = func.add_param(body, I64);
    let mut b = func.before(exit);
    b.go_to_end(start);
    let first = b.op(Op::Load(Mem::default()), I64, &[last]);
    b.brif(first, (body, &[first]), (done, &[]));
    b.go_to_end(body);
    let next = b.op(Op::Load(Mem::default()), I64, &[piece]);
    b.effect(Op::Call(free, Conv::C), &[piece]);
    b.brif(next, (body, &[next]), (done, &[]));
}
