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
class Wish:
    session_id: str
    action: Literal["stop", "preview", "end_preview"]
    port: int = 0
    local_port: int = 0  # 0 is any that is free


@dataclass(frozen=True)
class Answer:
    local_port: int = 0
    problem: str = ""
    fix: str = ""


class Registry:
    """Every method blocks."""

    def __init__(self, database: Database, owner: Owner) -> None:
        self._owner = owner
        self._sessions = Mailbox(database, "sessions/1", owner)
        self._wishes = Mailbox(database, "session-wishes/1", owner)
        self.withdraw, self.forget = self._sessions.delete, self._wishes.delete

    def publish(self, info: SessionInfo) -> None:
        self._sessions.post(info.id, info=info.to_record())

    def sessions(self) -> list[SessionInfo]:
        """Oldest first."""
        letters = self._sessions.letters().values()
        found = (SessionInfo.from_record(each["info"], is_own=each["owner"] == self._owner.id) for each in letters)
        return sorted(found, key=lambda info: info.started_at)

    def make_wish(self, wish: Wish) -> str:
        """Returns a ticket. Always `forget` it."""
        self._wishes.post(ticket := os.urandom(8).hex(), wish=asdict(wish))
        return ticket

    def wishes(self, session_id: str) -> dict[str, Wish]:
        """Those still to be answered, by ticket."""
        waiting = {key: Wish(**each["wish"]) for key, each in self._wishes.letters().items() if "answer" not in each}
        return {ticket: wish for ticket, wish in waiting.items() if wish.session_id == session_id}

    def answer(self, ticket: str, answer: Answer) -> None:
        self._wishes.answer(ticket, asdict(answer))

    def answer_to(self, ticket: str) -> Answer | None:
        return Answer(**answer) if (answer := self._wishes.answer_to(ticket)) else None
