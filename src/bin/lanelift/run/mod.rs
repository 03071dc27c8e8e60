//! `lanelift run`: calls a kernel on NumPy files, and times it on each target.

mod call;
mod faults;
mod npy;
mod operands;
mod silence;

use crate::Result;
use crate::flags::Command;
use crate::output::Outputs;
use call::{Call, Placement};
use lanelift::{DynamicKernel, Module};
use silence::Silence;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::{Duration, Instant};

/// A kernel is run again until this has passed, and its best time is shown.
const TIMING: Duration = Duration::from_millis(200);

pub fn run(command: &Command, file: &OsStr, arguments: &[OsString]) -> Result {
    let source = crate::read(file)?;
    let mut table = format!("{:18}{:>12}{:>14}\n", "target", "compile ms", "run µs");
    let (mut inputs, mut operands, mut saved) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_first = true;
    let targets = command.targets()?;
    for &target in &targets {
        if !target.is_supported() && targets.iter().any(|other| other.is_supported()) {
            table += &format!("{target:18}  this machine cannot run it\n");
            continue;
        }
        let start = Instant::now();
        let module = command.compiler().target(target).jit(&source)?;
        let compile_time = start.elapsed().as_secs_f64();
        inputs.extend(command.files_read(Path::new(file), module.report()));
        let kernel = choose(&module, command.kernel.as_deref())?;
        if is_first {
            command.report(module.report())?;
            operands = operands::read(kernel.reflection(), arguments)?;
        }

        // Only the very first call is heard, and only its arrays are saved.
        let mut call = Call::new(kernel, &operands, command.quiet)?;
        let mut silence = if is_first { None } else { Some(Silence::begin()?) };
        let (result, first_time) = call.run(Placement::AtEnd)?;
        if is_first {
            saved = call.arrays(Placement::AtEnd);
            silence = Some(Silence::begin()?);
        }
        let best_time = best_time(&mut call, first_time)?.as_secs_f64();
        drop(silence);

        let result = result.map_or(String::new(), |value| format!("  returned {value}"));
        table += &format!("{target:18}{:12.2}{:14.2}{result}\n", compile_time * 1e3, best_time * 1e6);
        is_first = false;
    }

    // An array may go back to the file that it came from, if its argument says so and no other reads that file.
    inputs.extend(operands.iter().filter(|operand| !operand.is_in_place()).filter_map(|operand| operand.input.clone()));
    let mut outputs = Outputs::sparing(inputs);
    for (path, array) in saved {
        outputs.write(&path, array.to_file()?)?;
    }
    outputs.write(Path::new("-"), table)?;
    Ok(outputs.commit()?)
}

/// Calls the kernel at least once more, and now with each array's start beside an inaccessible page.
fn best_time(call: &mut Call, first_time: Duration) -> Result<Duration> {
    let (start, mut best) = (Instant::now(), first_time);
    loop {
        best = best.min(call.run(Placement::AtStart)?.1);
        if start.elapsed() + best >= TIMING {
            return Ok(best);
        }
    }
}

fn choose<'m>(module: &'m Module, name: Option<&str>) -> Result<DynamicKernel<'m>> {
    let names: Vec<&str> = module.reflection().map(|kernel| kernel.name.as_str()).collect();
    match (name, names.as_slice()) {
        (Some(name), _) | (None, &[name]) => Ok(module.dynamic_kernel(name)?),
        (None, []) => Err("the file exports no function".into()),
        (None, _) => Err(format!("choose one of {} with `--kernel`", names.join(", ")).into()),
    }
}
