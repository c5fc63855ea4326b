"""A review as lines for the terminal, and as Markdown."""

from collections import Counter

from simcore.bench.gate.output import code, printable, quoted
from simcore.bench.history.changes import Change, Review, State, describe

_MOST_CASES = 8
_HEADINGS = {
    State.STANDING: "Regressions that stand",
    State.UNDIRECTED: "Moved, in a direction that may be better or worse",
    State.SUSPECTED: "Suspected; --confirm runs the gate on them",
    State.ACCEPTED: "Accepted",
    State.UNDONE: "Since undone",
    State.CLEARED: "Cleared by the gate",
    State.BETTER: "Better",
}


def exit_status(review: Review) -> int:
    states = {change.state for change in review.changes}
    return 1 if State.STANDING in states else 2 if State.UNDIRECTED in states else 0


def to_text(review: Review) -> str:
    lines = []
    for heading, changes in _sections(review):
        lines.append(heading)
        for first, *rest in changes:
            lines += [f"  {first}", *(f"    {line}" for line in rest)]
        lines.append("")
    return "\n".join(map(printable, [*lines, *_notes(review), _summary(review)])) + "\n"


def to_markdown(review: Review) -> str:
    parts = [f"### {_summary(review)}", *(f"> {quoted(note)}" for note in _notes(review))]
    for heading, changes in _sections(review):
        lines = [
            f"{'  ' * bool(place)}- {code(line)}"
            for each in changes
            for place, line in enumerate(each)
        ]
        parts += [f"**{heading}**", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def _sections(review: Review) -> list[tuple[str, list[list[str]]]]:
    sections = [
        (heading, [_lines(review, each) for each in review.changes if each.state is state])
        for state, heading in _HEADINGS.items()
    ]
    return [section for section in sections if section[1]]


def _lines(review: Review, change: Change) -> list[str]:
    first, *rest = map(describe, change.moves[:_MOST_CASES])
    more = len(change.moves) - _MOST_CASES
    rest += [f"and {more} more; --bench chooses cases"] * (more > 0)
    return [f"{review.culprit(change)}: {first}", *rest, *change.remarks]


def _notes(review: Review) -> list[str]:
    standing = [change for change in review.changes if change.state is State.STANDING]
    if not standing:
        return review.notes
    commit = review.commits[standing[0].span[1]].hash[:7]
    advice = f'To accept one, add `"simcore": {{"accepted": ["{commit}"]}}` to asv.conf.json.'
    return [*review.notes, advice]


def _summary(review: Review) -> str:
    counts = Counter(change.state for change in review.changes)
    verdict = ("No standing regression", "Regression", "No verdict")[exit_status(review)]
    found = ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    scope = f"{review.measured} measured commits and {len(review.series)} cases"
    return f"{verdict} in {scope}" + (f": {found}" if found else "")
