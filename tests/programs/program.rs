//! A generated program. Its lanes are independent, so running them one after another gives its meaning.
//!
//! The kernel is one `foreach` over `i`. It reads three input arrays, and each lane owns a few cells of three
//! output arrays. Expressions have no effects, and a uniform variable is assigned only in a uniform function.

use crate::generate::Random;
use crate::number::{Operator, Ty};

/// A position in [`Program::variables`].
pub type Id = usize;

pub const INPUTS: [Id; 3] = [0, 1, 2];
pub const OUTPUTS: [Id; 3] = [3, 4, 5];
/// The `foreach` index, and the kernel's uniform argument.
pub const INDEX: Id = 6;
pub const ARGUMENT: Id = 7;
/// The greatest stride and offset at which an input is read.
pub const MOST_STRIDE: usize = 5;

#[derive(Clone)]
pub struct Program {
    pub variables: Vec<Variable>,
    /// The members of its one struct type.
    pub members: Vec<Ty>,
    /// Each calls only those before it.
    pub functions: Vec<Function>,
    pub body: Vec<Stmt>,
    /// The end of the `foreach`.
    pub count: usize,
    pub argument: i32,
    pub input_seed: u64,
    /// Whether it is compiled so that signed integers wrap. Otherwise it computes them as unsigned ones.
    pub wraps: bool,
}

/// A list of cells, whatever its form.
#[derive(Clone)]
pub struct Variable {
    pub form: Form,
    pub cells: Vec<Ty>,
    pub uniform: bool,
    pub writable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Scalar,
    Array,
    ShortVector,
    Struct,
    /// One cell of another variable.
    Pointer {
        to_output: bool,
    },
    Reference,
    Input,
    /// The cells that this lane owns, in the order of `i` or against it.
    Output {
        reversed: bool,
    },
}

#[derive(Clone)]
pub struct Function {
    pub params: Vec<Id>,
    /// `None` for the struct.
    pub result: Option<Ty>,
    pub uniform: bool,
    pub qualifier: &'static str,
    pub body: Vec<Stmt>,
}

#[derive(Clone)]
pub struct Place {
    pub variable: Id,
    pub cell: Cell,
}

#[derive(Clone)]
pub enum Cell {
    Fixed(usize),
    /// A `uint32`, modulo the number of cells.
    Computed(Box<Expr>),
    /// Of an input: `stride * i + offset`.
    Strided {
        stride: usize,
        offset: usize,
    },
    /// Of an input: a `uint32` modulo the count, plus an offset.
    Run(Box<Expr>, usize),
}

#[derive(Clone)]
pub struct Expr {
    pub ty: Ty,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    Constant(u64),
    Read(Place),
    Cast(Box<Expr>),
    /// A conversion that the operator around it implies.
    Promoted(Box<Expr>),
    /// A `uint64` that tells any two values apart, but for NaNs.
    Bits(Box<Expr>),
    /// `-` of a float, `~` of an integer, `!` of a `bool`.
    Invert(Box<Expr>),
    /// On `bool`s, `And` and `Or` are `&&` and `||`.
    Binary(Operator, Box<[Expr; 2]>),
    Compare(&'static str, Box<[Expr; 2]>),
    Select(Box<[Expr; 3]>),
    /// Of a function with no reference parameter.
    Call(usize, Vec<Argument>),
}

#[derive(Clone)]
pub enum Argument {
    Value(Expr),
    Reference(Place),
    Struct(Id),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopForm {
    For,
    While,
    Do,
}

#[derive(Clone)]
pub enum Stmt {
    Declare(Id, Vec<Expr>),
    DeclarePointer(Id, Place),
    Assign(Place, Option<Operator>, Expr),
    /// Copies one struct to another.
    Copy(Id, Id),
    /// Stores the result in a scalar or a struct.
    Call(Id, usize, Vec<Argument>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// Counts from 0 to a `uint32` modulo 5, but at least once for `do`.
    Loop {
        form: LoopForm,
        counter: Id,
        bound: Expr,
        body: Vec<Stmt>,
    },
    /// On a `uint32` modulo 8. A case with no value is the default.
    Switch(Expr, Vec<(Option<u64>, Vec<Stmt>)>),
    Break,
    Continue,
    Return(Argument),
}

impl Expr {
    pub fn new(ty: Ty, kind: Kind) -> Self {
        Self { ty, kind }
    }
}

impl Program {
    pub fn input_length(&self) -> usize {
        MOST_STRIDE * (self.count + 1)
    }

    pub fn inputs(&self) -> [(Ty, Vec<u64>); 3] {
        INPUTS.map(|input| {
            let (ty, mut random) = (self.variables[input].cells[0], Random::new(self.input_seed + input as u64));
            (ty, (0..self.input_length()).map(|_| random.value(ty)).collect())
        })
    }
}
