"""Set the `synthetic` data set beside real embeddings: python scripts/compare_synthetic.py X.npy"""

import sys

import faiss
import numpy as np
import pandas as pd

from simcore.corpus.synthetic import synthetic

SAMPLE = 1000
CELLS = 256


def describe(rows: np.ndarray) -> dict[str, float]:
    """The properties that decide how well pruning, clustering and hashing work."""
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    spectrum = np.linalg.eigvalsh(np.cov(unit[:10_000], rowvar=False))[::-1]
    share = np.cumsum(spectrum) / spectrum.sum()

    sample = np.random.default_rng(0).choice(len(unit), SAMPLE, replace=False)
    scores = unit[sample] @ unit.T
    scores[np.arange(SAMPLE), sample] = -1
    nearest = np.argpartition(scores, -10, axis=1)[:, -10:]
    best = np.take_along_axis(scores, nearest, axis=1)

    cells = faiss.Kmeans(unit.shape[1], CELLS, niter=8, spherical=True, max_points_per_centroid=64)
    cells.train(unit)
    home = (unit[nearest] @ cells.centroids.T).argmax(axis=2)
    visit_rank = np.argsort(np.argsort(-unit[sample] @ cells.centroids.T, axis=1), axis=1)
    found_at = np.take_along_axis(visit_rank, home, axis=1)

    return {
        "norm of the mean unit row": np.linalg.norm(unit.mean(axis=0)),
        **{f"variance in the first {axes} axes": share[axes - 1] for axes in (8, 32, 64, 128)},
        "nearest neighbor's cosine, median": np.median(best.max(axis=1)),
        **{
            f"10th neighbor's cosine, percentile {q}": np.percentile(best.min(axis=1), q)
            for q in (10, 50, 90)
        },
        **{f"neighbors a row at {t} or more": (scores >= t).sum() / SAMPLE for t in (0.7, 0.9)},
        **{f"recall, {p} of {CELLS} k-means cells": (found_at < p).mean() for p in (1, 8, 16)},
    }


if __name__ == "__main__":
    real = np.load(sys.argv[1])
    table = pd.DataFrame({"real": describe(real), "synthetic": describe(synthetic(*real.shape))})
    print(table.to_markdown(floatfmt=".3f"))
