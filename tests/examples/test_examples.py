"""Runs every spec in docs/examples, and checks it against an independent reference value."""

import functools
import json
import pathlib
import subprocess

import pytest
import references
from scipy import integrate, optimize

EXAMPLE_DIRECTORY = pathlib.Path(__file__).resolve().parents[2] / "docs" / "examples"
EXAMPLES = sorted(path.stem for path in EXAMPLE_DIRECTORY.glob("*.json"))


def read_spec(example):
    return json.loads((EXAMPLE_DIRECTORY / f"{example}.json").read_text())


@pytest.fixture(scope="module")
def run_example(program):
    @functools.cache
    def run_spec_file(path):
        output = subprocess.check_output([program, "run", path, "--json"])
        return json.loads(output)["result"]

    return lambda example, directory=EXAMPLE_DIRECTORY: run_spec_file(directory / f"{example}.json")


def assert_in_doubled_interval(value, interval, max_width):
    """Twice the interval's width makes a miss very rare, whatever the seed."""
    low, high = interval
    assert abs(value - (low + high) / 2) <= high - low <= max_width


@pytest.mark.parametrize("example", EXAMPLES)
def test_estimates_agree_with_the_reference(run_example, example, tmp_path):
    result = run_example(example)
    if "pilot" in result:
        (tmp_path / "recommended.json").write_text(json.dumps(result["pilot"]["recommended"]))
        result = run_example("recommended", tmp_path)
    expected = references.REFERENCE_FUNCTIONS[example](**read_spec(example).get("params", {}))
    assert {output["name"] for output in result["outputs"]} == set(expected)
    for output in result["outputs"]:
        value, error = expected[output["name"]]
        tolerance = 4.5 * (output["mcse"] ** 2 + error**2) ** 0.5
        assert abs(output["estimate"] - value) <= tolerance < 0.04 * abs(value), output["name"]
        assert output["interval"]
    assert result["diagnostics"] == []


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_is_described_and_listed(example):
    spec = read_spec(example)
    assert spec["name"] and spec["model"][0].startswith("# ")
    assert f"({example}.json)" in (EXAMPLE_DIRECTORY / "README.md").read_text()
    assert f"'{example}.json'" in (EXAMPLE_DIRECTORY / "meson.build").read_text()


def test_auto_meets_its_target(run_example):
    low, high = run_example("auto")["outputs"][0]["interval"]
    assert (high - low) / 2 <= read_spec("auto")["target"]["absolute"]


def test_control_has_its_stated_mean_and_reduces_the_error(run_example):
    spec = read_spec("asian-control")
    assert spec["controls"][0]["mean"] == pytest.approx(
        references.price_geometric_asian(**spec["params"]), 1e-10
    )
    assert (
        run_example("asian-control")["outputs"][0]["mcse"]
        < run_example("asian-pairs")["outputs"][0]["mcse"] / 10
    )


def test_quantiles_invert_the_distribution_function(run_example):
    quantiles = run_example("schedule")["outputs"][0]["quantiles"]
    assert [quantile["p"] for quantile in quantiles] == read_spec("schedule")["quantiles"]
    for quantile in quantiles:
        weeks = optimize.brentq(lambda x, p: references.schedule_cdf(x) - p, 1, 100, quantile["p"])
        assert_in_doubled_interval(weeks, quantile["interval"], 0.5)


def test_shortfall_is_the_integral_of_the_tail(run_example):
    (shortfall,) = run_example("schedule")["outputs"][0]["expected_shortfall"]
    quantile = optimize.brentq(lambda x: references.schedule_cdf(x) - 0.99, 1, 100)
    excess, _ = integrate.fixed_quad(
        lambda weeks: [1 - references.schedule_cdf(x) for x in weeks], quantile, 150, n=40
    )
    assert_in_doubled_interval(quantile + excess / 0.01, shortfall["interval"], 0.5)


def test_greeks_match_their_closed_forms(run_example):
    spec = read_spec("greeks")
    for output in run_example("greeks")["outputs"]:
        assert [derivative["param"] for derivative in output["gradient"]] == spec["gradient"]
        for derivative in output["gradient"]:
            name = derivative["param"]
            above, below = (
                references.price_monthly_options(
                    **spec["params"] | {name: spec["params"][name] + step}
                )[output["name"]]
                for step in (1e-5, -1e-5)
            )
            expected = (above - below) / 2e-5
            assert_in_doubled_interval(expected, derivative["interval"], 0.01 * abs(expected))


def test_sensitivity_indices_match_their_closed_forms(run_example):
    indices = {
        index["input"]: index for index in run_example("ishigami")["outputs"][0]["sensitivity"]
    }
    for name, (first, total) in references.compute_ishigami_indices().items():
        assert_in_doubled_interval(first, indices[name]["first_interval"], 0.02)
        assert_in_doubled_interval(total, indices[name]["total_interval"], 0.02)
