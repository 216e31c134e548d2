"""Times uploads and sweeps through HTTP, the command line and Python, small and ten times larger.

Each time runs from the request to the complete reply or table, on a new daemon with every core.
"""

import contextlib
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

import harness
import numpy as np
import pandas as pd

sys.path.insert(0, str(harness.ROOT / "src" / "python"))

import estimand

COLUMN_COUNT = 20
BLOCK_ROW_COUNT = 10_000
HESTON = json.loads((harness.ROOT / "docs" / "examples" / "heston.json").read_text())
TINY = {"model": "u ~ uniform(0, 1); a * u^2 + b", "method": "iid", "budget": 100, "seed": 1}


@contextlib.contextmanager
def start_daemon():
    with harness.start_daemon(workers=len(harness.ALL_CORES)) as client:
        yield client


def measure_seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def run_command(client, *arguments, stdin=None):
    environment = {"ESTIMAND_URL": client.daemon.url, "ESTIMAND_TOKEN": client.daemon.token}
    command = [harness.PROGRAM, *arguments]
    return subprocess.run(
        command, input=stdin, env=os.environ | environment, capture_output=True, check=True
    ).stdout


def connect_python_client(client):
    return estimand.Client(client.daemon.url, client.daemon.token)


def upload_by_http(client, path):
    with path.open("rb") as file:
        client.connection.blocksize = 1 << 20
        headers = client.headers | {"Content-Length": path.stat().st_size}
        client.connection.request("POST", "/v1/datasets", file, headers)
    assert client.connection.getresponse().status == 201


def print_upload_row(row_count, directory):
    """Every number has 17 digits, as pandas writes it, which is the slowest common form."""
    block = pd.DataFrame(np.random.default_rng(1).normal(size=(BLOCK_ROW_COUNT, COLUMN_COUNT)))
    block = block.add_prefix("x")
    header, _, body = block.to_csv(index=False).encode().partition(b"\n")
    path = pathlib.Path(directory, "data.csv")
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[body] * (row_count // BLOCK_ROW_COUNT)])
        os.fsync(file.fileno())
    frame = pd.concat([block] * (row_count // BLOCK_ROW_COUNT))
    uploads = [
        lambda client: upload_by_http(client, path),
        lambda client: run_command(client, "dataset", "upload", path),
        lambda client: connect_python_client(client).upload_dataset(path),
        lambda client: connect_python_client(client).upload_dataset(frame),
    ]
    seconds, peak_megabytes = [], 0
    for upload in uploads:
        with start_daemon() as client:
            seconds.append(measure_seconds(upload, client))
            peak_megabytes = max(peak_megabytes, client.daemon.get_peak_megabytes())
    harness.print_row(f"{row_count:,}", path.stat().st_size / 1e6, *seconds, peak_megabytes)


def sweep_by_http(client, request):
    sweep = client.request("POST", "/v1/sweeps?wait=60", request)
    assert sweep["progress"]["points_done"] == sweep["progress"]["points"], sweep
    path = f"/v1/sweeps/{sweep['id']}/results?format=csv"
    client.connection.request("GET", path, headers=client.headers)
    assert client.connection.getresponse().read().count(b"\n") == 1 + sweep["progress"]["points"]


def sweep_by_command(client, request):
    run_command(client, "sweep", "-", "--csv", stdin=json.dumps(request).encode())


def sweep_by_python(client, request):
    connect_python_client(client).submit_sweep(request["spec"], grid=request["grid"]).to_dataframe()


def print_sweep_row(label, spec, grid):
    point_count = int(np.prod([len(values) for values in grid.values()]))
    seconds = []
    for run_sweep in (sweep_by_http, sweep_by_command, sweep_by_python):
        with start_daemon() as client:
            seconds.append(measure_seconds(run_sweep, client, {"spec": spec, "grid": grid}))
    comparison = ["", ""]
    if "replicates" in spec:
        with start_daemon() as client:
            single_job = spec | {"replicates": spec["replicates"] * point_count}
            single_seconds = measure_seconds(client.run, single_job, 1)
        comparison = [single_seconds, seconds[0] / single_seconds]
    harness.print_row(label, f"{point_count:,}", *seconds, *comparison)


def main():
    os.sched_setaffinity(0, harness.ALL_CORES)
    clients = ["HTTP, s", "command line, s"]
    harness.print_header(
        "rows of 20 columns", "file, MB", *clients, "Python, file, s", "Python, DataFrame, s",
        "daemon's peak memory, MB",
    )  # fmt: skip
    for row_count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as directory:
            print_upload_row(row_count, directory)

    harness.print_header(
        "sweep", "points", *clients, "Python, s", "its evaluations as one job, s", "HTTP ÷ one job"
    )
    for count in (2, 20):
        grid = {"K": list(range(80, 120, 2)), "v0": np.linspace(0.02, 0.08, count).tolist()}
        print_sweep_row("Heston surface", HESTON, grid)
    for count in (10, 100):
        print_sweep_row(
            "100 evaluations", TINY, {"a": list(range(1, 101)), "b": list(range(count))}
        )


if __name__ == "__main__":
    main()
