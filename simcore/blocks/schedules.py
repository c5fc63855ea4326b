"""The order in which each job visits pairs of blocks, and how their results are joined."""

from collections.abc import Iterator
from itertools import groupby

from simcore.answers import Neighbors, Pairs
from simcore.blocks.job import Job, even_spans
from simcore.blocks.pools import LocalPool, pool_for
from simcore.blocks.tasks import Piece, Task, lowest, neighbors_task, pairs_task, scores_task
from simcore.strategies import found, keys
from simcore.vectors import Floats
from simcore.workers import progress_bar

LONGEST_EXACT_BLOCK = 200_000
"""Keeps batches coming, so that a long job that is stopped has little to redo."""
BATCH_PAIRS = 4_000_000
_MATRIX_BLOCK = 4096


def _block_rows(job: Job, pool: LocalPool, k: int, budget: float) -> int:
    rows = min(job.block_rows(k, budget), -(-max(job.shape) // pool.width))
    return min(rows, LONGEST_EXACT_BLOCK) if job.strategy.exact else rows


def _left_name(job: Job) -> str:
    return "vectors" if job.symmetric else "queries"


def _label(job: Job) -> str | None:
    return "Comparing blocks" if job.workers.progress else None


def fill_matrix(job: Job, out: Floats) -> None:
    pool = pool_for(job)
    size = min(_MATRIX_BLOCK, job.block_rows(0, pool.budget / 2), int((pool.budget / 16) ** 0.5))
    tasks = [
        Task(
            scores_task,
            Piece.of(_left_name(job), rows),
            Piece.of("vectors", columns),
            job.block_strategy,
        )
        for rows in even_spans(job.shape[0], size)
        for columns in even_spans(job.shape[1], size)
        if not job.symmetric or rows.start <= columns.start
    ]
    with progress_bar(_label(job), len(tasks)) as advance:
        for task, scores in pool.results(tasks):
            out[task.left.span, task.right.span] = scores
            if job.symmetric and task.left != task.right:
                out[task.right.span, task.left.span] = scores.T
            advance()


def neighbor_batches(job: Job, k: int, start: int) -> Iterator[Neighbors]:
    """A block of rows at a time.

    If every row's list fits in memory, each pair of blocks is compared once and credited to
    both; otherwise each block of rows is compared with the whole corpus.
    """
    pool, strategy = pool_for(job), job.block_strategy
    list_bytes = 8 * k * (job.shape[0] - start)
    mutual = job.symmetric and list_bytes <= job.budget / 3
    size = _block_rows(job, pool, k, pool.budget - list_bytes * (mutual and job.executor is None))
    lefts = [Piece.of(_left_name(job), rows) for rows in even_spans(job.shape[0], size, start)]
    earlier = even_spans(start if job.symmetric else job.shape[1], size)
    others = [Piece.of("vectors", rows) for rows in earlier]
    lists: dict[range, keys.Keys] = {}
    recalls: list[float | None] = []

    def known(piece: Piece) -> keys.Keys:
        if piece.block not in lists:
            lists[piece.block] = keys.empty(len(piece.block), k)
        skip = piece.rows.start - piece.block.start
        return lists[piece.block][skip : skip + len(piece.rows)]

    def tasks(meetings: list[tuple[Piece, Piece]]) -> Iterator[Task]:
        for left, right in meetings:
            both = mutual and right.rows.start > left.rows.start
            arguments = known(left).copy(), known(right).copy() if both else None
            yield Task(neighbors_task, left, right, strategy, arguments)

    def merge(task: Task, result: tuple[list[keys.Keys], float | None]) -> None:
        for piece, new in zip((task.left, task.right), result[0], strict=False):
            known(piece)[:] = keys.best(k, known(piece), new)
        recalls.append(result[1])

    def partners(place: int) -> list[Piece]:
        if mutual:
            return others + lefts[place + 1 :]
        return [*lefts[place:], *lefts[:place], *others] if job.symmetric else others

    # Blocks meet themselves first, so that every row has a floor before the rest. A meeting of
    # two blocks is twice that work, so on a cluster it is halved.
    own = [(left, left) for left in lefts] if mutual else []
    parts = 2 if pool.width > 1 else 1
    rest = [
        (Piece.of(left.name, left.span, rows), right)
        for place, left in enumerate(lefts)
        for right in partners(place)
        for rows in even_spans(
            left.rows.stop, -(-len(left.rows) // (1 if left == right else parts)), left.rows.start
        )
    ]
    with progress_bar(_label(job), len(own) + len(rest)) as advance:
        for task, result in pool.results(tasks(own)):
            merge(task, result)
            advance()
        waiting = {
            block: len(list(group)) for block, group in groupby(left.block for left, _ in rest)
        }
        results = pool.results(tasks(rest))
        for left in lefts:
            for _ in range(waiting.get(left.block, 0)):
                merge(*next(results))
                advance()
            ids, scores = keys.unpack(lists.pop(left.block))
            yield Neighbors(ids, scores, job.shape, strategy.spec, lowest(recalls), left.rows.start)


def pair_batches(job: Job, threshold: float, start: int) -> Iterator[Pairs]:
    """A strip of left rows at a time, as tall as the pairs that it yields allow."""
    pool, strategy = pool_for(job), job.block_strategy
    size = _block_rows(job, pool, 0, 0.7 * pool.budget)
    room = int(0.3 * pool.budget / 2)  # joining the parts of a batch takes as much again
    if strategy.exact:
        room = min(room, BATCH_PAIRS * found.BYTES_PER_PAIR)
    lefts, rights = (even_spans(rows, size) for rows in job.shape)

    def tasks(first: int, height: int) -> Iterator[Task]:
        for block in lefts:
            for rows in even_spans(block.stop, height, max(first, block.start)):
                left = Piece.of(_left_name(job), block, rows)
                partners = [left] if job.symmetric else []
                for right in rights:
                    lowest_id = max(right.start, rows.stop if job.symmetric else 0)
                    if lowest_id < right.stop:
                        partners.append(Piece.of("vectors", right, slice(lowest_id, right.stop)))
                for piece in partners:
                    yield Task(pairs_task, left, piece, strategy, (threshold,), room)

    def strips(first: int, height: int) -> Iterator[Pairs]:
        parts, recalls, counter = [], [], found.PairCounter(room)
        for task, (part, recall) in pool.results(tasks(first, height)):
            counter.add(len(part[0]))
            parts.append(part)
            recalls.append(recall)
            if task.right.rows.stop == job.shape[1]:
                batch = found.in_order(found.join(parts))
                estimate, parts, recalls, counter = lowest(recalls), [], [], found.PairCounter(room)
                yield Pairs(*batch, job.shape, task.left.rows, strategy.spec, estimate)

    height = tallest = -(-size // 2) if pool.width > 1 else size
    with progress_bar(_label(job), job.shape[0] - start) as advance:
        while start < job.shape[0]:
            try:
                for batch in strips(start, height):
                    start = batch.rows.stop
                    advance(len(batch.rows))
                    yield batch
                    if height < tallest and 8 * len(batch) * found.BYTES_PER_PAIR < room:
                        height = min(tallest, 3 * height)
                        break
            except found.TooManyPairs:
                if height == 1:
                    raise
                height = -(-min(height, job.shape[0] - start) // 4)
