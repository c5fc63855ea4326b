"""A file or standard input, and what the user said about how to read it."""

import io
import json
import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.core import memory
from simcore.corpus.records import MAX_TEXT_LENGTH, Optionally, ReadOptions

STANDARD_INPUT = "-"
COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
CHUNK_BYTES, OPENING_BYTES = 1 << 20, 1 << 15
# Room for the longest text, even with each character escaped as JSON does.
MAX_LINE_BYTES = 64_000_000


@dataclass(frozen=True)
class Source:
    name: str
    options: ReadOptions
    # Columns to read beside the one that is compared.
    carry: Sequence[str] = ()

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
        for name in (self.options.column, self.options.id_column, *self.carry):
            if name is not None and not isinstance(name, Optionally):
                raise ValueError(
                    f"no column {name!r}, as this is not read as a table; if it is one, "
                    "pass --format, such as --format csv"
                )

    @cached_property
    def _chunks(self) -> Iterator[bytes]:
        with ExitStack() as stack:
            piped = self.name == STANDARD_INPUT
            file = sys.stdin.buffer if piped else stack.enter_context(Path(self.name).open("rb"))
            if self._compression:
                file = pa.input_stream(file, compression=self._compression)
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    @cached_property
    def _first_chunk(self) -> bytes:
        return next(self._chunks, b"")

    def content(self, breaks: bytes = b"") -> bytes:
        """All the bytes, decompressed. A pipe gives them only once.

        Reading stops as soon as they cannot fit, or run too long without one of `breaks`.
        """
        content, unbroken, room = io.BytesIO(), 0, 0
        for chunk in chain([self._first_chunk], self._chunks):
            last_break = next((at for byte in breaks if (at := chunk.rfind(byte)) >= 0), None)
            unbroken = unbroken + len(chunk) if last_break is None else len(chunk) - last_break
            if breaks and unbroken > MAX_LINE_BYTES:
                raise ValueError(
                    f"a line is longer than the limit of {memory.format_size(MAX_LINE_BYTES)}; "
                    f"one text may have {MAX_TEXT_LENGTH:,} characters"
                )
            if content.tell() > memory.NEGLIGIBLE:
                # What is parsed from the bytes takes at least as much again.
                room = room or memory.budget(None) // 2
                if content.tell() > room:
                    raise MemoryError
            content.write(chunk)
        return content.getvalue()

    def seekable(self) -> Path | io.BytesIO:
        return self.path or io.BytesIO(self.content())

    def mapped(self) -> NDArray[np.uint8]:
        """The bytes as an array, which stays on disk if it can."""
        if self.path and self.path.stat().st_size:
            return np.memmap(self.path, mode="r")
        return np.frombuffer(self.content(), np.uint8)

    @cached_property
    def _text_bytes(self) -> bytes:
        # A JSON document is often one line.
        return self.content(b'\n\r",' if self.format == "json" else b"\n\r")

    def opening(self) -> str:
        """The first lines, of which the last may be cut, without reading the rest."""
        start = self._first_chunk[:OPENING_BYTES]
        start = start if start.count(b"\n") > 10 else self._first_chunk
        return _with_line_feeds(decode(start, self.options.encoding, errors="ignore"))

    def text(self) -> str:
        """With every kind of line end turned into a line feed."""
        return _with_line_feeds(decode(self._text_bytes, self.options.encoding))

    def without_lines(self, dropped: Container[int]) -> bytes:
        """The content as it is stored, less these lines, which count from 1."""
        encoding = self.options.encoding or json.detect_encoding(self._text_bytes)
        lines = io.StringIO(self._text_bytes.decode(encoding), newline="")
        kept = (line for number, line in enumerate(lines, 1) if number not in dropped)
        return "".join(kept).encode(encoding)

    def only_records(self, keep: Sequence[bool]) -> bytes:
        """The stored content of a file with a record a line, less those that are not kept."""
        numbers = (i for i, line in enumerate(self.text().split("\n"), 1) if line.strip())
        return self.without_lines({i for i, kept in zip(numbers, keep, strict=True) if not kept})

    def utf8(self) -> bytes:
        """`text` as UTF-8. Numbers are ASCII, and their large files are not copied."""
        content = self._text_bytes
        is_plain = content.isascii() and b"\r" not in content and b"\0" not in content[:4]
        return content if is_plain and not self.options.encoding else self.text().encode()


def read_document(path: Path, encoding: str | None) -> str:
    return _with_line_feeds(decode(path.read_bytes(), encoding))


def decode(content: bytes, encoding: str | None, errors: str = "strict") -> str:
    try:
        # The standard library's reading of byte-order marks: UTF-8 unless one says otherwise.
        text = content.decode(encoding or json.detect_encoding(content), errors)
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not valid {error.encoding.upper()}; save the file as UTF-8, or "
            "name its encoding, such as --encoding cp1252 for a file from Excel on Windows"
        ) from None
    return text.removeprefix("\ufeff")


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
