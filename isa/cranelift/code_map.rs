//! Finds what a debugger needs to know of Cranelift's code: the source of each instruction, and where each value is.
//!
//! Cranelift gives the ranges in which a value is live in a place. They end only after the last instruction that reads
//! it and the moves that follow that, and they pass over the moves at the end of a block. Cold blocks have none. So
//! each is cut to what is certain.

use super::translate::Notes;
use crate::ir::{Func, SourceLoc, Value};
use crate::isa::debug::{CodeMap, Place, Step, VectorRegister};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, LabelValueLoc};
use regalloc2::RegClass;

/// The return address and the saved frame pointer.
const LINKAGE_BYTES: i64 = 16;
const VECTOR_BYTES: u8 = 16;

/// The code of one instruction of the IR, with the allocator's moves after it.
struct Stretch {
    start: u32,
    /// Where its call returns to, or else just after its start. Until here nothing has been moved.
    certain_end: u32,
}

pub(super) fn find(
    func: &Func,
    isa: &dyn TargetIsa,
    compiled: &CompiledCode,
    notes: &Notes,
    code_bytes: usize,
) -> CodeMap {
    let mut code_map = CodeMap::new(code_bytes);
    let (stretches, cold_start) = add_locs(func, compiled, notes, &mut code_map);
    if let Some(layout) = compiled.buffer.frame_layout() {
        for &(old, new, rounded_to) in &notes.slots {
            let offset =
                i64::from(layout.stackslots[new].offset) - i64::from(layout.frame_to_fp_offset) - LINKAGE_BYTES;
            match rounded_to.map(i64::from) {
                None => code_map.set_slot(old, &[Step::Frame(offset)]),
                Some(align) => {
                    let round_down = [Step::Constant(-align as u64), Step::Operation(gimli::DW_OP_and)];
                    code_map.set_slot(old, &[Step::Frame(offset + align - 1), round_down[0], round_down[1]]);
                }
            }
        }
    }
    for (label, ranges) in &compiled.value_labels_ranges {
        for range in ranges {
            let Some(place) = place(isa, range.loc) else { continue };
            let end = range.end.min(cold_start);
            let Some(last) = stretches[..stretches.partition_point(|it| it.start < end)].last() else { continue };
            // A call takes the registers, but leaves the frame.
            let certain_end = if matches!(place, Place::Memory(_)) { last.certain_end } else { last.start + 1 };
            code_map.add_place(Value::from_u32(label.as_u32()), range.start..end.min(certain_end), place);
        }
    }
    code_map
}

/// Gives the stretches in order, and the offset of the first cold one.
fn add_locs(func: &Func, compiled: &CompiledCode, notes: &Notes, code_map: &mut CodeMap) -> (Vec<Stretch>, u32) {
    let ranges = compiled.buffer.get_srclocs_sorted().iter();
    let marked: Vec<_> =
        ranges.filter_map(|range| Some((range, notes.marks.get(range.loc.bits() as usize)?))).collect();
    let first = marked.iter().map(|(_, mark)| mark.loc).find(|loc| !loc.is_default()).unwrap_or_default();
    code_map.set_loc(0, func.points.as_ref().map_or(first, |points| points.start));
    let return_addresses: Vec<u32> = compiled.buffer.call_sites().map(|call| call.ret_addr).collect();
    let (mut stretches, mut cold_start) = (Vec::new(), u32::MAX);
    for (position, &(range, mark)) in marked.iter().enumerate() {
        let call = return_addresses.get(return_addresses.partition_point(|&address| address <= range.start));
        let certain_end = call.copied().filter(|&address| address <= range.end).unwrap_or(range.start + 1);
        stretches.push(Stretch { start: range.start, certain_end });
        if func.is_cold(mark.block) && mark.block != func.entry() {
            cold_start = cold_start.min(range.start);
        }
        let ends_block = marked.get(position + 1).is_none_or(|(_, next)| next.block != mark.block);
        code_map.set_loc(range.start, mark.loc);
        code_map.set_loc(if ends_block { certain_end } else { range.end }, SourceLoc::default());
    }
    (stretches, cold_start)
}

fn place(isa: &dyn TargetIsa, location: LabelValueLoc) -> Option<Place> {
    match location {
        LabelValueLoc::CFAOffset(offset) => Some(Place::Memory(Step::Frame(offset))),
        LabelValueLoc::Reg(reg) => {
            let number = isa.map_regalloc_reg_to_dwarf(reg).ok()?;
            Some(if reg.class() == RegClass::Int {
                Place::Scalar(number)
            } else {
                Place::Vector(VectorRegister { number, gdb_bytes: VECTOR_BYTES, lldb_bytes: VECTOR_BYTES })
            })
        }
    }
}
