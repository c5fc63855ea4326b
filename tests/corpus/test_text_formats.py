"""Texts as people save them give the same records as a clean file, or an error with the cause."""

import functools
import gzip
import io
import json
import sys
from unittest import mock

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simcore.corpus.readers import delimited, read, source
from simcore.corpus.readers.cells import HEAD
from simcore.corpus.records import MAX_TEXT_LENGTH, InputNote, ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::simcore.corpus.records.InputNote")

TEXTS = ["How do I reset it?", "Café, naïve; or not", 'She said "hi"\nand left', "NA", "007"]
IDS = ["01", "02", "03", "04", "05"]
FRAME = pd.DataFrame({"id": IDS, "text": TEXTS, "topic": list("abcde")})
CLEAN = FRAME.to_csv(index=False)
INCHES = 'id\ttext\n1\t"big\n2\tb\n3\tscreen 15"\n'
UNITS = "id,text\ninteger,string\n1,a\n2,b\n"
SECOND_COLUMN = {"no_header": True, "column": "column2"}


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
    "groups above the header": "Key,Content,\n" + CLEAN,
    "descriptions above the header": "Ticket,What was asked,Area\n" + CLEAN,
    "comments": "# Exported, May\n# By someone\n" + CLEAN,
    "totals": CLEAN + "Total,,5\n",
    "totals under the text": CLEAN + "5,Grand total:,\n",
    "two files joined": FRAME[:2].to_csv(index=False) + FRAME[2:].to_csv(index=False),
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
    "unicode-text.txt": lambda: FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "renamed.txt": lambda: CLEAN,
    "split.json": lambda: FRAME.to_json(orient="split"),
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
        ("a.csv", "code\n007\n008", {"column": "code"}, ["007", "008"]),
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
        ("a.tsv", INCHES, {"quoting": "none"}, ['"big', "b", 'screen 15"']),
        ("a.tsv", INCHES, {"quoting": "csv"}, ["big\n2\tb\n3\tscreen 15"]),
        ("a.csv", "id;text\n1;a, b\n2;c, d", {}, ["a, b", "c, d"]),
        ("a.csv", "id;asked\n1;a, b\n2;c, d", {}, ["a, b", "c, d"]),
        ("a.csv", "x;a, b\ny;c, d, e\nz;f, g", SECOND_COLUMN, ["a, b", "c, d, e", "f, g"]),
        ("a.csv", 'x;"a, b"\ny;"c, d"', SECOND_COLUMN, ["a, b", "c, d"]),
        ("a.csv", "x;a, b\ny;c, d", SECOND_COLUMN | {"delimiter": ";"}, ["a, b", "c, d"]),
        ("a.csv", UNITS, {"header_rows": 2}, ["a", "b"]),
        ("a.csv", UNITS, {"header_rows": 1}, ["string", "a", "b"]),
        ("a.csv", "votes,text\nn/a,a\n1,b\n2,c", {}, ["a", "b", "c"]),
        ("a.csv", "What,,How many\nid,asked,votes\nx,a,1\ny,b,2", {}, ["a", "b"]),
        ("a.csv", "text,n\na,1\nb,2\nc,4\nTotal,7", {}, ["a", "b", "c"]),
        ("a.csv", "text,n\na,1\nb,2\nc,4\nTotal,3", {}, ["a", "b", "c", "Total"]),
        ("a.csv", "text,n\na,1\nb,2\nc,6\nTotal for May,9\nMean,3", {}, ["a", "b", "c"]),
        (
            "a.csv",
            "text,n\na,1\nb,1\nc,1\nTotal recall,\nMean,1",
            {},
            [*"abc", "Total recall", "Mean"],
        ),
        ("a.csv", "key,body\n3f2b8c1e-9d4a-4b7f-8e21-0a1b2c3d4e5f,a", {}, ["a"]),
        ("a.txt", "id,question\n1,a\n2,b", {}, ["a", "b"]),
        ("a.txt", "f(1, 2)\nrange(1, 10)", {}, ["f(1, 2)", "range(1, 10)"]),
        ("a.txt", "#one\n#two\n1 2", {}, ["#one", "#two", "1 2"]),
        ("a.csv", "text\nsum\ntotal", {}, ["sum", "total"]),
        ("a.txt", "a\tb\nc\td", {"format": "txt"}, ["a\tb", "c\td"]),
        ("a.txt", "1 2\n3 4", {"as_text": True}, ["1 2", "3 4"]),
        ("a.txt", "text, image or sound\nyes, or no", {}, ["text, image or sound", "yes, or no"]),
        (
            "a.txt",
            "Pi is 3.14\nPython 3.11\nTop 10 2024",
            {},
            ["Pi is 3.14", "Python 3.11", "Top 10 2024"],
        ),
        ("a.txt", "[1] Smith\n[2] Jones", {}, ["[1] Smith", "[2] Jones"]),
        (
            "a.log",
            "2024-05-01 12:00:01\tERROR\tdisk\n" * 2,
            {},
            ["2024-05-01 12:00:01\tERROR\tdisk"] * 2,
        ),
        (
            "a.jsonl",
            '{"body": "a long text", "tags": ["x"], "meta": {"by": "me"}}',
            {},
            ["a long text"],
        ),
        ("a.jsonl", '{"id": 1, "post": {"body": "a"}}', {}, ["a"]),
        ("a.jsonl", '{"a": "x", "post": {"body": "a"}}', {"column": "post.body"}, ["a"]),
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
        ("a.tsv", INCHES, {}, "lines 2 to 4 lie between two quote marks; pass --quoting"),
        ("a.tsv", 'text\n"big\nb\n15"', {}, "between two quote marks"),
        ("a.csv", "x;a, b\ny;c, d", SECOND_COLUMN, "may be ',' or ';'; name it with --delimiter"),
        ("a.csv", UNITS, {}, "second row of the header; pass --header-rows"),
        ("a.csv", "Card not working\nWhy is it so slow?\nHow do I pay?", {}, "header or a record"),
        ("a.csv", "Thanks\nWhy is it so slow?\nThanks\nHow so?\nWhy?", {}, "header or a record"),
        ("a.csv", "2024-05-01,hi\n2024-05-02,so", {}, "header or a record"),
        ("a.csv", 'text,category\n"a, b",c', {"column": "text,category"}, "Name one column"),
        ("a.txt", "nr\tasked\n1\ta\n2\tb".encode("utf-16"), {}, "pass --format tsv"),
        ("a.txt", '{"text": "a"}\n{"text": "b"}', {}, "pass --format jsonl"),
        ("a.txt", "0.5\n0.25\n0.125", {}, "mostly numbers.*--as-text"),
        ("a.csv", "text\n555-0101\n555-0102", {}, "mostly numbers.*--as-text"),
        ("a.csv", "code\n007\n008", {}, "name the one to compare"),
        ("a.jsonl", '{"label": "x", "post": {"body": "a long text"}}', {}, "'post.body'; name"),
        ("a.jsonl", '{"label": "x", "turns": ["a long text", "b"]}', {}, "'turns' holds"),
        ("a.csv", INCHES.replace("\t", ","), {}, "between two quote marks"),
        ("a.csv", "Refund\nWhy is it so slow?\nHow do I pay?", {}, "header or a record"),
        ("a.txt", '[\n "a",\n "b"\n]', {}, "pass --format json,"),
        ("a.csv", "label,body\n" + "x,\n" * HEAD + "x,a text\n" * 2 * HEAD, {}, "name the one"),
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


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(records, state):
    book = openpyxl.load_workbook(io.BytesIO(workbook(old=(FRAME, {}), now=(FRAME[:2], {}))))
    book["old"].sheet_state, book.active = state, 1
    book.save(content := io.BytesIO())
    assert records("a.xlsx", content.getvalue()).texts == TEXTS[:2]
    assert records("a.xlsx", content.getvalue(), sheet="old").texts == TEXTS


def test_error_cells_keep_their_row_numbers(records):
    content = workbook(data=(pd.DataFrame({"text": ["a", "#N/A", "b", "#DIV/0!", "c"]}), {}))
    assert records("a.xlsx", content).texts == ["a", "", "b", "", "c"]


@pytest.fixture
def chunks_read(monkeypatch):
    """Counts the chunks that are taken from any file, with small limits."""
    taken, chunks = [], source.Source._chunks.func
    counting = functools.cached_property(lambda self: (taken.append(1) or c for c in chunks(self)))
    counting.__set_name__(source.Source, "_chunks")
    monkeypatch.setattr(source.Source, "_chunks", counting)
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 2_000_000)
    return taken


@pytest.mark.parametrize("ending", ["txt", "csv", "jsonl", "json", "vec"])
def test_an_endless_line_is_refused_without_being_read(records, chunks_read, ending):
    # Compressed frames may follow one another: this is one line of 21 GB.
    content = pa.compress(b"x" * 1_000_000, "zstd", asbytes=True) * 21_000
    with pytest.raises(ValueError, match="a line is longer than the limit"):
        records(f"a.{ending}.zst", content)
    assert len(chunks_read) < 5


def test_more_than_memory_holds_is_refused_by_name(records, chunks_read, monkeypatch):
    monkeypatch.setattr(source.memory, "available", lambda: 100_000_000)
    with pytest.raises(MemoryError, match=r"a\.txt\.zst: too large for the memory"):
        records("a.txt.zst", pa.compress(b"x\n" * 500_000, "zstd", asbytes=True) * 21_000)
    assert len(chunks_read) < 50


def test_too_many_columns_are_refused_from_the_first_row(records, chunks_read):
    with pytest.raises(ValueError, match="limit is 16,384 dimensions"):
        records("a.csv", (",".join(["0.12345678"] * 50_000) + "\n") * 10)
    assert len(chunks_read) == 1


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
