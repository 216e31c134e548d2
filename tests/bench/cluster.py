"""What a cluster costs: the overhead of a task, the daemon's rate of import, and a whole job.

As root: tests/cluster/isolated python3 tests/bench/cluster.py [overhead] [import] [job]
Slurm has its default scheduling, and two nodes that share this machine's cores.
"""

import argparse
import contextlib
import datetime
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

import harness

sys.path.insert(0, str(harness.ROOT / "tests" / "cluster"))
from cluster_fixture import ClusterFixture
from daemon_fixture import wait_until
from slurm_cluster import NODES, SlurmCluster, get_skip_reason

CPUS_PER_NODE = max(1, len(harness.ALL_CORES) // len(NODES))
CORES = CPUS_PER_NODE * len(NODES)
PATHS = {"model": "W[64] ~ brownian(1); max(mean(100 * exp(0.2 * W)) - 100, 0)", "seed": 1}
PATHS |= {"method": "antithetic", "keep": "summaries"}
SQUARE = PATHS | {"model": "u ~ uniform(0, 1); u^2"}
IMPORTS = {
    "64-step paths": PATHS | {"budget": 10**8},
    "the same, with a quantile": PATHS | {"budget": 2 * 10**7, "quantiles": [0.9]},
    "the same, keeping its units": PATHS | {"budget": 2 * 10**7, "keep": "units"},
    "`u^2`": SQUARE | {"budget": 10**10},
}


@contextlib.contextmanager
def start_daemon(slurm, **settings):
    with tempfile.TemporaryDirectory() as directory:
        cluster = ClusterFixture(slurm, pathlib.Path(directory))
        defaults = {"program": None, "task_bytes": None, "poll_seconds": None}
        cluster.start(f"[server]\nworkers = {CORES}", **defaults | settings)
        try:
            yield cluster
        finally:
            cluster.daemon.stop()


def time_job(cluster, spec, evaluator):
    start = time.perf_counter()
    job = cluster.submit_job(spec, evaluator)
    while not (document := cluster.get_job(job, "?wait=60"))["ended_at"]:
        pass
    assert document["state"] == "done", document
    return time.perf_counter() - start, document["result"]


def time_task(directory, task):
    start = time.perf_counter()
    subprocess.run([harness.PROGRAM, "task", directory, str(task)], check=True)
    return time.perf_counter() - start


def submit_held_job(cluster, spec):
    """Submits a job whose tasks Slurm holds, and copies its manifest so that they can run here."""
    job = cluster.submit_job(spec)
    tasks = cluster.wait_for_task_count(job)
    directory, copy = next(cluster.shared_directory.glob(f"{job}-*")), cluster.directory / job
    copy.mkdir()
    for path in directory.glob("*.json"):
        (copy / path.name).write_bytes(path.read_bytes())
    return job, tasks, directory, copy


def report_overhead(slurm):
    harness.print_header("a task of one short chunk", "time, ms")
    spec = PATHS | {"budget": 10**6}
    with start_daemon(slurm, task_bytes=1, options="--hold") as cluster:
        job, tasks, _, copy = submit_held_job(cluster, spec)
        times = [time_task(copy, task) for task in range(tasks)]
        cluster.cancel_job(job)
    harness.print_row(
        "`estimand task`, from its start to its exit", 1000 * statistics.median(times)
    )
    with start_daemon(slurm, task_bytes=1) as cluster:
        seconds, _ = time_job(cluster, spec, "slurm")
        harness.print_row("occupying a Slurm CPU", 1000 * seconds * CORES / tasks)


def parse_log_time(event):
    return datetime.datetime.fromisoformat(event["time"]).timestamp()


def report_imports(slurm):
    harness.print_header(
        "job",
        "results, MB per core-second",
        "import, chunks per second",
        "import, MB/s",
        "cores whose output one daemon can import",
    )
    for label, spec in IMPORTS.items():
        with start_daemon(slurm, options="--hold", poll_seconds=1) as cluster:
            job, tasks, directory, copy = submit_held_job(cluster, spec)
            chunks = json.loads((copy / "order.json").read_text())["chunks"]
            compute_seconds = sum(time_task(copy, task) for task in range(tasks))
            megabytes = sum(path.stat().st_size for path in copy.glob("*.result")) / 1e6
            for task in reversed(range(tasks)):
                (copy / f"{task}.result").rename(directory / f"{task}.result")
            assert cluster.wait_for_end(job)["state"] == "done"
            end = wait_until(lambda cluster=cluster: cluster.daemon.read_log_events("job_ended"))[0]
            seconds = parse_log_time(end) - parse_log_time(
                cluster.daemon.read_log_events("cluster_task_done")[0]
            )
        rates = (amount / seconds for amount in (chunks, megabytes, compute_seconds))
        harness.print_row(label, megabytes / compute_seconds, *rates)


def report_whole_job(slurm, min_seconds):
    harness.print_header(
        "evaluations", "tasks", "local time, s", "cluster time, s", "cluster time / local time"
    )
    with start_daemon(slurm) as cluster:
        sample, _ = time_job(cluster, PATHS | {"budget": 10**8}, "local")
        spec = PATHS | {"budget": 2 * round(10**8 * 1.05 * min_seconds / sample / 2)}
        local_seconds, expected = time_job(cluster, spec, "local")
        cluster_seconds, result = time_job(cluster, spec, "slurm")
        assert result == expected
        task_count = str(cluster.wait_for_task_count())
        times = (local_seconds, cluster_seconds, cluster_seconds / local_seconds)
        harness.print_row(f"{spec['budget']:.2g}", task_count, *times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["overhead", "import", "job"])
    parser.add_argument("--seconds", type=float, default=30, help="of the whole job, run locally")
    arguments = parser.parse_args()
    if get_skip_reason():
        sys.exit(get_skip_reason())
    os.sched_setaffinity(0, harness.ALL_CORES[:CORES])
    parts = {"overhead": report_overhead, "import": report_imports}
    parts["job"] = lambda slurm: report_whole_job(slurm, arguments.seconds)
    with (
        tempfile.TemporaryDirectory() as directory,
        SlurmCluster(pathlib.Path(directory), CPUS_PER_NODE) as slurm,
    ):
        for part in arguments.parts:
            parts[part](slurm)


main()
