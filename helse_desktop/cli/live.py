"""A live run on the terminal: its output, its input, Ctrl+C, and questions about hosts."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from helse_desktop.cli.approval import keyboard
from helse_desktop.cli.common import is_quiet, say, warn
from helse_desktop.cli.install_log import WIPE, FoldedLog
from helse_desktop.cli.pen import Pen
from helse_desktop.cli.terminal_codes import TerminalFilter
from helse_desktop.model.events import (
    Event,
    HostAnswered,
    HostAsked,
    HostDecision,
    Notice,
    Output,
    SetupOutput,
    StepRecorded,
    Stream,
)
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.runs import Run

_DESCRIPTORS = {Stream.STDOUT: 1, Stream.STDERR: 2}
DECISIONS = {"o": HostDecision.ONCE, "y": HostDecision.ONCE, "a": HostDecision.ALWAYS}


class LiveOutput:
    def __init__(self, *, shows_output: bool) -> None:
        self._shows_output = shows_output
        # A pipe or a file gets the exact bytes. A terminal would obey them, so it gets only text and colours.
        self._pen = Pen()
        self._filters = {stream: TerminalFilter(self._pen) for stream, fd in _DESCRIPTORS.items() if os.isatty(fd)}
        self._setup_filter = TerminalFilter(self._pen if Stream.STDERR in self._filters else None)
        self._install_log = FoldedLog()
        self._mid_line = False
        self._reader_left = False
        self.write_error: OSError | None = None  # why output was lost, when it was not that its reader left
        self._question: HostAsked | None = None

    async def watch(self, run: Run, *, forward_stdin: bool) -> RunResult:
        with keyboard() as answers, contextlib.ExitStack() as stack:
            stack.enter_context(stop_on_signals(run.stop))
            if forward_stdin and sys.stdin:
                read_in_background(0, lambda data: self._typed(run, data, is_keyboard=answers is sys.stdin))
            else:
                run.close_stdin()
            keys_taken = answers is sys.stdin and forward_stdin
            async for batch in run.follow():
                # In a thread, so that a stalled pipe cannot keep the loop from enforcing the deadline.
                await asyncio.to_thread(self.show, batch)
                if self._reader_left:
                    run.stop()
                if self._question and answers and not keys_taken:
                    keys_taken = True
                    read_in_background(answers.fileno(), lambda data: self._answered(run, data))
            await asyncio.to_thread(self._end_line, is_last=True)
            return await run.wait()

    async def replay(self, run: Run, on_reader_left: Callable[[], None]) -> None:
        """Show a run that takes no input, from its start to its end."""
        async for batch in run.follow():
            await asyncio.to_thread(self.show, batch)
            if self._reader_left:
                on_reader_left()
        await asyncio.to_thread(self._end_line, is_last=True)

    async def _typed(self, run: Run, data: bytes, *, is_keyboard: bool) -> None:
        if is_keyboard and self._question:
            await self._answered(run, data)
        elif data:
            await run.write(data)
        else:
            run.close_stdin()

    async def _answered(self, run: Run, data: bytes) -> None:
        if question := self._question:
            self._question = None
            key = data.strip()[:1].lower().decode(errors="replace")
            run.answer(question.host, question.port, DECISIONS.get(key, HostDecision.DENY))

    def show(self, batch: list[Event]) -> None:
        for event in self._install_log.fold(batch):
            if isinstance(event, Output) and self._shows_output:
                shown = self._filters.get(event.stream)
                data = shown.feed(event.text).encode() if shown else event.untrusted_data
                self._write(event.stream, data)
            elif isinstance(event, SetupOutput) and not is_quiet():
                self._write(Stream.STDERR, self._setup_filter.feed(event.untrusted_text).encode(errors="replace"))
            elif isinstance(event, Notice) and (event.warning or not is_quiet()):
                self._end_line()
                (warn if event.warning else say)(event.text)
            elif isinstance(event, StepRecorded) and not is_quiet():
                self._end_line()
                say(f"Step {event.run_id}: {event.summary}")
            elif isinstance(event, HostAsked):
                self._end_line()
                self._question = event
                warn(f"The code wants to reach {event.host}:{event.port}.")
                warn("Allow it [o]nce, [a]lways for this project, or [d]eny? Type a letter, then Enter.")
            elif isinstance(event, HostAnswered):
                self._question = None

    def _write(self, stream: Stream, data: bytes) -> None:
        if data and (stream is Stream.STDERR or stream in self._filters):
            self._mid_line = not data.endswith((b"\n", WIPE.encode()))
        if sys.platform == "win32" and stream in self._filters:
            # A console reads a descriptor's bytes in its own code page. Python's stream hands it text.
            console = (sys.stdout if stream is Stream.STDOUT else sys.stderr).buffer
            console.write(data)
            console.flush()
            return
        view = memoryview(data)
        while view and not self._reader_left:
            try:
                view = view[os.write(_DESCRIPTORS[stream], view) :]
            except BlockingIOError:
                threading.Event().wait(0.01)
            except OSError as error:
                self._reader_left = True
                # A broken pipe is as in `helse run ... | head`, and a terminal that fails has been closed.
                if not isinstance(error, ConnectionError) and stream not in self._filters:
                    self.write_error = error

    def _end_line(self, *, is_last: bool = False) -> None:
        if self._mid_line and not (is_last and is_quiet()):
            self._write(Stream.STDERR, b"\n")
        if self._pen.is_used:
            self._write(list(self._filters)[-1], self._pen.reset().encode())
            self._mid_line = False


@contextlib.contextmanager
def stop_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if number == signal.SIGINT or earlier[number] is not signal.SIG_IGN:  # `nohup` is to be respected.
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def read_in_background(fd: int, deliver: Callable[[bytes], Coroutine[Any, Any, None]]) -> None:
    """Deliver each chunk, then an empty one at the end. A daemon thread works for files, pipes and terminals alike."""
    loop = asyncio.get_running_loop()
    is_terminal = os.isatty(fd)

    def read() -> None:
        if sys.platform != "win32" and is_terminal:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])  # In the background, fail instead of stopping.
        while True:
            try:
                data = os.read(fd, 65536)
            except BlockingIOError:
                threading.Event().wait(0.02)
                continue
            except OSError:
                data = b""
            delivery = deliver(data)
            try:
                asyncio.run_coroutine_threadsafe(delivery, loop).result()
            except (RuntimeError, concurrent.futures.CancelledError):  # The command has ended.
                delivery.close()
                return
            if not data:
                return

    threading.Thread(target=read, daemon=True).start()
