//! Makes a well-defined program from a seed.

use crate::number::{Operator, Ty};
use crate::program::{
    ARGUMENT, Argument, Cell, Expr, Form, Function, Id, Kind, LoopForm, MOST_STRIDE, OUTPUTS, Place, Program, Stmt,
    Variable,
};

const TYPES: [Ty; 12] = {
    use Ty::*;
    [Bool, Int8, Uint8, Int16, Uint16, Int32, Uint32, Float16, Float, Int64, Uint64, Double]
};

/// SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, end: usize) -> usize {
        (self.next() % end as u64) as usize
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    /// Small values, values at the edges of the type, and any others.
    pub fn value(&mut self, ty: Ty) -> u64 {
        let small = self.below(24) as i128 - 8;
        match self.below(8) {
            _ if ty == Ty::Bool => self.next() & 1,
            0 if ty.is_float() => ty.of_float(*self.pick(&[0.0, -0.0, 1e-7, 6e4, -3e9, 1e19])),
            1 | 2 if ty.is_float() => ty.of_float(self.next() as i32 as f64 / 65536.0),
            _ if ty.is_float() => ty.of_float(small as f64 / 4.0),
            0 => ty.of_integer((1 << (ty.bits() - 1)) + small.signum()),
            1 => ty.of_integer((1 << self.below(ty.bits() as usize)) - self.below(2) as i128),
            2 | 3 => ty.of_integer(self.next().into()),
            _ => ty.of_integer(small),
        }
    }
}

struct Generator<'r> {
    random: &'r mut Random,
    program: Program,
    /// The types that this program favours, so that its variables meet.
    palette: Vec<Ty>,
    visible: Vec<Id>,
    /// Of the function being made: whether it is uniform, and its result. The kernel has none.
    function: Option<(bool, Option<Ty>)>,
    /// A variable into which blocks mix what they have done, so that little of a program is dead.
    trace: Id,
    can_break: bool,
    can_continue: bool,
}

pub fn program(random: &mut Random) -> Program {
    let mut palette: Vec<Ty> = (0..1 + random.below(5)).map(|_| *random.pick(&TYPES)).collect();
    palette.push(*random.pick(&[Ty::Int32, Ty::Float, Ty::Uint32]));
    let program = Program {
        variables: Vec::new(),
        members: (0..1 + random.below(4)).map(|_| *random.pick(&palette)).collect(),
        functions: Vec::new(),
        body: Vec::new(),
        count: 1 + random.below(70),
        argument: random.below(9) as i32,
        input_seed: random.next() >> 1,
        wraps: random.chance(50),
    };
    let generator = Generator {
        random,
        program,
        palette,
        visible: Vec::new(),
        function: None,
        trace: 0,
        can_break: false,
        can_continue: false,
    };
    generator.finish()
}

impl Generator<'_> {
    fn finish(mut self) -> Program {
        for position in 0..6 {
            let ty = if position == OUTPUTS[2] { Ty::Uint64 } else { self.ty() };
            let form =
                if position < OUTPUTS[0] { Form::Input } else { Form::Output { reversed: self.random.chance(20) } };
            let cells =
                vec![ty; if form == Form::Input || position == OUTPUTS[2] { 1 } else { 1 + self.random.below(4) }];
            self.variable(form, cells, false, form != Form::Input);
        }
        self.variable(Form::Scalar, vec![Ty::Int32], false, false);
        self.variable(Form::Scalar, vec![Ty::Int32], true, false);
        for _ in 0..self.random.below(4) {
            self.function();
        }
        (self.function, self.can_continue, self.visible) = (None, self.random.chance(25), (0..=ARGUMENT).collect());
        let live = if self.random.chance(15) { 24 } else { 4 };
        let mut body = vec![self.declare_trace()];
        body.extend((0..live).map(|_| self.declaration()));
        let count = 2 + self.random.below(8);
        body.extend((0..count).map(|_| self.statement(3)));
        let sum = Place { variable: OUTPUTS[2], cell: Cell::Fixed(0) };
        body.push(Stmt::Assign(sum, Some(Operator::Xor), self.checksum(ARGUMENT + 1)));
        Program { body, ..self.program }
    }

    /// Mixes every cell of the visible variables from `first` on.
    fn checksum(&mut self, first: Id) -> Expr {
        let cells = |&id: &Id| (0..self.program.variables[id].cells.len()).map(move |cell| (id, cell));
        let mix = |sum, (variable, cell): (Id, usize)| {
            let read = Expr::new(
                self.program.variables[variable].cells[cell],
                Kind::Read(Place { variable, cell: Cell::Fixed(cell) }),
            );
            let scaled = binary(Operator::Mul, sum, Expr::new(Ty::Uint64, Kind::Constant(33)));
            binary(Operator::Add, scaled, Expr::new(Ty::Uint64, Kind::Bits(Box::new(read))))
        };
        self.visible
            .iter()
            .filter(|&&id| id >= first)
            .flat_map(cells)
            .fold(Expr::new(Ty::Uint64, Kind::Constant(first as u64)), mix)
    }

    fn declare_trace(&mut self) -> Stmt {
        self.trace = self.variable(Form::Scalar, vec![Ty::Uint32], self.is_uniform(), false);
        Stmt::Declare(self.trace, vec![Expr::new(Ty::Uint32, Kind::Constant(0))])
    }

    fn add_to_trace(&self, bits: Expr) -> Stmt {
        let trace = Place { variable: self.trace, cell: Cell::Fixed(0) };
        let [earlier, three] = [Kind::Read(trace.clone()), Kind::Constant(3)].map(|kind| Expr::new(Ty::Uint32, kind));

        Stmt::Assign(trace, None, binary(Operator::Add, binary(Operator::Mul, earlier, three), cast(Ty::Uint32, bits)))
    }

    fn ty(&mut self) -> Ty {
        *self.random.pick(&self.palette)
    }

    fn is_uniform(&self) -> bool {
        self.function.is_some_and(|(uniform, _)| uniform)
    }

    fn variable(&mut self, form: Form, cells: Vec<Ty>, uniform: bool, writable: bool) -> Id {
        self.program.variables.push(Variable { form, cells, uniform, writable });
        self.visible.push(self.program.variables.len() - 1);
        self.program.variables.len() - 1
    }

    fn choose(&mut self, suits: impl Fn(&Variable) -> bool) -> Option<Id> {
        let choices: Vec<Id> = self.visible.iter().copied().filter(|&id| suits(&self.program.variables[id])).collect();
        (!choices.is_empty()).then(|| *self.random.pick(&choices))
    }

    fn function(&mut self) {
        let (uniform, gives_struct) = (self.random.chance(25), self.random.chance(20));
        let result = (!gives_struct).then(|| self.ty());
        (self.function, self.visible) = (Some((uniform, result)), Vec::new());
        let mut params = Vec::new();
        for position in 0..1 + self.random.below(5) {
            let (ty, is_uniform) = (self.ty(), uniform || self.random.chance(20));
            params.push(match position {
                0 if gives_struct || self.random.chance(20) => {
                    self.variable(Form::Struct, self.program.members.clone(), uniform, true)
                }
                1 if self.random.chance(30) => self.variable(Form::Reference, vec![ty], uniform, true),
                _ => self.variable(Form::Scalar, vec![ty], is_uniform, is_uniform == uniform),
            });
        }
        let (mut body, count) = (vec![self.declare_trace()], 1 + self.random.below(5));
        body.extend((0..count).map(|_| self.statement(2)));
        body.push(match result.filter(|&ty| ty != Ty::Bool) {
            Some(ty) => {
                let sum = cast(if ty.is_float() { Ty::Int8 } else { ty }, self.checksum(0));
                let operator = if ty.is_float() { Operator::Add } else { Operator::Xor };
                Stmt::Return(Argument::Value(binary(operator, cast(ty, sum), self.expr(ty, uniform, 1))))
            }
            None => self.return_statement(),
        });
        let qualifier = *self.random.pick(&["static", "static inline", "static noinline", "noinline"]);
        self.program.functions.push(Function { params, result, uniform, qualifier, body });
    }

    fn return_statement(&mut self) -> Stmt {
        Stmt::Return(match self.function {
            Some((uniform, Some(ty))) => Argument::Value(self.expr(ty, uniform, 2)),
            _ => Argument::Struct(
                self.choose(|variable| variable.form == Form::Struct).expect("it is the first parameter"),
            ),
        })
    }

    fn block(&mut self, depth: u32) -> Vec<Stmt> {
        let (scope, first) = (self.visible.len(), self.program.variables.len());
        let mut block: Vec<Stmt> = (0..self.random.below(4)).map(|_| self.statement(depth)).collect();
        if self.random.chance(70) {
            let checksum = self.checksum(first);
            block.push(self.add_to_trace(checksum));
        }
        if self.random.chance(25) {
            block.extend(self.exit());
        }
        self.visible.truncate(scope);
        block
    }

    fn exit(&mut self) -> Option<Stmt> {
        match self.random.below(3) {
            0 => self.can_break.then_some(Stmt::Break),
            1 => self.can_continue.then_some(Stmt::Continue),
            _ => self.function.is_some().then(|| self.return_statement()),
        }
    }

    /// An expression that steers control flow: usually varying, where it can be.
    fn control(&mut self, ty: Ty) -> Expr {
        let uniform = self.is_uniform() || self.random.chance(25);
        let chosen = self.expr(ty, uniform, 2);
        if uniform || self.random.chance(50) {
            return chosen;
        }
        // Random expressions are often the same in every lane.
        let spread = binary(Operator::Shr, self.leaf(Ty::Uint32, false, 0), Expr::new(Ty::Uint32, Kind::Constant(1)));
        let low_bits =
            binary(Operator::And, spread, Expr::new(Ty::Uint32, Kind::Constant(if ty == Ty::Bool { 1 } else { 7 })));
        binary(Operator::Xor, chosen, cast(ty, low_bits))
    }

    fn statement(&mut self, depth: u32) -> Stmt {
        let made = match self.random.below(if depth == 0 { 11 } else { 18 }) {
            0 | 1 => None,
            2 => self.pointer(),
            3 => self.call_statement(),
            4 => self.exit().map(|exit| Stmt::If(self.control(Ty::Bool), vec![exit], Vec::new())),
            5 if self.function.is_none() => Some(self.traffic()),
            5..=10 => self.assignment(),
            11..=13 => {
                let (condition, then) = (self.control(Ty::Bool), self.block(depth - 1));
                Some(Stmt::If(condition, then, if self.random.chance(50) { self.block(depth - 1) } else { Vec::new() }))
            }
            14..=16 => Some(self.looping(depth - 1)),
            _ => Some(self.switch(depth - 1)),
        };
        made.unwrap_or_else(|| self.declaration())
    }

    fn declaration(&mut self) -> Stmt {
        let (ty, uniform) = (self.ty(), self.is_uniform() || self.random.chance(15));
        let (form, cells) = match self.random.below(8) {
            0 => (Form::Struct, self.program.members.clone()),
            1 => (Form::Array, vec![ty; 1 + self.random.below(6)]),
            2 if self.random.chance(40) => (Form::ShortVector, vec![ty; 2 + self.random.below(3)]),
            _ => (Form::Scalar, vec![ty]),
        };
        let values = cells.iter().map(|&ty| self.expr(ty, uniform, if cells.len() == 1 { 3 } else { 1 })).collect();
        Stmt::Declare(self.variable(form, cells, uniform, uniform == self.is_uniform()), values)
    }

    fn pointer(&mut self) -> Option<Stmt> {
        let (place, ty) = self.writable_place()?;
        let to_output = match self.program.variables[place.variable].form {
            Form::Pointer { to_output } => to_output,
            form => matches!(form, Form::Output { .. }),
        };
        Some(Stmt::DeclarePointer(self.variable(Form::Pointer { to_output }, vec![ty], self.is_uniform(), true), place))
    }

    fn writable_place(&mut self) -> Option<(Place, Ty)> {
        let variable = self.choose(|variable| variable.writable)?;
        Some(self.place_in(variable, self.is_uniform(), 2))
    }

    fn place_in(&mut self, variable: Id, uniform: bool, depth: u32) -> (Place, Ty) {
        let (form, cells) = (self.program.variables[variable].form, self.program.variables[variable].cells.clone());
        let (fixed, offset) = (self.random.below(cells.len()), self.random.below(MOST_STRIDE));
        let cell = match form {
            Form::Input if depth == 0 || self.random.chance(60) => {
                Cell::Strided { stride: self.random.below(MOST_STRIDE + 1), offset }
            }
            Form::Input => Cell::Run(Box::new(self.expr(Ty::Uint32, uniform, depth - 1)), offset),
            Form::Array | Form::ShortVector | Form::Output { .. } if depth > 0 && self.random.chance(40) => {
                let uniform = uniform || self.random.chance(30);
                Cell::Computed(Box::new(self.expr(Ty::Uint32, uniform, depth - 1)))
            }
            _ => Cell::Fixed(fixed),
        };
        (Place { variable, cell }, cells[fixed])
    }

    fn assignment(&mut self) -> Option<Stmt> {
        let (place, ty) = self.writable_place()?;
        if self.program.variables[place.variable].form == Form::Struct && self.random.chance(30) {
            return Some(Stmt::Copy(place.variable, self.choose(|variable| variable.form == Form::Struct)?));
        }
        let operators: &[Operator] = match ty {
            _ if ty.is_float() => &[Operator::Add, Operator::Sub, Operator::Mul],
            _ if ty == Ty::Bool || ty.is_signed() && !self.program.wraps => &[Operator::Xor, Operator::Or],
            _ => &[Operator::Add, Operator::Sub, Operator::Mul, Operator::Xor],
        };
        let operator = self.random.chance(50).then(|| *self.random.pick(operators));
        Some(Stmt::Assign(place, operator, self.expr(ty, self.is_uniform(), 3)))
    }

    /// A run of loads and stores at neighbouring cells of one output, which a compiler is tempted to reorder.
    fn traffic(&mut self) -> Stmt {
        let output = *self.random.pick(&OUTPUTS[..2]);
        let accesses = (0..3 + self.random.below(6)).map(|_| {
            let (place, ty) = self.place_in(output, false, 0);
            if self.random.chance(50) {
                return Stmt::Assign(place, None, self.leaf(ty, false, 0));
            }
            let read = Expr::new(ty, Kind::Read(place));
            self.add_to_trace(read)
        });
        Stmt::If(Expr::new(Ty::Bool, Kind::Constant(1)), accesses.collect(), Vec::new())
    }

    fn call_statement(&mut self) -> Option<Stmt> {
        let function = self.random.below(self.program.functions.len().max(1));
        let &Function { result, uniform, .. } = self.program.functions.get(function)?;
        let takes_result = |variable: &Variable| match result {
            Some(ty) => variable.form == Form::Scalar && variable.cells[0] == ty,
            None => variable.form == Form::Struct,
        };
        let target =
            self.choose(|variable| variable.writable && takes_result(variable) && (uniform || !variable.uniform))?;
        Some(Stmt::Call(target, function, self.arguments(function, true, 2)?))
    }

    fn arguments(&mut self, function: usize, allows_effects: bool, depth: u32) -> Option<Vec<Argument>> {
        let params = self.program.functions[function].params.clone();
        let argument = |param: Id| {
            let Variable { form, ref cells, uniform, .. } = self.program.variables[param];
            let ty = cells[0];
            Some(match form {
                Form::Struct => {
                    Argument::Struct(self.choose(|other| other.form == Form::Struct && (other.uniform || !uniform))?)
                }
                Form::Reference => {
                    let is_local = |other: &Variable| {
                        matches!(other.form, Form::Scalar | Form::Array | Form::Struct | Form::Reference)
                    };
                    let fits = |other: &Variable| {
                        allows_effects
                            && is_local(other)
                            && other.writable
                            && other.uniform == uniform
                            && other.cells[0] == ty
                    };
                    Argument::Reference(Place { variable: self.choose(fits)?, cell: Cell::Fixed(0) })
                }
                _ => Argument::Value(self.expr(ty, uniform, depth)),
            })
        };
        params.into_iter().map(argument).collect()
    }

    fn looping(&mut self, depth: u32) -> Stmt {
        let (form, bound) = (
            *self.random.pick(&[LoopForm::For, LoopForm::For, LoopForm::While, LoopForm::Do]),
            self.control(Ty::Uint32),
        );
        let bound =
            if self.random.chance(25) { Expr::new(Ty::Uint32, Kind::Constant(self.random.next() % 5)) } else { bound };
        let uniform = self.is_uniform() || self.random.chance(50);
        let counter = self.variable(Form::Scalar, vec![Ty::Int32], uniform, false);
        let outer = (std::mem::replace(&mut self.can_break, true), std::mem::replace(&mut self.can_continue, true));
        let mut body: Vec<Stmt> = self.assignment().into_iter().collect();
        body.extend(self.block(depth));
        (self.can_break, self.can_continue) = outer;
        self.visible.pop();
        Stmt::Loop { form, counter, bound, body }
    }

    fn switch(&mut self, depth: u32) -> Stmt {
        let (selector, could_break) = (self.control(Ty::Uint32), std::mem::replace(&mut self.can_break, true));
        let mut labels: Vec<Option<u64>> = (0..8).map(Some).chain([None, None, None]).collect();
        let mut cases = Vec::new();
        for _ in 0..1 + self.random.below(7) {
            let label = *self.random.pick(&labels);
            labels.retain(|&other| other != label);
            let mut body = self.block(depth.saturating_sub(1));
            body.extend(self.random.chance(60).then_some(Stmt::Break));
            cases.push((label, body));
        }
        self.can_break = could_break;
        Stmt::Switch(selector, cases)
    }

    /// A read of any type.
    fn read(&mut self, preferred: Ty, uniform: bool, depth: u32) -> Option<Expr> {
        let allowed = |variable: &Variable| variable.uniform || !uniform;
        let alike = self
            .choose(|variable| allowed(variable) && variable.cells.contains(&preferred))
            .filter(|_| self.random.chance(75));
        let (place, ty) =
            alike.or_else(|| self.choose(allowed)).map(|variable| self.place_in(variable, uniform, depth))?;
        Some(Expr::new(ty, Kind::Read(place)))
    }

    fn leaf(&mut self, ty: Ty, uniform: bool, depth: u32) -> Expr {
        match self.read(ty, uniform, depth).filter(|_| self.random.chance(80)) {
            Some(read) if read.ty == ty => read,
            Some(read) => cast(ty, read),
            None => Expr::new(ty, Kind::Constant(self.random.value(ty))),
        }
    }

    fn expr(&mut self, ty: Ty, uniform: bool, depth: u32) -> Expr {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty, uniform, 0) };
        let uniform = uniform || self.random.chance(5);
        let other = if self.random.chance(15) { *self.random.pick(&TYPES) } else { self.ty() };
        let kind = match self.random.below(14) {
            0 | 1 => return self.leaf(ty, uniform, depth),
            2 => Kind::Cast(Box::new(self.expr(other, uniform, depth))),
            3 => Kind::Invert(Box::new(self.expr(ty, uniform, depth))),
            4 => Kind::Select(Box::new([Ty::Bool, ty, ty].map(|ty| self.expr(ty, uniform, depth)))),
            5 => return self.call(ty, uniform, depth).unwrap_or_else(|| self.leaf(ty, uniform, depth)),
            6..=10 if ty == Ty::Bool => {
                let comparison = *self.random.pick(&["<", "<=", ">", ">=", "==", "!="]);
                Kind::Compare(comparison, Box::new([other; 2].map(|ty| self.expr(ty, uniform, depth))))
            }
            _ => return self.operation(ty, uniform, depth),
        };
        Expr::new(ty, kind)
    }

    fn call(&mut self, ty: Ty, uniform: bool, depth: u32) -> Option<Expr> {
        let function = self.random.below(self.program.functions.len().max(1));
        let result = self.program.functions.get(function).filter(|callee| callee.uniform || !uniform)?.result?;
        let call = Expr::new(result, Kind::Call(function, self.arguments(function, false, depth)?));
        Some(cast(ty, call))
    }

    fn operation(&mut self, ty: Ty, uniform: bool, depth: u32) -> Expr {
        use Operator::*;
        let operator = *self.random.pick(match ty {
            Ty::Bool => &[And, Or, Xor][..],
            _ if ty.is_float() => &[Add, Add, Sub, Mul, Mul, Div],
            _ => &[Add, Add, Add, Sub, Sub, Mul, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max],
        });
        let (a, narrower) = (self.expr(ty, uniform, depth), self.ty());
        let constant = |bits| Expr::new(ty, Kind::Constant(bits));
        let b = match operator {
            Shl | Shr if self.random.chance(50) => constant(self.random.next() % u64::from(ty.bits())),
            Shl | Shr => binary(And, self.expr(ty, uniform, depth), constant(u64::from(ty.bits()) - 1)),
            Div | Rem if !ty.is_float() => return self.division(operator, a, uniform),
            Add | Mul | Xor
                if narrower < ty && narrower != Ty::Bool && !narrower.is_float() && self.random.chance(30) =>
            {
                Expr::new(ty, Kind::Promoted(Box::new(self.expr(narrower, uniform, depth))))
            }
            _ => self.expr(ty, uniform, depth),
        };
        binary(operator, a, b)
    }

    /// By a constant, or only in the lanes where the divisor is safe.
    fn division(&mut self, operator: Operator, dividend: Expr, uniform: bool) -> Expr {
        let ty = dividend.ty;
        let constant = |value| Expr::new(ty, Kind::Constant(ty.of_integer(value)));
        let value = ty.integer(self.random.value(ty));
        if value != 0 && value != -1 && self.random.chance(60) {
            return binary(operator, dividend, constant(value));
        }
        let divisor = self.leaf(ty, uniform, 0);
        let [nonzero, not_minus_one] =
            [0, -1].map(|bad| Expr::new(Ty::Bool, Kind::Compare("!=", Box::new([divisor.clone(), constant(bad)]))));
        let choice =
            [binary(Operator::And, nonzero, not_minus_one), binary(operator, dividend, divisor), constant(value)];
        Expr::new(ty, Kind::Select(Box::new(choice)))
    }
}

fn cast(ty: Ty, from: Expr) -> Expr {
    Expr::new(ty, Kind::Cast(Box::new(from)))
}

fn binary(operator: Operator, a: Expr, b: Expr) -> Expr {
    Expr::new(a.ty, Kind::Binary(operator, Box::new([a, b])))
}
