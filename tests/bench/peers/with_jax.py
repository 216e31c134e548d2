"""Whole jobs compiled by JAX. Unless `stock`, it brings a log and a cosine that vectorize."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from .common import (
    AS241,
    ATANH,
    COS,
    compute_direction_numbers,
    heston_payoff,
    heston_step,
    horner,
    make_array_integrands,
    summarize_replicates,
    summarize_sums,
)

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


def make_estimator(kind, d, m, replicates, stock=False):
    def log(x):
        bits = x.view(jnp.int64)
        k = (bits - 0x3FE6A09E667F3BCD) >> 52
        r = (bits - (k << 52)).view(jnp.float64)
        s = (r - 1) / (r + 1)
        return k * math.log(2) + s * horner(ATANH, s * s)

    def cos(x):
        k = jnp.rint(x * (1 / math.pi))
        return horner(COS, (x - k * math.pi) ** 2) * (1 - 2 * (k.astype(jnp.int64) & 1))

    def normal(u):
        if stock:  # faster than jax.scipy.special.ndtri, and 2u - 1 is exact here
            return math.sqrt(2) * jax.lax.erf_inv(2 * u - 1)
        q, r = u - 0.5, jnp.sqrt(-log(jnp.minimum(u, 1 - u)))
        centre = [horner(c, 0.180625 - q * q) for c in AS241[:2]]
        tail = [
            jnp.where(r <= 5, horner(AS241[k], r - 1.6), horner(AS241[k + 2], r - 5))
            for k in (2, 3)
        ]
        inside = abs(q) <= 0.425
        return jnp.where(inside, q * centre[0], jnp.copysign(tail[0], q)) / jnp.where(
            inside, centre[1], tail[1]
        )

    if stock:  # XLA's speed depends severalfold on how the sum of squares is spelled
        f = make_array_integrands(jnp, normal, jnp.log, jnp.cos, lambda z: (z * z).sum(0)).get(kind)
    else:
        f = make_array_integrands(jnp, normal, log, cos, lambda z: sum(x * x for x in z)).get(kind)
    low = min(m, {"square": 16, "oscillatory": 10, "keister": 11, "borehole": 13}.get(kind, 8))
    block = 1 << low

    def span(columns):
        """Every XOR combination of the columns: [..., k] -> [..., 2^k]."""
        out = jnp.zeros((*columns.shape[:-1], 1), jnp.uint32)
        for k in range(columns.shape[-1]):
            out = jnp.concatenate([out, out ^ columns[..., k : k + 1]], -1)
        return out

    if replicates:
        bit = np.uint32(1) << np.arange(32, dtype=np.uint32)
        is_set = (compute_direction_numbers(d, m)[:, :, None] & bit) != 0

        @jax.jit
        def means(noise):
            scramble = (noise[:, :, None, :32] & (bit - 1)) | bit
            v = jnp.bitwise_xor.reduce(jnp.where(is_set, scramble, 0), -1)

            def replicate(args):
                table, offsets = args
                return jax.lax.map(
                    lambda o: f(((table ^ o[:, None]) + 0.5) * 2.0**-32).sum(), offsets.T
                ).sum()

            return jax.lax.map(
                replicate, (span(v[..., :low]), span(v[..., low:]) ^ noise[..., 32:])
            ) / (1 << m)

        return lambda seed: summarize_replicates(
            np.asarray(
                means(
                    np.random.default_rng(seed).integers(0, 2**32, (replicates, d, 33), np.uint32)
                )
            )
        )

    def uniform(seed, index, rows):
        """SplitMix64 by counter, which fuses; jax.random's generators are slower on a CPU."""
        i = (
            (seed << 40)
            + index * (rows * block)
            + jnp.arange(rows * block, dtype=jnp.uint64).reshape(rows, block)
        )
        x = i * np.uint64(0x9E3779B97F4A7C15)
        x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
        return (((x ^ (x >> 31)) >> 12) + 0.5) * 2.0**-52

    @jax.jit
    def sums(seed):
        def chunk(i):
            if kind == "heston":
                start = jnp.zeros((2, block)), jnp.full((2, block), 0.04)
                z = normal(uniform(seed, i, d)).reshape(128, 2, block)
                (x, _), _ = jax.lax.scan(lambda s, z: (heston_step(jnp, *s, *z), None), start, z)
                y = heston_payoff(jnp, x)
            else:
                u = uniform(seed, i, d)
                y = f(u if kind == "square" else normal(u))
            return jnp.stack([y.sum(), y @ y])

        return jax.lax.map(chunk, jnp.arange(1 << (m - low), dtype=jnp.uint64)).sum(0)

    return lambda seed: summarize_sums(*np.asarray(sums(np.uint64(seed))), 1 << m)
