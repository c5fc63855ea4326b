"""Every input format behind one function. A reader's libraries load only when it is used."""

from collections import deque
from pathlib import Path
from pkgutil import resolve_name

from simcore.core.rows import as_rows
from simcore.corpus.readers.shards import ShardError, Shards, check_finite, in_blocks
from simcore.corpus.readers.source import STANDARD_INPUT, Source
from simcore.corpus.records import ReadOptions, Records

_READERS = {
    "plain_text:read_lines": ("txt", "text", "md", "log", ""),
    "delimited:read_delimited": ("csv", "tsv", "tab"),
    "json_records:read_json_lines": ("jsonl", "ndjson"),
    "json_records:read_json": ("json",),
    "parquet:read_parquet": ("parquet", "pq"),
    "workbook:read_workbook": ("xlsx", "xlsm", "xls", "ods"),
    "arrays:read_npy": ("npy",),
    "arrays:read_npz": ("npz",),
    "arrays:read_texmex": ("fvecs", "ivecs", "bvecs"),
    "arrays:read_hdf5": ("hdf5", "h5"),
}
FORMATS = {ending: reader for reader, endings in _READERS.items() for ending in endings}


def read(name: str, options: ReadOptions) -> Records:
    """The records of a file, a folder or "-". Any fault is an error that names the file."""
    shown = "standard input" if name == STANDARD_INPUT else name
    if name != STANDARD_INPUT:
        Path(name).stat()
    try:
        return _checked(_read(Source(name, options)))
    except ShardError:
        raise
    except (ValueError, OSError, RecursionError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise ValueError(f"{shown}: {error}") from None


def _read(source: Source) -> Records:
    if source.name != STANDARD_INPUT and Path(source.name).is_dir():
        reader = "folder:read_folder"
    elif source.format in FORMATS:
        reader = FORMATS[source.format]
    else:
        known = ", ".join(endings[0] for endings in _READERS.values())
        raise ValueError(f"{source.format!r} is not a known format; pass --format, one of {known}")
    return resolve_name(f"{__name__}.{reader}")(source)


def _checked(records: Records) -> Records:
    if records.vectors is None or records.vectors.shape == (0,):
        if not records.texts:
            raise ValueError("there are no records")
        return records
    vectors = as_rows(records.vectors, "the array")
    # Shards are checked as they are read, which saves decoding them twice.
    if not isinstance(vectors, Shards):
        deque(check_finite(in_blocks(vectors)), maxlen=0)
    return records
