"""Texts to vectors. Each distinct text is embedded once, and then kept on disk."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simcore.core.threads import progress_bar
from simcore.corpus.embedding.models import model_revision
from simcore.corpus.embedding.store import Store
from simcore.corpus.records import DEFAULT_MODEL, MAX_TEXT_LENGTH

# A chunk is stored as soon as it is done, so it is the most that a kill can lose.
CHUNK_TEXTS, CHUNK_CHARACTERS = 4096, 400_000


def embed(
    texts: Iterable[str],
    model: str | Path = DEFAULT_MODEL,
    *,
    truncate: bool = False,
    cache: bool = True,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> NDArray[np.float32]:
    """One float32 row for each text. A blank text gets zeros, which score 0 with everything.

    `model` is a sentence-transformers name or a folder. A text longer than the model's window is
    embedded in windows and averaged, unless `truncate` asks for its beginning alone. `device` is
    a torch device; the default is a GPU if there is one. Torch is imported only if some text is
    not in the cache.
    """
    distinct, positions = _distinct(texts)
    model = str(model)
    revision = model_revision(model)
    if revision is None or not distinct:
        # Loading downloads the model, and is the only way to learn its width.
        from simcore.corpus.embedding.encoder import load_encoder

        width = load_encoder(model, revision, device).width
        if not distinct:
            return np.zeros((len(positions), width), np.float32)
        revision = model_revision(model)

    with closing(Store(model, revision if cache else None, truncate)) as store:
        vectors = None
        done = np.zeros(len(distinct), bool)

        def collect(rows: list[int], found: NDArray[np.float32]) -> None:
            nonlocal vectors
            if vectors is None:
                # The extra row stays zero, for blank texts.
                vectors = np.zeros((len(distinct) + 1, found.shape[1]), np.float32)
            vectors[rows], done[rows] = found, True

        for rows, found in store.get(distinct):
            collect(rows, found)
        if missing := np.flatnonzero(~done).tolist():
            from simcore.corpus.embedding.encoder import load_encoder

            encoder = load_encoder(model, revision, device)
            with progress_bar("Embedding" if progress else None, len(missing)) as advance:
                for rows in _chunks(missing, distinct):
                    chunk = [distinct[row] for row in rows]
                    found = encoder.encode(chunk, truncate, threads, advance)
                    store.put(chunk, found)
                    collect(rows, found)
    assert vectors is not None
    return vectors[:-1] if len(distinct) == len(positions) else vectors[positions]


def _distinct(texts: Iterable[str]) -> tuple[list[str], list[int]]:
    """The distinct texts, and each text's place among them: -1 for a blank one."""
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise ValueError("texts must be a list of strings, or one column of a table")
    places: dict[str, int] = {}
    positions = []
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"row {row} of texts is {text!r:.40}, not a string")
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError(
                f"row {row} is longer than the limit of {MAX_TEXT_LENGTH:,} characters"
            )
        positions.append(places.setdefault(text, len(places)) if text.strip() else -1)
    return list(places), positions


def _chunks(rows: list[int], texts: list[str]) -> Iterator[list[int]]:
    """Texts of like length, the longest first so that the progress bar's estimate only shrinks."""
    chunk: list[int] = []
    characters = 0
    for row in sorted(rows, key=lambda row: -len(texts[row])):
        chunk.append(row)
        characters += len(texts[row])
        if len(chunk) == CHUNK_TEXTS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
