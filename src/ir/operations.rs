// The table of operations: the one vocabulary that every pass matches on.
//
// A row has an operation's immediates in brackets, its operands in parentheses, its name in text, its class, and
// Cranelift's instruction for it if there is one. `op.rs` includes this file to define `Op` and `Node`, and the
// build script includes it to define the terms of the folding rules.

operations! {
    plain {
        /// Not an instruction: what [`Func::op_of`](super::Func::op_of) says of a block parameter.
        Param() "param" Pinned;
        /// A value whose lanes are all undefined.
        Undef() "undef" Constant;

        Add(a, b) "iadd" Commutative Iadd;
        Sub(a, b) "isub" Lanewise Isub;
        Mul(a, b) "imul" Commutative Imul;
        /// Wraps like `Add`, and promises no signed overflow in the lanes that form an address, or in a loop's
        /// scalar counter.
        AddNsw(a, b) "iadd_nsw" Commutative;
        SubNsw(a, b) "isub_nsw" Lanewise;
        MulNsw(a, b) "imul_nsw" Commutative;
        /// Of 64 bits. Wraps like `Add`, and promises that an access through the result
        /// stays inside the object that `pointer` points into. Other arithmetic says nothing about objects.
        PtrAdd(pointer, bytes) "iadd_ptr" Lanewise;
        Neg(value) "ineg" Lanewise Ineg;
        Abs(value) "iabs" Lanewise Iabs;
        MulHiS(a, b) "smulhi" Commutative Smulhi;
        MulHiU(a, b) "umulhi" Commutative Umulhi;
        /// A scalar division traps on zero or overflow. A vector's lane is then undefined.
        DivS(dividend, divisor) "sdiv" Lanewise Sdiv;
        DivU(dividend, divisor) "udiv" Lanewise Udiv;
        RemS(dividend, divisor) "srem" Lanewise Srem;
        RemU(dividend, divisor) "urem" Lanewise Urem;
        MinS(a, b) "smin" Commutative Smin;
        MinU(a, b) "umin" Commutative Umin;
        MaxS(a, b) "smax" Commutative Smax;
        MaxU(a, b) "umax" Commutative Umax;
        AddSatS(a, b) "sadd_sat" Commutative SaddSat;
        AddSatU(a, b) "uadd_sat" Commutative UaddSat;
        SubSatS(a, b) "ssub_sat" Lanewise SsubSat;
        SubSatU(a, b) "usub_sat" Lanewise UsubSat;
        /// `(a + b + 1) >> 1`, unsigned and without overflow.
        AvgU(a, b) "avg_round" Commutative AvgRound;
        /// The greater less the smaller, both unsigned.
        AbsDiffU(a, b) "uabs_diff" Commutative;
        /// The signed product of two fractions with the point after the sign bit, rounded to nearest. It wraps.
        MulHiRound(a, b) "smulhi_round" Commutative;
        /// Each `i32` lane holds two signed 16-bit numbers. Gives the sum of their two products.
        DotPairs(a, b) "dot_pairs" Commutative;
        /// Each `i32` lane holds four bytes. Gives the sum of their four products.
        DotBytes(unsigned, signed) "dot_bytes" Lanewise;
        /// Each `i64` lane holds eight unsigned bytes. Gives the sum of their absolute differences.
        SumAbsDiff(a, b) "sum_abs_diff" Commutative;
        /// The bitwise operations take integers, floats and masks.
        And(a, b) "band" Commutative Band;
        Or(a, b) "bor" Commutative Bor;
        Xor(a, b) "bxor" Commutative Bxor;
        Not(value) "bnot" Lanewise Bnot;
        /// `a & !b`.
        AndNot(a, b) "band_not" Lanewise;
        /// A scalar count, of any integer type, is taken modulo the lane's bits.
        /// A vector count has the value's type, is unsigned, and shifts everything out when too large.
        Shl(value, count) "ishl" Lanewise Ishl;
        ShrU(value, count) "ushr" Lanewise Ushr;
        ShrS(value, count) "sshr" Lanewise Sshr;
        /// The count is a scalar or has the value's type. Either is taken modulo the lane's bits.
        Rotl(value, count) "rotl" Lanewise Rotl;
        /// Reverses the bytes of each lane.
        Bswap(value) "bswap" Lanewise Bswap;
        /// Of zero, the lane's bits.
        Clz(value) "clz" Lanewise Clz;
        Ctz(value) "ctz" Lanewise Ctz;
        Popcnt(value) "popcnt" Lanewise Popcnt;
        /// Of a scalar `i64`: a byte for the position of each set bit of its low eight. The first four
        /// start at the low end, the last four finish at the high end, and any bytes left over are 0.
        CompressOrder(value) "compress_order" Lanewise;

        FAdd(a, b) "fadd" Commutative Fadd;
        FSub(a, b) "fsub" Lanewise Fsub;
        FMul(a, b) "fmul" Commutative Fmul;
        FDiv(dividend, divisor) "fdiv" Lanewise Fdiv;
        FNeg(value) "fneg" Lanewise Fneg;
        FAbs(value) "fabs" Lanewise Fabs;
        Sqrt(value) "sqrt" Lanewise Sqrt;
        /// `a * b + addend`, rounded once where the target can fuse, and twice where it cannot.
        Fma(a, b, addend) "fma" Commutative Fma;
        CopySign(magnitude, sign) "fcopysign" Lanewise Fcopysign;
        /// Propagates NaN, and orders -0 below +0.
        FMin(a, b) "fmin" Commutative Fmin;
        FMax(a, b) "fmax" Commutative Fmax;
        /// `a < b ? a : b`.
        MinFast(a, b) "fmin_fast" Lanewise;
        /// `a > b ? a : b`.
        MaxFast(a, b) "fmax_fast" Lanewise;
        Floor(value) "floor" Lanewise Floor;
        Ceil(value) "ceil" Lanewise Ceil;
        Trunc(value) "trunc" Lanewise Trunc;
        Nearest(value) "nearest" Lanewise Nearest;
        /// `1 / a` for `f32`, with a relative error below 2^-11.
        Rcp(value) "rcp" Lanewise;
        /// `1 / sqrt(a)` for `f32`, with a relative error below 2^-11.
        Rsqrt(value) "rsqrt" Lanewise;

        /// A scalar condition, true when not zero, may also choose between vectors.
        Select(condition, taken, other) "select" Lanewise Select;
        /// All of one type: `taken` where a bit is set, else `other`.
        BitSelect(bits, taken, other) "bitselect" Lanewise Bitselect;

        ExtS(value) "sextend" Convert Sextend;
        ExtU(value) "uextend" Convert Uextend;
        /// Keeps each lane's low bits. After `split` it may take two operands, and then halves
        /// the lanes of the first followed by those of the second.
        Narrow(value) "ireduce" Convert Ireduce;
        /// `Narrow` of a signed number, which is first clamped to the result's signed range, or to its unsigned one.
        NarrowSatS(value) "narrow_ssat" Convert;
        NarrowSatU(value) "narrow_usat" Convert;
        /// After `split`: `Narrow` of lanes that are known to be 0 or -1.
        MaskNarrow(value) "mask_narrow" Convert;
        FloatWiden(value) "fpromote" Convert Fpromote;
        FloatNarrow(value) "fdemote" Convert Fdemote;
        /// From an `i16` that holds an IEEE half to `f32`.
        FromHalf(value) "from_half" Convert;
        /// From `f32` to an `i16` that holds an IEEE half, rounding to nearest even.
        ToHalf(value) "to_half" Convert;
        /// From an integer of any width to a float.
        FromS(value) "fcvt_from_sint" Convert FcvtFromSint;
        FromU(value) "fcvt_from_uint" Convert FcvtFromUint;
        /// From a float to an integer of any width, toward zero. Undefined when out of range.
        ToS(value) "to_sint" Convert;
        ToU(value) "to_uint" Convert;
        /// Saturates, and takes NaN to 0.
        ToSatS(value) "fcvt_to_sint_sat" Convert FcvtToSintSat;
        ToSatU(value) "fcvt_to_uint_sat" Convert FcvtToUintSat;

        /// The same bytes, little-endian, as another type of that size. Never a mask.
        Bitcast(value) "bitcast" CrossLane Bitcast;
        /// A scalar in every lane. A mask is the splat of a condition.
        Splat(scalar) "splat" CrossLane Splat;
        /// The lane is an `i32`, taken modulo the lane count.
        ExtractAt(vector, lane) "extract_at" CrossLane;
        /// For each `i32` in `lanes`, that lane of `table`, modulo its lane count. For a table of bytes, `lanes` may be bytes.
        Permute(table, lanes) "permute" CrossLane;
        /// `Permute` of the lanes of `low` followed by those of `high`. All three are one register of 32-bit lanes.
        PermutePair(low, high, lanes) "permute_pair" CrossLane;
        /// The lanes that are on take the first lanes of `packed`, in order. The others are undefined.
        Expand(packed, mask) "expand" CrossLane;
        /// Both are bytes, in whole blocks of 16. For each index, the byte of the same block of `table` that its low
        /// four bits name, or 0 if it is negative.
        ByteLookup(table, indices) "byte_lookup" CrossLane;
        /// The lanes of all operands, which have one type, in order. Two operands after `split`.
        Concat(low, high) "concat" CrossLane;
        /// Whether any lane of a mask is on, as a condition.
        Any(mask) "any" CrossLane;
        All(mask) "all" CrossLane;
        /// A mask of up to 64 lanes as the low bits of an `i64`.
        MaskBits(mask) "mask_bits" CrossLane;
        /// The mask whose lanes are the low bits of an `i64`.
        MaskFromBits(bits) "mask_from_bits" CrossLane;

        /// Stores the value, and gives the old one.
        AtomicSwap(address, value) "atomic_swap" Barrier;
        /// Gives the old value.
        AtomicCas(address, expected, new) "atomic_cas" Barrier;
        Fence() "fence" Barrier;
        /// The cycle counter, as an `i64`.
        Clock() "clock" Barrier;
        /// Gives random bits (`i16`, `i32` or `i64`), and a condition that says whether they are valid.
        Random() "random" Pinned;
        /// The address of stack memory that lasts until the function returns, aligned to 64 bytes.
        Alloca(bytes) "alloca" Pinned;
        /// The floating-point control word, as an `i32`.
        GetFloatMode() "get_float_mode" Barrier;
        SetFloatMode(mode) "set_float_mode" Barrier;
        /// Takes any number of pointer parameters. Any two of them are equal, or lead to different bytes.
        Distinct() "distinct" Pinned;
        /// In the header of a `foreach`'s loop: gives the condition, which says whether
        /// all lanes are on. Once that is false, it stays false until the loop ends. The second operand is a hint.
        WholeGang(condition, tail_is_rare) "whole_gang" Pinned;
        /// In the header of a `foreach`'s loop, with that loop's counter. An `observer` of 0 promises that a vote on a
        /// mask only skips work which would change no lane. Any other `i32` is the place in the source that prevents that.
        Foreach(counter, observer) "foreach" Pinned;
        /// Promises that a condition holds here.
        Assume(condition) "assume" Pinned;
        /// At the start of code that runs under this mask: a hint that all of its lanes are often on.
        Coherent(mask) "coherent" Pinned;

        Jump() "jump" Terminator Jump;
        /// Takes the first edge when an integer is not zero.
        Brif(condition) "brif" Terminator Brif;
        /// Takes the edge with this number, an `i32`. There must be one. Only the last passes meet it.
        JumpTable(index) "jump_table" Terminator;
        Return() "return" Terminator Return;
        Trap() "trap" Terminator Trap;
    }
    with_immediates {
        /// A scalar's bits, zero-extended.
        Const[bits: u64]() "const" Constant;
        /// A vector whose lanes differ. One with equal lanes is the `Splat` of a `Const`.
        Vconst[constant: Constant]() "vconst" Constant;
        StackAddr[slot: StackSlot]() "stack_addr" Constant;
        SymbolAddr[symbol: Symbol]() "symbol_addr" Constant;

        /// Gives a condition. After `split` that may be lanes of 0 and -1 as wide as the operands'.
        Icmp[cc: IntCC](a, b) "icmp" Lanewise;
        Fcmp[cc: FloatCC](a, b) "fcmp" Lanewise;

        /// One lane.
        Extract[lane: u8](vector) "extractlane" CrossLane;
        /// Replaces one lane.
        Insert[lane: u8](vector, scalar) "insertlane" CrossLane;
        /// The pattern's lanes of `a` followed by `b`, which have one type. Never a mask.
        /// Before `split` the result may have any lane count; after it, the operands' type.
        Shuffle[pattern: Pattern](a, b) "shuffle" CrossLane;
        /// Cuts it into parts of the result's type, and gives the one with this number.
        Part[number: u8](vector) "part" CrossLane;
        /// Combines its low half with its high half until one lane is left.
        Reduce[combine: Combine](vector) "reduce" CrossLane;

        /// No access loads or stores a mask.
        Load[mem: Mem](address) "load" Read;
        /// Loads only that many bytes. The rest is zero in a scalar and undefined in a vector.
        LoadPart[mem: Mem, bytes: u16](address) "load_part" Read;
        /// A lane that is off reads nothing and is `merge`'s.
        MaskedLoad[mem: Mem](address, mask, merge) "masked_load" Read;
        /// Each lane that is on reads from `base` plus its index,
        /// a signed `i32` or `i64`, times the scale. The others are undefined.
        Gather[mem: Mem, scale: u8](base, index, mask) "gather" Read;
        Store[mem: Mem](value, address) "store" Write;
        /// Stores only that many of its low bytes.
        StorePart[mem: Mem, bytes: u16](value, address) "store_part" Write;
        MaskedStore[mem: Mem](value, address, mask) "masked_store" Write;
        /// Its addresses are as in `Gather`. Lanes are written from low to high.
        Scatter[mem: Mem, scale: u8](value, base, index, mask) "scatter" Write;
        /// Stores the lanes that are on, one after another.
        CompressStore[mem: Mem](value, address, mask) "compress_store" Write;

        /// Combines integers in memory, and gives the old value.
        Atomic[combine: Combine](address, value) "atomic" Barrier;
        /// Its operands are those that the operation lists.
        Tile[op: TileOp]() "tile" Barrier;
        /// Never faults.
        Prefetch[locality: Locality](address) "prefetch" Pinned;
        /// In a loop's header: unroll it this many times; 0 is fully, and 1 is never.
        Unroll[times: u16]() "unroll" Pinned;
        /// Stops the kernel with the [`Trap`](crate::Trap) that has this number. The operand is null, or the address of
        /// text. Its block ends in a `Trap`. The driver makes it a call, or removes it, before the pipeline runs.
        Fail[number: u16](message) "fail" Barrier;
        /// Takes any number of arguments.
        Call[callee: Symbol, conv: Conv]() "call" Barrier;
        /// Any number of arguments follow the address.
        CallIndirect[conv: Conv](address) "call_indirect" Barrier;
    }
}

