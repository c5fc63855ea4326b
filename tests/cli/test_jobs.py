import os
import shutil
import stat
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simcore
from simcore.cli.main import main
from simcore.corpus import load
from simcore.corpus.synthetic import synthetic
from simcore.corpus.writers import groups, tables

pytestmark = pytest.mark.usefixtures("word_counts")

X = synthetic(60, 16)
TEXTS = ["reset my pin", "", "Reset my PIN", 'a "new",\ncard é', "reset my pin now", "other"]


@pytest.fixture
def run(simcore_command):
    np.save("x.npy", X)
    np.save("q.npy", X[:7])
    pd.DataFrame({"key": list("abcdef"), "text": TEXTS}).to_csv("t.csv", index=False)
    return simcore_command


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("top-k x.npy", lambda: simcore.top_k(X)),
        (
            "top-k x.npy -k 3 --queries q.npy --threads 1",
            lambda: simcore.top_k(X, 3, queries=X[:7]),
        ),
        ("top-k q.npy -k 99 -s chunked", lambda: simcore.top_k(X[:7], 99)),
        ("pairs x.npy --threshold 0.6 --memory 1GB", lambda: simcore.pairs(X, 0.6)),
        ("pairs x.npy -t -0.2 --queries q.npy", lambda: simcore.pairs(X, -0.2, queries=X[:7])),
    ],
)
def test_the_command_gives_the_librarys_answer(run, line, answer):
    pd.testing.assert_frame_equal(
        run(line).table, answer().to_frame(), check_dtype=False, atol=1e-5
    )


def test_recall_says_what_it_chose(run):
    result = run("top-k x.npy --recall 0.9")
    assert len(result.table) == 600
    assert "estimated recall" in result.err


def test_an_empty_text_keeps_its_number_and_matches_nothing(run):
    result = run("pairs t.csv --threshold -1 --id-column key")
    found = result.table
    assert set(found.left) | set(found.right) == {0, 2, 3, 4, 5}
    assert found.iloc[0].tolist() == [0, 2, 1.0, "a", "c", TEXTS[0], TEXTS[2]]
    assert list(found.right_text) == [TEXTS[row] for row in found.right]
    assert "1 of 6 records have no text" in result.err
    neighbors = run("top-k t.csv").table
    assert len(neighbors) == 5 * 4
    assert 1 not in {*neighbors.row, *neighbors.neighbor}


def test_queries_take_the_same_column_only_if_they_have_it(run):
    Path("q.txt").write_text("other\n")
    Path("q.csv").write_text("text,note\nother,reset my pin\n")
    for options, neighbor in [("q.txt", 5), ("q.csv", 5), ("q.csv --query-column note", 0)]:
        found = run(f"top-k t.csv -k 1 --column text --id-column key --queries {options}").table
        assert (found.row[0], found.neighbor[0]) == (0, neighbor)
        assert list(found)[4:] == ["neighbor_id", "row_text", "neighbor_text"]


@pytest.mark.parametrize("job", ["top-k t.csv -k 2", "pairs t.csv -t 0", "pairs t.csv --groups"])
def test_every_output_format_holds_the_same_answer(run, monkeypatch, job):
    expected = run(f"{job} --id-column key").table
    monkeypatch.setattr(tables, "SLICE_VALUES", 10)
    readers = {
        "a.csv": pd.read_csv,
        "a.jsonl": lambda name: pd.read_json(name, lines=True),
        "a.PARQUET": pd.read_parquet,
    }
    for name, read in readers.items():
        assert run(f"{job} --id-column key -o {name}").out == ""
        pd.testing.assert_frame_equal(read(name), expected, check_dtype=False)

    run(f"{job} --id-column key -o a.npz")
    with np.load("a.npz") as arrays:
        assert arrays["texts"].tolist() == TEXTS
        for name in expected.select_dtypes("number"):
            np.testing.assert_allclose(arrays[name], expected[name], atol=1e-6)
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("ending", tables.TABLE_FORMATS)
def test_an_empty_answer_is_a_valid_file(run, ending):
    np.save("apart.npy", np.eye(3))
    assert run(f"pairs apart.npy -o a.{ending}").status == 0
    count = {
        "csv": lambda name: len(pd.read_csv(name).score),
        "jsonl": lambda name: len(Path(name).read_text()),
        "parquet": lambda name: len(pd.read_parquet(name).score),
        "npz": lambda name: len(np.load(name)["score"]),
    }
    assert count[ending](f"a.{ending}") == 0


def test_formulas_stay_text_in_csv_only(run):
    texts = ["=1+1", "+49 30", "-cmd", "@SUM(A1)", "-5", "a = b"]
    pd.DataFrame({"key": texts, "text": texts}).to_csv("f.csv", index=False)
    found = run("top-k f.csv -k 1 --id-column key").table
    disarmed = ["'=1+1", "'+49 30", "'-cmd", "'@SUM(A1)", "-5", "a = b"]
    assert list(found.row_text) == list(found.row_id) == disarmed
    run("top-k f.csv -k 1 -o a.parquet")
    assert list(pd.read_parquet("a.parquet").row_text) == texts


def test_groups_follow_chains_of_pairs_largest_first(run):
    degrees = np.radians([100, 0, 200, 20, 101, 40])
    np.save("arc.npy", np.c_[np.cos(degrees), np.sin(degrees)])
    found = run("pairs arc.npy --groups").table
    assert found.values[:, :3].tolist() == [[0, 3, 1], [0, 3, 3], [0, 3, 5], [1, 2, 0], [1, 2, 4]]
    np.testing.assert_allclose(found.lowest_score, np.cos(np.radians([40, 40, 40, 1, 1])), 1e-6)


def test_each_group_shows_its_lowest_cosine(run, monkeypatch):
    monkeypatch.setattr(groups, "SMALL_GROUP", 3)
    monkeypatch.setattr(groups, "GATHERED_VALUES", 16 * 7)
    x = synthetic(300, 16)
    np.save("many.npy", x)
    result, scores = run("pairs many.npy --groups -t 0.85"), simcore.matrix(x)
    assert result.table["size"].nunique() > 3
    for _, group in result.table.groupby("group"):
        lowest = scores[np.ix_(group.row, group.row)].min()
        np.testing.assert_allclose(group.lowest_score, lowest, atol=1e-5)
    assert f"within a group is {result.table.lowest_score.min():.3f}" in result.err


def test_a_search_ends_with_a_summary(run):
    assert run("pairs t.csv -t 0.8").err.endswith("3 pairs at 0.8 or more, among 3 of 5 rows\n")
    assert run("pairs x.npy -t 1 --queries q.npy").err.endswith("among 7 of 7 queries\n")
    assert (
        "5 neighbors for 5 rows; the nearest has a median score of 0.866"
        in run("top-k t.csv -k 1").err
    )


def test_top_k_leaves_out_neighbors_below_a_threshold(run):
    every, result = run("top-k x.npy").table, run("top-k x.npy --threshold 0.6")
    expected = every[every.score >= 0.6].reset_index(drop=True)
    pd.testing.assert_frame_equal(result.table, expected)
    assert f"{len(expected)} neighbors for {expected.row.nunique()} of 60 rows" in result.err


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_carried_columns_follow_their_rows(run, ending):
    carried = {'a "b"': list("uvwxyz"), "size": np.arange(6) / 2, "tags": [["x"], None] * 3}
    frame = pd.DataFrame({"asked": TEXTS, **carried})
    frame.to_parquet("c.parquet")
    read = {"csv": pd.read_csv, "jsonl": partial(pd.read_json, lines=True)}.get(
        ending, pd.read_parquet
    )
    assert main(["top-k", "c.parquet", "--carry", 'A "b", size,tags', "-o", f"a.{ending}"]) == 0
    found = read(f"a.{ending}")
    assert list(found['neighbor_a "b"']) == list(frame['a "b"'][found.neighbor])
    assert list(found.row_size) == list(found.row / 2)
    assert found.row_tags[0] == '["x"]'
    found = run("pairs c.parquet --column asked --groups --carry size").table
    assert list(found) == ["group", "size", "row", "text", "size_", "lowest_score"]
    found = run("pairs t.csv --queries c.parquet --query-column asked --carry key,size").table
    assert list(found)[-2:] == ["left_size", "right_key"]


def test_matrix(run):
    for name, read in {"m.npy": np.load, "m.csv": pd.read_csv}.items():
        assert run(f"matrix x.npy --queries q.npy -o {name}").status == 0
        scores = np.asarray(read(name))[:, -60:]
        np.testing.assert_allclose(scores, simcore.matrix(X, queries=X[:7]), atol=1e-6)
    run("matrix t.csv -o m.npy")
    assert np.load("m.npy").diagonal().tolist() == [1, 0, 1, 1, 1, 1]


def test_a_heat_map_shows_text_as_it_is(run):
    Path("d.txt").write_text("costs $5 or $\\bad{\n<script>\n")
    assert run("matrix d.txt -o m.svg").status == 0
    picture = Path("m.svg").read_text()
    assert "costs $5" in picture
    assert "<script>" not in picture


@pytest.mark.filterwarnings("ignore:.*reading the column")
@pytest.mark.parametrize("ending", ["npy", "npz", "parquet", "jsonl"])
def test_embeddings_can_be_read_back(run, ending):
    assert run(f"embed t.csv -o e.{ending}").status == 0
    corpus = load(f"e.{ending}")
    assert corpus.vectors.sum(axis=1).tolist() == [3, 0, 3, 4, 4, 1]
    assert corpus.texts == (None if ending == "npy" else TEXTS)


def test_a_folder_of_shards_gives_the_answer_of_one_file(run):
    Path("parts").mkdir()
    for number, part in enumerate(np.split(X, 3)):
        pd.DataFrame({"embedding": list(part)}).to_parquet(f"parts/{number}.parquet")
    pd.testing.assert_frame_equal(run("top-k parts").table, run("top-k x.npy").table)


def test_no_output_replaces_an_input_or_becomes_one(run, monkeypatch):
    for folder in ("parts", "links", "documents"):
        Path(folder).mkdir()
    pd.DataFrame({"embedding": list(X)}).to_parquet("v.parquet")
    shutil.copy("v.parquet", "parts/0.parquet")
    Path("links/0.parquet").symlink_to("../v.parquet")
    Path("documents/a.txt").write_text("a text")
    os.link("t.csv", "same.csv")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    for line, cause in [
        ("top-k parts -o parts/0.parquet", "is also the input"),
        ("top-k x.npy --queries parts -o links/../parts/0.parquet", "is also the input"),
        ("top-k links -o v.parquet", "is also the input"),
        ("top-k t.csv -o same.csv", "is also the input"),
        ("top-k parts -o parts/1.parquet", "would be read as part of parts"),
        ("embed documents -o documents/v.npy", "would be read as part of documents"),
    ]:
        assert cause in run(line).err
    for stream, mode, line in [("stdin", "r", "- --format csv -o t.csv"), ("stdout", "a", "t.csv")]:
        with Path("t.csv").open(mode) as file, monkeypatch.context() as patch:
            patch.setattr(sys, stream, file)
            assert "is also the input" in run(f"pairs {line}").err
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
    assert run("top-k parts -o parts/answer.csv").status == 0


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(run):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert run("top-k q.npy -o pipe").status == 0
        assert pipe.read() == run("top-k q.npy").out
    assert Path("pipe").is_fifo()


def test_replacing_a_file_keeps_its_links_and_its_privacy(run):
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    run("top-k x.npy -o link.csv")
    assert Path("private.csv").read_text().startswith("row,rank")
    assert stat.S_IMODE(Path("private.csv").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pairs absent.csv", "absent.csv: No such file"),
        ("pairs t.csv -o t.csv", "is also the input"),
        ("pairs x.npy -o a.docx", "must end in .csv, .jsonl"),
        ("pairs x.npy -o absent/a.csv", "absent: No such file"),
        ("pairs x.npy -o .", "is a folder"),
        ("pairs x.npy --threshold 90", "--threshold"),
        ("pairs x.npy --threshold nan", "threshold"),
        ("pairs x.npy --treshold 0.5", "--treshold"),
        ("pairs --treshold 0.5 x.npy", "--treshold"),
        ("pairs x.npy --groups --queries q.npy", "cannot go with --queries"),
        ("pairs x.npy --query-column a", "need --queries"),
        ("pairs - --queries -", "only one"),
        ("pairs x.npy --queries wide.npy", "wide.npy: row 0 has 20 dimensions, but x.npy has 16"),
        ("top-k x.npy -k 0", "-k"),
        ("top-k x.npy --strategy nonesuch", "nonesuch"),
        ("top-k x.npy --memory lots", "2GB"),
        ("top-k x.npy --recall 95", "--recall"),
        ("top-k x.npy --workers 2 --scheduler here", "only one"),
        ("top-k t.csv --carry absent", "no column 'absent'"),
        ("top-k x.npy --queries q.npy --carry absent", "neither input has a column 'absent'"),
        ("top-k x.npy --threshold nan", "threshold"),
        ("dedupe t.csv -o t.csv", "is also the input"),
        ("dedupe x.npy --against t.csv --removed t.csv", "is also the input"),
        ("dedupe x.npy -o a.csv --removed a.csv", "a file of its own"),
        ("dedupe x.npy -o a.txt", "cannot be written as .txt"),
        ("dedupe x.npy --thresholds 85,90", "takes cosines"),
        ("dedupe x.npy --thresholds 0.8 -o a.npy", "only reports"),
        ("dedupe x.npy --label kind", "no column 'kind'"),
        ("dedupe x.npy --against-column a", "need --against"),
        ("top-k", "DATA"),
        ("matrix x.npy", "--output"),
        ("matrix many.npy -o m.png", "heat map shows 1 to 2,000 rows"),
        ("matrix many.npy -o m.npy", "but the disk has"),
        ("embed x.npy -o e.npy", "holds vectors already"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing_behind(run, line, cause):
    np.save("wide.npy", np.ones((2, 20)))
    np.save("many.npy", np.ones((5_000_000 if "many" in line else 1, 1), bool))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
