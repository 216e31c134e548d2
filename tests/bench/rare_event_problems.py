"""Rare events and narrow peaks whose values are known in closed form or by quadrature."""

import math

import numpy as np
from scipy import integrate, special, stats

tail = stats.norm.sf


def compute_passage_probability(step_count: int, level: float) -> float:
    """Returns the probability that a standard normal random walk exceeds `level`."""
    nodes, weights = special.roots_legendre(1200)
    half_length = (level + 8 * math.sqrt(step_count)) / 2
    positions, weights = level - half_length * (1 - nodes), half_length * weights
    transition = stats.norm.pdf(positions[:, None] - positions)
    density, probability = stats.norm.pdf(positions), tail(level)
    for _ in range(step_count - 1):
        probability += weights @ (density * tail(level - positions))
        density = transition @ (weights * density)
    return float(probability)


def compute_overload_probability() -> float:
    load, strength = stats.gumbel_r(100, 10), stats.weibull_min(12, scale=400)
    return float(integrate.quad(lambda x: load.pdf(x) * strength.cdf(x), 0, 600, epsabs=0)[0])


def compute_parabola_probability() -> float:
    squares = stats.chi2(29)
    return float(integrate.quad(lambda s: squares.pdf(s) * tail(7 - 0.08 * s), 0, 300, epsabs=0)[0])


def compute_gaussian_evidence(centers: np.ndarray, sd: float) -> float:
    """Returns the mean of exp(-|z - centers|^2 / (2 sd^2)) over standard normal z."""
    variance = 1 + sd**2
    return float(np.prod(sd / math.sqrt(variance) * np.exp(-(centers**2) / (2 * variance))))


# Each is a name, a model and its mean.
PROBLEMS = [
    ("20 modes", "x[20] ~ normal(0, 1); max(x) > 4.5", -math.expm1(20 * math.log1p(-tail(4.5)))),
    ("outside a sphere, d = 10", "x[10] ~ normal(0, 1); sum(x^2) > 45", stats.chi2(10).sf(45)),
    ("two modes, d = 100", "x[100] ~ normal(0, 1); abs(sum(x)) > 45", 2 * tail(4.5)),
    (
        "three at once, d = 50",
        "x[50] ~ normal(0, 1); (sum(x[:16]) > 10) * (sum(x[16:32]) > 10) * (x[49] > 2.5)",
        tail(2.5) ** 3,
    ),
    ("30 exponentials", "x[30] ~ exponential(rate=1); sum(x) > 65", stats.gamma(30).sf(65)),
    ("6 failures of 30", "f[30] ~ bernoulli(0.02); sum(f) >= 6", stats.binom(30, 0.02).sf(5)),
    (
        "first passage, 100 steps",
        "s = 0; top = 0\nfor i in range(100) { z ~ normal(0, 1); s += z; top = max(top, s) }\n"
        "top > 45",
        compute_passage_probability(100, 45),
    ),
    (
        "Gumbel load, Weibull strength",
        "load ~ gumbel(loc=100, scale=10); limit ~ weibull(shape=12, scale=400); load > limit",
        compute_overload_probability(),
    ),
    (
        "small island",
        "x[2] ~ normal(0, 1); sum((x - 3)^2) < 0.01",
        stats.ncx2(2, 18).cdf(0.01),
    ),
    ("probability 1e-19", "x[4] ~ normal(0, 1); sum(x) > 18", tail(9)),
    (
        "stop loss",
        "x[10] ~ gamma(2, scale=1); max(sum(x) - 50, 0)",
        20 * stats.gamma(21).sf(50) - 50 * stats.gamma(20).sf(50),
    ),
    (
        "Poisson counts",
        "a ~ poisson(3); b ~ poisson(2); a + b >= 20",
        stats.poisson(5).sf(19),
    ),
    (
        "misleading margin, d = 30",
        "x[30] ~ normal(0, 1); min(where(x[0] < 3.8, 3, 4.2 - x[0]), 1 - sum(x[1:26]) / 25) < 0",
        tail(4.2) + tail(5) - tail(4.2) * tail(5),
    ),
    (
        "concave boundary, d = 30",
        "x[30] ~ normal(0, 1); x[0] + 0.08 * sum(x[1:]^2) > 7",
        compute_parabola_probability(),
    ),
    ("linear, d = 400", "x[400] ~ normal(0, 1); sum(x) > 90", tail(4.5)),
    (
        "peak, d = 20",
        "z[20] ~ normal(0, 1); exp(-sum((z - 1)^2) / 0.02)",
        compute_gaussian_evidence(np.ones(20), 0.1),
    ),
    (
        "two peaks, d = 5",
        "z[5] ~ normal(0, 1); exp(-sum((z - 1)^2) / 0.02) + 3 * exp(-sum((z + 1)^2) / 0.02)",
        4 * compute_gaussian_evidence(np.ones(5), 0.1),
    ),
]
