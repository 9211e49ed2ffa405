"""What Helse remembers about images, beyond their own labels."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from helse_desktop.boxes.images.context import Context
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues

T = TypeVar("T")

# Within one tick of a file system's clock, a file can change again and keep its times.
_SETTLED_NS = 2_000_000_000


class ImageRecords:
    def __init__(self, database: Database) -> None:
        self._choices = KeyValues(database, "image_choices/1")
        self._uses = KeyValues(database, "image_uses/1")
        self._digests = KeyValues(database, "image_digests/1")
        self._layers = KeyValues(database, "image_layers/1")
        self._facts = KeyValues(database, "image_facts/1")
        self._devcontainers = KeyValues(database, "image_devcontainers/1")

    def choice(self, project: Path) -> str | None:
        chosen: str | None = self._choices.get(str(project))
        return chosen

    def choose(self, project: Path, name: str | None) -> None:
        if name is None:
            self._choices.delete(str(project))
        else:
            self._choices.set(str(project), name)

    def uses_devcontainer(self, project: Path) -> bool:
        return bool(self._devcontainers.get(str(project)))

    def use_devcontainer(self, project: Path) -> None:
        self._devcontainers.set(str(project), True)

    def leave_devcontainer(self, project: Path) -> None:
        self._devcontainers.delete(str(project))

    def fact(self, image_id: str, name: str, find_out: Callable[[], T]) -> T:
        """Something that takes a container to learn. An image with that id never changes."""
        if (known := self._facts.get(key := f"{name} {image_id}")) is None:
            self._facts.set(key, known := [find_out()])
        value: T = known[0]
        return value

    def chosen_images(self) -> set[str]:
        return {name for _, name in self._choices.items()}

    def last_uses(self) -> dict[str, datetime | None]:
        """Every image that Helse has pulled or run in; None for one that it has only pulled."""
        return {name: datetime.fromisoformat(when) if when else None for name, when in self._uses.items()}

    def note_use(self, name: str) -> None:
        """To the minute, so that most runs wait for no write."""
        minute = datetime.now(UTC).isoformat(timespec="minutes")
        if self._uses.get(name) != minute:
            self._uses.set(name, minute)

    def note_pull(self, name: str) -> None:
        self._uses.update(name, lambda when: when)

    def forget_use(self, name: str) -> None:
        self._uses.delete(name)

    def digest(self, context: Context) -> str:
        """The context's digest, without reading its files again while they look untouched."""
        if not context.entries:
            return context.digest()
        key, signature = str(context.root), context.signature()
        known = self._digests.get(key)
        if known and known["signature"] == signature:
            return str(known["digest"])
        settled = time.time_ns() - max(status.st_ctime_ns for status in context.entries.values()) > _SETTLED_NS
        digest = context.digest()
        if settled:
            self._digests.set(key, {"signature": signature, "digest": digest})
        return digest

    def layers(self) -> set[str]:
        """Short ids of the unlabelled images that our builds made on the way."""
        return set(self._layers.get("ids", []))

    def note_layers(self, ids: list[str]) -> None:
        if ids:
            self._layers.update("ids", lambda known: sorted({*known, *ids}), [])

    def forget_layers(self, ids: set[str]) -> None:
        self._layers.update("ids", lambda known: sorted(set(known) - ids), [])
