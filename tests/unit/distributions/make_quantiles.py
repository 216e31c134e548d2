"""Writes quantiles.txt, the reference values of the quantile functions, with mpmath at 80 digits.

Usage: .venv/bin/python tests/unit/distributions/make_quantiles.py

The first line has the probabilities. Each later line has a statement, a colon, and its quantile at
each probability. A quantile is found by bisection of the distribution function, so no formula is
shared with the product.
"""

import itertools
import pathlib
import sys

from mpmath import mp, mpf

mp.dps = 80
TAILS = [2.0**-53, 1e-12, 1e-7, 1e-4, 0.0011, 0.013, 0.11, 0.37, 0.4999]
PROBABILITIES = [*TAILS, 0.5, *(1 - p for p in reversed(TAILS))]
SHAPES = [0.01, 0.1, 0.5, 1, 2.5, 9.9, 30, 1000]


def bisect(cdf, p, to_x):
    """Searches y, where to_x(y) increases and sinh(y) spans every double's logarithm."""
    low, high = mpf(-7.4), mpf(7.4)
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if cdf(to_x(mp.sinh(middle))) < p else (low, middle)
    return min(to_x(mp.sinh(high)), mpf(sys.float_info.max))


def invert_on_positive_reals(cdf):
    return lambda p: bisect(cdf, p, mp.exp)


def invert_on_interval(cdf, low, high):
    return lambda p: bisect(cdf, p, lambda y: low + (high - low) / (1 + mp.exp(-y)))


def invert_on_reals(cdf):
    def quantile(p):
        side = mp.sign(p - cdf(mpf(0)))
        return side and bisect(cdf, p, lambda y: side * mp.exp(side * y))

    return quantile


def clamp_to_finite(quantile):
    return lambda p: max(quantile(p), -mpf(sys.float_info.max))


def invert_on_integers(cdf, max_count):
    def quantile(p):
        low, high = -1, max_count
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if cdf(middle) < p - mpf(10) ** -60 else (low, middle)
        return high

    return quantile


def normal_cdf(z):
    return mp.ncdf(max(min(z, 1000), -1000))


def gamma_cdf(a, x):
    return 1 if x > 10 * a + 300 else mp.gammainc(a, 0, x, regularized=True)


def odds_cdf(a, b, odds):
    if odds > 1:
        return 1 - odds_cdf(b, a, 1 / odds)
    x = odds / (1 + odds)
    return x**a * (1 - x) ** b / (a * mp.beta(a, b)) * mp.hyp2f1(a + b, 1, a + 1, x)


def beta(a, b):
    odds = invert_on_positive_reals(lambda r: odds_cdf(mpf(a), mpf(b), r))
    return lambda p: 1 / (1 + 1 / odds(p))


def student(df):
    return clamp_to_finite(
        invert_on_reals(lambda t: (1 + mp.sign(t) * odds_cdf(0.5, mpf(df) / 2, t * t / df)) / 2)
    )


def truncnormal(mean, sd, low, high):
    side = -1 if low > mean else 1  # uses the smaller tail, which does not cancel
    start, end = (normal_cdf(side * (mpf(x) - mean) / sd) for x in (low, high))

    def cdf(x):
        return (normal_cdf(side * (x - mean) / sd) - start) / (end - start)

    return invert_on_interval(cdf, mpf(max(low, -100)), mpf(min(high, 100)))


def triangular(low, mode, high):
    def cdf(x):
        if x <= mode:
            return (x - low) ** 2 / ((high - low) * (mode - low)) if mode > low else 0
        return 1 - (high - x) ** 2 / ((high - low) * (high - mode))

    return invert_on_interval(cdf, low, high)


def lognormal(mu, sigma):
    return invert_on_positive_reals(lambda x: normal_cdf((mp.log(x) - mu) / sigma))


def weibull(shape, scale):
    return invert_on_positive_reals(lambda x: -mp.expm1(-min((x / scale) ** shape, 1000)))


def gumbel(loc, scale):
    return invert_on_reals(lambda x: mp.exp(-mp.exp(max(min((loc - x) / scale, 10), -1000))))


def invert_masses(mass, max_count):
    totals = list(itertools.accumulate(mass(k) for k in range(max_count + 1)))
    return invert_on_integers(totals.__getitem__, max_count)


def poisson(mean):
    m = mpf(mean)
    return invert_masses(
        lambda k: m**k * mp.exp(-m) / mp.factorial(k), int(mean + 10 * mean**0.5 + 50)
    )


def binomial(n, p):
    return invert_masses(lambda k: mp.binomial(n, k) * mpf(p) ** k * (1 - mpf(p)) ** (n - k), n)


def list_closed_form_cases():
    yield "uniform low=2 high=5", invert_on_interval(lambda x: (x - 2) / 3, 2, 5)
    yield "normal mean=0 sd=3", invert_on_reals(lambda x: normal_cdf(x / 3))
    yield "lognormal mu=1 sigma=0.5", lognormal(1, 0.5)
    variance = mp.log(1 + mpf(9) / 100)
    yield "lognormal mean=10 sd=3", lognormal(mp.log(10) - variance / 2, mp.sqrt(variance))
    yield "loguniform low=0.5 high=512", invert_on_interval(lambda x: mp.log(2 * x, 1024), 0.5, 512)
    yield "exponential rate=4", weibull(1, 0.25)
    yield "exponential mean=4", weibull(1, 4)
    yield "gumbel loc=20 scale=2", gumbel(20, 2)
    scale = 3 * mp.sqrt(6) / mp.pi
    yield "gumbel mean=30 sd=3", gumbel(30 - mp.euler * scale, scale)
    for shape in SHAPES:
        yield f"weibull shape={shape} scale=2", weibull(shape, 2)
    for case in [(1, 2, 5), (0, 0, 1), (0, 1, 1)]:
        yield "triangular low={} mode={} high={}".format(*case), triangular(*case)
    inf = float("inf")
    for case in [(5, 2, 1, 6), (1, 2, 0, inf), (0, 1, 8, 9), (0, 1, 40, inf), (0, 1, -inf, -25)]:
        yield "truncnormal mean={} sd={} low={} high={}".format(*case), truncnormal(*case)


def list_solved_cases():
    yield "gamma shape=3 rate=4", invert_on_positive_reals(lambda x: gamma_cdf(3, 4 * x))
    for a in SHAPES:
        yield (
            f"gamma shape={a} scale=2",
            invert_on_positive_reals(lambda x, a=a: gamma_cdf(a, x / 2)),
        )
    for df in SHAPES:
        yield f"student_t df={df}", student(df)
    for a, b in itertools.product([0.01, 0.5, 2.5, 30, 1000], repeat=2):
        yield f"beta a={a} b={b}", beta(a, b)
    for mean in [0.01, 0.7, 4, 23, 25, 150, 1000, 20000]:
        yield f"poisson mean={mean}", poisson(mean)
    for n, p in [*itertools.product([1, 7, 101, 1000], [0.01, 0.5, 0.8]), (20000, 0.9999)]:
        yield f"binomial n={n} p={p}", binomial(n, p)


def gamma_survival(a, x):
    return mp.gammainc(a, min(x, 10**6), mp.inf, regularized=True)


def gev_cdf(loc, scale, shape, x):
    base = 1 + shape * (x - loc) / mpf(scale)
    return mp.exp(-min(base ** (-1 / mpf(shape)), 10**6)) if base > 0 else int(shape < 0)


def chi_squared_cdf(df, noncentrality, x):
    """Sums the Poisson mixture of gammas downward, by P(a, x) = P(a + 1, x) + a positive term."""
    a, mean, half = mpf(df) / 2, mpf(noncentrality) / 2, x / 2
    last = int(mean + 15 * mp.sqrt(mean) + 60)
    if half > 10 * (a + last) + 300:
        return 1
    cdf, total = gamma_cdf(a + last, half), 0
    term = half ** (a + last) * mp.exp(-half) / mp.gamma(a + last + 1)
    mass = mean**last * mp.exp(-mean) / mp.factorial(last)
    for k in range(last, -1, -1):
        total += mass * cdf
        term *= (a + k) / half
        mass *= k / mean
        cdf += term
    return total


def negative_binomial(mean, size, max_count):
    q = mean / (mean + mpf(size))
    return invert_masses(
        lambda k: mp.binomial(k + mpf(size) - 1, k) * (1 - q) ** size * q**k, max_count
    )


def truncate(tail, low, high):
    """`tail` is either tail probability; choose the one that is small between the bounds."""
    low, high = mpf(low), mpf(high)
    start, end = tail(low), 0 if high == mp.inf else tail(high)

    def cdf(x):
        return (tail(x) - start) / (end - start)

    if high == mp.inf:
        return lambda p: bisect(cdf, p, lambda y: low + mp.exp(y))
    return invert_on_interval(cdf, low, high)


def list_extended_cases():
    for shape in [0.5, 3]:
        yield (
            f"pareto shape={shape} scale=2",
            truncate(lambda x, shape=shape: (2 / x) ** shape, 2, mp.inf),
        )
    for shape in [-0.5, -1e-7, 1e-12, 0.01]:
        yield (
            f"gev loc=20 scale=2 shape={shape}",
            invert_on_reals(lambda x, shape=shape: gev_cdf(20, 2, shape, x)),
        )
    yield "chi_squared df=5", invert_on_positive_reals(lambda x: gamma_cdf(2.5, x / 2))
    for case in [(0.1, 3), (1, 0.01), (4, 30), (60, 2), (3, 400)]:
        yield (
            "chi_squared df={} noncentrality={}".format(*case),
            invert_on_positive_reals(lambda x, case=case: chi_squared_cdf(*case, x)),
        )
    for mean, size, max_count in [(3, 2, 120), (0.5, 0.1, 250), (40, 25, 250), (900, 300, 1700)]:
        yield f"negative_binomial mean={mean} size={size}", negative_binomial(mean, size, max_count)
    yield "truncnormal mean=0 sd=1e17 low=1 high=2", invert_on_interval(lambda x: x - 1, 1, 2)
    for case in [(0, 1e4, 1, 2), (-3e4, 1e3, 1, 1.01), (7, 1, 1, 1.0001)]:
        yield "truncnormal mean={} sd={} low={} high={}".format(*case), truncnormal(*case)
    low = mpf(10) ** 17
    yield (
        "loguniform low=1e17 high=1.00000000000016384e17",
        invert_on_interval(lambda x: mp.log(x / low, 1 + 16384 / low), low, low + 16384),
    )
    yield (
        "triangular low=1e-200 mode=2e-200 high=5e-200",
        triangular(*map(mpf, (1e-200, 2e-200, 5e-200))),
    )


def list_truncated_cases():
    inf = mp.inf

    def student_survival(x):
        return odds_cdf(mpf(2), 0.5, 4 / x**2) / 2

    cases = [
        ("uniform 0 10", lambda x: x, 2, 3),
        ("loguniform 1 100", mp.log, 2, 3),
        ("normal 1 2", lambda x: normal_cdf((1 - x) / 2), 80, inf),
        ("lognormal 0 1", lambda x: normal_cdf(-mp.log(x)), 2, 5),
        ("lognormal 0 0.125", lambda x: normal_cdf(-8 * mp.log(x)), 200, inf),
        ("triangular 1 2 5", lambda x: (5 - x) ** 2, 3, 4),
        ("exponential rate=2", lambda x: mp.exp(-2 * min(x, 10**6)), 1000, inf),
        ("exponential mean=2", lambda x: -mp.expm1(-x / 2), 0, 1e-30),
        ("weibull 2 3", lambda x: mp.exp(-min((x / 3) ** 2, 10**6)), 100, inf),
        ("weibull 100 1", lambda x: -mp.expm1(-(x**100)), 0, 1e-4),
        ("pareto 2 1", lambda x: x**-2, 10, 1000),
        ("gumbel 0 1", lambda x: -mp.expm1(-mp.exp(-min(x, 10**6))), 1000, inf),
        ("gumbel 0 1e17", lambda x: mp.exp(-mp.exp(-x / 10**17)), 1, 2),
        ("gev 0 1 0.25", lambda x: gev_cdf(0, 1, 0.25, x), 1, 50),
        ("gamma 2.5 rate=1", lambda x: gamma_survival(2.5, x), 1, 4),
        ("gamma 2.5 rate=1", lambda x: gamma_survival(2.5, x), 50, inf),
        ("gamma 2.5 scale=2", lambda x: gamma_survival(2.5, x / 2), 4000, inf),
        ("gamma 300 rate=1", lambda x: gamma_cdf(300, x), 0, 2),
        ("chi_squared 3 noncentrality=2", lambda x: chi_squared_cdf(3, 2, x), 100, 110),
        ("beta 2 5", lambda x: odds_cdf(mpf(2), mpf(5), x / (1 - x)), 0.25, 0.5),
        ("beta 2 5000", lambda x: odds_cdf(mpf(5000), mpf(2), (1 - x) / x), 0.5, 0.75),
        ("student_t 4", student_survival, 2, 3),
        ("student_t 4", student_survival, 1e10, inf),
    ]
    for statement, tail, low, high in cases:
        yield f"{statement} lower={low} upper={float(high)}", truncate(tail, low, high)


def main():
    lines = [" ".join(map(repr, PROBABILITIES))]
    for statement, quantile in itertools.chain(
        list_closed_form_cases(), list_solved_cases(), list_extended_cases(), list_truncated_cases()
    ):
        values = (repr(float(quantile(mpf(p)))) for p in PROBABILITIES)
        lines.append(f"{statement}: {' '.join(values)}")
    pathlib.Path(__file__).with_name("quantiles.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
