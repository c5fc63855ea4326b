"""What the number of bits does: to recall, time and size, to buckets, and to estimated cosines."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import bdtr

from simcore import strategies
from simcore.bench import estimates as estimating
from simcore.bench.table import duration
from simcore.corpus.synthetic import synthetic
from simcore.report import plot, selection
from simcore.report.plot import Panel, Plot, Series

_MOST_LINES = 8


def bits(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    hashed = _with_bits(rows)
    if hashed["nbits"].nunique() < 2:
        return None
    panels = [
        _panel(hashed, "recall", "Recall"),
        _panel(hashed, "max_error", "Largest error") if hashed["recall"].isna().all() else None,
        _panel(hashed, "seconds", "Time", duration, _exact_rules(rows, hashed)),
        _panel(hashed, "index_bytes", "Index size", lambda size: f"{plot.short(size)}B"),
    ]
    caption = "Too few bits cannot tell rows apart, and too many cost more than exact search."
    return _figure("The number of bits", hashed, panels, caption)


def buckets(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    rows = _with_bits(rows.dropna(subset="buckets_used"))
    panels = [
        _panel(rows, "buckets_used", "Buckets used", plot.short),
        _panel(rows, "bucket_mean", "Rows in the mean bucket", plot.short),
        _panel(rows, "bucket_largest", "Rows in the largest bucket", plot.short),
    ]
    caption = "A bucket holds the rows that share a code."
    return _figure("Bucket occupancy", rows, panels, caption)


def estimates(rows: pd.DataFrame) -> Plot | None:
    rows = selection.succeeded(rows)
    rows = rows[(rows["family"] == "lsh") & rows["nbits"].notna()]
    # asv stores single numbers only, but its default data can be made again.
    again = (rows["source"] == "asv") & (rows["dataset"] == "synthetic") & (rows["dim"] > 0)
    rows = rows[rows["estimates"].notna() | again]
    if rows.empty:
        return None
    # For each number of bits, the largest size and the spec nearest the defaults.
    rows = rows.assign(length=rows["label"].str.len())
    rows = rows.sort_values(["nbits", "n", "length"], ascending=[True, False, True])
    rows = rows.drop_duplicates("nbits")
    rows = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, 3).round().astype(int))]

    clouds = [_cloud(rows.iloc[[place]]) for place in range(len(rows))]
    lowest = min(0.0, *(cloud.x.min() for cloud in clouds))
    true = np.linspace(lowest, 1, 120)
    x = plot.linear_axis("True cosine", lowest, 1)
    y = plot.linear_axis("Estimated cosine", min(0.0, plot.extent(clouds, "y").min()), 1)
    panels = [
        Panel(x, y, [_theory(true, int(nbits)), cloud], f"{nbits:.0f} bits")
        for nbits, cloud in zip(rows["nbits"], clouds, strict=True)
    ]
    curve = Series("theory", true, _agreement(true), plot.INK, label="none")
    last = clouds[-1]
    dots = Series(last.name, last.x, _agreement(last.y), last.color, "circle", None, faint=True)
    share = plot.linear_axis("Share of bits that agree", min(0.4, dots.y.min()), 1)
    panels.append(Panel(x, share, [curve, dots], f"1 − θ/π, and {panels[-1].title}"))
    caption = (
        "Two rows at an angle θ agree on a bit with probability 1 − θ/π. The band holds 95% of "
        "estimates when the planes are independent. Rows are not centered here."
    )
    if rows["estimates"].isna().any():
        caption += " asv stores no pairs, so these were computed when the chart was drawn."
    subtitle = f"lsh on {selection.printable(rows['dataset'].iloc[0])}"
    return Plot("Estimated against true cosine", subtitle, panels, caption, (12, 4.6))


def _agreement(cosine: np.ndarray) -> np.ndarray:
    return 1 - np.arccos(np.clip(cosine, -1, 1)) / np.pi


def _theory(true: np.ndarray, nbits: int) -> Series:
    """The bits that differ are binomial, and the estimate is cos(π · their share)."""
    cumulative = bdtr(np.arange(nbits + 1), nbits, 1 - _agreement(true)[:, None])
    low, high = (np.cos(np.pi * (cumulative < p).sum(axis=1) / nbits) for p in (0.975, 0.025))
    return Series("theory", true, true, plot.INK, y_range=(low, high), fill=True)


def _cloud(one: pd.DataFrame) -> Series:
    row = one.iloc[0]
    pairs = row["estimates"]
    if not isinstance(pairs, list):
        pairs = estimating.sample(strategies.parse(row["strategy"]), synthetic(1000, row["dim"]))
    true, estimated = np.array(pairs).T
    texts = [f"{row['strategy']}\ntrue {a:.3f}, estimated {b:.3f}" for a, b in pairs]
    color = plot.style(one)["color"]
    return Series("a pair of rows", true, estimated, color, "circle", None, faint=True, hover=texts)


def _with_bits(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that have nbits, each with the name of its `line`: the spec apart from its bits."""
    rows = rows.dropna(subset="nbits")
    names = [re.sub(r"nbits=\d+,?", "", label).rstrip(":,") for label in rows["label"]]
    rows = rows.assign(line=pd.Series(names, rows.index, dtype="str"))
    if rows["n"].nunique() > 1 and rows.groupby(["line", "n"]).ngroups <= _MOST_LINES:
        return rows.assign(line=rows["line"] + rows["n"].map(", n = {:,}".format))
    return selection.main_size(rows)


def _panel(
    rows: pd.DataFrame,
    column: str,
    title: str,
    spell: Callable[[float], str] | None = None,
    rules: list[Series] | None = None,
) -> Panel | None:
    """`column` against nbits: on a log axis if `spell` is given, and else from 0 to 1."""
    series = []
    seen: Counter[str] = Counter()
    for name, part in rows.groupby("line", sort=False):
        family = part["family"].iloc[0]
        if part[column].notna().any():
            series.append(plot.line(name, part, "nbits", column, seen[family]))
        seen[family] += 1
    if not series:
        return None
    x = plot.measured_axis("nbits", plot.extent(series, "x"), "{:.0f}".format)
    series += rules or []
    values = plot.extent(series, "y")
    y = plot.log_axis("", values, spell) if spell else plot.linear_axis("", 0, max(1, values.max()))
    return Panel(x, y, series, title)


def _exact_rules(rows: pd.DataFrame, hashed: pd.DataFrame) -> list[Series]:
    exact = rows[rows["proven"] & (rows["n"] == hashed["n"].max())]
    ends = hashed["nbits"].agg(["min", "max"]).to_numpy()
    return [
        Series(
            f"fastest exact: {row.label}, n = {row.n:,}",
            ends,
            np.full(2, row.seconds),
            plot.MUTED,
            dash="dot",
        )
        for row in exact.nsmallest(1, "seconds").itertuples()
    ]


def _figure(
    title: str, rows: pd.DataFrame, panels: list[Panel | None], caption: str
) -> Plot | None:
    drawn = [panel for panel in panels if panel]
    return Plot(title, selection.heading(rows), drawn, caption, (12, 4.8)) if drawn else None
