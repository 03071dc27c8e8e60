//! Deletes instructions that nothing reads, and folds those with one reader into it.
//!
//! ```text
//! a = movups [p]; b = addps c, a           =>  b = addps c, [p]
//! a = vextractf128 b; movups [p], a        =>  vextractf128 [p], b
//! a = addps b, c; d = blendm old, a {k}    =>  d = addps b, c {k}, keeping old
//! a = pand b, c; d = pxor a, e             =>  d = pternlog b, c, e
//! ```

use super::encode::Form;
use super::encode::Opcode::*;
use super::features::Features;
use super::inst::{Body, Constant, GENERAL, Inst, MASK, NONE, Reg, Role, VECTOR};
use regalloc2::OperandKind;
use smallvec::SmallVec;

/// The truth tables of `vpternlog`'s three inputs themselves.
const TERNARY_INPUTS: [u8; 3] = [0xf0, 0xcc, 0xaa];

/// Gives the number of uses of each register.
pub(crate) fn run(body: &mut Body, features: Features) -> Vec<u32> {
    let uses = delete_dead(body);
    let mut folder = Folder {
        avx: features.has(Features::AVX),
        avx512: features.has(Features::AVX512),
        uses,
        definitions: vec![0; body.regs.len()],
        kept: Vec::new(),
        settled: 0,
    };
    for block in 0..body.blocks.len() {
        let mut insts = std::mem::take(&mut body.blocks[block].insts);
        for inst in insts.drain(..) {
            folder.add(body, inst);
        }
        insts.extend(folder.kept.drain(..).flatten());
        folder.settled = 0;
        body.blocks[block].insts = insts;
    }
    folder.uses
}

/// Gives the number of uses of each register.
fn delete_dead(body: &mut Body) -> Vec<u32> {
    let undefined = [GENERAL, VECTOR, MASK].map(|class| body.new_reg(class, 8, Some(Constant::Undefined)));
    let mut uses = vec![0; body.regs.len()];
    // Going backward meets every use of a register before its definition.
    for number in (0..body.blocks.len()).rev() {
        let (earlier, later) = body.blocks.split_at_mut(number + 1);
        let block = &mut earlier[number];
        if let Some(next) = block.successors.first().and_then(|next| next.checked_sub(number + 1)) {
            let unused = block.args.iter_mut().zip(&later[next].params).filter(|(_, param)| uses[param.vreg()] == 0);
            unused.for_each(|(arg, _)| *arg = undefined[arg.class() as usize]);
        }
        block.args.iter().for_each(|arg| uses[arg.vreg()] += 1);
        let mut flags_read = false;
        let mut first_kept = block.insts.len();
        for index in (0..block.insts.len()).rev() {
            let inst = block.insts[index];
            let pinned = inst.pinned.map_or(&[][..], |index| &body.pinned[index as usize].operands);
            let used = |reg: Reg| reg != NONE && uses[reg.vreg()] > 0;
            let live = used(inst[Role::Dst])
                || flags_read && !inst.opcode.row().reads_flags
                || inst.is_barrier()
                || matches!(inst.opcode, Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchnta)
                || pinned.iter().any(|operand| operand.kind() == OperandKind::Def && used(operand.vreg()));
            if live {
                let pinned = pinned.iter().filter(|operand| operand.kind() == OperandKind::Use);
                inst.reads().chain(pinned.map(|operand| operand.vreg())).for_each(|reg| uses[reg.vreg()] += 1);
                flags_read = inst.opcode.row().reads_flags;
                first_kept -= 1;
                block.insts[first_kept] = inst;
            }
        }
        block.insts.drain(..first_kept);
    }
    uses
}

struct Folder {
    avx: bool,
    avx512: bool,
    uses: Vec<u32>,
    /// Where in `kept` each register is defined, if that is in this block.
    definitions: Vec<u32>,
    kept: Vec<Option<Inst>>,
    /// Memory may have changed since the instructions before this place in `kept`.
    settled: usize,
}

impl Folder {
    fn add(&mut self, body: &Body, mut inst: Inst) {
        if self.avx512 {
            inst = self.with_mask(inst).or_else(|| self.as_ternary(body, inst)).unwrap_or(inst);
        }
        inst = self.as_store(inst).or_else(|| self.with_load(inst)).unwrap_or(inst);
        if inst.has(Role::Dst) {
            self.definitions[inst[Role::Dst].vreg()] = self.kept.len() as u32;
        }
        self.kept.push(Some(inst));
        if inst.is_barrier() {
            self.settled = self.kept.len();
        }
    }

    /// The instruction that defines a register, if the register has one use and the instruction could move there.
    #[inline]
    fn movable(&self, reg: Reg) -> Option<Inst> {
        if reg == NONE || self.uses[reg.vreg()] != 1 {
            return None;
        }
        let index = self.definitions[reg.vreg()] as usize;
        self.kept.get(index)?.filter(|inst| inst[Role::Dst] == reg && (inst.memory.is_none() || index >= self.settled))
    }

    fn take(&mut self, reg: Reg) {
        self.kept[self.definitions[reg.vreg()] as usize] = None;
    }

    fn with_load(&mut self, inst: Inst) -> Option<Inst> {
        if inst.memory.is_some() {
            return None;
        }
        [Role::B, Role::A, Role::Old].into_iter().find_map(|role| {
            let load = self.movable(inst[role]).filter(|load| !load.has(Role::K))?;
            let (address, loaded) = (load.address()?, load.access_bytes()?);
            let mut inst = inst;
            if role != Role::B && !inst.exchange(role, Role::B) {
                return None;
            }
            let (row, bytes) = (inst.opcode.row(), inst.foldable_bytes(self.avx)?);
            if matches!(load.opcode, Vbroadcastss | Vbroadcastsd) {
                inst.broadcast = self.avx512 && row.broadcasts && row.broadcast_bytes() == loaded;
                inst.broadcast.then_some(())?;
            } else {
                let needs_alignment = bytes == 16 && row.is_legacy(self.avx);
                (load.opcode.row().copies && bytes <= loaded && (address.memory.aligned || !needs_alignment))
                    .then_some(())?;
            }
            self.take(load[Role::Dst]);
            Some(inst.at(address))
        })
    }

    fn as_store(&mut self, inst: Inst) -> Option<Inst> {
        if !matches!(inst.opcode, Mov_store | Movups_store | Movss_store | Movsd_store) || inst.has(Role::K) {
            return None;
        }
        let source = self.movable(inst[Role::A]).filter(|source| source.memory.is_none() && !source.has(Role::K))?;
        (source.opcode.row().form == Form::Out && source.access_bytes() == inst.access_bytes()).then_some(())?;
        self.take(inst[Role::A]);
        Some(Inst { loc: inst.loc, ..source.dst(NONE).at(inst.address()?) })
    }

    fn with_mask(&mut self, inst: Inst) -> Option<Inst> {
        let lane = match inst.opcode {
            Kandq => return self.masked_comparison(inst),
            Pblendmb | Vmovdqu8 => 1,
            Pblendmw | Vmovdqu16 => 2,
            Pblendmd | Movups => 4,
            Pblendmq | Movupd => 8,
            _ => return None,
        };
        let (old, mask) = (inst[Role::A], inst[Role::K]);
        let mut source =
            self.movable(inst[Role::B]).filter(|source| !source.has(Role::K) && source.size == inst.size)?;
        (mask != NONE && source.opcode.row().lane == lane).then_some(())?;
        if source.has(Role::Old) && source[Role::Old] != old {
            let role = [Role::A, Role::B].into_iter().find(|&role| old != NONE && source[role] == old)?;
            source.exchange(role, Role::Old).then_some(())?;
        }
        self.take(inst[Role::B]);
        Some(source.dst(inst[Role::Dst]).with(Role::Old, old).with(Role::K, mask))
    }

    fn masked_comparison(&mut self, and: Inst) -> Option<Inst> {
        [(Role::B, Role::A), (Role::A, Role::B)].into_iter().find_map(|(compared, mask)| {
            let compares = |source: &Inst| source.opcode.row().evex && source.opcode.row().reg == MASK;
            let source = self.movable(and[compared]).filter(|source| compares(source) && !source.has(Role::K))?;
            self.take(and[compared]);
            Some(source.dst(and[Role::Dst]).with(Role::K, and[mask]))
        })
    }

    /// Joins two bitwise instructions that read at most three registers between them.
    fn as_ternary(&mut self, body: &Body, outer: Inst) -> Option<Inst> {
        truth_table(&outer, [0; 3])?;
        [Role::A, Role::B].into_iter().find_map(|joined| {
            let inner = self.movable(outer[joined]).filter(|inner| inner.size == outer.size)?;
            let mut inputs = SmallVec::<[Reg; 6]>::new();
            let mut column = |reg: Reg| match reg {
                NONE => 0,
                _ if body.constant_bytes(reg).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0xff)) => 0xff,
                _ => {
                    let index = inputs.iter().position(|&input| input == reg).unwrap_or(inputs.len());
                    inputs.extend((index == inputs.len()).then_some(reg));
                    TERNARY_INPUTS.get(index).copied().unwrap_or(0)
                }
            };
            let roles = [Role::Old, Role::A, Role::B];
            let inner_table = truth_table(&inner, roles.map(|role| column(inner[role])))?;
            let columns = roles.map(|role| if role == joined { inner_table } else { column(outer[role]) });
            let table = truth_table(&outer, columns).filter(|_| (1..=3).contains(&inputs.len()))?;
            self.take(outer[joined]);
            let input = |index: usize| inputs[index.min(inputs.len() - 1)];
            // A register that is named more often than before must not look as if it had one use.
            self.uses[input(2).vreg()] += 3 - inputs.len() as u32;
            let ternary = Inst::new(Pternlogd, outer.size).dst(outer[Role::Dst]).imm(table.into());
            Some(Inst { loc: outer.loc, ..ternary.with(Role::Old, input(0)).a(input(1)).b(input(2)) })
        })
    }
}

/// What a bitwise instruction on registers makes of these bits in `Old`, `A` and `B`.
fn truth_table(inst: &Inst, [old, a, b]: [u8; 3]) -> Option<u8> {
    match inst.opcode {
        _ if inst.memory.is_some() || inst.has(Role::K) => None,
        Andps | Pand => Some(a & b),
        Andnps | Pandn => Some(!a & b),
        Orps | Por => Some(a | b),
        Xorps | Pxor => Some(a ^ b),
        Pternlogd => Some((0..8).fold(0, |table, bit| {
            let row = (old >> bit & 1) << 2 | (a >> bit & 1) << 1 | b >> bit & 1;
            table | (inst.imm as u8 >> row & 1) << bit
        })),
        _ => None,
    }
}
