"""Writes the reference workload: 100,000 WordNet definitions, shuffled, as embeddings.

    python scripts/wordnet.py OUT.npy [FOLDER]

FOLDER holds WordNet 3.0's data files; Debian's wordnet-base puts them in /usr/share/wordnet.
The texts are written beside OUT.npy.
"""

import random
import sys
from pathlib import Path

import numpy as np

import simcore

out, folder = Path(sys.argv[1]), Path(sys.argv[2] if len(sys.argv) > 2 else "/usr/share/wordnet")
definitions = [
    line.split("|", 1)[1].split('; "')[0].strip()
    for part in ("adj", "adv", "noun", "verb")
    for line in (folder / f"data.{part}").read_text().splitlines()
    if not line.startswith("  ")
]
random.Random(0).shuffle(definitions)
definitions = definitions[:100_000]
out.with_suffix(".txt").write_text("\n".join(definitions) + "\n")
np.save(out, simcore.embed(definitions, progress=True))
