//! Each load and store as an offset into its object: a sum of terms and constants, in 64 bits.
//!
//! The terms are found while the kernel's promises still stand, so `a[2 * i + 1]` is a strided access. Its address is
//! then built from those terms. If the index overflows, the access is therefore at the index's true value.

use super::calls::Run;
use super::objects::{Object, Objects};
use crate::analysis::lanes::{Addressing, LaneAnalysis, Reading, Term, TermList};
use crate::ir::types::I64;
use crate::ir::{Access, Block, Builder, Cfg, Fault, Func, Inst, Loops, Mem, Module, Op, Type, TypeExt, Value, Values};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Constants below this can be added to one another, and to a length, without wrapping.
pub(super) const NEAR: u64 = 1 << 40;
/// How many earlier sites one is compared with, to share a check.
const WINDOW: usize = 64;

/// In each lane that is on, the `bytes` from `terms + offset + lanes[lane]` on, counted from the first object's start.
pub(super) struct Site {
    pub(super) inst: Inst,
    pub(super) block: Block,
    pub(super) objects: Vec<Object>,
    /// Those of outer loops first.
    pub(super) uniform: TermList,
    pub(super) varying: TermList,
    pub(super) offset: i64,
    /// Empty if all lanes have 0.
    pub(super) lanes: Vec<i64>,
    pub(super) bytes: i64,
    pub(super) mask: Option<Value>,
    /// A condition under which it is known to be in bounds.
    pub(super) exemption: Option<Value>,
}

/// Makes one of the loads that a block repeats, so that `a[key[i]]` and `a[key[i] + 1]` have the same terms.
pub(super) fn share_loads(func: &mut Func) {
    for block in func.blocks().collect::<Vec<_>>() {
        let mut known: FxHashMap<(Op, Type, Values), Value> = FxHashMap::default();
        for inst in func.insts(block).collect::<Vec<_>>() {
            let op = func.op(inst);
            if op.is_read() {
                let loaded = func.result(inst);
                let first = *known.entry((op, func.ty(loaded), func.args(inst))).or_insert(loaded);
                if first != loaded {
                    func.replace(inst, &[first]);
                }
            } else if !op.is_pure() {
                known.clear();
            }
        }
    }
}

pub(super) fn locate_runs(
    func: &mut Func,
    cfg: &Cfg,
    module: &mut Module,
    objects: &mut Objects,
    runs: Vec<Run>,
) -> Result<Vec<(Run, Vec<Object>)>, Fault> {
    let mut located = Vec::new();
    for run in runs {
        let behind = objects.behind(func, cfg, module, (run.inst, run.is_write), &[run.address])?;
        located.push((run, behind));
    }
    Ok(located)
}

pub(super) fn find(
    func: &mut Func,
    cfg: &Cfg,
    loops: &Rc<Loops>,
    module: &mut Module,
    objects: &mut Objects,
    addressing: Addressing,
) -> Result<Vec<Site>, Fault> {
    let mut analysis = LaneAnalysis::new(loops.clone(), addressing);
    let mut sites = Vec::new();
    for access in func.all_accesses().into_iter().filter(|access| !matches!(access.op, Op::CompressStore(_))) {
        let behind = objects.behind(func, cfg, module, (access.inst, access.is_write()), &[access.pointer(func)])?;
        let mut site = Site::new(func, &mut analysis, &access, behind);
        site.uniform.sort_by_key(|term| loops.depth(func.def_block(term.value)));
        sites.push(site);
    }
    Ok(sites)
}

/// Neighbours in one block, such as the fields of a struct, share one check. They then stay together, and can coalesce.
pub(super) fn merge(sites: Vec<Site>) -> Vec<Site> {
    let mut merged: Vec<Site> = Vec::new();
    for site in sites {
        match merged.iter_mut().rev().take(WINDOW).find(|earlier| earlier.is_neighbour_of(&site)) {
            Some(earlier) => {
                let (start, end) = (site.offset.min(earlier.offset), site.end().max(earlier.end()));
                (earlier.offset, earlier.bytes) = (start, end - start);
            }
            None => merged.push(site),
        }
    }
    merged
}

/// The sum of some terms and a value, in the type of that.
pub(super) fn add_terms(b: &mut Builder, mut sum: Value, terms: &[Term]) -> Value {
    for term in terms {
        let value = b.resize(term.reading.extension(), I64, term.value);
        let scaled = b.with_constant(Op::Mul, value, term.factor as u64);
        sum = b.binary(Op::Add, sum, scaled);
    }
    sum
}

impl Site {
    fn new(func: &Func, analysis: &mut LaneAnalysis, access: &Access, objects: Vec<Object>) -> Self {
        let mut address = analysis.address(func, access).exact();
        let varying_terms = address.terms.exact.iter().filter(|term| term.is_varying(func)).count();
        if varying_terms + usize::from(!address.lanes.is_empty()) > 1 {
            address = analysis.address_as_written(func, access);
        }
        let (varying, mut uniform): (TermList, TermList) =
            address.terms.exact.iter().copied().partition(|term| term.is_varying(func));
        match uniform.iter().position(|term| term.value == objects[0].start && term.factor == 1) {
            Some(position) => _ = uniform.remove(position),
            None => uniform.push(Term { value: objects[0].start, reading: Reading::Signed, factor: -1 }),
        }
        let (ty, mut lanes, mut bytes) = (func.ty(access.data), address.lanes, access.size(func));
        if matches!(access.op, Op::MaskedLoad(_) | Op::MaskedStore(_)) {
            bytes = ty.lane_bytes().into();
            lanes = (0..ty.lane_count()).map(|lane| i64::from(lane) * bytes).collect();
        }
        let (inst, offset, mask) = (access.inst, address.offset, access.mask);
        let block = func.block_of(inst).expect("an access is in a block");
        Self { inst, block, objects, uniform, varying, offset, lanes, bytes, mask, exemption: None }
    }

    fn end(&self) -> i64 {
        self.offset + self.bytes
    }

    fn is_neighbour_of(&self, other: &Self) -> bool {
        let are_near = [self, other].iter().all(|site| site.offset.unsigned_abs() < NEAR);
        let run_together = self.block == other.block && self.mask == other.mask && self.lanes == other.lanes;
        let have_same_terms = self.uniform == other.uniform && self.varying == other.varying;
        are_near && run_together && have_same_terms && self.objects.len() == 1 && self.objects == other.objects
    }

    /// What the lowest lane adds, and the bytes from there to the end of the highest. Gives `None` if those could wrap.
    pub(super) fn extent(&self) -> Option<(i64, i64)> {
        let (low, high) = (self.lanes.iter().min().unwrap_or(&0), self.lanes.iter().max().unwrap_or(&0));
        (low.unsigned_abs() < NEAR && high.unsigned_abs() < NEAR).then(|| (*low, high - low + self.bytes))
    }

    /// The part of the offset that all lanes have, with `more` added.
    pub(super) fn uniform_part(&self, b: &mut Builder, more: i64) -> Value {
        let zero = b.constant(I64, 0);
        let sum = add_terms(b, zero, &self.uniform);
        b.with_constant(Op::Add, sum, self.offset.wrapping_add(more) as u64)
    }

    /// The rest, as lanes of the type `ty`.
    pub(super) fn varying_part(&self, b: &mut Builder, ty: Type) -> Value {
        let lanes: Vec<u64> =
            (0..ty.lane_count() as usize).map(|lane| *self.lanes.get(lane).unwrap_or(&0) as u64).collect();
        let constants = b.func.constant_vector(ty, &lanes);
        add_terms(b, constants, &self.varying)
    }

    /// Gives the access the address that will be checked.
    pub(super) fn rebuild(&self, func: &mut Func, readonly: bool) {
        let mut op = func.op(self.inst);
        op.mem_mut().expect("a site is an access").readonly = readonly;
        func.set_op(self.inst, op);
        let access = func.access(self.inst).expect("a site is an access");
        let mut b = func.before(self.inst);
        let offset = self.uniform_part(&mut b, 0);
        let base = b.binary(if self.objects.len() == 1 { Op::PtrAdd } else { Op::Add }, self.objects[0].start, offset);
        let (Some(_), Some(mask)) = (access.index, access.mask) else { return func.move_access(&access, base, 0) };
        let wide = I64.lanes(b.ty(mask).lane_count());
        let (index, mem) = (self.varying_part(&mut b, wide), Mem { offset: 0, ..access.mem });
        if access.is_write() {
            func.set_op(self.inst, Op::Scatter(mem, 1));
            func.set_args(self.inst, &[access.data, base, index, mask]);
        } else {
            func.set_op(self.inst, Op::Gather(mem, 1));
            func.set_args(self.inst, &[base, index, mask]);
        }
    }

    /// Whether the ranges of its terms keep it inside a slot or a variable, as a byte does in a table of 256.
    pub(super) fn is_always_inside(&self, func: &Func) -> bool {
        let ([object], Some((lowest, bytes))) = (&self.objects[..], self.extent()) else { return false };
        let Some(size) = func.constant_of(object.bytes) else { return false };
        let mut low = i128::from(self.offset) + i128::from(lowest);
        let mut high = low + i128::from(bytes);
        for term in self.uniform.iter().chain(&self.varying) {
            let (least, greatest) = term.range(func);
            (low, high) = (low.saturating_add(least), high.saturating_add(greatest));
        }
        low >= 0 && high <= size.into()
    }
}
