"""How Helse processes reach each other. There is no daemon, so each posts letters in the database and looks there."""

from __future__ import annotations

from typing import Any

from helse_desktop.base.owner import Owner
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues


class Mailbox(KeyValues):
    """A letter lasts until it is deleted or its owner ends. Any process may answer it. Every method blocks."""

    def __init__(self, database: Database, namespace: str, owner: Owner) -> None:
        super().__init__(database, namespace)
        self._owner = owner

    def post(self, key: str, **contents: object) -> None:
        """Posting again replaces the contents, and keeps an answer. It also clears away what the dead left."""
        self.letters()
        self.update(key, lambda letter: {**letter, **contents, "owner": self._owner.id}, {})

    def letters(self) -> dict[str, Any]:
        """By key. What a dead owner left is removed."""
        letters = dict(self.items())
        for key in [key for key, letter in letters.items() if not self._owner.is_alive(letter["owner"])]:
            self.delete(key)
            del letters[key]
        return letters

    def answer(self, key: str, answer: object) -> None:
        """An answer that comes too late belongs to nobody, and goes at the next look."""
        self.update(key, lambda letter: {**letter, "answer": answer}, {"owner": ""})

    def answer_to(self, key: str) -> Any:
        return self.get(key, {}).get("answer")
