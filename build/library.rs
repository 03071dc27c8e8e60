//! Expands the standard library's source over types, and indexes its functions by name.
//!
//! The files of `src/lang/stdlib/` are ISPC with these additions:
//!
//! | Text | Meaning |
//! | --- | --- |
//! | `@table name: A B = a1 b1, a2 b2` | Names a table. A line that ends in `,` or `=` goes on. |
//! | `@for name; C = c1, c2` to `@end` | Repeats lines for each row of each table. |
//! | `$A`, `${A}` | The row's value. By custom `$V` is a variability and `$T` a type. |
//! | `$op(x, 1)` | The IR operation `op`, giving a `$V $T`. Literal operands take that type. |
//! | `$op<type>(x)` | The same, giving a `$V type`. |
//! | `$poly(name, x)` | A polynomial of `coefficients.txt`, in the variable `x`. |
//! | `$const(name)` | The numbers of a row of `coefficients.txt`. |

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

const LIBRARY: &str = "src/lang/stdlib";
/// The first file defines the tables that the others use.
const FILES: &[&str] = &[
    "tables",
    "arithmetic",
    "atomics",
    "bits",
    "exponential",
    "gang",
    "memory",
    "random",
    "system_math",
    "trigonometry",
];

type Row = Vec<(String, String)>;

#[derive(Default)]
struct Expander {
    tables: BTreeMap<String, Vec<Row>>,
    coefficients: BTreeMap<String, Vec<String>>,
    text: String,
}

/// Writes `stdlib_index.rs` to a folder.
pub fn write_index(folder: &Path) {
    println!("cargo::rerun-if-changed={LIBRARY}");
    let read = |name: &str| fs::read_to_string(Path::new(LIBRARY).join(name)).expect(name);
    let mut expander = Expander::default();
    for line in lines(&read("coefficients.txt")) {
        let (name, numbers) = line.split_once(" = ").expect("a row of coefficients has a name");
        expander.coefficients.insert(name.into(), numbers.split(',').map(|number| number.trim().into()).collect());
    }
    for file in FILES {
        expander.expand(&lines(&read(&format!("{file}.ispc"))), &Row::new());
    }
    fs::write(folder.join("stdlib_index.rs"), index(&expander.text)).expect("the index can be written");
}

/// The lines that hold code, with each that ends in `,` or `=` joined to the next.
fn lines(text: &str) -> Vec<String> {
    let code = text.lines().map(|line| line.split("//").next().unwrap_or("").trim()).filter(|line| !line.is_empty());
    code.collect::<Vec<_>>().join("\n").replace(",\n", ", ").replace("=\n", "= ").lines().map(String::from).collect()
}

fn table(text: &str) -> Vec<Row> {
    let (columns, rows) = text.split_once('=').unwrap_or_else(|| panic!("`{text}` is not a table"));
    let row =
        |row: &str| columns.split_whitespace().zip(row.split_whitespace()).map(|(a, b)| (a.into(), b.into())).collect();
    rows.split(',').map(row).collect()
}

/// Parts the text after an opening parenthesis into its arguments and what follows them.
fn arguments(text: &str) -> (Vec<&str>, &str) {
    let (mut list, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in text.char_indices() {
        if depth == 0 && matches!(character, ',' | ')') {
            list.extend(Some(text[start..at].trim()).filter(|argument| !argument.is_empty()));
            start = at + 1;
        }
        match character {
            ')' if depth == 0 => return (list, &text[start..]),
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
    }
    panic!("`{text}` has no closing parenthesis")
}

fn horner(coefficients: &[&String], x: &str) -> String {
    match coefficients {
        [first, rest @ ..] if !rest.is_empty() => format!("({first} + {x} * {})", horner(rest, x)),
        _ => coefficients[0].clone(),
    }
}

/// A long polynomial's even and odd terms are separate chains, which halves its latency.
fn polynomial(coefficients: &[String], x: &str) -> String {
    let every = |first: usize, step: usize| coefficients.iter().skip(first).step_by(step).collect::<Vec<_>>();
    if coefficients.len() < 5 {
        return horner(&every(0, 1), x);
    }
    let square = format!("({x} * {x})");
    format!("({} + {x} * {})", horner(&every(0, 2), &square), horner(&every(1, 2), &square))
}

impl Expander {
    fn expand(&mut self, mut lines: &[String], row: &Row) {
        while let Some((line, rest)) = lines.split_first() {
            lines = rest;
            if let Some((name, definition)) = line.strip_prefix("@table ").and_then(|rest| rest.split_once(':')) {
                self.tables.insert(name.into(), table(definition));
            } else if let Some(tables) = line.strip_prefix("@for ") {
                let mut depth = 1;
                let end = lines.iter().position(|line| {
                    depth += i32::from(line.starts_with("@for ")) - i32::from(line == "@end");
                    depth == 0
                });
                let (body, after) = lines.split_at(end.expect("each `@for` has an `@end`"));
                lines = &after[1..];
                self.product(&variables(tables, row), row).iter().for_each(|row| self.expand(body, row));
            } else {
                let line = self.operations(&variables(line, row), row);
                self.text.extend([&line, "\n"]);
            }
        }
    }

    /// Every way to add a row of each table to `outer`.
    fn product(&self, tables: &str, outer: &Row) -> Vec<Row> {
        tables.split(';').fold(vec![outer.clone()], |rows, name| {
            let more = self.tables.get(name.trim()).cloned().unwrap_or_else(|| table(name));
            rows.iter().flat_map(|row| more.iter().map(move |added| [row.clone(), added.clone()].concat())).collect()
        })
    }

    fn operations(&self, line: &str, row: &Row) -> String {
        let Some((before, call)) = line.split_once('$') else { return line.into() };
        let (name, rest) = call.split_once('(').unwrap_or_else(|| panic!("`${call}` is not defined"));
        let (args, after) = arguments(rest);
        let replacement = match (name, name.strip_suffix('>').and_then(|name| name.split_once('<'))) {
            ("poly", _) => polynomial(&self.coefficients[args[0]], args[1]),
            ("const", _) => self.coefficients[args[0]].join(", "),
            (_, typed) => {
                let (op, ty) = typed.unwrap_or((name, "$T"));
                let ty = variables(&format!("$V {ty}"), row);
                let operand = |arg: &&str| {
                    let is_literal =
                        arg.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()) && !arg.contains(' ');
                    if is_literal { format!(", ({ty}){arg}") } else { format!(", {}", self.operations(arg, row)) }
                };
                format!("__builtin({ty}, {op}{})", args.iter().map(operand).collect::<String>())
            }
        };
        format!("{before}{replacement}{}", self.operations(after, row))
    }
}

/// Replaces the variables, which are in capitals, by their innermost values.
fn variables(line: &str, row: &Row) -> String {
    let mut pieces = line.split('$');
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| !c.is_ascii_uppercase() && c != '_').unwrap_or(piece.len());
        let (name, rest) =
            piece.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or(piece.split_at(end));
        match row.iter().rfind(|(column, _)| column == name) {
            Some((_, value)) => text.extend([value, rest]),
            None => text.extend(["$", piece]),
        }
    }
    text
}

/// Rust source for the library's text and its tables. They hold offsets, which cost nothing at start-up.
fn index(mut source: &str) -> String {
    let mut functions: BTreeMap<&str, Vec<(&str, &str)>> = BTreeMap::new();
    while let Some(open) = source.find('{') {
        let mut depth = 0;
        let length = source[open..].find(|character| {
            depth += i32::from(character == '{') - i32::from(character == '}');
            depth == 0
        });
        let (function, rest) = source.split_at(open + length.expect("braces are balanced") + 1);
        let (head, body) = function.split_at(open);
        let name =
            head.split('(').next().and_then(|start| start.rsplit([' ', '*']).next()).expect("a function has a name");
        functions.entry(name).or_default().push((head.trim(), body));
        source = rest;
    }
    // Names and heads come first, so that a look-up touches few pages.
    let mut text = String::new();
    let mut add = |piece: &str| {
        text.push_str(piece);
        format!("Text({}, {})", text.len() - piece.len(), text.len())
    };
    let names: Vec<String> = functions.keys().map(|name| add(name)).collect();
    let heads: Vec<String> = functions.values().flatten().map(|(head, _)| add(head)).collect();
    let (mut index, mut overloads, mut count) = (String::new(), String::new(), 0);
    for (name, definitions) in names.iter().zip(functions.values()) {
        _ = writeln!(index, "({name}, {count}..{}),", count + definitions.len());
        for (_, body) in definitions {
            _ = writeln!(overloads, "Overload {{ head: {}, body: {} }},", heads[count], add(body));
            count += 1;
        }
    }
    format!(
        "static TEXT: &str = {text:?};\nstatic INDEX: &[(Text, Range<u16>)] = &[{index}];\n\
         static OVERLOADS: &[Overload] = &[{overloads}];\n"
    )
}
