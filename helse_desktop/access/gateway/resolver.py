"""Looking a name up, and connecting to one of its addresses."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Sequence

from helse_desktop.access.gateway.links import CHUNK_BYTES, PlainLink
from helse_desktop.access.hosts import Scope, address_of, normalise_host, scope_of
from helse_desktop.base.threads import detached

_MAX_LOOK_UPS = 16
_MAX_ADDRESSES = 8
_HEAD_START_S = 0.25  # that an address gets before the next is tried as well (RFC 8305)


class Resolver:
    """Look-ups get threads of their own: they cannot be cancelled, and a box decides how many and how slow they are."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_MAX_LOOK_UPS)

    async def addresses(self, host: str) -> list[str]:
        if address_of(host):
            return [host]
        if scope_of(host) is Scope.LOOPBACK:
            return ["127.0.0.1", "::1"]
        await self._slots.acquire()
        answer = detached(lambda: _addresses_of(host))
        answer.add_done_callback(lambda _: self._slots.release())
        return await asyncio.shield(answer)


def _addresses_of(name: str) -> list[str]:
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(normalise_host(str(address[0]).partition("%")[0]) for *_, address in found))
    except (OSError, ValueError):
        return []


def alternate_families(addresses: Sequence[str]) -> list[str]:
    """So that broken IPv6 delays IPv4 by one head start, however many addresses it has."""

    def turn(position: int) -> int:
        return sum((":" in other) == (":" in addresses[position]) for other in addresses[:position])

    return [addresses[position] for position in sorted(range(len(addresses)), key=turn)][:_MAX_ADDRESSES]


async def dial(addresses: Sequence[str], port: int) -> PlainLink:
    """Connect to whichever address answers first. Raises the first one's OSError when none does."""
    untried = alternate_families(addresses)
    attempts: list[asyncio.Task[PlainLink]] = []
    winner = None
    try:
        while winner is None:
            if untried:
                attempts.append(asyncio.create_task(_connect(untried.pop(0), port)))
            pending = [attempt for attempt in attempts if not attempt.done()]
            if not pending:
                return attempts[0].result()
            await asyncio.wait(pending, timeout=_HEAD_START_S if untried else None, return_when="FIRST_COMPLETED")
            winner = next((attempt for attempt in attempts if attempt.done() and not attempt.exception()), None)
        return winner.result()
    finally:
        for attempt in attempts:
            if attempt is not winner:
                attempt.cancel()
                attempt.add_done_callback(_discard)


def _discard(attempt: asyncio.Task[PlainLink]) -> None:
    if not attempt.cancelled() and not attempt.exception():
        attempt.result().close()


async def _connect(address: str, port: int) -> PlainLink:
    return PlainLink(*await asyncio.open_connection(address, port, limit=CHUNK_BYTES // 4), is_ours=True)
