//! Reads a bitmap at the row's number with one or two scalar loads, in place of a gather.
//!
//! ```text
//! validity[(offset + row) >> 3]
//! ```
//!
//! The rows of a gang are neighbours. If a word serves at least as many rows as a gang has, they all read one of two
//! words: that of the first lane that is on, or that of the last. Most often the whole gang is in one word, whose load
//! then need not wait for the mask.

use super::control::Emitter;
use super::flow::Shape;
use crate::ir::types::{I32, I64};
use crate::ir::{Access, Inst, Op, TypeExt, Value, Values};
use crate::kernel::{Comparison, Scalar, Write};

/// No address is followed through more instructions than this.
const MOST_STEPS: usize = 12;

/// How an address is computed from the row's number alone.
struct Recipe {
    /// The instructions in order. Each has uniform operands, apart from the result of the one before it.
    steps: Vec<Inst>,
    /// The position of the shift that gives the word's number. The steps before it keep neighbours neighbours.
    shift: usize,
    rows_in_word: u64,
}

impl Emitter<'_, '_, '_> {
    /// Gives `None` if the load is not of this kind.
    pub(super) fn load_from_bitmap(&mut self, load: &Access) -> Option<Value> {
        let recipe = self.recipe(load.address)?;
        let rows = self.value(self.plan.index?);
        self.has_read_bitmap = true;
        let first_row = self.kernel.lane(rows, 0);
        let position = self.follow(&recipe.steps[..recipe.shift], first_row);
        let position = self.kernel.resize(false, I32, position);
        let used = self.kernel.with_constant(Op::And, position, recipe.rows_in_word - 1);
        let spare = self.kernel.constant(I32, recipe.rows_in_word - u64::from(self.kernel.lanes()));
        let is_in_one_word = self.kernel.compare(Comparison::Le, Scalar::I32, used, spare);

        let words = self.kernel.variable(self.plan.func.ty(load.data).lanes(self.kernel.lanes()));
        let (straddling, join) = (self.kernel.block(), self.kernel.block());
        self.kernel.proceed_if(is_in_one_word, straddling);
        let word = self.word_of_row(load, &recipe, first_row);
        self.kernel.set(words, word, Write::Initialize);
        self.kernel.jump(join);

        let was_cold = self.kernel.set_cold(true);
        self.kernel.enter(straddling);
        let both = self.two_words(load, &recipe, first_row, used);
        self.kernel.set(words, both, Write::Initialize);
        self.kernel.jump(join);
        self.kernel.restore_cold(was_cold);

        self.kernel.enter(join);
        Some(self.kernel.get(words))
    }

    /// Each lane's word, where `used` rows of the first word come before the gang. A word that no lane needs is not read.
    fn two_words(&mut self, load: &Access, recipe: &Recipe, first_row: Value, used: Value) -> Value {
        let bits = self.kernel.mask_bits(self.kernel.mask());
        let leading_zeros = self.kernel.op(Op::Clz, I64, &[bits]);
        let ends = [self.kernel.op(Op::Ctz, I64, &[bits]), self.kernel.with_constant(Op::Xor, leading_zeros, 63)];
        let [first_word, last_word] = ends.map(|lane| {
            let lane = self.kernel.convert(Scalar::I64, Scalar::of(self.kernel.ty(first_row)), lane);
            let row = self.kernel.apply(Op::Add, first_row, lane);
            self.word_of_row(load, recipe, row)
        });

        let all = self.kernel.constant(I32, recipe.rows_in_word);
        let left = self.kernel.apply(Op::Sub, all, used);
        let (left, lanes) = (self.spread(left), self.kernel.lane_numbers(I32, 1));
        let is_in_first = self.kernel.compare(Comparison::Gt, Scalar::I32, left, lanes);
        self.kernel.select(is_in_first, first_word, last_word)
    }

    /// One row's word, in every lane.
    fn word_of_row(&mut self, load: &Access, recipe: &Recipe, row: Value) -> Value {
        let address = self.follow(&recipe.steps, row);
        let word = self.kernel.op(Op::Load(load.mem), self.plan.func.ty(load.data), &[address]);
        self.spread(word)
    }

    fn is_uniform_here(&self, value: Value) -> bool {
        self.plan.flow.shape_at(&self.plan.func, &self.plan.order, value, self.block) == Shape::Uniform
    }

    fn recipe(&self, address: Value) -> Option<Recipe> {
        let func = &self.plan.func;
        let (mut steps, mut value) = (Vec::new(), address);
        while value != self.plan.index? {
            let inst = func.def(value).filter(|&inst| func.op(inst).is_pure() && steps.len() < MOST_STEPS)?;
            let others: Values = func.args(inst).into_iter().filter(|&arg| !self.is_uniform_here(arg)).collect();
            let &[only] = &others[..] else { return None };
            steps.insert(0, inst);
            value = only;
        }
        let keeps_neighbours = |&inst: &Inst| matches!(func.op(inst), Op::Add | Op::AddNsw | Op::ExtS | Op::ExtU);
        let shift = steps.iter().position(|inst| !keeps_neighbours(inst))?;
        let count = match (func.op(steps[shift]), &func.args(steps[shift])[..]) {
            (Op::ShrU | Op::ShrS, &[_, count]) => func.constant_of(count)?,
            _ => return None,
        };
        // An index may wrap before it is extended, which an offset that is added later would move into a word.
        let adds_after_extending =
            steps[..shift].windows(2).any(|pair| matches!(func.op(pair[0]), Op::ExtS | Op::ExtU));
        let suits = count < 16 && 1 << count >= self.kernel.lanes() && !adds_after_extending;
        suits.then(|| Recipe { steps, shift, rows_in_word: 1 << count })
    }

    /// Builds some steps as scalar code, for one row.
    fn follow(&mut self, steps: &[Inst], row: Value) -> Value {
        let (func, mut value) = (&self.plan.func, row);
        for &inst in steps {
            let mut args = Values::new();
            for &arg in func.args(inst).iter() {
                args.push(if self.is_uniform_here(arg) { self.value(arg) } else { value });
            }
            value = self.kernel.op(func.op(inst), func.ty(func.result(inst)), &args);
        }
        value
    }
}
