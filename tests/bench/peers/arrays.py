"""NumPy integrands, in blocks that fit the cache, on SciPy's or QMCPy's points."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from .common import (
    heston_payoff,
    heston_step,
    make_array_integrands,
    summarize_replicates,
    summarize_sums,
)


def make_estimator(kind, d, m, replicates, qmcpy=False):
    def normal(u):
        return ndtri(u if qmcpy else u + 2.0**-31)  # SciPy's 30 digits may all be 0

    f = make_array_integrands(
        np, normal, np.log, np.cos, lambda z: np.einsum("ij,ij->j", z, z)
    ).get(kind)
    block = min(1 << m, {1: 8192, 64: 512}.get(d, 4096))

    if qmcpy:
        from qmcpy import DigitalNetB2, IIDStdUniform

        block = min(1 << m, 4 * block)  # its calls cost more

    def generate_net_blocks(rng):
        if qmcpy:
            net = DigitalNetB2(d, seed=int(rng.integers(2**32)), t=53, order="GRAY")
            return (
                net.gen_samples(n_min=i, n_max=i + block, warn=False)
                for i in range(0, 1 << m, block)
            )
        net = qmc.Sobol(d, rng=rng)
        return (net.random(block) for _ in range(0, 1 << m, block))

    def make_stream(seed):
        """Draws [rows, block] uniforms for `square`, and normals for the rest."""
        if qmcpy:
            points = IIDStdUniform(1, seed=seed)
            transform = np.asarray if kind == "square" else ndtri
            return lambda rows: transform(points.gen_samples(rows * block).reshape(rows, block))
        rng = np.random.Generator((np.random.PCG64 if kind == "square" else np.random.SFC64)(seed))
        draw = rng.random if kind == "square" else rng.standard_normal
        return lambda rows: draw((rows, block))

    def sobol(seed):
        rng, sums = np.random.default_rng(seed), np.zeros(replicates)
        for r in range(replicates):
            sums[r] = sum(f(points.T).sum() for points in generate_net_blocks(rng))
        return summarize_replicates(sums / (1 << m))

    def heston(draw):
        x, v = np.zeros((2, block)), np.full((2, block), 0.04)
        for _ in range(128):
            x, v = heston_step(np, x, v, *draw(2))
        return heston_payoff(np, x)

    def pairs(seed):
        draw, total, squares = make_stream(seed), 0.0, 0.0
        for _ in range((1 << m) // block):
            y = heston(draw) if kind == "heston" else f(draw(d))
            total += y.sum()
            squares += y @ y
        return summarize_sums(total, squares, 1 << m)

    return sobol if replicates else pairs
