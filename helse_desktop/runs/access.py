"""A run's way out of its box: the gateway, and the secrets that it may use."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from helse_desktop.access.gateway.admission import Ask
from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.base.threads import briefly, cancellable
from helse_desktop.model.events import Connection, Emit, HostDecision, Notice
from helse_desktop.model.results import Origin
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.variables import keys_among, passed_values

if TYPE_CHECKING:
    from helse_desktop.access.credentials.secret import BoundSecret

_ONLY_BY_PROXY = (
    "In this sandbox, only Node and programs that honour https_proxy can reach an allowed host, because its kernel "
    "does not let Helse pass other connections on. For ssh or a database client, use another level or --network."
)


class Access:
    def __init__(self, parts: Parts, plan: Plan, controls: Controls, emit: Emit) -> None:
        self._parts = parts
        self._plan = plan
        self._controls = controls
        self._emit = emit
        self._secrets: dict[str, BoundSecret] = {}
        self._concealed: dict[str, str] = {}
        self._passed_keys: dict[str, str] = {}
        self.passed: dict[str, str] = {}  # the person's own variables, once unlocked
        self._gateway: Gateway | None = None
        self.gateway: Gateway | None = None  # once connected; a run with tools always has one

    @property
    def connections(self) -> tuple[Connection, ...]:
        return self._gateway.connections if self._gateway else ()

    def secret_values(self) -> dict[str, str]:
        """Every value that must not be shown or stored, each with its secret's name."""
        seen = {value: name for name, secret in self._secrets.items() for value in secret.seen_values}
        return self._concealed | self._passed_keys | seen

    async def unlock(self) -> None:
        if self._plan.policy.passed_variables:
            self.passed = await asyncio.to_thread(
                passed_values, self._plan.policy, self._plan.project, self._parts.environ
            )
            self._passed_keys = keys_among(self.passed)
        for name in (*self._plan.policy.secrets, *self._plan.policy.env_secrets):
            if name not in self._secrets:
                vault = await asyncio.to_thread(lambda: self._parts.vault)
                self._secrets[name] = await cancellable(partial(vault.bind, name, project=self._plan.project))
                await self._secrets[name].value()
        if self._plan.request.origin is Origin.AGENT:  # An earlier run may have written a secret that this one lacks.
            self._concealed = await briefly(lambda: self._parts.vault.concealed_values())

    async def connect(self, box_files: BoxFiles) -> None:
        policy = self._plan.policy
        self.gateway = gateway = await self._open_gateway()
        if gateway and policy.uses_gateway:
            port = await box_files.box.listen(gateway.serve)
            is_closed = policy.level.traits.isolates and not policy.network
            if is_closed and policy.allowed_hosts and not box_files.box.takes_direct_connections:
                self._emit(Notice(_ONLY_BY_PROXY))
            folder = f"{box_files.box.paths.support}/gateway"
            env, files = await briefly(gateway.box_setup, port, folder)
            box_files.set(env)
            box_files.files |= {f"{folder}/{name}": data for name, data in files.items()}
        readable = {name: await self._secrets[name].value() for name in policy.env_secrets}
        for value, name in ({value: name for name, value in readable.items()} | self._passed_keys).items():
            self._parts.vault.given_to_code[value] = name
        box_files.set(readable)

    async def close(self) -> None:
        if self._gateway:
            await self._gateway.close()

    @property
    def _ask(self) -> Ask | None:
        async def ask(host: str, port: int) -> HostDecision:
            if self._plan.preset and host in self._plan.preset.unasked_hosts:
                return HostDecision.DENY
            return await self._controls.questions.ask(host, port)

        return ask if self._controls.can_ask else None

    async def _open_gateway(self) -> Gateway | None:
        self._gateway = self._make_gateway(self._emit)
        return self._gateway

    def _make_gateway(self, emit: Emit) -> Gateway | None:
        policy, parts = self._plan.policy, self._parts
        if not policy.uses_gateway and not policy.tools:
            return None
        secrets = [self._secrets[name] for name in policy.secrets]
        return Gateway.of(policy, self._plan.project, parts.grants, secrets, parts.environ, emit, self._ask)
