"""Every input format behind one function. A reader's libraries load only when it is used."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from tokenize import TokenError

from simcore.corpus.readers.checks import checked
from simcore.corpus.readers.shards import ShardError
from simcore.corpus.readers.source import STANDARD_INPUT, Source
from simcore.corpus.records import ReadOptions, Records

_READERS = {
    "plain_text:read_lines": ("txt", "text", "md", "log", ""),
    "delimited:read_delimited": ("csv", "tsv", "tab"),
    "json_records:read_json_lines": ("jsonl", "ndjson"),
    "json_records:read_json": ("json",),
    "columnar:read_parquet": ("parquet", "pq"),
    "columnar:read_arrow": ("arrow", "feather", "arrows", "ipc"),
    "workbook:read_workbook": ("xlsx", "xlsm", "xls", "ods"),
    "arrays:read_npy": ("npy",),
    "named_arrays:read_npz": ("npz",),
    "arrays:read_texmex": ("fvecs", "ivecs", "bvecs"),
    "arrays:read_big_ann": ("fbin", "f16bin", "ibin", "u8bin", "i8bin"),
    "named_arrays:read_hdf5": ("hdf5", "h5"),
    "named_arrays:read_safetensors": ("safetensors",),
    "index:read_index": ("index",),
    "vector_lines:read_word_vectors": ("vec",),
}
FORMATS = {ending: reader for reader, endings in _READERS.items() for ending in endings}


def read(name: str, options: ReadOptions, carry: Sequence[str] = ()) -> Records:
    """The records of a file, a folder or "-". Any fault is an error that names the file."""
    shown = "standard input" if name == STANDARD_INPUT else name
    if name != STANDARD_INPUT:
        Path(name).stat()
    try:
        return checked(_read(Source(name, options, carry)), shown, options)
    except ShardError:
        raise
    except MemoryError:
        raise MemoryError(
            f"{shown}: too large for the memory that is free, as this format is read whole; "
            "vectors in .npy or Parquet files stay on disk"
        ) from None
    except TokenError:
        raise ValueError(f"{shown}: the header of an array is damaged") from None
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
