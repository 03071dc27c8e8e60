//! A generated program, as a tree.
//!
//! The kernel declares a few variables, runs one `foreach`, and may then sum those variables over the gang. It takes
//! six arrays of one length. The first three are only read, and each iteration owns a few cells of the other three.
//! Expressions have no effects, so the order in which their operands run does not matter.

use crate::number::{Operator, Ty};
use fastrand::Rng;

/// A position in [`Program::variables`].
pub type Id = usize;

/// The kernel's arrays are the first variables.
pub const ARRAYS: usize = 6;
pub const OUTPUTS: [Id; 3] = [3, 4, 5];
/// The output that takes checksums.
pub const SUMS: Id = 5;
/// The `foreach` index.
pub const INDEX: Id = 6;
/// The kernel's uniform argument.
pub const ARGUMENT: Id = 7;

/// The greatest stride and offset at which an input is read.
pub const MOST_STRIDE: usize = 5;
/// How far ahead an iteration may reach into the cells of another.
pub const MOST_DISTANCE: usize = 20;
pub const WIDEST_GANG: usize = 64;

#[derive(Clone, Default)]
pub struct Program {
    pub variables: Vec<Variable>,
    /// For each of the kernel's arrays, the one whose memory it is given. That is itself, unless the two alias.
    pub memory_of: [Id; ARRAYS],
    /// The members of its one struct type.
    pub members: Vec<Ty>,
    /// Each calls only those before it.
    pub functions: Vec<Function>,
    /// What stands before the `foreach`, in it, and after it.
    pub prologue: Vec<Stmt>,
    pub body: Vec<Stmt>,
    pub epilogue: Vec<Stmt>,
    /// How many iterations the `foreach` has.
    pub count: usize,
    /// Where the `foreach` starts, if it counts in 64 bits.
    pub wide_start: Option<i64>,
    pub argument: i32,
    /// Two large numbers that reach the kernel both as arguments and as constants, and cancel in its indices.
    /// They have no bit in common with any index.
    pub bias: i32,
    pub wide_bias: i64,
    pub contents_seed: u64,
    /// Whether the arrays arrive as bytes, and are then cast to their types.
    pub takes_bytes: bool,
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
    /// Whether even the lanes that are off have a value, so that other lanes may read it.
    pub fills_gang: bool,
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
    /// One of the kernel's arrays that nothing writes.
    Input,
    /// An array in which each iteration owns some cells, in the order of the index or against it.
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
    /// Whether some parameters are arrays. It then also takes the index, the count and the biases.
    pub takes_arrays: bool,
    pub qualifier: &'static str,
    pub body: Vec<Stmt>,
}

#[derive(Clone)]
pub struct Lvalue {
    pub variable: Id,
    pub cell: Cell,
    /// Whether the type of its address is uniform.
    pub has_uniform_address: bool,
    /// The cell is accessed through a pointer to another type.
    pub view: Option<View>,
    pub spelling: Spelling,
}

#[derive(Clone)]
pub enum Cell {
    /// Of an output, this counts from the iteration's first cell.
    Fixed(usize),
    /// A `uint32`, modulo the number of cells.
    Computed(Box<Expr>),
    /// Of an output: a cell that another iteration owns.
    Neighbour { distance: usize, cell: usize },
    /// Of an input: `stride * i + offset`.
    Strided { stride: usize, offset: usize },
    /// Of an input: `programIndex + offset`.
    OfLane { offset: usize },
    /// Of an input or an output: a `uint32` modulo the count, plus an offset.
    Run(Box<Expr>, usize),
    /// Of an input or an output: the same element in every iteration.
    Element(usize),
    /// Of an output: the last element, which no iteration owns.
    Last,
}

/// A part of a cell, seen as a type that is no wider than the cell's.
#[derive(Clone, Copy)]
pub struct View {
    pub ty: Ty,
    pub part: usize,
}

/// Roundabout ways to write an element of an array, which do not change its meaning.
#[derive(Clone, Copy, Default)]
pub struct Spelling {
    /// One of `print::CANCELLING_INDICES`.
    pub index: Option<&'static str>,
    /// One of `print::INDIRECT_ELEMENTS`, and the other array that it may mention.
    pub element: Option<(&'static str, Id)>,
}

#[derive(Clone)]
pub struct Expr {
    pub ty: Ty,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    Constant(u64),
    Read(Lvalue),
    Cast(Box<Expr>),
    /// A conversion that the operator around it implies.
    Promoted(Box<Expr>),
    /// A `uint32` that depends on all of a value's bits, and is 1 for every NaN.
    Hash(Lvalue),
    /// `-` of a float, `~` of an integer, `!` of a `bool`.
    Invert(Box<Expr>),
    /// On `bool`s, `And` and `Or` are `&&` and `||`.
    Binary(Operator, Box<[Expr; 2]>),
    Compare(&'static str, Box<[Expr; 2]>),
    Select(Box<[Expr; 3]>),
    /// Of a function with no reference or array among its parameters.
    Call(usize, Vec<Argument>),
    /// A library function of one variable and of literals of any type. The variable's type chooses the overload.
    /// A float that is zero or NaN counts as 1, since those have no agreed order.
    WithLiterals {
        function: &'static str,
        variable: Lvalue,
        /// Which argument the variable is.
        position: usize,
        literals: Vec<Literal>,
    },
    /// An operation across the gang, whose operands are listed with [`CrossLane`].
    CrossLane(CrossLane, Vec<Expr>),
}

#[derive(Clone)]
pub struct Literal {
    pub text: String,
    /// Its value in the type of the variable beside it.
    pub bits: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CrossLane {
    // These have no operand.
    ProgramIndex,
    ProgramCount,
    LaneMask,
    // These take one value from each lane that is on.
    Any,
    All,
    None,
    PopCount,
    PackMask,
    ReduceAdd,
    ReduceMin,
    ReduceMax,
    ReduceEqual,
    ScanAdd,
    ScanAnd,
    ScanOr,
    /// `extract` of a value, at the lane of a `foreach_active`, which is the second operand.
    ExtractOwn,
    /// `insert`: a value, a lane and what goes there.
    Insert,
    // These take variables that fill the gang, and then an `int32` that chooses the lane.
    Extract,
    Broadcast,
    Rotate,
    Shift,
    Shuffle,
    ShuffleTwo,
}

#[derive(Clone)]
pub enum Argument {
    Value(Expr),
    Reference(Lvalue),
    /// A struct, which is copied, or an array, which is not.
    Whole(Id),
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
    /// Declares a scalar, and gives it a value inside `unmasked`.
    DeclareForGang(Id, Expr),
    DeclarePointer(Id, Lvalue),
    Assign(Lvalue, Option<Operator>, Expr),
    /// Copies one struct to another.
    Copy(Id, Id),
    /// Stores the result in a scalar or a struct.
    Call(Id, usize, Vec<Argument>),
    /// `packed_store_active` of a scalar, or `packed_load_active` into it. Its result is declared as `count`.
    Packed {
        is_store: bool,
        start: Lvalue,
        scalar: Id,
        count: Id,
    },
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// Counts from 0 to a `uint32` modulo 5, but at least once for `do`.
    Loop {
        form: LoopForm,
        counter: Id,
        bound: Expr,
        has_uniform_bound: bool,
        body: Vec<Stmt>,
    },
    /// On a `uint32` modulo 8. A case with no value is the default.
    Switch(Expr, Vec<(Option<u64>, Vec<Stmt>)>),
    ForeachActive(Id, Vec<Stmt>),
    ForeachUnique(Id, Expr, Vec<Stmt>),
    /// It may end with a condition and a `break`, `continue` or `return`. Only lanes that entered can take that exit.
    Unmasked(Vec<Stmt>, Option<(Expr, Box<Stmt>)>),
    Break,
    Continue,
    Return(Argument),
}

impl Variable {
    /// Whether it is one of the kernel's arrays, or a parameter that stands for one.
    pub fn is_in_memory(&self) -> bool {
        matches!(self.form, Form::Input | Form::Output { .. })
    }
}

impl Lvalue {
    /// A cell that every lane finds at a constant offset in a local variable.
    pub fn fixed(variable: Id, cell: usize) -> Self {
        Self::new(variable, Cell::Fixed(cell), true)
    }

    pub fn new(variable: Id, cell: Cell, has_uniform_address: bool) -> Self {
        Self { variable, cell, has_uniform_address, view: None, spelling: Spelling::default() }
    }
}

impl Expr {
    pub fn new(ty: Ty, kind: Kind) -> Self {
        Self { ty, kind }
    }

    pub fn integer(ty: Ty, value: i128) -> Self {
        Self::new(ty, Kind::Constant(ty.of_integer(value)))
    }

    pub fn binary(operator: Operator, a: Expr, b: Expr) -> Self {
        Self::new(a.ty, Kind::Binary(operator, Box::new([a, b])))
    }

    pub fn cast(self, ty: Ty) -> Self {
        if self.ty == ty { self } else { Self::new(ty, Kind::Cast(Box::new(self))) }
    }
}

impl Program {
    /// The type of the cell itself, whatever the place's view.
    pub fn stored_type(&self, place: &Lvalue) -> Ty {
        let cells = &self.variables[place.variable].cells;
        match place.cell {
            Cell::Fixed(cell) => cells[cell],
            _ => cells[0],
        }
    }

    pub fn type_of(&self, place: &Lvalue) -> Ty {
        place.view.map_or(self.stored_type(place), |view| view.ty)
    }

    pub fn read(&self, place: Lvalue) -> Expr {
        Expr::new(self.type_of(&place), Kind::Read(place))
    }

    /// The type of the elements of an array.
    pub fn element(&self, array: Id) -> Ty {
        self.variables[array].cells[0]
    }

    /// How many elements each of the kernel's arrays has.
    pub fn array_length(&self) -> usize {
        (MOST_STRIDE * (self.count + MOST_DISTANCE + 1)).next_multiple_of(8)
    }

    /// What one of the kernel's arrays holds before the call.
    pub fn contents(&self, array: Id) -> Vec<u8> {
        let ty = self.element(array);
        let mut random = Rng::with_seed(self.contents_seed.wrapping_add(self.memory_of[array] as u64));
        let cells: Vec<u64> = (0..self.array_length()).map(|_| ty.random_value(&mut random)).collect();
        ty.to_bytes(&cells)
    }
}
