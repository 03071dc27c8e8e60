//! Rewrites a legal function as ordinary CLIF, in a new function that Cranelift can compile.
//!
//! One forward walk gives each operation its instructions, in the shapes that Cranelift's rules look for. An operation
//! may look through its operands and do their work again in a better way, as Cranelift emits nothing for a value
//! that is not used:
//!
//! ```text
//! v1 = shuffle v0, v0, [2 3 _ _]           v1 = shuffle v0, v0, ...      dead now
//! v2 = sextend.i64x2 v1              =>    v2 = swiden_high v0
//! ```
//!
//! Each value fits one register, and a mask is a vector whose lanes are 0 or -1.
//!
//! | File | Translates |
//! | --- | --- |
//! | [`constants`] | Constants and addresses, which it keeps out of loops |
//! | [`frame`] | Stack slots and canaries |
//! | [`lanewise`] | Arithmetic, with the help of [`integers`] and [`products`] |
//! | [`masks`] | Comparisons of lanes, blends, and tests of masks |
//! | [`convert`] | Conversions between lane types |
//! | [`lanes`] | Splats, extractions and insertions, with the help of [`shuffle`] |
//! | [`memory`] | Loads and stores, with the help of [`rows`] |
//! | [`calls`] | Calls, returns, and other effects |
//!
//! All of them make their instructions through [`build`].

mod build;
mod calls;
mod constants;
mod convert;
mod frame;
mod integers;
mod lanes;
mod lanewise;
mod masks;
mod memory;
mod products;
mod rows;
mod shuffle;

use super::{Named, neon};
use crate::ir::{
    Block, Cfg, Class, Edge, Fault, Func, Inst, Loops, Module, Node, Op, SourceLoc, StackSlot, Type, TypeExt, Value,
    Values,
};
use crate::isa::debug::shown_values;
use crate::isa::{Features, Options, Target};
use constants::Constant;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    BlockArg, BlockCall, Function, InstBuilder, JumpTableData, Opcode, RelSourceLoc, TrapCode, UserExternalNameRef,
    ValueLabel, ValueLabelAssignments, ValueLabelStart,
};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use frame::Frame;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A value of the new function. A plain [`Value`] is one of the old function's.
type New = cranelift_codegen::ir::Value;

/// There are no instructions for an operation at its type, so `legalize` should have rewritten it.
struct NotLegal;

type Translated<T> = Result<T, NotLegal>;

const TRAP: TrapCode = TrapCode::unwrap_user(1);

/// What is needed of the translation once Cranelift has compiled it.
#[derive(Default)]
pub(super) struct Notes {
    pub(super) names: PrimaryMap<UserExternalNameRef, Named>,
    /// A source location in the new function is an index into these.
    pub(super) marks: Vec<Mark>,
    /// Each slot of the old function that is used, with the new one, and the alignment that its address is rounded up to.
    pub(super) slots: Vec<(StackSlot, StackSlot, Option<u32>)>,
}

pub(super) struct Mark {
    /// The true location, if a description has been asked for.
    pub(super) loc: SourceLoc,
    /// Of the old function.
    pub(super) block: Block,
    /// What the instruction with this mark stands in for.
    pub(super) replacement: Option<neon::Instruction>,
}

struct Translator<'a> {
    func: &'a Func,
    module: &'a Module,
    target: &'a Target,
    options: &'a Options,
    cfg: Cfg,
    loops: Loops,

    /// At the end of the current block of the new function.
    cursor: FuncCursor<'a>,
    notes: Notes,
    name_refs: FxHashMap<Named, UserExternalNameRef>,
    frame: Frame,
    blocks: SecondaryMap<Block, PackedOption<Block>>,
    values: SecondaryMap<Value, PackedOption<New>>,
    /// Each constant, by the old block that it has been made in.
    constants: FxHashMap<(Block, Constant), New>,
    /// The casts and extensions of the current block, so that none is made twice.
    reusable: FxHashMap<(Opcode, Type, New), New>,
    /// The addresses of the current block that have had a large offset added, by the old address and that offset.
    far_bases: FxHashMap<(Value, i32), New>,
    rows: rows::Rows,
    /// The rows that have been loaded, by the load of their first lane.
    loaded_rows: FxHashMap<Inst, New>,
    use_counts: SecondaryMap<Value, u32>,
    /// The uses of each value by the current instruction and those after it.
    uses_left: SecondaryMap<Value, u32>,

    // The current block of the old function, and the place in the source of the current operation.
    block: Block,
    loc: SourceLoc,
}

pub(super) fn run(
    func: &Func,
    module: &Module,
    target: &Target,
    options: &Options,
) -> Result<(Function, Notes), Fault> {
    let mut use_counts = SecondaryMap::<Value, u32>::new();
    for value in func.each_inst().flat_map(|inst| func.uses(inst)) {
        use_counts[value] += 1;
    }
    let (cfg, mut clif) = (Cfg::new(func), Function::new());
    // Cranelift counts source locations from the first that it is given, and drops them all if that is the default one.
    clif.params.ensure_base_srcloc(SourceLoc::new(0));
    let mut translator = Translator {
        func,
        module,
        target,
        options,
        loops: Loops::new(func, &cfg),
        cfg,
        cursor: FuncCursor::new(&mut clif),
        notes: Notes::default(),
        name_refs: FxHashMap::default(),
        frame: Frame::default(),
        blocks: SecondaryMap::new(),
        values: SecondaryMap::with_capacity(func.number_limit()),
        constants: FxHashMap::default(),
        reusable: FxHashMap::default(),
        far_bases: FxHashMap::default(),
        rows: rows::find(func, &use_counts),
        loaded_rows: FxHashMap::default(),
        uses_left: use_counts.clone(),
        use_counts,
        block: func.entry(),
        loc: SourceLoc::default(),
    };
    translator.function()?;
    translator.label_values();
    let notes = translator.notes;
    Ok((clif, notes))
}

impl Translator<'_> {
    fn is_neon(&self) -> bool {
        self.target.features.has(Features::NEON)
    }

    fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    fn new_block(&self, block: Block) -> Block {
        self.blocks[block].expect("a block that an edge leads to is reached")
    }

    fn is_local(&self, value: Value) -> bool {
        self.func.def_block(value) == self.block
    }

    /// Whether the current instruction is likely to be the last that needs a value, so that it may take its register.
    fn dies_here(&self, value: Value) -> bool {
        let is_of_this_trip = self.loops.innermost(self.func.def_block(value)) == self.loops.innermost(self.block);
        self.uses_left[value] == 1 && is_of_this_trip && !self.func.is_constant(value)
    }

    /// The new value for an old one.
    fn get(&mut self, value: Value) -> New {
        let Some(new) = self.values[value].expand() else { return self.constant_for(value) };
        // Cranelift would do these again at each use, even inside a loop that they have been hoisted out of, or in
        // another float mode.
        let is_absorbed = matches!(self.func.op_of(value), Op::Add | Op::Mul | Op::Icmp(_) | Op::Fcmp(_));
        if is_absorbed && !self.ty(value).is_vector() && !self.is_local(value) { self.opaque(new) } else { new }
    }

    fn get_all(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn function(&mut self) -> Result<(), Fault> {
        let func = self.func;
        let params: Vec<Type> = func.params(func.entry()).iter().map(|&param| func.ty(param)).collect();
        self.cursor.func.signature = self.signature(func.conv(), &params, &func.result_types());
        let order: Vec<Block> = func.blocks().filter(|&block| self.cfg.reaches(block)).collect();
        for &block in &order {
            let new = self.add_block(func.is_cold(block) && block != func.entry());
            self.blocks[block] = new.into();
            for &param in func.params(block) {
                self.values[param] = self.cursor.func.dfg.append_block_param(new, func.ty(param)).into();
            }
        }
        self.cursor.goto_bottom(self.new_block(func.entry()));
        self.lay_out_frame();
        for block in order {
            self.block = block;
            self.reusable.clear();
            self.far_bases.clear();
            self.cursor.goto_bottom(self.new_block(block));
            for inst in func.insts(block) {
                self.instruction(inst)?;
            }
        }
        Ok(())
    }

    /// Asks Cranelift where it keeps the values that a debugger may show. A value's label is its old number.
    fn label_values(&mut self) {
        for value in shown_values(self.func).iter() {
            let Some(new) = self.values[value].expand() else { continue };
            let start = ValueLabelStart { from: RelSourceLoc::default(), label: ValueLabel::from_u32(value.as_u32()) };
            let labels = self.cursor.func.dfg.values_labels.get_or_insert_default();
            if let ValueLabelAssignments::Starts(starts) =
                labels.entry(new).or_insert(ValueLabelAssignments::Starts(Vec::new()))
            {
                starts.push(start);
            }
        }
    }

    fn add_block(&mut self, is_cold: bool) -> Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    fn instruction(&mut self, inst: Inst) -> Result<(), Fault> {
        let (op, args) = (self.func.op(inst), self.func.args(inst));
        // The allocator's moves for a jump come before it, and may overwrite what a debugger would show there.
        self.move_to_place(if op == Op::Jump { SourceLoc::default() } else { self.func.loc(inst) });
        // An operation goes by the type of its result, or else by that of what it stores.
        let typed_value = self.func.results(inst).first().or(args.first());
        let ty = typed_value.map_or(crate::ir::types::I64, |&value| self.ty(value));
        let fits_register = !ty.is_mask() && (!ty.is_vector() || ty.bits() == 128);
        if !fits_register || self.operation(inst, op, ty, &args).is_err() {
            let message = format!("{} has no `{}` for `{ty}`", self.target, op.name());
            // Only text can ask for this where there is no instruction for it.
            let message = if op == Op::Random { message } else { format!("internal error: {message}") };
            return Err(Fault { loc: self.func.loc(inst), message });
        }
        for value in self.func.uses(inst) {
            self.uses_left[value] -= 1;
        }
        Ok(())
    }

    /// Adds an operation's instructions, and gives its results their new values.
    fn operation(&mut self, inst: Inst, op: Op, ty: Type, args: &[Value]) -> Translated<()> {
        let node = Node::new(op, args);
        let new = match op.class() {
            Class::Terminator => return self.terminator(inst, node),
            Class::Write => return self.write(node),
            Class::Barrier | Class::Pinned => return self.effect(inst, ty),
            // A constant is made where it is first needed.
            Class::Constant => return Ok(()),
            Class::CrossLane if self.func.is_constant(self.func.result(inst)) => return Ok(()),
            Class::CrossLane => self.cross_lane(node, ty)?,
            Class::Read => self.read(inst, ty)?,
            Class::Convert => self.convert(op, ty, args)?,
            Class::Lanewise | Class::Commutative => self.lanewise(op.wrapping(), ty, args)?,
        };
        self.values[self.func.result(inst)] = new.into();
        Ok(())
    }

    fn terminator(&mut self, branch: Inst, node: Node) -> Translated<()> {
        if self.func.op(branch) == Op::Return {
            self.leave(&self.func.args(branch));
            return Ok(());
        }
        let edges: SmallVec<[_; 2]> = self.func.edges(self.block).map(|edge| self.edge(edge)).collect();
        match (node, &edges[..]) {
            (Node::Jump {}, [(target, args)]) => self.cursor.ins().jump(*target, args),
            (Node::Brif { condition }, [(taken, taken_args), (other, other_args)]) => {
                let condition = self.get(condition);
                self.cursor.ins().brif(condition, *taken, taken_args, *other, other_args)
            }
            (Node::JumpTable { index }, [first, ..]) => {
                let index = self.get(index);
                let pool = &mut self.cursor.func.dfg.value_lists;
                let mut call = |(target, args): &(Block, EdgeArgs)| BlockCall::new(*target, args.iter().copied(), pool);
                // The default edge is never taken.
                let (default, calls): (_, Vec<_>) = (call(first), edges.iter().map(call).collect());
                let table = self.cursor.func.create_jump_table(JumpTableData::new(default, &calls));
                self.cursor.ins().br_table(index, table)
            }
            (Node::Trap {}, _) => self.cursor.ins().trap(TRAP),
            _ => return Err(NotLegal),
        };
        Ok(())
    }

    /// An edge's new target and arguments.
    fn edge(&mut self, edge: Edge) -> (Block, EdgeArgs) {
        let args = self.get_all(&self.func.edge_args(edge));
        (self.new_block(self.func.target(edge)), args.into_iter().map(BlockArg::Value).collect())
    }
}

type EdgeArgs = SmallVec<[BlockArg; 4]>;
