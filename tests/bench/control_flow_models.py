"""Models with branches, early exits, tables and order statistics, each in three forms.

`spec` is the job. `sample_numpy(rng, count)` returns `count` samples as a NumPy user would compute
them, and `sample_numba(rng)` returns one sample as a Numba user would.
"""

import math
from typing import ClassVar

import numpy as np
from scipy import interpolate


class LocalVolatility:
    """128 steps, each with `interp2` in a 20 by 40 table"""

    TIMES, PRICES = np.linspace(0, 1, 20), np.linspace(40, 200, 40)
    SURFACE = 0.2 + 0.1 * np.log(PRICES / 100) ** 2 / np.sqrt(0.2 + TIMES[:, None])
    spec: ClassVar = {
        "model": """
            s = 100
            for i in range(128) {
              z ~ normal(0, 1)
              sigma = interp2(i / 128, s, times, prices, surface)
              s *= exp(sigma * z / sqrt(128) - sigma^2 / 256)
            }
            max(s - 100, 0)""",
        "params": {"times": TIMES.tolist(), "prices": PRICES.tolist(), "surface": SURFACE.tolist()},
        "budget": 2**16,
    }
    constants = (TIMES, PRICES, SURFACE)

    @staticmethod
    def sample_numpy(rng, count, times, prices, surface):
        s = np.full(count, 100.0)
        for row in interpolate.make_interp_spline(times, surface, k=1)(np.arange(128) / 128):
            sigma = np.interp(s, prices, row)
            s *= np.exp(sigma * rng.standard_normal(count) / math.sqrt(128) - sigma**2 / 256)
        return np.maximum(s - 100, 0)

    @staticmethod
    def sample_numba(rng, times, prices, surface):
        s = 100.0
        for i in range(128):
            row = min(np.searchsorted(times, i / 128, side="right"), len(times) - 1)
            a = (i / 128 - times[row - 1]) / (times[row] - times[row - 1])
            x = min(max(s, prices[0]), prices[-1])
            column = min(np.searchsorted(prices, x, side="right"), len(prices) - 1)
            b = (x - prices[column - 1]) / (prices[column] - prices[column - 1])
            early = (1 - b) * surface[row - 1, column - 1] + b * surface[row - 1, column]
            late = (1 - b) * surface[row, column - 1] + b * surface[row, column]
            sigma = (1 - a) * early + a * late
            s *= math.exp(sigma * rng.standard_normal() / math.sqrt(128) - sigma**2 / 256)
        return max(s - 100, 0)


class FirstPassage:
    """a random walk with drift, and `break` after 200 of 5,000 steps on average"""

    spec: ClassVar = {
        "model": """
            x = 0; steps = 0
            for i in range(5000) {
              z ~ normal(0.25, 1); x += z; steps += 1
              if x > 50 { break }
            }
            steps""",
        "budget": 2**17,
    }
    constants = ()

    @staticmethod
    def sample_numpy(rng, count):
        x, active, steps = np.zeros(count), np.arange(count), np.full(count, 5000.0)
        for i in range(5000):
            x += rng.normal(0.25, 1, len(x))
            passed = x > 50
            steps[active[passed]] = i + 1
            x, active = x[~passed], active[~passed]
            if len(x) == 0:
                break
        return steps

    @staticmethod
    def sample_numba(rng):
        x = 0.0
        for i in range(5000):
            x += rng.normal(0.25, 1)
            if x > 50:
                return i + 1.0
        return 5000.0


class CompoundClaims:
    """a Poisson number of capped `pareto` claims, through a function body"""

    spec: ClassVar = {
        "model": """
            def pay(claim) { net = claim - 2; return clip(net, 0, 50) }
            n ~ poisson(20); total = 0
            for i in range(200) {
              if i >= n { break }
              claim ~ pareto(2.5, 1.5); total += pay(claim)
            }
            total""",
        "budget": 2**19,
    }
    constants = ()

    @staticmethod
    def sample_numpy(rng, count):
        policies = np.repeat(np.arange(count), rng.poisson(20, count))
        claims = 1.5 * (1 + rng.pareto(2.5, len(policies)))
        return np.bincount(policies, np.clip(claims - 2, 0, 50), count)

    @staticmethod
    def sample_numba(rng):
        total = 0.0
        for _ in range(rng.poisson(20)):
            total += min(max(1.5 * (1 + rng.pareto(2.5)) - 2, 0), 50)
        return total


class Renewal:
    """uniforms until their sum exceeds 1: `break` after 2.7 of 1,000 steps on average"""

    spec: ClassVar = {
        "model": """
            total = 0; n = 0
            for i in range(1000) {
              u ~ uniform(0, 1); total += u; n += 1
              if total > 1 { break }
            }
            n""",
        "budget": 2**22,
    }
    constants = ()

    @staticmethod
    def sample_numpy(rng, count):
        total, n = np.zeros(count), np.zeros(count)
        while (active := total <= 1).any():
            n += active
            total += rng.random(count)
        return n

    @staticmethod
    def sample_numba(rng):
        total, n = 0.0, 0.0
        while total <= 1:
            total += rng.random()
            n += 1
        return n


class TableLookup:
    """1,000 calls of `interp` in a table of 100,000 unevenly spaced entries"""

    KNOTS = np.linspace(0, 1, 100_000) ** 2
    VALUES = np.round(np.sin(20 * KNOTS), 6)
    spec: ClassVar = {
        "model": "u[1000] ~ uniform(0, 1); mean(interp(u, knots, values))",
        "params": {"knots": KNOTS.tolist(), "values": VALUES.tolist()},
        "budget": 2**13,
    }
    constants = (KNOTS, VALUES)

    @staticmethod
    def sample_numpy(rng, count, knots, values):
        return np.interp(rng.random((count, 1000)), knots, values).mean(1)

    @staticmethod
    def sample_numba(rng, knots, values):
        return np.interp(rng.random(1000), knots, values).mean()


class TrimmedMean:
    """`sort` and `median` of 41 truncated exponentials"""

    spec: ClassVar = {
        "model": "x[41] ~ exponential(rate=1, upper=3); mean(sort(x)[4:37]) - median(x)",
        "budget": 2**17,
    }
    constants = ()

    @staticmethod
    def sample_numpy(rng, count):
        x = np.sort(-np.log1p(math.expm1(-3) * rng.random((count, 41))))
        return x[:, 4:37].mean(1) - x[:, 20]

    @staticmethod
    def sample_numba(rng):
        x = np.sort(-np.log1p(math.expm1(-3) * rng.random(41)))
        return x[4:37].mean() - x[20]


class Drawdown:
    """`cummax` along a `brownian` path at 250 uneven times"""

    TIMES = np.linspace(0.06, 1, 250) ** 2
    spec: ClassVar = {
        "model": """
            W[250] ~ brownian(times=t)
            s = exp(0.03 * t + 0.2 * W)
            max(1 - s / cummax(s))""",
        "params": {"t": TIMES.tolist()},
        "budget": 2**16,
    }
    constants = (TIMES, np.sqrt(np.diff(TIMES, prepend=0)))

    @staticmethod
    def sample_numpy(rng, count, times, scales):
        s = np.exp(0.03 * times + 0.2 * np.cumsum(scales * rng.standard_normal((count, 250)), 1))
        return (1 - s / np.maximum.accumulate(s, 1)).max(1)

    @staticmethod
    def sample_numba(rng, times, scales):
        w = peak = drawdown = 0.0
        for i in range(250):
            w += scales[i] * rng.standard_normal()
            s = math.exp(0.03 * times[i] + 0.2 * w)
            peak = max(peak, s)
            drawdown = max(drawdown, 1 - s / peak)
        return drawdown


class SpringChain:
    """`solve` with a random 6 by 6 stiffness matrix"""

    spec: ClassVar = {
        "model": """
            k[7] ~ lognormal(0, 0.3); K = zeros(6, 6)
            for i in range(6) { K[i, i] = k[i] + k[i + 1] }
            for i in range(5) { K[i, i + 1] = -k[i + 1]; K[i + 1, i] = -k[i + 1] }
            max(solve(K, ones(6)))""",
        "budget": 2**17,
    }
    constants = ()

    @staticmethod
    def sample_numpy(rng, count):
        k, stiffness, i = rng.lognormal(0, 0.3, (count, 7)), np.zeros((count, 6, 6)), np.arange(6)
        stiffness[:, i, i] = k[:, :6] + k[:, 1:]
        stiffness[:, i[:5], i[1:]] = stiffness[:, i[1:], i[:5]] = -k[:, 1:6]
        return np.linalg.solve(stiffness, np.ones(6)).max(1)

    @staticmethod
    def sample_numba(rng):
        k, stiffness = rng.lognormal(0, 0.3, 7), np.zeros((6, 6))
        for i in range(6):
            stiffness[i, i] = k[i] + k[i + 1]
        for i in range(5):
            stiffness[i, i + 1] = stiffness[i + 1, i] = -k[i + 1]
        return np.linalg.solve(stiffness, np.ones(6)).max()


class Election:
    """`dirichlet` vote shares and `argmax` in 20 districts"""

    spec: ClassVar = {
        "model": """
            seats = 0
            for district in range(20) {
              shares[4] ~ dirichlet([9, 8, 4, 2])
              if argmax(shares) == 0 { seats += 1 }
            }
            seats""",
        "budget": 2**16,
    }
    constants = (np.array([9.0, 8, 4, 2]),)

    @staticmethod
    def sample_numpy(rng, count, alpha):
        return (rng.dirichlet(alpha, (count, 20)).argmax(2) == 0).sum(1, dtype=float)

    @staticmethod
    def sample_numba(rng, alpha):
        seats, votes = 0.0, np.empty(4)
        for _ in range(20):
            for party in range(4):
                votes[party] = rng.standard_gamma(alpha[party])
            seats += votes.argmax() == 0
        return seats


class InventoryPolicy:
    """20,000 days of `if` and `else`, with `negative_binomial` demand"""

    spec: ClassVar = {
        "model": """
            stock = 60; cost = 0
            for day in range(20000) {
              demand ~ negative_binomial(mean=8, size=4); stock -= demand
              if stock < 0 { cost += 30 - 5 * stock; stock = 60 }
              else if stock < 15 { cost += 30; stock = 60 }
              else { cost += 0.1 * stock }
            }
            cost / 20000""",
        "budget": 2**10,
    }
    constants = ()

    @staticmethod
    def sample_numpy(rng, count):
        stock, cost = np.full(count, 60.0), np.zeros(count)
        for _ in range(20000):
            stock -= rng.negative_binomial(4, 1 / 3, count)
            cost += np.where(stock < 15, 30 - 5 * np.minimum(stock, 0), 0.1 * stock)
            stock[stock < 15] = 60
        return cost / 20000

    @staticmethod
    def sample_numba(rng):
        stock, cost = 60.0, 0.0
        for _ in range(20000):
            stock -= rng.negative_binomial(4, 1 / 3)
            if stock < 0:
                cost += 30 - 5 * stock
                stock = 60
            elif stock < 15:
                cost += 30
                stock = 60
            else:
                cost += 0.1 * stock
        return cost / 20000


MODELS = {
    "local_volatility": LocalVolatility,
    "first_passage": FirstPassage,
    "compound_claims": CompoundClaims,
    "renewal": Renewal,
    "table_lookup": TableLookup,
    "trimmed_mean": TrimmedMean,
    "drawdown": Drawdown,
    "spring_chain": SpringChain,
    "election": Election,
    "inventory_policy": InventoryPolicy,
}
