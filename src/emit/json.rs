//! Reflection as JSON.

use super::reflection::{Argument, Field, Reflection};
use miniserde::Serialize;

/// The file that `--emit-reflection` writes.
#[derive(Serialize)]
struct JsonFile<'a> {
    kernels: Vec<JsonKernel<'a>>,
}

#[derive(Serialize)]
struct JsonKernel<'a> {
    name: &'a str,
    block_size: usize,
    arguments: Vec<JsonArgument<'a>>,
}

#[derive(Serialize)]
struct JsonArgument<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    type_name: &'a str,
    kind: String,
    position: usize,
    new_position: usize,
    offset: Option<usize>,
    size: usize,
    /// Those of a struct, or of the one that it points to.
    fields: Vec<JsonField<'a>>,
}

#[derive(Serialize)]
struct JsonField<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    type_name: &'a str,
    kind: String,
    offset: usize,
    size: usize,
    count: usize,
}

impl<'a> From<&'a Field> for JsonField<'a> {
    fn from(field: &'a Field) -> Self {
        let &Field { ref name, ref type_name, kind, offset, size, count, .. } = field;
        Self { name, type_name, kind: format!("{kind:?}").to_lowercase(), offset, size, count }
    }
}

impl<'a> From<&'a Reflection> for JsonKernel<'a> {
    fn from(Reflection { name, arguments, block_size }: &'a Reflection) -> Self {
        Self { name, block_size: *block_size, arguments: arguments.iter().map(JsonArgument::from).collect() }
    }
}

impl<'a> From<&'a Argument> for JsonArgument<'a> {
    fn from(argument: &'a Argument) -> Self {
        let &Argument { ref name, ref type_name, kind, position, new_position, offset, size, .. } = argument;
        let fields = argument.pointee.as_ref().map_or(&argument.fields, |pointee| &pointee.fields);
        let fields = fields.iter().map(JsonField::from).collect();
        Self { name, type_name, kind: format!("{kind:?}").to_lowercase(), position, new_position, offset, size, fields }
    }
}

pub(crate) fn write(kernels: &[Reflection]) -> String {
    miniserde::json::to_string(&JsonFile { kernels: kernels.iter().map(JsonKernel::from).collect() }) + "\n"
}
