"""Reuse of a deterministic simulator's values between jobs, counted at the server."""

import subprocess
import threading

import estimand
import pytest
from daemon_fixture import wait_until
from simulator_helpers import create_client, start_daemon

NETS = {"model": "u ~ uniform(0, 1); f(u)", "method": "rqmc", "points": 8, "seed": 1}
GRID = [(i + 0.5) / 8 for i in range(8)]
SAMPLES = {"model": "u ~ uniform(0, 1); f(u)", "method": "iid", "budget": 8, "draws": GRID}


def start_deterministic(daemon, mock, *settings):
    flags = [f"f.{setting}" for setting in ("deterministic=true", *settings)]
    return start_daemon(daemon, f"f={mock.url}/forward", *flags)


def get_stored_bytes(daemon, owner):
    return daemon.query_scalar(f"SELECT stored_bytes FROM owners WHERE name = '{owner}'")


def test_more_replicates_cost_only_the_new_nets(private_daemon, mock):
    client = start_deterministic(private_daemon, mock)
    first = client.run(NETS, replicates=16)
    assert (len(mock.inputs), first.document["reused_values"]) == (16 * 8, 0)
    second = client.run(NETS, replicates=20, quantiles=[0.5])
    assert (len(mock.inputs), second.document["reused_values"]) == (20 * 8, 16 * 8)
    formula = client.run(NETS, replicates=20, model="u ~ uniform(0, 1); u * u")
    assert second.units().tolist() == formula.units().tolist()
    assert client.run(NETS, replicates=16).result == first.result


def test_a_replay_calls_the_simulator_and_its_values_supersede_older_ones(private_daemon, mock):
    client = start_deterministic(private_daemon, mock)
    job = client.run(SAMPLES)
    mock.model = lambda x: 2 * x
    replay = job.replay().wait()
    assert (len(mock.inputs), replay.document["reused_values"]) == (16, 0)
    assert replay.document["replay"]["identical"] is False
    assert client.run(SAMPLES).output().estimate == 1
    assert len(mock.inputs) == 16


@pytest.mark.parametrize(
    ("setting", "call_count"),
    [("concurrency=2", 8), ("version=2", 16), ('config={"a": 1}', 16), ("deterministic=false", 16)],
)
def test_only_the_same_deterministic_model_is_reused(private_daemon, mock, setting, call_count):
    start_deterministic(private_daemon, mock).run(SAMPLES)
    private_daemon.kill()
    job = start_deterministic(private_daemon, mock, setting).run(SAMPLES)
    assert (len(mock.inputs), job.document["reused_values"]) == (call_count, 16 - call_count)


def test_a_failed_job_keeps_the_runs_that_were_in_flight(private_daemon, mock):
    has_failed = threading.Event()

    def fail_one_while_others_run(x):
        if x == GRID[4]:
            wait_until(lambda: len(mock.inputs) >= 7)
            return 500, {"error": {"type": "Diverged", "message": "no convergence"}}
        if x > GRID[4]:
            has_failed.wait()
        return x

    mock.model = fail_one_while_others_run
    client = start_deterministic(private_daemon, mock, "concurrency=3")
    with pytest.raises(estimand.JobFailed):
        client.run(SAMPLES)
    has_failed.set()
    job = client.run(SAMPLES, on_failure={"value": 0})
    assert sorted(mock.inputs) == sorted([*GRID, GRID[4]])
    assert job.output().estimate == (sum(GRID) - GRID[4]) / 8


def test_equal_inputs_are_sent_once_within_a_job_and_between_concurrent_jobs(private_daemon, mock):
    is_submitted = threading.Event()
    mock.model = lambda x: is_submitted.wait() and x + 1
    client = start_deterministic(private_daemon, mock, "concurrency=4")
    spec = {"model": "u ~ uniform(0, 1); k * f(floor(3 * u))", "method": "iid", "budget": 300}
    jobs = [client.submit(spec, params={"k": k}, seed=1) for k in (1, 2)]
    wait_until(lambda: len(mock.inputs) == 3)
    is_submitted.set()
    assert sum(job.wait().document["reused_values"] for job in jobs) == 597
    assert sorted(mock.inputs) == [0, 1, 2]
    expected = client.run(spec, model="u ~ uniform(0, 1); floor(3 * u) + 1", seed=1).units()
    assert jobs[1].units().tolist() == (2 * expected).tolist()


def test_a_call_that_waited_for_a_failing_one_is_sent_itself(private_daemon, mock):
    mock.model = lambda x: x or (500, {})
    client = start_deterministic(private_daemon, mock, "concurrency=4")
    job = client.run(SAMPLES, model="u ~ uniform(0, 1); f(floor(2 * u))", on_failure={"value": 3})
    assert job.output().estimate == 2
    assert sorted(mock.inputs) == [0, 0, 0, 0, 1]


def test_reuse_needs_no_free_slot(private_daemon, mock):
    client = start_deterministic(private_daemon, mock, "timeout_seconds=600")
    client.run(SAMPLES)
    mock.model = mock.hang
    client.submit(NETS)
    wait_until(lambda: len(mock.inputs) == 9)
    assert client.run(SAMPLES).document["reused_values"] == 8


def test_each_owner_is_charged_for_a_copy_that_outlives_the_original(private_daemon, mock):
    admin = start_deterministic(private_daemon, mock)
    maria = create_client(private_daemon, private_daemon.create_token("maria"))
    original, copy = admin.run(SAMPLES), maria.run(SAMPLES)
    stored_bytes = get_stored_bytes(private_daemon, "admin")
    assert get_stored_bytes(private_daemon, "maria") == stored_bytes > 8 * (8 + 64 + 48)
    original.purge()
    assert get_stored_bytes(private_daemon, "admin") == 0
    assert get_stored_bytes(private_daemon, "maria") == stored_bytes
    third = admin.run(SAMPLES)
    assert len(mock.inputs) == 8
    assert [job.delete().document["reused_values"] for job in (copy, third)] == [8, 8]
    assert get_stored_bytes(private_daemon, "maria") == 0
    assert admin.run(SAMPLES).document["reused_values"] == 0
    assert len(mock.inputs) == 16


def test_values_survive_a_backup_and_corrupt_ones_are_not_reused(private_daemon, mock, tmp_path):
    def run_command(*arguments):
        data_option = ["--data", private_daemon.data_directory]
        subprocess.run([private_daemon.program, *arguments, *data_option], check=True)

    original = start_deterministic(private_daemon, mock).run(SAMPLES)
    run_command("backup", tmp_path / "backup.db")
    original.purge()
    private_daemon.stop()
    run_command("restore", tmp_path / "backup.db")
    private_daemon.run_sql_script(
        "DROP TRIGGER answers_no_update; UPDATE answers SET results = zeroblob(8) WHERE first = 3"
    )
    job = start_deterministic(private_daemon, mock).run(SAMPLES)
    assert mock.inputs[8:] == [GRID[3]]
    assert job.result == original.result


def test_cancelling_a_job_does_not_waste_the_call_that_another_waits_for(private_daemon, mock):
    is_cancelled = threading.Event()
    mock.model = lambda x: (x != GRID[0] or is_cancelled.wait()) and x
    client = start_deterministic(private_daemon, mock, "concurrency=2")
    first = client.submit(SAMPLES)
    wait_until(lambda: first.refresh().document["progress"]["evaluations_done"] == 7)
    second = client.submit(SAMPLES, model="u ~ uniform(0, 1); f(u) + f(2)")
    wait_until(lambda: second.refresh().document["reused_values"] == 14)
    first.cancel()
    is_cancelled.set()
    assert second.wait().output().estimate == 2.5
    assert sorted(mock.inputs) == [*GRID, 2]
