"""All that the pages of one run can reach."""

from __future__ import annotations

import secrets
from pathlib import Path

from helse_desktop.access.gateway.page_gateway import OwnServers, PageGateway, is_own
from helse_desktop.access.hosts import normalise_host
from helse_desktop.model.events import Emit, Event
from helse_desktop.model.policy import Policy
from helse_desktop.runs.controls import Clock, Questions
from helse_desktop.runs.parts import Parts


class Site:
    def __init__(self, parts: Parts, own: OwnServers, policy: Policy, project: Path | None, missing: list[str]) -> None:
        self.key = secrets.token_hex(16)  # which the web engine gives with each request
        self.on_event: Emit = lambda _: None  # its connections, and its questions about hosts
        self.policy, self.project = policy, project
        self.missing = missing  # the first few files that a page has asked for in vain
        self.address_of = own.address_of
        questions = Questions(Clock(), self._emit)
        self.answer = questions.answer
        self.gateway = PageGateway(own, policy, project, parts.grants, parts.environ, self._emit, questions.ask)

    def owns(self, untrusted_host: str) -> bool:
        try:
            return is_own(normalise_host(untrusted_host))
        except ValueError:
            return False

    def _emit(self, event: Event) -> None:
        self.on_event(event)
