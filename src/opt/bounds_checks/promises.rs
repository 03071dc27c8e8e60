//! Takes out of a function all that its source has only promised, and that a pass could use to drop or to fool a check.

use crate::ir::{Align, Func, Mem, Op};

pub(super) fn remove(func: &mut Func) {
    func.counters.clear();
    for inst in func.all_insts() {
        let mut op = func.op(inst);
        match op {
            Op::AddNsw | Op::SubNsw | Op::MulNsw => func.set_op(inst, op.wrapping()),
            Op::Assume => func.remove(inst),
            Op::Undef => {
                let zero = func.constant(func.ty(func.result(inst)), 0);
                func.replace(inst, &[zero]);
            }
            _ => {
                if let Some(mem) = op.mem_mut() {
                    *mem = Mem { align: Align::BYTE, readonly: false, streaming: false, ..*mem };
                    func.set_op(inst, op);
                }
            }
        }
    }
}
