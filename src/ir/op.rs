//! The table of operations: the one vocabulary that every pass matches on.
//!
//! An [`Op`] is polymorphic. At the types where Cranelift has an instruction for it, it is stored
//! as that instruction; elsewhere it is a *pseudo-operation*, a call to a reserved name.
//! Lane-wise operations take scalars or vectors. An *undefined* lane holds arbitrary bits, which
//! never cause a trap. A *condition* is an `i8` holding 0 or 1 for scalars, and a mask for vectors.

use super::{Constant, FloatCC, IntCC, Mem, StackSlot, Symbol};
use cranelift_codegen::ir::Opcode;
use cranelift_entity::entity_impl;

/// A shuffle's list of source lanes, interned in its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Pattern(u32);
entity_impl!(Pattern, "pattern");

/// In a [`Pattern`], a result lane that is undefined.
pub(crate) const ANY_LANE: u16 = u16::MAX;

/// How a function takes its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Conv {
    /// The platform's C convention. A call is also valid when the callee is variadic.
    C,
    /// The registers of `__vectorcall` on Windows, and `C` elsewhere. The first four integers and the first six
    /// floats or vectors are in registers, whatever their positions, so the front end pads the list.
    Vectorcall,
    /// Ours: vectors in registers, and several results.
    Lanes,
}

/// How a reduction or an atomic update combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Combine {
    Add,
    And,
    Or,
    Xor,
    MinS,
    MinU,
    MaxS,
    MaxU,
    FAdd,
    MinFast,
    MaxFast,
}

impl Combine {
    pub(crate) const ALL: [Self; 11] = {
        use Combine::*;
        [Add, And, Or, Xor, MinS, MinU, MaxS, MaxU, FAdd, MinFast, MaxFast]
    };

    pub(crate) fn op(self) -> Op {
        match self {
            Self::Add => Op::Add,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::MinS => Op::MinS,
            Self::MinU => Op::MinU,
            Self::MaxS => Op::MaxS,
            Self::MaxU => Op::MaxU,
            Self::FAdd => Op::FAdd,
            Self::MinFast => Op::MinFast,
            Self::MaxFast => Op::MaxFast,
        }
    }
}

/// The cache that a prefetch fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Locality {
    L1,
    L2,
    L3,
    Once,
    Write,
}

/// The family of an operation, which fixes its operands and what a pass may do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// No operands and no effects. Constants stand in the entry block.
    Constant,
    /// Lane `n` of the result depends only on lane `n` of the vector operands, and on scalar ones.
    Lanewise,
    /// Lane-wise, and its first two operands may swap.
    Commutative,
    /// Lane-wise, from one lane type to another.
    Convert,
    /// No effects, but moves data between lanes, or between scalars and vectors.
    CrossLane,
    /// Reads memory.
    Read,
    /// Writes memory.
    Write,
    /// May read and write any memory that has escaped, and is never moved or deleted.
    Barrier,
    /// Touches no memory, but is never moved or deleted.
    Pinned,
    /// Ends a block.
    Terminator,
}

macro_rules! operations {
    (
        plain { $($(#[$doc:meta])* $plain:ident $name:literal $class:ident $($opcode:ident)?;)* }
        with_immediates { $($(#[$idoc:meta])* $rich:ident($($field:ty),*) $iname:literal $iclass:ident;)* }
    ) => {
        /// An operation with its immediates. The operands are listed in each row's comment.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Op {
            $($(#[$doc])* $plain,)*
            $($(#[$idoc])* $rich($($field),*),)*
        }

        impl Op {
            /// Every operation that has no immediate.
            pub(crate) const PLAIN: &[Op] = &[$(Op::$plain),*];

            /// The name in text, without immediates.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Op::$plain => $name,)*
                    $(Op::$rich(..) => $iname,)*
                }
            }

            #[inline]
            pub(crate) fn class(self) -> Class {
                match self {
                    $(Op::$plain => Class::$class,)*
                    $(Op::$rich(..) => Class::$iclass,)*
                }
            }

            /// Cranelift's instruction for a plain operation, at the types where it applies.
            pub(super) fn opcode(self) -> Option<Opcode> {
                match self {
                    $($(Op::$plain => Some(Opcode::$opcode),)?)*
                    _ => None,
                }
            }

            /// The plain operation that a Cranelift instruction stands for.
            pub(crate) fn from_opcode(opcode: Opcode) -> Option<Op> {
                match opcode {
                    $($(Opcode::$opcode => Some(Op::$plain),)?)*
                    _ => None,
                }
            }
        }
    };
}

operations! {
    plain {
        /// Not an instruction: what [`Func::op_of`](super::Func::op_of) says of a block parameter.
        Param "param" Pinned;
        /// A value whose lanes are all undefined.
        Undef "undef" Constant;

        Add "iadd" Commutative Iadd;
        Sub "isub" Lanewise Isub;
        Mul "imul" Commutative Imul;
        /// Wraps like `Add`, and promises no signed overflow in the lanes that form an address.
        AddNsw "iadd_nsw" Commutative;
        SubNsw "isub_nsw" Lanewise;
        MulNsw "imul_nsw" Commutative;
        /// `(pointer, bytes)`, both of 64 bits: wraps like `Add`, and promises that an access through the result
        /// stays inside the object that `pointer` points into. Other arithmetic says nothing about objects.
        PtrAdd "iadd_ptr" Lanewise;
        Neg "ineg" Lanewise Ineg;
        Abs "iabs" Lanewise Iabs;
        MulHiS "smulhi" Commutative Smulhi;
        MulHiU "umulhi" Commutative Umulhi;
        /// A scalar division traps on zero or overflow. A vector's lane is then undefined.
        DivS "sdiv" Lanewise Sdiv;
        DivU "udiv" Lanewise Udiv;
        RemS "srem" Lanewise Srem;
        RemU "urem" Lanewise Urem;
        MinS "smin" Commutative Smin;
        MinU "umin" Commutative Umin;
        MaxS "smax" Commutative Smax;
        MaxU "umax" Commutative Umax;
        AddSatS "sadd_sat" Commutative SaddSat;
        AddSatU "uadd_sat" Commutative UaddSat;
        SubSatS "ssub_sat" Lanewise SsubSat;
        SubSatU "usub_sat" Lanewise UsubSat;
        /// `(a + b + 1) >> 1`, unsigned and without overflow.
        AvgU "avg_round" Commutative AvgRound;
        /// The bitwise operations take integers, floats and masks.
        And "band" Commutative Band;
        Or "bor" Commutative Bor;
        Xor "bxor" Commutative Bxor;
        Not "bnot" Lanewise Bnot;
        /// `a & !b`.
        AndNot "band_not" Lanewise;
        /// `(value, count)`. A scalar count, of any integer type, is taken modulo the lane's bits.
        /// A vector count has the value's type, is unsigned, and shifts everything out when too large.
        Shl "ishl" Lanewise Ishl;
        ShrU "ushr" Lanewise Ushr;
        ShrS "sshr" Lanewise Sshr;
        /// Of zero, the lane's bits.
        Clz "clz" Lanewise Clz;
        Ctz "ctz" Lanewise Ctz;
        Popcnt "popcnt" Lanewise Popcnt;
        /// Of a scalar `i64`: a byte for the position of each set bit of its low eight. The first four
        /// start at the low end, the last four finish at the high end, and any bytes left over are 0.
        CompressOrder "compress_order" Lanewise;

        FAdd "fadd" Commutative Fadd;
        FSub "fsub" Lanewise Fsub;
        FMul "fmul" Commutative Fmul;
        FDiv "fdiv" Lanewise Fdiv;
        FNeg "fneg" Lanewise Fneg;
        FAbs "fabs" Lanewise Fabs;
        Sqrt "sqrt" Lanewise Sqrt;
        /// `a * b + c`, rounded once where the target can fuse, and twice where it cannot.
        Fma "fma" Commutative Fma;
        CopySign "fcopysign" Lanewise Fcopysign;
        /// Propagates NaN, and orders -0 below +0.
        FMin "fmin" Commutative Fmin;
        FMax "fmax" Commutative Fmax;
        /// `a < b ? a : b`.
        MinFast "fmin_fast" Lanewise;
        /// `a > b ? a : b`.
        MaxFast "fmax_fast" Lanewise;
        Floor "floor" Lanewise Floor;
        Ceil "ceil" Lanewise Ceil;
        Trunc "trunc" Lanewise Trunc;
        Nearest "nearest" Lanewise Nearest;
        /// `1 / a` for `f32`, with a relative error below 2^-11.
        Rcp "rcp" Lanewise;
        /// `1 / sqrt(a)` for `f32`, with a relative error below 2^-11.
        Rsqrt "rsqrt" Lanewise;

        /// `(condition, a, b)`. A scalar condition, true when not zero, may also choose between vectors.
        Select "select" Lanewise Select;
        /// `(bits, a, b)`, all of one type: `a` where a bit is set, else `b`.
        BitSelect "bitselect" Lanewise Bitselect;

        ExtS "sextend" Convert Sextend;
        ExtU "uextend" Convert Uextend;
        /// Keeps each lane's low bits. After `split` it may take two operands, and then halves
        /// the lanes of the first followed by those of the second.
        Narrow "ireduce" Convert Ireduce;
        /// After `split`: `Narrow` of lanes that are known to be 0 or -1.
        MaskNarrow "mask_narrow" Convert;
        FloatWiden "fpromote" Convert Fpromote;
        FloatNarrow "fdemote" Convert Fdemote;
        /// From an `i16` that holds an IEEE half to `f32`.
        FromHalf "from_half" Convert;
        /// From `f32` to an `i16` that holds an IEEE half, rounding to nearest even.
        ToHalf "to_half" Convert;
        /// From an integer of any width to a float.
        FromS "fcvt_from_sint" Convert FcvtFromSint;
        FromU "fcvt_from_uint" Convert FcvtFromUint;
        /// From a float to an integer of any width, toward zero. Undefined when out of range.
        ToS "to_sint" Convert;
        ToU "to_uint" Convert;
        /// Saturates, and takes NaN to 0.
        ToSatS "fcvt_to_sint_sat" Convert FcvtToSintSat;
        ToSatU "fcvt_to_uint_sat" Convert FcvtToUintSat;

        /// The same bytes, little-endian, as another type of that size. Never a mask.
        Bitcast "bitcast" CrossLane Bitcast;
        /// A scalar in every lane. A mask is the splat of a condition.
        Splat "splat" CrossLane Splat;
        /// `(vector, lane: i32)`, the lane taken modulo the lane count.
        ExtractAt "extract_at" CrossLane;
        /// `(table, lanes)`: for each `i32` in `lanes`, that lane of `table`, modulo its lane count.
        Permute "permute" CrossLane;
        /// The lanes of all operands, which have one type, in order. Two operands after `split`.
        Concat "concat" CrossLane;
        /// Whether any lane of a mask is on, as a condition.
        Any "any" CrossLane;
        All "all" CrossLane;
        /// A mask of up to 64 lanes as the low bits of an `i64`.
        MaskBits "mask_bits" CrossLane;
        /// The mask whose lanes are the low bits of an `i64`.
        MaskFromBits "mask_from_bits" CrossLane;

        /// `(address, value)`: stores the value, and gives the old one.
        AtomicSwap "atomic_swap" Barrier;
        /// `(address, expected, new)`: gives the old value.
        AtomicCas "atomic_cas" Barrier;
        Fence "fence" Barrier;
        /// The cycle counter, as an `i64`.
        Clock "clock" Barrier;
        /// Gives random bits (`i16`, `i32` or `i64`), and a condition that says whether they are valid.
        Random "random" Pinned;
        /// `(bytes: i64)`: the address of stack memory that lasts until the function returns,
        /// aligned to 64 bytes.
        Alloca "alloca" Pinned;
        /// The floating-point control word, as an `i32`.
        GetFloatMode "get_float_mode" Barrier;
        SetFloatMode "set_float_mode" Barrier;
        /// `(parameters...)`: any two of these pointer parameters are equal, or lead to different bytes.
        Distinct "distinct" Pinned;
        /// `(condition, tail_is_rare)`, in the header of a `foreach`'s loop: gives the condition, which says whether
        /// all lanes are on. Once that is false, it stays false until the loop ends. The second operand is a hint.
        WholeGang "whole_gang" Pinned;

        Jump "jump" Terminator Jump;
        /// `(integer)`: takes the first edge when it is not zero.
        Brif "brif" Terminator Brif;
        Return "return" Terminator Return;
        Trap "trap" Terminator Trap;
    }
    with_immediates {
        /// A scalar's bits, zero-extended.
        Const(u64) "const" Constant;
        /// A vector whose lanes differ. One with equal lanes is the `Splat` of a `Const`.
        Vconst(Constant) "vconst" Constant;
        StackAddr(StackSlot) "stack_addr" Constant;
        SymbolAddr(Symbol) "symbol_addr" Constant;

        /// Gives a condition. After `split` that may be lanes of 0 and -1 as wide as the operands'.
        Icmp(IntCC) "icmp" Lanewise;
        Fcmp(FloatCC) "fcmp" Lanewise;

        /// `(vector)`: one lane.
        Extract(u8) "extractlane" CrossLane;
        /// `(vector, scalar)`: replaces one lane.
        Insert(u8) "insertlane" CrossLane;
        /// `(a, b)`, of one type: the pattern's lanes of `a` followed by `b`. Never a mask.
        /// Before `split` the result may have any lane count; after it, the operands' type.
        Shuffle(Pattern) "shuffle" CrossLane;
        /// `(vector)`: cuts it into parts of the result's type, and gives the one with this number.
        Part(u8) "part" CrossLane;
        /// `(vector)`: combines its low half with its high half until one lane is left.
        Reduce(Combine) "reduce" CrossLane;

        /// `(address)`. No access loads or stores a mask.
        Load(Mem) "load" Read;
        /// `(address)`: loads only that many bytes. The rest is zero in a scalar and undefined in a vector.
        LoadPart(Mem, u16) "load_part" Read;
        /// `(address, mask, merge)`: a lane that is off reads nothing and is `merge`'s.
        MaskedLoad(Mem) "masked_load" Read;
        /// `(base, index, mask)` with a scale: each lane that is on reads from `base` plus its index,
        /// a signed `i32` or `i64`, times the scale. The others are undefined.
        Gather(Mem, u8) "gather" Read;
        /// `(value, address)`.
        Store(Mem) "store" Write;
        /// `(value, address)`: stores only that many of its low bytes.
        StorePart(Mem, u16) "store_part" Write;
        /// `(value, address, mask)`.
        MaskedStore(Mem) "masked_store" Write;
        /// `(value, base, index, mask)` with a scale, as in `Gather`. Lanes are written from low to high.
        Scatter(Mem, u8) "scatter" Write;
        /// `(value, address, mask)`: stores the lanes that are on, one after another.
        CompressStore(Mem) "compress_store" Write;

        /// `(address, value)`: combines integers in memory, and gives the old value.
        Atomic(Combine) "atomic" Barrier;
        /// `(address)`. Never faults.
        Prefetch(Locality) "prefetch" Pinned;
        /// In a loop's header: unroll it this many times; 0 is fully, and 1 is never.
        Unroll(u16) "unroll" Pinned;
        /// `(arguments...)`.
        Call(Symbol, Conv) "call" Barrier;
        /// `(address, arguments...)`.
        CallIndirect(Conv) "call_indirect" Barrier;
    }
}

impl Op {
    pub(crate) fn is_lanewise(self) -> bool {
        matches!(self.class(), Class::Lanewise | Class::Commutative | Class::Convert)
    }

    /// Whether the result depends on the operands alone.
    pub(crate) fn is_pure(self) -> bool {
        self.is_lanewise() || matches!(self.class(), Class::Constant | Class::CrossLane)
    }

    pub(crate) fn is_read(self) -> bool {
        self.class() == Class::Read
    }

    pub(crate) fn is_write(self) -> bool {
        self.class() == Class::Write
    }

    /// Whether it is an access with an address for each lane.
    pub(crate) fn is_indexed(self) -> bool {
        matches!(self, Op::Gather(..) | Op::Scatter(..))
    }

    pub(crate) fn is_shift(self) -> bool {
        matches!(self, Op::Shl | Op::ShrU | Op::ShrS)
    }

    pub(crate) fn is_division(self) -> bool {
        matches!(self, Op::DivS | Op::DivU | Op::RemS | Op::RemU)
    }

    /// Whether it may write memory.
    pub(crate) fn may_write(self) -> bool {
        matches!(self.class(), Class::Write | Class::Barrier)
    }

    /// The same operation without its promise not to overflow, or to stay inside an object.
    pub(crate) fn wrapping(self) -> Op {
        match self {
            Op::AddNsw | Op::PtrAdd => Op::Add,
            Op::SubNsw => Op::Sub,
            Op::MulNsw => Op::Mul,
            op => op,
        }
    }

    pub(crate) fn mem(mut self) -> Option<Mem> {
        self.mem_mut().copied()
    }

    pub(crate) fn mem_mut(&mut self) -> Option<&mut Mem> {
        match self {
            Op::Load(mem)
            | Op::LoadPart(mem, _)
            | Op::MaskedLoad(mem)
            | Op::Gather(mem, _)
            | Op::Store(mem)
            | Op::StorePart(mem, _)
            | Op::MaskedStore(mem)
            | Op::Scatter(mem, _)
            | Op::CompressStore(mem) => Some(mem),
            _ => None,
        }
    }

    /// Which operand of a read or a write is its address, or its base.
    pub(crate) fn address_operand(self) -> Option<usize> {
        match self.class() {
            Class::Read => Some(0),
            Class::Write => Some(1),
            _ => None,
        }
    }

    /// Which operand of an access is its mask.
    pub(crate) fn mask_operand(self) -> Option<usize> {
        match self {
            Op::MaskedLoad(_) => Some(1),
            Op::Gather(..) | Op::MaskedStore(_) | Op::CompressStore(_) => Some(2),
            Op::Scatter(..) => Some(3),
            _ => None,
        }
    }
}
