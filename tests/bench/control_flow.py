"""Usage: control_flow.py [MODEL...]

Times models with branches, early exits, tables and order statistics beside NumPy and stock Numba,
under `iid`, and checks that the estimates agree. NumPy gets the best of three block sizes.
"""

import math
import sys

import harness
import numba
import numpy as np
from control_flow_models import MODELS

BLOCK_SIZES = (256, 2048, 8192)


def make_estimator(sample, count):
    """Returns an estimator, given `sample(rng)`, which returns `count` samples."""

    def estimate(seed):
        values = sample(np.random.Generator(np.random.SFC64(seed)))
        return values.mean(), values.std(ddof=1) / math.sqrt(count)

    return estimate


def make_numpy_estimator(model, block_size):
    count = model.spec["budget"]
    size = min(block_size, count)

    def sample(rng):
        blocks = (model.sample_numpy(rng, size, *model.constants) for _ in range(count // size))
        return np.concatenate(list(blocks))

    return make_estimator(sample, count)


def make_numba_estimator(model):
    count, sample_one = model.spec["budget"], numba.njit(model.sample_numba)

    @numba.njit
    def sample(rng, constants):
        values = np.empty(count)
        for i in range(count):
            values[i] = sample_one(rng, *constants)
        return values

    return make_estimator(lambda rng: sample(rng, model.constants), count)


def main():
    times = ("Estimand, ns per evaluation", "NumPy, ns", "stock Numba, ns")
    harness.print_header("model", "constructs", *times, "speedup over the faster peer")
    with harness.start_daemon() as client:
        for name in sys.argv[1:] or MODELS:
            model = MODELS[name]
            estimators = {size: make_numpy_estimator(model, size) for size in BLOCK_SIZES}
            estimators["Numba"] = make_numba_estimator(model)
            spec = model.spec | {"method": "iid", "keep": "summaries"}
            estimators["Estimand"] = client.make_estimator(spec)
            seconds, results = harness.time_interleaved(estimators, rounds=2)
            for tool, result in results.items():
                harness.check_agreement(f"{name}, {tool}", results["Estimand"], result)
            own, *peers = (
                1e9 / spec["budget"] * min(seconds[tool] for tool in tools)
                for tools in (["Estimand"], BLOCK_SIZES, ["Numba"])
            )
            harness.print_row(name, model.__doc__, own, *peers, min(peers) / own)


if __name__ == "__main__":
    main()
