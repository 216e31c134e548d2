"""The workloads as users of other tools write them: doubles, one thread, a linear scramble."""

import importlib

# name: (module, options)
PEERS = {
    "SciPy": ("arrays", {}),
    "QMCPy": ("arrays", {"qmcpy": True}),
    "stock JAX": ("with_jax", {"stock": True}),
    "stock Numba": ("with_numba", {"stock": True}),
    "tuned JAX": ("with_jax", {}),
    "tuned Numba": ("with_numba", {}),
}
DIMENSIONS = {
    "square": 1,
    "oscillatory": 10,
    "keister": 8,
    "borehole": 8,
    "asian": 64,
    "asian_pairs": 64,
    "heston": 256,
}


def make_estimator(peer, workload, spec):
    """Returns a function from a seed to the estimate and its standard error, at the spec's size."""
    module, options = PEERS[peer]
    kind = "keister" if workload == "small" else workload
    rows = spec.get("points") or spec["budget"] // 2
    return importlib.import_module(f".{module}", __name__).make_estimator(
        kind, DIMENSIONS[kind], rows.bit_length() - 1, spec.get("replicates", 0), **options
    )
