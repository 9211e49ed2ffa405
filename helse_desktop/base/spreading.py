"""Spreading many jobs over the processors, since Python's threads only take turns.

The caller's thread works too, and a process gets a job only once it has started. So one that is slow to start, or
cannot, costs nothing. `multiprocessing` would run the program of whoever uses the Python API once more in each process.
"""

from __future__ import annotations

import contextlib
import errno
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, Generic, TypeVar

from helse_desktop.base.direct_imports import import_directly
from helse_desktop.base.launching import module_command

Job = TypeVar("Job")
Result = TypeVar("Result")
Tick = Callable[[], None]  # Long work calls it now and then, and it raises to end that work.

_MAX_PROCESSES = 5  # More would only wait for the disk, and for each other's locks in the kernel.
_TICK_S = 0.05


def spare_processors() -> int:
    if sys.platform == "win32":  # Starting a process is slow there, and two cannot safely append to one file.
        return 0
    if sys.platform == "linux":
        usable = len(os.sched_getaffinity(0))
    else:
        usable = os.cpu_count() or 1
    return min(usable - 1, _MAX_PROCESSES)


@contextlib.contextmanager
def spread(
    work: Callable[[Job, Tick], Result], jobs: Iterable[Job], tick: Tick, most_processes: int
) -> Iterator[Iterator[Result]]:
    """Gives the results in any order. `work` is pickled. When the block ends, no job is being worked on any more."""
    crew = _Crew(work, jobs)
    try:
        crew.hire(min(most_processes, spare_processors()))
        yield crew.results(tick)
    finally:
        crew.dismiss()


class _Crew(Generic[Job, Result]):
    def __init__(self, work: Callable[[Job, Tick], Result], jobs: Iterable[Job]) -> None:
        self._work, self._jobs = work, deque(jobs)
        self._count = len(self._jobs)
        self._outcomes: queue.SimpleQueue[Result | Exception] = queue.SimpleQueue()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._threads: list[threading.Thread] = []

    def hire(self, processes: int) -> None:
        pipe, work = subprocess.PIPE, pickle.dumps(self._work)
        with contextlib.suppress(OSError, RuntimeError):  # The limit on processes also counts threads.
            for _ in range(processes):
                # In a session of its own, it gets no Ctrl+C. We end it, or else it ends when its stdin closes.
                process = subprocess.Popen(
                    module_command(__name__), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
                )
                self._processes.append(process)
                thread = threading.Thread(target=self._supply, args=(work, process.stdin, process.stdout))
                thread.start()
                self._threads.append(thread)

    def results(self, tick: Tick) -> Iterator[Result]:
        for _ in range(self._count):
            if self._outcomes.empty() and (jobs := self._take()):
                yield self._work(jobs[0], tick)
            elif isinstance(outcome := self._next_outcome(tick), Exception):
                raise outcome
            else:
                yield outcome

    def dismiss(self) -> None:
        self._jobs.clear()
        for process in self._processes:
            process.kill()
        for thread in self._threads:
            thread.join()
        for process in self._processes:
            with contextlib.suppress(BrokenPipeError), process:  # This closes its pipes, and waits for it.
                pass

    def _take(self) -> list[Job]:
        """The next job, if there is one."""
        try:
            return [self._jobs.popleft()]
        except IndexError:
            return []

    def _next_outcome(self, tick: Tick) -> Result | Exception:
        while True:
            with contextlib.suppress(queue.Empty):
                return self._outcomes.get(timeout=_TICK_S)
            tick()

    def _supply(self, work: bytes, to_process: IO[bytes], from_process: IO[bytes]) -> None:
        jobs: list[Job] = []
        try:
            if pickle.load(from_process) != __file__:  # Its Python has found another installation of Helse.
                return
            _send(to_process, work)
            pickle.load(from_process)
            while jobs := self._take():
                _send(to_process, jobs[0])
                self._outcomes.put(pickle.load(from_process))
        except Exception:
            if jobs:
                self._outcomes.put(OSError(errno.ECHILD, "One of Helse's processes ended before its work was done"))


def _send(pipe: IO[bytes], value: object) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def main() -> None:
    """A process of the crew. It ends at once when its Helse does, since the next Helse may want the same files."""
    import_directly()
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    _send(sys.stdout.buffer, __file__)
    work = pickle.loads(inbox.get())
    outcome = None  # The first says only that it is ready.
    while True:
        _send(sys.stdout.buffer, outcome)
        try:
            outcome = work(inbox.get(), lambda: None)
        except Exception as error:
            outcome = error


def _listen(inbox: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            inbox.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
