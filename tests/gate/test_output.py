from markdown_it import MarkdownIt
from rich.console import Console

from simcore.bench.gate import output
from simcore.bench.gate.cases import Kind, Tolerances
from simcore.bench.gate.findings import Finding, Outcome
from simcore.bench.gate.verdicts import Verdict

ODD = "a|b `c` <img src=x> [bold]d[/] @someone"
FINDING = Finding(ODD, Kind.OTHER, "", Verdict.FAILED, detail=f"Traceback\nError: \x1b[2J{ODD}")
OUTCOME = Outcome("a" * 40, "b" * 40, Tolerances(), False, [], [FINDING])


def test_names_and_messages_stay_text_in_markdown():
    page = MarkdownIt().enable("table").render(output.to_markdown(OUTCOME))
    assert "<img" not in page
    assert page.count("a|b 'c' &lt;img src=x&gt; [bold]d[/] @someone</code></td>") == 2


def test_names_and_messages_stay_text_in_the_terminal():
    console = Console(width=200, force_terminal=False)
    with console.capture() as shown:
        output.print_table(OUTCOME, console)
    assert shown.get().count(ODD) == 2
    assert "\x1b" not in shown.get()
