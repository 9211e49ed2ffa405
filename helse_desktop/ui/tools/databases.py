"""The Databases page of Settings."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, format_duration
from helse_desktop.model.option_kinds import Number
from helse_desktop.service.core import Service
from helse_desktop.service.exports.tools import MAX_ROWS, DatabaseSource, PasswordError, Setup
from helse_desktop.ui.secrets.unlocking import ensure_unlocked, with_key
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.tools.page import SECONDS, CardsPage, form, number_in
from helse_desktop.ui.tools.query import QueryDialog
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import confirm, pick_file, show_dialog
from helse_desktop.ui.widgets.forms import WorkingDialog, text_field
from helse_desktop.ui.widgets.labels import Badge
from helse_desktop.ui.widgets.layout import row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import card


class DatabasesPage(CardsPage):
    def __init__(self, service: Service) -> None:
        about = "Agents can read these. To give one to a run, use Run options. Passwords stay on this machine."
        empty = EmptyState("database", "No databases yet", "Add a SQLite file, or a PostgreSQL or MySQL server.")
        super().__init__(service, "Databases", about, empty, "Add database")

    async def add(self, source: DatabaseSource | None = None) -> None:
        dialog = DatabaseForm(self, self._service, source)
        if await show_dialog(dialog) and dialog.caution:
            self.banner.show_message(Tone.WARNING, dialog.caution)

    def cards(self, setup: Setup) -> list[QWidget]:
        return [self._card(source) for source in setup.databases.values()]

    def _card(self, source: DatabaseSource) -> QWidget:
        query = Button("Query", self._action(self._query, source), icon="table", small=True)
        query.setAccessibleName(f"Query {source.name}")
        edit = IconButton("edit", f"Edit {source.name}", self._action(self.add, source))
        remove = IconButton("trash", f"Remove {source.name}", self._action(self._remove, source))
        limits = f"Read-only  ·  {format_duration(source.timeout_s)}  ·  {count(source.max_rows, 'row')}"
        lines = source.url.removeprefix("sqlite:///"), limits
        return card("database", source.name, [Badge(source.label)], lines, (query, edit, remove))

    async def _query(self, source: DatabaseSource) -> None:
        if await ensure_unlocked(self, self._service, filter(None, [source.secret])):
            await show_dialog(QueryDialog(self, self._service, source))

    async def _remove(self, source: DatabaseSource) -> None:
        detail = f"Helse forgets it{' and its password' if source.owns_secret else ''}. The database is not touched."
        if await confirm(self, f"Remove {source.name}?", detail, "Remove", danger=True):
            await self._service.tools.setup.remove_database(source.name)


class DatabaseForm(WorkingDialog):
    def __init__(self, parent: QWidget, service: Service, source: DatabaseSource | None) -> None:
        detail = "Helse only reads. Use an account that can see only what agents may see."
        super().__init__(parent, f"Edit {source.name}" if source else "Add a database", detail, width=560)
        self.caution = ""
        self._service = service
        self._source = source
        shown = source or DatabaseSource("", "")
        self._name = text_field("Name", "shop", text=shown.name)
        self._url = text_field("URL", "postgresql://user@host/name, mysql://… or a file", text=shown.url)
        self._password = text_field(
            "Password", "Unchanged" if shown.secret else "Only if the database needs one", hidden=True
        )
        self._timeout = text_field("Time limit", text=f"{shown.timeout_s:g}")
        self._rows = text_field("Row limit", text=str(shown.max_rows))
        self._name.setEnabled(source is None)
        browse = IconButton("folder-open", "Choose a SQLite file", lambda: self._tasks.start(self._browse()))
        self.add(
            form(
                ("Name", self._name),
                ("URL", row(self._url, browse, spacing=2)),
                ("Password", self._password),
                ("Time limit (seconds)", self._timeout),
                ("Row limit", self._rows),
            )
        )
        self.add_action("Connect and save", self._save)
        (self._url if source else self._name).setFocus()

    async def _browse(self) -> None:
        if path := await pick_file(self, "Choose a SQLite file"):
            self._url.setText(str(path))

    async def _save(self) -> bool:
        setup, name = self._service.tools.setup, self._name.text().strip().lower()
        max_rows = int(number_in(self._rows, Number("rows", 1, MAX_ROWS)))
        given = DatabaseSource(name, self._url.text(), timeout_s=number_in(self._timeout, SECONDS), max_rows=max_rows)
        if self._source is None and name in (await setup.read()).databases:
            raise InputError(f"There is a database {name} already.", "Choose another name, or edit that one.")

        async def save() -> None:
            _, self.caution = await setup.add_database(given, Path.home(), self._password.text())

        try:
            return await with_key(self, self._service, save)
        except PasswordError:
            self._password.setFocus()
            self._password.selectAll()
            raise
