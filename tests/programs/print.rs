//! A program as ISPC source, and as a filetest.

use crate::number::{Operator, Ty};
use crate::oracle;
use crate::program::{
    ARGUMENT, Argument, Cell, Expr, Form, INDEX, INPUTS, Id, Kind, LoopForm, OUTPUTS, Place, Program, Stmt,
};
use lanelift::Target;

/// Each is printed if the program uses the name before its `(`.
const HELPERS: [(&str, &str); 2] = [
    (
        "within",
        "template <typename T> inline T within(T x, T low, T high) { return x > low && x < high ? x : (T)1; }\n",
    ),
    ("bits", "#define bits(x) ((x) != (x) ? 1ull : intbits((double)(x)))\n"),
];

fn symbol(operator: Operator) -> &'static str {
    ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "min", "max"][operator as usize]
}

fn rate(uniform: bool) -> &'static str {
    if uniform { "uniform" } else { "varying" }
}

fn joined<T>(items: impl IntoIterator<Item = T>, separator: &str, print: impl FnMut(T) -> String) -> String {
    items.into_iter().map(print).collect::<Vec<_>>().join(separator)
}

fn constant(ty: Ty, bits: u64) -> String {
    match ty {
        Ty::Bool => (bits != 0).to_string(),
        _ if ty.is_float() && ty.float(bits).is_infinite() => {
            format!("({}){}1e300d", ty.name(), if ty.float(bits) < 0.0 { "-" } else { "" })
        }
        _ if ty.is_float() => format!("({}){:e}d", ty.name(), ty.float(bits)),
        _ => format!("({}){bits}{}", ty.name(), if bits >> 31 == 0 { "" } else { "ull" }),
    }
}

pub fn source(program: &Program) -> String {
    let mut text = format!(
        "struct S {{ {} }};\n",
        joined(program.members.iter().enumerate(), " ", |(at, ty)| format!("{} m{at};", ty.name()))
    );
    for (number, function) in program.functions.iter().enumerate().filter(|(_, function)| !function.body.is_empty()) {
        let (result, params) = (
            function.result.map_or("S".into(), Ty::name),
            joined(&function.params, ", ", |&id| program.declarator(id)),
        );
        text += &format!(
            "{} {} {result} f{number}({params}) {}\n",
            function.qualifier,
            rate(function.uniform),
            program.block(&function.body, 0)
        );
    }
    let arrays = || INPUTS.iter().map(|&id| (id, "const ")).chain(OUTPUTS.iter().map(|&id| (id, "")));
    let params = joined(arrays(), ", ", |(id, constant)| format!("{constant}uniform uint8 b{id}[]"));
    text += &format!("export void run({params}, uniform int n, uniform int v{ARGUMENT}) {{\n");
    for (id, constant) in arrays() {
        let pointer = format!("{constant}{} * uniform", program.variables[id].cells[0].name());
        text += &format!("    {pointer} v{id} = ({pointer})b{id};\n");
    }
    text += &format!("    foreach (v{INDEX} = 0 ... n) {}\n}}\n", program.block(&program.body, 1));
    let helpers = HELPERS.iter().filter(|(name, _)| text.contains(&format!(" {name}(")));
    joined(helpers, "", |helper| helper.1.into()) + &text
}

pub fn filetest(program: &Program, target: Target, level: &str) -> String {
    let bytes = |ty: Ty, cells: &[u64]| joined(ty.to_bytes(cells), " ", |byte| byte.to_string());
    let inputs = joined(program.inputs(), ", ", |(ty, cells)| format!("u8[{}]", bytes(ty, &cells)));
    let outputs = joined(OUTPUTS.into_iter().zip(oracle::run(program).unwrap_or_default()), ", ", |(id, cells)| {
        let ty = program.variables[id].cells[0];
        format!("u8[0*{}] => [{}]", ty.to_bytes(&cells).len(), bytes(ty, &cells))
    });
    let flags = format!("{level} --opt=disable-fma{}", if program.wraps { " --wrap-signed-int" } else { "" });
    let call = format!("run({inputs}, {outputs}, {}, {})", program.count, program.argument);
    format!("// flags: {flags}\n// targets: {target}\n// run: {call}\n{}", source(program))
}

impl Program {
    fn declarator(&self, id: Id) -> String {
        let variable = &self.variables[id];
        let (rate, ty, length) = (rate(variable.uniform), variable.cells[0].name(), variable.cells.len());
        match variable.form {
            Form::Array => format!("{rate} {ty} v{id}[{length}]"),
            Form::ShortVector => format!("{rate} {ty}<{length}> v{id}"),
            Form::Struct => format!("{rate} S v{id}"),
            Form::Pointer { to_output: true } => format!("uniform {ty} * v{id}"),
            Form::Pointer { to_output: false } => format!("{rate} {ty} * {rate} v{id}"),
            Form::Reference => format!("{rate} {ty} &v{id}"),
            _ => format!("{rate} {ty} v{id}"),
        }
    }

    fn block(&self, statements: &[Stmt], depth: usize) -> String {
        let indent = "    ".repeat(depth);
        format!(
            "{{\n{}{indent}}}",
            joined(statements, "", |statement| format!("{indent}    {}\n", self.statement(statement, depth + 1)))
        )
    }

    fn statement(&self, statement: &Stmt, depth: usize) -> String {
        match statement {
            Stmt::Declare(id, values) => {
                format!("{} = {{ {} }};", self.declarator(*id), joined(values, ", ", |value| self.expr(value)))
            }
            Stmt::DeclarePointer(id, place) => format!("{} = &{};", self.declarator(*id), self.place(place)),
            Stmt::Assign(place, operator, value) => {
                format!("{} {}= {};", self.place(place), operator.map_or("", symbol), self.expr(value))
            }
            Stmt::Copy(target, source) => format!("v{target} = v{source};"),
            Stmt::Call(target, function, args) => format!("v{target} = {};", self.call(*function, args)),
            Stmt::If(condition, then, otherwise) if otherwise.is_empty() => {
                format!("if ({}) {}", self.expr(condition), self.block(then, depth))
            }
            Stmt::If(condition, then, otherwise) => {
                format!(
                    "if ({}) {} else {}",
                    self.expr(condition),
                    self.block(then, depth),
                    self.block(otherwise, depth)
                )
            }
            Stmt::Loop { form, counter: id, bound, body } => {
                let rate = rate(self.is_uniform(bound));
                let (start, body) = (format!("{} = 0", self.declarator(*id)), self.block(body, depth));
                format!("{rate} int end{id} = {} % 5u; ", self.expr(bound))
                    + &match form {
                        LoopForm::For => format!("for ({start}; v{id} < end{id}; ++v{id}) {body}"),
                        LoopForm::While => format!("{start}; while (v{id}++ < end{id}) {body}"),
                        LoopForm::Do => format!("{start}; do {body} while (++v{id} < end{id});"),
                    }
            }
            Stmt::Switch(selector, cases) => {
                let label = |label: Option<u64>| label.map_or("default".into(), |value| format!("case {value}"));
                let cases =
                    joined(cases, " ", |(value, body)| format!("{}: {}", label(*value), self.block(body, depth)));
                format!("switch ({} % 8u) {{ {cases} }}", self.expr(selector))
            }
            Stmt::Break => "break;".into(),
            Stmt::Continue => "continue;".into(),
            Stmt::Return(result) => format!("return {};", self.argument(result)),
        }
    }

    fn is_uniform(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Constant(_) => true,
            Kind::Read(Place { variable, cell: Cell::Computed(index) }) => {
                self.variables[*variable].uniform && self.is_uniform(index)
            }
            Kind::Read(place) => self.variables[place.variable].uniform,
            Kind::Cast(operand) | Kind::Promoted(operand) | Kind::Bits(operand) | Kind::Invert(operand) => {
                self.is_uniform(operand)
            }
            Kind::Binary(_, operands) | Kind::Compare(_, operands) => {
                operands.iter().all(|operand| self.is_uniform(operand))
            }
            Kind::Select(operands) => operands.iter().all(|operand| self.is_uniform(operand)),
            Kind::Call(function, _) => self.functions[*function].uniform,
        }
    }

    fn place(&self, place: &Place) -> String {
        let (id, variable) = (place.variable, &self.variables[place.variable]);
        let length = variable.cells.len();
        let cell = match &place.cell {
            Cell::Fixed(cell) => cell.to_string(),
            Cell::Computed(index) => format!("{} % {length}u", self.expr(index)),
            Cell::Strided { stride, offset } => format!("{stride} * v{INDEX} + {offset}"),
            Cell::Run(index, offset) => format!("(int)({} % (uint)n) + {offset}", self.expr(index)),
        };
        match variable.form {
            Form::Scalar | Form::Reference => format!("v{id}"),
            Form::Array | Form::ShortVector | Form::Input => format!("v{id}[{cell}]"),
            Form::Struct => format!("v{id}.m{cell}"),
            Form::Pointer { .. } => format!("(*v{id})"),
            Form::Output { reversed: false } => format!("v{id}[{length} * v{INDEX} + {cell}]"),
            Form::Output { reversed: true } => format!("v{id}[{length} * (n - 1 - v{INDEX}) + {cell}]"),
        }
    }

    fn argument(&self, argument: &Argument) -> String {
        match argument {
            Argument::Value(value) => self.expr(value),
            Argument::Reference(place) => self.place(place),
            Argument::Struct(id) => format!("v{id}"),
        }
    }

    fn call(&self, function: usize, args: &[Argument]) -> String {
        format!("f{function}({})", joined(args, ", ", |argument| self.argument(argument)))
    }

    fn expr(&self, expr: &Expr) -> String {
        let (ty, name) = (expr.ty, expr.ty.name());
        match &expr.kind {
            Kind::Constant(bits) => constant(ty, *bits),
            Kind::Read(place) => self.place(place),
            Kind::Cast(from) if from.ty.is_float() && !ty.is_float() && ty != Ty::Bool => {
                let [low, high] =
                    <[f64; 2]>::from(ty.float_range()).map(|bound| constant(from.ty, from.ty.of_float(bound)));
                format!("({name}) within({}, {low}, {high})", self.expr(from))
            }
            Kind::Bits(of) if of.ty.is_float() => format!(" bits({})", self.expr(of)),
            Kind::Cast(from) | Kind::Bits(from) => format!("({name}){}", self.expr(from)),
            Kind::Promoted(from) => self.expr(from),
            Kind::Invert(operand) => format!(
                "({}{})",
                if ty == Ty::Bool {
                    "!"
                } else if ty.is_float() {
                    "-"
                } else {
                    "~"
                },
                self.expr(operand)
            ),
            Kind::Binary(operator, operands) => {
                self.binary(*operator, ty, operands.each_ref().map(|operand| self.expr(operand)))
            }
            Kind::Compare(comparison, operands) => {
                format!("({} {comparison} {})", self.expr(&operands[0]), self.expr(&operands[1]))
            }
            Kind::Select(operands) => {
                format!("({} ? {} : {})", self.expr(&operands[0]), self.expr(&operands[1]), self.expr(&operands[2]))
            }
            Kind::Call(function, args) => self.call(*function, args),
        }
    }

    fn binary(&self, operator: Operator, ty: Ty, [a, b]: [String; 2]) -> String {
        let (symbol, name) = (symbol(operator), ty.name());
        match operator {
            Operator::Min | Operator::Max => format!("{symbol}({a}, {b})"),
            Operator::And | Operator::Or if ty == Ty::Bool => format!("({a} {symbol}{symbol} {b})"),
            Operator::Add | Operator::Sub | Operator::Mul | Operator::Shl if ty.is_signed() && !self.wraps => {
                format!("({name})((u{name}){a} {symbol} (u{name}){b})")
            }
            _ => format!("({a} {symbol} {b})"),
        }
    }
}
