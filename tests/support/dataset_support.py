"""What the tests of datasets and sweeps share."""

import hashlib
import math
import os
import struct
import subprocess

from daemon_fixture import PROGRAM, TIMEOUT_SECONDS

CLIENT_SPEC = {"outputs": ["y"], "evaluator": "client", "method": "iid", "budget": 4}


def compute_dataset_id(names, rows):
    """Returns the id that docs/datasets.md defines. None is a cell that is not a number."""
    content = b"".join(name.encode() + b"\0" for name in names) + b"\0"
    values = [math.nan if value is None else value for row in rows for value in row]
    content += struct.pack(f"<{len(values)}d", *values)
    return hashlib.blake2b(content, digest_size=32).hexdigest()


def format_csv(names, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [names, *rows]).encode()


def upload_csv(daemon, content, query="", **options):
    return daemon.request_json("POST", "/v1/datasets?" + query, content, **options)


def get_stored_bytes(daemon, owner="admin"):
    return daemon.query_scalar(f"SELECT stored_bytes FROM owners WHERE name = '{owner}'")


def run_program(daemon, *arguments, status=0, stdin=b""):
    """Runs the program as a client of `daemon` or, if that is None, with no daemon."""
    environment = {key: value for key, value in os.environ.items() if "ESTIMAND_" not in key}
    if daemon:
        environment |= {"ESTIMAND_URL": daemon.url, "ESTIMAND_TOKEN": daemon.token}
    process = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        input=stdin,
        env=environment,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert process.returncode == status, process
    return process.stdout.decode(), " ".join(process.stderr.decode().split())
