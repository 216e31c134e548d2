"""How Estimand's time changes with workers, kernel sets, stored units and extreme shapes.

It needs two idle cores. The two sides of each ratio are interleaved, so that drift affects both.
"""

import pathlib
import statistics
import time

import harness
from harness import LARGE_WORKLOADS, WORKLOADS
from scipy.stats import qmc

LONG_JOBS = {
    "16 nets": WORKLOADS["asian"] | {"points": 2**19},
    "2 nets": WORKLOADS["asian"] | {"points": 2**22, "replicates": 2},
    "pairs": WORKLOADS["asian_pairs"] | {"budget": 2**23},
    "pairs of u²": WORKLOADS["square"] | {"budget": 2**31},
}

# Each would run for many seconds, and stresses a different part of the engine.
NETS = {"method": "rqmc", "points": 2**16, "replicates": 200, "keep": "summaries"}
MANY_OUTPUTS = {"model": "z ~ normal(0, 1); v = cos(z * linspace(1, 2, 1024))", "outputs": ["v"]}
SLOW_TO_CANCEL_JOBS = [
    NETS | {"model": "z[21201] ~ normal(0, 1); sum(sin(cumsum(z)))"},
    NETS | {"model": "x ~ uniform(0, 1); for i in range(300000) { x = sin(x + i) }; x"},
    NETS | {"model": "a ~ uniform(0.01, 900); x[50] ~ beta(a, 1 / a); sum(x)"},
    NETS | {"model": 'W[1024] ~ brownian(1, construction="pca"); max(W)'},
    NETS | {"model": "u[1000] ~ uniform(0, 1); sum(u^2)", "design": "faure", "points": 1009**2},
    NETS | {"model": "z[8000] ~ normal(0, 1); sum(sin(z))", "sensitivity": True, "points": 64},
    NETS | MANY_OUTPUTS | {"quantiles": [0.5]},
    MANY_OUTPUTS | {"method": "auto", "budget": 10**10, "target": {"absolute": 1e-12}},
]


def measure_time_ratio(first, second):
    """Returns the minimum time of one (client, spec), divided by that of another."""
    sides = {
        side: client.make_estimator(spec) for side, (client, spec) in enumerate((first, second))
    }
    seconds, _ = harness.time_interleaved(sides, rounds=3)
    return seconds[0] / seconds[1]


def make_uniform_sum(client, dimension, points, replicates):
    """Returns an estimator, and the number of coordinates that it draws."""
    model = f"u[{dimension}] ~ uniform(0, 1); sum(u)"
    spec = {"model": model, "method": "rqmc", "points": points, "replicates": replicates}
    return client.make_estimator(spec), dimension * points * replicates


def make_scipy_points(dimension=16, block=4096, blocks=1024):
    def draw(seed):
        net = qmc.Sobol(dimension, rng=seed)
        for _ in range(blocks):
            net.random(block)

    return draw, dimension * block * blocks


def measure_coordinate_nanoseconds(*cases):
    seconds, _ = harness.time_interleaved({i: run for i, (run, _) in enumerate(cases)})
    return [1e9 * seconds[i] / count for i, (_, count) in enumerate(cases)]


def measure_small_latencies(client):
    times = []
    for seed in range(1000):
        start = time.perf_counter()
        client.run(WORKLOADS["small"], seed)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.quantiles(times, n=100)


def is_busy(client):
    client.connection.request("GET", "/metrics", headers=client.headers)
    lines = client.connection.getresponse().read().decode().splitlines()
    return float(dict(line.rsplit(" ", 1) for line in lines)["estimand_workers_busy"]) > 0


def measure_cancel_milliseconds(client, spec, running_seconds):
    """Times from the request until the cancellation is durable and the workers are idle."""
    job = client.request("POST", "/v1/jobs", spec)
    assert "id" in job, job
    time.sleep(running_seconds)
    start = time.perf_counter()
    assert client.request("POST", f"/v1/jobs/{job['id']}/cancel")["state"] == "cancelled"
    while is_busy(client):
        time.sleep(0.0005)
    return 1e3 * (time.perf_counter() - start)


def report_two_workers(one_worker):
    with harness.start_daemon(workers=2) as two_workers:
        for label, spec in LONG_JOBS.items():
            harness.print_row(
                f"speedup of two workers over one: {label}",
                measure_time_ratio((one_worker, spec), (two_workers, spec)),
            )
        latencies = measure_small_latencies(two_workers)
        harness.print_row("`small`, POST to result: median, ms", latencies[49])
        harness.print_row("`small`, POST to result: 99th percentile, ms", latencies[98])
        latencies = [
            measure_cancel_milliseconds(two_workers, s, t)
            for s in SLOW_TO_CANCEL_JOBS
            for t in (0.01, 0.1, 0.3)
        ]
        harness.print_row(
            "cancel request to idle workers: maximum over eight expensive jobs, ms", max(latencies)
        )


def report_avx2(one_worker):
    if "avx512vl" not in pathlib.Path("/proc/cpuinfo").read_text():
        return
    with harness.start_daemon(ESTIMAND_ISA="avx2") as avx2:
        ratios = [
            measure_time_ratio((avx2, WORKLOADS[w]), (one_worker, WORKLOADS[w]))
            for w in LARGE_WORKLOADS
        ]
    harness.print_row("AVX2 time / AVX-512 time: geometric mean", harness.geometric_mean(ratios))
    harness.print_row("AVX2 time / AVX-512 time: maximum", max(ratios))


def report_extreme_shapes(one_worker):
    pairs = WORKLOADS["asian_pairs"]
    stored = measure_time_ratio((one_worker, pairs | {"keep": "units"}), (one_worker, pairs))
    harness.print_row(
        "`asian_pairs`: time with `keep: units` / time with `keep: summaries`", stored
    )
    reference, scipy, tiny, wide = measure_coordinate_nanoseconds(
        make_uniform_sum(one_worker, 16, 2**18, 16),
        make_scipy_points(),
        make_uniform_sum(one_worker, 16, 8, 10**6),
        make_uniform_sum(one_worker, 10_000, 2**12, 8),
    )
    harness.print_row("a sum of 16 uniforms on nested Sobol', ns per coordinate", reference)
    harness.print_row("SciPy's linear scramble alone, ns per coordinate", scipy)
    harness.print_row(
        "time per coordinate: 10^6 nets of 8 points / the sum of 16 uniforms", tiny / reference
    )
    harness.print_row(
        "time per coordinate: 10,000 dimensions / the sum of 16 uniforms", wide / reference
    )


def main():
    harness.print_header("quantity", "value")
    with harness.start_daemon() as one_worker:
        report_two_workers(one_worker)
        report_avx2(one_worker)
        report_extreme_shapes(one_worker)


if __name__ == "__main__":
    main()
