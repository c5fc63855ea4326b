"""A text that the model cannot read matches only its copies."""

import numpy as np
import pytest

import simcore
from simcore.corpus.records import InputNote

pytestmark = pytest.mark.filterwarnings("error::simcore.corpus.records.InputNote")

ENGLISH = ["a cat", "two dogs", "the bank", "my card", "a bus", "no rain", "we go", "it is"]
LOOKALIKES = {
    "chinese": ("烤箱预热", "股票跌幅"),
    "thai": ("สวัสดีครับ", "ขอบคุณมาก"),
    "emoji": ("😀🎉", "🚗🚕"),
    "spelled out": ("д а д а", "а д а д"),
    "under an english word": ("re 烤箱预热", "re 股票跌幅"),
    "a word lost with its emoji": ("so good😀", "so awful😡"),
    "no tokens": ("\u200b", "\x00\x01"),
    "unknown ascii": ("{}", "<>"),
    "overlong words": ("acgt" * 30, "ttga" * 30),
    "long": ("烤箱 " * 3000, "股票 " * 3000),
}


@pytest.fixture(scope="module")
def wide_model(save_model):
    return save_model(hidden_size=256)


@pytest.mark.parametrize(("one", "other"), LOOKALIKES.values(), ids=LOOKALIKES)
def test_unreadable_texts_match_only_their_copies(wide_model, computed, one, other):
    texts = [one, other, one, *ENGLISH]
    with pytest.warns(InputNote, match="cannot read 3 of 11 texts"):
        vectors = simcore.embed(texts, wide_model)
    found = simcore.pairs(vectors, 0.3)
    assert [(a, b) for a, b in zip(found.left, found.right, strict=True) if a < 3] == [(0, 2)]
    assert sorted(computed) == sorted(ENGLISH)
    with pytest.warns(InputNote, match="cannot read 3 of 11 texts"):
        np.testing.assert_array_equal(simcore.embed(texts, wide_model), vectors)


def test_english_with_a_few_other_characters_is_the_models_to_read(model):
    from sentence_transformers import SentenceTransformer

    texts = ["thanks 😀", "a café", "€ ?", "tokyo 東京 is a large city", "a “quote”"]
    expected = SentenceTransformer(model).encode(texts)
    np.testing.assert_allclose(simcore.embed(texts, model), expected, atol=2e-5)


def test_a_script_is_read_by_a_vocabulary_that_has_words_in_it(save_model, computed):
    words = ["кот", "пес", "дом", "лес", "мир", "сон", "рот", "нос", "год"]
    simcore.embed(["кот дом", "пес лес"], save_model(more_tokens=words))
    assert len(computed) == 2


def test_much_unreadable_text_is_refused_before_any_is_embedded(model, computed):
    texts = ["烤箱", "股票", "快递", *ENGLISH[:5]]
    for _ in range(2):
        with pytest.raises(ValueError, match=r"over a third.*multilingual"):
            simcore.embed(texts, model)
    assert not computed
    with pytest.warns(InputNote, match="3 of 8"):
        assert simcore.matrix(simcore.embed(texts, model, unreadable="isolate"))[0, 1] < 0.9
    assert simcore.matrix(simcore.embed(texts, model, unreadable="embed"))[0, 1] > 0.9999
    with pytest.raises(ValueError, match="unreadable must be"):
        simcore.embed(texts, model, unreadable="skip")


def test_an_old_cache_serves_its_sound_vectors_only(model, cache_as_released, computed):
    ones = np.ones(32)
    old = {
        "烤箱": ones,
        "股票": ones,
        "not a number": ones * np.nan,
        **dict.fromkeys(ENGLISH, ones),
    }
    cache_as_released(model, old)
    with pytest.warns(InputNote, match="2 of 11"):
        vectors = simcore.embed(list(old), model)
    assert simcore.matrix(vectors)[0, 1] < 0.9
    assert computed == ["not a number"]
    assert (vectors[3:] == 1).all()
