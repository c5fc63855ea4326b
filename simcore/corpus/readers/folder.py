"""A folder: shards of one table, or a document a file."""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from simcore.corpus.readers.delta import DELTA_LOG, live_files
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import listing
from simcore.corpus.records import Records, note

DOCUMENTS = "txt"
_SHARD_KINDS = {
    "parquet": "parquet", "pq": "parquet", "arrow": "arrow", "feather": "arrow", "npy": "npy",
}  # fmt: skip
_SHARD_READERS = {
    "parquet": "columnar:read_parquet",
    "arrow": "columnar:read_arrow",
    "npy": "arrays:read_npy_shards",
}
# Data that a registry of media types cannot be relied on to tell from a document.
_DATA = {
    "csv", "tsv", "tab", "json", "jsonl", "ndjson", "xlsx", "xlsm", "xls", "ods",
    "gz", "bz2", "zst", "npz", "pkl", "pt", "h5", "hdf5", "safetensors", "vec", "index",
    "fvecs", "ivecs", "bvecs", "fbin", "f16bin", "ibin", "u8bin", "i8bin",
}  # fmt: skip
_NOT_DOCUMENTS = {*_DATA, "docx", "odt", "pptx"}
# What Spark, Dask, Python and `simcore bench` leave beside the content.
_BOOKKEEPING = {
    "_SUCCESS", "_metadata", "_common_metadata", "_temporary", "__pycache__", "simcore-results",
}  # fmt: skip
# Files about the data, and not of it.
_PAPERWORK = re.compile(
    r"(.*/)?(readme|licen[cs]e|copying|notice|citation|changelog|authors|dataset.?card|requirements)\b[^/]*",
    re.IGNORECASE,
)
_SCRIPTS = (".py", ".ipynb", ".sh", ".yaml", ".yml", ".toml")
# Parquet's readers skip names such as `_old`; Hugging Face keeps derived copies as `cache-*`.
_NOT_A_SHARD = re.compile(r"(^|/)(_[^/=]*(/|$)|cache-[0-9a-f]{16}[^/]*\.arrow$)")
_NUMBER = re.compile(r"([0-9]+)")


def read_folder(folder: Source) -> Records:
    names = sorted(files_in(folder.name), key=_natural)
    by_kind = defaultdict(list)
    for name in names:
        if kind := kind_of_file(name):
            by_kind[kind].append(name)
    kind = _choose_kind(by_kind, names, folder)
    chosen = by_kind[kind]
    if skipped := sorted(set(names) - set(chosen)):
        note(folder.name, f"skipping {listing(skipped)}")
    if kind == DOCUMENTS:
        return resolve_name(f"{__package__}.plain_text:read_documents")(folder, chosen)
    options = replace(folder.options, format=None)
    shards = [Source(str(Path(folder.name, name)), options) for name in chosen]
    return resolve_name(f"{__package__}.{_SHARD_READERS[kind]}")(folder, shards)


def kind_of_file(name: str) -> str | None:
    """The format that a path inside a folder is read in. None if it is never read."""
    ending = name.rpartition("/")[2].rpartition(".")[2].lower()
    if ending in _SHARD_KINDS:
        return None if _NOT_A_SHARD.search(name) else _SHARD_KINDS[ending]
    # Python's own table and not this machine's, so that a folder reads the same everywhere.
    media_type = _media_types().get(f".{ending}", "text/")
    is_document = media_type.startswith(("text/", "message/")) and ending not in _NOT_DOCUMENTS
    return DOCUMENTS if is_document else None


def _choose_kind(by_kind: dict[str, list[str]], names: list[str], folder: Source) -> str:
    if folder.options.format:
        kind = kind_of_file(f".{folder.format}")
        if kind is None or kind not in by_kind:
            raise ValueError(f"it has no {folder.format} files that can be read as a folder")
        return kind
    documents = [name for name in by_kind.get(DOCUMENTS, ()) if not _PAPERWORK.fullmatch(name)]
    shards = [kind for kind in by_kind if kind != DOCUMENTS]
    if len(shards) == 1 and len(by_kind[shards[0]]) > sum(
        not x.endswith(_SCRIPTS) for x in documents
    ):
        return shards[0]
    if shards:
        counts = " and ".join(f"{len(files):,} {kind}" for kind, files in by_kind.items())
        raise ValueError(f"it holds {counts} files; name the kind to read with --format")
    tables = [name for name in names if name.rpartition(".")[2].lower() in _DATA]
    if tables and not documents:
        raise ValueError(f"{listing(tables)} cannot be read as part of a folder; name one file")
    if not by_kind:
        raise ValueError("there are no text, Parquet, Arrow or .npy files in this folder")
    return DOCUMENTS


def files_in(folder: str, prefix: str = "") -> Iterator[str]:
    """Paths inside the folder. A link to a folder is not followed, as it may form a loop."""
    if Path(folder, DELTA_LOG).is_dir():
        yield from (prefix + name for name in live_files(Path(folder)))
        return
    if Path(folder, ".hoodie").is_dir() or any(Path(folder).glob("metadata/*.metadata.json")):
        raise ValueError(
            "it is an Iceberg or Hudi table, whose files include deleted rows; export it to Parquet"
        )
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_passed_over(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from files_in(entry.path, f"{prefix}{entry.name}/")
            elif entry.is_file():
                yield prefix + entry.name


def would_read(folder: str, path: Path) -> bool:
    """Whether a file at this resolved path could be taken for part of the folder's records."""
    root = Path(folder).resolve()
    if not root.is_dir() or not path.is_relative_to(root):
        return False
    inside = path.relative_to(root)
    return not any(map(_is_passed_over, inside.parts)) and bool(kind_of_file(inside.as_posix()))


def _is_passed_over(name: str) -> bool:
    return name.startswith(".") or name in _BOOKKEEPING


@cache
def _media_types() -> dict[str, str]:
    return mimetypes.MimeTypes().types_map[True]


def _natural(name: str) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(name))], name
