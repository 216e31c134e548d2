"""A client that openapi-python-client generates from the daemon's own description."""

import importlib
import pathlib
import subprocess
import sys

import pytest
from storage_support import SMALL_SPEC


@pytest.fixture(scope="module")
def package(daemon, tmp_path_factory):
    directory = tmp_path_factory.mktemp("generated")
    (directory / "openapi.json").write_bytes(daemon.send_request("GET", "/openapi.json").body)
    (directory / "config.json").write_text('{"post_hooks": []}')
    generator = pathlib.Path(sys.executable).with_name("openapi-python-client")
    command = [generator, "generate", "--path", "openapi.json", "--config", "config.json"]
    command += ["--meta", "none", "--output-path", "generated_client", "--fail-on-warning"]
    subprocess.run(command, cwd=directory, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        importlib.import_module("generated_client.models")
        yield importlib.import_module("generated_client")


@pytest.fixture
def call_operation(package, daemon):
    with package.AuthenticatedClient(
        daemon.url, daemon.token, raise_on_unexpected_status=True, httpx_args={"trust_env": False}
    ) as client:

        def call(name, *arguments, **options):
            operation = importlib.import_module(f"generated_client.api.default.{name}")
            return operation.sync(*arguments, client=client, **options)

        yield call


def test_it_submits_a_job_and_reads_its_result(package, call_operation):
    models = package.models
    spec = models.JobSpec(
        model="u ~ uniform(0, 1); a * u^2",
        params=models.Params.from_dict({"a": 3}),
        method=models.SpecFieldsMethod.ANTITHETIC,
        budget=4000,
        seed=1,
    )
    job = call_operation("get_job", call_operation("submit_job", body=spec).id, wait=60)
    (output,) = job.result.outputs
    assert output.estimate == pytest.approx(1, abs=4 * output.mcse)
    assert output.interval[0] < output.estimate < output.interval[1]
    assert call_operation("get_protocol", job.id).params["a"] == 3
    assert len(call_operation("get_units", job.id, limit=3).units) == 3
    assert len(call_operation("get_points", job.id, unit=0).points) == 2
    assert call_operation("replay_job", job.id, wait=60).replay.identical
    assert call_operation("delete_job", job.id, purge=True).purged
    assert call_operation("get_protocol", job.id).code == "job_purged"


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "x[2] ~ normal(0, 1); log(x[0])"},
        {"method": "pilot", "budget": 50000},
        {"method": "auto", "budget": 50000, "target": {"relative": 0.01}},
        {"controls": [{"output": "value", "control": "u", "mean": 0.5}], "budget": 4000},
        {"derived": {"root": "sqrt(value)"}, "quantiles": [0.5], "params": {"m": [[1], [2]]}},
        {"sensitivity": True, "budget": 300},
    ],
)
def test_it_reads_every_kind_of_job(package, call_operation, daemon, fields):
    spec = package.models.JobSpec.from_dict(SMALL_SPEC | fields)
    job = call_operation("submit_job", body=spec, wait=60)
    for model in (job, call_operation("delete_job", job.id, purge=True)):
        assert isinstance(
            model.result or model.error, package.models.Result | package.models.Problem
        )
    assert job.protocol.frozen.dimension > 0 and model.protocol.model is None
    assert model.to_dict()["result"] == daemon.request_json("GET", f"/v1/jobs/{job.id}")["result"]
    assert call_operation("list_jobs").jobs[0].id == job.id
