"""Stopping the daemon while its jobs write."""

from daemon_fixture import wait_until

SPEC = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "budget": 40_000_000}


def test_a_stop_does_not_wait_for_jobs_that_keep_the_writer_busy(private_daemon):
    daemon = private_daemon.start()
    for _ in range(8):
        daemon.request_json("POST", "/v1/jobs", SPEC)
    wait_until(lambda: daemon.query_scalar("SELECT count(DISTINCT job) FROM units") == 8)
    daemon.stop()
    assert daemon.query_scalar("SELECT count(*) FROM unfinished") >= 4
