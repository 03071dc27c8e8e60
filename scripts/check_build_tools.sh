#!/usr/bin/env bash
# Builds a CMake project, and a crate that uses ispc_compile, with lanelift in ispc's place.
# Needs CMake 3.19 or later and make; ispc_compile needs libclang.
# Usage: scripts/check_build_tools.sh [path/to/lanelift]
set -euo pipefail
lanelift=$(realpath "${1:-target/release/lanelift}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir src bin

cat > src/k.ispc <<'END'
#include "gain.isph"
export uniform int total(uniform int n) {
    int sum = 0;
    foreach (i = 0 ... n) sum += GAIN * i;
    return reduce_add(sum);
}
END

# Runs a command that builds and runs the program, before and after the included file changes.
check() {
    for gain in 2 3; do
        sleep 1
        echo "#define GAIN $gain" > src/gain.isph
        test "$("${@:2}" | tail -n 1)" = $((45 * gain))
    done
    echo "ok: $1"
}

cat > src/main.c <<'END'
#include "k_ispc.h"
#include <stdio.h>
int main(void) { printf("%d\n", total(10)); }
END
cat > CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.19)
project(check LANGUAGES C ISPC)
add_executable(check src/main.c src/k.ispc)
END
for sets in sse2-i32x4 "sse2-i32x4;sse4-i32x4;avx2-i32x8;avx512skx-x16"; do
    rm -rf build
    cmake -S . -B build -DCMAKE_ISPC_COMPILER="$lanelift" -DCMAKE_ISPC_INSTRUCTION_SETS="$sets" > /dev/null
    check "CMake, $sets" sh -c 'cmake --build build && build/check'
done

cat > Cargo.toml <<'END'
[package]
name = "check"
edition = "2021"

[build-dependencies]
ispc_compile = "2"
END
cat > build.rs <<'END'
use ispc_compile::{Config, TargetISA};
fn main() {
    Config::new().file("src/k.ispc").target_isas(vec![TargetISA::SSE2i32x4, TargetISA::AVX2i32x8]).compile("k");
}
END
cat > src/main.rs <<'END'
include!(concat!(env!("OUT_DIR"), "/k.rs"));
fn main() { println!("{}", unsafe { k::total(10) }); }
END
ln -s "$lanelift" bin/ispc
check ispc_compile env PATH="$work/bin:$PATH" cargo run --quiet
