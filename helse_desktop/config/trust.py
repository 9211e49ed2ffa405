"""Whether a value from a project loosens what would hold without it. What is not known to be harmless, loosens."""

from __future__ import annotations

from collections.abc import Mapping

from helse_desktop.config.options import JAIL_TOOLS, OPTIONS, Option
from helse_desktop.config.values import Number, Value, format_value
from helse_desktop.policy import Level, Mount

_MOUNTS_BY_REACH = (Mount.NONE, Mount.READ_ONLY, Mount.REVIEW, Mount.READ_WRITE)


def loosens(name: str, value: Value, otherwise: Mapping[str, Value]) -> bool:
    """`otherwise` is every option's value as it would be without the project."""
    base = otherwise[name]
    if value == base or name == "language":
        return False
    if name == "level":
        return _level_loosens(_level(value), _level(base), has_runtime=otherwise["runtime"] is not None)
    if name == "mount":
        return _MOUNTS_BY_REACH.index(Mount(str(value))) > _MOUNTS_BY_REACH.index(Mount(str(base)))
    if name == "validation":
        return not value
    if name in ("network", "keep"):
        return bool(value)
    if isinstance(value, tuple) and isinstance(base, tuple):
        if name == "allow_imports":  # where empty allows all
            return bool(base) and not (value and set(value) <= set(base))
        return not set(value) <= set(base)
    if isinstance(OPTIONS[name].kind, Number) and isinstance(value, int | float) and isinstance(base, int | float):
        return value > base
    return True


def _level(value: Value) -> Level:
    return Level.JAIL if value in JAIL_TOOLS else Level(str(value))


def _level_loosens(level: Level, base: Level, *, has_runtime: bool) -> bool:
    if level is base:
        return False
    # E2B uploads the project, while leaving E2B brings the code onto this machine.
    if level in (Level.HOST, Level.E2B) or base is Level.E2B:
        return True
    # Someone who asked for containers, or for a hardened runtime, has not agreed to a jail.
    return level is not Level.DOCKER and (base is Level.DOCKER or (base is Level.AUTO and has_runtime))


def describe(option: Option, value: Value, base: Value) -> str:
    """A loosening line, for the person who is to decide about it."""
    if option.secret:
        return f"{option.variable} (the project's own key, so runs at the E2B level would go to its account)"
    nothing = "all" if option.name == "allow_imports" else "none"
    return (
        f"{option.variable}={format_value(value)} ({option.label.lower()}; otherwise {format_value(base) or nothing})"
    )
