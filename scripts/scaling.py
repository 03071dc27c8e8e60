#!/usr/bin/env python3
"""Prints how the command's time and memory grow when its input grows tenfold. Needs Linux or macOS.

usage: scripts/scaling.py [target/release/lanelift [SHAPE...]]
"""

import itertools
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


def chain(count: int, head: str) -> str:
    """Functions of which each calls the last."""
    links = [f"{head} float g{k}(float x) {{ return g{k - 1}(x) * 1.5f + {k}; }}" for k in range(1, count + 1)]
    return "\n".join([f"{head} float g0(float x) {{ return x; }}", *links, kernel("f", [f"x = g{count}(x);"])])


def inline_chain(count: int) -> str:
    return chain(count, "inline")


def static_chain(count: int) -> str:
    return chain(count, "static")


def global_chain(count: int) -> str:
    return chain(count, "")


def call_tree(count: int) -> str:
    """Inline functions of which each calls two others."""
    lines = []
    for k in range(count, 0, -1):
        calls = [f"g{child}(x + {child})" for child in (2 * k, 2 * k + 1) if child <= count]
        lines.append(f"inline float g{k}(float x) {{ return {' + '.join([f'x * {k}.5f', *calls])}; }}")
    return "\n".join([*lines, kernel("f", ["x = g1(x);"])])


def with_struct(count: int, body: str) -> str:
    fields = " ".join(f"int8 m{k};" for k in range(count))
    head = "export void f(uniform S to[], const uniform S from[], uniform int n)"
    return f"struct S {{ {fields} }};\n{head} {{ foreach (i = 0 ... n) {{ {body} }} }}\n"


def struct_copy(count: int) -> str:
    return with_struct(count, "to[i] = from[i];")


def struct_in_local(count: int) -> str:
    return with_struct(count, "S s = from[i]; to[i] = s;")


def overloads(count: int) -> str:
    functions = [f"struct S{k} {{ float v; }}; static float g(S{k} s) {{ return s.v + {k}; }}" for k in range(count)]
    calls = [f"{{ S{k} s = {{x}}; x = g(s); }}" for k in range(count)]
    return "\n".join([*functions, kernel("f", calls)])


USUAL_TARGET = "avx2-i32x8"
CASES: list[tuple[Callable[[int], str], str]] = [
    (functions, USUAL_TARGET),
    (length, USUAL_TARGET),
    (live_variables, USUAL_TARGET),
    (inline_chain, USUAL_TARGET),
    (static_chain, USUAL_TARGET),
    (global_chain, USUAL_TARGET),
    (call_tree, USUAL_TARGET),
    (overloads, USUAL_TARGET),
    *itertools.product([struct_copy, struct_in_local], ["sse2-i32x4", USUAL_TARGET, "avx2-i8x32", "avx512skx-x16"]),
]


def measure(compiler: str, source: Path, target: str) -> tuple[float, int]:
    """The least processor time of three runs, in seconds, and the peak memory in the system's unit."""
    runs = []
    for _ in range(3):
        process = subprocess.Popen([compiler, source, "--woff", f"--target={target}", "-o", source.with_suffix(".o")])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{compiler} failed")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    return min(runs)


def main() -> None:
    compiler = sys.argv[1] if len(sys.argv) > 1 else "target/release/lanelift"
    wanted = sys.argv[2:]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "scaled.ispc"
        for shape, target in CASES:
            if wanted and shape.__name__ not in wanted:
                continue
            results = []
            for count in (200, 2000):
                source.write_text(shape(count))
                results.append(measure(compiler, source, target))
            (time, memory), (more_time, more_memory) = results
            times = f"{time * 1e3:8.1f} ms{more_time * 1e3:9.1f} ms"
            growth = f"time x{more_time / time:.1f}, memory x{more_memory / memory:.1f}"
            print(f"{shape.__name__:16}{target:14}{times}   {growth}", flush=True)


if __name__ == "__main__":
    main()
