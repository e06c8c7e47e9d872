"""An ordered, bounded and lazy map over local processes.

Workers are spawned, never forked: polars hangs after a fork. The standard pools do not serve here. One worker's death
breaks the whole pool without saying which item it had, and their workers import the caller's script again.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from unitrace._job._worker import receive, send

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 4  # items in flight for each worker, so that one slow item does not idle the rest
_START = "import sys; sys.path[:] = sys.argv[1:]; from unitrace._job._worker import serve; serve()"


@dataclass(frozen=True)
class Died:
    """In place of the result for an item whose process ended."""

    how: str


class _Workers:
    """A process for each thread that calls, started on first use and again after a death."""

    def __init__(self) -> None:
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def call(self, message: bytes) -> bytes | Died:
        try:
            process = self._own()
        except OSError as error:
            return Died(f"could not start ({error.strerror})")
        if process is None:
            return Died("was stopped")
        assert process.stdin and process.stdout
        with suppress(OSError):
            send(process.stdin, message)
            if answer := receive(process.stdout):
                return answer
        status = _end(process)
        return Died(f"was killed by signal {-status}" if status < 0 else f"ended with status {status}")

    def _own(self) -> "subprocess.Popen[bytes] | None":
        thread = threading.get_ident()
        with self._lock:
            if self._stopped:
                return None
            if thread not in self._processes or self._processes[thread].poll() is not None:
                self._processes[thread] = _spawn()
            return self._processes[thread]

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in self._processes.values():
                process.kill()

    def reap(self) -> None:
        for process in self._processes.values():
            _end(process)


def _spawn() -> "subprocess.Popen[bytes]":
    """In a session of its own, so that Ctrl-C reaches only the parent, which ends it."""
    return subprocess.Popen(
        [sys.executable, "-c", _START, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
        start_new_session=True,
    )


def _end(process: "subprocess.Popen[bytes]") -> int:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    return process.wait()


def process_map(function: Callable[[T], R], items: Iterable[T], *, workers: int) -> Generator[R | Died, None, None]:
    """Closing the generator ends the processes. An exception in `function` counts as its process's death."""
    processes, threads = _Workers(), ThreadPoolExecutor(workers)
    pending: deque[Future[bytes | Died]] = deque()

    def oldest() -> R | Died:
        answer = pending.popleft().result()
        return answer if isinstance(answer, Died) else pickle.loads(answer)

    try:
        for item in items:
            pending.append(threads.submit(processes.call, pickle.dumps((function, item), pickle.HIGHEST_PROTOCOL)))
            if len(pending) >= _AHEAD * workers:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        processes.stop()
        threads.shutdown(cancel_futures=True)
        processes.reap()
