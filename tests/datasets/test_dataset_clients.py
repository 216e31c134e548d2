"""Datasets from the command line and from Python."""

import json

import estimand
import numpy as np
import pandas as pd
import pytest
from dataset_support import compute_dataset_id, run_program

GERMAN_CSV = "Schäden;\r\n\r\nwer;loss\r\na;1,5\r\nb;2,5\r\n".encode()
GERMAN_ID = compute_dataset_id(["wer", "loss"], [(None, 1.5), (None, 2.5)])
SPEC = {"model": "u ~ uniform(0, 1); u * sum(x)", "method": "iid", "budget": 100, "seed": 1}


@pytest.fixture
def client(daemon):
    return estimand.Client(daemon.url, daemon.token)


def test_upload_list_show_and_delete(daemon, tmp_path):
    (tmp_path / "losses.csv").write_bytes(GERMAN_CSV)
    output, notices = run_program(daemon, "dataset", "upload", tmp_path / "losses.csv")
    assert output == GERMAN_ID + "\n"
    assert "'wer' cannot be a param: row 4" in notices
    assert run_program(daemon, "dataset", "upload", "-", stdin=GERMAN_CSV)[0] == output
    assert run_program(None, "dataset", "inspect", "-", stdin=GERMAN_CSV)[0] == output
    assert GERMAN_ID in run_program(daemon, "dataset", "list")[0]
    assert (
        json.loads(run_program(daemon, "dataset", "show", GERMAN_ID, "--json")[0])["row_count"] == 2
    )
    run_program(daemon, "dataset", "delete", GERMAN_ID)
    run_program(daemon, "dataset", "show", GERMAN_ID, status=3)


def test_flags_resolve_an_ambiguous_file(daemon):
    command, text = ("dataset", "upload", "-"), b"a\tb\n1.234\t2\n"
    assert "decimal=comma" in run_program(daemon, *command, stdin=text, status=3)[1]
    output, _ = run_program(daemon, *command, "--decimal", "comma", stdin=text)
    assert output.strip() == compute_dataset_id(["a", "b"], [(1234, 2)])


def test_a_column_name_cannot_control_the_terminal():
    _, notices = run_program(None, "dataset", "inspect", "-", stdin=b"\x1b[2Jx\n1\n")
    assert "\x1b" not in notices
    assert "[2Jx" in notices


def test_offline_replay_needs_the_same_numbers(daemon, client, tmp_path):
    job = client.run(SPEC, params={"x": client.upload_dataset(GERMAN_CSV)["loss"]})
    saved, file = tmp_path / "job.json", tmp_path / "data.csv"
    saved.write_text(json.dumps(job.document))
    assert f"dataset show {GERMAN_ID}" in run_program(None, "replay", saved, status=3)[1]
    exported = run_program(daemon, "dataset", "show", GERMAN_ID, "--csv")[0].encode()
    for content in (GERMAN_CSV, exported):
        file.write_bytes(content)
        output, _ = run_program(None, "replay", saved, "--dataset", file, "--json")
        assert json.loads(output)["replay"]["identical"] is True
    file.write_bytes(GERMAN_CSV.replace(b"2,5", b"2,6"))
    assert "differ" in run_program(None, "replay", saved, "--dataset", file, status=3)[1]


def test_an_export_with_numbers_as_names_is_replayed(client, tmp_path):
    dataset = client.upload_dataset(pd.DataFrame([[1.5, 2.0], [3.0, 4.0]]))
    job = client.run(SPEC, model="x[1, 0]", params={"x": dataset[["1", "0"]]})
    assert job.output().estimate == 4
    (tmp_path / "job.json").write_text(json.dumps(job.document))
    dataset.save(tmp_path / "data.csv")
    run_program(None, "replay", tmp_path / "job.json", "--dataset", tmp_path / "data.csv")


def test_a_dataframe_keeps_every_bit_and_every_row(client):
    frame = pd.DataFrame(
        {
            "x": [0.1 + 0.2, 5e-324, np.nan],
            'a,"b': np.array([0.1, 1.234, np.nan], np.float32),
            "count": pd.array([1, 2, None], "Int64"),
            "text": ["one\ntwo", "", None],
            "day": pd.to_datetime(["2024-01-02", "2024-01-03", None]),
        },
        index=[7, 8, 9],
    )
    rows = [
        (0.1 + 0.2, float(np.float32(0.1)), 1, None, None),
        (5e-324, float(np.float32(1.234)), 2, None, None),
        (None,) * 5,
    ]
    dataset = client.upload_dataset(frame)
    assert dataset.id == compute_dataset_id(list(frame), rows)
    flags = client.upload_dataset(pd.Series([True, False]))
    assert flags.id == compute_dataset_id(["value"], [(1,), (0,)])
    assert [item.id for item in client.list_datasets(owner="admin")][:2] == [flags.id, dataset.id]
    client.get_dataset(dataset.id).delete()
    with pytest.raises(estimand.Refused, match="no dataset"):
        client.get_dataset(dataset.id)


@pytest.mark.parametrize("length", [3, 5000])
def test_series_and_dataframes_are_params(client, length):
    frame = pd.DataFrame({"b": np.arange(length), "a": np.ones(length)})
    job = client.run(SPEC, model="sum(x) + m[2, 0]", params={"x": frame["b"], "m": frame})
    assert job.output().estimate == length * (length - 1) / 2 + 2
    assert len(json.dumps(job.document)) < 3000
    frame.loc[1, "a"] = np.nan
    with pytest.raises(ValueError, match="param 'm', the column 'a' has nan at the index 1"):
        client.submit(SPEC, params={"m": frame})


def test_a_file_above_the_limit_is_refused(private_daemon, tmp_path):
    daemon = private_daemon.start(settings="[limits]\ndataset_bytes = 1MiB\n")
    path = tmp_path / "large.csv"
    path.write_bytes(b"x\n" + b"1\n" * 2_000_000)
    client = estimand.Client(daemon.url, daemon.token)
    for source in (path, {"x": np.ones(300_000)}):
        with pytest.raises(estimand.Refused, match="dataset_bytes"):
            client.upload_dataset(source)
    assert "dataset_bytes" in run_program(daemon, "dataset", "upload", path, status=3)[1]
