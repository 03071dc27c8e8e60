//! The shuffles that one instruction does, from the cheapest to the costliest.
//!
//! A matcher first guesses the instruction's immediate from the pattern. It then describes the instruction by the
//! *origin* of each byte of its result: which operand it comes from, and from what offset. [`Request::match_operands`]
//! checks the whole pattern against that, and finds what each operand must be.

use super::pattern::*;
use super::{Domain, Plan, Planner, Sources};
use crate::isa::Features;
use crate::isa::x86::inst::Role;
use crate::isa::x86::opcodes::Opcode::{self, *};

/// What an instruction's operand must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operand {
    Anything,
    Source(usize),
    Zeros,
}

impl Operand {
    fn may_be_zeros(self) -> bool {
        matches!(self, Self::Anything | Self::Zeros)
    }
}

/// A pattern, with what every matcher asks about it.
struct Request<'p> {
    pattern: &'p [u8],
    sources: Sources<'p>,
    size: usize,
    /// The pattern's [`granularity`].
    unit: usize,
}

/// Four lanes, each of which is chosen from four, as in `pshufd`.
#[derive(Clone, Copy)]
struct FourPicks([usize; 4]);

impl FourPicks {
    fn immediate(self) -> usize {
        let [first, second, third, fourth] = self.0;
        first | second << 2 | third << 4 | fourth << 6
    }

    /// The offset that a byte comes from, when each group of four lanes of this size is permuted alike.
    fn offset(self, lane_bytes: usize, at: usize) -> usize {
        let group_start = at / (4 * lane_bytes) * (4 * lane_bytes);
        group_start + self.0[at / lane_bytes % 4] * lane_bytes + at % lane_bytes
    }
}

impl Request<'_> {
    /// What each of two operands must be for an instruction to do the pattern, if it can at all.
    fn match_operands(&self, origin: impl Fn(usize) -> (usize, usize)) -> Option<[Operand; 2]> {
        let mut operands = [Operand::Anything; 2];
        for (at, &byte) in self.pattern.iter().enumerate() {
            if byte == ANY {
                continue;
            }
            let (index, offset) = origin(at);
            let needed = match byte {
                ZERO => Operand::Zeros,
                _ if offset_of(byte) == offset => Operand::Source(source_of(byte)),
                _ => return None,
            };
            if operands[index] != Operand::Anything && operands[index] != needed {
                return None;
            }
            operands[index] = needed;
        }
        Some(operands)
    }

    fn plan_of(&self, operand: Operand) -> Plan {
        match operand {
            Operand::Anything => Plan::Undefined,
            Operand::Source(source) => self.sources[source].clone(),
            Operand::Zeros => Plan::vector(std::iter::repeat_n(0, self.size)),
        }
    }

    /// The plans of two operands. One that does not matter is made the same as the other.
    fn match_binary(&self, origin: impl Fn(usize) -> (usize, usize)) -> Option<[Plan; 2]> {
        let operands = match self.match_operands(origin)? {
            [Operand::Anything, only] | [only, Operand::Anything] => [only; 2],
            both => both,
        };
        Some(operands.map(|operand| self.plan_of(operand)))
    }

    /// The plan of an only operand, given the offset in it that each byte of the result comes from.
    fn match_unary(&self, offset: impl Fn(usize) -> usize) -> Option<Plan> {
        let [operand, _] = self.match_operands(|at| (0, offset(at)))?;
        Some(self.plan_of(operand))
    }

    /// Guesses the source lane that a lane of the result picks, where picks repeat every `period` lanes. A lane that
    /// nothing is asked of picks itself.
    fn guess_pick(&self, lane_bytes: usize, period: usize, lane: usize) -> usize {
        match moves(self.pattern).find(|&(at, _)| at / lane_bytes % period == lane) {
            Some((_, byte)) => offset_of(byte) / lane_bytes,
            None => lane,
        }
    }

    fn guess_four_picks(&self, lane_bytes: usize, period: usize, first_lane: usize) -> FourPicks {
        FourPicks([0, 1, 2, 3].map(|lane| self.guess_pick(lane_bytes, period, first_lane + lane) % 4))
    }

    /// A table with the source lane of each lane. If both sources are read, the lanes of the second follow the first's.
    fn index_table(&self, lane_bytes: usize) -> Plan {
        let second_start = if uses_both(self.pattern) { self.size } else { 0 };
        let mut table = Bytes::new();
        for lane in self.pattern.chunks(lane_bytes) {
            let offset = first_move(lane).map_or(0, |(_, byte)| source_of(byte) * second_start + offset_of(byte));
            table.extend_from_slice(&(offset / lane_bytes).to_le_bytes()[..lane_bytes]);
        }
        Plan::vector(table)
    }

    /// A bit for each lane, which is set if it comes from the second source.
    fn blend_bits(&self, lane_bytes: usize) -> u64 {
        moves(self.pattern).fold(0, |bits, (at, byte)| bits | (source_of(byte) as u64) << (at / lane_bytes))
    }
}

impl Planner {
    pub(super) fn direct(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let request = &Request { pattern, sources, size: pattern.len(), unit: granularity(pattern) };
        if let Some(unchanged) = request.match_unary(|at| at) {
            return Some(unchanged);
        }
        let has_zeros = pattern.contains(&ZERO);
        let is_in_place = moves(pattern).all(|(at, byte)| at == offset_of(byte));
        if is_in_place && has_zeros && !uses_both(pattern) {
            return Some(self.clear_zeros(pattern, sources[only_source(pattern)]));
        }
        let is_blend = is_in_place && !has_zeros;
        let cheapest = if is_blend { self.blend_by_immediate(request) } else { self.broadcast(request) };
        if let Some(plan) = cheapest.or_else(|| self.ordinary_shuffle(request)) {
            return Some(plan);
        }
        // The rest need a constant, and cannot make zeros.
        if is_blend {
            Some(self.blend_by_mask(request))
        } else if has_zeros {
            None
        } else {
            self.permute_by_table(request)
        }
    }

    /// The first of these matchers that applies.
    fn ordinary_shuffle(&self, request: &Request) -> Option<Plan> {
        let matchers: &[fn(&Self, &Request) -> Option<Plan>] = if stays_in_blocks(request.pattern) {
            &[
                Self::permute_by_immediate,
                Self::unpack,
                Self::shift,
                Self::shuffle_two_by_immediate,
                Self::insert,
                Self::zero_extend,
                Self::permute_in_blocks,
            ]
        } else {
            &[Self::move_blocks, Self::permute_quadwords, Self::rotate, Self::zero_extend]
        };
        matchers.iter().find_map(|matcher| matcher(self, request))
    }

    /// `blendps`, `vpblendd` and `pblendw`. With AVX-512, a blend by a mask register is better, as it can be folded.
    fn blend_by_immediate(&self, request: &Request) -> Option<Plan> {
        let &Request { size, unit, sources: [a, b], .. } = request;
        if self.has(Features::AVX512) || !self.has(Features::SSE41) {
            return None;
        }
        if unit >= 4 && (self.domain == Domain::Float || self.has(Features::AVX2) || size > BLOCK) {
            let opcode = self.by_domain(size, Blendps, Pblendd);
            return Some(Plan::binary_imm(opcode, size, a, b, request.blend_bits(4) as usize));
        }
        if !self.has_integers(size) {
            return None;
        }
        // `pblendw` uses the same eight bits for each block.
        let bits = (request.blend_bits(2) | request.blend_bits(2) >> 8) as usize & 0xff;
        let [a, b] = request.match_binary(|at| (bits >> (at / 2 % 8) & 1, at))?;
        Some(Plan::binary_imm(Pblendw, size, &a, &b, bits))
    }

    /// Any blend. Without SSE4.1 that takes three instructions.
    fn blend_by_mask(&self, request: &Request) -> Plan {
        let &Request { size, unit, pattern, sources: [a, b] } = request;
        if self.has(Features::AVX512) {
            let (opcode, lane_bytes) = match unit {
                1 => (Pblendmb, 1),
                2 => (Pblendmw, 2),
                _ => (Pblendmd, 4),
            };
            let mask = Plan::Mask(request.blend_bits(lane_bytes));
            return Plan::step(opcode, size, 0, &[(Role::A, a), (Role::B, b), (Role::K, &mask)]);
        }
        let mask_of =
            |source| Plan::vector(pattern.iter().map(|&byte| if source_of(byte) == source { 0xff } else { 0 }));
        if self.has(Features::SSE41) && self.has_integers(size) {
            let opcode = if self.has(Features::AVX) { Pblendvb_vex } else { Pblendvb };
            return Plan::step(opcode, size, 0, &[(Role::A, a), (Role::B, b), (Role::C, &mask_of(1))]);
        }
        let and = self.by_domain(size, Andps, Pand);
        let (a, b) = (Plan::binary(and, size, a, &mask_of(0)), Plan::binary(and, size, b, &mask_of(1)));
        Plan::binary(self.by_domain(size, Orps, Por), size, &a, &b)
    }

    /// The first lane in all lanes.
    fn broadcast(&self, request: &Request) -> Option<Plan> {
        if !self.has(Features::AVX2) {
            return None;
        }
        let of_eight_bytes = if request.size > BLOCK { Vbroadcastsd } else { Movddup };
        for (lane_bytes, opcode) in [(8, of_eight_bytes), (4, Vbroadcastss), (2, Pbroadcastw), (1, Pbroadcastb)] {
            if let Some(source) = request.match_unary(|at| at % lane_bytes) {
                return Some(Plan::unary(opcode, request.size, &source));
            }
        }
        None
    }

    /// `pshufd` and its float twins, and `pshuflw` and `pshufhw`, which each permute one half of a block.
    fn permute_by_immediate(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let picks = request.guess_four_picks(4, 4, 0);
        if let Some(source) = request.match_unary(|at| picks.offset(4, at)) {
            let opcode = self.by_domain(size, Vpermilps_imm, Pshufd);
            if opcode == Vpermilps_imm && !self.has(Features::AVX) {
                return Some(Plan::binary_imm(Shufps, size, &source, &source, picks.immediate()));
            }
            return Some(Plan::unary_imm(opcode, size, &source, picks.immediate()));
        }
        if !self.has_integers(size) {
            return None;
        }
        for (opcode, half) in [(Pshuflw, 0), (Pshufhw, 1)] {
            let picks = request.guess_four_picks(2, 8, 4 * half);
            if let Some(source) = request.match_unary(|at| if at / 8 % 2 == half { picks.offset(2, at) } else { at }) {
                return Some(Plan::unary_imm(opcode, size, &source, picks.immediate()));
            }
        }
        None
    }

    /// Interleaves the low halves, or the high halves, of the blocks of two operands.
    fn unpack(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let unpacks = [
            (8, [self.by_domain(size, Unpcklpd, Punpcklqdq), self.by_domain(size, Unpckhpd, Punpckhqdq)]),
            (4, [self.by_domain(size, Unpcklps, Punpckldq), self.by_domain(size, Unpckhps, Punpckhdq)]),
            (2, [Punpcklwd, Punpckhwd]),
            (1, [Punpcklbw, Punpckhbw]),
        ];
        let (_, first_byte) = first_move(request.pattern)?;
        let half = offset_of(first_byte) / 8 % 2;
        for (lane_bytes, opcodes) in unpacks {
            if lane_bytes < 4 && !self.has_integers(size) {
                break;
            }
            let origin = |at| {
                let (operand, offset) = unpack_origin(lane_bytes, at);
                (operand, 8 * half + offset)
            };
            if let Some([a, b]) = request.match_binary(origin) {
                // `movlhps` does the same, and can take its second operand from just eight bytes of memory.
                let opcode = if opcodes[half] == Unpcklpd && size == BLOCK { Movhps } else { opcodes[half] };
                return Some(Plan::binary(opcode, size, &a, &b));
            }
        }
        None
    }

    /// Shifts of lanes or of whole blocks, and `palignr`.
    ///
    /// Each is seen as shifting a pair of lanes, `high:low`, to the right. If `high` is zeros, that is a right shift.
    /// If `low` is, it is a left shift of `high`.
    fn shift(&self, request: &Request) -> Option<Plan> {
        const SHIFTS: [(usize, [Opcode; 2]); 4] = [
            (2, [Psrlw_imm, Psllw_imm]),
            (4, [Psrld_imm, Pslld_imm]),
            (8, [Psrlq_imm, Psllq_imm]),
            (16, [Psrldq, Pslldq]),
        ];
        let size = request.size;
        if !self.has_integers(size) {
            return None;
        }
        let (first_at, first_byte) = first_move(request.pattern)?;
        for (lane_bytes, [right, left]) in SHIFTS {
            let by = offset_of(first_byte).wrapping_sub(first_at) % lane_bytes;
            let origin = |at: usize| {
                let in_pair = at % lane_bytes + by;
                (in_pair / lane_bytes, at / lane_bytes * lane_bytes + in_pair % lane_bytes)
            };
            let Some([low, high]) = request.match_operands(origin) else { continue };
            // Shifts of blocks count in bytes, and those of lanes in bits.
            let count_per_byte = if lane_bytes == BLOCK { 1 } else { 8 };
            if high.may_be_zeros() {
                return Some(Plan::unary_imm(right, size, &request.plan_of(low), by * count_per_byte));
            }
            if low.may_be_zeros() {
                return Some(Plan::unary_imm(left, size, &request.plan_of(high), (lane_bytes - by) * count_per_byte));
            }
            if lane_bytes == BLOCK && self.has(Features::SSE41) {
                return Some(Plan::binary_imm(Palignr, size, &request.plan_of(high), &request.plan_of(low), by));
            }
        }
        None
    }

    /// `shufps` and `shufpd`, which fill the low half of each block from one operand, and the high half from the other.
    fn shuffle_two_by_immediate(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        let operand_of = |at: usize| at / 8 % 2;
        let picks = request.guess_four_picks(4, 4, 0);
        if let Some([a, b]) = request.match_binary(|at| (operand_of(at), picks.offset(4, at))) {
            return Some(Plan::binary_imm(Shufps, size, &a, &b, picks.immediate()));
        }
        // `shufpd` has a bit for each lane of the whole register.
        let mut bits = 0;
        for lane in 0..size / 8 {
            bits |= (request.guess_pick(8, 8, lane) % 2) << lane;
        }
        let offset = |at: usize| block_start(at) + (bits >> (at / 8) & 1) * 8 + at % 8;
        let [a, b] = request.match_binary(|at| (operand_of(at), offset(at)))?;
        Some(Plan::binary_imm(Shufpd, size, &a, &b, bits))
    }

    /// One four-byte lane from anywhere, into a register that is otherwise in place.
    fn insert(&self, request: &Request) -> Option<Plan> {
        if request.size != BLOCK {
            return None;
        }
        for to in 0..4 {
            let from = request.guess_pick(4, 4, to);
            let origin = |at: usize| if at / 4 == to { (1, from * 4 + at % 4) } else { (0, at) };
            let Some([a, b]) = request.match_binary(origin) else { continue };
            if to == 0 && from == 0 {
                return Some(Plan::binary(Movss, BLOCK, &a, &b));
            }
            if self.has(Features::SSE41) {
                return Some(Plan::binary_imm(Insertps, BLOCK, &a, &b, from << 6 | to << 4));
            }
        }
        None
    }

    fn zero_extend(&self, request: &Request) -> Option<Plan> {
        const EXTENSIONS: [(usize, usize, Opcode); 6] = [
            (4, 8, Pmovzxdq),
            (2, 4, Pmovzxwd),
            (2, 8, Pmovzxwq),
            (1, 2, Pmovzxbw),
            (1, 4, Pmovzxbd),
            (1, 8, Pmovzxbq),
        ];
        if !self.has(Features::SSE41) || !self.has_integers(request.size) {
            return None;
        }
        for (narrow, wide, opcode) in EXTENSIONS {
            // The added bytes count as coming from a second operand, which must be zeros.
            let origin = |at: usize| (usize::from(at % wide >= narrow), at / wide * narrow + at % wide);
            if let Some([source, added]) = request.match_operands(origin)
                && added.may_be_zeros()
            {
                return Some(Plan::unary(opcode, request.size, &request.plan_of(source)));
            }
        }
        None
    }

    /// `vpermilps` and `pshufb`, which permute each block of one source by a table.
    fn permute_in_blocks(&self, request: &Request) -> Option<Plan> {
        /// In the table of `pshufb`, this gives a zero.
        const CLEAR: u8 = 0x80;
        let &Request { size, unit, pattern, sources } = request;
        if uses_both(pattern) {
            return None;
        }
        let source = sources[only_source(pattern)];
        let prefers_floats = self.by_domain(size, Vpermilps, Pshufb) == Vpermilps;
        if prefers_floats && size > BLOCK && unit >= 4 && !pattern.contains(&ZERO) {
            return Some(Plan::binary(Vpermilps, size, source, &request.index_table(4)));
        }
        if !self.has(Features::SSE41) || !self.has_integers(size) {
            return None;
        }
        let table = Plan::vector(pattern.iter().map(|&byte| if is_from_source(byte) { byte % 16 } else { CLEAR }));
        Some(Plan::binary(Pshufb, size, source, &table))
    }

    /// Moves of whole halves and whole blocks.
    fn move_blocks(&self, request: &Request) -> Option<Plan> {
        let (size, half) = (request.size, request.size / 2);
        if let Some([low, high]) = request.match_binary(|at| (at / half, at % half)) {
            return Some(Plan::join(size, &low, &high));
        }
        if is_blank(&request.pattern[half..])
            && let Some(source) = request.match_unary(|at| at + half)
        {
            return Some(Plan::high_half(size, &source));
        }
        // These fill the low half of the result from any blocks of one operand, and the high half from the other.
        let block_count = size / BLOCK;
        let picks = [0, 1, 2, 3].map(|block| request.guess_pick(BLOCK, 4, block) % block_count);
        let [a, b] = request.match_binary(|at| (at / half, picks[at / BLOCK] * BLOCK + at % BLOCK))?;
        Some(if size == 64 {
            Plan::binary_imm(Vshuff32x4, size, &a, &b, FourPicks(picks).immediate())
        } else if self.has(Features::AVX512) {
            Plan::binary_imm(Vshuff32x4, size, &a, &b, picks[0] | picks[1] << 1)
        } else {
            // This one numbers the blocks of its second operand from 2.
            Plan::binary_imm(Vperm2f128, size, &a, &b, picks[0] | (picks[1] + 2) << 4)
        })
    }

    /// `vpermq` and `vpermpd`.
    fn permute_quadwords(&self, request: &Request) -> Option<Plan> {
        if !self.has(Features::AVX2) {
            return None;
        }
        let picks = request.guess_four_picks(8, 4, 0);
        let source = request.match_unary(|at| picks.offset(8, at))?;
        Some(Plan::unary_imm(self.by_domain(request.size, Vpermpd, Vpermq), request.size, &source, picks.immediate()))
    }

    /// `valignd`, which shifts the pair `high:low` of whole registers to the right by four-byte lanes.
    fn rotate(&self, request: &Request) -> Option<Plan> {
        let size = request.size;
        if !self.has(Features::AVX512) {
            return None;
        }
        let (first_at, first_byte) = first_move(request.pattern)?;
        let lanes = offset_of(first_byte).wrapping_sub(first_at) % size / 4;
        let [low, high] = request.match_binary(|at| ((at + 4 * lanes) / size, (at + 4 * lanes) % size))?;
        Some(Plan::binary_imm(Valignd, size, &high, &low, lanes))
    }

    /// Any permutation of one source or two, by a table of indices.
    fn permute_by_table(&self, request: &Request) -> Option<Plan> {
        let &Request { size, unit, pattern, sources } = request;
        let (lane_bytes, of_one_source, of_two_sources) = match unit {
            1 => (1, Vpermb, Vpermt2b),
            2 => (2, Vpermw, Vpermt2w),
            _ => (4, self.by_domain(size, Vpermps, Vpermd), Vpermt2d),
        };
        let needed = match lane_bytes {
            1 => Features::VBMI,
            4 if !uses_both(pattern) && size > BLOCK => Features::AVX2,
            _ => Features::AVX512,
        };
        if !self.has(needed) {
            return None;
        }
        let table = request.index_table(lane_bytes);
        Some(if uses_both(pattern) {
            Plan::step(of_two_sources, size, 0, &[(Role::Old, sources[0]), (Role::A, &table), (Role::B, sources[1])])
        } else {
            Plan::binary(of_one_source, size, &table, sources[only_source(pattern)])
        })
    }
}
