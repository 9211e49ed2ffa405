"""One setting as a row: its name, what it does, its control, and where its value comes from."""

from __future__ import annotations

from dataclasses import dataclass

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from helse_desktop.config.options import OPTIONS
from helse_desktop.config.settings import Settings
from helse_desktop.config.sources import Source
from helse_desktop.config.values import Choice, Number, Switch, Value, format_value
from helse_desktop.errors import HelseError
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.labels import SMALL, Badge, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.plain import restyle, set_tooltip

_CONTROL_WIDTH = 200
_SOURCES = {
    Source.USER: ("Your setting", Tone.ACCENT),
    Source.PROJECT: ("From the project", Tone.WARNING),
    Source.ENVIRONMENT: ("From the environment", Tone.WARNING),
}


@dataclass(frozen=True)
class Field:
    name: str  # of the option
    explanation: str
    choices: tuple[tuple[str, str], ...] = ()  # value and caption
    placeholder: str = ""


class _Choices(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the page past it must not change a setting.


class SettingRow(QWidget):
    edited = Signal(str, object)  # the option's name, and what was typed; None to go back to the default

    def __init__(self, field: Field) -> None:
        super().__init__()
        self.option = OPTIONS[field.name]
        self._control = self._make_control(field)
        self._control.setAccessibleName(self.option.label)
        self._source = Badge()
        self._note = Label(wrap=True, scale=SMALL, selectable=True)
        self._reset = IconButton("undo", f"Reset {self.option.label.lower()}", lambda: self._edit(None))
        policy = self._reset.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self._reset.setSizePolicy(policy)

        title = Label(self.option.label)
        title.setMinimumHeight(18)
        set_tooltip(title, self.option.variable)
        words = column(
            row(title, self._source, STRETCH), Label(field.explanation, Role.MUTED, wrap=True, scale=SMALL), spacing=2
        )
        control = Panel(row(self._control, STRETCH) if isinstance(self._control, QCheckBox) else row(self._control))
        control.setFixedWidth(_CONTROL_WIDTH)
        line = row(words, 10, self._reset, control, spacing=4, grow=words)
        self.setLayout(column(line, self._note, spacing=4, margins=(14, 10)))
        for widget in (self._source, self._note, self._reset):
            widget.hide()

    def show_settings(self, own: Settings, in_force: Settings) -> None:
        """The control holds the person's own value, even when something else overrides it."""
        name = self.option.name
        self._show_value(own.values[name].value)
        self._reset.setVisible(own.values[name].source is Source.USER or name in own.problems)
        setting = in_force.values[name]
        caption, tone = _SOURCES.get(setting.source, ("", Tone.NEUTRAL))
        self._source.setText(caption)
        self._source.set_tone(tone)
        self._source.setVisible(bool(caption))
        set_tooltip(self._source, setting.where)
        if problem := own.problems.get(name) or in_force.problems.get(name):
            self._show_note(str(problem), Role.DANGER)
        elif setting.source in (Source.PROJECT, Source.ENVIRONMENT):
            self._show_note(f"In force: {format_value(setting.value) or 'none'}, by {setting.where}.", Role.WARNING)
        else:
            self._show_note("", Role.MUTED)

    def show_rejection(self, error: HelseError) -> None:
        """What was typed stays, so that it can be corrected."""
        self._show_note(f"Not saved. {error}", Role.DANGER)
        restyle(self._control, invalid=True)

    def commit(self) -> None:
        """Send text that was typed but not yet left."""
        if isinstance(self._control, QLineEdit) and self._control.isModified():
            self._control.setModified(False)
            self._edit(self._control.text().strip() or None)

    def _edit(self, raw: object) -> None:
        self.edited.emit(self.option.name, raw)

    def _show_note(self, text: str, role: Role) -> None:
        self._note.setText(text)
        self._note.set_role(role)
        self._note.setVisible(bool(text))
        self._control.setAccessibleDescription(self._note.text())

    def _show_value(self, value: Value) -> None:
        control = self._control
        restyle(control, invalid=False)
        if isinstance(control, QComboBox):
            if control.findData(value) < 0:
                control.addItem(str(value), value)
            control.setCurrentIndex(control.findData(value))
        elif isinstance(control, QCheckBox):
            control.setChecked(bool(value))
            control.setText("On" if value else "Off")
        elif not control.isModified():
            control.setText(", ".join(value) if isinstance(value, tuple) else format_value(value))

    def _make_control(self, field: Field) -> QComboBox | QCheckBox | QLineEdit:
        kind = self.option.kind
        if isinstance(kind, Choice):
            box = _Choices()
            box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            for value, caption in field.choices:
                box.addItem(caption, value)
            box.activated.connect(lambda: self._edit(box.currentData()))
            return box
        if isinstance(kind, Switch):
            switch = QCheckBox()
            switch.clicked.connect(lambda: self._edit(switch.isChecked()))
            return switch
        text = QLineEdit()
        text.setPlaceholderText(field.placeholder or format_value(self.option.default))
        text.editingFinished.connect(self.commit)
        if isinstance(kind, Number):
            text.setLayout(row(STRETCH, Label(kind.unit, Role.FAINT, scale=SMALL), margins=(8, 0)))
        return text
