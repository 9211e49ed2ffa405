"""Describing what a program can rely on, and finding what a later description has lost.

A description is JSON. A later one keeps it when it has every key of an object, every item of a list, and the same
plain values. But null promises nothing, a list under "required" may only shrink, and a schema's bounds may widen.
"""

import enum
import inspect
import json
from collections.abc import Mapping

# Programs compare the values of these keys with fixed words, so the words are held as well as the type.
_WORDS = {"status", "kind", "review", "origin", "level", "language"}
_UPPER_BOUNDS = {"maximum", "maxLength", "maxItems"}
_LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems"}


def losses(released, now, where):
    """A sentence for each thing that `now` no longer offers."""
    if released is None:
        return []
    if isinstance(released, dict) and isinstance(now, dict):
        found = []
        for key, value in released.items():
            if key in _UPPER_BOUNDS | _LOWER_BOUNDS and isinstance(value, int | float):
                bound = now.get(key, value)
                if bound < value if key in _UPPER_BOUNDS else bound > value:
                    found.append(f"{where} > {key} was {value}, and is now {bound}")
            elif key not in now:
                found.append(f"{where} > {key} is gone")
            elif key == "required" and isinstance(value, list):
                found += [f"{where} now requires {name}" for name in now[key] if name not in value]
            else:
                found += losses(value, now[key], f"{where} > {key}")
        return found
    if isinstance(released, list) and isinstance(now, list):
        return [f"{where} has lost {item}" for item in released if all(losses(item, each, where) for each in now)]
    return [] if released == now else [f"{where} was {json.dumps(released)}, and is now {json.dumps(now)}"]


def json_shape(value, key=""):
    if key == "not_enforced":  # What it holds depends on the machine.
        return type(value).__name__
    if isinstance(value, dict):
        return {name: json_shape(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return {"[]": _merged(map(json_shape, value))}
    return [value] if key in _WORDS and isinstance(value, str) else _plain_type(value)


def object_shape(value):
    """The public attributes and methods of a Python value, and of all that it holds. Class names are private."""
    if inspect.isroutine(value):
        return {"()": signature(value)}
    plain = next((kind for kind in type(value).__mro__ if not kind.__module__.startswith("helse")), object)
    if isinstance(value, Mapping):
        shape = {"is": "mapping", "[]": _merged(map(object_shape, value.values()))}
    elif isinstance(value, tuple | list | set | frozenset):
        shape = {"is": plain.__name__, "[]": _merged(map(object_shape, value))}
    elif isinstance(value, enum.Enum):
        members = {member.name: member.value for member in type(value)}
        own = [name for name, each in vars(type(value)).items() if isinstance(each, property) and name[0] != "_"]
        shape = {"is": plain.__name__, "members": members}
        return shape | {f".{name}": _plain_type(getattr(value, name)) for name in own}
    elif plain is type(value):
        return _plain_type(value)
    else:
        shape = {}
    names = [name for name in dir(value) if name[0] != "_" and not hasattr(plain, name)]
    return shape | {f".{name}": object_shape(getattr(value, name)) for name in names}


def signature(function):
    """Which calls work: the parameters by place and by name, their defaults, and those that must be given."""
    shape = {"places": {}, "names": [], "defaults": {}, "required": []}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_POSITIONAL:
            shape["*"] = True
            continue
        if each.kind is each.VAR_KEYWORD:
            shape["**"] = True
            continue
        if each.kind is not each.KEYWORD_ONLY:
            shape["places"][str(place)] = each.name
        if each.kind is not each.POSITIONAL_ONLY:
            shape["names"].append(each.name)
        if each.default is each.empty:
            shape["required"].append(each.name)
        else:
            is_plain = type(each.default).__module__ == "builtins"
            shape["defaults"][each.name] = repr(each.default) if is_plain else None
    return {key: part for key, part in shape.items() if part or key == "required"}


def schema_shape(schema):
    """A JSON Schema without its prose."""
    shape = {key: value for key, value in schema.items() if key not in ("title", "description") and value is not False}
    if "properties" in shape:
        shape["properties"] = {name: schema_shape(each) for name, each in shape["properties"].items()}
        shape.setdefault("required", [])
    if "items" in shape:
        shape["items"] = schema_shape(shape["items"])
    return shape


def _plain_type(value):
    if value is None:
        return None
    # A time or a size is whole in one run and a fraction in the next.
    return "number" if type(value) in (int, float) else type(value).__name__


def _merged(shapes):
    """One shape for all the items of a list."""
    shapes = [shape for shape in shapes if shape is not None]
    if not shapes:
        return None
    if all(isinstance(shape, dict) for shape in shapes):
        keys = dict.fromkeys(key for shape in shapes for key in shape)
        return {key: _merged(shape.get(key) for shape in shapes) for key in keys}
    if all(isinstance(shape, list) for shape in shapes):
        return sorted({word for shape in shapes for word in shape})
    return shapes[0] if all(shape == shapes[0] for shape in shapes) else "|".join(sorted(set(map(str, shapes))))
