"""Globs, folders and large files give what one small file gives."""

import pandas as pd
import pytest
from support.databases import SCHEMA, labelled_rows, write_csv
from support.servers import need_module

import rulegen
from rulegen import RulegenError
from rulegen.engines.operations import tally


@pytest.fixture
def parts(tmp_path):
    folder = tmp_path / "it's [new]"
    folder.mkdir()
    for number in range(3):
        write_csv(folder / f"part{number}.csv", SCHEMA, labelled_rows()[100 * number :][:100])
    return folder


@pytest.fixture
def all_files_are_large(monkeypatch):
    need_module("duckdb")
    monkeypatch.setattr("rulegen.engines.embedded.LARGE_BYTES", 0)


def test_a_glob_is_one_table(rules, rule_file, rows_csv, parts, cli, monkeypatch):
    monkeypatch.chdir(parts)
    assert cli("predict", rule_file, "part*.csv").out == cli("predict", rule_file, rows_csv).out
    pd.read_csv("part1.csv", dtype=str, na_filter=False).iloc[:, ::-1].to_csv("part1.csv", sep=";")
    assert tally([rules], "part?.csv") == tally([rules], rows_csv)
    assert rulegen.measure(rules, "part*.csv").measurement.source == "part*.csv"


def test_a_fault_is_placed_in_its_file(rules, parts, monkeypatch):
    monkeypatch.chdir(parts)
    write_csv("part1.csv", SCHEMA, [[1, "red", "", 1, "a"], ["lots", "red", "", 1, "a"]])
    with pytest.raises(RulegenError, match=r"row 2 \(line 3\) of part1\.csv: 'lots'"):
        rulegen.evaluate(rules, "*.csv")
    write_csv("part1.csv", ["x"], [[1]])
    with pytest.raises(RulegenError, match=r"part1\.csv: no columns named"):
        rulegen.evaluate(rules, "*.csv")
    with pytest.raises(RulegenError, match="none matches"):
        rulegen.evaluate(rules, "*.parquet")


def test_a_partitioned_folder_has_its_keys_as_columns(rules, rows_csv, tmp_path):
    frame = pd.DataFrame(labelled_rows(), columns=list(SCHEMA))
    frame.to_parquet(tmp_path / "table", partition_cols=["colour", "label"])
    assert tally([rules], tmp_path / "table") == tally([rules], rows_csv)


def test_a_folder_holds_only_its_finished_files(rules, rows_csv, tmp_path):
    folder, frame = tmp_path / "_table", pd.DataFrame(labelled_rows(), columns=list(SCHEMA))
    (folder / "_temporary").mkdir(parents=True)
    for name in ("part.parquet", "_temporary/part.parquet"):
        frame.to_parquet(folder / name)
    assert tally([rules], folder) == tally([rules], rows_csv)
    (folder / "_delta_log").mkdir()
    with pytest.raises(RulegenError, match="Delta table"):
        tally([rules], folder)


def test_duckdb_counts_large_csv_files(rules, rows_csv, parts, request, monkeypatch):
    expected = tally([rules], rows_csv), tally([rules], parts / "part0.csv")
    request.getfixturevalue("all_files_are_large")
    monkeypatch.setattr("rulegen.engines.counting._in_batches", None)
    monkeypatch.chdir(parts)
    assert (tally([rules], "*.csv"), tally([rules], parts / "part0.csv")) == expected


@pytest.mark.parametrize(
    "text",
    [
        'x,y\n"1,5",a\n"20,25",b\n',
        "x;y\n1,5;a\n1.234;b\n",
        "Sales\n\nx,y\n1,a\n5,b\n",
        "x,y\r\n1,a\n\n5,b\r\n",
        '\ufeff X ,y\n 1 ,"a"\nNA, b\n',
        "x,y,p,q\n1,a,,\n,,,\n5,b,,\n",
    ],
)
def test_large_files_are_read_as_small_ones_are(text, all_files_are_large, tmp_path):
    rules = rulegen.parse(
        'rulegen 1 target y: text column x: number rule r if x < 2 then "a" default "b"'
    )
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert tally([rules], tmp_path / "rows.csv") == {((0,), "a"): 1, ((1,), "b"): 1}
    assert tally([rules], tmp_path / "rows.csv", labelled=False).total() == 2
