"""Sweeps over HTTP: their points are ordinary jobs, and they are durable, fair and cancellable."""

import collections
import csv
import io
import itertools

import pytest
from daemon_fixture import wait_until
from dataset_support import CLIENT_SPEC, get_stored_bytes, upload_csv
from storage_support import assert_problem, run_command

LINE = {"model": "u ~ uniform(0, 1); a * u + b", "method": "iid", "budget": 64, "params": {"b": 0}}
ENDLESS = LINE | {"budget": 10**12, "keep": "summaries"}


def submit_sweep(daemon, spec, wait=60, options=None, **points):
    """Returns the sweep's path and its document."""
    body = {"spec": spec, **points}
    sweep = daemon.request_json("POST", f"/v1/sweeps?wait={wait}", body, **(options or {}))
    return "/v1/sweeps/" + sweep["id"], sweep


def read_rows(daemon, path, limit=1000):
    rows, offset = [], 0
    while offset is not None:
        page = daemon.request_json("GET", f"{path}/results?offset={offset}&limit={limit}")
        rows, offset = rows + page["rows"], page["next"]
    return rows


def read_table(daemon, path, query=""):
    response = daemon.send_request("GET", f"{path}/results?format=csv{query}")
    assert response.status == 200, response.body
    return list(csv.DictReader(io.StringIO(response.body.decode())))


def count_unfinished(daemon):
    return daemon.query_scalar("SELECT count(*) FROM unfinished")


def test_a_grid_runs_in_order_on_common_random_numbers(daemon):
    grid = {"b": [0, 10], "a": [1, 2, 4]}
    path, sweep = submit_sweep(daemon, LINE | {"name": "lines"}, grid=grid)
    assert (sweep["state"], sweep["name"], sweep["swept_params"]) == ("done", "lines", ["b", "a"])
    counts = {"points_done": 6, "points_failed": 0, "points_cancelled": 0, "points": 6}
    assert sweep["progress"] == counts
    rows = read_rows(daemon, path, limit=4)
    assert [tuple(row["params"].values()) for row in rows] == list(
        itertools.product(*grid.values())
    )
    mean = rows[0]["outputs"][0]["estimate"]
    for row in rows:
        expected = row["params"]["a"] * mean + row["params"]["b"]
        assert row["outputs"][0]["estimate"] == pytest.approx(expected, rel=1e-14)

    jobs = daemon.request_json("GET", f"/v1/jobs?sweep={sweep['id']}")["jobs"]
    events = daemon.request_json("GET", f"/v1/events?sweep={sweep['id']}")["events"]
    ids = sorted(row["job"] for row in rows)
    assert sorted(job["id"] for job in jobs) == sorted(event["job"] for event in events) == ids
    assert {(job["sweep"], job["protocol"]["seed"]) for job in jobs} == {
        (sweep["id"], sweep["seed"])
    }


@pytest.mark.parametrize(
    "fields",
    [
        {"method": "antithetic", "budget": 200},
        {"method": "rqmc", "points": 2**13, "replicates": 4},
        {"method": "auto", "budget": 50000, "target": {"relative": 0.01}},
    ],
)
def test_a_point_has_the_bits_of_the_same_spec_alone(daemon, fields):
    # Each param changes the compiled program: a loop bound, a power, and a distribution's table.
    model = "g ~ gamma(shape, rate=1); y = 0; for i in range(n) { y += g^p / (i + 1) }; y"
    spec = {"model": model, "seed": 7} | fields
    points = [{"n": 1, "p": 1, "shape": 1}, {"n": 3, "p": 2, "shape": 2.5}]
    path, _ = submit_sweep(daemon, spec, rows=points)
    for row, params in zip(read_rows(daemon, path), points, strict=True):
        job = daemon.request_json("GET", "/v1/jobs/" + row["job"])
        alone = daemon.run_job(spec | {"params": params})
        assert (job["protocol_hash"], job["result"]) == (alone["protocol_hash"], alone["result"])
        assert row["outputs"][0]["interval"] == alone["result"]["outputs"][0]["interval"]
    replay = daemon.request_json("POST", f"/v1/jobs/{row['job']}/replay?wait=60")
    assert (replay["replay"]["identical"], replay["sweep"]) == (True, None)


def test_the_csv_has_every_estimate_of_every_shape(daemon):
    spec = LINE | {"model": "u ~ uniform(0, 1); job = w * u + b", "outputs": ["job"]}
    rows = [{"w": 2, "b": 1}, {"w": [1, 3]}]
    path, _ = submit_sweep(daemon, spec | {"quantiles": [0.5]}, rows=rows)
    (first, second), table = read_rows(daemon, path), read_table(daemon, path)
    assert [(row["w"], row["b"], row["job"]) for row in table] == [
        ("2", "1", first["job"]),
        ("[1,3]", "0", second["job"]),
    ]
    output = second["outputs"][1]
    suffixes = ["", ".mcse", ".low", ".high", ".quantile(0.5)"]
    expected = [output["estimate"], output["mcse"], *output["interval"]]
    expected.append(output["quantiles"][0]["estimate"])
    assert [float(table[1]["job[1]" + suffix]) for suffix in suffixes] == expected
    assert float(table[0]["job.value"]) == first["outputs"][0]["estimate"]
    assert (table[0]["job[1]"], table[1]["job.value"]) == ("", "")
    assert read_table(daemon, path, "&offset=1&limit=5") == table[1:]


def test_a_failed_point_is_a_row_and_the_others_run(daemon):
    spec = LINE | {"model": "z ~ normal(0, a); log(z + b)"}
    path, sweep = submit_sweep(daemon, spec, rows=[{"a": 1, "b": 99}, {"a": -1}, {"a": 1}])
    assert (sweep["state"], sweep["progress"]["points_failed"]) == ("done", 2)
    done, rejected, failed = read_rows(daemon, path)
    assert (done["state"], done["error"]) == ("done", None)
    assert (rejected["state"], rejected["job"], rejected["error"]["code"]) == (
        "failed",
        None,
        "model_error",
    )
    assert (failed["outputs"], failed["error"]["code"]) == (None, "evaluation_failed")
    assert read_table(daemon, path)[1]["error"] == rejected["error"]["detail"]
    assert submit_sweep(daemon, spec, grid={"a": [1, 2]})[1]["state"] == "failed"


@pytest.mark.parametrize(
    ("body", "code", "field"),
    [
        ({"grid": {"a": [1], "c": [1]}}, "unknown_field", "grid.c"),
        ({"rows": [{"a": 1, "B": 1}]}, "unknown_field", "rows.B"),
        (
            {"spec": LINE | {"model": "def f(a) = a # a\nf(1)"}, "grid": {"a": [1]}},
            "unknown_field",
            "grid.a",
        ),
        ({"spec": LINE | {"model": "a +"}, "grid": {"a": [1]}}, "model_error", "spec.model"),
        ({"spec": LINE | {"budget": "x"}, "grid": {"a": [1]}}, "invalid_value", "spec.budget"),
        (
            {"spec": LINE | {"method": "pilot"}, "grid": {"a": [1]}},
            "inapplicable_field",
            "spec.method",
        ),
        ({"grid": {"a": [1, "2"]}}, "invalid_value", "grid.a[1]"),
        ({"grid": {"a": []}}, "invalid_value", "grid.a"),
        ({"grid": {"a": list(range(1001)), "b": list(range(100))}}, "limit_exceeded", "grid"),
        ({"rows": [{"a": 1}, {"b": 1}]}, "missing_field", "rows[1]"),
        ({"rows": [{"a": 1, "b": None}]}, "invalid_value", "rows[0].b"),
        ({"rows": [{}, {}]}, "invalid_value", "rows"),
        (
            {"rows": [{"a": 1}, {"a": {"dataset": "0" * 64, "column": "x"}}]},
            "invalid_value",
            "rows",
        ),
        ({"grid": {"a": [1]}, "rows": [{"a": 1}]}, "inapplicable_field", "rows"),
        ({}, "missing_field", "grid"),
    ],
)
def test_an_invalid_request_stores_nothing(daemon, body, code, field):
    sweeps = daemon.request_json("GET", "/v1/sweeps?limit=1")["sweeps"]
    response = daemon.send_request("POST", "/v1/sweeps", {"spec": LINE} | body)
    assert_problem(response, 422, code)
    assert response.json["field"] == field
    assert daemon.request_json("GET", "/v1/sweeps?limit=1")["sweeps"] == sweeps


def test_a_param_may_be_used_only_by_a_derived_value(daemon):
    spec = LINE | {"model": "u ~ uniform(0, 1); u", "derived": {"scaled": "a * value"}}
    path, _ = submit_sweep(daemon, spec, grid={"a": [1, 2]})
    first, second = (row["outputs"][1]["estimate"] for row in read_rows(daemon, path))
    assert second == 2 * first


def test_an_idempotency_key_gives_one_sweep(daemon):
    options = {"headers": {"Idempotency-Key": "surface"}}
    _, first = submit_sweep(daemon, LINE, options=options, grid={"a": [1, 2]})
    assert submit_sweep(daemon, LINE, options=options, grid={"a": [1, 2]})[1] == first
    response = daemon.send_request(
        "POST", "/v1/sweeps", {"spec": LINE, "grid": {"a": [3]}}, **options
    )
    assert first["id"] in assert_problem(response, 409, "idempotency_conflict")


def test_each_point_runs_once_across_crashes_and_stops(private_daemon):
    daemon = private_daemon.start(workers=2)
    # Both kinds of job: those that end in their first commit, and those that do not.
    spec = LINE | {"model": "u[n] ~ uniform(0, 1); a + sum(u)", "budget": 256, "keep": "summaries"}
    points = [{"a": i, "n": 4000 if i % 50 == 49 else 1} for i in range(1500)]
    path, _ = submit_sweep(daemon, spec, wait=0, rows=points)
    for count, interrupt in [(100, daemon.kill), (400, daemon.stop), (800, daemon.kill)]:
        wait_until(lambda: daemon.request_json("GET", path)["progress"]["points_done"] >= count)  # noqa: B023
        interrupt()
        daemon.start()
    assert daemon.request_json("GET", path + "?wait=60")["progress"]["points_done"] == 1500
    assert daemon.query_scalar("SELECT count(*) FROM jobs") == 1500
    offsets = collections.defaultdict(list)
    for row in read_rows(daemon, path):
        offsets[row["params"]["n"]].append(row["outputs"][0]["estimate"] - row["params"]["a"])
    assert all(max(values) - min(values) < 1e-9 for values in offsets.values())


def test_a_point_that_crashes_the_daemon_is_given_up(private_daemon):
    daemon = private_daemon.start(workers=1)
    path, _ = submit_sweep(daemon, ENDLESS, wait=0, grid={"a": list(range(9))})
    wait_until(lambda: count_unfinished(daemon) == 2)
    daemon.stop()
    daemon.run_sql_script("UPDATE sweeps SET recoveries = 3")
    daemon.start().request_json("POST", f"/v1/jobs/{read_rows(daemon, path)[0]['job']}/cancel")
    wait_until(lambda: read_rows(daemon, path)[2]["error"])
    assert read_rows(daemon, path)[2]["error"]["code"] == "crash_loop"
    daemon.request_json("POST", f"/v1/jobs/{read_rows(daemon, path)[1]['job']}/cancel")
    wait_until(lambda: read_rows(daemon, path)[3]["job"])


def test_the_largest_sweep_shares_the_daemon_and_is_cancelled_whole(private_daemon):
    daemon = private_daemon.start(workers=1, settings="[quotas]\njobs = 2\n")
    ada, bob = {"token": daemon.create_token("ada")}, {"token": daemon.create_token("bob")}
    grid = {"a": list(range(1000)), "b": list(range(100))}
    path, _ = submit_sweep(daemon, ENDLESS, wait=0, options=ada, grid=grid)
    wait_until(lambda: count_unfinished(daemon) == 2)
    for user in (ada, bob):
        spec = LINE | {"budget": 10**6, "params": {"a": 1, "b": 0}}
        assert daemon.request_json("POST", "/v1/jobs?wait=60", spec, **user)["state"] == "done"
    second_path, _ = submit_sweep(daemon, ENDLESS, wait=0, options=ada, grid=grid)
    response = daemon.send_request("POST", "/v1/sweeps", {"spec": LINE, "grid": grid}, **ada)
    assert_problem(response, 429, "queue_full")
    assert_problem(daemon.send_request("GET", path + "/results?format=csv"), 409, "job_not_ended")
    assert_problem(daemon.send_request("POST", path + "/cancel", **bob), 403, "forbidden")

    for cancelled_path in (path, second_path, path):
        sweep = daemon.request_json("POST", cancelled_path + "/cancel", **ada)
        assert (sweep["state"], sweep["progress"]["points_cancelled"]) == ("cancelled", 100_000)
    assert count_unfinished(daemon) == 0
    (last,) = daemon.request_json("GET", path + "/results?offset=99999")["rows"]
    assert (last["params"], last["state"], last["job"]) == ({"a": 999, "b": 99}, "cancelled", None)


def test_a_cancellation_survives_a_crash(private_daemon):
    daemon = private_daemon.start(workers=1)
    path, _ = submit_sweep(daemon, ENDLESS, wait=0, grid={"a": [1, 2, 3]})
    wait_until(lambda: count_unfinished(daemon) == 2)
    daemon.kill()
    daemon.run_sql_script("UPDATE sweeps SET cancelled_at = 1")
    assert daemon.start().request_json("GET", path + "?wait=60")["state"] == "cancelled"
    assert (count_unfinished(daemon), daemon.query_scalar("SELECT count(*) FROM jobs")) == (0, 2)


def test_a_sweep_waits_for_its_quota(private_daemon):
    daemon = private_daemon.start(settings="[quotas]\ndisk_bytes = 1MB\n")
    spec = LINE | {"model": "u ~ uniform(0, 1); y = u * a", "outputs": ["y"], "budget": 10000}
    response = daemon.send_request("POST", "/v1/sweeps", {"spec": spec, "grid": {"a": [1] * 20}})
    assert "This sweep" in assert_problem(response, 429, "quota_exceeded")
    dataset = upload_csv(daemon, b"x\n" + b"1\n" * 90_000)
    path, _ = submit_sweep(daemon, spec, wait=0, grid={"a": [1, [1, 2, 3, 4]]})
    assert "quota" in wait_until(lambda: daemon.request_json("GET", path)["waiting"])
    daemon.request_json("DELETE", "/v1/datasets/" + dataset["id"])
    assert daemon.request_json("GET", path + "?wait=60")["progress"]["points_done"] == 2


def test_a_sweep_keeps_the_datasets_of_points_that_have_not_started(private_daemon):
    daemon = private_daemon.start()
    dataset = upload_csv(daemon, b"x\n1\n2\n")
    spec = CLIENT_SPEC | {"model": "u ~ uniform(0, 1); [u * sum(a)]"}
    values = [1] * 40 + [{"dataset": dataset["id"], "column": "x"}]
    path, sweep = submit_sweep(daemon, spec, wait=0, grid={"a": values})
    response = daemon.send_request("DELETE", "/v1/datasets/" + dataset["id"])
    assert sweep["id"] in assert_problem(response, 409, "conflict")
    assert daemon.request_json("DELETE", path)["state"] == "cancelled"
    daemon.request_json("DELETE", "/v1/datasets/" + dataset["id"])


def test_deleting_keeps_the_table_and_purging_frees_everything(private_daemon, tmp_path):
    daemon = private_daemon.start()
    path, _ = submit_sweep(daemon, LINE, grid={"a": list(range(1, 601))})
    rows = read_rows(daemon, path)
    run_command(daemon, "backup", tmp_path / "good.db")
    assert daemon.request_json("DELETE", path)["units_deleted"]
    assert read_rows(daemon, path) == rows
    response = daemon.send_request("GET", f"/v1/jobs/{rows[-1]['job']}/units")
    assert_problem(response, 410, "units_deleted")
    for _ in range(2):
        assert daemon.request_json("DELETE", path + "?purge=true")["purged"]
    assert read_rows(daemon, path) == [row | {"params": None} for row in rows]
    assert read_table(daemon, path)[0]["a"] == ""
    assert get_stored_bytes(daemon) == 0
    wait_until(lambda: daemon.query_scalar("SELECT count(*) FROM units") == 0)

    daemon.stop()
    run_command(daemon, "restore", tmp_path / "good.db")
    assert read_rows(daemon.start(), path) == rows
    daemon.run_sql_script("""UPDATE sweep_values SET members = '"a":0' WHERE position = 5""")
    assert_problem(daemon.send_request("GET", path + "/results"), 500, "data_corrupt")
    assert "sweep" in run_command(daemon, "backup", tmp_path / "bad.db", status=1).stderr
