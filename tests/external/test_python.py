"""The Python client, and the examples in Python, R and the shell."""

import concurrent.futures
import copy
import http.server
import json
import math
import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import threading

import estimand
import numpy as np
import pytest
from simulator_helpers import create_client, start_daemon

PAIRS = {"method": "antithetic", "budget": 600, "seed": 5}


@pytest.fixture
def client(daemon):
    return create_client(daemon)


@pytest.fixture
def run_command(daemon, tmp_path):
    def run_command(*command, **variables):
        variables |= {"ESTIMAND_URL": daemon.url, "ESTIMAND_TOKEN": daemon.token, "no_proxy": "*"}
        environment = os.environ | variables
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True)

    return run_command


def test_numpy_values_round_trip_exactly(client):
    draws = np.random.default_rng(1).random((12000, 1))
    job = client.run(
        model="u ~ uniform(0, 1); A = M * u",
        params={"M": np.array([[1, 2], [4, 8]], dtype=np.float32)},
        outputs=["A"],
        method="antithetic",
        budget=np.int64(24000),
        draws=draws,
    )
    members = job.units(members=True)
    assert np.array_equal(members, np.stack([draws, 1 - draws], axis=1) * [1, 2, 4, 8])
    np.testing.assert_allclose(job.units(), members.mean(axis=1), rtol=1e-15)
    assert list(job.outputs) == ["A[0,0]", "A[0,1]", "A[1,0]", "A[1,1]"]
    with pytest.raises(ValueError, match="Name one"):
        job.output()


def test_jobs_are_listed_and_fetched(client):
    spec = PAIRS | {"model": "u ~ uniform(0, 1); u^2", "tags": ["a b+c"], "seed": 2**64 - 1}
    ids = [client.run(spec).id for _ in range(3)]
    assert [job.id for job in client.jobs(tag="a b+c", limit="2")] == ids[::-1]
    assert client.job(ids[0]).document["protocol"]["seed"] == str(2**64 - 1)


def test_exceptions_contain_the_daemon_error(daemon, client):
    with pytest.raises(estimand.Refused, match=r"(?s)'v'.*\^") as rejected:
        client.validate(PAIRS, model="u ~ uniform(0, 1); v")
    assert rejected.value.code == "model_error"
    job = client.submit(PAIRS, model="u ~ uniform(0, 1); log(u - 0.1)")
    with pytest.raises(estimand.JobFailed) as failed:
        job.wait()
    assert failed.value.code == "evaluation_failed" and np.isnan(job.units()[-1, 0])
    job = client.submit(PAIRS, model="u ~ uniform(0, 1); u", evaluator="client")
    with pytest.raises(TimeoutError):
        job.wait(0.01)
    with pytest.raises(estimand.JobFailed, match="cancelled"):
        job.cancel().wait()
    with pytest.raises(estimand.Refused, match="token"):
        estimand.Client(daemon.url, "wrong").job(job.id)


def test_token_is_not_sent_over_remote_http(create_mock):
    with pytest.raises(ValueError, match="in the clear"):
        estimand.Client("http://daemon.invalid", "token")
    with pytest.raises(estimand.Unreachable):
        estimand.Client(create_mock().url, "token").job("1")


def test_https_needs_a_certificate_that_is_trusted(private_daemon, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=estimand"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    default_client = start_daemon(
        private_daemon, settings=f"[server]\ntls_certificate = {certificate}\ntls_key = {key}"
    )
    with pytest.raises(estimand.Unreachable, match="certificate"):
        list(default_client.jobs())
    client = estimand.Client(
        private_daemon.url,
        token_file=private_daemon.data_directory / "admin.token",
        cacert=certificate,
    )
    assert client.estimate(lambda u: u, ["uniform(0, 1)"], **PAIRS).output().estimate == 0.5


def test_all_input_and_output_forms_agree(client):
    declarations = "a ~ normal(0, 1); B[2, 3] ~ uniform(0, 1); c[2] ~ exponential(mean=2)\n"
    design = PAIRS | {"outputs": ["y", "z"]}
    expected = client.run(design, model=declarations + "y = a * B[1, 0]; z = c[1]").result["digest"]
    named = {"a": "normal(0, 1)", "B[2, 3]": "uniform(0, 1)", "c[2]": "exponential(mean=2)"}
    listed = ["normal(0, 1)", *["uniform(0, 1)"] * 6, *["exponential(mean=2)"] * 2]
    for f, inputs in [
        (lambda a, B, c: (a * B[:, 1, 0], c[:, 1]), named),
        (lambda x: {"z": x[:, 8], "y": x[:, 0] * x[:, 4]}, listed),
        (lambda x: x, declarations + "[a * B[1, 0], c[1]]"),
    ]:
        assert client.estimate(f, inputs, **design).result["digest"] == expected


def test_fitted_controls_and_failures_through_estimate(client):
    controls = [{"output": "y", "control": "x", "mean": 0}]
    design = {"method": "iid", "budget": 2000, "seed": 1, "outputs": ["y", "x"]}
    client_job = client.estimate(
        lambda x: (x * x + x, x), {"x": "normal(0, 1)"}, controls=controls, **design
    )
    formula = client.run(design, model="x ~ normal(0, 1); y = x * x + x", controls=controls)
    assert client_job.output("y").estimate == pytest.approx(formula.output("y").estimate, rel=1e-12)
    for f in (
        lambda x: np.where(x < 0.5, np.inf, 1),
        lambda x: np.ma.masked_array(x * 0 + 1, x < 0.5),
    ):
        job = client.estimate(f, ["uniform(0, 1)"], on_failure={"value": 0}, **PAIRS)
        assert job.output().estimate == 0.5
        with pytest.raises(estimand.JobFailed):
            client.estimate(f, ["uniform(0, 1)"], **PAIRS)


@pytest.mark.parametrize(
    ("f", "error"),
    [(lambda x: 1 / 0, ZeroDivisionError), (np.sum, ValueError), (lambda x: x * 1j, TypeError)],
)
def test_job_is_cancelled_if_the_function_raises(client, f, error):
    with pytest.raises(error):
        client.estimate(f, ["uniform(0, 1)"], name="broken", **PAIRS)
    assert next(client.jobs(name="broken")).state == "cancelled"


def test_transposed_square_values_are_rejected(client):
    design = PAIRS | {"budget": 8, "outputs": ["y", "z"], "batch_size": 2}
    with pytest.raises(ValueError, match="shape"):
        client.estimate(lambda u: [u, 2 * u], {"u": "uniform(0, 1)"}, **design)
    job = client.estimate(lambda u: (u, 2 * u), {"u": "uniform(0, 1)"}, **design)
    assert job.units().tolist() == [[0.5, 1]] * 4


def test_units_are_read_whatever_the_output_names(client):
    names = ['a\n"b",', "status"]
    job = client.estimate(lambda u: (u, 2 * u), {"u": "uniform(0, 1)"}, outputs=names, **PAIRS)
    assert job.units().tolist() == [[0.5, 1]] * 300


def test_an_output_prints_to_the_digits_of_its_interval():
    for estimate, half_width, text in [
        (2.96512, 0.1001, "2.97 ± 0.10"),
        (1234.56, 12.3, "1235 ± 12"),
        (-9.96441e-8, 1.23e-11, "-9.9644e-08 ± 1.2e-11"),
        (0.5, 0, "0.5 ± 0"),
    ]:
        interval = (estimate - half_width, estimate + half_width)
        assert str(estimand.Output("y", estimate, None, interval, {})) == "y = " + text


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_process_pool_shares_a_job(client, start_method):
    job = client.submit(PAIRS, model="u ~ uniform(0, 1); u", evaluator="client")
    with concurrent.futures.ProcessPoolExecutor(
        2, multiprocessing.get_context(start_method)
    ) as pool:
        workers = [pool.submit(job.evaluate, np.sqrt, batch_size=10) for _ in range(2)]
        digests = {worker.result().result["digest"] for worker in workers}
    assert digests == {client.run(PAIRS, model="u ~ uniform(0, 1); sqrt(u)").result["digest"]}


def test_pickles_and_reprs_contain_no_token(daemon, client):
    job = client.run(PAIRS, model="u ~ uniform(0, 1); u")
    for value in (job, client):
        for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
            assert daemon.token.encode() not in pickle.dumps(value, protocol)
        assert daemon.token not in repr([value, vars(value), vars(value._connection)])
    for duplicate in (pickle.loads(pickle.dumps(job)), copy.deepcopy(job)):
        assert duplicate.refresh().state == "done"


def test_unpickled_job_finds_its_token_in_another_process(daemon, client, root):
    def load_job(job, **variables):
        script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).refresh().state)"
        environment = {"PYTHONPATH": str(root / "src/python"), **variables}
        command = [sys.executable, "-c", script]
        run = subprocess.run(command, input=pickle.dumps(job), env=environment, capture_output=True)
        return (run.stdout + run.stderr).decode().splitlines()[-1]

    job = client.run(PAIRS, model="u ~ uniform(0, 1); u")
    assert "has no token" in load_job(job)
    assert load_job(job, ESTIMAND_URL=daemon.address + "/", ESTIMAND_TOKEN=daemon.token) == "done"
    assert "has no token" in load_job(job, ESTIMAND_URL="https://x", ESTIMAND_TOKEN=daemon.token)
    file_client = estimand.Client(daemon.url, token_file=daemon.data_directory / "admin.token")
    assert load_job(file_client.job(job.id)) == "done"


def test_purge_erases_the_model_and_keeps_the_result(client):
    job = client.run(PAIRS, model="u ~ uniform(0, 1); u * k", params={"k": 2})
    result = job.result
    protocol = job.purge().document["protocol"]
    assert job.document["purged"] and (protocol["model"], protocol["params"]) == (None, None)
    assert job.refresh().result == result
    with pytest.raises(estimand.Refused) as rejected:
        job.units()
    assert rejected.value.code == "units_deleted"


@pytest.fixture
def proxy(daemon):
    """An HTTP/1.0 proxy to `daemon` that passes each response body through `proxy.edit_body`."""

    class ProxyHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = daemon.send_request("GET", self.path).body
            self.send_response(200)
            if server.sends_length:
                self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(server.edit_body(self.path, body))

    with http.server.HTTPServer(("127.0.0.1", 0), ProxyHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("sends_length", [False, True])
def test_truncated_downloads_are_detected_and_retried(daemon, client, proxy, sends_length):
    job = client.run(PAIRS, model="u ~ uniform(0, 1); u^2")
    proxy.sends_length, proxy.edit_body = sends_length, lambda path, body: body
    proxy_client = estimand.Client(f"127.0.0.1:{proxy.server_port}", daemon.token, patience=0)
    proxied_job = proxy_client.job(job.id)
    csv = daemon.send_request("GET", f"/v1/jobs/{job.id}/units?format=csv").body
    for end in (0, csv.index(b"\n") + 1, csv.rindex(b"\n", 0, -1) + 1, len(csv) - 4):
        proxy.edit_body = lambda path, body, end=end: body[:end] if "csv" in path else body
        with pytest.raises(estimand.Unreachable, match=r"truncated|IncompleteRead"):
            proxied_job.units()
    ends = iter([len(csv) // 2, len(csv)])
    proxy.edit_body = lambda path, body: body[: next(ends)] if "csv" in path else body
    assert np.array_equal(proxied_job.units(), job.units())
    proxy.edit_body = lambda path, body: body[:20]
    with pytest.raises(estimand.Unreachable, match=r"truncated|IncompleteRead"):
        proxied_job.refresh()


def test_progress_bar_is_shown_only_on_request(client, capsys):
    for progress in (None, True):
        client.estimate(np.exp, ["normal(0, 1)"], progress=progress, **PAIRS)
        assert ("1 of 600 evaluations" in capsys.readouterr().err) == bool(progress)


def test_package_installs_and_runs_the_examples(root, run_command, tmp_path, program):
    offline = ["--no-index", "--no-build-isolation", "--check-build-dependencies", "--no-deps"]
    run_command(
        sys.executable, "-m", "pip", "install", *offline, "--target", "site", root / "src/python"
    )
    version = run_command(program, "--version").split()[1]
    assert (tmp_path / f"site/estimand-{version}.dist-info").is_dir()
    assert (tmp_path / "site/estimand/py.typed").exists()
    printed = run_command(sys.executable, root / "docs/examples/borehole.py", PYTHONPATH="site")
    assert re.fullmatch(r"value = 73\.7\d+ ± 0\.0\d+\n", printed)
    blocks = re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)
    assert blocks
    run_command(sys.executable, "-c", "\n".join(blocks), PYTHONPATH="site")


def test_gradients_and_tail_risk_are_indexed(client):
    job = client.run(
        model="u ~ uniform(0, 1); x = a * u; y = b * x",
        params={"a": 2, "b": 3},
        outputs=["x", "y"],
        gradient=["b", "a"],
        quantiles=[0.5],
        expected_shortfall=[0.9],
        method="rqmc",
        points=1024,
        seed=1,
    )
    assert job.jacobian() == pytest.approx(np.array([[0, 0.5], [1, 1.5]]), abs=1e-4)
    y = job.output("y")
    assert y.gradient["a"].interval == pytest.approx((1.5, 1.5), abs=1e-3)
    assert y.quantiles[0.5].estimate == pytest.approx(3, abs=0.01)
    assert y.expected_shortfall[0.9].estimate == pytest.approx(5.7, abs=0.01)
    with pytest.raises(ValueError, match="no gradient"):
        client.run(model="u ~ uniform(0, 1); u", **PAIRS).jacobian()


def test_the_calibration_example_recovers_its_params(root, run_command):
    """Its prices are from a conditional simulation in NumPy, at the expected params."""
    script = root / "docs/examples/calibration.py"
    printed = run_command(sys.executable, script, PYTHONPATH=str(root / "src/python"))
    fit = {name: float(value) for name, value in re.findall(r"(\w+) = (.*)", printed)}
    assert fit.pop("jobs") <= 12
    assert fit == pytest.approx({"alpha": 0.2, "rho": -0.5, "nu": 0.6}, rel=0.05)


def test_the_examples_for_curl_and_r(root, run_command, client):
    spec = {"model": "x ~ normal(0, s); exp(x)", "method": "antithetic", "budget": 2000, "seed": 1}
    curl_estimate = json.loads(run_command(root / "docs/examples/ask-tell.sh"))["estimate"]
    r_estimate = float(run_command("Rscript", root / "docs/examples/ask-tell.R").split()[0])
    for estimate, s in ((curl_estimate, 0.5), (r_estimate, 1 / 3)):
        formula = client.run(spec, params={"s": s}).output()
        assert estimate == pytest.approx(formula.estimate, rel=1e-13)
        assert abs(estimate - math.exp(s * s / 2)) < 4 * formula.mcse
