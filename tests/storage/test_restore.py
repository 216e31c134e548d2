"""Restoring a backup, and the tokens that stay valid afterwards."""

import concurrent.futures
import fcntl
import os
import shutil
import subprocess

import pytest
from daemon_fixture import wait_until
from storage_support import SMALL_SPEC, flip_bit, get_job_path, make_large_spec, run_command


def is_token_valid(daemon, token):
    status = daemon.send_request("GET", "/v1/whoami", token=token).status
    assert status in (200, 401)
    return status == 200


class Scenario:
    """A killed daemon. Since its backup, it has run another job and revoked a token."""

    def __init__(self, daemon, backup_path):
        self.daemon, self.backup_path = daemon.start(), backup_path
        self.active_token, self.revoked_token = map(daemon.create_token, ["maria", "departed"])
        self.admin_token = daemon.token
        self.job = daemon.run_job(make_large_spec(1000, keep="units"))
        self.csv = self.read_csv()
        run_command(daemon, "backup", backup_path)
        self.later_job = daemon.run_job(SMALL_SPEC)
        run_command(daemon, "token", "revoke", "departed")
        daemon.kill()

    def read_csv(self):
        return self.daemon.send_request("GET", get_job_path(self.job) + "/units?format=csv").body

    def restore(self, *options):
        """Restores the backup, starts the daemon, checks its jobs, and returns the message."""
        process = run_command(self.daemon, "restore", self.backup_path, *options)
        assert self.daemon.start().request_json("GET", "/v1/jobs")["jobs"] == [self.job]
        assert self.read_csv() == self.csv
        return process.stderr

    def check_tokens(self):
        tokens = self.admin_token, self.active_token, self.revoked_token
        return [is_token_valid(self.daemon, token) for token in tokens]


@pytest.fixture
def scenario(private_daemon, tmp_path):
    return Scenario(private_daemon, tmp_path / "backup.db")


@pytest.mark.parametrize("lost_file", [None, "estimand.db", "token-history"])
@pytest.mark.parametrize("options", [[], ["--keep-tokens"]])
def test_a_restore_revives_no_revoked_token(scenario, lost_file, options):
    if lost_file:
        (scenario.daemon.data_directory / lost_file).write_bytes(b"\xa5" * 10000)
    scenario.restore(*options)
    assert scenario.check_tokens() == [True, True, False]


def test_a_restore_keeps_the_replaced_database(scenario):
    scenario.restore()
    scenario.daemon.stop()
    (archive,) = scenario.daemon.data_directory.glob("replaced-*")
    daemon = scenario.daemon.start(data_directory=archive)
    assert daemon.request_json("GET", get_job_path(scenario.later_job)) == scenario.later_job


@pytest.mark.parametrize("has_started", [False, True])
def test_another_directory_keeps_tokens_only_on_request(scenario, tmp_path, has_started):
    scenario.daemon.data_directory = tmp_path / "new"
    if has_started:
        scenario.daemon.start().stop()
    assert "admin, departed, maria" in scenario.restore()
    assert scenario.check_tokens() == [False, False, False]
    scenario.daemon.stop()
    scenario.restore("--keep-tokens")
    assert scenario.check_tokens() == [True, True, True]


def test_copying_a_backup_by_hand_revives_no_revoked_token(scenario):
    directory = scenario.daemon.data_directory
    (directory / "estimand.db-wal").unlink()
    shutil.copyfile(scenario.backup_path, directory / "estimand.db")
    scenario.daemon.start()
    assert scenario.check_tokens() == [True, True, False]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: flip_bit(path, b"k * u"), "checksum mismatch in the protocol"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "is corrupt"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("index,status\n" * 100), "not a database"),
        (lambda path: path.unlink(), "No such file"),
    ],
    ids=["flipped_bit", "truncated", "empty", "other_file", "missing"],
)
def test_an_invalid_backup_replaces_nothing(scenario, damage, message):
    damage(scenario.backup_path)
    daemon = scenario.daemon
    file_names = sorted(os.listdir(daemon.data_directory))
    process = run_command(daemon, "restore", scenario.backup_path, status=1)
    assert message in " ".join(process.stderr.split())
    assert sorted(os.listdir(daemon.data_directory)) == file_names
    daemon.start().request_json("GET", get_job_path(scenario.later_job))


def test_a_restore_needs_a_stopped_daemon(scenario):
    process = run_command(scenario.daemon.start(), "restore", scenario.backup_path, status=1)
    assert "Stop it" in " ".join(process.stderr.split())


def test_a_backup_of_the_first_release_is_restored(private_daemon, root, tmp_path):
    backup_path = shutil.copy(root / "tests/fixtures/0.1.0/estimand.db", tmp_path / "backup.db")
    run_command(private_daemon, "restore", backup_path)
    assert private_daemon.start().request_json("GET", "/v1/jobs/1mbth35rrnweb")["state"] == "done"


@pytest.mark.parametrize("replacement", ["none", "invalid", "other_admin"])
def test_replacing_the_admin_token_revokes_the_old_one(private_daemon, replacement):
    daemon = private_daemon.start()
    old_token, other_token = daemon.token, daemon.create_token("operator", "admin")
    daemon.stop()
    token_path = daemon.data_directory / "admin.token"
    token_path.unlink()
    if replacement != "none":
        token_path.write_text(other_token if replacement == "other_admin" else "secret")
    daemon.start()
    validity = [is_token_valid(daemon, token) for token in (old_token, other_token, daemon.token)]
    assert validity == [False, True, True]


def test_commits_of_other_processes_and_checkpoints_exclude_each_other(private_daemon):
    """The test takes the checkpoint lock in the role of each side."""
    daemon = private_daemon.start()
    database_path = daemon.data_directory / "estimand.db"
    lock_fd = os.open(daemon.data_directory, os.O_RDONLY)
    fcntl.flock(lock_fd, fcntl.LOCK_EX)
    initial_size = database_path.stat().st_size
    command = [daemon.program, "token", "create", "maria", "--data", daemon.data_directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert daemon.run_job(SMALL_SPEC | {"budget": 3e6})["state"] == "done"
            assert database_path.stat().st_size == initial_size
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            assert daemon.query_scalar("SELECT count(*) FROM tokens") == 1
        finally:
            os.close(lock_fd)
        assert is_token_valid(daemon, process.stdout.read().strip())
    daemon.run_job(SMALL_SPEC)
    wait_until(lambda: database_path.stat().st_size > 24e6)


def test_commands_work_while_the_daemon_checkpoints(private_daemon, tmp_path):
    daemon = private_daemon.start()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        job = pool.submit(daemon.run_job, SMALL_SPEC | {"budget": 8e6})
        tokens = list(pool.map(daemon.create_token, [f"user{i}" for i in range(20)]))
        run_command(daemon, "backup", tmp_path / "backup.db")
        assert job.result()["state"] == "done"
    daemon.kill()
    daemon.start()
    assert all(is_token_valid(daemon, token) for token in tokens)
    assert daemon.query_scalar("PRAGMA integrity_check") == "ok"
