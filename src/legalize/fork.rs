//! Two ways to do something, of which a test picks one at run time.
//!
//! ```text
//! before;  anchor     =>     before;  brif condition, block1, block2
//!                            block1:  jump block3          the first way goes before this jump
//!                            block2:  jump block3          and the second before this one
//!                            block3:  anchor
//! ```

use crate::ir::{Block, Edge, Func, Inst, Value, Values};

pub(super) struct Fork {
    /// The last instruction of the way that is taken when the condition holds. Its code goes before that.
    pub(super) if_true: Inst,
    pub(super) if_false: Inst,
    join: Block,
}

impl Fork {
    /// Forks before `anchor`.
    pub(super) fn new(func: &mut Func, anchor: Inst, condition: Value) -> Self {
        let (before, loc) = (func.block_of(anchor).expect("the anchor is in a block"), func.loc(anchor));
        let join = func.split_block(anchor);
        let [second, first] = [(); 2].map(|()| func.add_block_like(before));
        let mut b = func.at_end(before);
        b.loc = loc;
        b.brif(condition, (first, &[]), (second, &[]));
        let [if_true, if_false] = [first, second].map(|block| {
            b.go_to_end(block);
            b.jump(join, &[])
        });
        Self { if_true, if_false, join }
    }

    /// The same, where the condition nearly always holds.
    pub(super) fn likely(func: &mut Func, anchor: Inst, condition: Value) -> Self {
        let fork = Self::new(func, anchor, condition);
        func.set_cold(func.block_of(fork.if_false).expect("each way is a block"));
        fork
    }

    /// The values that the two ways made, as they are after the fork.
    pub(super) fn join(self, func: &mut Func, if_true: &[Value], if_false: &[Value]) -> Values {
        func.set_edge(Edge::of_jump(self.if_true), self.join, if_true);
        func.set_edge(Edge::of_jump(self.if_false), self.join, if_false);
        if_true.iter().map(|&value| func.add_param(self.join, func.ty(value))).collect()
    }
}
