"""Usage: compare.py [WORKLOAD...]

Times Estimand through HTTP beside its peers, on one core, and checks that the estimates agree.
"""

import sys

import harness
import peers

# label: (Estimand's settings, the peers of which the fastest is compared)
RATIOS = {
    "SciPy": ("defaults", ["SciPy"]),
    "QMCPy": ("defaults", ["QMCPy"]),
    "the faster of stock Numba and stock JAX": ("defaults", ["stock Numba", "stock JAX"]),
    "tuned Numba": ("linear", ["tuned Numba"]),
    "the faster of tuned Numba and tuned JAX": ("linear", ["tuned Numba", "tuned JAX"]),
}


def measure_workload(client, workload):
    spec = harness.WORKLOADS[workload]
    linear = spec | {"randomization": "linear"} if spec["method"] == "rqmc" else spec
    own_estimators = {
        "defaults": client.make_estimator(spec),
        "linear": client.make_estimator(linear),
    }
    peer_estimators = {peer: peers.make_estimator(peer, workload, spec) for peer in peers.PEERS}
    seconds, results = harness.time_interleaved(peer_estimators | own_estimators)
    for tool, result in results.items():
        harness.check_agreement(f"{workload}, {tool}", results["defaults"], result)
    return {tool: seconds[tool] for tool in own_estimators | peer_estimators}


def main():
    measured = {}
    harness.print_header(
        "workload",
        "Estimand, ns per evaluation",
        "Estimand with `linear`, ns",
        *(f"{peer}, ns" for peer in peers.PEERS),
    )
    with harness.start_daemon() as client:
        for workload in sys.argv[1:] or harness.WORKLOADS:
            measured[workload] = measure_workload(client, workload)
            scale = 1e9 / harness.count_evaluations(harness.WORKLOADS[workload])
            harness.print_row(workload, *(scale * s for s in measured[workload].values()))
        megabytes = client.daemon.get_peak_megabytes()

    harness.print_header(
        "peer",
        "Estimand's settings",
        "speedup, geometric mean without `small`",
        "speedup, geometric mean of all",
        "smallest speedup",
    )
    for label, (settings, peer_names) in RATIOS.items():
        ratios = {w: min(s[r] for r in peer_names) / s[settings] for w, s in measured.items()}
        large = [ratio for workload, ratio in ratios.items() if workload in harness.LARGE_WORKLOADS]
        slowest = min(ratios, key=ratios.get)
        means = (harness.geometric_mean(r) if r else "" for r in (large, list(ratios.values())))
        harness.print_row(
            label, settings, *means, f"{harness.format_number(ratios[slowest])} ({slowest})"
        )
    print(f"\nThe daemon's peak memory was {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
