"""One run's gateway. Every run has one, so HTTP, TLS and cryptography are imported only when a box needs them."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helse_desktop.access.credentials.certificates import trusted_certificates
from helse_desktop.access.gateway.admission import Admission, Ask
from helse_desktop.access.gateway.allowlist import ANY_HOST, parse_entry
from helse_desktop.access.gateway.box_setup import box_environment, box_files
from helse_desktop.access.gateway.grants import Grants
from helse_desktop.access.gateway.ledger import Ledger
from helse_desktop.access.gateway.links import PlainLink, Prefixed
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.hosts import USER_LOOPBACK, Target
from helse_desktop.model.events import Connection, Emit, Notice
from helse_desktop.model.policy import Policy

if TYPE_CHECKING:
    from helse_desktop.access.credentials.secret import BoundSecret
    from helse_desktop.access.gateway.authority import Authority
    from helse_desktop.access.gateway.proxy import Proxy

_WANTED_DESCRIPTORS = 4096


class Gateway:
    def __init__(
        self,
        *,
        allowed_hosts: Iterable[str],
        project: Path | None,
        grants: Grants | None,
        secrets: Sequence[BoundSecret],
        environ: Mapping[str, str],
        emit: Emit,
        ask: Ask | None,
    ) -> None:
        """`ask` puts an unknown host to a person, one at a time; with None, unknown hosts are refused."""
        entries = [parse_entry(host) for host in (*allowed_hosts, *(h for secret in secrets for h in secret.hosts))]
        self._secrets = secrets
        self._environ = environ
        self._emit = emit
        self._admission = Admission(entries, project, grants, emit, ask)
        self._ledger = Ledger(emit)
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False
        _allow_enough_descriptors()
        if any(entry.host == "localhost" for entry in entries):
            emit(Notice(f"In a sandbox, localhost is the sandbox itself. Your own machine is {USER_LOOPBACK}."))

    @classmethod
    def of(
        cls,
        policy: Policy,
        project: Path | None,
        grants: Grants,
        secrets: Sequence[BoundSecret],
        environ: Mapping[str, str],
        emit: Emit,
        ask: Ask | None,
    ) -> Gateway:
        """One that opens what `policy` does."""
        hosts = (*policy.allowed_hosts, *([ANY_HOST] if policy.network else []))
        return cls(
            allowed_hosts=hosts, project=project, grants=grants, secrets=secrets, environ=environ, emit=emit, ask=ask
        )

    def beside(self, secrets: Sequence[BoundSecret], only_hosts: Iterable[str] | None) -> Gateway:
        """One with other secrets and the same list of connections. It opens `only_hosts`, or else the same ones."""
        other = Gateway(
            allowed_hosts=(), project=None, grants=None, secrets=(), environ=self._environ, emit=self._emit, ask=None
        )
        other._secrets, other._ledger, other._admission = secrets, self._ledger, self._admission
        if only_hosts is not None:
            other._admission = Admission(map(parse_entry, only_hosts), None, None, self._emit, None)
        return other

    async def settle(self, target: Target) -> None:
        """Wait for a person's answer about `target`, if one is to be asked. Only a connection acts on it."""
        with contextlib.suppress(RefusalError):
            await self._admission.admit(target)

    @property
    def connections(self) -> tuple[Connection, ...]:
        return self._ledger.connections

    def box_setup(self, port: int, folder: str) -> tuple[dict[str, str], dict[str, bytes]]:
        """The box's variables, and the files to write to `folder` there. The box has the proxy on loopback `port`."""
        env = box_environment(port, folder) | {secret.name: secret.placeholder for secret in self._secrets}
        certificates = trusted_certificates(self._environ)
        if self._authority:
            certificates = self._authority.certificate_pem + certificates
        return env, box_files(certificates)

    async def serve(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        refused: Callable[[RefusalError], None] | None = None,
        taken: bytes = b"",
    ) -> None:
        """Carry one connection that the box made to the proxy port until it ends, then close `writer`.

        `refused` lets a client on the host tell the gateway's own refusal from a server's reply that looks like one.
        `taken` is what has been read from it already.
        """
        try:
            if self._closed:
                return
            task = self._start(self._proxy.serve(Prefixed(taken, PlainLink(reader, writer)), refused))
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
            if not task.cancelled():
                task.result()
        finally:
            writer.close()

    async def start_over(self, ask: Ask | None) -> None:
        """For a box that outlives a run: its connections go on, while that run's questions and answers end."""
        await self._admission.start_over(ask)
        self._ledger.flush()

    async def close(self) -> None:
        """End every connection and question. The last byte counts are emitted before this returns."""
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._admission.close()
        self._ledger.flush()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    @cached_property
    def _authority(self) -> Authority | None:
        if not self._secrets:
            return None
        from helse_desktop.access.gateway.authority import Authority

        return Authority()

    @cached_property
    def _proxy(self) -> Proxy:
        from helse_desktop.access.gateway.injection import Injector
        from helse_desktop.access.gateway.proxy import Proxy
        from helse_desktop.access.gateway.upstream import Upstream

        upstream = Upstream(self._environ, self._admission.entries)
        injector = Injector(self._secrets, self._emit)
        return Proxy(self._admission, upstream, injector, self._authority, self._ledger, self._emit)


def _allow_enough_descriptors() -> None:
    """A connection takes three, and a process starts with room for 256 on macOS and 1,024 on Linux."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(_WANTED_DESCRIPTORS, hard)
        if 0 <= soft < wanted:
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
