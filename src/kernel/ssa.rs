//! Finds the value that a variable has where it is read, while the function is still being built.
//!
//! This is the construction of Braun and others. A read looks back through the blocks that lead to its own. Where
//! several meet, the block gets a parameter, which is removed again if they all pass it one value. A block that may
//! gain more predecessors keeps its parameters undecided until it is *sealed*.

use crate::ir::{Block, Edge, Func, Link, Op, Type, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variable(u32);
entity_impl!(Variable, "variable");

struct VariableData {
    ty: Type,
    /// Its latest value in each block where that is known.
    values: SecondaryMap<Block, Link<Value>>,
}

#[derive(Clone, Default)]
struct Entrance {
    edges: SmallVec<[Edge; 2]>,
    is_sealed: bool,
    /// The parameters that wait for the block to be sealed.
    undecided: Vec<(Variable, Value)>,
}

/// A parameter for which the predecessors of its block are being asked.
struct Question {
    block: Block,
    param: Value,
    /// What the first few have answered.
    answers: SmallVec<[Value; 4]>,
}

#[derive(Default)]
pub(super) struct Variables {
    all: PrimaryMap<Variable, VariableData>,
    entrances: SecondaryMap<Block, Entrance>,
    /// A stack, in place of a recursion that would be as deep as the function is long.
    questions: Vec<Question>,
    /// For a debugger, each parameter that a variable has been given.
    params: Option<SecondaryMap<Variable, Vec<(Block, Value)>>>,
}

impl Variables {
    pub(super) fn declare(&mut self, ty: Type) -> Variable {
        self.all.push(VariableData { ty, values: SecondaryMap::new() })
    }

    pub(super) fn write(&mut self, variable: Variable, block: Block, value: Value) {
        debug_assert!(self.all.is_valid(variable));
        self.all[variable].values[block] = value.into();
    }

    pub(super) fn read(&mut self, func: &mut Func, variable: Variable, block: Block) -> Value {
        let value = self.look_back(func, variable, block);
        self.answer_questions(func, variable);
        func.resolve(value)
    }

    /// Takes note of the edges of a block that has just been ended.
    pub(super) fn add_edges(&mut self, func: &Func, block: Block) {
        for edge in func.edges(block) {
            let entrance = &mut self.entrances[func.target(edge)];
            debug_assert!(!entrance.is_sealed, "a sealed block gains no predecessor");
            entrance.edges.push(edge);
        }
    }

    /// Says that all predecessors of a block are known.
    pub(super) fn seal(&mut self, func: &mut Func, block: Block) {
        self.entrances[block].is_sealed = true;
        for (variable, param) in std::mem::take(&mut self.entrances[block].undecided) {
            self.questions.push(Question { block, param, answers: SmallVec::new() });
            self.answer_questions(func, variable);
        }
    }

    /// The only block that can lead to this one, if there is such a block.
    fn only_predecessor(&self, func: &Func, block: Block) -> Option<Block> {
        let entrance = &self.entrances[block];
        match entrance.edges[..] {
            [edge] if entrance.is_sealed => Some(func.source(edge)),
            _ => None,
        }
    }

    /// A variable's value at the end of a block. If that is a new parameter, it leaves a question.
    fn look_back(&mut self, func: &mut Func, variable: Variable, start: Block) -> Value {
        let (mut block, mut steps) = (start, 0);
        let value = loop {
            if let Some(value) = self.all[variable].values[block].get() {
                break value;
            }
            match self.only_predecessor(func, block) {
                // A longer way has gone round a cycle that nothing leads to.
                Some(earlier) if steps < func.block_limit() => (block, steps) = (earlier, steps + 1),
                _ => break self.add_param(func, variable, block),
            }
        };
        // Later reads need not go as far.
        let mut passed = Some(start);
        while let Some(block) = passed.filter(|&block| self.all[variable].values[block].get().is_none()) {
            self.write(variable, block, value);
            passed = self.only_predecessor(func, block);
        }
        value
    }

    fn add_param(&mut self, func: &mut Func, variable: Variable, block: Block) -> Value {
        let param = func.add_param(block, self.all[variable].ty);
        self.write(variable, block, param);
        if let Some(params) = &mut self.params {
            params[variable].push((block, param));
        }
        if self.entrances[block].is_sealed {
            self.questions.push(Question { block, param, answers: SmallVec::new() });
        } else {
            self.entrances[block].undecided.push((variable, param));
        }
        param
    }

    fn answer_questions(&mut self, func: &mut Func, variable: Variable) {
        while let Some(question) = self.questions.last() {
            let position = self.questions.len() - 1;
            if let Some(&edge) = self.entrances[question.block].edges.get(question.answers.len()) {
                let answer = self.look_back(func, variable, func.source(edge));
                self.questions[position].answers.push(answer);
            } else if let Some(question) = self.questions.pop() {
                self.decide(func, &question);
            }
        }
    }

    /// Removes a parameter that has only one value, and has the edges pass their values to any other.
    fn decide(&self, func: &mut Func, &Question { block, param, ref answers }: &Question) {
        let mut others = answers.iter().map(|&answer| func.resolve(answer)).filter(|&answer| answer != param);
        let first = others.next();
        if others.all(|other| Some(other) == first) {
            // Control can jump past a variable's declaration.
            let value = first.unwrap_or_else(|| func.intern(Op::Undef, func.ty(param)));
            return func.replace_param(param, value);
        }
        for (&edge, &answer) in self.entrances[block].edges.iter().zip(answers) {
            func.push_edge_arg(edge, answer);
        }
    }
}

/// What is known so far of a variable's value at some place.
#[derive(Clone, Copy, Default, PartialEq)]
enum Guess {
    /// No way there has been followed yet.
    #[default]
    Open,
    Is(Value),
    /// It has several values there, and no parameter stands for them.
    Mixed,
}

impl Guess {
    fn joined_with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Open, only) | (only, Self::Open) => only,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

/// Looking at variables for a debugger, which must add nothing to the function.
impl Variables {
    pub(super) fn remember_params(&mut self) {
        self.params = Some(SecondaryMap::new());
    }

    /// The value that a variable has been given, or been read with, in a block so far.
    pub(super) fn value_in(&self, variable: Variable, block: Block) -> Option<Value> {
        self.all[variable].values[block].get()
    }

    /// A variable's value at the start of each block of a finished function, where one value stands for it.
    pub(super) fn at_entries(&self, func: &Func, variable: Variable) -> SecondaryMap<Block, Option<Value>> {
        let mut guesses: SecondaryMap<Block, Guess> = SecondaryMap::new();
        let mut is_settled: SecondaryMap<Block, bool> = SecondaryMap::new();
        (guesses[func.entry()], is_settled[func.entry()]) = (Guess::Mixed, true);
        for &(block, param) in self.params.iter().flat_map(|params| &params[variable]) {
            (guesses[block], is_settled[block]) = (Guess::Is(func.resolve(param)), true);
        }
        let mut needs_another = true;
        while std::mem::take(&mut needs_another) {
            for block in func.blocks().filter(|&block| !is_settled[block]) {
                let mut guess = guesses[block];
                for source in self.entrances[block].edges.iter().map(|&edge| func.source(edge)) {
                    let at_end = self.value_in(variable, source).map(|value| Guess::Is(func.resolve(value)));
                    guess = guess.joined_with(at_end.unwrap_or(guesses[source]));
                }
                needs_another |= std::mem::replace(&mut guesses[block], guess) != guess;
            }
        }
        let mut values = SecondaryMap::new();
        for (block, &guess) in guesses.iter() {
            if let Guess::Is(value) = guess {
                values[block] = Some(value);
            }
        }
        values
    }
}
