"""Texts to vectors. Each distinct text is embedded once, and then kept on disk."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from simcore.core.threads import progress_bar
from simcore.corpus.embedding.models import model_revision
from simcore.corpus.embedding.readability import is_plain, stand_in
from simcore.corpus.embedding.settings import Precision, Role, Settings
from simcore.corpus.embedding.store import Store
from simcore.corpus.records import DEFAULT_MODEL, MAX_TEXT_LENGTH, InputNote

if TYPE_CHECKING:
    from simcore.corpus.embedding.encoder import Encoder

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# A chunk is stored as soon as it is done, so it is the most that a kill can lose.
CHUNK_TEXTS, CHUNK_CHARACTERS = 4096, 400_000

Unreadable = Literal["auto", "isolate", "embed"]


def embed(
    texts: Iterable[str],
    model: str | Path = DEFAULT_MODEL,
    *,
    role: Role | None = None,
    prompt: str | None = None,
    unreadable: Unreadable = "auto",
    precision: Precision = "float32",
    truncate: bool = False,
    cache: bool = True,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> NDArray[np.float32]:
    """One float32 row for each text. A blank text gets zeros, which score 0 with everything.

    Args:
        texts: Strings: a list, an iterator, or a column of numpy, pandas or pyarrow.
        model: A sentence-transformers name or a folder.
        role: "query" or "document", for a model that has a prompt or a route for each.
        prompt: Text to put before each text, in place of the model's own prompt.
        unreadable: What to do with texts that the model cannot read. "isolate" gives each a vector
            that matches only its copies, and warns. "auto" does so too, but raises ValueError if
            they are over a third of the distinct texts. "embed" gives them to the model anyway.
        precision: "int8" is faster on a CPU, and moves the vectors a little.
        truncate: Embed only the beginning of a text that is longer than the model's window. By
            default it is embedded in windows, which are averaged.
        cache: Use the cache. Torch is imported only if some text is not in it.
        device: A torch device. By default, a GPU if there is one.
    """
    _check_choice("role", role, (None, *get_args(Role)))
    _check_choice("unreadable", unreadable, get_args(Unreadable))
    _check_choice("precision", precision, get_args(Precision))
    if precision == "int8":
        if device not in (None, "cpu"):
            raise ValueError(f"precision int8 runs on the CPU, not on {device}")
        device = "cpu"
    distinct, positions = _distinct(texts)
    model = str(model)

    def encoder() -> "Encoder":
        from simcore.corpus.embedding.encoder import load_encoder

        return load_encoder(model, revision, device, precision)

    if (revision := model_revision(model)) is None:
        encoder()  # Loading downloads it.
        revision = model_revision(model)

    with closing(Store(model, revision if cache else None)) as store:
        if (traits := store.get_traits()) is None:
            store.put_traits(traits := encoder().traits)
        prompt, task = traits.resolve(role, prompt)
        settings = Settings(truncate, prompt, task, precision, screened=unreadable != "embed")
        vectors, missing, unread = _from_cache(store, distinct, settings, traits.width)

        limit = len(distinct) / 3 if unreadable == "auto" else len(distinct)
        for rows in _unreadable(missing if settings.screened else [], distinct, encoder):
            zeros = np.zeros_like(vectors[rows])  # The cache's mark for an unreadable text.
            store.put([distinct[row] for row in rows], settings, zeros)
            if len(unread := unread + rows) > limit:
                break
        if len(unread) > limit:
            raise ValueError(
                f"the model {model} cannot read over a third of the texts, such as "
                f"{distinct[min(unread)][:30]!r}; choose a model for them, such as "
                f'{MULTILINGUAL_MODEL}, or set unreadable to "isolate" to match only their copies'
            )

        missing = sorted(set(missing).difference(unread))
        with progress_bar("Embedding" if progress and missing else None, len(missing)) as advance:
            for rows in _chunks(missing, distinct):
                chunk = [distinct[row] for row in rows]
                found = encoder().encode(chunk, settings, threads, advance)
                if not (finite := np.isfinite(found).all(axis=1)).all():
                    text = chunk[np.argmin(finite)]
                    raise ValueError(f"the model {model} gave NaN or infinity for {text[:30]!r}")
                store.put(chunk, settings, found)
                vectors[rows] = found

    for row in unread:
        vectors[row] = stand_in(distinct[row], traits.width)
    if unread:
        message = (
            f"the model {model} cannot read {np.isin(positions, unread).sum():,} of "
            f"{len(positions):,} texts, such as {distinct[min(unread)][:30]!r}; "
            "they match only their own copies"
        )
        warnings.warn(message, InputNote, stacklevel=2)
    return vectors[:-1] if len(distinct) == len(positions) else vectors[positions]


def _check_choice(name: str, value: str | None, choices: tuple[str | None, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def _from_cache(
    store: Store, texts: list[str], settings: Settings, width: int
) -> tuple[NDArray[np.float32], list[int], list[int]]:
    """The vectors so far, the rows that are not cached, and those cached as unreadable.

    The vectors have one more row, which stays zero, for blank texts.
    """
    vectors = np.zeros((len(texts) + 1, width), np.float32)
    squares = np.full(len(texts), np.nan, np.float32)
    for rows, found in store.get(texts, settings):
        vectors[rows], squares[rows] = found, np.vecdot(found, found)
    # This also passes over the NaN that version 0.1.0 cached.
    missing = np.flatnonzero(~np.isfinite(squares)).tolist()
    zeros = np.flatnonzero(squares == 0).tolist() if settings.screened else []
    return vectors, missing, [row for row in zeros if not is_plain(texts[row])]


def _unreadable(
    rows: list[int], texts: list[str], encoder: Callable[[], "Encoder"]
) -> Iterator[list[int]]:
    """Those of the rows whose texts the model cannot read, some at a time."""
    for chunk in _chunks([row for row in rows if not is_plain(texts[row])], texts):
        readable = encoder().can_read([texts[row] for row in chunk])
        yield [row for row, is_readable in zip(chunk, readable, strict=True) if not is_readable]


def _distinct(texts: Iterable[str]) -> tuple[list[str], list[int]]:
    """The distinct texts, and each text's place among them: -1 for a blank one."""
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise ValueError("texts must be a list of strings, or one column of a table")
    if isinstance(texts, Mapping):
        raise ValueError("texts is a dict; pass its values, or the list of texts that it holds")
    if hasattr(texts, "to_pylist"):
        texts = texts.to_pylist()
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
