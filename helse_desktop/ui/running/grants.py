"""The access that was given in one tab. No other tab has it, nor an unrelated script that is pasted into this one."""

from __future__ import annotations

from dataclasses import dataclass, field

from helse_desktop.base.errors import InputError
from helse_desktop.model.policy import FIELDS, Policy

# The level is the window's, since its control is always in view.
_FIELD_OF = {option.name: name for name, option in FIELDS.items() if option.access != "" and option.name != "level"}
_SHARED_LINES = 0.5  # of the longer script, for one to count as a revision of the other


def is_grant(name: str, value: object) -> bool:
    """Whether this value of a run option opens anything."""
    if name not in _FIELD_OF:
        return False
    option = FIELDS[_FIELD_OF[name]]
    try:
        parsed = option.parse(value)
    except InputError:
        return True
    return bool(option.grants(parsed, Policy.from_json({_FIELD_OF[name]: parsed})))


def belongs_to_tab(name: str, value: object) -> bool:
    """A choice that only narrows, such as a read-only copy, holds for every tab."""
    return is_grant(name, value) or (name in _FIELD_OF and isinstance(value, list | tuple))


def is_revision(old: str, new: str) -> bool:
    before, after = ({line.strip() for line in text.splitlines()} - {""} for text in (old, new))
    return len(before & after) >= _SHARED_LINES * max(len(before), len(after))


@dataclass
class Grants:
    options: dict[str, object] = field(default_factory=dict)
    code: str = ""  # the script that they were last given to, or used by

    def withdraw(self) -> bool:
        """Returns whether there were any."""
        had, self.options = self.options, {name: v for name, v in self.options.items() if not is_grant(name, v)}
        return had != self.options
