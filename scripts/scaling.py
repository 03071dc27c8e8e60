#!/usr/bin/env python3
"""Prints how the command's time and memory grow when its input grows tenfold. Needs Linux or macOS.

usage: scripts/scaling.py [target/release/lanelift]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def kernel(name: str, body: list[str]) -> str:
    head = f"export void {name}(uniform float a[], uniform int n) {{ foreach (i = 0 ... n) {{ float x = a[i];"
    return "\n".join([head, *body, "a[i] = x; } }\n"])


def step(k: int) -> str:
    return f"{{ float t = x * a[i + {k}]; if (t > {k}) a[i + {k} * n] = t; while (x < {k}) x = x * 1.5f + t; }}"


def functions(count: int) -> str:
    return "".join(kernel(f"f{k}", [step(k), step(k + 1)]) for k in range(count))


def length(count: int) -> str:
    return kernel("f", [step(k) for k in range(count)])


def live_variables(count: int) -> str:
    declared = [f"float v{k} = x * {k + 2}.5f;" for k in range(count)]
    updated = [f"v{k} = v{k} * x + v{(k + 1) % count};" for k in range(count)]
    summed = [f"x += v{k};" for k in range(count)]
    return kernel("f", [*declared, "for (uniform int r = 0; r < n; ++r) {", *updated, "}", *summed])


def measure(compiler: str, source: Path) -> tuple[float, int]:
    """The least processor time of three runs, in seconds, and the peak memory in the system's unit."""
    runs = []
    for _ in range(3):
        process = subprocess.Popen([compiler, source, "--woff", "--target=avx2-i32x8", "-o", source.with_suffix(".o")])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{compiler} failed")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    return min(runs)


def main() -> None:
    compiler = sys.argv[1] if len(sys.argv) > 1 else "target/release/lanelift"
    shapes: list[Callable[[int], str]] = [functions, length, live_variables]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "scaled.ispc"
        for shape in shapes:
            results = []
            for count in (200, 2000):
                source.write_text(shape(count))
                results.append(measure(compiler, source))
            (time, memory), (more_time, more_memory) = results
            growth = f"time x{more_time / time:.1f}, memory x{more_memory / memory:.1f}"
            print(f"{shape.__name__:16}{time * 1e3:8.1f} ms{more_time * 1e3:9.1f} ms   {growth}", flush=True)


if __name__ == "__main__":
    main()
