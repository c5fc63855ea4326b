"""`simcore gate`."""

import errno
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from simcore.cli.main import MISTAKE, say
from simcore.core.memory import parse_size
from simcore.files import atomic


def gate(
    base: str,
    head: str,
    /,
    *,
    bench: Annotated[tuple[str, ...], Parameter(alias="-b")] = (),
    skip: tuple[str, ...] = (),
    time_tolerance: float = 0.05,
    recall_tolerance: float = 0.005,
    memory_tolerance: float = 0.1,
    memory_floor: str = "2MB",
    other_tolerance: float = 0.1,
    markdown: Path | None = None,
    json: Path | None = None,
    config: Path | None = None,
    environment: Annotated[tuple[str, ...], Parameter(alias="-E")] = (),
) -> int:
    """Fail if HEAD is slower, less accurate or hungrier than BASE, in any asv project.

    The exit status is 0 for no regression, 1 for a regression and 2 if it could not measure.

    Parameters
    ----------
    base
        The commit to compare with.
    head
        The commit to judge. Uncommitted changes are not measured.
    bench
        Only the cases that match this regular expression. May be repeated.
    skip
        Leave out the cases that match this regular expression. May be repeated.
    time_tolerance
        How much slower HEAD may be, as a share of BASE.
    recall_tolerance
        How far recall or precision may fall, as a difference.
    memory_tolerance
        How much more memory HEAD may take, as a share of BASE.
    memory_floor
        Growth in memory up to this size always passes.
    other_tolerance
        How far any other tracked value may rise, as a share of BASE.
    markdown
        Also write the result to this file, for a pull request or a job summary.
    json
        Also write the result, with every reading, to this file.
    config
        asv's configuration. By default, asv.conf.json in the current folder.
    environment
        Which of asv's environments to use, as for `asv run`. By default, all.
    """
    from rich.console import Console

    from simcore.bench.gate import output
    from simcore.bench.gate.compare import Selection, compare
    from simcore.bench.gate.verdicts import Tolerances

    limits = Tolerances(
        time_tolerance,
        recall_tolerance,
        memory_tolerance,
        parse_size(memory_floor),
        other_tolerance,
    )
    forms = ((markdown, output.to_markdown), (json, output.to_json))
    files = [(path, render) for path, render in forms if path]
    for path, _ in files:
        # Found out now, not after minutes of measuring.
        if not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
    try:
        outcome = compare(
            base,
            head,
            config=config,
            selection=Selection(bench, skip),
            environments=list(environment),
            limits=limits,
            say=say,
        )
    except (ValueError, OSError):
        raise
    except Exception:
        # Python would exit with 1, which here means a regression.
        traceback.print_exc()
        return MISTAKE
    # In a log, a name must stay on one line to be searched for.
    output.print_table(outcome, Console(width=None if sys.stdout.isatty() else 1000))
    for path, render in files:
        with atomic(path) as scratch:
            scratch.write_text(render(outcome), encoding="utf-8")
    return 0 if outcome.passed else 1
