"""Time `simcore.dedupe`, and check it against a plain greedy loop.

python scripts/measure_dedupe.py VECTORS.npy [--check] [--semhash TEXTS.txt]

semhash is not among simcore's dependencies: pip install it first.
"""

import argparse
import time
from pathlib import Path
from statistics import median

import numpy as np

import simcore

THRESHOLD = 0.9


def timed(call, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return median(seconds), result


def greedy(x: np.ndarray) -> np.ndarray:
    """The kept rows, by numpy alone in float64."""
    unit = x / np.linalg.norm(x.astype(np.float64), axis=1, keepdims=True)
    is_kept = np.ones(len(x), bool)
    for start in range(0, len(x), 1000):
        for row, scores in enumerate(unit[start : start + 1000] @ unit[: start + 1000].T, start):
            is_kept[row] = not (is_kept[:row] & (scores[:row] >= THRESHOLD)).any()
    return np.flatnonzero(is_kept)


def semhash_kept(x: np.ndarray, texts: list[str]) -> list[int]:
    from semhash import SemHash

    records = [{"text": text, "row": str(row)} for row, text in enumerate(texts)]
    index = SemHash.from_embeddings(x, records, model=None, columns=["text"])
    return sorted(int(record["row"]) for record in index.self_deduplicate(THRESHOLD).selected)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("vectors")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--semhash", type=Path)
    arguments = parser.parse_args()
    x = np.load(arguments.vectors)

    simcore.dedupe(x, THRESHOLD)
    seconds, found = timed(lambda: simcore.dedupe(x, THRESHOLD), 5)
    print(f"simcore: {seconds:.3f} s, {len(found.removed):,} of {len(x):,} removed")
    if arguments.check:
        print(f"{len(np.setxor1d(found.keep, greedy(x)))} rows differ from the greedy loop")
    if arguments.semhash:
        texts = arguments.semhash.read_text("utf-8").splitlines()
        semhash_kept(x[:2000], texts[:2000])
        theirs, kept = timed(lambda: semhash_kept(x, texts), 1)
        left = len(simcore.pairs(x[kept], THRESHOLD))
        print(f"semhash: {theirs:.1f} s, {len(x) - len(kept):,} removed, {left:,} pairs left")
        print(f"ratio {theirs / seconds:.0f}")


if __name__ == "__main__":
    main()
