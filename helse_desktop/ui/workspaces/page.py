"""The page of one workspace: its files, its saves, and what can be done with it as a whole."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QMenu, QToolButton

from helse_desktop.base.text import count, format_size, some_paths
from helse_desktop.service.exports.workspaces import LOCAL, Save, Synced, WorkspaceInfo
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.secrets.unlocking import ensure_unlocked
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import Badge, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, tab_widget
from helse_desktop.ui.widgets.pages import LivePage, title_bar
from helse_desktop.ui.widgets.plain import set_tooltip
from helse_desktop.ui.widgets.wording import for_window
from helse_desktop.ui.workspaces.browser import FileBrowser
from helse_desktop.ui.workspaces.dialogs import ask_to_move, end_own_session
from helse_desktop.ui.workspaces.dropping import accept_files
from helse_desktop.ui.workspaces.saves import SHOWN, SavesView

_KEPT_SAVES = 10


class WorkspacePage(LivePage):
    deleted = Signal()
    shell_requested = Signal()
    run_requested = Signal(str)

    def __init__(self, controller: Controller, name: str) -> None:
        super().__init__(controller.service, "surface")
        self.name = name
        self._controller = controller
        self._workspaces = controller.service.workspaces
        self._has_fetched = False
        self.files, self.saves = FileBrowser(self._service, name), SavesView()
        self.files.changed.connect(self._report)
        self.saves.run_requested.connect(self.run_requested)
        self.saves.rollback_requested.connect(lambda save: self._act(partial(self._roll_back, save)))
        self.tabs = tab_widget("Workspace", {"Files": self.files, "Saves": self.saves})
        self.setLayout(column(self._header(), self.banner, self.tabs, spacing=0, grow=self.tabs))
        self.setFocusProxy(self.files.tree)
        accept_files(self, lambda paths, _: self.upload(paths))
        controller.changed.connect(self._show_choice)
        self._show_choice()

    def refresh(self) -> None:
        if self.isVisible():
            super().refresh()
            self.files.refresh()

    def upload(self, paths: Sequence[Path]) -> None:
        self._act(partial(self._upload, paths))

    def hideEvent(self, event: QHideEvent) -> None:
        if self.banner.property("tone") == Tone.SUCCESS.value:  # It is old news by the time the page is back.
            self.banner.hide()

    def _header(self) -> Panel:
        self._summary, self._storage = ElidedLabel(role=Role.MUTED), Badge()
        self._in_use = Badge("Scripts run here", Tone.ACCENT)
        self._use = Button("Run scripts here", lambda: self._controller.set_workspace(self.name), icon="play")
        self._sync = Button("Sync", lambda: self._act(self._synchronise), icon="refresh")
        shell = Button("Open shell", self.shell_requested.emit, icon="terminal")
        upload = Button("Upload…", lambda: self._act(self._choose_uploads), icon="upload")
        more, self.menu = IconButton("more", "More"), QMenu(self)
        for mark, label, work in (
            ("download", "Download all…", partial(self.files.download, None)),
            ("cloud", "Move to another storage…", self._move),
            ("history", "Forget older saves…", self._trim),
            ("trash", "Delete workspace…", self._delete),
        ):
            self.menu.addAction(icon(mark), label).triggered.connect(lambda _, work=work: self._act(work, unlock=False))
        more.setMenu(self.menu)
        more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        for unknown in (self._storage, self._sync):
            unknown.hide()
        facts = (self._in_use, self._storage, self._summary)
        return title_bar(self.name, *facts, self._use, self._sync, shell, upload, more, grow=self._summary)

    def _show_choice(self) -> None:
        self._in_use.setVisible(is_chosen := self._controller.workspace == self.name)
        self._use.setVisible(not is_chosen)

    async def _load(self) -> None:
        self._show_info(info := await self._workspaces.describe(self.name))
        self.saves.show_saves(await self._workspaces.saves(self.name, SHOWN))
        if info.storage != LOCAL and not self._has_fetched:
            self._has_fetched = True
            self._act(partial(self._synchronise, quietly=True))

    def _show_info(self, info: WorkspaceInfo) -> None:
        self._summary.setText(info.size)
        self._storage.setText(info.standing)
        self._storage.set_tone(Tone.WARNING if info.not_uploaded else Tone.NEUTRAL)
        set_tooltip(
            self._storage, f"Not yet uploaded: {some_paths(info.not_uploaded, 20)}" if info.not_uploaded else ""
        )
        self._storage.setVisible(info.storage != LOCAL)
        self._sync.setVisible(info.storage != LOCAL)

    def _act(self, work: Callable[[], Awaitable[object]], *, unlock: bool = True) -> None:
        async def act() -> None:
            if not unlock or await self._unlock():
                await work()

        self._tasks.start(act())

    async def _unlock(self) -> bool:
        return await ensure_unlocked(self, self._service, await self._workspaces.secrets_of(self.name))

    def _report(self, words: str, notices: Sequence[str] = ()) -> None:
        if notices := [for_window(notice) for notice in notices]:
            self.banner.show_message(Tone.WARNING, words or notices[0], " ".join(notices[0 if words else 1 :]))
        elif words:
            self.banner.show_message(Tone.SUCCESS, words)
        else:
            self.banner.hide()
        self.changed.emit()

    async def _choose_uploads(self) -> None:
        if paths := await dialogs.pick_files(self, "Upload", self._controller.project):
            await self._upload(paths)

    async def _upload(self, paths: Sequence[Path]) -> None:
        self.banner.show_message(Tone.NEUTRAL, f"Uploading {some_paths([path.name for path in paths])}", icon="upload")
        done = await self._workspaces.upload(self.name, paths)
        self.files.reveal(done.paths[0] if done.paths else "uploads/")
        self._report(f"Uploaded {count(len(done.paths), 'file')} to ~/workspace/uploads.", done.notices)

    async def _synchronise(self, *, quietly: bool = False) -> None:
        synced = await self._workspaces.sync(self.name)
        if not quietly or synced != Synced():
            self._report_sync(synced)

    def _report_sync(self, synced: Synced) -> None:
        self._report("" if synced.problem else synced.summary, synced.notices(self.name))

    async def _move(self) -> None:
        async def move(storage: str) -> None:
            self._report_sync(await self._workspaces.move(self.name, storage))

        self._has_fetched = True
        if await end_own_session(self, self._service, self.name):
            await ask_to_move(self, self._service, (await self._workspaces.describe(self.name)).storage, move)

    async def _roll_back(self, save: Save) -> None:
        if not await end_own_session(self, self._service, self.name):
            return
        made, notices = await self._workspaces.roll_back(self.name, str(save.number))
        self._report(
            f"Rolled back to before “{save.label}”." if made else "The files were already in that state.", notices
        )
        if made:
            self.banner.add_button("Undo", lambda: self._act(partial(self._roll_back, made)), icon="undo")

    async def _trim(self) -> None:
        detail = f"The newest {_KEPT_SAVES} saves stay, and you cannot roll back past them. The files are not touched."
        if await dialogs.confirm(self, "Forget older saves?", detail, "Forget", danger=True):
            self._report(f"Freed {format_size(await self._workspaces.trim(self.name, _KEPT_SAVES))}.")

    async def _delete(self) -> None:
        await self._workspaces.require_deletable(self.name)
        info = await self._workspaces.describe(self.name)
        choice = await ask_to_delete(self, f"Delete the workspace {self.name}?", info)
        if choice and (choice == "here" or await self._unlock()):
            await end_own_session(self, self._service, self.name, asks=False)
            await self._workspaces.delete(self.name, keep_bucket=choice == "here")
            self.deleted.emit()


async def ask_to_delete(parent: Panel, title: str, info: WorkspaceInfo | None, *, may_keep: bool = False) -> str | None:
    """Gives "all", "here" if the bucket's copy is to stay, "keep" if the workspace is, and None to delete nothing."""
    dialog = dialogs.Dialog(parent, title, info.loss() if info else "")
    dialog.add_button("Cancel")
    if info and may_keep:
        dialog.add_button("Delete, but keep the workspace", "keep")
    if info and info.storage != LOCAL:
        dialog.add_button("Delete only here", "here")
    dialog.add_button("Delete", "all", kind="danger")
    await dialogs.show_dialog(dialog)
    return dialog.choice
