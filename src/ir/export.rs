//! Gives a function as Cranelift's own `Function`.
//!
//! An operation becomes Cranelift's instruction if that has one at its types. Any other becomes a call with the
//! operation's operands and results, which [`Func::op`] of the instruction at the same place tells apart.

use super::types::{F32, F64, I8};
use super::{Class, Conv, Edge, Func, Inst, Mem, Node, Op, Type, TypeExt, Value};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::instructions::InstructionFormat;
use cranelift_codegen::ir::{
    AbiParam, BlockArg, BlockCall, Endianness, ExtFuncData, ExternalName, Function, InstructionData as Data,
    JumpTableData, MemFlags, MemFlagsData, Opcode, Signature, StackSlotData, StackSlotKind, TrapCode, UserFuncName,
    ValueList,
};
use cranelift_codegen::isa::CallConv;

pub(super) fn signature(conv: Conv, params: &[Type], results: &[Type]) -> Signature {
    let abi = |types: &[Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
    let call_conv = match conv {
        Conv::C => CallConv::SystemV,
        // Cranelift has no names for these two, so they borrow others.
        Conv::Vectorcall => CallConv::Winch,
        Conv::ResultAddress => CallConv::PreserveAll,
        Conv::Lanes => CallConv::Fast,
    };
    Signature { params: abi(params), returns: abi(results), call_conv }
}

impl Func {
    /// Values, blocks, slots and constants keep their numbers. Instructions keep only their order.
    pub(crate) fn to_clif(&self) -> Function {
        let signature = signature(self.conv(), &self.param_types(), &self.result_types());
        let mut clif = Function::with_name_signature(UserFuncName::default(), signature);
        for slot in self.slots.values() {
            clif.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, slot.size, slot.align.log2()));
        }
        for bytes in self.vector_constants.values() {
            clif.dfg.constants.insert(bytes[..].into());
        }
        (0..self.number_limit()).for_each(|_| clif.dfg.make_invalid_value_for_parser());
        (0..self.block_limit()).for_each(|_| _ = clif.dfg.make_block());
        for block in self.blocks() {
            clif.layout.append_block(block);
            if self.is_cold(block) {
                clif.layout.set_cold(block);
            }
            for &param in self.params(block) {
                clif.dfg.append_block_param_for_parser(block, self.ty(param), param);
            }
            for inst in self.insts(block) {
                let copy = self.export_inst(&mut clif, inst);
                clif.layout.append_inst(copy, block);
            }
        }
        clif
    }

    fn export_inst(&self, clif: &mut Function, inst: Inst) -> Inst {
        let (op, args, results) = (self.op(inst), self.args(inst), self.results(inst));
        let result = results.first().map_or(Type::default(), |&result| self.ty(result));
        let data = branch(self, clif, inst)
            .or_else(|| native(self, clif, op, result, &args))
            .unwrap_or_else(|| call(self, clif, inst));
        let controlling = match op {
            Op::Icmp(_) | Op::Fcmp(_) | Op::Extract(_) => self.ty(args[0]),
            _ => result,
        };
        let copy = clif.dfg.make_inst(data);
        clif.dfg.make_inst_results_for_parser(copy, controlling, results);
        copy
    }
}

/// Cranelift's instruction for a terminator that has edges.
fn branch(func: &Func, clif: &mut Function, branch: Inst) -> Option<Data> {
    let mut calls = Vec::new();
    for index in 0..func.destinations(branch).len() {
        let edge = Edge { branch, index };
        let args = func.edge_args(edge).into_iter().map(BlockArg::Value);
        calls.push(BlockCall::new(func.target(edge), args, &mut clif.dfg.value_lists));
    }
    Some(match (func.op(branch), &func.args(branch)[..]) {
        (Op::Jump, _) => Data::Jump { opcode: Opcode::Jump, destination: calls[0] },
        (Op::Brif, &[arg]) => Data::Brif { opcode: Opcode::Brif, arg, blocks: [calls[0], calls[1]] },
        (Op::JumpTable, &[arg]) => {
            // Cranelift's instruction also has a default edge. It is never taken, and repeats the first.
            let default = calls[0].deep_clone(&mut clif.dfg.value_lists);
            let table = clif.create_jump_table(JumpTableData::new(default, &calls));
            Data::BranchTable { opcode: Opcode::BrTable, arg, table }
        }
        _ => return None,
    })
}

fn call(func: &Func, clif: &mut Function, inst: Inst) -> Data {
    let types = |values: &[Value]| values.iter().map(|&value| func.ty(value)).collect::<Vec<_>>();
    let args = func.args(inst);
    let signature = clif.import_signature(signature(Conv::Lanes, &types(&args), &types(func.results(inst))));
    let name = ExternalName::testcase(func.op(inst).name());
    let func_ref = clif.import_function(ExtFuncData { name, signature, colocated: false, patchable: false });
    Data::Call { opcode: Opcode::Call, func_ref, args: ValueList::from_slice(&args, &mut clif.dfg.value_lists) }
}

/// Cranelift's own instruction for `op`, if it has one at these types.
fn native(func: &Func, clif: &mut Function, op: Op, result: Type, args: &[Value]) -> Option<Data> {
    let operand = |n: usize| func.ty(args[n]);
    Some(match Node::new(op, args) {
        Node::Const { bits } if result == F32 => {
            Data::UnaryIeee32 { opcode: Opcode::F32const, imm: Ieee32::with_bits(bits as u32) }
        }
        Node::Const { bits } if result == F64 => {
            Data::UnaryIeee64 { opcode: Opcode::F64const, imm: Ieee64::with_bits(bits) }
        }
        Node::Const { bits } => Data::UnaryImm { opcode: Opcode::Iconst, imm: (bits as i64).into() },
        Node::Vconst { constant } => Data::UnaryConst { opcode: Opcode::Vconst, constant_handle: constant },
        Node::StackAddr { slot } => Data::StackAddr { opcode: Opcode::StackAddr, stack_slot: slot, offset: 0.into() },
        Node::Icmp { cc, a, b } if !result.is_mask() => {
            Data::IntCompare { opcode: Opcode::Icmp, cond: cc, args: [a, b] }
        }
        Node::Fcmp { cc, a, b } if !result.is_mask() => {
            Data::FloatCompare { opcode: Opcode::Fcmp, cond: cc, args: [a, b] }
        }
        Node::Extract { lane, vector } => Data::BinaryImm8 { opcode: Opcode::Extractlane, arg: vector, imm: lane },
        Node::Insert { lane, vector, scalar } => {
            Data::TernaryImm8 { opcode: Opcode::Insertlane, args: [vector, scalar], imm: lane }
        }
        Node::Load { mem, address } => {
            let flags = flags(clif, mem, result)?;
            Data::Load { opcode: Opcode::Load, arg: address, flags, offset: mem.offset.into() }
        }
        Node::Store { mem, value, address } => {
            let flags = flags(clif, mem, func.ty(value))?;
            Data::Store { opcode: Opcode::Store, args: [value, address], flags, offset: mem.offset.into() }
        }
        Node::Bitcast { value } => {
            let mut flags = MemFlagsData::new();
            if func.ty(value).lane_count() != result.lane_count() {
                flags.set_endianness(Endianness::Little);
            }
            Data::LoadNoOffset { opcode: Opcode::Bitcast, arg: value, flags: clif.dfg.mem_flags.insert(flags).ok()? }
        }
        Node::Trap {} => Data::Trap { opcode: Opcode::Trap, code: TrapCode::unwrap_user(1) },
        _ if op == Op::Return => {
            Data::MultiAry { opcode: Opcode::Return, args: ValueList::from_slice(args, &mut clif.dfg.value_lists) }
        }
        _ => {
            // Cranelift's instruction holds an operation with a promise too, which only the text form must tell apart.
            let opcode = op.wrapping().opcode()?;
            let applies = match op {
                Op::FromS | Op::FromU | Op::ToSatS | Op::ToSatU if result.is_vector() => {
                    operand(0).as_int() == result.as_int()
                }
                Op::FromS | Op::FromU | Op::ToSatS | Op::ToSatU => true,
                Op::DivS | Op::DivU | Op::RemS | Op::RemU | Op::Clz | Op::Ctz => !result.is_vector(),
                _ if op.class() == Class::Convert => !result.is_vector(),
                Op::AddSatS | Op::AddSatU | Op::SubSatS | Op::SubSatU | Op::AvgU => result.is_vector(),
                Op::Shl | Op::ShrU | Op::ShrS | Op::Rotl => !operand(1).is_vector(),
                Op::Bswap => !result.is_vector() && result != I8,
                Op::Select => !operand(0).is_vector(),
                Op::Splat => !(result.is_mask() && operand(0) == I8),
                _ => true,
            };
            match (opcode.format(), args) {
                _ if !applies => return None,
                (InstructionFormat::Unary, &[arg]) => Data::Unary { opcode, arg },
                (InstructionFormat::Binary, &[a, b]) => Data::Binary { opcode, args: [a, b] },
                (InstructionFormat::Ternary, &[a, b, c]) => Data::Ternary { opcode, args: [a, b, c] },
                _ => return None,
            }
        }
    })
}

/// Cranelift's flags for a plain access, if they can say all that `mem` does.
fn flags(clif: &mut Function, mem: Mem, ty: Type) -> Option<MemFlags> {
    let mut flags = MemFlagsData::new();
    match mem.align.bytes() {
        _ if mem.streaming => return None,
        1 => {}
        bytes if bytes == ty.bytes() => flags.set_aligned(),
        _ => return None,
    }
    if mem.readonly {
        flags.set_readonly();
    }
    clif.dfg.mem_flags.insert(flags).ok()
}
