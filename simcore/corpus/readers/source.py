"""A file or standard input, and what the user said about how to read it."""

import io
import json
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from simcore.corpus.records import Optionally, ReadOptions

STANDARD_INPUT = "-"
COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}


@dataclass(frozen=True)
class Source:
    name: str
    options: ReadOptions

    @cached_property
    def _endings(self) -> list[str]:
        given = self.options.format
        return (f".{given}" if given else Path(self.name).name).lower().split(".")[1:] or [""]

    @property
    def _compression(self) -> str | None:
        return COMPRESSIONS.get(self._endings[-1])

    @property
    def format(self) -> str:
        """The file's ending, such as "csv" for `questions.CSV.gz`. Empty if there is none."""
        return ["", *self._endings][-2 if self._compression else -1]

    @property
    def path(self) -> Path | None:
        """Where the content can be mapped or read in place. A pipe or an archive has no path."""
        in_place = self.name != STANDARD_INPUT and not self._compression
        return Path(self.name).absolute() if in_place and Path(self.name).is_file() else None

    def refuse_columns(self) -> None:
        """For a format without columns, where naming one shows a misunderstanding."""
        for name in (self.options.column, self.options.id_column):
            if name is not None and not isinstance(name, Optionally):
                raise ValueError(
                    f"no column {name!r}, as this is not read as a table; if it is one, "
                    "pass --format, such as --format csv"
                )

    def content(self) -> bytes:
        """All the bytes, decompressed. A pipe gives them only once."""
        piped = self.name == STANDARD_INPUT
        stored = sys.stdin.buffer.read() if piped else Path(self.name).read_bytes()
        if not self._compression:
            return stored
        return pa.input_stream(pa.py_buffer(stored), compression=self._compression).read()

    def seekable(self) -> Path | io.BytesIO:
        return self.path or io.BytesIO(self.content())

    def text(self) -> str:
        return decode(self.content(), self.options.encoding)

    def utf8(self) -> bytes:
        """`text` as UTF-8. Numbers are ASCII, and their large files are not copied."""
        content = self.content()
        is_plain = content.isascii() and b"\r" not in content and b"\0" not in content[:4]
        if is_plain and not self.options.encoding:
            return content
        return decode(content, self.options.encoding).encode()


def decode(content: bytes, encoding: str | None) -> str:
    """Bytes as text, with every kind of line end turned into a line feed."""
    try:
        # The standard library's reading of byte-order marks: UTF-8 unless one says otherwise.
        text = content.decode(encoding or json.detect_encoding(content))
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not valid {error.encoding.upper()}; save the file as UTF-8, or "
            "name its encoding, such as --encoding cp1252 for a file from Excel on Windows"
        ) from None
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
