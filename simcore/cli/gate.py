"""`simcore gate`."""

import errno
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from simcore.bench.gate.cases import Tolerances
from simcore.cli.main import MISTAKE, say
from simcore.core.memory import parse_size
from simcore.files import atomic


def gate(
    base: str,
    head: str | None = None,
    /,
    *,
    exact: bool = False,
    bench: Annotated[tuple[str, ...], Parameter(alias="-b")] = (),
    skip: tuple[str, ...] = (),
    description: Path | None = None,
    time_tolerance: float = 0.05,
    recall_tolerance: float = 0.005,
    memory_tolerance: float = 0.1,
    memory_floor: str = "2MB",
    other_tolerance: float | None = None,
    markdown: Path | None = None,
    json: Path | None = None,
    chart: Path | None = None,
    config: Path | None = None,
    environment: Annotated[tuple[str, ...], Parameter(alias="-E")] = (),
) -> int:
    """Fail if HEAD is slower, less accurate or hungrier than BASE, in any asv project.

    The exit status is 0 for no regression, 1 for a regression and 2 if it could not tell.

    Parameters
    ----------
    base
        The branch or commit to compare with, at the point where HEAD left it. Or BASE...HEAD.
    head
        The commit to judge. By default, the working tree with its uncommitted changes.
    exact
        Compare with BASE itself, not with the merge base.
    bench
        Only the cases that match this regular expression. May be repeated.
    skip
        Leave out the cases that match this regular expression. May be repeated.
    description
        A pull request's description, whose Gate-skip: lines add to --skip.
    time_tolerance
        How much slower HEAD may be, as a share of BASE.
    recall_tolerance
        How far recall or precision may fall, as a difference.
    memory_tolerance
        How much more memory HEAD may take, as a share of BASE.
    memory_floor
        Growth in memory up to this size always passes.
    other_tolerance
        How far any other tracked value may worsen, as a share of BASE. By default 0.1.
    markdown
        Also write the result to this file, for a pull request or a job summary.
    json
        Also write the result, with every reading, to this file.
    chart
        Also draw both sides' speed against recall, to this .png, .svg or .pdf file.
    config
        asv's configuration. By default, asv.conf.json in the current folder.
    environment
        Which of asv's environments to use, as for `asv run`. By default, all.
    """
    from rich.console import Console

    from simcore.bench.gate import output
    from simcore.bench.gate.compare import compare
    from simcore.bench.gate.selection import Selection, skips_in

    limits = tolerances(
        time_tolerance, recall_tolerance, memory_tolerance, memory_floor, other_tolerance
    )
    skips, notes = skips_in(description.read_text(encoding="utf-8-sig") if description else "")
    forms = ((markdown, output.to_markdown), (json, output.to_json))
    files = [(path, render) for path, render in forms if path]
    check_outputs(markdown, json, chart=chart)
    with bugs_exit_with_2(), _ci_profile():
        outcome = compare(
            base,
            head,
            config=config,
            selection=Selection(bench, (*skip, *skips)),
            environments=list(environment),
            limits=limits,
            say=say,
            exact=exact,
            outputs=[path for path in (markdown, json, chart, description) if path],
        )
    outcome.notes.extend(notes)
    # In a log, a name must stay on one line to be searched for.
    output.print_table(outcome, Console(width=None if sys.stdout.isatty() else 1000))
    for path, render in files:
        with atomic(path) as scratch:
            scratch.write_text(render(outcome), encoding="utf-8")
    if chart:
        from simcore.report.comparison import chart_gate

        with bugs_exit_with_2():
            if not chart_gate(output.to_json(outcome), chart):
                say(f"{chart} was not drawn: no measured case has both a time and a recall")
    return 0 if outcome.passed else 1 if outcome.regressed else MISTAKE


def tolerances(
    time: float, recall: float, memory: float, memory_floor: str, other: float | None
) -> Tolerances:
    chosen = {} if other is None else {"other": other, "undirected": other}
    return Tolerances(time, recall, memory, parse_size(memory_floor), **chosen)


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
def _ci_profile() -> Iterator[None]:
    """simcore's own suites run their ci profile, unless the user chose another."""
    with ExitStack() as undo:
        if "SIMCORE_PROFILE" not in os.environ:
            os.environ["SIMCORE_PROFILE"] = "ci"
            undo.callback(os.environ.pop, "SIMCORE_PROFILE")
        yield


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
