"""Writes benign.json: ordinary models, whose intervals must be given, and narrow.

Each limit on the median half-width is 1.2 times that of release 0.1.0, which had no search.
"""

import math

from case_file import IID, LATTICE, NETS, PAIRS, integrate, make_case, write_cases
from scipy import stats

NORMAL = stats.norm
CALL = "z ~ normal(0, 1); exp(-0.05) * max(100 * exp(0.03 + 0.2 * z) - 100, 0)"
CALL_PRICE = 100 * NORMAL.cdf(0.35) - 100 * math.exp(-0.05) * NORMAL.cdf(0.15)
GEOMETRIC_CALL = "W[32] ~ brownian(1); max(exp(0.2 * mean(W)) - 1, 0)"
GEOMETRIC_SD = 0.2 * math.sqrt(33 * 65 / 6) / 32
GEOMETRIC_PRICE = math.exp(GEOMETRIC_SD**2 / 2) * NORMAL.cdf(GEOMETRIC_SD) - 0.5
QUEUE = "w = 0; for i in range(40) { x ~ normal(0, 1); w = max(w + x, 0) }; w"
QUEUE_MEAN = sum(1 / math.sqrt(2 * math.pi * k) for k in range(1, 41))  # Spitzer's identity
NEWSVENDOR = "d ~ poisson(20); 5 * min(d, 22) - 66"
PROFIT = 5 * sum(stats.poisson.sf(k, 20) for k in range(22)) - 66
RATIO = "x ~ gamma(4, scale=2); y ~ lognormal(0, 0.3); x / y"
LOGISTIC = "z[5] ~ normal(0, 1); 1 / (1 + exp(1 - sum(z)))"
LOGISTIC_MEAN = integrate(lambda x: NORMAL.pdf(x, scale=5**0.5) / (1 + math.exp(1 - x)), -40, 40)
ISHIGAMI = "x[3] ~ uniform(-pi, pi); sin(x[0]) * (1 + 0.1 * x[2]^4) + 7 * sin(x[1])^2"
FIRST_VARIANCE = (1 + 0.02 * math.pi**4) ** 2 / 2
FIRST_INDEX = FIRST_VARIANCE / (FIRST_VARIANCE + 49 / 8 + 0.08 * math.pi**8 / 225)
INDEX_PATH = ["outputs", 0, "sensitivity", 0, "first_interval"]
POSTERIOR = "z ~ normal(0, 1); w = exp(-(z - 1)^2 / 2); wz = w * z"
POSTERIOR_FIELDS = {"outputs": ["w", "wz"], "derived": {"m": "wz / w"}}
NARROW_POSTERIOR = "z[2] ~ normal(0, 1); w = exp(-12.5 * sum((z - 1)^2)); wz = w * z[0]"
LARGE_LATTICE = LATTICE | {"points": 1024}
INDICES = {"sensitivity": True}
DERIVED = ["outputs", 2, "interval"]
CONTROLLED = "z ~ normal(0, 1); s = exp(0.2 * z - 0.02); max(s - 1, 0)"
CONTROL = {"controls": [{"output": "value", "control": "s", "mean": 1}]}

# The name, the model, the expected value, the spec's fields, and the path to the interval.
CASES: list[tuple] = [
    ("call, iid", CALL, CALL_PRICE, IID),
    ("call, pairs", CALL, CALL_PRICE, PAIRS),
    ("call, Sobol'", CALL, CALL_PRICE, NETS),
    ("call, lattice", CALL, CALL_PRICE, LATTICE),
    ("geometric Asian call, Sobol'", GEOMETRIC_CALL, GEOMETRIC_PRICE, NETS),
    ("queue, iid", QUEUE, QUEUE_MEAN, IID),
    ("queue, Sobol'", QUEUE, QUEUE_MEAN, NETS),
    ("newsvendor, pairs", NEWSVENDOR, PROFIT, PAIRS),
    ("newsvendor, Sobol'", NEWSVENDOR, PROFIT, NETS),
    ("quotient, iid", RATIO, 8 * math.exp(0.045), IID),
    ("quotient, Sobol'", RATIO, 8 * math.exp(0.045), NETS),
    ("logistic, pairs", LOGISTIC, LOGISTIC_MEAN, PAIRS),
    ("logistic, lattice", LOGISTIC, LOGISTIC_MEAN, LATTICE),
    ("nearly odd, pairs", "z ~ normal(0, 1); exp(0.05 * z)", math.exp(0.05**2 / 2), PAIRS),
    ("lognormal, iid", "x ~ lognormal(0, 1); x", math.exp(0.5), IID),
    ("lognormal, Sobol'", "x ~ lognormal(0, 0.5); x", math.exp(0.125), NETS),
    ("gamma, 100 samples", "x ~ gamma(5, scale=1); x", 5, {"method": "iid", "budget": 100}),
    ("t with 8 degrees, Sobol'", "x ~ student_t(8); 1 + x", 1, NETS),
    ("5% event, Sobol'", "z[3] ~ normal(0, 1); sum(z) > 2.85", NORMAL.sf(2.85 / 3**0.5), NETS),
    ("jump at 1/2, Sobol'", "u ~ uniform(0, 1); u + (u > 0.5)", 1, NETS),
    ("call with a control, Sobol'", CONTROLLED, 2 * NORMAL.cdf(0.1) - 1, NETS | CONTROL),
    ("posterior mean, Sobol'", POSTERIOR, 0.5, NETS | POSTERIOR_FIELDS, DERIVED),
    ("Ishigami index, lattice", ISHIGAMI, FIRST_INDEX, LARGE_LATTICE | INDICES, INDEX_PATH),
    (
        "narrow posterior, lattice",
        NARROW_POSTERIOR,
        25 / 26,
        LARGE_LATTICE | POSTERIOR_FIELDS,
        DERIVED,
    ),
    ("Ishigami index, Sobol'", ISHIGAMI, FIRST_INDEX, NETS | INDICES, INDEX_PATH),
]

# Medians over 120 seeds.
RELEASED_HALF_WIDTHS = {
    "call, iid": 0.449,
    "call, pairs": 0.318,
    "call, Sobol'": 0.0267,
    "call, lattice": 0.0607,
    "geometric Asian call, Sobol'": 0.000202,
    "queue, iid": 0.117,
    "queue, Sobol'": 0.0312,
    "newsvendor, pairs": 0.228,
    "newsvendor, Sobol'": 0.0178,
    "quotient, iid": 0.155,
    "quotient, Sobol'": 0.0117,
    "logistic, pairs": 0.00319,
    "logistic, lattice": 0.00283,
    "nearly odd, pairs": 7.67e-05,
    "lognormal, iid": 0.0653,
    "lognormal, Sobol'": 0.00167,
    "gamma, 100 samples": 0.445,
    "t with 8 degrees, Sobol'": 0.00226,
    "5% event, Sobol'": 0.0037,
    "jump at 1/2, Sobol'": 3.62e-05,
    "call with a control, Sobol'": 7.72e-05,
    "posterior mean, Sobol'": 0.000542,
    "Ishigami index, Sobol'": 0.0192,
}


def make_benign_case(
    name: str, model: str, expected: float, fields: dict, path: list | None = None
) -> dict:
    """Returns a case that must have an interval, with a limit on its width if 0.1.0 gave one."""
    case = make_case(name, model, expected, fields, path)
    del case["allow"]
    if name in RELEASED_HALF_WIDTHS:
        case["max_half_width"] = float(f"{1.2 * RELEASED_HALF_WIDTHS[name]:.3g}")
    return case


if __name__ == "__main__":
    write_cases("benign.json", [make_benign_case(*case) for case in CASES])
