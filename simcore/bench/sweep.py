"""The settings of a sweep, and the TOML file that can hold them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from simcore.core.memory import parse_size
from simcore.corpus.records import ReadOptions

Count = Annotated[int, msgspec.Meta(ge=1)]


class Sweep(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What to measure and how hard to try. An empty list asks for the default."""

    job: Literal["top-k", "pairs", "matrix", "query", "embed"] = "top-k"
    strategies: list[str] = []
    all: bool = False
    sizes: list[Annotated[int, msgspec.Meta(ge=2)]] = []
    k: Count = 10
    threshold: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 0.9
    threads: list[Count] = []
    workers: list[Annotated[int, msgspec.Meta(ge=0)]] = []
    build_threads: Count | None = None
    hold_out: Count | None = None
    model: list[str] = []
    prompt: str | None = None
    query_prompt: str | None = None
    unreadable: Literal["auto", "isolate", "embed"] = "auto"
    label: str = ""
    reading: ReadOptions = ReadOptions()
    repeats: Count = 15
    seeds: Count = 3
    case_time: float = 10.0
    timeout: float = 120.0
    budget: float | None = None
    memory: Count | None = None
    fresh: bool = False

    @property
    def task(self) -> str:
        """The job that a strategy must be able to do, and that answers are marked as."""
        return "top-k" if self.job == "query" else self.job


def parse(settings: Mapping[str, Any]) -> Sweep:
    """Check settings as a person writes them: `"2m"`, `"4GB"`, one value in place of a list."""
    plain = {name: _plain(value) for name, value in settings.items() if value is not None}
    for name in plain.keys() & {"strategies", "model", "sizes", "threads", "workers"}:
        values = plain[name] if isinstance(plain[name], list) else [plain[name]]
        if name not in ("strategies", "model"):
            values = [part.strip() for value in values for part in str(value).split(",")]
        plain[name] = [parse_count(each, name) for each in values] if name == "sizes" else values
    for name in plain.keys() & {"case_time", "timeout", "budget"}:
        plain[name] = parse_duration(plain[name], name)
    if isinstance(plain.get("memory"), str):
        plain["memory"] = parse_size(plain["memory"])
    plain["reading"] = {name: plain.pop(name) for name in plain.keys() & vars(ReadOptions())}
    try:
        return msgspec.convert(plain, Sweep, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"bad sweep setting: {str(error).replace('$.', '')}") from None


def parse_duration(value: str | float, name: str) -> float:
    """Seconds in `90`, `"90s"`, `"2m"` or `"1.5h"`."""
    found = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) ?([smh]?)", str(value).strip())
    if not found or float(found[1]) == 0:
        raise ValueError(f"{name} must be a time above zero, such as 30, 90s or 2m, not {value!r}")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def parse_count(value: str | int | None, name: str) -> int | None:
    """The number in `20000`, `"20,000"`, `"20k"` or `"1.5M"`."""
    if value is None:
        return None
    found = re.fullmatch(
        r"(\d*\.?\d+(?:e\d)?) ?([kmb]?)", re.sub("[,_]", "", str(value).lower().strip())
    )
    count = found and round(float(found[1]) * {"k": 1e3, "m": 1e6, "b": 1e9}.get(found[2], 1))
    if not count:
        raise ValueError(
            f"{name} must be a count of rows, such as 20000, 20k or 10M, not {value!r}"
        )
    return count


def read_toml(path: Path) -> dict[str, Any]:
    """The arguments of `run` that a file holds. Paths in it are relative to the file."""
    try:
        written = msgspec.toml.decode(path.read_bytes())
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    settings = {name.replace("-", "_"): value for name, value in written.items()}
    for name in settings.keys() & {"data", "queries", "out"}:
        if not isinstance(settings[name], str):
            raise ValueError(f"{path}: {name} must be a string")
        beside = path.parent / Path(settings[name]).expanduser()
        if name == "out" or beside.exists():  # Otherwise it may name a built-in data set.
            settings[name] = str(beside)
    return settings


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Path) else value
