//! Reads and writes, with a check of what each promises.

use super::memory::GARBAGE;
use super::{Frame, Lanes, Memory};
use crate::ir::{Access, Op, TypeExt};
use std::ops::Range;

/// Some bytes of the data, and where in memory they are.
struct Piece {
    address: u64,
    bytes: Range<usize>,
}

/// Gives what a read reads, and nothing for a write.
pub(super) fn perform(memory: &mut Memory, frame: &Frame, access: &Access) -> Result<Lanes, String> {
    let (ty, pieces) = (frame.func.ty(access.data), pieces(frame, access)?);
    if access.is_write() {
        let data = frame.operand(access.data).bytes();
        for Piece { address, bytes } in pieces {
            memory.write(address, &data[bytes])?;
        }
        return Ok(Lanes::new());
    }
    let mut data = match access.merge {
        Some(merge) => frame.operand(merge).bytes(),
        None => vec![if ty.is_vector() { GARBAGE } else { 0 }; ty.bytes() as usize],
    };
    for Piece { address, bytes } in pieces {
        let read = memory.read(address, bytes.len())?;
        data[bytes].copy_from_slice(&read);
    }
    Ok(ty.lanes_from_bytes(&data).collect())
}

/// All that an access touches, in order.
fn pieces(frame: &Frame, access: &Access) -> Result<Vec<Piece>, String> {
    let base = frame.operand(access.address).scalar().wrapping_add_signed(access.mem.offset.into());
    let pieces = match access.mask {
        Some(_) => active_lanes(frame, access, base),
        None => vec![Piece { address: base, bytes: 0..access.size(frame.func) as usize }],
    };
    let align = access.mem.align.bytes();
    let is_aligned =
        |piece: &Piece| if access.index.is_some() { piece.address } else { base }.is_multiple_of(align.into());
    if !pieces.iter().all(is_aligned) {
        return Err(format!("promises an alignment of {align} that its address lacks"));
    }
    if access.mem.some_active && pieces.is_empty() {
        return Err("promises an active lane, and has none".into());
    }
    Ok(pieces)
}

/// A piece for each lane of a masked access that is on.
fn active_lanes(frame: &Frame, access: &Access, base: u64) -> Vec<Piece> {
    let ty = frame.func.ty(access.data);
    let size = ty.lane_bytes() as usize;
    let is_on = |&lane: &usize| access.mask.is_some_and(|mask| frame.operand(mask).is_on(lane));
    let mut pieces = Vec::new();
    for lane in (0..ty.lane_count() as usize).filter(is_on) {
        let offset = match (access.index, access.op) {
            (Some(index), _) => {
                let lanes = frame.operand(index.lanes);
                // After `split`, a register of 64-bit indices may have fewer lanes than the data.
                let Some(&bits) = lanes.lanes.get(lane) else { break };
                lanes.ty.signed(bits).wrapping_mul(index.scale.into())
            }
            (None, Op::CompressStore(_)) => (pieces.len() * size) as i64,
            (None, _) => (lane * size) as i64,
        };
        pieces.push(Piece { address: base.wrapping_add_signed(offset), bytes: lane * size..(lane + 1) * size });
    }
    pieces
}
