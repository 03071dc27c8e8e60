//! Compiles the folding rules of `src/opt/fold/rules/` from ISLE to Rust.
//!
//! On the way it defines a term for each operation, repeats a rule for each member of a family that it names,
//! and gives each rule a lower priority than those before it. It also writes the rules' patterns for their test.

use cranelift_isle::ast::{Def, Expr, Ident, Pattern, Rule};
use cranelift_isle::codegen::CodegenOptions;
use cranelift_isle::error::Errors;
use cranelift_isle::files::Files;
use cranelift_isle::lexer::Lexer;
use std::path::Path;
use std::sync::Arc;

const FOLDER: &str = "src/opt/fold/rules";

/// Names that stand for several operations. Within a rule, each mention is the same member.
const FAMILIES: &[(&str, &[&str])] = &[
    ("any_shift", &["ishl", "ushr", "sshr"]),
    ("any_extreme", &["smin", "smax", "umin", "umax"]),
    ("any_minimum", &["smin", "umin"]),
    ("any_bitwise", &["band", "bor", "bxor"]),
    ("any_with_zero_identity", &["iadd", "isub", "bor", "bxor"]),
    ("any_extension", &["sextend", "uextend"]),
    ("any_conversion", &["sextend", "uextend", "ireduce", "fcvt_from_sint", "fcvt_from_uint", "from_half"]),
    ("any_mask_test", &["any", "all"]),
];

/// A row of the table of operations.
struct Operation {
    variant: &'static str,
    name: &'static str,
    class: &'static str,
    /// Each one's name and type.
    immediates: &'static [(&'static str, &'static str)],
    operands: &'static [&'static str],
}

macro_rules! operations {
    (
        plain { $($(#[$doc:meta])* $plain:ident($($operand:ident),*) $name:literal $class:ident $($opcode:ident)?;)* }
        with_immediates {
            $(
                $(#[$rich_doc:meta])*
                $rich:ident[$($field:ident: $field_type:ty),*]($($rich_operand:ident),*) $rich_name:literal $rich_class:ident;
            )*
        }
    ) => {
        const OPERATIONS: &[Operation] = &[
            $(Operation {
                variant: stringify!($plain),
                name: $name,
                class: stringify!($class),
                immediates: &[],
                operands: &[$(stringify!($operand)),*],
            },)*
            $(Operation {
                variant: stringify!($rich),
                name: $rich_name,
                class: stringify!($rich_class),
                immediates: &[$((stringify!($field), stringify!($field_type))),*],
                operands: &[$(stringify!($rich_operand)),*],
            },)*
        ];
    };
}

include!("../src/ir/operations.rs");

pub fn write(folder: &Path) {
    println!("cargo::rerun-if-changed={FOLDER}");
    let files = Arc::new(Files::from_names_and_contents(sources()));
    let mut definitions = Vec::new();
    let mut shapes = String::from("&[\n");
    let mut numbered = 0;
    for definition in parse(&files) {
        let Def::Rule(rule) = definition else {
            definitions.push(definition);
            continue;
        };
        for mut rule in for_each_member(rule) {
            rule.prio = Some(-(definitions.len() as i64));
            if let Pattern::Term { sym, args, .. } = &rule.pattern
                && sym.0 == "simplify"
            {
                let line = files.file_line_map(rule.pos.file).expect("a rule has a file").line(rule.pos.offset) + 1;
                let place = format!("{}:{line}", files.file_name(rule.pos.file).expect("a rule has a file"));
                shapes += &format!("Rule {{ place: {place:?}, pattern: {} }},\n", shape(&args[0]));
                let (pos, number) = (rule.pos, Expr::ConstInt { val: numbered, pos: rule.pos });
                rule.expr = Expr::Term { sym: Ident("fired".into(), pos), args: vec![number, rule.expr], pos };
                numbered += 1;
            }
            definitions.push(Def::Rule(rule));
        }
    }
    let options = CodegenOptions { exclude_global_allow_pragmas: true, ..CodegenOptions::default() };
    let code = cranelift_isle::compile::compile(files, &definitions, &options).unwrap_or_else(|errors| fail(&errors));
    std::fs::write(folder.join("rules.rs"), code).expect("OUT_DIR is writable");
    std::fs::write(folder.join("rule_shapes.rs"), shapes + "]").expect("OUT_DIR is writable");
}

fn fail(errors: &Errors) -> ! {
    eprintln!("{errors}");
    std::process::exit(1)
}

/// The name and text of each file, with the generated one.
fn sources() -> Vec<(String, String)> {
    let mut sources = vec![("the table of operations".to_owned(), operation_terms())];
    for entry in std::fs::read_dir(FOLDER).expect("the rules are in the package") {
        let path = entry.expect("the folder is readable").path();
        if path.extension().is_some_and(|extension| extension == "isle") {
            sources.push((path.display().to_string(), std::fs::read_to_string(&path).expect("a rule file is text")));
        }
    }
    sources.sort();
    sources
}

fn parse(files: &Arc<Files>) -> Vec<Def> {
    let mut definitions = Vec::new();
    for (number, text) in files.file_texts.iter().enumerate() {
        match Lexer::new(number, text).and_then(cranelift_isle::parser::parse) {
            Ok(parsed) => definitions.extend(parsed),
            Err(error) => fail(&Errors::new(vec![error], files.clone())),
        }
    }
    definitions
}

/// The type `Op`, and a term for each operation, in ISLE.
fn operation_terms() -> String {
    let mut variants = String::new();
    let mut terms = String::new();
    for operation in OPERATIONS {
        let Operation { variant, name, class, immediates, operands } = *operation;
        let (fields, field_types): (Vec<&str>, Vec<&str>) = immediates.iter().copied().unzip();
        let (fields, field_types) = (fields.join(" "), field_types.join(" "));
        variants += &format!(" ({variant} {field_types})");
        if class == "Terminator" {
            continue;
        }
        let (count, listed) = (operands.len(), operands.join(" "));
        let (op, operand_types) = (format!("(Op.{variant} {fields})"), "Value ".repeat(count));
        if matches!(class, "Read" | "Write" | "Barrier" | "Pinned") {
            let unused = "_ ".repeat(4 - count);
            terms += &format!("(decl {name} ({field_types} {operand_types}) Inst)\n");
            terms += &format!("(extractor ({name} {fields} {listed}) (effect {op} {listed} {unused}))\n");
            continue;
        }
        // An operation with a promise is also matched by the term of the one without.
        let ops = match variant.strip_suffix("Nsw") {
            Some(wrapping) => format!("(Op.{wrapping}) {op}"),
            None => format!("{op} _"),
        };
        let (head, unused) = (format!("({name} ty {fields} {listed})"), "_ ".repeat(3 - count));
        terms += &format!("(decl {name} (Type {field_types} {operand_types}) Value)\n");
        terms += &format!("(extractor {head} (operation ty {ops} {listed} {unused}))\n");
        terms += &format!("(rule {head} (build{count} {op} ty {listed}))\n");
    }
    format!("(type Op extern (enum{variants}))\n{terms}")
}

/// A rule for each member of the family that a rule's pattern names, or else the rule itself.
fn for_each_member(rule: Rule) -> Vec<Rule> {
    let mut named = None;
    rule.pattern.terms(&mut |_, term| named = named.or(FAMILIES.iter().find(|(family, _)| *family == term.0)));
    let Some(&(family, members)) = named else { return vec![rule] };
    let for_member = |member: &&str| {
        let mut rule = rule.clone();
        let rename = |term: &mut Ident| {
            if term.0 == family {
                term.0 = (*member).to_owned();
            }
        };
        rename_in_pattern(&mut rule.pattern, &rename);
        rename_in_expression(&mut rule.expr, &rename);
        rule
    };
    members.iter().map(for_member).collect()
}

fn rename_in_pattern(pattern: &mut Pattern, rename: &impl Fn(&mut Ident)) {
    match pattern {
        Pattern::Term { sym, args, .. } => {
            rename(sym);
            args.iter_mut().for_each(|arg| rename_in_pattern(arg, rename));
        }
        Pattern::And { subpats, .. } => subpats.iter_mut().for_each(|part| rename_in_pattern(part, rename)),
        Pattern::BindPattern { subpat, .. } => rename_in_pattern(subpat, rename),
        _ => {}
    }
}

fn rename_in_expression(expression: &mut Expr, rename: &impl Fn(&mut Ident)) {
    match expression {
        Expr::Term { sym, args, .. } => {
            rename(sym);
            args.iter_mut().for_each(|arg| rename_in_expression(arg, rename));
        }
        Expr::Let { defs, body, .. } => {
            defs.iter_mut().for_each(|definition| rename_in_expression(&mut definition.val, rename));
            rename_in_expression(body, rename);
        }
        _ => {}
    }
}

/// A pattern as a `Shape` of the rules' test, in Rust.
fn shape(pattern: &Pattern) -> String {
    let list = |patterns: &[Pattern]| patterns.iter().map(shape).collect::<Vec<_>>().join(", ");
    match pattern {
        Pattern::Term { sym, args, .. } => format!("Shape::Term({:?}, &[{}])", sym.0, list(args)),
        Pattern::And { subpats, .. } => format!("Shape::All(&[{}])", list(subpats)),
        Pattern::BindPattern { var, subpat, .. } => {
            format!("Shape::All(&[Shape::Variable({:?}), {}])", var.0, shape(subpat))
        }
        Pattern::Var { var, .. } => format!("Shape::Variable({:?})", var.0),
        Pattern::ConstPrim { val, .. } => format!("Shape::Named({:?})", val.0),
        Pattern::ConstInt { val, .. } => format!("Shape::Number({val})"),
        _ => "Shape::Anything".into(),
    }
}
