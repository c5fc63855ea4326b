"""`simcore index`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from simcore.cli.inputs import EMBEDDING, READING, Data, Embedding, Progress, Reading, Threads
from simcore.cli.main import say
from simcore.cli.searching import THRESHOLD, column_list, reaching
from simcore.cli.summaries import Tally, counted
from simcore.corpus.embedding.models import full_name
from simcore.corpus.loading import Corpus, read_corpus, select
from simcore.corpus.records import Embedder, Optionally, ReadOptions

if TYPE_CHECKING:
    from simcore.corpus.stored_index import StoredIndex


def index(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    add: bool = False,
    matches: Path | None = None,
    k: Annotated[int, Parameter(name=("-k", "--k"), validator=Number(gte=1))] = 10,
    threshold: Annotated[float | None, THRESHOLD] = None,
    carry: str | None = None,
    recall: Annotated[float | None, Parameter(validator=Number(gt=0, lte=1))] = None,
    strategy: Annotated[str, Parameter(alias="-s")] = "auto",
    threads: Threads = None,
    progress: Progress = None,
    reading: Reading = READING,
    embedding: Embedding = EMBEDDING,
) -> None:
    """Build an index, or add to one. top-k and pairs then take it as DATA, with --queries.

    Parameters
    ----------
    output
        An .index file. It keeps the model, the ids and the texts.
    add
        Add to the index, if there is one. Records whose ids are in it are not added again.
    matches
        Also list each record's nearest neighbors in the whole index, the new records included, as
        top-k does: in this .csv, .jsonl, .parquet or .npz file, or - for standard output.
    k
        How many matches to list for each record, and the k that --recall is tuned for.
    threshold
        Leave out the matches that score below this cosine.
    carry
        Further columns to keep in the index, such as label,date.
    recall
        Tune a new index to this recall, such as 0.95. By default it is exact.
    strategy
        The spec of a new index, such as lsh:nbits=512.
    """
    from msgspec.structs import replace as changed

    from simcore.corpus import indexing
    from simcore.corpus.readers.index import as_records
    from simcore.corpus.stored_index import About
    from simcore.corpus.writers.answers import write_neighbors
    from simcore.corpus.writers.destination import destination
    from simcore.corpus.writers.tables import TABLE_FORMATS
    from simcore.strategies import parse

    if threshold is not None and matches is None:
        raise ValueError("--threshold is for --matches FILE")
    parse(strategy)
    with ExitStack() as stack:
        # This takes a lock, so that two runs cannot both add to the same old rows.
        to = stack.enter_context(destination(output, ("index",), (data,)))
        if to.path is None or to.checkpoints is None:
            raise ValueError("an index must be written to a file")
        listed = matches and stack.enter_context(destination(matches, TABLE_FORMATS, (data,)))
        before = _existing(output, add)
        old: StoredIndex | None = before.stored if before else None
        new = _read(data, reading, column_list(carry), old)
        indexing.check_ids(new, old)
        roles = ("document", "document")
        new, _ = embedding.apply(new, before, progress, threads=threads, roles=roles)
        embedder = _embedder(new, before, embedding)

        effort = {"threads": threads, "progress": bool(progress)}
        if old is None:
            about = About(embedder=embedder, column=reading.column, id_column=reading.id_column)
            addition = indexing.build(new, about, recall=recall, strategy=strategy, k=k, **effort)
        else:
            if recall is not None or strategy != "auto":
                say(f"{output} keeps its own strategy; --recall and --strategy are for a new one")
            addition = indexing.add(
                replace(old, about=changed(old.about, embedder=embedder)), new, **effort
            )
        stored = addition.stored
        if listed:
            whole = select(str(output), as_records(stored, stored.carried_names))
            tally, found = Tally(whole, new), indexing.neighbors(addition, new, k, threads=threads)
            write_neighbors(listed, [tally.add_neighbors(reaching(found, threshold))], whole, new)
        if addition.added:
            stored.save(to.path)
    if matches:
        say(tally.describe_neighbors(threshold))
    known = f", and {new.rows - addition.added:,} were there" * (addition.added < new.rows)
    say(
        f"added {counted(addition.added, 'row')}{known}; "
        f"{output} has {len(stored.index):,} and uses {stored.index.spec}"
    )


def _existing(path: Path, add: bool) -> Corpus | None:
    """The index to add to. One that holds several inputs cannot be rebuilt from any one of them."""
    if not path.exists():
        return None
    try:
        found = read_corpus(str(path), ReadOptions())
    except ValueError:
        if add:
            raise
        return None
    if not add and any(found.stored.about.inputs.values()):
        raise ValueError(f"{path} has been added to; pass --add, or delete it to start over")
    return found if add else None


def _read(data: str, reading: ReadOptions, carry: list[str], old: "StoredIndex | None") -> Corpus:
    """The records that have a text or a vector, read by the names that the index was built with."""
    if old is not None:
        reading = old.about.reading(reading)
        carry = [*carry, *map(Optionally, old.carried_names)]
    new = read_corpus(data, reading, carry=carry)
    if not new.rows:
        raise ValueError(f"{data}: there is no text to index")
    return new


def _embedder(new: Corpus, before: Corpus | None, embedding: Embedding) -> Embedder | None:
    """What made the index's vectors. For vectors that do not say, --model does."""
    stored = before.embedder if before else None
    if stored and new.embedder and new.embedder.prompt != stored.prompt:
        raise ValueError(f"the index was embedded with the prompt {stored.prompt!r}; use the same")
    named = embedding.model and Embedder(full_name(embedding.model), embedding.prompt)
    if before is None:
        return new.embedder or named or None
    # A model that was named has been checked against the stored one, and may have moved.
    return (new.embedder or stored or named or None) if named else stored
