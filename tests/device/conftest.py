"""Fixtures for PoCL, and for a daemon that uses it."""

import pathlib
import re

import pytest
from daemon_fixture import DaemonFixture
from pocl_fixture import PoclFixture


class DeviceDaemon(DaemonFixture):
    def read_metric(self, name):
        text = self.send_request("GET", "/metrics").body.decode()
        return float(re.search(rf"^estimand_{re.escape(name)} (.*)$", text, re.MULTILINE)[1])

    def list_driver_processes(self):
        tasks = pathlib.Path(f"/proc/{self.pid}/task").glob("*/children")
        return [int(pid) for path in tasks for pid in path.read_text().split()]

    def submit_job(self, spec, **options):
        return self.request_json("POST", "/v1/jobs", spec, **options)["id"]

    def get_job(self, job_id, wait_seconds=0):
        return self.request_json("GET", f"/v1/jobs/{job_id}?wait={wait_seconds}")


@pytest.fixture
def pocl(tmp_path):
    return PoclFixture(tmp_path)


@pytest.fixture
def device_daemon(pocl, tmp_path):
    """A daemon with --device opencl, which the test starts."""
    daemon = DeviceDaemon(tmp_path / "data", ["--device", "opencl"], environment=pocl.environment)
    yield daemon
    daemon.stop()
    print(daemon.read_log_tail())
