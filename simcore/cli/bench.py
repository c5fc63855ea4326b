"""`simcore bench`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from simcore.cli.inputs import READING, Reading

_WHAT, _EFFORT = Group("What to measure", sort_key=1), Group("Effort and limits", sort_key=2)
_what, _effort = Parameter(group=_WHAT), Parameter(group=_EFFORT)


def bench(
    data: str | None = None,
    /,
    *,
    job: Annotated[Literal["top-k", "pairs", "matrix", "query", "embed"] | None, _what] = None,
    strategies: Annotated[list[str] | None, _what, Parameter(name=["--strategy", "-s"])] = None,
    all: Annotated[bool | None, _what] = None,
    sizes: Annotated[str | None, _what] = None,
    k: Annotated[int | None, _what, Parameter(name=["-k", "--k"])] = None,
    threshold: Annotated[float | None, _what] = None,
    queries: Annotated[str | None, _what] = None,
    threads: Annotated[str | None, _what] = None,
    workers: Annotated[str | None, _what] = None,
    build_threads: Annotated[int | None, _what] = None,
    hold_out: Annotated[int | None, _what] = None,
    model: Annotated[list[str] | None, _what] = None,
    prompt: Annotated[str | None, _what] = None,
    query_prompt: Annotated[str | None, _what] = None,
    unreadable: Annotated[Literal["auto", "isolate", "embed"] | None, _what] = None,
    timeout: Annotated[str | None, _effort] = None,
    memory: Annotated[str | None, _effort] = None,
    budget: Annotated[str | None, _effort] = None,
    case_time: Annotated[str | None, _effort] = None,
    repeats: Annotated[int | None, _effort] = None,
    seeds: Annotated[int | None, _effort] = None,
    fresh: Annotated[bool | None, _effort] = None,
    out: Path | None = None,
    label: str | None = None,
    predict: str | None = None,
    reading: Reading = READING,
) -> None:
    """Time strategies on a corpus, score them against exact cosine, and say which to use.

    Stop it at any time: the same command resumes.

    Parameters
    ----------
    data
        A file of texts or vectors, docstrings (the default), synthetic, or a .toml sweep.
    job
        Default: top-k. query builds an index, and searches it in a batch and a query at a time.
        embed times float32 and int8 embedding, and scores them by float32's neighbors.
    strategies
        A spec, in which / lists values: lsh:nbits=64/128. Repeat it for more. Default: a sweep
        of every family that starts quickly.
    all
        Sweep every family, with those that are slow to start, such as pynndescent.
    sizes
        Corpus sizes, such as 1000,10000. Default: all the rows, a quarter and a sixteenth.
    k
        Neighbors for each row. Default: 10.
    threshold
        The least cosine of a pair. Default: 0.9.
    queries
        A file of rows to search for, in place of the corpus against itself.
    threads
        Thread counts, such as 1,2. Default: all cores, but 1 to search an index.
    workers
        Sizes of a local Dask cluster, such as 0,1,2, where 0 is no cluster.
    build_threads
        Threads that build an index. Default: all cores.
    hold_out
        Rows that the query job takes as its queries, without --queries. Default: up to 2,000.
    model
        The model that embeds texts. Repeat it to measure with each.
    prompt
        Text to put before each text, in place of the model's own prompts.
    query_prompt
        As --prompt, for the queries alone.
    unreadable
        What to do with texts that the model cannot read, as in simcore embed.
    timeout
        Time after which a case is stopped, not counting compilation. Default: 120s.
    memory
        Memory past which a case is stopped, such as 4GB. Default: 90% of what is free.
    budget
        Time for the whole sweep, such as 2m.
    case_time
        Time after which a case is not repeated. Default: 10s.
    repeats
        The most timed calls for a case. Default: 15.
    seeds
        Seeds that a random strategy's calls cycle through. Default: 3.
    fresh
        Measure again what the output folder already holds.
    out
        The folder for results. Default: simcore-results.
    label
        A name for this run, which keeps it apart from others in the folder.
    predict
        Forecast time and memory for this many rows, such as 10M.
    """
    # An option that was not given is None, and leaves the sweep file's value or the default.
    given: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    given |= {name: value for name, value in vars(given.pop("reading")).items() if value}

    from simcore.bench.runner import run
    from simcore.bench.sweep import parse_count, read_toml
    from simcore.cli.main import say
    from simcore.cli.report import present

    if data and data.endswith(".toml"):
        given = read_toml(Path(given.pop("data"))) | given
    out = Path(given.pop("out", "simcore-results"))
    larger = parse_count(given.pop("predict", None), "predict")
    if larger and given.get("job") in ("query", "embed"):
        raise ValueError(f"predict is for top-k, pairs and matrix, not the {given['job']} job")
    try:
        table = run(out=out, **given | {"progress": True})
    except KeyboardInterrupt:
        say(f"stopped; what was measured is in {out}, and the same command resumes")
        raise
    present(table, out, predict=larger)
