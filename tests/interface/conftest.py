"""Each test here uses Helse as another program would, and compares what it sees with what each release showed."""

import json
import os
import shlex
from pathlib import Path

import pytest

from tests.interface.shapes import json_shape, losses

RELEASES = {path.stem: json.loads(path.read_text()) for path in Path(__file__).with_name("released").glob("*.json")}


class Seen(dict):
    """What one test has seen, by name."""

    def __init__(self, test, helse):
        self.test, self.helse = test, helse

    def command(self, name, *arguments, exits=0, only=None, **options):
        """Run `helse NAME --json ARGUMENTS`, and note its exit code and JSON.

        A remark in brackets tells two uses of a command apart. `only` picks the test's own items from a list.
        """
        done = self.helse(*shlex.split(name.partition("(")[0]), "--json", *arguments, **options)
        assert done.returncode == exits, f"helse {name}: {done.stdout}{done.stderr}"
        value = json.loads(done.stdout)
        assert f"helse {name}" not in self
        self[f"helse {name}"] = {"exit": exits, "json": json_shape(list(filter(only, value)) if only else value)}
        return value

    def assert_nothing_is_lost(self):
        if folder := os.environ.get("HELSE_TEST_RECORD"):
            Path(folder, f"{self.test}.json").write_text(json.dumps(self))
        now = json.loads(json.dumps(self))
        lost = [loss for version, tests in RELEASES.items() for loss in losses(tests.get(self.test), now, version)]
        assert not lost, "\n".join(["A release offered these, and programs may rely on them:", *lost])


@pytest.fixture
def seen(request, helse):
    return Seen(request.node.name, helse)


@pytest.fixture
def releases():
    return RELEASES
