import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.core.threads import Workers, spans
from simcore.engine import found
from simcore.engine.found import Found
from simcore.strategies import Search, Strategy, finishing
from simcore.strategies.tiled import settle

Tensor = Any
Tiles = Iterator[tuple[slice, Tensor]]

_torch_settings = threading.Lock()
_REDO = np.float32(np.nan)
"""Has a score worked out again in float64, so that it does not follow the size of its tile."""


@dataclass(frozen=True)
class Torch(Strategy):
    """Full-precision tiles on a torch device, reduced there."""

    name: ClassVar[str] = "torch"
    exact: ClassVar[bool] = True
    requires: ClassVar[tuple[str, str]] = ("torch", "text")
    collapses: ClassVar[bool] = True

    device: str | None = None

    def matrix(self, search: Search, out: Floats) -> Floats:
        def store(rows: slice, tiles: Tiles) -> None:
            for columns, tile in tiles:
                scores = tile.clamp_(min=-1).cpu().numpy()
                settle(scores, search.query_rows, rows, search.corpus_rows, columns)
                out[rows, columns] = scores
                if search.symmetric and rows != columns:
                    out[columns, rows] = scores.T

        self._over_strips(search, store, triangular=search.symmetric)
        return out

    def top_k(self, search: Search, k: int) -> Ranked:
        import torch

        count = finishing.fetch_count(search, k, exact=True)

        def select(rows: slice, tiles: Tiles) -> Ranked:
            best: list[tuple[Tensor, Tensor]] = []
            for columns, tile in tiles:
                scores, ids = tile.topk(min(count, tile.shape[1]), sorted=False)
                best.append((ids + columns.start, scores))
                ids, scores = (torch.cat(parts, dim=1) for parts in zip(*best, strict=True))
                scores, picks = scores.topk(min(count, scores.shape[1]), sorted=False)
                best = [(ids.gather(1, picks), scores)]
            return best[0][0].cpu().numpy(), best[0][1].cpu().numpy()

        ids, scores = map(
            np.concatenate, zip(*self._over_strips(search, select, False), strict=True)
        )
        return finishing.finish_top_k(search, k, (ids, scores * _REDO), exact=True)

    def pairs(self, search: Search, threshold: float) -> Found:
        def collect(rows: slice, tiles: Tiles) -> Found:
            parts = []
            for columns, tile in tiles:
                left, right = (tile >= finishing.loosened(threshold)).nonzero(as_tuple=True)
                columns_of_part = (left + rows.start, right + columns.start, tile[left, right])
                left, right, scores = (column.cpu().numpy() for column in columns_of_part)
                parts.append(
                    finishing.finish_pairs(search, (left, right, scores * _REDO), threshold)
                )
                search.counter.add(len(parts[-1][0]))
            return found.join(parts)

        return found.join(self._over_strips(search, collect, triangular=search.symmetric))

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return []  # importing torch takes seconds, so it runs only when it is asked for

    def _over_strips(
        self, search: Search, reducer: Callable[[slice, Tiles], Any], triangular: bool
    ) -> list[Any]:
        import torch

        device = self._device()
        on_cpu = device.type == "cpu"
        size = 1024 if on_cpu else 8192
        corpus = torch.from_numpy(search.corpus).to(device)
        queries = corpus if search.symmetric else torch.from_numpy(search.queries).to(device)
        stop = threading.Event()

        def tiles(rows: slice) -> Tiles:
            for columns in spans(len(corpus), size, rows.start if triangular else 0):
                if stop.is_set():
                    raise InterruptedError
                yield columns, _products(queries[rows], corpus[columns])

        workers = search.workers if on_cpu else Workers(1, search.workers.progress)
        try:
            with _exact_and_serial(device):
                strips = spans(len(queries), size)
                return workers.map(lambda rows: reducer(rows, tiles(rows)), strips, "Comparing")
        finally:
            stop.set()

    def _device(self) -> Any:
        import torch

        default = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        try:
            return torch.empty(0, device=self.device or default).device
        except (RuntimeError, AssertionError) as error:
            reason = str(error).splitlines()[0]
            raise ValueError(f"torch cannot use device={self.device}: {reason}") from None


def _products(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T`, summed in stretches short enough to stay within 1e-5."""
    first, *rest = spans(a.shape[1], 1024)
    return sum((a[:, part] @ b[:, part].T for part in rest), a[:, first] @ b[:, first].T)


@contextmanager
def _exact_and_serial(device: Any) -> Iterator[None]:
    """No TF32 or autocast, and one thread a tile so that rounding does not follow the count."""
    import torch

    with _torch_settings:
        precision, threads = torch.get_float32_matmul_precision(), torch.get_num_threads()
        torch.set_float32_matmul_precision("highest")
        torch.set_num_threads(1)
        try:
            with torch.autocast(device.type, enabled=False):
                yield
        finally:
            torch.set_float32_matmul_precision(precision)
            torch.set_num_threads(threads)
