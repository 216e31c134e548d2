"""What gradients, expected shortfalls and second-order indices cost, beside the means alone.

One core. The first table is through HTTP. The second times each feature through each interface, at
two sizes; the command line's time includes starting a process, and needs no daemon.
"""

import json
import subprocess
import sys

import harness

sys.path.insert(0, str(harness.ROOT / "src" / "python"))

import estimand

HESTON_PARAMS = {"s": 100, "k": 100, "v": 0.2, "r": 0.03, "q": 0.01, "T": 1}
HESTON_PARAMS |= {"kappa": 2, "theta": 0.04, "xi": 0.3, "rho": -0.7}
HESTON = """x = 0; w = v^2; dt = T / 64
for i in range(64) {
  z[2] ~ normal(0, 1); p = max(w, 0); sd = sqrt(p * dt)
  x += (r - q - p / 2) * dt + sd * (rho * z[0] + sqrt(1 - rho^2) * z[1])
  w += kappa * (theta - p) * dt + xi * sd * z[0]
}
"""
BASKET_PARAMS = {"s": [100] * 5, "v": [0.2, 0.25, 0.3, 0.2, 0.15]}
BASKET = (
    "z[5] ~ normal(0, 1); m ~ normal(0, 1); b = mean(s * exp(v * (0.6 * m + 0.8 * z - v / 2)))\n"
)
PATH_PARAMS = {"s": 100, "b": 90, "v": [0.2] * 8}
PATH = """price = s; total = 0; alive = 1
for i in range(64) {
  z ~ normal(0, 1 / 8); sigma = v[floor(i / 8)]
  price *= exp(sigma * z - sigma^2 / 128); total += price; alive *= price > b
}
"""

# Each has ten elements of params, and the points of a net.
OPTIONS = {
    "basket call": (BASKET + "max(b - 100, 0)", BASKET_PARAMS, 2**16),
    "Asian call": (PATH + "max(total / 64 - b, 0)", PATH_PARAMS, 2**13),
    "Heston call": (HESTON + "exp(-r * T) * max(s * exp(x) - k, 0)", HESTON_PARAMS, 2**12),
    "basket digital": (BASKET + "b > 100", BASKET_PARAMS, 2**16),
    "Heston digital": (HESTON + "exp(-r * T) * (s * exp(x) > k)", HESTON_PARAMS, 2**12),
    "barrier call": (PATH + "alive * max(price - 100, 0)", PATH_PARAMS, 2**13),
}

FEATURE_SPEC = {"model": BASKET + "max(b - 100, 0)", "params": BASKET_PARAMS}
FEATURE_SPEC |= {"method": "rqmc", "points": 1024}
FEATURES = {
    "the mean alone": {},
    "ten derivatives": {"gradient": list(BASKET_PARAMS)},
    "expected shortfall": {"expected_shortfall": [0.99]},
    "a group, and pairs": {"sensitivity": {"groups": {"own": ["z"]}, "order": 2}},
}


def print_gradient_costs(client):
    harness.print_header("option", "evaluations", "price, ms", "with ten Greeks, ms", "ratio")
    for name, (model, params, points) in OPTIONS.items():
        spec = {"model": model, "params": params, "method": "rqmc", "points": points}
        estimators = {
            "price": client.make_estimator(spec),
            "greeks": client.make_estimator(spec | {"gradient": list(params)}),
        }
        times, results = harness.time_interleaved(estimators, rounds=3)
        harness.check_agreement(name, results["price"], results["greeks"])
        price, greeks = times["price"], times["greeks"]
        harness.print_row(name, 16 * points, 1e3 * price, 1e3 * greeks, greeks / price)


def make_interfaces(client, spec):
    python_client = estimand.Client(client.daemon.url, client.daemon.token)

    def run_command(seed):
        text = json.dumps(spec | {"seed": seed}).encode()
        return subprocess.check_output([harness.PROGRAM, "run", "-", "--json"], input=text)

    return {
        "HTTP": client.make_estimator(spec),
        "command line": run_command,
        "Python": lambda seed: python_client.run(spec, seed=seed),
    }


def print_interface_times(client):
    harness.print_header("request", "points", "HTTP, ms", "command line, ms", "Python, ms")
    for name, fields in FEATURES.items():
        for replicates in (16, 160):
            spec = FEATURE_SPEC | fields | {"replicates": replicates}
            times, _ = harness.time_interleaved(make_interfaces(client, spec), rounds=3)
            cells = [1e3 * seconds for seconds in times.values()]
            harness.print_row(name, harness.count_evaluations(spec), *cells)


def main():
    with harness.start_daemon() as client:
        print_gradient_costs(client)
        print_interface_times(client)


if __name__ == "__main__":
    main()
