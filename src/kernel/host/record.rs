//! The steps that a builder records, and what it must know of them to notice a misuse.

use crate::abi::Shape;
use crate::ir::Op;
use crate::kernel::{BinaryOp, Comparison, Exit, Scalar, Spread, Stored, UnaryOp};
use std::panic::Location;

/// The position of the step that gave a value or declared a variable.
pub(super) type Id = usize;
/// Where in the host's source a step was recorded.
pub(super) type Place = &'static Location<'static>;

#[derive(Clone, Debug)]
pub(super) enum Step {
    Param(usize),
    Constant(u64),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(Comparison),
    /// An operation of the IR whose result has the step's type.
    Op(Op),
    Convert,
    Broadcast,
    Select,
    LaneIndex,
    LaneCount,
    MaskFromBits,
    Call(Callee, Box<str>),

    Declare,
    Get,
    Set,
    /// Adds one to the counter of a `for_loop`.
    Increment,
    /// Constants, with their alignment.
    Table(Box<[u8]>, u32),
    /// A variable of the module, by its position among the function's.
    Global(usize),
    /// So many bytes of the frame, or so many for each lane, with their alignment.
    Array(Stored, u64, u32),
    /// `(pointer, index)`, for elements of so many bytes, or of so many for each lane.
    Address(Stored, u64),
    Load(Stored),
    Store(Stored),

    If,
    Else,
    EndIf,
    Loop,
    While,
    /// Where `continue` leads.
    NextRound,
    EndLoop,
    /// Takes the start and the end of each range.
    Foreach(Spread),
    /// The index in one dimension of the innermost `foreach`.
    Index(usize),
    EndForeach,
    EachLane,
    EachValue,
    EndEach,
    Unmasked,
    EndUnmasked,
    Leave(Exit),
    Return,
    Assert(Box<str>),
    Assume,
}

#[derive(Clone, Debug)]
pub(super) enum Callee {
    /// A function of the program.
    Own,
    /// A C function, with what each argument points to if it is a pointer.
    Host(Box<[Option<Pointee>]>),
    /// A function of the standard library, with the same. Arguments beyond the list are no pointers.
    Library(Box<[Option<Pointee>]>),
}

/// What a pointer that is passed in a call leads to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointee {
    pub(crate) scalar: Scalar,
    pub(crate) stored: Stored,
    pub(crate) is_constant: bool,
}

impl Step {
    pub(super) fn library(name: &str) -> Self {
        Self::Call(Callee::Library(Box::default()), name.into())
    }

    fn opens(&self) -> bool {
        matches!(self, Self::If | Self::Else | Self::Unmasked) || self.is_loop()
    }

    fn closes(&self) -> bool {
        matches!(self, Self::Else | Self::EndIf | Self::EndLoop | Self::EndForeach | Self::EndEach | Self::EndUnmasked)
    }

    pub(super) fn is_loop(&self) -> bool {
        matches!(self, Self::Loop) || self.is_foreach()
    }

    /// Whether it opens any kind of `foreach`, which lanes cannot leave.
    pub(super) fn is_foreach(&self) -> bool {
        matches!(self, Self::Foreach(_) | Self::EachLane | Self::EachValue)
    }
}

/// The type of a value. A pointer is a `U64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ty {
    pub(super) scalar: Scalar,
    pub(super) is_varying: bool,
}

impl Ty {
    pub(super) fn uniform(scalar: Scalar) -> Self {
        Self { scalar, is_varying: false }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) step: Step,
    pub(super) args: Vec<Id>,
    /// The type of its result, if it has one.
    pub(super) ty: Option<Ty>,
    /// The innermost construct that it is in, by the step that opened that.
    pub(super) scope: Option<Id>,
    pub(super) place: Place,
    /// Whether what it does depends on which lanes share a gang.
    pub(super) sees_lanes: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Param {
    pub(super) name: String,
    pub(super) ty: Ty,
    /// For a pointer: what it leads to, and whether that is constant.
    pub(super) target: Option<(Shape, bool)>,
}

/// A kernel, or a function that kernels call.
#[derive(Clone, Debug)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) is_kernel: bool,
    pub(super) place: Place,
    pub(super) params: Vec<Param>,
    pub(super) result: Option<Ty>,
    /// The module's variables that it names, each with its type.
    pub(super) globals: Vec<(String, Shape)>,
    pub(super) records: Vec<Record>,
    /// The first misuse.
    pub(super) error: Option<(String, Place)>,
}

/// A function while it is being recorded.
pub(super) struct State {
    pub(super) function: Function,
    /// The steps that opened the constructs around the next step, the outermost first.
    open: Vec<Id>,
    /// Whether every way to the next step has returned.
    has_returned: bool,
    /// The steps that opened an `else`, after a first arm that has returned.
    after_returning_arm: Vec<Id>,
    /// Whether there is a `returns` inside a construct.
    returns_early: bool,
}

impl State {
    pub(super) fn new(name: &str, is_kernel: bool, place: Place) -> Self {
        let (params, result, globals, records, error) = Default::default();
        let function = Function { name: name.into(), is_kernel, place, params, result, globals, records, error };
        Self { function, open: Vec::new(), has_returned: false, after_returning_arm: Vec::new(), returns_early: false }
    }

    pub(super) fn refuse(&mut self, problem: &str, place: Place) {
        self.function.error.get_or_insert_with(|| (problem.into(), place));
    }

    pub(super) fn add(&mut self, step: Step, ty: Option<Ty>, args: &[Id], place: Place) -> Id {
        let records = &self.function.records;
        let is_closed = |&arg: &Id| records[arg].scope.is_some_and(|scope| self.open.binary_search(&scope).is_err());
        if args.iter().any(is_closed) {
            self.refuse("a value is used after the branch or loop that made it; carry it out in a variable", place);
        }
        let id = self.function.records.len();
        self.follow_returns(&step, id, place);
        if step.closes() {
            self.open.pop();
        }
        if step.opens() {
            self.open.push(id);
        }
        let scope = if let Step::Param(_) = step { None } else { self.open.last().copied() };
        self.function.records.push(Record { step, args: args.into(), ty, scope, place, sees_lanes: false });
        id
    }

    fn follow_returns(&mut self, step: &Step, id: Id, place: Place) {
        match step {
            Step::Else if self.has_returned => {
                self.after_returning_arm.push(id);
                self.has_returned = false;
            }
            Step::EndIf => {
                self.has_returned &= self.open.last().is_some_and(|arm| self.after_returning_arm.contains(arm))
            }
            Step::NextRound | Step::EndUnmasked => self.has_returned = false,
            _ if self.has_returned => self.refuse("nothing can follow `returns`", place),
            Step::Return => {
                self.has_returned = true;
                self.returns_early |= !self.open.is_empty();
            }
            _ => {}
        }
    }

    pub(super) fn finish(mut self) -> Function {
        let records = &self.function.records;
        let first_return = records.iter().find(|record| matches!(record.step, Step::Return)).map(|record| record.place);
        let is_varying_test = |record: &Record| {
            matches!(record.step, Step::If | Step::While) && records[record.args[0]].ty.is_some_and(|ty| ty.is_varying)
        };
        let lanes_return_apart = self.returns_early && records.iter().any(is_varying_test);
        if let (Some(result), Some(place)) = (&mut self.function.result, first_return) {
            result.is_varying |= lanes_return_apart && !self.function.is_kernel;
            if !self.has_returned {
                self.refuse("there is a result here, so every way to the end must have a `returns`", place);
            }
        }
        self.function
    }

    /// The steps that opened the constructs around the next step, the innermost first.
    pub(super) fn enclosing(&self) -> impl Iterator<Item = &Step> {
        self.open.iter().rev().map(|&id| &self.function.records[id].step)
    }

    /// Whether the innermost loop is a `while_loop` whose body has not begun.
    pub(super) fn is_in_condition(&self) -> bool {
        let records = &self.function.records;
        let innermost = self.open.iter().rfind(|&&id| records[id].step.is_loop());
        innermost.is_some_and(|&id| {
            let ends_condition = |record: &Record| matches!(record.step, Step::While) && record.scope == Some(id);
            matches!(records[id].step, Step::Loop) && !records[id..].iter().any(ends_condition)
        })
    }
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
