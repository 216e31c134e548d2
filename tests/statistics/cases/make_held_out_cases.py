"""Writes held_out.json: hard models on which the search was not tuned.

Add a model here to measure the search. Once it has been used to change the search, move it to
make_hard_cases.py.
"""

import math

import numpy as np
from case_file import IID, LATTICE, NETS, PAIRS, integrate, make_case, write_cases
from scipy import special, stats

NORMAL = stats.norm
COST = "c ~ lognormal(0, 0.3); "
MEAN_COST = math.exp(0.045)


def compute_hinge(level: float) -> float:
    """Returns E max(z - level, 0) for a standard normal z."""
    return float(NORMAL.pdf(level) - level * NORMAL.sf(level))


def compute_bridge_failure(p: float) -> float:
    """Returns the probability that five bridged links, each failing with `p`, are cut."""
    return 2 * p**2 + 2 * p**3 - 5 * p**4 + 2 * p**5


def compute_default_tail(count: int, names: int, loading: float, threshold: float) -> float:
    """Returns P(at least `count` defaults) in a one-factor Gaussian model."""

    def integrand(factor: float) -> float:
        p = NORMAL.cdf((threshold - loading * factor) / math.sqrt(1 - loading**2))
        return float(NORMAL.pdf(factor) * stats.binom.sf(count - 1, names, p))

    return integrate(integrand, -10, 6)


# The name, the term that is added to COST, its mean, and the method.
LOSSES = [
    (
        "bridge network",
        "f[5] ~ bernoulli(0.004)\n"
        "y = 3000 * (f[0] * f[1] or f[3] * f[4] or f[0] * f[2] * f[4] or f[1] * f[2] * f[3])",
        3000 * compute_bridge_failure(0.004),
        NETS,
    ),
    (
        "three barriers",
        "a ~ bernoulli(0.02); b ~ bernoulli(0.01); x ~ exponential(mean=1)\n"
        "y = 5e4 * a * b * (x > 4.5)",
        5e4 * 2e-4 * math.exp(-4.5),
        IID,
    ),
    (
        "flood over a levee",
        "h ~ gumbel(loc=2, scale=0.3); y = 2e4 * max(h - 5.2, 0)",
        2e4 * integrate(lambda h: stats.gumbel_r.sf(h, 2, 0.3), 5.2, 20),
        LATTICE,
    ),
    (
        "weakest of 50 links",
        "s[50] ~ normal(10, 1); y = -2000 * (min(s) < 5.2)",
        -2000 * (1 - NORMAL.cdf(4.8) ** 50),
        NETS,
    ),
    (
        "10 defaults of 25",
        "m ~ normal(0, 1); e[25] ~ normal(0, 1)\n"
        "y = 2e4 * (sum(0.4 * m + sqrt(0.84) * e < -2.3) >= 10)",
        2e4 * compute_default_tail(10, 25, 0.4, -2.3),
        IID,
    ),
    (
        "overbooked",
        "k ~ binomial(120, 0.7); y = 5000 * max(k - 104, 0)",
        5000 * sum(stats.binom.sf(k, 120, 0.7) for k in range(104, 120)),
        PAIRS,
    ),
    (
        "near miss of two arrivals",
        "t[2] ~ exponential(mean=1); y = 3000 * (abs(t[0] - t[1]) < 4e-5)",
        3000 * -math.expm1(-4e-5),
        NETS,
    ),
    (
        "any of 8 near misses",
        "t[8] ~ uniform(0, 1); y = 1000 * (min(diff(sort(t))) < 2e-6)",
        1000 * (1 - (1 - 7 * 2e-6) ** 8),
        IID,
    ),
    (
        "flat peak in 4 dimensions",
        "z[4] ~ normal(0, 1); s = [0.3, 0.05, 0.01, 0.002]\ny = 4e5 * exp(-sum((z / s - 1)^2) / 2)",
        4e5
        * np.prod(
            [
                math.sqrt(2 * math.pi) * s * NORMAL.pdf(s, scale=math.hypot(1, s))
                for s in (0.3, 0.05, 0.01, 0.002)
            ]
        ),
        NETS,
    ),
    (
        "inverse square root of a distance",
        "u[2] ~ uniform(0, 1); y = 0.002 * abs(u[0] - u[1])^-0.9",
        0.002 * 2 / (0.1 * 1.1),
        IID,
    ),
    (
        "growth over 24 periods",
        "w = 1e-3; for i in range(24) { z ~ normal(0, 1); w *= exp(0.65 * z) }; y = w",
        1e-3 * math.exp(12 * 0.65**2),
        NETS,
    ),
    (
        "window in a tail",
        "z[3] ~ normal(0, 1); x = sum(z) / sqrt(3); y = 1e6 * (3.5 < x < 3.5002)",
        1e6 * (NORMAL.sf(3.5) - NORMAL.sf(3.5002)),
        LATTICE,
    ),
    (
        "outside a sphere in 40 dimensions",
        "z[40] ~ normal(0, 1); y = 1e4 * (sum(z^2) > 90)",
        1e4 * stats.chi2.sf(90, 40),
        PAIRS,
    ),
    (
        "rare regime with a large variance",
        "b ~ bernoulli(5e-5); z ~ normal(0, where(b, 50, 0.1)); y = z^2",
        5e-5 * 2500 + (1 - 5e-5) * 0.01,
        NETS,
    ),
    (
        "soft penalty",
        "x ~ beta(2, 9); y = 1e5 * softplus(300 * (x - 0.8)) / 300",
        integrate(
            lambda x: 1e5 * -special.log_expit(300 * (0.8 - x)) / 300 * stats.beta.pdf(x, 2, 9),
            0.6,
            1,
        ),
        IID,
    ),
    (
        "7 wins in a row",
        "b[7] ~ bernoulli(0.2); s = 1; for i in range(7) { s = s * b[i] }; y = 1e4 * s",
        1e4 * 0.2**7,
        NETS,
    ),
]


def list_cases() -> list[dict]:
    """Returns the losses, and then four quantities other than a plain mean."""
    cases = [
        make_case(name, f"{COST}{text}\nc + y", MEAN_COST + mean, fields)
        for name, text, mean, fields in LOSSES
    ]
    butterfly = compute_hinge(0.699) - 2 * compute_hinge(0.7) + compute_hinge(0.701)
    rare = NORMAL.sf(4.3)
    return [
        *cases,
        make_case(
            "narrow butterfly on 20 inputs",
            "z[20] ~ normal(0, 1); x = sum(z) / sqrt(20); c ~ normal(0, 1e-3)\n"
            "c + 1e6 * (max(x - 0.699, 0) - 2 * max(x - 0.7, 0) + max(x - 0.701, 0))",
            1e6 * butterfly,
            NETS,
        ),
        make_case(
            "loss ratio",
            "z[2] ~ normal(0, 1); p = exp(0.1 * z[0]); l = 0.6 * p + 900 * (z[1] > 4.3)",
            0.6 + 900 * rare / math.exp(0.005),
            IID | {"outputs": ["l", "p"], "derived": {"r": "l / p"}},
            ["outputs", 2, "interval"],
        ),
        make_case(
            "index of a rare input",
            "a ~ normal(0, 1); b ~ normal(0, 1); a + 400 * (b > 4.3)",
            1 / (1 + 400**2 * rare * (1 - rare)),
            IID | {"sensitivity": True},
            ["outputs", 0, "sensitivity", 0, "first_interval"],
        ),
        make_case(
            "shortfall with a rare loss",
            "u ~ uniform(0, 1); b ~ bernoulli(2e-5); where(b, 500, u)",
            (500 * 2e-5 + (1 - 2e-5) * (1 - (0.9 / (1 - 2e-5)) ** 2) / 2) / 0.1,
            NETS | {"expected_shortfall": [0.9]},
            ["outputs", 0, "expected_shortfall", 0, "interval"],
        ),
    ]


if __name__ == "__main__":
    write_cases("held_out.json", list_cases())
