"""A sentence-transformers model, fed so that it wastes no work."""

import copy
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerBase

from simcore.corpus.embedding import onednn
from simcore.corpus.embedding.loader import PROBES, load_model
from simcore.corpus.embedding.readability import Vocabulary
from simcore.corpus.embedding.settings import Precision, Settings, Traits
from simcore.corpus.embedding.windows import Window, average, cut
from simcore.workers import default_threads

# On a CPU a batch should fit in the core's cache; a GPU needs far more to be busy.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 16384
# More batches at once than this would wait for the interpreter's lock.
MAX_BATCHES_AT_ONCE = 8
# As a share of the length of a vector: a cosine of 0.98 with its float32 self.
MAX_INT8_ERROR = 0.2


@lru_cache(maxsize=1)
def load_encoder(
    name: str, revision: str | None, device: str | None, precision: Precision
) -> "Encoder":
    return Encoder(load_model(name, revision, device), precision)


class Encoder:
    def __init__(self, model: SentenceTransformer, precision: Precision = "float32") -> None:
        self._model = model.float() if precision == "int8" else model
        self._lock = threading.Lock()
        expected = self._run(Settings(), PROBES)
        self.traits = _traits(model, width=expected.shape[1])
        if precision == "int8":
            self._quantize(expected)
        self.is_fast = onednn.suits(model) and (
            precision == "int8" or self._try_speeding_up(expected)
        )

        tokenizer = getattr(model, "tokenizer", None)
        # A copy, because counting without truncation would change the settings of the model's own.
        is_transformer = isinstance(tokenizer, PreTrainedTokenizerBase)
        self._tokenizer = copy.deepcopy(tokenizer) if is_transformer else None

    def _try_speeding_up(self, expected: NDArray[np.float32]) -> bool:
        # The operators are private to torch, so they are trusted only if they give its answer.
        with suppress(AttributeError, RuntimeError, TypeError):
            onednn.speed_up(self._model)
            error = np.abs(self._run(Settings(), PROBES) - expected).max()
            if error <= 2e-5 * np.abs(expected).max():
                return True
        onednn.restore(self._model)
        return False

    def _quantize(self, expected: NDArray[np.float32]) -> None:
        from simcore.corpus.embedding import attention, int8

        with suppress(AttributeError, RuntimeError, TypeError):
            int8.quantize(self._model)
            attention.speed_up(self._model)
            error = np.linalg.norm(self._run(Settings(), PROBES) - expected)
            # NaN is the model's own fault, and is reported as such later.
            if not error > MAX_INT8_ERROR * np.linalg.norm(expected):
                return
        raise ValueError("this model does not run well in int8 on this machine; use float32")

    def can_read(self, texts: list[str]) -> list[bool]:
        with self._lock:
            return self._vocabulary.can_read(texts) if self._vocabulary else [True] * len(texts)

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        tokenizer = getattr(self._model, "tokenizer", None)
        backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
        if not isinstance(backend, Tokenizer):
            return None
        unknown = getattr(tokenizer, "unk_token", None) or getattr(backend.model, "unk_token", None)
        return Vocabulary(copy.deepcopy(backend), unknown)

    def encode(
        self, texts: list[str], settings: Settings, threads: int | None, advance: Callable[[], None]
    ) -> NDArray[np.float32]:
        threads = threads or min(torch.get_num_threads(), default_threads())
        with self._lock, self._pool(threads) as pool:
            room = self._room(settings.prompt)
            windows = cut(texts, self._count, math.inf if settings.truncate else room)
            windows.sort(key=lambda window: -window.tokens)
            batches = list(self._batches(windows, room))
            pieces = ([window.text for window in batch] for batch in batches)
            encoded = pool.map(partial(self._run, settings), pieces)
            windows_left = Counter(window.owner for window in windows)
            vectors = []
            for batch, found in zip(batches, encoded, strict=True):
                vectors.append(found)
                for window in batch:
                    windows_left[window.owner] -= 1
                    if not windows_left[window.owner]:
                        advance()
        return average(windows, np.vstack(vectors), len(texts))

    @contextmanager
    def _pool(self, threads: int) -> Iterator[ThreadPoolExecutor]:
        """A batch for each core, which beats all cores meeting after each of a batch's steps."""
        at_once = min(threads, MAX_BATCHES_AT_ONCE) if self.is_fast else 1
        before = torch.get_num_threads()
        pool = ThreadPoolExecutor(at_once, "embed", torch.set_num_threads, (threads // at_once,))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(before)

    def _room(self, prompt: str | None) -> float:
        """How many tokens of a text the model reads, after the prompt and its own markers."""
        if self._tokenizer is None or not self._model.max_seq_length:
            return math.inf
        prompt = self.traits.default_prompt if prompt is None else prompt
        taken = self._tokenizer.num_special_tokens_to_add() + self._count([prompt])[0]
        if taken >= self._model.max_seq_length:
            raise ValueError(
                f"the prompt fills all {self._model.max_seq_length} tokens that the model reads"
            )
        return self._model.max_seq_length - taken

    def _count(self, texts: list[str]) -> list[int]:
        if self._tokenizer is None:
            return [len(text.split()) for text in texts]
        ids = self._tokenizer(
            texts,
            add_special_tokens=False,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )["input_ids"]
        return list(map(len, ids))

    def _batches(self, longest_first: list[Window], room: float) -> Iterator[list[Window]]:
        """Equal numbers of tokens, in texts so alike in length that there is almost no padding."""
        budget = CPU_BATCH_TOKENS if self._model.device.type == "cpu" else GPU_BATCH_TOKENS
        start = 0
        while start < len(longest_first):
            length = min(longest_first[start].tokens, room) + 2
            stop = start + max(1, int(budget // length))
            yield longest_first[start:stop]
            start = stop

    def _run(self, settings: Settings, texts: list[str]) -> NDArray[np.float32]:
        task = {"task": settings.task} if settings.task else {}
        vectors = self._model.encode(
            texts, prompt=settings.prompt, batch_size=len(texts), show_progress_bar=False, **task
        )
        return np.asarray(vectors, np.float32)


def _traits(model: SentenceTransformer, width: int) -> Traits:
    """The prompts are those that `encode`, `encode_query` and `encode_document` are to use."""

    def first(*names: str) -> str:
        return next(filter(None, map(model.prompts.get, names)), "")

    roles = {"query": first("query"), "document": first("document", "passage", "corpus")}
    has_router = any(type(part).__name__ == "Router" for part in model.modules())
    uses_roles = has_router or any(roles.values())
    return Traits(width, first(model.default_prompt_name), roles if uses_roles else {})
