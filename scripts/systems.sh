#!/usr/bin/env bash
# Runs tests/objects.rs for Windows under Wine and on old processors under qemu, and checks objects for macOS.
#
# usage: scripts/systems.sh [windows|processors|macos]...    The default is all three.
#
# On Debian: apt install gcc-mingw-w64-x86-64 wine qemu-user lld llvm. LLVM must be 16 or later, and its tools must be
# on the path under their plain names, as they are in /usr/lib/llvm-*/bin.
set -euo pipefail
cd "$(dirname "$0")/.."

windows() {
    WINEDEBUG=-all LANELIFT_OS=windows LANELIFT_CC=x86_64-w64-mingw32-gcc LANELIFT_RUNNER=wine \
        cargo test --quiet --test objects
}

processors() {
    # The last has AVX2, but a system that does not save its registers.
    for cpu in core2duo Penryn Nehalem SandyBridge Haswell Haswell,-xsave; do
        echo "$cpu"
        LANELIFT_RUNNER="qemu-x86_64 -cpu $cpu" cargo test --quiet --test objects dispatcher
    done
}

fail() {
    echo "$1" >&2
    exit 1
}

# Nothing here runs the code. LLVM's tools link it, and read it back as Apple's would.
macos() {
    cargo build --quiet
    local lanelift
    lanelift=$(realpath "${CARGO_TARGET_DIR:-target}/debug/lanelift")
    folder=$(mktemp -d)
    trap 'rm -r "$folder"' EXIT
    cat >"$folder/k.ispc" <<'END'
extern "C" void report(uniform float);
uniform float unused_table[4] = {1, 2, 3, 4};
export uniform float unused(uniform int i) { report(0); return unused_table[i]; }
export void kept(uniform float a[], uniform int n) {
    foreach (i = 0 ... n) a[i] = a[i] * 1.5f + i;
    report(a[0]);
}
END
    (
        cd "$folder"
        "$lanelift" k.ispc --target=sse2,avx2 --target-os=macos -g -o k.o
        ld64.lld -arch x86_64 -platform_version macos 11.0 11.0 -dylib -fatal_warnings -dead_strip \
            -exported_symbol _kept -U _report -U dyld_stub_binder k.o k_sse2.o k_avx2.o -o k.dylib

        symbols=$(llvm-nm k.dylib)
        grep -q _kept_avx2 <<<"$symbols" || fail "dead stripping dropped a function that is used"
        ! grep -q unused <<<"$symbols" || fail "dead stripping kept what nothing uses"

        address=$(awk '$3 == "_kept_avx2" { print $1 }' <<<"$symbols")
        unwind=$(llvm-objdump --unwind-info --dwarf=frames k.dylib)
        grep -q "FDE .* pc=${address: -8}" <<<"$unwind" || fail "no unwind rules begin at the function"

        dsymutil k.dylib
        llvm-dwarfdump --verify --quiet k.dylib.dSYM || fail "the linked debug information is not valid"
        place=$(llvm-symbolizer --obj=k.dylib "0x$address")
        grep -q 'k.ispc:[45]:' <<<"$place" || fail "the function's address leads to $place"
    )
    echo "linked and stripped, with the right unwind rules and lines"
}

[ $# -gt 0 ] || set -- windows processors macos
for part in "$@"; do
    echo "== $part"
    case $part in
    windows | processors | macos) $part ;;
    *) fail "unknown part: $part" ;;
    esac
done
