//! A kernel's file. It exports `run(floats, bits, dst, n)`, and its first line says how to run and to check that:
//!
//! ```text
//! // race: group=compute out=f32 n=4096 tolerance=1e-4 outliers=0.01 widest=16
//! ```
//!
//! `outliers` is the share of results that may differ in a chaotic kernel. `widest` is the widest gang on which its
//! short vectors have no padding.

use crate::Result;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub struct Kernel {
    pub path: PathBuf,
    pub group: String,
    pub n: i32,
    pub widest_gang: u32,
    /// Relative. Only floats have one.
    tolerance: Option<f32>,
    outliers: f64,
}

impl Kernel {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let words = text.lines().next().unwrap_or_default().split_whitespace();
        let settings: HashMap<&str, &str> = words.filter_map(|word| word.split_once('=')).collect();
        let required = |name: &str| settings.get(name).copied().ok_or(format!("{} gives no `{name}`", path.display()));
        let optional = |name: &str, default| settings.get(name).copied().unwrap_or(default);
        Ok(Self {
            path: path.into(),
            group: required("group")?.into(),
            n: required("n")?.parse()?,
            widest_gang: optional("widest", "64").parse()?,
            tolerance: (required("out")? == "f32").then_some(optional("tolerance", "1e-5").parse()?),
            outliers: optional("outliers", "0").parse()?,
        })
    }

    pub fn compare(&self, ours: &[u32], theirs: &[u32]) -> Result<()> {
        let is_close = |ours: u32, theirs: u32| {
            let (ours, theirs) = (f32::from_bits(ours), f32::from_bits(theirs));
            self.tolerance.is_some_and(|tolerance| (ours - theirs).abs() <= tolerance * theirs.abs().max(1.0))
        };
        let written = theirs.iter().filter(|&&word| word != 0).count();
        let wrong =
            ours.iter().zip(theirs).filter(|&(&ours, &theirs)| ours != theirs && !is_close(ours, theirs)).count();
        if written == 0 || wrong as f64 > self.outliers * written as f64 {
            return Err(format!("{wrong} of the {written} words that ispc wrote differ").into());
        }
        Ok(())
    }
}
