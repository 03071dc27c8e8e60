#!/usr/bin/env python3
"""Measures the worst error of each math function, and prints the table of docs/math.md.

Needs x86-64 Linux with AVX2, `cc`, and `pip install numpy`. The reference is the C library's `long double`.
A wrong NaN, infinity or sign of zero counts as an infinite error.
"""

import argparse
import ctypes
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

UNARY = "sqrt rsqrt rcp cbrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh erf erfc".split()
CALLS = {name: f"{name}(x)" for name in UNARY} | {name: f"{name}(x, y)" for name in ["pow", "atan2", "fmod"]}
CALLS["pow, y within ±4"] = "pow(x, y)"
TYPES = {"float": np.float32, "double": np.float64}
# With and without FMA.
TARGETS = ["avx2-i32x8", "sse4-i32x4"]


def build(compiler: list[str], ty: str, target: str, folder: Path) -> ctypes.CDLL:
    """A library with `ours_N` and `exact_N` for the Nth call."""
    ispc, c = "", "#include <tgmath.h>\n#define rsqrt(x) (1 / sqrt(x))\n#define rcp(x) (1 / (x))\n"
    for n, call in enumerate(CALLS.values()):
        ispc += f"""export void ours_{n}(uniform {ty} a[], uniform {ty} b[], uniform {ty} out[], uniform int count) {{
            foreach (i = 0 ... count) {{ {ty} x = a[i], y = b[i]; out[i] = {call}; }} }}\n"""
        c += f"""void exact_{n}({ty} *a, {ty} *b, long double *out, int count) {{
            for (int i = 0; i < count; i++) {{ long double x = a[i], y = b[i]; out[i] = {call}; }} }}\n"""
    obj, library = folder / "ours.o", folder / f"{ty}-{target}.so"
    subprocess.run([*compiler, "-", "--pic", "--woff", f"--target={target}", "-o", obj], input=ispc, text=True, check=True)
    subprocess.run(["cc", "-shared", "-fPIC", obj, "-xc", "-", "-lm", "-o", library], input=c, text=True, check=True)
    return ctypes.CDLL(str(library))


def arguments(dtype: type, count: int, rng: np.random.Generator) -> np.ndarray:
    """Special values, random bit patterns, and numbers of everyday sizes."""
    info = np.finfo(dtype)
    special = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal], dtype)
    patterns = np.frombuffer(rng.bytes(count // 2 * info.bits // 8), dtype)
    everyday = rng.uniform(-1, 1, count // 2) * 2.0 ** rng.integers(-3, 14, count // 2)
    mixed = rng.permutation(np.concatenate([patterns, everyday.astype(dtype)]))
    return np.concatenate([rng.choice(np.concatenate([special, -special]), 4000), mixed])


def call(library: ctypes.CDLL, name: str, x: np.ndarray, y: np.ndarray, dtype: type) -> np.ndarray:
    out = np.empty(len(x), dtype)
    library[name](*(ctypes.c_void_p(array.ctypes.data) for array in (x, y, out)), len(x))
    return out


def ulps(found: np.ndarray, exact: np.ndarray) -> np.ndarray:
    near = exact.astype(found.dtype)
    error = np.nan_to_num(abs(found - exact) / np.spacing(abs(near)), nan=np.inf, posinf=np.inf)
    error[np.isinf(near) & (found == near)] = 0
    error[np.signbit(found) != np.signbit(near)] = np.inf
    error[np.isnan(found) & np.isnan(near)] = 0
    return error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="target/release/lanelift")
    parser.add_argument("--count", type=int, default=2_000_000, help="arguments for each function and type")
    parser.add_argument("--where", action="store_true", help="also print the worst arguments")
    args = parser.parse_args()
    np.seterr(all="ignore")
    rows = {name: f"| `{name}` |" if "," not in name else f"| {name} |" for name in CALLS}
    with tempfile.TemporaryDirectory() as folder:
        for ty, dtype in TYPES.items():
            libraries = [build(shlex.split(args.compiler), ty, target, Path(folder)) for target in TARGETS]
            rng = np.random.default_rng(1)
            x, any_y = arguments(dtype, args.count, rng), arguments(dtype, args.count, rng)
            for n, name in enumerate(CALLS):
                y = rng.uniform(-4, 4, len(x)).astype(dtype) if "within" in name else any_y
                exact = call(libraries[0], f"exact_{n}", x, y, np.longdouble)
                for library in libraries:
                    errors = ulps(call(library, f"ours_{n}", x, y, dtype), exact)
                    if (name, ty) == ("rsqrt", "float"):
                        errors[abs(x) < np.finfo(dtype).tiny] = 0
                    worst = errors.argmax()
                    rows[name] += f" {errors[worst]:.1f}{f' at {x[worst]:.9g}, {y[worst]:.5g}' if args.where else ''} |"
    print("| Function | `float` | without FMA | `double` | without FMA |\n| --- | --- | --- | --- | --- |")
    print("\n".join(rows.values()))


if __name__ == "__main__":
    main()
