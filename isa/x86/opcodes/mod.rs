//! The table of opcodes: every instruction that we emit, with its encoding and what the stages ask about it.
//!
//! Each line gives a name, a [`Form`], and words that [`row`] explains. An instruction is named by its oldest
//! mnemonic, so `Addps` is also `vaddps`. What follows an underscore tells rows of one mnemonic apart.

mod row;

pub(crate) use row::{Access, Form, Immediate, Row};

macro_rules! instructions {
    ($($name:ident $form:ident $text:literal;)*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Opcode {
            $($name,)*
        }

        static ROWS: &[Row] = &[$(Row::parse(stringify!($name), Form::$form, $text),)*];

        #[cfg(test)]
        pub(crate) const OPCODES: &[Opcode] = &[$(Opcode::$name,)*];
    };
}

impl Opcode {
    #[inline]
    pub(crate) fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }
}

instructions! {
    // Defines the arguments, and becomes the prologue.
    Entry Pseudo "";
    // Becomes an epilogue.
    Return Pseudo "";
    Jump Pseudo "";
    Branch Pseudo "flags";
    CallSymbol Pseudo "";
    Alloca Pseudo "gg";
    // The allocator adds these to make a constant in a register. The first may change the flags.
    Materialize Pseudo "";
    Materialize_keeping_flags Pseudo "";

    // General registers.
    Mov Unary "8B l gg load";
    Mov_store Out "89 l gg";
    Mov_imm Digit "C7 /0 iz l gg";
    Movzx_8 Unary "0F B6 l gg m1 load";
    Movzx_16 Unary "0F B7 l gg m2 load";
    Movsx_8 Unary "0F BE l gg m1";
    Movsx_16 Unary "0F BF l gg m2";
    Movsxd Unary "63 l gg m4";
    Lea Unary "8D l gg";
    Add Binary "03 l gg comm";
    Or Binary "0B l gg comm";
    And Binary "23 l gg comm";
    Sub Binary "2B l gg";
    Xor Binary "33 l gg comm";
    Add_imm Digit "81 /0 iz l gg";
    Or_imm Digit "81 /1 iz l gg";
    And_imm Digit "81 /4 iz l gg";
    Sub_imm Digit "81 /5 iz l gg";
    Xor_imm Digit "81 /6 iz l gg";
    Cmp Compare "3B l gg";
    Cmp_imm Digit "81 /7 iz l gg";
    Test Compare "85 l gg comm";
    Test_imm Digit "F7 /0 iz l gg";
    Not Digit "F7 /2 l gg";
    Neg Digit "F7 /3 l gg";
    Mul Digit "F7 /4 l gg";
    Imul_wide Digit "F7 /5 l gg";
    Div Digit "F7 /6 l gg";
    Idiv Digit "F7 /7 l gg";
    Imul Binary "0F AF l gg comm";
    Imul_imm Unary "69 iz l gg";
    Shl_imm Digit "C1 /4 ib l gg";
    Shr_imm Digit "C1 /5 ib l gg";
    Sar_imm Digit "C1 /7 ib l gg";
    Shl Digit "D3 /4 l gg";
    Shr Digit "D3 /5 l gg";
    Sar Digit "D3 /7 l gg";
    Shlx Binary "66 0F38 F7 v gg";
    Shrx Binary "F2 0F38 F7 v gg";
    Sarx Binary "F3 0F38 F7 v gg";
    Andn Binary "0F38 F2 v gg";
    Bsf Unary "0F BC l gg";
    Bsr Unary "0F BD l gg";
    Tzcnt Unary "F3 0F BC l gg";
    Lzcnt Unary "F3 0F BD l gg";
    Popcnt Unary "F3 0F B8 l gg";
    Cmov Binary "0F 40 cc l gg";
    Set Digit "0F 90 /0 cc l gg m1";
    Xchg Out "87 l gg";
    Xadd Out "0F C1 l gg lock";
    Cmpxchg Out "0F B1 l gg lock";
    Rdrand Digit "0F C7 /6 l gg nomem";
    Call Digit "FF /2 l gg m8";
    Jmp Digit "FF /4 l gg m8";
    Prefetchnta Digit "0F 18 /0 l gg m1";
    Prefetcht0 Digit "0F 18 /1 l gg m1";
    Prefetcht1 Digit "0F 18 /2 l gg m1";
    Prefetcht2 Digit "0F 18 /3 l gg m1";
    Ldmxcsr Digit "0F AE /2 l gg m4";
    Stmxcsr Digit "0F AE /3 l gg m4";
    Movnti Out "0F C3 l gg";
    Mfence Bare "0F AE /6 l";
    Rdtsc Bare "0F 31 l";
    Cpuid Bare "0F A2 l";
    Xgetbv Bare "0F 01 /2 l";
    Ud2 Bare "0F 0B l";
    Ret Bare "C3 l";
    Vzeroupper Bare "0F 77 v x16";

    // Moves.
    Movaps Unary "0F 28";
    Movups Unary "0F 10 load";
    Movups_store Out "0F 11";
    Movupd Unary "66 0F 10 E1";
    Movupd_store Out "66 0F 11 E1";
    Vmovdqu8 Unary "F2 0F 6F e";
    Vmovdqu8_store Out "F2 0F 7F e";
    Vmovdqu16 Unary "F2 0F 6F W1 e";
    Vmovdqu16_store Out "F2 0F 7F W1 e";
    Movntps Out "0F 2B";
    Movss_load Unary "F3 0F 10 x16 m4 load";
    Movss_store Out "F3 0F 11 x16 m4";
    Movss Binary "F3 0F 10 x16 nomem";
    Movsd_load Unary "F2 0F 10 E1 x16 m8 load";
    Movsd_store Out "F2 0F 11 E1 x16 m8";
    Movhps Binary "0F 16 x16 m8";
    Movhps_store Out "0F 17 x16 m8";
    Movd Unary "66 0F 6E vg x16 m4 load";
    Movq Unary "66 0F 6E W1 vg x16 m8 load";
    Movd_out Out "66 0F 7E vg x16 m4";
    Movq_out Out "66 0F 7E W1 vg x16 m8";
    Pinsrb Binary "66 0F3A 20 ib vg x16 m1";
    Pinsrw Binary "66 0F C4 ib vg x16 m2";
    Pinsrd Binary "66 0F3A 22 ib vg x16 m4";
    Pinsrq Binary "66 0F3A 22 W1 ib vg x16 m8";
    Pextrb Out "66 0F3A 14 ib vg x16 m1";
    Pextrw Unary "66 0F C5 ib gv x16 nomem";
    Pextrw_store Out "66 0F3A 15 ib vg x16 m2";
    Pextrd Out "66 0F3A 16 ib vg x16 m4";
    Pextrq Out "66 0F3A 16 W1 ib vg x16 m8";
    Extractps Out "66 0F3A 17 ib vg x16 m4";
    Insertps Binary "66 0F3A 21 ib x16 m4";
    Movmskps Unary "0F 50 lv gv nomem";
    Movmskpd Unary "66 0F 50 lv gv nomem";
    Pmovmskb Unary "66 0F D7 lv gv nomem";
    Vinsertf128 Binary "66 0F3A 18 ib ve wide m16";
    Vextractf128 Out "66 0F3A 19 ib ve wide m16";
    Vinsertf64x4 Binary "66 0F3A 1A W1 ib e x64 m32";
    Vextractf64x4 Out "66 0F3A 1B W1 ib e x64 m32";
    Vbroadcastss Unary "66 0F38 18 ve m4";
    Vbroadcastsd Unary "66 0F38 19 E1 ve wide m8";
    Vbroadcastf128 Unary "66 0F38 1A ve wide m16";
    Movddup Unary "F2 0F 12 E1 x16 m8";
    Pbroadcastb Unary "66 0F38 78 ve m1";
    Pbroadcastw Unary "66 0F38 79 ve m2";
    Pbroadcastb_general Unary "66 0F38 7A e vg nomem";
    Pbroadcastw_general Unary "66 0F38 7B e vg nomem";
    Pbroadcastd_general Unary "66 0F38 7C e vg nomem";
    Pbroadcastq_general Unary "66 0F38 7C W1 e vg nomem";
    Vmaskmovps Binary "66 0F38 2C v";
    Vmaskmovpd Binary "66 0F38 2D v";
    Vmaskmovps_store Out "66 0F38 2E v";
    Vmaskmovpd_store Out "66 0F38 2F v";
    Vgatherdps Indexed "66 0F38 92 ve m4";
    Vgatherdpd Indexed "66 0F38 92 W1 ve m8";
    Vgatherqps Indexed "66 0F38 93 ve m4";
    Vgatherqpd Indexed "66 0F38 93 W1 ve m8";
    Vscatterdps Indexed "66 0F38 A2 e m4";
    Vscatterdpd Indexed "66 0F38 A2 W1 e m8";
    Vscatterqps Indexed "66 0F38 A3 e m4";
    Vscatterqpd Indexed "66 0F38 A3 W1 e m8";
    Vcompressps Out "66 0F38 8A e nomem";
    Vcompresspd Out "66 0F38 8A W1 e nomem";

    // Shuffles.
    Unpcklps Binary "0F 14 d";
    Unpckhps Binary "0F 15 d";
    Unpcklpd Binary "66 0F 14 q";
    Unpckhpd Binary "66 0F 15 q";
    Punpcklbw Binary "66 0F 60 y";
    Punpckhbw Binary "66 0F 68 y";
    Punpcklwd Binary "66 0F 61 w";
    Punpckhwd Binary "66 0F 69 w";
    Punpckldq Binary "66 0F 62 d";
    Punpckhdq Binary "66 0F 6A d";
    Punpcklqdq Binary "66 0F 6C q";
    Punpckhqdq Binary "66 0F 6D q";
    Shufps Binary "0F C6 ib d";
    Shufpd Binary "66 0F C6 ib q";
    Pshufd Unary "66 0F 70 ib d";
    Pshuflw Unary "F2 0F 70 ib w";
    Pshufhw Unary "F3 0F 70 ib w";
    Pshufb Binary "66 0F38 00 y";
    Palignr Binary "66 0F3A 0F ib y";
    Pslldq Digit "66 0F 73 /7 ib";
    Psrldq Digit "66 0F 73 /3 ib";
    Packsswb Binary "66 0F 63";
    Packssdw Binary "66 0F 6B";
    Packuswb Binary "66 0F 67";
    Packusdw Binary "66 0F38 2B";
    Blendps Binary "66 0F3A 0C ib lv";
    Pblendw Binary "66 0F3A 0E ib lv";
    Pblendd Binary "66 0F3A 02 ib v";
    Blendvps Binary "66 0F38 14 l";
    Blendvpd Binary "66 0F38 15 l";
    Pblendvb Binary "66 0F38 10 l";
    Blendvps_vex Binary "66 0F3A 4A v";
    Blendvpd_vex Binary "66 0F3A 4B v";
    Pblendvb_vex Binary "66 0F3A 4C v";
    Pblendmb Binary "66 0F38 66 e";
    Pblendmw Binary "66 0F38 66 W1 e";
    Pblendmd Binary "66 0F38 64 e bcst";
    Pblendmq Binary "66 0F38 64 W1 e bcst";
    Vpermilps Binary "66 0F38 0C ve d";
    Vpermilps_imm Unary "66 0F3A 04 ib ve d";
    Vperm2f128 Binary "66 0F3A 06 ib v wide";
    Vshuff32x4 Binary "66 0F3A 23 ib e wide d";
    Valignd Binary "66 0F3A 03 ib e d";
    Vpermps Binary "66 0F38 16 ve wide d";
    Vpermd Binary "66 0F38 36 ve wide d";
    Vpermpd Unary "66 0F3A 01 W1 ib ve wide q";
    Vpermq Unary "66 0F3A 00 W1 ib ve wide q";
    Vpermw Binary "66 0F38 8D W1 e w";
    Vpermb Binary "66 0F38 8D e y";
    Vpermt2b Binary "66 0F38 7D e";
    Vpermt2w Binary "66 0F38 7D W1 e";
    Vpermt2d Binary "66 0F38 7E e bcst";

    // Bits.
    Andps Binary "0F 54 d comm";
    Andnps Binary "0F 55 d";
    Orps Binary "0F 56 d comm";
    Xorps Binary "0F 57 d comm";
    Pand Binary "66 0F DB d comm";
    Pandn Binary "66 0F DF d";
    Por Binary "66 0F EB d comm";
    Pxor Binary "66 0F EF d comm";
    Pternlogd Binary "66 0F3A 25 ib e bcst";

    // Integers.
    Paddb Binary "66 0F FC y comm";
    Paddw Binary "66 0F FD w comm";
    Paddd Binary "66 0F FE d comm";
    Paddq Binary "66 0F D4 q comm";
    Psubb Binary "66 0F F8 y";
    Psubw Binary "66 0F F9 w";
    Psubd Binary "66 0F FA d";
    Psubq Binary "66 0F FB q";
    Paddsb Binary "66 0F EC y comm";
    Paddsw Binary "66 0F ED w comm";
    Paddusb Binary "66 0F DC y comm";
    Paddusw Binary "66 0F DD w comm";
    Psubsb Binary "66 0F E8 y";
    Psubsw Binary "66 0F E9 w";
    Psubusb Binary "66 0F D8 y";
    Psubusw Binary "66 0F D9 w";
    Pavgb Binary "66 0F E0 y comm";
    Pavgw Binary "66 0F E3 w comm";
    Pmullw Binary "66 0F D5 w comm";
    Pmulld Binary "66 0F38 40 d comm";
    Pmullq Binary "66 0F38 40 e q comm";
    Pmulhw Binary "66 0F E5 w comm";
    Pmulhuw Binary "66 0F E4 w comm";
    Pmuludq Binary "66 0F F4 q comm";
    Pmuldq Binary "66 0F38 28 q comm";
    Pmaddwd Binary "66 0F F5 comm";
    Pminsb Binary "66 0F38 38 y comm";
    Pminsw Binary "66 0F EA w comm";
    Pminsd Binary "66 0F38 39 d comm";
    Pminsq Binary "66 0F38 39 e q comm";
    Pminub Binary "66 0F DA y comm";
    Pminuw Binary "66 0F38 3A w comm";
    Pminud Binary "66 0F38 3B d comm";
    Pminuq Binary "66 0F38 3B e q comm";
    Pmaxsb Binary "66 0F38 3C y comm";
    Pmaxsw Binary "66 0F EE w comm";
    Pmaxsd Binary "66 0F38 3D d comm";
    Pmaxsq Binary "66 0F38 3D e q comm";
    Pmaxub Binary "66 0F DE y comm";
    Pmaxuw Binary "66 0F38 3E w comm";
    Pmaxud Binary "66 0F38 3F d comm";
    Pmaxuq Binary "66 0F38 3F e q comm";
    Pabsb Unary "66 0F38 1C y";
    Pabsw Unary "66 0F38 1D w";
    Pabsd Unary "66 0F38 1E d";
    Pabsq Unary "66 0F38 1F e q";
    Plzcntd Unary "66 0F38 44 e d";
    Plzcntq Unary "66 0F38 44 e q";
    Popcntb Unary "66 0F38 54 e y";
    Popcntw Unary "66 0F38 54 W1 e w";
    Popcntd Unary "66 0F38 55 e d";
    Popcntq Unary "66 0F38 55 e q";
    Psllw_imm Digit "66 0F 71 /6 ib w";
    Pslld_imm Digit "66 0F 72 /6 ib d";
    Psllq_imm Digit "66 0F 73 /6 ib q";
    Psrlw_imm Digit "66 0F 71 /2 ib w";
    Psrld_imm Digit "66 0F 72 /2 ib d";
    Psrlq_imm Digit "66 0F 73 /2 ib q";
    Psraw_imm Digit "66 0F 71 /4 ib w";
    Psrad_imm Digit "66 0F 72 /4 ib d";
    Psraq_imm Digit "66 0F 72 /4 ib e q";
    Psllw Binary "66 0F F1 m16";
    Pslld Binary "66 0F F2 m16";
    Psllq Binary "66 0F F3 E1 m16";
    Psrlw Binary "66 0F D1 m16";
    Psrld Binary "66 0F D2 m16";
    Psrlq Binary "66 0F D3 E1 m16";
    Psraw Binary "66 0F E1 m16";
    Psrad Binary "66 0F E2 m16";
    Psraq Binary "66 0F E2 W1 e m16";
    Psllvw Binary "66 0F38 12 W1 e w";
    Psllvd Binary "66 0F38 47 ve d";
    Psllvq Binary "66 0F38 47 W1 ve q";
    Psrlvw Binary "66 0F38 10 W1 e w";
    Psrlvd Binary "66 0F38 45 ve d";
    Psrlvq Binary "66 0F38 45 W1 ve q";
    Psravw Binary "66 0F38 11 W1 e w";
    Psravd Binary "66 0F38 46 ve d";
    Psravq Binary "66 0F38 46 e q";
    Pcmpeqb Binary "66 0F 74 lv comm";
    Pcmpeqw Binary "66 0F 75 lv comm";
    Pcmpeqd Binary "66 0F 76 lv comm";
    Pcmpeqq Binary "66 0F38 29 lv comm";
    Pcmpgtb Binary "66 0F 64 lv";
    Pcmpgtw Binary "66 0F 65 lv";
    Pcmpgtd Binary "66 0F 66 lv";
    Pcmpgtq Binary "66 0F38 37 lv";
    Pmovsxbw Unary "66 0F38 20 half";
    Pmovsxbd Unary "66 0F38 21 quarter";
    Pmovsxbq Unary "66 0F38 22 eighth";
    Pmovsxwd Unary "66 0F38 23 half";
    Pmovsxwq Unary "66 0F38 24 quarter";
    Pmovsxdq Unary "66 0F38 25 half";
    Pmovzxbw Unary "66 0F38 30 half";
    Pmovzxbd Unary "66 0F38 31 quarter";
    Pmovzxbq Unary "66 0F38 32 eighth";
    Pmovzxwd Unary "66 0F38 33 half";
    Pmovzxwq Unary "66 0F38 34 quarter";
    Pmovzxdq Unary "66 0F38 35 half";
    Pmovwb Out "F3 0F38 30 e half";
    Pmovdb Out "F3 0F38 31 e quarter";
    Pmovqb Out "F3 0F38 32 e eighth";
    Pmovdw Out "F3 0F38 33 e half";
    Pmovqw Out "F3 0F38 34 e quarter";
    Pmovqd Out "F3 0F38 35 e half";

    // Floats.
    Addps Binary "0F 58 d comm";
    Addpd Binary "66 0F 58 q comm";
    Addss Binary "F3 0F 58 x16 m4 comm";
    Addsd Binary "F2 0F 58 E1 x16 m8 comm";
    Subps Binary "0F 5C d";
    Subpd Binary "66 0F 5C q";
    Subss Binary "F3 0F 5C x16 m4";
    Subsd Binary "F2 0F 5C E1 x16 m8";
    Mulps Binary "0F 59 d comm";
    Mulpd Binary "66 0F 59 q comm";
    Mulss Binary "F3 0F 59 x16 m4 comm";
    Mulsd Binary "F2 0F 59 E1 x16 m8 comm";
    Divps Binary "0F 5E d";
    Divpd Binary "66 0F 5E q";
    Divss Binary "F3 0F 5E x16 m4";
    Divsd Binary "F2 0F 5E E1 x16 m8";
    Minps Binary "0F 5D d";
    Minpd Binary "66 0F 5D q";
    Minss Binary "F3 0F 5D x16 m4";
    Minsd Binary "F2 0F 5D E1 x16 m8";
    Maxps Binary "0F 5F d";
    Maxpd Binary "66 0F 5F q";
    Maxss Binary "F3 0F 5F x16 m4";
    Maxsd Binary "F2 0F 5F E1 x16 m8";
    Sqrtps Unary "0F 51 d";
    Sqrtpd Unary "66 0F 51 q";
    Sqrtss Merge "F3 0F 51 x16 m4";
    Sqrtsd Merge "F2 0F 51 E1 x16 m8";
    Roundps Unary "66 0F3A 08 ib d";
    Roundpd Unary "66 0F3A 09 ib q";
    Roundss Merge "66 0F3A 0A ib x16 m4";
    Roundsd Merge "66 0F3A 0B E1 ib x16 m8";
    Rcpps Unary "0F 53 lv";
    Rsqrtps Unary "0F 52 lv";
    Vrcp14ps Unary "66 0F38 4C e d";
    Vrsqrt14ps Unary "66 0F38 4E e d";
    Cmpps Binary "0F C2 ib lv";
    Cmppd Binary "66 0F C2 ib lv";
    Cmpss Binary "F3 0F C2 ib lv x16 m4";
    Cmpsd Binary "F2 0F C2 ib lv x16 m8";
    Ucomiss Compare "0F 2E x16 m4";
    Ucomisd Compare "66 0F 2E E1 x16 m8";
    // These rows also stand for the other orders of operands and the other signs. `Fused` says which is meant.
    Vfmadd132ps Binary "66 0F38 98 ve d";
    Vfmadd132pd Binary "66 0F38 98 W1 ve q";
    Vfmadd132ss Binary "66 0F38 99 ve x16 m4";
    Vfmadd132sd Binary "66 0F38 99 W1 ve x16 m8";

    // Conversions.
    Cvtdq2ps Unary "0F 5B d";
    Cvtdq2pd Unary "F3 0F E6 half bcst";
    Vcvtqq2ps Unary "0F 5B W1 e bcst";
    Vcvtqq2pd Unary "F3 0F E6 e q";
    Vcvtudq2ps Unary "F2 0F 7A e d";
    Vcvtudq2pd Unary "F3 0F 7A e half bcst";
    Vcvtuqq2ps Unary "F2 0F 7A W1 e bcst";
    Vcvtuqq2pd Unary "F3 0F 7A e q";
    Cvttps2dq Unary "F3 0F 5B d";
    Cvttpd2dq Unary "66 0F E6 E1 bcst";
    Vcvttps2qq Unary "66 0F 7A e half bcst";
    Vcvttpd2qq Unary "66 0F 7A e q";
    Vcvttps2udq Unary "0F 78 e d";
    Vcvttpd2udq Unary "0F 78 W1 e bcst";
    Vcvttps2uqq Unary "66 0F 78 e half bcst";
    Vcvttpd2uqq Unary "66 0F 78 e q";
    Cvtps2pd Unary "0F 5A half bcst";
    Cvtpd2ps Unary "66 0F 5A E1 bcst";
    Vcvtph2ps Unary "66 0F38 13 ve half";
    Vcvtps2ph Out "66 0F3A 1D ib ve half";
    Cvtss2sd Merge "F3 0F 5A x16 m4";
    Cvtsd2ss Merge "F2 0F 5A E1 x16 m8";
    Cvtsi2ss Merge "F3 0F 2A vg x16 m4";
    Cvtsi2sd Merge "F2 0F 2A vg x16 m4";
    Cvtsi2ss_64 Merge "F3 0F 2A W1 vg x16 m8";
    Cvtsi2sd_64 Merge "F2 0F 2A W1 vg x16 m8";
    Vcvtusi2ss Merge "F3 0F 7B e vg x16 m4";
    Vcvtusi2sd Merge "F2 0F 7B e vg x16 m4";
    Vcvtusi2ss_64 Merge "F3 0F 7B W1 e vg x16 m8";
    Vcvtusi2sd_64 Merge "F2 0F 7B W1 e vg x16 m8";
    Cvttss2si Unary "F3 0F 2C gv x16 m4";
    Cvttsd2si Unary "F2 0F 2C gv x16 m8";
    Cvttss2si_64 Unary "F3 0F 2C W1 gv x16 m4";
    Cvttsd2si_64 Unary "F2 0F 2C W1 gv x16 m8";
    Vcvttss2usi Unary "F3 0F 78 e gv x16 m4";
    Vcvttsd2usi Unary "F2 0F 78 e gv x16 m8";
    Vcvttss2usi_64 Unary "F3 0F 78 W1 e gv x16 m4";
    Vcvttsd2usi_64 Unary "F2 0F 78 W1 e gv x16 m8";

    // Mask registers.
    Cmpps_mask Binary "0F C2 ib e kv bcst";
    Cmppd_mask Binary "66 0F C2 W1 ib e kv bcst";
    Pcmpb Binary "66 0F3A 3F ib e kv";
    Pcmpw Binary "66 0F3A 3F W1 ib e kv";
    Pcmpd Binary "66 0F3A 1F ib e kv bcst";
    Pcmpq Binary "66 0F3A 1F W1 ib e kv bcst";
    Pcmpub Binary "66 0F3A 3E ib e kv";
    Pcmpuw Binary "66 0F3A 3E W1 ib e kv";
    Pcmpud Binary "66 0F3A 1E ib e kv bcst";
    Pcmpuq Binary "66 0F3A 1E W1 ib e kv bcst";
    Pmovm2b Unary "F3 0F38 28 e vk nomem";
    Pmovm2w Unary "F3 0F38 28 W1 e vk nomem";
    Pmovm2d Unary "F3 0F38 38 e vk nomem";
    Pmovm2q Unary "F3 0F38 38 W1 e vk nomem";
    Kmovq Unary "0F 90 W1 v kk x16 m8";
    Kmovq_store Out "0F 91 W1 v kk x16 m8";
    Kmovq_in Unary "F2 0F 92 W1 v kg x16 nomem";
    Kmovb_out Unary "66 0F 93 v gk x16 nomem";
    Kmovw_out Unary "0F 93 v gk x16 nomem";
    Kmovd_out Unary "F2 0F 93 v gk x16 nomem";
    Kmovq_out Unary "F2 0F 93 W1 v gk x16 nomem";
    Kandq Binary "0F 41 W1 L1 v kk x16 nomem comm";
    Kandnq Binary "0F 42 W1 L1 v kk x16 nomem";
    Korq Binary "0F 45 W1 L1 v kk x16 nomem comm";
    Kxnorq Binary "0F 46 W1 L1 v kk x16 nomem comm";
    Kxorq Binary "0F 47 W1 L1 v kk x16 nomem comm";
    Knotq Unary "0F 44 W1 v kk x16 nomem";
    Kshiftlq Unary "66 0F3A 33 W1 ib v kk x16 nomem";
    Kshiftrq Unary "66 0F3A 31 W1 ib v kk x16 nomem";
    Kunpckbw Binary "66 0F 4B L1 v kk x16 nomem";
    Kunpckwd Binary "0F 4B L1 v kk x16 nomem";
    Kunpckdq Binary "0F 4B W1 L1 v kk x16 nomem";
    Kortestb Compare "66 0F 98 v kk x16 nomem";
    Kortestw Compare "0F 98 v kk x16 nomem";
    Kortestd Compare "66 0F 98 W1 v kk x16 nomem";
    Kortestq Compare "0F 98 W1 v kk x16 nomem";
}
