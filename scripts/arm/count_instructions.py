#!/usr/bin/env python3
"""Counts the instructions that the race's kernels execute on NEON, as lanelift and as ispc compile them.

Each side counts at its better target, and their results must agree. A count is not a time: it says nothing of
latencies, or of instructions that do more work than others.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

HERE = Path(__file__).resolve().parent
CC = "aarch64-linux-gnu-gcc"


def call(*command: str | Path) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stderr.decode(errors='replace')}")
    return done


def count(compiler: list[str], kernel: Path, target: str, n: str, folder: Path) -> tuple[int, bytes]:
    """Gives the instructions of one call of a kernel, and what it wrote."""
    call(*compiler, kernel, "-O2", "--pic", "--woff", "--arch=aarch64", f"--target={target}", "-o", folder / "k.o")
    call(CC, "-static", folder / "main.o", folder / "k.o", "-lm", "-o", folder / "main")
    without, with_call = (call("qemu-aarch64", "-plugin", folder / "counter.so", folder / "main", n, calls) for calls in "01")
    return int(with_call.stderr) - int(without.stderr), with_call.stdout


def agree(ours: bytes, theirs: bytes, settings: dict[str, str]) -> bool:
    """Compares two outputs as the first line of the kernel says to."""
    kind, tolerance = ("f", float(settings.get("tolerance", 1e-5))) if settings["out"] == "f32" else ("I", 0)
    pairs = list(zip(array(kind, ours), array(kind, theirs)))
    written = sum(b != 0 for _, b in pairs)
    wrong = sum(a != b and not abs(a - b) <= tolerance * max(1, abs(b)) for a, b in pairs)
    return written > 0 and wrong <= float(settings.get("outliers", 0)) * written


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", type=Path, help="default: those of benches/race/kernels")
    parser.add_argument("--lanelift", type=shlex.split, default="target/release/lanelift")
    parser.add_argument("--ispc", type=shlex.split, default="ispc")
    parser.add_argument("--targets", default="neon-i32x4,neon-i32x8")
    args = parser.parse_args()

    ratios: list[float] = []
    disagreements = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call("cc", "-O2", "-shared", "-fPIC", HERE / "counter.c", "-o", folder / "counter.so")
        call(CC, "-O2", "-c", HERE / "call_kernel.c", "-o", folder / "main.o")
        print(f"{'kernel':26}{'lanelift':>12}{'ispc':>12}{'ratio':>8}")
        for kernel in args.kernels or sorted((HERE / "../../benches/race/kernels").glob("*.ispc")):
            settings = dict(word.split("=") for word in kernel.read_text().splitlines()[0].split() if "=" in word)
            widest = int(settings.get("widest", 64))
            targets = [target for target in args.targets.split(",") if int(target.rsplit("x")[-1]) <= widest]
            ours, theirs = (
                [count(compiler, kernel, target, settings["n"], folder) for target in targets]
                for compiler in (args.lanelift, args.ispc)
            )
            is_right = all(agree(a, b, settings) for (_, a), (_, b) in zip(ours, theirs))
            disagreements += not is_right
            our_count, their_count = min(ours)[0], min(theirs)[0]
            ratios.append(our_count / their_count)
            verdict = "" if is_right else "  the results differ"
            print(f"{kernel.stem:26}{our_count:12}{their_count:12}{ratios[-1]:8.2f}{verdict}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
