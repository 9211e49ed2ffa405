"""The line at the bottom: where code runs, whether the project has changed, and what is being edited."""

from __future__ import annotations

from PySide6.QtCore import QPoint, QTimer, Signal
from PySide6.QtWidgets import QMenu

from helse_desktop.base.text import count
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Level, Mount, Policy
from helse_desktop.model.results import RunResult
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, row

_MESSAGE_MS = 4000
_LINE_ENDS = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}


def project_state(policy: Policy, last: RunResult | None, pending: RunResult | None) -> str:
    """Code on Host can reach the real project, so Helse never says that it is unchanged there."""
    waiting = f"{count(len(pending.changes), 'change')} to review" if pending and not pending.applied else ""
    if (applied := next((run for run in (pending, last) if run and run.applied), None)) is not None:
        words = "changes applied" if applied.review is ReviewState.APPLIED else "some changes applied"
        return f"{words}  ·  {waiting}" if waiting else words
    can_vouch = all(
        p.level is not Level.AUTO and p.level.traits.isolates and p.mount is not Mount.READ_WRITE
        for p in (policy, *(run.policy for run in (last, pending) if run))
    )
    if waiting:
        return f"your project is unchanged  ·  {waiting}" if can_vouch else waiting
    if policy.mount is Mount.READ_WRITE:
        return "runs write straight to your project"
    return "your project is unchanged" if can_vouch else ""


class StatusBar(Panel):
    language_chosen = Signal(object)  # Language, or None to detect it

    def __init__(self) -> None:
        super().__init__(kind="window", edge="top")
        self._icon = IconLabel("shield", size=14)
        self.where = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self.message = ElidedLabel(role=Role.ACCENT, scale=SMALL)
        self._position, self._form = Label(role=Role.MUTED, scale=SMALL), Label(role=Role.MUTED, scale=SMALL)
        self.language = Button("", self._offer_languages, kind="ghost", small=True, tooltip="Choose the language")
        self.languages = QMenu(self)
        self._choices = {
            choice: self.languages.addAction(choice.label if choice else "Detect") for choice in (None, *Language)
        }
        for choice, action in self._choices.items():
            action.setCheckable(True)
            action.triggered.connect(lambda _, choice=choice: self.language_chosen.emit(choice))
        self._expiry = QTimer(self, singleShot=True, interval=_MESSAGE_MS)
        self._expiry.timeout.connect(lambda: self.message.setText(""))
        left = (self._icon, self.where, 12, self.message)
        self.setLayout(
            row(*left, STRETCH, self._position, 12, self._form, 4, self.language, spacing=6, margins=(14, 0, 8, 0))
        )
        self.setFixedHeight(28)
        self.show_language(None, chosen=False, sure=True)

    def say(self, message: str) -> None:
        self.message.setText(message)
        self._expiry.start()

    def show_level(self, policy: Policy, level: Level, state: str) -> None:
        role = Role.MUTED if level.traits.isolates else Role.DANGER
        name = "No level" if level is Level.AUTO else level.label
        image = policy.image if level.traits.has_local_image else ""
        warning = "" if level.traits.isolates else "No isolation"
        self._icon.set_icon(level.traits.icon, role)
        self.where.set_role(role)
        self.where.setText("  ·  ".join(filter(None, [name, image, warning, state])))

    def show_document(self, document: Document | None) -> None:
        self.language.setVisible(document is not None)
        decoded = document.file.decoded if document and document.file else None
        self._form.setVisible(decoded is not None)
        if decoded is not None:
            self._form.setText(
                f"{decoded.encoding.upper()}{' BOM' if decoded.mark else ''}  {_LINE_ENDS[decoded.newline]}"
            )
        cursor = document.edit.textCursor() if document else None
        self._position.setText(f"Ln {cursor.blockNumber() + 1}, Col {cursor.positionInBlock() + 1}" if cursor else "")

    def show_language(self, language: Language | None, *, chosen: bool, sure: bool) -> None:
        name = "No language" if language is None else language.label if sure else f"{language.label} (a guess)"
        self.language.setText(name)
        self.language.setAccessibleName(f"Language: {name}")
        for choice, action in self._choices.items():
            action.setChecked(choice is (language if chosen else None))

    def _offer_languages(self) -> None:
        corner = self.language.mapToGlobal(self.language.rect().topRight())
        size = self.languages.sizeHint()
        self.languages.popup(corner - QPoint(size.width(), size.height()))
