"""Usage: gpu.py [workloads] [examples] [compilation]

Times Estimand on a GPU through HTTP, beside JAX, hand-written CUDA and one of its own CPU cores. It
needs an NVIDIA GPU, CuPy and JAX with CUDA, and takes about four minutes.
"""

import contextlib
import json
import math
import os
import pathlib
import sys
import tempfile
import time

import harness

GPU_JOB_SECONDS, CPU_JOB_SECONDS = 1, 0.25
MAX_NET_POINTS, MAX_JOB_COUNT = 2**24, 20
EXAMPLES = {
    path.stem: json.loads(path.read_text())
    for path in sorted((harness.ROOT / "docs" / "examples").glob("*.json"))
}
# Nothing in the backend was tuned to these.
TIMED_EXAMPLES = [
    "asian-control",
    "compound-claims",
    "epidemic",
    "first-passage",
    "inventory",
    "ishigami",
    "local-volatility",
    "mixed-logit",
    "queue",
    "reliability",
    "schedule",
]


@contextlib.contextmanager
def start_daemon(device, workers=0):
    """Yields a client of a new daemon, whose driver has no disk cache of compiled programs."""
    options = {"workers": workers, "environment": {"CUDA_CACHE_DISABLE": "1"}}
    with (
        tempfile.TemporaryDirectory() as directory,
        harness.DaemonFixture(
            pathlib.Path(directory, "data"), ["--device", device], **options
        ) as daemon,
    ):
        yield harness.Client(daemon.address, daemon.token, daemon)


def scale_spec(spec, row_count):
    """Returns `spec` with about `row_count` evaluations or points."""
    if spec["method"] != "rqmc":
        return spec | {"budget": 2 * math.ceil(row_count / 2), "keep": "summaries"}
    points = min(2 ** int(math.log2(row_count / 16)), MAX_NET_POINTS)
    return spec | {"points": points, "replicates": math.ceil(row_count / points)}


def time_job(client, spec):
    """Returns the job's document and its time in seconds."""
    client.connection.close()  # it may have timed out while a peer compiled
    start = time.perf_counter()
    job = client.run(spec, 1)
    return job, time.perf_counter() - start


def measure_long_jobs(client, spec, min_seconds, uses_gpu):
    """Returns the lower time per evaluation, in ns, of two jobs of `min_seconds`, and one job."""
    row_count, times = 2**16, []
    for _ in range(MAX_JOB_COUNT):
        job, seconds = time_job(client, scale_spec(spec, row_count))
        if seconds < min_seconds:
            row_count *= min(1.15 * min_seconds / seconds, 16)
            times.clear()  # an earlier job was long only because its kernel was compiled
        elif (job["device"] != "cpu") == uses_gpu:  # otherwise it ended during the compilation
            times.append(1e9 * seconds / job["result"]["evaluations"])
        if len(times) == 2:
            return min(times), job
    raise AssertionError(f"No two jobs ran on the expected device: {client.daemon.read_log_tail()}")


def measure_estimand(gpu, core, spec):
    """Returns the times per evaluation on the GPU and on one core, and the GPU's job."""
    gpu_time, job = measure_long_jobs(gpu, spec, GPU_JOB_SECONDS, True)
    core_time, _ = measure_long_jobs(core, spec, CPU_JOB_SECONDS, False)
    return gpu_time, core_time, job


def measure_peer(peer, workload, job):
    """Returns the peer's time per evaluation, in ns, after comparing its estimate with `job`'s."""
    estimate, evaluation_count = peer.make_estimator(workload, job["protocol"]["method"] == "rqmc")
    seconds, result = harness.time_estimator(estimate, min_seconds=0.3)
    output = job["result"]["outputs"][0]
    harness.check_agreement(workload, (output["estimate"], output["mcse"]), result)
    return 1e9 * seconds / evaluation_count


def print_workloads(gpu, core):
    from peers import gpu_cuda, gpu_jax

    harness.print_header(
        "workload",
        "Estimand, ps per evaluation",
        "Estimand with `linear`, ps",
        "stock JAX, ps",
        "hand-written CUDA, ps",
        "Estimand on one core, ps",
    )
    rows = []
    for workload in harness.LARGE_WORKLOADS:
        spec = harness.WORKLOADS[workload]
        own_time, core_time, job = measure_estimand(gpu, core, spec)
        linear_time = own_time
        if spec["method"] == "rqmc":
            linear_spec = spec | {"randomization": "linear"}
            linear_time, _ = measure_long_jobs(gpu, linear_spec, GPU_JOB_SECONDS, True)
        jax_time, cuda_time = (measure_peer(peer, workload, job) for peer in (gpu_jax, gpu_cuda))
        times = own_time, linear_time, jax_time, cuda_time, core_time
        harness.print_row(workload, *(1000 * nanoseconds for nanoseconds in times))
        rows.append((jax_time / own_time, cuda_time / linear_time, core_time / own_time))

    harness.print_header("against", "Estimand's settings", "speedup, geometric mean", "smallest")
    labels = ("stock JAX", "defaults"), ("hand-written CUDA", "`linear`"), ("one core", "defaults")
    for label, ratios in zip(labels, zip(*rows)):
        harness.print_row(*label, harness.geometric_mean(ratios), min(ratios))
    print(f"\nThe GPU was: {job['device']}.")


def print_examples(gpu, core):
    harness.print_header("example", "GPU, ns per evaluation", "one core, ns", "speedup")
    for name in TIMED_EXAMPLES:
        gpu_time, core_time, _ = measure_estimand(gpu, core, EXAMPLES[name])
        harness.print_row(name, gpu_time, core_time, core_time / gpu_time)


def print_compilation(_gpu, core):
    """Also checks that every example has the CPU's digest."""
    seconds = {}
    with start_daemon("opencl") as client:
        for name, spec in EXAMPLES.items():
            job, expected = (time_job(each, spec)[0] for each in (client, core))
            assert job["result"]["digest"] == expected["result"]["digest"], name
            for event in client.daemon.read_log_events("device_prepared"):
                if event["job"] == job["id"]:
                    seconds[name] = max(seconds.get(name, 0), event["seconds"])
        assert not client.daemon.read_log_events("device_fault"), client.daemon.read_log_tail()
    slowest = sorted(seconds, key=seconds.get, reverse=True)
    harness.print_header(
        "examples compiled", "median first compilation, s", "the three slowest, in s"
    )
    harness.print_row(
        str(len(seconds)),
        seconds[slowest[len(slowest) // 2]],
        ", ".join(f"{name} {seconds[name]:.2f}" for name in slowest[:3]),
    )


SECTIONS = {
    "workloads": print_workloads,
    "examples": print_examples,
    "compilation": print_compilation,
}


def main():
    os.sched_setaffinity(0, harness.ALL_CORES)
    del os.environ["XLA_FLAGS"]
    with start_daemon("auto") as gpu, start_daemon("cpu", workers=1) as core:
        for name in sys.argv[1:] or SECTIONS:
            SECTIONS[name](gpu, core)
        assert not gpu.daemon.read_log_events("device_fault"), gpu.daemon.read_log_tail()


if __name__ == "__main__":
    main()
