"""Specs and file operations that the storage tests share."""

import random
import subprocess

from daemon_fixture import PROGRAM

SMALL_SPEC = {"model": "u ~ uniform(0, 1); u^2", "method": "iid", "budget": 1000, "seed": 1}


def make_large_spec(value_count, seed=1, **fields):
    """Returns a spec whose params are `value_count` random numbers of about 20 bytes each."""
    generator = random.Random(seed)
    return {
        "model": "u ~ uniform(0, 1); k * u + w[0]",
        "params": {"k": 1, "w": [generator.random() for _ in range(value_count)]},
        "method": "iid",
        "budget": 100,
        "keep": "summaries",
    } | fields


def get_job_path(job):
    return f"/v1/jobs/{job['id']}"


def get_disk_bytes(daemon):
    return sum(path.stat().st_size for path in daemon.data_directory.iterdir())


def run_command(daemon, *arguments, status=0):
    """Runs an administrative command on the daemon's data directory."""
    command = [PROGRAM, *arguments, "--data", daemon.data_directory]
    process = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)
    assert process.returncode == status, process
    return process


def read_startup_error(daemon):
    """Requires that the daemon fails to start, and returns its message on one line."""
    process = run_command(daemon, "serve", "--listen", "127.0.0.1:0", status=1)
    assert process.stdout == ""
    return " ".join(process.stderr.split())


def flip_bit(path, pattern):
    """Flips the lowest bit of the last byte of every occurrence of `pattern` in the file."""
    data = path.read_bytes()
    assert pattern in data
    path.write_bytes(data.replace(pattern, pattern[:-1] + bytes([pattern[-1] ^ 1])))


def assert_problem(response, status, code):
    """Returns the problem's detail."""
    assert (response.status, response.json["code"]) == (status, code), response.body[:500]
    return response.json["detail"]
