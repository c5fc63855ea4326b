"""A folder: shards of one table, or a document a file."""

import mimetypes
import re
from dataclasses import replace
from pathlib import Path

from simcore.corpus.readers.arrays import read_npy_shards
from simcore.corpus.readers.parquet import read_parquet
from simcore.corpus.readers.plain_text import read_documents
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import listing, note
from simcore.corpus.records import Records

_SHARD_KINDS = {".parquet": "parquet", ".pq": "parquet", ".npy": "npy"}
# Data that no registry of media types can be relied on to know from a document.
_NOT_DOCUMENTS = {".csv", ".tsv", ".jsonl", ".npz", ".xlsx", ".docx", ".pptx", ".odt", ".pkl"}


def read_folder(folder: Source) -> Records:
    root = Path(folder.name)
    files = sorted((path for path in root.rglob("*") if _is_content(path, root)), key=_natural)
    media = mimetypes.MimeTypes()
    by_kind: dict[str, list[Path]] = {"parquet": [], "npy": [], "documents": []}
    for file in files:
        ending = file.suffix.lower()
        media_type = media.guess_type(file.name)[0] or "text/"
        if ending in _SHARD_KINDS:
            by_kind[_SHARD_KINDS[ending]].append(file)
        elif media_type.startswith(("text/", "message/")) and ending not in _NOT_DOCUMENTS:
            by_kind["documents"].append(file)

    kind, chosen = max(by_kind.items(), key=lambda item: len(item[1]))
    if not chosen:
        raise ValueError("there are no text files, Parquet files or .npy files in this folder")
    if skipped := sorted(file.name for file in set(files) - set(chosen)):
        note(folder.name, f"skipping files of other kinds: {listing(skipped)}")
    if kind == "documents":
        return read_documents(replace(folder, options=replace(folder.options, format=None)), chosen)
    if kind == "npy":
        return read_npy_shards(folder, chosen)
    return read_parquet(folder, [Source(str(file), folder.options) for file in chosen])


def _is_content(path: Path, root: Path) -> bool:
    """Not hidden, and not the bookkeeping that Spark and Dask leave beside their shards."""
    bookkeeping = ("_SUCCESS", "_metadata", "_common_metadata", "_temporary", "__pycache__")
    parts = path.relative_to(root).parts
    return not any(part.startswith(".") or part in bookkeeping for part in parts) and path.is_file()


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", path.as_posix())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.as_posix()
