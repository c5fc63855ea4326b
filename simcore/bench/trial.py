"""One case from its first call to its last: what to measure next, and when to stop."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import msgspec

from simcore.bench.contestants import Function
from simcore.bench.launcher import Launcher
from simcore.bench.measure import Task
from simcore.bench.peak import MEGABYTE
from simcore.bench.processes import Failure, Limits, Worker
from simcore.bench.records import Record
from simcore.bench.statistics import is_tight
from simcore.bench.sweep import Sweep
from simcore.bench.truth import Truth
from simcore.strategies import Strategy

# A first call this quick is cheap to throw away, and short enough for cold caches to show in it.
_CHEAP_SECONDS = 0.5
_MOST_DISCARDED = 2
# A case is skipped only when its forecast passes a limit by this factor.
_HOPELESS = 1.5
# Times shorter than this are too noisy to fit an exponent to, and are carried forward linearly.
_TELLING_SECONDS = 0.1


@dataclass
class Trial:
    task: Task
    strategy: Strategy | Function
    seeds: Sequence[int | None]
    record: Record
    # The same spec at each smaller size, in order.
    smaller: Sequence[Record]
    worker: Worker | None = None
    outlasted: float = 0.0  # The seconds after which the budget cut a call short.
    _resting: bool = False  # Between turns, and so fit to take a command.

    def wants_more(self, sweep: Sweep) -> bool:
        times = self.record.times
        if self.record.status != "ok" or len(times) >= sweep.repeats:
            return False
        spent = [sample.searching for sample in self.record.samples]
        if spent and sum(spent) + median(spent) > min(sweep.case_time, sweep.timeout):
            return False
        singly = [sample.lookups.mean for sample in self.record.samples if sample.lookups]
        return len(times) < len(self.seeds) or not (is_tight(times) and is_tight(singly or times))

    def forecast(self) -> float:
        """Seconds that the next call should take, erring low; 0 when nothing is known."""
        if self.record.samples:
            return median(sample.searching for sample in self.record.samples)
        timed = [(each.case.n, each.cost) for each in self.measured_before()]
        if timed and timed[-1][1] < _TELLING_SECONDS:
            timed = timed[-1:]
        return max(self.outlasted, _extrapolate(timed, self.task.case.n))

    def hopeless(self, limits: Limits) -> str | None:
        """Why the smaller sizes show that this one cannot finish, if they do."""
        for record in self.smaller:
            if record.status in ("timeout", "memory"):
                return f"at n = {record.case.n:,}, {record.reason}"
        if (seconds := self.forecast()) > _HOPELESS * limits.seconds:
            return f"smaller sizes point to {seconds:,.1f} s, past the {limits.seconds:g} s timeout"
        peaks = [(each.case.n, each.samples[-1].peak_bytes) for each in self.measured_before()]
        # One size cannot tell a fixed buffer from memory that grows.
        telling = len(peaks) > 1 and peaks[-2][1] > MEGABYTE
        peak = _extrapolate(peaks, self.task.case.n, least=0) if telling else 0
        if peak > _HOPELESS * limits.memory:
            return f"smaller sizes point to {peak / MEGABYTE:,.0f} MB, past the memory limit"
        return None

    def take_turn(self, launcher: Launcher, truth: Truth, sweep: Sweep, limits: Limits) -> None:
        """Add one sample to the record, or raise `Failure`."""
        record, case = self.record, self.task.case
        cheap, warmup, self._resting = 0.0, 0.0, False
        if self.worker is None:
            self.worker, warmup = launcher.launch(self.task, self.strategy, limits)
            if case.workers:
                cheap = sweep.case_time  # What Dask's workers load cannot be seen from here.
            elif max(case.n, case.queries) > self.strategy.warm_up_rows:
                cheap = _CHEAP_SECONDS

        self.worker.resume()
        seed = self.seeds[len(record.samples) % len(self.seeds)]
        for discarded in range(_MOST_DISCARDED + 1):
            self.outlasted = limits.until - time.monotonic()
            sample, clock = self.worker.ask("measure", truth, seed, limits=limits)
            self.outlasted = 0
            cold = clock.is_cold or clock.seconds < cheap
            if not cold or discarded == _MOST_DISCARDED:
                break
            warmup, cheap = warmup + clock.seconds, 0.0
        # The harness polls, so a call can pass a limit and end before it is seen to.
        if sample.seconds > limits.seconds:
            raise limits.too_slow()
        if sample.peak_bytes > limits.memory:
            raise limits.too_large()

        record.samples.append(sample)
        record.warmup_seconds = max(record.warmup_seconds, warmup)
        if len(record.samples) == 1:
            self._add_facts(self.worker, limits)
        if self.worker:
            self.worker.pause()
            self._resting = True

    def close(self) -> None:
        worker, self.worker = self.worker, None
        if worker is None:
            return
        with contextlib.closing(worker), contextlib.suppress(Failure):
            lookups = self._resting and self.record.samples[-1].lookups
            if lookups and lookups.index_bytes is None:
                worker.resume()
                size = worker.ask("release_index", limits=Limits(until=time.monotonic() + 5))
                self.record.facts = msgspec.structs.replace(
                    self.record.facts, index={"index_bytes": size}
                )
            if self.task.case.workers and self._resting:
                # A cluster that is killed leaves its folders and semaphores behind.
                worker.resume()
                worker.ask("stop_cluster", limits=Limits(until=time.monotonic() + 5))

    def _add_facts(self, worker: Worker, limits: Limits) -> None:
        with contextlib.suppress(Failure):
            self.record.facts = worker.ask("facts", limits=limits)
            return
        self.close()  # The sample stands without them.

    def measured_before(self) -> list[Record]:
        return [record for record in self.smaller if record.status == "ok" and record.samples]


def _extrapolate(points: Sequence[tuple[int, float]], n: int, least: float = 1) -> float:
    """Carry the last two (n, value) points forward as a power of n, from `least` to 2."""
    if not points:
        return 0.0
    (size, value), exponent = points[-1], least
    if len(points) > 1 and value > 0 and points[-2][1] > 0:
        exponent = math.log(value / points[-2][1]) / math.log(size / points[-2][0])
    return value * (n / size) ** min(2, max(least, exponent))
