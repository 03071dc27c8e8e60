//! The shuffles that one instruction does, from the cheapest to the dearest.

use super::pattern::{
    ANY, BLOCK, ZERO, granularity, is_source, moves, offset_of, source_of, stays_in_blocks, uses_both,
};
use super::{Domain, Plan, Planner, Sources};
use crate::isa::x86::encode::Opcode::*;
use crate::isa::x86::features::Features;
use crate::isa::x86::inst::Role;

/// What a pattern asks of an instruction's operand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Nothing,
    Source(usize),
    Zeros,
}

/// A pattern, with what every matcher asks about it.
struct Request<'p> {
    pattern: &'p [u8],
    sources: Sources<'p>,
    size: usize,
    unit: usize,
}

impl Request<'_> {
    /// What each of two operands must be for an instruction to do the pattern, given the operand and
    /// the offset that each byte of its result comes from.
    fn wants(&self, origin: impl Fn(usize) -> (usize, usize)) -> Option<[Wanted; 2]> {
        let mut operands = [Wanted::Nothing; 2];
        for (at, &byte) in self.pattern.iter().enumerate().filter(|&(_, &byte)| byte != ANY) {
            let (operand, offset) = origin(at);
            let wanted = match byte {
                ZERO => Wanted::Zeros,
                _ if offset_of(byte) == offset => Wanted::Source(source_of(byte)),
                _ => return None,
            };
            if ![Wanted::Nothing, wanted].contains(&std::mem::replace(&mut operands[operand], wanted)) {
                return None;
            }
        }
        Some(operands)
    }

    fn plan_of(&self, wanted: Wanted) -> Plan {
        match wanted {
            Wanted::Nothing => Plan::Undefined,
            Wanted::Source(source) => self.sources[source].clone(),
            Wanted::Zeros => Plan::vector(self.pattern.iter().map(|_| 0)),
        }
    }

    fn two(&self, origin: impl Fn(usize) -> (usize, usize)) -> Option<[Plan; 2]> {
        let operands = match self.wants(origin)? {
            [Wanted::Nothing, only] | [only, Wanted::Nothing] => [only; 2],
            both => both,
        };
        Some(operands.map(|wanted| self.plan_of(wanted)))
    }

    fn one(&self, offset: impl Fn(usize) -> usize) -> Option<Plan> {
        Some(self.plan_of(self.wants(|at| (0, offset(at)))?[0]))
    }

    /// The source lane of the first defined lane that is `lane` modulo `period`, or else `lane` itself.
    fn pick(&self, unit: usize, period: usize, lane: usize) -> usize {
        moves(self.pattern).find(|&(at, _)| at / unit % period == lane).map_or(lane, |(_, byte)| offset_of(byte) / unit)
    }

    /// Four picks of two bits each, and the immediate that holds them.
    fn four_picks(&self, unit: usize, period: usize, first: usize) -> ([usize; 4], usize) {
        let picks = [0, 1, 2, 3].map(|lane| self.pick(unit, period, first + lane) % 4);
        (picks, picks.iter().rev().fold(0, |imm, pick| imm << 2 | pick))
    }

    /// A table with each unit's source unit. Those of the second source follow those of the first.
    fn indices(&self, unit: usize, both: bool) -> Plan {
        Plan::vector(self.pattern.chunks(unit).flat_map(|bytes| {
            let index = |byte| (offset_of(byte) + if both { source_of(byte) * self.size } else { 0 }) / unit;
            moves(bytes).next().map_or(0, |(_, byte)| index(byte) as u64).to_le_bytes().into_iter().take(unit)
        }))
    }

    /// A bit for each unit, set where it comes from the second source.
    fn second_bits(&self, unit: usize) -> u64 {
        moves(self.pattern).fold(0, |bits, (at, byte)| bits | (source_of(byte) as u64) << (at / unit))
    }
}

impl Planner {
    pub(super) fn direct(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let request = &Request { pattern, sources, size: pattern.len(), unit: granularity(pattern) };
        if let Some(same) = request.one(|at| at) {
            return Some(same);
        }
        let in_place = moves(pattern).all(|(at, byte)| at == offset_of(byte));
        let cheap = match (in_place, pattern.contains(&ZERO)) {
            (true, false) => self.blend_by_immediate(request),
            (true, true) if !uses_both(pattern) => {
                Some(self.clear(pattern, sources[source_of(moves(pattern).next()?.1)]))
            }
            _ => self.broadcast(request),
        };
        if cheap.is_some() {
            return cheap;
        }
        let found = if stays_in_blocks(pattern) {
            (self.permute_by_immediate(request))
                .or_else(|| self.unpack(request))
                .or_else(|| self.shift(request))
                .or_else(|| self.two_by_immediate(request))
                .or_else(|| self.insert(request))
                .or_else(|| self.zero_extend(request))
                .or_else(|| self.permute_in_blocks(request))
        } else {
            self.move_blocks(request).or_else(|| self.zero_extend(request))
        };
        match found {
            None if pattern.contains(&ZERO) => None,
            None if in_place => Some(self.blend_by_mask(request)),
            None => self.permute_across(request),
            found => found,
        }
    }

    fn blend_by_immediate(&self, request: &Request) -> Option<Plan> {
        let &Request { size, unit, sources: [a, b], .. } = request;
        if self.has(Features::AVX512) || !self.has(Features::SSE41) {
            return None;
        }
        if unit >= 4 && (self.domain == Domain::Float || self.has(Features::AVX2) || size > BLOCK) {
            return Some(Plan::binary(
                self.choose(size, Blendps, Pblendd),
                size,
                request.second_bits(4) as usize,
                a,
                b,
            ));
        }
        let bits = (request.second_bits(2) | request.second_bits(2) >> 8) as usize & 0xff;
        let [a, b] = request.two(|at| (bits >> (at / 2 % 8) & 1, at)).filter(|_| self.has_integers(size))?;
        Some(Plan::binary(Pblendw, size, bits, &a, &b))
    }

    fn blend_by_mask(&self, request: &Request) -> Plan {
        let &Request { size, unit, pattern, sources: [a, b] } = request;
        if self.has(Features::AVX512) {
            let unit = unit.min(4);
            let mask = Plan::Mask(request.second_bits(unit));
            let opcode = [Pblendmb, Pblendmw, Pblendmd][unit.ilog2() as usize];
            return Plan::step(opcode, size, 0, [(Role::A, a), (Role::B, b), (Role::K, &mask)]);
        }
        let from =
            |source| Plan::vector(pattern.iter().map(move |&byte| if source_of(byte) == source { 0xff } else { 0 }));
        if self.has(Features::SSE41) && self.has_integers(size) {
            let opcode = if self.has(Features::AVX) { Pblendvb_vex } else { Pblendvb };
            return Plan::step(opcode, size, 0, [(Role::A, a), (Role::B, b), (Role::C, &from(1))]);
        }
        let and = self.choose(size, Andps, Pand);
        let (a, b) = (Plan::binary(and, size, 0, a, &from(0)), Plan::binary(and, size, 0, b, &from(1)));
        Plan::binary(self.choose(size, Orps, Por), size, 0, &a, &b)
    }

    fn broadcast(&self, request: &Request) -> Option<Plan> {
        let widest = if request.size > BLOCK { Vbroadcastsd } else { Movddup };
        let all = [(8, widest), (4, Vbroadcastss), (2, Pbroadcastw), (1, Pbroadcastb)];
        all.into_iter()
            .filter(|_| self.has(Features::AVX2))
            .find_map(|(unit, opcode)| Some(Plan::unary(opcode, request.size, 0, &request.one(|at| at % unit)?)))
    }

    fn permute_by_immediate(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let (picks, imm) = request.four_picks(4, 4, 0);
        if let Some(source) = request.one(|at| at / BLOCK * BLOCK + picks[at / 4 % 4] * 4 + at % 4) {
            return Some(match self.choose(size, Vpermilps_imm, Pshufd) {
                Vpermilps_imm if !self.has(Features::AVX) => Plan::binary(Shufps, size, imm, &source, &source),
                opcode => Plan::unary(opcode, size, imm, &source),
            });
        }
        [(Pshuflw, 0), (Pshufhw, 1)].into_iter().filter(|_| self.has_integers(size)).find_map(|(opcode, half)| {
            let (picks, imm) = request.four_picks(2, 8, half * 4);
            let offset = |at: usize| if at / 8 % 2 == half { at / 8 * 8 + picks[at / 2 % 4] * 2 + at % 2 } else { at };
            Some(Plan::unary(opcode, size, imm, &request.one(offset)?))
        })
    }

    fn unpack(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let all = [
            (8, [self.choose(size, Unpcklpd, Punpcklqdq), self.choose(size, Unpckhpd, Punpckhqdq)]),
            (4, [self.choose(size, Unpcklps, Punpckldq), self.choose(size, Unpckhps, Punpckhdq)]),
            (2, [Punpcklwd, Punpckhwd]),
            (1, [Punpcklbw, Punpckhbw]),
        ];
        let half = offset_of(moves(request.pattern).next()?.1) / 8 % 2;
        all.into_iter().filter(|&(unit, _)| unit >= 4 || self.has_integers(size)).find_map(|(unit, opcodes)| {
            let offset = |at: usize| at / BLOCK * BLOCK + half * 8 + at % BLOCK / (2 * unit) * unit + at % unit;
            let [a, b] = request.two(|at| (at / unit % 2, offset(at)))?;
            // `movlhps` can take its second operand from eight bytes of memory.
            let opcode = if opcodes[half] == Unpcklpd && size == BLOCK { Movhps } else { opcodes[half] };
            Some(Plan::binary(opcode, size, 0, &a, &b))
        })
    }

    /// Shifts of lanes or of blocks, and `palignr`.
    fn shift(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let (at, byte) = moves(request.pattern).next().filter(|_| self.has_integers(size))?;
        let all =
            [(2, Psrlw_imm, Psllw_imm), (4, Psrld_imm, Pslld_imm), (8, Psrlq_imm, Psllq_imm), (16, Psrldq, Pslldq)];
        all.into_iter().find_map(|(unit, right, left)| {
            let by = offset_of(byte).wrapping_sub(at) % unit;
            let bits = if unit == BLOCK { 1 } else { 8 };
            let [low, high] = request.wants(|at| ((at % unit + by) / unit, at / unit * unit + (at + by) % unit))?;
            Some(match (low, high) {
                (_, Wanted::Nothing | Wanted::Zeros) => Plan::unary(right, size, by * bits, &request.plan_of(low)),
                (Wanted::Nothing | Wanted::Zeros, _) => {
                    Plan::unary(left, size, (unit - by) * bits, &request.plan_of(high))
                }
                _ if unit == BLOCK && self.has(Features::SSE41) => {
                    Plan::binary(Palignr, size, by, &request.plan_of(high), &request.plan_of(low))
                }
                _ => return None,
            })
        })
    }

    /// `shufps` and `shufpd`.
    fn two_by_immediate(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let (picks, imm) = request.four_picks(4, 4, 0);
        if let Some([a, b]) = request.two(|at| (at / 8 % 2, at / BLOCK * BLOCK + picks[at / 4 % 4] * 4 + at % 4)) {
            return Some(Plan::binary(Shufps, size, imm, &a, &b));
        }
        let imm = (0..size / 8).fold(0, |imm, lane| imm | (request.pick(8, 8, lane) % 2) << lane);
        let [a, b] = request.two(|at| (at / 8 % 2, at / BLOCK * BLOCK + (imm >> (at / 8) & 1) * 8 + at % 8))?;
        Some(Plan::binary(Shufpd, size, imm, &a, &b))
    }

    /// One four-byte lane from anywhere into a register that is otherwise in place.
    fn insert(&self, request: &Request) -> Option<Plan> {
        (0..4).filter(|_| request.size == BLOCK).find_map(|lane| {
            let from = request.pick(4, 4, lane);
            let [a, b] = request.two(|at| if at / 4 == lane { (1, from * 4 + at % 4) } else { (0, at) })?;
            match (lane, from) {
                (0, 0) => Some(Plan::binary(Movss, BLOCK, 0, &a, &b)),
                _ => self.has(Features::SSE41).then(|| Plan::binary(Insertps, BLOCK, from << 6 | lane << 4, &a, &b)),
            }
        })
    }

    fn zero_extend(&self, request: &Request) -> Option<Plan> {
        let all = [
            (4, 8, Pmovzxdq),
            (2, 4, Pmovzxwd),
            (2, 8, Pmovzxwq),
            (1, 2, Pmovzxbw),
            (1, 4, Pmovzxbd),
            (1, 8, Pmovzxbq),
        ];
        let available = self.has(Features::SSE41) && self.has_integers(request.size);
        all.into_iter().filter(|_| available).find_map(|(from, to, opcode)| {
            match request.wants(|at| (usize::from(at % to >= from), at / to * from + at % to))? {
                [source, Wanted::Nothing | Wanted::Zeros] => {
                    Some(Plan::unary(opcode, request.size, 0, &request.plan_of(source)))
                }
                _ => None,
            }
        })
    }

    fn permute_in_blocks(&self, request: &Request) -> Option<Plan> {
        let &Request { size, unit, pattern, sources } = request;
        let source = sources[source_of(moves(pattern).next().filter(|_| !uses_both(pattern))?.1)];
        if unit >= 4 && !pattern.contains(&ZERO) && self.choose(size, Vpermilps, Pshufb) == Vpermilps && size > BLOCK {
            return Some(Plan::binary(Vpermilps, size, 0, source, &request.indices(4, false)));
        }
        let table = || Plan::vector(pattern.iter().map(|&byte| if is_source(byte) { byte % 16 } else { 0x80 }));
        (self.has(Features::SSE41) && self.has_integers(size)).then(|| Plan::binary(Pshufb, size, 0, source, &table()))
    }

    /// Whole blocks, eight-byte lanes by an immediate, and `valignd`.
    fn move_blocks(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let half = size / 2;
        if let Some([low, high]) = request.two(|at| (at / half, at % half)) {
            return Some(Plan::binary(if size == 64 { Vinsertf64x4 } else { Vinsertf128 }, size, 1, &low, &high));
        }
        if request.pattern[half..].iter().all(|&byte| byte == ANY)
            && let Some(source) = request.one(|at| at + half)
        {
            return Some(Plan::step(
                if size == 64 { Vextractf64x4 } else { Vextractf128 },
                size,
                1,
                [(Role::A, &source)],
            ));
        }
        let blocks = size / BLOCK;
        let picks = [0, 1, 2, 3].map(|block| request.pick(BLOCK, 4, block) % blocks);
        if let Some([a, b]) = request.two(|at| (at / half, picks[at / BLOCK] * BLOCK + at % BLOCK)) {
            let packed = picks[..blocks].iter().rev().fold(0, |imm, pick| imm * blocks + pick);
            return Some(match self.has(Features::AVX512) {
                true => Plan::binary(Vshuff32x4, size, packed, &a, &b),
                false => Plan::binary(Vperm2f128, size, picks[0] | (picks[1] + 2) << 4, &a, &b),
            });
        }
        let (picks, imm) = request.four_picks(8, 4, 0);
        if self.has(Features::AVX2)
            && let Some(source) = request.one(|at| at / 32 * 32 + picks[at / 8 % 4] * 8 + at % 8)
        {
            return Some(Plan::unary(self.choose(size, Vpermpd, Vpermq), size, imm, &source));
        }
        let (at, byte) = moves(request.pattern).next().filter(|_| self.has(Features::AVX512))?;
        let by = offset_of(byte).wrapping_sub(at) % size / 4;
        let [low, high] = request.two(|at| ((at + by * 4) / size, (at + by * 4) % size))?;
        Some(Plan::binary(Valignd, size, by, &high, &low))
    }

    /// Permutations by a table of indices.
    fn permute_across(&self, request: &Request) -> Option<Plan> {
        let &Request { size, pattern, sources, .. } = request;
        let unit = request.unit.min(4);
        let both = uses_both(pattern);
        let needs = match unit {
            4 if !both && size > BLOCK => Features::AVX2,
            1 => Features::VBMI,
            _ => Features::AVX512,
        };
        let indices = self.has(needs).then(|| request.indices(unit, both))?;
        let by_unit = unit.ilog2() as usize;
        Some(if both {
            let operands = [(Role::Old, sources[0]), (Role::A, &indices), (Role::B, sources[1])];
            Plan::step([Vpermt2b, Vpermt2w, Vpermt2d][by_unit], size, 0, operands)
        } else {
            let source = sources[source_of(moves(pattern).next()?.1)];
            Plan::binary([Vpermb, Vpermw, self.choose(size, Vpermps, Vpermd)][by_unit], size, 0, &indices, source)
        })
    }
}
