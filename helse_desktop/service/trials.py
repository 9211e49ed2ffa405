"""Testing before applying: the project's test command, and a run of it on just what an apply would write."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Collection, Mapping
from pathlib import Path

from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.config.options import options_of
from helse_desktop.files.change_set import Outcome, is_file
from helse_desktop.files.selection import Resolution, Selection
from helse_desktop.files.tree import Tree
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.runs.guessing_tests import guess_test_command
from helse_desktop.runs.plan import Request
from helse_desktop.runs.steps import Ticked
from helse_desktop.service.subservice import SubService, in_thread
from helse_desktop.store.keyvalue import KeyValues

_MAX_READ_BYTES = 256 << 10
# The tests get the kind of box that the run had. What opened that box wider was given to that code alone.
_SAME_BOX = ("level", "with", "memory", "processes", "disk")
_SAME_CONTAINER = ("image", "runtime")


class TrialService(SubService):
    async def command(self, run_id: str) -> str:
        """The one that was last chosen for the run's project, or else a guess from its files and the run's, or ""."""
        return await asyncio.to_thread(self._command, run_id)

    def _command(self, run_id: str) -> str:
        change_set, blobs = self._parts.changes.load(run_id)[0], self._parts.changes.blobs
        if change_set.project is None:
            return ""
        if chosen := self._chosen.get(change_set.project):
            return str(chosen)
        project, paths = Tree(Path(change_set.project)), set(change_set.after)
        for folder in ("", "test", "tests"):
            with contextlib.suppress(OSError):
                paths.update(f"{folder}/{name}".lstrip("/") for name in project.names(folder))

        def read(name: str) -> bytes:
            with contextlib.suppress(OSError):
                if (entry := change_set.after.get(name)) and is_file(entry):
                    return blobs.read_start(entry.content, _MAX_READ_BYTES)
                with project.open(name) as file:
                    return file.read(_MAX_READ_BYTES)
            return b""

        return guess_test_command(paths, read)

    @in_thread
    def remember(self, run_id: str, command: str) -> None:
        """For the run's project. With "", Helse guesses again."""
        if project := self._parts.history.summary(run_id).project:
            self._chosen.set(project, command.strip())

    @in_thread
    def request(
        self,
        run_id: str,
        command: str | None,
        paths: Collection[str] | None = None,
        *,
        hunks: Mapping[str, Collection[int]] | None = None,
        on_conflict: Resolution | None = None,
        exact: bool = False,
        origin: Origin = Origin.COMMAND_LINE,
    ) -> Request:
        """A trial of `command`, or the project's, on what `reviews.apply` would write. Raises as that does."""
        changes = self._parts.changes
        run = self._parts.history.get(run_id := changes.stand_in(run_id))
        if not run.review.is_open or run.project is None:
            raise InputError(f"Run {run_id} has no pending changes to test.")
        if not (command := command or self._command(run_id)):
            fix = "Say how, as in `helse apply RUN --test-command 'make check'`."
            raise InputError("Helse cannot tell how this project's tests are run.", fix)
        change_set, earlier = changes.load(run_id)
        ledger = changes.rehearse(run_id, Selection(paths, hunks or {}, {}, on_conflict, exact))
        whole = [n for n, outcome in ledger.settled.items() if outcome is Outcome.APPLIED and n not in earlier.settled]
        partly = {name: numbers for name, numbers in ledger.hunks.items() if numbers != earlier.hunks.get(name)}
        merged = (change_set.by_name[name].path for name in ledger.merged.keys() & {*whole, *partly})
        edits = {path: changes.blobs.read(entry.content) for path in merged if (entry := ledger.written[path])}
        return Request(
            command,
            project=Path(run.project),
            options=_options(run.policy),
            origin=origin,
            is_command=True,
            after=run_id,
            ticked=Ticked(whole, partly),
            edits=edits,
        )

    @property
    def _chosen(self) -> KeyValues:
        return KeyValues(self._parts.database, "test-command/1")


def require_pass(trial: RunResult) -> None:
    if trial.status is not Status.OK:
        problem = f"Nothing was applied, because the tests did not pass. {trial.message}"
        raise RefusedError(problem, f"`helse show {trial.id}` has their output.")


def _options(policy: Policy) -> dict[str, object]:
    """What the run left at its default comes from the settings."""
    had, usual = options_of(policy), options_of(Policy())
    names = _SAME_BOX + _SAME_CONTAINER * policy.level.traits.has_image
    return {"mount": Mount.REVIEW.value, **{name: had[name] for name in names if had[name] != usual[name]}}
