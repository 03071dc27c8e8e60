//! What a debugger needs of lowering.
//!
//! With `-g`, the builder is told which variables are in scope as each statement begins. That builds nothing.
//!
//! At `-O0`, with or without `-g`, every variable lives in the frame, and so does a copy of the mask. A debugger can then
//! read them anywhere, and change the variables.

mod declarations;
mod types;

pub(in crate::lang) use declarations::Describer;

use super::Lowerer;
use super::places::{Location, Memory};
use crate::ir::debug::{IS_BUILT, Role, Scope};
use crate::ir::types::I64;
use crate::ir::{Block, Mem, Op, SourceLoc, TypeExt, Value, int_type};
use crate::kernel::{Holder, Stretch, Visible, Write};
use crate::lang::typed::{FunctionId, LocalId, ScopeId, Stmt, StmtKind, Visibility};
use crate::source::Span;
use declarations::Described;
use std::rc::Rc;

/// How many variables one statement shows with optimisation. Those that were declared last come first.
const MOST_VISIBLE: usize = 128;

/// Where in its function the lowering is.
#[derive(Default)]
pub(super) struct Progress {
    /// Only with `-g`.
    described: Option<Rc<Described>>,
    /// The variables in scope, in the order of their declarations.
    visible: Vec<(Scope, Visible)>,
    /// The statement that is being lowered.
    pub(super) statement: (ScopeId, Span),
    /// At `-O0`, the address of the mask's copy.
    mask_copy: Option<Value>,
    /// The mask that was last stored there, and the block that did so.
    stored_mask: Option<(Value, Block)>,
}

impl super::Options {
    /// The width of a lane of `__mask`.
    pub(super) fn debug_mask_bits(&self) -> u32 {
        self.mask_bits.max(8)
    }
}

impl Lowerer<'_, '_, '_> {
    /// Whether the variables that are declared here live in the frame.
    pub(super) fn keeps_variables(&self) -> bool {
        self.cx.options.keeps_variables && !self.in_library
    }

    /// Comes before anything is built of a function, or of its entry.
    pub(super) fn begin_function(&mut self, id: FunctionId, is_entry: bool) {
        let function = &self.cx.program.functions[id];
        if function.visibility == Visibility::Library || function.body.is_none() {
            return;
        }
        self.progress.statement = (ScopeId::default(), function.span);
        if IS_BUILT && let Some(described) = self.cx.describe_function(id) {
            self.kernel.describe(described.scopes[ScopeId::default()], is_entry);
            self.progress.described = Some(described);
        }
    }

    /// Comes once the parameters have been declared.
    pub(super) fn end_prologue(&mut self) {
        if self.in_library {
            return;
        }
        if self.keeps_variables() {
            let bytes = self.cx.options.debug_mask_bits() / 8 * self.kernel.lanes();
            self.progress.mask_copy = Some(self.kernel.slot(bytes, bytes.min(64)));
            self.store_mask();
        }
        let (scope, span) = self.progress.statement;
        self.note(scope, span.loc(), false, true);
    }

    /// Shows the arguments that an entry passes on as the function's parameters.
    pub(super) fn show_arguments(&mut self, id: FunctionId, args: &[Value]) {
        let function = &self.cx.program.functions[id];
        let (Some(body), signature) = (&function.body, &self.types[function.signature]) else { return };
        let args = &args[args.len() - signature.params.len()..];
        for ((local_id, local), &arg) in body.locals.iter().zip(args) {
            if !self.types.is_soa_pointer(local.ty) && !local.ty.is_aggregate() {
                self.show_as(local_id, self.types.has_varying_part(local.ty), Holder::Value(arg));
            }
        }
        self.note(ScopeId::default(), function.span.loc(), false, false);
    }

    /// Says that a variable has been declared, and has its location.
    pub(super) fn show(&mut self, id: LocalId) {
        let (Some(body), Some(location)) = (self.activation.body, self.activation.locals[id]) else { return };
        let ty = body.locals[id].ty;
        let holder = match location {
            _ if self.in_library => return,
            Location::Fixed(value) if self.keeps_variables() => Holder::Variable(self.kernel.variable_in_frame(value)),
            Location::Memory(Memory { address, .. }) => Holder::Memory(address),
            // In a register, its two parts are packed into one number.
            _ if self.types.is_soa_pointer(ty) => return,
            Location::Fixed(value) => Holder::Value(value),
            Location::Register(variable) => Holder::Variable(variable),
        };
        self.show_as(id, self.types.has_varying_part(ty), holder);
    }

    /// The same for a parameter that is passed as the address of a copy.
    pub(super) fn show_aggregate_param(&mut self, id: LocalId, memory: Memory) {
        if !self.keeps_variables() {
            return self.show(id);
        }
        let kept = self.kernel.slot(I64.bytes(), I64.bytes());
        self.kernel.effect(Op::Store(Mem::default()), &[memory.address, kept]);
        self.show_as(id, false, Holder::Indirect(kept));
    }

    fn show_as(&mut self, id: LocalId, has_lanes: bool, holder: Holder) {
        let Some((scope, variable)) = self.progress.described.as_ref().and_then(|it| it.variables[id]) else { return };
        let visible = Visible { variable, role: Role::Value, holder, lanes: has_lanes.then(|| self.kernel.mask()) };
        self.progress.visible.push((scope, visible));
        if self.keeps_variables() {
            // One state is enough to say where it lives, and its scope may end before the next.
            self.kernel.note_also(visible);
        }
    }

    /// At `-O0`, writes to a variable that has no initialiser. The frame has room only for what the code uses.
    pub(super) fn reserve_in_frame(&mut self, location: Location) {
        match location {
            _ if !self.keeps_variables() => {}
            Location::Memory(Memory { address, .. }) => {
                let zero = self.kernel.constant(I64, 0);
                self.kernel.effect(Op::Store(Mem::default()), &[zero, address]);
            }
            Location::Register(variable) => {
                let old = self.kernel.get(variable);
                let zero = self.kernel.constant(self.kernel.ty(old), 0);
                self.kernel.set(variable, zero, Write::Initialize);
            }
            Location::Fixed(_) => {}
        }
    }

    /// For a statement that is lowered apart from the list that it ends.
    pub(super) fn stay_in_scope_of(&mut self, statement: &Stmt) {
        if !self.in_library {
            self.progress.statement.0 = statement.scope;
        }
    }

    pub(super) fn begin_statement(&mut self, statement: &Stmt) {
        if self.in_library {
            return;
        }
        self.progress.statement = (statement.scope, statement.span);
        match statement.kind {
            StmtKind::Loop(_) | StmtKind::Case | StmtKind::Label(_) | StmtKind::Unmasked(_) => self.end_statement(),
            StmtKind::Leave(_) | StmtKind::Goto(_) | StmtKind::Return(_) => self.begin_jump(statement.span),
            _ => self.begin_part(statement.span),
        }
    }

    /// Begins a statement, or a part of one that runs at other times than the rest, such as the step of a `for`.
    pub(super) fn begin_part(&mut self, span: Span) {
        if self.in_library {
            return;
        }
        self.locate(span);
        let scope = self.progress.statement.0;
        if self.progress.mask_copy.is_some() && self.progress.stored_mask != Some(self.mask_here()) {
            self.note(scope, SourceLoc::default(), false, false);
            self.store_mask();
        }
        self.note(scope, span.loc(), true, true);
    }

    /// Begins a statement that may need no instruction. At `-O0` it gets one, for a breakpoint to stand on.
    fn begin_jump(&mut self, span: Span) {
        self.begin_part(span);
        self.store_mask();
    }

    /// What follows belongs to the current statement's construct, and to no statement in it.
    pub(super) fn end_statement(&mut self) {
        if self.in_library {
            return;
        }
        let (scope, span) = self.progress.statement;
        // At `-O0` it has no line, so that stepping goes from one statement to the next.
        self.note(scope, if self.keeps_variables() { SourceLoc::default() } else { span.loc() }, false, false);
    }

    /// Comes after a body that may return early, where its declarations need not have run.
    pub(super) fn forget_variables(&mut self) {
        if !self.in_library {
            self.progress.visible.clear();
            self.end_statement();
        }
    }

    fn mask_here(&self) -> (Value, Block) {
        (self.kernel.mask(), self.kernel.current_block())
    }

    fn store_mask(&mut self) {
        let Some(address) = self.progress.mask_copy else { return };
        let ty = int_type(self.cx.options.debug_mask_bits()).lanes(self.kernel.lanes());
        let [on, off] = [u64::MAX, 0].map(|bits| self.kernel.constant(ty, bits));
        let lanes = self.kernel.select(self.kernel.mask(), on, off);
        self.kernel.effect(Op::Store(Mem::default()), &[lanes, address]);
        self.progress.stored_mask = Some(self.mask_here());
    }

    fn note(&mut self, scope: ScopeId, position: SourceLoc, is_statement: bool, knows_mask: bool) {
        let (true, Some(described), Some(describer)) = (IS_BUILT, &self.progress.described, &self.cx.symbols.describer)
        else {
            return;
        };
        let (scope, visible) = (described.scopes[scope], &mut self.progress.visible);
        while visible.pop_if(|(own, _)| !describer.encloses(*own, scope)).is_some() {}
        let holder = match self.progress.mask_copy {
            Some(address) => Some(Holder::Memory(address)),
            None => knows_mask.then(|| Holder::Value(self.kernel.mask())),
        };
        let mask = holder.map(|holder| Visible {
            variable: describer.mask(),
            role: Role::Mask,
            holder,
            lanes: Some(self.kernel.all_on()),
        });
        // At `-O0` each variable is in the note of its own statement, and the parameters are in the first.
        let is_prologue = !is_statement && knows_mask;
        let shown = match self.cx.options.keeps_variables {
            true if is_prologue || self.progress.mask_copy.is_none() => visible.len(),
            true => 0,
            false => visible.len().min(MOST_VISIBLE),
        };
        let variables = visible[visible.len() - shown..].iter().map(|&(_, visible)| visible);
        self.kernel.note(Stretch { scope, position, is_statement }, mask.into_iter().chain(variables));
    }
}
