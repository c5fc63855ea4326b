from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simcore
from simcore.cli import jobs
from simcore.corpus.synthetic import synthetic
from simcore.corpus.writers.destination import destination

pytestmark = pytest.mark.usefixtures("word_counts")

X = synthetic(300, 16)
OLD = {"key": [1, 2, 3, 4], "body": ["reset my pin", "", "lost card", "late parcel"], "by": "me"}
NEW = {"key": [7, 8, 9, 3], "body": ["Lost card", "new idea", "New idea", "lost card"], "by": "you"}
DAILY = "index new.csv -o t.index --add --matches m.csv -t 0.9"


@pytest.fixture
def run(simcore_command):
    np.save("x.npy", X)
    np.save("q.npy", X[:7] + 0.01)
    pd.DataFrame(OLD).to_parquet("old.parquet")
    pd.DataFrame(NEW).to_csv("new.csv", index=False)
    line = "index old.parquet --column body --id-column key --carry by --model my/a -o t.index"
    assert "added 3 rows" in simcore_command(line).err
    return simcore_command


@pytest.mark.parametrize(
    "line",
    [
        "top-k {} --queries q.npy -k 3",
        "top-k {} --queries q.npy -t 0.7",
        "top-k {} -k 2",
        "pairs {} --queries q.npy -t 0.7",
        "pairs {} -t 0.8 --groups",
        "dedupe q.npy --against {} --removed - -o kept.npy",
    ],
)
def test_an_index_answers_as_its_input_does(run, monkeypatch, line):
    monkeypatch.setattr(jobs, "QUERIES_AT_ONCE", 3)
    run("index x.npy -o x.index")
    expected = run(line.format("x.npy")).table
    assert len(expected)
    pd.testing.assert_frame_equal(run(line.format("x.index")).table, expected, atol=1e-5)


def test_an_index_keeps_record_numbers_ids_texts_and_carried_columns(run):
    options = "--queries new.csv -k 1 -t 0.9 --carry by"
    expected = run(f"top-k old.parquet --column body --id-column key {options}").table
    result = run(f"top-k t.index {options}")
    pd.testing.assert_frame_equal(result.table, expected)
    assert (list(expected.neighbor), list(expected.neighbor_id)) == ([2, 2], [3, 3])
    assert "its model is my/a" in result.err
    run("dedupe new.csv --column body --against t.index --removed r.csv")
    removed = pd.read_csv("r.csv").iloc[0]
    assert (removed.duplicate_of, removed.duplicate_of_text) == (2, "lost card")


def test_the_daily_job_matches_and_adds_and_can_be_run_again(run):
    assert "added 3 rows, and 1 were there; t.index has 6" in run(DAILY).err
    matches, saved = pd.read_csv("m.csv"), Path("t.index").read_bytes()
    pairs = matches[["row_id", "neighbor_id", "neighbor", "neighbor_by"]].values.tolist()
    assert pairs == [[7, 3, 2, "me"], [8, 9, 6, "you"], [9, 8, 5, "you"], [3, 7, 4, "you"]]

    Path(".t.index.unfinished").mkdir()
    Path(".t.index.unfinished/output.part").write_text("left by a kill")
    assert "added 0 rows" in run(DAILY).err
    assert Path("t.index").read_bytes() == saved
    pd.testing.assert_frame_equal(pd.read_csv("m.csv"), matches)


def test_without_ids_the_same_input_is_added_once(run):
    for name, size in [("x", 300), ("q", 307), ("q", 307), ("x", 307)]:
        assert f"x.index has {size}" in run(f"index {name}.npy -o x.index --add").err
    found = simcore.Index.load("x.index").top_k(X[:7] + 0.01, 1)
    assert found.ids[:, 0].tolist() == list(range(300, 307))


def test_a_changed_text_is_pointed_out(run):
    Path("c.csv").write_text("key,body\n3,found card\n")
    assert "1 ids are in the index with another text" in run("index c.csv -o t.index --add").err


def test_an_index_that_the_library_saved_can_be_used(run):
    simcore.Index(X, strategy="lsh:nbits=64").save("x.index")
    assert "has 307 and uses lsh:nbits=64" in run("index q.npy -o x.index --add").err
    assert list(run("top-k x.index --queries q.npy -k 1").table.neighbor) == list(range(300, 307))
    assert "--model" in run("top-k x.index --queries new.csv --column body").err


def test_rows_that_the_library_added_have_no_labels(run):
    index = simcore.Index.load("t.index")
    index.add(np.ones(256))
    index.save("t.index")
    found = run("top-k t.index -k 3").table
    assert dict(zip(found.row, found.row_id, strict=True)) == {0: "1", 2: "3", 3: "4", 4: ""}


def test_a_failure_while_adding_leaves_the_old_index(run, monkeypatch):
    saved, save = Path("t.index").read_bytes(), simcore.Index.save

    def interrupted(*given, **options):
        save(*given, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(simcore.Index, "save", interrupted)
    assert run(DAILY).status == 130
    assert (Path("t.index").read_bytes(), Path("m.csv").exists()) == (saved, False)
    with destination(Path("t.index"), ["index"]):
        assert "another run is writing t.index" in run(DAILY).err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("index old.parquet --column body -o t.index", "has been added to"),
        ("index new.csv -o t.index --add --model my/b", "embedded with my/a, not my/b"),
        ("index new.csv -o t.index --add --prompt P", "prompt None"),
        ("index new.csv -o t.index --add --id-column by", "4 records have the id 'you'"),
        ("index x.npy -o t.index --add", "has ids"),
        ("index x.npy -o x.csv", "must end in .index"),
        ("index x.npy -o -", "must be written to a file"),
        ("index x.npy -o x.index -t 0.9", "--matches"),
        ("index t.index -o t.index --add", "is also the input"),
        ("index x.npy -o cut.index --add", "cut.index"),
        ("top-k cut.index", "cut.index"),
        ("top-k t.index --recall 0.9", "searched as it was built"),
        ("top-k t.index --queries q.npy", "16 dimensions"),
    ],
)
def test_a_mistake_changes_nothing(run, line, cause):
    run(DAILY)
    Path("cut.index").write_bytes(Path("t.index").read_bytes()[:-20])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = run(line)
    assert (status, cause in err) == (2, True), err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
