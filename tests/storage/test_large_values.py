"""Large values are stored once, charged to their owners, and freed by a purge."""

import contextlib
import hashlib
import json
import shutil
import sqlite3

import pytest
from daemon_fixture import wait_until
from storage_support import (
    SMALL_SPEC,
    assert_problem,
    get_disk_bytes,
    get_job_path,
    make_large_spec,
)

VALUE_COUNT = 20000


def get_json_size(value):
    return len(json.dumps(value, separators=(",", ":")))


def get_stored_bytes(daemon, owner="admin"):
    return daemon.query_scalar(f"SELECT stored_bytes FROM owners WHERE name = '{owner}'")


def get_database_bytes(daemon):
    """An empty database has a page for each table and index of the schema."""
    return daemon.query_scalar(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    )


def assert_protocol_matches_hash(daemon, job):
    text = daemon.send_request("GET", get_job_path(job) + "/protocol").body
    assert "sha256:" + hashlib.sha256(text).hexdigest() == job["protocol_hash"]
    assert json.loads(text) == job["protocol"]


def purge_job(daemon, job):
    return daemon.request_json("DELETE", get_job_path(job) + "?purge=true")


def test_jobs_that_differ_in_one_param_share_the_others(private_daemon):
    daemon = private_daemon.start()
    spec = make_large_spec(VALUE_COUNT)
    empty_bytes, params_size = get_database_bytes(daemon), get_json_size(spec["params"]["w"])
    for k in range(25):
        spec["params"]["k"] = k
        job = daemon.run_job(spec)
        assert job["protocol"]["params"] == spec["params"]
    assert_protocol_matches_hash(daemon, job)
    assert get_stored_bytes(daemon) == pytest.approx(params_size, rel=0.001)
    daemon.stop()
    assert get_disk_bytes(daemon) < empty_bytes + params_size + 100_000


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "# " + 'a "long" comment, \\ {[' * 10000 + "\nu ~ uniform(0, 1); k * u"},
        {"params": {f"p{i}": i / 7 for i in range(10000)} | {"w": [1, 2]}},
        {"draws": [(i + 0.5) / 9973 for i in range(9973)], "budget": 9973, "keep": "units"},
    ],
    ids=["model", "scalar_params", "draws"],
)
def test_any_large_part_of_a_spec_is_stored_once(private_daemon, fields):
    daemon = private_daemon.start()
    spec = make_large_spec(2, **fields)
    for k in range(8):
        spec["params"]["k"] = k
        job = daemon.run_job(spec)
        assert_protocol_matches_hash(daemon, job)
    stored_size = daemon.query_scalar(
        "SELECT sum(length(text)) + (SELECT sum(length(bytes)) FROM blobs) FROM protocols"
    )
    assert stored_size < 2 * get_json_size(spec)
    purge_job(daemon, job)


@pytest.mark.parametrize(
    "fields", [{"method": "pilot"}, {"method": "auto", "target": {"relative": 0.01}}]
)
def test_a_pilot_stores_its_params_once_and_a_purge_erases_every_copy(private_daemon, fields):
    daemon = private_daemon.start()
    spec = make_large_spec(VALUE_COUNT, budget=50000, **fields)
    del spec["keep"]
    spec["model"] = spec["model"].replace("u ~", "confidential ~").replace("* u", "* confidential")
    job = daemon.run_job(spec)
    pilot = job["result"].get("pilot")
    copies = [job["protocol"], job["request_protocol"] or job["protocol"]]
    copies += [pilot["recommended"], *(c["spec"] for c in pilot["candidates"])] if pilot else []
    assert all(copy["params"] == spec["params"] for copy in copies)
    assert daemon.query_scalar("SELECT count(*) FROM blobs") == 1
    assert daemon.query_scalar("SELECT length(result) FROM endings") < 30000

    purged = purge_job(daemon, job)
    assert '"w"' not in json.dumps(purged) and "uniform" not in json.dumps(purged)
    assert purged["result"]["digest"] == job["result"]["digest"]
    assert get_stored_bytes(daemon) == 0
    first_value = repr(spec["params"]["w"][0]).encode()

    def is_erased():
        data = b"".join(path.read_bytes() for path in daemon.data_directory.iterdir())
        return b"confidential ~" not in data and first_value not in data

    wait_until(is_erased)


def test_a_purged_job_keeps_its_hashes_and_result(daemon):
    job = daemon.run_job(SMALL_SPEC | {"params": {"a": 1}})
    path = get_job_path(job)
    assert_problem(daemon.send_request("DELETE", path + "?purge=yes"), 400, "bad_request")
    other_token = daemon.create_token("other")
    response = daemon.send_request("DELETE", path + "?purge=true", token=other_token)
    assert_problem(response, 403, "forbidden")
    assert daemon.request_json("DELETE", path + "?purge=false") == job | {"units_deleted": True}

    erased_protocol = job["protocol"] | {"model": None, "params": None}
    expected = job | {"units_deleted": True, "purged": True, "protocol": erased_protocol}
    assert purge_job(daemon, job) == expected
    assert purge_job(daemon, job) == expected
    assert daemon.request_json("GET", "/v1/jobs?limit=1")["jobs"] == [expected]
    for method, suffix in [("GET", "/protocol"), ("GET", "/points?unit=0"), ("POST", "/replay")]:
        assert_problem(daemon.send_request(method, path + suffix), 410, "job_purged")
    assert daemon.send_request("GET", path + "/units").status == 410


def test_a_purge_keeps_an_error_and_cancels_a_running_job(daemon):
    failed = daemon.run_job(SMALL_SPEC | {"model": "x ~ normal(0, 1); log(x)"})
    assert failed["state"] == "failed"
    assert purge_job(daemon, failed)["error"] == failed["error"]
    running = daemon.request_json("POST", "/v1/jobs", make_large_spec(1000, budget=1e13))
    purged = purge_job(daemon, running)
    assert (purged["state"], purged["protocol"]["params"]) == ("cancelled", None)


def test_each_owner_is_charged_once_until_their_last_job_is_purged(private_daemon):
    daemon = private_daemon.start()
    token = daemon.create_token("maria")
    spec = make_large_spec(VALUE_COUNT)
    first, second = daemon.run_job(spec), daemon.run_job(spec)
    third = daemon.request_json("POST", "/v1/jobs?wait=60", spec, token=token)
    size = daemon.query_scalar("SELECT sum(length(bytes)) FROM blobs")
    for job, expected in [(first, (size, size)), (second, (0, size))]:
        purge_job(daemon, job)
        assert (get_stored_bytes(daemon), get_stored_bytes(daemon, "maria")) == expected
        assert_protocol_matches_hash(daemon, third)
    purge_job(daemon, third)
    assert get_stored_bytes(daemon, "maria") == 0
    assert daemon.query_scalar("SELECT count(*) FROM blobs") == 0


def test_params_count_toward_the_quota_and_a_purge_returns_the_disk_space(private_daemon):
    daemon = private_daemon.start(settings="[quotas]\ndisk_bytes = 2MB")
    empty_bytes = get_database_bytes(daemon)
    jobs = [daemon.run_job(make_large_spec(VALUE_COUNT, seed)) for seed in range(5)]
    new_spec = make_large_spec(VALUE_COUNT, seed=5)
    for _ in range(2):
        assert_problem(daemon.send_request("POST", "/v1/jobs", new_spec), 429, "quota_exceeded")
        daemon.stop()
        daemon.start()
    jobs.append(daemon.run_job(make_large_spec(VALUE_COUNT, seed=0)))  # it needs no more space
    for job in jobs:
        purge_job(daemon, job)
    wait_until(lambda: get_disk_bytes(daemon) < empty_bytes + 100_000)
    assert daemon.run_job(new_spec)["state"] == "done"


def test_an_upgrade_shares_the_params_of_existing_jobs(private_daemon, root):
    """The released database is given large params, as its release would have stored them."""
    fixture = root / "tests/fixtures/0.1.0"
    record = json.loads((fixture / "record.json").read_text())
    database_path = private_daemon.data_directory / "estimand.db"
    database_path.parent.mkdir()
    shutil.copyfile(fixture / "estimand.db", database_path)
    values = json.dumps(make_large_spec(VALUE_COUNT)["params"]["w"])
    with contextlib.closing(sqlite3.connect(database_path)) as database, database:
        (trigger,) = database.execute(
            "SELECT sql FROM sqlite_schema WHERE name = 'protocols_no_update'"
        ).fetchone()
        database.execute("DROP TRIGGER protocols_no_update")
        database.execute(
            "UPDATE protocols SET text = json_set(text, '$.params.zz', json(?))", [values]
        )
        database.execute(trigger)
        texts = {text.encode() for (text,) in database.execute("SELECT text FROM protocols")}
    initial_size = database_path.stat().st_size

    daemon = private_daemon.start()
    wait_until(lambda: get_disk_bytes(daemon) < initial_size / 4)
    assert daemon.query_scalar("SELECT count(*) FROM blobs WHERE length(bytes) > 100000") == 1
    assert get_stored_bytes(daemon, "analyst") > get_json_size(json.loads(values))
    for path in record["replayable"]:
        assert daemon.send_request("GET", path + "/protocol").body in texts
    path = record["interrupted"]["job"] + "?wait=10"
    result = wait_until(lambda: daemon.request_json("GET", path)["result"], timeout_seconds=400)
    estimate = result["outputs"][0]["estimate"]
    assert estimate == pytest.approx(record["interrupted"]["mean"], abs=1e-8)
