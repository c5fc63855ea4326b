"""The program that a worker process runs: it obeys commands until the harness goes away."""

import contextlib
import gc
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import Any, NoReturn

import psutil

from simcore.bench.measure import Measurer


def main() -> None:
    threading.Thread(target=_die_with_harness, daemon=True).start()
    with contextlib.suppress(OSError):
        # If the machine runs out of memory, Linux should end a case and nothing else.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        # Simply exiting could beat the other thread to it, and leave the copies running.
        _end_all()


def _serve(harness: Connection) -> NoReturn:
    def tell(kind: str, value: Any) -> None:
        harness.send((kind, value))

    measurer = Measurer(tell)
    own_commands = {"fork": lambda: _fork(harness), "reap": _reap}
    while True:
        command, arguments = harness.recv()
        try:
            action: Any = own_commands.get(command) or getattr(measurer, command)
            tell("done", action(*arguments))
        except Exception as error:
            status = "memory" if isinstance(error, MemoryError) else "error"
            tell("failed", (status, f"{type(error).__name__}: {error}"))


def _fork(harness: Connection) -> int:
    """Start a copy of this process, with all that it has imported and compiled."""
    line = Connection(recv_handle(harness))
    # Collecting what is already here would cost each copy time before every call.
    gc.freeze()
    pid = os.fork()
    if pid == 0:
        try:
            harness.close()
            _serve(line)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    # In a group of its own, one signal reaches the case and any process that it starts.
    os.setpgid(pid, pid)
    line.close()
    return pid


def _reap(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _die_with_harness() -> None:
    # Nothing is ever written to standard input, so this returns when the harness has ended.
    os.read(0, 1)
    _end_all()


def _end_all() -> None:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
