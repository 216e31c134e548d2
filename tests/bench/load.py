"""The daemon under load, on loopback.

Usage: python3 tests/bench/load.py [PART...]
With no part it runs all but the soak. It needs wrk, and up to 12 GB of /tmp.
"""

import contextlib
import json
import os
import pathlib
import random
import sqlite3
import subprocess
import sys
import tempfile
import time

from harness import ALL_CORES, PROGRAM, WORKLOADS, Client, print_header, print_row, start_daemon
from store_checksum import define_checksum_function

BENCH_DIRECTORY = pathlib.Path(__file__).resolve().parent
BUILD = pathlib.Path(PROGRAM).parent
BARE_SERVER = BUILD / "tests" / "bench" / "bench_bare_server"
CORES = len(ALL_CORES)
SMALL = WORKLOADS["small"]
CHEAP = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic"}
LONG_RUNNING = {**CHEAP, "budget": 1e13, "keep": "summaries"}
POOLED = {**SMALL, "points": 16384}  # too long to be run at admission
PRODUCT = {
    "model": "u[40] ~ uniform(0, 1); a = arange(40); prod((abs(4*u - 2) + a) / (1 + a))",
    "method": "iid",
    "budget": 2**20,
}
SLOW_CHUNK = {
    "model": "a ~ uniform(1, 2); x[60000] ~ beta(a / 1000, 1e5 * a); sum(x)",
    "method": "iid",
    "budget": 100000,
}


@contextlib.contextmanager
def create_temporary_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield pathlib.Path(directory)


def run_command(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def run_wrk(client, lines, connections=32, seconds=3):
    """Returns replies per second, and the 99th percentile latency in ms. All must succeed."""
    with create_temporary_directory() as directory:
        (directory / "requests").write_text("\n".join(lines) + "\n")
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "-s",
            BENCH_DIRECTORY / "requests.lua",
        ]
        command += ["-H", "Authorization: " + client.headers["Authorization"]]
        report = run_command(*command, f"http://{client.address}", "--", directory / "requests")
    rate, failures, percentile_99 = map(float, report.splitlines()[-1].split())
    assert failures == 0, report
    return rate, percentile_99


def time_request(client, method, path, body=None, expect_error=False):
    """Returns the milliseconds until the reply is complete, and its unparsed body."""
    start = time.perf_counter()
    client.connection.request(method, path, body, client.headers)
    reply = client.connection.getresponse()
    text = reply.read()
    assert reply.status // 100 == (4 if expect_error else 2), text
    return 1000 * (time.perf_counter() - start), text


def time_jobs(client, spec, count):
    body = json.dumps(spec).encode()
    runs = [time_request(client, "POST", "/v1/jobs?wait=60", body) for _ in range(count)]
    assert all(json.loads(text)["state"] == "done" for _, text in runs)
    return sorted(milliseconds for milliseconds, _ in runs)


def read_metric(client, name):
    text = time_request(client, "GET", "/metrics")[1].decode()
    return float(text.split(f"\nestimand_{name} ")[1].split()[0])


def report_storage():
    mebibytes, own_rates, raw = 256, [], []
    for seed in range(3):
        with create_temporary_directory() as directory:
            raw.append(
                float(run_command(BARE_SERVER, "write", directory / "raw.db", str(mebibytes)))
            )
        with start_daemon(CORES) as client:
            start = time.perf_counter()
            client.run({**CHEAP, "budget": (mebibytes << 20) // 8}, seed)
            own_rates.append((mebibytes << 20) / 1e6 / (time.perf_counter() - start))
    print_header("Estimand storing 256 MiB of units, MB/s", "SQLite alone, MB/s", "ratio")
    print_row(max(own_rates), max(raw), max(own_rates) / max(raw))


def measure_keep_ratio(client, spec, is_isolated):
    """Returns the time with every unit stored, divided by that with `keep: summaries`."""
    totals = {"units": [], "summaries": []}
    for _ in range(5):
        for keep, times in totals.items():
            time.sleep(0.2)  # an idle period, in which the WAL is checkpointed
            times.append(sum(time_jobs(client, spec | {"keep": keep}, 1 if is_isolated else 6)))
    return min(totals["units"]) / min(totals["summaries"])


def report_keep():
    print_header(
        "time with `keep: units` / `keep: summaries`, one worker",
        "one core, isolated jobs",
        "one core, consecutive jobs",
        "two cores, isolated jobs",
        "two cores, consecutive jobs",
    )
    for label, spec in (("`asian_pairs`", WORKLOADS["asian_pairs"]), ("a product of 40", PRODUCT)):
        ratios = []
        with start_daemon(1) as client:
            for cores in (ALL_CORES[-1:], ALL_CORES):
                run_command("taskset", "-apc", ",".join(map(str, cores)), str(client.daemon.pid))
                ratios += [
                    measure_keep_ratio(client, spec, is_isolated) for is_isolated in (True, False)
                ]
        print_row(label, *ratios)


def report_rejections():
    doubling = "".join(f"; def f{i}(x) = f{i - 1}(f{i - 1}(x))" for i in range(1, 61))
    models = {
        "100,000 nested brackets": "(" * 100000 + "u" + ")" * 100000,
        "a vector of 10^12": "sum(zeros(1e12) + u)",
        "10^10 iterations": "for i in range(1e5) { for j in range(1e5) { u = sin(u) } }; u",
        "60 `def`s that double": f"def f0(x) = sin(x) + 1{doubling}; f60(u)",
    }
    specs = {
        label: {"model": "u ~ uniform(0, 1); " + model, "method": "iid", "budget": 2}
        for label, model in models.items()
    }
    specs["2.7 million numbers"] = {"params": {"v": [0] * 2_700_000}}
    specs["a body of 9 MiB"] = {"name": " " * (9 << 20)}
    print_header("invalid request", "time to reject, ms", "daemon's peak memory, MB")
    for label, spec in specs.items():
        with start_daemon(CORES) as client:
            body = json.dumps(spec).encode()
            times = [
                time_request(client, "POST", "/v1/jobs", body, expect_error=True)[0]
                for _ in range(3)
            ]
            print_row(label, min(times), client.daemon.get_peak_megabytes())


def report_csv():
    print_header("CSV export of", "million units per second")
    units = 4_000_000
    with start_daemon(CORES) as client:
        for label, spec in (
            ("samples", {**CHEAP, "method": "iid", "budget": units}),
            ("pairs", {**CHEAP, "budget": 2 * units}),
            ("pairs, recomputed", {**CHEAP, "budget": 2 * units, "keep": "summaries"}),
        ):
            path = f"/v1/jobs/{client.run(spec, 1)['id']}/units?format=csv"
            command = ["curl", "-sSf", "--noproxy", "*", "-o", "/dev/null", "-w", "%{time_total}"]
            command += ["-H", "Authorization: " + client.headers["Authorization"]]
            seconds = min(float(run_command(*command, client.address + path)) for _ in range(3))
            print_row(label, units / 1e6 / seconds)


def report_polls():
    with start_daemon(CORES) as client, create_temporary_directory() as directory:
        path = f"/v1/jobs/{client.run(SMALL, 1)['id']}"
        command = [
            BARE_SERVER,
            "serve",
            directory / "bare.db",
            time_request(client, "GET", path)[1],
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                bare = Client(process.stdout.readline().strip(), "none")
                rates = [(run_wrk(client, [path])[0], run_wrk(bare, [path])[0]) for _ in range(3)]
            finally:
                process.terminate()
    own_rates, bare_rate = map(max, zip(*rates, strict=True))
    print_header(
        "Estimand, polls of a finished job per second",
        "libmicrohttpd and SQLite alone, polls per second",
        "ratio",
    )
    print_row(own_rates, bare_rate, own_rates / bare_rate)


def report_jobs():
    print_header(
        "job, submitted with `wait`", "durable jobs per second", "99th percentile latency, ms"
    )
    for label, spec in (("2,000 pairs of u^2", {**CHEAP, "budget": 4000}), ("`small`", SMALL)):
        with start_daemon(CORES) as client:
            print_row(label, *run_wrk(client, ["/v1/jobs?wait=60\t" + json.dumps(spec)]))


def time_cancel(client, spec):
    """Returns the milliseconds until the cancellation is durable and every worker is idle."""
    job = client.request("POST", "/v1/jobs", spec)
    time.sleep(0.2)
    start = time.perf_counter()
    assert client.request("POST", f"/v1/jobs/{job['id']}/cancel")["state"] == "cancelled"
    while read_metric(client, "workers_busy") > 0:
        pass
    return 1000 * (time.perf_counter() - start)


def report_contention():
    print_header(
        "another user keeps all workers busy with",
        "poll, 99th percentile, ms",
        "`small`, median, ms",
        "`small`, maximum of 50, ms",
        "16 × `small`, median, ms",
        "16 × `small`, maximum of 50, ms",
        "cancel, maximum of 3, ms",
    )
    for label, spec, count in (
        ("20 formula jobs", LONG_RUNNING, 20),
        ("12 jobs that store at full speed", {**CHEAP, "budget": 1.2e8}, 12),
        ("60,000 of the slowest quantiles an evaluation", SLOW_CHUNK, 1),
    ):
        with (
            create_temporary_directory() as directory,
            start_daemon(CORES, directory / "data") as client,
        ):
            heavy_user = Client(client.address, client.daemon.create_token("heavy"))
            cancel = max(time_cancel(heavy_user, spec) for _ in range(3))
            path = f"/v1/jobs/{client.run(SMALL, 1)['id']}"
            for _ in range(count):
                heavy_user.request("POST", "/v1/jobs", spec)
            poll = run_wrk(client, [path], connections=8, seconds=2)[1]
            small, pooled = time_jobs(client, SMALL, 50), time_jobs(client, POOLED, 50)
            assert read_metric(client, 'jobs{state="running"}') > 0
            print_row(label, poll, small[25], small[-1], pooled[25], pooled[-1], cancel)


def populate_store(data, total):
    """Creates a store of `total` jobs, and returns the paths of a random sample of them."""
    with start_daemon(CORES, data) as client:
        client.run(SMALL, 1)
    with contextlib.closing(sqlite3.connect(data / "estimand.db")) as db:
        define_checksum_function(db)
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000")
        db.executescript((BENCH_DIRECTORY / "grow.sql").read_text().replace(":total", str(total)))
        db.executescript("PRAGMA journal_mode = WAL")
        ids = random.Random(1).choices(
            [job for (job,) in db.execute("SELECT id FROM jobs")], k=20000
        )
    digits = "0123456789abcdefghjkmnpqrstvwxyz"
    return ["/v1/jobs/" + "".join(digits[i >> s & 31] for s in range(60, -1, -5)) for i in ids]


def time_startup(data):
    start = time.perf_counter()
    with start_daemon(CORES, data) as client:
        time_request(client, "GET", "/v1/jobs?limit=1")
        return 1000 * (time.perf_counter() - start)


def time_replies(client, paths):
    return 1e6 / run_wrk(client, paths, connections=8, seconds=1)[0]


def compare_interleaved(label, measure, cases):
    rounds = [[measure(*case) for case in cases] for _ in range(3)]
    best = list(map(min, zip(*rounds, strict=True)))
    print_row(label, *best, max(best[1:]) / best[0])


def report_scale():
    # Each page is full at every size, so that the same number of jobs is written out.
    queries = {
        "list of 50": ["limit=50"],
        "filter by state": ["state=cancelled&limit=10"],
        "filter by name": [f"name=name{n}&limit=1" for n in range(2, 1000)],
        "filter by tag": [f"tag=tag{n}&limit=5" for n in range(100)],
        "filter by problem": [
            f"problem={n * 2654435761 % 2**32:064x}&limit=1" for n in range(2, 1000)
        ],
    }
    lists = [["/v1/jobs?" + query for query in each] for each in queries.values()]
    with create_temporary_directory() as directory, contextlib.ExitStack() as daemons:
        stores = {total: directory / str(total) for total in (1000, 100_000, 1_000_000)}
        gets = [populate_store(data, total) for total, data in stores.items()]
        print_header(
            "operation", *(f"with {total:,} stored jobs" for total in stores), "maximum / first"
        )
        compare_interleaved("start-up, ms", time_startup, [(data,) for data in stores.values()])
        clients = [daemons.enter_context(start_daemon(CORES, data)) for data in stores.values()]
        compare_interleaved(
            "get a random job, µs", time_replies, list(zip(clients, gets, strict=True))
        )
        for label, paths in zip(queries, lists, strict=True):
            compare_interleaved(
                f"{label}, µs", time_replies, [(client, paths) for client in clients]
            )


def run_soak_round(client, number):
    job = client.run(SMALL if number % 2 else {**CHEAP, "budget": 40000}, number)
    path = f"/v1/jobs/{job['id']}"
    for suffix in ("", "/protocol", "/units?limit=100", "/units?format=csv", "/points?unit=1"):
        time_request(client, "GET", path + suffix)
    time_request(client, "GET", "/v1/jobs?state=done&limit=10")
    assert client.request("POST", "/v1/jobs", {**CHEAP, "budget": 3})["code"] == "odd_budget"
    if number % 10 == 0:
        time_request(client, "POST", path + "/replay?wait=60")
        client.run({**CHEAP, "method": "auto", "budget": 1e5, "target": {"absolute": 1e-4}}, number)
        long_job_path = "/v1/jobs/" + client.request("POST", "/v1/jobs", LONG_RUNNING)["id"]
        time_request(client, "GET", long_job_path + "?wait=0.002")
        time_request(client, "DELETE", long_job_path)
        client.connection.close()
    time_request(client, "DELETE", path)


def report_soak():
    print_header(
        "minute of the soak", "jobs accepted", "resident memory, MB", "open file descriptors"
    )
    with start_daemon(CORES) as client:
        start, rounds, process = time.monotonic(), 0, pathlib.Path(f"/proc/{client.daemon.pid}")
        for minute in range(1, 11):
            while time.monotonic() - start < 60 * minute:
                rounds += 1
                run_soak_round(client, rounds)
                time.sleep(max(0, start + rounds / 20 - time.monotonic()))
            resident = int((process / "status").read_text().split("VmRSS:")[1].split()[0])
            accepted = f"{read_metric(client, 'jobs_accepted_total'):,.0f}"
            print_row(
                str(minute), accepted, resident * 1024 / 1e6, str(len(os.listdir(process / "fd")))
            )


def main():
    default_parts = (
        report_polls,
        report_jobs,
        report_contention,
        report_rejections,
        report_storage,
        report_keep,
        report_csv,
        report_scale,
    )
    default_parts = {part.__name__.removeprefix("report_"): part for part in default_parts}
    parts = default_parts | {"soak": report_soak}
    names = sys.argv[1:] or default_parts
    if not set(names) <= set(parts):
        sys.exit(f"{__doc__}The parts are: {', '.join(parts)}.")
    os.sched_setaffinity(0, ALL_CORES)
    run_command("ninja", "-C", BUILD, "estimand", BARE_SERVER.relative_to(BUILD))
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
