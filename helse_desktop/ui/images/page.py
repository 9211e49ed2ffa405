"""The Images page: what its controls do."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from shiboken6 import isValid

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import count, format_size
from helse_desktop.model.events import Event, Notice, Progress
from helse_desktop.service.core import Service
from helse_desktop.service.exports.images import PRESETS, DockerfileError, KeptContainer
from helse_desktop.service.images import Overview
from helse_desktop.ui.images.consent import ask_consent
from helse_desktop.ui.images.rows import Row
from helse_desktop.ui.images.view import ImagesView
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.dialogs import ask_text, confirm
from helse_desktop.ui.widgets.layout import column
from helse_desktop.ui.widgets.pages import LivePage

_NAMES_SHOWN = 8


class ImagesPage(LivePage):
    """It looks at the engine whenever it is shown. A build or pull goes on while it is hidden."""

    edit_requested = Signal(Path, int)  # a Dockerfile, and the line to show

    def __init__(self, service: Service, project: Path | None = None) -> None:
        super().__init__(service, "surface")
        self._images, self._project = service.images, project
        self._overview: Overview | None = None
        self._job: asyncio.Task[None] | None = None
        self._warning = ""
        self.view = view = ImagesView(self._images, self.banner, self.cancel)
        self.setLayout(column(view))
        view.table.chosen.connect(self._show_selection)
        view.refresh.clicked.connect(self.refresh)
        view.everything.toggled.connect(self.refresh)
        view.runtime.activated.connect(lambda: self._change(self._choose_runtime(view.runtime.currentData())))
        view.create_dockerfile.clicked.connect(lambda: self._change(self._create_dockerfile()))
        view.pull.clicked.connect(lambda: self._tasks.start(self._ask_what_to_pull()))
        view.prune.clicked.connect(lambda: self._change(self._prune()))
        view.kept.removal_requested.connect(lambda kept: self._change(self._remove_containers(kept)))
        view.use.clicked.connect(self._on_selected(lambda row: self._change(self._use(row))))
        view.edit.clicked.connect(self._on_selected(lambda row: self.edit_requested.emit(row.dockerfile, 1)))
        view.build.clicked.connect(self._on_selected(lambda row: self.build(row.name)))
        view.rebuild.clicked.connect(self._on_selected(lambda row: self._tasks.start(self._rebuild(row))))
        view.fetch.clicked.connect(self._on_selected(lambda row: self.pull(row.name)))
        view.remove.clicked.connect(self._on_selected(lambda row: self._change(self._remove(row))))

    @property
    def busy(self) -> bool:
        """Whether a build or a pull is going on, which closing the page would cancel."""
        return self._job is not None

    def set_project(self, project: Path | None) -> None:
        self.banner.hide()
        self.view.table.clear()
        super().set_project(project)

    def build(self, name: str | None = None, *, fresh: bool = False) -> None:
        """Build a preset or the project's image; with no name, the project's, or else the default one."""
        self._start_job(lambda: self._build(name, fresh))

    def pull(self, name: str) -> None:
        self._start_job(lambda: self._pull(name))

    def cancel(self) -> None:
        if self._job is not None:
            self._job.cancel()

    async def _load(self) -> None:
        try:
            self._overview = await self._images.overview(self._project, everything=self.view.everything.isChecked())
        except HelseError as error:
            self.view.show_unavailable(error, self.refresh)
        else:
            self.view.show_overview(self._overview)

    def _on_selected(self, act: Callable[[Row], object]) -> Callable[[], object]:
        return lambda: act(selected) if (selected := self.view.table.selected()) else None

    def _show_selection(self) -> None:
        self._show_actions()
        if selected := self.view.table.selected():
            self.view.packages.set_image(selected.image)
            self._tasks.start(self._show_dockerfile(selected.dockerfile), key="dockerfile")

    def _show_actions(self) -> None:
        if self._overview is not None:
            self.view.show_actions(self._overview, has_project=self._project is not None, busy=self.busy)

    async def _show_dockerfile(self, path: Path | None) -> None:
        try:
            text = await self._images.dockerfile_text(path, self._project) if path else ""
        except InputError as error:  # A build would say so in the banner.
            text = f"# {error}"
        self.view.dockerfile.show_text(text)

    def _change(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Do something after which the list is stale, however it ends."""
        self.banner.hide()
        task = self._tasks.start(work)
        task.add_done_callback(self._after_change)
        return task

    def _after_change(self, task: asyncio.Task[None]) -> None:
        if not isValid(self):
            return
        if task is self._job:
            self._job = None
            self.view.activity.hide()
            if task.cancelled():
                self.banner.show_message(Tone.NEUTRAL, "Cancelled.", "The image is as it was before.")
        self._show_actions()
        self.refresh()
        self.changed.emit()

    def _start_job(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if self._job is None:
            self._job = self._change(work())
            self._show_actions()

    async def _follow(self, title: str, name: str, work: Awaitable[object]) -> None:
        self._warning = ""
        self.view.table.select(name)
        self.view.log.clear()
        self.view.tabs.setCurrentWidget(self.view.log)
        self.view.activity.begin(title)
        await work

    def _show_event(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.view.activity.show_progress(event)
            return
        self.view.log.show_events([event])
        if isinstance(event, Notice) and event.warning:
            self._warning = event.text

    async def _build(self, name: str | None, fresh: bool) -> None:
        need = await self._images.need_to_build(self._project, name)
        if need.untrusted:
            if not await ask_consent(self, need):
                return
            await self._images.trust(need)
        await self._follow("Building", need.name, self._images.build(need, self._show_event, fresh=fresh))
        self.banner.show_message(Tone.SUCCESS, f"{need.name} is ready.")

    async def _rebuild(self, row: Row) -> None:
        detail = "Helse did not build this image. The new image will take over its name."
        if row.can_remove or await confirm(self, f"Replace {row.name}?", detail, "Replace"):
            self.build(row.name, fresh=True)

    async def _ask_what_to_pull(self) -> None:
        detail = "Enter its name, such as python:3.12-slim or node:24. Helse adds Python to one that has none."
        if name := await ask_text(self, "Pull an image", detail, action="Pull"):
            self.pull(name)

    async def _pull(self, name: str) -> None:
        await self._follow("Pulling", name, self._images.pull(name, self._show_event))
        self.banner.show_message(
            Tone.WARNING if self._warning else Tone.SUCCESS, f"Pulled {name.strip()}.", self._warning
        )

    async def _use(self, row: Row) -> None:
        if self._project is None or self._overview is None:
            return
        await self._images.use(self._project, row.name)
        if outranking := self._overview.overridden_by:
            self.banner.show_message(
                Tone.WARNING, f"{outranking} already sets the image, so this choice has no effect."
            )

    async def _choose_runtime(self, runtime: str | None) -> None:
        await self._service.settings.save({"runtime": runtime})

    async def _create_dockerfile(self) -> None:
        if self._project is not None:
            self.edit_requested.emit(await self._images.create_dockerfile(self._project), 1)

    async def _remove(self, row: Row) -> None:
        detail = "It is built again when a run needs it." if row.dockerfile else ""
        if row.image and await confirm(self, f"Remove {row.name}?", detail, "Remove", danger=True):
            self._service.expect(None)  # The box that was started ahead may hold it.
            await self._images.remove(row.image)

    async def _prune(self) -> None:
        images = await self._images.prunable()
        if not images:
            detail = "Pruning removes leftovers of builds, and project images that are orphaned or unused for 30 days."
            self.banner.show_message(Tone.NEUTRAL, "There is nothing to prune.", detail)
            return
        lines = [f"{image.name} ({image.state.label.lower()})" for image in images[:_NAMES_SHOWN]]
        lines += [f"and {len(images) - _NAMES_SHOWN} more"] if len(images) > _NAMES_SHOWN else []
        if await confirm(self, f"Remove {count(len(images), 'image')}?", "\n".join(lines), "Remove", danger=True):
            self._service.expect(None)
            pruned = await self._images.prune(images)
            self.banner.show_message(
                Tone.SUCCESS,
                f"Removed {count(len(pruned.removed), 'image')}, which freed {format_size(pruned.freed_bytes)}.",
                f"Left {count(len(pruned.in_use), 'image')} that a container or image uses." if pruned.in_use else "",
            )

    async def _remove_containers(self, kept: Sequence[KeptContainer]) -> None:
        title = f"Remove {kept[0].name if len(kept) == 1 else count(len(kept), 'container')}?"
        if await confirm(self, title, "The output and changes of runs stay in history.", "Remove", danger=True):
            for container in kept:
                await self._images.remove_container(container.id)

    def _show_error(self, error: HelseError) -> None:
        self.banner.show_error(error)
        if isinstance(error, DockerfileError) and error.line:
            path, line = error.path, error.line
            self.banner.add_button(f"Go to line {line}", lambda: self._tasks.start(self._go_to(path, line)))

    async def _go_to(self, path: Path, line: int) -> None:
        """A project's Dockerfile opens in the editor. A preset's is part of Helse, so it is only shown."""
        if all(path != preset.dockerfile for preset in PRESETS):
            self.edit_requested.emit(path, line)
            return
        await self._show_dockerfile(path)
        self.view.tabs.setCurrentWidget(self.view.dockerfile)
        self.view.dockerfile.go_to_line(line)
