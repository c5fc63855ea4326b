import numpy as np
import pytest

import simcore

A, B = np.random.default_rng(0).normal(size=(2, 700, 100))
COSINES = (A * B).sum(axis=1) / np.linalg.norm(A, axis=1) / np.linalg.norm(B, axis=1)


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1, "f4"), (1e-30, "f4"), (1e30, "f4"), (1e-300, "f8"), (1e300, "f8")]
)
def test_scores_are_the_cosines_at_any_magnitude(scale, dtype):
    scores = simcore.paired((A * scale).astype(dtype), B.tolist())
    assert scores.dtype == np.float32
    np.testing.assert_allclose(scores, COSINES, atol=1e-6)


def test_identical_opposite_zero_and_no_rows():
    assert (simcore.paired(A, A) == 1).all()
    assert simcore.paired([[1, 2], [0, 0]], [[-2, -4], [0, 0]]).tolist() == [-1, 0]
    assert simcore.paired([], []).shape == (0,)


def test_bfloat16_tensors():
    torch = pytest.importorskip("torch")
    a, b = (torch.tensor(x, dtype=torch.bfloat16) for x in (A, B))
    np.testing.assert_allclose(simcore.paired(a, b), COSINES, atol=2e-3)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="must be equal"):
        simcore.paired(A, B[1:])
    with pytest.raises(ValueError, match="row 600 of b holds NaN"):
        simcore.paired(A, np.where(np.arange(700)[:, None] == 600, np.inf, B))
