"""Worker processes as the harness sees them: starting them, and holding them to limits."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import IO, Any

import psutil

from simcore.bench.machine import worker_environment
from simcore.bench.peak import MEGABYTE
from simcore.bench.records import Status

_POLL_SECONDS = 0.02
_SCAN_SECONDS = 0.5
# For what the timeout does not cover: importing, compiling and marking the answer.
_UNTIMED_SECONDS = 900
OUT_OF_BUDGET = "the budget ran out"


class Failure(Exception):
    """A case ended without a result."""

    def __init__(self, status: Status, reason: str, limit: float | None = None) -> None:
        super().__init__(reason)
        self.status, self.reason, self.limit = status, " ".join(reason.split())[:500], limit


@dataclass(frozen=True)
class Limits:
    seconds: float = math.inf
    memory: float = math.inf
    until: float = math.inf  # The end of the budget, on the monotonic clock.

    def too_slow(self) -> Failure:
        return Failure("timeout", f"a call took over {self.seconds:g} s", self.seconds)

    def too_large(self) -> Failure:
        return Failure("memory", f"a call took over {self.memory / MEGABYTE:,.0f} MB", self.memory)


NO_LIMITS = Limits()


class Worker:
    """One process, which leads a process group of its own."""

    def __init__(
        self, line: Connection, pid: int, log: IO[bytes], reap: Callable[[], int | None]
    ) -> None:
        self._line, self._pid, self._log, self._reap = line, pid, log, reap
        self._closed = False

    @classmethod
    def start(cls, descriptors: Sequence[int]) -> "Worker":
        ours, theirs = Pipe()
        log = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the process)
        environment = worker_environment() | {
            # The worker must find the same simcore and the same plug-ins as this process.
            "PYTHONPATH": os.pathsep.join(os.path.realpath(entry) for entry in sys.path),
            "NUMBA_THREADING_LAYER": "forksafe",
        }
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "simcore.bench.worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=[theirs.fileno(), *descriptors],
                process_group=0,
            )

        def reap() -> int:
            with log, process:
                return process.wait()

        return cls(ours, process.pid, log, reap)

    def fork(self) -> "Worker":
        ours, theirs = Pipe()
        with theirs:
            try:
                self._line.send(("fork", ()))
                send_handle(self._line, theirs.fileno(), self._pid)
                pid = self._await(NO_LIMITS)
            except (EOFError, OSError):
                raise Failure("error", "the process to copy has ended") from None

        def reap() -> int | None:
            with contextlib.suppress(Failure):
                return self.ask("reap", pid)
            return None

        return Worker(ours, pid, self._log, reap)

    def ask(self, command: str, *arguments: Any, limits: Limits = NO_LIMITS) -> Any:
        """Run one command. After a `Failure` the process is of no more use."""
        if self._closed:
            raise Failure("error", "the process has ended")
        logged = os.fstat(self._log.fileno()).st_size
        try:
            self._line.send((command, arguments))
            return self._await(limits)
        except (EOFError, ConnectionError):
            raise self._crash(logged) from None

    def pause(self) -> None:
        """Stop it, for idle BLAS and OpenMP threads spin and would slow the next case."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def close(self) -> int | None:
        """End the process and any that it started, and return its exit status."""
        if self._closed:
            return None
        self._signal(signal.SIGKILL)
        self._closed = True
        self._line.close()
        return self._reap()

    def _signal(self, number: int) -> None:
        if not self._closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, number)

    def _await(self, limits: Limits) -> Any:
        asked = time.monotonic()
        deadline, untimed = math.inf, 0.0
        growth = None
        while True:
            if self._line.poll(_POLL_SECONDS):
                kind, value = self._line.recv()
                if kind == "done":
                    return value
                if kind == "failed":
                    raise Failure(*value)
                if kind == "start":
                    deadline, growth = time.monotonic() + limits.seconds, _Growth(self._pid, value)
                elif kind == "loading":
                    deadline, untimed = deadline + value, untimed + value
                else:
                    deadline, growth, asked = math.inf, None, time.monotonic()
            now = time.monotonic()
            # The slack covers loading that the worker has yet to report.
            if now > deadline + 0.25:
                raise limits.too_slow()
            if now > limits.until:
                raise Failure("skipped", OUT_OF_BUDGET)
            if growth and growth.bytes() > limits.memory:
                raise limits.too_large()
            if (untimed if growth else now - asked) > _UNTIMED_SECONDS:
                raise Failure("timeout", f"loading or marking took over {_UNTIMED_SECONDS} s")

    def _crash(self, logged: int) -> Failure:
        # Let it finish dying, or the signal from `close` would hide the cause.
        with contextlib.suppress(psutil.Error):
            process, patience = psutil.Process(self._pid), time.monotonic() + 2
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < patience:
                time.sleep(_POLL_SECONDS)
        size = os.fstat(self._log.fileno()).st_size
        printed = os.pread(self._log.fileno(), 300, max(logged, size - 300))
        last_words = printed.decode(errors="replace").strip().splitlines()[-1:]
        code = self.close()
        if code == -signal.SIGKILL:
            return Failure("memory", "the process was killed, as happens when memory runs out")
        ending = f"crashed: {signal.strsignal(-code)}" if code and code < 0 else f"exited ({code})"
        return Failure("error", "; ".join([f"the process {ending}", *last_words]))


class _Growth:
    """How much a process and its descendants have grown since a call began."""

    def __init__(self, pid: int, resident: int) -> None:
        self._root = psutil.Process(pid)
        self._before = {self._root: resident}
        self._scanned = time.monotonic()

    def bytes(self) -> int:
        with contextlib.suppress(psutil.Error):
            # Listing processes is slow enough to disturb the timing if done at every poll.
            if time.monotonic() - self._scanned > _SCAN_SECONDS:
                self._scanned = time.monotonic()
                for child in self._root.children(recursive=True):
                    self._before.setdefault(child, _resident(child))
        return sum(max(0, _resident(each) - before) for each, before in self._before.items())


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
