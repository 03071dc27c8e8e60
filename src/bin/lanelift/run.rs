//! `lanelift run`: calls a kernel on NumPy files, and times it on each target.

use crate::Result;
use crate::flags::Command;
use crate::npy::{self, Array};
use crate::output::{self, Outputs};
use lanelift::{Argument, DynamicKernel, Kind, Module, Source, Value};
use std::ffi::{OsString, c_void};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A kernel is run again until this has passed, and its best time is shown.
const TIMING: Duration = Duration::from_millis(200);
/// A buffer's alignment, which suits any varying type, and the spare bytes after it.
const MARGIN: usize = 512;

enum Operand {
    Scalar(Value<'static>),
    Buffer { initial: Array, output: Option<PathBuf> },
}

pub fn run(command: &Command, source: &Source, arguments: &[OsString]) -> Result {
    let (mut operands, mut outputs) = (None, Outputs::default());
    let mut table = format!("{:18}{:>12}{:>14}\n", "target", "compile ms", "run µs");
    let targets = command.targets()?;
    for &target in &targets {
        if !target.is_supported() && targets.iter().any(|other| other.is_supported()) {
            table += &format!("{target:18}  this machine cannot run it\n");
            continue;
        }
        let start = Instant::now();
        let module = command.compiler().target(target).jit(source)?;
        let compile_time = start.elapsed().as_secs_f64();
        let kernel = choose(&module, command.kernel.as_deref())?;
        let is_first = operands.is_none();
        if is_first {
            command.report(module.report())?;
            operands = Some(read_operands(&kernel, arguments)?);
        }
        let mut call = Call::new(kernel, operands.as_deref().unwrap_or_default());
        let (result, mut best) = call.run()?;
        if is_first {
            call.save(&mut outputs)?;
        }
        let start = Instant::now();
        while start.elapsed() + best < TIMING {
            best = best.min(call.run()?.1);
        }
        let result = result.map_or(String::new(), |value| format!("  returned {value}"));
        table += &format!("{target:18}{:12.2}{:14.2}{result}\n", compile_time * 1e3, best.as_secs_f64() * 1e6);
    }
    outputs.commit()?;
    Ok(output::print(table)?)
}

fn choose<'m>(module: &'m Module, name: Option<&str>) -> Result<DynamicKernel<'m>> {
    let names: Vec<&str> = module.reflection().map(|kernel| kernel.name.as_str()).collect();
    match (name, names.as_slice()) {
        (Some(name), _) | (None, &[name]) => Ok(module.dynamic_kernel(name)?),
        (None, []) => Err("the file exports no function".into()),
        (None, _) => Err(format!("choose one of {} with `--kernel`", names.join(", ")).into()),
    }
}

fn read_operands(kernel: &DynamicKernel, arguments: &[OsString]) -> Result<Vec<(String, Operand)>> {
    let declared = &kernel.reflection().arguments;
    let read = |argument: &OsString| {
        let text = argument.to_string_lossy();
        let (name, value) = text.split_once('=').ok_or_else(|| format!("`{text}` is not NAME=VALUE"))?;
        let argument = declared.iter().find(|argument| argument.name == name).ok_or_else(|| {
            let names: Vec<_> = declared.iter().map(|argument| argument.name.as_str()).collect();
            format!("the kernel has no parameter `{name}`; it has {}", names.join(", "))
        })?;
        let operand = operand(argument, value);
        Ok((
            name.into(),
            operand.map_err(|reason| format!("cannot take `{text}` for {}: {reason}", argument.type_name))?,
        ))
    };
    arguments.iter().map(read).collect()
}

fn operand(argument: &Argument, text: &str) -> Result<Operand> {
    let load = |path: &str| Ok::<_, Box<dyn std::error::Error>>(Array::parse(&std::fs::read(path)?)?);
    let element = argument.pointee.as_ref().and_then(npy::element_of);
    let files = match (argument.kind, text.strip_prefix('@')) {
        (Kind::Bool, _) => return Ok(Operand::Scalar(text.parse::<bool>()?.into())),
        (Kind::Signed, _) => return Ok(Operand::Scalar(text.parse::<i64>()?.into())),
        (Kind::Unsigned, _) => return Ok(Operand::Scalar(text.parse::<u64>()?.into())),
        (Kind::Float, _) => return Ok(Operand::Scalar(text.parse::<f64>()?.into())),
        (Kind::Pointer, Some(files)) => files,
        (_, Some(path)) => return Ok(Operand::Scalar(Value::bytes(load(path)?.bytes))),
        (_, None) => return Err("give it @IN.npy, @OUT.npy:LENGTH or @IN.npy:@OUT.npy".into()),
    };
    let shape = |text: &str| text.split('x').map(str::parse).collect::<std::result::Result<Vec<usize>, _>>().ok();
    if let Some((path, mut shape)) = files.rsplit_once(':').and_then(|(path, lengths)| Some((path, shape(lengths)?))) {
        // What is not a number is saved as its bytes.
        shape.extend(argument.pointee.iter().filter(|_| element.is_none()).map(|pointee| pointee.size));
        let element = element.unwrap_or("u1".into());
        let bytes = vec![0; npy::size(&element, &shape).ok_or("that is too large")?];
        return Ok(Operand::Buffer { initial: Array { element, shape, bytes }, output: Some(path.into()) });
    }
    let (input, output) = files.split_once(":@").map_or((files, None), |(input, output)| (input, Some(output.into())));
    let initial = load(input)?;
    match element {
        Some(element) if element != initial.element => {
            Err(format!("the file holds `{}`; save it with `.astype('{element}')`", initial.element).into())
        }
        _ => Ok(Operand::Buffer { initial, output }),
    }
}

/// A kernel with memory for its buffers.
struct Call<'a> {
    kernel: DynamicKernel<'a>,
    operands: &'a [(String, Operand)],
    memory: Vec<Vec<u8>>,
}

fn aligned(memory: &mut [u8], length: usize) -> &mut [u8] {
    let start = memory.as_ptr().align_offset(MARGIN);
    &mut memory[start..][..length]
}

impl<'a> Call<'a> {
    fn new(kernel: DynamicKernel<'a>, operands: &'a [(String, Operand)]) -> Self {
        let memory = operands.iter().map(|(_, operand)| match operand {
            Operand::Scalar(_) => Vec::new(),
            Operand::Buffer { initial, .. } => vec![0; initial.bytes.len() + 2 * MARGIN],
        });
        Self { kernel, operands, memory: memory.collect() }
    }

    /// Runs the kernel on its buffers' first contents.
    fn run(&mut self) -> Result<(Option<Value<'static>>, Duration)> {
        let values = self.operands.iter().zip(&mut self.memory).map(|((name, operand), memory)| match operand {
            Operand::Scalar(value) => (name.as_str(), value.clone()),
            Operand::Buffer { initial, .. } => {
                let buffer = aligned(memory, initial.bytes.len());
                buffer.copy_from_slice(&initial.bytes);
                (name.as_str(), buffer.as_mut_ptr().cast::<c_void>().into())
            }
        });
        let values: Vec<_> = values.collect();
        let start = Instant::now();
        // SAFETY: the user has asked to run this native code on these buffers, and vouches for their sizes.
        let result = unsafe { self.kernel.call_named(&values)? };
        Ok((result, start.elapsed()))
    }

    fn save(&mut self, outputs: &mut Outputs) -> Result {
        for ((_, operand), memory) in self.operands.iter().zip(&mut self.memory) {
            if let Operand::Buffer { initial, output: Some(path) } = operand {
                let bytes = aligned(memory, initial.bytes.len()).to_vec();
                outputs.write(path, Array { bytes, ..initial.clone() }.to_file())?;
            }
        }
        Ok(())
    }
}
