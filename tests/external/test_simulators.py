"""Simulator calls to a mock server. Expected results come from the same model as a formula."""

import collections
import json
import subprocess
import threading
import time

import estimand
import numpy as np
import pytest
from daemon_fixture import wait_until
from mock_simulator import DISCONNECT
from simulator_helpers import (
    create_client,
    post_json,
    start_daemon,
    wait_for_reason,
)

UNIFORM_INPUT = "u ~ uniform(0, 1); "
SPEC = {"model": UNIFORM_INPUT + "sim(u)", "method": "iid", "budget": 20, "seed": 3}
WITHOUT_REUSE = "deterministic=false"
SUBSTITUTE = {"on_failure": {"retries": 1, "value": -1}}


def start_with_mock(private_daemon, mock, *settings, **options):
    flags = [f"sim={mock.url}/square", "sim.deterministic=true"]
    return start_daemon(
        private_daemon, *flags, *(f"sim.{setting}" for setting in settings), **options
    )


def delete_latest_job(client):
    """Makes its values unavailable for reuse."""
    next(client.jobs()).delete()


def run_as_formula(client, job):
    spec = dict(job.document["protocol"])
    spec["model"] = "def sim(x) = x * x; def other(x) = x + 1\n" + spec["model"]
    del spec["frozen"]
    return client.run(spec)


def assert_matches_formula(client, job):
    assert job.wait(60).result["attempts"] == 0
    # A formula may fuse x * x with what follows it.
    np.testing.assert_allclose(job.units(), run_as_formula(client, job).units(), rtol=1e-14)


def test_registration_from_the_config_file_is_frozen_in_the_protocol(private_daemon, create_mock):
    mocks = [create_mock(lambda x: time.sleep(0.01) or x * x).start() for _ in range(2)]
    client = start_daemon(
        private_daemon,
        settings=f"""[simulator sim]
        url = {mocks[0].url}, {mocks[1].url}/
        model = square
        config = {{"level": 2.0, "order": 3, "mesh": "a#b"}}
        version = 1.4
        concurrency = 3""",
    )
    job = client.submit(SPEC, budget=100)
    assert_matches_formula(client, job)
    (frozen,) = job.document["protocol"]["frozen"]["simulators"]
    config = {"level": 2, "order": 3, "mesh": "a#b"}
    assert json.loads(frozen.pop("config")) == config
    assert frozen == {
        "name": "sim",
        "version": "1.4",
        "input_sizes": [1],
        "output_size": 1,
        "deterministic": False,
    }
    assert "127.0.0.1" not in json.dumps(job.document)
    assert len(mocks[0].inputs + mocks[1].inputs) == 100
    for mock in mocks:
        assert 2 <= mock.max_active_count <= 3
        assert [path for path, _ in mock.requests].count("/InputSizes") == 1
        assert all(body["name"] == "square" for _, body in mock.requests)
        sent_configs = {json.dumps(body["config"]) for _, body in mock.requests[1:]}
        assert sent_configs == {'{"level": 2.0, "order": 3, "mesh": "a#b"}'}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["http://127.0.0.1:1/m"], "NAME=http"),
        (["sim=ftp://127.0.0.1:1/m"], "must look like"),
        (["sim=http://me:secret@127.0.0.1:1/m"], "no user"),
        (["exp=http://127.0.0.1:1/m"], "no model could call"),
        (["sim.version=2"], "url' is missing"),
        (["sim=127.0.0.1:1/m", "sim=127.0.0.1:2/n"], "both 'm' and 'n'"),
        (["sim=127.0.0.1:1", "sim.config=[1]"], "JSON object"),
        (["sim=127.0.0.1:1", "sim.concurency=2"], "concurrency"),
    ],
)
def test_invalid_registration_prevents_startup(program, tmp_path, flags, message):
    command = [program, "serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0"]
    command += [f"--simulator={flag}" for flag in flags]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert run.returncode == 2 and message in run.stderr and "secret" not in run.stderr
    assert not (tmp_path / "data").exists()


def test_validation_checks_the_simulator_sizes(private_daemon, create_mock):
    mock = create_mock()
    start_daemon(private_daemon, f"sim={mock.url}")
    status, problem = post_json(private_daemon, "/v1/validate", SPEC)
    assert status == 503 and "connect" in problem["detail"] and "127.0" not in problem["detail"]
    assert (
        post_json(private_daemon, "/v1/validate", SPEC | {"model": UNIFORM_INPUT + "u"})[0] == 200
    )
    mock.start()
    assert post_json(private_daemon, "/v1/validate", SPEC)[0] == 200
    for changes, message in [
        ({"model": UNIFORM_INPUT + "sim([u, u])"}, "vector of 2"),
        ({"model": UNIFORM_INPUT + "sim(u, u)"}, "1 argument"),
        ({"model": UNIFORM_INPUT + "simm(u)"}, "'sim'"),
        ({"on_failure": {"retries": 1}}, "deterministic"),
        ({"model": UNIFORM_INPUT + "y = u; for i in range(40000) { y = sim(y) }; y"}, "MiB"),
    ]:
        status, problem = post_json(private_daemon, "/v1/jobs", SPEC | changes)
        assert status == 422 and message in problem["detail"], problem
    assert len(mock.requests) == 3 and mock.requests[0][1] == {"name": "forward"}


def test_models_mix_simulators_and_formulas(private_daemon, mock, create_mock):
    other = create_mock(lambda x: x + 1).start()
    client = start_daemon(
        private_daemon, f"sim={mock.url}", f"other={other.url}", "sim.concurrency=4"
    )
    for model, calls in [
        ("sim(u) - other(u)", (140, 140)),
        ("sim(other(sim(u)))", (280, 140)),
        ("sim(u) - sim(u) + u", (280, 0)),  # two runs of a noisy model would differ
        ("where(u < 0.5, sim(u), other(u))", (70, 70)),
    ]:
        mock.requests.clear(), other.requests.clear()
        assert_matches_formula(
            client,
            client.submit(SPEC, model=UNIFORM_INPUT + model, method="antithetic", budget=140),
        )
        assert (len(mock.inputs), len(other.inputs)) == calls


def make_exception_response(message):
    """Returns cpp-httplib's response to an uncaught exception."""
    return 500, b"", ("EXCEPTION_WHAT", message)


FAILURES = [
    ((500, {"error": {"type": "InvalidOutput", "message": "tangled"}}), "InvalidOutput: tangled"),
    (make_exception_response("the mesh is degenerate"), "exception: the mesh is degenerate"),
    # A model's own error, as the load balancer forwards it.
    (make_exception_response("Response JSON could not be parsed. Response body: ''"), "parsed"),
    (make_exception_response("Model server returned error of type InvalidOutput, me"), "Invalid"),
    ((500, b"Traceback\n\xff\x00"), "500: Traceback"),
    ({"error": {"message": "é" * 5000}}, "éé"),
    (b'{"output": [[nan]] }', "not a finite number"),
    ({"output": [[None]]}, "not a finite number"),
    ({"output": [["1"]]}, "not a finite number"),
    (b'{"output": [[1e999]]}', "not a finite number"),
    ({"output": [[1, 2]]}, "length 2, not 1"),
    ({"output": [[1], [2]]}, "number of output vectors"),
    ({}, "number of output vectors"),
    (b"<html>", "not JSON"),
    (b"", "not JSON"),
    (b" " * (2 << 20), "too long"),
]


def test_invalid_reply_is_a_failed_evaluation(private_daemon, mock):
    client = start_with_mock(private_daemon, mock)
    expected = client.run(SPEC).units()
    failing_input = mock.inputs[4]
    for reply, message in FAILURES:
        delete_latest_job(client)
        mock.requests.clear()
        mock.model = lambda x, reply=reply: reply if x == failing_input else x * x
        with pytest.raises(estimand.JobFailed, match=message) as raised:
            client.run(SPEC)
        assert (raised.value.problem["unit"], len(mock.inputs)) == (4, 5)
    delete_latest_job(client)
    mock.requests.clear()
    job = client.run(SPEC | SUBSTITUTE)
    expected[4] = -1
    assert np.array_equal(job.units(), expected)
    assert (job.result["attempts"], mock.inputs.count(failing_input), len(mock.inputs)) == (
        1,
        2,
        21,
    )
    assert "substituted_values" in [diagnostic["code"] for diagnostic in job.result["diagnostics"]]


def test_timeout_is_a_retryable_failure(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, "timeout_seconds=1")
    mock.model = lambda x: mock.hang() if len(mock.inputs) == 1 else x * x
    job = client.run(SPEC, on_failure={"retries": 5})
    assert job.result["attempts"] == len(mock.inputs) - 20 >= 1
    assert mock.inputs[0] == mock.inputs[1]
    assert np.array_equal(job.units(), run_as_formula(client, job).units())


def test_unreachable_server_is_retried_and_never_substituted(private_daemon, mock, create_mock):
    other_server = create_mock().start()
    proxies = dict.fromkeys(["http_proxy", "ALL_PROXY", "all_proxy"], other_server.url)
    client = start_with_mock(
        private_daemon, mock, environment=proxies | {"no_proxy": "", "NO_PROXY": ""}
    )
    for reply, message in [
        (DISCONNECT, "was lost"),
        ((200, b'{"output": [[1', ("Content-Length", 99), ("Connection", "close")), "was lost"),
        ((503, b"busy"), "503"),
        (make_exception_response("POST Evaluate failed with error type 'Read'"), "Evaluate failed"),
        (make_exception_response("GET Info failed with error type 'Connection'"), "Info failed"),
        (make_exception_response("POST InputSizes failed with error type 'Read'"), "InputSizes"),
        (make_exception_response("Model square not found on server! Available"), "not found"),
        ((404, b""), "404"),
        ((400, {"error": {"type": "ModelNotFound", "message": "?"}}), "ModelNotFound"),
        ((307, b"", ("Location", other_server.url + "/Evaluate")), "redirect"),
    ]:
        mock.model = lambda x, reply=reply: reply
        job = client.submit(SPEC | SUBSTITUTE)
        wait_for_reason(job, message)
        mock.model = lambda x: x * x
        assert_matches_formula(client, job)
        assert job.document["waiting"] is None
        job.delete()
    assert other_server.connections == []


def test_retries_use_exponential_backoff(private_daemon, mock):
    times = []
    mock.model = lambda x: times.append(time.monotonic()) or (503, b"")
    start_with_mock(private_daemon, mock).submit(SPEC)
    wait_until(lambda: len(times) >= 4)
    assert all(np.diff(times[:4]) >= [0.1, 0.2, 0.4])


def test_job_resumes_after_a_server_restart(private_daemon, mock, create_mock):
    client = start_with_mock(private_daemon, mock, "concurrency=4")
    mock.model = lambda x: mock.hang() if len(mock.inputs) > 8 else x * x
    job = client.submit(SPEC | SUBSTITUTE)
    wait_until(lambda: mock.active_count == 4 and len(mock.inputs) > 8)
    mock.stop()
    wait_for_reason(job, "'sim' is unreachable")
    assert client.run(SPEC, model=UNIFORM_INPUT + "u").state == "done"
    mock.model, mock.input_sizes = lambda x: x * x, [2]
    mock.start()
    wait_for_reason(job, "sizes")
    private_daemon.kill()
    mock.stop()
    private_daemon.start()
    wait_for_reason(job, "connect")
    mock.input_sizes = [1]
    mock.start()
    assert_matches_formula(client, job)


def test_crashing_input_is_reported_and_blocks_no_other(private_daemon, mock):
    client = start_with_mock(private_daemon, mock)
    client.run(SPEC).delete()
    crashing_input = mock.inputs[4]

    def crash_server():
        mock.stop()
        wait_for_reason(next(client.jobs(name="crash")), "'sim'")
        mock.start()
        return DISCONNECT

    mock.model = lambda x: crash_server() if x == crashing_input else x * x
    job = client.submit(SPEC | SUBSTITUTE, name="crash")
    wait_for_reason(job, "during evaluation 4, whose input may crash it")
    assert client.run(SPEC, seed=4).state == "done"
    wait_until(lambda: job.refresh().document["progress"]["evaluations_done"] == 19)
    mock.model = lambda x: x * x
    assert_matches_formula(client, job)


def test_calls_fail_over_to_another_url(private_daemon, mock, create_mock):
    disconnecting = create_mock(lambda x: DISCONNECT).start()
    client = start_daemon(
        private_daemon, f"sim={create_mock().url}", f"sim={disconnecting.url}", f"sim={mock.url}"
    )
    assert_matches_formula(client, client.submit(SPEC))
    assert len(mock.inputs) == 20


def test_a_kill_repeats_only_the_calls_in_flight(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, "concurrency=4")
    hanging = threading.Semaphore(3)  # hung calls keep the chunk from being merged
    mock.model = lambda x: mock.hang() if hanging.acquire(blocking=False) else x * x
    job = client.submit(SPEC, budget=300)
    wait_until(lambda: job.refresh().document["progress"]["evaluations_done"] == 297)
    # Formulas run although hung calls outnumber workers.
    assert client.run(SPEC, model=UNIFORM_INPUT + "u").state == "done"
    private_daemon.kill()
    private_daemon.start()
    assert_matches_formula(client, job)
    repeated = [x for x, count in collections.Counter(mock.inputs).items() if count > 1]
    assert len(repeated) == 3 and len(mock.inputs) == 303


def test_job_does_not_resume_with_a_different_version(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, "version=1", WITHOUT_REUSE)
    done = client.run(SPEC)
    assert done.replay().wait().document["replay"]["identical"]
    assert len(mock.inputs) == 40
    mock.model = mock.hang
    job = client.submit(SPEC)
    wait_until(lambda: mock.active_count)
    private_daemon.stop()
    mock.model = lambda x: x * x
    start_with_mock(private_daemon, mock, "version=2", WITHOUT_REUSE)
    wait_for_reason(job, "no longer registered")
    assert (
        post_json(private_daemon, f"/v1/jobs/{done.id}/replay", b"")[1]["code"]
        == "version_mismatch"
    )
    assert len(done.units()) == 20
    private_daemon.stop()
    start_with_mock(private_daemon, mock, "version=1", WITHOUT_REUSE)
    assert_matches_formula(client, job)


def test_cancelling_frees_the_simulator(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, WITHOUT_REUSE)
    mock.model = lambda x: mock.hang() if len(mock.inputs) == 3 else x * x
    hanging = client.submit(SPEC, budget=10**7)
    wait_until(lambda: len(mock.inputs) == 3)
    job = client.submit(SPEC)
    hanging.delete()
    assert_matches_formula(client, job)
    assert len(mock.inputs) == 23
    wait_until(lambda: private_daemon.query_scalar("SELECT count(*) FROM answers") == 20)


def test_owners_are_served_round_robin(private_daemon, mock):
    client = start_with_mock(private_daemon, mock)
    release = threading.Event()
    mock.model = lambda x: release.wait() and x * x
    other = estimand.Client(private_daemon.url, private_daemon.create_token("ana"))
    admin_jobs = [client.submit(SPEC, seed=seed) for seed in range(5)]
    user_job = other.submit(SPEC, model=UNIFORM_INPUT + "sim(u + 1)")
    wait_until(lambda: all(job.refresh().state == "running" for job in [*admin_jobs, user_job]))
    release.set()
    user_job.wait(60)
    call_indices = [i for i, x in enumerate(mock.inputs) if x > 1]
    assert np.diff(call_indices).tolist() == [2] * 19


def test_a_full_disk_stops_the_calls_and_loses_no_value(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, "concurrency=2")
    release = threading.Event()
    mock.model = lambda x: release.wait() and x * x
    job = client.submit(SPEC)
    wait_until(lambda: mock.active_count == 2)
    with private_daemon.simulate_full_disk():
        release.set()
        wait_until(lambda: job.refresh().document["waiting"])
        assert len(mock.inputs) == 2
    assert_matches_formula(client, job)
    assert len(mock.inputs) == 20


def test_inputs_are_always_sent_as_floats(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, WITHOUT_REUSE)
    mock.model = lambda x: 1
    for value in ("3", "-2", "0", "-0", "100000", "2^53", "123456789012345678", "1e300", "0.5"):
        mock.requests.clear()
        client.run(SPEC, model=UNIFORM_INPUT + f"sim(where(u < 2, {value}, u))", budget=2)
        expected = 2.0**53 if value == "2^53" else float(value)
        assert list(map(repr, mock.inputs)) == [repr(expected)] * 2


@pytest.mark.parametrize("timeout_seconds", [None, 1], ids=["reset", "silent"])
def test_lost_host_is_retried_and_never_substituted(private_daemon, mock, timeout_seconds):
    """In both cases a call is in flight on a reused connection, and reconnecting times out."""
    settings = [f"timeout_seconds={timeout_seconds}"] if timeout_seconds else []
    client = start_with_mock(private_daemon, mock, *settings)
    host_lost, host_restored = threading.Event(), threading.Event()

    def lose_host():
        with mock.drop_new_connections():
            host_lost.set()
            host_restored.wait()

    def evaluate_model(x):
        if len(mock.inputs) != 3:
            return x * x
        threading.Thread(target=lose_host, daemon=True).start()
        host_lost.wait()
        return mock.hang() if timeout_seconds else DISCONNECT

    mock.model = evaluate_model
    job = client.submit(SPEC, on_failure={"value": -1})
    wait_for_reason(job, "Timeout was reached")
    host_restored.set()
    assert_matches_formula(client, job)


def test_calls_queued_behind_a_timed_out_call_are_not_substituted(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, "timeout_seconds=1", WITHOUT_REUSE)
    expected = client.run(SPEC).units()
    slow_input, expected[4] = mock.inputs[4], -1
    single_worker, release = threading.Lock(), threading.Event()

    def evaluate_model(x):
        with single_worker:
            return (x != slow_input or release.wait()) and x * x

    mock.model = evaluate_model
    job = client.submit(SPEC, on_failure={"value": -1})
    wait_for_reason(job, "may have to be restarted")
    release.set()
    assert np.array_equal(job.wait(60).units(), expected)


def test_consecutive_timeouts_are_each_a_failure(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, "timeout_seconds=1", WITHOUT_REUSE)
    expected = client.run(SPEC).units()
    hanging_inputs, expected[-2:] = mock.inputs[-2:], -1
    mock.model = lambda x: mock.hang() if x in hanging_inputs else x * x
    assert np.array_equal(client.run(SPEC, on_failure={"value": -1}).units(), expected)


def test_hung_call_is_reported_and_does_not_block_other_jobs(private_daemon, mock):
    client = start_with_mock(private_daemon, mock)
    other_user = create_client(private_daemon, private_daemon.create_token("ana"))
    release = threading.Event()
    mock.model = lambda x: (len(mock.inputs) != 3 or release.wait()) and x * x
    hung_job = client.submit(SPEC)
    wait_until(lambda: len(mock.inputs) == 3)
    for job in [other_user.submit(SPEC, seed=4), client.submit(SPEC, seed=5)]:
        assert_matches_formula(client, job)
    wait_for_reason(hung_job, "has not answered the call of evaluation 2")
    assert len(mock.inputs) == 43  # the hung job has received no other slot
    release.set()
    assert_matches_formula(client, hung_job)
    assert (len(mock.inputs), mock.max_active_count) == (60, 2)


def test_concurrency_is_strict_with_a_timeout(private_daemon, mock):
    client = start_with_mock(private_daemon, mock, "timeout_seconds=600")
    release = threading.Event()
    mock.model = lambda x: (len(mock.inputs) != 3 or release.wait()) and x * x
    hung_job = client.submit(SPEC)
    wait_until(lambda: len(mock.inputs) == 3)
    blocked_job = client.submit(SPEC, seed=4)
    wait_for_reason(hung_job, "evaluation 2")
    wait_for_reason(blocked_job, "`concurrency` limit")
    release.set()
    assert_matches_formula(client, blocked_job)
    assert mock.max_active_count == 1
