"""`estimand worker`, with real programs."""

import contextlib
import json
import os
import pathlib
import pty
import signal
import subprocess

import pytest
from daemon_fixture import wait_until
from simulator_helpers import create_client, start_daemon

GRID = [(i + 0.5) / 4 for i in range(4)]
SPEC = {"model": "u ~ uniform(0, 1); [u, 2]", "evaluator": "client", "method": "iid"}
SPEC |= {"budget": 4, "draws": GRID}
PRODUCT = ["awk", '{ printf "%.17g\\n", $1 * $2 }']


@pytest.fixture
def client(daemon):
    return create_client(daemon)


@pytest.fixture
def start_worker(daemon, tmp_path):
    """`start_worker(job, *options, script=...)` runs a shell script, or else PRODUCT."""
    processes = []

    def start(job, *options, script=None, command=PRODUCT, server=daemon, **streams):
        command = ["sh", "-c", script] if script else command
        environment = {"ESTIMAND_URL": server.url, "ESTIMAND_TOKEN": server.token, "TERM": "xterm"}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        arguments = [server.program, "worker", job.id, *options, "--", *command]
        processes.append(
            subprocess.Popen(
                arguments, cwd=tmp_path, env=os.environ | environment, text=True, **streams
            )
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def is_running(pid):
    with contextlib.suppress(OSError):
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1][0] != "Z"
    return False


def read_words(path):
    return path.read_text().split() if path.exists() else []


def test_several_workers_share_a_job_and_run_each_input_once(client, start_worker, tmp_path):
    spec = {"model": "x[2] ~ normal(0, 1); x", "method": "rqmc", "points": 4, "seed": 1}
    job = client.submit(spec, evaluator="client", outputs=["product", "first"])
    command = ["awk", '{ print >>"log"; printf "%.17g,%s\\n", $1 * $2, $1 }']
    workers = [start_worker(job, "--json", "-j", count, command=command) for count in "13"]
    documents = [json.loads(worker.communicate()[0]) for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0]
    assert [document["result"] for document in documents] == [job.wait().result] * 2
    assert len(read_words(tmp_path / "log")) == 2 * 64
    for row in job.evaluations():
        first, second = row["inputs"]["x"]
        assert row["outputs"] == {"product": first * second, "first": first}


def test_programs_run_at_once_without_the_token(client, start_worker):
    script = 'read u _; touch "$u"; until [ $(ls | wc -l) = 4 ]; do sleep 0.01; done'
    job = client.submit(SPEC)
    worker = start_worker(job, "--parallel=4", script=script + '; echo "${ESTIMAND_TOKEN}1.5D+0"')
    assert worker.wait() == 0
    assert job.wait().output().estimate == 1.5


def test_arguments_reach_the_program_verbatim(client, start_worker, tmp_path):
    argument = "$(touch created) ; --json `id` é"
    command = ["sh", "-c", 'printf %s "$0" >argument; echo 1', argument]
    assert start_worker(client.submit(SPEC), command=command).wait() == 0
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("argument", argument)
    ]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("seq 100000 >&2; echo no mesh é >&2; exit 3", r"status 3; stderr: ...*100000 no mesh é\)"),
        ("kill -SEGV $$", "signal 11"),
        ("echo 1 2", "printed 2 numbers, and the job has 1 output"),
        ("true", "printed 0 numbers"),
        ("echo Solving; echo 1", "'Solving', which is not a finite number"),
        ("echo nan", "'nan'"),
        ("echo 0x1d", "'0x1d'"),
        (r"printf '1\0'", "binary"),
        ("yes 1 | head -c 2000000", "longer than 1 MiB"),
        (r"printf '\377\033[2J' >&2; exit 1", "status 1"),
    ],
)
def test_a_failure_names_its_cause(client, start_worker, script, message):
    job = client.submit(SPEC)
    worker = start_worker(job, script=script)
    stdout, stderr = worker.communicate()
    assert worker.returncode == 1
    assert "Evaluation e0 failed" in stderr and "\033" not in stdout + stderr
    with pytest.raises(Exception, match=message):
        job.wait()


def test_a_timeout_kills_the_program_and_its_children(client, start_worker, tmp_path):
    script = 'read u _; if [ "$u" = 0.375 ]; then sleep 600 & echo $! >pid; wait; fi; echo 1'
    job = client.submit(SPEC, on_failure={"value": 5})
    assert start_worker(job, "--timeout=1.5", script=script).wait() == 0
    rows = list(job.evaluations())
    assert rows[1]["outputs"] == {"value": 5}
    assert "timeout of 1.5 seconds" in rows[1]["calls"][0]["error"]
    wait_until(lambda: not is_running(read_words(tmp_path / "pid")[0]))


def test_a_lease_lasts_as_long_as_its_worker(client, start_worker, tmp_path):
    job = client.submit(SPEC)
    worker = start_worker(job, "-j", "4", "--lease=1", script="echo $$ >>pids; exec sleep 600")
    wait_until(lambda: len(read_words(tmp_path / "pids")) == 4)
    worker.kill()
    assert start_worker(job).wait() == 0
    assert job.wait().output().estimate == 1
    wait_until(lambda: not any(map(is_running, read_words(tmp_path / "pids"))))


def test_a_renewal_replaces_the_end_of_a_lease_durably(private_daemon):
    job = start_daemon(private_daemon).submit(SPEC)
    path = f"/v1/jobs/{job.id}/ask"
    first, second, *_ = job.ask(4, lease_seconds=0.001).ids
    body = {"count": 0, "renew": [first, second, "e99"], "lease_seconds": 600}
    assert private_daemon.request_json("POST", path, body) == {"evaluations": [], "remaining": 4}
    private_daemon.kill()
    private_daemon.start()
    assert job.ask(4).ids == ["e2", "e3"]
    private_daemon.request_json("POST", path, body | {"renew": [first], "lease_seconds": 0.001})
    assert wait_until(lambda: job.ask(4).ids) == [first]
    assert private_daemon.send_request("POST", path, {"count": 0}).json["field"] == "count"


def test_a_signal_releases_the_leases_and_fails_nothing(client, start_worker, tmp_path):
    job = client.submit(SPEC)
    controller, terminal = pty.openpty()
    script = "echo $$ >>pids; exec sleep 600"
    worker = start_worker(job, "-j", "2", "--lease=600", script=script, stderr=terminal)
    screen = b""
    while b"0% of 4: 2 running here" not in screen:
        screen += os.read(controller, 4096)
    worker.terminate()
    assert worker.wait() == -signal.SIGTERM
    assert not any(map(is_running, read_words(tmp_path / "pids")))
    assert start_worker(job).wait(60) == 0
    assert job.wait().output().estimate == 1
    os.close(controller)
    os.close(terminal)


def test_a_worker_outlasts_a_crash_of_the_daemon(private_daemon, start_worker, tmp_path):
    job = start_daemon(private_daemon).submit(SPEC)
    script = "echo x >>log; until [ -e proceed ]; do sleep 0.01; done; echo 3"
    worker = start_worker(job, "-j", "2", script=script, server=private_daemon)
    wait_until(lambda: len(read_words(tmp_path / "log")) == 2)
    private_daemon.kill()
    (tmp_path / "proceed").touch()
    assert "Lost the daemon" in worker.stderr.readline()
    private_daemon.start()
    assert worker.wait() == 0
    assert (job.wait().output().estimate, len(read_words(tmp_path / "log"))) == (3, 4)


def test_a_worker_stops_when_its_job_is_cancelled(client, start_worker, tmp_path):
    job = client.submit(SPEC)
    worker = start_worker(job, "--lease=1", script="echo $$ >pid; exec sleep 600")
    wait_until(lambda: read_words(tmp_path / "pid"))
    job.cancel()
    assert "cancelled" in worker.communicate()[0] and worker.returncode == 1


def test_a_wrong_command_line_fails_no_evaluation(client, start_worker, tmp_path):
    job = client.submit(SPEC)
    (tmp_path / "script").write_text("#!/absent/interpreter\n")
    (tmp_path / "script").chmod(0o755)
    for options, command in [
        ([], "absent"),
        ([], "./script"),
        (["--parallel=0"], "true"),
        (["--timeout=-1"], "true"),
    ]:
        assert start_worker(job, *options, command=[command]).wait() == 2
    assert start_worker(job).wait(30) == 0
    formula = client.run(SPEC, model="u ~ uniform(0, 1); u", evaluator="local")
    worker = start_worker(formula)
    assert '"evaluator": "client"' in " ".join(worker.communicate()[1].split())
