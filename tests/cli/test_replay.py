"""`estimand replay FILE`, which needs no daemon."""

import copy
import hashlib
import json
import re

import pytest

SQUARE = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "budget": 4000, "seed": 1}
# Its result has a covariance, a derived output, quantiles, a histogram and a diagnostic.
DETAILED = SQUARE | {
    "model": "u ~ uniform(0, 1); a = u^2; b = u > 1 - 1e-12",
    "outputs": ["a", "b"],
    "derived": {"root": "sqrt(a)"},
    "quantiles": [0.5],
}


def run_job(estimand, spec, status=0):
    return estimand("run", "-", "--json", stdin=spec, status=status).json


def replay_job(estimand, job, status):
    return estimand("replay", "-", "--json", stdin=job, status=status).json["replay"]


def list_leaves(value, path=()):
    """Yields the path of every scalar, visiting only the first item of each list."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from list_leaves(member, (*path, key))
    elif isinstance(value, list) and value:
        yield from list_leaves(value[0], (*path, 0))
    else:
        yield path


def edit_leaf(job, path):
    edited = parent = copy.deepcopy(job)
    for key in path[:-1]:
        parent = parent[key]
    value = parent[path[-1]]
    if isinstance(value, bool):
        parent[path[-1]] = not value
    elif isinstance(value, str):
        parent[path[-1]] = value + "x"
    else:
        parent[path[-1]] = 2 * (value or 0) + 1
    return edited


def format_path(path):
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]


@pytest.fixture
def job(estimand):
    spec = SQUARE | {"budget": 10**6, "params": {"unused": 0.1 + 0.2}, "seed": None}
    return run_job(estimand, spec)


def test_a_saved_job_is_identical_on_other_kernels(estimand, job, tmp_path, validate_document):
    (tmp_path / "job.json").write_text(json.dumps(job, indent=2, sort_keys=True))
    scalar = estimand.with_environment(ESTIMAND_ISA="scalar")
    replayed = validate_document(scalar("replay", "job.json", "--json", "--workers", 3).json, "Job")
    assert replayed["result"] == job["result"] and replayed["replay"]["identical"]
    assert estimand("run", "job.json").find_row("replay") == ["identical", "to", "job.json"]


def test_a_protocol_is_checked_against_a_digest(estimand, job):
    arguments = ["replay", "-", "--digest", job["result"]["digest"]]
    assert estimand(*arguments, stdin=job["protocol"]).find_row("replay")[0] == "identical"
    other = job["protocol"] | {"seed": "1"}
    assert estimand(*arguments, stdin=other, status=5).find_row("replay")[0] == "DIFFERENT"
    edited = edit_leaf(job, ("result", "units"))
    assert estimand(*arguments, stdin=edited, status=5).find_row("replay")[0] == "DIFFERENT"


def test_an_edit_to_any_member_of_a_result_is_located(estimand):
    job = run_job(estimand, DETAILED)
    paths = list(list_leaves(job["result"], ("result",)))
    assert {"covariance", "diagnostics", "digest", "outputs"} <= {path[1] for path in paths}
    for path in paths:
        replay = replay_job(estimand, edit_leaf(job, path), status=5)
        assert f"`{format_path(path)}`" in replay["note"]


@pytest.mark.parametrize("key", ["covariance", "diagnostics"])
def test_a_removed_member_is_a_difference(estimand, key):
    job = run_job(estimand, DETAILED)
    del job["result"][key]
    assert f"`result.{key}`" in replay_job(estimand, job, status=5)["note"]


def test_a_pilot_is_compared_without_its_labels(estimand):
    job = run_job(estimand, SQUARE | {"method": "pilot", "name": "n", "tags": ["t"]})
    assert replay_job(estimand, job, status=0)["identical"]
    for path in [("recommended", "seed"), ("candidates", 1, "ladder", 0, "mcse")]:
        edited = edit_leaf(job, ("result", "pilot", *path))
        assert format_path(path) in replay_job(estimand, edited, status=5)["note"]


def test_a_failure_is_compared_with_its_inputs(estimand):
    job = run_job(estimand, SQUARE | {"model": "u ~ uniform(0, 1); sqrt(u - 0.1)"}, status=1)
    replay = estimand(
        "replay", "-", "--json", stdin=edit_leaf(job, ("error", "inputs", "u")), status=5
    )
    assert "`error.inputs.u`" in replay.json["replay"]["note"]


def test_another_numerics_version_ignores_wording_and_is_named_as_the_cause(estimand):
    text = estimand("run", "-", "--json", stdin=DETAILED).stdout
    text = re.sub(r'"numerics_version":\d+', '"numerics_version":1', text)
    protocol = re.search(r'"protocol":(.*),"protocol_hash"', text)[1]
    job = json.loads(text) | {
        "protocol_hash": "sha256:" + hashlib.sha256(protocol.encode()).hexdigest()
    }
    job["result"]["diagnostics"][0]["message"] = "The wording of an earlier release."
    del job["result"]["attempts"]
    assert replay_job(estimand, job, status=0)["identical"]
    job["result"]["outputs"][0]["estimate"] += 1e-9
    note = replay_job(estimand, job, status=5)["note"]
    assert "'a' changed most, by 1e-09" in note and "numerics version 1" in note


def test_a_protocol_cannot_be_changed(estimand, job):
    assert "frozen" in estimand("run", "-", "--seed", 2, stdin=job, status=3).stderr
    job["protocol"]["params"]["unused"] = 0.3
    assert "protocol_hash" in estimand("replay", "-", stdin=job, status=3).stderr
    assert "not a saved protocol" in estimand("replay", "-", stdin=SQUARE, status=3).stderr


def test_the_request_of_an_auto_job_cannot_be_changed(estimand):
    job = run_job(estimand, SQUARE | {"method": "auto", "target": {"absolute": 1e-3}})
    edited = edit_leaf(job, ("request_protocol", "budget"))
    assert "chosen_by" in estimand("replay", "-", stdin=edited, status=3).stderr
