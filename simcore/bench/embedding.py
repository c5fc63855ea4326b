"""The embed job: the time of each precision, against its recall of float32's neighbors."""

import time
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any, get_args

import msgspec
import xxhash

from simcore.api import top_k
from simcore.bench import machine, records, truth
from simcore.bench.peak import PeakMemory
from simcore.bench.progress import Display
from simcore.bench.records import Case, Record, Sample
from simcore.bench.scoring import score
from simcore.bench.statistics import is_tight
from simcore.bench.sweep import Sweep
from simcore.corpus.embedding import embed
from simcore.corpus.embedding.models import full_name, model_revision
from simcore.corpus.embedding.settings import Precision
from simcore.corpus.loading import read_corpus
from simcore.corpus.records import DEFAULT_MODEL
from simcore.workers import default_threads

DEFAULT_TEXTS, WARM_UP_TEXTS = 4000, 200
_SETTINGS = (
    "job",
    "sizes",
    "k",
    "threads",
    "model",
    "label",
    "reading",
    "repeats",
    "case_time",
    "fresh",
)
_PACKAGES = ("sentence-transformers", "torch", "transformers")


def measure(data: Any, sweep: Sweep, out: Path | None, progress: bool) -> list[Record]:
    """A record for each model, size, precision and thread count. Those in `out` are reused."""
    for name, value in msgspec.structs.asdict(sweep).items():
        if name not in _SETTINGS and value != getattr(Sweep(), name):
            raise ValueError(f"the embed job has no use for {name}")
    if not isinstance(data, str | Path | None):
        raise ValueError("the embed job takes a file of texts, or docstrings")
    corpus = read_corpus(str(data or "docstrings"), sweep.reading, 2**31)
    # Each distinct text is embedded once, so copies would cost nothing and always be found.
    texts = list(dict.fromkeys(corpus.texts or ()))
    if len(texts) < 2:
        raise ValueError(
            f"the embed job needs at least 2 texts, and {corpus.name} has {len(texts)}"
        )

    sizes = sorted({min(n, len(texts)) for n in sweep.sizes or [DEFAULT_TEXTS]})
    models, threads = dict.fromkeys(sweep.model or [DEFAULT_MODEL]), sweep.threads
    cases = list(product(models, sizes, get_args(Precision), threads or [default_threads()]))
    measured = []
    with Display(progress) as display:
        display.expect(len(cases))
        for model, n, precision, count in cases:
            display.doing(f"n = {n:,}: {precision}")
            measured.append(_case(corpus.name, texts[:n], model, precision, count, sweep, out))
            display.measured(measured[-1])
    return measured


def _case(
    dataset: str,
    texts: list[str],
    model: str,
    precision: Precision,
    threads: int,
    sweep: Sweep,
    out: Path | None,
) -> Record:
    reference = embed(texts, model, role="document", device="cpu")
    n, dim = reference.shape
    case = Case(
        dataset, "embed", n, dim, precision, threads,
        k=sweep.k, model=full_name(model), run=sweep.label, name=precision,
    )  # fmt: skip
    data, code = truth.digest(reference), machine.own_code()
    versions = {name: version(name) for name in _PACKAGES}
    identity = (case, data, model_revision(model), code, versions, machine.fingerprint())
    key = xxhash.xxh3_128_hexdigest(repr(identity).encode())
    record = records.load(key, out) if out and not sweep.fresh else None
    if record is None:
        record = Record(
            key=key,
            case=case,
            exact=precision == "float32",
            data=data,
            machine=machine.describe(),
            versions=versions,
            code=code,
            commit=machine.commit(),
            date=datetime.now(UTC),
        )
    if not _wants_more(record, sweep):
        return record

    answers = truth.exact("top-k", reference, None, k=sweep.k, threshold=sweep.threshold)
    options: Any = {"role": "document", "unreadable": "isolate", "device": "cpu", "cache": False}
    call: Any = partial(embed, model=model, precision=precision, threads=threads, **options)
    call(texts[:WARM_UP_TEXTS])
    while _wants_more(record, sweep):
        with PeakMemory() as peak:
            start = time.perf_counter()
            vectors = call(texts)
            seconds = time.perf_counter() - start
        quality = score(top_k(vectors, sweep.k), answers, reference)
        record.samples.append(Sample(seconds, peak.bytes, quality))
        if out:
            records.save(record, out)
    return record


def _wants_more(record: Record, sweep: Sweep) -> bool:
    times = record.times
    return len(times) < sweep.repeats and sum(times) < sweep.case_time and not is_tight(times)
