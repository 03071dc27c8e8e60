//! Folds constants, applies algebraic rules, numbers values, and deletes what that leaves dead.
//!
//! One walk in reverse postorder simplifies each instruction. It decides branches as it goes, so
//! an unrolled loop collapses in one walk. It also remembers what a branch proves: past
//! `brif any(m)`, another `any(m)` is true, and past `brif all(m)`, `m` is all on.
//!
//! The rules are in the files beside this one. Each takes an operation that need not exist yet, and
//! gives a simpler value for it, or `None`.
//!
//! ```text
//! v2 = iadd (iadd v0, 1), 2;  v3 = select all_on, v2, v0     =>     v3 = iadd v0, 3
//! ```

mod facts;
mod float;
mod integer;
mod logic;
mod memory;
mod vector;

use super::{Context, Stage, blocks, dead};
use crate::analysis::float_mode::{self, Epoch};
use crate::ir::types::{I8, I64};
use crate::ir::{Block, Cfg, Class, Edge, Func, Inst, Op, Type, TypeExt, Value, Values, semantics};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::ReservedValue;
use facts::Facts;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::hash_map::Entry;

/// A walk that changes control flow can enable another. Later ones find little.
const MOST_ROUNDS: usize = 4;
/// How deep rules may build on rules.
const MOST_NESTING: u32 = 24;
/// A set of edges with both of a branch's in it.
const BOTH: u8 = 0b11;

pub(crate) fn run(func: &mut Func, cx: &mut Context) {
    let mut cfg = Cfg::new(func);
    blocks::remove_unreachable(func, &cfg);
    for _ in 0..MOST_ROUNDS {
        remove_constant_params(func, &cfg);
        let decided = Folder::new(func, &cfg, cx).walk();
        if decided {
            cfg = Cfg::new(func);
            blocks::remove_unreachable(func, &cfg);
        }
        // The walk has done all that follows from its decisions, except in loops.
        let mut again = remove_constant_params(func, &cfg);
        dead::run(func, &cfg);
        if blocks::thread(func, &cfg) {
            cfg = Cfg::new(func);
            blocks::remove_unreachable(func, &cfg);
            again |= cfg.order().iter().any(|&block| branches_to_one_place(func, block));
        }
        let joined = blocks::join(func, &cfg);
        if !again {
            break;
        }
        if joined {
            cfg = Cfg::new(func);
        }
    }
}

fn remove_constant_params(func: &mut Func, cfg: &Cfg) -> bool {
    let mut round = || {
        let blocks = cfg.order().iter().rev();
        blocks.filter(|&&block| blocks::remove_constant_params(func, cfg, block, cfg.preds(block))).count() > 0
    };
    (0..MOST_ROUNDS * 2).take_while(|_| round()).count() > 0
}

fn branches_to_one_place(func: &Func, block: Block) -> bool {
    let mut edges = func.edges(block);
    let (Some(a), Some(b)) = (edges.next(), edges.next()) else { return false };
    func.target(a) == func.target(b) && func.edge_args(a) == func.edge_args(b)
}

/// A pure operation, as far as value numbering cares.
#[derive(PartialEq, Eq, Hash)]
struct Expression(Op, Type, [Value; 3]);

/// The value that an expression was given, and where.
#[derive(Clone, Copy)]
struct Numbered {
    value: Value,
    block: Block,
    epoch: Epoch,
}

struct Folder<'a, 'cx> {
    func: &'a mut Func,
    cfg: &'a Cfg,
    cx: &'a Context<'cx>,
    block: Block,
    /// The instruction being simplified. New ones go before it.
    inst: Inst,
    nesting: u32,
    numbered: FxHashMap<Expression, Numbered>,
    /// The float mode at the current instruction.
    epoch: Epoch,
    facts: Facts,
}

impl<'a, 'cx> Folder<'a, 'cx> {
    fn new(func: &'a mut Func, cfg: &'a Cfg, cx: &'a Context<'cx>) -> Self {
        let (block, inst) = (func.entry(), Inst::reserved_value());
        let numbered = FxHashMap::with_capacity_and_hasher(func.clif.dfg.num_insts() / 4, Default::default());
        Self { func, cfg, cx, block, inst, nesting: 0, numbered, epoch: Epoch::Entry, facts: Facts::default() }
    }

    /// Says whether it decided a branch.
    fn walk(mut self) -> bool {
        // For each block that runs, the edges that it may take, as bits.
        let mut taken: SecondaryMap<Block, u8> = SecondaryMap::new();
        let mut decided = Vec::new();
        let epochs =
            if self.cx.sets_float_mode { float_mode::epochs(self.func, self.cfg) } else { SecondaryMap::new() };
        for (position, &block) in self.cfg.order().iter().enumerate() {
            let is_back = |edge: Edge| self.cfg.goes_back(self.func, edge);
            let may_take = |&edge: &Edge| is_back(edge) || taken[self.func.source(edge)] >> edge.index & 1 == 1;
            let edges: SmallVec<[Edge; 2]> = self.cfg.preds(block).iter().copied().filter(may_take).collect();
            if position > 0 && edges.iter().all(|&edge| self.cfg.dominates(block, self.func.source(edge))) {
                continue;
            }
            (self.block, self.epoch) = (block, epochs[block]);
            if !edges.iter().any(|&edge| is_back(edge)) {
                blocks::remove_constant_params(self.func, self.cfg, block, &edges);
                // A branch whose two edges are alike is taken whatever its condition is.
                if let [edge] = edges[..]
                    && taken[self.func.source(edge)] == BOTH
                {
                    self.learn_from(edge);
                }
            }
            let mut next = self.func.clif.layout.first_inst(block);
            while let Some(inst) = next {
                next = self.func.clif.layout.next_inst(inst);
                self.visit(inst);
            }
            taken[block] = match self.decide(block) {
                Some(edge) => {
                    decided.push(edge);
                    1 << edge.index
                }
                None => BOTH,
            };
        }
        decided.iter().for_each(|&edge| blocks::take_edge(self.func, edge));
        !decided.is_empty()
    }

    /// The only edge that a two-way branch can take, if there is one.
    fn decide(&mut self, block: Block) -> Option<Edge> {
        let branch = self.func.terminator(block);
        self.refine_edges(block);
        if self.func.op(branch) != Op::Brif {
            return None;
        }
        let condition = self.func.arg(branch, 0);
        match self.func.constant_of(condition) {
            Some(bits) => Some(Edge { branch, index: usize::from(bits == 0) }),
            None => branches_to_one_place(self.func, block).then_some(Edge { branch, index: 0 }),
        }
    }

    fn visit(&mut self, inst: Inst) {
        self.inst = inst;
        let op = self.func.op(inst);
        let mut args = self.func.args(inst);
        if !args.is_empty() {
            args.iter_mut().for_each(|arg| *arg = self.refine(*arg));
            self.func.set_args(inst, &args);
        }
        if !op.is_pure() {
            if self.cx.sets_float_mode && float_mode::may_change(op) {
                self.epoch = Epoch::After(inst);
            }
            return self.simplify_effect(op, &args);
        }
        let result = self.func.result(inst);
        let ty = self.func.ty(result);
        let value = self.simplify(op, ty, &args).or_else(|| self.number(op, ty, &args, Some(result)));
        if let Some(value) = value.filter(|&value| value != result) {
            self.func.replace(inst, &[value]);
        }
    }

    /// An earlier value for an expression. If there is none, `fresh` becomes its value.
    fn number(&mut self, op: Op, ty: Type, args: &[Value], fresh: Option<Value>) -> Option<Value> {
        let mut operands = [Value::reserved_value(); 3];
        operands.get_mut(..args.len())?.copy_from_slice(args);
        if op.class() == Class::Commutative && !ty.is_mask() && operands[0] > operands[1] {
            operands.swap(0, 1);
        }
        let entry = self.numbered.entry(Expression(op, ty, operands));
        if let Entry::Occupied(known) = &entry {
            let Numbered { value, block, epoch } = *known.get();
            let is_same_mode =
                epoch == self.epoch || !args.first().is_some_and(|&arg| float_mode::affects(op, self.func.ty(arg)));
            if is_same_mode && self.cfg.dominates(block, self.block) {
                return Some(value);
            }
        }
        if let Some(value) = fresh {
            entry.insert_entry(Numbered { value, block: self.block, epoch: self.epoch });
        }
        None
    }

    /// The simplest value for an operation, made if need be.
    fn build(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.nesting += 1;
        let simpler = (self.nesting < MOST_NESTING).then(|| self.simplify(op, ty, args)).flatten();
        self.nesting -= 1;
        let value = simpler.or_else(|| self.number(op, ty, args, None)).unwrap_or_else(|| {
            let value = self.func.before(self.inst).op(op, ty, args);
            self.number(op, ty, args, Some(value));
            value
        });
        self.refine(value)
    }

    fn simplify(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match op.class() {
            Class::Constant => return Some(self.canonical_constant(op, ty)),
            Class::CrossLane => return self.cross_lane(op, ty, args),
            _ => {}
        }
        if op != op.wrapping() && self.cx.stage > Stage::Wide {
            return Some(self.build(op.wrapping(), ty, args));
        }
        if let Some(value) = self.evaluate(op, ty, args).or_else(|| self.compute_once(op, ty, args)) {
            return Some(value);
        }
        if op.class() == Class::Commutative && self.is_constant(args[0]) && !self.is_constant(args[1]) {
            let mut swapped = Values::from_slice(args);
            swapped.swap(0, 1);
            return Some(self.build(op, ty, &swapped));
        }
        match op {
            Op::And | Op::Or | Op::Xor | Op::Not | Op::AndNot => self.bitwise(op, ty, args),
            Op::Select => self.select(ty, args[0], args[1], args[2]),
            Op::BitSelect => self.bit_select(ty, args[0], args[1], args[2]),
            Op::Icmp(cc) => self.compare(cc, ty, args[0], args[1]),
            _ if self.ty(args[0]).has_float_lanes() => self.float(op, ty, args),
            _ if op.class() == Class::Convert => self.convert(op, ty, args),
            _ => self.integer(op, ty, args),
        }
    }

    fn canonical_constant(&mut self, op: Op, ty: Type) -> Value {
        let value = self.func.intern(op, ty);
        match op {
            Op::Vconst(_) => {
                let lanes = self.func.constant_lanes(value).unwrap_or_default();
                self.func.constant_vector(ty, &lanes)
            }
            _ => value,
        }
    }

    /// A lane-wise operation on constants.
    fn evaluate(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        // An approximation's result is the machine's, and so is the rounding of an unfused `Fma`.
        let machines_own = matches!(op, Op::Rcp | Op::Rsqrt) || op == Op::Fma && !self.cx.machine.fma;
        if machines_own || !args.iter().all(|&arg| self.is_constant(arg)) {
            return None;
        }
        let operand = self.ty(args[0]);
        let scalar_count = op.is_shift() && !self.ty(args[1]).is_vector();
        // A host may flush denormals, so what is done with one is left for run time.
        let mut needs_float_mode = false;
        let mut apply = |mut lane: SmallVec<[u64; 3]>| {
            if scalar_count {
                lane[1] %= u64::from(ty.lane_bits());
            }
            let result = semantics::lane(op, ty, operand, &lane)?;
            needs_float_mode |= float_mode::affects_lane(op, (operand, &lane), (ty, result));
            Some(result)
        };
        let packs = op.class() == Class::Convert && args.len() == 2;
        if !packs && let Some(lane) = args.iter().map(|&arg| self.constant(arg)).collect() {
            let bits = apply(lane)?;
            return (!needs_float_mode).then(|| self.func.constant(ty, bits));
        }
        let mut columns: Vec<Vec<u64>> =
            args.iter().map(|&arg| self.func.constant_lanes(arg)).collect::<Option<_>>()?;
        if packs {
            columns = vec![columns.concat()];
        }
        let row = |lane: usize| columns.iter().map(|column| column[lane % column.len()]).collect();
        let lanes: Vec<u64> = (0..ty.lane_count() as usize).map(|lane| apply(row(lane)).unwrap_or(0)).collect();
        if needs_float_mode { None } else { self.vector_constant(ty, &lanes) }
    }

    /// An operation on splats is the splat of a scalar operation.
    fn compute_once(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        if !ty.is_vector() || self.cx.stage == Stage::Split {
            return None;
        }
        let scalar_of = |arg: Value| match self.ty(arg).is_vector() {
            true => self.func.matches(arg, Op::Splat).map(|[scalar]| scalar),
            false => Some(arg),
        };
        let scalars: Values = args.iter().map(|&arg| scalar_of(arg)).collect::<Option<_>>()?;
        let same_as_scalar = match op {
            _ if op.is_division() => self.func.signed_constant_of(args[1]).is_some_and(|divisor| divisor > 0),
            Op::Shl | Op::ShrU | Op::ShrS => !self.ty(args[1]).is_vector(),
            Op::Icmp(_) | Op::Fcmp(_) => ty.is_mask(),
            // A fused multiplication takes a negated vector for nothing.
            Op::FNeg => false,
            Op::AddSatS | Op::AddSatU | Op::SubSatS | Op::SubSatU | Op::AvgU | Op::BitSelect => false,
            Op::And | Op::Or | Op::Xor | Op::Not | Op::AndNot => !ty.has_float_lanes(),
            _ => true,
        };
        if !same_as_scalar {
            return None;
        }
        let scalar = match op {
            Op::Not if ty.is_mask() => self.with_constant(Op::Xor, scalars[0], 1),
            _ if ty.is_mask() => self.build(op, I8, &scalars),
            _ => self.build(op, ty.lane_type(), &scalars),
        };
        Some(self.build(Op::Splat, ty, &[scalar]))
    }

    fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    fn constant(&self, value: Value) -> Option<u64> {
        self.func.constant_of(value)
    }

    fn is_constant(&self, value: Value) -> bool {
        let Some(inst) = self.func.def(value) else { return false };
        match self.func.op(inst) {
            Op::Const(_) | Op::Vconst(_) => true,
            Op::Splat | Op::MaskFromBits => self.is_constant(self.func.arg(inst, 0)),
            _ => false,
        }
    }

    fn vector_constant(&mut self, ty: Type, lanes: &[u64]) -> Option<Value> {
        (!ty.is_mask() || lanes.len() <= 64).then(|| self.func.constant_vector(ty, lanes))
    }

    fn unary(&mut self, op: Op, a: Value) -> Value {
        self.build(op, self.ty(a), &[a])
    }

    fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.build(op, self.ty(a), &[a, b])
    }

    /// [`Self::binary`] with a constant on the right. A shift's count is a scalar.
    fn with_constant(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let ty = if op.is_shift() { I64 } else { self.ty(a) };
        let b = self.func.constant(ty, bits);
        self.binary(op, a, b)
    }

    /// The first operand of `value` and its constant second one, if `op` gives it so.
    fn constant_operand(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let [a, b] = self.func.matches(value, op)?;
        Some((a, self.constant(b)?))
    }

    /// Whether a rule may introduce operations that the machine might lack.
    fn is_wide(&self) -> bool {
        self.cx.stage < Stage::Split
    }
}
