"""Cosines as LSH codes estimate them, against the true ones and the theory."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from simcore import strategies
from simcore.bench import estimates as estimating
from simcore.corpus.synthetic import synthetic
from simcore.report import plot, selection
from simcore.report.plot import Panel, Plot, Series


def estimates(rows: pd.DataFrame) -> Plot | None:
    rows = selection.succeeded(rows)
    rows = rows[(rows["family"] == "lsh") & (rows["job"] != "query") & rows["nbits"].notna()]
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
    return Plot(
        "Estimated against true cosine", selection.heading(rows), panels, caption, (12, 4.6)
    )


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
