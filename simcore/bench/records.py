"""What is kept of each case: one versioned JSON file, named by all that the result depends on."""

import warnings
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import fmean, median
from typing import Any, Literal

import msgspec

from simcore.bench.peak import MEGABYTE
from simcore.bench.scoring import Quality
from simcore.bench.statistics import median_interval
from simcore.files import atomic

# Raise this when a field changes its meaning or goes away, and keep reading the older formats.
FORMAT = 1

Status = Literal["ok", "timeout", "memory", "error", "skipped"]


class Case(msgspec.Struct, frozen=True):
    """One strategy on one input."""

    dataset: str
    job: str
    n: int
    dim: int
    strategy: str
    threads: int
    workers: int = 0
    queries: int = 0
    k: int | None = None
    threshold: float | None = None
    model: str = ""
    run: str = ""
    name: str = ""  # A contestant's own, in place of its spec.
    build_threads: int = 0


class Lookups(msgspec.Struct, frozen=True):
    """What a turn of the query job measures besides its batch. Times are in seconds."""

    build: float
    index_bytes: int | None
    count: int  # Of calls with one query, which the rest describe.
    mean: float
    p50: float
    p99: float
    recall: float


class Sample(msgspec.Struct, frozen=True):
    """One timed call."""

    seconds: float
    peak_bytes: int
    quality: Quality
    seed: int | None = None
    lookups: Lookups | None = None

    @property
    def searching(self) -> float:
        """All the seconds that a repeat takes."""
        return self.seconds + (self.lookups.count * self.lookups.mean if self.lookups else 0)


class Facts(msgspec.Struct, frozen=True):
    """What only the process that ran a case can tell."""

    kernel: str = ""
    blas: list[str] = []
    index: dict[str, float] = {}
    estimates: list[tuple[float, float]] = []


class Record(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    key: str
    case: Case
    status: Status = "ok"
    reason: str = ""
    # The seconds or bytes that a case with status timeout or memory was allowed.
    limit: float | None = None
    samples: list[Sample] = []
    warmup_seconds: float = 0.0
    facts: Facts = Facts()
    # What a contestant with a name of its own claims, since no spec says.
    exact: bool = False
    peer: bool = False
    data: str  # A hash of the vectors and queries.
    first_rows: str = ""  # A hash of the first vectors, which every size of one corpus shares.
    written: str = ""  # The spec less the defaults that it ran with.
    note: str = ""
    machine: str
    environment: str = ""  # Settings that hold the kernels to another CPU.
    versions: dict[str, str]
    code: str
    commit: str
    date: datetime

    @property
    def times(self) -> list[float]:
        return [sample.seconds for sample in self.samples]

    @property
    def cost(self) -> float:
        """The seconds that a first turn takes, with the build of an index."""
        return median(s.searching + (s.lookups.build if s.lookups else 0) for s in self.samples)

    def row(self) -> dict[str, Any]:
        """This record in the columns of the results table."""
        shared = ("status", "reason", "note", "machine", "environment", "code", "commit", "date")
        row = msgspec.structs.asdict(self.case) | {name: getattr(self, name) for name in shared}
        row |= {"data": self.first_rows[:8], "case": self.written}
        row["versions"] = ", ".join(f"{name} {number}" for name, number in self.versions.items())
        if name := row.pop("name"):
            row |= {"label": name, "family": name.partition(":")[0], "named": False}
            row |= {"exact": self.exact, "peer": self.peer}
        if self.status != "ok":
            return row

        marks = [sample.quality for sample in self.samples]
        row |= self.facts.index | {
            "seconds": median(self.times),
            "peak_mb": median(sample.peak_bytes for sample in self.samples) / MEGABYTE,
            "max_error": max((m.max_error for m in marks if m.max_error is not None), default=None),
            "repeats": len(self.samples),
            "seeds": len({sample.seed for sample in self.samples} - {None}),
            "warmup_seconds": self.warmup_seconds,
            "kernel": self.facts.kernel,
            "blas": ", ".join(self.facts.blas),
            "samples": self.times,
            "estimates": self.facts.estimates or None,
        }
        if len(self.samples) > 1:
            row["seconds_low"], row["seconds_high"] = median_interval(self.times)
        if recalls := [mark.recall for mark in marks if mark.recall is not None]:
            spread = max(mark.recall_error or 0.0 for mark in marks)
            row["recall"] = fmean(recalls)
            row["recall_low"] = max(0.0, min(recalls) - spread)
            row["recall_high"] = min(1.0, max(recalls) + spread)
        if precisions := [mark.precision for mark in marks if mark.precision is not None]:
            row["precision"] = fmean(precisions)
        if turns := [sample.lookups for sample in self.samples if sample.lookups]:
            row |= _lookup_columns(turns) | self.facts.index
        return row


def _lookup_columns(turns: list[Lookups]) -> dict[str, Any]:
    means = [turn.mean for turn in turns]
    low, high = median_interval(means) if len(turns) > 1 else (None, None)
    return {
        "build_seconds": median(turn.build for turn in turns),
        "index_bytes": turns[0].index_bytes,
        "single_seconds": median(means),
        "single_seconds_low": low,
        "single_seconds_high": high,
        "single_recall": fmean([turn.recall for turn in turns], [turn.count for turn in turns]),
        "p50_seconds": median(turn.p50 for turn in turns),
        "p99_seconds": median(turn.p99 for turn in turns),
    }


class _Versioned(msgspec.Struct):
    format: int


def save(record: Record, out: Path) -> None:
    with atomic(_path(out, record.key)) as scratch:
        scratch.write_bytes(msgspec.json.encode(record))


def load(key: str, out: Path) -> Record | None:
    path = _path(out, key)
    return _decode(path) if path.exists() else None


def folder(out: Path) -> Path:
    return out / "records"


def latest_rows(out: Path) -> list[dict[str, Any]]:
    """A table row for each case in a results folder, as it was last measured on each input."""
    found = filter(None, map(_decode, folder(out).glob("*.json")))
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    # For each name of a corpus, its editions: the hash that each has at each size.
    editions: dict[tuple[Any, ...], list[dict[int, str]]] = defaultdict(list)
    for record in sorted(found, key=lambda record: record.date):
        case, row = record.case, record.row()
        known = editions[case.dataset, case.model, case.queries, record.first_rows]
        # Of those that it fits, one that has this very data, or else the latest.
        fitting = [each for each in known if each.get(case.n, record.data) == record.data]
        if fitting:
            edition = max(reversed(fitting), key=lambda each: case.n in each)
        else:
            known.append(edition := {})
        edition[case.n] = record.data
        if edition is not known[0]:
            row["data"] = f"{row['data'] or 'edition'}-{known.index(edition) + 1}"
        key = case, record.machine, record.environment, row["data"]
        # A run that never reached a case takes nothing from one that did.
        if record.status != "skipped" or rows.get(key, row)["status"] != "ok":
            rows[key] = row
    return list(rows.values())


def _path(out: Path, key: str) -> Path:
    return folder(out) / f"{key}.json"


def _decode(path: Path) -> Record | None:
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Versioned).format <= FORMAT:
            return msgspec.json.decode(content, type=Record)
    except msgspec.DecodeError as error:
        warnings.warn(f"ignoring the damaged record {path}: {error}", stacklevel=2)
        return None
    raise ValueError(f"{path} was written by a newer simcore: upgrade to read it")
