"""Sobol' indices at equal evaluations: Estimand through HTTP, SALib and scipy.stats.sobol_indices.

One core. SciPy is timed without its bootstrap, and SALib with two resamples, the fewest it takes,
so neither is charged for the intervals that Estimand computes. Errors are against closed forms.
"""

import warnings

import harness
import numpy as np
from SALib.analyze import sobol as salib_analysis
from SALib.sample import sobol as salib_sample
from scipy import stats

REPLICATES = 16
WEIGHTS = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])


def ishigami(x):
    square = x[2] * x[2]
    return np.sin(x[0]) * (1 + 0.1 * square * square) + 7 * np.sin(x[1]) ** 2


def compute_ishigami_indices():
    b = 0.1 * np.pi**4
    first, joint = np.array([(1 + b / 5) ** 2 / 2, 49 / 8, 0]), 8 * b * b / 225
    return np.array([first, first + joint * np.array([1, 0, 1])]) / (first.sum() + joint)


def g_function(x):
    return ((np.abs(4 * x - 2) + WEIGHTS[:, None]) / (1 + WEIGHTS[:, None])).prod(0)


def compute_g_indices():
    parts = 1 / (3 * (1 + WEIGHTS) ** 2)
    product = (1 + parts).prod()
    return np.array([parts, parts * product / (1 + parts)]) / (product - 1)


PROBLEMS = [
    (
        "Ishigami",
        "x[3] ~ uniform(-pi, pi); sin(x[0]) * (1 + 0.1 * x[2]^4) + 7 * sin(x[1])^2",
        ishigami,
        (-np.pi, np.pi),
        compute_ishigami_indices(),
    ),
    (
        "g-function",
        f"x[8] ~ uniform(0, 1); a = {WEIGHTS.tolist()}; prod((abs(4*x - 2) + a) / (1 + a))",
        g_function,
        (0, 1),
        compute_g_indices(),
    ),
]


def make_estimators(client, model, function, bounds, inputs, rows):
    def run_estimand(seed):
        spec = {"model": model, "method": "rqmc", "points": rows // REPLICATES, "sensitivity": True}
        result = client.run(spec, seed)["result"]
        assert result["evaluations"] == rows * (inputs + 2)
        indices = result["outputs"][0]["sensitivity"]
        return [[index[kind] for index in indices] for kind in ("first", "total")]

    distributions = [stats.uniform(bounds[0], bounds[1] - bounds[0])] * inputs

    def run_scipy(seed):
        result = stats.sobol_indices(func=function, n=rows, dists=distributions, rng=seed)
        return [result.first_order, result.total_order]

    def run_salib(seed):
        names = [f"x{i}" for i in range(inputs)]
        problem = {"num_vars": inputs, "names": names, "bounds": [bounds] * inputs}
        x = salib_sample.sample(problem, rows, calc_second_order=False, seed=seed)
        result = salib_analysis.analyze(problem, function(x.T), False, num_resamples=2)
        return [result["S1"], result["ST"]]

    return run_estimand, run_scipy, run_salib


def main():
    warnings.simplefilter("ignore")
    names = ("Estimand", "SciPy", "SALib")
    columns = [f"{name} {kind}" for kind in ("time, ms", "largest error") for name in names]
    harness.print_header(
        "problem", "evaluations", *columns, "speedup over SciPy", "speedup over SALib"
    )
    ratios = []
    with harness.start_daemon() as client:
        for label, model, function, bounds, expected in PROBLEMS:
            inputs = expected.shape[1]
            for rows in (2**14, 2**18):
                client.connection.close()  # it may have timed out while a peer ran
                runs = map(
                    harness.time_estimator,
                    make_estimators(client, model, function, bounds, inputs, rows),
                )
                times, results = zip(*runs, strict=True)
                errors = [np.abs(np.array(result) - expected).max() for result in results]
                assert max(errors) < 0.03, errors
                ratios.append([time / times[0] for time in times[1:]])
                cells = [1e3 * time for time in times] + [f"{error:.0e}" for error in errors]
                harness.print_row(label, rows * (inputs + 2), *cells, *ratios[-1])
    scipy, salib = map(harness.geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric means: {scipy:.1f} times SciPy's speed, and {salib:.1f} times SALib's.")


if __name__ == "__main__":
    main()
