"""From what the user names, a file or a built-in data set, to vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.corpus.embedding import embed
from simcore.corpus.embedding.models import can_embed, full_name
from simcore.corpus.embedding.settings import Precision, Role
from simcore.corpus.records import DEFAULT_MODEL, Embedder, Optionally, ReadOptions, Records, note

SYNTHETIC_ROWS = 100_000


@dataclass(frozen=True)
class Corpus:
    """Vectors, and for each of them its text, its id and its record's number in the input."""

    name: str
    vectors: Any
    texts: list[str] | None = None
    ids: list[Any] | None = None
    # None when nothing was left out, so that the rows are the records.
    numbers: NDArray[np.int64] | None = None
    # From an HDF5 file in the ann-benchmarks layout: its `test` rows and its `distance`.
    queries: Any = None
    metric: str | None = None
    # What made the vectors, if that is known.
    embedder: Embedder | None = None
    # As in `Records`.
    carried: dict[str, list[Any]] = field(default_factory=dict)
    table: Any = None
    stored: Any = None

    @property
    def rows(self) -> int:
        return len(self.texts or ()) if self.vectors is None else len(self.vectors)


def default_dataset() -> str:
    return "docstrings" if can_embed() else "synthetic"


def load(
    data: str | Path,
    *,
    limit: int | None = None,
    model: str | None = None,
    progress: bool = False,
    **options: Any,
) -> Corpus:
    """A file, a folder, "docstrings" or "synthetic" as an array. `options` are `ReadOptions`.

    `limit` takes a seeded sample, before any embedding. It is shuffled, so that its first rows are
    a fair sample too, and the same ones that a smaller limit gives.
    """
    corpus = read_corpus(str(data), ReadOptions(**options), limit)
    corpus, _ = embedded(corpus, model=model, progress=progress)
    return replace(corpus, vectors=np.asarray(corpus.vectors))


def read_corpus(
    data: str,
    options: ReadOptions,
    limit: int | None = None,
    *,
    carry: Sequence[str] = (),
    keep_empty: bool = False,
    keep_table: bool = False,
) -> Corpus:
    """The records that take part, not yet embedded, with the columns named in `carry`."""
    records = read_records(data, options, limit, carry)
    # The table may hold the whole file in memory.
    table = None
    if keep_table:
        from simcore.corpus.readers.table import stored_table

        table = records.table or stored_table(records)
    records = replace(records, table=table)
    # Synthetic rows are made to size, and are in random order already.
    return select(data, records, None if data == "synthetic" else limit, keep_empty=keep_empty)


def read_records(
    data: str, options: ReadOptions, synthetic_rows: int | None = None, carry: Sequence[str] = ()
) -> Records:
    if data in ("synthetic", "docstrings") and not all(isinstance(x, Optionally) for x in carry):
        raise ValueError(f"{data} has no columns")
    if data == "synthetic":
        from simcore.corpus.synthetic import synthetic

        return Records(vectors=synthetic(synthetic_rows or SYNTHETIC_ROWS))
    if data == "docstrings":
        from simcore.corpus.docstrings import sentences

        return Records(texts=sentences())
    from simcore.corpus.readers import read

    return read(data, options, carry)


def select(
    data: str, records: Records, limit: int | None = None, *, keep_empty: bool = False
) -> Corpus:
    """The records that take part. An empty text must match nothing, so it is left out."""
    if limit is not None and limit < 1:
        raise ValueError(f"a sample needs at least one row, not {limit}")
    whole = Corpus(Path(data).name or data, **vars(records))
    numbers = None
    if records.vectors is None and records.texts and (empty := records.texts.count("")):
        note(data, f"{empty:,} of {len(records):,} records have no text and match nothing")
        if not keep_empty:
            numbers = np.flatnonzero([bool(text) for text in records.texts])
    if limit is not None:
        population = len(records) if numbers is None else numbers
        numbers = np.random.default_rng(0).permutation(population)[:limit]
    if numbers is None:
        return whole

    rows = numbers.tolist()
    return replace(
        whole,
        vectors=None if records.vectors is None else records.vectors[numbers],
        texts=records.texts and [records.texts[row] for row in rows],
        ids=records.ids and [records.ids[row] for row in rows],
        carried={name: [values[row] for row in rows] for name, values in records.carried.items()},
        numbers=numbers,
    )


def embedded(
    corpus: Corpus,
    other: Corpus | None = None,
    *,
    model: str | None = None,
    prompt: str | None = None,
    query_prompt: str | None = None,
    precision: Precision | None = None,
    truncate: bool = False,
    roles: tuple[Role, Role] = ("document", "query"),
    **options: Any,
) -> tuple[Corpus, Corpus | None]:
    """Both inputs with vectors of one model. `options` are those of `embed`.

    Texts are embedded as the vectors on the other side were, except as the arguments say.
    """
    sides = [corpus] if other is None else [corpus, other]
    stored = _stored_embedder(sides, model)
    if model is None and stored.model != DEFAULT_MODEL and any(s.vectors is None for s in sides):
        note(next(side.name for side in sides if side.embedder), f"its model is {stored.model}")

    def with_vectors(side: Corpus, role: Role) -> Corpus:
        if side.vectors is not None:
            return side
        prompts = (query_prompt if role == "query" else None, prompt, stored.prompt)
        prefix = next((given for given in prompts if given is not None), None)
        settings: dict[str, Any] = {
            "prompt": prefix,
            "precision": precision or stored.precision,
            "truncate": truncate or stored.truncate,
        }
        name = str(model or stored.model)
        vectors = embed(side.texts or [], model=name, role=role, **settings, **options)
        # Only a model that has been downloaded has its full name.
        return replace(side, vectors=vectors, embedder=Embedder(full_name(name), **settings))

    return with_vectors(corpus, roles[0]), other and with_vectors(other, roles[1])


def _stored_embedder(sides: list[Corpus], model: str | None) -> Embedder:
    """What made the vectors among these inputs. Two models' vectors have no meaningful cosine."""
    with_vectors = [side for side in sides if side.vectors is not None]
    known = [(side.name, side.embedder) for side in with_vectors if side.embedder]
    if len({embedder.model for _, embedder in known}) > 1:
        made = " but ".join(f"{name} with {embedder.model}" for name, embedder in known)
        raise ValueError(f"the vectors cannot be compared: simcore embedded {made}")
    if not with_vectors or (len(with_vectors) == len(sides) and model is None):
        return Embedder()
    if not known:
        if model is None:
            raise ValueError(
                f"{with_vectors[0].name} does not say which model made its vectors; name it with "
                f"--model to embed the texts alike (simcore embed uses {DEFAULT_MODEL} by default)"
            )
        return Embedder()
    name, embedder = known[0]
    has_moved = Path(embedder.model).is_absolute() and not Path(embedder.model).is_dir()
    if has_moved and model is None:
        raise ValueError(
            f"{name} was embedded with {embedder.model}, which is gone; name it with --model"
        )
    if model is not None and not has_moved and full_name(model) != embedder.model:
        raise ValueError(
            f"{name} was embedded with {embedder.model}, not {model}; leave out --model, or "
            "embed both with one model"
        )
    return embedder
