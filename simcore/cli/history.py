"""`simcore history`."""

import sys
from pathlib import Path

from simcore.cli.judging import Judging, bugs_exit_with_2, check_outputs
from simcore.cli.main import say
from simcore.files import atomic


def history(
    results: Path = Path(),
    /,
    *,
    confirm: bool = False,
    accept: tuple[str, ...] = (),
    branch: str | None = None,
    chart: Path | None = None,
    markdown: Path | None = None,
    judging: Judging | None = None,
) -> int:
    """Name the commits that made any asv project slower, less accurate or hungrier.

    The exit status is 0 if no regression stands, 1 if one does, and 2 if it could not tell.

    Parameters
    ----------
    results
        asv's results folder, or the project's.
    confirm
        Run the gate across each change, and bisect where commits were not measured.
    accept
        A commit whose regression is accepted. May be repeated.
    branch
        The branch to follow. By default, the first in asv's configuration.
    chart
        Also draw the changes, with their commits, to this .png, .svg or .pdf file.
    markdown
        Also write the result to this file, for a job summary.
    """
    from simcore.bench.gate.selection import Selection
    from simcore.bench.history import confirm as confirming
    from simcore.bench.history import output
    from simcore.bench.history.changes import review

    judging = judging or Judging()
    limits = judging.limits()
    check_outputs(markdown, chart=chart)
    with bugs_exit_with_2():
        found = review(
            results,
            branch=branch,
            selection=Selection(judging.bench, judging.skip),
            limits=limits,
            accept=accept,
        )
        if confirm:
            confirming.confirm(found, limits, say)
        else:
            confirming.apply_answers(found)
        sys.stdout.write(output.to_text(found))
        if markdown:
            with atomic(markdown) as scratch:
                scratch.write_text(output.to_markdown(found), encoding="utf-8")
        if chart:
            from simcore.bench.history.chart import save

            save(found, chart)
    return output.exit_status(found)
