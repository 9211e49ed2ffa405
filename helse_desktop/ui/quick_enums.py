"""Builds Qt's enums without the checks that `enum` makes of each member.

PySide makes some 4,000 members before the first frame, and that was a tenth of the window's start. Here `enum` makes
the first member of each, and the others are modelled on it.
"""

from __future__ import annotations

import contextlib
import enum
import sys
from typing import Any

_create = vars(enum.EnumType).get("_create_")
_SAMPLE = [("First", 3), ("Second", -1), ("Alias", 3), ("Last", 0)]


def build_enums_quickly() -> bool:
    """From now on. Where this Python's `enum` would build a sample in any other way, it is left alone."""
    with contextlib.suppress(Exception):
        if _create and all(
            _state(_create_quickly(base, "Sample", _SAMPLE, module=__name__))
            == _state(_create(base, "Sample", _SAMPLE, module=__name__))
            for base in (enum.Enum, enum.IntEnum)
        ):
            type.__setattr__(enum.EnumType, "_create_", _create_quickly)
            return True
    return False


def _create_quickly(base: type, class_name: str, names: Any, **options: Any) -> Any:
    assert _create
    options["module"] = options.get("module") or sys._getframe(2).f_globals.get("__name__")
    if base not in (enum.Enum, enum.IntEnum) or options.get("type") or not _is_plain(names):
        return _create(base, class_name, names, **options)
    made = _create(base, class_name, names[:1], **options)
    by_name, by_value, in_order = made._member_map_, made._value2member_map_, made._member_names_
    model, hashable = vars(by_name[in_order[0]]), vars(made).get("_hashable_values_", [])
    for name, value in names[1:]:
        if (member := by_value.get(value)) is None:
            member = by_value[value] = int.__new__(made, value) if base is enum.IntEnum else object.__new__(made)
            vars(member).update(model, _value_=value, _name_=name, _sort_order_=len(in_order))
            in_order.append(name)
            hashable.append(value)
        by_name[name] = member
        type.__setattr__(made, name, member)
    return made


def _is_plain(names: Any) -> bool:
    """Numbers, by distinct names that start with a capital, as no attribute of an enum does."""
    return (
        type(names) is list
        and all(type(pair) is tuple and type(pair[1]) is int and pair[0][:1].isupper() for pair in names)
        and 0 < len(dict(names)) == len(names)
    )


def _state(made: Any) -> str:
    return repr((sorted(vars(made).items()), [sorted(vars(member).items()) for member in made]))
