import numpy as np
import pytest

from simcore.corpus import default_dataset, docstrings, load, loading
from simcore.corpus.embedding import models
from simcore.corpus.records import InputNote
from simcore.corpus.synthetic import synthetic


def test_synthetic_is_seeded_and_grows_by_appending():
    large = synthetic(500, 32)
    assert (large.shape, large.dtype) == ((500, 32), np.float32)
    np.testing.assert_array_equal(synthetic(70, 32), large[:70])
    assert not np.array_equal(synthetic(70, 32, seed=1), large[:70])


@pytest.mark.parametrize("shape", [(0, 4), (1, 1), (5, 3)])
def test_synthetic_in_the_smallest_shapes(shape):
    rows = synthetic(*shape)
    assert rows.shape == shape
    assert np.isfinite(rows).all()


def test_synthetic_is_shaped_like_sentence_embeddings():
    rows = synthetic(3000)
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    spectrum = np.linalg.eigvalsh(np.cov(unit, rowvar=False))[::-1]
    nearest = (unit @ unit.T - 2 * np.eye(3000)).max(axis=1)
    assert 0.2 < np.linalg.norm(unit.mean(axis=0)) < 0.4
    assert 0.6 < spectrum[:64].sum() / spectrum.sum() < 0.85
    assert 0.5 < np.median(nearest) < 0.8
    assert 0.02 < (nearest > 0.9).mean() < 0.25
    assert len(np.unique(rows, axis=0)) < len(rows)


MODULE = '''
"""This module has two sentences, e.g. This one. The second
runs over two lines of the `source`.

>>> print("An example is not a sentence at all.")
"""
NOT_A_DOCSTRING = """A string that is assigned is left out."""
class Thing:
    def method(self):
        """Short.

        Parameters
        ----------
        size : int
            The number of items in the :class:`Thing`.
        """
'''
SENTENCES = [
    "The number of items in the Thing.",
    "The second runs over two lines of the source.",
    "This module has two sentences, e.g. This one.",
]


def test_docstrings_are_cut_into_sentences_and_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMCORE_CACHE", str(tmp_path))
    files = [tmp_path / "good.py", tmp_path / "broken.py"]
    files[0].write_text(MODULE)
    files[1].write_text('"""Never closed')
    monkeypatch.setattr(docstrings, "_sources", lambda: files)
    assert docstrings.sentences() == SENTENCES

    files[0].write_text("")
    assert docstrings.sentences() == SENTENCES
    next((tmp_path / "docstrings").iterdir()).write_text("[damaged")
    assert docstrings.sentences() == []


def test_docstrings_come_from_the_installed_packages():
    folders = {path.parent.name for path in docstrings._sources()}
    assert {"json", *docstrings.PACKAGES} <= folders
    assert not {"pyarrow", "tests"} & folders


def test_a_sample_is_taken_before_embedding_and_skips_empty_texts(tmp_path, monkeypatch):
    embedded = []
    monkeypatch.setattr(
        loading, "embed", lambda texts, **_: embedded.append(texts) or np.ones((len(texts), 2))
    )
    rows = [f"{i},{'' if i % 2 else f'text {i}'}" for i in range(100)]
    (tmp_path / "a.csv").write_text("\n".join(["id,text", *rows]))
    with pytest.warns(InputNote, match="50 of 100 records have no text"):
        small, large = (load(tmp_path / "a.csv", limit=n, id_column="id") for n in (5, 20))
    assert embedded == [small.texts, large.texts]
    assert small.texts == large.texts[:5]
    assert large.texts == [f"text {number}" for number in large.numbers]
    assert large.ids == [str(number) for number in large.numbers]
    assert list(large.numbers) != sorted(large.numbers)


def test_without_the_text_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    assert load(default_dataset(), limit=10).name == "synthetic"
    (tmp_path / "a.txt").write_text("hello")
    with pytest.raises(ImportError, match=r'pip install "\.\[text\]"'):
        load(tmp_path / "a.txt")
