"""What `simcore gate` and `simcore history` share: their options, and how they fail."""

import errno
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from simcore.bench.gate.cases import Tolerances
from simcore.core.memory import parse_size


@Parameter(name="*", group="Cases and tolerances")
@dataclass(frozen=True, kw_only=True)
class Judging:
    """
    Parameters
    ----------
    bench
        Only the cases that match this regular expression. May be repeated.
    skip
        Leave out the cases that match this regular expression. May be repeated.
    time_tolerance
        The share by which a time may rise.
    recall_tolerance
        How far recall or precision may fall, as a difference.
    memory_tolerance
        The share by which memory may grow.
    memory_floor
        Growth in memory up to this size always passes.
    other_tolerance
        The share by which any other tracked value may worsen. By default 0.1.
    """

    bench: Annotated[tuple[str, ...], Parameter(alias="-b")] = ()
    skip: tuple[str, ...] = ()
    time_tolerance: float = 0.05
    recall_tolerance: float = 0.005
    memory_tolerance: float = 0.1
    memory_floor: str = "2MB"
    other_tolerance: float | None = None

    def limits(self) -> Tolerances:
        other = self.other_tolerance
        return Tolerances(
            self.time_tolerance,
            self.recall_tolerance,
            self.memory_tolerance,
            parse_size(self.memory_floor),
            **({} if other is None else {"other": other, "undirected": other}),
        )


def check_outputs(*files: Path | None, chart: Path | None = None) -> None:
    """Find out now, and not after minutes of measuring, that a file cannot be written."""
    for path in filter(None, (*files, chart)):
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if chart and chart.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--chart must end in .png, .svg or .pdf, not {chart.name!r}")
    if chart and not find_spec("matplotlib"):
        raise ImportError("--chart needs the whole of simcore, and this install has only the gate")


@contextmanager
def bugs_exit_with_2() -> Iterator[None]:
    """Python would exit with 1, which here means a regression."""
    try:
        yield
    except (ValueError, OSError):
        raise
    except Exception as error:
        traceback.print_exc()
        raise ValueError(f"unexpected {type(error).__name__}: {error}") from error
