"""The live sessions of every Helse process of one home, and the requests that those processes make of each other.

There is no daemon. Only its owner can act on a session, so it looks here a few times a second for what is wanted.
"""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from typing import Literal

from helse_desktop.owner import Owner
from helse_desktop.sessions.info import SessionInfo
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues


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
        self._sessions = KeyValues(database, "sessions/1")
        self._wishes = KeyValues(database, "session-wishes/1")

    def publish(self, info: SessionInfo) -> None:
        self._sessions.set(info.id, {"owner": self._owner.id, "info": info.to_record()})

    def withdraw(self, session_id: str) -> None:
        self._sessions.delete(session_id)

    def sessions(self) -> list[SessionInfo]:
        """Oldest first. A box ends with its owner, so what a dead owner left here is removed."""
        found = []
        for key, record in self._sessions.items():
            if self._owner.is_alive(record["owner"]):
                found.append(SessionInfo.from_record(record["info"], is_own=record["owner"] == self._owner.id))
            else:
                self.withdraw(key)
        return sorted(found, key=lambda info: info.started_at)

    def make_wish(self, wish: Wish) -> str:
        """Returns a ticket. Always `forget` it."""
        for ticket, record in self._wishes.items():
            if not self._owner.is_alive(record["owner"]):
                self.forget(ticket)
        ticket = os.urandom(8).hex()
        self._wishes.set(ticket, {"owner": self._owner.id, "wish": asdict(wish)})
        return ticket

    def wishes(self, session_id: str) -> dict[str, Wish]:
        """Those still to be answered, by ticket."""
        waiting = {ticket: Wish(**record["wish"]) for ticket, record in self._wishes.items() if "wish" in record}
        return {ticket: wish for ticket, wish in waiting.items() if wish.session_id == session_id}

    def answer(self, ticket: str, answer: Answer) -> None:
        nobody = {"owner": ""}
        self._wishes.update(ticket, lambda record: {"owner": record["owner"], "answer": asdict(answer)}, nobody)

    def answer_to(self, ticket: str) -> Answer | None:
        record = self._wishes.get(ticket, {})
        return Answer(**record["answer"]) if "answer" in record else None

    def forget(self, ticket: str) -> None:
        self._wishes.delete(ticket)
