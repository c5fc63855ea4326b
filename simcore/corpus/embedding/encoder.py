"""A sentence-transformers model, fed so that it wastes no work."""

import copy
import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from transformers import PreTrainedTokenizerBase
from transformers.utils import logging as transformers_logging

from simcore.corpus.embedding import onednn
from simcore.corpus.embedding.windows import Window, average, cut

# On a CPU a batch should fit in the core's cache; a GPU needs far more to be busy.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 16384
# More batches at once than this would wait for the interpreter's lock.
MAX_BATCHES_AT_ONCE = 8
_PROBES = ["A short text.", "And a longer one, so that the batch needs padding as well."]

# This comes, in several lines, ahead of any failed download, whose own error says the same.
logging.getLogger("sentence_transformers.util.file_io").addFilter(
    lambda record: "Could not resolve the revision" not in record.getMessage()
)


@lru_cache(maxsize=1)
def load_encoder(name: str, revision: str | None, device: str | None) -> "Encoder":
    """Load exactly the revision that the cache is keyed by, even if a newer one is published."""
    commit = None if Path(name).is_dir() else revision
    showed_bars = transformers_logging.is_progress_bar_enabled()
    try:
        # A download deserves a progress bar, but reading a local file does not.
        if revision is not None:
            transformers_logging.disable_progress_bar()
        return Encoder(SentenceTransformer(name, revision=commit, device=device))
    except MemoryError:
        raise
    except Exception as error:
        # Loading fails in the manner of whichever library notices first.
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error, OSError) and error.errno and not Path(name).is_dir():
            cause += "; set HF_HOME to a writable folder to download into"
        raise ValueError(f"cannot load the model {name!r}: {cause}") from error
    finally:
        if showed_bars:
            transformers_logging.enable_progress_bar()


class Encoder:
    def __init__(self, model: SentenceTransformer) -> None:
        self._model = model
        self._lock = threading.Lock()
        expected = self._run(_PROBES)
        self.width = expected.shape[1]
        self.is_fast = onednn.suits(model) and self._try_speeding_up(expected)

        tokenizer = getattr(model, "tokenizer", None)
        # A copy, because counting without truncation would change the settings of the model's own.
        is_transformer = isinstance(tokenizer, PreTrainedTokenizerBase)
        self._tokenizer = copy.deepcopy(tokenizer) if is_transformer else None
        self._room = math.inf
        if self._tokenizer is not None and model.max_seq_length:
            prompt = model.prompts.get(model.default_prompt_name) or ""
            taken = self._tokenizer.num_special_tokens_to_add() + self._count([prompt])[0]
            self._room = max(model.max_seq_length - taken, 1)

    def _try_speeding_up(self, expected: NDArray[np.float32]) -> bool:
        # The operators are private to torch, so they are trusted only if they give its answer.
        with suppress(AttributeError, RuntimeError, TypeError):
            onednn.speed_up(self._model)
            if np.abs(self._run(_PROBES) - expected).max() <= 2e-5 * np.abs(expected).max():
                return True
        onednn.restore(self._model)
        return False

    def encode(
        self, texts: list[str], truncate: bool, threads: int | None, advance: Callable[[], None]
    ) -> NDArray[np.float32]:
        with self._lock, self._pool(threads or torch.get_num_threads()) as pool:
            windows = cut(texts, self._count, math.inf if truncate else self._room)
            windows.sort(key=lambda window: -window.tokens)
            batches = list(self._batches(windows))
            encoded = pool.map(self._run, ([window.text for window in batch] for batch in batches))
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

    def _batches(self, longest_first: list[Window]) -> Iterator[list[Window]]:
        """Equal numbers of tokens, in texts so alike in length that there is almost no padding."""
        budget = CPU_BATCH_TOKENS if self._model.device.type == "cpu" else GPU_BATCH_TOKENS
        start = 0
        while start < len(longest_first):
            length = min(longest_first[start].tokens, self._room) + 2
            stop = start + max(1, int(budget // length))
            yield longest_first[start:stop]
            start = stop

    def _run(self, texts: list[str]) -> NDArray[np.float32]:
        vectors = self._model.encode(texts, batch_size=len(texts), show_progress_bar=False)
        return np.asarray(vectors, np.float32)
