//! The objects that a kernel may touch, and which of them each address is computed from.
//!
//! An access is checked against just those. So a mistake here can make a good kernel fail, but never lets a bad one by.

use super::refusal;
use crate::ir::types::{I32, I64};
use crate::ir::{Cfg, Conv, Definition, Fault, Func, Inst, Linkage, Module, Op, SourceLoc, Symbol, Value};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

/// Half of the stack of a safe call.
const MOST_SLOT_BYTES: u64 = 8 << 20;

/// A slice, a stack slot or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Object {
    pub(super) start: Value,
    /// An `i64` that is not negative.
    pub(super) bytes: Value,
    /// The text of a failure.
    pub(super) message: Symbol,
}

pub(super) struct Objects<'a> {
    /// For each slice, its start, its bytes and its name.
    slices: Vec<(Value, Value, &'a str)>,
    /// For each slice.
    pub(super) written: Vec<bool>,
    known: FxHashMap<Value, Object>,
}

impl<'a> Objects<'a> {
    /// Adds the parameters for the slices' bytes.
    pub(super) fn new(func: &mut Func, slices: &[(usize, &'a str)]) -> Self {
        let entry = func.entry();
        let with_length =
            |&(position, name): &(usize, &'a str)| (func.params(entry)[position], func.add_param(entry, I64), name);
        let slices: Vec<_> = slices.iter().map(with_length).collect();
        func.set_signature(Conv::C, &func.result_types());
        Self { written: vec![false; slices.len()], slices, known: FxHashMap::default() }
    }

    /// The objects that an instruction may touch through some operands. There is at least one.
    pub(super) fn behind(
        &mut self,
        func: &mut Func,
        cfg: &Cfg,
        module: &mut Module,
        (inst, is_write): (Inst, bool),
        operands: &[Value],
    ) -> Result<Vec<Object>, Fault> {
        let mut objects = Vec::new();
        for start in sources(func, cfg, operands) {
            let slice = self.slices.iter().position(|slice| slice.0 == start);
            let (bytes, name) = match (slice, func.op_of(start)) {
                (Some(slice), _) => {
                    self.written[slice] |= is_write;
                    (self.slices[slice].1, format!("`{}`", self.slices[slice].2))
                }
                (_, Op::StackAddr(slot)) => {
                    (func.constant(I64, func.slot_size(slot).into()), "a local variable".into())
                }
                (_, Op::SymbolAddr(symbol)) => match &module.symbols[symbol].definition {
                    Definition::Data(data) if data.writable || !is_write => {
                        (func.constant(I64, data.size), "a variable or a table".into())
                    }
                    Definition::Data(_) => return Err(refusal(func, inst, "this may write to a constant")),
                    _ => continue,
                },
                _ => continue,
            };
            let new = || Object {
                start,
                bytes,
                message: module.add_text(&format!("an access is out of the bounds of {name}")),
            };
            objects.push(*self.known.entry(start).or_insert_with(new));
        }
        if objects.is_empty() {
            let reason = "this address is not computed from a pointer parameter or from a variable's address";
            return Err(refusal(func, inst, reason));
        }
        Ok(objects)
    }

    /// Whether these are all slices that the kernel only reads. Rust keeps everyone else from writing them.
    pub(super) fn are_never_written(&self, objects: &[Object]) -> bool {
        let is_only_read = |object: &Object| {
            self.slices.iter().zip(&self.written).any(|(slice, written)| slice.0 == object.start && !written)
        };
        objects.iter().all(is_only_read)
    }

    /// Fills the slots that are accessed with zeros, since a later pass could take an undefined index for two numbers.
    pub(super) fn clear_slots(&self, func: &mut Func, module: &mut Module) -> Result<(), Fault> {
        let slot_of =
            |inst: Inst| if let Op::StackAddr(slot) = func.op(inst) { Some((func.result(inst), slot)) } else { None };
        let slots: Vec<_> = func.each_inst().filter_map(slot_of).collect();
        let room = |slot| u64::from(func.slot_size(slot)) + u64::from(func.slot_align(slot).bytes());
        if slots.iter().map(|&(_, slot)| room(slot)).sum::<u64>() > MOST_SLOT_BYTES {
            return Err(Fault { loc: SourceLoc::default(), message: "its variables take more than 8 MiB".into() });
        }
        let is_setup = |inst: &Inst| func.op(*inst).is_pure() || func.op(*inst) == Op::Distinct;
        let first = func.insts(func.entry()).find(|inst| !is_setup(inst)).expect("a block ends in a terminator");
        for (start, _) in slots {
            let Some(object) = self.known.get(&start) else { continue };
            let memset = module.find("memset").unwrap_or_else(|| module.declare("memset", Linkage::Global));
            let zero = func.constant(I32, 0);
            func.before(first).inst(Op::Call(memset, Conv::C), &[I64], &[start, zero, object.bytes]);
        }
        Ok(())
    }
}

/// The parameters of the function, and the addresses of slots and symbols, that offsets are added to, to give operands.
fn sources(func: &Func, cfg: &Cfg, operands: &[Value]) -> Vec<Value> {
    let (mut pending, mut seen, mut found) = (operands.to_vec(), EntitySet::new(), Vec::new());
    while let Some(value) = pending.pop() {
        if func.ty(value).lane_type() != I64 || !seen.insert(value) {
            continue;
        }
        match (func.as_param(value), func.view(value)) {
            (Some((block, _)), _) if block == func.entry() => found.push(value),
            (Some((block, position)), _) => {
                pending.extend(cfg.preds(block).iter().map(|&edge| func.edge_arg(edge, position)))
            }
            (_, (Op::StackAddr(_) | Op::SymbolAddr(_), _)) => found.push(value),
            (_, (Op::PtrAdd | Op::Sub | Op::SubNsw, args)) => pending.push(args[0]),
            (_, (Op::Select, args)) => pending.extend(&args[1..]),
            (_, (Op::Add | Op::AddNsw | Op::And | Op::Or | Op::MinU | Op::MaxU | Op::Splat, args)) => {
                pending.extend(args)
            }
            (_, (Op::Extract(_) | Op::ExtractAt | Op::Insert(_) | Op::Shuffle(_) | Op::Permute, args)) => {
                pending.extend(args)
            }
            _ => {}
        }
    }
    found
}
