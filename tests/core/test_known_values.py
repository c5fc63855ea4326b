import numpy as np
import pytest

import simcore
from simcore.core.keys import unpack
from simcore.core.rows import read_rows
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine.encoding import as_bits
from simcore.engine.lists import Lists
from simcore.engine.planes import pack_bits
from simcore.engine.reducers import TopK
from simcore.engine.scan import Scan
from simcore.strategies import registry

EXACT = [name for name, kind in registry().items() if kind().exact]


def scores_by_every_job(vectors, spec):
    jobs = {
        "matrix": lambda: simcore.matrix(vectors, strategy=spec)[0, 1],
        "top-k": lambda: simcore.top_k(vectors, strategy=spec).scores[0, 0],
        "pairs": lambda: simcore.pairs(vectors, 0.5, strategy=spec).scores[0],
    }
    return np.array([jobs[job]() for job in registry()[spec].jobs])


@pytest.fixture(scope="module")
def foxes():
    return simcore.embed(
        ["The quick brown fox jumps over the lazy dogs", "The quick fox jumped over the dogs"]
    )


@pytest.mark.parametrize("spec", EXACT)
def test_textbook_vectors(spec):
    assert scores_by_every_job([[1, 2, 3], [4, 5, 6]], spec) == pytest.approx(0.974632, abs=1e-6)


@pytest.mark.parametrize("spec", EXACT)
def test_fox_sentences(spec, foxes):
    assert scores_by_every_job(foxes, spec) == pytest.approx(0.87545, abs=1e-5)


def test_hamming_distances_of_four_bit_codes():
    bits = np.array([[digit == "1" for digit in code] for code in ("0111", "1000", "0110")])
    codes = as_bits(Source.of(read_rows(np.ones((3, 1)), Workers())), pack_bits(bits), Workers())
    nearest = TopK.of(Lists.ranked(3, 2))
    Scan(codes, codes, Workers(), rescore=False, self_join=True).reduce(nearest)
    ids, closeness = unpack(nearest.lists.keys)
    assert dict(zip(ids[0], -closeness[0], strict=True)) == {1: 4, 2: 1}
