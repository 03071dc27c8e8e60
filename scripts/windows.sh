#!/usr/bin/env bash
# Builds the tests for Windows and runs them under Wine, to check the JIT there. Arguments go to the test programs.
#
# Needs `rustup target add x86_64-pc-windows-gnu`, and on Debian: apt install gcc-mingw-w64-x86-64 wine
set -euo pipefail
cd "$(dirname "$0")/.."
shim=$(mktemp -d)
trap 'rm -rf "$shim"' EXIT

# Rust's standard library takes its random bytes from a DLL that Wine 8.0 lacks.
x86_64-w64-mingw32-gcc -shared -o "$shim/bcryptprimitives.dll" -x c - -ladvapi32 <<'END'
unsigned char SystemFunction036(void *bytes, unsigned long count);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
END

export WINEPATH=$shim WINEDEBUG=-all CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
cargo test --target x86_64-pc-windows-gnu --test host --test filetests --test programs --examples -- "$@"
