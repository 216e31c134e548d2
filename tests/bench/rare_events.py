"""Usage: rare_events.py [SEED_COUNT]

What `auto` spends to estimate a rare event or a narrow peak to 1%, through HTTP on one core.
The budget is 2,000,000. Evaluations and times are medians, and include the pilot and the searches.
"""

import statistics
import sys
import time
from typing import Any

import harness
from rare_event_problems import PROBLEMS

RELATIVE_TARGET = 0.01
BUDGET = 2 * 10**6


def count_evaluations(job: dict[str, Any]) -> int:
    result = job["result"]
    pilot_count = job["protocol"]["frozen"]["pilot_evaluations"]
    return int(pilot_count + result["evaluations"] + result["search"]["evaluations"])


def measure_problem(
    client: harness.Client, model: str, expected: float, seed_count: int
) -> tuple[float, float, int, int]:
    """Returns the median evaluations and milliseconds, and the runs that meet and that cover."""
    spec = {
        "model": model,
        "method": "auto",
        "target": {"relative": RELATIVE_TARGET},
        "budget": BUDGET,
    }
    counts, times, met_count, covered_count = [], [], 0, 0
    for seed in range(seed_count):
        start = time.perf_counter()
        job = client.run(spec, seed)
        times.append(1e3 * (time.perf_counter() - start))
        counts.append(count_evaluations(job))
        output = job["result"]["outputs"][0]
        if output["interval"]:
            low, high = output["interval"]
            met_count += (high - low) / 2 <= RELATIVE_TARGET * output["estimate"]
            covered_count += low <= expected <= high
    return statistics.median(counts), statistics.median(times), met_count, covered_count


def main() -> None:
    seed_count = int(sys.argv[1]) if len(sys.argv) > 1 else 2
    harness.print_header("problem", "mean", "evaluations", "time, ms", "target met", "covered")
    counts = []
    with harness.start_daemon() as client:
        for name, model, expected in PROBLEMS:
            count, milliseconds, *successes = measure_problem(client, model, expected, seed_count)
            counts.append(count)
            shares = [f"{success_count}/{seed_count}" for success_count in successes]
            harness.print_row(name, f"{expected:.2g}", count, milliseconds, *shares)
    print(f"\nThe geometric mean of the evaluations is {harness.geometric_mean(counts):,.0f}.")


if __name__ == "__main__":
    main()
