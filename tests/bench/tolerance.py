"""Time to a given tolerance: `auto` through HTTP, beside each of QMCPy's stopping criteria.

One core. Both get the same integrand, with the same Brownian bridge. Times and evaluations are
medians over the seeds, pilots included; QMCPy's row is its fastest criterion on that problem.
"""

import math
import statistics
import time
import warnings

import harness
import numpy as np
import qmcpy
from scipy.special import ndtri

SEEDS = range(1, 8)
STEPS = 64


def keister(u):
    z = ndtri(u)
    return np.pi ** (u.shape[-1] / 2) * np.cos(np.sqrt((z * z).sum(-1) / 2))


def build_bridge_matrix():
    """Returns B such that the path is z @ B: the end first, then the midpoints, level by level."""
    path = np.zeros((STEPS + 1, STEPS))
    path[STEPS, 0], used, gap = 1, 1, STEPS
    while gap > 1:
        for left in range(0, STEPS, gap):
            path[left + gap // 2] = (path[left] + path[left + gap]) / 2
            path[left + gap // 2, used] = math.sqrt(gap / STEPS) / 2
            used += 1
        gap //= 2
    return path[1:].T.copy()


BRIDGE, TIMES = build_bridge_matrix(), np.arange(1, STEPS + 1) / STEPS


def asian(u):
    prices = 100 * np.exp(0.03 * TIMES + 0.2 * ndtri(u) @ BRIDGE)
    return math.exp(-0.05) * np.maximum(prices.mean(-1) - 100, 0)


def format_keister_model(d):
    return f"z[{d}] ~ normal(0, 1); pi^{d / 2} * cos(sqrt(sum(z^2) / 2))"


PROBLEMS = [
    ("Keister, d = 3", format_keister_model(3), keister, 3, 2.168309102165481, (1e-3, 1e-4, 1e-5)),
    ("Keister, d = 9", format_keister_model(9), keister, 9, -71.63323428022507, (1e-1, 1e-2)),
    ("Asian", harness.WORKLOADS["asian"]["model"], asian, STEPS, 5.83683, (1e-2, 1e-3, 3e-4)),
]

# The only one with a confidence level is given 95%; the others bound the error in their own way.
CRITERIA = {
    "CubQMCNetG": (qmcpy.DigitalNetB2, {}, {}),
    "CubQMCLatticeG": (qmcpy.Lattice, {}, {}),
    "CubQMCRepStudentT": (qmcpy.DigitalNetB2, {"replications": 16}, {"alpha": 0.05}),
}


def run_qmcpy(name, function, dimension, tolerance, seed):
    points, point_options, options = CRITERIA[name]
    measure = qmcpy.Uniform(points(dimension, seed=seed, **point_options))
    criterion = getattr(qmcpy, name)(qmcpy.CustomFun(measure, function), tolerance, **options)
    estimate, data = criterion.integrate()
    return float(estimate), int(data.n_total)


def run_auto(client, model, tolerance, seed):
    spec = {"model": model, "method": "auto", "budget": 10**10, "target": {"absolute": tolerance}}
    job = client.run(spec, seed)
    evaluation_count = job["result"]["evaluations"] + job["protocol"]["frozen"]["pilot_evaluations"]
    return job["result"]["outputs"][0]["estimate"], evaluation_count


def measure_seeds(run, arguments, expected, tolerance, max_milliseconds=math.inf):
    """Returns the median milliseconds and evaluations, and the count within `tolerance`."""
    times, counts, hit_count = [], [], 0
    for seed in SEEDS:
        start = time.perf_counter()
        estimate, count = run(*arguments, tolerance, seed)
        times.append(1e3 * (time.perf_counter() - start))
        counts.append(count)
        hit_count += abs(estimate - expected) <= tolerance
        assert abs(estimate - expected) < 5 * tolerance, (arguments, estimate)
        if len(times) > 1 and min(times) > max_milliseconds:
            break
    return statistics.median(times), statistics.median(counts), f"{hit_count}/{len(times)}"


def find_fastest_criterion(function, dimension, expected, tolerance):
    best = (math.inf,)
    for name in CRITERIA:
        try:
            statistics_row = measure_seeds(
                run_qmcpy, (name, function, dimension), expected, tolerance, 2 * best[0]
            )
        except qmcpy.util.ParameterError:  # past the size of its lattice
            continue
        best = min(best, (*statistics_row, name))
    return best


def main():
    warnings.simplefilter("ignore")
    quantities = ("time, ms", "evaluations", "runs within tolerance")
    columns = [f"{tool} {quantity}" for tool in ("`auto`", "QMCPy") for quantity in quantities]
    harness.print_header("problem", "tolerance", *columns, "QMCPy criterion", "speedup")
    ratios = []
    with harness.start_daemon() as client:
        for label, model, function, dimension, expected, tolerances in PROBLEMS:
            for tolerance in tolerances:
                client.connection.close()  # it may have timed out while QMCPy ran
                own = measure_seeds(run_auto, (client, model), expected, tolerance)
                peer_value = find_fastest_criterion(function, dimension, expected, tolerance)
                ratios.append(peer_value[0] / own[0])
                harness.print_row(label, f"{tolerance:g}", *own, *peer_value, ratios[-1])
    print(f"\nThe geometric mean of the speedups is {harness.geometric_mean(ratios):.1f}.")


if __name__ == "__main__":
    main()
