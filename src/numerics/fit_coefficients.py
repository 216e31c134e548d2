#!/usr/bin/env python3
"""Prints coefficients.h: near-minimax polynomials and rationals, fitted in 60 digits with mpmath.

./fit_coefficients.py | clang-format >coefficients.h
"""

from collections.abc import Callable

import mpmath as mp
from mpmath import mpf

mp.mp.dps = 60
RealFunction = Callable[[mpf], mpf]
ADAPTED_STEPS = 3  # a fourth step would lose too many digits to cancellation


def fit_rational(
    f: RealFunction, scale: RealFunction, nodes: list[mpf], degrees: tuple[int, int]
) -> tuple[list[mpf], list[mpf], mpf]:
    """Minimises the largest |p/q - f| / scale by Lawson's reweighted least squares; q(0) = 1."""
    m, n = degrees
    values, scales = [f(x) for x in nodes], [scale(x) for x in nodes]
    basis = [
        [x**k for k in range(m, -1, -1)] + [-y * x**k for k in range(n, 0, -1)]
        for x, y in zip(nodes, values, strict=True)
    ]
    lawson_weights, denominators = [mpf(1)] * len(nodes), [mpf(1)] * len(nodes)
    for iteration in range(16):
        weights = [
            mp.sqrt(e) / (d * s)
            for e, d, s in zip(lawson_weights, denominators, scales, strict=True)
        ]
        rows = [[w * b for b in row] for w, row in zip(weights, basis, strict=True)]
        targets = [w * y for w, y in zip(weights, values, strict=True)]
        solution = list(mp.qr_solve(mp.matrix(rows), mp.matrix(targets))[0])
        p, q = solution[: m + 1], [*solution[m + 1 :], mpf(1)]
        denominators = [mp.polyval(q, x) for x in nodes]
        errors = [
            abs(mp.polyval(p, x) / d - y) / s
            for x, d, y, s in zip(nodes, denominators, values, scales, strict=True)
        ]
        if iteration >= 3:
            lawson_weights = [
                e * r / max(errors) for e, r in zip(lawson_weights, errors, strict=True)
            ]
    return p, q, max(errors)


def get_chebyshev_nodes(low: mpf, high: mpf) -> list[mpf]:
    return [(low + high + (high - low) * mp.cospi(mpf(2 * k + 1) / 160)) / 2 for k in range(80)]


def get_geometric_nodes(low: float, high: float) -> list[mpf]:
    return [mp.exp(x) for x in get_chebyshev_nodes(mp.log(low), mp.log(high))]


def emit_approximation(
    name: str,
    description: str,
    f: RealFunction,
    scale: RealFunction,
    nodes: list[mpf],
    degrees: tuple[int, int],
) -> None:
    p, q, error = fit_rational(f, scale, nodes, degrees)
    print_coefficients(name, description, p, q, error)


def print_coefficients(name: str, description: str, p: list[mpf], q: list[mpf], error: mpf) -> None:
    print(f"\n// {description}. Relative error {float(error):.1e}.")
    parts = {f"{name}_NUMERATOR": p, f"{name}_DENOMINATOR": q} if len(q) > 1 else {name: p}
    for label, part in parts.items():
        values = ", ".join(repr(float(c)) for c in part)
        print(f"static CONSTANT_ARRAY double {label}[] = {{{values}}};")


def upper_quantile(p: mpf) -> mpf:
    """The z with P(Z > z) = p."""
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z) / p), mp.sqrt(-2 * mp.log(2 * p)))


def central_quantile_ratio(t: mpf) -> mpf:
    q = mp.sqrt(0.25 - t)
    return mp.sqrt(2) * mp.erfinv(2 * q) / q


def adapt_coefficients(p: list[mpf], step_count: int = ADAPTED_STEPS) -> list[mpf]:
    """Knuth and Eve's form: p(t) = q(t) (t^2 + c) + d, and so on for q. Lists q, then c and d."""
    if step_count == 0:
        return p
    roots = mp.polyroots(p[len(p) % 2 :: 2], maxsteps=500, extraprec=500)  # of the odd part
    c = min((-root for root in roots if mp.im(root) == 0), key=abs)
    q = list(p)
    for i in range(len(p) - 2):
        q[i + 2] -= c * q[i]
    return [*adapt_coefficients(q[:-2], step_count - 1), c, q[-1]]


def emit_short_exp(half_log2: mpf) -> None:
    shift = 3.375  # gives the odd part real roots
    p, _, error = fit_rational(
        lambda r: mp.expm1(r) / r,
        lambda r: mp.exp(r) / abs(r),
        get_chebyshev_nodes(-half_log2, half_log2),
        (9, 0),
    )
    shifted = mp.taylor(lambda y: mp.polyval(p[:-1], y - shift), 0, len(p) - 2)[::-1]
    print(f"\n#define SHORT_EXP_SHIFT {shift}\n#define SHORT_EXP_SLOPE {float(p[-1])!r}")
    description = "(exp(r) - 1 - SLOPE r) / r^2 in r + SHIFT, in adapted form"
    print_coefficients("SHORT_EXP", description, adapt_coefficients(shifted), [], error)


def emit_quantile_centre(edge: float) -> None:
    central_value = 3.25
    p, q, error = fit_rational(
        central_quantile_ratio, central_quantile_ratio, get_geometric_nodes(edge, 0.25), (10, 10)
    )
    print(f"#define QUANTILE_MIDDLE {central_value}")
    print_coefficients(
        "QUANTILE_CENTRE",
        "z / (p - 1/2) - MIDDLE in t = p (1 - p) >= EDGE, in adapted form",
        adapt_coefficients([(a - central_value * b) / q[0] for a, b in zip(p, q, strict=True)]),
        adapt_coefficients([b / q[0] for b in q]),
        error,
    )


def tail_quantile(r: mpf) -> mpf:
    return upper_quantile(mp.exp(-r * r / 2))


def log_series(s2: mpf) -> mpf:
    return (2 * mp.atanh(mp.sqrt(s2)) / mp.sqrt(s2) - 2) / s2


def tail_correction(x: mpf, argument_scale: mpf) -> mpf:
    """The g with erfc(y) = exp(-y^2) / (1 + x (tail_slope - g)), for y = argument_scale x."""
    y = argument_scale * x
    return tail_slope(argument_scale) - (mp.exp(-y * y) / mp.erfc(y) - 1) / x


def tail_slope(argument_scale: mpf) -> mpf:
    """Returns the slope rounded to a double, so that the fitted g compensates for the rounding."""
    return mpf(float(argument_scale * mp.sqrt(mp.pi)))


def emit_gaussian_tail(name: str, function: str, argument_scale: mpf, end: float) -> None:
    print(f"\n#define {name}_END {end}\n#define {name}_SLOPE {float(tail_slope(argument_scale))!r}")
    emit_approximation(
        name,
        f"g in {function} = gaussian(x) / (1 + x (SLOPE - g)), for 0 <= x <= END",
        lambda x: tail_correction(x, argument_scale),
        lambda x: 1 / x + tail_slope(argument_scale) - tail_correction(x, argument_scale),
        [x - 2 for x in get_geometric_nodes(2, end + 2)],
        (9, 10),
    )


def emit_log_gamma() -> None:
    start, base, slope = 8, 1.5, 0.4375

    def divisor(x: mpf) -> mpf:
        return (x - 1) * (x - 2) / mp.loggamma(x)

    def stirling(w2: mpf) -> mpf:
        x = 1 / mp.sqrt(w2)
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    print(f"\n#define STIRLING_START {start}")
    print(f"#define LGAMMA_BASE {base}\n#define LGAMMA_SLOPE {slope}")
    emit_approximation(
        "LGAMMA",
        "(x - 1)(x - 2) / lgamma(x) - BASE - SLOPE x, for 1/2 <= x <= STIRLING_START",
        lambda x: divisor(x) - base - slope * x,
        divisor,
        get_geometric_nodes(0.5, start),
        (11, 11),
    )
    emit_approximation(
        "STIRLING_SERIES",
        "x times the error of Stirling's formula, in 1 / x^2; relative to lgamma",
        stirling,
        lambda w2: mp.loggamma(1 / mp.sqrt(w2)) / mp.sqrt(w2),
        get_chebyshev_nodes(0, mpf(1) / start**2),
        (4, 0),
    )


def emit_odd_series(
    name: str, function: RealFunction, end: mpf, end_text: str, degree: int
) -> None:
    """Fits the P in function(x) = x + x^3 P(x^2), for |x| <= end."""

    def ratio(x2: mpf) -> mpf:
        return function(mp.sqrt(x2)) / mp.sqrt(x2)

    emit_approximation(
        f"{name.upper()}_SERIES",
        f"({name}(x) - x) / x^3 in x^2, for |x| <= {end_text}",
        lambda x2: (ratio(x2) - 1) / x2,
        lambda x2: ratio(x2) / x2,
        get_chebyshev_nodes(0, end**2),
        (degree, 0),
    )


def main() -> None:
    print("// Written by fit_coefficients.py. The highest power comes first.\n#pragma once")
    print('\n#include "numerics/vec.h"')
    print(f"\nenum {{ ADAPTED_STEPS = {ADAPTED_STEPS} }};")
    half_log2, largest_s2 = mp.log(2) / 2, (3 - mp.sqrt(8)) ** 2
    emit_approximation(
        "EXP_SERIES",
        "(exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2; relative to exp(r) - 1",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: abs(mp.expm1(r)) / r**2,
        get_chebyshev_nodes(-half_log2, half_log2),
        (9, 0),
    )
    emit_short_exp(half_log2)
    emit_approximation(
        "LOG_SERIES",
        "(2 atanh(s) - 2s) / s^3 in s^2, for |s| <= 3 - sqrt(8)",
        log_series,
        lambda s2: 2 / s2,
        get_chebyshev_nodes(0, largest_s2),
        (6, 0),
    )
    emit_approximation(
        "LOG1P_FRACTION",
        "(log(1 + x) - x) / x^2 for 0 <= x <= 1",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: mp.log1p(x) / x**2,
        get_chebyshev_nodes(0, 1),
        (5, 6),
    )
    emit_approximation(
        "SINE_SERIES",
        "(sin(r) - r) / r^3 in r^2, for |r| <= pi / 2",
        lambda r2: (mp.sinc(mp.sqrt(r2)) - 1) / r2,
        lambda r2: mp.sinc(mp.sqrt(r2)) / r2,
        get_chebyshev_nodes(0, (mp.pi / 2) ** 2),
        (7, 0),
    )
    emit_odd_series("tan", mp.tan, mp.pi / 4, "pi / 4", 13)
    emit_odd_series("asin", mp.asin, mpf(0.5), "1 / 2", 11)
    emit_odd_series("atan", mp.atan, mpf(1), "1", 19)
    emit_approximation(
        "ERF_SERIES",
        "erf(x) / x - 1 in x^2, for |x| <= 1",
        lambda x2: mp.erf(mp.sqrt(x2)) / mp.sqrt(x2) - 1,
        lambda x2: mp.erf(mp.sqrt(x2)) / mp.sqrt(x2),
        get_chebyshev_nodes(0, 1),
        (11, 0),
    )
    emit_gaussian_tail("ERFC", "erfc(x)", mpf(1), 27.3)
    emit_gaussian_tail("NORMAL_TAIL", "P(|Z| > x)", mp.sqrt(0.5), 38.7)
    emit_log_gamma()
    edge, far = 0.018, 8.6
    print(f"\n#define QUANTILE_EDGE {edge}\n#define QUANTILE_FAR {far}")
    emit_quantile_centre(edge)
    for name, low, high in ("TAIL", 2.82, far), ("FAR_TAIL", far, 38.6):
        emit_approximation(
            f"QUANTILE_{name}",
            f"r - |z| in r = sqrt(-2 log p), from {low} to {high}; relative to z",
            lambda r: r - tail_quantile(r),
            tail_quantile,
            get_geometric_nodes(low, high),
            (7, 7),
        )


if __name__ == "__main__":
    main()
