"""Every example gives the interpreter's whole result on PoCL."""

import json

import pytest
from daemon_fixture import ROOT

EXAMPLES = sorted((ROOT / "docs" / "examples").glob("*.json"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_has_the_interpreters_bits(pocl, path):
    spec = json.loads(path.read_text()) | {"seed": 1}
    if spec["method"] == "pilot":  # it measures the CPU, so its recommendation is run instead
        spec = pocl.run_job(spec, "cpu")["result"]["pilot"]["recommended"] | {"seed": 1}
    actual, expected = (pocl.run_job(spec, device) for device in ("opencl", "cpu"))
    assert expected["device"] == "cpu" != actual["device"]
    assert actual["result"] == expected["result"] is not None
    assert actual["protocol_hash"] == expected["protocol_hash"]
