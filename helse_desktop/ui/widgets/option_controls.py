"""The control for an option, the same in Settings and in a run's options."""

from __future__ import annotations

import shlex

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit

from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import Choice, Names, Number, Switch, Value, format_value
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import STRETCH, row

Control = QComboBox | QCheckBox | QLineEdit


class _Choices(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the page past it must not change a setting.


def make_control(option: Option) -> Control:
    kind = option.kind
    control: Control
    if isinstance(kind, Choice):
        control = _Choices()
        control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        for value, caption in kind.choices.items():
            control.addItem(caption, value)
    elif isinstance(kind, Switch):
        control = QCheckBox()
    else:
        control = QLineEdit(placeholderText=format_value(option.default) or option.empty)
        if isinstance(kind, Number):
            unit = Label(kind.unit, Role.FAINT, scale=SMALL)
            control.setLayout(row(STRETCH, unit, margins=(8, 0)))
            control.setTextMargins(0, 0, unit.sizeHint().width(), 0)
    control.setAccessibleName(option.label)
    return control


def show_value(control: Control, option: Option, value: Value) -> None:
    if isinstance(control, QComboBox):
        control.setCurrentIndex(control.findData(value))
    elif isinstance(control, QCheckBox):
        control.setChecked(bool(value))
    elif isinstance(value, tuple) and isinstance(option.kind, Names) and option.kind.phrases:
        control.setText(shlex.join(value))
    else:
        control.setText(format_value(value, ", "))
