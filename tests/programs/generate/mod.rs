//! Makes a well-defined program from a source of random numbers.
//!
//! This file lays out the kernel, and holds what the other files know of the place where code is being added.

mod cross_lane;
mod expressions;
mod functions;
mod gang;
mod literals;
mod places;
mod statements;

use crate::number::{Operator, Ty};
use crate::program::{
    ARGUMENT, ARRAYS, Cell, Expr, Form, INDEX, Id, Kind, Lvalue, OUTPUTS, Program, SUMS, Stmt, Variable,
};
use fastrand::Rng;

/// Which compilers must accept the program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Lanelift,
    /// It leaves out what lanelift adds to the language.
    Ispc,
}

/// What a program may use besides the basics. Each program has only a few of these, because one can hide another's
/// fault: a single reduction, for example, keeps the loop from being widened.
struct Features {
    cross_lane: bool,
    /// Varying variables that live from one round of the `foreach` to the next.
    carried: bool,
    /// Assignments to uniform variables under varying control.
    uniform_effects: bool,
    /// Accesses to the cells of other iterations.
    neighbours: bool,
    packed: bool,
    /// `foreach_active` and `foreach_unique`.
    serial_loops: bool,
    unmasked: bool,
    aliases: bool,
    pointer_casts: bool,
    large_constants: bool,
    literals: bool,
}

/// What is allowed where code is being added.
#[derive(Clone, Copy, Default)]
struct Context {
    /// A variable into which blocks mix what they have done, so that little of a program is dead.
    trace: Option<Id>,
    /// A variable that outlives the `foreach`, and is only accumulated into, by this operator.
    total: Option<(Id, Operator)>,
    can_break: bool,
    can_continue: bool,
    can_return: bool,
    /// Whether the innermost loop is a `for`, a `while` or a `do`.
    is_in_c_loop: bool,
    /// Whether the count and the biases are in scope.
    has_biases: bool,
    /// Whether every lane is known to be on.
    is_all_on: bool,
    /// Whether this is inside `foreach_active` or `foreach_unique`, whose rounds may run in any order.
    /// No round may then see what another has done.
    is_unordered: bool,
    /// The variable of the `foreach_active` around.
    lone_lane: Option<Id>,
}

struct Generator<'r> {
    random: &'r mut Rng,
    dialect: Dialect,
    features: Features,
    program: Program,
    /// The types that this program favours, so that its variables meet.
    palette: Vec<Ty>,
    visible: Vec<Id>,
    context: Context,
    /// Whether the function being made has only uniform values.
    in_uniform_function: bool,
    /// The result of the function being made, unless that is the struct.
    result: Option<Ty>,
}

/// `is_for_widening` asks for a `foreach` that is likely to run several gangs at once.
pub fn program(random: &mut Rng, dialect: Dialect, is_for_widening: bool) -> Program {
    let percent = if is_for_widening { 8 } else { 25 };
    let mut chance = |percent| random.u32(..100) < percent;
    let features = Features {
        cross_lane: chance(percent + 5),
        carried: chance(percent),
        uniform_effects: chance(percent),
        neighbours: chance(percent),
        packed: chance(percent / 2),
        serial_loops: chance(percent),
        unmasked: chance(percent),
        // ispc's specification forbids arguments that alias.
        aliases: chance(35) && dialect == Dialect::Lanelift,
        pointer_casts: chance(30),
        large_constants: chance(30),
        literals: chance(30),
    };
    let mut generator = Generator {
        random,
        dialect,
        features,
        program: Program::default(),
        palette: Vec::new(),
        visible: Vec::new(),
        context: Context::default(),
        in_uniform_function: false,
        result: None,
    };
    generator.choose_parameters();
    generator.declare_arrays();
    for _ in 0..generator.pick(&[0, 0, 1, 1, 2, 3]) {
        generator.function();
    }
    generator.kernel(is_for_widening);
    generator.program
}

/// The kernel.
impl Generator<'_> {
    fn choose_parameters(&mut self) {
        self.palette = (0..self.random.usize(1..6)).map(|_| self.pick(&Ty::ALL)).collect();
        let common = self.pick(&[Ty::Int32, Ty::Float, Ty::Uint32]);
        self.palette.push(common);
        self.program.members = (0..self.random.usize(1..5)).map(|_| self.ty()).collect();
        self.program.count = self.random.usize(1..=70);
        self.program.argument = self.random.i32(0..9);
        self.program.contents_seed = self.random.u64(..);
        self.program.takes_bytes = self.chance(25);
        self.program.wraps = self.chance(50);

        // Every index is below 512. The chosen numbers overflow 31 or 32 bits once an element's size scales them.
        let any_bias = self.random.i32(1 << 20..i32::MAX - 1024);
        self.program.bias = self.pick(&[any_bias, any_bias, 1 << 28, 1 << 29, 1 << 30, i32::MAX - 1024]) & !511;
        let any_wide_bias = self.random.i64(1 << 31..1 << 62);
        self.program.wide_bias = self.pick(&[any_wide_bias, 1 << 31, 1 << 32, 3 << 31]) & !511;
        if self.dialect == Dialect::Lanelift && self.chance(12) {
            // The third and the fourth cross the limits of 32 bits on the way.
            let starts = [0, self.program.wide_bias, (1 << 31) - 20, (1 << 32) - 20, -self.program.wide_bias];
            self.program.wide_start = Some(self.pick(&starts));
        }
    }

    fn declare_arrays(&mut self) {
        for array in 0..ARRAYS {
            self.program.memory_of[array] = array;
            let (ty, reversed, cells) = (self.ty(), self.chance(20), self.random.usize(1..5));
            match array {
                SUMS => self.variable(Form::Output { reversed }, vec![Ty::Uint32], false, true),
                _ if OUTPUTS.contains(&array) => self.variable(Form::Output { reversed }, vec![ty; cells], false, true),
                _ => self.variable(Form::Input, vec![ty], false, false),
            };
        }
        self.variable(Form::Scalar, vec![Ty::Int32], false, false);
        self.variable(Form::Scalar, vec![Ty::Int32], true, false);
        if !self.features.aliases {
            return;
        }

        // Arrays that may alias have one layout, so that an iteration owns the same cells under either name.
        let [first, second, _] = OUTPUTS;
        let layout = self.program.variables[first].clone();
        self.program.variables[0] = Variable { writable: false, ..layout.clone() };
        self.program.variables[second] = layout;
        for array in [0, second] {
            if self.chance(65) {
                self.program.memory_of[array] = first;
            }
        }
    }

    fn kernel(&mut self, is_for_widening: bool) {
        self.in_uniform_function = false;
        self.visible = (0..ARRAYS).filter(|&array| self.program.variables[array].form == Form::Input).collect();
        self.visible.push(ARGUMENT);
        self.context = Context { has_biases: true, is_all_on: true, ..Context::default() };
        let first_local = self.program.variables.len();
        if self.features.carried {
            for _ in 0..self.random.usize(1..4) {
                let declaration = self.declaration();
                self.program.prologue.push(declaration);
            }
            if self.chance(40) {
                let checksum = self.checksum(first_local);
                let total = self.add_to_tally(checksum);
                self.program.epilogue.push(total);
            }
        }

        if self.chance(30) {
            self.declare_total();
        }

        self.visible.extend((0..ARRAYS).filter(|&array| self.program.variables[array].form != Form::Input));
        self.visible.push(INDEX);
        self.context.is_all_on = false;
        self.context.can_continue = self.chance(25);
        let mut body = vec![self.declare_trace()];
        // Many live variables make the register allocator spill.
        let live = if self.chance(8) { 20 } else { 3 };
        body.extend((0..live).map(|_| self.declaration()));
        if self.features.cross_lane || self.features.unmasked {
            body.push(self.declaration_for_gang());
        }
        let (count, depth) =
            if is_for_widening { (self.random.usize(1..5), self.pick(&[1, 1, 2])) } else { self.kernel_size() };
        for _ in 0..count {
            body.extend(self.statement(depth));
        }
        // Most functions would otherwise never be called.
        for _ in 0..self.program.functions.len() {
            body.extend(self.call_statement().unwrap_or_default());
        }
        if is_for_widening && self.chance(50) {
            body.extend(self.recurrence());
        }
        body.extend(self.add_to_total());
        let sum = Lvalue::new(SUMS, Cell::Fixed(0), false);
        body.push(Stmt::Assign(sum, Some(Operator::Xor), self.checksum(first_local)));
        self.program.body = body;
    }

    /// How many statements the `foreach` has, and how deep they nest.
    fn kernel_size(&mut self) -> (usize, u32) {
        (self.random.usize(2..7), self.pick(&[2, 2, 2, 3]))
    }

    /// Mixes every cell of the visible local variables from `first` on.
    fn checksum(&self, first: Id) -> Expr {
        let mut sum = Expr::integer(Ty::Uint32, first as i128);
        for &id in &self.visible {
            let variable = &self.program.variables[id];
            if id < first || variable.is_in_memory() {
                continue;
            }
            for cell in 0..variable.cells.len() {
                let scaled = Expr::binary(Operator::Mul, sum, Expr::integer(Ty::Uint32, 33));
                sum = Expr::binary(Operator::Add, scaled, Expr::new(Ty::Uint32, Kind::Hash(Lvalue::fixed(id, cell))));
            }
        }
        sum
    }

    fn declare_total(&mut self) {
        let ty = self.pick(&[Ty::Uint32, Ty::Uint32, Ty::Uint8, Ty::Uint64]);
        let (first, earlier) = (self.leaf(ty, false, 0), self.program.variables.len());
        let total = self.variable(Form::Scalar, vec![ty], false, true);
        self.program.prologue.push(Stmt::Declare(total, vec![first]));
        let hash = self.checksum(earlier);
        let tally = self.add_to_tally(hash);
        self.program.epilogue.push(tally);
        self.visible.pop();
        let operators = [Operator::Add, Operator::Add, Operator::Sub, Operator::Xor, Operator::Or, Operator::Max];
        self.context.total = Some((total, self.pick(&operators)));
    }

    fn add_to_total(&mut self) -> Option<Stmt> {
        let (total, operator) = self.context.total.filter(|_| !self.context.is_unordered)?;
        let place = Lvalue::fixed(total, 0);
        let term = self.expr(self.program.type_of(&place), false, 1);
        let next = Expr::binary(operator, self.program.read(place.clone()), term);
        Some(Stmt::Assign(place, None, next))
    }

    fn declare_trace(&mut self) -> Stmt {
        let trace = self.variable(Form::Scalar, vec![Ty::Uint32], self.in_uniform_function, false);
        self.context.trace = Some(trace);
        Stmt::Declare(trace, vec![Expr::integer(Ty::Uint32, 0)])
    }

    fn add_to_trace(&self, hash: Expr) -> Option<Stmt> {
        let trace = Lvalue::fixed(self.context.trace?, 0);
        let scaled = Expr::binary(Operator::Mul, self.program.read(trace.clone()), Expr::integer(Ty::Uint32, 3));
        Some(Stmt::Assign(trace, None, Expr::binary(Operator::Add, scaled, hash)))
    }
}

/// Choices and scopes.
impl Generator<'_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn ty(&mut self) -> Ty {
        self.palette[self.random.usize(..self.palette.len())]
    }

    /// Adds a variable, which is visible from here on.
    fn variable(&mut self, form: Form, cells: Vec<Ty>, uniform: bool, writable: bool) -> Id {
        let id = self.program.variables.len();
        let fills_gang = self.context.is_all_on && !matches!(form, Form::Pointer { .. });
        self.program.variables.push(Variable { form, cells, uniform, writable, fills_gang });
        self.visible.push(id);
        id
    }

    /// One of the visible variables that suit.
    fn choose(&mut self, suits: impl Fn(&Variable) -> bool) -> Option<Id> {
        let choices: Vec<Id> = self.visible.iter().copied().filter(|&id| suits(&self.program.variables[id])).collect();
        self.random.choice(choices)
    }

    /// Like [`Self::choose`], among the variables that may be assigned here.
    fn choose_writable(&mut self, suits: impl Fn(&Variable) -> bool) -> Option<Id> {
        let allows_uniform = self.in_uniform_function || self.features.uniform_effects && !self.context.is_unordered;
        self.choose(|variable| variable.writable && (allows_uniform || !variable.uniform) && suits(variable))
    }

    /// Makes something in an inner scope. What it declares, and what it changes in the context, ends with it.
    fn scoped<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let (visible, context) = (self.visible.clone(), self.context);
        let made = make(self);
        (self.visible, self.context) = (visible, context);
        made
    }
}
