"""The comparison can fail: it names each kind of break, and lets additions through."""

import copy

import pytest

from tests.interface.record import untried
from tests.interface.shapes import json_shape, losses, object_shape, schema_shape, signature


def schema(*required, **properties):
    return schema_shape({"type": "object", "properties": properties, "required": list(required)})


class Result:
    def __init__(self, **attributes):
        vars(self).update(attributes)


Result.__module__ = "helse_desktop.model.results"

BREAKS = {
    "a key is gone": (json_shape({"a": [{"b": 1}]}), json_shape({"a": [{"c": 1}]})),
    "a number is text": (json_shape({"a": 1}), json_shape({"a": "1"})),
    "some items are text": (json_shape([1]), json_shape([1, "1"])),
    "a value is null": (json_shape({"a": 1}), json_shape({"a": None})),
    "a list is an object": (json_shape([]), json_shape({})),
    "a status is renamed": (json_shape({"status": "ok"}), json_shape({"status": "done"})),
    "parameters change places": (signature(lambda a, b: 0), signature(lambda b, a: 0)),
    "a parameter is needed": (signature(lambda a: 0), signature(lambda a, *, b: 0)),
    "a default changes": (signature(lambda a=1: 0), signature(lambda a=2: 0)),
    "a nested attribute is gone": (object_shape(Result(a=(Result(b=1),))), object_shape(Result(a=(Result(c=1),)))),
    "a tool needs more": (schema(a={}), schema("a", a={})),
    "a bound narrows": (schema(a={"maximum": 20}), schema(a={"maximum": 10})),
}
ADDITIONS = {
    "a key": (json_shape({"a": 1}), json_shape({"a": 1.5, "b": 2})),
    "a value for null": (json_shape({"a": None}), json_shape({"a": "text"})),
    "an optional parameter": (signature(lambda a: 0), signature(lambda a=0, b=1: 0)),
    "an attribute": (object_shape(Result(a=1)), object_shape(Result(a=1, b=2))),
    "a wider bound": (schema("a", a={"maximum": 20, "minimum": 1}), schema(a={"maximum": 30}, b={})),
}


@pytest.mark.parametrize("kind", BREAKS)
def test_a_break_is_found(kind):
    assert losses(*BREAKS[kind], "0.1.0")


@pytest.mark.parametrize("kind", ADDITIONS)
def test_an_addition_passes(kind):
    assert losses(*ADDITIONS[kind], "0.1.0") == []


def test_a_loss_is_named_by_its_place(releases):
    released = releases["0.1.0"]["test_commands_and_options"]
    now = copy.deepcopy(released)
    del now["helse workspace storage add"]
    now["helse run"]["options"]["--yes"].remove("-y")
    assert losses(released, now, "0.1.0") == [
        "0.1.0 > helse run > options > --yes has lost -y",
        "0.1.0 > helse workspace storage add is gone",
    ]


def test_every_recording_is_whole_and_its_tests_are_still_here(releases, request):
    tests = "".join(path.read_text() for path in request.path.parent.glob("test_*.py"))
    for interface in releases.values():
        assert untried(interface) == []
        assert [name for name in interface if f"def {name.partition('[')[0]}(" not in tests] == []
