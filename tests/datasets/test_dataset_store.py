"""Datasets on the daemon: params, quotas, deletion, large uploads, damage and backups."""

import http.client
import json
import math
import struct

import pytest
from daemon_fixture import wait_until
from dataset_support import (
    CLIENT_SPEC,
    compute_dataset_id,
    format_csv,
    get_stored_bytes,
    upload_csv,
)
from storage_support import assert_problem, run_command

NAMES = ["a", "b", "c"]
ROWS = [(i, i / 8, 7 - i % 5) for i in range(150_000)]  # three parts of an upload
LARGE_CSV = format_csv(NAMES, ROWS)
SMALL_CSV = b"who,x,y,gap\np,1,10,1\nq,2,20,\nr,4,40,3\n"


def make_spec(model, **params):
    return {"model": model, "params": params, "method": "iid", "budget": 100, "seed": 1}


def make_param(dataset, key):
    return {"dataset": dataset["id"], "column" if isinstance(key, str) else "columns": key}


def start_upload(daemon, content_length):
    connection = http.client.HTTPConnection(daemon.address, timeout=90)
    connection.putrequest("POST", "/v1/datasets")
    connection.putheader("Authorization", f"Bearer {daemon.token}")
    connection.putheader("Content-Length", content_length)
    connection.endheaders()
    return connection


def count_chunks(daemon):
    return daemon.query_scalar("SELECT count(*) FROM dataset_chunks")


def test_columns_give_the_bits_of_inline_params(daemon):
    dataset = upload_csv(daemon, SMALL_CSV)
    model = "u ~ uniform(0, 1); u * sum(x) + m[2, 0] - m[1, 1]"
    inline = daemon.run_job(make_spec(model, x=[1, 2, 4], m=[[10, 1], [20, 2], [40, 4]]))
    params = {"m": make_param(dataset, ["y", "x"]), "x": make_param(dataset, "x")}
    job = daemon.run_job(make_spec(model, **params))
    assert job["protocol"]["params"] == params
    assert (job["result"], job["problem_hash"]) == (inline["result"], inline["problem_hash"])


def test_a_large_upload_is_exact_and_its_job_is_small(daemon):
    dataset = upload_csv(daemon, LARGE_CSV)
    assert dataset["id"] == compute_dataset_id(NAMES, ROWS)
    spec = make_spec(
        "u ~ uniform(0, 1); i = floor(u * len(a)); y = sum(a) + m[149999, 1]; z = m[i, 0]",
        a=make_param(dataset, "a"),
        m=make_param(dataset, ["c", "b"]),
    )
    spec |= {"method": "auto", "budget": 50000, "outputs": ["y", "z"], "keep": "summaries"}
    job = daemon.run_job(spec | {"target": {"absolute": 0.1}})
    y, z = job["result"]["outputs"]
    assert y["estimate"] == pytest.approx(149999 * 150000 / 2 + 149999 / 8, rel=1e-14)
    assert abs(z["estimate"] - 5) <= 5 * z["mcse"] + 1e-9
    assert len(json.dumps(job)) < 10000
    assert daemon.request_json("GET", f"/v1/jobs/{job['id']}/units?limit=1")["units"]
    exported = daemon.send_request("GET", f"/v1/datasets/{dataset['id']}?format=csv").body
    assert [tuple(map(float, line.split(b","))) for line in exported.split()[1:]] == ROWS


@pytest.mark.parametrize(
    ("reference", "field", "expected"),
    [
        ({"column": "gap"}, "params.x.column", ["row 3", "'gap'", "empty"]),
        ({"columns": ["x", "who"]}, "params.x.columns", ["row 2", "'who'", '"p"']),
        ({"column": "gaps"}, "params.x.column", ["no column 'gaps'", "'gap'"]),
        ({"column": "x", "dataset": "0" * 64}, "params.x.dataset", ["There is no dataset"]),
        ({"column": "x", "dataset": "../x"}, "params.x.dataset", ["64 hexadecimal"]),
        ({"column": "x", "columns": ["y"]}, "params.x", ["either"]),
        ({}, "params.x", ["either"]),
    ],
)
def test_an_invalid_reference_is_rejected(daemon, reference, field, expected):
    spec = make_spec("sum(x)", x={"dataset": upload_csv(daemon, SMALL_CSV)["id"]} | reference)
    for path in ("/v1/jobs", "/v1/validate"):
        response = daemon.send_request("POST", path, spec)
        detail = assert_problem(response, 422, "invalid_value")
        assert response.json["field"] == field
        assert [part for part in expected if part not in detail] == []


def test_exported_names_stay_text_and_keep_the_id(daemon):
    dataset = upload_csv(daemon, b'=1+1,"a,""b",<i>\n1,x,3\n')
    assert dataset["columns"] == ["=1+1", 'a,"b', "<i>"]
    exported = daemon.send_request("GET", f"/v1/datasets/{dataset['id']}?format=csv").body
    assert exported == b'\'=1+1,"a,""b",<i>\n1,NaN,3\n'
    assert upload_csv(daemon, exported)["id"] == dataset["id"]


def test_each_owner_is_charged_once_until_deletion(private_daemon):
    daemon = private_daemon.start()
    ada, bob = daemon.create_token("ada"), daemon.create_token("bob")
    reader = daemon.create_token("viewer", "reader")
    assert_problem(
        daemon.send_request("POST", "/v1/datasets", b"x\n1\n", token=reader), 403, "forbidden"
    )
    for _ in range(2):
        path = "/v1/datasets/" + upload_csv(daemon, SMALL_CSV, token=ada)["id"]
    assert_problem(daemon.send_request("DELETE", path, token=bob), 403, "forbidden")
    assert upload_csv(daemon, SMALL_CSV, token=bob)["owners"] == ["ada", "bob"]
    assert (get_stored_bytes(daemon, "ada"), get_stored_bytes(daemon, "bob")) == (96, 96)
    other = upload_csv(daemon, b"x\n1\n", token=ada)

    first_page = daemon.request_json("GET", "/v1/datasets?limit=1", token=reader)
    second_page = daemon.request_json("GET", "/v1/datasets?cursor=" + first_page["next"])
    assert first_page["datasets"] == [other]
    assert second_page == daemon.request_json("GET", "/v1/datasets?owner=bob")
    assert second_page == {"datasets": [daemon.request_json("GET", path)], "next": None}

    daemon.request_json("DELETE", path, token=ada)
    assert daemon.request_json("GET", path)["owners"] == ["bob"]
    daemon.request_json("DELETE", path)
    assert (get_stored_bytes(daemon, "ada"), get_stored_bytes(daemon, "bob")) == (8, 0)
    assert_problem(daemon.send_request("GET", path), 404, "not_found")
    wait_until(lambda: count_chunks(daemon) == 1)


def test_an_unfinished_job_keeps_its_dataset_across_a_crash(private_daemon):
    daemon = private_daemon.start()
    dataset = upload_csv(daemon, SMALL_CSV)
    path = "/v1/datasets/" + dataset["id"]
    spec = make_spec("u ~ uniform(0, 1); x", x=make_param(dataset, "x")) | CLIENT_SPEC
    job_path = "/v1/jobs/" + daemon.request_json("POST", "/v1/jobs", spec)["id"]
    daemon.kill()
    daemon.start()
    assert job_path[-13:] in assert_problem(daemon.send_request("DELETE", path), 409, "conflict")
    asked = wait_until(lambda: daemon.request_json("POST", job_path + "/ask", {})["evaluations"])
    assert asked[0]["input"] == [1, 2, 4]
    daemon.request_json("POST", job_path + "/cancel")
    daemon.request_json("DELETE", path)
    assert_problem(daemon.send_request("POST", job_path + "/replay"), 422, "invalid_value")
    upload_csv(daemon, SMALL_CSV)
    daemon.request_json("POST", job_path + "/replay")


def test_limits_and_errors_leave_nothing_stored(private_daemon):
    daemon = private_daemon.start(settings="[quotas]\ndisk_bytes = 3MB\n")
    connection = start_upload(daemon, 2**30 + 1)
    response = connection.getresponse()  # before any of the body is sent
    assert (response.status, b"dataset_bytes" in response.read()) == (413, True)
    connection.close()
    detail = assert_problem(
        daemon.send_request("POST", "/v1/datasets", LARGE_CSV), 429, "quota_exceeded"
    )
    assert "This dataset" in detail
    ragged = format_csv(NAMES, [*ROWS[:100_000], (1,), *ROWS[100_000:], *ROWS])
    detail = assert_problem(
        daemon.send_request("POST", "/v1/datasets", ragged), 422, "invalid_value"
    )
    assert "Row 100002" in detail
    wait_until(lambda: daemon.query_scalar("SELECT count(*) FROM datasets") == 0)
    assert (count_chunks(daemon), get_stored_bytes(daemon)) == (0, 0)
    upload_csv(daemon, format_csv(NAMES, ROWS[:120_000]))
    spec = make_spec("u ~ uniform(0, 1); u") | {"budget": 100_000}
    assert_problem(daemon.send_request("POST", "/v1/jobs", spec), 429, "quota_exceeded")


def test_binary_rows_give_the_dataset_of_their_text(daemon):
    header = b'a,"b",c\n'
    rows = [*ROWS, (-0.0, -math.inf, 5e-324)]
    body = header + b"".join(struct.pack("<3d", *row) for row in rows)
    dataset = upload_csv(daemon, body, f"header_bytes={len(header)}")
    assert dataset["id"] == compute_dataset_id(NAMES, [*ROWS, (-0.0, math.nan, 5e-324)])
    assert dataset == upload_csv(daemon, format_csv(NAMES, rows))


@pytest.mark.parametrize(
    ("body", "query", "cause"),
    [
        (b"a,b\n" + bytes(24), "header_bytes=4", "last row has 8 bytes"),
        (b"a,b\n", "header_bytes=4", "no data"),
        (b"a,b\n", "header_bytes=5", "no header"),
        (b"a\nb\n" + bytes(8), "header_bytes=4", "more than one row"),
        (b"a,b" + bytes(17), "header_bytes=4", "NUL"),
        (b"a,,b" + bytes(24), "header_bytes=4", "needs a name"),
        (b"a,a\n" + bytes(16), "header_bytes=4", "both named"),
        (b"a,b\n" + bytes(16), "header_bytes=4&last_row=2", "combined"),
    ],
)
def test_invalid_binary_rows_are_rejected(daemon, body, query, cause):
    response = daemon.send_request("POST", "/v1/datasets?" + query, body)
    assert response.status in (400, 422)
    assert cause in json.loads(response.body)["detail"]


@pytest.mark.parametrize("interruption", ["disconnect", "stop", "kill"])
def test_an_interrupted_upload_is_removed(private_daemon, interruption):
    daemon = private_daemon.start()
    connection = start_upload(daemon, 4 * len(LARGE_CSV))
    connection.send(LARGE_CSV + 2 * LARGE_CSV.partition(b"\n")[2])
    wait_until(lambda: count_chunks(daemon) > 0)
    assert daemon.request_json("GET", "/v1/datasets")["datasets"] == []
    if interruption != "disconnect":
        getattr(daemon, interruption)()
        daemon.start()
    connection.close()
    wait_until(lambda: daemon.query_scalar("SELECT count(*) FROM datasets") == 0)


def test_a_backup_has_the_dataset_and_damage_is_detected(private_daemon, tmp_path):
    daemon = private_daemon.start()
    dataset = upload_csv(daemon, SMALL_CSV)
    spec = make_spec("sum(x)", x=make_param(dataset, "y"))
    run_command(daemon, "backup", tmp_path / "good.db")
    daemon.stop()
    daemon.run_sql_script(
        "DROP TRIGGER dataset_chunks_no_update; UPDATE dataset_chunks SET bytes = zeroblob(24)"
    )
    assert dataset["id"] in run_command(daemon, "backup", tmp_path / "bad.db", status=1).stderr
    daemon.start()
    assert_problem(daemon.send_request("POST", "/v1/jobs", spec), 500, "data_corrupt")
    daemon.stop()
    run_command(daemon, "restore", tmp_path / "good.db")
    assert daemon.start().run_job(spec)["result"]["outputs"][0]["estimate"] == 70
