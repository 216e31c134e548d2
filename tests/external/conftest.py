"""Fixtures for the tests of simulators, ask/tell and the Python client."""

import sys

import pytest
from daemon_fixture import ROOT

sys.path[:0] = [str(ROOT / path) for path in ("tests/external", "src/python", "docs/examples")]

from mock_simulator import MockSimulator  # noqa: E402


@pytest.fixture
def create_mock():
    """`create_mock(model)` returns a MockSimulator that has not been started."""
    mocks = []

    def create_mock(*model):
        mocks.append(MockSimulator(*model))
        return mocks[-1]

    yield create_mock
    for mock in mocks:
        mock.close()


@pytest.fixture
def mock(create_mock):
    return create_mock().start()
