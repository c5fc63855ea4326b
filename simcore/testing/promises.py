"""One check for each promise that a strategy makes."""

import _thread
import multiprocessing
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from simcore.execution.cutting import blocks_of
from simcore.index import Index
from simcore.testing.subject import Subject, expect

# A strategy should stop within a second. The rest is room for a busy machine.
_SECONDS_TO_STOP = 5


def _clustered(rows: int = 90, dim: int = 24, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    centers = rng.standard_normal((1 + rows // 12, dim))
    return centers[rng.integers(len(centers), size=rows)] + 0.4 * rng.standard_normal((rows, dim))


def _same(answer: list[np.ndarray], other: list[np.ndarray]) -> bool:
    return all(np.array_equal(a, b) for a, b in zip(answer, other, strict=True))


@contextmanager
def _raises(kind: type[BaseException], *words: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        expect([word in str(error) for word in words], f"{str(error)!r} does not mention {words}")
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def takes_any_real_input_and_leaves_it_alone(subject: Subject) -> None:
    import pandas as pd

    base = (10 * _clustered(70)).astype(np.float32)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        np.save(Path(folder, "rows.npy"), base)
        forms: list[Any] = [
            *(base.astype(kind) for kind in ("f2", "f4", "f8", ">f4", "i1", "i8")),
            np.abs(base).astype(np.uint8),
            base > 0,
            base.tolist(),
            pd.DataFrame(base),
            np.asfortranarray(base),
            np.repeat(base, 2, axis=1)[::-1, ::2],
            np.frombuffer(base.tobytes(), np.float32).reshape(base.shape),
            np.load(Path(folder, "rows.npy"), mmap_mode="r"),
        ]
        for form in forms:
            before = np.array(form)
            subject.verify(form)
            expect(np.array_equal(form, before), "the input was written to")


def ignores_magnitude(subject: Subject) -> None:
    base = _clustered()
    for dtype, exponent in (np.float32, 30), (np.float64, 300):
        exponents = np.resize([-exponent, 0, exponent, 9, -9], len(base))
        subject.verify((base * 10.0 ** exponents[:, None]).astype(dtype))


def names_the_first_row_that_is_not_finite(subject: Subject) -> None:
    for job in subject.jobs:
        for value in np.nan, np.inf, -np.inf:
            broken = _clustered()
            broken[[17, 40], 3] = value
            with _raises(ValueError, "row 17"):
                subject.run(job, broken)
            with _raises(ValueError, "row 17", "queries"):
                subject.run(job, _clustered(), queries=broken)


def scores_zero_rows_zero(subject: Subject) -> None:
    vectors = _clustered()
    vectors[[0, 30, 31]] = 0
    for rows in vectors, np.zeros((70, 5)):
        subject.verify(rows, threshold=0)
        for job in subject.jobs:
            *ids, scores = subject.run(job, rows, 0 if job == "pairs" else None)
            expect(scores[ids[0] == 0 if job == "pairs" else 0] == 0, "a zero row has a score")


def scores_hostile_rows_accurately(subject: Subject) -> None:
    base = _clustered(80, 300)
    spiked = base.copy()
    spiked[:, 0] = 3000
    for rows in spiked, 1 + 1e-3 * base, np.abs(base), np.r_[base[:40], -base[:40]]:
        subject.verify(rows, threshold=0.99)
    subject.verify(np.r_[base[:40], -base[:40]], k=100, threshold=-1)
    subject.verify(base, queries=_clustered(13, 300))


def scores_identical_rows_one(subject: Subject) -> None:
    vectors = _clustered(100, 77).astype(np.float32)
    vectors[50:] = vectors[:50]
    vectors[60:70] = vectors[3]
    identical = (vectors[:, None] == vectors).all(axis=2)
    subject.verify(vectors, threshold=1)
    if "matrix" in subject.jobs and not subject.strategy.peer:
        expect(subject.run("matrix", vectors)[0][identical] == 1, "in the matrix")
    if "top-k" in subject.jobs:
        twinned = identical.sum(axis=1) > 1
        expect(subject.run("top-k", vectors)[1][twinned, 0] == 1, "in top_k")
    for queries in (None, vectors) if "pairs" in subject.jobs else ():
        left, right, _ = subject.run("pairs", vectors, 1, queries=queries)
        missing = np.triu(identical, 1) if queries is None else identical.copy()
        missing[left, right] = False
        expect(~missing, "threshold=1 misses a pair")


def breaks_ties_by_lowest_id(subject: Subject) -> None:
    if "top-k" not in subject.jobs:
        return
    ids = subject.run("top-k", np.ones((70, 3)), 3)[0]
    expect(ids[[0, 2, 69]] == [[1, 2, 3], [0, 1, 3], [0, 1, 2]], "among identical rows")
    ids = subject.run("top-k", np.eye(70), 3)[0]
    if subject.strategy.exact:
        expect(ids[[0, 2, 69]] == [[1, 2, 3], [0, 1, 3], [0, 1, 2]], "among rows that score 0")
    for k in 1, 89, 1000:
        subject.verify(_clustered(), k=k)


def works_at_every_size(subject: Subject) -> None:
    for rows, dim in (0, 4), (1, 4), (2, 4), (70, 1), (70, 33), (6, 8192):
        subject.verify(_clustered(rows, dim))
        for queries in 0, 1:
            subject.verify(_clustered(rows, dim), queries=_clustered(queries, dim, seed=1))
    subject.verify(np.full((3, 8192), 0.1) + np.tri(3, 8192, 5000))


def refuses_an_answer_that_cannot_fit(subject: Subject) -> None:
    vectors = np.ones((2_000_000, 1), np.float32)
    for job, instead in ("matrix", "top_k"), ("top-k", "iter_top_k"), ("pairs", "iter_pairs"):
        if job in subject.jobs:
            with _raises(MemoryError, "GB", instead):
                subject.run(job, vectors, len(vectors) if job == "top-k" else 0.5)


def answers_alike_on_any_threads(subject: Subject) -> None:
    if subject.strategy.peer:
        return
    vectors = _clustered(1100 if subject.strategy.own_threads else 150, 70)
    for job in subject.jobs:
        alone = subject.run(job, vectors, threads=1)
        expect(
            _same(alone, subject.run(job, vectors, threads=3)), f"{job} follows the thread count"
        )
        with ThreadPoolExecutor(3) as pool:
            calls = [pool.submit(subject.run, job, vectors, threads=2) for _ in range(3)]
        expect([_same(alone, call.result()) for call in calls], f"{job} from several threads")


def answers_alike_in_blocks(subject: Subject) -> None:
    """Another's strategy is run on each pair of blocks, so its answer need only be true."""
    strategy = subject.strategy
    own = type(strategy).__module__.startswith("simcore.") and not strategy.peer
    vectors = _clustered(600 if strategy.own_threads else 150, 40)
    vectors[::9], vectors[50] = vectors[4], 0
    options: dict[str, Any]
    for options in [{}] + [{"executor": subject.cluster}] * (subject.cluster is not None):
        for queries in None, vectors[::2] + 0.1:
            # torch's matrix is handed over as the device rounds it.
            jobs = [
                job for job in subject.jobs if own and (strategy.name, job) != ("torch", "matrix")
            ]
            whole = [subject.run(job, vectors, queries=queries) for job in jobs]
            with blocks_of(len(vectors) * 2 // 5 + 10):
                subject.verify(vectors, queries, **options)
                for job, answer in zip(jobs, whole, strict=True):
                    cut = subject.run(job, vectors, queries=queries, **options)
                    expect(_same(answer, cut), f"{job} follows the size of the blocks")


def works_in_an_index(subject: Subject) -> None:
    if "top-k" not in subject.jobs:
        return
    vectors = _clustered(230).astype(np.float32)
    vectors[::9], vectors[50] = vectors[4], 0
    queries = np.r_[vectors[[4, 50, 229]], vectors[10:16] + 0.1, 1e30 * vectors[7:8]]
    index = Index(vectors[:150], strategy=subject.strategy)
    for stop in 152, 153, 230:
        index.add(vectors[len(index) : stop])
        subject.verify_index(index, vectors[:stop], queries)
    subject.verify_index(index, vectors, queries, k=1000)
    if not subject.estimates:
        expect(index.top_k(vectors[4], 3).scores == 1, "identical rows do not score 1")


def works_after_fork(subject: Subject) -> None:
    if subject.strategy.peer or "fork" not in multiprocessing.get_all_start_methods():
        return
    subject.verify(_clustered())
    child = multiprocessing.get_context("fork").Process(target=subject.verify, args=(_clustered(),))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join(60)
    child.kill()
    expect(child.exitcode == 0, "the child hung or failed")


def stops_on_ctrl_c(subject: Subject) -> None:
    one_call = subject.strategy.peer or subject.strategy.name == "matmul"
    if one_call or threading.current_thread() is not threading.main_thread():
        return
    vectors = np.random.default_rng(0).standard_normal((400_000, 32), np.float32)
    job = "top-k" if "top-k" in subject.jobs else subject.jobs[-1]
    vectors = vectors[:10_000] if job == "matrix" else vectors
    stopped = threading.Event()

    def press_ctrl_c() -> None:
        # Again if need be, as Python drops an interrupt that lands in a garbage-collector hook.
        pause = 0.3
        while not stopped.wait(pause):
            _thread.interrupt_main()
            pause = _SECONDS_TO_STOP / 2

    # A shell starts its background jobs with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    deadline = time.monotonic() + _SECONDS_TO_STOP
    with _raises(KeyboardInterrupt):
        try:
            threading.Thread(target=press_ctrl_c, daemon=True).start()
            while time.monotonic() < deadline:
                subject.run(job, vectors)
        finally:
            stopped.set()
            signal.signal(signal.SIGINT, handler)
    expect(time.monotonic() < deadline, "it ran on")
    subject.verify(_clustered())


PROMISES = (
    takes_any_real_input_and_leaves_it_alone,
    ignores_magnitude,
    names_the_first_row_that_is_not_finite,
    scores_zero_rows_zero,
    scores_hostile_rows_accurately,
    scores_identical_rows_one,
    breaks_ties_by_lowest_id,
    works_at_every_size,
    refuses_an_answer_that_cannot_fit,
    answers_alike_on_any_threads,
    answers_alike_in_blocks,
    works_in_an_index,
    works_after_fork,
    stops_on_ctrl_c,
)
