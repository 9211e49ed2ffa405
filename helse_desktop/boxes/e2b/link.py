"""A supervisor whose stdio is a command in an E2B sandbox."""

from __future__ import annotations

import asyncio
import contextlib
import json
import shlex
import socket
from collections.abc import Awaitable, Callable
from dataclasses import astuple
from typing import TYPE_CHECKING

from helse_desktop.base.bundled import bundled
from helse_desktop.boxes.base import BoxLostError, BoxSpec
from helse_desktop.boxes.bootstrap import PYTHON_ARGUMENTS, TOO_OLD
from helse_desktop.boxes.e2b import lines
from helse_desktop.boxes.e2b.cloud_sandbox import CloudSandbox
from helse_desktop.boxes.e2b.faults import heeding_cancellation, quote, sandbox_gone, stream_lost, why_cut_off
from helse_desktop.boxes.e2b.layout import folders_of, paths_of
from helse_desktop.boxes.e2b.sender import Sender
from helse_desktop.boxes.places import has_second_name
from helse_desktop.boxes.supervised import BOX_PATHS
from helse_desktop.boxes.tunnels import RESOLVER_SETTINGS

if TYPE_CHECKING:
    import e2b

HEARTBEAT_S = 5.0
_MISSED_HEARTBEATS = 8
_BOX_USER = 10001  # No template's own user, who may have sudo and other processes.
_CANNOT_CONFINE = "Helse cannot confine code in this template"
_BATCH_BYTES = 1024 * 1024
_INLINE_BYTES = 16 * 1024  # More than this is compressed in a thread.


class CloudLink:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def __init__(self, cloud_sandbox: CloudSandbox, give_back: Callable[[], Awaitable[None]]) -> None:
        """`give_back` ends the rental, and is called once, by `close`."""
        self._cloud_sandbox = cloud_sandbox
        self._give_back: Callable[[], Awaitable[None]] | None = give_back
        self._decoder = lines.Decoder()
        self._sender = Sender()
        self._far_writer: asyncio.StreamWriter | None = None
        self._command: e2b.AsyncCommandHandle[None] | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._greeted = asyncio.Event()
        self._missed = 0
        self._complaint = ""
        self._lost: BoxLostError | None = None

    async def start(self, sandbox: e2b.AsyncSandbox, spec: BoxSpec) -> lines.Machine:
        """However it ends, call `close`."""
        near, far = socket.socketpair()
        self.reader, self.writer = await asyncio.open_connection(sock=near, limit=_BATCH_BYTES)
        far_reader, self._far_writer = await asyncio.open_connection(sock=far, limit=_BATCH_BYTES)
        self._tasks.append(asyncio.create_task(self._renew()))
        try:
            self._command = await self._run_shim(sandbox, _shim_command(spec), "root")
        except Exception as error:
            raise why_cut_off(error) from error
        work = (
            self._follow(self._command),
            self._gather(far_reader),
            self._send(sandbox, self._command.pid),
            self._watch(),
        )
        self._tasks += map(asyncio.create_task, work)
        await self._greeted.wait()
        if self._decoder.machine is None:
            raise await self.why_lost()
        return self._decoder.machine

    async def why_lost(self) -> BoxLostError:
        return self._lost or stream_lost()

    async def close(self) -> None:
        give_back, self._give_back = self._give_back, None
        if give_back is None:
            return
        try:
            self._lose(BoxLostError("The sandbox was closed."))
            while going := [task for task in self._tasks if task.cancel()]:  # The SDK can swallow the first.
                await asyncio.wait(going, timeout=0.1)
            if self._command:
                await self._command.disconnect()
        finally:
            for writer in filter(None, (getattr(self, "writer", None), self._far_writer)):
                writer.transport.abort()
            await give_back()

    async def _run_shim(self, sandbox: e2b.AsyncSandbox, shim: str, user: str | None) -> e2b.AsyncCommandHandle[None]:
        import e2b

        try:
            with heeding_cancellation():
                return await sandbox.commands.run(
                    shim,
                    background=True,
                    user=user,
                    cwd="/",
                    on_stdout=self._heard,
                    on_stderr=self._complained,
                    stdin=True,
                    timeout=0,  # The default would kill it after 60 s.
                    retain_output=False,
                )
        except (e2b.AuthenticationException, e2b.InvalidArgumentException):  # how a sandbox refuses a user
            if user is None:
                raise
        return await self._run_shim(sandbox, shim, None)

    def _lose(self, error: BoxLostError) -> None:
        """What has arrived is still read, and then the channel asks why there is no more."""
        if self._lost is None:
            self._lost = error
            self._greeted.set()
            if self._far_writer:
                with contextlib.suppress(OSError):
                    self._far_writer.write_eof()

    async def _heard(self, untrusted_text: str) -> None:
        assert self._far_writer
        try:
            for data in () if self._lost else self._decoder.feed(untrusted_text):
                if not self._lost:
                    self._far_writer.write(data)
                    await self._far_writer.drain()
        except BoxLostError as error:
            self._lose(error)
        self._sender.confirm(self._decoder.received)
        if self._decoder.machine:
            self._missed = 0
            self._greeted.set()

    def _complained(self, untrusted_text: str) -> None:
        self._complaint = (self._complaint + untrusted_text)[-1000:]

    async def _follow(self, command: e2b.AsyncCommandHandle[None]) -> None:
        import e2b

        try:
            await command.wait()
        except e2b.CommandExitException as ending:
            self._lose(_why_ended(ending.exit_code, self._complaint))
        except Exception as error:
            self._lose(why_cut_off(error))
        else:
            self._lose(_why_ended(0, self._complaint))

    async def _gather(self, source: asyncio.StreamReader) -> None:
        encode = lines.Encoder().encode
        while data := await source.read(_BATCH_BYTES):
            self._sender.send(encode(data) if len(data) < _INLINE_BYTES else await asyncio.to_thread(encode, data))

    async def _send(self, sandbox: e2b.AsyncSandbox, pid: int) -> None:
        try:
            await self._sender.carry(sandbox, pid, HEARTBEAT_S / 5)
        except Exception as error:
            self._lose(why_cut_off(error))

    async def _watch(self) -> None:
        """A dead network is silent. This counts turns rather than time, so a busy or sleeping Helse blames nobody."""
        while self._missed < _MISSED_HEARTBEATS:
            self._missed += 1
            await asyncio.sleep(HEARTBEAT_S)
        self._lose(stream_lost())

    async def _renew(self) -> None:
        await self._cloud_sandbox.renew_until_gone()
        self._lose(sandbox_gone())


def _shim_command(spec: BoxSpec) -> str:
    policy, paths = spec.policy, paths_of(spec)
    order = {
        "arguments": PYTHON_ARGUMENTS,
        "network": policy.network,
        "memory_mb": policy.memory_mb,
        "user": _BOX_USER,
        "folders": [paths.tmp, paths.support, *folders_of(spec)],
        "second_names": {BOX_PATHS.project: paths.project} if has_second_name(paths, spec) else {},
        "usual_folders": astuple(BOX_PATHS),  # for a sandbox that allows no mounts
        "accounts": {
            "/etc/passwd": f"sandbox:x:{_BOX_USER}:{_BOX_USER}:sandbox:{paths.home}:/bin/bash",
            "/etc/group": f"sandbox:x:{_BOX_USER}:",
        },
        "resolver": RESOLVER_SETTINGS,
        "greeting": lines.GREETING,
        "cannot_confine": _CANNOT_CONFINE,
        "chunk_bytes": lines.CHUNK_BYTES,
        "heartbeat_s": HEARTBEAT_S,
    }
    shim = bundled("resources/box/helse_e2b_shim.py").read_text()
    return shlex.join(["exec", "python3", "-I", "-S", "-B", "-c", shim, json.dumps(order)])


def _why_ended(exit_code: int, untrusted_complaint: str) -> BoxLostError:
    if exit_code == 127 or TOO_OLD in untrusted_complaint or "SyntaxError" in untrusted_complaint:
        return BoxLostError(
            "The E2B template has no Python 3.8 or later.",
            "Choose one that has it as `python3`, or add it in sandbox.Dockerfile.",
        )
    if _CANNOT_CONFINE in untrusted_complaint:
        reason = quote(untrusted_complaint[untrusted_complaint.index(_CANNOT_CONFINE) :])
        return BoxLostError(
            f"{reason}, so no code was run.",
            "Without that, it opens no direct network, which --network and --with need. "
            "Use --allow-host, another template or another level.",
        )
    said = quote(untrusted_complaint[-300:])
    return BoxLostError(
        f"Helse's supervisor in the E2B sandbox ended unexpectedly{': ' + said if said else ''}.",
        "The sandbox may have run out of memory. Run it again.",
    )
