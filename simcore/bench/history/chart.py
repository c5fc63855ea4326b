"""The history as a picture: a panel for each change, with its commit named on it."""

import textwrap
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from simcore.bench.gate.cases import Kind, spell
from simcore.bench.gate.output import printable
from simcore.bench.history.changes import Change, Review, State, describe
from simcore.bench.history.moves import Move
from simcore.bench.history.series import Series
from simcore.files import atomic

_MOST_PANELS = 8
_INK, _MUTED, _GRID, _BLUE = "#1f2328", "#656d76", "#e6e9ed", "#0072B2"
_COLORS = {State.STANDING: "#C8371E", State.BETTER: "#007A59"} | dict.fromkeys(
    (State.SUSPECTED, State.UNDIRECTED), "#A86F00"
)
_MEASURED: dict[str, Any] = {"color": _BLUE, "marker": "o", "linestyle": "none"}
_LOADED: dict[str, Any] = _MEASURED | {"color": _MUTED, "markerfacecolor": "white"}
_FITTED: dict[str, Any] = {"color": _INK, "linewidth": 1.2}


def save(review: Review, path: Path) -> None:
    """Write the chart, in the format that the path's ending names."""
    with atomic(path) as scratch:
        draw(review).savefig(scratch, format=path.suffix[1:])


def draw(review: Review) -> Figure:
    changes = sorted(review.changes, key=lambda change: list(State).index(change.state))
    # The case that each change moved most comes first, then the second most.
    moved = [
        move for rank in (0, 1) for change in changes for move in change.moves[rank : rank + 1]
    ]
    shown = {id(move.series): move.series for move in moved}
    panels = list(shown.values() or (each for each in review.series if each.points))[:_MOST_PANELS]
    figure = Figure((11, 1.1 + 2.5 * len(panels)), dpi=100, layout="constrained")
    title = f"{review.measured} commits, oldest first: {len(panels)} of {len(review.series)} cases"
    figure.suptitle(title, x=0.01, ha="left", size=14, weight="bold", color=_INK)
    for axes, series in zip(figure.subplots(len(panels), squeeze=False).flat, panels, strict=False):
        marks = [(c, move) for c in changes for move in c.moves if move.series is series]
        _draw_series(axes, review, series, [move for _, move in marks])
        _label(axes, review, sorted(marks[:6], key=lambda mark: mark[0].span))
    looks = {"measured": _MEASURED, "under load, corrected by the control": _LOADED}
    looks["fitted level"] = _FITTED
    handles = [Line2D([], [], **look) for look in looks.values()]
    figure.legend(handles, looks, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw_series(axes: Axes, review: Review, series: Series, moves: list[Move]) -> None:
    fit = next((move.fit for move in moves if move.fit), None)
    places = [point.place for point in series.points]
    values = [point.value for point in series.points]
    if fit:
        # Every run as the latest runner would have measured it.
        shift = fit.shifts.get((series.points[-1].runner, False), 0.0)
        values = [
            point.value
            if point.regime == (series.points[-1].runner, False)
            else series.value(h + shift)
            for point, h in zip(series.points, fit.harms, strict=True)
        ]
        axes.plot(places, [series.value(harm + shift) for harm in fit.curve], **_FITTED)
    for loaded, look in ((False, _MEASURED), (True, _LOADED)):
        kept = [index for index, point in enumerate(series.points) if point.loaded == loaded]
        size = 5 if len(places) < 100 else 2
        axes.plot([places[i] for i in kept], [values[i] for i in kept], markersize=size, **look)

    def commit(place: float, _: object) -> str:
        return review.commits[int(place)].hash[:7] if 0 <= place < len(review.commits) else ""

    kind, runners = series.case.kind, len({point.runner for point in series.points})
    title = series.label + (f", from {runners} runners" if runners > 1 else "")
    axes.set_title(printable(title), loc="left", size=11, weight="bold", parse_math=False)
    axes.xaxis.set(
        major_locator=MaxNLocator(10, integer=True), major_formatter=FuncFormatter(commit)
    )
    axes.yaxis.set_major_locator(MaxNLocator(5))
    if kind is not Kind.QUALITY:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: spell(value, kind)))
    margin = max(0.5, len(review.commits) / 100)
    axes.set_xlim(-margin, len(review.commits) - 1 + margin)
    axes.grid(axis="y", color=_GRID)
    axes.set_axisbelow(True)
    axes.tick_params(length=0, labelsize=9, labelcolor=_MUTED)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _label(axes: Axes, review: Review, marks: list[tuple[Change, Move]]) -> None:
    """Each label gets a row of its own above the data, so that none can cover another."""
    low, high = axes.get_ylim()
    row = min(0.2, 0.6 / max(len(marks), 1))
    axes.set_ylim(low, low + (high - low) / (1 - row * len(marks)))
    for number, (change, move) in enumerate(marks):
        color, (first, last) = _COLORS.get(change.state, _MUTED), change.span
        top = 1 - row * number
        if last - first > 1:
            axes.axvspan(first, last, ymax=top, color=color, alpha=0.1, linewidth=0)
        axes.axvline(last, ymax=top, color=color, linewidth=1)
        others = len(change.moves) - 1
        figures = describe(move).removeprefix(move.series.label).strip()
        facts = f"{figures}, {change.state}" + (f", with {others} more" if others else "")
        culprit = textwrap.shorten(printable(review.culprit(change)), 60, placeholder="…")
        to_left = last > 0.55 * len(review.commits)
        axes.annotate(
            f"{culprit}\n{facts}" if len(marks) <= 3 else f"{culprit}: {facts}",
            (last, top),
            (-5 if to_left else 5, -2),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="right" if to_left else "left",
            va="top",
            size=9,
            color=color,
            parse_math=False,
            in_layout=False,
        )
