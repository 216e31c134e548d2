"""Sweeps from the command line and from Python."""

import csv
import io
import json

import estimand
import numpy as np
import pandas as pd
import pytest
from dataset_support import run_program

# The members of a pair average to a / 2 + b, up to rounding.
SPEC = {"model": "u ~ uniform(0, 1); a * u + b", "method": "antithetic", "budget": 20}
ENDLESS = {"method": "iid", "budget": 10**12, "keep": "summaries", "params": {"b": 0}}


@pytest.fixture
def client(daemon):
    return estimand.Client(daemon.url, daemon.token)


def run_sweep_command(daemon, *arguments, spec=SPEC, status=0):
    stdin = json.dumps(spec).encode()
    return run_program(daemon, "sweep", "-", *arguments, stdin=stdin, status=status)


def test_a_grid_as_text_json_and_csv(daemon):
    sweep = json.loads(run_sweep_command(daemon, "-g", "a=2,4", "-g", "b=[0, 0.5]", "--json")[0])
    expected = pytest.approx([1, 1.5, 2, 2.5])
    assert [row["outputs"][0]["estimate"] for row in sweep["rows"]] == expected
    table = csv.DictReader(
        io.StringIO(run_program(daemon, "sweep", "show", sweep["id"], "--csv")[0])
    )
    assert [float(row["value"]) for row in table] == expected
    lines = run_program(daemon, "sweep", "show", sweep["id"])[0].splitlines()
    assert "done: 4 of 4 points" in lines[0]
    assert lines[-1].split()[:3] == ["4", "0.5", "value"]
    assert float(lines[-1].split()[3]) == pytest.approx(2.5)
    assert sweep["id"] in run_program(daemon, "sweep", "list")[0]
    assert len(run_program(daemon, "jobs", "--sweep", sweep["id"], "--ids")[0].split()) == 4


def test_rows_from_a_spreadsheet(daemon, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text('"";"a";"b"\r\n"1";2;0,5\r\n"2";4;1\r\n')
    sweep = json.loads(run_sweep_command(daemon, "--rows", path, "--json")[0])
    assert [row["params"] for row in sweep["rows"]] == [{"a": 2, "b": 0.5}, {"a": 4, "b": 1}]
    path.write_text("a,b\n1,2\n3,\n")
    assert "row 3" in run_sweep_command(daemon, "--rows", path, status=3)[1]


def test_exit_statuses(daemon):
    request = {"spec": SPEC | {"model": "z ~ normal(0, a); z"}, "grid": {"a": [1, -1]}}
    assert "sd must not be negative" in run_sweep_command(daemon, spec=request, status=1)[0]
    assert "does not use" in run_sweep_command(daemon, "-g", "c=1", status=3)[1]
    assert "--grid" in run_sweep_command(daemon, "-g", "a=1;2", status=3)[1]
    sweep_id = run_sweep_command(daemon, "-g", "a=1,2", "-d", spec=SPEC | ENDLESS)[0].strip()
    assert "2 cancelled" in run_program(daemon, "sweep", "cancel", sweep_id)[0]
    run_program(daemon, "sweep", "show", sweep_id, "--wait", status=1)
    run_program(daemon, "sweep", "delete", sweep_id, "--purge")
    assert daemon.request_json("GET", "/v1/sweeps/" + sweep_id)["purged"]
    run_program(daemon, "sweep", "cancel", status=2)


def test_a_dataframe_has_the_bits_of_the_results(client):
    grid = {"a": np.linspace(0.1, 1, 7), "b": range(2)}
    sweep = client.submit_sweep(SPEC, grid=grid, method="iid", budget=100)
    table, rows = sweep.to_dataframe(), list(sweep.iterate_rows())
    assert table["a"].tolist() == np.repeat(grid["a"], 2).tolist()
    assert table["job"].tolist() == [row["job"] for row in rows]
    assert table["value"].tolist() == [row["outputs"][0]["estimate"] for row in rows]
    intervals = table[["value.low", "value.high"]].to_numpy().tolist()
    assert intervals == [row["outputs"][0]["interval"] for row in rows]
    assert client.list_sweeps()[0].document == client.get_sweep(sweep.id).document == sweep.document


def test_rows_from_a_dataframe(client):
    rows = pd.DataFrame({"a": [2, 4], "b": [0.5, 1.0]}, index=["low", "high"])
    assert client.run_sweep(SPEC, rows=rows).to_dataframe()["value"].tolist() == pytest.approx(
        [1.5, 3]
    )
    with pytest.raises(ValueError, match="'b' has nan at the index high"):
        client.submit_sweep(SPEC, rows=rows.assign(b=[0, np.nan]))


def test_waiting_reports_a_sweep_with_no_result(client):
    with pytest.raises(estimand.JobFailed, match="log"):
        client.run_sweep(SPEC, model="u ~ uniform(0, 1); log(u - a)", grid={"a": [2]})
    sweep = client.submit_sweep(SPEC | ENDLESS, grid={"a": [1]})
    with pytest.raises(TimeoutError, match=f"Sweep {sweep.id}"):
        sweep.wait(timeout=0.01)
    with pytest.raises(estimand.JobFailed, match="cancelled"):
        sweep.cancel().wait()
    assert sweep.to_dataframe()["state"].tolist() == ["cancelled"]
