"""`multilevel` with simulators, and with a mix of a simulator and a formula."""

import math

import pytest
from simulator_helpers import start_daemon

SIZING = {"method": "multilevel", "target": {"absolute": 2e-4}, "budget": 200, "seed": 1}


def compute_taylor_polynomial(u):
    return 1 + u + u * u / 2 + u**3 / 5


@pytest.mark.parametrize(
    ("coarse", "cost"),
    [("cheap(u)", 0.05), ("1 + u + u^2 / 2 + u^3 / 5", 1e-6)],
    ids=["simulators", "mix"],
)
def test_each_term_calls_only_its_own_levels(private_daemon, create_mock, coarse, cost):
    cheap, exact = create_mock(compute_taylor_polynomial).start(), create_mock(math.exp).start()
    client = start_daemon(private_daemon, f"cheap={cheap.url}/m", f"exact={exact.url}/m")
    model = f"u ~ uniform(0, 1); coarse = {coarse}; fine = exact(u)"
    job = client.run(SIZING, model=model, levels=["coarse", "fine"], costs=[cost, 1])

    output, levels = job.output(), job.result["levels"]
    assert abs(output.estimate - (math.e - 1)) < 4.5 * output.mcse < 0.005
    assert levels[0]["evaluations"] > 2 * levels[1]["evaluations"]
    coarse_count = len(cheap.inputs) or job.refresh().document["progress"]["evaluations_done"]
    assert job.result["cost"] == pytest.approx(len(exact.inputs) + cost * coarse_count)
    assert job.result["cost"] <= SIZING["budget"]
    assert len(job.units()) == sum(term["replicates"] for term in job.document["protocol"]["terms"])
    assert job.replay().wait().document["replay"]["identical"]
