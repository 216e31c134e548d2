"""Large bodies and replies: truncation is always visible, and memory stays bounded."""

import concurrent.futures
import contextlib
import http.client
import json
import re
import shutil
import socket
import subprocess

import pytest
from daemon_fixture import TIMEOUT_SECONDS, wait_until
from storage_support import SMALL_SPEC, get_job_path

UNIT_COUNT = 1_500_000  # about 45 MB of CSV, which no socket buffer holds

NGINX_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass {url}; proxy_max_temp_file_size 0; }}
    }}
}}
"""


def open_request(daemon, line, *, port=None, headers=""):
    """Sends a request's headers on a new socket, and returns the socket."""
    port = port or int(daemon.address.rpartition(":")[2])
    connection = socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS)
    headers += f"Host: localhost\r\nAuthorization: Bearer {daemon.token}\r\nConnection: close\r\n"
    connection.sendall(f"{line}\r\n{headers}\r\n".encode())
    return connection


def read_headers(connection):
    """Returns the response, which takes ownership of `connection`."""
    with connection:
        response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def create_csv_path(daemon, **fields):
    job = daemon.run_job(SMALL_SPEC | {"budget": UNIT_COUNT} | fields)
    return get_job_path(job) + "/units?format=csv"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def run_nginx(daemon, directory):
    """Runs nginx as a proxy with its default HTTP/1.0 upstream, and yields its port."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (directory / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port, url=daemon.url))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            wait_until(lambda: nginx.poll() is not None or is_listening(port))
            assert nginx.poll() is None
            yield port
        finally:
            nginx.terminate()


@pytest.mark.parametrize("interruption", ["kill", "stop", "delete"])
@pytest.mark.parametrize("transport", ["HTTP/1.1", "HTTP/1.0", "nginx"])
def test_a_truncated_csv_is_an_error(private_daemon, tmp_path, transport, interruption):
    daemon = private_daemon.start()
    path = create_csv_path(daemon)
    proxy = run_nginx(daemon, tmp_path) if transport == "nginx" else contextlib.nullcontext()
    with proxy as port:
        line = f"GET {path} {'HTTP/1.1' if port else transport}"
        with read_headers(open_request(daemon, line, port=port)) as response:
            assert response.readline() == b"index,status,value\n"
            if interruption == "delete":
                daemon.request_json("DELETE", path.partition("/units")[0])
                wait_until(lambda: daemon.query_scalar("SELECT count(*) FROM units") == 0)
            else:
                getattr(daemon, interruption)()
            with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
                response.read()


@pytest.mark.parametrize("keep", ["units", "summaries"])
def test_a_csv_is_the_same_through_a_proxy(daemon, tmp_path, keep):
    path = create_csv_path(daemon, budget=200_000, keep=keep) + "&offset=5"
    expected = daemon.send_request("GET", path).body
    assert expected.count(b"\n") == 1 + 200_000 - 5
    with (
        run_nginx(daemon, tmp_path) as port,
        read_headers(open_request(daemon, f"GET {path} HTTP/1.1", port=port)) as response,
    ):
        assert response.length == len(expected)
        assert response.read() == expected


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/1.0"])
def test_head_sends_no_body(daemon, version):
    csv_path = create_csv_path(daemon, budget=200_000)
    for path in (csv_path, csv_path + "&limit=1", "/v1/jobs", "/healthz", "/absent"):
        connection = open_request(daemon, f"HEAD {path} {version}")
        with connection, connection.makefile("rb") as stream:
            headers, _, body = stream.read().partition(b"\r\n\r\n")
        assert headers.split()[1] == (b"404" if path == "/absent" else b"200")
        assert body == b""


def make_padded_spec(size):
    """Returns a spec of about `size` bytes that compiles at once."""
    return SMALL_SPEC | {"model": "#" * size + "\n" + SMALL_SPEC["model"]}


def read_request_metric(daemon, name):
    text = daemon.send_request("GET", "/metrics").body.decode()
    return float(re.search(rf'^estimand_{name}{{kind="request"}} (.+)$', text, re.MULTILINE)[1])


def read_json_reply(connection):
    with read_headers(connection) as response:
        return response.status, json.loads(response.read())


MEMORY_SETTINGS = "[server]\nmemory_bytes = 256MiB"
MAX_REQUEST_BYTES = 48 << 20  # the requests' share of that budget


@pytest.mark.parametrize("route", ["{job}", "{job}/protocol", "/v1/jobs"])
def test_unread_replies_wait_for_memory(private_daemon, route):
    daemon = private_daemon.start(settings=MEMORY_SETTINGS)
    reader_token = daemon.create_token("reader", "reader")
    path = route.format(job=get_job_path(daemon.run_job(make_padded_spec(7_000_000))))
    expected = daemon.send_request("GET", path).body
    connections = [open_request(daemon, f"GET {path} HTTP/1.1") for _ in range(16)]
    wait_until(lambda: read_request_metric(daemon, "memory_waiters") >= 10)
    assert read_request_metric(daemon, "memory_reserved_bytes") <= MAX_REQUEST_BYTES
    assert daemon.request_json("POST", "/v1/validate", SMALL_SPEC, token=reader_token)["dimension"]
    assert daemon.run_job(SMALL_SPEC | {"model": "u ~ uniform(0, 1); u"})["state"] == "done"

    def read_body(connection):
        with read_headers(connection) as response:
            return expected[100:-100] in response.read()

    with concurrent.futures.ThreadPoolExecutor(len(connections)) as pool:
        assert all(pool.map(read_body, connections))
    wait_until(lambda: read_request_metric(daemon, "memory_reserved_bytes") == 0)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_large_bodies_wait_for_memory_and_none_is_rejected(private_daemon, is_chunked):
    daemon = private_daemon.start(settings=MEMORY_SETTINGS)
    body = json.dumps(SMALL_SPEC).encode().ljust(4 << 20)
    header = "Transfer-Encoding: chunked" if is_chunked else f"Content-Length: {len(body)}"
    data = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body) if is_chunked else body
    connections = [
        open_request(daemon, "POST /v1/validate HTTP/1.1", headers=header + "\r\n")
        for _ in range(16)
    ]
    first_part_size = 40_000
    for connection in connections:
        connection.sendall(data[:first_part_size])
    wait_until(lambda: read_request_metric(daemon, "memory_waiters") >= 12)
    assert read_request_metric(daemon, "memory_reserved_bytes") <= MAX_REQUEST_BYTES
    assert daemon.run_job(SMALL_SPEC)["state"] == "done"

    def finish_request(connection):
        connection.sendall(data[first_part_size:])
        return read_json_reply(connection)[0]

    with concurrent.futures.ThreadPoolExecutor(len(connections)) as pool:
        assert set(pool.map(finish_request, connections)) == {200}
    wait_until(lambda: read_request_metric(daemon, "memory_reserved_bytes") == 0)


def test_the_daemon_stops_while_requests_wait_for_memory(private_daemon):
    daemon = private_daemon.start(settings=MEMORY_SETTINGS)
    path = get_job_path(daemon.run_job(make_padded_spec(7_000_000)))
    with contextlib.ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(open_request(daemon, f"GET {path} HTTP/1.1"))
            upload = open_request(
                daemon, "POST /v1/jobs HTTP/1.1", headers="Content-Length: 4000000\r\n"
            )
            stack.enter_context(upload).sendall(b" " * 40_000)
        wait_until(lambda: read_request_metric(daemon, "memory_waiters") >= 12)
        daemon.stop()


def test_pages_of_large_jobs_list_each_job_once(private_daemon):
    daemon = private_daemon.start()
    specs = [SMALL_SPEC, make_padded_spec(4_000_000), make_padded_spec(40_000)] * 4
    expected_ids = [daemon.run_job(spec)["id"] for spec in specs][::-1]
    pages = [daemon.request_json("GET", "/v1/jobs")]
    while pages[-1]["next"]:
        pages.append(daemon.request_json("GET", f"/v1/jobs?cursor={pages[-1]['next']}"))
    assert [job["id"] for page in pages for job in page["jobs"]] == expected_ids
    assert 1 < len(pages) <= 4
