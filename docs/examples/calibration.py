"""Fits a stochastic volatility model to the prices of five calls, with SciPy's least squares.

Each job gives the prices and their Jacobian. With one seed, both are smooth functions of the
params, so the optimiser needs about ten jobs. It needs $ESTIMAND_URL and $ESTIMAND_TOKEN.
"""

import functools

import estimand
import numpy as np
import numpy.typing as npt
from scipy import optimize

MODEL = """
# SABR with beta = 1: a lognormal price, whose volatility is lognormal too
x = 0; volatility = alpha; dt = 1 / 32
for step in range(32) {
  z[2] ~ normal(0, sqrt(dt))
  x += volatility * (rho * z[0] + sqrt(1 - rho^2) * z[1]) - volatility^2 * dt / 2
  volatility *= exp(nu * z[0] - nu^2 * dt / 2)
}
price = max(100 * exp(x) - strikes, 0)
"""
STRIKES = [80, 90, 100, 110, 120]
MARKET_PRICES = np.array([21.954, 14.133, 7.985, 3.900, 1.689])
PARAM_NAMES = ["alpha", "rho", "nu"]

Vector = npt.NDArray[np.float64]
client = estimand.Client()


@functools.cache  # SciPy asks for the residuals and the Jacobian in separate calls
def run_model(*values: float) -> estimand.Job:
    params = {**dict(zip(PARAM_NAMES, values, strict=True)), "strikes": STRIKES}
    return client.run(
        model=MODEL,
        params=params,
        outputs=["price"],
        gradient=PARAM_NAMES,
        method="rqmc",
        points=2048,
        seed=1,
    )


def compute_residuals(values: Vector) -> Vector:
    prices = [output.estimate for output in run_model(*values).outputs.values()]
    residuals: Vector = np.asarray(prices, dtype=np.float64) - MARKET_PRICES
    return residuals


def compute_jacobian(values: Vector) -> Vector:
    return run_model(*values).jacobian()


if __name__ == "__main__":
    bounds = ([0.01, -0.99, 0.01], [1, 0.99, 2])
    fit = optimize.least_squares(
        compute_residuals, [0.3, 0, 0.3], compute_jacobian, bounds, xtol=1e-4, ftol=1e-4
    )
    for name, value in zip(PARAM_NAMES, fit.x, strict=True):
        print(f"{name} = {value:.3f}")
    print(f"jobs = {run_model.cache_info().misses}")
