//! Keeps the analyses that several passes share. Each is computed when it is first asked for.

use super::alias::Aliases;
use crate::ir::{Cfg, Func, Loops, Module};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Analysis {
    /// It holds for as long as no block or branch is added, removed or redirected.
    Cfg,
    /// So does this.
    Loops,
    /// It holds for as long as no use of a slot's address is added, and no access loses its origin.
    Aliases,
}

impl Analysis {
    pub(crate) const ALL: &[Self] = &[Self::Cfg, Self::Loops, Self::Aliases];
}

pub(crate) struct Cache<'m> {
    /// What the current pass says that it needs. Asking for anything else is a mistake in the table of passes.
    pub(crate) allowed: &'static [Analysis],
    cfg: Option<Rc<Cfg>>,
    loops: Option<Rc<Loops>>,
    aliases: Option<Rc<Aliases<'m>>>,
}

impl Default for Cache<'_> {
    fn default() -> Self {
        Self { allowed: Analysis::ALL, cfg: None, loops: None, aliases: None }
    }
}

impl<'m> Cache<'m> {
    pub(crate) fn cfg(&mut self, func: &Func) -> Rc<Cfg> {
        self.check_allowed(Analysis::Cfg);
        self.any_cfg(func)
    }

    pub(crate) fn loops(&mut self, func: &Func) -> Rc<Loops> {
        self.check_allowed(Analysis::Loops);
        let cfg = self.any_cfg(func);
        self.loops.get_or_insert_with(|| Rc::new(Loops::new(func, &cfg))).clone()
    }

    pub(crate) fn aliases(&mut self, func: &Func, module: &'m Module) -> Rc<Aliases<'m>> {
        self.check_allowed(Analysis::Aliases);
        let cfg = self.any_cfg(func);
        self.aliases.get_or_insert_with(|| Rc::new(Aliases::new(func, &cfg, module))).clone()
    }

    /// The control flow, for the analyses that are built on it.
    fn any_cfg(&mut self, func: &Func) -> Rc<Cfg> {
        self.cfg.get_or_insert_with(|| Rc::new(Cfg::new(func))).clone()
    }

    fn check_allowed(&self, analysis: Analysis) {
        debug_assert!(self.allowed.contains(&analysis), "the pass's row does not say that it needs {analysis:?}");
    }

    /// Forgets all but these, after a change.
    pub(crate) fn keep(&mut self, kept: &[Analysis]) {
        self.cfg.take_if(|_| !kept.contains(&Analysis::Cfg));
        self.loops.take_if(|_| !kept.contains(&Analysis::Loops));
        self.aliases.take_if(|_| !kept.contains(&Analysis::Aliases));
    }

    pub(crate) fn forget_all(&mut self) {
        self.keep(&[]);
    }

    /// Whether what is kept of the control flow is still true, for the verifier.
    pub(crate) fn is_current(&self, func: &Func) -> bool {
        self.cfg.as_ref().is_none_or(|cfg| cfg.describes(func))
    }
}
