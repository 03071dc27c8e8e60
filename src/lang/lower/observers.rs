//! Finds where the lanes of a `foreach` can see one another, other than through memory.
//!
//! Code under a varying condition runs if any lane needs it. That is invisible as long as it changes only the lanes
//! that are on. It shows in a vote such as `any`, in anything that moves data between lanes or names the mask, and in
//! a change to a uniform variable that outlives the condition. Such a place is an *observer*.
//!
//! ```c
//! uniform bool found = false;
//! if (x < 0) found = true;        // an observer: every lane learns that some lane is negative
//! ```
//!
//! What a loop can tell through memory, or carries from round to round, is left to `analysis::gang`.

use crate::ir::{Class, Op};
use crate::kernel::Exit;
use crate::lang::lex::Names;
use crate::lang::typed::{
    Callee, Expr, ExprKind, FunctionId, LocalId, Loop, Place, PlaceKind, Program, Stmt, StmtKind, Visibility,
};
use crate::lang::types::Ty;
use crate::source::Span;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// The library's own vote. It only skips work that would change no lane.
const HARMLESS_VOTE: &str = "__rarely";

/// What is known of the functions that loops call.
#[derive(Default)]
pub(super) struct Observers {
    /// The functions that have no observer, and call none that has.
    clean: FxHashSet<FunctionId>,
    own: SecondaryMap<FunctionId, Option<Findings>>,
}

/// What some statements do themselves.
#[derive(Clone, Default)]
struct Findings {
    observer: Option<Span>,
    calls: Vec<(FunctionId, Span)>,
}

impl Observers {
    /// An observer in the body of a `foreach`, or in what that calls. One in the library is given as its call.
    pub(super) fn find(&mut self, program: &Program, names: &Names, body: &[Stmt]) -> Option<Span> {
        let mut walk = Walk::new(program);
        walk.diverging(|walk| walk.statements(body));
        let Findings { observer, calls: mut pending } = walk.findings;
        if observer.is_some() {
            return observer;
        }
        let mut visited = FxHashSet::default();
        while let Some((id, call)) = pending.pop() {
            let function = &program.functions[id];
            let in_library = function.visibility == Visibility::Library;
            let is_harmless = in_library && &names[function.name] == HARMLESS_VOTE;
            if is_harmless || self.clean.contains(&id) || !visited.insert(id) {
                continue;
            }
            let Some(body) = function.body.as_ref().filter(|_| !function.unmasked) else { return Some(call) };
            let findings = self.own[id].get_or_insert_with(|| {
                let mut walk = Walk::new(program);
                walk.has_uniform_result = walk.has_uniform_part(program.types[function.signature].result);
                walk.statements(&body.statements);
                walk.findings
            });
            let in_users_text = |span: Span| if in_library { call } else { span };
            if let Some(observer) = findings.observer {
                return Some(in_users_text(observer));
            }
            pending.extend(findings.calls.iter().map(|&(callee, span)| (callee, in_users_text(span))));
        }
        self.clean.extend(visited);
        None
    }
}

/// A change to a uniform variable.
#[derive(Clone, Copy)]
struct Change {
    /// How many constructs enclose the variable's declaration.
    depth: u32,
    span: Span,
}

/// The ways out that some lanes, but perhaps not all, take from the statements that have been walked.
#[derive(Clone, Copy, Default)]
struct Exits {
    is_taken: bool,
    may_part_lanes: bool,
}

struct Walk<'a> {
    program: &'a Program,
    findings: Findings,
    has_uniform_result: bool,
    /// How many constructs in which lanes may part are open.
    depth: u32,
    /// That number at each variable's declaration. It is 0 for one that was declared before the walk began.
    depths: SecondaryMap<LocalId, u32>,
    /// In the innermost construct so far, the change to the variable that lives longest.
    change: Option<Change>,
    exits: Exits,
}

impl<'a> Walk<'a> {
    fn new(program: &'a Program) -> Self {
        let (findings, depths, exits) = Default::default();
        Self { program, findings, has_uniform_result: false, depth: 0, depths, change: None, exits }
    }

    fn observe(&mut self, span: Span) {
        self.findings.observer.get_or_insert(span);
    }

    fn has_uniform_part(&self, ty: Ty) -> bool {
        let has_uniform_member = self.program.types.innermost_struct(ty).is_some_and(|it| it.uniform_member.is_some());
        !ty.is_void() && (!ty.is_varying() || has_uniform_member)
    }

    fn note_change(&mut self, change: Change) {
        if self.change.is_none_or(|earlier| change.depth < earlier.depth) {
            self.change = Some(change);
        }
    }

    /// Walks a construct. `walk` says whether its lanes may part.
    fn construct(&mut self, walk: impl FnOnce(&mut Self) -> bool) {
        let (outer_change, outer_exits) = (self.change.take(), std::mem::take(&mut self.exits));
        self.depth += 1;
        let lanes_may_part = walk(self);
        self.depth -= 1;
        let inner_change = std::mem::replace(&mut self.change, outer_change);
        if let Some(change) = inner_change.filter(|change| change.depth <= self.depth) {
            if lanes_may_part {
                self.observe(change.span);
            }
            self.note_change(change);
        }
        self.exits.may_part_lanes |= outer_exits.may_part_lanes || self.exits.is_taken && lanes_may_part;
        self.exits.is_taken |= outer_exits.is_taken;
    }

    /// Walks code that runs for only some of the lanes.
    fn diverging(&mut self, walk: impl FnOnce(&mut Self)) {
        self.construct(|this| {
            walk(this);
            true
        });
    }

    /// Walks code that runs only where a condition has some value.
    fn depending_on(&mut self, condition: &Expr, walk: impl FnOnce(&mut Self)) {
        self.expression(condition);
        if condition.ty.is_varying() { self.diverging(walk) } else { walk(self) }
    }

    fn statements(&mut self, statements: &[Stmt]) {
        for statement in statements {
            if self.findings.observer.is_none() {
                self.statement(statement);
            }
        }
    }

    fn statement(&mut self, &Stmt { ref kind, span, .. }: &Stmt) {
        match kind {
            StmtKind::Expr(expr) => self.expression(expr),
            StmtKind::Declare(local, initializer) => {
                self.depths[*local] = self.depth;
                self.expressions(initializer);
            }
            StmtKind::If { condition, then, otherwise, .. } => self.depending_on(condition, |this| {
                this.statements(then);
                this.statements(otherwise);
            }),
            StmtKind::Loop(looping) => self.iteration(looping),
            StmtKind::Switch { selector, body, .. } => {
                self.expression(selector);
                self.breakable(|this| {
                    this.statements(body);
                    selector.ty.is_varying()
                });
            }
            StmtKind::Leave(Exit::Break | Exit::Continue | Exit::Return) => self.exits.is_taken = true,
            StmtKind::Return(value) => {
                self.expressions(value);
                self.exits.is_taken = true;
                if self.has_uniform_result {
                    self.note_change(Change { depth: 0, span });
                }
            }
            StmtKind::Case => {}
            StmtKind::Foreach { .. }
            | StmtKind::ForeachActive { .. }
            | StmtKind::ForeachUnique { .. }
            | StmtKind::Unmasked(_)
            | StmtKind::Label(_)
            | StmtKind::Goto(_)
            | StmtKind::Print { .. } => self.observe(span),
        }
    }

    /// Walks a loop or a `switch`, whose lanes also part if only some take an exit. `walk` says whether they part anyway.
    ///
    /// Which construct an exit leaves is not followed, so it counts for all those around it.
    fn breakable(&mut self, walk: impl FnOnce(&mut Self) -> bool) {
        self.construct(|this| walk(this) || this.exits.may_part_lanes);
    }

    /// The variables that a `for` declares end with it, so its step may change them: each lane that is still in the
    /// loop sees the number of its own trip. Its body may not, since lanes that `continue` would see that.
    fn iteration(&mut self, Loop { condition, step, body, own_locals, .. }: &Loop) {
        self.breakable(|this| {
            for &local in own_locals {
                this.depths[local] = this.depth;
            }
            this.expressions(condition);
            this.expressions(step);
            this.breakable(|this| {
                this.statements(body);
                false
            });
            condition.as_ref().is_some_and(|condition| condition.ty.is_varying())
        });
    }

    fn expressions<'e>(&mut self, list: impl IntoIterator<Item = &'e Expr>) {
        for expr in list {
            self.expression(expr);
        }
    }

    fn expression(&mut self, &Expr { ref kind, span, .. }: &Expr) {
        match kind {
            ExprKind::Nothing | ExprKind::Constant(_) | ExprKind::Assume(_) => {}
            ExprKind::Read(place) | ExprKind::AddressOf(place) => self.place(place),
            ExprKind::Convert(operand) | ExprKind::Unary(_, operand) | ExprKind::Swizzle(operand, _) => {
                self.expression(operand);
            }
            ExprKind::Binary(_, pair)
            | ExprKind::Distance(pair)
            | ExprKind::Compare(_, pair)
            | ExprKind::Sequence(pair) => self.expressions(&pair[..]),
            ExprKind::Logical(_, pair) => self.depending_on(&pair[0], |this| this.expression(&pair[1])),
            ExprKind::Select(three) => self.depending_on(&three[0], |this| this.expressions(&three[1..])),
            ExprKind::Assign(place, operand) | ExprKind::Update { place, operand, .. } => {
                self.expression(operand);
                self.write(place, span);
            }
            ExprKind::List(parts) => self.expressions(parts),
            ExprKind::Call(call) => {
                self.expressions(&call.args);
                match call.callee {
                    Callee::Direct(id) => self.findings.calls.push((id, span)),
                    Callee::Indirect(_) => self.observe(span),
                }
            }
            ExprKind::Builtin(op, args) if keeps_lanes_apart(*op) => self.expressions(args),
            ExprKind::Builtin(..)
            | ExprKind::Mask
            | ExprKind::Assert(..)
            | ExprKind::CallC(..)
            | ExprKind::Launch(..)
            | ExprKind::Sync
            | ExprKind::New { .. }
            | ExprKind::Delete(_) => self.observe(span),
        }
    }

    fn place(&mut self, place: &Place) {
        match &place.kind {
            PlaceKind::Local(_) | PlaceKind::Global(_) => {}
            PlaceKind::Deref(inner) | PlaceKind::Temporary(inner) => self.expression(inner),
            PlaceKind::Member(outer, _) => self.place(outer),
            PlaceKind::Element(outer, index) => {
                self.place(outer);
                self.expression(index);
            }
        }
    }

    fn write(&mut self, place: &Place, span: Span) {
        self.place(place);
        if place.scattered || !self.has_uniform_part(place.ty) {
            return;
        }
        match *place.root() {
            PlaceKind::Local(local) => self.note_change(Change { depth: self.depths[local], span }),
            // A caller may be under a varying condition, and the variable may be outside that.
            _ => self.observe(span),
        }
    }
}

fn keeps_lanes_apart(op: Op) -> bool {
    let crosses_lanes = op.class() == Class::CrossLane && !matches!(op, Op::Bitcast | Op::Splat);
    matches!(op, Op::Unroll(_)) || op.is_pure() && !crosses_lanes
}
