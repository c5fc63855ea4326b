"""Writes the large workload: 720,000 distinct real sentences, shuffled, as embeddings.

    python scripts/large_workload.py OUT.npy SOURCE...

A SOURCE is a folder, whose WordNet data files, HTML pages and POD files are read, or a gzipped
file with a sentence a line. The texts are written beside OUT.npy.
"""

import gzip
import html
import random
import re
import sys
from pathlib import Path

import numpy as np

import simcore

ROWS = 720_000
PARAGRAPH = re.compile(r'<p>(.*?)</p>|<div class="block">(.*?)</div>', re.DOTALL)


def paragraphs(file):
    if file.name in ("data.adj", "data.adv", "data.noun", "data.verb"):
        glosses = [line.partition("|")[2] for line in file.read_text().splitlines()]
        return [part.strip(' "') for gloss in glosses for part in gloss.split('; "')]
    if file.suffix == ".html":
        found = PARAGRAPH.findall(file.read_text(errors="replace"))
        return [html.unescape(re.sub("<[^>]*>", "", "".join(groups))) for groups in found]
    if file.suffix == ".pod":
        return [
            part for part in file.read_text(errors="replace").split("\n\n") if part[:1].isalpha()
        ]
    return []


def sentences(source):
    if source.is_file():
        return set(gzip.decompress(source.read_bytes()).decode().splitlines())
    prose = {text for file in source.rglob("*") if file.is_file() for text in paragraphs(file)}
    cut = (part for text in prose for part in re.split(r"(?<=[.?!]) ", " ".join(text.split())))
    return {part for part in cut if 3 <= len(part.split()) <= 40 and part.isascii()}


out = Path(sys.argv[1])
texts = sorted(set().union(*(sentences(Path(source)) for source in sys.argv[2:])))
print(f"{len(texts):,} distinct sentences", flush=True)
random.Random(0).shuffle(texts)
texts = texts[:ROWS]
out.with_suffix(".txt").write_text("\n".join(texts) + "\n")
np.save(out, simcore.embed(texts, progress=True))
