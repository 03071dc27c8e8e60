//! Operations that move data between lanes, or between scalars and vectors.

use super::{Selector, by_lane, class_of, size_of};
use crate::ir::types::{F32, I32};
use crate::ir::{ANY_LANE, Op, Type, TypeExt, Value};
use crate::isa::x86::encode::Opcode::*;
use crate::isa::x86::features::Features;
use crate::isa::x86::inst::{GENERAL, Inst, Reg, Role, VECTOR};
use crate::isa::x86::shuffle::{self, Bytes, Domain, Plan, Planner};

impl Selector<'_> {
    pub(super) fn cross_lane(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let (from, size) = (self.ty(args[0]), size_of(ty));
        let (a, b) = (self.reg(args[0]), self.reg(args[args.len() - 1]));
        Some(match op {
            Op::Bitcast => match (class_of(from), class_of(ty)) {
                (GENERAL, VECTOR) => self.in_vector(from, a),
                (VECTOR, GENERAL) => self.out_of_vector(ty, a),
                _ => a,
            },
            Op::Splat => self.splat(ty, args[0]),
            Op::Extract(lane) => self.extract(from, a, lane.into()),
            Op::Insert(lane) => self.insert(ty, size, a, b, lane.into()),
            Op::Part(index) => self.part(a, size_of(from), size, index.into()),
            Op::Concat
                if a == b
                    && size == 32
                    && let Some(address) = self.reloadable(args[0]) =>
            {
                self.make(Inst::new(Vbroadcastf128, size).at(address))
            }
            Op::Concat => self.join(a, b, size),
            Op::Shuffle(pattern) => {
                self.shuffle(ty, self.domain(args[0]), [a, b], self.func.pattern(pattern).iter().copied())
            }
            Op::Permute if size == 16 => self.binary(Vpermilps, size, a, b),
            Op::Permute => {
                self.binary(if self.domain(args[0]) == Domain::Float { Vpermps } else { Vpermd }, size, b, a)
            }
            _ => return None,
        })
    }

    /// A vector register whose first lane is a scalar.
    pub(super) fn in_vector(&mut self, ty: Type, scalar: Reg) -> Reg {
        match scalar.class() {
            GENERAL => self.unary(if ty.lane_bytes() == 8 { Movq } else { Movd }, 16, scalar),
            _ => scalar,
        }
    }

    /// The first lane of a vector register, in a general one.
    pub(super) fn out_of_vector(&mut self, ty: Type, vector: Reg) -> Reg {
        self.make(Inst::new(if ty.lane_bytes() == 8 { Movq_out } else { Movd_out }, 16).a(vector))
    }

    /// The first lane of a vector register in every lane.
    pub(super) fn broadcast(&mut self, ty: Type, low: Reg) -> Reg {
        self.shuffle(ty, Domain::of(ty), [low, low], (0..ty.lane_count()).map(|_| 0))
    }

    fn splat(&mut self, ty: Type, scalar: Value) -> Reg {
        let size = size_of(ty);
        if let Some(bits) = self.func.constant_of(scalar) {
            return self.splat_constant(ty, bits);
        }
        if self.has(if ty.lane_bytes() >= 4 { Features::AVX } else { Features::AVX2 })
            && let Some(address) = self.reloadable(scalar)
        {
            let widest = if size == 16 { Movddup } else { Vbroadcastsd };
            return self
                .make(Inst::new(by_lane(ty, [Pbroadcastb, Pbroadcastw, Vbroadcastss, widest]), size).at(address));
        }
        // Converting a whole vector is cheaper than converting a general register.
        if let (Op::FromS, args) = self.nearby(scalar)
            && self.ty(args[0]) == I32
            && ty.lane_type() == F32
        {
            let integers = self.splat(ty.with_lane(I32), args[0]);
            return self.unary(Cvtdq2ps, size, integers);
        }
        if let (Op::Extract(lane), args) = self.nearby(scalar)
            && self.ty(args[0]) == ty
        {
            let vector = self.reg(args[0]);
            return self.shuffle(ty, Domain::of(ty), [vector, vector], (0..ty.lane_count()).map(|_| lane.into()));
        }
        let reg = self.reg(scalar);
        if reg.class() == GENERAL && self.has(Features::AVX512) {
            let opcodes = [Pbroadcastb_general, Pbroadcastw_general, Pbroadcastd_general, Pbroadcastq_general];
            return self.unary(by_lane(ty, opcodes), size, reg);
        }
        let low = self.in_vector(ty, reg);
        self.broadcast(ty, low)
    }

    /// The 16 bytes that hold a lane, and its number in them.
    pub(super) fn block_with_lane(&mut self, ty: Type, vector: Reg, lane: u32) -> (Reg, u32) {
        let per_block = 16 / ty.lane_bytes();
        (self.part(vector, size_of(ty), 16, (lane / per_block) as usize), lane % per_block)
    }

    fn extract(&mut self, ty: Type, vector: Reg, lane: u32) -> Reg {
        let (block, lane) = self.block_with_lane(ty, vector, lane);
        let float = ty.has_float_lanes();
        match ty.lane_bytes() {
            2 => return self.unary_imm(Pextrw, 16, block, lane as i32),
            1 if !self.has(Features::SSE41) => {
                let word = self.unary_imm(Pextrw, 16, block, lane as i32 / 2);
                return if lane % 2 == 0 { word } else { self.unary_imm(Shr_imm, 4, word, 8) };
            }
            bytes if !float && (lane > 0 || bytes == 1) && self.has(Features::SSE41) => {
                let opcode = by_lane(ty, [Pextrb, Pextrw, Pextrd, Pextrq]);
                return self.make(Inst::new(opcode, 16).a(block).imm(lane as i32));
            }
            _ => {}
        }
        let low =
            self.shuffle(ty.lanes(16 / ty.lane_bytes()), Domain::of(ty), [block, block], [lane as u16].into_iter());
        if float { low } else { self.out_of_vector(ty, low) }
    }

    fn insert(&mut self, ty: Type, size: u8, vector: Reg, scalar: Reg, lane: u32) -> Reg {
        let count = u32::from(size) / ty.lane_bytes();
        if size > 16 {
            let mut halves = [0, 1].map(|which| self.half(vector, size, which));
            let which = (lane / (count / 2)) as usize;
            halves[which] = self.insert(ty, size / 2, halves[which], scalar, lane % (count / 2));
            return self.join(halves[0], halves[1], size);
        }
        let sse41 = self.has(Features::SSE41);
        match (scalar.class(), ty.lane_bytes()) {
            (_, 4 | 8) if lane == 0 && self.is_undefined(vector) => self.in_vector(ty, scalar),
            (GENERAL, bytes) if sse41 || bytes == 2 => {
                // Unlike an undefined register, zeros wait for no earlier instruction.
                let vector = if self.is_undefined(vector) { self.filled(16, 0) } else { vector };
                self.binary_imm(by_lane(ty, [Pinsrb, Pinsrw, Pinsrd, Pinsrq]), 16, vector, scalar, lane as i32)
            }
            (VECTOR, 4) if sse41 => self.binary_imm(Insertps, 16, vector, scalar, (lane as i32) << 4),
            _ => {
                let low = self.in_vector(ty, scalar);
                let lanes = (0..count).map(|at| if at == lane { count } else { at } as u16);
                self.shuffle(ty.lanes(count), Domain::of(ty), [vector, low], lanes)
            }
        }
    }

    /// Shuffles two registers of type `ty`. The result's lanes after those listed are undefined.
    pub(super) fn shuffle(
        &mut self,
        ty: Type,
        domain: Domain,
        sources: [Reg; 2],
        lanes: impl Iterator<Item = u16>,
    ) -> Reg {
        let (count, lane_bytes) = (ty.lane_count() as u16, ty.lane_bytes() as u8);
        let zeros = sources.map(|source| self.is_filled(source, 0));
        let mut pattern = Bytes::new();
        for lane in lanes {
            let side = usize::from(lane >= count);
            let start = (lane % count) as u8 * lane_bytes;
            pattern.extend((start..start + lane_bytes).map(|byte| match () {
                _ if lane == ANY_LANE || self.is_undefined(sources[side]) => shuffle::ANY,
                _ if zeros[side] => shuffle::ZERO,
                _ if sources[side] == sources[0] => byte,
                _ => shuffle::SECOND + byte,
            }));
        }
        pattern.resize(size_of(ty).into(), shuffle::ANY);
        let planner = Planner { features: self.target.features, domain };
        let plan = self.plans.entry((pattern, domain)).or_insert_with_key(|(pattern, _)| planner.plan(pattern)).clone();
        self.follow(&plan, sources)
    }

    fn follow(&mut self, plan: &Plan, sources: [Reg; 2]) -> Reg {
        let step = match plan {
            Plan::Source(side) => return sources[*side],
            Plan::Undefined => return self.undefined(VECTOR),
            Plan::Vector(bytes) => return self.pooled(VECTOR, bytes),
            Plan::Mask(bits) => return self.mask_constant(*bits),
            Plan::Step(step) => step,
        };
        let mut inst = Inst::new(step.opcode, step.size).imm(step.imm);
        for (role, operand) in &step.operands {
            inst[*role] = self.follow(operand, sources);
            if step.size == 16 {
                inst[*role] = self.local.low_halves.get(&(inst[*role], 32)).copied().unwrap_or(inst[*role]);
            }
        }
        let key =
            (step.opcode, step.size, step.imm, [Role::Old, Role::A, Role::B, Role::C, Role::K].map(|role| inst[role]));
        if let Some(&known) = self.local.shuffles.get(&key) {
            return known;
        }
        let result = match step.opcode {
            Vextractf128 | Vextractf64x4 => self.half(inst[Role::A], step.size, 1),
            Vinsertf128 | Vinsertf64x4 => self.join(inst[Role::A], inst[Role::B], step.size),
            _ => self.make(inst),
        };
        self.local.shuffles.insert(key, result);
        result
    }
}
