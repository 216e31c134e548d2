"""A real daemon on loopback, for all Python tests and benchmarks. It does not depend on pytest.

with DaemonFixture(directory / "data", workers=1) as daemon:
    job = daemon.run_job(spec)
    daemon.kill()
    daemon.start()
"""

import contextlib
import dataclasses
import email.message
import json
import os
import pathlib
import resource
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence

from store_checksum import define_checksum_function

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAM = pathlib.Path(os.environ.get("ESTIMAND", ROOT / "build" / "estimand")).resolve()
TIMEOUT_SECONDS = 90

_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(predicate, timeout_seconds=TIMEOUT_SECONDS):
    """Polls `predicate()` until it is true, and returns its value."""
    deadline, interval = time.monotonic() + timeout_seconds, 0.002
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"{predicate} is false after {timeout_seconds} s"
        time.sleep(interval)
        interval = min(1.2 * interval, 0.05)
    return value


@dataclasses.dataclass
class Response:
    status: int
    headers: email.message.Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body or "null")


@dataclasses.dataclass
class DaemonFixture:
    """`estimand serve`. Its log and configuration file are siblings of `data_directory`."""

    data_directory: pathlib.Path
    options: Sequence = ()  # appended to the command line
    settings: str = ""  # the text of the configuration file
    workers: int = 0  # 0 for the daemon's default
    environment: Mapping = dataclasses.field(default_factory=dict)  # added to os.environ
    command_prefix: Sequence = ()  # must exec the daemon, as `taskset -c 0` does
    program: pathlib.Path = PROGRAM
    address: str = "127.0.0.1:0"  # start() stores the bound port, so a restart reuses it

    def __post_init__(self):
        self.process = self.url = self.token = None
        self.log_path = pathlib.Path(f"{self.data_directory}.log")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def pid(self):
        return self.process.pid

    def build_command(self):
        """Writes the configuration file, and returns the command line that start() runs."""
        command = [*self.command_prefix, self.program, "serve", "--data", self.data_directory]
        command += ["--listen", self.address]
        if self.workers:
            command += ["--workers", str(self.workers)]
        if self.settings:
            settings_path = pathlib.Path(f"{self.data_directory}.conf")
            settings_path.write_text(self.settings)
            command += ["--config", settings_path]
        return [*command, *self.options]

    def start(self, **fields):
        """Overwrites `fields`, starts the daemon, and returns self once it is listening."""
        assert fields.keys() <= vars(self).keys(), fields
        vars(self).update(fields)
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                self.build_command(),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env={**os.environ, **self.environment},
            )
        with self.process.stdout as stdout:
            line = stdout.readline()
        assert line.startswith("listening on "), line + self.read_log_tail()
        self.url = line.split()[-1]
        self.address = self.url.partition("://")[2]
        self.token = (self.data_directory / "admin.token").read_text().strip()
        return self

    def stop(self):
        """Sends SIGTERM unless the daemon was already stopped, and requires exit status 0."""
        if self.process and self.process.returncode is None:
            self.process.terminate()
            try:
                assert self.process.wait(TIMEOUT_SECONDS) == 0, self.read_log_tail()
            finally:
                self.kill()

    def kill(self):
        """Sends SIGKILL, and waits for the process to exit."""
        self.process.kill()
        self.process.wait()

    def send_request(self, method, path, body=None, *, token=None, headers=None):
        """Returns the Response, whatever its status. `body` is sent as JSON unless it is bytes."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {token or self.token}", **(headers or {})}
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            reply = _OPENER.open(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return Response(reply.status, reply.headers, reply.read())

    def request_json(self, method, path, body=None, **options):
        """As send_request, but requires a 2xx status and returns the parsed body."""
        response = self.send_request(method, path, body, **options)
        assert response.status // 100 == 2, (response.status, response.body)
        return response.json

    def run_job(self, spec):
        """Submits `spec`, and returns the job document when the job ends or after a minute."""
        return self.request_json("POST", "/v1/jobs?wait=60", spec)

    def create_token(self, name, role="user"):
        command = [self.program, "token", "create", name, "--role", role]
        command += ["--data", self.data_directory]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def _connect_to_database(self):
        database = sqlite3.connect(self.data_directory / "estimand.db")
        return contextlib.closing(define_checksum_function(database))

    def query_scalar(self, query):
        """Returns the first column of the first row of the SQL `query`."""
        with self._connect_to_database() as database:
            return database.execute(query).fetchone()[0]

    def run_sql_script(self, script):
        with self._connect_to_database() as database:
            database.executescript(script)

    def read_log_tail(self):
        return self.log_path.read_text(errors="replace")[-8000:] if self.log_path.exists() else ""

    def read_log_events(self, name):
        """Returns the entries with the event `name`, from every start of this daemon."""
        complete_lines = self.log_path.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, complete_lines) if entry["event"] == name]

    def get_peak_megabytes(self):
        """Returns the peak resident set size, in units of 10^6 bytes."""
        status = pathlib.Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    @contextlib.contextmanager
    def simulate_full_disk(self):
        """Makes every file write of the daemon fail, by lowering RLIMIT_FSIZE."""
        limits = resource.prlimit(self.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        try:
            yield
        finally:
            resource.prlimit(self.pid, resource.RLIMIT_FSIZE, limits)
