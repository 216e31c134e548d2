"""Ask/tell over HTTP. Expected results come from the same model as a formula."""

import concurrent.futures
import contextlib
import http.client
import json
import random

import estimand
import numpy as np
import pytest
from daemon_fixture import wait_until
from simulator_helpers import (
    create_client,
    post_json,
    start_daemon,
)

SQUARE = {"model": "u ~ uniform(0, 1); u * u", "method": "antithetic", "budget": 40, "seed": 7}


class AskTellClient:
    def __init__(self, daemon, token=None, **changes):
        self.daemon, self.token, self.changes = daemon, token, changes
        spec = SQUARE | {"model": "u ~ uniform(0, 1); [u]", "evaluator": "client"} | changes
        self.job = create_client(daemon, token).submit(spec)

    def post_request(self, route, body):
        return post_json(self.daemon, f"/v1/jobs/{self.job.id}/{route}", body, self.token)

    def wait_for_remaining(self, remaining, stored_results):
        """After a restart, stored answers are counted as they are read back."""
        wait_until(
            lambda: (
                self.post_request("tell", {"results": stored_results})[1]["remaining"] == remaining
            )
        )

    def ask(self, count=1000, **request):
        status, reply = self.post_request("ask", {"count": count, **request})
        assert status == 200, reply
        self.remaining = reply["remaining"]
        return reply["evaluations"]

    def tell(self, results):
        return self.post_request("tell", {"results": results})[0]

    def finish_job(self):
        while (evaluations := self.ask()) or self.remaining:
            assert self.tell(compute_squares(evaluations)) == 200
        return self.job.wait(60)

    def assert_matches_formula(self):
        formula = create_client(self.daemon).run(SQUARE | self.changes)
        # A net's values are summed in other groups than a formula's.
        tolerance = 1e-14 if formula.result["unit"] == "net" else 0
        np.testing.assert_allclose(self.finish_job().units(), formula.units(), rtol=tolerance)


def compute_squares(evaluations):
    return [
        {"id": item["id"], "values": [item["input"][0] * item["input"][0]]} for item in evaluations
    ]


def make_failures(evaluations):
    return [{"id": item["id"], "error": "no convergence"} for item in evaluations]


def test_first_ask_returns_all_requested_inputs(daemon):
    for budget in (4, 130, 5000):
        client = AskTellClient(daemon, budget=budget)
        evaluations = client.ask(budget + 1)
        assert (
            len({item["id"] for item in evaluations})
            == len(evaluations)
            == client.remaining
            == budget
        )
        assert client.ask() == [] and client.remaining == budget
        assert client.post_request("tell", {"results": compute_squares(evaluations[1:])}) == (
            200,
            {"remaining": 1},
        )
        assert client.job.refresh().document["progress"]["evaluations_done"] == budget - 1
        assert client.post_request("tell", {"results": compute_squares(evaluations[:1])}) == (
            200,
            {"remaining": 0},
        )
        client.assert_matches_formula()


def test_concurrent_clients_tell_in_any_order(daemon):
    client = AskTellClient(daemon, method="rqmc", budget=None, points=512, replicates=5)

    def run_worker(seed):
        generator, pending, leased_ids = random.Random(seed), [], []
        while (evaluations := client.ask(generator.randint(1, 90))) or pending:
            leased_ids += [item["id"] for item in evaluations]
            pending += compute_squares(evaluations)
            generator.shuffle(pending)
            submitted, pending = pending[:60], pending[60:]
            assert client.tell(submitted + submitted[:3]) == 200
        return leased_ids

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        leased_ids = [id for ids in pool.map(run_worker, range(8)) for id in ids]
    assert len(leased_ids) == len(set(leased_ids)) == 2560
    client.assert_matches_formula()


def test_exactly_one_of_conflicting_tells_is_accepted(daemon):
    client = AskTellClient(daemon, method="iid", budget=4)
    evaluations = client.ask()
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        tells = [[{"id": item["id"], "values": [k]} for item in evaluations] for k in range(6)]
        statuses = list(pool.map(client.tell, tells))
    assert sorted(statuses) == [200] + [409] * 5
    assert client.finish_job().units().ravel().tolist() == [statuses.index(200)] * 4


def test_tell_is_idempotent_and_conflicts_store_nothing(private_daemon):
    start_daemon(private_daemon)
    client = AskTellClient(private_daemon, budget=400)
    first, rest = compute_squares(client.ask(200)), compute_squares(client.ask(200))
    changed = [{**first[0], "values": [9]}, {"id": first[199]["id"], "error": "oops"}]

    def assert_outcomes_are_stored():
        assert client.tell(first) == 200
        assert [client.tell([item]) for item in changed] == [409, 409]

    assert_outcomes_are_stored()
    status, problem = client.post_request(
        "tell", {"results": [{**rest[0], "values": [5]}, changed[0]]}
    )
    assert (status, problem["code"], problem["field"]) == (409, "conflict", "results[1]")
    assert client.tell([rest[0], {**rest[0], "values": [5]}]) == 409
    private_daemon.kill()
    private_daemon.start()
    assert_outcomes_are_stored()
    assert client.tell(rest) == 200
    client.assert_matches_formula()
    assert_outcomes_are_stored()


def test_values_are_accepted_after_their_lease_expires(daemon):
    client = AskTellClient(daemon)
    short_lease, pending = client.ask(10, lease_seconds=0.3), client.ask(lease_seconds=600)
    # A slow machine may have let the first lease expire already.
    assert pending[:10] == short_lease or wait_until(client.ask) == short_lease
    assert client.ask() == []
    assert client.tell(compute_squares(short_lease + pending)) == 200
    client.assert_matches_formula()


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_leases_and_values_survive_a_restart(private_daemon, end):
    start_daemon(private_daemon, workers=1)
    client = AskTellClient(private_daemon, budget=600)
    submitted, pending = client.ask(300), client.ask(100)
    assert client.tell(compute_squares(submitted)) == 200
    expired = client.ask(100, lease_seconds=0.001)
    getattr(private_daemon, end)()
    private_daemon.start()
    assert client.tell(compute_squares(pending[:50] + expired[:50])) == 200
    evaluations = client.ask()
    assert (evaluations[:50], len(evaluations), client.remaining) == (expired[50:], 150, 200)
    assert client.tell(compute_squares(evaluations + pending)) == 200
    client.assert_matches_formula()


def test_only_answers_to_the_same_input_are_reused(private_daemon):
    """As after an upgrade, which restarts a job and may change an input by rounding."""
    start_daemon(private_daemon)
    client = AskTellClient(private_daemon)
    evaluations = client.ask(20, lease_seconds=0.001)
    assert client.tell([{"id": evaluations[0]["id"], "values": [99]}]) == 200
    assert client.tell(compute_squares(evaluations[1:])) == 200
    private_daemon.stop()
    private_daemon.run_sql_script(
        "DROP TRIGGER answers_no_update; UPDATE answers SET inputs = zeroblob(4) WHERE first = 0;"
        "UPDATE answers SET checksum ="
        " checksum(job, pilot, first, count, call, attempt, inputs, results, failure);"
        "UPDATE unfinished SET checkpoint = x'00';"
    )
    private_daemon.start()
    client.wait_for_remaining(21, stored_results=compute_squares(evaluations[1:2]))
    assert client.ask(1) == evaluations[:1]
    assert client.tell(compute_squares(evaluations)) == 200
    private_daemon.kill()
    private_daemon.start()
    client.wait_for_remaining(20, stored_results=compute_squares(evaluations[1:2]))
    assert client.ask(1, lease_seconds=0.001) != evaluations[:1]
    client.assert_matches_formula()


@pytest.mark.parametrize("failure", ['"error": "it <b>diverged</b>"', '"values": [null]'])
def test_failure_fails_the_job_and_no_later_input_is_leased(private_daemon, failure):
    start_daemon(private_daemon, workers=1)
    client = AskTellClient(private_daemon, method="iid", budget=1000)
    evaluations = client.ask(6)
    body = f'{{"results": [{{"id": "{evaluations[5]["id"]}", {failure}}}]}}'
    assert client.post_request("tell", body.encode())[0] == 200
    assert client.ask() == []
    assert client.tell(compute_squares(evaluations[:5])) == 200
    with pytest.raises(estimand.JobFailed, match=r"<b>diverged|null") as raised:
        client.job.wait(60)
    error = raised.value.problem
    assert (error["code"], error["unit"]) == ("evaluation_failed", 5)
    assert error["inputs"] == {"u": evaluations[5]["input"][0]}
    assert client.ask() == [] and client.remaining == 0


def test_retries_reuse_the_input_and_ignore_duplicate_failures(private_daemon):
    start_daemon(private_daemon)
    client = AskTellClient(
        private_daemon, method="iid", budget=4, on_failure={"retries": 2, "value": -1}
    )
    first = client.ask()
    for _ in range(4):
        assert client.tell(make_failures(first[:2]) + compute_squares(first[2:])) == 200
    private_daemon.kill()
    private_daemon.start()
    second = client.ask()
    assert [item["input"] for item in second] == [item["input"] for item in first[:2]]
    assert client.tell(compute_squares(second[:1]) + make_failures(second[1:])) == 200
    (third,) = client.ask()
    assert third["input"] == first[1]["input"] and client.tell(make_failures([third])) == 200
    job = client.finish_job()
    assert (job.result["attempts"], job.result["failed_units"]) == (3, 1)
    expected = [item["values"] for item in compute_squares(first)]
    assert job.units().tolist() == [expected[0], [-1], *expected[2:]]


def test_invalid_requests_name_the_field_and_change_nothing(daemon):
    client = AskTellClient(daemon)
    (valid,) = compute_squares(client.ask(1))
    for results, field in [
        ([valid, {"id": "e39", "values": [1]}], "results[1]"),
        ([{"id": "e40", "values": [1]}], "results[0]"),
        ([{"id": "e0r1", "values": [1]}], "results[0]"),
        ([{"id": "p0", "values": [1]}], "results[0]"),
        ([{**valid, "values": [1, 2]}], "results[0]"),
        ([{"id": valid["id"]}], "results[0]"),
        ([{**valid, "values": ["NA"]}], "results[0].values[0]"),
        ([{**valid, "value": [1]}], "results[0].value"),
        *(
            ([{**valid, "id": id}], "results[0].id")
            for id in (0, "", "e", "e00", "e-1", "e" + "9" * 30)
        ),
    ]:
        status, problem = client.post_request("tell", {"results": results})
        assert (status, problem["field"]) == (422, field), results
    assert [client.post_request("tell", body)[0] for body in ({}, b"", [], {"results": []})] == [
        422,
        400,
        422,
        200,
    ]
    for request in ({"count": 0}, {"count": 1.5}, {"lease_seconds": 0}, {"lease_seconds": 1e300}):
        status, problem = client.post_request("ask", request)
        assert (status, [problem["field"]]) == (422, list(request))
    assert client.post_request("tell", {"results": []})[1] == {"remaining": 40}
    status, reply = client.post_request("ask", b"")
    (other,) = compute_squares(reply["evaluations"])
    r_and_go_encodings = [
        {"id": [valid["id"]], "values": valid["values"][0]},
        {**other, "error": ""},
    ]
    assert client.tell(r_and_go_encodings) == 200
    client.assert_matches_formula()


def test_ask_and_tell_require_the_owner_or_an_admin(daemon):
    client = AskTellClient(daemon, daemon.create_token("ana"))
    results = compute_squares(client.ask(1))
    for client.token in (daemon.create_token("ben"), daemon.create_token("cy", "reader")):
        assert (client.post_request("ask", {})[0], client.tell(results)) == (403, 403)
    client.token = None
    assert client.tell(results) == 200
    client.job = create_client(daemon).run(SQUARE)
    assert (client.post_request("ask", {})[0], client.tell(results)) == (409, 409)
    assert post_json(daemon, "/v1/jobs/0000000000001/ask", {})[0] == 404


def test_disk_is_reserved_and_freed(private_daemon):
    start_daemon(private_daemon, settings="[quotas]\ndisk_bytes = 500 kB")
    size = {"method": "rqmc", "budget": None, "points": 1024}  # few units, many values
    client = AskTellClient(private_daemon, **size)
    for step in (lambda: None, client.finish_job):
        step()
        with pytest.raises(estimand.Refused, match="disk_bytes"):
            AskTellClient(private_daemon, **size)
    client.job.delete()
    wait_until(lambda: private_daemon.query_scalar("SELECT count(*) FROM answers") == 0)
    client = AskTellClient(private_daemon, **size)
    evaluations = client.ask()
    client.job.cancel()
    assert (client.tell(compute_squares(evaluations)), client.ask(), client.remaining) == (
        409,
        [],
        0,
    )
    assert private_daemon.query_scalar("SELECT count(*) FROM leases") == 0
    AskTellClient(private_daemon, **size)


def test_full_disk_rejects_requests_and_rolls_them_back(private_daemon):
    start_daemon(private_daemon)
    client = AskTellClient(private_daemon)
    evaluations = client.ask(10)
    with private_daemon.simulate_full_disk():
        assert client.post_request("ask", {"count": 10})[0] in (503, 507)
        assert client.tell([{"id": evaluations[0]["id"], "values": [9]}]) in (503, 507)
    evaluations += client.ask()
    assert len(evaluations) == 40 and client.tell(compute_squares(evaluations)) == 200
    client.assert_matches_formula()


def test_inputs_ahead_of_the_oldest_lease_are_bounded(daemon):
    wide_spec = {"model": "x[2000] ~ uniform(0, 1); x", "method": "iid", "budget": 10**6}
    job = create_client(daemon).submit(wide_spec, evaluator="client")
    ids = []
    while (batch := job.ask(10**6)).ids:
        ids += batch.ids
    assert 8e6 < len(ids) * 2000 * 8 < 17e6
    results = [{"id": id, "values": [0.5]} for id in ids if id != "e0"]
    assert post_json(daemon, f"/v1/jobs/{job.id}/tell", {"results": results})[0] == 200
    assert not job.ask(1).ids
    assert (
        post_json(daemon, f"/v1/jobs/{job.id}/tell", {"results": {"id": "e0", "values": 1}})[0]
        == 200
    )
    assert job.ask(1).ids
    job.delete()


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "pilot", "budget": 4000},
        {"method": "auto", "budget": 20000, "target": {"absolute": 1e-4}},
    ],
)
def test_a_kill_does_not_change_the_choice_of_a_pilot(private_daemon, changes):
    start_daemon(private_daemon)
    client = AskTellClient(private_daemon, **changes)
    first = compute_squares(client.ask(200))
    assert client.tell(first) == 200
    private_daemon.kill()
    private_daemon.start()
    uninterrupted = AskTellClient(private_daemon, **changes)
    assert client.finish_job().result == uninterrupted.finish_job().result
    assert (client.tell(first), client.tell([{**first[0], "values": [9]}])) == (200, 409)


def test_replay_leases_every_input_again(daemon):
    client = AskTellClient(daemon)
    original = client.finish_job()
    client.job = original.replay()
    assert client.finish_job().document["replay"]["identical"] is True
    assert not original.replay().evaluate(lambda x: x).document["replay"]["identical"]


def test_inputs_are_always_floats(daemon):
    model = "k ~ binomial(5, 0.5); [k, -0 * k, 1e5, 2^53, 1e22]"
    client = AskTellClient(daemon, model=model)
    inputs = [item["input"] for item in client.ask()]
    assert len(inputs) == 40 and {type(x) for row in inputs for x in row} == {float}
    assert {tuple(row[2:]) for row in inputs} == {(1e5, 2.0**53, 1e22)}
    client.job.cancel()


def test_corrupt_stored_value_fails_the_job(private_daemon):
    start_daemon(private_daemon)
    client = AskTellClient(private_daemon)
    assert client.tell(compute_squares(client.ask(10))) == 200
    private_daemon.stop()
    private_daemon.run_sql_script(
        "DROP TRIGGER answers_no_update; UPDATE answers SET results = zeroblob(length(results));"
    )
    private_daemon.start()
    with pytest.raises(estimand.JobFailed) as raised:
        client.job.wait(60)
    assert raised.value.code == "data_corrupt"


def test_unread_replies_shorten_batches_within_the_memory_budget(private_daemon):
    client = start_daemon(private_daemon, settings="[server]\nmemory_bytes = 256 MiB")
    spec = {"model": "x[100] ~ normal(0, 1); x", "method": "iid", "budget": 4000}
    job = client.submit(spec, evaluator="client")
    assert len(job.ask(3000, lease_seconds=0.001).ids) == 3000
    body = json.dumps({"count": 3000, "lease_seconds": 0.001})
    headers = {"Authorization": f"Bearer {private_daemon.token}"}
    reply_sizes = []
    with contextlib.ExitStack() as connections:
        for _ in range(16):
            connection = http.client.HTTPConnection(private_daemon.address)
            connections.callback(connection.close)
            connection.request("POST", f"/v1/jobs/{job.id}/ask", body, headers)
            reply_sizes.append(connection.getresponse().length)
        assert job.ask(1).ids
    assert min(reply_sizes) < max(reply_sizes) / 2
    job.cancel()
