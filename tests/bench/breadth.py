"""Usage: breadth.py [MODEL...]

Times models that are unlike the main workloads beside NumPy, and checks that the estimates agree.
NumPy uses its own samplers where it can, and gets the best of three block sizes.
"""

import math
import sys

import harness
import numpy as np
from breadth_models import MODELS
from scipy.stats import qmc

BLOCK_SIZES = (512, 2048, 8192)


def make_numpy_estimator(spec, f, dimension, block):
    """f(rng, n) gives n units; for nets, f(u) takes [dimension, n] points."""

    def compute_net_mean(rng):
        n, starts = spec["points"], range(0, spec["points"], block)
        if spec.get("design") == "lattice":  # a Korobov lattice: as fast as any other
            generator = np.array([[pow(17797, j, n)] for j in range(dimension)])
            steps, shift = generator * np.arange(block) % n / n, rng.random((dimension, 1))
            shifted = (steps + (generator * start % n / n + shift) for start in starts)
            return sum(f(u - np.floor(u)).sum() for u in shifted) / n
        if spec.get("design") == "faure":  # SciPy has none, so it uses the much cheaper Sobol'
            starts = range(0, n := 2 ** round(math.log2(n)), block)
        net = qmc.Sobol(dimension, rng=rng)
        return sum(f(net.random(block).T + 2.0**-31).sum() for _ in starts) / n

    def estimate(seed):
        rng = np.random.Generator(np.random.SFC64(seed))
        if spec["method"] == "rqmc":
            means = [compute_net_mean(rng) for _ in range(16)]
            return np.mean(means), np.std(means, ddof=1) / 4
        units = spec["budget"] // (2 if spec["method"] == "antithetic" else 1)
        values = (f(rng, block) for _ in range(units // block))
        total, squares = np.sum([(y.sum(), y @ y) for y in values], axis=0)
        return total / units, math.sqrt((squares - total**2 / units) / (units - 1) / units)

    return estimate


def main():
    harness.print_header(
        "model",
        "constructs and method",
        "Estimand, ns per evaluation",
        "NumPy, ns per evaluation",
        "speedup",
    )
    with harness.start_daemon() as client:
        for name in sys.argv[1:] or MODELS:
            spec, f = MODELS[name]
            dimension = client.request("POST", "/v1/validate", spec)["dimension"]
            numpy_estimators = {
                block: make_numpy_estimator(spec, f, dimension, block) for block in BLOCK_SIZES
            }
            times, results = harness.time_interleaved(
                {"ours": client.make_estimator(spec)} | numpy_estimators, 3
            )
            harness.check_agreement(name, results["ours"], results[BLOCK_SIZES[0]])
            seconds, best = times["ours"], min(times[block] for block in BLOCK_SIZES)
            scale = 1e9 / harness.count_evaluations(spec)
            harness.print_row(name, f.__doc__, seconds * scale, best * scale, best / seconds)


if __name__ == "__main__":
    main()
