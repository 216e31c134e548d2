"""The comparison of two jobs, against NumPy and SciPy on their units."""

import subprocess

import estimand
import numpy as np
import pytest
import scipy.stats
from simulator_helpers import create_client

MODEL = "z ~ normal(0, 1); u ~ uniform(0, 1); a = sin(k * z) + u; b = 2 + u * k"
BASE = {"model": MODEL, "outputs": ["a", "b"], "seed": 1}
IID, PAIRS = {"method": "iid", "budget": 2000}, {"method": "antithetic", "budget": 4000}
NETS = {"method": "rqmc", "points": 64}


@pytest.fixture
def client(daemon):
    return create_client(daemon)


def run_job(client, k, *fields, **more_fields):
    spec = BASE | {"params": {"k": k}}
    for field in fields:
        spec |= field
    return client.run(spec, **more_fields)


def assert_t_interval(output, values):
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert output.estimate == pytest.approx(values.mean(), abs=1e-14)
    assert output.mcse == pytest.approx(scipy.stats.sem(values), rel=1e-9)
    assert output.interval == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("first_fields", "second_fields"),
    [
        (IID, IID),
        (IID | {"keep": "summaries"}, IID),
        (PAIRS, IID | {"keep": "summaries"}),
        (IID | {"controls": [{"output": "a", "control": "u", "mean": 0.5}]}, IID),
        (IID | {"sensitivity": True, "budget": 8000}, IID),
    ],
)
def test_jobs_in_one_stream_are_paired_by_unit(client, first_fields, second_fields):
    first, second = run_job(client, 1.1, first_fields), run_job(client, 1, second_fields)
    comparison = first.compare(second)
    assert comparison.paired
    for index, name in enumerate("ab"):
        assert_t_interval(comparison.output(name), (first.units() - second.units())[:, index])


@pytest.mark.parametrize(
    "fields",
    [
        NETS,
        NETS | {"design": "lattice", "keep": "summaries"},
        {"method": "auto", "budget": 10**5, "target": {"absolute": 0.01}},
    ],
)
def test_pairing_nets_shrinks_the_error_of_a_small_change(client, fields):
    model = {"model": "u[2] ~ uniform(0, 1); (k + u[0]) * u[1]^2", "outputs": None}
    first, second = (run_job(client, k, model, fields) for k in (1.001, 1))
    comparison, differences = first.compare(second), (first.units() - second.units())[:, 0]
    low, high = comparison.output().interval
    assert comparison.paired and low < 0.001 / 3 < high
    assert comparison.output().mcse == pytest.approx(scipy.stats.sem(differences), rel=1e-6)
    assert high - low < first.output().mcse / 20


@pytest.mark.parametrize(
    "fields", [{"seed": 2}, NETS, {"draws": np.random.default_rng(1).random((2000, 2))}]
)
def test_jobs_in_other_streams_get_welchs_interval_even_when_purged(client, fields):
    base = {} if "method" in fields else IID
    first, second = run_job(client, 1.1, base, fields), run_job(client, 1, IID, budget=50)
    a, b = first.units()[:, 1], second.units()[:, 1]
    second.purge()
    comparison = first.compare(second.id)
    expected = scipy.stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert not comparison.paired
    assert comparison.output("b").mcse == pytest.approx(np.hypot(*map(scipy.stats.sem, (a, b))))
    assert comparison.output("b").interval == pytest.approx(expected, rel=1e-4)


def test_only_the_common_units_of_unequal_jobs_are_paired(client):
    first, second = run_job(client, 1, IID, budget=1500), run_job(client, 1.1, IID)
    a, b = first.units()[:, 0], second.units()[:, 0]
    variance = 1500 * np.var(a / 1500 - b[:1500] / 2000, ddof=1) + 500 * b.var(ddof=1) / 2000**2
    for sign, comparison in ((1, first.compare(second)), (-1, second.compare(first))):
        assert comparison.paired
        assert comparison.output("a").estimate == pytest.approx(sign * (a.mean() - b.mean()))
        assert comparison.output("a").mcse == pytest.approx(variance**0.5)


def test_derived_values_are_compared_by_the_delta_method(client):
    jobs = [run_job(client, k, IID, derived={"ratio": "a / b"}) for k in (1.1, 1)]
    ratios, linearized = [], []
    for a, b in (job.units().T for job in jobs):
        ratios.append(a.mean() / b.mean())
        linearized.append((a - ratios[-1] * b) / b.mean())
    ratio = jobs[0].compare(jobs[1]).output("ratio")
    assert ratio.estimate == pytest.approx(ratios[0] - ratios[1])
    assert ratio.mcse == pytest.approx(scipy.stats.sem(linearized[0] - linearized[1]))


def test_multilevel_jobs_are_paired_term_by_term(client):
    model = "u[2] ~ uniform(0, 1); coarse = k * u[0]^2; fine = coarse + k * u[0] * u[1] / 50"
    spec = {"model": model, "outputs": None, "method": "multilevel", "budget": 10**5}
    spec |= {"levels": ["coarse", "fine"], "costs": [1, 100], "target": {"absolute": 1e-5}}
    first, second = (run_job(client, k, spec) for k in (1.0001, 1))
    comparison = first.compare(second)
    low, high = comparison.output().interval
    assert comparison.paired and low < 0.0001 * (1 / 3 + 1 / 200) < high
    assert comparison.output().mcse < first.output().mcse / 100


def test_a_difference_that_no_unit_shows_has_no_interval(client):
    spec = IID | {"model": "u ~ uniform(0, 1); u < k", "outputs": None}
    first, second = (run_job(client, k, spec) for k in (0.5, 0.5 + 1e-9))
    output = first.compare(second).output()
    assert (output.estimate, output.interval) == (0, None)
    assert "same difference" in output.details["note"]
    assert first.compare(first.replay().wait()).output().interval == (0, 0)


def test_deleted_units_are_recomputed_unless_they_came_from_a_client(client):
    first, second = run_job(client, 1.1, IID), run_job(client, 1, IID)
    expected = first.compare(second)
    assert first.delete().compare(second) == expected
    told = client.estimate(lambda u: u, {"u": "uniform(0, 1)"}, **IID, seed=1, outputs=["b"])
    assert told.compare(second).paired
    for job, code in ((told.delete(), "units_deleted"), (first.purge(), "job_purged")):
        with pytest.raises(estimand.Refused) as raised:
            job.compare(second)
        assert raised.value.code == code


def test_jobs_that_cannot_be_compared_are_rejected_with_the_cause(daemon, client):
    job, unfinished = (
        run_job(client, 1, IID),
        client.submit(BASE | IID, model="[1]", evaluator="client"),
    )
    for other, message in [
        (unfinished, "has not ended"),
        (run_job(client, 1, IID, outputs=["z"]), "no output of the same name"),
        (run_job(client, 1, method="pilot", budget=20000), "is a pilot"),
        ("0" * 12 + "1", "no job"),
        ("x", "'with'"),
    ]:
        with pytest.raises(estimand.Refused, match=message):
            job.compare(other)
    with pytest.raises(estimand.Refused, match="is cancelled"):
        unfinished.cancel().compare(job)


def test_the_command_prints_a_table(daemon, client):
    first, second = run_job(client, 2, IID), run_job(client, 1, IID)
    environment = {"ESTIMAND_URL": daemon.url, "ESTIMAND_TOKEN": daemon.token}
    command = [daemon.program, "compare", first.id, second.id]
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert "paired" in lines[0] and "95% interval" in lines[2]
    name, estimate, mcse, *_ = lines[4].split()
    assert (name, float(mcse)) == ("b", pytest.approx((1 / 12 / 2000) ** 0.5, rel=0.05))
    assert float(estimate) == pytest.approx(0.5, abs=0.03)


def test_a_loss_that_neither_job_sampled_still_widens_the_interval(client):
    spec = IID | {"model": "z ~ normal(0, 1); (1 + k / 100) * z + 1e7 * k * (z > 5)"}
    first, second = (run_job(client, k, spec, outputs=None) for k in (2, 1))
    low, high = first.compare(second).output().interval
    assert first.units().max() < 10
    assert low < 1e7 * scipy.stats.norm.sf(5) < high
