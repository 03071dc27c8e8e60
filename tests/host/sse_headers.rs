//! The `intrinsics/` headers must give the bits that C's `<emmintrin.h>` gives on this processor.

use crate::Result;
use lanelift::Compiler;
use std::fmt::Write;
use std::process::Command;

/// Each row has a statement that both languages accept, and the names that `#` stands for in it.
///
/// `f` and `g` are vectors of floats, `d` and `e` of doubles, `a` and `b` of integers, and `c` has a small count. `F`, `D` and
/// `A` store such a vector as the result, and `N` a number. `fs`, `ds` and `ns` are the inputs in memory.
#[rustfmt::skip]
const CALLS: &[(&str, &str)] = &[
    ("F(_mm_#_ps(f, g))", "add sub mul div min max unpacklo unpackhi movelh movehl"),
    ("F(_mm_#_ss(f, g))", "add sub mul div min max move"),
    ("D(_mm_#_pd(d, e))", "add sub mul div min max unpacklo unpackhi"),
    ("D(_mm_#_sd(d, e))", "add sub mul div min max move sqrt"),
    ("A(_mm_castps_si128(_mm_#_ps(f, g)))", "and andnot or xor"),
    ("A(_mm_castpd_si128(_mm_#_pd(d, e)))", "and andnot or xor"),
    ("A(_mm_castps_si128(_mm_cmp#_ps(f, g)))", COMPARISONS),
    ("A(_mm_castps_si128(_mm_cmp#_ss(f, g)))", COMPARISONS),
    ("A(_mm_castpd_si128(_mm_cmp#_pd(d, e)))", COMPARISONS),
    ("A(_mm_castpd_si128(_mm_cmp#_sd(d, e)))", COMPARISONS),
    // C compilers differ on what these give for a NaN.
    ("N(fs[0] == fs[0] && fs[4] == fs[4] && _mm_#_ss(f, g))", ORDERED),
    ("N(ds[0] == ds[0] && ds[2] == ds[2] && _mm_#_sd(d, e))", ORDERED),
    ("F(_mm_#)", "sqrt_ps(f) sqrt_ss(f) shuffle_ps(f,g,_MM_SHUFFLE(0,3,1,2)) cvtsi32_ss(f,ns[0]) cvtepi32_ps(a) cvtpd_ps(d) \
        cvtsd_ss(f,d) castpd_ps(d) castsi128_ps(a) setzero_ps() set_ss(fs[1]) set1_ps(fs[1]) set_ps(1,2,3,4) setr_ps(1,2,3,4) \
        load_ss(fs+1) load1_ps(fs+1) load_ps(fs) loadr_ps(fs) loadu_ps(fs+1)"),
    ("D(_mm_#)", "sqrt_pd(d) shuffle_pd(d,e,1) shuffle_pd(d,e,_MM_SHUFFLE2(1,0)) cvtsi32_sd(d,ns[0]) cvtsi64_sd(d,-(1ll<<40)) \
        cvtepi32_pd(a) cvtps_pd(f) cvtss_sd(d,f) castps_pd(f) castsi128_pd(a) setzero_pd() set_sd(ds[1]) set1_pd(ds[1]) \
        set_pd(1,2) setr_pd(1,2) load_sd(ds+1) load1_pd(ds+1) load_pd(ds) loadr_pd(ds) loadu_pd(ds+1) loadl_pd(d,ds+3) \
        loadh_pd(d,ds+3)"),
    ("F(_mm_#(_mm_setzero_ps()))", "rcp_ps rcp_ss rsqrt_ps rsqrt_ss"),
    ("N(_mm_cvtss_si32(_mm_mul_ss(_mm_#(_mm_set1_ps(4)), _mm_set_ss(400))))", "rcp_ps rcp_ss rsqrt_ps rsqrt_ss"),
    ("N(_mm_#)", "cvtss_si32(f) cvttss_si32(f) cvtss_f32(f)>1 movemask_ps(f) cvtsd_si32(d) cvttsd_si32(d) cvtsd_si64(d) \
        cvttsd_si64(d) cvtsd_f64(d)>1 movemask_pd(d) movemask_epi8(a) extract_epi16(a,5) cvtsi128_si32(a) cvtsi128_si64(a)"),
    ("A(_mm_#_epi8(a, b))", "add sub adds subs cmpeq cmpgt cmplt unpacklo unpackhi"),
    ("A(_mm_#_epi16(a, b))", "add sub adds subs cmpeq cmpgt cmplt unpacklo unpackhi min max mullo mulhi madd packs packus"),
    ("A(_mm_#_epi32(a, b))", "add sub cmpeq cmpgt cmplt unpacklo unpackhi packs"),
    ("A(_mm_#_epi64(a, b))", "add sub unpacklo unpackhi"),
    ("A(_mm_#(a, b))", "adds_epu8 subs_epu8 avg_epu8 min_epu8 max_epu8 sad_epu8 adds_epu16 subs_epu16 avg_epu16 mulhi_epu16 \
        mul_epu32 and_si128 andnot_si128 or_si128 xor_si128 sll_epi32 sra_epi16"),
    ("A(_mm_#(a, c))", "sll_epi16 sll_epi32 sll_epi64 srl_epi16 srl_epi32 srl_epi64 sra_epi16 sra_epi32"),
    ("A(_mm_#(a, 5))", SHIFTS),
    ("A(_mm_#(a, 40))", SHIFTS),
    ("A(_mm_#(a, 0x9c))", "shuffle_epi32 shufflelo_epi16 shufflehi_epi16"),
    ("A(_mm_#)", "cvtps_epi32(f) cvttps_epi32(f) cvtpd_epi32(d) cvttpd_epi32(d) cvtsi32_si128(ns[0]) cvtsi64_si128(-5) \
        move_epi64(a) insert_epi16(a,ns[4],6) setzero_si128() set1_epi8(-3) set1_epi16(-3) set1_epi32(-3) set1_epi64x(-3) \
        set_epi64x(1,2) set_epi32(1,2,3,4) setr_epi32(1,2,3,4) set_epi16(1,2,3,4,5,6,7,8) setr_epi16(1,2,3,4,5,6,7,8) \
        set_epi8(1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16) setr_epi8(1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16) \
        load_si128(AT(__m128i,ns)) loadu_si128(AT(__m128i,ns+1)) loadl_epi64(AT(__m128i,ns+1))"),
    ("_mm_#(AT(float, out), f)", "store_ss store1_ps store_ps storeu_ps storer_ps stream_ps"),
    ("_mm_#(AT(double, out), d)", "store_sd store1_pd store_pd storeu_pd storer_pd stream_pd storel_pd storeh_pd"),
    ("_mm_#(AT(__m128i, out), a)", "store_si128 storeu_si128 storel_epi64 stream_si128"),
    ("_mm_#", "stream_si32(out,ns[0]) maskmoveu_si128(a,b,AT(BYTE,out))"),
    ("UNIFORM __m128 h = _mm_castsi128_ps(a), k = _mm_castsi128_ps(b); _MM_TRANSPOSE4_PS(f, g, h, k); F(#)", "f g h k"),
];
const COMPARISONS: &str = "eq lt le gt ge neq nlt nle ngt nge ord unord";
const ORDERED: &str = "comieq comilt comile comigt comige comineq ucomieq ucomilt ucomile ucomigt ucomige ucomineq";
const SHIFTS: &str =
    "slli_epi16 slli_epi32 slli_epi64 srli_epi16 srli_epi32 srli_epi64 srai_epi16 srai_epi32 slli_si128 srli_si128";

/// What both languages begin with. Which NaN arithmetic gives is left open, so `F` and `D` make all NaNs alike.
const SHARED: &str = r"
#define AT(type, pointer) ((UNIFORM type * UNIFORM)(pointer))
#define A(x) _mm_storeu_si128(AT(__m128i, out), x)
#define F(x) UNIFORM __m128 r = x; _mm_storeu_ps(AT(float, out), _mm_or_ps(r, _mm_cmpunord_ps(r, r)))
#define D(x) UNIFORM __m128d r = x; _mm_storeu_pd(AT(double, out), _mm_or_pd(r, _mm_cmpunord_pd(r, r)))
#define N(x) A(_mm_set1_epi64x(x))
#define PARAMETERS (UNIFORM float fs[], UNIFORM double ds[], UNIFORM int ns[], UNIFORM int out[])
#define INPUTS \
    UNIFORM __m128 f = _mm_loadu_ps(fs), g = _mm_loadu_ps(fs + 4); \
    UNIFORM __m128d d = _mm_loadu_pd(ds), e = _mm_loadu_pd(ds + 2); \
    UNIFORM __m128i a = _mm_loadu_si128(AT(__m128i, ns)), b = _mm_loadu_si128(AT(__m128i, ns + 4)); \
    UNIFORM __m128i c = _mm_set_epi32(-1, -1, 0, ns[4] & 127);
";

const MAIN: &str = r#"
static const double NUMBERS[] = {0, -0.0, 1, 0.5, 1.5, -2.5, 7.25, -1e-3, 2147483647.5, -2147483648.5, 1e19, -1.0 / 0.0, 0.0 / 0.0};
static const unsigned short HALVES[] = {0, 1, 17, 0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0x807f, 0xffff, 0x1234, 0xbeef};
#define ANY(list) list[rand() % (sizeof list / sizeof *list)]

static void compare(const char *call, void (*ours) PARAMETERS, void (*theirs) PARAMETERS) {
    for (int round = 0; round < 500; round++) {
        _Alignas(16) float fs[8];
        _Alignas(16) double ds[8];
        _Alignas(16) int ns[8], found[4] = {1, 2, 3, 4}, expected[4] = {1, 2, 3, 4};
        for (int i = 0; i < 8; i++)
            fs[i] = ANY(NUMBERS), ds[i] = ANY(NUMBERS), ns[i] = (unsigned)ANY(HALVES) << 16 | ANY(HALVES);
        ours(fs, ds, ns, found);
        theirs(fs, ds, ns, expected);
        if (memcmp(found, expected, sizeof found)) {
            puts(call);
            return;
        }
    }
}

int main(void) {
"#;

#[test]
fn intrinsics_give_the_bits_that_they_give_in_c() -> Result {
    let mut ispc =
        format!("#include \"intrinsics/emmintrin.isph\"\n#define UNIFORM uniform\n#define BYTE int8\n{SHARED}");
    let includes = ["emmintrin", "stdio", "stdlib", "string"].map(|name| format!("#include <{name}.h>\n")).concat();
    let (mut c, mut main) = (format!("{includes}#define UNIFORM\n#define BYTE char\n{SHARED}"), MAIN.to_owned());
    let calls = CALLS.iter().flat_map(|(form, names)| names.split_whitespace().map(|name| form.replace('#', name)));
    for (number, call) in calls.enumerate() {
        writeln!(ispc, "export void ours{number} PARAMETERS {{ INPUTS {call}; }}")?;
        writeln!(c, "void ours{number} PARAMETERS; void theirs{number} PARAMETERS {{ INPUTS {call}; }}")?;
        writeln!(main, "compare({call:?}, ours{number}, theirs{number});")?;
    }
    let folder = tempfile::tempdir()?;
    let objects = Compiler::new().compile(ispc)?;
    std::fs::write(folder.path().join("ours.o"), objects.files()[0].bytes())?;
    std::fs::write(folder.path().join("main.c"), c + &main + "}\n")?;
    assert!(
        Command::new("cc").args(["-w", "main.c", "ours.o", "-o", "check"]).current_dir(&folder).status()?.success()
    );
    let output = Command::new(folder.path().join("check")).output()?;
    assert!(output.status.success(), "{}", output.status);
    assert_eq!(String::from_utf8(output.stdout)?, "", "these calls differ");
    Ok(())
}
