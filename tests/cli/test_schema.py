"""The API's description against the daemon's real replies, the reader and the manual."""

import json
import os
import re
import subprocess
import sys

import jsonschema
import pytest

SQUARE = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "budget": 40}


def resolve_response(openapi, node):
    return (
        openapi["components"]["responses"][node["$ref"].split("/")[-1]] if "$ref" in node else node
    )


def list_described_routes(openapi):
    paths = openapi["paths"]
    return {(path, method) for path in paths for method in paths[path] if method != "parameters"}


@pytest.fixture
def check_request(daemon, openapi, validate_document):
    """Sends a request, and checks the reply's status, type and body against the description."""

    def send_and_check(method, route, status, body=None, id="", token=None):
        path = route.split("?")[0]
        operation = openapi["paths"][path][method]
        if isinstance(body, dict) and status < 400:
            validate_document(
                body, operation["requestBody"]["content"]["application/json"]["schema"]
            )
        reply = daemon.send_request(method.upper(), route.format(id=id), body, token=token)
        assert reply.status == status, reply.body
        response = operation["responses"][str(status) if status < 400 else "4XX"]
        content_type = reply.headers.get_content_type()
        schema = resolve_response(openapi, response)["content"][content_type]["schema"]
        send_and_check.requested_routes.add((path, method))
        return validate_document(
            reply.json if content_type.endswith("json") else reply.body.decode(), schema
        )

    send_and_check.requested_routes = set()
    return send_and_check


def test_every_route_replies_as_described(check_request, openapi):
    id = check_request("post", "/v1/jobs?wait=60", 201, SQUARE | {"name": "n", "tags": ["t"]})["id"]
    for suffix in ("", "/protocol", "/units?limit=2", "/units?format=csv", "/points?unit=1"):
        check_request("get", "/v1/jobs/{id}" + suffix, 200, id=id)
    for suffix in ("/evaluations?limit=2", "/evaluations?format=csv", "/compare?with={id}"):
        check_request("get", "/v1/jobs/{id}" + suffix, 200, id=id)
    check_request("post", "/v1/jobs/{id}/replay?wait=60", 201, id=id)
    check_request("post", "/v1/jobs/{id}/cancel", 200, id=id)
    check_request("delete", "/v1/jobs/{id}", 200, id=id)
    check_request("get", "/v1/jobs/{id}/units", 410, id=id)
    check_request("delete", "/v1/jobs/{id}?purge=true", 200, id=id)
    check_request("get", "/v1/jobs/{id}/protocol", 410, id=id)
    check_request("get", "/v1/jobs?limit=1", 200)
    check_request("get", "/v1/events?limit=1", 200)
    dataset = check_request("post", "/v1/datasets", 201, b"loss\n1.5\n2\n")["id"]
    for method, route in [("get", ""), ("get", "/{id}"), ("delete", "/{id}")]:
        check_request(method, "/v1/datasets" + route, 200, id=dataset)
    request = {"spec": SQUARE | {"model": "u ~ uniform(0, 1); k * u"}, "grid": {"k": [1, 2]}}
    sweep = check_request("post", "/v1/sweeps?wait=60", 201, request)["id"]
    for route in ("", "/{id}", "/{id}/results", "/{id}/results?format=csv"):
        check_request("get", "/v1/sweeps" + route, 200, id=sweep)
    check_request("post", "/v1/sweeps/{id}/cancel", 200, id=sweep)
    check_request("delete", "/v1/sweeps/{id}", 200, id=sweep)
    check_request("post", "/v1/validate", 200, SQUARE | {"at": [0.25]})
    for path in ("/v1/whoami", "/healthz", "/metrics", "/"):
        check_request("get", path, 200)
    assert check_request("get", "/openapi.json", 200) == openapi
    assert {
        path for path, _ in list_described_routes(openapi) - check_request.requested_routes
    } == {
        "/v1/jobs/{id}/ask",
        "/v1/jobs/{id}/tell",
    }


def test_ask_and_tell_reply_as_described(check_request):
    id = check_request("post", "/v1/jobs", 201, SQUARE | {"evaluator": "client", "outputs": ["y"]})[
        "id"
    ]
    evaluations = check_request("post", "/v1/jobs/{id}/ask", 200, {"count": 40}, id)["evaluations"]
    results = [
        {"id": evaluation["id"], "values": evaluation["input"]} for evaluation in evaluations
    ]
    check_request("post", "/v1/jobs/{id}/tell", 200, {"results": results}, id)


def test_every_route_is_described(openapi, root):
    table = re.findall(r'\{"([A-Z]+)", +"([^"*]+)"', (root / "src/http/routes.c").read_text())
    assert table and {(path, method.lower()) for method, path in table} <= list_described_routes(
        openapi
    )


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"model": "x[2] ~ normal(0, 1); log(x[0])"}, "failed"),
        ({"model": "x ~ normal(0, 1); log(x)", "on_failure": {"retries": 1, "value": 0}}, "done"),
        ({"method": "pilot", "budget": 50000}, "done"),
        ({"method": "auto", "budget": 50000, "target": {"relative": 0.01}}, "done"),
        ({"budget": 4000, "controls": [{"output": "value", "control": "u", "mean": 0.5}]}, "done"),
        ({"derived": {"root": "sqrt(value)"}, "quantiles": [0.5], "budget": 4000}, "done"),
        ({"method": "iid", "budget": 300, "sensitivity": True}, "done"),
    ],
)
def test_every_kind_of_job_is_as_described(check_request, change, state):
    job = check_request("post", "/v1/jobs?wait=60", 201, SQUARE | change)
    assert job["state"] == state
    assert check_request("delete", "/v1/jobs/{id}?purge=true", 200, id=job["id"])["purged"]


def test_errors_are_as_described(check_request):
    check_request("get", "/v1/jobs", 401, token="wrong")
    check_request("get", "/v1/jobs?limit=x", 400)
    check_request("get", "/v1/jobs/{id}", 404, id="absent")
    for change in ({"budget": 5}, {"budjet": 4}, {"model": "1 +"}):
        check_request("post", "/v1/jobs", 422, SQUARE | change)


def test_the_spec_schema_is_current_and_accepts_the_examples(root):
    generated = subprocess.check_output(
        ["jq", "-f", "job-spec.jq", "openapi.json"], cwd=root / "schema"
    )
    schema = json.loads((root / "schema/job-spec.schema.json").read_text())
    assert schema == json.loads(generated)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for example in (root / "docs/examples").glob("*.json"):
        validator.validate(json.loads(example.read_text()))
    assert not validator.is_valid(SQUARE | {"budjet": 4})


def test_the_schema_and_the_manual_list_every_field_and_error_code(estimand, openapi, root):
    def read_choices(spec):
        detail = estimand("run", "-", "--json", stdin=spec, status=3).json["detail"]
        return set(re.search(r"Choose from: (.*)\.", detail)[1].split(", "))

    schemas = openapi["components"]["schemas"]
    fields = schemas["SpecFields"]["properties"] | schemas["Labels"]["properties"]
    assert read_choices(SQUARE | {"zzzzzzzz": 1}) == fields.keys()
    for field in ("method", "keep", "evaluator"):
        assert read_choices(SQUARE | {field: "zzzzzzzz"}) == set(fields[field]["enum"])
    codes = set(re.findall(r'X\(ERROR_\w+, "(\w+)", [45]', (root / "src/base/error.h").read_text()))
    assert codes == set(schemas["Problem"]["properties"]["code"]["enum"])

    def find_quoted_names(page):
        return set(re.findall(r"`(?:[A-Z]+ )?([^`\n]+)`", (root / "docs" / page).read_text()))

    assert fields.keys() <= find_quoted_names("spec.md")
    assert codes | openapi["paths"].keys() <= find_quoted_names("api.md")


def test_schemathesis_finds_no_failure(private_daemon, root, tmp_path):
    """ESTIMAND_EXAMPLES=500 makes this a long run, with a new seed."""
    examples = os.environ.get("ESTIMAND_EXAMPLES")
    with private_daemon as daemon:
        command = [sys.executable, "-m", "schemathesis.cli"]
        command += ["--config-file", root / "tests/cli/schemathesis.toml"]
        command += ["run", root / "schema/openapi.json", "--url", daemon.url]
        command += ["--header", f"Authorization: Bearer {daemon.token}"]
        command += ["--max-examples", examples] if examples else ["--max-examples=5", "--seed=1"]
        command += [] if examples else ["--phases=examples,fuzzing"]
        environment = os.environ | {"no_proxy": "*"}
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
