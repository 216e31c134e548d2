"""The daemon's requests to Slurm, and the validation of its settings."""

import json
import os
import subprocess

import pytest
from cluster_fixture import PAIRS
from daemon_fixture import wait_until


def test_settings_come_from_the_operator_and_nothing_from_a_spec(cluster, slurm):
    cluster.daemon.environment |= {"ESTIMAND_TOKEN": "a-secret", "SBATCH_PARTITION": "main"}
    cluster.set_task_script('env >"environment-$task"; wait_for_file release')
    options = "--comment='two message' --nice=5"
    cluster.start(partition="side", account="lab", time_limit_minutes=7, options=options)
    shell_syntax = "$(touch injected) marker"
    spec = PAIRS | {
        "name": shell_syntax,
        "tags": [shell_syntax],
        "model": f"#SBATCH -J {shell_syntax}\n{PAIRS['model']}",
    }
    job = cluster.submit_job(spec)
    count = cluster.wait_for_task_count()
    wait_until(lambda: len(cluster.list_starts()) == count)
    assert set(slurm.list_queue("%P|%a|%l|%C|%k|%y")) == {"side|lab|7:00|1|two message|5"}
    slurm_id = cluster.list_starts()[0].slurm_id
    script = slurm.run_command("scontrol", "write", "batch_script", slurm_id, "-")
    assert script.strip() == '#!/bin/sh\nexec "$@"'
    assert "marker" not in slurm.run_command("scontrol", "show", "job", slurm_id)
    assert {path.stat().st_mode & 0o077 for path in cluster.shared_directory.glob("*")} == {0}
    assert not any(
        cluster.daemon.token in path.read_text() for path in cluster.shared_directory.glob("*/*")
    )
    cluster.release_tasks()
    cluster.assert_matches_local(job, spec)
    task_environment = (cluster.directory / "environment-0").read_text()
    assert "SLURM_JOB_ID" in task_environment
    assert not any(
        word in task_environment for word in ("a-secret", cluster.daemon.token, "marker", "SBATCH_")
    )


def test_long_job_respects_max_array_size_and_queued_tasks(cluster):
    cluster.set_task_script('[ "$task" != 0 ] || wait_for_file release')
    cluster.start(queued_tasks=9)
    spec = PAIRS | {"budget": 300000}
    job = cluster.submit_job(spec)
    wait_until(lambda: len(list(cluster.shared_directory.glob("*/*.result"))) == 8)
    assert [array["tasks"] for array in cluster.list_arrays()] == [6, 3]
    cluster.release_tasks()
    cluster.assert_matches_local(job, spec)
    assert cluster.wait_for_task_count() > 12
    assert sorted(start.task for start in cluster.list_starts()) == [
        *range(cluster.wait_for_task_count())
    ]
    cluster.wait_for_cleanup()


def test_task_count_follows_the_cost_and_the_slot_count(cluster):
    # Two nodes of 8 CPUs can run 4 such tasks at once.
    cluster.start(
        task_bytes=None, options="--hold", time_limit_minutes=2, cpus_per_task=3, queued_tasks=5
    )
    assert cluster.wait_for_task_count(cluster.submit_job(PAIRS)) == 1
    for budget in (10**10, 10**12):
        spec = PAIRS | {"budget": budget, "keep": "summaries", "evaluator": "slurm"}
        core_seconds = cluster.daemon.request_json("POST", "/v1/validate", spec)["cost"][
            "core_seconds"
        ]
        tasks = cluster.wait_for_task_count(cluster.submit_job(spec))
        # Within a quarter of the time limit, and not tiny even in a slow sanitizer build.
        assert 0.1 < core_seconds / 3 / tasks <= 30
        assert tasks % 4 == 0 or tasks > 500  # rounding to chunks shortens the last round


def test_time_in_the_queue_is_no_failure(cluster, slurm):
    polls = cluster.directory / "polls"
    cluster.intercept_command("squeue", f'echo >>{polls}; exec $real "$@"')
    cluster.start(options="--hold", attempts=1)
    job = cluster.submit_job(PAIRS)
    cluster.wait_for_reason(job, "wait in Slurm's queue (reason: JobHeldUser)")
    # The daemon's only timeout is six polls for a result file, so wait for more than that.
    before = polls.stat().st_size
    wait_until(lambda: polls.stat().st_size > before + 10)
    for array in cluster.list_arrays():
        slurm.run_command("scontrol", "release", str(array["array"]))
    assert cluster.assert_matches_local(job, PAIRS)["waiting"] is None
    assert len(cluster.list_starts()) == cluster.wait_for_task_count()


def test_cancel_cancels_the_array_and_no_other_job(cluster, slurm):
    unrelated_job = slurm.run_command(
        "sbatch", "--parsable", "--hold", "-J", "estimand-x+0", "--wrap=true"
    ).strip()
    cluster.set_task_script("wait_for_file never")
    cluster.start(cpus_per_task=8)
    job = cluster.submit_job(PAIRS)
    wait_until(lambda: len(cluster.list_starts()) == 2)
    assert len(slurm.list_queue(states="pending")) > 1
    cluster.cancel_job(job)
    wait_until(lambda: slurm.list_queue() == [unrelated_job])
    slurm.run_command("scancel", unrelated_job)
    cluster.wait_for_cleanup()


def test_settings_that_slurm_rejects_fail_only_new_jobs(cluster):
    cluster.set_task_script('[ "$task" = 0 ] || wait_for_file release')
    cluster.start(queued_tasks=1)
    started_job = cluster.submit_job(PAIRS)
    wait_until(lambda: cluster.list_starts(1))
    cluster.daemon.stop()
    cluster.start(partition="nowhere")
    cluster.wait_for_reason(started_job, "Invalid partition")
    assert "Invalid partition" in cluster.wait_for_end(cluster.submit_job(PAIRS))["error"]["detail"]
    cluster.daemon.stop()
    cluster.start()
    cluster.release_tasks()
    cluster.assert_matches_local(started_job, PAIRS)
    cluster.wait_for_cleanup()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partiton": "main"}, "partition"),
        ({"cpus_per_task": 0}, "from 1 to"),
        ({"poll_seconds": "5 s"}, "from 0.1"),
        ({"program": "estimand"}, "absolute path"),
        ({"options": "--qos long"}, "as one argument"),
        ({"options": "--comment='open"}, "not closed"),
        ({"folder": "/tmp"}, "Other users can write"),
        ({"folder": "100%"}, "percent sign"),
    ],
)
def test_invalid_settings_prevent_startup(cluster, settings, message):
    run = subprocess.run(
        cluster.configure_daemon(**settings).build_command(),
        capture_output=True,
        text=True,
        cwd=cluster.directory,
    )
    assert run.returncode != 0 and message in run.stderr


def test_daemon_requires_slurm_commands_and_an_exclusive_directory(cluster):
    run = subprocess.run(
        cluster.configure_daemon().build_command(),
        capture_output=True,
        text=True,
        env={"PATH": "/nowhere"},
    )
    assert run.returncode != 0 and "sbatch is not on the PATH" in run.stderr
    cluster.start()
    second = [*cluster.configure_daemon().build_command(), "--data", cluster.directory / "other"]
    second += ["--listen", "127.0.0.1:0"]
    run = subprocess.run(second, capture_output=True, text=True)
    assert run.returncode != 0 and "already using the cluster directory" in run.stderr


def test_task_command_reports_invalid_input(cluster):
    cluster.start(options="--hold")
    cluster.submit_job(PAIRS)
    count = cluster.wait_for_task_count()
    manifest = next(cluster.shared_directory.glob("*/order.json"))

    def get_task_error(directory, index, **environment):
        command = [cluster.daemon.program, "task", directory, index]
        run = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
        assert run.returncode in (1, 2)
        return " ".join(run.stderr.split())

    assert "not a task index" in get_task_error(manifest.parent, "first")
    assert f"from 0 to {count - 1}" in get_task_error(
        manifest.parent, "1", SLURM_ARRAY_TASK_ID="999"
    )
    assert "SLURM_CPUS_ON_NODE" in get_task_error(manifest.parent, "0", SLURM_CPUS_ON_NODE="0")
    assert "No such file" in get_task_error(cluster.directory, "0")
    valid_manifest = json.loads(manifest.read_text())
    for change in ({"task_chunks": 0}, {"chunks": -1}, {"model": None}):
        manifest.write_text(json.dumps(valid_manifest | change))
        assert "is corrupt" in get_task_error(manifest.parent, "0")
    manifest.write_text(json.dumps(valid_manifest | {"chunks": 10**6}))
    assert "more chunks" in get_task_error(manifest.parent, "0")
    assert not list(manifest.parent.glob("*.result*"))
