"""A fused loop for each integrand, compiled by Numba.

Unless `stock`, it brings its own vector polynomials, with no checks for range or NaN.
"""

import math

import numba
import numpy as np

from .common import (
    AS241,
    ATANH,
    BRIDGE,
    COS,
    DRIFT,
    DT,
    EXP,
    OSC,
    compute_direction_numbers,
    horner,
    summarize_replicates,
    summarize_sums,
)


def make_math_functions(stock):
    jit = numba.njit(fastmath=True, error_model="numpy", forceinline=True)
    ordered = numba.njit(fastmath={"contract"}, error_model="numpy", forceinline=True)

    poly = ordered(horner)

    @ordered
    def exp(x):
        k = np.rint(x * 1.4426950408889634)
        r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
        return poly(EXP, r) * np.int64((np.int64(k) + 1023) << 52).view(np.float64)

    @ordered
    def log(x):
        bits = np.float64(x).view(np.int64)
        k = (bits - 0x3FE6A09E667F3BCD) >> 52
        r = np.int64(bits - (k << 52)).view(np.float64)
        s = (r - 1) / (r + 1)
        return k * 0.6931471805599453 + s * poly(ATANH, s * s)

    @ordered
    def cos(x):
        k = np.rint(x * (1 / math.pi))
        r = x - k * math.pi - k * 1.2246467991473532e-16
        return poly(COS, r * r) * (1 - 2 * (np.int64(k) & 1))

    if stock:
        exp, log, cos = math.exp, math.log, math.cos

    @jit
    def normal(u, z, where, tail):
        """Normal quantiles: a vector pass for the centre, then one for the gathered tails."""
        for i in range(u.size):
            q = u[i] - 0.5
            r = 0.180625 - q * q
            z[i] = q * poly(AS241[0], r) / poly(AS241[1], r)
        n = np.uint64(0)
        for i in range(u.size):
            where[n], tail[n] = i, u[i]
            n += np.uint64(abs(u[i] - 0.5) > 0.425)
        for i in range(n):
            p = tail[i]
            r = math.sqrt(-log(min(p, 1 - p)))
            a = poly(AS241[2], r - 1.6) if r <= 5 else poly(AS241[4], r - 5)
            b = poly(AS241[3], r - 1.6) if r <= 5 else poly(AS241[5], r - 5)
            tail[i] = math.copysign(a / b, p - 0.5)
        for i in range(n):
            z[where[i]] = tail[i]

    return jit, exp, log, cos, normal


def make_estimator(kind, d, m, replicates, stock=False):
    jit, exp, log, cos, normal = make_math_functions(stock)
    low = {"square": 10, "oscillatory": 8, "keister": 7, "borehole": 9}.get(kind, 6)
    B = 1 << low
    normals = {"square": 0, "oscillatory": 0, "borehole": 2}.get(
        kind, d
    )  # leading inputs made normal

    # Each integrand fills y[B] from uniforms u[d, B] or normals z[d, B]; w[65, B] is scratch.
    @jit
    def square(u, z, w, y):
        for i in range(B):
            y[i] = 0.5 * (u[0, i] ** 2 + (1 - u[0, i]) ** 2)

    @jit
    def oscillatory(u, z, w, y):
        for i in range(B):
            s = 0.6 * math.pi
            for j in range(10):
                s += OSC[j] * u[j, i]
            y[i] = cos(s)

    @jit
    def keister(u, z, w, y):
        for i in range(B):
            s = 0.0
            for j in range(8):
                s += z[j, i] ** 2
            y[i] = math.pi**4 * cos(math.sqrt(0.5 * s))

    @jit
    def borehole(u, z, w, y):
        for i in range(B):
            rw = 0.10 + 0.0161812 * z[0, i]
            log_ratio = 7.71 + 1.0056 * z[1, i] - log(rw)
            tu, tl = 63070 + 52530 * u[2, i], 63.1 + 52.9 * u[4, i]
            head = 290 + 120 * (u[3, i] - u[5, i])
            length, kw = 1120 + 560 * u[6, i], 9855 + 2190 * u[7, i]
            y[i] = (
                2
                * math.pi
                * tu
                * head
                / (log_ratio * (1 + tu / tl) + 2 * length * tu / (rw * rw * kw))
            )

    @jit
    def asian(u, z, w, y):
        for i in range(B):
            w[0, i], w[64, i], y[i] = 0.0, 0.2 * z[0, i], 0.0
        for k in range(63):
            t, h = BRIDGE[k, 0], BRIDGE[k, 1]
            left, mid, right, scale = w[t - h], w[t], w[t + h], 0.2 * math.sqrt(h / 128)
            for i in range(B):
                mid[i] = 0.5 * (left[i] + right[i]) + scale * z[k + 1, i]
        for t in range(64):
            for i in range(B):
                y[i] += exp(DRIFT[t] + w[t + 1, i])
        for i in range(B):
            y[i] = math.exp(-0.05) * max(100 / 64 * y[i] - 100, 0.0)

    @jit
    def asian_pairs(u, z, w, y):
        w[:3] = 0.0
        path, up, down = w[0], w[1], w[2]
        for t in range(64):
            for i in range(B):
                path[i] += 0.025 * z[t, i]
                up[i] += exp(DRIFT[t] + path[i])
                down[i] += exp(DRIFT[t] - path[i])
        for i in range(B):
            y[i] = 50 * math.exp(-0.05) * (max(up[i] / 64 - 1, 0.0) + max(down[i] / 64 - 1, 0.0))

    @jit
    def heston(u, z, w, y):
        x, v = w[0], w[1]
        y[:] = 0.0
        for root in (math.sqrt(DT), -math.sqrt(DT)):
            x[:], v[:] = 0.0, 0.04
            for t in range(128):
                z1, z2 = z[2 * t], z[2 * t + 1]
                for i in range(B):
                    vp = max(v[i], 0.0)
                    s = root * math.sqrt(vp)
                    x[i] += s * z1[i] - 0.5 * DT * vp
                    v[i] += 1.5 * DT * (0.04 - vp) + s * (
                        -0.3 * 0.7 * z1[i] + 0.3 * math.sqrt(0.51) * z2[i]
                    )
            for i in range(B):
                y[i] += 50 * max(exp(x[i]) - math.exp(-0.03), 0.0)

    f = {
        g.__name__: g for g in (square, oscillatory, keister, borehole, asian, asian_pairs, heston)
    }[kind]

    @jit
    def allocate_buffers():
        return (
            np.empty((d, B)),
            np.empty((d, B)),
            np.empty((65, B)),
            np.empty(B),
            np.empty(1024, np.uint32),
            np.empty(1024),
        )

    @jit
    def evaluate(u, z, w, y, where, tail):
        flat_u, flat_z = u.reshape(-1), z.reshape(-1)
        for start in range(0, normals * B, 1024):
            stop = min(start + 1024, normals * B)
            normal(flat_u[start:stop], flat_z[start:stop], where, tail)
        f(u, z, w, y)
        total = squares = 0.0
        for i in range(B):
            total += y[i]
            squares += y[i] * y[i]
        return total, squares

    @jit
    def sobol(plain, noise):
        u, z, w, y, where, tail = allocate_buffers()
        means, v, table = (
            np.zeros(replicates),
            np.empty((d, m), np.uint32),
            np.zeros((d, B), np.uint32),
        )
        for r in range(replicates):
            for j in range(d):
                for k in range(m):
                    x = 0
                    for b in range(32):
                        x ^= -((plain[j, k] >> b) & 1) & (noise[r, j, b] & ((1 << b) - 1) | 1 << b)
                    v[j, k] = x
                for k in range(low):
                    for i in range(1 << k):
                        table[j, (1 << k) + i] = table[j, i] ^ v[j, k]
            offset = noise[r, :, 32].copy()
            for c in range(1 << (m - low)):
                k = 0
                while c and not c >> k & 1:
                    k += 1
                for j in range(d):
                    if c:
                        offset[j] ^= v[j, low + k]
                    shift = offset[j]
                    for i in range(B):
                        u[j, i] = (np.uint32(table[j, i] ^ shift) + 0.5) * 2.0**-32
                means[r] += evaluate(u, z, w, y, where, tail)[0] / (1 << m)
        return means

    @jit
    def pairs(seed):
        u, z, w, y, where, tail = allocate_buffers()
        flat, total, squares, U = u.reshape(-1), 0.0, 0.0, np.uint64
        for c in range(1 << (m - low)):
            for i in range(d * B):  # SplitMix64 by counter, which vectorizes
                x = U((seed << 40) + c * d * B + i) * U(0x9E3779B97F4A7C15)
                x = (x ^ (x >> U(30))) * U(0xBF58476D1CE4E5B9)
                x = (x ^ (x >> U(27))) * U(0x94D049BB133111EB)
                flat[i] = (((x ^ (x >> U(31))) >> U(12)) + 0.5) * 2.0**-52
            a, b = evaluate(u, z, w, y, where, tail)
            total += a
            squares += b
        return total, squares

    if not replicates:
        return lambda seed: summarize_sums(*pairs(seed), 1 << m)
    plain = compute_direction_numbers(d, m)
    return lambda seed: summarize_replicates(
        sobol(plain, np.random.default_rng(seed).integers(0, 2**32, (replicates, d, 33), np.uint32))
    )
