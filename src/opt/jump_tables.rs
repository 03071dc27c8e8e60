//! Replaces a tree of comparisons of one value with constants by a jump through a table.
//!
//! A `switch` on a uniform value reaches here as a binary search, and a run of `else if`s as a chain. Both are found
//! this late so that all other passes meet only two-way branches.
//!
//! ```text
//! block1:  brif (x == 2), a, block2
//! block2:  brif (x == 3), b, block3      =>      block1:  brif (x - 2 < 4), block2, other
//! block3:  brif (x == 5), c, other               block2:  jump_table x - 2, [a, b, other, c]
//! ```
//!
//! The entry for each number is found by following the tree with that number.

use super::{Context, blocks, count_uses};
use crate::analysis::range::{Range, is_condition};
use crate::ir::types::{I8, I32};
use crate::ir::{Block, Cfg, Edge, Func, IntCC, Node, Op, Type, TypeExt, Value, Values, semantics};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// With fewer cases, the comparisons are as fast.
const FEWEST_CASES: usize = 6;
/// How many entries a table may have for each case, and in all.
const MOST_ENTRIES_FOR_EACH_CASE: i128 = 8;
const MOST_ENTRIES: i128 = 1024;
const MOST_TESTS: usize = 512;

/// A branch on `extend(selector) + offset` compared with a constant. Folding may have moved the extension or the offset
/// into the constant for some cases of a `switch`, and not for others.
#[derive(Clone, Copy)]
struct Test {
    selector: Value,
    extension: Option<Op>,
    offset: i64,
    /// The type in which it compares.
    ty: Type,
    cc: IntCC,
    constant: i64,
}

impl Test {
    fn new(func: &Func, compared: Value, cc: IntCC, constant: i64) -> Self {
        let mut test = Self { selector: compared, extension: None, offset: 0, ty: func.ty(compared), cc, constant };
        if let Node::Add { a, b } = func.node_of(test.selector)
            && let Some(offset) = func.signed_constant_of(b)
        {
            (test.selector, test.offset) = (a, offset);
        }
        if let Node::ExtS { value } | Node::ExtU { value } = func.node_of(test.selector) {
            (test.selector, test.extension) = (value, Some(func.op_of(test.selector)));
        }
        test
    }

    /// The test that ends a block. `selector` is that of the tree that it may belong to.
    fn at_end(func: &Func, block: Block, selector: Option<Value>) -> Option<Self> {
        let condition = func.branch_condition(func.terminator(block))?;
        match func.node_of(condition) {
            Node::Icmp { cc, a, b } if let Some(constant) = func.signed_constant_of(b) => {
                Some(Self::new(func, a, cc, constant))
            }
            // Folding makes `a == b` of `a - b == 0`.
            Node::Icmp { cc: cc @ (IntCC::Equal | IntCC::NotEqual), a, b }
                if let Some(difference) = selector
                    && func.matches(difference, Op::Sub) == Some([a, b]) =>
            {
                Some(Self::new(func, difference, cc, 0))
            }
            _ if is_condition(func, condition) => None,
            _ => Some(Self::new(func, condition, IntCC::NotEqual, 0)),
        }
    }

    fn holds(&self, func: &Func, mut number: i64) -> bool {
        if self.extension == Some(Op::ExtU) {
            number &= func.ty(self.selector).lane_ones() as i64;
        }
        let operands = [number.wrapping_add(self.offset), self.constant].map(|side| side as u64 & self.ty.lane_ones());
        semantics::lane(Op::Icmp(self.cc), I8, self.ty, &operands) != Some(0)
    }

    /// The selector for which the compared value is this, if there is one. Otherwise it is some other number.
    fn selector_for(&self, func: &Func, compared: i64) -> i64 {
        func.ty(self.selector).signed(compared.wrapping_sub(self.offset) as u64)
    }
}

/// A block and its arguments.
type Destination = (Block, Values);

/// Tests of one selector. Every block but the root holds nothing else, and only its parent leads to it.
struct Tree {
    root: Block,
    selector: Value,
    tests: FxHashMap<Block, Test>,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if func.blocks().count() < FEWEST_CASES {
        return false;
    }
    let cfg = cx.cfg(func);
    let mut uses = None;
    let mut replaced = EntitySet::new();
    let mut tables = Vec::new();
    for &root in cfg.order() {
        if replaced.contains(root) || func.is_cold(root) {
            continue;
        }
        let Some(tree) = Tree::grow(func, &cfg, root, &mut uses) else { continue };
        if let Some(range) = tree.dense_range(func) {
            replaced.extend(tree.tests.keys().copied());
            tables.push((tree, range));
        }
    }
    if tables.is_empty() {
        return false;
    }
    for (tree, range) in tables {
        tree.replace(func, range);
    }
    let cfg = cx.renew_cfg(func);
    blocks::remove_unreachable(func, &cfg);
    true
}

impl Tree {
    /// `uses` counts the uses of each value, once that has been needed.
    fn grow(func: &Func, cfg: &Cfg, root: Block, uses: &mut Option<SecondaryMap<Value, u32>>) -> Option<Self> {
        let first = Test::at_end(func, root, None)?;
        let mut tree = Self { root, selector: first.selector, tests: FxHashMap::default() };
        tree.tests.insert(root, first);
        let mut pending = vec![root];
        while tree.tests.len() < MOST_TESTS
            && let Some(parent) = pending.pop()
        {
            for child in func.edges(parent).map(|edge| func.target(edge)) {
                if cfg.preds(child).len() == 1
                    && let Some(test) = Test::at_end(func, child, Some(tree.selector))
                    && test.selector == tree.selector
                    && holds_only_test(func, child, uses.get_or_insert_with(|| count_uses(func)))
                {
                    tree.tests.insert(child, test);
                    pending.push(child);
                }
            }
        }
        Some(tree)
    }

    /// The range of the numbers that it tests for equality, if those are enough of all the numbers in it.
    fn dense_range(&self, func: &Func) -> Option<Range> {
        let (mut cases, mut range) = (0, Range { low: i64::MAX, high: i64::MIN });
        for test in self.tests.values().filter(|test| matches!(test.cc, IntCC::Equal | IntCC::NotEqual)) {
            let case = test.selector_for(func, test.constant);
            range = Range { low: range.low.min(case), high: range.high.max(case) };
            cases += 1;
        }
        if cases < FEWEST_CASES {
            return None;
        }
        let entries = i128::from(range.high) - i128::from(range.low) + 1;
        let most_entries = MOST_ENTRIES.min(cases as i128 * MOST_ENTRIES_FOR_EACH_CASE);
        let is_dense = (FEWEST_CASES as i128..=most_entries).contains(&entries);
        if is_dense { Some(range) } else { None }
    }

    /// Where the tree leads when the selector is this number.
    fn follow(&self, func: &Func, number: i64) -> Destination {
        let mut block = self.root;
        loop {
            let edge = Edge::of_outcome(func.terminator(block), self.tests[&block].holds(func, number));
            block = func.target(edge);
            if block == self.root || !self.tests.contains_key(&block) {
                return (block, func.edge_args(edge));
            }
        }
    }

    /// Where all numbers outside the range lead, if that is one place. A test changes its result only at its constant
    /// or where a number wraps, so the numbers on both sides of those places stand for all others.
    fn common_default(&self, func: &Func, range: Range) -> Option<Destination> {
        let ty = func.ty(self.selector);
        let greatest = |ty: Type| (ty.lane_ones() >> 1) as i64;
        let mut places = vec![range.low, range.high, 0, greatest(ty)];
        for test in self.tests.values() {
            places.extend([test.constant, 0, greatest(test.ty)].map(|compared| test.selector_for(func, compared)));
        }
        let mut numbers = BTreeSet::new();
        for place in places {
            numbers.extend([-1, 0, 1].map(|step| ty.signed(place.wrapping_add(step) as u64)));
        }
        let mut default = None;
        for number in numbers {
            if (range.low..=range.high).contains(&number) {
                continue;
            }
            let destination = self.follow(func, number);
            if *default.get_or_insert_with(|| destination.clone()) != destination {
                return None;
            }
        }
        default
    }

    fn replace(&self, func: &mut Func, range: Range) {
        let entries: Vec<Destination> = (range.low..=range.high).map(|number| self.follow(func, number)).collect();
        let common_default = self.common_default(func, range);
        let is_always_inside = Range::of(func, self.selector).is_within(range.low, range.high);

        // The tree stays, behind a new block, for the numbers outside the range if those lead to several places.
        let branch = func.terminator(self.root);
        let loc = func.loc(branch);
        let old_tree = func.split_block(branch);
        let (default, default_args) = common_default.unwrap_or((old_tree, Values::new()));

        let mut b = func.at_end(self.root);
        b.loc = loc;
        let mut index = self.selector;
        if range.low != 0 {
            index = b.with_constant(Op::Add, index, range.low.wrapping_neg() as u64);
        }
        if !is_always_inside {
            let last = b.constant(b.ty(index), entries.len() as u64 - 1);
            let is_inside = b.icmp(IntCC::UnsignedLessThanOrEqual, index, last);
            let inside = b.func.add_block_after(self.root);
            b.brif(is_inside, (inside, &[]), (default, &default_args));
            b.go_to_end(inside);
        }
        let index = b.resize(Op::ExtU, I32, index);
        b.jump_table(index, &entries);
    }
}

/// Whether a block has only its branch, and the steps to its condition, which nothing else uses.
fn holds_only_test(func: &Func, block: Block, uses: &SecondaryMap<Value, u32>) -> bool {
    let mut insts = func.insts(block).rev();
    let mut user = insts.next().expect("a block ends in a terminator");
    for inst in insts {
        let is_step =
            func.op(inst).is_pure() && uses[func.result(inst)] == 1 && func.args(user).starts_with(func.results(inst));
        if !is_step {
            return false;
        }
        user = inst;
    }
    func.params(block).is_empty()
}
