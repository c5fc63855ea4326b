"""Cutting texts into windows that a model reads whole, and averaging the windows' vectors."""

import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Words differ in length, so pieces are cut somewhat short in order that most fit at once.
FILL = 0.85
# Tokenizing takes some hundred bytes a character, so a book is cut up before it is counted.
LONGEST_COUNTED = 100_000

_SPACE = re.compile(r"\s")


class Window(NamedTuple):
    owner: int
    text: str
    tokens: int


def cut(texts: list[str], count: Callable[[list[str]], list[int]], room: float) -> list[Window]:
    """Windows of at most `room` tokens that together hold all of each text."""
    pending = [
        (owner, piece)
        for owner, text in enumerate(texts)
        for piece in _split(text, math.ceil(len(text) / LONGEST_COUNTED) if room < math.inf else 1)
    ]
    windows = []
    while pending:
        counted = zip(pending, count([text for _, text in pending]), strict=True)
        pending = []
        for (owner, text), tokens in counted:
            if tokens <= room or len(text) == 1:
                windows.append(Window(owner, text, tokens))
            else:
                pieces = _split(text, math.ceil(tokens / (room * FILL)))
                pending += [(owner, piece) for piece in pieces]
    return windows


def _split(text: str, pieces: int) -> list[str]:
    """Pieces of about equal length, cut at a space where there is one near."""
    if pieces < 2:
        return [text]
    step = max(1, len(text) // pieces)
    cuts = [0]
    for target in range(step, len(text) - step + 1, step):
        space = _SPACE.search(text, target, target + step // 4)
        cuts.append(space.start() if space else target)
    return [piece for a, b in pairwise([*cuts, len(text)]) if (piece := text[a:b].strip())]


def average(windows: list[Window], vectors: NDArray[np.float32], texts: int) -> NDArray[np.float32]:
    """Each text's mean window, weighted by tokens, and as long as its windows are on average."""
    owners = np.array([window.owner for window in windows])
    weights = np.array([max(window.tokens, 1) for window in windows], np.float64)
    weights /= np.bincount(owners, weights)[owners]
    means = np.zeros((texts, vectors.shape[1]), np.float32)
    if len(windows) == texts:
        means[owners] = vectors
        return means
    np.add.at(means, owners, vectors * weights[:, None].astype(np.float32))
    # A mean is shorter than its parts, and a model that gives unit vectors should go on doing so.
    lengths = np.bincount(owners, weights * np.linalg.norm(vectors, axis=1))
    stretch = lengths / np.maximum(np.linalg.norm(means, axis=1), np.finfo(np.float32).tiny)
    return (means * stretch[:, None]).astype(np.float32)
