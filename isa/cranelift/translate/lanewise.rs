//! Lane-wise arithmetic, on scalars and on vectors. Most of it is Cranelift's own instruction of the same name.

use super::{New, NotLegal, Translated, Translator};
use crate::ir::types::I64;
use crate::ir::{FloatCC, Node, Op, Type, Value, semantics};
use cranelift_codegen::ir::{InstBuilder, Opcode};

impl Translator<'_> {
    pub(super) fn lanewise(&mut self, op: Op, ty: Type, args: &[Value]) -> Translated<New> {
        let node = Node::new(op, args);
        if ty.is_vector()
            && let Some(result) = self.on_integer_lanes(op, node, ty)
        {
            return Ok(result);
        }
        match node {
            Node::Select { condition: mask, taken, other } | Node::BitSelect { bits: mask, taken, other }
                if self.ty(mask).is_vector() =>
            {
                return Ok(self.blend(mask, taken, other));
            }
            // Cranelift would shift by 0 with an instruction that cannot say so.
            Node::Shl { value, count }
                if self.func.constant_of(count).is_some_and(|count| count % u64::from(ty.lane_bits()) == 0) =>
            {
                return Ok(self.get(value));
            }
            _ => {}
        }
        let args = self.get_all(args);
        Ok(match (op, &args[..]) {
            (Op::Icmp(cc), &[a, b]) => self.compare_integers(cc, a, b),
            (Op::Fcmp(cc), &[a, b]) => self.compare_floats(cc, a, b),
            (Op::Select, &[condition, taken, other]) => self.cursor.ins().select(condition, taken, other),
            (Op::Not, &[a]) => self.not(a),
            (Op::AndNot, &[a, b]) => {
                let kept = self.not(b);
                self.binary(Opcode::Band, a, kept)
            }
            // Arm's own minimum and maximum treat NaN and zeros otherwise.
            (Op::MinFast, &[a, b]) => self.choose(FloatCC::LessThan, a, b),
            (Op::MaxFast, &[a, b]) => self.choose(FloatCC::GreaterThan, a, b),
            (Op::CopySign, &[magnitude, sign]) if ty.is_vector() => {
                let sign_bits = self.constant(ty, 1 << (ty.lane_bits() - 1));
                self.insert_bits(magnitude, sign, sign_bits)
            }
            (Op::Rcp, &[a]) => self.reciprocal(a),
            (Op::Rsqrt, &[a]) => {
                let root = self.unary(Opcode::Sqrt, a);
                self.reciprocal(root)
            }
            (Op::CompressOrder, &[bits]) => self.compress_order(bits),
            (Op::Fma, &[a, b, addend]) => self.cursor.ins().fma(a, b, addend),
            (_, &[a]) => self.unary(op.opcode().ok_or(NotLegal)?, a),
            (_, &[a, b]) => self.binary(op.opcode().ok_or(NotLegal)?, a, b),
            _ => return Err(NotLegal),
        })
    }

    /// Goes bit by bit. It need not be quick, as these targets regroup lanes only when they are told to.
    fn compress_order(&mut self, bits: New) -> New {
        let mut positions = self.constant(I64, 0);
        for position in (0..8).rev() {
            let moved_up = self.with(Opcode::Ishl, positions, 8);
            let longer = self.with(Opcode::Bor, moved_up, position);
            let is_set = self.with(Opcode::Band, bits, 1 << position);
            positions = self.cursor.ins().select(is_set, longer, positions);
        }
        let flipped = self.unary(Opcode::Bnot, bits);
        let clear = self.with(Opcode::Band, flipped, 0xff);
        let spare_bytes = self.unary(Opcode::Popcnt, clear);
        let spare_bits = self.with(Opcode::Ishl, spare_bytes, 3);
        let at_high_end = self.binary(Opcode::Ishl, positions, spare_bits);
        let low_half = self.constant(I64, u32::MAX.into());
        self.cursor.ins().bitselect(low_half, positions, at_high_end)
    }

    /// `a` where it compares so with `b`, and otherwise `b`.
    fn choose(&mut self, cc: FloatCC, a: New, b: New) -> New {
        let holds = self.compare_floats(cc, a, b);
        self.select(holds, a, b)
    }

    fn reciprocal(&mut self, a: New) -> New {
        let ty = self.new_ty(a);
        let one = self.constant(ty, semantics::from_f64(ty, 1.0));
        self.binary(Opcode::Fdiv, one, a)
    }
}
