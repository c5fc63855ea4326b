"""`simcore gate`."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from simcore.cli.judging import Judging, bugs_exit_with_2, check_outputs
from simcore.cli.main import MISTAKE, say
from simcore.files import atomic


def gate(
    base: str,
    head: str | None = None,
    /,
    *,
    exact: bool = False,
    description: Path | None = None,
    markdown: Path | None = None,
    json: Path | None = None,
    chart: Path | None = None,
    config: Path | None = None,
    environment: Annotated[tuple[str, ...], Parameter(alias="-E")] = (),
    judging: Judging | None = None,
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
    description
        A pull request's description, whose Gate-skip: lines add to --skip.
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

    judging = judging or Judging()
    limits = judging.limits()
    skips, notes = skips_in(description.read_text(encoding="utf-8-sig") if description else "")
    forms = ((markdown, output.to_markdown), (json, output.to_json))
    files = [(path, render) for path, render in forms if path]
    check_outputs(markdown, json, chart=chart)
    with bugs_exit_with_2(), _ci_profile():
        outcome = compare(
            base,
            head,
            config=config,
            selection=Selection(judging.bench, (*judging.skip, *skips)),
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


@contextmanager
def _ci_profile() -> Iterator[None]:
    """simcore's own suites run their ci profile, unless the user chose another."""
    with ExitStack() as undo:
        if "SIMCORE_PROFILE" not in os.environ:
            os.environ["SIMCORE_PROFILE"] = "ci"
            undo.callback(os.environ.pop, "SIMCORE_PROFILE")
        yield
