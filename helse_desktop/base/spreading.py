"""Spreading many small jobs over the processors, since Python's threads only take turns.

The caller's thread works too, and a process gets a job only once it has started. So one that is slow to start, or
cannot, costs nothing. `multiprocessing` would run the program of whoever uses the Python API once more in each process.
"""

from __future__ import annotations

import contextlib
import errno
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Generic, TypeVar

from helse_desktop.base.direct_imports import import_directly
from helse_desktop.base.launching import module_command

Job = TypeVar("Job")
Result = TypeVar("Result")

_MAX_PROCESSES = 5  # More would only wait for the disk, and for each other's locks in the kernel.


def spare_processors() -> int:
    if sys.platform == "win32":  # Starting a process is slow there, and two cannot safely append to one file.
        return 0
    if sys.platform == "linux":
        usable = len(os.sched_getaffinity(0))
    else:
        usable = os.cpu_count() or 1
    return min(usable - 1, _MAX_PROCESSES)


@contextlib.contextmanager
def spread(work: Callable[[Job], Result], jobs: Iterable[Job], processes: int) -> Iterator[Iterator[Result]]:
    """Gives the results in any order. `work` is pickled. When the block ends, no job is being worked on any more."""
    crew = _Crew(work, jobs)
    try:
        crew.hire(processes)
        yield crew.results()
    finally:
        crew.dismiss()


class _Crew(Generic[Job, Result]):
    def __init__(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> None:
        self._work, self._jobs = work, deque(jobs)
        self._count = len(self._jobs)
        self._outcomes: queue.SimpleQueue[Result | Exception] = queue.SimpleQueue()
        self._hired: list[tuple[subprocess.Popen[bytes], threading.Thread]] = []

    def hire(self, processes: int) -> None:
        pipe, work = subprocess.PIPE, pickle.dumps(self._work)
        with contextlib.suppress(OSError):
            for _ in range(processes):
                # In a session of its own, it gets no Ctrl-C. We end it, or else it ends when its stdin closes.
                process = subprocess.Popen(
                    module_command(__name__), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
                )
                thread = threading.Thread(target=self._supply, args=(work, process.stdin, process.stdout))
                thread.start()
                self._hired.append((process, thread))

    def results(self) -> Iterator[Result]:
        for _ in range(self._count):
            if self._outcomes.empty() and (jobs := self._take()):
                yield self._work(*jobs)
            elif isinstance(outcome := self._outcomes.get(), Exception):
                raise outcome
            else:
                yield outcome

    def dismiss(self) -> None:
        self._jobs.clear()
        for process, _ in self._hired:
            process.kill()
        for process, thread in self._hired:
            thread.join()
            with contextlib.suppress(BrokenPipeError), process:  # This closes its pipes, and waits for it.
                pass

    def _take(self) -> list[Job]:
        """The next job, if there is one."""
        try:
            return [self._jobs.popleft()]
        except IndexError:
            return []

    def _supply(self, work: bytes, to_process: IO[bytes], from_process: IO[bytes]) -> None:
        jobs: list[Job] = []
        try:
            _send(to_process, work)
            if pickle.load(from_process) != __file__:  # Its Python has found another installation of Helse.
                return
            while jobs := self._take():
                _send(to_process, *jobs)
                self._outcomes.put(pickle.load(from_process))
        except Exception:
            if jobs:
                self._outcomes.put(OSError(errno.ECHILD, "One of Helse's processes ended before its work was done"))


def _send(pipe: IO[bytes], value: object) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def main() -> None:
    """A process of the crew."""
    gc.disable()
    import_directly()
    jobs, outcomes = sys.stdin.buffer, sys.stdout.buffer
    work = pickle.loads(pickle.load(jobs))
    _send(outcomes, __file__)
    while True:
        try:
            job = pickle.load(jobs)
        except EOFError:
            return
        try:
            outcome = work(job)
        except Exception as error:
            outcome = error
        _send(outcomes, outcome)
