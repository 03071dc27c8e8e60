#!/usr/bin/env bash
# Checks code for AArch64 under qemu. docs/arm.md says what each part shows.
#
# usage: scripts/arm.sh [programs|signatures|objects|hosts|apple|counts]...    The default is all but `counts`.
#
# On Debian: apt install qemu-user gcc-aarch64-linux-gnu clang lld llvm. LLVM must be 16 or later, and its tools must be
# on the path under their plain names, as they are in /usr/lib/llvm-*/bin.
# `hosts` needs `rustup target add aarch64-unknown-linux-gnu`, and `counts` an ispc with NEON, which $ISPC names.
set -euo pipefail
cd "$(dirname "$0")/.."

triple=aarch64-unknown-linux-gnu
gcc=aarch64-linux-gnu-gcc
export QEMU_LD_PREFIX=${QEMU_LD_PREFIX:-/usr/aarch64-linux-gnu}
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

fail() {
    echo "$1" >&2
    exit 1
}

build_command() {
    cargo build --quiet --release
    lanelift=$(realpath "${CARGO_TARGET_DIR:-target}/release/lanelift")
}

check_signatures() {
    LANELIFT_SIGNATURES=${LANELIFT_SIGNATURES:-0..30} cargo test --quiet --release --test signatures -- --nocapture
}

programs() {
    LANELIFT_PROGRAMS=${LANELIFT_PROGRAMS:-0..20000} LANELIFT_CC="$gcc -static" LANELIFT_RUNNER=qemu-aarch64 \
        cargo test --quiet --release --test programs neon
}

signatures() {
    LANELIFT_CONVENTION=aapcs LANELIFT_CC="$gcc;clang --target=aarch64-linux-gnu" LANELIFT_LINKER=$gcc \
        LANELIFT_RUNNER=qemu-aarch64 check_signatures
}

objects() {
    LANELIFT_TARGET=neon LANELIFT_CC=$gcc LANELIFT_RUNNER=qemu-aarch64 cargo test --quiet --release --test objects
}

# The compiler itself runs under qemu here.
hosts() {
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$gcc CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=qemu-aarch64
    local test=(cargo test --quiet --target "$triple")
    # The kernel cannot start the command for Arm, as these two would.
    local skip=(--skip a_task_in_an_object --skip print_flushes)
    "${test[@]}" --test host -- "${skip[@]}" jit:: tasks:: float_mode:: failures:: builder:: shared_data:: arm::edge
    "${test[@]}" --example path_tracer
    "${test[@]}" --doc Guides
    "${test[@]}" --package with_build_script
    for page_bytes in 16384 65536; do
        QEMU_PAGESIZE=$page_bytes "${test[@]}" --test host -- "${skip[@]}" jit:: tasks::
    done
}

# A loader of ours runs the Mach-O executables, with the C library of Linux.
apple() {
    local clang="clang --target=arm64-apple-macos12 -ffreestanding"
    local link="ld64.lld -arch arm64 -platform_version macos 12.0 12.0 -fatal_warnings -fixup_chains -undefined dynamic_lookup"
    $gcc -O1 scripts/arm/run_mach_o.c -o "$folder/run_mach_o"
    LANELIFT_CONVENTION=apple-arm LANELIFT_CC=$clang LANELIFT_LINKER=$link \
        LANELIFT_RUNNER="qemu-aarch64 $folder/run_mach_o" check_signatures

    build_command
    cat >"$folder/k.ispc" <<'END'
static const uniform float halves[4] = {0.5, 1.5, 2.5, 3.5};
uniform int count = 7;
static const uniform float *uniform chosen = halves;
export void unused() { chosen++; }
export uniform int main() {
    print("% % % %\n", count, chosen[programIndex], (uniform int8)-3, count > 0);
    return 0;
}
END
    cd "$folder"
    "$lanelift" k.ispc --target=neon-i32x4 --target-os=macos -g --stack-protector=all -o k.o
    $link -dead_strip k.o -o main
    printed=$(qemu-aarch64 run_mach_o main)
    [ "$printed" = "7 [0.500000,1.500000,2.500000,3.500000] -3 true" ] || fail "it printed: $printed"

    symbols=$(llvm-nm main)
    ! grep -q unused <<<"$symbols" || fail "dead stripping kept what nothing uses"
    address=$(awk '$3 == "_main" { print $1 }' <<<"$symbols")
    unwind=$(llvm-objdump --dwarf=frames main)
    grep -q "FDE .* pc=${address: -9}" <<<"$unwind" || fail "no unwind rules begin at the function"
    dsymutil main
    llvm-dwarfdump --verify --quiet main.dSYM || fail "the linked debug information is not valid"

    "$lanelift" k.ispc --target-os=ios -o k.o
    ld64.lld -arch arm64 -platform_version ios 14.0 14.0 -fatal_warnings -dylib -undefined dynamic_lookup k.o -o k.dylib
    echo "linked for macOS and iOS, and ran the first"
}

counts() {
    build_command
    scripts/arm/count_instructions.py --lanelift "$lanelift" --ispc "${ISPC:-ispc}"
}

[ $# -gt 0 ] || set -- programs signatures objects hosts apple
for part in "$@"; do
    echo "== $part"
    case $part in
    programs | signatures | objects | hosts | apple | counts) ($part) ;;
    *) fail "unknown part: $part" ;;
    esac
done
