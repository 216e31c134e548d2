"""The export of evaluations: of formulas, simulators and clients, and of unfinished runs."""

import csv
import io
import json
import math
import shutil
import subprocess

import estimand
import numpy as np
import pytest
import scipy.special
from daemon_fixture import ROOT, wait_until
from simulator_helpers import create_client, start_daemon

PLANE = {"model": "x[2] ~ normal(1, 2); u ~ uniform(0, 1); y = x[0] * x[1] + u", "seed": 1}
PLANE |= {"outputs": ["y", "u"]}
GRID = [(i + 0.5) / 8 for i in range(8)]
SAMPLES = {"method": "iid", "budget": 8, "draws": GRID}


@pytest.fixture
def client(daemon):
    return create_client(daemon)


def read_csv(daemon, job, query=""):
    reply = daemon.send_request("GET", f"/v1/jobs/{job.id}/evaluations?format=csv{query}")
    assert reply.status == 200, reply.body
    return list(csv.DictReader(io.StringIO(reply.body.decode())))


def get_column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])


@pytest.mark.parametrize(
    "method",
    [
        {"method": "iid", "budget": 1500},
        {"method": "antithetic", "budget": 1200, "keep": "summaries"},
        {"method": "rqmc", "points": 1024, "replicates": 3},
        {"method": "rqmc", "points": 9, "design": "faure", "replicates": 70},
        {"method": "auto", "budget": 30000, "target": {"absolute": 0.05}},
    ],
)
def test_each_row_satisfies_the_model_and_the_rows_give_the_units(daemon, client, method):
    job = client.run(PLANE | method)
    rows = read_csv(daemon, job)
    assert get_column(rows, "index").tolist() == list(range(job.result["evaluations"]))
    assert {row["status"] for row in rows} == {"ok"}
    x0, x1, u, y = (get_column(rows, name) for name in ("x[0]", "x[1]", "u", "y"))
    np.testing.assert_allclose(y, x0 * x1 + u, atol=1e-13)
    assert get_column(rows, "u.value").tolist() == u.tolist()
    units = get_column(rows, "unit").astype(int)
    means = np.bincount(units, y) / np.bincount(units)
    np.testing.assert_allclose(means, job.units()[:, 0], atol=1e-12)


def test_json_pages_and_the_dataframe_hold_the_csv(daemon, client):
    job = client.run(PLANE, method="antithetic", budget=10400)
    rows, frame = list(job.evaluations()), job.evaluations_dataframe()
    assert list(frame.columns) == ["unit", "member", "status", "x[0]", "x[1]", "u", "y", "u.value"]
    assert [(row["index"], row["unit"], row["member"]) for row in rows] == [
        (i, i // 2, i % 2) for i in range(10400)
    ]
    assert [row["inputs"]["x"] for row in rows] == frame[["x[0]", "x[1]"]].values.tolist()
    assert [row["outputs"]["y"] for row in rows] == frame["y"].tolist()
    assert frame["y"].tolist() == job.units(members=True)[:, :, 0].ravel().tolist()
    page = daemon.request_json("GET", f"/v1/jobs/{job.id}/evaluations?offset=1025&limit=2")
    assert page == {"evaluations": rows[1025:1027], "next": 1027}
    assert [row["index"] for row in read_csv(daemon, job, "&offset=10399&limit=5")] == ["10399"]
    assert read_csv(daemon, job, f"&offset={2**63}") == []


def test_a_sensitivity_row_takes_one_input_from_its_second_point(client):
    model = "a ~ uniform(0, 1); b ~ uniform(0, 1); a + 2 * b"
    job = client.run(model=model, method="iid", budget=8, sensitivity=True)
    rows = list(job.evaluations())
    assert [row["member"] for row in rows] == [0, 1, 2, 3] * 2
    first, second, with_a, with_b = (row["inputs"] for row in rows[4:])
    assert (with_a, with_b) == (first | {"a": second["a"]}, first | {"b": second["b"]})
    for row in rows:
        assert row["outputs"]["value"] == row["inputs"]["a"] + 2 * row["inputs"]["b"]


def test_a_weighted_run_gives_the_true_inputs_and_their_weights(client):
    shift = {"kind": "mixture", "weights": [1], "means": [[4]], "scales": [[1]]}
    spec = {"model": "z ~ normal(0, 1); z > 4", "method": "rqmc", "points": 256, "seed": 1}
    frame = client.run(spec, transform={"steps": [shift]}).evaluations_dataframe()
    assert frame["value"].tolist() == (frame["z"] > 4).tolist()
    assert frame["value"].mean() > 0.2
    estimate = (frame["weight"] * frame["value"]).mean()
    assert estimate == pytest.approx(scipy.special.ndtr(-4), rel=0.02)


def test_a_pilot_is_exported_on_request(client):
    job = client.run(PLANE, method="auto", budget=30000, target={"absolute": 0.05})
    frame = job.evaluations_dataframe(pilot=1)
    assert len(frame) == job.document["protocol"]["frozen"]["pilot_evaluations"]
    np.testing.assert_allclose(frame["y"], frame["x[0]"] * frame["x[1]"] + frame["u"], atol=1e-13)
    with pytest.raises(estimand.Refused, match="has no pilot 1"):
        next(client.run(PLANE, method="iid", budget=2).evaluations(pilot=1))


@pytest.mark.parametrize(
    "method", [{"method": "iid"}, {"method": "auto", "target": {"absolute": 1e-3}}]
)
def test_a_failed_formula_ends_with_the_evaluation_that_failed(client, method):
    job = client.submit(method, model="u ~ uniform(0, 1); log(u - 0.002)", budget=10**6, seed=1)
    error = job.refresh(60).document["error"]
    *earlier, last = job.evaluations()
    assert (last["status"], last["outputs"]) == ("failed", {"value": None})
    assert (last["inputs"], last["unit"]) == (error["inputs"], error["unit"])
    assert {row["status"] for row in earlier} == {"ok"}


def test_a_substituted_value_is_marked(client):
    job = client.run(SAMPLES, model="u ~ uniform(0, 1); log(u - 0.1)", on_failure={"value": 7})
    first, second, *_ = job.evaluations()
    assert (first["status"], first["outputs"]["value"]) == ("substituted", 7)
    assert second["outputs"]["value"] == pytest.approx(math.log(GRID[1] - 0.1))


def test_a_cancelled_formula_has_the_evaluations_that_it_counted(daemon, client):
    job = client.submit(PLANE, method="iid", budget=10**11, keep="summaries")
    with pytest.raises(estimand.Refused, match="has not ended"):
        next(job.evaluations())
    wait_until(lambda: job.refresh().document["progress"]["evaluations_done"])
    count = job.cancel().document["progress"]["evaluations_done"]
    assert [row["index"] for row in read_csv(daemon, job, f"&offset={count - 1}")] == [
        str(count - 1)
    ]
    for erase, code in ((job.delete, "units_deleted"), (job.purge, "job_purged")):
        erase()
        assert daemon.send_request("GET", f"/v1/jobs/{job.id}/evaluations").json["code"] == code


def test_a_cancelled_client_job_has_exactly_the_values_that_were_told(daemon, client):
    spec = {"model": "u ~ uniform(0, 1); [u, 2 * u]", "evaluator": "client", "outputs": ["y"]}
    job = client.submit(spec, method="iid", budget=1000, on_failure={"retries": 1, "value": -1})
    batch = job.ask(1000)
    inputs = dict(zip(batch.ids, batch.inputs.tolist(), strict=True))

    def tell(id, **outcome):
        daemon.request_json("POST", f"/v1/jobs/{job.id}/tell", {"results": [{"id": id, **outcome}]})

    for id in ("e3", "e500", "e501"):
        tell(id, error="first")
    assert sorted(job.ask(3).ids) == ["e3r1", "e500r1", "e501r1"]
    tell("e3r1", values=[3])
    tell("e500r1", error='=HYPERLINK("x"),\nsecond')
    tell("e999", values=[9])
    rows = list(job.cancel().evaluations())
    assert [(row["index"], row["status"], row["outputs"]["y"]) for row in rows] == [
        (3, "retried", 3),
        (500, "substituted", -1),
        (501, "incomplete", None),
        (999, "ok", 9),
    ]
    assert rows[3]["calls"] == [{"simulator": "client", "input": inputs["e999"], "output": [9]}]
    table = read_csv(daemon, job)
    assert get_column(table, "client.input[1]").tolist() == [
        inputs[f"e{row['index']}"][1] for row in rows
    ]
    assert table[1]["error"] == "'" + rows[1]["calls"][0]["error"]


def test_every_simulator_call_has_its_own_columns_and_none_is_repeated(private_daemon, mock):
    mock.model = lambda x: (500, {}) if x == GRID[5] else x * x
    client = start_daemon(private_daemon, f"f={mock.url}/forward")
    job = client.submit(SAMPLES, model="u ~ uniform(0, 1); f(f(u) + 1)")
    assert job.refresh(60).state == "failed"
    calls = {x: x * x for x in mock.inputs}
    frame = job.evaluations_dataframe()
    assert len(mock.inputs) == len(calls)
    assert list(frame.columns[2:]) == [
        *("u", "value", "f[0].input[0]", "f[0].output[0]", "f[1].input[0]", "f[1].output[0]"),
        "error",
    ]
    assert frame["status"].tolist()[:6] == ["ok"] * 5 + ["failed"]
    assert frame["f[0].input[0]"].tolist() == frame["u"].tolist() == GRID[: len(frame)]
    assert frame["f[1].output[0]"].tolist()[:5] == [(u * u + 1) ** 2 for u in GRID[:5]]
    assert "500" in frame["error"][5]


def test_only_the_multilevel_terms_that_call_a_simulator_have_calls_and_pay_for_them(
    private_daemon, mock
):
    client = start_daemon(private_daemon, f"f={mock.url}/forward", "f.concurrency=4")
    model = "u[6] ~ uniform(0, 1); coarse = prod(2 * u)^2; fine = coarse + f(u[0]) / 100"
    spec = {"model": model, "method": "multilevel", "levels": ["coarse", "fine"], "seed": 1}
    job = client.run(spec, costs=[1, 1000], budget=400, target={"absolute": 0.3})
    frame, pilot = job.evaluations_dataframe(), job.evaluations_dataframe(pilot=1)
    called = frame.dropna(subset="f.input[0]")
    assert 0 < len(called) < len(frame) / 5
    assert called["f.output[0]"].tolist() == (called["u[0]"] ** 2).tolist()
    assert sorted([*called["f.input[0]"], *pilot["f.input[0]"].dropna()]) == sorted(mock.inputs)
    call_bytes = 72 * (len(called) + len(pilot))
    stored_bytes = private_daemon.query_scalar("SELECT stored_bytes FROM owners")
    assert call_bytes <= stored_bytes <= call_bytes + 25 * job.result["units"]


def test_the_command_prints_the_values_that_a_released_store_holds(private_daemon):
    fixture = ROOT / "tests/fixtures/0.1.0"
    private_daemon.data_directory.mkdir(0o700)
    shutil.copyfile(fixture / "estimand.db", private_daemon.data_directory / "estimand.db")
    token = json.loads((fixture / "record.json").read_text())["tokens"]["admin"]
    (private_daemon.data_directory / "admin.token").write_text(token)
    jobs = list(start_daemon(private_daemon).jobs(state="done"))
    job = next(job for job in jobs if "twice" in job.document["protocol"]["model"])
    environment = {"ESTIMAND_URL": private_daemon.url, "ESTIMAND_TOKEN": token}
    command = [private_daemon.program, "show", job.id, "--evaluations"]
    text = subprocess.check_output(command, env=environment, text=True)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert (2 * get_column(rows, "u")).tolist() == job.units()[:, 0].tolist()
    assert get_column(rows, "twice.output[0]").tolist() == job.units()[:, 0].tolist()
    with pytest.raises(estimand.Refused, match="numerics version 1"):
        next(jobs[-1].evaluations())
