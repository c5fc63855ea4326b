"""An outcome as a terminal table, as Markdown and as JSON."""

import re
from collections import Counter

import msgspec
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from simcore.bench.gate.cases import Kind, spell
from simcore.bench.gate.findings import Finding, Outcome
from simcore.bench.gate.verdicts import Verdict

HEADINGS = ("Verdict", "Benchmark", "Base", "Head", "Change")
WORDS = {
    (Kind.TIME, Verdict.WORSE): "slower",
    (Kind.TIME, Verdict.BETTER): "faster",
    (Kind.MEMORY, Verdict.WORSE): "more memory",
    (Kind.MEMORY, Verdict.BETTER): "less memory",
    (Kind.QUALITY, Verdict.WORSE): "quality fell",
    (Kind.QUALITY, Verdict.BETTER): "quality rose",
}


def to_json(outcome: Outcome) -> str:
    return msgspec.json.format(msgspec.json.encode(outcome).decode()) + "\n"


def print_table(outcome: Outcome, console: Console) -> None:
    """Every case that did not stay the same, then the verdict."""
    table = Table(*(Column(heading, overflow="fold") for heading in HEADINGS), box=None)
    for finding in _notable(outcome):
        style = "red" if finding.verdict.fails else ""
        table.add_row(*map(Text, _cells(finding)), style=style)
    if table.rows:
        console.print(table)
    for finding in outcome.findings:
        if finding.causes:
            lines = [f"Why {finding.name} changed:", *(f"  {each}" for each in finding.causes)]
            console.print(Text("\n".join(map(printable, lines))), soft_wrap=True)
    for line in map(printable, (*outcome.notes, _summary(outcome))):
        console.print(Text(line), soft_wrap=True)


def to_markdown(outcome: Outcome) -> str:
    """For a pull request or a job summary. The cases that stayed the same are folded away."""
    parts = [f"### {_summary(outcome)}", *(f"> {quoted(note)}" for note in outcome.notes)]
    if notable := _notable(outcome):
        parts.append(_markdown_table(notable))
    for finding in outcome.findings:
        if finding.causes:
            causes = "\n".join(f"- {code(cause)}" for cause in finding.causes)
            parts.append(f"Why {code(finding.name)} changed:\n{causes}")
    if same := [finding for finding in outcome.findings if finding.verdict is Verdict.SAME]:
        parts += [
            "<details><summary>Within tolerance</summary>",
            _markdown_table(same),
            "</details>",
        ]
    return "\n\n".join(parts) + "\n"


def _notable(outcome: Outcome) -> list[Finding]:
    quiet = (Verdict.SAME, Verdict.SKIPPED)
    return [each for each in outcome.findings if each.verdict not in quiet or each.detail]


def _summary(outcome: Outcome) -> str:
    counts = Counter(finding.verdict for finding in outcome.findings)
    unpassed = "Regression" if outcome.regressed else "No verdict"
    return (
        f"{'No regression' if outcome.passed else unpassed} "
        f"from {outcome.base[:8]} to {outcome.head_name or outcome.head[:8]}: "
        + ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    )


def _markdown_table(findings: list[Finding]) -> str:
    rows = [HEADINGS, ("---",) * len(HEADINGS)]
    for finding in findings:
        verdict, name, base, head, change = _cells(finding)
        verdict = f"**{verdict}**" if finding.verdict.fails else verdict
        rows.append((verdict, code(name), base, head, code(change) if finding.detail else change))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def code(text: str) -> str:
    """Names and messages come from the code under test; in a code span they stay text."""
    return "`" + " ".join(text.split()).replace("`", "'").replace("|", r"\|") + "`"


def quoted(note: str) -> str:
    """A note whose code spans stay spans, and whose other characters cannot act as Markdown."""
    parts = printable(note).split("`")
    return "".join(
        f"`{part}`" if place % 2 and part else re.sub(r"([^\w\s.,:;'()-])", r"\\\1", part)
        for place, part in enumerate(parts)
    )


def printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _cells(finding: Finding) -> tuple[str, str, str, str, str]:
    return (
        WORDS.get((finding.kind, finding.verdict), str(finding.verdict)),
        finding.name,
        _value(finding.base, finding.kind),
        _value(finding.head, finding.kind),
        " ".join(filter(None, [_change(finding), _last_line(finding.detail)])),
    )


def _last_line(output: str) -> str:
    """In a traceback, the exception."""
    return printable(output.strip().rpartition("\n")[2][:200])


def _value(value: float | None, kind: Kind) -> str:
    return "" if value is None else spell(value, kind)


def _change(finding: Finding) -> str:
    if ratio := finding.ratio:
        return f"{ratio.estimate - 1:+.1%} ({ratio.low - 1:+.1%} to {ratio.high - 1:+.1%})"
    if finding.base is None or finding.head is None:
        return ""
    if finding.kind is Kind.QUALITY or finding.base == 0:
        return f"{finding.head - finding.base:+.4g}"
    return f"{(finding.head - finding.base) / abs(finding.base):+.1%}"
