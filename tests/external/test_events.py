"""The events route, through HTTP, the Python client and the command line."""

import concurrent.futures
import json
import shutil
import subprocess

import estimand
import pytest
from daemon_fixture import ROOT, wait_until
from simulator_helpers import create_client, start_daemon

SQUARE = {"model": "u ~ uniform(0, 1); u^2", "method": "iid", "budget": 4}
FAILING = SQUARE | {"model": "u ~ uniform(0, 1); log(-u)"}
UNANSWERED = SQUARE | {"evaluator": "client"}


def list_events(client, after="0", **filters):
    """Returns every (job, state) after the cursor `after`."""
    events = []
    while (page := client.events(after, **filters)).events:
        events += [(event.job, event.state) for event in page.events]
        after = page.next
    return events


def count_long_polls(daemon):
    metrics = daemon.send_request("GET", "/metrics").body.decode()
    return int(metrics.split("\nestimand_long_polls ")[1].split()[0])


def test_events_are_in_the_order_in_which_jobs_end(private_daemon):
    client = start_daemon(private_daemon)
    assert client.events() == estimand.EventPage([], "0")
    last = client.submit(UNANSWERED, tags=["a"])
    done, failed = client.run(SQUARE, tags=["a", "b"], name="n"), client.submit(FAILING)
    failed.refresh(60)
    cursor = client.events("latest").next
    last.purge()
    expected = [(done.id, "done"), (failed.id, "failed"), (last.id, "cancelled")]
    assert list_events(client) == list_events(client, limit=1) == expected
    assert list_events(client, cursor) == expected[2:]
    assert list_events(client, tag="a") == expected[::2]
    assert list_events(client, tag=["a", "b"]) == list_events(client, name="n") == expected[:1]
    assert list_events(client, state="failed") == expected[1:2]
    assert list_events(client, problem=failed.document["problem_hash"]) == expected[1:2]
    assert list_events(client, owner="admin") == expected
    assert client.events(owner="absent") == estimand.EventPage([], client.events().next)


@pytest.mark.parametrize("query", ["after=x", "after=-1", "state=running", "limit=0", "cursor=1"])
def test_an_invalid_query_names_its_parameter(daemon, query):
    reply = daemon.send_request("GET", "/v1/events?" + query)
    assert (reply.status, reply.json["field"]) == (400, query.split("=")[0])


def test_a_long_poll_ends_at_the_first_matching_event_or_at_shutdown(private_daemon):
    client = start_daemon(private_daemon)
    assert client.events(wait=0.05).events == []
    with concurrent.futures.ThreadPoolExecutor() as executor:
        poll = executor.submit(client.events, wait=60, tag="mine")
        wait_until(lambda: count_long_polls(private_daemon) == 1)
        client.run(SQUARE)
        job = client.run(SQUARE, tags=["mine"])
        page = poll.result(timeout=50)
        assert page.events == [estimand.Event(job.id, "done")]
        poll = executor.submit(client.events, page.next, wait=60)
        wait_until(lambda: count_long_polls(private_daemon) == 1)
        private_daemon.stop()
        assert poll.result(timeout=50) == estimand.EventPage([], page.next)


def test_no_event_is_lost_or_repeated_across_crashes(private_daemon):
    client = start_daemon(private_daemon)
    job_count, seen = 90, []

    def consume_events():
        cursor = "0"
        while len(seen) < job_count:
            page = client.events(cursor, wait=1, limit=7)
            seen.extend(event.job for event in page.events)
            cursor = page.next

    def submit_job(index):
        return client.submit(SQUARE, budget=10 ** (1 + index % 5)).id

    client.events()
    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        consumer = executor.submit(consume_events)
        ids = executor.map(submit_job, range(job_count))
        for count in (10, 40):
            wait_until(lambda count=count: len(seen) >= count)
            private_daemon.kill()
            private_daemon.start()
        consumer.result(timeout=80)
    assert sorted(seen) == sorted(ids)
    assert [job for job, _ in list_events(client)] == seen


def test_a_cursor_outlives_the_restore_of_an_older_backup(private_daemon, tmp_path):
    client = start_daemon(private_daemon)
    command = [private_daemon.program, "backup", tmp_path / "backup.db"]
    command += ["--data", private_daemon.data_directory]
    subprocess.run(command, check=True)
    for _ in range(3):
        client.run(SQUARE)
    cursor = client.events().next
    private_daemon.stop()
    command[1] = "restore"
    subprocess.run(command, check=True)
    job = create_client(private_daemon.start()).run(SQUARE)
    assert list_events(client, cursor) == [(job.id, "done")]


def test_the_jobs_of_a_released_store_have_events(private_daemon):
    fixture = ROOT / "tests/fixtures/0.1.0"
    private_daemon.data_directory.mkdir(0o700)
    shutil.copyfile(fixture / "estimand.db", private_daemon.data_directory / "estimand.db")
    token = json.loads((fixture / "record.json").read_text())["tokens"]["admin"]
    (private_daemon.data_directory / "admin.token").write_text(token)
    client = start_daemon(private_daemon)
    jobs = {job.id: job.cancel() for job in client.jobs()}
    events = list_events(client)
    assert sorted(events) == sorted((job.id, job.state) for job in jobs.values())
    times = [jobs[id].document["ended_at"] for id, _ in events]
    assert times == sorted(times)


def test_the_command_lists_and_follows(private_daemon):
    client = start_daemon(private_daemon)
    first = client.run(SQUARE)
    options = {"env": {"ESTIMAND_URL": private_daemon.url, "ESTIMAND_TOKEN": private_daemon.token}}
    command = [private_daemon.program, "events"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    assert listed.stdout == f"{first.id} done\n"
    command += ["--after", listed.stderr.split()[-1], "--follow", "--json", "--state=failed"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            assert json.loads(process.stdout.readline())["events"] == []
            client.run(SQUARE)
            failed = client.submit(FAILING)
            page = json.loads(process.stdout.readline())
            assert page["events"] == [{"job": failed.id, "state": "failed"}]
        finally:
            process.kill()
