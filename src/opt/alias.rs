//! What an address is derived from, and so which accesses cannot touch the same bytes.

use super::settles;
use crate::ir::types::I64;
use crate::ir::{Cfg, Class, Func, Inst, Module, Op, StackSlot, Symbol, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Root {
    /// A loop's parameter that has not been reached yet.
    #[default]
    Pending,
    Slot(StackSlot),
    Global(Symbol),
    /// A parameter that `Distinct` lists.
    Param(Value),
    Unknown,
}

pub(crate) struct Aliases<'a> {
    module: &'a Module,
    roots: SecondaryMap<Value, Root>,
    /// The slots whose address goes somewhere that roots do not follow.
    escaped: EntitySet<StackSlot>,
}

impl<'a> Aliases<'a> {
    pub(crate) fn new(func: &Func, cfg: &Cfg, module: &'a Module) -> Self {
        let mut this = Self { module, roots: SecondaryMap::new(), escaped: EntitySet::new() };
        let entry = func.entry();
        func.params(entry).iter().for_each(|&param| this.roots[param] = Root::Unknown);
        for inst in func.insts(entry).filter(|&inst| func.op(inst) == Op::Distinct) {
            let params = func.args(inst).into_iter().filter(|param| func.params(entry).contains(param));
            params.for_each(|param| this.roots[param] = Root::Param(param));
        }
        if !settles(|| this.propagate(func, cfg)) {
            let params = cfg.order()[1..].iter().flat_map(|&block| func.params(block));
            params.for_each(|&param| this.roots[param] = Root::Unknown);
            this.propagate(func, cfg);
        }
        if !func.clif.sized_stack_slots.is_empty() {
            this.find_escapes(func, cfg);
        }
        this
    }

    /// Says whether a loop's parameter lost its root, so that another round is needed.
    fn propagate(&mut self, func: &Func, cfg: &Cfg) -> bool {
        let mut changed = false;
        for &block in cfg.order() {
            for inst in func.insts(block) {
                for &result in func.results(inst).iter().filter(|&&result| func.ty(result).lane_type() == I64) {
                    let root = self.derive(func, inst);
                    self.lower(result, root);
                }
            }
            for edge in func.edges(block) {
                let target = func.target(edge);
                for (arg, &param) in func.edge_args(edge).into_iter().zip(func.params(target)) {
                    changed |= func.ty(param).lane_type() == I64
                        && self.lower(param, self.roots[arg])
                        && cfg.goes_back(func, edge);
                }
            }
        }
        changed
    }

    fn lower(&mut self, value: Value, root: Root) -> bool {
        let old = self.roots[value];
        self.roots[value] = if old == Root::Pending || old == root { root } else { Root::Unknown };
        self.roots[value] != old
    }

    fn derive(&self, func: &Func, inst: Inst) -> Root {
        let root = |index: usize| self.roots[func.arg(inst, index)];
        match func.op(inst).wrapping() {
            Op::StackAddr(slot) => Root::Slot(slot),
            Op::SymbolAddr(symbol) => Root::Global(symbol),
            Op::Splat => root(0),
            Op::Add if root(0) == Root::Unknown => root(1),
            Op::Add if root(1) == Root::Unknown => root(0),
            // Less another pointer, it is a distance, which may be added to anything.
            Op::Sub if is_offset(func, func.arg(inst, 1)) => root(0),
            Op::Select if root(1) == root(2) => root(1),
            _ => Root::Unknown,
        }
    }

    fn find_escapes(&mut self, func: &Func, cfg: &Cfg) {
        for &block in cfg.order() {
            for inst in func.insts(block) {
                let op = func.op(inst);
                for (index, arg) in func.args(inst).into_iter().enumerate() {
                    let root @ Root::Slot(slot) = self.roots[arg] else { continue };
                    let is_followed = match op.address_operand() {
                        Some(at) => {
                            index >= at
                                && (index == at || op.mask_operand() == Some(at + 2))
                                && self.root(func, inst) == root
                        }
                        None if op.is_pure() => matches!(op, Op::Icmp(_)) || self.roots[func.result(inst)] == root,
                        None => matches!(op, Op::Prefetch(_)),
                    };
                    if !is_followed {
                        self.escaped.insert(slot);
                    }
                }
            }
            for edge in func.edges(block) {
                for (arg, &param) in func.edge_args(edge).into_iter().zip(func.params(func.target(edge))) {
                    if let root @ Root::Slot(slot) = self.roots[arg]
                        && self.roots[param] != root
                    {
                        self.escaped.insert(slot);
                    }
                }
            }
        }
    }

    /// The root of a read or a write. Anything else has none.
    pub(crate) fn root(&self, func: &Func, access: Inst) -> Root {
        let op = func.op(access);
        let Some(at) = op.address_operand() else { return Root::Unknown };
        match (self.roots[func.arg(access, at)], op) {
            (Root::Unknown, Op::Gather(_, 1) | Op::Scatter(_, 1)) => self.roots[func.arg(access, at + 1)],
            (root, _) => root,
        }
    }

    /// Whether only this function's own accesses with this root can reach its bytes.
    pub(crate) fn is_private(&self, root: Root) -> bool {
        matches!(root, Root::Slot(slot) if !self.escaped.contains(slot))
    }

    /// Whether nothing may write what a read reads.
    pub(crate) fn is_constant(&self, func: &Func, read: Inst) -> bool {
        func.op(read).mem().is_some_and(|mem| mem.readonly)
            || matches!(self.root(func, read), Root::Global(symbol) if self.module.is_constant(symbol))
    }

    /// Whether accesses with these roots can meet. For two distinct parameters the answer is no, which
    /// a caller may use only to move a load earlier or a store later: `f(a, a)` must still work.
    pub(crate) fn may_meet(&self, a: Root, b: Root) -> bool {
        match (a, b) {
            _ if a == b => true,
            _ if self.is_private(a) || self.is_private(b) => false,
            (Root::Unknown | Root::Pending, _) | (_, Root::Unknown | Root::Pending) => true,
            (Root::Param(_), Root::Global(_)) | (Root::Global(_), Root::Param(_)) => true,
            _ => false,
        }
    }
}

/// Whether a value is plainly a number, and no address.
fn is_offset(func: &Func, value: Value) -> bool {
    let value = func.matches(value, Op::Splat).map_or(value, |[scalar]| scalar);
    matches!(func.op_of(value).wrapping(), Op::Const(_) | Op::Vconst(_) | Op::Mul | Op::Shl | Op::ExtS | Op::ExtU)
}

/// Whether an instruction may write memory.
pub(crate) fn writes(op: Op) -> bool {
    matches!(op.class(), Class::Write | Class::Barrier)
}

/// For an access at a scalar address: that address's value, and the bytes from it that it may touch.
pub(crate) fn extent(func: &Func, access: Inst) -> Option<(Value, std::ops::Range<i64>)> {
    let op = func.op(access);
    let (start, at) = (i64::from(op.mem()?.offset), op.address_operand()?);
    let bytes = match op {
        Op::Gather(..) | Op::Scatter(..) => return None,
        Op::LoadPart(_, bytes) | Op::StorePart(_, bytes) => bytes.into(),
        _ => func.ty(data(func, access)).bytes(),
    };
    Some((func.arg(access, at), start..start + i64::from(bytes)))
}

/// The value that an access loads or stores.
pub(crate) fn data(func: &Func, access: Inst) -> Value {
    if func.op(access).is_read() { func.result(access) } else { func.arg(access, 0) }
}
