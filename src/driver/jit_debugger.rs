//! Describes loaded code to a debugger.

use super::debug::with_source;
use super::unit::Unit;
use super::{Input, Options};
use crate::emit::dwarf::{self, Program};
use crate::isa::Codes;
use crate::jit::debugger::Registration;
use crate::jit::link::Image;
use crate::source::report::Error;
use gimli::write::Address;

/// Does so if the options ask for it. The debugger then knows the code until its image is dropped.
pub(super) fn register(
    options: &Options,
    input: &Input,
    unit: &Unit,
    codes: &Codes,
    mut image: Image,
) -> Result<Image, Error> {
    if !options.debug_info {
        return Ok(image);
    }
    let backend = unit.target.backend();
    let functions: Vec<_> = codes.iter().filter_map(|(symbol, code)| Some((symbol, code.as_ref()?))).collect();
    let address = |symbol| Some(Address::Constant(image.address(symbol)?.addr() as u64));
    let program = Program { module: &unit.module, functions: &functions, address: &address };
    let registration =
        with_source(options, input, &unit.sources, |source| dwarf::image::write(&program, source, backend))
            .and_then(|file| Registration::new(file, backend.architecture()))
            .map_err(|error| Error::new(format!("cannot describe the code to a debugger: {error}")))?;
    image.debugger = Some(registration);
    Ok(image)
}
