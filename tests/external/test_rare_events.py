"""`auto` fits a mixture to a rare event of a simulator or a client, in rounds of evaluations."""

import contextlib
import math

import numpy as np
import pytest
from daemon_fixture import DaemonFixture
from mock_simulator import MockSimulator
from simulator_helpers import create_client

AUTO = {"method": "auto", "target": {"relative": 0.05}, "budget": 100000, "seed": 4}


def compute_normal_tail(z):
    return math.erfc(z / math.sqrt(2)) / 2


def assert_meets_target(job, expected):
    output = job.result["outputs"][0]
    assert output["estimate"] == pytest.approx(expected, abs=4 * output["mcse"])
    half_width = (output["interval"][1] - output["interval"][0]) / 2
    assert half_width <= 1.3 * job.document["protocol"]["target"]["relative"] * expected
    assert [step["kind"] for step in job.document["protocol"]["transform"]["steps"]] == ["mixture"]


def count_evaluations(job):
    return job.result["evaluations"] + job.document["protocol"]["frozen"]["pilot_evaluations"]


@pytest.fixture(scope="module")
def mock():
    # It fails beyond 7, which only the transform reaches.
    with contextlib.closing(MockSimulator(lambda x: x * x if x < 7 else (500, {})).start()) as mock:
        yield mock


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, mock):
    options = [f"--simulator=sim={mock.url}", "--simulator=sim.concurrency=4"]
    with DaemonFixture(tmp_path_factory.mktemp("data"), options, workers=2) as daemon:
        yield daemon


def test_a_simulators_margin_leads_to_both_modes(daemon, mock):
    spec = AUTO | {"model": "z[2] ~ normal(0, 1); sim(sum(z) / sqrt(2)) > 4.5^2", "budget": 12000}
    job = create_client(daemon).submit(spec | {"target": {"relative": 0.15}}).wait(120)
    assert_meets_target(job, 2 * compute_normal_tail(4.5))
    assert len(mock.inputs) == count_evaluations(job) <= spec["budget"]
    assert max(mock.inputs) > 7


def evaluate_with_count(job, function):
    """Returns the finished job, and the number of rows that `function` was given."""
    row_counts = []

    def evaluate_rows(x):
        row_counts.append(len(x))
        return function(x)

    return job.evaluate(evaluate_rows, batch_size=4096), sum(row_counts)


def test_a_clients_other_output_is_its_margin(daemon):
    def evaluate_model(x):
        margin = 6 - x.sum(axis=1) / math.sqrt(12)
        return 1.0 * (margin < 0), margin

    spec = AUTO | {
        "model": "z[12] ~ normal(0, 1); z",
        "evaluator": "client",
        "outputs": ["failed", "margin"],
        "target": {"relative": 0.05, "outputs": ["failed"]},
    }
    job, row_count = evaluate_with_count(create_client(daemon).submit(spec), evaluate_model)
    assert_meets_target(job, compute_normal_tail(6))
    assert row_count == count_evaluations(job) < 40000
    replay, _ = evaluate_with_count(job.replay(), evaluate_model)
    assert replay.document["replay"]["identical"] is True


def test_an_indicator_alone_is_found_in_few_dimensions(daemon):
    spec = AUTO | {"model": "z[2] ~ normal(0, 1); z", "evaluator": "client"}
    job, _ = evaluate_with_count(
        create_client(daemon).submit(spec), lambda x: 1.0 * (x.max(axis=1) > 4.5)
    )
    assert_meets_target(job, 2 * compute_normal_tail(4.5))


def test_an_event_that_no_round_sees_gets_no_interval(daemon):
    spec = AUTO | {"model": "z[2] ~ normal(0, 1); z", "evaluator": "client", "budget": 8000}
    job, row_count = evaluate_with_count(
        create_client(daemon).submit(spec), lambda x: np.zeros(len(x))
    )
    assert job.result["outputs"][0]["interval"] is None
    assert "target_not_met" in [diagnostic["code"] for diagnostic in job.result["diagnostics"]]
    assert "transform" not in job.document["protocol"]
    assert row_count == count_evaluations(job) <= spec["budget"]
