//! Reads a source, and gives its exports the entries that they have in an object.

use super::unit::Unit;
use super::{Input, Options, cluster_args, entry, front};
use crate::emit::reflection::Reflection;
use crate::isa::Target;
use crate::source::report::{Error, Report};
use crate::{ir, lang};

/// The text of what the pipeline would be given, for the first target.
#[cfg(feature = "cranelift")]
pub(crate) fn clif(options: &Options, input: &Input) -> Result<(String, Report), Error> {
    options.check()?;
    let (unit, _) = read_for_object(options, input, options.targets()[0])?;
    Ok((ir::text::print_module(&unit.module), unit.report))
}

pub(crate) fn read_for_object(
    options: &Options,
    input: &Input,
    target: Target,
) -> Result<(Unit, Vec<Reflection>), Error> {
    let mut unit = front::read(options, input, target, lang::Unit::Object)?;
    remove_failure_reports(&mut unit.module);
    let reflection = match options.cluster_args {
        Some(layout) => {
            // Only the file that defines an export declares the block that it takes.
            unit.interface.declared_exports.clear();
            cluster_args::replace_entries(&mut unit.module, &mut unit.interface, layout).map_err(Error::new)?
        }
        None => unit.interface.exports.iter().map(|export| Reflection::new(export, &unit.interface)).collect(),
    };
    if options.flush_denormals {
        entry::flush_denormals(
            &mut unit.module,
            &unit.target.machine(),
            unit.interface.exports.iter().map(|export| export.symbol),
        );
    }
    Ok((unit, reflection))
}

/// An object has no host to report a failure to. The trap that follows each report remains.
fn remove_failure_reports(module: &mut ir::Module) {
    for func in module.functions_mut() {
        let reports: Vec<_> = func.each_inst().filter(|&inst| matches!(func.op(inst), ir::Op::Fail(_))).collect();
        for report in reports {
            func.remove(report);
        }
    }
}
