"""What there is to say about one option. The rows themselves are the fields of `Policy`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from enum import Enum, StrEnum, auto
from typing import Any, TypeVar

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.model.option_kinds import Kind, Value, format_value

T = TypeVar("T")
Values = Mapping[str, Value]

QUOTED_LENGTH = 80


class Section(StrEnum):
    """The heading that the window puts an option under."""

    SCRIPT = "This script"
    ACCESS = "Access"
    CHECKS = "Before a run"
    LIMITS = "Limits"
    CONTAINERS = "Containers"
    SERVERS = "Servers"
    BUILDING = "Building"
    APPEARANCE = "Appearance"
    HISTORY = "History"


class FixedAt(Enum):
    """The moment after which a value cannot change."""

    BOX = auto()  # when the box opens
    COMMAND = auto()  # when a command starts. A kept box takes a new value, but a box started ahead has its command
    RUN = auto()  # when the run starts, because Helse enforces it from outside the box


# Whether a project's value loosens `base`, which would hold without it. The two differ.
# The third argument has every option's value as it would be without the project.
def always(_value: object, _base: object, _otherwise: Values) -> bool:
    return True


def never(_value: object, _base: object, _otherwise: Values) -> bool:
    return False


def when_higher(value: float, base: float, _otherwise: Values) -> bool:
    return value > base


def when_on(value: bool, _base: bool, _otherwise: Values) -> bool:
    return value


def when_off(value: bool, _base: bool, _otherwise: Values) -> bool:
    return not value


def when_it_adds(value: tuple[str, ...], base: tuple[str, ...], _otherwise: Values) -> bool:
    return not set(value) <= set(base)


@dataclass(frozen=True)
class Option:
    """Each fact about safety defaults to the cautious answer, so a row has to claim whatever trust it gets."""

    name: str  # with dashes it is the flag. It is empty for a field that Helse works out and nobody gives
    label: str
    kind: Kind
    help: str = ""
    _: KW_ONLY
    default: Value = None
    variables: tuple[str, ...] = ("HELSE_{}",)  # the first is the usual spelling, and {} is the name in capitals
    from_project: bool = True  # whether a project's `.env` is read for it at all
    secret: bool = False

    section: Section | None = Section.ACCESS  # None keeps it out of the window's forms
    metavar: str = "NAME"
    empty: str = "None"  # what no value means
    hint: str = ""  # an example or a caution, shown in the field
    icon: str = "unlock"  # beside its access, in the window
    noun: str = ""  # for "The ... has changed", where the label does not fit

    # What a value other than the default grants, with {} for the value or for each item of a list. "" is nothing.
    # A function gets the policy, and is asked about the default too.
    access: str | Callable[[Any], str] | None = None
    stays_closed: bool = False  # in spite of that access, the code holds no key and has no unlogged way out
    loosens: Callable[[Any, Any, Values], bool] = always
    fixed_at: FixedAt = FixedAt.BOX
    # Why a kept box must be replaced when the item {} is taken off the list. A function gets the item.
    lingers: str | Callable[[str], str] = ""
    # Whether a box may be opened before approval with a value other than the default. A function gets every value.
    starts_ahead: bool | Callable[[Any], bool] = False

    def field(self, default: T) -> T:
        """This row as a field of a dataclass."""
        plain: Any = default.value if isinstance(default, Enum) else default
        return dataclasses.field(default=default, metadata={Option: replace(self, default=plain)})

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def spellings(self) -> tuple[str, ...]:
        """Its names in the environment and in files."""
        return tuple(variable.format(self.name.upper()) for variable in self.variables)

    @property
    def variable(self) -> str:
        return self.spellings[0] if self.variables else ""

    def parse(self, raw: object, where: str = "") -> Value:
        """`where` names the value's source, for the error."""
        try:
            return self.kind.parse(raw)
        except ValueError as error:
            text = ", ".join(map(str, raw)) if isinstance(raw, list | tuple) else str(raw)
            shown = printable(text[:QUOTED_LENGTH]) + ("..." if len(text) > QUOTED_LENGTH else "")
            problem = "is not valid" if self.secret else f'cannot be "{shown}"'
            raise InputError(f"{where or self.flag} {problem}.", str(error)) from None

    def grants(self, value: Value, policy: object) -> list[str]:
        """The access that `value` gives, in words."""
        if callable(self.access):
            return [words] if (words := self.access(policy)) else []
        if value == self.default or self.access == "":
            return []
        if self.access is None or value == ():
            return [f"{self.label}: {format_value(value) or self.empty.lower()}"]
        return [self.access.format(format_value(item)) for item in (value if isinstance(value, tuple) else [value])]

    def allows_starting_ahead(self, value: Value) -> bool:
        return self.starts_ahead(value) if callable(self.starts_ahead) else self.starts_ahead or value == self.default

    def why_new_box(self, had: Any, wanted: Any) -> str:
        if self.fixed_at is FixedAt.BOX and had != wanted:
            return f"The {self.noun or self.label.lower()} has changed"
        withdrawn = [item for item in had if item not in wanted] if self.lingers else []
        reason = self.lingers if callable(self.lingers) else self.lingers.format
        return next(filter(None, map(reason, withdrawn)), "")
