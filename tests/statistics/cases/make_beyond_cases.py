"""Writes beyond.json: derivatives, shortfalls, and Sobol' indices of sets or of few points.

Every interval must be given, except in the cases of few points.
"""

import math
from collections.abc import Callable

from case_file import IID, NETS, PAIRS, integrate, make_case, write_cases
from scipy import stats

NORMAL = stats.norm
METHODS = {"iid": IID, "pairs": PAIRS, "Sobol'": NETS}


def differentiate(function: Callable[[float], float], x: float) -> float:
    """Returns a central difference, with a relative error of about 1e-9."""
    return (function(x + 1e-5) - function(x - 1e-5)) / 2e-5


def compute_survival(drift: float) -> float:
    """Returns the probability that a normal walk is positive for 16 steps (Sparre Andersen)."""
    survival = [1.0]
    for n in range(1, 17):
        terms = (NORMAL.cdf(drift * math.sqrt(k)) * survival[n - k] for k in range(1, n + 1))
        survival.append(sum(terms) / n)
    return survival[-1]


# The name, the model, the value of its param `a`, and the derivative there.
DERIVATIVES = [
    (
        "vega of a call",
        "z[4] ~ normal(0, 0.5); max(exp(a * sum(z) - a^2 / 2) - 1, 0)",
        0.2,
        NORMAL.pdf(0.1),
    ),
    (
        "delta of a digital",
        "z ~ normal(0, 1); u ~ uniform(0.1, 0.3); a * exp(u * z) > 1",
        1.1,
        integrate(lambda u: NORMAL.pdf(math.log(1.1) / u) / (1.1 * u), 0.1, 0.3) / 0.2,
    ),
    (
        "barrier, by its drift",
        "x = 0; alive = 1; for i in range(16) { z ~ normal(a, 1); x += z; alive *= x > 0 }; alive",
        0.1,
        differentiate(compute_survival, 0.1),
    ),
    ("Poisson, by its mean", "n ~ poisson(a); u ~ uniform(0, 2); u * n^2", 2.5, 6),
    ("gamma, by its shape", "x ~ gamma(a, rate=1); u ~ uniform(0, 2); u * x", 2.5, 1),
]

# The name, the model, and its shortfall at 0.95.
QUANTILE = NORMAL.ppf(0.95)
SHORTFALLS = [
    ("normal", "z[4] ~ normal(0, 0.5); sum(z)", NORMAL.pdf(QUANTILE) / 0.05),
    ("lognormal", "x ~ lognormal(0, 1); x", math.exp(0.5) * NORMAL.cdf(1 - QUANTILE) / 0.05),
    ("Pareto with shape 4", "x ~ pareto(4, 1); x", 4 / 3 * 0.05**-0.25),
    ("2% default", "z[2] ~ normal(0, 1); sum(z) > 2.9", NORMAL.sf(2.9 / math.sqrt(2)) / 0.05),
]

ISHIGAMI = "x[3] ~ uniform(-pi, pi); sin(x[0]) * (1 + 0.1 * x[2]^4) + 7 * sin(x[1])^2"
FIRST_VARIANCE, JOINT_VARIANCE = (1 + 0.02 * math.pi**4) ** 2 / 2, 0.08 * math.pi**8 / 225
VARIANCE = FIRST_VARIANCE + 49 / 8 + JOINT_VARIANCE
DEPENDENT = "a ~ normal(0, 1); b ~ normal(0.9 * a, sqrt(0.19)); c ~ normal(0, 1); a + b + c"

# The name, the model, `sensitivity`, the evaluations per point, the interval's path, and the index.
INDICES = [
    (
        "Ishigami, group of x[0] and x[2]",
        ISHIGAMI,
        {"groups": {"g": ["x[0]", "x[2]"]}},
        4,
        ["sensitivity", 0, "first_interval"],
        1 - 49 / 8 / VARIANCE,
    ),
    (
        "Ishigami, pair of x[0] and x[2]",
        ISHIGAMI,
        {"order": 2},
        8,
        ["second_order", 1, "interval"],
        JOINT_VARIANCE / VARIANCE,
    ),
    ("dependent inputs", DEPENDENT, True, 6, ["sensitivity", 3, "total_interval"], 3.8 / 4.8),
]
SMALL_INDICES = [
    ("first of x[0]", ["sensitivity", 0, "first_interval"], FIRST_VARIANCE / VARIANCE),
    ("first of x[2]", ["sensitivity", 2, "first_interval"], 0),
    ("total of x[0]", ["sensitivity", 0, "total_interval"], 1 - 49 / 8 / VARIANCE),
    ("total of x[2]", ["sensitivity", 2, "total_interval"], JOINT_VARIANCE / VARIANCE),
]
SMALL_METHODS = {
    "32 samples": {"method": "iid", "budget": 160},
    "16 nets of 4": {"method": "rqmc", "points": 4},
    "4 nets of 16": {"method": "rqmc", "points": 16, "replicates": 4},
}


def make_strict_case(name: str, model: str, expected: float, fields: dict, path: list) -> dict:
    """Returns a case that must have an interval, at `path` within its first output."""
    case = make_case(name, model, expected, fields, ["outputs", 0, *path])
    del case["allow"]
    return case


def list_cases() -> list[dict]:
    cases = []
    for name, model, value, expected in DERIVATIVES:
        for label, method in METHODS.items():
            fields = method | {"params": {"a": value}, "gradient": ["a"]}
            path = ["gradient", 0, "interval"]
            cases.append(make_strict_case(f"{name}, {label}", model, expected, fields, path))
    for name, model, expected in SHORTFALLS:
        for label, method in METHODS.items():
            fields = method | {"expected_shortfall": [0.95]}
            path = ["expected_shortfall", 0, "interval"]
            title = f"shortfall, {name}, {label}"
            cases.append(make_strict_case(title, model, expected, fields, path))
    for name, model, options, member_count, path, expected in INDICES:
        for label, method in (("iid", IID | {"budget": 1024 * member_count}), ("Sobol'", NETS)):
            fields = method | {"sensitivity": options}
            cases.append(make_strict_case(f"{name}, {label}", model, expected, fields, path))
    for name, path, expected in SMALL_INDICES:
        for label, method in SMALL_METHODS.items():
            fields = method | {"sensitivity": True}
            title = f"Ishigami, {name}, {label}"
            cases.append(make_case(title, ISHIGAMI, expected, fields, ["outputs", 0, *path]))
    return cases


if __name__ == "__main__":
    write_cases("beyond.json", list_cases())
