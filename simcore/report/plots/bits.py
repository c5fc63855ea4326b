"""What the number of bits does to recall, time, the index and its buckets."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from simcore.bench.table import duration
from simcore.report import plot, selection
from simcore.report.plot import Panel, Plot, Series

_MOST_LINES = 5
_TEXTBOOK = {"planes=uniform", "center=false", "rerank=0"}
# From light to dark as the corpus grows.
_SIZE_COLORS = ("#E69F00", "#D55E00", "#AA3377", "#332288", "#000000")


def bits(rows: pd.DataFrame) -> Plot | None:
    rows = selection.modes(selection.main_setting(selection.succeeded(rows)))[-1]
    swept, caption = _swept(rows)
    if swept.empty:
        return None
    rules = [
        _rule(f"exact: {row.label}", swept, row.seconds)
        for row in rows[rows["proven"]].nsmallest(1, "seconds").itertuples()
    ]
    lines = _by_spec(swept)
    unmarked = swept["recall"].isna().all()
    panels = [
        _panel(lines, "recall", "How many true neighbors are found?"),
        _panel(lines, "max_error", "How far off is a cosine, at most?") if unmarked else None,
        _panel(lines, "seconds", "How long does it take?", duration, rules),
        _panel(lines, "index_bytes", "How large is the index?", plot.size_in_bytes),
    ]
    if rules:
        caption += " The dotted line is the fastest exact search of the same rows."
    else:
        caption += " No exact search was measured at this size."
    return _figure("The number of bits", swept, panels, caption)


def bits_by_size(rows: pd.DataFrame) -> Plot | None:
    """One spec's sweep at each size, with its speed as a multiple of exact search at that size."""
    rows = selection.modes(selection.main_setting(selection.succeeded(rows)))[-1]
    exact = rows[rows["proven"]].groupby("n")["seconds"].min()
    rows = _with_lines(rows.dropna(subset="recall"))
    rows = rows[rows.groupby(["line", "n"])["nbits"].transform("nunique") > 1]
    if rows.empty:
        return None
    sizes = rows.groupby("line", sort=False)["n"].nunique()
    name = min(sizes.index, key=lambda line: (-sizes[line], line != "lsh"))
    if sizes[name] < 2:
        return None
    rows = rows[rows["line"] == name]
    rows = rows.assign(gain=rows["n"].map(exact) / rows["seconds"])
    parts = [part for _, part in rows.groupby("n")]
    kept = np.unique(np.linspace(0, len(parts) - 1, _MOST_LINES).round().astype(int))
    colors = np.linspace(0, len(_SIZE_COLORS) - 1, len(kept)).round().astype(int)
    lines = [
        (
            f"{parts[place]['n'].iloc[0]:,} rows",
            parts[place],
            plot.numbered(index) | {"color": _SIZE_COLORS[color]},
        )
        for index, (place, color) in enumerate(zip(kept, colors, strict=True))
    ]
    level = [_rule("as fast as exact", rows, 1)]
    panels = [
        _panel(lines, "recall", "How many true neighbors are found?"),
        _panel(lines, "gain", "Is it faster than exact search?", "{:g}×".format, level),
    ]
    caption = (
        "Speed is a multiple of the fastest exact search of the same rows: above the dotted line, "
        "hashing wins. A size at which no exact search was measured has no line there."
    )
    if len(kept) < len(parts):
        caption += f" {len(kept)} of {len(parts)} sizes are shown."
    return _figure(f"The number of bits and the corpus size: {name}", rows, panels, caption)


def buckets(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows)).dropna(subset="buckets_used")
    swept, caption = _swept(rows)
    if swept.empty:
        swept, caption = _with_lines(rows), ""
    lines = _by_spec(swept)[:_MOST_LINES]
    panels = [
        _panel(lines, "buckets_used", "How many buckets are used?", plot.short),
        _panel(lines, "bucket_mean", "How many rows has the mean bucket?", plot.short),
        _panel(lines, "bucket_largest", "How many has the largest?", plot.short),
    ]
    caption = f"A bucket holds the rows that share a code.{caption}"
    return _figure("Bucket occupancy", swept, panels, caption)


def fewest_bits(rows: pd.DataFrame, levels: tuple[float, ...]) -> pd.DataFrame:
    """For each line of the chart and each `level` that it reaches, its first row to do so."""
    swept, _ = _swept(selection.main_setting(selection.succeeded(rows)))
    swept = swept.sort_values("nbits", kind="stable")
    return pd.concat(
        swept[swept["quality"] >= level].drop_duplicates("line").assign(level=level)
        for level in sorted(levels)
    )


def _with_lines(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that have nbits, each with the name of its `line`: the spec apart from its bits."""
    rows = rows.dropna(subset="nbits")
    return rows.assign(line=pd.Series(map(_line, rows["label"]), rows.index, dtype="str"))


def _line(label: str) -> str:
    family, _, rest = label.partition(":")
    settings = [each for each in rest.split(",") if each and not re.fullmatch(r"nbits=\d+", each)]
    if _TEXTBOOK.issubset(settings):
        family, settings = f"textbook {family}", [s for s in settings if s not in _TEXTBOOK]
    return f"{family}:{','.join(settings)}".rstrip(":")


def _swept(rows: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows of the longest few sweeps of nbits, and what a caption must say of that choice."""
    rows = _with_lines(rows)
    lengths = rows.groupby("line", sort=False)["nbits"].nunique()
    kept = lengths[lengths > 1].nlargest(_MOST_LINES).index
    caption = ""
    if any(line.startswith("textbook") for line in kept):
        caption += " Textbook means uniform planes, no centering and no rescoring."
    if others := len(lengths) - len(kept):
        caption += (
            f" In the table only: {selection.counted(others, 'spec')} with fewer values of nbits."
        )
    return rows[rows["line"].isin(kept)], caption


_Line = tuple[str, pd.DataFrame, dict]


def _by_spec(rows: pd.DataFrame) -> list[_Line]:
    lines = []
    seen: Counter[str] = Counter()
    for name, part in sorted(rows.groupby("line"), key=lambda line: len(line[0])):
        family = part["family"].iloc[0]
        look = plot.style(part, seen[family])
        if seen[family]:
            look["color"] = plot.COLORS[1 + (seen.total() - len(+seen)) % (len(plot.COLORS) - 1)]
        seen[family] += 1
        lines.append((name.replace(":", ":\n") if len(name) > 22 else name, part, look))
    return lines


def _panel(
    lines: list[_Line],
    column: str,
    title: str,
    spell: Callable[[float], str] | None = None,
    rules: list[Series] | None = None,
) -> Panel | None:
    """`column` against nbits: on a log axis if `spell` is given, and else from 0 to 1."""
    series = [
        plot.line(name, part, "nbits", column, label="near", **look)
        for name, part, look in lines
        if part[column].notna().any()
    ]
    if not series:
        return None
    x = plot.measured_axis("Bits in a code (nbits)", plot.extent(series, "x"), "{:.0f}".format)
    series += rules or []
    values = plot.extent(series, "y")
    if spell:
        y = plot.log_axis("", values, spell)
    else:
        y = plot.linear_axis("Recall" if column == "recall" else "", 0, max(1, values.max()))
    return Panel(x, y, series, title, shared_hover=True)


def _rule(name: str, rows: pd.DataFrame, height: float) -> Series:
    ends = rows["nbits"].agg(["min", "max"]).to_numpy()
    return Series(name, ends, np.full(2, height), plot.MUTED, dash="dot", label="near")


def _figure(
    title: str, rows: pd.DataFrame, panels: list[Panel | None], caption: str
) -> Plot | None:
    drawn = [panel for panel in panels if panel]
    if not drawn:
        return None
    caption = f"{caption.strip()} {selection.machine(rows)}"
    return Plot(title, selection.heading(rows), drawn, caption, (5.5 + 2.5 * len(drawn), 5.4))
