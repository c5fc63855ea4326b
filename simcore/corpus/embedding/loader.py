"""Loading a sentence-transformers model from disk where possible, and refusing an unsound one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import PreTrainedModel
from transformers.utils import logging as transformers_logging

from simcore.corpus.embedding.models import lacks_module_list

PROBES = ["A short text.", "And a longer one, so that the batch needs padding as well."]
_NEEDS_CODE = (
    "it needs its own code (auto_map), which simcore does not run; choose another model, "
    "or embed with sentence-transformers and give simcore the vectors"
)

# This comes, in several lines, ahead of any failed download, whose own error says the same.
logging.getLogger("sentence_transformers.util.file_io").addFilter(
    lambda record: "Could not resolve the revision" not in record.getMessage()
)


def load_model(name: str, revision: str | None, device: str | None) -> SentenceTransformer:
    """Exactly the revision that the cache is keyed by, even if a newer one is published."""
    is_folder = Path(name).is_dir()
    try:
        if is_folder:
            return _load_soundly(name, None, device, offline=True)
        if revision is not None and not lacks_module_list(name):
            # It fails if the download was cut short, and the hub then has the rest.
            with suppress(OSError, TypeError, ValueError):
                return _load_soundly(name, revision, device, offline=True)
        return _load_soundly(name, revision, device, offline=False)
    except MemoryError:
        raise
    except Exception as error:
        # Loading fails in the manner of whichever library notices first.
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error, OSError) and error.errno and not is_folder:
            cause += "; set HF_HOME to a writable folder to download into"
        raise ValueError(f"cannot load the model {name!r}: {cause}") from error


def _load_soundly(
    name: str, commit: str | None, device: str | None, offline: bool
) -> SentenceTransformer:
    def load() -> SentenceTransformer:
        try:
            with _quietly(show_progress=not offline):
                return SentenceTransformer(
                    name, revision=commit, device=device, local_files_only=offline
                )
        except ValueError as error:
            if "trust_remote_code" in str(error):
                raise RuntimeError(_NEEDS_CODE) from error
            raise

    random_state = torch.get_rng_state()
    model = load()
    parts = [part for part in model.modules() if isinstance(part, PreTrainedModel)]
    # Without that code, transformers builds a stock model that merely has the same type name.
    if any(getattr(part.config, "auto_map", None) for part in parts):
        raise RuntimeError(_NEEDS_CODE)
    tokenizer = getattr(model, "tokenizer", None)
    special_tokens = getattr(tokenizer, "all_special_tokens", None)
    if tokenizer is not None and special_tokens and len(tokenizer) <= len(special_tokens):
        raise ValueError("its tokenizer's files are missing")
    # Weights that the files lack are drawn at random. Some, such as an unused pooler's, do no
    # harm, and a second load shows whether these do.
    if not torch.equal(random_state, torch.get_rng_state()):
        first, second = (m.encode(PROBES, show_progress_bar=False) for m in (model, load()))
        if not np.allclose(first, second, atol=1e-4, equal_nan=True):
            raise RuntimeError("its files lack some of its weights, so its vectors would be random")
    return model


@contextmanager
def _quietly(show_progress: bool) -> Iterator[None]:
    """Hide transformers' table of missing weights, and its bar unless it may be downloading."""
    showed_bars = transformers_logging.is_progress_bar_enabled()
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    if not show_progress:
        transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if showed_bars:
            transformers_logging.enable_progress_bar()
