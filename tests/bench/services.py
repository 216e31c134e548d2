"""Events, comparison and export through HTTP, the command line and Python; and a time series."""

import os
import subprocess
import sys
import threading
import time

import harness

sys.path.insert(0, str(harness.ROOT / "src" / "python"))

import estimand

TINY_JOB = {"model": "u ~ uniform(0, 1); u^2", "method": "iid", "budget": 2}
CALL = {"model": "z[4] ~ normal(0, 1); max(100 * exp(0.1 * sum(z)) - k, 0)", "seed": 1}
CALL |= {"method": "iid"}
SERIES = {"model": "W[2000] ~ brownian(1); s = exp(0.2 * W)", "outputs": ["s"], "method": "rqmc"}
SERIES |= {"quantiles": [0.05, 0.95]}


class Interfaces:
    """Three ways to call one daemon."""

    def __init__(self, http_client):
        self.http = http_client
        url, token = http_client.daemon.url, http_client.daemon.token
        self.python = estimand.Client(url, token)
        self.environment = {"ESTIMAND_URL": url, "ESTIMAND_TOKEN": token}

    def run_command(self, *arguments):
        command = [harness.PROGRAM, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, check=True).stdout

    def download(self, path):
        return self.http.daemon.send_request("GET", path).body


def print_timings(label, *actions):
    """Each action returns whether its reply was complete."""
    best, results = harness.time_interleaved(
        {index: lambda _, action=action: action() for index, action in enumerate(actions)},
        rounds=3,
        seconds_per_round=0,
    )
    assert all(results.values()), label
    harness.print_row(label, *(1000 * seconds for seconds in best.values()))


def measure_events(interfaces, count):
    cursor = interfaces.python.events("latest").next
    rows = [{"k": k} for k in range(count)]
    spec = TINY_JOB | {"model": "u ~ uniform(0, 1); k * u"}
    interfaces.http.daemon.request_json("POST", "/v1/sweeps?wait=60", {"spec": spec, "rows": rows})

    def read_pages(fetch_page):
        after, total = cursor, 0
        while (page := fetch_page(after))["events"]:
            after, total = page["next"], total + len(page["events"])
        return total == count

    interfaces.http.connection.close()
    print_timings(
        f"read {count:,} events",
        lambda: read_pages(lambda at: interfaces.http.request("GET", f"/v1/events?after={at}")),
        lambda: interfaces.run_command("events", "--after", cursor).count(b"\n") == count,
        lambda: read_pages(lambda at: vars(interfaces.python.events(at))),
    )


def measure_comparison(interfaces, unit_count, label, **fields):
    spec = CALL | {"budget": unit_count}
    first = interfaces.python.run(spec | fields, params={"k": 101})
    second = interfaces.python.run(spec | fields, params={"k": 100}, seed=1)
    path = f"/v1/jobs/{first.id}/compare?with={second.id}"
    interfaces.http.connection.close()
    print_timings(
        f"compare {unit_count:,} units, {label}",
        lambda: interfaces.http.request("GET", path)["outputs"],
        lambda: interfaces.run_command("compare", first.id, second.id),
        lambda: first.compare(second).outputs,
    )


def measure_export(interfaces, count):
    job = interfaces.python.run(CALL, params={"k": 100}, budget=count)
    path = f"/v1/jobs/{job.id}/evaluations?format=csv"
    print_timings(
        f"export {count:,} evaluations of 4 inputs",
        lambda: interfaces.download(path).count(b"\n") == count + 1,
        lambda: interfaces.run_command("show", job.id, "--evaluations").count(b"\n") == count + 1,
        lambda: len(job.evaluations_dataframe()) == count,
    )


def measure_series(interfaces, point_count):
    spec = SERIES | {"points": point_count, "seed": 1}
    start = time.perf_counter()
    job = interfaces.python.run(spec)
    seconds = time.perf_counter() - start
    harness.print_row(f"{job.result['evaluations']:,}", seconds)


def measure_event_latency(interfaces):
    """Returns the median seconds from submitting a tiny job to its event at a waiting client."""
    latencies = []
    for _ in range(21):
        cursor = interfaces.python.events("latest").next
        poll = threading.Thread(target=interfaces.python.events, args=(cursor, 60))
        poll.start()
        time.sleep(0.02)
        start = time.perf_counter()
        interfaces.python.submit(TINY_JOB)
        poll.join()
        latencies.append(time.perf_counter() - start)
    return sorted(latencies)[10]


def main():
    with harness.start_daemon(workers=len(harness.ALL_CORES)) as client:
        os.sched_setaffinity(0, harness.ALL_CORES)
        interfaces = Interfaces(client)
        harness.print_header("milliseconds", "HTTP", "command line", "Python")
        for count in (1000, 10_000):
            measure_events(interfaces, count)
        for count in (100_000, 1_000_000):
            measure_comparison(interfaces, count, "paired")
            measure_comparison(interfaces, count, "paired and recomputed", keep="summaries")
            measure_comparison(interfaces, count, "independent", seed=2)
        for count in (10_000, 100_000):
            measure_export(interfaces, count)
        milliseconds = 1000 * measure_event_latency(interfaces)
        print(f"\nA long poll has a tiny job's event {milliseconds:.1f} ms after its submission.")
        harness.print_header("paths of 2,000 outputs, with a 5-95% band", "seconds")
        for point_count in (128, 1024):
            measure_series(interfaces, point_count)


if __name__ == "__main__":
    main()
