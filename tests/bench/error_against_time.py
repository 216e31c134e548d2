"""Usage: error_against_time.py IMAGE.png

Plots each tool's standard error against its time, on nets of growing size.
"""

import math
import pathlib
import statistics
import sys

import harness
import matplotlib.pyplot as plt
import peers

SIZES = {"keister": (10, 13, 16, 18), "asian": (8, 11, 13, 15)}
PEER_NAMES = ("SciPy", "QMCPy", "stock JAX", "stock Numba", "tuned Numba")


def measure_time_and_error(estimator):
    seconds, _ = harness.time_estimator(estimator, min_seconds=0)
    return seconds, math.sqrt(statistics.fmean(estimator(seed)[1] ** 2 for seed in range(6)))


def main():
    plot, panels = plt.subplots(1, len(SIZES), figsize=(10, 3.8), layout="constrained")
    with harness.start_daemon() as client:
        for panel, (workload, sizes) in zip(panels, SIZES.items()):
            specs = [harness.WORKLOADS[workload] | {"points": 2**m} for m in sizes]
            own_points = [measure_time_and_error(client.make_estimator(spec)) for spec in specs]
            panel.loglog(*zip(*own_points), "o-", color="black", linewidth=2.5, label="Estimand")
            for peer in PEER_NAMES:
                peer_points = [
                    measure_time_and_error(peers.make_estimator(peer, workload, spec))
                    for spec in specs
                ]
                panel.loglog(*zip(*peer_points), ".-", label=peer)
            panel.set(title=workload, xlabel="seconds on one core", ylabel="standard error")
            panel.grid(alpha=0.3)
    panels[0].legend()
    image = pathlib.Path(sys.argv[1])
    plot.savefig(image, dpi=90)
    print(f"![Standard error against time for each tool]({image.parent.name}/{image.name})")


if __name__ == "__main__":
    main()
