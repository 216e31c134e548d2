"""Shared by the peers: the integrands on whole arrays, constants, and the error bar."""

import math

import numpy as np
from scipy.stats import qmc

OSC = np.linspace(0.2, 1.6, 10)
DRIFT = 0.03 * np.arange(1, 65) / 64  # (r - sigma^2 / 2) t
DT = 1 / 128
# Brownian bridge, coarse to fine: (date, half-width); input 0 sets date 64.
BRIDGE = np.array([(t, h) for h in (32, 16, 8, 4, 2, 1) for t in range(h, 64, 2 * h)])
# Wichura's AS 241, highest power first: the centre, the tail and the far tail, each as a ratio.
AS241 = (
    (
        2509.0809287301226727,
        33430.575583588128105,
        67265.770927008700853,
        45921.953931549871457,
        13731.693765509461125,
        1971.5909503065514427,
        133.14166789178437745,
        3.387132872796366608,
    ),
    (
        5226.495278852545925,
        28729.085735721942674,
        39307.89580009271061,
        21213.794301586595867,
        5394.1960214247511077,
        687.1870074920579083,
        42.313330701600911252,
        1.0,
    ),
    (
        7.7454501427834140764e-4,
        0.0227238449892691845833,
        0.24178072517745061177,
        1.27045825245236838258,
        3.64784832476320460504,
        5.7694972214606914055,
        4.6303378461565452959,
        1.42343711074968357734,
    ),
    (
        1.05075007164441684324e-9,
        5.475938084995344946e-4,
        0.0151986665636164571966,
        0.14810397642748007459,
        0.68976733498510000455,
        1.6763848301838038494,
        2.05319162663775882187,
        1.0,
    ),
    (
        2.01033439929228813265e-7,
        2.71155556874348757815e-5,
        0.0012426609473880784386,
        0.026532189526576123093,
        0.29656057182850489123,
        1.7848265399172913358,
        5.4637849111641143699,
        6.6579046435011037772,
    ),
    (
        2.04426310338993978564e-15,
        1.4215117583164458887e-7,
        1.8463183175100546818e-5,
        7.868691311456132591e-4,
        0.0148753612908506148525,
        0.13692988092273580531,
        0.59983220655588793769,
        1.0,
    ),
)
EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))
ATANH = tuple(2 / (2 * k + 1) for k in range(9, -1, -1))


def horner(c, x):
    y = c[0]
    for a in c[1:]:
        y = y * x + a
    return y


def build_bridge_matrix():
    """sigma W(t) = build_bridge_matrix() @ z."""
    w = np.zeros((65, 64))
    w[64, 0] = 1
    for k, (t, h) in enumerate(BRIDGE, 1):
        w[t] = (w[t - h] + w[t + h]) / 2
        w[t, k] = math.sqrt(h / 128)
    return 0.2 * w[1:]


def compute_direction_numbers(d, m):
    """Unscrambled 32-bit Joe-Kuo direction numbers, [d, m], read off SciPy's Gray-code sequence."""
    points = qmc.Sobol(d, scramble=False).random_base2(m)
    return np.ascontiguousarray(
        (points[2 ** np.arange(1, m + 1) - 1].T * 2.0**32).astype(np.uint32)
    )


def summarize_sums(total, squares, n):
    return total / n, math.sqrt(max(squares - total * total / n, 0) / (n - 1) / n)


def summarize_replicates(means):
    centre = means.sum() / len(means)
    e = means - centre
    return centre, math.sqrt(e @ e / (len(e) - 1) / len(e))


def make_array_integrands(xp, normal, log, cos, norm2):
    """Inputs are [dimension, point]: uniforms, but normals for `asian_pairs`."""
    bridge, walk = build_bridge_matrix(), 0.025 * np.tri(64)
    forward = 100 / 64 * np.exp(DRIFT)

    def call(w):
        return math.exp(-0.05) * xp.maximum(forward @ xp.exp(w) - 100, 0)

    def keister(u):
        return math.pi**4 * cos(xp.sqrt(0.5 * norm2(normal(u))))

    def borehole(u):
        rw = 0.10 + 0.0161812 * normal(u[0])
        log_ratio = 7.71 + 1.0056 * normal(u[1]) - log(rw)
        tu, tl = 63070 + 52530 * u[2], 63.1 + 52.9 * u[4]
        head = 290 + 120 * (u[3] - u[5])
        length, kw = 1120 + 560 * u[6], 9855 + 2190 * u[7]
        return (
            2 * math.pi * tu * head / (log_ratio * (1 + tu / tl) + 2 * length * tu / (rw * rw * kw))
        )

    def asian_pairs(z):
        w = walk @ z
        return 0.5 * (call(w) + call(-w))

    return {
        "square": lambda u: 0.5 * (u[0] * u[0] + (1 - u[0]) * (1 - u[0])),
        "oscillatory": lambda u: cos(0.6 * math.pi + OSC @ u),
        "keister": keister,
        "borehole": borehole,
        "asian": lambda u: call(bridge @ normal(u)),
        "asian_pairs": asian_pairs,
    }


def heston_step(xp, x, v, z1, z2):
    """One step of both sides of a pair: x and v are [2, point]. The drift is added last."""
    vp = xp.maximum(v, 0)
    s = xp.sqrt(vp) * np.array([[math.sqrt(DT)], [-math.sqrt(DT)]])
    zv = -0.3 * 0.7 * z1 + 0.3 * math.sqrt(0.51) * z2
    return x - 0.5 * DT * vp + s * z1, v + 1.5 * DT * (0.04 - vp) + s * zv


def heston_payoff(xp, x):
    return 50 * xp.maximum(xp.exp(x) - math.exp(-0.03), 0).sum(0)
