"""Writes hard.json: models whose mean hides in a region that a small run misses.

Every expected value comes from a closed form or from SciPy's quadrature. Run it with a Python that
has SciPy, from any directory.
"""

import math

import numpy as np
from case_file import IID, LATTICE, NETS, PAIRS, integrate, make_case, write_cases
from scipy import special, stats

NORMAL = stats.norm
COST = "c ~ normal(10, 1); "


def compute_ruin_probability(step_count: int, drift: float, level: float) -> float:
    """Returns P(max of a Gaussian random walk > level), by propagating its density on a grid."""
    spacing = 0.02
    grid = np.arange(level - spacing / 2, -80, -spacing)
    kernel = NORMAL.pdf(grid[:, None] - grid[None, :] - drift) * spacing
    density, probability = NORMAL.pdf(grid - drift) * spacing, NORMAL.sf(level - drift)
    for _ in range(step_count - 1):
        probability += density @ NORMAL.sf(level - grid - drift)
        density = kernel @ density
    return float(probability)


def list_event_cases() -> list[dict]:
    """Returns losses that follow a rare event."""
    risks = 10.0 ** -np.linspace(2.5, 6.5, 24)
    losses = np.where(np.arange(24) == 17, 0.4, 1e-4) / risks
    register = f"b[24] ~ bernoulli({risks.tolist()}); c + dot(b, {losses.tolist()})"
    return [
        make_case(
            "five conditions at once",
            COST + "z[5] ~ normal(0, 1); c + 1e7 * prod(z > 1.9)",
            10 + 1e7 * NORMAL.sf(1.9) ** 5,
            NETS,
        ),
        make_case(
            "6 failures of 30",
            COST + "b[30] ~ bernoulli(0.01); c + 1e6 * (sum(b) >= 6)",
            10 + 1e6 * stats.binom.sf(5, 30, 0.01),
            IID,
        ),
        make_case("one of 24 risks matters", COST + register, 10 + risks @ losses, NETS),
        make_case(
            "two rare counts",
            COST + "a ~ poisson(0.004); b ~ poisson(0.003); c + 3e4 * a * b",
            10 + 3e4 * 0.004 * 0.003,
            NETS,
        ),
        make_case(
            "rare middle category",
            COST + "k ~ categorical([0.6, 0.00002, 0.39998]); v = [0, 20000, 1]; c + v[k]",
            10 + 0.4 + 0.39998,
            IID,
        ),
        make_case(
            "nested if",
            COST + "x[3] ~ exponential(mean=1); y = c\n"
            "if x[0] > 4 { if x[1] > 3 { if x[2] < 0.1 { y = y - 5000 } } }\ny",
            10 - 5000 * math.exp(-7) * -math.expm1(-0.1),
            PAIRS,
        ),
        make_case(
            "18 retries in a row",
            COST + "n = 0\nfor i in range(40) { u ~ uniform(0, 1); if u < 0.5 { break }; n += 1 }\n"
            "c + 1e5 * (n >= 18)",
            10 + 1e5 * 0.5**18,
            NETS,
        ),
        make_case(
            "ruin within 100 steps",
            COST + "w = 0; ruined = 0\nfor i in range(100) { x ~ normal(-0.25, 1); w += x; "
            "ruined = max(ruined, w > 19) }\nc + 1e4 * ruined",
            10 + 1e4 * compute_ruin_probability(100, -0.25, 19),
            NETS,
        ),
        make_case(
            "sum of 200 inputs",
            COST + "x[200] ~ exponential(mean=1); c + 2e4 * (sum(x) > 265)",
            10 + 2e4 * stats.gamma.sf(265, 200),
            IID,
        ),
        make_case(
            "inside a small ball",
            COST + "z[6] ~ normal(0, 1); c + 1e6 * (norm(z - 1) < 0.3)",
            10 + 1e6 * stats.ncx2.cdf(0.09, 6, 6),
            LATTICE,
        ),
        make_case(
            "the rarer of two modes",
            COST + "z[2] ~ normal(0, 1); g = min(3.2 - z[0], 10 * (4.9 - z[1])); "
            "c + (g < 0) * where(z[1] > 4.9, 1e6, 3)",
            10 + 1e6 * NORMAL.sf(4.9) + 3 * NORMAL.sf(3.2) * NORMAL.cdf(4.9),
            NETS,
        ),
        make_case(
            "fourth largest of 20",
            COST + "z[20] ~ normal(0, 1); c + 3e4 * (sort(z)[16] > 2.5)",
            10 + 3e4 * stats.binom.sf(3, 20, NORMAL.sf(2.5)),
            NETS,
        ),
        make_case(
            "cubic loss beyond a limit",
            COST + "x ~ gamma(3, scale=1); c + 2000 * max(x - 16, 0)^3",
            10 + 2000 * integrate(lambda x: (x - 16) ** 3 * stats.gamma.pdf(x, 3), 16, 120),
            PAIRS,
        ),
    ]


def list_thin_cases() -> list[dict]:
    """Returns peaks and slabs."""
    step = 1e-5
    digital = NORMAL.sf((np.log(100 / (100 + np.array([step, -step]))) - 0.03) / 0.2)
    return [
        make_case(
            "oblique needle",
            COST + "z[2] ~ normal(0, 1); a = (z[0] + z[1]) / sqrt(2) - 1; "
            "b = (z[0] - z[1]) / sqrt(2) + 0.5; c + 1e8 * exp(-a^2 / 2e-14 - b^2 / 0.005)",
            10 + 2e8 * math.pi * 5e-9 * NORMAL.pdf(1) * NORMAL.pdf(0.5, scale=math.hypot(1, 0.05)),
            NETS,
        ),
        make_case(
            "300 thin stripes",
            COST + "u ~ uniform(0, 1); c + 1e4 * (sin(600 * pi * u) > 1 - 1e-8)",
            10 + 1e4 * math.acos(1 - 1e-8) / math.pi,
            IID,
        ),
        make_case(
            "digital delta by differences",
            "z ~ normal(0, 1); c ~ normal(0, 0.01); def D(s) = s * exp(0.03 + 0.2 * z) > 100\n"
            f"c + (D(100 + {step}) - D(100 - {step})) / {2 * step}",
            (digital[0] - digital[1]) / (2 * step),
            NETS,
        ),
        make_case(
            "kernel density in a tail",
            "z[10] ~ normal(0, 1); x = sum(z) / sqrt(10); "
            "1e-4 * z[0] + normal_pdf((x - 3) / 1e-3) / 1e-3",
            NORMAL.pdf(3, scale=math.hypot(1, 1e-3)),
            IID,
        ),
        make_case(
            "spike in a table",
            COST + "u ~ uniform(0, 1); "
            "c + interp(u, [0, 0.61, 0.61001, 0.61002, 1], [0, 0, 30000, 0, 0])",
            10.3,
            NETS,
        ),
        make_case(
            "step just inside a stratum",
            "u[6] ~ uniform(0, 1); k ~ binomial(2, 0.50004); sum(u) + k",
            3 + 1.00008,
            NETS,
        ),
        make_case(
            "small rare step inside the range",
            "u[3] ~ uniform(0, 1); u[0] + u[1] + 0.5 * (u[2] < 0.0001)",
            1.00005,
            NETS,
        ),
    ]


def list_tail_cases() -> list[dict]:
    """Returns smooth heavy tails behind an ordinary term."""
    return [
        make_case(
            "hidden lognormal",
            COST + "z[12] ~ normal(0, 1); c + 1e-5 * exp(1.3 * sum(z))",
            10 + 1e-5 * math.exp(6 * 1.3**2),
            NETS,
        ),
        make_case(
            "product of 60 factors",
            COST + "u[60] ~ uniform(0, 2); c + 0.3 * prod(u)",
            10.3,
            IID,
        ),
        make_case(
            "high power",
            COST + "z ~ normal(0, 1); c + 1e-12 * z^24",
            10 + 1e-12 * special.factorial2(23),
            LATTICE,
        ),
        make_case(
            "two steep sigmoids",
            COST + "z[2] ~ normal(0, 1); "
            "c + 1e6 * normal_cdf(40 * (z[0] - 3)) * normal_cdf(-40 * (z[1] + 3.3))",
            10 + 1e6 * np.prod(NORMAL.sf(np.array([3, 3.3]) / math.hypot(1, 1 / 40))),
            PAIRS,
        ),
        make_case(
            "12 samples of a Weibull",
            "x ~ weibull(shape=0.6, scale=1); x",
            math.gamma(1 + 1 / 0.6),
            {"method": "iid", "budget": 12},
        ),
    ]


def list_other_quantity_cases() -> list[dict]:
    """Returns quantities other than the mean of a single output."""
    shortfall = NORMAL.pdf(3.9) - 3.9 * NORMAL.sf(3.9)
    rare = NORMAL.sf(3) ** 2
    return [
        make_case(
            "control that fails in a tail",
            "z[2] ~ normal(0, 1); x = z[0]; x + 0.01 * z[1] + 300 * max(x - 3.9, 0)",
            300 * shortfall,
            IID | {"controls": [{"output": "value", "control": "x", "mean": 0}]},
        ),
        make_case(
            "variance from a rare loss",
            "z[2] ~ normal(0, 1); x = z[0] + 150 * (z[1] > 4.2); xx = x^2",
            1 + 150**2 * NORMAL.sf(4.2) * NORMAL.cdf(4.2),
            NETS | {"outputs": ["x", "xx"], "derived": {"v": "xx - x^2"}},
            ["outputs", 2, "interval"],
        ),
        make_case(
            "difference of two close outputs",
            "z[2] ~ normal(0, 1); a = exp(z[0]); b = a + 0.001 * z[1] - 2 * (z[1] < -3.8)",
            2 * NORMAL.sf(3.8),
            IID | {"outputs": ["a", "b"], "derived": {"d": "a - b"}},
            ["outputs", 2, "interval"],
        ),
        make_case(
            "index of an interaction in the tails",
            "a ~ normal(0, 1); b ~ normal(0, 1); c ~ normal(0, 1); a + 700 * (b > 3) * (c > 3)",
            1 / (1 + 700**2 * rare * (1 - rare)),
            NETS | {"sensitivity": True},
            ["outputs", 0, "sensitivity", 0, "total_interval"],
        ),
        make_case(
            "one of 100 outputs",
            "z[100] ~ normal(0, 1); c ~ normal(0, 1); y = exp(0.2 * z) + 0.1 * c\n"
            "y[71] = y[71] + 5000 * (z[3] + z[40] > 6)",
            math.exp(0.02) + 5000 * NORMAL.sf(6 / math.sqrt(2)),
            IID | {"outputs": ["y"]},
            ["outputs", 71, "interval"],
        ),
    ]


if __name__ == "__main__":
    write_cases(
        "hard.json",
        list_event_cases() + list_thin_cases() + list_tail_cases() + list_other_quantity_cases(),
    )
