"""The job editor."""

import json
import os
import subprocess

import pytest
from selenium.webdriver import Keys

SQUARE = "u ~ uniform(0, 1)\nu^2"


def open_editor_with_job(page, spec):
    job = page.daemon.run_job({"seed": 1} | spec)
    page.open_route(f"/new?job={job['id']}")
    page.find_element("#status.success")
    return job


def run_in_a_shell(page, command):
    environment = os.environ | {"ESTIMAND_TOKEN": page.daemon.token, "no_proxy": "*"}
    done = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True)
    return json.loads(done.stdout)


def test_every_example_round_trips_through_the_form(page, root):
    specs = [json.loads(path.read_text()) for path in root.glob("docs/examples/*.json")]
    page.open_route("/new")
    assert sorted(page.get_texts(".gallery strong")) == sorted(spec["name"] for spec in specs)
    written = page.run_script(
        """const { specToDraft, draftToJson } = await import("./static/draft.js");
        return JSON.parse(arguments[0]).map(spec => draftToJson(specToDraft(spec)))""",
        json.dumps(specs),
    )
    for spec, text in zip(specs, written):
        spec["model"] = "\n".join(spec["model"]) if type(spec["model"]) is list else spec["model"]
        spec |= {"seed": str(spec["seed"])} if "seed" in spec else {}
        defaults = {"design": "sobol", "replicates": 16} if spec["method"] == "rqmc" else {}
        assert json.loads(text) == defaults | spec


def test_an_example_runs_by_keyboard(page):
    page.open_route("/new")
    page.find_element(".gallery a", "Asian call, by scrambled nets").send_keys(Keys.ENTER)
    page.find_element("#status.success", "64 dimensions")
    page.find_element("[name=model]").send_keys(Keys.CONTROL, Keys.ENTER)
    page.find_element("#estimate", "±")
    assert page.fetch_open_job()["name"] == "Asian call, by scrambled nets"


def test_model_error_is_highlighted_and_suggestion_applies(page):
    open_editor_with_job(page, {"model": SQUARE, "method": "iid", "budget": 100})
    page.type_into("model", "# größe\nu ~ uniform(0, 1)\n2 * sqrtt(u)")
    page.find_element("#validation-error", "Line 3")
    assert page.get_texts(".line.has-error") == ["2 * sqrtt(u)"]
    assert page.get_texts("mark") == ["sqrtt"]
    page.click("Use sqrt")
    page.find_element("#status.success")
    assert page.get_value("model").endswith("\n2 * sqrt(u)")
    assert page.get_texts("mark") == []

    page.driver.refresh()
    assert page.get_value("model").startswith("# größe")


@pytest.mark.parametrize(
    ("method", "field", "typed", "fix", "evaluations"),
    [("Pairs", "budget", "4,001", "4,002", "4,002"), ("Nets", "points", "1e3", "1,024", "16,384")],
)
def test_size_suggestion_applies(page, method, field, typed, fix, evaluations):
    open_editor_with_job(page, {"model": SQUARE, "method": "iid", "budget": 100})
    page.click(method, ".segments label")
    page.type_into(field, typed)
    page.click(f"Use {fix}")
    page.find_element("#status.success", f"{evaluations} evaluations")


def test_json_field_is_validated_strictly(page):
    open_editor_with_job(page, {"model": SQUARE, "method": "iid", "budget": 100})
    page.type_into("more", '{"budget": 200}')
    page.find_element("#validation-error", "budget")
    page.type_into("more", '{"quantiles": [0.5')
    page.find_element("#validation-error", "not a JSON object")
    page.type_into("more", '"quantile": [0.5]')
    page.click("Use quantiles")
    page.find_element("#status.success")
    assert page.get_value("more") == '"quantiles": [0.5]'


def test_a_copy_is_the_same_job_in_the_editor_and_in_a_shell(page):
    job = open_editor_with_job(
        page,
        {
            "name": 'it\'s $(exit 1) `exit 1` \\ "quoted"',
            "tags": ["a, b", "c"],
            "model": "# it's\nEND = a[0]\nu[2] ~ uniform(0, 1)\nv = END * u + atan2(z, -1)",
            "params": {"a": [0.1 + 0.2, 1e-300], "z": -0.0},
            "outputs": ["v"],
            "method": "antithetic",
            "mirror": {"u": "half_shift"},
            "budget": 200,
            "seed": str(2**64 - 1),
            "confidence": 0.9,
        },
    )
    from_editor = page.copy_to_clipboard()
    page.click("Run", "button")
    copies = [page.fetch_open_job(), run_in_a_shell(page, from_editor)]
    copies.append(run_in_a_shell(page, page.copy_to_clipboard()))
    assert page.daemon.token not in from_editor
    for copy in copies:
        for key in ["name", "tags", "protocol_hash"]:
            assert copy[key] == job[key]
