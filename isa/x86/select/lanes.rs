//! Operations that move data between lanes, or between scalars and vectors.

use super::{NotLegal, Selected, Selector, ShuffleStep, by_lane, class_of, operation_size};
use crate::ir::types::{F32, I32};
use crate::ir::{ANY_LANE, Node, Type, TypeExt, Value};
use crate::isa::Features;
use crate::isa::x86::inst::{Inst, Role};
use crate::isa::x86::opcodes::Opcode::*;
use crate::isa::x86::registers::{GENERAL, Reg, VECTOR};
use crate::isa::x86::shuffle::{self, Bytes, Domain, Plan, Planner};

impl Selector<'_> {
    pub(super) fn cross_lane(&mut self, node: Node, ty: Type) -> Selected<Reg> {
        let size = operation_size(ty);
        Ok(match node {
            Node::Bitcast { value } => match (class_of(self.ty(value)), class_of(ty)) {
                (GENERAL, VECTOR) => self.in_vector(self.ty(value), self.reg(value)),
                (VECTOR, GENERAL) => self.out_of_vector(ty, self.reg(value)),
                _ => self.reg(value),
            },
            Node::Splat { scalar } => self.splat(ty, scalar),
            Node::Extract { lane, vector } => self.extract(self.ty(vector), self.reg(vector), lane.into()),
            Node::Insert { lane, vector, scalar } => {
                self.insert(ty, size, self.reg(vector), self.reg(scalar), lane.into())
            }
            Node::Part { number, vector } => {
                self.part(self.reg(vector), operation_size(self.ty(vector)), size, number.into())
            }
            // Two copies of what has just been loaded are one broadcast.
            Node::Concat { low, high }
                if self.reg(low) == self.reg(high)
                    && size == 32
                    && let Some(address) = self.reloadable_address(low) =>
            {
                self.make(Inst::new(Vbroadcastf128, size).at(address))
            }
            Node::Concat { low, high } => self.join(self.reg(low), self.reg(high), size),
            Node::Shuffle { pattern, a, b } => {
                self.shuffle(ty, self.domain(a), [self.reg(a), self.reg(b)], self.func.pattern(pattern).iter().copied())
            }
            Node::PermutePair { low, high, lanes } => {
                self.make(Inst::new(Vpermt2d, size).with(Role::Old, self.reg(low)).a(self.reg(lanes)).b(self.reg(high)))
            }
            Node::ByteLookup { table, indices } => self.binary(Pshufb, size, self.reg(table), self.reg(indices)),
            Node::Permute { table, lanes } if size == 16 => {
                self.binary(Vpermilps, size, self.reg(table), self.reg(lanes))
            }
            // Unlike `vpermilps`, these take the indices first.
            Node::Permute { table, lanes } => {
                let opcode = if self.domain(table) == Domain::Float { Vpermps } else { Vpermd };
                self.binary(opcode, size, self.reg(lanes), self.reg(table))
            }
            _ => return Err(NotLegal),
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
        let size = operation_size(ty);
        if let Some(bits) = self.func.constant_of(scalar) {
            return self.splat_constant(ty, bits);
        }
        let can_broadcast_from_memory = self.has(if ty.lane_bytes() >= 4 { Features::AVX } else { Features::AVX2 });
        if can_broadcast_from_memory && let Some(address) = self.reloadable_address(scalar) {
            let of_eight_bytes = if size == 16 { Movddup } else { Vbroadcastsd };
            let opcode = by_lane(ty, [Pbroadcastb, Pbroadcastw, Vbroadcastss, of_eight_bytes]);
            return self.make(Inst::new(opcode, size).at(address));
        }
        // Converting a whole vector is cheaper than converting a general register.
        if let Node::FromS { value } = self.local_node(scalar)
            && self.ty(value) == I32
            && ty.lane_type() == F32
        {
            let integers = self.splat(ty.with_lane(I32), value);
            return self.unary(Cvtdq2ps, size, integers);
        }
        // A lane of another vector need not leave the vector registers.
        if let Node::Extract { lane, vector } = self.local_node(scalar)
            && self.ty(vector) == ty
        {
            let vector = self.reg(vector);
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
        (self.part(vector, operation_size(ty), 16, (lane / per_block) as usize), lane % per_block)
    }

    fn extract(&mut self, ty: Type, vector: Reg, lane: u32) -> Reg {
        let (block, lane) = self.block_with_lane(ty, vector, lane);
        let (is_float, has_sse41) = (ty.has_float_lanes(), self.has(Features::SSE41));
        if ty.lane_bytes() == 2 {
            return self.unary_imm(Pextrw, 16, block, lane as i32);
        }
        if ty.lane_bytes() == 1 && !has_sse41 {
            let word = self.unary_imm(Pextrw, 16, block, lane as i32 / 2);
            return if lane % 2 == 0 { word } else { self.unary_imm(Shr_imm, 4, word, 8) };
        }
        // For the first lane of 4 or 8 bytes, a plain move is cheaper.
        if !is_float && has_sse41 && (lane > 0 || ty.lane_bytes() == 1) {
            let opcode = by_lane(ty, [Pextrb, Pextrw, Pextrd, Pextrq]);
            return self.make(Inst::new(opcode, 16).a(block).imm(lane as i32));
        }
        let block_type = ty.lanes(16 / ty.lane_bytes());
        let first = self.shuffle(block_type, Domain::of(ty), [block, block], std::iter::once(lane as u16));
        if is_float { first } else { self.out_of_vector(ty, first) }
    }

    /// Replaces one lane in the first `size` bytes of a vector. Only 16 bytes at a time can be inserted into.
    fn insert(&mut self, ty: Type, size: u8, vector: Reg, scalar: Reg, lane: u32) -> Reg {
        let count = u32::from(size) / ty.lane_bytes();
        if size > 16 {
            let mut halves = self.halves(vector, size);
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
        let is_zero = sources.map(|source| self.body.is_filled_with(source, 0));
        let mut pattern = Bytes::new();
        for lane in lanes {
            let source = usize::from(lane >= count);
            let start = (lane % count) as u8 * lane_bytes;
            for offset in start..start + lane_bytes {
                pattern.push(if lane == ANY_LANE || self.is_undefined(sources[source]) {
                    shuffle::ANY
                } else if is_zero[source] {
                    shuffle::ZERO
                } else if sources[source] == sources[0] {
                    offset
                } else {
                    shuffle::SECOND + offset
                });
            }
        }
        pattern.resize(operation_size(ty).into(), shuffle::ANY);
        let planner = Planner { features: self.target.features, domain };
        let plan = self.shuffle_plans.entry((pattern, domain)).or_insert_with_key(|(pattern, _)| planner.plan(pattern));
        let plan = plan.clone();
        self.follow_plan(&plan, sources)
    }

    /// Adds a plan's instructions, apart from those that an earlier shuffle in this block has made already.
    fn follow_plan(&mut self, plan: &Plan, sources: [Reg; 2]) -> Reg {
        let step = match plan {
            Plan::Source(source) => return sources[*source],
            Plan::Undefined => return self.undefined(VECTOR),
            Plan::Vector(bytes) => return self.pooled(VECTOR, bytes),
            Plan::Mask(bits) => return self.mask_constant(*bits),
            Plan::Step(step) => step,
        };
        let mut inst = Inst::new(step.opcode, step.size).imm(step.immediate);
        for (role, operand) in &step.operands {
            inst[*role] = self.follow_plan(operand, sources);
            // Reading the half that a register was joined from may leave the join dead.
            if step.size == 16
                && let Some(&low_half) = self.known.low_halves.get(&(inst[*role], 32))
            {
                inst[*role] = low_half;
            }
        }
        let key = ShuffleStep { opcode: step.opcode, size: step.size, immediate: step.immediate, operands: inst.regs };
        if let Some(&known) = self.known.shuffles.get(&key) {
            return known;
        }
        let result = match step.opcode {
            Vextractf128 | Vextractf64x4 => self.high_half(inst[Role::A], step.size),
            Vinsertf128 | Vinsertf64x4 => self.join(inst[Role::A], inst[Role::B], step.size),
            _ => self.make(inst),
        };
        self.known.shuffles.insert(key, result);
        result
    }
}
