"""The pages of sweeps and datasets."""

import json

import pytest
from selenium.webdriver.support.select import Select

LINE = {"model": "u ~ uniform(0, 1); a * u + b", "params": {"a": 1, "b": 0}}
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_sweep_is_started_plotted_and_downloaded(page):
    page.run_and_open_job(LINE | {"method": "iid", "budget": 100, "name": MARKUP})
    page.click("Sweep", ".actions a")
    page.type_into("a", "1,5")
    page.click("Run the sweep")
    page.find_element("#notice", '"1,5"')
    page.type_into("a", "4 1, 2")
    page.type_into("b", "0 10")
    page.click("Run the sweep")
    curves = page.get_chart_data("Estimates and intervals")
    assert page.find_element("h1").text == MARKUP
    assert [[point["x"] for point in curve] for curve in curves] == [[1, 2, 4]] * 2
    mean = curves[0][0]["y"]
    assert [point["y"] for point in curves[1]] == pytest.approx([a * mean + 10 for a in (1, 2, 4)])
    low, high = curves[0][0]["output"]["interval"]
    assert low < mean < high

    page.find_element("[name=param]").send_keys("b")
    page.wait_until(lambda: len(page.get_chart_data("Estimates and intervals")) == 3)
    path = "/v1" + page.driver.current_url.partition("#")[2]
    expected = page.daemon.send_request("GET", path + "/results?format=csv").body
    assert page.download_file("Download CSV", path.rpartition("/")[2] + ".csv") == expected
    page.click("Its jobs")
    page.wait_until(lambda: len(page.get_texts(".jobs tbody tr")) == 6)
    page.open_route("/sweeps")
    page.find_element("td", "6 of 6 points done")


def test_a_dataset_is_uploaded_and_copied_as_a_param(page, tmp_path):
    (tmp_path / "data.csv").write_text(f"who;{MARKUP}\na;1.234\n")
    page.open_route("/datasets")
    page.find_element("[name=file]").send_keys(str(tmp_path / "data.csv"))
    page.click("Upload", "button")
    page.find_element("#notice", "ambiguous")
    Select(page.find_element("[name=decimal]")).select_by_value("comma")
    page.click("Upload", "button")
    param = json.loads(page.copy_to_clipboard("Copy as param"))
    assert param["column"] == MARKUP
    job = page.run_and_open_job(
        {"model": "x", "params": {"x": param}, "method": "iid", "budget": 4}
    )
    assert job["result"]["outputs"][0]["estimate"] == 1234
    page.click("Edit a copy")
    page.click("Run", "button")
    assert page.fetch_open_job()["protocol"]["params"] == {"x": param}
