"""Any tree of steps, rewinds and partial applies comes to the same as running the surviving steps directly."""

import asyncio
import os
import subprocess
import tempfile
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.runs.plan import Request
from helse_desktop.runs.project_copy import ProjectCopy
from helse_desktop.runs.written_step import record_step
from helse_desktop.service.core import Service
from tests.files.bench import age, in_full
from tests.files.test_properties import edits, perform
from tests.support.folders import snapshot

which = st.integers(0, 20)
step = st.tuples(st.just("step"), st.one_of(st.just(-1), which), edits)
moves = st.lists(
    st.one_of(step, step, st.tuples(st.just("rewind"), which, st.none()), st.tuples(st.just("apply"), which, which)),
    min_size=2,
    max_size=7,
)


class Tree:
    """Beside each step that can still be built on, it keeps a folder in which that step's line ran directly."""

    def __init__(self, service, folder):
        self.service, self.folder, self.project = service, folder, folder / "project"
        self.direct = {}
        self.head = None

    def choose(self, number):
        return list(self.direct)[number % len(self.direct)]

    async def step(self, number, actions):
        after = self.choose(number) if self.direct and number >= 0 else self.head
        if after and (await self.service.history.get(after)).review == "discarded":
            await self.service.steps.rewind(after)
        start = self.direct[after] if after else self.project
        request = Request("pass", project=self.project, options={"level": "host", "language": "python"}, after=after)
        plan, copy = await self.service.prepare(request), ProjectCopy(self.service.parts)
        try:
            root = (await copy.acquire(plan)).root
            assert not await copy.go_on_from(plan)
            assert snapshot(root) == snapshot(start)
            perform(root, actions)
            result = record_step(self.service.parts, copy, plan, "Step")
        finally:
            await copy.close()
        self.head, self.direct[result.id] = result.id, self.folder / result.id
        subprocess.run(["cp", "-a", start, self.direct[result.id]], check=True)
        perform(self.direct[result.id], actions)

    async def rewind(self, number, _):
        if self.direct:
            self.head = (await self.service.steps.rewind(self.choose(number))).id

    async def apply(self, number, hunk):
        """One change of the newest step, or one hunk. The project has then moved on from all the other steps."""
        if self.head and (items := (await self.service.reviews.review(self.head)).pending):
            change = items[number % len(items)].change
            counts = (await self.service.reviews.line_counts([change])).get(change.name)
            hunks = {change.name: [1 + hunk % counts.hunks]} if counts and counts.hunks > 1 else None
            try:
                await self.service.reviews.apply(self.head, [] if hunks else [change.name], hunks=hunks, exact=True)
            except InputError as error:
                if "cannot be applied without" not in str(error):
                    raise
            else:
                self.direct = {self.head: self.direct[self.head]}


async def play(folder, setup, moves):
    async with Service({**os.environ, "HELSE_HOME": str(folder / "home")}) as service:
        tree = Tree(service, folder)
        tree.project.mkdir()
        perform(tree.project, setup)
        age(tree.project)
        before = in_full(tree.project)
        for verb, number, argument in (("step", -1, setup[::-1]), *moves):
            await getattr(tree, verb)(number, argument)
        is_whole = all(verb != "apply" for verb, *_ in moves)
        assert not is_whole or in_full(tree.project) == before
        if names := [item.change.name for item in (await service.reviews.review(tree.head)).pending]:
            await service.reviews.apply(tree.head, names, exact=True)
        assert snapshot(tree.project) == snapshot(direct := tree.direct[tree.head])
        if is_whole:
            assert old_dates(tree.project).items() >= old_dates(direct).items()
            if names:
                await service.reviews.undo(tree.head)
            assert {p: full for p, full in in_full(tree.project).items() if full.mode[0] != "d"} == {
                p: full for p, full in before.items() if full.mode[0] != "d"
            }


def old_dates(root):
    """Those of files that no step wrote, with their attributes."""
    return {
        path: (full.date, full.attributes)
        for path, full in in_full(root).items()
        if full.mode[0] == "-" and full.date < 1_700_000_000 * 10**9
    }


@settings(max_examples=40)
@given(edits, moves)
@example([("link", "a", "b"), ("folder", "a", None)], [("apply", 0, 0), ("step", -1, [])])
def test_any_tree_of_steps_equals_running_the_surviving_ones_directly(setup, moves):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(play(Path(folder).resolve(), setup, moves))
