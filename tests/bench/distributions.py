"""Usage: distributions.py [WORD]

Nanoseconds per draw for each distribution, beside NumPy's samplers and SciPy's quantile functions.
Each side draws values and sums them, parameters included where those vary. Times are CPU times;
Estimand's is the daemon's over a whole job. WORD selects the distributions that contain it.
"""

import pathlib
import re
import sys
import time

import harness
import numpy as np
from scipy import special, stats

WIDTH, RUNS = 16, 4
DRAWS, NUMPY_DRAWS, SCIPY_DRAWS = 1 << 23, 1 << 16, 1 << 13
WEIGHTS = np.arange(1, 51) / 1275
rng = np.random.default_rng(1)


# The distribution, in which v is uniform on (0, 1); NumPy, given v and a count; and SciPy, given
# v and u.
CASES = [
    (
        "gamma(2.5, rate=1)",
        lambda _, n: rng.gamma(2.5, size=n),
        lambda _, u: special.gammaincinv(2.5, u),
    ),
    (
        "gamma(0.05, rate=1)",
        lambda _, n: rng.gamma(0.05, size=n),
        lambda _, u: special.gammaincinv(0.05, u),
    ),
    ("beta(2, 5)", lambda _, n: rng.beta(2, 5, n), lambda _, u: special.betaincinv(2, 5, u)),
    ("student_t(5)", lambda _, n: rng.standard_t(5, n), lambda _, u: special.stdtrit(5, u)),
    ("poisson(4)", lambda _, n: rng.poisson(4, n), lambda _, u: stats.poisson.ppf(u, 4)),
    ("poisson(500)", lambda _, n: rng.poisson(500, n), lambda _, u: stats.poisson.ppf(u, 500)),
    (
        "binomial(100, 0.3)",
        lambda _, n: rng.binomial(100, 0.3, n),
        lambda _, u: stats.binom.ppf(u, 100, 0.3),
    ),
    (
        "categorical(arange(50) + 1)",
        lambda _, n: rng.choice(50, n, p=WEIGHTS),
        lambda _, u: WEIGHTS.cumsum().searchsorted(u),
    ),
    (
        "empirical(arange(50))",
        lambda _, n: rng.choice(np.arange(50.0), n),
        lambda _, u: np.floor(50 * u),
    ),
    (
        "exponential(rate=1)",
        lambda _, n: rng.standard_exponential(n),
        lambda _, u: stats.expon.ppf(u),
    ),
    (
        "weibull(1.5, 1)",
        lambda _, n: rng.weibull(1.5, n),
        lambda _, u: stats.weibull_min.ppf(u, 1.5),
    ),
    (
        "poisson(10 * v)",
        lambda v, _: rng.poisson(10 * v),
        lambda v, u: stats.poisson.ppf(u, 10 * v),
    ),
    (
        "poisson(200 * v)",
        lambda v, _: rng.poisson(200 * v),
        lambda v, u: stats.poisson.ppf(u, 200 * v),
    ),
    ("binomial(20, v)", lambda v, _: rng.binomial(20, v), lambda v, u: stats.binom.ppf(u, 20, v)),
    (
        "binomial(floor(1000 * v), 0.1)",
        lambda v, _: rng.binomial((1000 * v).astype(int), 0.1),
        lambda v, u: stats.binom.ppf(u, np.floor(1000 * v), 0.1),
    ),
    (
        "gamma(1 + 9 * v, rate=1)",
        lambda v, _: rng.gamma(1 + 9 * v),
        lambda v, u: special.gammaincinv(1 + 9 * v, u),
    ),
    (
        "beta(1 + 9 * v, 5)",
        lambda v, _: rng.beta(1 + 9 * v, 5),
        lambda v, u: special.betaincinv(1 + 9 * v, 5, u),
    ),
    (
        "student_t(3 + 9 * v)",
        lambda v, _: rng.standard_t(3 + 9 * v),
        lambda v, u: special.stdtrit(3 + 9 * v, u),
    ),
]


def measure_min_time(work, clock):
    """Returns the minimum nanoseconds of RUNS calls, and the last result."""
    times = []
    for seed in range(RUNS):
        start = clock()
        result = work(seed)
        times.append(clock() - start)
    return min(times), result


def read_cpu_nanoseconds(pid):
    threads = pathlib.Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


def time_peer(draw):
    """Returns the nanoseconds per draw, and the draws' mean with its standard error."""
    nanoseconds, _ = measure_min_time(lambda _: draw().sum(), time.thread_time_ns)
    values = draw()
    return nanoseconds / len(values), (values.mean(), stats.sem(values))


def compare_distribution(client, distribution, sampler, quantile):
    varies = bool(re.search(r"\bv\b", distribution))
    model = [f"v[{WIDTH}] ~ uniform(0, 1)"] * varies + [f"x[{WIDTH}] ~ {distribution}", "mean(x)"]
    spec = {"model": model, "method": "iid", "budget": DRAWS // WIDTH, "keep": "summaries"}
    nanoseconds, result = measure_min_time(
        client.make_estimator(spec), lambda: read_cpu_nanoseconds(client.daemon.pid)
    )
    own_nanoseconds = nanoseconds / DRAWS

    cells = [f"`{distribution}`", own_nanoseconds]
    for draw in [
        lambda: sampler(rng.random(NUMPY_DRAWS * varies), NUMPY_DRAWS),
        lambda: quantile(rng.random(SCIPY_DRAWS * varies), rng.random(SCIPY_DRAWS)),
    ]:
        peer_nanoseconds, peer_result = time_peer(draw)
        harness.check_agreement(distribution, result, peer_result)
        cells += [peer_nanoseconds, peer_nanoseconds / own_nanoseconds]
    harness.print_row(*cells)


def main():
    harness.print_header(
        "distribution",
        "Estimand, ns per draw",
        "NumPy sampler, ns",
        "speedup over NumPy",
        "SciPy quantile function, ns",
        "speedup over SciPy",
    )
    with harness.start_daemon() as client:
        for case in CASES:
            if "".join(sys.argv[1:]) in case[0]:
                compare_distribution(client, *case)


if __name__ == "__main__":
    main()
