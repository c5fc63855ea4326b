"""From texts to their matrix of cosines, with the real model. Where encoding sits decides."""

import functools
import itertools
import random

import numpy as np

import simcore
from simcore.corpus.records import DEFAULT_MODEL

from . import extras
from .metrics import TIME
from .profiles import PROFILE
from .suite import Suite

# Made here, so that the workload does not change with the packages that are installed.
PHRASES = (
    ("The fox", "A tired engineer", "My neighbor", "The committee", "Nobody in the village"),
    ("found", "asked about", "could not afford", "painted", "wrote a long letter about"),
    ("the old bridge", "a new credit card", "two lazy dogs", "the train to the coast", "dinner"),
    ("today.", "after the storm.", "by mistake.", "at dawn.", "for the third time this year."),
    ("", "It was late.", "That took a while."),
)
SENTENCES = [" ".join(parts).strip() for parts in itertools.product(*PHRASES)]
random.Random(0).shuffle(SENTENCES)


def _encode(texts):
    return simcore.embed(texts, cache=False)


def _in_double_loop(texts):
    scores = np.empty((len(texts), len(texts)), np.float32)
    for i, j in itertools.product(range(len(texts)), repeat=2):
        scores[i, j] = _cosine_of_texts(texts[i], texts[j])
    return scores


def _in_half_loop(texts):
    scores = np.eye(len(texts), dtype=np.float32)
    for i, j in itertools.combinations(range(len(texts)), 2):
        scores[i, j] = scores[j, i] = _cosine_of_texts(texts[i], texts[j])
    return scores


def _cosine_of_texts(left, right):
    return simcore.matrix(_encode([left]), queries=_encode([right]), strategy="loops")[0, 0]


def _once_each(texts):
    return simcore.matrix(np.vstack([_encode([text]) for text in texts]), strategy="half")


def _in_batches(texts):
    return simcore.matrix(_encode(texts))


# Name: (how, the sizes it can bear).
RUNGS = {
    "encode-in-double-loop": (_in_double_loop, "text loops"),
    "encode-in-half-loop": (_in_half_loop, "text loops"),
    "encode-once-each": (_once_each, "text"),
    "encode-in-batches": (_in_batches, "text"),
}
CASES = {name: PROFILE.sizes.get(tier) for name, (_, tier) in RUNGS.items()}


class _Sentences:
    feasible = sorted

    def columns(self):
        return {"dataset": "sentences", "job": "text"}

    def fingerprint(self):
        return DEFAULT_MODEL, SENTENCES


class _Rung:
    def __init__(self, name, n):
        self.run = functools.partial(RUNGS[name][0], SENTENCES[:n])
        self.warm_up = functools.cache(lambda: _encode(SENTENCES[:2]))


class Ladder(Suite):
    """Encoding n² times, half as often, once for each text, and in batches."""

    workload = _Sentences()
    metrics = (TIME,)
    cases = CASES
    # Each round loads the model again.
    rounds = 1
    repeat = (3, 10, 0.5)
    full_spec = staticmethod(str)

    @staticmethod
    @functools.cache
    def trial(workload, name, n):
        extras.require("sentence_transformers", "text")
        return _Rung(name, n)
