//! Checks that a debugger shows no value with optimisation that it would not show without.
//!
//! A program is stepped through twice in the JIT, and its variables are read through its DWARF. The run at `-O0` records
//! a *stop* at each statement: the lines of all frames, and every variable. At each instruction of the optimised run, all
//! that is shown must agree with one stop on the same lines. A lane counts if it was on when its variable was declared.

mod dwarf;
mod frames;
mod step;

use crate::case::Case;
use crate::generate::Dialect;
use crate::{JIT_TARGETS, Result, print, worker};
use dwarf::{Debugged, Kind, Scalar};
use frames::{Activation, Frame, Seen};
use gimli::UnitOffset;
use lanelift::{Compiler, Optimization, Source};
use object::{Object, ObjectSection};
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::ops::Range;
use std::rc::Rc;

const MASK: &str = "__mask";
const ACTIVE_LANES: &str = "__active";
const TARGET: &str = "__target";
/// How often the optimised run looks at the first instruction of a statement, and at any other.
const MOST_STATEMENT_VISITS: u32 = 24;
const MOST_VISITS: u32 = 2;

/// What has been compared.
#[derive(Default)]
struct Tally {
    stops: u64,
    /// The stops at which each variable was compared by itself.
    loose: u64,
    values: u64,
    /// At the starts of statements: the variables that have been declared, those that are shown, and those of which
    /// only the lanes that are on are shown.
    declared: u64,
    shown: u64,
    shown_in_active_lanes: u64,
}

/// The function and the line of each frame, from the outermost.
type Lines = Vec<(String, u64)>;

/// Those of one frame, by name.
type Variables = HashMap<String, Recorded>;

type Stop = Vec<Rc<Variables>>;

struct Recorded {
    values: Vec<Option<u64>>,
    target: Vec<Option<u64>>,
    is_reference: bool,
    /// The lanes that were on at its declaration. It has none until that has run.
    lanes: Option<u64>,
}

pub fn check_seeds(seeds: Range<u64>) -> Result {
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    for seed in seeds.clone() {
        let mut case = Case::new(seed, &JIT_TARGETS, Dialect::Lanelift);
        case.optimizes = true;
        if let Err(error) = check(&case, &mut tally) {
            eprintln!("seed {seed} (--target={} {}): {error}", case.target, case.flags());
            if seeds.clone().count() == 1 {
                eprintln!("{}", print::source(&case.program));
            }
            failed.push(seed);
        }
    }
    let Tally { stops, loose, values, declared, shown, shown_in_active_lanes } = tally;
    let percent = |count: u64| 100 * count / declared.max(1);
    eprintln!(
        "compared {values} values at {stops} stops, and more at {loose} between statements; statements show {}% of their variables, and {}% more in the active lanes",
        percent(shown),
        percent(shown_in_active_lanes)
    );
    match failed.len() {
        0 if values > 0 => Ok(()),
        count => Err(format!("{count} of the seeds {seeds:?} fail: {failed:?}").into()),
    }
}

fn check(case: &Case, tally: &mut Tally) -> Result {
    let mut buffers = worker::Buffers::new(&case.program);
    let recorder = record(case, &mut buffers)?;
    buffers.refill(&case.program);
    let (mut visits, mut failure) = (HashMap::<u64, u32>::new(), None);
    step_through(case.compiler(), case, &mut buffers, &mut |debugged, stack, _| {
        let address = stack[stack.len() - 1].registers.address;
        let (begins, count) = (debugged.statements_at(address).next().is_some(), visits.entry(address).or_default());
        *count += 1;
        if failure.is_none() && *count <= if begins { MOST_STATEMENT_VISITS } else { MOST_VISITS } {
            failure = compare(&recorder, &frames_of(debugged, stack), begins, tally).err();
        }
    })?;
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}

/// Calls `on_step` before each instruction with the functions that are running, and whether one has just returned.
fn step_through(
    compiler: Compiler,
    case: &Case,
    buffers: &mut worker::Buffers,
    on_step: &mut dyn for<'d> FnMut(&'d Debugged<'d>, &[Activation], bool),
) -> Result {
    let module = compiler.debug_info(true).jit(Source::ispc(print::source(&case.program)))?;
    let (kernel, file) = (module.kernel::<worker::Run>("run")?, dwarf::registered_file());
    let debugged = Debugged::read(&file, case.target.lanes() as usize)?;
    let text = object::File::parse(&*file)?.section_by_name(".text").map(|it| it.address()..it.address() + it.size());
    let mut stack: Vec<Activation> = Vec::new();
    let mut on_instruction = |registers: &step::Registers| {
        let mut has_returned = false;
        while stack.pop_if(|callee| callee.frame_address <= registers.stack_pointer()).is_some() {
            has_returned = true;
        }
        let is_entering = debugged.begins_function(registers.address);
        let frame_address = registers.stack_pointer() + 8;
        if is_entering && stack.last().is_none_or(|own| own.frame_address != frame_address) {
            if let Some(caller) = stack.last_mut() {
                // SAFETY: the call has just pushed its return address.
                let return_address =
                    unsafe { *std::ptr::with_exposed_provenance::<u64>(registers.stack_pointer() as usize) };
                (caller.registers.address, caller.is_caller) = (return_address - 1, true);
            }
            stack.push(Activation { registers: *registers, is_caller: false, frame_address });
        }
        let own = stack.last_mut().expect("the kernel begins at a function's start");
        (own.registers, own.is_caller) = (*registers, false);
        on_step(&debugged, &stack, has_returned);
    };
    step::run(text.ok_or("the file has no code")?, &mut on_instruction, || buffers.call(&kernel, &case.program));
    Ok(())
}

/// An export's entry is left out if it calls the export's body.
fn frames_of<'d>(debugged: &'d Debugged<'d>, stack: &[Activation]) -> Vec<Frame<'d>> {
    let mut frames: Vec<Frame> = stack.iter().flat_map(|activation| activation.frames(debugged)).collect();
    if frames.len() > 1 && frames[0].function == frames[1].function {
        frames.remove(0);
    }
    frames
}

fn lines_of(frames: &[Frame]) -> Lines {
    frames.iter().map(|frame| (frame.function.into(), frame.line)).collect()
}

/// The lanes that are on, if all of the mask is shown.
fn mask_bits(values: &[Option<u64>]) -> Option<u64> {
    let bits = values.iter().rev().try_fold(0, |bits, lane| Some(bits << 1 | u64::from((*lane)? != 0)));
    bits.filter(|_| !values.is_empty())
}

fn mask_of(frame: &Frame) -> Option<u64> {
    mask_bits(&frame.variables.iter().find(|seen| seen.variable.name == MASK)?.values)
}

/// Runs the program at `-O0`.
fn record(case: &Case, buffers: &mut worker::Buffers) -> Result<Recorder> {
    let mut recorder = Recorder::default();
    let compiler = case.compiler().optimization(Optimization::None);
    step_through(compiler, case, buffers, &mut |debugged, stack, has_returned| {
        let address = stack[stack.len() - 1].registers.address;
        let statements: Vec<_> = debugged.statements_at(address).map(|row| (row.line, row.column)).collect();
        if !statements.is_empty() || has_returned {
            recorder.add_stop(debugged, &frames_of(debugged, stack), &statements);
        }
    })?;
    recorder.missing.take().map_or(Ok(recorder), |missing| Err(missing.into()))
}

#[derive(Default)]
struct Recorder {
    stops: HashMap<Lines, Vec<Stop>>,
    /// The lines on which a statement has code. One whose work is never used has none, even at `-O0`.
    lines_with_code: HashSet<u64>,
    /// The mask at the declaration of each variable that is in scope.
    declared: HashMap<UnitOffset, u64>,
    /// The first variable that should have been shown, and was not.
    missing: Option<String>,
}

impl Recorder {
    /// `statements` has the line and the column of each that begins here.
    fn add_stop(&mut self, debugged: &Debugged, frames: &[Frame], statements: &[(u64, u64)]) {
        if self.lines_with_code.is_empty() {
            self.lines_with_code.extend(debugged.statements.iter().map(|&(line, _)| line));
        }
        self.declared.retain(|id, _| frames.iter().flat_map(|frame| &frame.variables).any(|seen| seen.id == *id));
        let mut stop = Stop::new();
        for (depth, frame) in frames.iter().enumerate() {
            // A call may return into the prologue of an inlined function, which has yet to store its mask.
            let has_begun = !statements.is_empty() || depth + 1 < frames.len();
            stop.push(Rc::new(self.variables_of(debugged, frame, statements, has_begun)));
            // With optimisation a call may leave nothing, so its statement must also be known without its frame.
            self.stops.entry(lines_of(&frames[..=depth])).or_default().push(stop.clone());
        }
    }

    fn variables_of(
        &mut self,
        debugged: &Debugged,
        frame: &Frame,
        statements: &[(u64, u64)],
        has_begun: bool,
    ) -> Variables {
        let (mut variables, mask) = (Variables::new(), mask_of(frame).unwrap_or(0));
        for seen @ Seen { variable, .. } in &frame.variables {
            // A parameter, a variable of a `foreach` or the mask has no statement of its own.
            if has_begun && (variable.is_parameter || !debugged.statements.contains(&variable.declared_at)) {
                self.declared.entry(seen.id).or_insert(if variable.name == MASK { u64::MAX } else { mask });
            }
            let lanes = self.declared.get(&seen.id).copied();
            let is_due = !statements.is_empty() && lanes.is_some() && variable.declared_at.0 < frame.line;
            if is_due && seen.values.is_empty() && self.missing.is_none() {
                self.missing = Some(format!("`{}` is missing at -O0 on line {}", variable.name, frame.line));
            }
            let (values, target, is_reference) = (seen.values.clone(), seen.target.clone(), variable.is_reference);
            variables.insert(variable.name.clone(), Recorded { values, target, is_reference, lanes });
            if statements.contains(&variable.declared_at) {
                self.declared.insert(seen.id, mask);
            }
        }
        variables
    }
}

/// `begins` says whether a statement begins here.
fn compare(
    Recorder { stops, lines_with_code, .. }: &Recorder,
    frames: &[Frame],
    begins: bool,
    tally: &mut Tally,
) -> std::result::Result<(), String> {
    let Some(innermost) = frames.last() else { return Ok(()) };
    // An arm that has lost its test runs with no lane on, and so does the first of several gangs that run at once.
    if mask_of(innermost) == Some(0) {
        return Ok(());
    }
    let lines = lines_of(frames);
    let candidates = stops.get(&lines).map_or(&[][..], Vec::as_slice);
    let Some(stop) = candidates.iter().find(|stop| differences(stop, frames, begins).next().is_none()) else {
        // Between statements, where no lane may be on, or where `-O0` cannot stop, the lines are no guide.
        if !begins || mask_of(innermost).is_none() || !lines_with_code.contains(&innermost.line) {
            return compare_each(stops, frames, begins, tally);
        }
        let all = candidates.iter().map(|stop| differences(stop, frames, begins).collect::<Vec<_>>());
        let mut message = format!("at {lines:?}, none of the {} stops at -O0 agrees", candidates.len());
        for (seen, recorded) in all.min_by_key(Vec::len).unwrap_or_default() {
            _ = write!(message, "\n  {}", describe(seen, recorded));
        }
        return Err(message);
    };
    tally.stops += 1;
    for (frame, recorded) in frames.iter().zip(stop) {
        tally.values += frame.variables.iter().flat_map(|seen| &seen.values).flatten().count() as u64;
        if begins && std::ptr::eq(frame, innermost) {
            let is_shown =
                |name: &str| frame.variables.iter().any(|it| it.variable.name == name && !it.values.is_empty());
            for name in recorded.iter().filter(|(_, it)| it.lanes.is_some()).map(|(name, _)| name) {
                tally.declared += 1;
                if is_shown(name) || is_shown(&format!("{name}{TARGET}")) {
                    tally.shown += 1;
                } else if is_shown(&format!("{name}{ACTIVE_LANES}")) {
                    tally.shown_in_active_lanes += 1;
                }
            }
        }
    }
    Ok(())
}

/// Checks that each variable has its value at some stop.
fn compare_each(
    stops: &HashMap<Lines, Vec<Stop>>,
    frames: &[Frame],
    begins: bool,
    tally: &mut Tally,
) -> std::result::Result<(), String> {
    tally.loose += 1;
    for (depth, frame) in frames.iter().enumerate() {
        let in_function = stops.iter().filter(|(lines, _)| lines.get(depth).is_some_and(|own| own.0 == frame.function));
        let recorded = || in_function.clone().flat_map(|(_, stops)| stops).map(|stop| &stop[depth]);
        for seen in settled_variables(frame, begins) {
            if !seen.values.is_empty() && !recorded().any(|own| difference(seen, own).is_none()) {
                let first = recorded().find_map(|own| own.get(&seen.variable.name));
                return Err(format!("at {:?}, no stop at -O0 agrees\n  {}", lines_of(frames), describe(seen, first)));
            }
        }
    }
    Ok(())
}

fn describe(seen: &Seen, recorded: Option<&Recorded>) -> String {
    let (wanted, lanes) = (recorded.map(|it| (&it.values, &it.target)), recorded.and_then(|it| it.lanes));
    let text = format!(
        "`{}` is {:x?}, not {wanted:x?} in the lanes {lanes:x?}",
        seen.variable.name,
        (&seen.values, &seen.target)
    );
    text.replace("Some", "").replace(['(', ')'], "")
}

/// The variables that a stop has other values for.
fn differences<'a>(
    stop: &'a Stop,
    frames: &'a [Frame],
    begins: bool,
) -> impl Iterator<Item = (&'a Seen<'a>, Option<&'a Recorded>)> {
    frames.iter().zip(stop).flat_map(move |(frame, own)| {
        settled_variables(frame, begins).filter_map(|seen| Some((seen, difference(seen, own)?)))
    })
}

/// Leaves out memory that may be half written in the middle of a statement, and that of a variable on its own line, which
/// may be declared with no value.
fn settled_variables<'a>(frame: &'a Frame, begins: bool) -> impl Iterator<Item = &'a Seen<'a>> {
    frame.variables.iter().filter(move |seen| {
        let is_new = !seen.variable.is_parameter && seen.variable.declared_at.0 == frame.line;
        !seen.is_in_memory || begins && !is_new
    })
}

/// Gives nothing if a frame's record agrees with a variable, and otherwise what it has for that.
fn difference<'r>(seen: &Seen, own: &'r Variables) -> Option<Option<&'r Recorded>> {
    let variable = seen.variable;
    let (active, target) = (variable.name.strip_suffix(ACTIVE_LANES), variable.name.strip_suffix(TARGET));
    let recorded = own.get(active.or(target).unwrap_or(&variable.name));
    let lanes = if active.is_some() {
        own.get(MASK).and_then(|it| mask_bits(&it.values))
    } else {
        recorded.and_then(|it| it.lanes)
    };
    let agrees = match (recorded, lanes) {
        (Some(recorded), Some(lanes)) => {
            let shows_target = target.is_some() || recorded.is_reference && !variable.is_reference;
            agree(
                &variable.scalars,
                &seen.values,
                if shows_target { &recorded.target } else { &recorded.values },
                lanes,
            )
        }
        _ => seen.values.is_empty(),
    };
    (!agrees).then_some(recorded)
}

fn agree(scalars: &[Scalar], shown: &[Option<u64>], wanted: &[Option<u64>], lanes: u64) -> bool {
    scalars.iter().zip(shown.iter().zip(wanted)).all(|(scalar, pair)| match pair {
        _ if scalar.lane.is_some_and(|lane| lanes >> lane & 1 == 0) => true,
        (&Some(shown), &Some(wanted)) => shown == wanted || is_nan(scalar, shown) && is_nan(scalar, wanted),
        _ => true,
    })
}

fn is_nan(scalar: &Scalar, bits: u64) -> bool {
    const HALF_INFINITY: u64 = 0x7c00;
    scalar.kind == Kind::Float
        && match scalar.bytes {
            2 => bits & 0x7fff > HALF_INFINITY,
            4 => f32::from_bits(bits as u32).is_nan(),
            _ => f64::from_bits(bits).is_nan(),
        }
}
