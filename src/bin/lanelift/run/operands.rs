//! The `NAME=VALUE` arguments of `lanelift run`.

use super::npy::{self, Array};
use crate::Result;
use lanelift::{Argument, Kind, Reflection, Value};
use std::ffi::OsString;
use std::path::PathBuf;

pub struct Operand {
    pub name: String,
    pub contents: Contents,
    /// The file that it was read from.
    pub input: Option<PathBuf>,
    /// The file that it is saved to after the call.
    pub output: Option<PathBuf>,
}

pub enum Contents {
    Scalar(Value<'static>),
    Array(Array),
}

impl Operand {
    /// Whether it was given as `@FILE:@FILE`.
    pub fn is_in_place(&self) -> bool {
        self.input.is_some() && self.input == self.output
    }
}

pub fn read(kernel: &Reflection, arguments: &[OsString]) -> Result<Vec<Operand>> {
    let mut operands = Vec::new();
    for argument in arguments {
        let text = argument.to_str().ok_or_else(|| format!("`{}` is not UTF-8", argument.display()))?;
        let (name, value) = text.split_once('=').ok_or_else(|| format!("`{text}` is not NAME=VALUE"))?;
        let Some(declared) = kernel.arguments.iter().find(|declared| declared.name == name) else {
            let names: Vec<_> = kernel.arguments.iter().map(|declared| declared.name.as_str()).collect();
            return Err(format!("the kernel has no parameter `{name}`; it has {}", names.join(", ")).into());
        };
        let operand = operand(declared, value);
        operands.push(operand.map_err(|reason| format!("cannot take `{text}` for {}: {reason}", declared.type_name))?);
    }
    Ok(operands)
}

fn operand(declared: &Argument, text: &str) -> Result<Operand> {
    let (mut input, name) = (None, declared.name.clone());
    let value = match (declared.kind, text.strip_prefix('@')) {
        (Kind::Bool, _) => text.parse::<bool>()?.into(),
        (Kind::Signed, _) => text.parse::<i64>()?.into(),
        (Kind::Unsigned, _) => text.parse::<u64>()?.into(),
        (Kind::Float, _) => text.parse::<f64>()?.into(),
        (Kind::Pointer, Some(files)) => return array(declared, files),
        (_, Some(path)) => {
            input = Some(path.into());
            Value::bytes(load(path)?.bytes)
        }
        (_, None) => return Err("give it @IN.npy, @OUT.npy:LENGTH or @IN.npy:@OUT.npy".into()),
    };
    Ok(Operand { name, contents: Contents::Scalar(value), input, output: None })
}

/// `files` is `IN.npy`, `OUT.npy:LENGTHS` or `IN.npy:@OUT.npy`.
fn array(declared: &Argument, files: &str) -> Result<Operand> {
    let with_shape = files.rsplit_once(':').and_then(|(path, lengths)| Some((path, parse_shape(lengths)?)));
    let (input, output, shape) = match (with_shape, files.split_once(":@")) {
        (Some((output, shape)), _) => (None, Some(output), shape),
        (None, Some((input, output))) => (Some(input), Some(output), Vec::new()),
        (None, None) => (Some(files), None, Vec::new()),
    };
    if output.is_some() && declared.pointee.as_ref().is_some_and(|pointee| pointee.constant) {
        return Err("the kernel only reads a `const` array, so there is nothing to save; give it @IN.npy".into());
    }
    let array = match input {
        Some(path) => load_for(declared, path)?,
        None => zeros(declared, shape)?,
    };
    let (input, output) = (input.map(PathBuf::from), output.map(PathBuf::from));
    Ok(Operand { name: declared.name.clone(), contents: Contents::Array(array), input, output })
}

/// Reads lengths such as `32x32`.
fn parse_shape(text: &str) -> Option<Vec<usize>> {
    text.split('x').map(|length| length.parse().ok()).collect()
}

fn load(path: &str) -> Result<Array> {
    Array::parse(&std::fs::read(path)?)
}

fn load_for(declared: &Argument, path: &str) -> Result<Array> {
    let array = load(path)?;
    match declared.pointee.as_ref().and_then(npy::element_of) {
        Some(element) if element != array.element => {
            Err(format!("the file holds `{}`; save it with `.astype('{element}')`", array.element).into())
        }
        _ => Ok(array),
    }
}

fn zeros(declared: &Argument, mut shape: Vec<usize>) -> Result<Array> {
    let pointee_bytes = declared.pointee.as_ref().map(|pointee| pointee.size);
    let bytes = vec![0; npy::size(pointee_bytes.unwrap_or(1), &shape).ok_or("that is too large")?];
    let element = match declared.pointee.as_ref().and_then(npy::element_of) {
        Some(element) => element,
        // What is not a number is saved as its bytes.
        None => {
            shape.extend(pointee_bytes);
            "u1".into()
        }
    };
    Ok(Array { element, shape, bytes })
}
