"""Whether a run may contact a host: by its policy, by a remembered grant, or by a person's answer."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from helse_desktop.access.gateway import refusals
from helse_desktop.access.gateway.allowlist import AllowedHost, is_allowed, parse_entry
from helse_desktop.access.gateway.grants import Grants
from helse_desktop.access.hosts import USER_LOOPBACK, Scope, Target, scope_of
from helse_desktop.base.errors import HelseError
from helse_desktop.model.events import Emit, HostDecision, Notice

MAX_QUESTIONS = 20
Ask = Callable[[str, int], Awaitable[HostDecision]]


class Admission:
    def __init__(
        self, entries: Iterable[AllowedHost], project: Path | None, grants: Grants | None, emit: Emit, ask: Ask | None
    ) -> None:
        self._entries = list(entries)
        self._lasting = len(self._entries)  # The rest were allowed once.
        self._project = project
        self._grants = grants
        self._emit = emit
        self._ask = ask
        self._questions: dict[Target, asyncio.Task[bool]] = {}
        self._asking = asyncio.Lock()
        self._using_grants = asyncio.Lock()
        self._told_of_fault = False

    async def entries(self) -> list[AllowedHost]:
        """All that is allowed now. Grants are read each time, so that revoking one also acts on a run under way."""
        if not (self._grants and self._project):
            return self._entries
        async with self._using_grants:  # A flood must not take every worker thread.
            try:
                remembered = await asyncio.to_thread(self._grants.hosts, self._project)
            except HelseError as error:
                self._tell_of_fault(f"The hosts remembered for this project cannot be read. {error}")
                return self._entries
        return [*self._entries, *map(parse_entry, remembered)]

    def allow(self, entries: Iterable[AllowedHost]) -> None:
        self._entries += entries

    async def admit(self, target: Target) -> None:
        """Return when `target` is allowed, holding the caller while a person is asked. Raises RefusalError."""
        if is_allowed(self._entries, target) or is_allowed(await self.entries(), target):
            return
        scope = scope_of(target.host)
        if scope is not Scope.PUBLIC and target.host != USER_LOOPBACK:
            raise refusals.not_allowed(target, f"A {scope} address, which needs an entry of its own")
        if self._ask is None:
            raise refusals.not_allowed(target, refusals.NOT_ALLOWED)
        if target not in self._questions:
            if len(self._questions) >= MAX_QUESTIONS:
                raise refusals.not_allowed(target, refusals.TOO_MANY_QUESTIONS)
            self._questions[target] = asyncio.create_task(self._put_question(self._ask, target))
        # The question outlives this connection: a client that gives up and retries waits for the same answer.
        if not await asyncio.shield(self._questions[target]):
            raise refusals.not_allowed(target, refusals.DENIED)

    async def close(self) -> None:
        for question in self._questions.values():
            question.cancel()
        await asyncio.gather(*self._questions.values(), return_exceptions=True)

    async def start_over(self, ask: Ask | None) -> None:
        """Forget the answers that held for one run."""
        self._ask = None
        await self.close()
        self._questions.clear()
        del self._entries[self._lasting :]
        self._ask = ask

    async def _put_question(self, ask: Ask, target: Target) -> bool:
        async with self._asking:
            decision = await ask(target.host, target.port)
        if decision not in (HostDecision.ONCE, HostDecision.ALWAYS):
            return False
        if decision == HostDecision.ALWAYS and await self._remember(target):
            del self._questions[target]  # From here on the grant answers, for as long as it stands.
        else:
            self._entries.append(AllowedHost(*target))
        return True

    async def _remember(self, target: Target) -> bool:
        if not (self._grants and self._project):
            self._emit(Notice(f"This run has no project, so {target} is allowed for this run only."))
            return False
        try:
            async with self._using_grants:
                await asyncio.to_thread(self._grants.allow, self._project, str(target))
        except HelseError as error:
            self._tell_of_fault(f"{target} is allowed for this run only, because it could not be saved. {error}")
            return False
        return True

    def _tell_of_fault(self, text: str) -> None:
        if not self._told_of_fault:
            self._told_of_fault = True
            self._emit(Notice(text, warning=True))
