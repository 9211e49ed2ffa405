"""What the audit knows about an expression without running it. Every language shares these."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Final, NamedTuple

# Stands for text that is decided at run time. A private-use character is an ordinary letter to every parser.
HOLE = "\ue000"

_MAX_TEXTS, _MAX_TEXT_LENGTH, _MAX_ITEMS, _MAX_NESTING = 24, 20_000, 200, 3


class Taint:
    """Where a value came from, as bits. Plain integers, because enum flags are too slow for every expression."""

    DOWNLOADED: Final = 1
    DECODED: Final = 2
    CREDENTIAL: Final = 4
    UNSET: Final = 8  # a shell variable that the script never sets
    IN_MEMORY: Final = 16  # a database that ends with the process


class Value(NamedTuple):
    texts: tuple[str, ...] = ()  # each text that it can be
    name: str = ""  # what it refers to, with aliases resolved: "os.path.join"
    taint: int = 0
    constant: int | None = None  # a number or a boolean
    items: tuple[Value, ...] | None = None
    members: Scope | None = None  # of an object, a dictionary, a class or a project module
    function: Function | None = None  # one that the script defines
    nesting: int = 0

    @property
    def options(self) -> tuple[str, ...]:
        """Its possible texts. There is always one, if only a hole."""
        return self.texts or (HOLE if self.constant is None else str(self.constant),)

    @property
    def text(self) -> str:
        return self.options[0]

    @property
    def is_known(self) -> bool:
        return bool(self.texts or self.name or self.taint or self.items or self.members or self.function)

    def member(self, key: str) -> Value | None:
        return self.members.names.get(key) if self.members else None

    def element(self) -> Value:
        """Any one of the things that a loop over it yields."""
        if self.items is not None:
            return merge(self.items)
        return Value(tuple(self.members.names)[:_MAX_TEXTS] if self.members else (), taint=self.taint)

    def changed(self, change: Callable[[str], str]) -> Value:
        return Value(tuple(dict.fromkeys(change(text)[:_MAX_TEXT_LENGTH] for text in self.options)), taint=self.taint)


UNKNOWN = Value()
NOTHING = Value(constant=0)


def literal(text: str) -> Value:
    return Value((text,))


def taint_of(values: Iterable[Value]) -> int:
    taint = 0
    for value in values:
        taint |= value.taint
    return taint


def unknown(values: Iterable[Value]) -> Value:
    """Something that was worked out from `values`."""
    taint = taint_of(values)
    return Value(taint=taint) if taint else UNKNOWN


def sequence(items: Sequence[Value]) -> Value:
    if len(items) > _MAX_ITEMS:
        items = [*items[: _MAX_ITEMS - 1], merge(items[_MAX_ITEMS - 1 :])]
    kept = tuple(item if item.nesting < _MAX_NESTING else unknown([item]) for item in items)
    return Value(items=kept, taint=taint_of(kept), nesting=max((item.nesting for item in kept), default=0) + 1)


def record(members: Mapping[str, Value]) -> Value:
    return Value(members=Scope(names=dict(members)), taint=taint_of(members.values()))


def merge(values: Sequence[Value]) -> Value:
    """One of `values`."""
    values = [value for value in values if value is not NOTHING]
    if len(values) < 2:
        return values[0] if values else UNKNOWN
    best = max(values, key=lambda value: (bool(value.name or value.function or value.members), len(value.items or ())))
    texts = _capped(text for value in values for text in value.options) if any(v.texts for v in values) else ()
    lists = [value.items for value in values if value.items]
    if len(lists) > 1 and len({len(items) for items in lists}) == 1:
        best = best._replace(items=tuple(merge(column) for column in zip(*lists, strict=True)))
    constant = best.constant if all(value.constant == best.constant for value in values) else None
    return best._replace(texts=texts, taint=taint_of(values), constant=constant)


def concatenate(values: Sequence[Value], join: Callable[[str, str], str] = str.__add__) -> Value:
    texts = values[0].options if values else ("",)
    for value in values[1:]:
        texts = _capped(join(left, right) for left in texts for right in value.options)
    return Value(texts, taint=taint_of(values))


def _capped(texts: Iterable[str]) -> tuple[str, ...]:
    """What does not fit becomes a hole, so that it is reported as unknown and never just dropped."""
    kept: dict[str, None] = {}
    for text in texts:
        if len(kept) == _MAX_TEXTS:
            return tuple(kept | {HOLE: None})
        kept[text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + HOLE] = None
    return tuple(kept)


@dataclass(eq=False)
class Scope:
    parent: Scope | None = None
    names: dict[str, Value] = field(default_factory=dict)

    def owner(self, name: str) -> Scope | None:
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.parent
        return scope

    def get(self, name: str) -> Value | None:
        owner = self.owner(name)
        return owner.names[name] if owner else None


class Branches:
    """After code that may or may not run, a name can hold its old value or its new one."""

    def __init__(self) -> None:
        self._replaced: list[dict[tuple[Scope, str], Value | None]] = []

    def assign(self, scope: Scope, name: str, value: Value) -> None:
        if self._replaced:
            self._replaced[-1].setdefault((scope, name), scope.names.get(name))
        scope.names[name] = value

    @contextmanager
    def maybe(self) -> Iterator[None]:
        self._replaced.append({})
        try:
            yield
        finally:
            for (scope, name), old in self._replaced.pop().items():
                if self._replaced:
                    self._replaced[-1].setdefault((scope, name), old)
                if old is not None and old is not scope.names[name]:
                    scope.names[name] = merge([scope.names[name], old])


@dataclass(eq=False)
class Function:
    """A function of the script. It is followed again for each call that tells us something new."""

    follow: Callable[[Sequence[Value], Mapping[str, Value]], Value]
    size: int  # in characters, roughly
    results: dict[object, Value] = field(default_factory=dict)
    is_active: bool = False
    is_inert: bool = False  # it does nothing that the audit reports, whatever it is given
