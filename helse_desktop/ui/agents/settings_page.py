"""The Settings page that connects an agent, and holds the person's notes for its guide."""

from __future__ import annotations

from PySide6.QtCore import QTimer
from PySide6.QtGui import QGuiApplication, QHideEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QPlainTextEdit

from helse_desktop.base.text import printable
from helse_desktop.model.policy import Policy
from helse_desktop.service.agent_clients import CLIENTS, snippet
from helse_desktop.service.core import Service
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, scrolling
from helse_desktop.ui.widgets.pages import LivePage, page_heading

_QUIET_MS = 600
_ABOUT = "Let an agent run code and edit files through MCP. Only you can apply its changes."
_MORE = "To give the agent more, add options such as --allow-host or --secret to the command above."
_EXAMPLE = "For example: The sales data is in data/. Use pandas, and save charts as PNG files in reports/."


class AgentSettingsPage(LivePage):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._client, self._place = _choice("Client"), _choice("Works in")
        for name, client in CLIENTS.items():
            self._client.addItem(client.label, name)
        self._yes = QCheckBox("Approve its runs without asking me")
        self._search = QCheckBox("Let it search the web")
        self._all_tools = QCheckBox("Offer it my databases and attached tools")
        self._all_tools.setChecked(True)
        self._where = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self._snippet = _text_box("Snippet", 175)
        self._snippet.setReadOnly(True)
        self._snippet.setFont(mono_font(SMALL))
        self._copy = Button("Copy", self._copy_snippet, icon="copy", small=True)
        self._notes = _text_box("Notes for agents", 140)
        self._notes.setPlaceholderText(_EXAMPLE)
        self._quiet = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._quiet.timeout.connect(self._save_notes)
        self._notes.textChanged.connect(self._quiet.start)
        toggles = (box.toggled for box in (self._yes, self._search, self._all_tools))
        for changed in (self._client.currentIndexChanged, self._place.currentIndexChanged, *toggles):
            changed.connect(self._show_snippet)
        content = column(
            page_heading("Agents", _ABOUT, gap=4),
            self.banner,
            row(Label("Client"), self._client, 8, Label("Works in"), self._place, grow=self._place),
            column(self._yes, self._all_tools, self._search, spacing=4),
            row(self._where, self._copy, grow=self._where),
            self._snippet,
            Label(_MORE, Role.MUTED, wrap=True, scale=SMALL),
            4,
            SectionLabel("Your notes for the agent"),
            self._notes,
            STRETCH,
            margins=20,
        )
        self.setLayout(column(scrolling(Panel(content), "Agents")))

    def hideEvent(self, event: QHideEvent) -> None:
        if self._quiet.isActive():
            self._save_notes()

    async def _load(self) -> None:
        workspaces, chosen = await self._service.workspaces.names(), self._place.currentText()
        self._place.clear()
        if self._project:
            self._place.addItem(printable(f"A copy of {self._project.name}"), ["--project", str(self._project)])
        self._place.addItem("A copy of the folder that the agent starts in", [])
        for name in workspaces:
            self._place.addItem(f"The workspace {name}", ["--workspace", name])
        self._place.setCurrentIndex(max(0, self._place.findText(chosen)))
        can_search = (await self._service.tools.granted(Policy())).search is not None
        self._search.setEnabled(can_search)  # Without a provider, a server that is given the tool does not start.
        self._search.setChecked(can_search and self._search.isChecked())
        self._search.setToolTip("" if can_search else "First choose a provider under Web search.")
        self._notes.setReadOnly(True)  # Notes that cannot be read must not be written over.
        notes = await self._service.agents.notes()
        self._notes.setReadOnly(False)
        if not self._notes.document().isModified():
            self._notes.setPlainText(notes)
            self._quiet.stop()

    def _show_snippet(self) -> None:
        client = self._client.currentData()
        options = [*(self._place.currentData() or ()), *(["--yes"] if self._yes.isChecked() else [])]
        options += [] if self._all_tools.isChecked() else ["--only-named"]
        options += ["--tool", "web_search"] if self._search.isChecked() else []
        self._where.setText(CLIENTS[client].where)
        self._snippet.setPlainText(snippet(client, options, self._service.environ))
        self._copy.setText("Copy")

    def _copy_snippet(self) -> None:
        QGuiApplication.clipboard().setText(_text_of(self._snippet))
        self._copy.setText("Copied")

    def _save_notes(self) -> None:
        async def save(text: str) -> None:
            await self._service.agents.save_notes(text)
            self.banner.hide()
            self._notes.document().setModified(text != _text_of(self._notes))

        self._quiet.stop()
        self._tasks.start(save(_text_of(self._notes)))


def _choice(name: str) -> QComboBox:
    choice = QComboBox()
    choice.setAccessibleName(name)
    choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    choice.setMinimumContentsLength(12)
    return choice


def _text_box(name: str, height: int) -> QPlainTextEdit:
    box = QPlainTextEdit(tabChangesFocus=True)
    box.setAccessibleName(name)
    box.setProperty("framed", True)
    box.setFixedHeight(height)
    return box


def _text_of(box: QPlainTextEdit) -> str:
    """`toPlainText` would turn a no-break space in a path into a space."""
    return box.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")
