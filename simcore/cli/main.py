"""The `simcore` command: which commands there are, and how a failure reaches the user."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

from cyclopts import App, CycloptsError, Parameter

# Named by import path, so that a command loads only its own module.
COMMANDS = {
    "bench": ("bench:bench", "Time strategies on a corpus and chart speed against recall."),
    "report": ("report:report", "Draw charts and a report from bench or asv results."),
    "compare": ("compare:compare", "Chart two commits, or two bench runs, against each other."),
    "gate": ("gate:gate", "Fail if one commit is slower or less accurate than another."),
    "history": ("history:history", "Name the commits that made asv's results worse."),
    "top-k": ("jobs:top_k", "List each row's nearest neighbors."),
    "pairs": ("jobs:pairs", "List the pairs, or the groups, of near-duplicates."),
    "dedupe": ("dedupe:dedupe", "Write the input without its near-duplicates."),
    "matrix": ("jobs:matrix", "Write the cosine of every row with every row."),
    "embed": ("embed:embed", "Turn texts into vectors."),
    "index": ("index:index", "Build an index to query later, or add to one."),
    "cache": ("cache:cache", "Show or clear what simcore keeps on disk."),
    "info": ("info:info", "Show the CPU, the chosen kernel and the strategies."),
}

MISTAKE = 2
# What a shell reports for a program that the signal ended.
INTERRUPTED, PIPE_CLOSED = 130, 141

app = App(
    name="simcore",
    help="All-pairs cosine similarity, and a harness that charts its speed against its recall.",
    help_epilogue="simcore -v COMMAND also logs the plan and its phases.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for position, (name, (target, summary)) in enumerate(COMMANDS.items()):
    app.command(f"simcore.cli.{target}", name=name, help=summary, sort_key=position)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    # pyarrow's own allocator reserves far more than it uses, which a `ulimit` counts.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    verbose = arguments[:1] in (["-v"], ["--verbose"])
    try:
        with warnings.catch_warnings(), _logged(verbose):
            warnings.showwarning = lambda message, *_, **__: say(str(message))
            status = app(arguments[verbose:], print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except (CycloptsError, ValueError, OSError, ImportError, MemoryError) as error:
        say(_cause(error))
        return MISTAKE
    return status or 0


@contextmanager
def _logged(verbose: bool) -> Iterator[None]:
    if not verbose:
        yield
        return
    import logging

    log, handler = logging.getLogger("simcore"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("simcore: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def say(message: str) -> None:
    """Tell the user something, in one line on standard error."""
    # A message may quote a file, whose control characters must not reach the terminal.
    line = "".join(char if char.isprintable() else " " for char in message)
    print("simcore:", *line.split(), file=sys.stderr)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ImportError) and not find_spec("numpy"):
        return "this install has only gate and history; other commands need the whole of simcore"
    return str(error) or type(error).__name__
