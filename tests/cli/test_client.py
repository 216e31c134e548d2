"""The commands that call a daemon, against a real one."""

import contextlib
import csv
import hashlib
import http.server
import io
import json
import socket
import subprocess
import threading
import unicodedata

import pytest

SQUARE = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "budget": 4000, "seed": 1}
LONG_RUNNING_JOB = SQUARE | {"budget": 10**12, "keep": "summaries"}


def submit_job(client, spec, *flags):
    return client("submit", "-", "--json", *flags, stdin=spec).json


@contextlib.contextmanager
def mock_server(*replies):
    """Sends each (status, body) in order, or disconnects for None. Yields (URL, requests)."""
    requests, remaining = [], iter(replies)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self.headers)
            if reply := next(remaining):
                self.send_response(reply[0])
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(reply[1].encode())

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    "spec", [SQUARE, SQUARE | {"method": "auto", "budget": 10**6, "target": {"absolute": 1e-4}}]
)
def test_the_daemon_and_run_agree(client, spec):
    posted, local = submit_job(client, spec), client("run", "-", "--json", stdin=spec).json
    assert posted.keys() == local.keys()
    for key in ("state", "protocol", "protocol_hash", "problem_hash", "result"):
        assert posted[key] == local[key]


def test_a_job_is_shown_saved_and_replayed(client, estimand):
    job = submit_job(client, SQUARE, "--seed", 2, "--name", "kept")
    assert client("show", job["id"], "--json").json == job
    assert client("show", job["id"]).stdout.startswith(f'Job {job["id"]} "kept": done')
    assert client("replay", job["id"]).find_row("replay") == ["identical", "to", job["id"]]
    assert estimand("replay", "-", stdin=job).find_row("replay") == ["identical", "to", job["id"]]

    protocol = client("show", job["id"], "--protocol").stdout
    assert "sha256:" + hashlib.sha256(protocol.encode()).hexdigest() == job["protocol_hash"]
    estimand("replay", "-", "--digest", job["result"]["digest"], stdin=protocol)

    units = list(csv.DictReader(io.StringIO(client("show", job["id"], "--units").stdout)))
    mean = sum(float(unit["value"]) for unit in units) / 2000
    assert mean == pytest.approx(job["result"]["outputs"][0]["estimate"], rel=1e-13)


def test_jobs_are_filtered_and_paged(client, daemon):
    tag, name = "a&b=é +", "\x1b[2J\nname"
    ids = [daemon.run_job(SQUARE | {"tags": [tag], "name": name})["id"] for _ in range(103)][::-1]
    assert client("jobs", "--tag", tag, "--all", "--ids").stdout.split() == ids
    page = client("jobs", "--name", name, "--limit", 101, "--json").json
    assert [job["id"] for job in page["jobs"]] == ids[:101] and page["next"]
    table = client("jobs", "--tag", tag)
    assert (
        len(table.stdout.splitlines()) == 21
        and "\x1b" not in table.stdout
        and "--all" in table.stderr
    )
    assert "done" in table.find_row(ids[0]) and "0.33" in table.stdout
    assert client("jobs", "--tag", tag, "--state", "failed").stdout == "No jobs.\n"
    assert client("jobs", "--tag", tag, "--owner", "nobody").stdout == "No jobs.\n"


def test_a_job_is_waited_for_and_cancelled(client):
    id = client("submit", "-", "--detach", stdin=LONG_RUNNING_JOB).stdout.strip()
    waiting, screen, terminal = client.wait_for_progress_bar("show", id, "--wait")
    with waiting, terminal:
        cancelled = client("cancel", "absent", id, status=3)
        out, _ = waiting.communicate()
    assert cancelled.stdout == f"Job {id}: cancelled\n" and "[not_found]" in cancelled.stderr
    assert waiting.returncode == 1 and b"cancelled" in out and "[----" in screen


def test_delete_frees_units_and_purge_erases_the_model(client):
    id = submit_job(client, SQUARE | {"model": "u ~ uniform(0, 1); a * u^3", "params": {"a": 2}})[
        "id"
    ]
    before = client("show", id, "--json").json
    assert client("delete", id).stdout == f"Job {id}: units deleted\n"
    assert "[units_deleted]" in client("show", id, "--units", status=3).stderr
    assert client("show", id, "--json").json["protocol"] == before["protocol"]

    partly_rejected = client("delete", "--purge", "--json", "absent", id, status=3)
    problem, purged = map(json.loads, partly_rejected.stdout.splitlines())
    assert problem["code"] == "not_found"
    assert purged["purged"] and purged["protocol"]["model"] is None
    assert (purged["protocol_hash"], purged["result"]) == (
        before["protocol_hash"],
        before["result"],
    )
    assert "were erased" in client("show", id).stdout
    assert "[job_purged]" in client("replay", id, status=3).stderr


def test_discrete_quantiles_are_not_rounded(client):
    spec = {"model": "k ~ bernoulli(0.5); 1 + 12344 * k", "method": "rqmc", "points": 64}
    summary = client("submit", "-", stdin=spec | {"quantiles": [0.5]}).stdout
    assert ["value", "0.5", "1", "[1,", "12345]"] in map(str.split, summary.splitlines())


UNSAFE_TEXT = "\x1b]0;title\x07 \x9b2J \x7f \u202e \U000e0041 \r é"


def has_unsafe_characters(terminal_output):
    text = terminal_output.replace("\r\n", "")
    return any(unicodedata.category(character) in ("Cc", "Cf") for character in text)


def test_no_output_format_writes_control_characters_to_a_terminal(client):
    spec = SQUARE | {"model": f"# {UNSAFE_TEXT[:-3]}\nu ~ uniform(0, 1); u", "name": UNSAFE_TEXT}
    id = submit_job(client, spec)["id"]
    for command in [("jobs",), ("jobs", "--json"), ("show", id), ("show", id, "--protocol")]:
        assert not has_unsafe_characters(client.run_on_terminal(*command))
    document = client.run_on_terminal("show", id, "--json")
    assert not has_unsafe_characters(document) and json.loads(document)["name"] == UNSAFE_TEXT


def test_streamed_units_are_escaped_only_on_a_terminal(client):
    # The body is long enough that the chunks of the download split some UTF-8 sequences.
    body = f"index,{UNSAFE_TEXT}\r\n" + "€€€€€\r\n" * 20000
    with mock_server((200, body), (200, body)) as (url, _):
        assert client("show", "abc", "--units", "--server", url).stdout == body
        output = client.run_on_terminal("show", "abc", "--units", "--server", url)
    assert not has_unsafe_characters(output)
    assert output.startswith("index,\\u001b]0;title\\u0007") and output.count("€") == 100000


def test_waiting_survives_a_daemon_restart(estimand, private_daemon, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(LONG_RUNNING_JOB))
    with private_daemon as first:
        client = estimand.with_environment(ESTIMAND_URL=first.url, ESTIMAND_TOKEN=first.token)
        waiting = client.start("submit", "spec.json")
        id = waiting.stderr.readline().decode().split()[4].rstrip(".")
    with waiting, private_daemon:
        client("cancel", id)
        out, _ = waiting.communicate()
    assert waiting.returncode == 1 and b"cancelled" in out


def test_rejections_and_failures_set_the_exit_status(client):
    odd = client("submit", "-", "--json", "--budget", 5, stdin=SQUARE, status=3)
    assert odd.json["suggestions"] == [4, 6]
    failing = SQUARE | {"model": "u ~ uniform(0, 1); log(u - 0.5)"}
    assert "evaluation_failed" in client("submit", "-", stdin=failing, status=1).stdout
    assert (
        "[unauthorized]" in client.with_environment(ESTIMAND_TOKEN="wrong")("jobs", status=3).stderr
    )
    for id in ("absent", "..", "", "a/../../../metrics", "a?b"):
        assert not client("show", id, "--protocol", status=3).stdout


def test_flags_override_the_environment(estimand, daemon):
    misconfigured = estimand.with_environment(ESTIMAND_URL="ftp://", ESTIMAND_TOKEN="wrong")
    schemeless_url = daemon.url.removeprefix("http://") + "/"
    misconfigured(
        "jobs", "--server", schemeless_url, "--token-file", daemon.data_directory / "admin.token"
    )
    assert "ESTIMAND_TOKEN" in estimand("jobs", "--server", daemon.url, status=2).stderr


def test_token_is_not_sent_over_plain_http_or_to_a_proxy(client, daemon):
    # 0.0.0.0 is not a loopback address by name, though it reaches the test's own daemon.
    wildcard_url = daemon.url.replace("127.0.0.1", "0.0.0.0")
    assert "token unencrypted" in client("jobs", "--server", wildcard_url, status=2).stderr
    client.with_environment(no_proxy="*")("jobs", "--server", wildcard_url, "--allow-http")
    client.with_environment(ESTIMAND_TOKEN="a\r\nX-Forged: b")("jobs", status=2)
    with_password = daemon.url.replace("//", "//user:secret@")
    assert "secret" not in client("jobs", "--server", with_password, status=2).stderr
    with mock_server((302, "")) as (url, requests):
        client.with_environment(http_proxy=url, no_proxy="", NO_PROXY="")("jobs")
        assert "status 302" in client("jobs", "--server", url, status=4).stderr
    assert len(requests) == 1


def test_a_certificate_must_be_trusted(estimand, private_daemon, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=lab"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    private_daemon.options = ["--tls-certificate", certificate, "--tls-key", key]
    with private_daemon as daemon:
        client = estimand.with_environment(ESTIMAND_URL=daemon.url, ESTIMAND_TOKEN=daemon.token)
        assert "certificate" in client("jobs", status=4).stderr
        client("jobs", "--cacert", certificate)


def test_an_absent_or_busy_daemon_exits_with_4(client):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "No answer from" in client("jobs", "--server", address, status=4).stderr
    busy = json.dumps({"status": 429, "code": "queue_full", "detail": "Later."})
    with mock_server((429, busy), (200, "<html>")) as (url, _):
        assert "Later." in client("submit", "-", "--server", url, stdin=SQUARE, status=4).stderr
        assert "Check the address" in client("jobs", "--server", url, status=4).stderr


def test_a_lost_reply_is_retried_with_the_same_key(client):
    with mock_server(None, (201, '{"id": "abc"}')) as (url, requests):
        assert client("submit", "-", "--detach", "--server", url, stdin=SQUARE).stdout == "abc\n"
    assert requests[0]["Idempotency-Key"] == requests[1]["Idempotency-Key"] is not None


def test_malformed_document_is_printed_escaped(client):
    escape = "\x1b[2J"
    output = {
        "name": escape,
        "estimate": 1e308,
        "mcse": 5e-324,
        "interval": [escape],
        "quantiles": 1,
    }
    result = {
        "unit": escape,
        "units": -1,
        "outputs": [output, 3],
        "diagnostics": [{"code": escape}],
    }
    job = {"id": escape, "result": result | {"pilot": [1]}, "error": {"inputs": [escape]}}
    with mock_server((200, json.dumps(job))) as (url, _):
        assert "\x1b" not in client("show", "abc", "--server", url).stdout
