//! The macros that are defined before a file's first line.

use std::time::SystemTime;

/// The version of ispc whose language this is: major, minor.
pub const LANGUAGE_VERSION: (u32, u32) = (1, 31);

/// What the macros say of the target.
pub(crate) struct Platform<'a> {
    /// Follows `ISPC_TARGET_`.
    pub(crate) isa: &'a str,
    pub(crate) lanes: u32,
    pub(crate) element_bytes: u32,
    pub(crate) mask_bits: u32,
    /// Whether `assert` checks its condition.
    pub(crate) assertions: bool,
    /// Other macros whose value is 1.
    pub(crate) flags: &'a [&'a str],
}

const EVERYWHERE: &str = "\
#define ISPC 1
#define LANELIFT 1
#define ISPC_POINTER_SIZE 64
#define ISPC_UINT_IS_DEFINED 1
#define ISPC_ATTRIBUTE_SUPPORTED 1
#define ISPC_TARGET_HAS_FP16_SUPPORT 1
#define ISPC_FP16_SUPPORTED 1
#define ISPC_TARGET_HAS_FP64_SUPPORT 1
#define ISPC_FP64_SUPPORTED 1
#define LLVM_VERSION_MAJOR 0
#define LLVM_VERSION_MINOR 0
#define alloca(size) alloca(size)
#define PI 3.1415926535
#define INT8_MAX (127)
#define INT16_MAX (32767)
#define INT32_MAX (2147483647)
#define INT64_MAX (9223372036854775807LL)
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX (255U)
#define UINT16_MAX (65535U)
#define UINT32_MAX (4294967295U)
#define UINT64_MAX (18446744073709551615ULL)
#define F16_MIN (0x1p-14F16)
#define F16_MAX (0x1.ffcp15F16)
#define FLT_MIN (0x1p-126F)
#define FLT_MAX (0x1.fffffep127F)
#define DBL_MIN (0x1p-1022D)
#define DBL_MAX (0x1.fffffffffffffp1023D)
";

const WITH_ASSERTIONS: &str = "#define assert(...) __assert(#__VA_ARGS__, __VA_ARGS__)\n";
const WITHOUT_ASSERTIONS: &str = "#define assert(...)\n#define ISPC_ASSERTS_DISABLED 1\n";

/// The directives that define them.
pub(crate) fn predefined(platform: &Platform) -> String {
    let &Platform { isa, lanes, element_bytes, mask_bits, assertions, flags } = platform;
    let (major, minor) = LANGUAGE_VERSION;
    let mut text = format!(
        "{EVERYWHERE}#define ISPC_MAJOR_VERSION {major}\n#define ISPC_MINOR_VERSION {minor}\n\
         #define ISPC_TARGET_{isa} 1\n#define TARGET_WIDTH {lanes}\n\
         #define TARGET_ELEMENT_WIDTH {element_bytes}\n#define ISPC_MASK_BITS {mask_bits}\n"
    );
    text.push_str(if assertions { WITH_ASSERTIONS } else { WITHOUT_ASSERTIONS });
    text.extend(flags.iter().flat_map(|flag| ["#define ", flag, " 1\n"]));
    text
}

/// `__DATE__` and `__TIME__`, in UTC. A reproducible build fixes them with `SOURCE_DATE_EPOCH`.
pub(super) fn date_and_time() -> (String, String) {
    const MONTHS: [&str; 12] = ["Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Jan", "Feb"];
    let fixed = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    let seconds: u64 = fixed.unwrap_or_else(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()));
    // Days count from 1 March of year 0, so that a leap day is the last of its year.
    let quarter_days = 4 * (seconds / 86_400 + 719_468) + 3;
    let (century, in_century) = (quarter_days / 146_097, (quarter_days % 146_097) | 3);
    let day_of_year = in_century % 1461 / 4;
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5 + 1;
    let year = 100 * century + in_century / 1461 + u64::from(month >= 10);
    let time = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    (format!("{} {day:2} {year}", MONTHS[month as usize]), time)
}
