"""The list of jobs, and the page of one."""

import csv
import hashlib
import io
import json

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

SQUARE = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "budget": 400}
LONG_RUNNING_JOB = SQUARE | {"budget": 10**12, "keep": "summaries"}
ISHIGAMI = "x[3] ~ uniform(-pi, pi); sin(x[0]) + 7 * sin(x[1])^2 + 0.1 * x[2]^4 * sin(x[0])"


def test_estimates_are_rounded_at_the_error_bar(page):
    cases = [
        (0.334127, [0.330842, 0.337412], "0.3341", "0.0033", "0.3308 to 0.3374"),
        (-71.63323, [-71.7329, -71.53356], "−71.63", "0.10", "−71.73 to −71.53"),
        (123456.7, [121111.7, 125801.7], "123500", "2300", "121100 to 125800"),
        (2.8662e-7, [2.8542e-7, 2.8782e-7], "2.866e−7", "1.2e−9", "2.854e−7 to 2.878e−7"),
        (9.9996e-8, [9.88e-8, 1.01192e-7], "1.000e−7", "1.2e−9", "9.88e−8 to 1.012e−7"),
        (-0.00004, [-0.12004, 0.11996], "0.00", "0.12", "−0.12 to 0.12"),
        (0.001, [0.0002, 0.0056], "0.0010", "0.0046", "0.0002 to 0.0056"),
        (9.9996, [9.9876, 10.0116], "10.000", "0.012", "9.988 to 10.012"),
        (5e-201, [4.9e-201, 5.1e-201], "5.00e−201", "1.0e−202", "4.90e−201 to 5.10e−201"),
        (1e9, [1e9 - 0.5, 1e9 + 0.5], "1000000000.00", "0.50", "999999999.50 to 1000000000.50"),
        (30, [-4170, 4230], "0", "4200", "−4200 to 4200"),
        (0, None, "0", None, None),
    ]
    written = page.run_script(
        """const { roundEstimate } = await import("./static/format.js");
        return JSON.parse(arguments[0]).map(([estimate, interval]) =>
            roundEstimate({ estimate, interval }))""",
        json.dumps(cases),
    )
    assert [(w["estimate"], w["bar"], w["interval"]) for w in written] == [c[2:] for c in cases]


def test_pairs_from_given_draws(page):
    # Estimate 9/32 and MCSE 1/32, on one degree of freedom: the bar is 12.706 / 32.
    job = page.run_and_open_job(SQUARE | {"budget": 4, "draws": [0.25, 0.5]})
    assert page.find_element("#estimate").text == "0.28 ± 0.40"
    page.find_element(".callout", "The draws were given by the caller")
    assert page.get_chart_data("f(X) against") == [
        [{"x": 1 / 16, "y": 9 / 16}, {"x": 1 / 4, "y": 1 / 4}]
    ]
    assert page.get_chart_data("Pairs around") == [[{"x": 0, "y": 5 / 16}, {"x": 1, "y": 1 / 4}]]

    text = page.download_file("Download CSV", f"{job['id']}.csv").decode()
    assert [float(row["value"]) for row in csv.DictReader(io.StringIO(text))] == [5 / 16, 1 / 4]
    protocol = page.download_file("Download protocol", f"{job['id']}.protocol.json")
    page.find_element("dd", "sha256:" + hashlib.sha256(protocol).hexdigest())


def test_a_net_shows_its_points_and_replicates(page):
    page.run_and_open_job({"model": ISHIGAMI, "method": "rqmc", "points": 64, "replicates": 8})
    assert len(page.get_chart_data("Replicates around")[0]) == 8
    (points,) = page.get_chart_data("The points")
    assert len({(int(8 * point["x"]), int(8 * point["y"])) for point in points}) == 64

    page.find_element("[aria-label='Coordinate up']").send_keys(Keys.UP)
    (others,) = page.get_chart_data("The points")
    assert [point["x"] for point in others] == [point["x"] for point in points]
    assert [point["y"] for point in others] != [point["y"] for point in points]


def test_each_output_has_its_histogram_and_quantiles(page):
    model = "u ~ uniform(0, 1); v = 100 + u"
    fields = {"outputs": ["u", "v"], "derived": {"ratio": "u / v"}, "quantiles": [0.25]}
    page.run_and_open_job({"model": model, "method": "iid", "budget": 20000} | fields)
    Select(page.find_element("#output")).select_by_value("v")
    (bars,) = page.get_chart_data("Distribution")
    assert sum(bar["x"] * bar["y"] / 100 for bar in bars) == pytest.approx(100.5, abs=0.05)
    page.find_element("[aria-label=Quantiles] td", "100.2")
    Select(page.find_element("#output")).select_by_value("ratio")
    page.find_element("dt", "Bias")
    assert page.get_texts("canvas") == []


def test_gradients_shortfalls_and_pairs_have_tables(page):
    model = "a ~ uniform(0, 1); b ~ uniform(0, 1); k * a + 0 * b"
    fields = {"gradient": ["k"], "expected_shortfall": [0.5], "sensitivity": {"order": 2}}
    page.run_and_open_job(
        {"model": model, "params": {"k": 3}, "method": "rqmc", "points": 1024, "seed": 1} | fields
    )
    for label, key, expected in (("Gradient", "k", 0.5), ("Expected shortfall", "50%", 2.25)):
        cells = page.get_texts(f"[aria-label='{label}'] td")
        assert cells[0] == key
        assert float(cells[1].split()[0]) == pytest.approx(expected, abs=0.01)
    assert page.get_texts("[aria-label='Second-order indices'] td")[:2] == ["a", "b"]


def test_discrete_quantiles_are_not_rounded(page):
    model = "k ~ bernoulli(0.5); 1 + 12344 * k"
    page.run_and_open_job({"model": model, "method": "rqmc", "points": 64, "quantiles": [0.5]})
    assert page.get_texts("[aria-label=Quantiles] td") == ["50%", "1", "1 to 12,345"]


@pytest.mark.parametrize("method", [{}, {"method": "pilot", "budget": 100000}])
def test_purge_needs_confirmation_and_keeps_the_result(page, method):
    spec = SQUARE | {"model": "u ~ uniform(0, 1); a * u^7", "params": {"a": 3}} | method
    job = page.run_and_open_job(spec)
    page.click("Purge")
    page.driver.switch_to.alert.dismiss()
    assert not page.fetch_open_job()["purged"]

    page.click("Purge")
    page.driver.switch_to.alert.accept()
    page.find_element("p", "have been purged")
    purged = page.fetch_open_job()
    assert purged["purged"] and purged["result"]["digest"] == job["result"]["digest"]
    assert page.get_texts("main .button") == []
    page.open_route(f"/new?job={job['id']}")
    page.find_element(".empty", "purged")


def test_deleting_units_keeps_the_job_replayable(page):
    page.run_and_open_job(SQUARE | {"model": "u ~ uniform(0, 1); u^9"})
    page.click("Delete units")
    page.driver.switch_to.alert.accept()
    page.wait_until(lambda: "Download CSV" not in page.get_texts("button"))
    assert page.fetch_open_job()["units_deleted"]
    page.click("Replay")
    page.find_element(".callout.success", "bit for bit")


def test_sensitivity_bars(page):
    model = "a ~ normal(0, 1); b ~ normal(0, 2); c ~ normal(0, 1); a + b + a * c"
    page.run_and_open_job({"model": model, "method": "rqmc", "points": 4096, "sensitivity": True})
    first, total = page.get_chart_data("Sensitivity")
    assert first == pytest.approx([4 / 6, 1 / 6, 0], abs=0.02)
    assert total == pytest.approx([4 / 6, 2 / 6, 1 / 6], abs=0.02)


def test_auto_says_what_it_chose(page):
    spec = {"model": "z[20] ~ normal(0, 1); sum(exp(z / 9)) > 21", "method": "auto", "seed": 1}
    page.run_and_open_job(spec | {"budget": 10**6, "target": {"absolute": 1e-4}})
    page.find_element(".choice", "Chose alignment + rotation")
    page.find_element(".choice", "times less variance")


def test_pilot_is_charted_and_its_recommendation_runs(page):
    pilot = page.run_and_open_job(SQUARE | {"method": "pilot", "budget": 100000})["result"]["pilot"]
    assert len(page.get_chart_data("Convergence")) == len(pilot["candidates"])
    scales = "return Object.values(Chart.getChart(arguments[0]).scales).map(scale => scale.type)"
    assert page.run_script(scales, page.find_element("canvas")) == ["logarithmic"] * 2
    page.click("Run it")
    page.find_element("#estimate", "0.333")
    assert page.fetch_open_job()["protocol"]["method"] == pilot["recommended"]["method"]


def test_withheld_and_exact_outputs_have_no_error_bar(page):
    page.run_and_open_job({"model": "z ~ normal(0, 1); z > 9", "method": "iid", "budget": 1000})
    assert page.find_element("#estimate").text == "0"
    page.find_element(".callout.warning", "All units are equal")
    page.find_element(".statistics", "Standard errorunknown")
    page.run_and_open_job(SQUARE | {"model": "u ~ uniform(0, 1); u"})
    assert page.find_element("#estimate").text == "0.5"
    page.find_element(".headline", "Exact")


def test_a_failure_shows_its_line_and_inputs(page):
    job = page.run_and_open_job(SQUARE | {"model": "u ~ uniform(0, 1)\ny = log(u - 0.5)\ny + 1"})
    assert page.get_texts(".line.has-error") == ["y = log(u - 0.5)"]
    page.find_element("#outcome dd", str(job["error"]["inputs"]["u"])[:10])


def test_a_replay_agrees_and_the_runs_are_counted(page):
    spec = SQUARE | {"model": "u ~ uniform(0, 1); u^5"}
    page.daemon.run_job(spec | {"name": "the other run"})
    job = page.run_and_open_job(spec)
    page.find_element("section", "has been run 2 times")
    page.find_element(".jobs a", "the other run")
    page.click("Replay")
    page.find_element(".callout.success", "bit for bit")
    assert page.fetch_open_job()["replay"]["of"] == job["id"]
    page.click("See all")
    page.find_element("h1", "Jobs")
    assert len(page.get_texts("tbody tr")) == 3


def test_progress_is_live_and_a_job_can_be_cancelled(page):
    page.open_route("/jobs")
    job = page.daemon.request_json("POST", "/v1/jobs", LONG_RUNNING_JOB | {"name": "endless"})
    done = "return document.querySelector('progress')?.value"
    try:
        link = page.find_element("tbody a", "endless")
        page.run_script("arguments[0].focus()", link)
        previous_progress = page.wait_until(lambda: page.run_script(done))
        page.wait_until(lambda: page.run_script(done) > previous_progress)
        assert page.driver.switch_to.active_element == link

        link.click()
        page.find_element("#outcome progress")
        previous_progress = page.run_script(done)
        page.wait_until(lambda: page.run_script(done) > previous_progress)
        assert page.get_texts("#estimate") == []
        page.click("Cancel")
        page.find_element("h1 + .badge", "cancelled")
    finally:
        page.daemon.request_json("POST", f"/v1/jobs/{job['id']}/cancel")


def test_the_list_filters_and_pages(page):
    names = [f"sweep {i}" for i in range(27)]
    for name in names:
        page.daemon.run_job(SQUARE | {"name": name, "tags": ["a&b=c #1"]})
    page.daemon.run_job(SQUARE | {"model": "log(-1)", "name": "broken", "tags": ["a&b=c #1"]})

    def wait_for_names(expected):
        page.wait_until(lambda: page.get_texts("tbody th a:first-child") == expected)

    page.open_route("/jobs")
    page.click("a&b=c #1")
    page.wait_until(lambda: page.get_value("tag") == "a&b=c #1")
    page.click("Older")
    wait_for_names(names[2::-1])
    page.find_element("[name=state]").send_keys("failed")
    wait_for_names(["broken"])
    page.driver.refresh()
    wait_for_names(["broken"])
    page.type_into("name", "sweep 3")
    page.find_element(".empty", "No job matches")
