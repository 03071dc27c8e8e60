//! Stores operations as Cranelift instructions, and remembers which operation each one is.
//!
//! Pseudo-operations with one signature call one `FuncRef`; the text form gives each its name.

use super::types::{F32, F64, I8};
use super::{Class, Conv, Inst, Mem, Node, Op, Pattern, Type, TypeExt, Value};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::instructions::InstructionFormat;
use cranelift_codegen::ir::{
    AbiParam, Endianness, ExtFuncData, ExternalName, FuncRef, Function, InstructionData as Data, MemFlags,
    MemFlagsData, Opcode, Signature, TrapCode, ValueList,
};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// What holds of a loop's counter on every trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CounterFacts {
    pub(crate) trailing_zeros: u8,
    /// Whether it is never negative.
    pub(crate) is_natural: bool,
}

/// What a function knows beyond its Cranelift body.
#[derive(Clone)]
pub(crate) struct OpTable {
    /// `Op::Param` stands for an instruction that was not made here.
    pub(super) ops: SecondaryMap<Inst, Op>,
    /// The instruction and type of each result that was made here and is not an alias. Passes ask for
    /// these more than for anything else, and Cranelift's own accessors are not inlined.
    pub(super) results: SecondaryMap<Value, (PackedOption<Inst>, Type)>,
    /// For some block parameters. A pass records them, and a copy of a block starts without.
    pub(crate) counters: SecondaryMap<Value, Option<CounterFacts>>,
    callees: FxHashMap<(usize, SmallVec<[Type; 8]>), FuncRef>,
    patterns: PrimaryMap<Pattern, Arc<[u16]>>,
    pattern_ids: FxHashMap<Arc<[u16]>, Pattern>,
}

impl Default for OpTable {
    fn default() -> Self {
        Self {
            ops: SecondaryMap::with_default(Op::Param),
            results: SecondaryMap::new(),
            counters: SecondaryMap::new(),
            callees: FxHashMap::default(),
            patterns: PrimaryMap::new(),
            pattern_ids: FxHashMap::default(),
        }
    }
}

pub(crate) fn signature(conv: Conv, params: &[Type], results: &[Type]) -> Signature {
    let abi = |types: &[Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
    let call_conv = match conv {
        Conv::C => CallConv::SystemV,
        // Cranelift has no name for it, so it borrows one.
        Conv::Vectorcall => CallConv::Winch,
        Conv::Lanes => CallConv::Fast,
    };
    Signature { params: abi(params), returns: abi(results), call_conv }
}

impl OpTable {
    pub(crate) fn intern_pattern(&mut self, lanes: &[u16]) -> Pattern {
        if let Some(&known) = self.pattern_ids.get(lanes) {
            return known;
        }
        let shared: Arc<[u16]> = lanes.into();
        let pattern = self.patterns.push(shared.clone());
        self.pattern_ids.insert(shared, pattern);
        pattern
    }

    /// The operation of an instruction that [`Self::make`] made.
    pub(crate) fn op(&self, inst: Inst) -> Op {
        self.ops[inst]
    }

    pub(crate) fn pattern(&self, pattern: Pattern) -> &[u16] {
        &self.patterns[pattern]
    }

    /// Makes any instruction but a branch, without placing it in a block.
    pub(crate) fn make(&mut self, clif: &mut Function, op: Op, results: &[Type], args: &[Value]) -> Inst {
        let result = results.first().copied().unwrap_or_default();
        let data = native(clif, op, result, args).unwrap_or_else(|| self.call(clif, op, results, args));
        let controlling = match op {
            Op::Icmp(_) | Op::Fcmp(_) | Op::Extract(_) => clif.dfg.value_type(args[0]),
            _ => result,
        };
        let inst = clif.dfg.make_inst(data);
        clif.dfg.make_inst_results(inst, controlling);
        self.ops[inst] = op;
        for (&value, &ty) in clif.dfg.inst_results(inst).iter().zip(results) {
            self.results[value] = (inst.into(), ty);
        }
        inst
    }

    fn call(&mut self, clif: &mut Function, op: Op, results: &[Type], args: &[Value]) -> Data {
        let types = args.iter().map(|&arg| clif.dfg.value_type(arg)).chain(results.iter().copied()).collect();
        let func_ref = *self.callees.entry((args.len(), types)).or_insert_with_key(|(count, types)| {
            let signature = clif.import_signature(signature(Conv::Lanes, &types[..*count], results));
            let name = ExternalName::testcase(op.name());
            clif.import_function(ExtFuncData { name, signature, colocated: false, patchable: false })
        });
        Data::Call { opcode: Opcode::Call, func_ref, args: ValueList::from_slice(args, &mut clif.dfg.value_lists) }
    }
}

/// Cranelift's own instruction for `op`, if it has one at these types.
fn native(clif: &mut Function, op: Op, result: Type, args: &[Value]) -> Option<Data> {
    let operand = |n: usize| clif.dfg.value_type(args[n]);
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
            let flags = flags(clif, mem, clif.dfg.value_type(value))?;
            Data::Store { opcode: Opcode::Store, args: [value, address], flags, offset: mem.offset.into() }
        }
        Node::Bitcast { value } => {
            let mut flags = MemFlagsData::new();
            if clif.dfg.value_type(value).lane_count() != result.lane_count() {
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
