"""A gateway that lasts as long as its box, so that background processes keep their connections between commands."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from helse_desktop.access.gateway.admission import Ask
from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.gateway.ledger import MAX_ATTEMPTS
from helse_desktop.model.events import Connection, Emit, Event
from helse_desktop.runs.access import Access
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan

if TYPE_CHECKING:
    from helse_desktop.access.credentials.secret import BoundSecret


class KeptGateway:
    """It is replaced, and its connections are cut, when a command comes with other hosts or secrets."""

    def __init__(self) -> None:
        self._gateway: Gateway | None = None
        self._terms: object = None
        self._generation = 0
        self._secrets: list[BoundSecret] = []  # the gateway's, which can mint new values
        self._values: dict[str, str] = {}
        self._emit: Emit | None = None
        self._unreported: dict[tuple[int, int], Connection] = {}

    def secret_values(self) -> dict[str, str]:
        """All that the box was ever given. A file or a process in it may still hold any of them."""
        self.remember(self._secrets)
        return dict(self._values)

    def remember(self, secrets: Iterable[BoundSecret]) -> None:
        self._values |= {value: secret.name for secret in secrets for value in secret.seen_values}

    async def attach(
        self,
        terms: object,
        secrets: list[BoundSecret],
        make: Callable[[Emit], Gateway | None],
        emit: Emit,
        ask: Ask | None,
    ) -> Gateway | None:
        """Report to a run from now on, beginning with the connections that were made since the last one."""
        self._emit = emit
        for connection in self._unreported.values():
            emit(connection)
        is_full = self._gateway is not None and len(self._gateway.connections) >= MAX_ATTEMPTS
        if terms != self._terms or is_full:
            await self.close()
            self._generation += 1
            self._gateway = make(partial(self._heard, self._generation))
            self._terms, self._secrets = terms, secrets
        elif self._gateway:
            await self._gateway.start_over(ask)
        return self._gateway

    async def detach(self) -> tuple[Connection, ...]:
        """Until the next run, nobody can be asked about a host."""
        if self._gateway:
            await self._gateway.start_over(None)
        connections, self._unreported, self._emit = tuple(self._unreported.values()), {}, None
        return connections

    async def close(self) -> None:
        self._terms = None
        if self._gateway:
            await self._gateway.close()
        self.remember(self._secrets)
        self._gateway, self._secrets = None, []

    def _heard(self, generation: int, event: Event) -> None:
        if isinstance(event, Connection):  # Each run numbers its own from 1.
            earlier = self._unreported.get(key := (generation, event.number))
            number = earlier.number if earlier else len(self._unreported) + 1
            event = self._unreported[key] = replace(event, number=number)
        if self._emit:
            self._emit(event)


class SessionAccess(Access):
    """A command's share of the kept gateway. Set `kept` before `connect`."""

    def __init__(self, parts: Parts, plan: Plan, controls: Controls, emit: Emit) -> None:
        super().__init__(parts, plan, controls, emit)
        self.kept: KeptGateway | None = None
        self._is_attached = False
        self._connections: tuple[Connection, ...] = ()

    @property
    def connections(self) -> tuple[Connection, ...]:
        return self._connections

    def secret_values(self) -> dict[str, str]:
        return (self.kept.secret_values() if self.kept else {}) | super().secret_values()

    async def close(self) -> None:
        if self.kept and self._is_attached:
            self._is_attached = False
            self._connections = await self.kept.detach()

    async def _open_gateway(self) -> Gateway | None:
        assert self.kept
        self.kept.remember(self._secrets.values())
        policy = self._plan.policy
        secrets = [self._secrets[name] for name in policy.secrets]
        uses = [(s.name, s.hosts, s.header, s.methods, s.path_prefixes, await s.value()) for s in secrets]
        self._is_attached = True
        terms = policy.allowed_hosts, policy.tools, policy.databases, uses
        self._gateway = await self.kept.attach(terms, secrets, self._make_gateway, self._emit, self._ask)
        return self._gateway
