"""Damaged data is never served, and a damaged database is never used as if it were healthy."""

import contextlib
import shutil
import sqlite3
import struct

import pytest
from storage_support import (
    SMALL_SPEC,
    assert_problem,
    flip_bit,
    get_job_path,
    make_large_spec,
    read_startup_error,
    run_command,
)
from store_checksum import define_checksum_function

PAGE_BYTES = 8192


def get_database_path(daemon, suffix=""):
    return daemon.data_directory / f"estimand.db{suffix}"


def assert_unhealthy(daemon):
    assert "corrupt" in assert_problem(daemon.send_request("GET", "/healthz"), 503, "storage_error")
    assert_problem(daemon.send_request("POST", "/v1/jobs", SMALL_SPEC), 503, "storage_error")
    assert b"estimand_database_corrupt 1\n" in daemon.send_request("GET", "/metrics").body


def overwrite_page(daemon, page_number):
    with get_database_path(daemon).open("r+b") as file:
        file.seek((page_number - 1) * PAGE_BYTES)
        file.write(b"\xa5" * PAGE_BYTES)


def get_root_page(daemon, name):
    return daemon.query_scalar(f"SELECT rootpage FROM sqlite_schema WHERE name = '{name}'")


@pytest.mark.parametrize(
    ("contents", "route"),
    [
        ("units", "/units"),
        ("units", "/units?format=csv"),
        ("result", ""),
        ("protocol", "/protocol"),
        ("record", ""),
        ("model or params", ""),
    ],
)
def test_one_flipped_bit_is_an_error(private_daemon, tmp_path, contents, route):
    daemon = private_daemon.start()
    spec = make_large_spec(1000, keep="units", seed=7, tags=["first", "second"])
    job = daemon.run_job(spec)
    path = get_job_path(job)
    intact_job = daemon.run_job(SMALL_SPEC)
    unit = daemon.request_json("GET", path + "/units")["units"][50]
    patterns = {
        "units": struct.pack("<d", *unit["value"]),
        "result": job["result"]["digest"].encode(),
        "protocol": b"k * u",
        "record": b"first\0s",
        "model or params": repr(spec["params"]["w"][1]).encode(),
    }
    daemon.stop()
    flip_bit(get_database_path(daemon), patterns[contents])
    daemon.start()
    assert daemon.send_request("GET", "/healthz").status == 200

    finding = f"checksum mismatch in the {contents} of job {job['id']}"
    assert finding in assert_problem(daemon.send_request("GET", path + route), 500, "data_corrupt")
    assert_unhealthy(daemon)
    assert daemon.request_json("GET", get_job_path(intact_job)) == intact_job
    process = run_command(daemon, "backup", tmp_path / "backup.db", status=1)
    assert finding in " ".join(process.stderr.split())
    assert [path.name for path in tmp_path.glob("backup.db*")] == ["backup.db.corrupt"]
    daemon.stop()
    assert finding in daemon.read_log_events("corruption_detected")[0]["detail"]


def test_the_units_of_an_upgraded_database_have_checksums(private_daemon, root):
    private_daemon.data_directory.mkdir()
    shutil.copyfile(root / "tests/fixtures/0.1.0/estimand.db", get_database_path(private_daemon))
    daemon = private_daemon.start()
    path = "/v1/jobs/1mbth35rrnweb/units"
    unit = daemon.request_json("GET", path)["units"][0]
    daemon.kill()
    daemon.query_scalar("PRAGMA wal_checkpoint(TRUNCATE)")
    flip_bit(get_database_path(daemon), struct.pack("<d", *unit["members"][1]))
    assert_problem(daemon.start().send_request("GET", path), 500, "data_corrupt")


def test_a_damaged_external_value_is_not_used(private_daemon):
    daemon = private_daemon.start()
    spec = SMALL_SPEC | {"evaluator": "client", "outputs": ["y"], "budget": 3}
    path = get_job_path(daemon.request_json("POST", "/v1/jobs", spec))
    evaluations = daemon.request_json("POST", path + "/ask?wait=60", {"count": 3})["evaluations"]
    results = [{"id": evaluation["id"], "values": [1234.5678]} for evaluation in evaluations]
    daemon.request_json("POST", path + "/tell", {"results": results[:1]})
    daemon.stop()
    flip_bit(get_database_path(daemon), struct.pack("<d", 1234.5678))
    daemon.start().send_request("POST", path + "/tell", {"results": results[1:]})
    job = daemon.request_json("GET", path + "?wait=60")
    assert (job["state"], job["error"]["code"]) == ("failed", "data_corrupt")
    assert_unhealthy(daemon)


def test_deleting_damaged_units_makes_the_database_healthy_again(private_daemon, tmp_path):
    daemon = private_daemon.start()
    path = get_job_path(daemon.run_job(SMALL_SPEC))
    unit = daemon.request_json("GET", path + "/units")["units"][0]
    daemon.stop()
    flip_bit(get_database_path(daemon), struct.pack("<d", *unit["value"]))
    assert daemon.start().send_request("GET", path + "/units").status == 500
    daemon.request_json("DELETE", path)
    daemon.stop()
    replay = daemon.start().request_json("POST", path + "/replay?wait=60")
    assert replay["replay"]["identical"]
    run_command(daemon, "backup", tmp_path / "backup.db")


def test_purging_damaged_params_makes_the_database_healthy_again(private_daemon, tmp_path):
    daemon, spec = private_daemon.start(), make_large_spec(1000)
    path = get_job_path(daemon.run_job(spec))
    daemon.stop()
    flip_bit(get_database_path(daemon), repr(spec["params"]["w"][1]).encode())
    assert daemon.start().request_json("DELETE", path + "?purge=true")["purged"]
    assert daemon.run_job(spec)["protocol"]["params"] == spec["params"]
    run_command(daemon, "backup", tmp_path / "backup.db")


def test_checksums_agree_with_an_independent_implementation(daemon):
    daemon.run_job(make_large_spec(1000, keep="units"))
    columns = {
        "units": "job, first, bytes",
        "blobs": "hash, bytes",
        "jobs": "id, owner, created_at, protocol, problem_hash, seed, runs, replay_of, name, tags",
    }
    with contextlib.closing(sqlite3.connect(get_database_path(daemon))) as database:
        define_checksum_function(database)
        for table, names in columns.items():
            query = f"SELECT min(checksum = checksum({names})) FROM {table}"
            assert database.execute(query).fetchone() == (1,)


@pytest.mark.parametrize("copy_kind", ["backup", "older_file", "newer_file"])
def test_a_database_beside_the_log_of_another_does_not_start(private_daemon, tmp_path, copy_kind):
    daemon = private_daemon.start()
    database_path, wal_path = get_database_path(daemon), get_database_path(daemon, "-wal")
    daemon.run_job(SMALL_SPEC)
    if copy_kind == "backup":
        run_command(daemon, "backup", tmp_path / "copy.db")
    elif copy_kind == "older_file":
        daemon.stop()
        shutil.copyfile(database_path, tmp_path / "copy.db")
        daemon.start().run_job(SMALL_SPEC)
        daemon.stop()
        daemon.start()
    daemon.run_job(SMALL_SPEC)
    if copy_kind == "newer_file":
        old_log = wal_path.read_bytes()
        daemon.run_job(SMALL_SPEC)
        daemon.stop()
        wal_path.write_bytes(old_log)
    else:
        daemon.kill()
        shutil.copyfile(tmp_path / "copy.db", database_path)

    contents = database_path.read_bytes(), wal_path.read_bytes()
    assert "was written for a different database file" in read_startup_error(daemon)
    run_command(daemon, "token", "create", "maria", status=1)
    assert (database_path.read_bytes(), wal_path.read_bytes()) == contents
    wal_path.unlink()
    assert daemon.start().run_job(SMALL_SPEC)["state"] == "done"


def test_a_data_directory_that_was_copied_after_a_crash_starts(private_daemon, tmp_path):
    daemon = private_daemon.start()
    jobs = [daemon.run_job(SMALL_SPEC | {"budget": budget}) for budget in (3e6, 10)]
    daemon.kill()
    copy = shutil.copytree(daemon.data_directory, tmp_path / "copy")
    assert daemon.start(data_directory=copy).request_json("GET", "/v1/jobs")["jobs"][0] == jobs[1]


@pytest.mark.parametrize("damage", ["truncate", "remove", "recreate"])
def test_an_emptied_database_does_not_start(private_daemon, damage):
    daemon = private_daemon.start()
    daemon.run_job(SMALL_SPEC)
    database_path, wal_path = get_database_path(daemon), get_database_path(daemon, "-wal")
    if damage == "truncate":
        daemon.kill()
        database_path.write_bytes(b"")
    else:
        daemon.stop()
        database_path.unlink()
    if damage == "recreate":
        daemon.run_sql_script("VACUUM")
    assert "is missing or empty" in read_startup_error(daemon)
    assert (daemon.data_directory / "admin.token").read_text().strip() == daemon.token
    assert damage != "truncate" or wal_path.stat().st_size > 0


def test_a_small_database_with_a_damaged_page_does_not_start(private_daemon):
    daemon = private_daemon.start()
    daemon.run_job(SMALL_SPEC)
    daemon.stop()
    overwrite_page(daemon, get_root_page(daemon, "jobs_by_owner"))
    assert "is corrupt" in read_startup_error(daemon)


def test_a_large_database_is_checked_fully_only_after_damage_was_seen(private_daemon):
    daemon = private_daemon.start()
    daemon.run_job(SMALL_SPEC | {"budget": 5e6})
    daemon.stop()
    overwrite_page(daemon, get_root_page(daemon, "jobs_by_owner"))
    daemon.start()
    assert_problem(daemon.send_request("GET", "/v1/jobs?owner=admin"), 500, "data_corrupt")
    assert_unhealthy(daemon)
    daemon.stop()
    assert "is corrupt" in read_startup_error(daemon)
