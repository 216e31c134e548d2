"""Shared by the benchmarks: one thread on one core, a daemon on loopback, timing and tables.

Import it before NumPy, JAX or Numba, which read their thread counts once.
"""

import contextlib
import http.client
import itertools
import json
import math
import os
import pathlib
import statistics
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "support"))

from daemon_fixture import PROGRAM, DaemonFixture  # noqa: E402

WORKLOADS = json.loads((ROOT / "tests" / "bench" / "workloads.json").read_text())
LARGE_WORKLOADS = [name for name in WORKLOADS if name != "small"]
ALL_CORES = sorted(os.sched_getaffinity(0))

for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
    os.environ[library + "_NUM_THREADS"] = "1"
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512"
os.sched_setaffinity(0, ALL_CORES[-1:])


class Client:
    """One persistent connection, so that a request's time excludes the TCP handshake."""

    def __init__(self, address, token, daemon=None):
        self.address, self.daemon = address, daemon
        self.connection = http.client.HTTPConnection(address)
        self.headers = {"Authorization": f"Bearer {token}"}

    def request(self, method, path, body=None):
        self.connection.request(method, path, body and json.dumps(body).encode(), self.headers)
        return json.loads(self.connection.getresponse().read() or "null")

    def run(self, spec, seed):
        job = self.request("POST", "/v1/jobs?wait=60", {**spec, "seed": seed})
        assert job.get("state") == "done", job
        return job

    def make_estimator(self, spec):
        """Returns a function from a seed to the first output's estimate and standard error."""
        self.connection.close()  # it may have timed out while a peer compiled

        def estimate(seed):
            output = self.run(spec, seed)["result"]["outputs"][0]
            return output["estimate"], output["mcse"]

        return estimate


@contextlib.contextmanager
def start_daemon(workers=1, data=None, program=PROGRAM, **environment):
    """Yields a client of a new daemon on `workers` cores, one of which also runs this process."""
    command_prefix = ["taskset", "-c", ",".join(map(str, ALL_CORES[-workers:]))]
    options = {"workers": workers, "environment": environment, "command_prefix": command_prefix}
    environment["OCL_ICD_VENDORS"] = os.devnull  # so that no GPU takes part
    with (
        tempfile.TemporaryDirectory() as directory,
        DaemonFixture(
            data or pathlib.Path(directory, "data"), program=program, **options
        ) as daemon,
    ):
        yield Client(daemon.address, daemon.token, daemon)


def time_interleaved(estimators, rounds=5, seconds_per_round=0.1):
    """Returns each estimator's minimum time in seconds, and its warm-up's result, by name.

    The calls are interleaved, so that a change in the machine's load affects all of them equally.
    """
    results = {name: estimator(0) for name, estimator in estimators.items()}
    best, seeds = dict.fromkeys(estimators, math.inf), itertools.count(1)
    for _ in range(rounds):
        for name, estimator in estimators.items():
            deadline = time.perf_counter() + seconds_per_round
            while True:
                start = time.perf_counter()
                estimator(next(seeds))
                end = time.perf_counter()
                best[name] = min(best[name], end - start)
                if end > deadline:
                    break
    return best, results


def time_estimator(estimator, min_seconds=0.5):
    """Returns the minimum time of three or more calls after a warm-up, and the warm-up's result."""
    best, results = time_interleaved({0: estimator}, rounds=3, seconds_per_round=min_seconds / 3)
    return best[0], results[0]


def check_agreement(label, actual, expected):
    """Allows five standard errors, and 1e-8 for the peers' 30 or 32 random digits."""
    tolerance = 5 * math.hypot(actual[1], expected[1]) + 1e-8 * abs(actual[0])
    assert abs(actual[0] - expected[0]) <= tolerance, (
        f"{label}: found {actual}; expected {expected}"
    )


def count_evaluations(spec):
    return spec.get("budget") or spec["points"] * spec.get("replicates", 16)


def format_number(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}"


def print_row(*cells):
    print(
        "| " + " | ".join(c if isinstance(c, str) else format_number(c) for c in cells) + " |",
        flush=True,
    )


def print_header(*headers):
    print()
    print_row(*headers)
    print("|---" * len(headers) + "|")


geometric_mean = statistics.geometric_mean
