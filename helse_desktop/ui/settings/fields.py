"""One setting as a row: its name, what it does, its control, and where its value comes from."""

from __future__ import annotations

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import Value, format_value
from helse_desktop.service.exports.settings import Settings, SettingSource
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.labels import SMALL, Badge, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.option_controls import Control, make_control, show_value
from helse_desktop.ui.widgets.plain import restyle, set_tooltip
from helse_desktop.ui.widgets.wording import for_window

_CONTROL_WIDTH = 200
_SOURCES = {
    SettingSource.USER: ("Your setting", Tone.ACCENT),
    SettingSource.PROJECT: ("From the project", Tone.WARNING),
    SettingSource.ENVIRONMENT: ("From the environment", Tone.WARNING),
}


class SettingRow(QWidget):
    edited = Signal(str, object)  # the option's name, and what was typed; None to go back to the default

    def __init__(self, option: Option) -> None:
        super().__init__()
        self.option = option
        self._control = self._make_control()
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
            row(title, self._source, STRETCH), Label(option.help, Role.MUTED, wrap=True, scale=SMALL), spacing=2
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
        self._reset.setVisible(own.values[name].source is SettingSource.USER or name in own.problems)
        setting = in_force.values[name]
        caption, tone = _SOURCES.get(setting.source, ("", Tone.NEUTRAL))
        self._source.show_text(caption)
        self._source.set_tone(tone)
        set_tooltip(self._source, setting.where)
        if problem := own.problems.get(name) or in_force.problems.get(name):
            self._show_note(for_window(str(problem)), Role.DANGER)
        elif setting.source in (SettingSource.PROJECT, SettingSource.ENVIRONMENT):
            self._show_note(f"Helse uses {format_value(setting.value) or 'none'}, from {setting.where}.", Role.WARNING)
        else:
            self._show_note("", Role.MUTED)

    def show_rejection(self, error: HelseError) -> None:
        """What was typed stays, so that it can be corrected."""
        self._show_note(for_window(f"Not saved. {error}"), Role.DANGER)
        restyle(self._control, invalid=True)

    def commit(self) -> None:
        """Send text that was typed but not yet left."""
        if isinstance(self._control, QLineEdit) and self._control.isModified():
            self._control.setModified(False)
            self._edit(self._control.text().strip() or None)

    def _edit(self, raw: object) -> None:
        self.edited.emit(self.option.name, raw)

    def _show_note(self, text: str, role: Role) -> None:
        self._note.show_text(text)
        self._note.set_role(role)
        self._control.setAccessibleDescription(self._note.text())

    def _show_value(self, value: Value) -> None:
        control = self._control
        restyle(control, invalid=False)
        if not (isinstance(control, QLineEdit) and control.isModified()):
            show_value(control, self.option, value)
        if isinstance(control, QCheckBox):
            control.setText("On" if value else "Off")

    def _make_control(self) -> Control:
        control = make_control(self.option)
        if isinstance(control, QComboBox):
            control.activated.connect(lambda: self._edit(control.currentData()))
        elif isinstance(control, QCheckBox):
            control.clicked.connect(lambda: self._edit(control.isChecked()))
        else:
            control.editingFinished.connect(self.commit)
        return control
