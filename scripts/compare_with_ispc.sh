#!/usr/bin/env bash
# Compiles the random programs of tests/programs with ispc, and compares what they write with the oracle's results.
# `cargo test` holds lanelift to the same oracle, so this checks the oracle's reading of the language.
#
#     LANELIFT_PROGRAMS=0..200 scripts/compare_with_ispc.sh [ISPC]
#
# It needs `cc` and ispc 1.31 or later, from https://github.com/ispc/ispc/releases. ispc has faults of its own, so the
# specification decides each difference. The programs stay in the folder that the last line names, with their flags.
set -euo pipefail
ispc=$(realpath "$(command -v "${1:-ispc}")")
cd "$(dirname "$0")/.."

folder=$(realpath -m "${CARGO_TARGET_DIR:-target}/tmp/compare_with_ispc")
rm -rf "$folder"
cargo test --quiet --test programs -- --for-ispc "$folder"
cd "$folder"

objects=()
: >cases.h
for source in $(printf '%s\n' *.ispc | sort -n); do
    seed=${source%.ispc}
    read -ra flags <"$seed.flags"
    if timeout 60 "$ispc" "$source" "${flags[@]}" --pic --woff --nowrap -o "$seed.o" 2>"$seed.log"; then
        objects+=("$seed.o")
        cat "$seed.row" >>cases.h
    else
        echo "seed $seed: ispc does not compile it: $(grep -m 1 -i -E 'error|assert' "$seed.log" || true)"
    fi
done

cc standalone.c "${objects[@]}" -o check
trap 'echo "The programs are in $folder"' EXIT
./check
