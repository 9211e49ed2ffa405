"""A dataclass from the JSON that `asdict` made of it, going by the types of its fields."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from enum import EnumType
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
Reader = Callable[[Any], Any]


def restore(kind: type[T], stored: Mapping[str, Any]) -> T:
    """A field that `stored` lacks takes its default, and one that `kind` does not have is skipped."""
    readers = _field_readers(kind)  # type: ignore[arg-type]  # mypy does not take a class for hashable
    known = ((name, value) for name, value in stored.items() if name in readers)
    return kind(**{name: None if value is None else readers[name](value) for name, value in known})


@functools.cache
def _field_readers(kind: type) -> dict[str, Reader]:
    return {name: _reader(hint) for name, hint in get_type_hints(kind).items()}


def _reader(hint: Any) -> Reader:
    if isinstance(hint, UnionType):  # X | None
        return _reader(get_args(hint)[0])
    if get_origin(hint) is tuple:  # tuple[X, ...]
        read_item = _reader(get_args(hint)[0])
        return lambda items: tuple(map(read_item, items))
    if isinstance(hint, type) and is_dataclass(hint):
        return getattr(hint, "from_json", functools.partial(restore, hint))
    return hint if isinstance(hint, EnumType) else lambda value: value
