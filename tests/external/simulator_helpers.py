"""Starts daemons with simulators, Python clients of them, and real UM-Bridge servers."""

import contextlib
import pathlib
import subprocess
import sys

import estimand
from daemon_fixture import wait_until

DIRECTORY = pathlib.Path(__file__).resolve().parent


def create_client(daemon, token=None):
    return estimand.Client(daemon.url, token or daemon.token, patience=10)


def start_daemon(daemon, *simulator_flags, workers=2, **fields):
    """Returns a client. With one worker, inputs are leased strictly in order."""
    options = [f"--simulator={flag}" for flag in simulator_flags]
    return create_client(daemon.start(options=options, workers=workers, **fields))


def post_json(daemon, path, body, token=None):
    """Returns the status and the parsed reply, with no retry."""
    response = daemon.send_request("POST", path, body, token=token)
    return response.status, response.json


def wait_for_reason(job, text):
    """Waits until the `waiting` of the client's `job` contains `text`."""
    wait_until(lambda: text in (job.refresh().document["waiting"] or ""))


@contextlib.contextmanager
def run_server(*command):
    """Yields the URL of a server that prints its loopback port."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


def run_umbridge_server(worker_count, *log_path):
    """As run_server, for the server of the `umbridge` package."""
    script = DIRECTORY / "umbridge_server.py"
    return run_server(sys.executable, script, str(worker_count), *log_path)
