"""Where output goes, and the folder beside it that holds unfinished work."""

import errno
import os
import shutil
import stat
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

import filelock

from simcore.corpus.readers.folder import files_in, kind_of_file, would_read

_SAME_FORMAT = {"ndjson": "jsonl", "pq": "parquet", "feather": "arrow", "tab": "tsv"}


@dataclass(frozen=True)
class Destination:
    format: str
    # The file to write: a scratch file, or a pipe or device. None is standard output.
    path: Path | None
    # Where a job may keep its finished blocks. A stream cannot be resumed, and has none.
    checkpoints: Path | None = None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self.path is None:
            yield sys.stdout.buffer
        else:
            with self.path.open("wb") as file:
                yield file


@contextmanager
def destination(
    output: Path | None, formats: Sequence[str], inputs: Sequence[str | None] = ()
) -> Iterator[Destination]:
    """Claim `output`, and if the block succeeds, move there the file that it wrote, if any.

    Enter it before the work, so that a bad name or folder is reported at once. A stream that has
    no ending gets the first of `formats`.
    """
    if output is None or str(output) == "-":
        _protect(inputs, "standard output", _status(sys.stdout))
        yield Destination(formats[0], None)
        return
    if output.is_dir():
        raise ValueError(f"{output} is a folder; name a file")
    # Renaming over a pipe or /dev/null would destroy it, and /dev/stdout belongs to the shell.
    is_stream = output.exists() and (not output.is_file() or output.is_relative_to("/dev/fd"))
    is_stream = is_stream or output == Path("/dev/stdout")
    ending = output.suffix.lower().removeprefix(".") or (formats[0] if is_stream else "")
    ending = _SAME_FORMAT.get(ending, ending)
    if ending not in formats:
        raise ValueError(f"{output}: the name must end in .{', .'.join(formats)}")
    target = output.resolve()
    _protect(inputs, str(output), _status(output))
    for source in filter(None, inputs):
        # A link is read through its own name, as the file that it leads to is.
        paths = (target, output.parent.resolve() / output.name)
        if not is_stream and any(would_read(source, path) for path in paths):
            raise ValueError(f"{output} would be read as part of {source}; write it elsewhere")

    try:
        if is_stream:
            yield Destination(ending, output)
            return
        with _workspace(target, output) as folder:
            scratch = folder / "output.part"
            # A killed run may have left half of one.
            scratch.unlink(missing_ok=True)
            try:
                yield Destination(ending, scratch, folder / "blocks")
                if scratch.exists():
                    if target.exists():
                        shutil.copymode(target, scratch)
                    scratch.replace(target)
                shutil.rmtree(folder / "blocks", ignore_errors=True)
            finally:
                scratch.unlink(missing_ok=True)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        cause = f"{os.strerror(error.errno)}; it was not written. Make room and run again"
        raise OSError(error.errno, cause, str(output)) from error


def _status(file: Path | TextIO) -> os.stat_result | None:
    """None unless it is an ordinary file."""
    with suppress(OSError, ValueError, AttributeError):
        status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
        return status if stat.S_ISREG(status.st_mode) else None
    return None


def _protect(inputs: Sequence[str | None], shown: str, output: os.stat_result | None) -> None:
    """Refuse an output that is a file of the input, under whatever name."""
    if output is None:
        return
    for source in filter(None, inputs):
        files: list[Path | TextIO] = [sys.stdin if source == "-" else Path(source)]
        if source != "-" and Path(source).is_dir():
            files = [Path(source, name) for name in files_in(source) if kind_of_file(name)]
        if any(os.path.samestat(found, output) for found in filter(None, map(_status, files))):
            raise ValueError(f"{shown} is also the input; choose another name for the output")


@contextmanager
def _workspace(target: Path, shown: Path) -> Iterator[Path]:
    """A folder with a fixed name, so that the next run finds and reuses what a kill left."""
    folder = target.with_name(f".{target.name}.unfinished")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(shown.parent)) from None
    lock = filelock.FileLock(folder / "lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(f"another run is writing {shown}") from None
    try:
        yield folder
    except KeyboardInterrupt:
        if any(folder.glob("blocks/*")):
            message = f"run the same command to go on, or delete {folder} to give up"
            warnings.warn(message, stacklevel=2)
        raise
    finally:
        lock.release()
        with suppress(OSError):
            if not any(folder.glob("blocks/*")):
                shutil.rmtree(folder)
