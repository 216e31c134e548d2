"""Each model as a job spec, and as a user of NumPy would write it."""

import numpy as np
from scipy import special

MODELS = {}
DATA_RNG = np.random.default_rng(1)


def register_model(text, **spec):
    def register(f):
        MODELS[f.__name__] = {"model": text, **spec}, f

    return register


@register_model(
    """
    w = 0; total = 0
    for i in range(50) {
      a ~ exponential(rate=1); s ~ gamma(2.5, scale=0.3)
      w = max(w + s - a, 0); total = total + w
    }
    total / 50""",
    method="iid",
    budget=2**18,
)
def queue(rng, n):
    """a loop, exponential and gamma inputs; `iid`"""
    w, total = np.zeros(n), np.zeros(n)
    for _ in range(50):
        w = np.maximum(w + rng.gamma(2.5, 0.3, n) - rng.exponential(1, n), 0)
        total += w
    return total / 50


@register_model(
    """
    b ~ lognormal(-0.9, 0.2); g ~ uniform(0.1, 0.2); i0 ~ beta(2, 200)
    def slope(y) = [-b*y[0]*y[1], b*y[0]*y[1] - g*y[1]]
    y = [1 - i0, i0]
    for t in range(60) {
      k1 = slope(y); k2 = slope(y + k1/2); k3 = slope(y + k2/2); k4 = slope(y + k3)
      y = y + (k1 + 2*k2 + 2*k3 + k4) / 6
    }
    1 - y[0]""",
    method="iid",
    budget=2**18,
)
def epidemic(rng, n):
    """an ODE by RK4, `def`, a beta input; `iid`"""
    b, g, i = rng.lognormal(-0.9, 0.2, n), rng.uniform(0.1, 0.2, n), rng.beta(2, 200, n)

    def slope(y):
        infected = b * y[0] * y[1]
        return np.array([-infected, infected - g * y[1]])

    y = np.array([1 - i, i])
    for _ in range(60):
        k1 = slope(y)
        k2 = slope(y + k1 / 2)
        k3 = slope(y + k2 / 2)
        y = y + (k1 + 2 * (k2 + k3) + slope(y + k3)) / 6
    return 1 - y[0]


COVARIANCE = 0.04 * (0.4 + 0.6 * np.eye(30))
FACTOR = np.linalg.cholesky(COVARIANCE)


@register_model(
    "x[30] ~ mvnormal(zeros(30), C); max(max(exp(x)) - 1.2, 0)",
    params={"C": COVARIANCE.tolist()},
    method="antithetic",
    budget=2**20,
    keep="summaries",
)
def rainbow(rng, n):
    """`mvnormal` in 30 dimensions, `max`; pairs"""
    x = FACTOR @ rng.standard_normal((30, n))
    return sum(np.maximum(np.exp(y).max(0) - 1.2, 0) for y in (x, -x)) / 2


HIDDEN, SECOND = DATA_RNG.normal(size=(32, 12)) / 3, DATA_RNG.normal(size=(16, 32)) / 5


@register_model(
    "x[12] ~ uniform(-1, 1); logsumexp(B @ tanh(A @ x + 0.1))",
    params={"A": HIDDEN.tolist(), "B": SECOND.tolist()},
    method="rqmc",
    points=2**15,
)
def network(u):
    """matrix products, `tanh`, `logsumexp`; Sobol'"""
    y = SECOND @ np.tanh(HIDDEN @ (2 * u - 1) + 0.1)
    top = y.max(0)
    return top + np.log(np.exp(y - top).sum(0))


@register_model(
    """
    stock = 20; cost = 0
    for t in range(30) {
      d ~ poisson(6); stock = stock - d
      cost = cost + where(stock < 0, -4*stock, stock) + 10*(stock < 5)
      stock = where(stock < 5, 20, stock)
    }
    cost / 30""",
    method="iid",
    budget=2**18,
)
def inventory(rng, n):
    """Poisson inputs, `where`; `iid`"""
    stock, cost = np.full(n, 20.0), np.zeros(n)
    for _ in range(30):
        stock -= rng.poisson(6, n)
        low = stock < 5
        cost += np.where(stock < 0, -4 * stock, stock) + 10 * low
        stock = np.where(low, 20, stock)
    return cost / 30


WING_LOW = np.array([150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025])
WING_HIGH = np.array([200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08])


@register_model(
    """
    x[10] ~ uniform(low, high); c = cos(x[3] * pi / 180)
    0.036 * x[0]^0.758 * x[1]^0.0035 * (x[2]/c^2)^0.6 * x[4]^0.006 * x[5]^0.04 *
      (100*x[6]/c)^-0.3 * (x[7]*x[8])^0.49 + x[0]*x[9]""",
    params={"low": WING_LOW.tolist(), "high": WING_HIGH.tolist()},
    method="rqmc",
    design="lattice",
    points=2**17,
)
def wing(u):
    """seven real powers; lattice"""
    x = WING_LOW[:, None] + (WING_HIGH - WING_LOW)[:, None] * u
    c = np.cos(x[3] * (np.pi / 180))
    weight = 0.036 * x[0] ** 0.758 * x[1] ** 0.0035 * (x[2] / c**2) ** 0.6 * x[4] ** 0.006
    return weight * x[5] ** 0.04 * (100 * x[6] / c) ** -0.3 * (x[7] * x[8]) ** 0.49 + x[0] * x[9]


COVARIATES = DATA_RNG.normal(size=(40, 4)) / 4


@register_model(
    "b[4] ~ normal(0.2, 1); exp(28 - sum(softplus(X @ b)))",
    params={"X": COVARIATES.tolist()},
    method="rqmc",
    points=2**15,
)
def logit(u):
    """a likelihood of 40 `softplus` terms; Sobol'"""
    y = COVARIATES @ (0.2 + special.ndtri(u))
    return np.exp(28 - np.log1p(np.exp(y)).sum(0))


@register_model(
    """
    z ~ student_t(5); exposure[20] ~ weibull(1.5, 2)
    dot(exposure, normal_cdf((linspace(-2.5, -1, 20) - 0.4*z) / 0.9))""",
    method="iid",
    budget=2**19,
)
def credit(rng, n):
    """t and Weibull inputs, `normal_cdf`; `iid`"""
    shifted = np.linspace(-2.5, -1, 20)[:, None] - 0.4 * rng.standard_t(5, n)
    return np.einsum("ij,ij->j", 2 * rng.weibull(1.5, (20, n)), special.ndtr(shifted / 0.9))


@register_model(
    """
    u[7] ~ uniform(0, 1); angle = cumsum(2*pi*u[:4]); reach = u[3:]
    x = dot(reach, cos(angle)); y = dot(reach, sin(angle))
    hypot(x, y) + abs(atan2(y, x))""",
    method="rqmc",
    design="faure",
    points=7**6,
)
def robot(u):
    """`cumsum`, `sin`, `atan2`, `hypot`; Faure"""
    angle = np.cumsum(2 * np.pi * u[:4], axis=0)
    x, y = (u[3:] * np.cos(angle)).sum(0), (u[3:] * np.sin(angle)).sum(0)
    return np.hypot(x, y) + np.abs(np.arctan2(y, x))


RATES = np.array([1.0, 3.0, 8.0])


@register_model(
    """
    k ~ categorical([5, 3, 2]); risk ~ gamma(4, rate=4)
    claims ~ poisson(rates[k] * risk); large ~ binomial(claims, 0.2)
    size ~ triangular(1, 2, 6); log1p(claims + large * size)""",
    params={"rates": RATES.tolist()},
    method="iid",
    budget=2**20,
)
def claims(rng, n):
    """a random index, Poisson and binomial with random parameters; `iid`"""
    count = rng.poisson(rng.choice(RATES, n, p=[0.5, 0.3, 0.2]) * rng.gamma(4, 0.25, n))
    return np.log1p(count + rng.binomial(count, 0.2) * rng.triangular(1, 2, 6, n))


TIMES = np.arange(1, 129) / 128
_variances, _modes = np.linalg.eigh(np.minimum.outer(TIMES, TIMES))
COMPONENTS = (_modes * np.sqrt(_variances))[:, ::-1].copy()


@register_model(
    'W[128] ~ brownian(1, construction="pca"); (min(W) > -1) * max(exp(0.2*W[-1]) - 1, 0)',
    method="rqmc",
    points=2**13,
)
def barrier(u):
    """a path of 128 steps by PCA, `min`; Sobol'"""
    w = COMPONENTS @ special.ndtri(u)
    return (w.min(0) > -1) * np.maximum(np.exp(0.2 * w[-1]) - 1, 0)


SLOPES = np.arange(40) / 2


@register_model(
    "u[40] ~ uniform(0, 1); prod((abs(4*u - 2) + a) / (1 + a))",
    params={"a": SLOPES.tolist()},
    method="iid",
    budget=2**20,
)
def g_function(rng, n):
    """plain arithmetic and `prod`; `iid`"""
    return ((np.abs(4 * rng.random((40, n)) - 2) + SLOPES[:, None]) / (1 + SLOPES[:, None])).prod(0)
