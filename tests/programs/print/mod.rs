//! A program as ISPC source. This file has its functions and its statements.

mod expressions;
mod places;

pub use places::{CANCELLING_INDICES, INDIRECT_ELEMENTS};

use crate::number::Ty;
use crate::program::{ARGUMENT, ARRAYS, Form, Function, INDEX, Id, LoopForm, Program, Stmt};
use expressions::{HELPERS, symbol};

/// What the kernel takes after its arrays, and passes to each function that takes arrays.
const SIZES: &str = "uniform int n, uniform int bias, uniform int64 wide_bias";
const SIZE_NAMES: &str = "n, bias, wide_bias";

struct Printer<'p> {
    program: &'p Program,
    /// The iteration's number, as subscripts spell it.
    iteration: String,
}

fn rate(uniform: bool) -> &'static str {
    if uniform { "uniform" } else { "varying" }
}

pub fn joined<T>(items: impl IntoIterator<Item = T>, separator: &str, print: impl FnMut(T) -> String) -> String {
    items.into_iter().map(print).collect::<Vec<_>>().join(separator)
}

/// The source, whose export is `run`.
pub fn source(program: &Program) -> String {
    Printer::new(program).source("export void run")
}

/// The same for a caller that can only pass distinct arrays. If some must alias, `run` passes one of them twice.
pub fn source_for_distinct_arrays(program: &Program) -> String {
    if (0..ARRAYS).eq(program.memory_of) {
        return source(program);
    }
    let printer = Printer::new(program);
    let arrays = joined(program.memory_of, ", ", |array| printer.array_parameter_name(array));
    let call = format!("aliased({arrays}, {SIZE_NAMES}, v{ARGUMENT});");
    format!(
        "{}export void run({}) {{ {call} }}\n",
        printer.source("noinline void aliased"),
        printer.kernel_parameters()
    )
}

impl<'p> Printer<'p> {
    fn new(program: &'p Program) -> Self {
        Self { program, iteration: format!("v{INDEX}") }
    }

    fn source(&self, kernel_head: &str) -> String {
        let members = joined(self.program.members.iter().enumerate(), " ", |(at, ty)| format!("{} m{at};", ty.name()));
        let mut text = format!("struct S {{ {members} }};\n");
        for (number, function) in self.program.functions.iter().enumerate() {
            // Shrinking removes a function by emptying it.
            if !function.body.is_empty() {
                text += &self.function(number, function);
            }
        }
        text += &format!("{kernel_head}({}) {{\n{}}}\n", self.kernel_parameters(), self.kernel_body());
        let used_helpers = HELPERS.iter().filter(|(name, _)| text.contains(&format!("{name}(")));
        joined(used_helpers, "", |(_, definition)| format!("{definition}\n")) + &text
    }

    fn function(&self, number: usize, function: &Function) -> String {
        let result = function.result.map_or("S".into(), Ty::name);
        let mut params = joined(&function.params, ", ", |&id| self.declarator(id));
        if function.takes_arrays {
            params += &format!(", int v{INDEX}, {SIZES}");
        }
        let body = self.block(&function.body, 0);
        format!("{} {} {result} f{number}({params}) {body}\n", function.qualifier, rate(function.uniform))
    }

    fn constness(&self, id: Id) -> &'static str {
        if self.program.variables[id].writable { "" } else { "const " }
    }

    fn array_parameter_name(&self, array: Id) -> String {
        if self.program.takes_bytes { format!("b{array}") } else { format!("v{array}") }
    }

    fn kernel_parameters(&self) -> String {
        let arrays = joined(0..ARRAYS, ", ", |array| match self.program.takes_bytes {
            true => format!("{}uniform uint8 b{array}[]", self.constness(array)),
            false => self.declarator(array),
        });
        format!("{arrays}, {SIZES}, uniform int v{ARGUMENT}")
    }

    fn kernel_body(&self) -> String {
        let program = self.program;
        let mut text = String::new();
        if program.takes_bytes {
            for array in 0..ARRAYS {
                let pointer = format!("{}uniform {} * uniform", self.constness(array), program.element(array).name());
                text += &format!("    {pointer} v{array} = ({pointer})b{array};\n");
            }
        }
        text += &self.statements(&program.prologue, 1);
        if let Some(start) = program.wide_start {
            let inside = Printer { program, iteration: format!("(wide_index - {start}ll)") };
            text += &format!("    foreach (int64 wide_index = {start}ll ... {start}ll + n) {{\n");
            text += &format!("        int v{INDEX} = (int){};\n", inside.iteration);
            text += &format!("{}    }}\n", inside.statements(&program.body, 2));
        } else {
            text += &format!("    foreach (v{INDEX} = 0 ... n) {}\n", self.block(&program.body, 1));
        }
        text + &self.statements(&program.epilogue, 1)
    }

    fn declarator(&self, id: Id) -> String {
        let variable = &self.program.variables[id];
        let (rate, ty, length) = (rate(variable.uniform), variable.cells[0].name(), variable.cells.len());
        match variable.form {
            Form::Scalar => format!("{rate} {ty} v{id}"),
            Form::Array => format!("{rate} {ty} v{id}[{length}]"),
            Form::ShortVector => format!("{rate} {ty}<{length}> v{id}"),
            Form::Struct => format!("{rate} S v{id}"),
            Form::Pointer { to_output: true } => format!("uniform {ty} * v{id}"),
            Form::Pointer { to_output: false } => format!("{rate} {ty} * {rate} v{id}"),
            Form::Reference => format!("{rate} {ty} &v{id}"),
            Form::Input | Form::Output { .. } => format!("{}uniform {ty} v{id}[]", self.constness(id)),
        }
    }

    /// `depth` is the indentation of the statement that the block belongs to.
    fn block(&self, statements: &[Stmt], depth: usize) -> String {
        format!("{{\n{}{}}}", self.statements(statements, depth + 1), "    ".repeat(depth))
    }

    fn statements(&self, statements: &[Stmt], depth: usize) -> String {
        let indent = "    ".repeat(depth);
        joined(statements, "", |statement| format!("{indent}{}\n", self.statement(statement, depth)))
    }

    fn statement(&self, statement: &Stmt, depth: usize) -> String {
        let block = |statements| self.block(statements, depth);
        match statement {
            Stmt::Declare(id, values) => {
                let values = joined(values, ", ", |value| self.expr(value));
                match self.program.variables[*id].form {
                    Form::Scalar => format!("{} = {values};", self.declarator(*id)),
                    _ => format!("{} = {{ {values} }};", self.declarator(*id)),
                }
            }
            Stmt::DeclareForGang(id, value) => {
                format!("{}; unmasked {{ v{id} = {}; }}", self.declarator(*id), self.expr(value))
            }
            Stmt::DeclarePointer(id, place) => format!("{} = &{};", self.declarator(*id), self.place(place)),
            Stmt::Assign(place, operator, value) => {
                format!("{} {}= {};", self.place(place), operator.map_or("", symbol), self.expr(value))
            }
            Stmt::Copy(target, source) => format!("v{target} = v{source};"),
            Stmt::Call(target, function, args) => format!("v{target} = {};", self.call(*function, args)),
            Stmt::Packed { is_store: true, start, scalar, count } => {
                format!("{} = packed_store_active(&{}, v{scalar});", self.declarator(*count), self.place(start))
            }
            Stmt::Packed { is_store: false, start, scalar, count } => {
                // The specification's signature has no `const`.
                let start = format!("(uniform {} * uniform)&{}", self.program.type_of(start).name(), self.place(start));
                format!("{} = packed_load_active({start}, &v{scalar});", self.declarator(*count))
            }
            Stmt::If(condition, then, otherwise) if otherwise.is_empty() => {
                format!("if ({}) {}", self.expr(condition), block(then))
            }
            Stmt::If(condition, then, otherwise) => {
                format!("if ({}) {} else {}", self.expr(condition), block(then), block(otherwise))
            }
            Stmt::Loop { form, counter: id, bound, has_uniform_bound, body } => {
                let end = format!("{} int end{id} = {} % 5u;", rate(*has_uniform_bound), self.expr(bound));
                let (start, body) = (format!("{} = 0", self.declarator(*id)), block(body));
                match form {
                    LoopForm::For => format!("{end} for ({start}; v{id} < end{id}; ++v{id}) {body}"),
                    LoopForm::While => format!("{end} {start}; while (v{id}++ < end{id}) {body}"),
                    LoopForm::Do => format!("{end} {start}; do {body} while (++v{id} < end{id});"),
                }
            }
            Stmt::Switch(selector, cases) => {
                let cases = joined(cases, " ", |(label, body)| match label {
                    Some(value) => format!("case {value}: {}", block(body)),
                    None => format!("default: {}", block(body)),
                });
                format!("switch ({} % 8u) {{ {cases} }}", self.expr(selector))
            }
            Stmt::ForeachActive(id, body) => format!("foreach_active (v{id}) {}", block(body)),
            Stmt::ForeachUnique(id, key, body) => {
                format!("foreach_unique (v{id} in {}) {}", self.varying(key), block(body))
            }
            Stmt::Unmasked(body, exit) => {
                let mut body = body.clone();
                if let Some((condition, exit)) = exit {
                    body.push(Stmt::If(condition.clone(), vec![Stmt::clone(exit)], Vec::new()));
                }
                format!("unmasked {}", self.block(&body, depth))
            }
            Stmt::Break => "break;".into(),
            Stmt::Continue => "continue;".into(),
            Stmt::Return(result) => format!("return {};", self.argument(result)),
        }
    }
}
