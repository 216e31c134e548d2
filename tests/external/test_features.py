"""Each method and option has the same result with a simulator, a client and a formula."""

import contextlib

import numpy as np
import pytest
from daemon_fixture import DaemonFixture
from mock_simulator import MockSimulator
from simulator_helpers import (
    create_client,
    post_json,
)

INPUTS = "u ~ uniform(0, 1); w ~ normal(0, 1)\n"
NETS = {"method": "rqmc", "points": 32, "replicates": 8}
FEATURES = {
    "pilot": {"method": "pilot", "budget": 320},
    "auto": {"method": "auto", "budget": 1280, "target": {"absolute": 0.05, "outputs": ["y"]}},
    "auto with no budget for a pilot": {
        "method": "auto",
        "budget": 64,
        "target": {"relative": 1e-6},
    },
    "stated control": NETS
    | {"controls": [{"output": "y", "control": "u", "mean": 0.5, "coefficient": 1}]},
    "fitted control": {
        "method": "antithetic",
        "budget": 200,
        "controls": [{"output": "z", "control": "y", "mean": 1 / 3}],
    },
    "derived": NETS | {"derived": {"ratio": "z / y"}},
    "quantiles": {"method": "iid", "budget": 300, "quantiles": [0.5, 0.8]},
    "sensitivity": NETS | {"points": 8, "sensitivity": True},
    "long nets": NETS | {"points": 256, "replicates": 2, "design": "lattice", "tent": True},
}


@pytest.fixture(scope="module")
def mock():
    with contextlib.closing(MockSimulator().start()) as mock:
        yield mock


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, mock):
    options = [f"--simulator=sim={mock.url}", "--simulator=sim.concurrency=8"]
    with DaemonFixture(tmp_path_factory.mktemp("data"), options, workers=2) as daemon:
        yield daemon


# A formula's intervals for these also rest on the search, which cannot run on external values.
SEARCHED_INTERVALS = {"derived": "/outputs/2/interval", "sensitivity": "total_interval"}


def flatten_document(document, path=""):
    """Yields (path, value) pairs, except for the members that depend on the evaluator."""
    if isinstance(document, (dict, list)):
        for key, item in document.items() if isinstance(document, dict) else enumerate(document):
            if key not in ("digest", "model", "evaluator", "message", "reason", "search"):
                yield from flatten_document(item, f"{path}/{key}")
    else:
        yield path, document


@pytest.mark.parametrize("evaluator_kind", ["simulator", "client"])
@pytest.mark.parametrize("feature", FEATURES)
def test_result_matches_a_formula_and_replays(daemon, mock, feature, evaluator_kind):
    spec = FEATURES[feature] | {"seed": 11, "outputs": ["y", "z"]}
    simulator_model = INPUTS + "y = sim(u); z = y * exp(w / 4)"
    rows = []

    def evaluate_model(x):
        rows.extend(x)
        return x[:, 0] ** 2, x[:, 0] ** 2 * np.exp(x[:, 1] / 4)

    def finish_job(job):
        return (
            job.wait(60)
            if evaluator_kind == "simulator"
            else job.evaluate(evaluate_model, batch_size=200)
        )

    mock.requests.clear()
    overrides = {"model": simulator_model}
    if evaluator_kind == "client":
        overrides = {"model": INPUTS + "[u, w]", "evaluator": "client"}
    job = finish_job(create_client(daemon).submit(spec | overrides))
    assert len(rows or mock.inputs) == job.document["progress"]["evaluations_done"]

    formula = create_client(daemon).run(spec, model="def sim(x) = x * x\n" + simulator_model)
    actual, expected = (
        {
            path: leaf
            for path, leaf in flatten_document(result)
            if feature not in SEARCHED_INTERVALS or SEARCHED_INTERVALS[feature] not in path
        }
        for result in (job.result, formula.result)
    )
    assert actual == {
        path: pytest.approx(leaf, rel=1e-7) if isinstance(leaf, float) else leaf
        for path, leaf in expected.items()
    }
    assert job.result["search"]["status"] == "impossible"
    np.testing.assert_allclose(job.units(), formula.units(), rtol=1e-10)

    replay = finish_job(job.replay())
    assert replay.document["replay"]["identical"] is True
    assert np.array_equal(replay.units(), job.units())
    if feature == "pilot":
        assert finish_job(create_client(daemon).submit(job.result["pilot"]["recommended"])).outputs


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"evaluator": "client"}, "cannot call the simulator"),
        ({"evaluator": "slurm"}, "calls a simulator"),
        ({"keep": "summaries"}, "is for formulas"),
        ({"keep": "summaries", "evaluator": "client", "model": INPUTS + "[u]"}, "is for formulas"),
        ({"evaluator": "client", "model": INPUTS + "y = u"}, "vector"),
        ({"derived": {"again": "sim(value)"}}, "'sim'"),
    ],
)
def test_unsupported_combinations_are_rejected(daemon, changes, message):
    status, problem = post_json(daemon, "/v1/jobs", NETS | {"model": INPUTS + "sim(u)"} | changes)
    assert status == 422 and message in problem["detail"], problem


def test_reading_a_job_makes_no_call(daemon, mock):
    spec = {"model": INPUTS + "y = sim(u); y + w", "method": "antithetic", "budget": 8}
    job = create_client(daemon).run(spec)
    mock.requests.clear()
    unit_inputs = daemon.request_json("GET", f"/v1/jobs/{job.id}/points?unit=2")["inputs"]
    expected = [[point["u"] ** 2 + point["w"]] for point in unit_inputs]
    np.testing.assert_allclose(job.units(members=True)[2], expected, rtol=1e-14)
    assert create_client(daemon).validate(spec, at=[0.5, 0.5])["variables"]["y"] is None
    assert mock.requests == []


def test_an_input_that_is_not_finite_fails_without_being_sent(daemon, mock):
    spec = {"method": "antithetic", "budget": 20, "on_failure": {"value": 0}}
    mock.requests.clear()
    simulator_job = create_client(daemon).run(spec, model=INPUTS + "sim(sqrt(w))")
    client_job = create_client(daemon).submit(spec, model=INPUTS + "[sqrt(w)]", evaluator="client")
    batch = client_job.ask(20)
    assert client_job.tell(batch, batch.inputs[:, 0] ** 2) == 0
    assert len(mock.inputs) == len(batch.ids) == 10
    assert simulator_job.result["failed_units"] == client_job.wait(60).result["failed_units"] == 10
