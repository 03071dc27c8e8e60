#!/usr/bin/env bash
# Runs tests/objects.rs for Windows under Wine and on old processors under qemu, and links for macOS.
#
# On Debian: apt install gcc-mingw-w64-x86-64 wine qemu-user lld-16 clang-16
set -euo pipefail
cd "$(dirname "$0")/.."

echo "== Windows"
WINEDEBUG=-all LANELIFT_OS=windows LANELIFT_CC=x86_64-w64-mingw32-gcc LANELIFT_CLANG=clang-16 LANELIFT_RUNNER=wine \
    cargo test --quiet --test objects

# The last has AVX2, but a system that does not save its registers.
for cpu in core2duo Penryn Nehalem SandyBridge Haswell Haswell,-xsave; do
    echo "== $cpu"
    LANELIFT_RUNNER="qemu-x86_64 -cpu $cpu" cargo test --quiet --test objects dispatcher
done

echo "== macOS"
built=${CARGO_TARGET_DIR:-target}/tmp/objects
"$built/../../debug/lanelift" "$built/dispatch/k.ispc" --target=sse2,avx2 --target-os=macos -g -o "$built/mac.o"
ld64.lld-16 -arch x86_64 -platform_version macos 11.0 11.0 -dylib -fatal_warnings -U _from_c -U dyld_stub_binder \
    "$built"/mac{,_sse2,_avx2}.o "$built/formats/macos.o" -o "$built/mac.dylib"
echo linked
