"""A run's outputs: what it showed, and the new files among its changes."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
import stat
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import some_paths
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Box
from helse_desktop.boxes.scratch import ScratchFolders
from helse_desktop.files.change_set import is_file
from helse_desktop.files.outputs.font_lists import FontLists
from helse_desktop.files.tree import remove_tree
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.changes import Change, ChangeKind
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.results import Origin
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan

if TYPE_CHECKING:
    from helse_desktop.files.outputs.keeping import Candidate

_MAX_FIGURES_BYTES = 512 * 1024 * 1024
_KEPT = (
    "The run wrote {} outside the project, where files are lost when the run ends. Helse kept a copy among its outputs."
)
_TOO_MUCH = "The run wrote {} outside the project, and that is more than Helse can keep. Write inside the project."


def figure_scratch(parts: Parts) -> ScratchFolders:
    return ScratchFolders(parts.home.cache / "boxes", "figures-", parts.owner)


class RunOutputs:
    """Call `install` before the command, `fetch` while the box answers, and `keep` once the changes are stored."""

    def __init__(self, parts: Parts, plan: Plan, run_id: str, emit: Emit) -> None:
        self._parts = parts
        self._run_id = run_id
        self._script_name = plan.script.name
        self._emit = emit
        self._box: Box | None = None
        self._figures = ""
        self._fetched: Path | None = None
        self._left: tuple[Path, list[str]] | None = None  # where they are now, and their names
        self._keeps_box = plan.request.keeps_box
        self._rewrites_count = plan.request.origin is Origin.WORKFLOW  # It writes the same files each time.
        policy = plan.policy
        image = plan.image.image_id or plan.image.digest if plan.image else ""
        self._fonts = FontLists(parts.home, str(plan.project), policy.level, policy.image, image)

    def install(self, box_files: BoxFiles) -> None:
        self._box = box_files.box
        self._figures, fonts = (
            f"{box_files.box.paths.support}/figures-{self._run_id}",
            f"{box_files.box.paths.support}/fonts",
        )
        box_files.add_python_hook("helse_figures")
        box_files.add_hook_file("helse_shown.py")
        box_files.set({"HELSE_FIGURES": self._figures, "HELSE_FONT_LISTS": fonts})
        box_files.files |= {f"{fonts}/{name}": data for name, data in self._fonts.read().items()}

    async def fetch(self) -> None:
        if self._box is None:
            return
        try:
            if await self._box.has(self._figures):
                self._fetched = figure_scratch(self._parts).make()
                await self._box.download(self._figures, self._fetched, _MAX_FIGURES_BYTES)
        except HelseError as error:
            self._emit(Notice(f"Some figures may be missing. {error.problem}", warning=True))

    async def fetch_left(self, untrusted_left: Mapping[str, str]) -> None:
        """Files that would go with the box: their paths there, each with its name for the person."""
        from helse_desktop.files.outputs.keeping import MAX_FILE_BYTES, MAX_FILES, MAX_TOTAL_BYTES

        assert self._box
        self._left = figure_scratch(self._parts).make(), list(untrusted_left.values())
        with contextlib.suppress(HelseError):  # `keep` names those that did not arrive.
            paths = list(untrusted_left)[:MAX_FILES]
            await self._box.download_files(paths, self._left[0], MAX_FILE_BYTES, MAX_TOTAL_BYTES)

    async def keep(self, changes: Sequence[Change], secrets: Callable[[], Mapping[str, str]]) -> tuple[Artifact, ...]:
        if not changes and not self._fetched and not self._left:
            return ()
        artifacts, notices = await uncancellable(asyncio.to_thread(self._keep, changes, Redactor(secrets)))
        for notice in notices:
            self._emit(Notice(notice, warning=True))
        return tuple(artifacts)

    def _keep(self, changes: Sequence[Change], redactor: Redactor) -> tuple[list[Artifact], list[str]]:
        from helse_desktop.files.outputs.figures import Drawn, as_one_line, read_figures
        from helse_desktop.files.outputs.keeping import keep

        try:
            if self._fetched:
                self._fetched.chmod(0o700)
            drawn = read_figures(self._fetched, self._script_name) if self._fetched else Drawn()
            self._fonts.write({name: data for name, data in drawn.font_lists.items() if not redactor.holds(data)})
            folder = self._parts.home.state / "artifacts" / self._run_id
            left, about_left = _left_files(*self._left, self._keeps_box) if self._left else ([], [])
            new_files = self._new_files({change.path for change in changes}) if changes else ()
            kept = keep(folder, (*drawn.figures, *left), new_files, redactor)
        except (HelseError, OSError) as error:
            return [], [f"The outputs could not be kept. {error}"]
        finally:
            if self._fetched:
                remove_tree(self._fetched)
            if self._left:
                remove_tree(self._left[0])
        about_figures = (as_one_line(redactor.text(notice)) for notice in drawn.notices)
        return kept.artifacts, [*about_figures, *about_left, *kept.notices]

    def _new_files(self, paths: set[str]) -> list[Candidate]:
        from helse_desktop.files.outputs.keeping import Candidate, is_output

        store = self._parts.changes
        return [
            Candidate(change.path, change.after.size, partial(store.blobs.read, change.after.content))
            for change in store.load(self._run_id)[0].changes
            if change.path in paths
            and change.after
            and is_file(change.after)
            and change.kind is not ChangeKind.RENAMED
            and is_output(change.path, is_new=change.kind is ChangeKind.ADDED or self._rewrites_count)
            and store.blobs.has(change.after.content)
        ]


def _left_files(untrusted_folder: Path, names: Sequence[str], keeps_box: bool) -> tuple[list[Candidate], list[str]]:
    """Those that have arrived, and what to say of them all. A box that is kept has them too, until it ends."""
    from helse_desktop.files.outputs.keeping import Candidate

    untrusted_folder.chmod(0o700)
    arrived = {}
    for number, name in enumerate(names):
        with contextlib.suppress(OSError):
            if stat.S_ISREG((status := (file := untrusted_folder / str(number)).lstat()).st_mode):
                arrived[name] = Candidate(posixpath.basename(name), status.st_size, file.read_bytes)
    notices = [_KEPT.format(some_paths(list(arrived)))] if arrived and not keeps_box else []
    if gone := [name for name in names if name not in arrived]:
        notices.append(_TOO_MUCH.format(some_paths(gone)))
    return list(arrived.values()), notices
