"""Time that `auto` takes to reach a target, through HTTP on one core, pilot included.

Times and evaluations are medians over the seeds. With --baseline, another build of the program runs
the same cases. With --accuracy, it reports instead how often the target is met and the interval
covers, and the evaluations over those of a perfectly sized run.
"""

import argparse
import collections
import contextlib
import json
import math
import pathlib
import statistics
import time

import harness

DEFAULT_CASES = pathlib.Path(__file__).with_suffix(".json")
MIN_REPLICATES, T_MULTIPLIER = 16, 2.131  # the 97.5% point of t with 15 degrees of freedom
REFERENCE_REPLICATES = 96
# A job whose pilot and run cost almost nothing, and a fixed-size job of the same kind.
TRIVIAL_MODEL = {"model": "u ~ uniform(0, 1); u^2"}
TRIVIAL_AUTO = TRIVIAL_MODEL | {"method": "auto", "budget": 10**6, "target": {"absolute": 0.01}}
TRIVIAL_RUN = TRIVIAL_MODEL | {"method": "rqmc", "points": 32}


def count_evaluations(job):
    return job["result"]["evaluations"] + job["protocol"]["frozen"].get("pilot_evaluations", 0)


def list_steps(job):
    steps = job["protocol"].get("transform", {}).get("steps", [])
    return ", ".join(step["kind"] for step in steps) or "none"


def find_commonest_steps(jobs):
    return collections.Counter(map(list_steps, jobs)).most_common(1)[0][0]


def run_seeds(client, spec, seed_count):
    """Returns the median milliseconds, and the jobs."""
    client.connection.close()  # it may have timed out while the other daemon ran
    times, jobs = [], []
    for seed in range(1, seed_count + 1):
        start = time.perf_counter()
        jobs.append(client.run(spec, seed))
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times), jobs


def print_times(client, baseline, cases, seed_count):
    comparison = ("baseline time, ms", "speedup") if baseline else ()
    harness.print_header("problem", "transform", "evaluations", "time, ms", *comparison)
    speedups = []
    for case in cases:
        milliseconds, jobs = run_seeds(client, case["spec"], seed_count)
        cells = [statistics.median(map(count_evaluations, jobs)), milliseconds]
        if baseline:
            baseline_milliseconds, _ = run_seeds(baseline, case["spec"], min(seed_count, 3))
            speedups.append(baseline_milliseconds / milliseconds)
            cells += [baseline_milliseconds, speedups[-1]]
        harness.print_row(case["name"], find_commonest_steps(jobs), *cells)
    print()
    if baseline:
        mean = harness.geometric_mean(speedups)
        print(
            f"The geometric mean of the speedups is {mean:.1f}; the least is {min(speedups):.1f}."
        )
    overhead = run_seeds(client, TRIVIAL_AUTO, 200)[0] - run_seeds(client, TRIVIAL_RUN, 200)[0]
    print(f"A trivial `auto` job takes {overhead:.2f} ms longer than its run alone.")


def get_targeted_output(job):
    names = job["protocol"]["target"].get("outputs")
    outputs = job["result"]["outputs"]
    return next(output for output in outputs if not names or output["name"] in names)


def estimate_mean(client, spec):
    """Returns an estimate whose error is a tenth of the target."""
    target = {
        key: value if key == "outputs" else value / 10 for key, value in spec["target"].items()
    }
    return get_targeted_output(client.run(spec | {"target": target}, 10**9))["estimate"]


def count_perfect_evaluations(client, spec, job):
    """Returns the evaluations of a perfectly sized run of the method of `job`.

    That is the smallest run of at least 16 nets whose half-width at their true variance is the
    target. The variance is measured at each net size, on seeds that no timed job uses.
    """
    protocol, name = job["protocol"], get_targeted_output(job)["name"]
    fields = {key: protocol[key] for key in protocol.keys() - {"frozen", "target"}}
    best = math.inf
    sizes = (
        [protocol["points"] * 2**shift // 4 for shift in range(4)] if "points" in fields else [1]
    )
    for points in sizes:
        size = {"points": points, "replicates": REFERENCE_REPLICATES} if "points" in fields else {}
        result = client.run(fields | size, 10**9 + points)["result"]
        output = next(output for output in result["outputs"] if output["name"] == name)
        target, mean = spec["target"], output["estimate"]
        half_width = max(target.get("absolute", 0), target.get("relative", 0) * abs(mean))
        share = (T_MULTIPLIER * output["mcse"] / half_width) ** 2
        best = min(best, max(MIN_REPLICATES * points, share * result["evaluations"]))
    return best


def is_covered(job, mean):
    interval = get_targeted_output(job)["interval"]
    return interval is not None and interval[0] <= mean <= interval[1]


def has_met_target(job):
    return all(item["code"] != "target_not_met" for item in job["result"]["diagnostics"])


def print_accuracy(client, cases, seed_count):
    harness.print_header("problem", "transform", "target met, %", "covered, %", "overhead")
    rows = []
    for case in cases:
        _, jobs = run_seeds(client, case["spec"], seed_count)
        steps = find_commonest_steps(jobs)
        similar_jobs = sorted(
            (job for job in jobs if list_steps(job) == steps), key=count_evaluations
        )
        typical_job = similar_jobs[len(similar_jobs) // 2]
        perfect_count = count_perfect_evaluations(client, case["spec"], typical_job)
        mean = case.get("expected") or estimate_mean(client, case["spec"])
        rows.append(
            (
                100 * statistics.mean(map(has_met_target, jobs)),
                100 * statistics.mean(is_covered(job, mean) for job in jobs),
                statistics.median(map(count_evaluations, jobs)) / perfect_count,
            )
        )
        harness.print_row(case["name"], steps, *rows[-1])
    met, covered, overheads = zip(*rows, strict=True)
    print(
        f"\nOver {seed_count} seeds each, {statistics.mean(met):.1f}% of the runs met the target"
        f" and {statistics.mean(covered):.1f}% covered. The median overhead is"
        f" {statistics.median(overheads):.1f}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=pathlib.Path, default=DEFAULT_CASES, help="a JSON file")
    parser.add_argument("--baseline", type=pathlib.Path, help="another build of the program")
    parser.add_argument("--seeds", type=int, default=7, help="the runs of each case")
    parser.add_argument("--accuracy", action="store_true", help="report accuracy, not time")
    arguments = parser.parse_args()
    cases = json.loads(arguments.cases.read_text())
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(harness.start_daemon())
        if arguments.accuracy:
            print_accuracy(client, cases, arguments.seeds)
            return
        baseline = arguments.baseline and stack.enter_context(
            harness.start_daemon(program=arguments.baseline.resolve())
        )
        print_times(client, baseline, cases, arguments.seeds)


if __name__ == "__main__":
    main()
