"""Time `simcore.embed` with a cold cache beside `SentenceTransformer.encode` at its defaults.

python scripts/measure_embedding.py TEXTS.txt MODEL [COUNT] [ROUNDS]
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from sentence_transformers import SentenceTransformer

import simcore


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def cosines(vectors: np.ndarray) -> np.ndarray:
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit @ unit.T


def main(path: str, name: str, count: str = "3000", rounds: str = "3") -> None:
    texts = list(dict.fromkeys(Path(path).read_text("utf-8").splitlines()))[: int(count)]
    peer = SentenceTransformer(name)
    # Loading the model is left out on both sides.
    peer.encode(texts[:200])
    simcore.embed(texts[:200], name, cache=False)

    theirs, ours, warm = [], [], []
    for _ in range(int(rounds)):
        seconds, expected = timed(lambda: peer.encode(texts))
        theirs.append(seconds)
        with tempfile.TemporaryDirectory() as os.environ["SIMCORE_CACHE"]:
            seconds, found = timed(lambda: simcore.embed(texts, name))
            ours.append(seconds)
            warm.append(timed(lambda: simcore.embed(texts, name))[0])

    # `encode` cuts a long text short where simcore reads all of it, so those differ by design.
    whole = np.array(
        [len(ids) <= peer.max_seq_length for ids in peer.tokenizer(texts)["input_ids"]]
    )
    error = np.abs(cosines(expected[whole]) - cosines(found[whole])).max()
    rates = [f"{len(texts) / median(seconds):,.0f}/s" for seconds in (theirs, ours, warm)]
    ratios = ", ".join(f"{a / b:.2f}" for a, b in zip(theirs, ours, strict=True))
    print(f"{name}, {len(texts):,} texts: encode {rates[0]}, embed {rates[1]}, cached {rates[2]}")
    print(f"ratios {ratios}; largest cosine difference {error:.1e}; {(~whole).sum()} long texts")


if __name__ == "__main__":
    main(*sys.argv[1:])
