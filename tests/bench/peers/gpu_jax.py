"""The workloads in stock JAX on a GPU: doubles, `jit`, `jax.random`, and shifted Sobol' points."""

import math
import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the GPU is shared with the daemon

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import qmc

from . import DIMENSIONS
from .common import heston_payoff, heston_step, make_array_integrands, summarize_replicates

jax.config.update("jax_enable_x64", True)

REPLICATE_COUNT = 32


def compute_normal_quantile(u):
    """Faster than jax.scipy.special.ndtri."""
    return math.sqrt(2) * jax.lax.erf_inv(2 * u - 1)


def evaluate_heston_pairs(z):
    row_count = z.shape[1]
    start = jnp.zeros((2, row_count)), jnp.full((2, row_count), 0.04)
    (x, _), _ = jax.lax.scan(
        lambda state, step: (heston_step(jnp, *state, *step), None),
        start,
        z.reshape(128, 2, row_count),
        unroll=16,
    )
    return heston_payoff(jnp, x)


def make_estimator(workload, has_nets):
    """Returns a function from a seed to an estimate and its error, and its evaluation count."""
    dimension = DIMENSIONS[workload]
    digit_count = {"square": 26, "asian": 20, "asian_pairs": 20, "heston": 20}.get(workload, 24)
    integrands = make_array_integrands(
        jnp, compute_normal_quantile, jnp.log, jnp.cos, lambda z: (z * z).sum(0)
    )
    evaluate = integrands.get(workload, evaluate_heston_pairs)

    if has_nets:
        # A point is the XOR of one of 1024 low parts and one of the high parts.
        sobol, low_count = qmc.Sobol(dimension, bits=32, seed=1), 1024
        low = (sobol.random(low_count).T * 2.0**32).astype(np.uint32)
        high = low[:, :1] ^ low[:, :1]
        for digit in range(10, digit_count):
            high = np.hstack([high, high ^ sobol._sv[:, digit : digit + 1].astype(np.uint32)])

    def draw_inputs(key):
        if not has_nets:
            draw = jax.random.uniform if workload == "square" else jax.random.normal
            return draw(key, (dimension, 2**digit_count))
        shift = jax.random.bits(key, (dimension, 1, 1), jnp.uint32)
        words = (shift ^ high[:, :, None]) ^ low[:, None, :]
        return (words.reshape(dimension, -1) + 0.5) * 2.0**-32

    @jax.jit
    def compute_means(key):
        keys = jax.random.split(key, REPLICATE_COUNT)
        return jax.lax.map(lambda key: evaluate(draw_inputs(key)).mean(), keys)

    def estimate(seed):
        return summarize_replicates(np.asarray(compute_means(jax.random.key(seed))))

    return estimate, (REPLICATE_COUNT << digit_count) * (1 if has_nets else 2)
