//! Tells `perf` the names of loaded functions.

use super::link::Image;
use crate::ir::Module;
use crate::isa::Codes;
use crate::source::report::Error;
use std::fs::File;
use std::io::Write;

pub(crate) fn append(module: &Module, codes: &Codes, image: &Image) -> Result<(), Error> {
    let mut lines = String::new();
    for (symbol, code) in codes.iter() {
        if let (Some(code), Some(address)) = (code, image.address(symbol)) {
            lines += &format!("{:x} {:x} {}\n", address.addr(), code.bytes.len(), module.symbols[symbol].name);
        }
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .map_err(|error| Error::io("write", path.as_ref(), &error))
}
