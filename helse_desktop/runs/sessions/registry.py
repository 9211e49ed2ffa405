"""The live sessions of every Helse process of one home, and the requests that those processes make of each other.

Only its owner can act on a session, so it looks here a few times a second for what is wanted.
"""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from typing import Literal

from helse_desktop.base.owner import Owner
from helse_desktop.runs.sessions.info import SessionInfo
from helse_desktop.store.database import Database
from helse_desktop.store.mailbox import Mailbox


@dataclass(frozen=True)
class SessionRequest:
    session_id: str
    action: Literal["stop", "preview", "end_preview"]
    port: int = 0
    local_port: int = 0  # 0 is any that is free


@dataclass(frozen=True)
class SessionReply:
    local_port: int = 0
    problem: str = ""
    fix: str = ""


class Registry:
    """Every method blocks."""

    def __init__(self, database: Database, owner: Owner) -> None:
        self._owner = owner
        self._sessions = Mailbox(database, "sessions/1", owner)
        self._requests = Mailbox(database, "session-wishes/1", owner)
        self.withdraw, self.forget = self._sessions.delete, self._requests.delete

    def publish(self, info: SessionInfo) -> None:
        self._sessions.post(info.id, info=info.to_record())

    def sessions(self) -> list[SessionInfo]:
        """Oldest first."""
        letters = self._sessions.letters().values()
        found = (SessionInfo.from_record(each["info"], is_own=each["owner"] == self._owner.id) for each in letters)
        return sorted(found, key=lambda info: info.started_at)

    def make_request(self, request: SessionRequest) -> str:
        """Returns a ticket. Always `forget` it."""
        self._requests.post(ticket := os.urandom(8).hex(), wish=asdict(request))  # as every release names it
        return ticket

    def requests(self, session_id: str) -> dict[str, SessionRequest]:
        """Those still to be answered, by ticket."""
        waiting = {
            key: SessionRequest(**each["wish"])
            for key, each in self._requests.letters().items()
            if "answer" not in each
        }
        return {ticket: request for ticket, request in waiting.items() if request.session_id == session_id}

    def answer(self, ticket: str, answer: SessionReply) -> None:
        self._requests.answer(ticket, asdict(answer))

    def answer_to(self, ticket: str) -> SessionReply | None:
        return SessionReply(**answer) if (answer := self._requests.answer_to(ticket)) else None
