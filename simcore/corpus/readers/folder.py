"""A folder: shards of one table, or a document a file."""

import mimetypes
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from simcore.corpus.readers.arrays import read_npy_shards
from simcore.corpus.readers.parquet import read_parquet
from simcore.corpus.readers.plain_text import read_documents
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import listing, note
from simcore.corpus.records import Records

_SHARD_KINDS = {"parquet": "parquet", "pq": "parquet", "npy": "npy"}
# Data that a registry of media types cannot be relied on to tell from a document.
_NOT_DOCUMENTS = {
    "csv", "tsv", "jsonl", "ndjson", "npz", "pkl", "fvecs", "hdf5", "gz", "bz2", "zst",
    "xlsx", "ods", "docx", "odt", "pptx",
}  # fmt: skip
# What Spark, Dask and Python leave beside the content.
_BOOKKEEPING = {"_SUCCESS", "_metadata", "_common_metadata", "_temporary", "__pycache__"}
_NUMBER = re.compile(r"([0-9]+)")


def read_folder(folder: Source) -> Records:
    names = sorted(_files(folder.name), key=_natural)
    by_kind: dict[str, list[str]] = {"parquet": [], "npy": [], "documents": []}
    for name in names:
        ending = name.rpartition("/")[2].rpartition(".")[2].lower()
        if kind := _kind(ending):
            by_kind[kind].append(name)

    kind, chosen = max(by_kind.items(), key=lambda item: len(item[1]))
    if not chosen:
        raise ValueError("there are no text files, Parquet files or .npy files in this folder")
    if skipped := sorted(set(names) - set(chosen)):
        note(folder.name, f"skipping files of other kinds: {listing(skipped)}")
    if kind == "documents":
        return read_documents(folder, chosen)
    files = [Path(folder.name, name) for name in chosen]
    if kind == "npy":
        return read_npy_shards(folder, files)
    return read_parquet(folder, [Source(str(file), folder.options) for file in files])


def _files(folder: str, prefix: str = "") -> Iterator[str]:
    """Paths inside the folder. A link to a folder is not followed, as it may form a loop."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _BOOKKEEPING:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path, f"{prefix}{entry.name}/")
            elif entry.is_file():
                yield prefix + entry.name


@cache
def _kind(ending: str) -> str | None:
    # Python's own table and not this machine's, so that a folder reads the same everywhere.
    media_type = _media_types().get(f".{ending}", "text/")
    is_document = media_type.startswith(("text/", "message/")) and ending not in _NOT_DOCUMENTS
    return _SHARD_KINDS.get(ending, "documents" if is_document else None)


@cache
def _media_types() -> dict[str, str]:
    return mimetypes.MimeTypes().types_map[True]


def _natural(name: str) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(name))], name
