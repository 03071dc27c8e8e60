//! What JIT code may call without the host registering it: tasks, and the parts of C's library that ISPC is built on.

use super::tasks;

macro_rules! c_library {
    ($($(#[$only:meta])? [$($name:ident)*])*) => {
        fn in_c_library(name: &str) -> Option<*const u8> {
            $($(#[$only])? {
                // Only their addresses are taken, so their true signatures do not matter.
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

c_library! {
    [memcpy memmove memset malloc free abort puts fflush]
    [sin cos tan asin acos atan atan2 sinh cosh tanh exp expm1 log log1p pow cbrt erf erfc]
    [sinf cosf tanf asinf acosf atanf atan2f sinhf coshf tanhf expf expm1f logf log1pf powf cbrtf erff erfcf]
    #[cfg(unix)] [posix_memalign printf sysconf]
    #[cfg(windows)] [_aligned_malloc _aligned_free printf GetActiveProcessorCount]
}

pub(super) fn find(name: &str) -> Option<*const u8> {
    match name {
        "ISPCAlloc" => Some(tasks::alloc as *const u8),
        "ISPCLaunch" => Some(tasks::launch as *const u8),
        "ISPCSync" => Some(tasks::sync as *const u8),
        _ => in_c_library(name),
    }
}
