#!/usr/bin/env python3
"""Fits the standard library's polynomials, and writes src/lang/stdlib/coefficients.txt.

Needs `pip install mpmath`. Each fit is Lawson's iteration toward the least greatest relative error of the
whole function. Coefficients are rounded one at a time from the lowest, and the rest fitted again.
"""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import mpmath as m
from mpmath import mpf

Function = Callable[[mpf], mpf]
Row = tuple[str, list[mpf]]
BITS = {"float": 24, "double": 53}
GRID = 200
ROUNDS = 12


def rounded(value: mpf, bits: int) -> mpf:
    with m.workprec(bits):
        return +value


def pieces(value: mpf, widths: list[int]) -> list[mpf]:
    """Numbers with so many bits each, whose sum is nearest to the value."""
    parts: list[mpf] = []
    for width in widths:
        parts.append(rounded(value - sum(parts), width))
    return parts


def solve(xs: list[mpf], ys: list[mpf], weights: list[mpf], powers: range) -> list[mpf]:
    """Weighted least squares, by the normal equations."""
    terms, moments, sums = weights, [], []
    for _ in range(2 * powers.stop):
        moments.append(m.fsum(terms))
        sums.append(m.fdot(terms, ys))
        terms = [term * x for term, x in zip(terms, xs)]
    return list(m.lu_solve(m.matrix([[moments[i + j] for j in powers] for i in powers]), [sums[i] for i in powers]))


def fit(name: str, ty: str, count: int, low: mpf, high: mpf, target: Function, weight: Function) -> Row:
    """The polynomial nearest to `target`, whose error counts `weight` times in the whole function's."""
    xs = [(low + high) / 2 - (high - low) / 2 * m.cospi((i + mpf(0.5)) / GRID) for i in range(GRID)]
    ys, weights = [target(x) for x in xs], [abs(weight(x)) for x in xs]

    def errors(coefficients: list[mpf]) -> list[mpf]:
        return [abs(m.fdot(coefficients, row) - y) * w for row, y, w in zip(powers, ys, weights)]

    powers = [[x**power for power in range(count)] for x in xs]
    emphasis = [w * w for w in weights]
    for _ in range(ROUNDS):
        emphasis = [e * error for e, error in zip(emphasis, errors(solve(xs, ys, emphasis, range(count))))]
    coefficients: list[mpf] = []
    for power in range(count):
        left = [y - m.fdot(coefficients, row) for row, y in zip(powers, ys)]
        coefficients.append(rounded(solve(xs, left, emphasis, range(power, count))[0], BITS[ty]))
    worst = max(errors(coefficients))
    print(f"{name}_{ty}: {count} terms, relative error 2^{m.nstr(m.log(worst, 2), 3)}")
    return f"{name}_{ty}", coefficients


def odd(name: str, ty: str, count: int, high: mpf, f: Function) -> Row:
    """P, for f(x) = x + x^3 P(x^2)."""
    root = m.sqrt
    return fit(name, ty, count, 0, high**2, lambda z: (f(root(z)) / root(z) - 1) / z, lambda z: z * root(z) / f(root(z)))


def smooth_acos(x: mpf) -> mpf:
    return m.acos(x) / m.sqrt(1 - x)


def encode_srgb(linear: mpf) -> mpf:
    """The curved part of sRGB's transfer function."""
    return 1.055 * linear ** (1 / mpf(2.4)) - 0.055


def decode_srgb(encoded: mpf) -> mpf:
    """The inverse of `encode_srgb`."""
    return ((encoded + 0.055) / 1.055) ** 2.4


def polynomials(ty: str) -> Iterator[Row]:
    def terms(single: int, double: int) -> int:
        return single if ty == "float" else double

    def exp_rest(r: mpf) -> mpf:
        return (m.expm1(r) - r) / r**2

    half_ln2, quarter = m.ln2 / 2 * 1.001, m.pi / 4 * 1.002
    yield fit("exp", ty, terms(5, 10), -half_ln2, half_ln2, exp_rest, lambda r: r**2 / m.exp(r))
    yield fit("expm1", ty, terms(5, 11), -half_ln2, half_ln2, exp_rest, lambda r: r**2 / m.expm1(r))
    yield odd("sinh", ty, terms(3, 7), mpf(1), m.sinh)
    yield odd("sin", ty, terms(3, 6), quarter, m.sin)
    yield fit("cos", ty, terms(3, 6), 0, quarter**2, lambda z: (m.cos(m.sqrt(z)) - 1 + z / 2) / z**2, lambda z: z**2)
    yield odd("asin", ty, terms(5, 12), mpf(0.5), m.asin)
    yield odd("atan", ty, terms(8, 20), mpf(1), m.atan)
    yield fit("erf", ty, terms(7, 12), 0, 1, lambda z: m.erf(m.sqrt(z)) / m.sqrt(z) - 1, lambda z: mpf(1))

    middle, most = terms(2, 4), mpf(terms(10.5, 27.5))

    def scaled_erfc(t: mpf) -> mpf:
        x = middle * (1 + t) / (1 - t)
        return (1 + 2 * x) * m.exp(x * x) * m.erfc(x) - 1

    ends = [(x - middle) / (x + middle) for x in (mpf(0.49), most)]
    yield fit("erfc", ty, terms(9, 21), *ends, scaled_erfc, lambda t: mpf(1))
    yield f"erfc_middle_{ty}", [mpf(middle)]
    yield f"erfc_most_{ty}", [most]

    low, high = m.sqrt(0.5) - 1, m.sqrt(2) - 1
    if ty == "float":
        slope = rounded(1 / m.ln2, 24)
        yield fit("log", ty, 8, low, high, lambda f: (m.log1p(f) - f) / f**2, lambda f: f**2 / m.log1p(f))
        yield fit("log2", ty, 8, low, high, lambda f: (m.log(1 + f, 2) - slope * f) / f**2, lambda f: f**2 / m.log1p(f))
        yield fit("exp2", ty, 6, mpf(-0.501), mpf(0.501), lambda r: (2**r - 1) / r, lambda r: r / 2**r)
        yield odd("half_turn", ty, 4, m.pi / 2 * 1.001, m.sin)
        right_angle = rounded(m.pi / 2, 24)
        yield fit("acos", ty, 7, 0, 1, lambda x: (smooth_acos(x) - right_angle) / x, lambda x: x / smooth_acos(x))
        yield fit("erf_tail", ty, 8, 0, 3.25, lambda t: m.erfc(1 + t) ** 0.25, lambda t: 4 * m.erfc(1 + t) ** 0.75 + 1e-4)
        yield fit("srgb", ty, 10, m.sqrt(0.0031) - 0.5, 0.5, lambda t: 255 * encode_srgb((t + 0.5) ** 2), lambda t: mpf(1))
        yield fit("linear", ty, 8, 0, mpf(244) / 255, lambda t: (decode_srgb(1 - t) - 1) / t, lambda t: t / decode_srgb(1 - t))
    else:
        top = (high / (2 + high)) ** 2
        yield fit("log", ty, 8, 0, top, lambda z: (2 * m.atanh(m.sqrt(z)) / m.sqrt(z) - 2 - 2 * z / 3) / z**2, lambda z: z**2)


def constants(ty: str) -> Iterator[Row]:
    bits, single = BITS[ty], ty == "float"
    short = 11 if single else 30
    # Both parts of ln 2 are positive, so that an infinite exponent stays infinite.
    ln2_high = m.floor(m.ln2 * 2 ** (bits - 11)) / 2 ** (bits - 11)
    values = {
        "log2_e": 1 / m.ln2,
        "ln2_high": ln2_high,
        "ln2_low": m.ln2 - ln2_high,
        "sqrt_half": m.sqrt(0.5),
        "inverse_pi": 1 / m.pi,
        # Twice the least exponent, where `__scale` gives zero without the slow underflow of a product.
        "exp_least": mpf(-176 if single else -1418),
        "exp_most": mpf(90 if single else 711),
        "expm1_most": mpf(89 if single else 710),
        **dict(zip(["pi", "pi_low", "pi_lowest"], pieces(m.pi, [bits] * 3))),
        **dict(zip(["pi_1", "pi_2", "pi_3", "pi_4"], pieces(m.pi, [short] * 3 + [bits]))),
        **({"ln2": m.ln2} if single else {}),
    }
    return ((f"{name}_{ty}", [rounded(+value, bits)]) for name, value in values.items())


def line(row: Row, suffix: str) -> str:
    numbers = [float(value).hex().split("p") for value in row[1]]
    text = ", ".join(f"{digits.rstrip('0').rstrip('.')}p{int(exponent)}{suffix}" for digits, exponent in numbers)
    return textwrap.fill(f"{row[0]} = {text}", 120, subsequent_indent="    ", break_on_hyphens=False)


def main() -> None:
    m.mp.prec = 300
    lines = ["// Written by scripts/fit_coefficients.py. A polynomial's lowest coefficient comes first."]
    for ty in BITS:
        lines += [line(row, ty[0]) for row in [*polynomials(ty), *constants(ty)]]
    m.mp.prec = 1400
    lines.append(line(("two_thirds_low", pieces(mpf(2) / 3, [53, 53])[1:]), "d"))
    lines.append(line(("turn_digits_float", pieces(1 / (2 * m.pi), [29] * 7)), "d"))
    lines.append(line(("turn_digits_double", pieces(2**200 / (2 * m.pi), [26] * 41)), "d"))
    (Path(__file__).parent.parent / "src/lang/stdlib/coefficients.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
