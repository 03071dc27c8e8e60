//! Finds where a term is at one address, or how a debugger can compute it there.

use super::bits::{Bits, Piece, Source, Steps, advanced};
use super::code_map::{CodeMap, MOST_RECOMPUTED, Place};
use crate::ir::debug::{Form, Points, Term, TermData, can_recompute};
use crate::ir::{Func, Op, Type, TypeExt, Value};
use smallvec::{SmallVec, smallvec};

/// How many terms and values are looked at for one variable, and how many pieces it may have.
const MOST_WORK: u32 = 2048;
const MOST_PIECES: usize = 512;

/// Where a variable is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    /// In memory, at the address that the steps give.
    Memory(Steps),
    Pieces(Vec<Piece>),
}

impl Location {
    pub(super) fn is_whole(&self) -> bool {
        match self {
            Self::Memory(_) => true,
            Self::Pieces(pieces) => pieces.iter().all(|piece| piece.source != Source::Missing),
        }
    }
}

/// What a debugger takes a term for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    /// So many bytes. A mask is then a `bool` for each lane.
    Bytes(u64),
    /// A mask whose lanes have so many bits.
    Mask(u32),
}

/// A value of the IR. The lanes of a mask may have any width.
#[derive(Clone)]
struct Lanes {
    ty: Type,
    lane_bits: u64,
    bits: Bits,
}

impl Lanes {
    fn new(ty: Type, bits: Bits) -> Self {
        Self { ty, lane_bits: if ty.is_mask() { 1 } else { ty.lane_bits().into() }, bits }
    }

    fn constant(ty: Type, lanes: &[u64]) -> Self {
        let lane_bits = Self::new(ty, Bits::default()).lane_bits;
        let lane = |number: usize| Piece::constant(lane_bits, lanes[number % lanes.len()]);
        Self::new(ty, (0..ty.lane_count() as usize).map(lane).collect())
    }

    /// A scalar stands for every lane.
    fn lane(&self, lane: u32) -> Piece {
        self.bits.lane(if self.ty.is_vector() { lane } else { 0 }, self.lane_bits)
    }

    fn slice(&self, first_lane: u32, count: u32) -> Bits {
        self.bits.slice(u64::from(first_lane) * self.lane_bits, u64::from(count) * self.lane_bits)
    }

    fn map<T>(&self, count: u32, each: impl Fn(Piece) -> T) -> Bits
    where
        Bits: FromIterator<T>,
    {
        (0..count).map(|lane| each(self.lane(lane))).collect()
    }
}

pub(super) struct Locator<'a> {
    func: &'a Func,
    points: &'a Points,
    code_map: &'a CodeMap,
    offset: u32,
    /// The first later offset at which something that has been looked at moves.
    until: u32,
    work_left: u32,
}

impl<'a> Locator<'a> {
    pub(super) fn new(func: &'a Func, points: &'a Points, code_map: &'a CodeMap, offset: u32) -> Self {
        Self { func, points, code_map, offset, until: u32::MAX, work_left: MOST_WORK }
    }

    /// Also gives the offset up to which the answer holds.
    pub(super) fn locate(mut self, term: Term, reading: Reading) -> (Option<Location>, u32) {
        (self.location(term, reading), self.until)
    }

    fn location(&mut self, term: Term, reading: Reading) -> Option<Location> {
        let bits = match (&self.points.terms[term], reading) {
            (TermData::Composite(Form::Memory, address), _) => return self.address(address[0]).map(Location::Memory),
            (TermData::Composite(Form::Cells { start }, cells), Reading::Bytes(bytes)) => {
                self.cells(cells).slice(8 * *start as u64, 8 * bytes)
            }
            (_, Reading::Bytes(bytes)) => {
                let value = self.term(term)?;
                let is_mask = value.ty.is_mask();
                let bits =
                    if is_mask { value.map(value.ty.lane_count(), |lane| lane.as_number(8)) } else { value.bits };
                bits.slice(0, 8 * bytes)
            }
            (_, Reading::Mask(lane_bits)) => {
                let mask = self.term(term)?;
                mask.map(mask.ty.lane_count(), |lane| lane.as_mask_lane(lane_bits.into()))
            }
        };
        match &bits.0[..] {
            pieces if bits.is_missing() || pieces.len() > MOST_PIECES => None,
            [Piece { source: Source::Memory { address, offset }, .. }] if offset % 8 == 0 => {
                Some(Location::Memory(advanced(address, offset / 8)))
            }
            _ => Some(Location::Pieces(bits.0.into_vec())),
        }
    }

    fn address(&mut self, term: Term) -> Option<Steps> {
        self.term(term)?.lane(0).steps()
    }

    /// All that is known of a slot that has left memory. The cells are in order.
    fn cells(&mut self, cells: &[Term]) -> Bits {
        let (mut bits, mut end) = (Bits::default(), 0);
        for &cell in cells {
            let TermData::Composite(Form::Cell { start, bytes }, value) = &self.points.terms[cell] else { continue };
            let Some(value) = self.term(value[0]) else { continue };
            bits.push(Piece::missing(8 * u64::from(start - end)));
            value.bits.slice(0, 8 * u64::from(*bytes)).0.into_iter().for_each(|piece| bits.push(piece));
            end = start + bytes;
        }
        bits
    }

    fn term(&mut self, term: Term) -> Option<Lanes> {
        self.work_left = self.work_left.checked_sub(1)?;
        match &self.points.terms[term] {
            &TermData::Value(value) => self.value(value, MOST_RECOMPUTED),
            TermData::Constant(ty, lanes) => Some(Lanes::constant(*ty, lanes)),
            TermData::Composite(Form::Memory, address) => {
                let source = Source::Memory { address: self.address(address[0])?, offset: 0 };
                Some(Lanes::new(crate::ir::types::I64, Piece { bits: 64, source }.into()))
            }
            &TermData::Composite(Form::Registers { ty, lanes_each }, ref registers) => {
                let registers: SmallVec<[_; 4]> = registers.iter().map(|&register| self.term(register)).collect();
                joined(ty, &registers, lanes_each)
            }
            &TermData::Composite(Form::Operation(op, ty), ref operands) => {
                let operands: SmallVec<[_; 3]> = operands.iter().map(|&operand| self.term(operand)).collect();
                recompute(op, ty, operands)
            }
            _ => None,
        }
    }

    fn value(&mut self, value: Value, depth: u32) -> Option<Lanes> {
        self.work_left = self.work_left.checked_sub(1)?;
        let (func, value) = (self.func, self.points.resolve(self.func, value)?);
        let ty = func.ty(value);
        if let Some(TermData::Constant(_, lanes)) = TermData::constant(func, value) {
            return Some(Lanes::constant(ty, &lanes));
        }
        if let Op::StackAddr(slot) = func.op_of(value) {
            let address = Some(self.code_map.slots[slot].clone()).filter(|steps| !steps.is_empty());
            return Some(Lanes::new(ty, Piece::computed(64, address).into()));
        }
        let (place, until) = self.code_map.place_at(value, self.offset);
        self.until = self.until.min(until);
        if let Some(place) = place {
            return Some(Lanes::new(ty, bits_in(place, ty)));
        }
        if depth == 0 || !can_recompute(func, value) {
            return None;
        }
        let inst = func.def(value)?;
        let operands = func.stored_args(inst).iter().map(|&arg| self.value(arg, depth - 1)).collect();
        recompute(func.op(inst).wrapping(), ty, operands)
    }
}

fn bits_in(place: Place, ty: Type) -> Bits {
    let bits = u64::from(if ty.is_mask() { ty.lane_count() } else { ty.bits() });
    let (source, reached) = match place {
        Place::Scalar(register) => (Source::Scalar { register, offset: 0 }, bits),
        Place::Vector(register) => {
            (Source::Vector { register, offset: 0 }, bits.min(8 * u64::from(register.gdb_bytes)))
        }
        Place::Memory(address) => (Source::Memory { address: smallvec![address], offset: 0 }, bits),
    };
    [Piece { bits: reached, source }, Piece::missing(bits - reached)].into_iter().collect()
}

/// A vector or a mask that has the first lanes of each of some parts.
fn joined(ty: Type, parts: &[Option<Lanes>], lanes_each: u32) -> Option<Lanes> {
    let lane_bits = parts.iter().flatten().map(|part| part.lane_bits).max()?;
    let lanes_of = |part: &Option<Lanes>| match part {
        Some(part) if part.lane_bits == lane_bits => part.slice(0, lanes_each),
        Some(mask) => mask.map(lanes_each, |lane| lane.as_mask_lane(lane_bits)),
        None => Piece::missing(u64::from(lanes_each) * lane_bits).into(),
    };
    Some(Lanes { ty, lane_bits, bits: parts.iter().map(lanes_of).collect() })
}

/// The result of an operation that [`can_recompute`] allows. A lane that DWARF cannot compute is missing.
fn recompute(op: Op, ty: Type, operands: SmallVec<[Option<Lanes>; 3]>) -> Option<Lanes> {
    let count = ty.lane_count();
    if op == Op::Concat {
        return joined(ty, &operands, count / operands.len() as u32);
    }
    let operands: SmallVec<[Lanes; 3]> = operands.into_iter().collect::<Option<_>>()?;
    let (first, lane_bits) = (&operands[0], Lanes::new(ty, Bits::default()).lane_bits);
    let bits = match (op, &operands[1..]) {
        (Op::Part(number), _) => {
            return Some(Lanes { ty, bits: first.slice(u32::from(number) * count, count), ..*first });
        }
        (Op::Extract(lane), _) if !first.ty.is_mask() => first.slice(lane.into(), 1),
        (Op::Insert(lane), [scalar]) if !ty.is_mask() => {
            let (lane, after) = (u32::from(lane), u32::from(lane) + 1);
            [first.slice(0, lane), scalar.bits.clone(), first.slice(after, count - after)].into_iter().collect()
        }
        (Op::Bitcast, _) => first.bits.clone(),
        (Op::Splat, _) => (0..count).map(|_| first.bits.slice(0, lane_bits)).collect(),
        (Op::Narrow, _) if first.ty.lane_count() == count => {
            (0..count).map(|lane| first.slice(lane, 1).slice(0, lane_bits)).collect()
        }
        (Op::ExtU, _) if !ty.is_mask() => first.map(count, |lane| lane.zero_extended(lane_bits)),
        (Op::ExtS, _) if !ty.is_mask() => first.map(count, |lane| lane.sign_extended(lane_bits)),
        (Op::Select, [on, off]) if ty.is_vector() && first.ty.is_vector() && !ty.is_mask() => {
            match (on.lane(0).source, off.lane(0).source) {
                (Source::Constant(1), Source::Constant(0)) => first.map(count, |lane| lane.as_number(lane_bits)),
                _ => return None,
            }
        }
        _ => (0..count).map(|lane| compute_lane(op, ty, lane, &operands)).collect::<Option<_>>()?,
    };
    Some(Lanes::new(ty, bits)).filter(|lanes| !lanes.bits.is_missing())
}

fn compute_lane(op: Op, ty: Type, lane: u32, operands: &[Lanes]) -> Option<Piece> {
    let bits = Lanes::new(ty, Bits::default()).lane_bits;
    let operand = |position: usize| Bits::from(operands[position].lane(lane)).lane(0, bits);
    let complement = |piece: Piece| piece.combined(gimli::DW_OP_xor, &Piece::constant(bits, u64::MAX));
    let dwarf_op = match op {
        Op::Add => gimli::DW_OP_plus,
        Op::Sub => gimli::DW_OP_minus,
        Op::Mul => gimli::DW_OP_mul,
        Op::And => gimli::DW_OP_and,
        Op::Or => gimli::DW_OP_or,
        Op::Xor => gimli::DW_OP_xor,
        Op::Not => return Some(complement(operand(0))),
        Op::Neg => return Some(Piece::constant(bits, 0).combined(gimli::DW_OP_minus, &operand(0))),
        Op::AndNot => return Some(operand(0).combined(gimli::DW_OP_and, &complement(operand(1)))),
        Op::Shl => {
            let count = operands[1].lane(lane);
            let is_in_range = matches!(count.source, Source::Constant(count) if count < bits);
            return is_in_range.then(|| operand(0).combined(gimli::DW_OP_shl, &count));
        }
        _ => return None,
    };
    Some(operand(0).combined(dwarf_op, &operand(1)))
}
