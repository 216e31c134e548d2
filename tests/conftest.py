"""Fixtures for all Python tests: the repository root, the built program and daemons."""

import pytest
from daemon_fixture import PROGRAM, ROOT, DaemonFixture


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def program():
    return PROGRAM


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """A running daemon with default settings, shared by the tests of one module."""
    with DaemonFixture(tmp_path_factory.mktemp("data")) as running:
        yield running


@pytest.fixture
def private_daemon(tmp_path):
    """A daemon for one test, which calls start(). Its log is reported if the test fails."""
    daemon = DaemonFixture(tmp_path / "data")
    yield daemon
    daemon.stop()
    print(daemon.read_log_tail())
