"""Usage: multilevel.py [SEED_COUNT]

The cost of a target on the heat equation of docs/examples/heat_server.py, in solves on the finest
mesh, pilots included. One `multilevel` job runs on the real UM-Bridge server. The other seeds use
the same scheme written as a formula, which must give that job's sizes and estimate.
"""

import itertools
import statistics
import sys
import warnings

from harness import ROOT, print_header, print_row, start_daemon

# isort: split
import numpy as np
import qmcpy

sys.path[:0] = [str(ROOT / path) for path in ("tests/external", "src/python", "docs/examples")]

from heat_server import CELL_COUNTS, MODE_COUNT, solve_heat_equation  # noqa: E402
from simulator_helpers import run_umbridge_server  # noqa: E402

HALF_WIDTH = 2e-6
PEER_SEED_COUNT = 3
SIZES = list(CELL_COUNTS.values())
COSTS = [(size / SIZES[-1]) ** 3 for size in SIZES]
INPUTS = f"modes[{MODE_COUNT}] ~ uniform(-1, 1)"
SOLVER = f"""
def solve_heat(n) {{
  log_k = zeros(n)
  for j in range({MODE_COUNT}) {{
    log_k += modes[j] * 0.35 / (j + 1) * cos((j + 1) * pi * (arange(n) + 0.5) / n)
  }}
  k = exp(log_k); u = zeros(n + 1)
  for step in range(n * n) {{
    flux = k * (u[1:] - u[:-1])
    u[1:-1] += (flux[1:] - flux[:-1] + 1 / (n * n)) / 5
  }}
  return sum(u) / n
}}"""
FORMULA = [INPUTS, SOLVER, *(f"{name} = solve_heat({n})" for name, n in CELL_COUNTS.items())]
SIZING = {"target": {"absolute": HALF_WIDTH}, "budget": 1_000_000}
MULTILEVEL = {"method": "multilevel", "levels": list(CELL_COUNTS), "costs": COSTS, **SIZING}


def integrate_finest_level(node_count=4):
    """Tensor Gauss-Legendre quadrature; one more node changes it by less than 1e-8."""
    nodes, weights = np.polynomial.legendre.leggauss(node_count)
    indexes = np.array(list(itertools.product(range(node_count), repeat=MODE_COUNT)))
    return solve_heat_equation(nodes[indexes], SIZES[-1]) @ (weights[indexes] / 2).prod(axis=1)


class HeatIntegrand(qmcpy.integrand.AbstractIntegrand):
    """Records each solve's cost in `costs`."""

    def __init__(self, sampler, costs, level=None):
        self.sampler, self.costs, self.level, self.multilevel = sampler, costs, level, True
        self.true_measure = qmcpy.Uniform(sampler, -1, 1)
        shape = () if level is None else (2,)  # a level gives its coarse and its fine value
        self.cost = 0 if level is None else sum(COSTS[max(level - 1, 0) : level + 1])
        super().__init__(dimension_indv=shape, dimension_comb=shape, parallel=False)

    def g(self, t):
        modes = t.reshape(-1, MODE_COUNT)
        self.costs.append(self.cost * len(modes))
        fine = solve_heat_equation(modes, SIZES[self.level])
        coarse = solve_heat_equation(modes, SIZES[self.level - 1]) if self.level else 0 * fine
        return np.stack([coarse, fine]).reshape(2, *t.shape[:-1])

    def dimension_at_level(self, level):
        return MODE_COUNT

    def _spawn(self, level, sampler):
        return HeatIntegrand(sampler, self.costs, level)


def measure_qmcpy_mlmc(seed):
    """Its cost is proportional to 1 / half-width^2, so it runs at a wider target, and is scaled.

    QMCPy keeps half of its squared error for the mesh's bias, which is no part of this target.
    """
    costs, factor = [], 20
    integrand = HeatIntegrand(qmcpy.IIDStdUniform(MODE_COUNT, seed=seed), costs)
    criterion = qmcpy.CubMLMC(integrand, abs_tol=factor * HALF_WIDTH, alpha=0.05, levels_max=2)
    criterion.theta = 0
    with warnings.catch_warnings(action="ignore"):
        criterion.integrate()
    return factor**2 * sum(costs)


class FixedLevelCubMLQMC(qmcpy.CubMLQMC):
    def _update_bias_estimate(self, data):
        data.bias_estimate = 0


def measure_qmcpy_mlqmc(seed, initial_size):
    costs = []
    integrand = HeatIntegrand(qmcpy.DigitalNetB2(MODE_COUNT, replications=16, seed=seed), costs)
    FixedLevelCubMLQMC(integrand, 2**0.5 * HALF_WIDTH, n_init=initial_size, alpha=0.05).integrate()
    return sum(costs)


def run_on_server():
    with run_umbridge_server(1) as url, start_daemon() as client:
        client.daemon.stop()
        client.daemon.start(options=[f"--simulator=heat_{n}={url}/{n}" for n in CELL_COUNTS])
        model = [INPUTS, *(f"{name} = heat_{name}(modes)" for name in CELL_COUNTS)]
        job = client.daemon.request_json(
            "POST", "/v1/jobs", {**MULTILEVEL, "model": model, "seed": 0}
        )
        while job["state"] in ("queued", "running"):
            job = client.daemon.request_json("GET", f"/v1/jobs/{job['id']}?wait=20")
        return job["result"]


def print_method(label, jobs, costs, reference_cost, mean):
    intervals = [job["result"]["outputs"][0]["interval"] or [np.nan] * 2 for job in jobs]
    shares = (
        [high - low <= 2 * HALF_WIDTH for low, high in intervals],
        [low <= mean <= high for low, high in intervals],
    )
    cost = statistics.mean(costs)
    percentages = (f"{np.mean(share):.1%}" if jobs else "" for share in shares)
    print_row(label, str(len(costs)), cost, cost / reference_cost, *percentages)


def main():
    seed_count = int(sys.argv[1]) if sys.argv[1:] else 300
    mean, simulated = integrate_finest_level(), run_on_server()
    with start_daemon() as client:
        jobs = [client.run({**MULTILEVEL, "model": FORMULA}, seed) for seed in range(seed_count)]
        finest = {"model": FORMULA, "outputs": "fine", "method": "auto", **SIZING}
        finest_jobs = [client.run(finest, seed) for seed in range(10)]
    formula = jobs[0]["result"]
    assert simulated["cost"] == formula["cost"]
    assert abs(simulated["outputs"][0]["estimate"] - formula["outputs"][0]["estimate"]) < 1e-10

    costs = [job["result"]["cost"] for job in jobs]
    reference = statistics.mean(costs)
    print_header("method", "seeds", "mean cost", "over `multilevel`", "target met", "covers")
    print_method("`multilevel`", jobs, costs, reference, mean)
    finest_costs = [job["progress"]["evaluations_done"] for job in finest_jobs]
    print_method("`auto` on the finest mesh", finest_jobs, finest_costs, reference, mean)
    peers = {
        "QMCPy's `CubMLMC`": measure_qmcpy_mlmc,
        "QMCPy's `CubMLQMC`": lambda seed: measure_qmcpy_mlqmc(seed, 256),
        "the same with `n_init=2`": lambda seed: measure_qmcpy_mlqmc(seed, 2),
    }
    for label, measure in peers.items():
        print_method(label, [], list(map(measure, range(PEER_SEED_COUNT))), reference, mean)


if __name__ == "__main__":
    main()
