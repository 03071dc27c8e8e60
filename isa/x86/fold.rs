//! Deletes the instructions that nothing reads, and folds an instruction that has one reader into that reader.
//!
//! ```text
//! a = movups [p]; b = addps c, a           =>  b = addps c, [p]
//! a = vextractf128 b; movups [p], a        =>  vextractf128 [p], b
//! a = addps b, c; d = blendm old, a {k}    =>  d = addps b, c {k}, keeping old
//! a = cmpps b, c; d = kand a, k            =>  d = cmpps b, c {k}
//! a = pand b, c; d = pxor a, e             =>  d = pternlog b, c, e
//! a = pmaddwd b, c; d = paddd a, e         =>  d = vpdpwssd b, c, adding to e
//! ```
//!
//! The last needs VNNI, and the three before it AVX-512. Folding moves the first instruction down to the second, so both must be in one block,
//! and a load never moves past anything that may write memory.

use super::body::{Body, Constant};
use super::inst::{Inst, Role};
use super::opcodes::Form;
use super::opcodes::Opcode::*;
use super::registers::{ByClass, MASK, NONE, Reg};
use crate::isa::Features;
use smallvec::SmallVec;

/// Gives the number of uses of each register.
pub(super) fn run(body: &mut Body, features: Features) -> Vec<u32> {
    let use_counts = delete_dead(body);
    let mut folder = Folder {
        has_avx: features.has(Features::AVX),
        has_avx512: features.has(Features::AVX512),
        has_dot_products: features.has_dot_products(),
        running_sums: Vec::new(),
        use_counts,
        definitions: vec![0; body.regs.len()],
        output: Vec::new(),
        after_last_effect: 0,
    };
    for number in 0..body.blocks.len() {
        let mut insts = std::mem::take(&mut body.blocks[number].insts);
        folder.running_sums.clone_from(&body.blocks[number].params);
        for inst in insts.drain(..) {
            folder.add(body, inst);
        }
        insts.extend(folder.output.drain(..).flatten());
        folder.after_last_effect = 0;
        body.blocks[number].insts = insts;
    }
    folder.use_counts
}

/// Walks the function backward, which meets every use of a register before its definition. Gives the number of uses
/// of each register.
fn delete_dead(body: &mut Body) -> Vec<u32> {
    let undefined = ByClass::from_fn(|class| body.new_reg(class, 8, Some(Constant::Undefined)));
    let mut use_counts = vec![0; body.regs.len()];
    for number in (0..body.blocks.len()).rev() {
        // A parameter that nothing reads needs no argument. Of a loop's header, that is not known yet.
        let mut args = std::mem::take(&mut body.blocks[number].args);
        if let Some(&successor) = body.blocks[number].successors.first()
            && successor > number
        {
            for (arg, param) in args.iter_mut().zip(&body.blocks[successor].params) {
                if use_counts[param.vreg()] == 0 {
                    *arg = undefined[arg.class()];
                }
            }
        }
        for arg in &args {
            use_counts[arg.vreg()] += 1;
        }
        body.blocks[number].args = args;

        let mut insts = std::mem::take(&mut body.blocks[number].insts);
        delete_dead_in_block(body, &mut insts, &mut use_counts);
        body.blocks[number].insts = insts;
    }
    use_counts
}

/// The instructions that stay are gathered at the end of the list, and the rest is then cut off.
fn delete_dead_in_block(body: &Body, insts: &mut Vec<Inst>, use_counts: &mut [u32]) {
    let mut are_flags_live = false;
    let mut first_kept = insts.len();
    for index in (0..insts.len()).rev() {
        let inst = insts[index];
        let fixed = body.fixed_regs(&inst);
        let is_used = |reg: Reg| reg != NONE && use_counts[reg.vreg()] > 0;
        // Flags are always set just before the instructions that read them.
        let sets_live_flags = are_flags_live && !inst.reads_flags();
        let is_live = is_used(inst[Role::Dst])
            || sets_live_flags
            || inst.has_side_effects()
            || matches!(inst.opcode, Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchnta)
            || fixed.is_some_and(|fixed| fixed.defs().any(|(value, _)| is_used(value)));
        if !is_live {
            continue;
        }
        for value in inst.reads() {
            use_counts[value.vreg()] += 1;
        }
        if let Some(fixed) = fixed {
            for (value, _) in fixed.uses() {
                use_counts[value.vreg()] += 1;
            }
        }
        are_flags_live = inst.reads_flags();
        first_kept -= 1;
        insts[first_kept] = inst;
    }
    insts.drain(..first_kept);
}

struct Folder {
    has_avx: bool,
    has_avx512: bool,
    has_dot_products: bool,
    /// The block's parameters, and the sums that build on them.
    running_sums: Vec<Reg>,
    use_counts: Vec<u32>,
    /// By register, the index in `output` of its definition. It is stale if that is in another block.
    definitions: Vec<u32>,
    /// The block so far. An instruction that has been folded into a later one leaves a gap.
    output: Vec<Option<Inst>>,
    /// The index in `output` from which no instruction may have changed memory.
    after_last_effect: usize,
}

/// Each `fold_` method changes an instruction in place, and says whether it did.
impl Folder {
    fn add(&mut self, body: &Body, mut inst: Inst) {
        if self.has_avx512 && !self.fold_mask(&mut inst) {
            self.fold_bitwise_pair(body, &mut inst);
        }
        if self.has_dot_products && inst.opcode == Paddd && !inst.has(Role::K) {
            self.fold_dot_product(body, &mut inst);
        }
        if !self.fold_into_store(&mut inst) {
            self.fold_load(&mut inst);
        }
        if inst.has(Role::Dst) {
            self.definitions[inst[Role::Dst].vreg()] = self.output.len() as u32;
        }
        self.output.push(Some(inst));
        if inst.has_side_effects() {
            self.after_last_effect = self.output.len();
        }
    }

    /// The instruction that defines a register, if it is unmasked, has one reader, and could move down to here.
    #[inline]
    fn foldable_definition(&self, reg: Reg) -> Option<Inst> {
        if reg == NONE || self.use_counts[reg.vreg()] != 1 {
            return None;
        }
        let index = self.definitions[reg.vreg()] as usize;
        let Some(&Some(definition)) = self.output.get(index) else { return None };
        let is_in_this_block = definition[Role::Dst] == reg;
        let reads_changed_memory = definition.memory.is_some() && index < self.after_last_effect;
        (is_in_this_block && !reads_changed_memory && !definition.has(Role::K)).then_some(definition)
    }

    fn remove_definition(&mut self, reg: Reg) {
        self.output[self.definitions[reg.vreg()] as usize] = None;
    }

    fn fold_load(&mut self, inst: &mut Inst) -> bool {
        if inst.memory.is_some() {
            return false;
        }
        for role in [Role::B, Role::A, Role::Old] {
            if let Some(load) = self.foldable_definition(inst[role])
                && let Some(folded) = self.with_load(*inst, role, &load)
            {
                self.remove_definition(load[Role::Dst]);
                *inst = folded;
                return true;
            }
        }
        false
    }

    /// An instruction that reads from memory what `load` would have put in the register with this role.
    fn with_load(&self, mut inst: Inst, role: Role, load: &Inst) -> Option<Inst> {
        let (Some(address), Some(loaded_bytes)) = (load.address(), load.access_bytes()) else { return None };
        if role != Role::B && !inst.commute(role, Role::B) {
            return None;
        }
        let read_bytes = inst.foldable_bytes(self.has_avx)?;
        let row = inst.opcode.row();
        inst.broadcast = matches!(load.opcode, Vbroadcastss | Vbroadcastsd);
        let reads_the_same = if inst.broadcast {
            self.has_avx512 && row.broadcasts && row.broadcast_bytes() == loaded_bytes
        } else {
            let needs_alignment = read_bytes == 16 && row.is_legacy(self.has_avx);
            load.opcode.row().only_copies && read_bytes <= loaded_bytes && (address.memory.aligned || !needs_alignment)
        };
        reads_the_same.then(|| inst.at(address))
    }

    /// Lets an instruction that can write to memory do so, in place of a store of its result.
    fn fold_into_store(&mut self, store: &mut Inst) -> bool {
        if !matches!(store.opcode, Mov_store | Movups_store | Movss_store | Movsd_store) || store.has(Role::K) {
            return false;
        }
        let (Some(source), Some(address)) = (self.foldable_definition(store[Role::A]), store.address()) else {
            return false;
        };
        let can_store = source.opcode.row().form == Form::Out && source.memory.is_none();
        if !can_store || source.access_bytes() != store.access_bytes() {
            return false;
        }
        self.remove_definition(store[Role::A]);
        *store = Inst { loc: store.loc, ..source.dst(NONE).at(address) };
        true
    }

    /// Lets a dot product add to a sum itself. A sum that goes round a loop would then wait for each multiplication.
    fn fold_dot_product(&mut self, body: &Body, add: &mut Inst) -> bool {
        if [Role::A, Role::B].iter().any(|&role| self.running_sums.contains(&add[role])) {
            self.running_sums.push(add[Role::Dst]);
            return false;
        }
        for (product, sum) in [(add[Role::B], add[Role::A]), (add[Role::A], add[Role::B])] {
            let Some(source) = self.foldable_definition(product).filter(|source| source.size == add.size) else {
                continue;
            };
            let opcode = match source.opcode {
                _ if sum == NONE => continue,
                Pmaddwd if self.has_avx512 => Vpdpwssd,
                Pmaddwd => Vpdpwssd_vex,
                Vpdpbusd | Vpdpbusd_vex if body.is_filled_with(source[Role::Old], 0) => source.opcode,
                _ => continue,
            };
            self.remove_definition(product);
            *add = Inst { opcode, ..source }.dst(add[Role::Dst]).with(Role::Old, sum);
            return true;
        }
        false
    }

    fn fold_mask(&mut self, inst: &mut Inst) -> bool {
        // A masked move is a blend with zeros.
        match inst.opcode {
            Kandq => self.fold_masked_comparison(inst),
            Kandnq => self.fold_negation(inst, Role::A, inst[Role::B]),
            Knotq => self.fold_negation(inst, Role::B, NONE),
            Kortestb | Kortestw | Kortestd | Kortestq => self.fold_tested_union(inst),
            Pblendmb | Vmovdqu8 => self.fold_blend(inst, 1),
            Pblendmw | Vmovdqu16 => self.fold_blend(inst, 2),
            Pblendmd | Movups => self.fold_blend(inst, 4),
            Pblendmq | Movupd => self.fold_blend(inst, 8),
            _ => false,
        }
    }

    /// Puts the instruction whose result is blended in under the blend's mask.
    fn fold_blend(&mut self, blend: &mut Inst, lane_bytes: u8) -> bool {
        let (old, new, mask) = (blend[Role::A], blend[Role::B], blend[Role::K]);
        let Some(mut source) = self.foldable_definition(new) else { return false };
        // The same broadcast has a form whose mask governs half of what it repeats.
        let masked_bytes = if source.opcode == Vbroadcastsd && lane_bytes == 4 {
            source.opcode = Vbroadcastf32x2;
            lane_bytes
        } else {
            source.opcode.row().lane_bytes
        };
        if mask == NONE || source.size != blend.size || masked_bytes != lane_bytes {
            return false;
        }
        // The lanes that are off keep the value of `Old`. If the source reads that role too, both must be one value.
        if source.has(Role::Old) && source[Role::Old] != old {
            let role_of_old = [Role::A, Role::B].into_iter().find(|&role| source[role] == old);
            if !role_of_old.is_some_and(|role| source.commute(role, Role::Old)) {
                return false;
            }
        }
        self.remove_definition(new);
        *blend = source.dst(blend[Role::Dst]).with(Role::Old, old).with(Role::K, mask);
        true
    }

    /// A comparison under a mask clears the bits of the lanes that are off, just as a `kand` after it would.
    fn fold_masked_comparison(&mut self, and: &mut Inst) -> bool {
        for (compared, mask) in [(and[Role::B], and[Role::A]), (and[Role::A], and[Role::B])] {
            let Some(source) = self.foldable_definition(compared) else { continue };
            let is_comparison = source.opcode.row().evex && source.opcode.row().reg_class == MASK;
            if is_comparison {
                self.remove_definition(compared);
                *and = source.dst(and[Role::Dst]).with(Role::K, mask);
                return true;
            }
        }
        false
    }

    /// Makes the opposite comparison, perhaps under a mask, in place of negating the operand with this role.
    fn fold_negation(&mut self, inst: &mut Inst, role: Role, mask: Reg) -> bool {
        let Some(opposite) = self.foldable_definition(inst[role]).and_then(Inst::negated_comparison) else {
            return false;
        };
        self.remove_definition(inst[role]);
        *inst = opposite.dst(inst[Role::Dst]).with(Role::K, mask);
        true
    }

    /// `kortest` makes the union of two masks itself. It names a single mask twice, which counts as two uses.
    fn fold_tested_union(&mut self, test: &mut Inst) -> bool {
        let mask = test[Role::A];
        let index = self.definitions[mask.vreg()] as usize;
        match self.output.get(index) {
            Some(&Some(union))
                if union.opcode == Korq && union[Role::Dst] == mask && self.use_counts[mask.vreg()] == 2 =>
            {
                self.remove_definition(mask);
                *test = test.a(union[Role::A]).b(union[Role::B]);
                true
            }
            _ => false,
        }
    }

    /// Joins two bitwise instructions into one `vpternlog`, if they read at most three registers between them.
    ///
    /// The immediate of that is a truth table. It is found by running both instructions on the truth tables of the
    /// inputs themselves.
    fn fold_bitwise_pair(&mut self, body: &Body, outer: &mut Inst) -> bool {
        if !is_bitwise(outer) {
            return false;
        }
        for joined in [Role::A, Role::B] {
            let Some(inner) = self.foldable_definition(outer[joined]) else { continue };
            if !is_bitwise(&inner) || inner.size != outer.size {
                continue;
            }
            let mut inputs = TernaryInputs::default();
            let inner_table = evaluate_bitwise(&inner, |role| inputs.table_of(body, inner[role]));
            let table =
                evaluate_bitwise(
                    outer,
                    |role| {
                        if role == joined { inner_table } else { inputs.table_of(body, outer[role]) }
                    },
                );
            // With fewer than three inputs, the last is named again. It must not then look as if it had one use.
            let (old, a, b) = match inputs.0[..] {
                [only] => (only, only, only),
                [first, second] => (first, second, second),
                [first, second, third] => (first, second, third),
                _ => continue,
            };
            self.use_counts[b.vreg()] += 3 - inputs.0.len() as u32;
            self.remove_definition(outer[joined]);
            let ternary = Inst::new(Pternlogd, outer.size).dst(outer[Role::Dst]).with(Role::Old, old).a(a).b(b);
            *outer = Inst { loc: outer.loc, ..ternary.imm(table.into()) };
            return true;
        }
        false
    }
}

/// The registers that a `vpternlog` will read, in the order in which they were met.
#[derive(Default)]
struct TernaryInputs(SmallVec<[Reg; 6]>);

impl TernaryInputs {
    /// The truth table of an operand, which becomes an input if it is new. A constant of all ones needs no input.
    fn table_of(&mut self, body: &Body, reg: Reg) -> u8 {
        const TABLES_OF_INPUTS: [u8; 3] = [0xf0, 0xcc, 0xaa];
        if reg == NONE {
            return 0;
        }
        if body.is_filled_with(reg, 0xff) {
            return 0xff;
        }
        let index = self.0.iter().position(|&input| input == reg).unwrap_or_else(|| {
            self.0.push(reg);
            self.0.len() - 1
        });
        // With a fourth input, the pair is not joined and the table does not matter.
        TABLES_OF_INPUTS.get(index).copied().unwrap_or(0)
    }
}

/// Whether it is a bitwise instruction on registers alone, with no mask.
fn is_bitwise(inst: &Inst) -> bool {
    let is_logic = matches!(inst.opcode, Andps | Pand | Andnps | Pandn | Orps | Por | Xorps | Pxor | Pternlogd);
    is_logic && inst.memory.is_none() && !inst.has(Role::K)
}

/// What a bitwise instruction makes of eight bits of each operand.
fn evaluate_bitwise(inst: &Inst, bits_of: impl FnMut(Role) -> u8) -> u8 {
    let [old, a, b] = [Role::Old, Role::A, Role::B].map(bits_of);
    match inst.opcode {
        Andps | Pand => a & b,
        Andnps | Pandn => !a & b,
        Orps | Por => a | b,
        Xorps | Pxor => a ^ b,
        _ => {
            let table = inst.immediate() as u8;
            let mut result = 0;
            for bit in 0..8 {
                let row = (old >> bit & 1) << 2 | (a >> bit & 1) << 1 | (b >> bit & 1);
                result |= (table >> row & 1) << bit;
            }
            result
        }
    }
}
