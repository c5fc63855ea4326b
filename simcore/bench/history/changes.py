"""From a folder of results to the commits that moved its cases."""

import enum
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from simcore.bench import asv_store
from simcore.bench.gate.cases import Kind, Tolerances, spell
from simcore.bench.gate.commits import git
from simcore.bench.gate.selection import Selection, skips_in
from simcore.bench.gate.settings import Settings, direction_advice
from simcore.bench.history import moves
from simcore.bench.history.moves import Move
from simcore.bench.history.series import Series, collect
from simcore.bench.history.steps import Span

_NEAR_BEST = 1.0  # A misfit, in squared standard deviations.


class State(enum.StrEnum):
    """In the order of the report."""

    STANDING = "standing"
    UNDIRECTED = "direction unknown"
    SUSPECTED = "suspected"
    ACCEPTED = "accepted"
    UNDONE = "undone"
    CLEARED = "cleared by the gate"
    BETTER = "better"


@dataclass(frozen=True)
class Commit:
    hash: str
    message: str = ""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    def __str__(self) -> str:
        return f"{self.hash[:7]} {self.subject}".strip()


@dataclass
class Change:
    """The cases that one commit, or one stretch, moved; the worst first.

    `span` holds the places of the last commit before it and the first with all of it. `bounds` is
    the widest span that the noise allows.
    """

    state: State
    span: Span
    bounds: Span
    drift: bool
    moves: list[Move]
    remarks: list[str] = field(default_factory=list)


@dataclass
class Review:
    """`commits` is the branch, oldest first; a place is an index into it."""

    folder: Path
    config: Path | None
    commits: list[Commit]
    measured: int
    series: list[Series]
    changes: list[Change]
    notes: list[str]

    def culprit(self, change: Change) -> str:
        """`2d80bf4 Shorten the codes`, or a range where one commit cannot be named."""
        first, last = (self.commits[place] for place in change.span)
        count = change.span[1] - change.span[0]
        if count == 1:
            return str(last)
        what = f"Drift over {count} commits" if change.drift else f"One of {count} commits"
        return f"{first.hash[:7]}..{last.hash[:7]} {what}"


def describe(move: Move) -> str:
    """`lsh recall 0.948 → 0.857`."""
    kind, label = move.series.case.kind, move.series.label
    if move.after is None:
        return f"{label} fails"
    if kind is Kind.QUALITY:
        digits = 3 if abs(move.after - move.before) >= 0.002 else 5
        return f"{label} {move.before:.{digits}f} → {move.after:.{digits}f}"
    share = f" ({(move.after - move.before) / abs(move.before):+.1%})" if move.before else ""
    return f"{label} {spell(move.before, kind)} → {spell(move.after, kind)}{share}"


def review(
    folder: Path,
    *,
    branch: str | None = None,
    selection: Selection | None = None,
    limits: Tolerances | None = None,
    accept: tuple[str, ...] = (),
) -> Review:
    """Find the changes along the branch. Raises ValueError if the results cannot be read."""
    results = asv_store.find_results(folder)
    if results is None:
        raise ValueError(
            f"{folder} holds no asv results (no benchmarks.json); `asv run` makes them"
        )
    config, configured, checkout = asv_store.find_project(results)
    settings, selection = Settings.of(configured.get("simcore")), selection or Selection()
    runs, notes = asv_store.runs(results), list[str]()
    if not runs:
        raise ValueError(f"{results} holds no measured commit; `asv run` records them")
    commits = _commits(runs, asv_store.branch_commits(results, branch), checkout, notes)
    places = {commit.hash: place for place, commit in enumerate(commits)}
    runs = [run for run in runs if run.commit in places]
    series, left_out = collect(runs, places, asv_store.benchmarks(results), settings)
    notes += left_out + selection.notes({each.case.name for each in series})
    if not any(each.case.name in selection and not each.is_control for each in series):
        raise ValueError("no case is selected, or none has a result")

    accepted = _accepted([*accept, *settings.accepted], commits, checkout, notes)
    # Every time is read, chosen or not: together they tell how busy the machine was.
    needed = [each for each in series if each.case.kind is Kind.TIME or each.case.name in selection]
    found = moves.find(needed, limits or Tolerances(), accepted)
    changes = _group(
        [each for each in found if each.series.case.name in selection], commits, accepted
    )
    notes += _machine_notes(series, commits)
    notes += [
        direction_advice(move.series.case)
        for change in changes
        for move in change.moves
        if change.state is State.UNDIRECTED
    ]
    measured = len({run.commit for run in runs})
    chosen = [each for each in series if each.case.name in selection and not each.is_control]
    return Review(results, config, commits, measured, chosen, changes, list(dict.fromkeys(notes)))


def _commits(
    runs: list[asv_store.Run], branch: list[str] | None, checkout: Path, notes: list[str]
) -> list[Commit]:
    """The branch from its first measured commit to its last; without git, the runs by date."""
    measured = dict.fromkeys(run.commit for run in runs)
    known = [place for place, commit in enumerate(branch or ()) if commit in measured]
    if not branch or not known:
        notes.append(
            "No checkout with these commits was found, so they are in order of date, and may be "
            "from several branches. Run this in the project's folder."
        )
        return list(map(Commit, measured))
    if len(known) < len(measured):
        notes.append(f"Left out {len(measured) - len(known)} commits that are not on the branch.")
    hashes = branch[known[0] : known[-1] + 1]
    log = ("log", "--no-walk=unsorted", "--stdin", "-z", "--no-show-signature", "--format=%B")
    messages = (git(checkout, *log, feed="\n".join(hashes)) or "").split("\0")
    return list(map(Commit, hashes, itertools.chain(messages, itertools.repeat(""))))


def _accepted(
    names: list[str], commits: list[Commit], checkout: Path, notes: list[str]
) -> set[int]:
    places = set()
    for name in names:
        full = git(checkout, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        start = full or (name if len(name) >= 4 else None)
        found = {p for p, commit in enumerate(commits) if start and commit.hash.startswith(start)}
        if not found:
            notes.append(f"The accepted commit `{name}` is not in this history.")
        places |= found
    return places


def _group(found: list[Move], commits: list[Commit], accepted: set[int]) -> list[Change]:
    """Moves that may share a span are taken to: together, cases place a step better than alone."""
    fitting = defaultdict(list)
    for move in found:
        for span in move.spans:
            fitting[span, span in move.drifts].append(move)

    def appeal(key: tuple[Span, bool]) -> float:
        """How well a span explains its moves: one for each, less a share for each misfit."""
        return sum(1 - move.spans[key[0]] / (moves.PLAUSIBLE + 1) for move in fitting[key])

    changes = []
    placed: set[int] = set()
    for span, drift in sorted(fitting, key=appeal, reverse=True):
        members = [move for move in fitting[span, drift] if id(move) not in placed]
        # A loss of recall is weak evidence of where a time rose; another time is good evidence.
        kinds = {move.series.case.kind for move in members if not move.spans[span]}
        members = [
            move
            for move in members
            if move.series.case.kind in kinds or move.spans[span] <= _NEAR_BEST
        ]
        placed.update(map(id, members))
        by_state = defaultdict(list)
        for move in members:
            by_state[_state(move, span, drift, commits, accepted), move.undone_at].append(move)
        # A commit that certainly moved one case is no longer a suspect for another.
        if (State.STANDING, None) in by_state:
            by_state[State.STANDING, None] += by_state.pop((State.SUSPECTED, None), [])
        for (state, undone_at), group in by_state.items():
            group.sort(key=lambda move: (bool(move.doubt), -move.severity))
            shared = set.intersection(*(set(move.spans) for move in group))
            bounds = min(first for first, _ in shared), max(last for _, last in shared)
            change = Change(state, span, bounds, drift, group)
            if undone_at is not None:
                change.remarks.append(f"undone by {commits[undone_at]}")
            if state is State.SUSPECTED:
                change.remarks.append(f"not certain: {group[0].doubt}")
            if bounds != span and not drift and state in (State.STANDING, State.SUSPECTED):
                first, last = (commits[place].hash[:7] for place in bounds)
                gradual = ", or a drift" * any(each in group[0].drifts for each in shared)
                change.remarks.append(f"noise allows any commit in {first}..{last}{gradual}")
            changes.append(change)
    return sorted(changes, key=lambda change: change.span)


def _state(move: Move, span: Span, drift: bool, commits: list[Commit], accepted: set[int]) -> State:
    case = move.series.case
    undirected = case.higher_is_better is None and move.after is not None
    if move.undone_at is not None:
        return State.UNDONE
    if not move.worse:
        return State.BETTER
    if move.is_accepted(accepted):
        return State.ACCEPTED
    for commit in () if drift else commits[span[0] + 1 : span[1] + 1]:
        if _skips(commit, case.name):
            return State.ACCEPTED
    if move.doubt:
        return State.SUSPECTED
    return State.UNDIRECTED if undirected else State.STANDING


def _skips(commit: Commit, name: str) -> bool:
    """Whether the message has a `Gate-skip:` for this case, as a squashed pull request's may."""
    try:
        return name not in Selection(skip=skips_in(commit.message)[0])
    except ValueError:
        # A message cannot be mended, so a bad pattern there must not end every later review.
        return False


def _machine_notes(series: list[Series], commits: list[Commit]) -> list[str]:
    timed = [each for each in series if each.case.kind is Kind.TIME]
    points = [point for each in timed for point in each.points]
    notes = []
    if loaded := {point.place for point in points if point.loaded}:
        notes.append(f"Load slowed the runs of {len(loaded)} commits, whose times count for less.")
    if len(runners := {point.runner for point in points}) > 1:
        notes.append(f"Times are from {len(runners)} runners; each is compared with itself.")
    if timed and not any(each.is_control for each in timed):
        notes.append(
            "There is no control case, so lasting load would look like a regression. Add a "
            "`time_control` benchmark that does fixed work."
        )
    return notes
