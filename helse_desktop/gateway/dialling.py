"""Looking a name up, and connecting to one of its addresses."""

from __future__ import annotations

import asyncio
import concurrent.futures
import socket
import threading
from collections.abc import Sequence

from helse_desktop.gateway.hosts import USER_LOOPBACK, Scope, address_of, normalise_host, scope_of
from helse_desktop.gateway.links import CHUNK_BYTES, PlainLink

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
        if host == USER_LOOPBACK or scope_of(host) is Scope.LOOPBACK:
            return ["127.0.0.1", "::1"]
        await self._slots.acquire()
        answer: concurrent.futures.Future[list[str]] = concurrent.futures.Future()
        threading.Thread(target=_look_up, args=(host, answer), name="helse-look-up", daemon=True).start()
        waiting = asyncio.wrap_future(answer)
        waiting.add_done_callback(lambda _: self._slots.release())
        return await asyncio.shield(waiting)


def _look_up(host: str, answer: concurrent.futures.Future[list[str]]) -> None:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        found = []
    addresses = (normalise_host(str(address[0]).partition("%")[0]) for *_, address in found)
    answer.set_result(list(dict.fromkeys(addresses)))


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
    return PlainLink(*await asyncio.open_connection(address, port, limit=CHUNK_BYTES), is_ours=True)
