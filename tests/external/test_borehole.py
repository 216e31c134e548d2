"""The `umbridge` package's own server, and one model as a formula, simulator and client."""

import json
import re

import estimand
import numpy as np
import pytest
from borehole import INPUTS, compute_flow
from daemon_fixture import wait_until
from simulator_helpers import (
    create_client,
    post_json,
    run_umbridge_server,
    start_daemon,
)

NAMES = ["rw", "r", "Tu", "Hu", "Tl", "Hl", "L", "Kw"]
DECLARATIONS = [f"{name} ~ {distribution}" for name, distribution in zip(NAMES, INPUTS)]
FORMULA = "2*pi*Tu*(Hu - Hl) / (log(r/rw) * (1 + 2*L*Tu / (log(r/rw) * rw^2 * Kw) + Tu/Tl))"
CONCURRENCY = 4


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    log = tmp_path_factory.mktemp("umbridge") / "calls"
    with run_umbridge_server(CONCURRENCY, log) as url:
        yield url, log


@pytest.mark.parametrize(
    "design",
    [{"method": "antithetic", "budget": 1024}, {"method": "rqmc", "points": 256, "replicates": 4}],
    ids=["pairs", "nets"],
)
def test_all_evaluators_agree_across_a_daemon_kill(private_daemon, server, design):
    url, log = server
    log.write_text("")
    design = design | {"seed": 2027}
    client = start_daemon(
        private_daemon,
        f"borehole={url}/borehole",
        f"borehole.concurrency={CONCURRENCY}",
        'borehole.config={"seconds": 0.002}',
    )
    formula = client.run(design, model=[*DECLARATIONS, FORMULA])

    simulator_job = client.submit(design, model=[*DECLARATIONS, f"borehole([{', '.join(NAMES)}])"])
    wait_until(lambda: simulator_job.refresh().document["progress"]["evaluations_done"] >= 200)
    private_daemon.kill()
    assert len(log.read_text().splitlines()) < 1024
    private_daemon.start()
    simulator_job.wait(120)
    calls = log.read_text().splitlines()
    assert len(set(calls)) == 1024 and len(calls) <= 1024 + CONCURRENCY

    batch_sizes = []

    def compute_flow_with_restart(x):
        batch_sizes.append(len(x))
        if len(batch_sizes) == 4:
            private_daemon.kill()
            private_daemon.start()
        return compute_flow(x)

    client_job = client.estimate(compute_flow_with_restart, INPUTS, batch_size=100, **design)
    assert sum(batch_sizes) == 1024

    for job in (simulator_job, client_job):
        np.testing.assert_allclose(job.units(), formula.units(), rtol=1e-13)
        assert job.output().estimate == pytest.approx(formula.output().estimate, rel=1e-14)
        assert job.output().mcse == pytest.approx(formula.output().mcse, rel=1e-9)
        assert job.result["attempts"] == 0


def test_the_manual_compares_two_designs(root, private_daemon, server):
    manual = (root / "docs/simulators.md").read_text()
    spec = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1]) | {"points": 1}
    job = start_daemon(private_daemon, f"borehole={server[0]}/borehole").run(spec)
    (point,) = private_daemon.request_json("GET", f"/v1/jobs/{job.id}/points?unit=3")["inputs"]
    designs = [[point["rw"], 2231, 89335, point["Hu"], 89.55, 760, L, 10950] for L in (1200, 1400)]
    short, long = compute_flow(np.array(designs))
    assert job.units()[3, 0] == pytest.approx(short - long, rel=1e-12)


def test_vector_calls_and_failures_of_the_python_server(private_daemon, server):
    start_daemon(private_daemon, f"fallible={server[0]}/fallible", f"missing={server[0]}/missing")
    spec = {"method": "iid", "budget": 8, "seed": 1, "outputs": ["y"]}
    declaration = "x[2] ~ normal(0, 1); "
    simulator_job = create_client(private_daemon).run(
        spec, model=declaration + "y = fallible(0, x)"
    )
    formula = create_client(private_daemon).run(
        spec, model=declaration + "y = [x[0] + x[1], x[0] - x[1], x[0] * x[1]]"
    )
    assert simulator_job.result["digest"] == formula.result["digest"]
    for mode, message in {1: "500", 2: "finite", 3: "finite", 4: "InvalidOutput"}.items():
        with pytest.raises(estimand.JobFailed, match=message):
            create_client(private_daemon).run(spec, model=declaration + f"y = fallible({mode}, x)")
    status, problem = post_json(
        private_daemon, "/v1/jobs", spec | {"model": declaration + "y = missing(x)"}
    )
    assert status == 503 and "ModelNotFound" in problem["detail"]


def test_discrete_inputs_are_not_truncated_by_a_numpy_model(private_daemon, server):
    client = start_daemon(private_daemon, f"halve={server[0]}/halve")
    spec = {"method": "iid", "budget": 32, "seed": 1}
    simulator_job = client.run(spec, model="k ~ binomial(9, 0.5); halve(k)")
    formula = client.run(spec, model="k ~ binomial(9, 0.5); k / 2")
    assert np.array_equal(simulator_job.units(), formula.units())
