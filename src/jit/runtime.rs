//! What JIT code may call without the host registering it: tasks, and the parts of C's library that ISPC is built on.

/// Defines a function that gives the address of each of these names. A list may have a `cfg` before it.
macro_rules! c_library {
    ($function:ident: $($(#[$only:meta])? [$($name:ident)*])*) => {
        pub(super) fn $function(name: &str) -> Option<*const u8> {
            $($(#[$only])? {
                // Only their addresses are taken, so their true types do not matter. Some are variables.
                #[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
                unsafe extern "C" {
                    $(fn $name();)*
                }
                $(if name == stringify!($name) {
                    return Some($name as *const u8);
                })*
            })*
            None
        }
    };
}

c_library! { math_function:
    [sin cos tan asin acos atan atan2 sinh cosh tanh exp expm1 log log1p pow cbrt erf erfc]
    [sinf cosf tanf asinf acosf atanf atan2f sinhf coshf tanhf expf expm1f logf log1pf powf cbrtf erff erfcf]
    [sqrt fabs floor ceil trunc round rint nearbyint copysign fma fmod fmin fmax exp2 log2 log10 hypot]
    [sqrtf floorf ceilf truncf roundf rintf nearbyintf copysignf fmaf fmodf fminf fmaxf exp2f log2f log10f]
    #[cfg(unix)] [fabsf hypotf]
}

c_library! { in_c_library:
    [memcpy memmove memset memcmp malloc free abort puts fflush]
    #[cfg(unix)] [posix_memalign printf sysconf]
    #[cfg(windows)] [_aligned_malloc _aligned_free printf __acrt_iob_func GetActiveProcessorCount]
    #[cfg(any(target_os = "linux", target_os = "android"))] [stdout]
    #[cfg(any(target_vendor = "apple", target_os = "freebsd"))] [__stdoutp]
}

pub(super) fn find(name: &str) -> Option<*const u8> {
    match name {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        "ISPCAlloc" => Some(super::tasks::alloc as *const u8),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        "ISPCLaunch" => Some(super::tasks::launch as *const u8),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        "ISPCSync" => Some(super::tasks::sync as *const u8),
        _ => math_function(name).or_else(|| in_c_library(name)),
    }
}
