//! The tree of a function's scopes and inlined calls, with the code of each, and the locations of its variables.
//!
//! ```text
//! function            a, n
//!   scope             i, x
//!     copy            __mask          the whole gangs of a `foreach`
//!       inlined call  v
//!         copy        __mask
//!     copy            __mask          its tail
//! ```
//!
//! Each copy of a scope's code is a block of its own, because gdb gives a line only one breakpoint in each block.

use super::CodeMap;
use super::locate::{Location, Locator, Reading};
use crate::ir::debug::{
    Binding, Declarations, Form, Home, Id, PointLoc, Points, Role, Scope, State, Term, TermData, Variable,
};
use crate::ir::{Func, SourceLoc};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) kind: BlockKind,
    /// Its index. The function's own block is its own parent.
    pub(crate) parent: usize,
    /// The offsets of its code, with that of the blocks inside it. They are in order.
    pub(crate) ranges: Vec<Range<u32>>,
    /// Only for the variables that some state binds.
    pub(crate) tracks: Vec<Track>,
    /// Where the code before its latest instructions ends.
    previous_end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BlockKind {
    Function(Scope),
    Inlined { function: Scope, call: SourceLoc, id: Id },
    Scope(Scope),
    Copy(Id),
}

/// Where a variable is, all through a block.
#[derive(Debug)]
pub(crate) struct Track {
    pub(crate) variable: Variable,
    pub(crate) role: Role,
    /// Each range of offsets, with the index of a location. A range may span code that is outside the block.
    pub(crate) entries: Vec<(Range<u32>, usize)>,
    /// The location that it has all through its block, if variables are kept in the frame.
    pub(crate) permanent: Option<usize>,
}

/// A binding, with the track that it goes to.
#[derive(Clone, Copy)]
struct Shown {
    block: u32,
    track: u32,
    /// An index into [`Builder::answers`].
    answer: u32,
    is_in_memory: bool,
    /// A debugger shows a reference as the memory that it leads to.
    is_reference: bool,
    /// Whether it is a parameter that still has what the function was called with.
    is_argument: bool,
}

/// What was last found out of a term.
struct Answer {
    term: Term,
    reading: Reading,
    location: Option<usize>,
    /// Whether it has a location of which no piece is missing.
    is_whole: bool,
    /// The offsets between which it holds.
    since: u32,
    until: u32,
}

/// What a state means for the tree.
#[derive(Clone, Default)]
struct Placed {
    /// The block of its function, or of its inlined call.
    frame: usize,
    innermost: usize,
    /// Its own bindings, without those of its callers.
    shown: Range<usize>,
}

struct Builder<'a> {
    func: &'a Func,
    points: &'a Points,
    declarations: &'a Declarations,
    code_map: &'a CodeMap,
    blocks: Vec<Block>,
    children: FxHashMap<(usize, BlockKind), usize>,
    placed: SecondaryMap<State, Option<Placed>>,
    shown: Vec<Shown>,
    /// The block and the track of a variable, by the block of its frame, or for the mask by its own.
    tracks: FxHashMap<(usize, Variable, Role), (u32, u32)>,
    answers: Vec<Answer>,
    answer_numbers: FxHashMap<(Term, Reading), u32>,
    locations: FxHashMap<Location, usize>,
}

/// Gives the blocks, and the locations that their tracks index.
pub(super) fn make(
    func: &Func,
    points: &Points,
    declarations: &Declarations,
    code_map: &CodeMap,
) -> (Vec<Block>, Vec<Location>) {
    let state_of = |loc: SourceLoc| Some(points.point(loc)?.1);
    // A function that only calls another takes that one's name, once it has inlined it.
    let outermost = || points.frames(code_map.runs().find_map(|(_, loc)| state_of(loc))?).last();
    let Some(function) = points.function.or_else(|| Some(declarations.function_of(points.states[outermost()?].scope)))
    else {
        return Default::default();
    };
    let mut builder = Builder {
        func,
        points,
        declarations,
        code_map,
        blocks: vec![Block::new(BlockKind::Function(function), 0)],
        children: FxHashMap::default(),
        placed: SecondaryMap::new(),
        shown: Vec::new(),
        tracks: FxHashMap::default(),
        answers: Vec::new(),
        answer_numbers: FxHashMap::default(),
        locations: FxHashMap::default(),
    };
    // Code with no state stays in the block of the code before it, as it keeps that code's line.
    let mut innermost = 0;
    for (range, loc) in code_map.runs() {
        let state = state_of(loc);
        innermost = state.map_or(innermost, |state| builder.place(state).innermost);
        builder.add_code(innermost, range.clone());
        for state in state.into_iter().flat_map(|state| points.frames(state)) {
            builder.add_locations(state, range.clone(), loc);
        }
    }
    let mut locations: Vec<(Location, usize)> = builder.locations.into_iter().collect();
    locations.sort_unstable_by_key(|&(_, number)| number);
    (builder.blocks, locations.into_iter().map(|(location, _)| location).collect())
}

impl Block {
    fn new(kind: BlockKind, parent: usize) -> Self {
        Self { kind, parent, ranges: Vec::new(), tracks: Vec::new(), previous_end: 0 }
    }
}

/// The tree.
impl Builder<'_> {
    fn child(&mut self, parent: usize, kind: BlockKind) -> usize {
        *self.children.entry((parent, kind)).or_insert_with(|| {
            self.blocks.push(Block::new(kind, parent));
            self.blocks.len() - 1
        })
    }

    fn block_of_scope(&mut self, frame: usize, scope: Scope) -> usize {
        let scopes = &self.declarations.scopes;
        let mut path: Vec<Scope> = std::iter::successors(Some(scope), |&inner| scopes[inner].parent).collect();
        // The outermost is the function's own, which the frame stands for.
        path.pop();
        path.into_iter().rev().fold(frame, |parent, scope| self.child(parent, BlockKind::Scope(scope)))
    }

    fn place(&mut self, state: State) -> Placed {
        if let Some(known) = &self.placed[state] {
            return known.clone();
        }
        let data = &self.points.states[state];
        let function = self.declarations.function_of(data.scope);
        let frame = match data.caller {
            Some(call) => {
                let outer = self.place(call.state).innermost;
                self.child(outer, BlockKind::Inlined { function, call: call.position, id: call.id })
            }
            None if self.blocks[0].kind == BlockKind::Function(function) => 0,
            None => self.child(0, BlockKind::Inlined { function, call: SourceLoc::default(), id: Id::default() }),
        };
        let scope = self.block_of_scope(frame, data.scope);
        let (innermost, first) = (self.child(scope, BlockKind::Copy(data.copy)), self.shown.len());
        for &binding in self.points.bindings_of(state).iter().filter(|binding| binding.term != Term::UNKNOWN) {
            let owner = match self.points.frames(state).nth(binding.frames_up.into()) {
                _ if binding.role == Role::Mask => innermost,
                Some(outer) if outer != state => self.place(outer).frame,
                _ => frame,
            };
            self.add_shown(owner, binding);
        }
        self.placed[state].insert(Placed { frame, innermost, shown: first..self.shown.len() }).clone()
    }

    fn add_shown(&mut self, owner: usize, Binding { variable, role, term, .. }: Binding) {
        let data = &self.declarations.variables[variable];
        let reading = match (role, data.target) {
            (Role::Mask, _) => Reading::Mask(self.declarations.mask_lane_bits),
            (Role::Value | Role::ActiveLanes, _) => Reading::Bytes(data.bytes),
            (Role::Target, Some((_, bytes))) => Reading::Bytes(bytes),
            (Role::Target, None) => return,
        };
        let (block, track) = self.tracks.get(&(owner, variable, role)).copied().unwrap_or_else(|| {
            let block = match data.home {
                Home::Local(scope) | Home::Parameter(scope) => self.block_of_scope(owner, scope),
                _ => owner,
            };
            self.blocks[block].tracks.push(Track { variable, role, entries: Vec::new(), permanent: None });
            let numbers = (block as u32, self.blocks[block].tracks.len() as u32 - 1);
            self.tracks.insert((owner, variable, role), numbers);
            numbers
        });
        let answer = *self.answer_numbers.entry((term, reading)).or_insert_with(|| {
            self.answers.push(Answer { term, reading, location: None, is_whole: false, since: 0, until: 0 });
            self.answers.len() as u32 - 1
        });
        let is_in_memory = matches!(self.points.terms[term], TermData::Composite(Form::Memory, _));
        let is_reference = role == Role::Value && self.declarations.is_reference(data);
        let value = self.points.value_of(self.func, term);
        let is_first =
            |first: &Binding| first.variable == variable && self.points.value_of(self.func, first.term) == value;
        let first_bindings =
            self.points.point(self.points.start).map_or(&[][..], |(_, start)| self.points.bindings_of(start));
        let is_argument = owner == 0 && value.is_some() && first_bindings.iter().any(is_first);
        self.shown.push(Shown { block, track, answer, is_in_memory, is_reference, is_argument });
    }

    fn add_code(&mut self, mut number: usize, range: Range<u32>) {
        loop {
            let block = &mut self.blocks[number];
            block.previous_end = block.ranges.last().map_or(0, |last| last.end);
            match block.ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => block.ranges.push(range.clone()),
            }
            if number == 0 {
                return;
            }
            number = block.parent;
        }
    }
}

/// The locations.
impl Builder<'_> {
    fn add_locations(&mut self, state: State, run: Range<u32>, loc: SourceLoc) {
        let is_optimized = !self.declarations.keeps_variables;
        let mut part = run.start..run.start;
        while part.end < run.end {
            let (is_known_to_run, until) = self.shows_whether_it_runs(state, part.end);
            part = part.end..until.min(run.end);
            // The statement of an instruction that has been moved may never run.
            let is_in_doubt = loc.is_moved() || !is_known_to_run;
            for position in self.placed[state].as_ref().map_or(0..0, |placed| placed.shown.clone()) {
                let shown = self.shown[position];
                let shows_memory = shown.is_in_memory || shown.is_reference;
                let is_hidden = is_in_doubt && !shown.is_argument || loc.hides_memory() && shows_memory;
                if !(is_optimized && is_hidden) {
                    self.add_entries(shown, part.clone(), run.start);
                }
            }
        }
    }

    /// Whether a user can tell at an offset if any lane is on, and the offset up to which that holds.
    fn shows_whether_it_runs(&mut self, state: State, offset: u32) -> (bool, u32) {
        if !self.points.states[state].may_be_idle {
            return (true, u32::MAX);
        }
        let reading = Reading::Mask(self.declarations.mask_lane_bits);
        let Some(&mask) = self.points.mask_of(state).and_then(|term| self.answer_numbers.get(&(term, reading))) else {
            return (false, u32::MAX);
        };
        let answer = self.answer(mask, offset);
        (answer.is_whole, answer.until)
    }

    fn add_entries(&mut self, shown: Shown, range: Range<u32>, run_start: u32) {
        let mut start = range.start;
        while start < range.end {
            let &Answer { location, until, .. } = self.answer(shown.answer, start);
            let end = until.min(range.end);
            if let Some(location) = location {
                self.add_entry(shown, start..end, location, start == run_start);
            }
            start = end;
        }
    }

    /// Brings an answer up to an offset.
    fn answer(&mut self, number: u32, offset: u32) -> &Answer {
        let answer = &mut self.answers[number as usize];
        if offset >= answer.until || offset < answer.since {
            let locator = Locator::new(self.func, self.points, self.code_map, offset);
            let (location, until) = locator.locate(answer.term, answer.reading);
            let count = self.locations.len();
            answer.is_whole = location.as_ref().is_some_and(Location::is_whole);
            answer.location = location.map(|location| *self.locations.entry(location).or_insert(count));
            (answer.since, answer.until) = (offset, until);
        }
        answer
    }

    fn add_entry(&mut self, shown: Shown, range: Range<u32>, location: usize, begins_run: bool) {
        let block = &mut self.blocks[shown.block as usize];
        let Track { entries, permanent, .. } = &mut block.tracks[shown.track as usize];
        if shown.is_in_memory && self.declarations.keeps_variables {
            *permanent = Some(location);
        }
        // Nobody asks for the variable between two runs of its block.
        let follows = |last: &Range<u32>| last.end == range.start || begins_run && last.end == block.previous_end;
        match entries.last_mut() {
            Some((last, _)) if last.end > range.start => {}
            Some((last, same)) if *same == location && follows(last) => last.end = range.end,
            _ => entries.push((range, location)),
        }
    }
}
