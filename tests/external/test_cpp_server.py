"""A server on cpp-httplib, the HTTP library of UM-Bridge's C++ server."""

import subprocess

import estimand
import numpy as np
import pytest
from simulator_helpers import DIRECTORY, run_server, start_daemon

SPEC = {"model": "u ~ uniform(0, 1); sim(u)", "method": "iid", "budget": 100, "seed": 3}


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    program = tmp_path_factory.mktemp("httplib") / "server"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "cpp-httplib"], text=True)
    source = DIRECTORY / "httplib_server.cc"
    subprocess.run(["c++", source, "-o", program, *flags.split()], check=True)
    with run_server(program) as url:
        yield url


def test_exception_text_is_reported(private_daemon, server_url):
    client = start_daemon(private_daemon, f"sim={server_url}")
    with pytest.raises(estimand.JobFailed, match="exception: the Jacobian is singular"):
        client.run(SPEC, model="u ~ uniform(0, 1); sim(-u)")


def test_replies_do_not_wait_for_a_delayed_acknowledgment(private_daemon, server_url):
    """Linux delays an acknowledgment by at least 40 ms, which would affect most of the calls."""
    client = start_daemon(private_daemon, f"sim={server_url}")
    formula = client.run(SPEC, model="u ~ uniform(0, 1); u * u")
    assert np.array_equal(client.run(SPEC).units(), formula.units())
    call_times = client.run(SPEC, model="u ~ uniform(0, 1); sim(u + 1)").units().ravel()
    assert np.quantile(np.diff(np.sort(call_times)), 0.4) < 0.04
