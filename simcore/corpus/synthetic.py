"""Seeded vectors of any size that behave like sentence embeddings.

Gaussian noise would mislead a benchmark: it has no neighbors worth finding, and nothing for
pruning or clustering to use. Here a row is a weighted sum of "word" vectors, most of them from
one topic. That gives what real embeddings have: a common offset, a decaying spectrum, overlapping
clusters of unequal size, paraphrases and a few exact copies. The constants were fitted to real
embeddings with `scripts/compare_synthetic.py`.
"""

import numpy as np
import scipy.fft
import scipy.sparse
from numpy.typing import NDArray

TOPICS = 256
WORDS_PER_TOPIC = 24
WORDS_PER_ROW = 8
ON_TOPIC_RATE = 0.6
TOPIC_PULL = 0.46
OFFSET = 0.36
PARAPHRASE_RATE = 0.1
COPY_RATE = 0.005


def synthetic(n: int, dim: int = 384, seed: int = 0) -> NDArray[np.float32]:
    """`n` rows of `dim` float32 values. A smaller `n` gives the first rows of a larger one."""
    if n < 0 or dim < 1:
        raise ValueError(f"synthetic data needs n >= 0 and dim >= 1, not n={n} and dim={dim}")
    for_words, for_rows = np.random.default_rng(seed).spawn(2)
    return _sentences(n, for_rows) @ _word_vectors(dim, for_words)


def _word_vectors(dim: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """A vector for each word, topic by topic, and last the offset that all rows share."""
    words = rng.standard_normal((TOPICS, WORDS_PER_TOPIC, dim), np.float32)
    words += TOPIC_PULL * rng.standard_normal((TOPICS, 1, dim), np.float32)
    words = np.vstack([words.reshape(-1, dim), rng.standard_normal(dim, np.float32)])

    axis = np.arange(dim) * (384 / dim)
    variance = np.exp(-axis / 100) / (axis + 1.5) ** 0.47
    words *= np.sqrt(variance / variance.sum() / (1 + TOPIC_PULL**2)).astype(np.float32)
    # A cheap rotation: the principal axes of real embeddings are not their coordinates.
    return scipy.fft.dct(words[:, rng.permutation(dim)], norm="ortho")


def _sentences(n: int, rng: np.random.Generator) -> scipy.sparse.csr_array:
    """The weight of each word in each row."""
    # One draw, row after row, is what makes a small data set a prefix of a large one.
    draws = rng.random((n, 3 + 3 * WORDS_PER_ROW), np.float32)
    topic, kind, earlier = draws[:, :3].T
    on_topic, pick, emphasis = np.split(draws[:, 3:], 3, axis=1)

    vocabulary = TOPICS * WORDS_PER_TOPIC
    first_word = (topic**1.5 * TOPICS).astype(np.int32)[:, None] * WORDS_PER_TOPIC
    words = np.where(
        on_topic < ON_TOPIC_RATE,
        first_word + (pick * WORDS_PER_TOPIC).astype(np.int32),
        (pick * vocabulary).astype(np.int32),
    )
    weights = 0.1 + emphasis * emphasis

    source = (earlier * np.arange(n)).astype(np.int64)
    paraphrases = np.flatnonzero(kind < PARAPHRASE_RATE)
    words[paraphrases, 1:] = words[source[paraphrases], 1:]
    weights[paraphrases] = 0.4 * weights[paraphrases] + 0.6 * weights[source[paraphrases]]
    copies = np.flatnonzero(kind > 1 - COPY_RATE)
    words[copies], weights[copies] = words[source[copies]], weights[source[copies]]

    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    words = np.hstack([words, np.full((n, 1), vocabulary, np.int32)])
    weights = np.hstack([weights, np.full((n, 1), OFFSET, np.float32)])
    row_starts = np.arange(n + 1) * words.shape[1]
    return scipy.sparse.csr_array((weights.ravel(), words.ravel(), row_starts), (n, vocabulary + 1))
