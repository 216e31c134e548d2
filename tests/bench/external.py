"""The utilization of a simulator, and the throughput of ask and tell."""

import contextlib
import http.client
import json
import os
import pathlib
import statistics
import sys
import tempfile
import time

import harness
import numpy as np

sys.path[:0] = [str(harness.ROOT / p) for p in ("src/python", "tests/external", "docs/examples")]

from borehole import INPUTS  # noqa: E402
from daemon_fixture import DaemonFixture  # noqa: E402
from simulator_helpers import create_client, run_umbridge_server, start_daemon  # noqa: E402

CORES = len(harness.ALL_CORES)
MODEL_SECONDS, CONCURRENCY, CALLS = 0.05, 16, 1600
BATCH, EVALUATIONS = 1000, 100_000

SIMULATOR_JOB = {
    "model": [
        *(f"x{i} ~ {distribution}" for i, distribution in enumerate(INPUTS)),
        f"borehole([{', '.join(f'x{i}' for i in range(len(INPUTS)))}])",
    ],
    "method": "antithetic",
    "budget": CALLS,
}
# It occupies every worker for most of a second.
FORMULA = {"model": "z[64] ~ normal(0, 1); cos(norm(z))", "method": "rqmc", "points": 2**19}


@contextlib.contextmanager
def run_daemon(*simulator_flags):
    with tempfile.TemporaryDirectory() as directory:
        daemon = DaemonFixture(pathlib.Path(directory, "data"))
        start_daemon(daemon, *simulator_flags, workers=CORES)
        try:
            yield daemon
        finally:
            daemon.stop()


def time_call(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure_sync_milliseconds():
    """Returns the time of one disk sync, which every call, ask and tell waits for."""
    with tempfile.TemporaryFile(buffering=0) as file:

        def append():
            file.write(bytes(16384))
            os.fdatasync(file)

        return 1000 * statistics.mean(time_call(append) for _ in range(200))


def compute_efficiency(job):
    started, ended = (np.datetime64(job.document[key][:-1]) for key in ("created_at", "ended_at"))
    return CALLS * MODEL_SECONDS / CONCURRENCY / ((ended - started) / np.timedelta64(1, "s"))


def measure_simulator(client):
    def time_formula():
        return time_call(lambda: client.run(FORMULA))

    before = [time_formula() for _ in range(5)]
    alone = client.run(SIMULATOR_JOB)
    contended, during = client.submit(SIMULATOR_JOB), []
    while not contended.refresh().ended:
        during.append(time_formula())
    after = [time_formula() for _ in range(5)]
    speed = statistics.median(before + after) / statistics.median(during)
    label = f"a {MODEL_SECONDS * 1000:.0f} ms UM-Bridge model at concurrency {CONCURRENCY}"
    harness.print_header(label, "per cent")
    harness.print_row("call rate / ideal call rate", 100 * compute_efficiency(alone))
    harness.print_row(
        "the same, while formula jobs use every core", 100 * compute_efficiency(contended.wait())
    )
    harness.print_row("speed of those formula jobs / their speed alone", 100 * speed)


def evaluate_over_http(daemon, dimension):
    """A minimal client: it extracts the ids, and parses no input."""
    connection = http.client.HTTPConnection(daemon.address)
    model = f"x[{dimension}] ~ normal(0, 1); x"
    job = create_client(daemon).submit(
        model=model, evaluator="client", method="iid", budget=EVALUATIONS
    )

    def post(route, body):
        connection.request("POST", f"/v1/jobs/{job.id}/{route}", body, headers)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        return reply.read()

    headers = {"Authorization": f"Bearer {daemon.token}"}
    ask_body = json.dumps({"count": BATCH})
    while ids := [word for word in post("ask", ask_body).split(b'"')[5::6] if word != b"remaining"]:
        results = b",".join(b'{"id":"%s","values":[0.1234567890123456]}' % id for id in ids)
        post("tell", b'{"results":[%s]}' % results)
    assert job.wait(60).result["evaluations"] == EVALUATIONS


def evaluate_with_python_client(daemon, dimension):
    inputs = {f"x[{dimension}]": "normal(0, 1)"}
    options = {"method": "iid", "budget": EVALUATIONS, "batch_size": BATCH, "progress": False}
    create_client(daemon).estimate(lambda x: x.sum(axis=1), inputs, **options)


def measure_clients(daemon):
    harness.print_header(
        f"numbers per input, in ask/tell batches of {BATCH:,}",
        "plain HTTP, evaluations per second",
        "Python `estimate`, evaluations per second",
    )
    for dimension in (1, 8, 32):
        rates = [
            EVALUATIONS / min(time_call(lambda: evaluate(daemon, dimension)) for _ in range(3))  # noqa: B023
            for evaluate in (evaluate_over_http, evaluate_with_python_client)
        ]
        harness.print_row(str(dimension), *rates)


if __name__ == "__main__":
    os.sched_setaffinity(0, harness.ALL_CORES)
    print(f"The disk syncs in {measure_sync_milliseconds():.2f} ms.")
    with run_umbridge_server(CONCURRENCY) as url:
        settings = [f"concurrency={CONCURRENCY}", f'config={{"seconds": {MODEL_SECONDS}}}']
        with run_daemon(f"borehole={url}/borehole", *(f"borehole.{s}" for s in settings)) as daemon:
            measure_simulator(create_client(daemon))
    with run_daemon() as daemon:
        measure_clients(daemon)
