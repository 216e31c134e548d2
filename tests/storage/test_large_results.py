"""A large result counts toward its owner's quota, until its job is purged."""

from storage_support import assert_problem, get_job_path

SERIES = {"model": "z ~ normal(0, 1); y = z * linspace(1, 2, 400)", "outputs": ["y"]}
SERIES |= {"method": "iid", "budget": 100, "keep": "summaries"}


def test_large_results_fill_the_quota_and_a_purge_frees_it(private_daemon):
    daemon = private_daemon.start(settings="[quotas]\ndisk_bytes = 600KB")
    jobs = []
    for seed in range(10):
        reply = daemon.send_request("POST", "/v1/jobs?wait=60", SERIES | {"seed": seed})
        if reply.status != 201:
            break
        jobs.append(reply.json)
    assert_problem(reply, 429, "quota_exceeded")
    stored_bytes = daemon.query_scalar("SELECT stored_bytes FROM owners")
    document_bytes = sum(len(daemon.send_request("GET", get_job_path(job)).body) for job in jobs)
    assert len(jobs) > 1 and 0.95 * document_bytes < stored_bytes <= 600_000

    assert daemon.request_json("DELETE", get_job_path(jobs[0]))["result"] == jobs[0]["result"]
    for job in jobs:
        purged = daemon.request_json("DELETE", get_job_path(job) + "?purge=true")
        assert purged["result"] == job["result"] | {"outputs": [], "diagnostics": []}
    assert (
        daemon.query_scalar("SELECT stored_bytes + (SELECT count(*) FROM blobs) FROM owners") == 0
    )
    assert daemon.run_job(SERIES)["state"] == "done"
