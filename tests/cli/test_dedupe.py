import datetime
import json
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import simcore
from simcore.corpus import load
from simcore.corpus.synthetic import synthetic

pytestmark = [
    pytest.mark.usefixtures("word_counts"),
    pytest.mark.filterwarnings("ignore::simcore.corpus.records.InputNote"),
]

X = synthetic(200, 16)
FRAME = pd.DataFrame(
    {
        "key": list("abcdef"),
        "text": [" Reset my\xa0pin ", "", "reset my PIN", '=say "hi",\nto all', "other", "Other"],
        "topic": ["pin", "none", "card", "hi", "misc", "misc"],
        "votes": [3, 0, -1, 7, 2, 2],
    }
)
KEPT = FRAME.iloc[[0, 1, 3, 4]].reset_index(drop=True)
SAVE = {
    "csv": partial(FRAME.to_csv, index=False),
    "tsv": partial(FRAME.to_csv, index=False, sep="\t"),
    "jsonl": partial(FRAME.to_json, orient="records", lines=True),
    "json": partial(FRAME.to_json, orient="records"),
    "parquet": FRAME.to_parquet,
    "arrow": FRAME.to_feather,
}
READ = {
    "csv": partial(pd.read_csv, keep_default_na=False),
    "tsv": partial(pd.read_csv, keep_default_na=False, sep="\t"),
    "jsonl": partial(pd.read_json, lines=True),
    "json": pd.read_json,
    "parquet": pd.read_parquet,
    "arrow": pd.read_feather,
    "xlsx": partial(pd.read_excel, keep_default_na=False),
}


@pytest.fixture
def run(simcore_command):
    SAVE["csv"]("t.csv")
    return simcore_command


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        *((ending, ending) for ending in SAVE),
        *(("parquet", ending) for ending in ("jsonl", "arrow", "xlsx")),
        ("json", "jsonl"),
        ("jsonl", "parquet"),
    ],
)
def test_the_kept_rows_read_back_as_they_were(run, given, wanted):
    SAVE[given](f"in.{given}")
    assert "kept 4 of 6 rows; removed 2" in run(f"dedupe in.{given} -o out.{wanted}").err
    pd.testing.assert_frame_equal(READ[wanted](f"out.{wanted}"), KEPT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "before", "gone", "after"),
    [
        ("a.csv", 'May\r\nn;text\r\n007;"a\r\nb"\r\n', '1,5;"A\nB"\r\n', "+2; c\r\n"),
        ("a.txt", " a b \r\n\r\n", "A B\r\n", "c"),
        ("a.jsonl", '{"text": "a",  "n": 1.50}\n', '{"text": "A"}\n', '{"text": "\\u00e9"}\n'),
    ],
)
def test_a_text_file_loses_only_the_removed_lines(run, name, before, gone, after, encoding):
    Path(name).write_bytes((before + gone + after).encode(encoding))
    assert run(f"dedupe {name} -o out-{name}").status == 0
    assert Path(f"out-{name}").read_bytes() == (before + after).encode(encoding)


def test_cells_become_numbers_only_if_nothing_is_lost(run):
    Path("a.csv").write_text("text;n;price;zip\na;1;2,5;007;\nb;;3;120\n")
    run("dedupe a.csv -o a.jsonl")
    assert list(map(json.loads, Path("a.jsonl").read_text().splitlines())) == [
        {"text": "a", "n": 1, "price": 2.5, "zip": "007"},
        {"text": "b", "n": None, "price": 3.0, "zip": "120"},
    ]


def test_standard_output_gets_the_inputs_format(run):
    Path("a.txt").write_text("a\nA\nb\n")
    assert run("dedupe a.txt").out == "a\nb\n"


def test_totals_do_not_outlive_the_rows_that_they_count(run):
    Path("a.csv").write_text("n,text\n1,a\n2,A\n3,b\nTotal,\n")
    assert run("dedupe a.csv").out == "n,text\n1,a\n3,b\n"


def test_a_workbook_keeps_its_types_and_runs_no_text(run):
    day = datetime.datetime(2024, 5, 1, 12)
    book = openpyxl.Workbook()
    for row in [["text", "day", "n"], ["=a", day, 1.5], ["=A", day, 2], ["b", day, None]]:
        book.active.append(row)
    for cell in book.active["A"]:
        cell.data_type = "s"
    book.save("a.xlsx")
    run("dedupe a.xlsx -o b.xlsx")
    sheet = openpyxl.load_workbook("b.xlsx").active
    assert list(sheet.values)[1:] == [("=a", day, 1.5), ("b", day, None)]
    assert sheet["A2"].data_type == "s"
    assert list(run("dedupe a.xlsx").table.text) == ["'=a", "b"]


@pytest.mark.parametrize("ending", ["npy", "npz", "parquet", "csv", "jsonl"])
def test_vectors_give_the_librarys_answer(run, ending):
    np.save("x.npy", np.asfortranarray(X.astype(">f8")))
    assert run(f"dedupe x.npy -t 0.8 -o a.{ending} --removed r.parquet").status == 0
    found = simcore.dedupe(X, 0.8)
    assert 0 < len(found.removed) < len(X)
    np.testing.assert_array_equal(load(f"a.{ending}").vectors, X[found.keep])
    pd.testing.assert_frame_equal(pd.read_parquet("r.parquet"), found.to_frame().iloc[:, :3])


def test_shards_keep_columns_that_simcore_cannot_read(run):
    Path("parts").mkdir()
    table = pa.table(
        {
            "embedding": X.tolist(),
            "until": pa.array([2**62] * len(X), pa.timestamp("us")),
            "meta": [{"raw": bytes([i]), "tags": ["a"]} for i in range(len(X))],
        }
    )
    for number in range(2):
        pq.write_table(table.slice(100 * number, 100), f"parts/{number}.parquet")
    run("dedupe parts -t 0.8 -o a.parquet")
    assert pq.read_table("a.parquet").equals(table.take(simcore.dedupe(X, 0.8).keep))
    assert "cannot be written as .jsonl" in run("dedupe parts -o a.jsonl").err


@pytest.mark.parametrize("given", ["npz", "parquet", "jsonl"])
def test_the_model_stays_with_the_kept_vectors(run, given):
    run(f"embed t.csv --model my/a -o v.{given}")
    for wanted in (given, "arrow", "jsonl"):
        run(f"dedupe v.{given} -o kept.{wanted}")
        corpus = load(f"kept.{wanted}")
        assert (corpus.rows, corpus.embedder.model) == (4, "my/a")


def test_removed_rows_name_their_partners_in_either_file(run):
    Path("test.jsonl").write_text(json.dumps({"key": 7, "text": "OTHER", "topic": "else"}))
    result = run("dedupe t.csv --against test.jsonl --id-column key --label topic --removed r.csv")
    assert list(result.table.key) == ["a", "b", "d"]
    removed = pd.read_csv("r.csv")
    assert removed.drop(columns=["score", "row_text"]).to_dict("list") == {
        "row": [2, 4, 5],
        "duplicate_of": [0, 0, 0],
        "in_against": [False, True, True],
        "labels_differ": [True, True, True],
        "row_id": ["c", "e", "f"],
        "duplicate_of_id": ["a", "7", "7"],
        "duplicate_of_text": ["Reset my pin", "OTHER", "OTHER"],
        "row_topic": ["card", "misc", "misc"],
        "duplicate_of_topic": ["pin", "else", "else"],
    }
    assert "removed 3 at 0.9 or more, 2 of them for test.jsonl" in result.err


def test_labels_that_disagree_are_reported(run):
    FRAME[["text", "topic"]].rename(columns={"text": "question"}).to_csv("q.csv", index=False)
    err = run("dedupe q.csv --label topic").err
    assert "row 2 [card] 'reset my PIN' repeats row 0 [pin] 'Reset my pin'" in err
    assert "1 of 2 removed rows differ in 'topic'" in err


def test_thresholds_show_what_each_would_remove(run):
    np.save("x.npy", X)
    lines = run("dedupe x.npy --thresholds 0.7,0.9").out.splitlines()
    for line, threshold in zip(lines[1:], (0.7, 0.9), strict=False):
        found = simcore.dedupe(X, threshold)
        assert line.split()[:2] == [str(threshold), str(len(found.removed))]
        row = found.removed[found.scores[found.removed].argmin()]
        example = lines[lines.index(f"Borderline at {threshold}:") + 1]
        assert example.split() == [f"{found.scores[row]:.3f}", "removes", "row", str(row)]
