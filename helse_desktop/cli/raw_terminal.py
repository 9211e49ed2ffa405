"""The person's terminal, handed over to a shell in a box: every key goes there, and its size follows the window's."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

from helse_desktop.base.errors import UnavailableError
from helse_desktop.cli.common import is_quiet, say, warn
from helse_desktop.cli.host_question import Aside, keys_and_replies
from helse_desktop.cli.install_log import FoldedLog
from helse_desktop.cli.live import DECISIONS, read_in_background, stop_on_signals
from helse_desktop.cli.pen import Pen
from helse_desktop.cli.terminal_codes import ScreenFilter, TerminalFilter
from helse_desktop.model.events import (
    Event,
    HostAnswered,
    HostAsked,
    HostDecision,
    Notice,
    Output,
    SetupOutput,
    Stage,
    StageFinished,
    StageStarted,
    StepRecorded,
)
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.runs import Run, Terminal

# An image seldom knows a rarer kind of terminal, and nearly all of them can act as an xterm.
_KNOWN_KINDS = ("xterm", "screen", "screen-256color", "vt100", "linux", "dumb")
_ENTER, _CTRL_C, _CTRL_D = b"\r\n", 3, 4
_REDRAW_S = 0.15
_LISTED_STEPS = 20


class RawTerminal:
    """Use it inside `taken`."""

    def __init__(self) -> None:
        kind = os.environ.get("TERM", "")
        self.terminal = Terminal(*_size(), kind if kind in _KNOWN_KINDS else "xterm-256color")
        self._pen = Pen()
        self._filter, self._setup_filter = ScreenFilter(self._pen), TerminalFilter(self._pen)
        self._install_log = FoldedLog()
        self._modes: list[Any] | None = None  # as they were, while they are changed
        self._run: Run | None = None
        self._question: HostAsked | None = None
        self._answer = bytearray()
        self._aside: Aside | None = None
        self._held_notices: list[Notice] = []
        self._steps: deque[StepRecorded] = deque(maxlen=_LISTED_STEPS)
        self._wants_more: asyncio.Future[bool] | None = None
        self._has_hung_up = False

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        if sys.platform == "win32":
            raise UnavailableError("`helse shell` needs a POSIX terminal.", "Use WSL, or the window's command line.")
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGWINCH, lambda: self.terminal.resize(*_size()))
        read_in_background(0, self._typed)
        try:
            yield
        finally:
            loop.remove_signal_handler(signal.SIGWINCH)
            self._set_raw(False)

    async def attend(self, run: Run, on_start: asyncio.Event) -> None:
        """Until the shell starts, Ctrl+C still reaches Helse."""
        self._run, self._loop = run, asyncio.get_running_loop()
        try:
            async for batch in run.follow():
                await asyncio.to_thread(self._show, batch)  # A stalled terminal must not stall the loop.
                if StageStarted(Stage.EXECUTE) in batch:
                    on_start.set()
                if self._has_hung_up:
                    run.stop()
        finally:
            self._run = self._question = None
            self._set_raw(False)

    async def watch(self, run: Run) -> RunResult:
        """For a single command, in place of `taken` and `attend`."""
        with self.taken(), stop_on_signals(self.give_up):
            await self.attend(run, asyncio.Event())
            return await run.wait()

    async def wants_more(self) -> bool:
        """Wait for Enter, which is yes, or for Ctrl+D, Ctrl+C or `give_up`."""
        self._wants_more = asyncio.get_running_loop().create_future()
        return not self._has_hung_up and await self._wants_more

    def give_up(self) -> None:
        self._has_hung_up = True
        if self._run:
            self._run.stop()
        self._decide(False)

    def say(self, text: str, *, warning: bool = False) -> None:
        """On a line of its own, whatever the terminal's mode."""
        if self._modes is None:
            with contextlib.suppress(OSError):
                (warn if warning else say)(text)
            return
        for line in text.split("\n"):
            self._write(f"{self._pen.reset()}\r\n")
            with contextlib.suppress(OSError):
                (warn if warning else say)(line)
            self._write("\r")

    def _decide(self, wants_more: bool) -> None:
        if self._wants_more and not self._wants_more.done():
            self._wants_more.set_result(wants_more)

    async def _typed(self, data: bytes) -> None:
        if not data and self._run and self._run.plan.script.is_command and self._modes is None and os.isatty(0):
            await self._run.write(bytes([_CTRL_D]))  # It was typed ahead, and is the command's to read.
            read_in_background(0, self._typed)
        elif not data:
            self.give_up()
        elif self._run is None:
            self._decide(True)
        elif self._question:
            keys, replies = keys_and_replies(data)
            self._take_answer(self._run, self._question, keys)
            if replies:
                await self._run.write(replies)
        else:
            await self._run.write(data)

    def _take_answer(self, run: Run, question: HostAsked, data: bytes) -> None:
        """Only a letter by itself counts, so that a command which was being typed allows nothing."""
        for key in data:
            if key in _ENTER or key in (_CTRL_C, _CTRL_D):
                letter = self._answer.strip().lower().decode(errors="replace") if key in _ENTER else ""
                self._question = None
                self._write("\r\n")
                run.answer(question.host, question.port, DECISIONS.get(letter, HostDecision.DENY))
                return
            if key in b"\x08\x7f":
                self._write("\b \b" if self._answer else "")
                del self._answer[-1:]
            elif 32 <= key < 127:
                self._answer.append(key)
                self._write(chr(key))

    def _show(self, batch: list[Event]) -> None:
        for event in self._install_log.fold(batch):
            if isinstance(event, Output) and self._aside:
                self._aside.hold(event.text)
                if self._aside.is_full and self._run and (question := self._question):
                    self._loop.call_soon_threadsafe(self._run.answer, question.host, question.port, HostDecision.DENY)
                    self._come_back()
            elif isinstance(event, Output):
                self._write(self._filter.feed(event.text))
            elif isinstance(event, SetupOutput) and not is_quiet():
                self._write(self._setup_filter.feed(event.untrusted_text))
            elif isinstance(event, Notice) and (event.warning or not is_quiet()):
                if self._owns_screen:
                    self._held_notices.append(event)
                else:
                    self.say(event.text, warning=event.warning)
            elif isinstance(event, StepRecorded) and not is_quiet():
                self._steps.append(event)
            elif event == StageStarted(Stage.EXECUTE):
                self._set_raw(True)
            elif isinstance(event, StageFinished) and event.stage is Stage.EXECUTE:
                self._set_raw(False)
            elif event == StageStarted(Stage.REPORT):
                for step in self._steps:
                    self.say(f"Step {step.run_id}: {step.summary}")
            elif isinstance(event, HostAsked):
                if self._owns_screen and self._aside is None:
                    self._aside = Aside(is_on_other_screen=self._filter.is_on_other_screen)
                    self._write(self._aside.opening)
                    preset = self._run.plan.preset if self._run else None
                    self.say(f"{preset.label if preset else 'The program'} wants to reach a host.")
                self._answer, self._question = bytearray(), event
                always = ", [a]lways for this project" if self._run and self._run.plan.project else ""
                asking = f"Allow {event.host}:{event.port} [o]nce{always}, or [d]eny? Type a letter, then Enter."
                self.say(asking, warning=True)
            elif isinstance(event, HostAnswered):
                self._question = None
                self._come_back()

    @property
    def _owns_screen(self) -> bool:
        """Whether a line of Helse's would land in the middle of what the program draws."""
        is_agent = bool(self._run and self._run.plan.preset)
        return self._modes is not None and (is_agent or self._filter.is_on_other_screen)

    def _come_back(self) -> None:
        aside, self._aside = self._aside, None
        if aside:
            codes, untrusted_text = aside.close()
            self._write(codes + self._filter.feed(untrusted_text))
            if aside.needs_redrawing:  # A change of size is the one request to redraw that every program knows.
                rows, columns = self.terminal.size
                self._loop.call_soon_threadsafe(self.terminal.resize, rows, columns - 1)
                self._loop.call_soon_threadsafe(
                    self._loop.call_later, _REDRAW_S, lambda: self.terminal.resize(*_size())
                )

    def _set_raw(self, raw: bool) -> None:
        if not raw:
            self._come_back()
        if sys.platform != "win32":
            import termios
            import tty

            with contextlib.suppress(termios.error):  # The terminal has gone.
                if raw and self._modes is None:
                    self._modes = termios.tcgetattr(0)
                    tty.setraw(0, termios.TCSANOW)
                elif not raw and (modes := self._modes):
                    self._modes = None
                    self._write(self._filter.restore())
                    # Answers to the program's last questions to the terminal must not reach the person's own shell.
                    termios.tcsetattr(0, termios.TCSAFLUSH, modes)
        while self._held_notices and not raw:
            notice = self._held_notices.pop(0)
            self.say(notice.text, warning=notice.warning)

    def _write(self, text: str) -> None:
        view = memoryview(text.encode(errors="replace"))
        while view:
            try:
                view = view[os.write(1, view) :]
            except BlockingIOError:
                if sys.platform != "win32":
                    import select

                    select.select([], [1], [])
            except OSError:
                self._has_hung_up = True
                return


def _size() -> tuple[int, int]:
    try:
        columns, rows = os.get_terminal_size(1)
    except OSError:
        return 0, 0
    return rows, columns
