"""The band of a time series, the comparison of two jobs, and the download of evaluations."""

import csv
import io

import numpy as np
import scipy.stats
from selenium.webdriver import Keys

SQUARE = {"model": "u ~ uniform(0, 1); k * u^2", "method": "iid", "budget": 400, "seed": 1}


def test_two_thousand_outputs_are_plotted_with_their_band(page):
    spec = {"model": "z ~ normal(0, 1); t = linspace(1, 2, 2000); y = t * z + t^2", "outputs": "y"}
    page.run_and_open_job(spec | {"method": "rqmc", "points": 64, "quantiles": [0.95, 0.05]})
    mean, low, high = ([point["y"] for point in line] for line in page.get_chart_data("Series y"))
    t, z = np.linspace(1, 2, 2000), scipy.stats.norm.ppf(0.95)
    np.testing.assert_allclose([mean, low, high], [t**2, t**2 - z * t, t**2 + z * t], atol=0.1)
    assert len(page.get_texts("[aria-label='All outputs'] tbody tr")) == 2000


def test_a_job_is_compared_with_another(page):
    other = page.daemon.run_job(SQUARE | {"params": {"k": 1}})
    page.run_and_open_job(SQUARE | {"params": {"k": 2}})
    page.type_into("with", other["id"] + Keys.ENTER)
    page.find_element("p", "paired by unit")
    name, difference, *_ = page.get_texts("[aria-label=Differences] td")
    expected = other["result"]["outputs"][0]["estimate"]
    assert (name, difference.split()[0]) == ("value", f"{expected:.3f}")


def test_the_evaluations_of_a_failed_job_are_downloaded(page):
    spec = {"model": "u ~ uniform(0, 1); log(u - 0.5)", "method": "iid", "budget": 3}
    job = page.run_and_open_job(spec | {"draws": [0.75, 0.25, 0.5]})
    text = page.download_file("Download evaluations", f"{job['id']}.evaluations.csv").decode()
    rows = [(row["status"], row["u"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("ok", "0.75"), ("failed", "0.25")]
