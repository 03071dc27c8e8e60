#!/usr/bin/env bash
# Checks random signatures against GCC and Clang for each C convention. The Windows programs run under Wine.
#
# usage: scripts/signatures.sh [SEEDS [CONVENTION...]]
# Each seed gives 100 signatures. The default is 0..100, for system-v, windows and vectorcall.
#
# On Debian: apt install gcc-mingw-w64-x86-64 wine clang. Clang must be 15 or later; $CLANG names it.
set -euo pipefail
cd "$(dirname "$0")/.."
export LANELIFT_SIGNATURES=${1:-0..100} WINEDEBUG=-all
conventions=("${@:2}")
[ ${#conventions[@]} -gt 0 ] || conventions=(system-v windows vectorcall)

clang=${CLANG:-clang}
# GCC for Windows does not align its own stack for the wide vectors that it keeps there.
mingw="x86_64-w64-mingw32-gcc -Wa,-muse-unaligned-vector-move"
# Clang as it stands in for Microsoft's compiler. MinGW links its objects, and has neither its headers nor its probe.
microsoft="$clang --target=x86_64-pc-windows-msvc -ffreestanding -mno-stack-arg-probe"

for convention in "${conventions[@]}"; do
    echo "== $convention"
    case $convention in
    system-v) compilers="gcc;$clang" linker=gcc runner= ;;
    windows) compilers="$mingw;$microsoft" linker=x86_64-w64-mingw32-gcc runner=wine ;;
    vectorcall) compilers=$microsoft linker=x86_64-w64-mingw32-gcc runner=wine ;;
    *) echo "unknown convention: $convention" >&2 && exit 2 ;;
    esac
    if [ -n "$runner" ]; then
        # Otherwise Wine starts afresh for each program. It fails if it is running already, which is as good.
        wineserver --persistent=60 || true
        wineboot >/dev/null 2>&1
    fi
    LANELIFT_CONVENTION=$convention LANELIFT_CC=$compilers LANELIFT_LINKER=$linker LANELIFT_RUNNER=$runner \
        cargo test --quiet --test signatures -- --nocapture
done
