//! Turns what Cranelift has compiled into our [`Code`].

use super::translate::Notes;
use super::{Named, Port};
use crate::isa::{AddressPart, Code, Referent, Relocation, Target};
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::isa::unwind::{UnwindInfo, UnwindInst};
use cranelift_codegen::{CompiledCode, FinalizedMachReloc, FinalizedRelocTarget};
use std::sync::Arc;

pub(super) fn run(
    port: &Port,
    target: &Target,
    isa: &dyn TargetIsa,
    compiled: &mut CompiledCode,
    notes: &Notes,
) -> Result<Code, String> {
    // Return addresses are not signed. Saying so takes a DWARF expression, which not every linker can read.
    compiled.buffer.unwind_info.retain(|(_, rule)| !matches!(rule, UnwindInst::Aarch64SetPointerAuth { .. }));
    let Ok(Some(UnwindInfo::SystemV(unwind))) = compiled.create_unwind_info(isa) else {
        return Err("Cranelift gives no unwind rules".into());
    };
    let mut code = Code { unwind: Arc::new(unwind), ..Code::stub(compiled.code_buffer().into(), Vec::new()) };
    for range in compiled.buffer.get_srclocs_sorted() {
        let Some(mark) = notes.marks.get(range.loc.bits() as usize) else { continue };
        if let Some(instruction) = mark.replacement {
            instruction.replace_stand_in(&mut code.bytes[range.start as usize..range.end as usize])?;
        }
    }
    for reference in compiled.buffer.relocs() {
        add_reference(port, target, &mut code, reference, notes)?;
    }
    Ok(code)
}

fn add_reference(
    port: &Port,
    target: &Target,
    code: &mut Code,
    reference: &FinalizedMachReloc,
    notes: &Notes,
) -> Result<(), String> {
    let unknown = || format!("Cranelift asks for the relocation {reference:?}");
    let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = reference.target else { return Err(unknown()) };
    let (offset, addend) = (reference.offset, reference.addend as i32);
    let relocation = |referent| Relocation { offset, referent, addend, part: AddressPart::Distance };
    match notes.names[name] {
        Named::Referent(referent) => {
            let adopted = (port.adopt_relocation)(reference.kind, relocation(referent), &mut code.bytes);
            code.relocations.push(adopted.ok_or_else(unknown)?);
        }
        Named::Helper(helper) => {
            let start = code.bytes.len();
            append_helper(code, helper);
            // The helper is part of this code, so the call of it is complete at once, whatever its referent.
            target.backend().relocate(&relocation(Referent::Constants), &mut code.bytes, 0, start);
        }
    }
    Ok(())
}

#[cfg(feature = "cranelift-x86")]
use super::x86::append_helper;

#[cfg(not(feature = "cranelift-x86"))]
fn append_helper(_: &mut Code, _: super::Helper) {
    unreachable!("only code for x86 has helpers");
}
