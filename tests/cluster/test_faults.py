"""A cluster fault changes no bit of the result, merges no chunk twice, and leaks no file."""

import json
import math
import os
import shutil
import signal

import pytest
from cluster_fixture import NETS, PAIRS
from daemon_fixture import wait_until


def wait_for_all_starts(cluster):
    count = cluster.wait_for_task_count()
    assert count >= 4
    wait_until(lambda: len(cluster.list_starts()) >= count)
    return count


def get_task_failures(cluster):
    return {
        event["task"]: event["detail"]
        for event in cluster.daemon.read_log_events("cluster_task_failed")
    }


def test_tasks_that_are_killed_cancelled_or_requeued_and_a_lost_node(cluster, slurm):
    cluster.set_task_script('[ "$attempt" -gt 1 ] || wait_for_file release')
    cluster.start(cpus_per_task=2)
    job = cluster.submit_job(NETS)
    wait_for_all_starts(cluster)
    lost = [start for start in cluster.list_starts() if start.node == "n2"]
    killed, cancelled, requeued, *others = (s for s in cluster.list_starts() if s.node == "n1")
    assert lost
    slurm.stop_daemon("n2", kill=True)
    slurm.mark_node_down("n2")
    slurm.run_command("scontrol", "requeue", requeued.slurm_id)
    slurm.run_command("scancel", cancelled.slurm_id)
    for start in (killed, *lost):
        os.kill(start.pid, signal.SIGKILL)
    wait_until(
        lambda: all(len(cluster.list_starts(s.task)) == 2 for s in (killed, cancelled, requeued))
    )
    cluster.release_tasks()
    cluster.assert_matches_local(job, NETS)
    # Slurm itself requeued the others, which does not count as a failure.
    assert set(get_task_failures(cluster)) == {killed.task, cancelled.task}
    assert "CANCELLED" in get_task_failures(cluster)[cancelled.task]
    for start in (requeued, *lost):
        assert [restart.slurm_id for restart in cluster.list_starts(start.task)] == [
            start.slurm_id
        ] * 2
    assert all(len(cluster.list_starts(start.task)) == 1 for start in others)
    slurm.start_daemon("n2")
    slurm.resume_node("n2")
    cluster.wait_for_cleanup()


def test_lost_node_without_requeue_is_not_a_task_failure(cluster, slurm):
    cluster.set_task_script('[ "$attempt" -gt 1 ] || wait_for_file never')
    cluster.start(task_bytes=None, options="--no-requeue", attempts=1)
    job = cluster.submit_job(PAIRS)
    node = wait_until(cluster.list_starts)[0].node
    slurm.mark_node_down(node)
    cluster.assert_matches_local(job, PAIRS)
    assert len({start.slurm_id for start in cluster.list_starts()}) == 2
    slurm.resume_node(node)


def test_task_held_after_a_failed_launch_is_resubmitted(cluster, slurm):
    (slurm.directory / "fail-the-next-prolog").touch()
    cluster.start(task_bytes=None)
    cluster.assert_matches_local(cluster.submit_job(PAIRS), PAIRS)
    assert "launch failed" in get_task_failures(cluster)[0]
    slurm.resume_node(
        slurm.run_command("sinfo", "-h", "-t", "drain", "-p", "main", "-o", "%N").strip()
    )
    cluster.wait_for_cleanup()


def test_tasks_in_special_exit_or_requeued_and_held_are_resubmitted(cluster, slurm):
    cluster.set_task_script(
        "case $task.$attempt in 0.1) exit 42 ;; 1.1) wait_for_file never ;; esac"
    )
    cluster.start()
    job = cluster.submit_job(PAIRS)
    slurm.run_command(
        "scontrol", "requeuehold", wait_until(lambda: cluster.list_starts(1))[0].slurm_id
    )
    cluster.assert_matches_local(job, PAIRS)
    causes = get_task_failures(cluster)
    assert sorted(causes) == [0, 1] and "SPECIAL_EXIT" in causes[0] and "in held state" in causes[1]
    cluster.wait_for_cleanup()


def test_task_that_always_ends_in_special_exit_fails_the_job(cluster):
    cluster.set_task_script("exit 42")
    cluster.start(task_bytes=None, attempts=2)
    assert "SPECIAL_EXIT" in cluster.wait_for_failure(cluster.submit_job(PAIRS))
    assert len(cluster.list_starts()) == 2


def override_queue_state(cluster, state, reason):
    """Makes squeue report this state and reason for every task that was submitted with --hold."""
    substitution = rf"s/PENDING\t\tJobHeldUser/{state}\t\t{reason}/"
    cluster.intercept_command("squeue", f"$real \"$@\" | sed '{substitution}'")


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("REQUEUE_HOLD", "JobHoldMaxRequeue"),
        ("RESV_DEL_HOLD", "ReservationDeleted"),
        ("PENDING", "JobHoldMaxRequeue"),
        ("PENDING", "DependencyNeverSatisfied"),
        ("PENDING", "BadConstraints"),
    ],
)
def test_state_that_never_ends_is_a_task_failure(cluster, state, reason):
    override_queue_state(cluster, state, reason)
    cluster.start(task_bytes=None, attempts=2, options="--hold")
    assert f"{state} ({reason})" in cluster.wait_for_failure(cluster.submit_job(PAIRS))
    assert len(cluster.list_arrays()) == 2


def test_suspended_and_unknown_states_are_reported_and_are_not_failures(cluster, slurm):
    override_queue_state(cluster, "SUSPENDED", "None")
    cluster.start(task_bytes=None, attempts=1, options="--hold")
    job = cluster.submit_job(PAIRS)
    for state in ("SUSPENDED", "STOPPED", "REVOKED", "COMPLETING", "FUTURE_STATE"):
        override_queue_state(cluster, state, "None")
        cluster.wait_for_reason(job, f"in the state {state}")
    (array,) = cluster.list_arrays()
    slurm.run_command("scontrol", "release", str(array["array"]))
    cluster.assert_matches_local(job, PAIRS)


def test_files_that_are_truncated_corrupt_misnamed_or_missing(cluster):
    cluster.set_task_script("""
        if [ "$attempt" = 1 ]; then
            mkdir "$task" && cp "$directory"/*.json "$task" && "$estimand" task "$task" "$3"
            task_result=$task/$task.result
            case $task in
            0) truncate --size=-1 "$task_result" ;;
            1) offset=$(($(wc -c <"$task_result") - 99))
               printf 'corrupt!' | dd of="$task_result" bs=1 seek=$offset conv=notrunc
               cp "$task_result" of-task-1 ;;
            2) wait_for_file of-task-1; cp of-task-1 "$task_result" ;;
            3) : >"$task_result" ;;
            4) exit 0 ;;
            esac
            exec mv "$task_result" "$result"
        fi""")
    cluster.start(task_bytes="300 kB")
    spec = PAIRS | {"budget": 160000}
    cluster.assert_matches_local(cluster.submit_job(spec), spec)
    causes = get_task_failures(cluster)
    assert sorted(causes) == [0, 1, 2, 3, 4]
    assert "truncated" in causes[0] and "truncated" in causes[3]
    assert "is corrupt" in causes[1] and "found first_chunk" in causes[2]
    assert "no result file" in causes[4]
    assert len(cluster.list_starts()) == cluster.wait_for_task_count() + 5
    cluster.wait_for_cleanup()


def test_duplicate_files_count_once(cluster):
    # The first three tasks rewrite their results repeatedly, before and after the import.
    cluster.set_task_script("""
        if [ "$task" -ge 3 ]; then wait_for_file release; else
            mkdir "$task" && cp "$directory"/*.json "$task" && "$estimand" task "$task" "$3"
            until [ -e release ]; do
                cp "$task/$task.result" "$result.restart" && mv "$result.restart" "$result"
                echo >>"deliveries-$task"
                sleep 0.1
            done
        fi""")
    cluster.start()
    job = cluster.submit_job(PAIRS)
    wait_until(lambda: len(cluster.daemon.read_log_events("cluster_task_done")) == 3)
    deliveries = wait_until(lambda: list(cluster.directory.glob("deliveries-0")))[0]
    initial_size = deliveries.stat().st_size
    wait_until(lambda: deliveries.stat().st_size > initial_size + 3)
    manifest = json.loads(next(cluster.shared_directory.glob("*/order.json")).read_text())
    # Three whole chunks, each a power of two of pairs, and the last is short.
    chunk = 2 ** math.ceil(math.log2(PAIRS["budget"] / manifest["chunks"]))
    wait_until(lambda: cluster.get_job(job)["progress"]["evaluations_done"] == 3 * chunk)
    cluster.release_tasks()
    cluster.assert_matches_local(job, PAIRS)
    assert [task["task"] for task in cluster.daemon.read_log_events("cluster_task_done")] == [
        *range(cluster.wait_for_task_count())
    ]
    cluster.wait_for_cleanup()


def test_repeated_task_failure_fails_the_job_with_its_stderr(cluster):
    cluster.set_task_script("""
        [ "$task" = 1 ] || wait_for_file never
        printf 'scratch is unavailable \\377\\n' >&2; exit 1""")
    cluster.start()
    detail = cluster.wait_for_failure(cluster.submit_job(PAIRS))
    assert "Task 1 failed 3 times" in detail and "scratch is unavailable" in detail
    assert f"on {cluster.list_starts(1)[-1].node}" in detail
    assert len(cluster.list_starts(1)) == 3


def test_restarted_daemon_adopts_its_running_array(cluster):
    cluster.set_task_script(
        "case $task in 0 | 2) ;; 1) wait_for_file first-release ;; *) wait_for_file release ;; esac"
    )
    cluster.start()
    job = cluster.submit_job(PAIRS)
    count = wait_for_all_starts(cluster)
    wait_until(lambda: cluster.daemon.read_log_events("cluster_task_done"))
    # A result file is deleted once its chunks are committed.
    wait_until(lambda: not list(cluster.shared_directory.glob("*/0.result")))
    cluster.daemon.kill()

    cluster.release_tasks("first-release")
    wait_until(lambda: list(cluster.shared_directory.glob("*/1.result")))
    cluster.start(task_bytes=None)  # the default would give one task
    wait_until(
        lambda: 2 in [task["task"] for task in cluster.daemon.read_log_events("cluster_task_done")]
    )
    cluster.daemon.stop()

    os.kill(cluster.list_starts(3)[0].pid, signal.SIGKILL)
    cluster.start()
    wait_until(lambda: len(cluster.list_starts(3)) == 2)
    cluster.release_tasks()
    cluster.assert_matches_local(job, PAIRS)
    assert sorted(start.task for start in cluster.list_starts()) == sorted([*range(count), 3])
    cluster.wait_for_cleanup()


def test_deleted_directory_is_recreated(cluster):
    cluster.set_task_script("wait_for_file release")
    cluster.start()
    job = cluster.submit_job(PAIRS)
    wait_for_all_starts(cluster)
    shutil.rmtree(next(cluster.shared_directory.glob(f"{job}-*")))
    cluster.release_tasks()
    cluster.assert_matches_local(job, PAIRS)
    cluster.wait_for_cleanup()


def test_unreachable_controller_only_delays_jobs(cluster, slurm):
    short_timeout_config = cluster.directory / "slurm.conf"
    short_timeout_config.write_text(
        slurm.config_path.read_text().replace("MessageTimeout=30", "MessageTimeout=2")
    )
    cluster.daemon.environment["SLURM_CONF"] = str(short_timeout_config)
    cluster.set_task_script("wait_for_file release")
    cluster.start(attempts=1)
    running_job, cancelled_job = cluster.submit_job(PAIRS), cluster.submit_job(PAIRS | {"seed": 5})
    count = cluster.wait_for_task_count()
    wait_until(lambda: len(cluster.list_starts()) >= 2 * count)
    slurm.stop_daemon("controller")

    late_job = cluster.submit_job(NETS)
    cluster.cancel_job(cancelled_job)
    for job in (running_job, late_job):
        cluster.wait_for_reason(job, "Slurm does not answer")
    assert cluster.wait_for_end(cluster.submit_job(NETS, "local"))["state"] == "done"
    cluster.daemon.stop()  # so the next daemon must find the cancelled job's tasks
    cluster.start(attempts=1)

    slurm.start_daemon("controller")
    slurm.wait_for_nodes()
    wait_until(lambda: not any(cancelled_job in name for name in slurm.list_queue("%j")))
    cluster.release_tasks()
    cluster.assert_matches_local(running_job, PAIRS)
    cluster.assert_matches_local(late_job, NETS)
    assert get_task_failures(cluster) == {}
    cluster.wait_for_cleanup()


def test_array_is_not_resubmitted_after_a_lost_sbatch_reply(cluster):
    cluster.intercept_command(
        "sbatch", '$real "$@"; echo "Socket timed out on send/recv" >&2; exit 1'
    )
    cluster.set_task_script("wait_for_file release")
    cluster.start()
    job = cluster.submit_job(PAIRS)
    assert (
        "Socket timed out"
        in wait_until(lambda: cluster.daemon.read_log_events("job_waiting"))[0]["detail"]
    )
    wait_until(lambda: cluster.get_job(job)["waiting"] is None)
    cluster.release_tasks()
    cluster.assert_matches_local(job, PAIRS)
    assert len(cluster.list_starts()) == len(cluster.daemon.read_log_events("cluster_task_done"))
    cluster.wait_for_cleanup()
