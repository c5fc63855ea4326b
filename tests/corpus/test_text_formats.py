"""Texts as people save them give the same records as a clean file, or an error with the cause."""

import gzip
import io
import json
import sys
from unittest import mock

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simcore.corpus.readers import delimited, read
from simcore.corpus.readers.cells import HEAD
from simcore.corpus.records import MAX_TEXT_LENGTH, InputNote, ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::simcore.corpus.records.InputNote")

TEXTS = ["How do I reset it?", "Café, naïve; or not", 'She said "hi"\nand left', "NA", "007"]
IDS = ["01", "02", "03", "04", "05"]
FRAME = pd.DataFrame({"id": IDS, "text": TEXTS, "topic": list("abcde")})
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture
def records(tmp_path):
    def save_and_read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(str(path), ReadOptions(**options))

    return save_and_read


CSV_VARIANTS = {
    "clean": CLEAN,
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n0", "\n\n  \n0") + "\n\n",
    "rows of separators": CLEAN + ",,\n,,\n",
    "title": "Questions of May\n" + CLEAN,
    "padded title": "Questions of May,,\n,,\n" + CLEAN,
    "title and semicolons": "Questions, May\n\n" + FRAME.to_csv(index=False, sep=";"),
    "export details": "Exported,2024-05-01\nBy,someone\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "header in capitals with spaces": CLEAN.replace("id,text", "ID , TEXT "),
    "space after separators": CLEAN.replace(',"', ', "'),
    "separator after each record": CLEAN.replace(",a\n", ",a,\n").replace(",b\n", ",b,\n"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "pandas index": FRAME.to_csv(),
    "no final line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_as_people_save_it(records, variant):
    found = records("questions.csv", CSV_VARIANTS[variant], id_column="id")
    assert (found.texts, found.ids) == (TEXTS, IDS)


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as book:
        for name, (frame, place) in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, **place)
    return content.getvalue()


NOTES = pd.DataFrame({"About": ["Exported in May"]})
OTHER_FORMATS = {
    "a.tsv": lambda: FRAME.to_csv(index=False, sep="\t"),
    "a.CSV.GZ": lambda: gzip.compress(CLEAN.encode()),
    "a.jsonl": lambda: FRAME.to_json(orient="records", lines=True),
    "records.json": lambda: FRAME.to_json(orient="records"),
    "columns.json": lambda: FRAME.to_json(),
    "lists.json": lambda: json.dumps(FRAME.to_dict("list")),
    "wrapped.json": lambda: json.dumps({"count": 5, "data": FRAME.to_dict("records")}),
    "a.parquet": FRAME.to_parquet,
    "categories.parquet": FRAME.astype("category").to_parquet,
    "a.xlsx": lambda: workbook(data=(FRAME, {})),
    "offset.xlsx": lambda: workbook(data=(FRAME, {"startrow": 2, "startcol": 1})),
    "later-sheet.xlsx": lambda: workbook(notes=(NOTES, {}), data=(FRAME, {})),
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_every_format_gives_the_same_records(records, name):
    found = records(name, OTHER_FORMATS[name](), id_column="id")
    assert (found.texts, found.ids) == (TEXTS, IDS)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        (
            "a.txt",
            "\ufeffNA\r\n\r\n null \n  \n007\x0cx\u2028y",
            {},
            ["NA", "null", "007\x0cx\u2028y"],
        ),
        ("a.txt", "café".encode("cp1252"), {"encoding": "cp1252"}, ["café"]),
        ("a.dat", "text\nhi", {"format": "csv"}, ["hi"]),
        ("a.json", '["a", null, "007"]', {}, ["a", "", "007"]),
        ("a.jsonl", '{"text": "a"}\n\n{"id": 2}\n{"text": 7}', {}, ["a", "", "7"]),
        ("a.jsonl", '{"text": "a", "labels": [1, 2]}', {}, ["a"]),
        ("a.csv", "id,text\n1,a\n2,\n3,b", {}, ["a", "", "b"]),
        ("a.csv", 'text\na\n""\n\nb', {}, ["a", "", "b"]),
        ("a.csv", "code\n007\n008", {}, ["007", "008"]),
        ("a.csv", "Title\n\ntext\na\nb", {}, ["a", "b"]),
        (
            "a.csv",
            "user_id,asked,votes,on\nu1,why,3,2024-05-01\nu2,how,4,2024-05-02",
            {},
            ["why", "how"],
        ),
        ("a.csv", "type,body\n\ntext,a\n\nlink,b", {"column": "body"}, ["a", "b"]),
        ("a.csv", "How do I?\nWhy is it?", {"no_header": True}, ["How do I?", "Why is it?"]),
        ("a.csv", "Product name\npear\nplum", {}, ["pear", "plum"]),
        ("a.csv", "a,b\nc,d", {"no_header": True, "column": "column2"}, ["b", "d"]),
        ("a.csv", "text,Text\na,b", {"column": "Text"}, ["b"]),
        ("a.csv", "question\na; b\nc; d", {"delimiter": ","}, ["a; b", "c; d"]),
        ("a.csv", 'text\na, b\n"c; d"\ne; f', {}, ["a, b", "c; d", "e; f"]),
        ("a.csv", "# Exported in May\n# By someone\ntext\na", {}, ["a"]),
        ("a.csv", "Title\n\nasked\na\nb", {"column": "asked"}, ["a", "b"]),
        ("a.tsv", "id;text\n1;a, b\n2;c", {}, ["a, b", "c"]),
        ("a.tsv", "question\na, b\nc\nd\ne", {}, ["a, b", "c", "d", "e"]),
        ("a.jsonl", '{"text": NaN}\n{"text": "cut \\ud83d", "x": NaN}', {}, ["", "cut ?"]),
        ("a.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"open', {}, ['"Hi" she said', '"open']),
    ],
)
def test_texts(records, name, content, options, expected):
    assert records(name, content, **options).texts == expected


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", "id,text\n1,a\n2,b,c\n3,d", {}, r"row 1 \(line 3\) has 3 fields"),
        ("a.csv", "id,text,topic\n1,a,x\n2,b", {}, r"row 1 \(line 3\) has 2 fields"),
        ("a.csv", "question\na\nb, c\nd", {}, r"row 1 \(line 3\) has 2 fields"),
        ("a.csv", "Title\n\nasked\na\nb", {}, "'Title' may be a header"),
        ("a.csv", "What,,How many\nid,asked,votes\nx,a,1\ny,b,2", {}, "name the one"),
        ("a.csv", "id,asked,votes\n1,,3\n2,,4", {}, "name the one"),
        ("a.csv", 'id,text\n1,a\n2,"cut sh', {}, "line 3 opens a quote that never closes"),
        ("a.csv", 'id,text\n1,"a\n2,"b"\n3,c', {}, "line 2 has a stray quote"),
        ("a.csv", "text\nok\ncafé".encode("cp1252"), {}, "line 3 is not valid UTF-8.*--encoding"),
        ("a.csv", "text\nok", {"encoding": "klingon"}, "no encoding called 'klingon'"),
        ("a.csv", "ask,reply\na,b", {}, "'ask', 'reply'; name the one to compare with --column"),
        ("a.csv", "type,body\n\ntext,a\n\nlink,b", {}, "'type', 'body'; name the one"),
        ("a.csv", "text,Text\na,b", {}, "name the one to compare"),
        ("a.csv", CLEAN, {"column": "body"}, "no column 'body'; there are 'id', 'text', 'topic'"),
        ("a.csv", "How do I?\nWhy is it?", {}, "header or a record; pass --no-header"),
        ("a.csv", "green apple\npear\nplum", {}, "header or a record; pass --no-header"),
        ("a.csv", "```csv\ntext\nfirst\nsecond\n```", {}, "inside a Markdown fence"),
        ("a.csv", "1,first\n2,second", {}, "header or a record; pass --no-header"),
        ("a.csv", "", {}, "no records"),
        ("a.csv", "id,text\n", {}, "no records"),
        ("a.txt", "a\nb", {"column": "text"}, "not read as a table"),
        ("a.txt.gz", gzip.compress(CLEAN.encode())[:-20], {}, "Truncated"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "cut', {}, r"row 1 \(line 3\) is not whole JSON"),
        ("a.jsonl", '{"text": "a"}\n{"text": ["b"]}', {}, "row 1 holds a list"),
        ("a.jsonl", '{"text": "a"}\n"b"', {}, "row 1 is not an object"),
        ("a.jsonl", '[{"text": "a"}]', {}, "pass --format json"),
        ("a.json", '{"text": "a"}\n{"text": "b"}', {}, "line 2.*--format jsonl"),
        ("a.jsonl", '[\n{"text": "a"}\n]', {}, "pass --format json"),
        ("a.json", '{"a": 1}', {}, "expected a list"),
        ("a.json", "[" * 100_000, {}, "while deserializing"),
        ("a.parquet", FRAME.to_parquet()[:-30], {}, "cut short"),
        ("a.xlsx", b"PK\x03\x04 cut", {}, "not a whole workbook"),
        ("a.docx", "text", {}, "not a known format; pass --format"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_faults_name_the_file_and_the_cause(records, name, content, options, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        records(name, content, **options)


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_a_long_text_is_read_and_one_past_the_limit_is_refused(records, name):
    assert len(records(name, "text\n" + "x" * 500_000).texts[-1]) == 500_000
    with pytest.raises(ValueError, match="longer than the limit of 10,000,000"):
        records(name, "text\n" + "x" * (MAX_TEXT_LENGTH + 1))


def test_what_was_decided_is_said(records):
    with pytest.warns(InputNote) as notes:
        records("a.csv", "Title\nid,question\n1,a\n2,b")
    assert "starts on line 2" in str(notes[0].message)
    assert "reading the column 'question'" in str(notes[1].message)


def test_sheets_that_both_fit_need_a_choice(records):
    content = workbook(may=(FRAME, {}), june=(FRAME[:2], {}))
    with pytest.raises(ValueError, match="'may', 'june'; name one with --sheet"):
        records("a.xlsx", content)
    assert records("a.xlsx", content, sheet="June").texts == TEXTS[:2]


def test_whole_numbers_in_a_workbook_have_no_point(records):
    content = workbook(data=(pd.DataFrame({"id": [7, 8], "text": ["a", 12]}), {}))
    found = records("a.xlsx", content, id_column="id")
    assert (found.ids, found.texts) == (["7", "8"], ["a", "12"])


@pytest.mark.parametrize(
    ("content", "format"),
    [(b"a\nb\n", None), (gzip.compress(b"text\na\nb"), "csv.gz")],
    ids=["lines", "csv.gz"],
)
def test_standard_input(monkeypatch, content, format):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read("-", ReadOptions(format=format)).texts == ["a", "b"]


def test_a_folder_is_a_document_a_file(tmp_path):
    (tmp_path / "more").mkdir()
    files = {"10.txt": b"ten\r\nlines", "2.md": b"two", "more/x.txt": b"", ".hidden": b"\xff"}
    for name, content in {**files, "photo.png": b"\x89PNG"}.items():
        (tmp_path / name).write_bytes(content)
    with pytest.warns(InputNote, match="skipping.*photo.png"):
        found = read(str(tmp_path), ReadOptions())
    assert found.ids == ["2.md", "10.txt", "more/x.txt"]
    assert found.texts == ["two", "ten\nlines", ""]

    (tmp_path / "bad.txt").write_bytes(b"caf\xe9")
    with pytest.raises(ValueError, match=r"bad\.txt: line 1 is not valid UTF-8"):
        read(str(tmp_path), ReadOptions())


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["a", "é", ",", '"', '""', " ", "\n", '1,"', "\n2,"])).map("".join))
def test_the_quick_csv_parser_agrees_with_the_strict_one(records, body):
    def outcome():
        try:
            # Enough clean rows that the header is settled before the untidy part.
            return records("a.csv", "id,text\n" + "0,x\n" * HEAD + f"1,{body}", id_column="id")
        except ValueError as error:
            return str(error)

    quick = outcome()
    with mock.patch.object(delimited._Delimited, "_read_quickly", return_value=None):
        assert quick == outcome()
