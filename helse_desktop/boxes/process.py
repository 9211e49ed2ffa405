"""A command that a supervisor runs."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from helse_desktop.boxes.base import Breach, Exit
from helse_desktop.boxes.channel import Channel, garbled, parse_fields
from helse_desktop.guest import frames
from helse_desktop.model.events import Stream, Usage

_MB = 1024 * 1024
_TRANSFER_BYTES = 8 * _MB  # A transfer moves no more than its window in one round trip.


class SupervisedProcess:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._number = channel.new_number()
        self._stdin, self._stdout, self._stderr = channel.open_job(self._number)
        self._exit: Exit | None = None

    @property
    def is_quiet(self) -> bool:
        return self._exit is None and self._stdout.inbox.empty()

    async def start(self, do: str, **fields: Any) -> SupervisedProcess:
        await self._channel.request(do, number=self._number, **fields)
        if transfer := {"unpack": self._stdin, "pack": self._stdout}.get(do):
            transfer.widen(_TRANSFER_BYTES)
        return self

    async def output(self) -> AsyncIterator[tuple[Stream, bytes] | Usage]:
        while self._exit is None:
            frame = await self._stdout.inbox.get()
            if frame is None:
                assert self._channel.lost
                raise self._channel.lost
            kind, number, payload = frame
            if kind == frames.DATA and number == self._stdout.number:
                self._stdout.consumed(len(payload))
                yield Stream.STDOUT, payload
            elif kind == frames.DATA and number == self._stderr.number:
                self._stderr.consumed(len(payload))
                yield Stream.STDERR, payload
            elif kind == frames.USAGE:
                yield _usage(parse_fields(payload))
            elif kind == frames.EXITED:
                self._exit = _exit(parse_fields(payload))
                self._channel.close_job(self._number)

    async def write(self, data: bytes) -> None:
        await self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.end()

    def resize(self, rows: int, columns: int) -> None:
        self._channel.tell("resize", size=[rows, columns])

    def set_clock(self, elapsed_s: float, limit_s: float | None) -> None:
        self._channel.tell("set_clock", number=self._number, elapsed_s=elapsed_s, limit_s=limit_s)

    def stop(self) -> None:
        if self._exit is None:
            self._channel.tell("stop")

    async def wait(self) -> Exit:
        """Output that has not been read by now is dropped."""
        async for _ in self.output():
            pass
        assert self._exit
        return self._exit


def _number(untrusted_fields: dict[str, Any], name: str, most: float) -> float:
    value = untrusted_fields.get(name)
    if not isinstance(value, int | float) or not 0 <= value <= most:
        raise garbled(f"a report with no valid {name}")
    return value


def _usage(untrusted_fields: dict[str, Any]) -> Usage:
    return Usage(
        elapsed_s=_number(untrusted_fields, "elapsed_s", 1e10),
        cpu_s=round(_number(untrusted_fields, "cpu_s", 1e12), 3),
        memory_mb=round(_number(untrusted_fields, "memory", 1e18) / _MB),
        peak_memory_mb=round(_number(untrusted_fields, "peak", 1e18) / _MB),
        is_waiting=untrusted_fields.get("waiting") is True,
    )


def _exit(untrusted_fields: dict[str, Any]) -> Exit:
    signal = int(_number(untrusted_fields, "signal", 127))
    return Exit(
        code=128 + signal if signal else int(_number(untrusted_fields, "code", 255)),
        usage=_usage(untrusted_fields),
        signal=signal,
        breach=next((breach for breach in Breach if breach == untrusted_fields.get("breach")), None),
        left_running=int(_number(untrusted_fields, "left_running", 1e9)),
        timed_out=untrusted_fields.get("timed_out") is True,
    )
