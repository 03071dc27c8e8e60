//! `run` lines: each holds in the evaluator before and after every pass, and in machine code.

use crate::Result;
use lanelift::stages::{Operand, Outcome, Stages};
use lanelift::{Compiler, Kind, Module, Reflection, Source, Target, Value};

/// Between them these have every kind of mask, and gangs that are split and widened.
const EVALUATED: &[&str] = &["avx2-i32x8", "sse2-i32x8", "avx512skx-x16"];
/// These give the code of an older instruction set, or all but so.
const ALIASES: &[&str] =
    &["sse4.1-i32x8", "sse4.1-i8x16", "sse4.1-i16x8", "avx2vnni", "avx512knl", "avx512spr", "avx512gnr", "avx10"];
/// These take long in a debug build, and are left to the random programs.
const SLOW: &[&str] = &["cranelift-i32x8", "cranelift-i16x8", "cranelift-i16x16", "cranelift-i8x32"];

pub fn check(compiler: &Compiler, source: &Source, lines: &[String], chosen: &[Target]) -> Result {
    let runs = lines.iter().map(|line| Run::parse(line).ok_or_else(|| format!("cannot read `run: {line}`")));
    let runs = runs.collect::<std::result::Result<Vec<_>, _>>()?;
    let distinct =
        Target::all().filter(|target| !ALIASES.iter().chain(SLOW).any(|alias| target.to_string().starts_with(alias)));
    let (evaluated, native) = match chosen {
        [] => (EVALUATED.iter().map(|name| name.parse()).collect::<std::result::Result<_, _>>()?, distinct.collect()),
        _ => (chosen.to_vec(), chosen.to_vec()),
    };
    for target in evaluated {
        let stages =
            Stages::new(&compiler.clone().target(target), source).map_err(|error| format!("on {target}: {error}"))?;
        for run in &runs {
            run.evaluate(&stages).map_err(|problem| format!("`{}` on {target}, {problem}", run.name))?;
        }
    }
    for target in native.into_iter().filter(Target::is_supported) {
        let module = compiler.clone().target(target).jit(source).map_err(|error| format!("on {target}: {error}"))?;
        for run in &runs {
            run.execute(&module)
                .map_err(|problem| format!("`{}` on {target}, in machine code: {problem}", run.name))?;
        }
    }
    Ok(())
}

/// A type of number, such as `f32`.
#[derive(Clone, Copy)]
struct Element {
    letter: char,
    size: usize,
}

impl Element {
    fn encode(self, text: &str) -> Option<Vec<u8>> {
        let bits = match (text.strip_prefix("0x"), self.letter, self.size) {
            (Some(hex), ..) => u64::from_str_radix(hex, 16).ok()?,
            (_, 'f', 4) => text.parse::<f32>().ok()?.to_bits().into(),
            (_, 'f', 8) => text.parse::<f64>().ok()?.to_bits(),
            _ => text.parse::<bool>().map(i128::from).or(text.parse()).ok()? as u64,
        };
        Some(bits.to_le_bytes().get(..self.size)?.into())
    }

    fn decode(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.size;
        match (self.letter, self.size) {
            ('f', 4) => f32::from_bits(bits as u32).to_string(),
            ('f', 8) => f64::from_bits(bits).to_string(),
            ('i', _) => ((bits << unused) as i64 >> unused).to_string(),
            _ => bits.to_string(),
        }
    }
}

enum Argument {
    Scalar(String),
    Buffer { element: Element, before: Vec<u8>, after: Vec<String> },
}

/// `name(arguments) [== result] [within tolerance]`
struct Run {
    name: String,
    arguments: Vec<Argument>,
    result: Option<String>,
    tolerance: f64,
}

/// `[a b*count from..to]`
fn list(text: &str) -> Option<Vec<String>> {
    let mut items = Vec::new();
    for word in text.trim().strip_prefix('[')?.strip_suffix(']')?.split_whitespace() {
        match (word.split_once('*'), word.split_once("..")) {
            (Some((item, count)), _) => items.extend(vec![item.to_owned(); count.parse().ok()?]),
            (_, Some((from, to))) => items.extend((from.parse::<i64>().ok()?..to.parse().ok()?).map(|n| n.to_string())),
            _ => items.push(word.into()),
        }
    }
    Some(items)
}

impl Argument {
    /// `7`, `f32[1 2]` or `f32[0*2] => [2 4]`
    fn parse(text: &str) -> Option<Self> {
        let Some(open) = text.find('[') else { return Some(Self::Scalar(text.into())) };
        let element = Element { letter: text.chars().next()?, size: text.get(1..open)?.parse::<usize>().ok()? / 8 };
        let (before, after) = text[open..].split_once("=>").unwrap_or((&text[open..], &text[open..]));
        let (before, after) = (list(before)?, list(after)?);
        let bytes = before.iter().map(|item| element.encode(item)).collect::<Option<Vec<_>>>()?;
        (before.len() == after.len()).then(|| Self::Buffer { element, before: bytes.concat(), after })
    }
}

impl Run {
    fn parse(line: &str) -> Option<Self> {
        let (name, rest) = line.split_once('(')?;
        let (arguments, rest) = rest.rsplit_once(')')?;
        let (rest, tolerance) = rest.split_once("within").unwrap_or((rest, "0"));
        let arguments = arguments.split(',').map(str::trim).filter(|text| !text.is_empty()).map(Argument::parse);
        let result = if rest.trim().is_empty() { None } else { Some(rest.trim().strip_prefix("==")?.trim().into()) };
        let name = name.trim_start_matches('%').into();
        Some(Self {
            name,
            arguments: arguments.collect::<Option<_>>()?,
            result,
            tolerance: tolerance.trim().parse().ok()?,
        })
    }

    fn operands(&self, kernel: &Reflection) -> Result<Vec<Operand>> {
        if kernel.arguments.len() != self.arguments.len() {
            return Err(format!("the kernel takes {} arguments", kernel.arguments.len()).into());
        }
        let operand = |(argument, declared): (&Argument, &lanelift::Argument)| match argument {
            Argument::Buffer { before, .. } => Ok(Operand::Buffer(before.clone())),
            Argument::Scalar(text) => {
                let element =
                    Element { letter: if declared.kind == Kind::Float { 'f' } else { 'i' }, size: declared.size };
                Ok(Operand::Scalar(
                    element.encode(text).ok_or_else(|| format!("`{text}` is no {}", declared.type_name))?,
                ))
            }
        };
        self.arguments.iter().zip(&kernel.arguments).map(operand).collect()
    }

    fn evaluate(&self, stages: &Stages) -> Result {
        let operands = self.operands(&stages.reflection(&self.name)?)?;
        for (stage, pass) in stages.names().enumerate() {
            let mut operands = operands.clone();
            let checked = match stages.evaluate(stage, &self.name, &mut operands) {
                Outcome::Returned(result) => self.compare(result, &operands),
                Outcome::Fault(problem) => Err(problem.into()),
                // Only machine code can call the C library.
                Outcome::Import(_) => return Ok(()),
            };
            checked.map_err(|problem| format!("after `{pass}`: {problem}\n{}", stages.text(stage)))?;
        }
        Ok(())
    }

    fn execute(&self, module: &Module) -> Result {
        let kernel = module.dynamic_kernel(&self.name)?;
        let mut operands = self.operands(kernel.reflection())?;
        let mut buffers = Vec::new();
        let values = operands.iter().map(|operand| match operand {
            Operand::Scalar(bytes) => Ok(Value::bytes(bytes.clone())),
            Operand::Buffer(bytes) => {
                let mut buffer = Guarded::new(bytes)?;
                let address = buffer.bytes().as_mut_ptr().expose_provenance();
                buffers.push(buffer);
                Ok(Value::bytes(address.to_le_bytes()))
            }
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        // SAFETY: the evaluator has run the same call within these buffers, and a stray access meets a guard page.
        let result = unsafe { kernel.call(&values)? };
        let written = operands.iter_mut().filter(|operand| matches!(operand, Operand::Buffer(_)));
        written.zip(&mut buffers).for_each(|(operand, buffer)| *operand = Operand::Buffer(buffer.bytes().into()));
        self.compare(result, &operands)
    }

    /// Floats agree within the tolerance, relative to the larger of 1 and the expected value. Without one, so do their signs.
    fn agrees(&self, element: Element, found: &[u8], expected: &str) -> bool {
        let Some(wanted) = element.encode(expected) else { return expected == "_" };
        let [a, b] = [found, &wanted].map(|bytes| element.decode(bytes).parse::<f64>().unwrap_or(f64::NAN));
        let is_near = self.tolerance > 0.0 && b.is_finite() && (a - b).abs() <= self.tolerance * b.abs().max(1.0);
        found == wanted || element.letter == 'f' && (a.is_nan() && b.is_nan() || is_near)
    }

    fn compare(&self, result: Option<Value>, operands: &[Operand]) -> Result {
        for (position, (argument, operand)) in self.arguments.iter().zip(operands).enumerate() {
            let (Argument::Buffer { element, after, .. }, Operand::Buffer(bytes)) = (argument, operand) else {
                continue;
            };
            let mut pairs = bytes.chunks(element.size).zip(after);
            if let Some(index) = pairs.position(|(found, expected)| !self.agrees(*element, found, expected)) {
                let found: Vec<_> = bytes.chunks(element.size).map(|bytes| element.decode(bytes)).collect();
                let (wrong, right, all) = (&found[index], &after[index], found.join(" "));
                return Err(
                    format!("element {index} of argument {position} is {wrong}, not {right}, in [{all}]").into()
                );
            }
        }
        let Some(expected) = &self.result else { return Ok(()) };
        let found = result.ok_or("the kernel returns nothing")?;
        let agrees = match found.as_float() {
            Some(wide) => {
                let single = Element { letter: 'f', size: 4 };
                self.agrees(Element { size: 8, ..single }, &wide.to_le_bytes(), expected)
                    || f64::from(wide as f32) == wide && self.agrees(single, &(wide as f32).to_le_bytes(), expected)
            }
            None => found.to_string() == *expected,
        };
        if agrees { Ok(()) } else { Err(format!("the result is {found}, not {expected}").into()) }
    }
}

/// Bytes that end where an inaccessible page begins, in pages that follow another.
struct Guarded {
    pages: region::Allocation,
    length: usize,
}

impl Guarded {
    fn new(contents: &[u8]) -> Result<Self> {
        let (page, length) = (region::page::size(), contents.len());
        let open = length.max(1).next_multiple_of(page);
        let mut pages = region::alloc(open + 2 * page, region::Protection::NONE)?;
        // SAFETY: the pages are this buffer's own.
        unsafe { region::protect(pages.as_mut_ptr::<u8>().add(page), open, region::Protection::READ_WRITE)? };
        let mut buffer = Self { pages, length };
        buffer.bytes().copy_from_slice(contents);
        Ok(buffer)
    }

    fn bytes(&mut self) -> &mut [u8] {
        let start = self.pages.len() - region::page::size() - self.length;
        // SAFETY: `new` has opened these bytes, which live as long as `self`.
        unsafe { std::slice::from_raw_parts_mut(self.pages.as_mut_ptr::<u8>().add(start), self.length) }
    }
}
