//! What the filetests and the fuzzers need from inside the compiler. It is no part of the stable API.

use super::compiler::Compiler;
use super::source::Source;
use crate::abi::interface::{Interface, Type};
use crate::emit::reflection::Reflection;
use crate::ir::eval::{Evaluator, Halt, Lanes};
use crate::ir::{self, TypeExt};
use crate::jit::Value;
use crate::source::report::Error;
use crate::{driver, pipeline};

/// A module as the front end left it, which is the stage `input`, and after each pass.
pub struct Stages {
    modules: Vec<(&'static str, ir::Module)>,
    interface: Interface,
    fused: bool,
}

/// An argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A scalar's bytes.
    Scalar(Vec<u8>),
    /// The bytes that a pointer leads to. They end where a page does.
    Buffer(Vec<u8>),
}

/// How a run in the evaluator ended.
#[derive(Debug)]
pub enum Outcome {
    /// With this result.
    Returned(Option<Value<'static>>),
    /// At something that the program may not do.
    Fault(String),
    /// At a call of this import, which the evaluator does not know.
    Import(String),
}

impl Stages {
    /// Compiles for the compiler's first target, whether or not this machine runs it.
    pub fn new(compiler: &Compiler, source: &Source) -> Result<Self, Error> {
        let target = compiler.options.targets()[0];
        let (unit, _) = driver::read_for_object(&compiler.options, &source.0, target)?;
        let settings = driver::Options { print_after: vec!["all".into()], ..compiler.options.clone() }.settings();
        let compiled =
            pipeline::run(unit.module.clone(), &target, &settings).map_err(|fault| unit.error(fault.into()))?;
        let modules = std::iter::once(("input", unit.module)).chain(compiled.snapshots).collect();
        Ok(Self { modules, interface: unit.interface, fused: target.has_fma() })
    }

    /// The stages' names, in order.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &'static str> + ExactSizeIterator {
        self.modules.iter().map(|(name, _)| *name)
    }

    /// An export's arguments.
    pub fn reflection(&self, kernel: &str) -> Result<Reflection, Error> {
        let index = self.interface.find_export(kernel).map_err(Error::new)?;
        Ok(Reflection::new(&self.interface.exports[index], &self.interface))
    }

    /// A stage's wide CLIF.
    #[cfg(feature = "cranelift")]
    pub fn text(&self, stage: usize) -> String {
        ir::text::print_module(&self.modules[stage].1)
    }

    /// Runs an export, with one operand for each of its parameters, and leaves the buffers as it does.
    pub fn evaluate(&self, stage: usize, kernel: &str, operands: &mut [Operand]) -> Outcome {
        match self.run(&self.modules[stage].1, kernel, operands) {
            Ok(result) => Outcome::Returned(result),
            Err(Halt::Fault(problem)) => Outcome::Fault(problem),
            Err(Halt::Import(name)) => Outcome::Import(name),
        }
    }

    fn run(&self, module: &ir::Module, kernel: &str, operands: &mut [Operand]) -> Result<Option<Value<'static>>, Halt> {
        let export = &self.interface.exports[self.interface.find_export(kernel)?];
        let func = module.function(export.symbol).ok_or_else(|| format!("`{kernel}` is gone"))?;
        let mut evaluator = Evaluator::new(module, self.fused)?;
        let mut words = Vec::new();
        for ((operand, param), &value) in operands.iter().zip(&export.params).zip(func.params(func.entry())) {
            words.push(match operand {
                Operand::Buffer(bytes) => evaluator.memory.add_buffer(bytes.clone()),
                Operand::Scalar(bytes) => {
                    let bits = ir::lane_from_bytes(bytes);
                    let signed = param.ty.scalar().filter(|scalar| scalar.is_signed());
                    signed.map_or(bits, |scalar| scalar.uniform().signed(bits) as u64 & func.ty(value).lane_ones())
                }
            });
        }
        let results = evaluator.call(export.symbol, words.iter().map(|&word| Lanes::from_slice(&[word])).collect())?;
        for (operand, address) in operands.iter_mut().zip(words) {
            if let Operand::Buffer(bytes) = operand {
                *bytes = evaluator.memory.remove(address);
            }
        }
        Ok(results.first().filter(|_| export.result != Type::Void).map(|lanes| Value::decode(&export.result, lanes[0])))
    }
}
