"""Launches the hand-written kernels of gpu_kernels.cu through CuPy."""

import pathlib

import cupy
import numpy as np
from scipy.stats import qmc

from . import DIMENSIONS
from .common import summarize_replicates

REPLICATE_COUNT, THREAD_COUNT = 32, 256
# workload: log2 of the rows of a replicate and of a thread
SIZES = {
    "square": (30, 10),
    "oscillatory": (28, 8),
    "keister": (27, 7),
    "borehole": (27, 7),
    "asian": (24, 4),
    "asian_pairs": (23, 2),
    "heston": (22, 1),
}


def scramble_directions(directions, seed):
    """Returns the `columns` and `thread_words` of the kernel, for [digit, dimension] directions."""
    dimension = directions.shape[1]
    noise = np.random.default_rng(seed).integers(
        0, 2**32, (33, REPLICATE_COUNT, 1, dimension), np.uint32
    )
    columns = np.zeros((REPLICATE_COUNT, *directions.shape), np.uint32)
    for digit in range(32):
        bit = np.uint32(1 << digit)
        columns ^= (directions & bit != 0) * (noise[digit] & (bit - 1) | bit)
    thread_words = np.zeros((REPLICATE_COUNT, dimension, 1), np.uint32)
    for digit in range(8):
        thread_words = np.dstack([thread_words, thread_words ^ columns[:, digit, :, None]])
    return np.concatenate([columns, noise[32]], 1), thread_words


def make_estimator(workload, has_nets):
    """Returns a function from a seed to an estimate and its error, and its evaluation count."""
    digit_count, thread_digit_count = SIZES[workload]
    definitions = {
        "NETS" if has_nets else "PAIRS": 1,
        "DIMENSION": DIMENSIONS[workload],
        "DIGIT_COUNT": digit_count,
        "ROWS_PER_THREAD": 2**thread_digit_count,
        "EVALUATE": f"evaluate_{workload}",
    }
    kernel = cupy.RawKernel(
        pathlib.Path(__file__).with_name("gpu_kernels.cu").read_text(),
        "sum_values",
        ("--std=c++17", *(f"-D{name}={value}" for name, value in definitions.items())),
    )
    grid = (2 ** (digit_count - thread_digit_count) // THREAD_COUNT, REPLICATE_COUNT)
    directions = qmc.Sobol(DIMENSIONS[workload], scramble=False, bits=32)._sv.T[:digit_count]

    def estimate(seed):
        totals = cupy.zeros(REPLICATE_COUNT)
        inputs = [np.uint32(seed)]
        if has_nets:
            tables = scramble_directions(directions.astype(np.uint32), seed)
            inputs = [cupy.asarray(np.ascontiguousarray(table)) for table in tables]
        kernel(grid, (THREAD_COUNT,), (*inputs, totals))
        return summarize_replicates(totals.get() / 2**digit_count)

    row_evaluation_count = 1 if has_nets else 4 if workload == "square" else 2
    return estimate, (REPLICATE_COUNT << digit_count) * row_evaluation_count
