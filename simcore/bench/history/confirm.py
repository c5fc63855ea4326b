"""Settling a suspected change with the gate, and bisecting to its commit.

Answers are kept beside the results, so that each change is measured once.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from simcore.bench.gate.cases import Tolerances
from simcore.bench.gate.findings import Finding
from simcore.bench.gate.selection import Selection
from simcore.bench.gate.verdicts import Verdict
from simcore.bench.history.changes import Change, Review, State

# Not .json, which asv would take for a result.
ANSWERS = "confirmations.jsonl"
_MOST_CASES = 5


class Answer(msgspec.Struct):
    """What the gate found for these cases: worse or not, from commit `base` to `head`."""

    cases: list[str]
    worse: bool
    base: str
    head: str
    remarks: list[str]


def apply_answers(review: Review) -> list[Change]:
    """Update the changes that the gate has settled, and return those that it has not."""
    path = review.folder / ANSWERS
    try:
        answers = msgspec.json.Decoder(Answer).decode_lines(
            path.read_bytes() if path.exists() else b""
        )
    except msgspec.DecodeError as error:
        raise ValueError(f"{path} cannot be read ({error}); delete it to confirm again") from None
    places = {commit.hash: place for place, commit in enumerate(review.commits)}
    unsettled = []
    for change in review.changes:
        if change.state not in (State.STANDING, State.SUSPECTED):
            continue
        for answer in reversed(answers):
            span = places.get(answer.base, -1), places.get(answer.head, -1)
            inner, outer = (span, change.bounds) if answer.worse else (change.span, span)
            covers = min(span) >= 0 and outer[0] <= inner[0] and inner[1] <= outer[1]
            if covers and (
                _cases(change)[0] in answer.cases
                if answer.worse
                else set(_cases(change)) <= set(answer.cases)
            ):
                change.state = State.STANDING if answer.worse else State.CLEARED
                change.span = change.bounds = span if answer.worse else change.span
                change.drift = change.drift and change.span[1] - change.span[0] > 1
                change.remarks = answer.remarks
                break
        else:
            unsettled.append(change)
    return unsettled


def confirm(review: Review, limits: Tolerances, say: Callable[[str], None]) -> None:
    """Run the gate across each standing or suspected change that it has not yet settled."""
    if review.config is None:
        raise ValueError("--confirm builds commits, so run it in the project's folder")
    for change in apply_answers(review):
        say(f"Confirming {review.culprit(change)}")
        try:
            answer = _settle(_Gate(review, review.config, limits, say), change)
        except ValueError as error:
            change.remarks.append(f"the gate could not tell: {error}")
            continue
        with (review.folder / ANSWERS).open("ab") as file:
            file.write(msgspec.json.encode(answer) + b"\n")
    apply_answers(review)


def _cases(change: Change) -> list[str]:
    return [move.series.case.name for move in change.moves]


class _Gate:
    def __init__(
        self, review: Review, config: Path, limits: Tolerances, say: Callable[[str], None]
    ) -> None:
        self.hashes = [commit.hash for commit in review.commits]
        self.config, self.say = config, say
        # At the full tolerance, a step just beyond it would be cleared half the time.
        self.limits = replace(limits, time=limits.time / 2)

    def __call__(self, base: int, head: int, cases: list[str]) -> list[Finding]:
        """The cases that are worse. Raises ValueError unless that is known of each."""
        from simcore.bench.gate.compare import compare

        findings = compare(
            self.hashes[base],
            self.hashes[head],
            config=self.config,
            selection=Selection([f"^{re.escape(name)}$" for name in cases]),
            environments=[],
            limits=self.limits,
            say=self.say,
            exact=True,
            current_suite=True,
        ).findings
        if worse := [each for each in findings if each.verdict.fails]:
            return worse
        for each in findings:
            if each.verdict not in (Verdict.SAME, Verdict.BETTER):
                raise ValueError(f"{each.name}: {each.verdict}")
        if len(findings) < len(cases):
            raise ValueError("the suites no longer have all of these cases")
        return []


def _settle(gate: _Gate, change: Change) -> Answer:
    cases, (good, bad) = _cases(change), change.bounds
    # Proving a few is enough to blame; clearing takes all.
    worse = gate(good, bad, cases[:_MOST_CASES])
    if not worse and cases[_MOST_CASES:]:
        worse = gate(good, bad, cases[_MOST_CASES:])
    remarks = ["confirmed by the gate"] if worse else []
    if worse and not change.drift and bad - good > 1:
        witness = [name for name in cases if any(each.name.startswith(name) for each in worse)][:1]
        good, bad = _bisect(gate, good, bad, witness)
        if bad - good == 1 and (direct := gate(good, bad, witness)):
            worse, remarks = direct, ["confirmed by the gate, and found by bisection"]
        elif bad - good == 1:
            (good, bad), remarks = change.bounds, ["confirmed by the gate; no one commit did it"]
    causes = [cause for each in worse[:1] for cause in each.causes]
    return Answer(cases, bool(worse), gate.hashes[good], gate.hashes[bad], remarks + causes)


def _bisect(gate: _Gate, good: int, bad: int, cases: list[str]) -> tuple[int, int]:
    """The narrowest span with the step in it, passing over commits that cannot be measured."""
    start, unusable = good, set[int]()
    while untried := sorted(set(range(good + 1, bad)) - unusable):
        middle = untried[len(untried) // 2]
        try:
            good, bad = (good, middle) if gate(start, middle, cases) else (middle, bad)
        except ValueError:
            unusable.add(middle)
    return good, bad
