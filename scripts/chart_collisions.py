"""Charts how often real pairs share a bucket, beside what the theory of Gaussian planes says.

    python scripts/chart_collisions.py FILE.npy OUT.png

The pairs are those of the first 20,000 rows with their ten nearest rows, and as many at random.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import simcore

rows = np.load(sys.argv[1])[:20_000]
nearest = simcore.top_k(rows).ids
left = np.tile(np.repeat(np.arange(len(rows)), 10), 2)
right = np.r_[nearest.ravel(), np.random.default_rng(0).integers(len(rows), size=nearest.size)]
cosines = np.concatenate(
    [
        simcore.paired(rows[a], rows[b])
        for a, b in zip(*np.reshape([left, right], (2, 20, -1)), strict=True)
    ]
)
bands = np.clip(cosines // 0.05, -1, 19).astype(int)
shown = [band for band in range(20) if np.count_nonzero(bands == band) >= 100]
grid = np.linspace(0, 1, 200)

figure, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
for (bits, tables), marker in zip([(8, 32), (13, 33), (16, 8)], "os^", strict=True):
    spec = f"buckets:nbits={bits},tables={tables},radius=0,planes=gaussian,center=false"
    weights = 1 << np.arange(bits)
    keys = simcore.Index(rows, strategy=spec).codes().reshape(len(rows), tables, bits) @ weights
    met = (keys[left] == keys[right]).any(axis=1)
    (line,) = ax.plot(grid, 1 - (1 - (1 - np.arccos(grid) / np.pi) ** bits) ** tables, linewidth=1)
    points = np.array([(cosines[bands == b].mean(), met[bands == b].mean()) for b in shown])
    ax.plot(*points.T, marker, color=line.get_color(), label=f"{tables} tables of {bits} bits")
ax.set(xlabel="Cosine of the pair", ylabel="Share of pairs that meet in some table")
ax.set_title("Real pairs (points) collide as the theory says (lines)", loc="left")
ax.legend(frameon=False)
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], dpi=130)
