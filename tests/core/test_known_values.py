import numpy as np
import pytest

import simcore
from simcore.core.rows import read_rows
from simcore.core.threads import Workers
from simcore.strategies import registry
from simcore.strategies.engine.encoding import as_bits
from simcore.strategies.engine.scanning import Scan
from simcore.strategies.engine.visiting import best_met
from simcore.strategies.keys import unpack
from simcore.strategies.planes import pack_bits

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
    codes = as_bits(read_rows(np.ones((3, 1)), Workers()), pack_bits(bits))
    scan = Scan(codes, codes, Workers(), rescore=False)
    ids, closeness = unpack(best_met(scan, [scan.everything()], 2).keys)
    assert dict(zip(ids[0], -closeness[0], strict=True)) == {1: 4, 2: 1}
