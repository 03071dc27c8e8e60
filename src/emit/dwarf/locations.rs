//! DWARF's expressions for where a variable is.

use super::Builder;
use crate::isa::debug::{Location, Piece, Source, Step, VectorRegister};
use gimli::Register;
use gimli::write::{AttributeValue, Expression, UnitEntryId};

impl Builder<'_> {
    pub(super) fn expression(&mut self, location: &Location) -> Expression {
        let mut expression = Expression::new();
        match location {
            Location::Memory(address) => add_steps(&mut expression, address),
            Location::Pieces(pieces) => {
                if pieces.iter().any(misleads_lldb) {
                    // The call does nothing. But lldb cannot make it, and says so in place of a wrong value.
                    expression.op_call(self.empty_procedure());
                }
                add_pieces(&mut expression, pieces);
            }
        }
        expression
    }

    fn empty_procedure(&mut self) -> UnitEntryId {
        if let Some(known) = self.empty_procedure {
            return known;
        }
        let (entry, mut nothing) = (self.add(self.unit.root(), gimli::DW_TAG_dwarf_procedure, None), Expression::new());
        nothing.op(gimli::DW_OP_nop);
        self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(nothing));
        *self.empty_procedure.insert(entry)
    }
}

/// Whether lldb would show zeros for a piece, or bits from the wrong place.
fn misleads_lldb(piece: &Piece) -> bool {
    let is_odd = match piece.source {
        Source::Missing => true,
        Source::Constant(_) | Source::Computed(_) => false,
        Source::Scalar { offset, .. } => offset > 0,
        Source::Vector { register, offset } => offset > 0 || piece.bits > 8 * u64::from(register.lldb_bytes),
        Source::Memory { offset, .. } => !offset.is_multiple_of(8),
    };
    is_odd || !piece.bits.is_multiple_of(8)
}

fn add_steps(expression: &mut Expression, steps: &[Step]) {
    for &step in steps {
        match step {
            Step::Constant(number) if (number as i64) < 0 => expression.op_consts(number as i64),
            Step::Constant(number) => expression.op_constu(number),
            Step::Register(register, offset) => expression.op_breg(Register(register), offset),
            Step::Frame(offset) => expression.op_fbreg(offset),
            Step::Load(bytes) => expression.op_deref_size(bytes),
            Step::Operation(op) => expression.op(op),
        }
    }
}

/// The bytes of a piece that is a constant, and is whole bytes.
fn constant_bytes(piece: &Piece) -> Option<Vec<u8>> {
    let Source::Constant(number) = piece.source else { return None };
    piece.bits.is_multiple_of(8).then(|| number.to_le_bytes()[..piece.bits as usize / 8].into())
}

fn add_pieces(expression: &mut Expression, pieces: &[Piece]) {
    let are_constants = |a: &Piece, b: &Piece| constant_bytes(a).is_some() && constant_bytes(b).is_some();
    let is_whole = pieces.chunk_by(are_constants).count() == 1;
    for run in pieces.chunk_by(are_constants) {
        let (bits, offset) = match run.iter().map(constant_bytes).collect::<Option<Vec<_>>>() {
            Some(parts) => {
                expression.op_implicit_value(parts.concat().into());
                (run.iter().map(|piece| piece.bits).sum(), 0)
            }
            None => (run[0].bits, add_source(expression, &run[0].source)),
        };
        if offset > 0 || !bits.is_multiple_of(8) {
            expression.op_bit_piece(bits, offset);
        } else if !is_whole {
            expression.op_piece(bits / 8);
        }
    }
}

/// Gives the offset of the piece's first bit in what has been added.
fn add_source(expression: &mut Expression, source: &Source) -> u64 {
    match source {
        Source::Missing => 0,
        &Source::Constant(number) => add_source(expression, &Source::Computed([Step::Constant(number)][..].into())),
        Source::Computed(steps) => {
            add_steps(expression, steps);
            expression.op(gimli::DW_OP_stack_value);
            0
        }
        &Source::Scalar { register: number, offset }
        | &Source::Vector { register: VectorRegister { number, .. }, offset } => {
            expression.op_reg(Register(number));
            offset
        }
        Source::Memory { address, offset } => {
            add_steps(expression, address);
            if *offset >= 8 {
                expression.op_plus_uconst(offset / 8);
            }
            offset % 8
        }
    }
}
