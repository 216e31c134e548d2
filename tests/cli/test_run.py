"""The commands that need no daemon."""

import csv
import hashlib
import json
import math
import re
import signal
import unicodedata

import pytest

SQUARE = {"model": "u ~ uniform(0, 1); u^2", "method": "antithetic", "budget": 4000, "seed": 1}
LONG_RUNNING = SQUARE | {"budget": 10**12}
AUTO = SQUARE | {"method": "auto", "budget": 10**6, "target": {"absolute": 1e-4}}
FAILING = SQUARE | {"model": "u ~ uniform(0, 1)\nsqrt(u - 0.1)"}
ESCAPES = "\x1b]0;title\x07\x9b2J\r\u202e\nforged"
COMMANDS = ["run", "submit", "jobs", "show", "cancel", "delete", "replay"]
COMMANDS += ["events", "compare", "sweep", "dataset", "worker"]
COMMANDS += ["serve", "token", "backup", "restore", "devices", "task"]


def has_no_control_characters(text):
    return all(c == "\n" or unicodedata.category(c) not in ("Cc", "Cf") for c in text)


def get_result(estimand, spec, *flags):
    return estimand("run", "-", "--json", *flags, stdin=spec).json["result"]


def test_version_and_help(estimand):
    assert re.match(r"estimand \d+\.\d+\.\d+\n", estimand("--version").stdout)
    overview = estimand("--help").stdout
    assert estimand(status=2).stderr == overview
    assert re.findall(r"^  (\w+)  +[A-Z]", overview, re.MULTILINE) == COMMANDS
    assert estimand("help", "run").stdout == estimand("run", "--help").stdout


@pytest.mark.parametrize("command", COMMANDS[:7])
def test_the_manuals_name_every_flag(estimand, root, command):
    flags = set(re.findall(r"--[a-z-]+", estimand(command, "--help").stdout))
    for page in ("command-line.md", "estimand.1"):
        text = (root / "docs" / page).read_text().replace("\\-", "-")
        assert flags <= set(re.findall(r"--[a-z-]+", text)), page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rnu"], "Did you mean 'run'?"),
        (["spec.json"], "estimand run spec.json"),
        (["run"], "--model FILE"),
        (["run", "a", "b"], "'b' is one operand too many"),
        (["run", "a", "--jsno"], "--jsno"),
        (["run", "-", "--model", "-"], "both"),
        (["run", "-", "--param", "K"], "K=VALUE"),
        (["run", "-", "--workers", "-1"], "--workers"),
        (["show"], "estimand show ID"),
        (["jobs"], "ESTIMAND_URL"),
    ],
)
def test_an_invalid_command_line_exits_with_2(estimand, arguments, cause):
    run = estimand(*arguments, status=2)
    assert cause in run.stderr and "--help" in run.stderr and not run.stdout


@pytest.mark.parametrize("size", ["1024", "1,024", "2^10", "1.024e3"])
def test_a_method_and_its_size_replace_those_of_the_spec(estimand, size):
    nets = get_result(estimand, SQUARE, "--method", "rqmc", "--points", size)
    assert (nets["unit"], nets["evaluations"]) == ("net", 16 * 1024)
    spec = {"model": SQUARE["model"], "method": "rqmc", "points": 8, "replicates": 4}
    assert get_result(estimand, spec, "--method", "iid", "--budget", size)["units"] == 1024
    assert (
        "`budget` does not" in estimand("run", "-", "--budget", size, stdin=spec, status=3).stderr
    )


def test_pairs_from_given_draws(estimand, validate_document):
    spec = SQUARE | {"budget": 4, "draws": [[0.25], [0.5]]}
    job = validate_document(estimand("run", "-", "--json", stdin=spec).json, "Job")
    output = job["result"]["outputs"][0]
    assert (output["estimate"], output["mcse"]) == (9 / 32, 1 / 32)
    summary = estimand("run", "-", stdin=spec)
    assert summary.find_row("value")[1] == "0.031"
    assert "2 pairs, 4 evaluations" in summary.stdout and "! caller_draws" in summary.stdout
    assert summary.find_row("digest") == [job["result"]["digest"]] and not summary.stderr


@pytest.mark.parametrize(
    ("offset", "scale", "estimate", "mcse"),
    [
        (0, 1, "0.500", "0.041"),
        (0, -1e3, "-500", "41"),
        (7, 1e5, "50000", "4100"),
        (1e9, 1, "1000000000.500", "0.041"),
        (-0.5001, 1, "0.000", "0.041"),
        (0, 1e-200, "5.00e-201", "4.1e-202"),
        (0, 1e200, "5.00e+199", "4.1e+198"),
        (0, 2.44, "1.22", "0.10"),
    ],
)
def test_an_estimate_is_rounded_to_its_error(estimand, offset, scale, estimate, mcse):
    # These 49 draws have mean 1/2 and standard error sqrt(49 * 50 / 12) / 50 / 7 = 0.04082.
    spec = {
        "model": f"u ~ uniform(0, 1); {offset} + {scale} * u",
        "method": "iid",
        "budget": 49,
        "draws": [[k / 50] for k in range(1, 50)],
    }
    assert estimand("run", "-", stdin=spec).find_row("value")[:2] == [estimate, mcse]


def test_exact_and_withheld_intervals_are_distinguished(estimand):
    exact = estimand("run", "-", stdin=SQUARE | {"model": "u ~ uniform(0, 1); u"})
    assert exact.find_row("value")[:3] == ["0.5", "0", "exact"]
    withheld = estimand(
        "run", "-", stdin=SQUARE | {"model": "u ~ uniform(0, 1); 1 + (u > 1 - 1e-12)"}
    )
    assert (
        withheld.find_row("value")[1:3] == ["?", "none"]
        and "! zero_variance_observed" in withheld.stdout
    )


def test_quantiles_and_indices_have_tables(estimand, validate_document):
    spec = {"model": "a ~ normal(0, 1); b ~ normal(0, 2); a + b", "method": "rqmc", "points": 4096}
    spec |= {"seed": 1, "quantiles": [0.975], "sensitivity": True}
    validate_document(get_result(estimand, spec), "Result")
    rows = [line.split() for line in estimand("run", "-", stdin=spec).stdout.splitlines()]
    statistics = {row[1]: float(row[2]) for row in rows if row[:1] == ["value"]}
    assert statistics["0.975"] == pytest.approx(1.959964 * math.sqrt(5), abs=0.05)
    assert (statistics["a"], statistics["b"]) == pytest.approx((0.2, 0.8), abs=0.01)


def test_gradients_shortfalls_and_pairs_have_tables(estimand, validate_document):
    spec = {"model": "a ~ normal(0, 1); b ~ normal(0, 1); k * a * b + a", "params": {"k": 1}}
    spec |= {"method": "rqmc", "points": 4096, "seed": 1, "gradient": ["k"]}
    spec |= {"expected_shortfall": [0.9], "sensitivity": {"groups": {"g": ["b"]}, "order": 2}}
    validate_document(estimand("run", "-", "--json", stdin=spec).json, "Job")
    summary = estimand("run", "-", stdin=spec).stdout
    rows = [line.split() for line in summary.splitlines()]
    for prefix, expected in ((["value", "k"], 0), (["value", "a", "g"], 0.5)):
        (row,) = (row for row in rows if row[: len(prefix)] == prefix)
        assert float(row[len(prefix)]) == pytest.approx(expected, abs=0.01)
    assert "expected shortfall" in summary


def test_a_pilot_recommends_a_spec_that_runs(estimand, validate_document):
    spec = SQUARE | {"method": "pilot", "budget": 100000}
    pilot = validate_document(estimand("run", "-", "--json", stdin=spec).json, "Job")["result"][
        "pilot"
    ]
    summary = estimand("run", "-", stdin=spec).stdout
    assert all(candidate["label"] in summary for candidate in pilot["candidates"])
    shown = json.loads(re.search(r"Recommended: (.*)", summary)[1])
    assert shown["method"] == "rqmc" and shown.items() <= pilot["recommended"].items()
    output = get_result(estimand, pilot["recommended"], "--seed", 1)["outputs"][0]
    assert output["estimate"] == pytest.approx(1 / 3, abs=1e-4)


def test_auto_says_what_it_chose_and_gained(estimand):
    spec = AUTO | {"model": "z[20] ~ normal(0, 1); sum(exp(z / 9)) > 21"}
    job = estimand("run", "-", "--json", stdin=spec).json
    line = re.search(
        r"^Chose (.*) in (\S+) pilot .*: (\S+) times",
        estimand("run", "-", stdin=spec).stdout,
        re.MULTILINE,
    )
    assert line[1].split(" + ") == [step["kind"] for step in job["protocol"]["transform"]["steps"]]
    assert line[2] == f"{job['protocol']['frozen']['pilot_evaluations']:,}"
    ratio = job["result"]["outputs"][0]["variance_ratio"]
    assert float(line[3]) == pytest.approx(1 / ratio, rel=0.05)


def test_auto_freezes_twice(estimand, validate_document):
    run = estimand("run", "-", "--json", stdin=AUTO)
    job = validate_document(run.json, "Job")
    first = re.search(r'"request_protocol":(.*),"problem_hash"', run.stdout)[1]
    first_hash = "sha256:" + hashlib.sha256(first.encode()).hexdigest()
    assert job["protocol"]["frozen"]["chosen_by"] == first_hash
    assert job["request_protocol"]["method"] == "auto" != job["protocol"]["method"]
    evaluation_count = job["protocol"]["frozen"]["pilot_evaluations"] + job["result"]["evaluations"]
    assert job["progress"] == {
        "evaluations_done": evaluation_count,
        "evaluations": evaluation_count,
    }
    assert job["result"]["outputs"][0]["estimate"] == pytest.approx(1 / 3, abs=2e-4)
    assert estimand("replay", "-", "--json", stdin=job).json["replay"]["identical"]


def test_flags_and_a_model_file_make_the_same_spec(estimand, tmp_path):
    model = "u ~ uniform(0, 1) # é\r\na * u^2 + sum(b)\r\n"
    (tmp_path / "model.txt").write_text("\ufeff" + model)
    spec = SQUARE | {"model": model, "params": {"a": 2, "b": [1, 2]}, "confidence": 0.9}
    from_spec = estimand("run", "-", "--json", stdin=spec | {"name": "7", "tags": ["é", "b"]}).json
    flags = ["--model", "model.txt", "--method", "antithetic", "--budget", "4e3", "--seed", 1]
    flags += ["-p", "b=[1, 2]", "--set", "confidence=0.9", "--name", 7, "--tag", "é", "--tag", "b"]
    from_flags = estimand("run", "--json", *flags, "--param", "a=2").json
    overridden = estimand(
        "run", "-", "--json", *flags, stdin={"params": {"a": 2, "b": 0}, "seed": 9}
    ).json
    for key in ("protocol_hash", "result", "name", "tags"):
        assert from_spec[key] == from_flags[key] == overridden[key]


def test_a_spec_as_windows_and_r_save_it_gives_the_same_result(estimand):
    saved = json.dumps({key: [value] for key, value in SQUARE.items()} | {"params": {}}, indent=2)
    assert get_result(estimand, "\ufeff" + saved.replace("\n", "\r\n")) == get_result(
        estimand, SQUARE
    )


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "cause"),
    [
        (["-"], SQUARE | {"budget": 4001}, "odd_budget", "even"),
        (
            ["-"],
            SQUARE | {"model": "u ~ uniform(0, 1)\nsqr(u)"},
            "model_error",
            "2 | sqr(u)\n    | ^",
        ),
        (["-"], SQUARE | {"evaluator": "client", "outputs": "y"}, "invalid_value", "submit"),
        (["-"], '{"model": }', "invalid_json", "column 11"),
        (["-", "--seed", 1], '{"confidence": 1e999}', "invalid_value", "too large"),
        (["-", "--budget", "1,00"], SQUARE, "invalid_value", "1,00"),
        (["--model", "-"], b"# caf\xe9", "model_error", "UTF-8"),
        (["-"], SQUARE["model"], "invalid_json", "--model -"),
        (["-", "-p", "k=2"], SQUARE | {"model": "K", "params": {"K": 1}}, "unknown_field", "'K'?"),
        (["absent.json"], b"", "not_found", "absent.json"),
        (["."], b"", "bad_request", "directory"),
        (["/dev/zero"], b"", "limit_exceeded", "64 MiB"),
    ],
)
def test_a_rejection_exits_with_3(estimand, validate_document, arguments, stdin, code, cause):
    run = estimand("run", "--json", *arguments, stdin=stdin, status=3)
    assert validate_document(run.json, "Problem")["code"] == code
    assert cause in run.stderr and f"[{code}]" in run.stderr


def test_a_failed_job_exits_with_1_and_shows_its_input(estimand, validate_document):
    job = validate_document(estimand("run", "-", "--json", stdin=FAILING, status=1).json, "Job")
    assert job["state"] == "failed" and job["error"]["line"] == 2
    summary = estimand("run", "-", stdin=FAILING, status=1)
    assert float(summary.find_row("u")[1]) == job["error"]["inputs"]["u"] < 0.1
    assert estimand("replay", "-", "--json", stdin=job, status=1).json["replay"]["identical"]


def test_no_text_reaches_the_terminal_raw(estimand):
    runs = [
        estimand("run", "-", stdin=SQUARE | {"name": ESCAPES}),
        estimand("run", "-", stdin=SQUARE | {ESCAPES: 1}, status=3),
        estimand("run", "-", stdin=SQUARE | {"model": "1 + " + ESCAPES}, status=3),
        estimand("run", ESCAPES, status=3),
        estimand(ESCAPES, status=2),
    ]
    for run in runs:
        assert (
            has_no_control_characters(run.stdout + run.stderr)
            and "\nforged" not in run.stdout + run.stderr
        )
    assert "\\u001b]0;title" in runs[0].stdout


def test_units_go_to_a_new_file(estimand, tmp_path):
    spec = SQUARE | {"budget": 4, "draws": [[0.25], [0.5]]}
    estimand("run", "-", "--units-file", "units.csv", stdin=spec)
    assert (
        "exists" in estimand("run", "-", "--units-file", "units.csv", stdin=SQUARE, status=3).stderr
    )
    assert (tmp_path / "units.csv").read_text().splitlines() == [
        "index,status,value,value.first,value.second",
        "0,ok,0.3125,0.0625,0.5625",
        "1,ok,0.25,0.25,0.25",
    ]
    units = get_result(estimand, AUTO, "--units-file", "auto.csv")["units"]
    assert len((tmp_path / "auto.csv").read_text().splitlines()) == units + 1


def test_an_output_named_like_a_fixed_column_has_its_own(estimand, tmp_path):
    model = "u ~ uniform(0, 1); index = 2 * u; status = 4 * u"
    spec = {"model": model, "outputs": ["index", "status"], "method": "iid", "budget": 2}
    estimand("run", "-", "--units-file", "units.csv", stdin=spec | {"draws": [0.25, 0.5]})
    with (tmp_path / "units.csv").open() as file:
        row = next(csv.DictReader(file))
    assert row == {"index": "0", "status": "ok", "index.value": "0.5", "status.value": "1"}


def test_a_write_error_is_a_failure(estimand):
    with open("/dev/full", "wb") as full, estimand.start("run", "-", stdout=full) as process:
        _, err = process.communicate(json.dumps(SQUARE).encode())
    assert process.returncode == 1 and b"No space left" in err


def test_a_terminal_gets_a_progress_bar(estimand, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(LONG_RUNNING))
    process, screen, terminal = estimand.wait_for_progress_bar("run", "spec.json", "--workers", 1)
    with process, terminal:
        process.terminate()
    assert re.search(r"\[-{24}\] +0% of ", screen) and process.returncode == -signal.SIGTERM
