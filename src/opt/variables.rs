//! Variables that a pass can set and read anywhere while it rewires control flow.
//!
//! Each write is a stand-in store and each read a stand-in load. When the last edge is set, SSA construction replaces
//! them with block parameters.

use super::debug;
use super::ssa::{self, Touch};
use crate::ir::types::I64;
use crate::ir::{Builder, Cfg, Func, Inst, Mem, Node, Op, Type, Value};
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy)]
pub(crate) struct Variable(pub(super) usize);

#[derive(Default)]
pub(crate) struct Variables {
    types: Vec<Type>,
    touches: SecondaryMap<Inst, Option<Touch>>,
}

impl Variables {
    pub(crate) fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    /// It is undefined until it is set.
    pub(crate) fn add(&mut self, ty: Type) -> Variable {
        self.types.push(ty);
        Variable(self.types.len() - 1)
    }

    /// A new variable, which is set right after a value's definition.
    pub(crate) fn add_for(&mut self, func: &mut Func, value: Value) -> Variable {
        let next = match func.def(value) {
            Some(inst) => func.next_inst(inst).expect("a block ends in a terminator"),
            None => func.first_inst(func.def_block(value)),
        };
        let variable = self.add(func.ty(value));
        self.set(&mut func.before(next), variable, value);
        variable
    }

    pub(crate) fn set(&mut self, b: &mut Builder, Variable(variable): Variable, value: Value) {
        let nowhere = b.undef(I64);
        let store = b.effect(Op::Store(Mem::default()), &[value, nowhere]);
        self.touches[store] = Some(Touch { variable, reads: false, writes: true });
    }

    pub(crate) fn get(&mut self, b: &mut Builder, Variable(variable): Variable) -> Value {
        let nowhere = b.undef(I64);
        let load = b.inst(Op::Load(Mem::default()), &[self.types[variable]], &[nowhere]);
        self.touches[load] = Some(Touch { variable, reads: true, writes: false });
        b.func.result(load)
    }

    /// Notes that an instruction has been copied. It may be a stand-in.
    pub(crate) fn note_copy(&mut self, original: Inst, copy: Inst) {
        if let Some(touch) = self.touches[original] {
            self.touches[copy] = Some(touch);
        }
    }

    pub(crate) fn finish(self, func: &mut Func) {
        let cfg = Cfg::new(func);
        super::blocks::remove_unreachable(func, &cfg);
        if self.types.is_empty() {
            return;
        }
        let rewrite = |func: &mut Func, inst, current| match func.node(inst) {
            Node::Store { value, .. } => {
                func.remove(inst);
                value
            }
            _ => {
                func.replace(inst, &[current]);
                current
            }
        };
        ssa::promote_observed(func, &cfg, &self.types, &self.touches, rewrite, debug::copies::end_duplication());
    }
}
