//! A module with its interface and its sources, and the run of the pipeline that turns it into code.

use crate::abi::interface::Interface;
use crate::isa::{Codes, Target};
use crate::opt::Remark;
use crate::source::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::source::report::{self, Error, Report};
use crate::source::{SourceMap, Span};
use crate::{ir, pipeline};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// One source, for one target, on its way to machine code.
pub(crate) struct Unit {
    pub(crate) target: Target,
    pub(crate) module: ir::Module,
    pub(crate) interface: Interface,
    /// Whether the source had types of its own. Wide CLIF knows no pointers, and no signs.
    pub(crate) typed: bool,
    pub(crate) report: Report,
    pub(super) sources: Arc<SourceMap>,
    pub(super) diagnostics: Diagnostics,
}

impl Unit {
    pub(crate) fn error(&self, diagnostic: Diagnostic) -> Error {
        Error::with_diagnostics(vec![report::Diagnostic::new(diagnostic, &self.sources)])
    }

    /// Runs the pipeline, which leaves the module legal for the target.
    pub(super) fn generate(&mut self, settings: &pipeline::Settings) -> Result<Codes, Error> {
        let module = std::mem::take(&mut self.module);
        let compiled = pipeline::run(module, &self.target, settings).map_err(|fault| self.error(fault.into()))?;
        self.module = compiled.module;
        for (pass, time) in compiled.times {
            self.report.add_time(pass, time);
        }
        #[cfg(feature = "cranelift")]
        for (pass, module) in &compiled.snapshots {
            self.report.dumps.push((*pass, ir::text::print_module(module)));
        }
        self.report_remarks(compiled.remarks);
        Ok(compiled.code)
    }

    /// Copies of one line of source give the same remark, which is reported once. A missed chance is a warning too.
    fn report_remarks(&mut self, remarks: Vec<Remark>) {
        let mut seen = FxHashSet::default();
        for Remark { loc, message, missed, cause } in remarks {
            let span = Span::at(loc);
            if !seen.insert((span, message.clone())) {
                continue;
            }
            let warning = Diagnostic::new(Severity::Performance, span, &message);
            if missed && !self.diagnostics.is_ignored(&warning, &self.sources) {
                self.report.warnings.push(report::Diagnostic::new(warning, &self.sources));
            }
            let mut remark = Diagnostic::new(Severity::Remark, span, &message);
            if let Some((loc, reason)) = cause {
                remark = remark.label(if loc.is_default() { span } else { Span::at(loc) }, reason);
            }
            self.report.remarks.push(report::Diagnostic::new(remark, &self.sources));
        }
    }
}
