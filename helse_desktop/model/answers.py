"""How a person corrects what Helse made of a chat answer, and when they have to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from helse_desktop.base.errors import InputError


class AnswerError(InputError):
    """A block of an answer is refused, or none can be used. Other `Choices` may put that right."""


@dataclass(frozen=True)
class Choices:
    paths: Mapping[int, str] = field(default_factory=dict)  # the file for a block, by its number; "" leaves it out
    command: str | None = None  # what runs on top of the files; "" is nothing

    def __bool__(self) -> bool:
        return bool(self.paths) or self.command is not None
