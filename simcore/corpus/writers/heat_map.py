"""A small matrix as a picture."""

import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from simcore.corpus.loading import Corpus
from simcore.corpus.writers.destination import Destination

MAX_ROWS = 2000
MAX_LABELED_ROWS, MAX_ANNOTATED_ROWS = 50, 16
LABEL_WIDTH = 40


def draw_heat_map(to: Destination, scores: NDArray, rows: Corpus, columns: Corpus) -> None:
    side = float(np.clip(0.2 * max(scores.shape) + 4, 8, 13))
    figure = Figure((side + 1, side), layout="compressed")
    axes = figure.subplots()
    is_strip = max(scores.shape) > 4 * min(scores.shape)
    image = axes.imshow(
        scores, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto" if is_strip else "equal"
    )
    figure.colorbar(image, label="cosine similarity", shrink=0.7)

    # A user's text is shown as it is, not parsed as mathematics.
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    for axis, corpus, style in ((axes.yaxis, rows, {}), (axes.xaxis, columns, slanted)):
        axis.set_label_text(f"row of {corpus.name}", parse_math=False)
        if len(corpus.vectors) <= MAX_LABELED_ROWS:
            names = corpus.ids or corpus.texts or range(len(corpus.vectors))
            labels = [_shorten(str(name)) for name in names]
            axis.set_ticks(range(len(labels)), labels, parse_math=False, fontsize=9, **style)
    if max(scores.shape) <= MAX_ANNOTATED_ROWS:
        for (row, column), score in np.ndenumerate(scores):
            color = "white" if abs(score) > 0.6 else "black"
            axes.text(column, row, f"{score:.2f}", ha="center", va="center", color=color, size=8)

    with to.open() as file, warnings.catch_warnings():
        # One warning for each character that the font lacks would bury every other message.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=to.format, dpi=150, bbox_inches="tight")


def _shorten(text: str) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:200]).split())
    return line if len(line) <= LABEL_WIDTH else line[: LABEL_WIDTH - 1] + "…"
