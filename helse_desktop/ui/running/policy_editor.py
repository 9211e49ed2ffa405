"""The dialog with every option of a run."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLayout, QLineEdit, QMenu, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.model.option import Option, Section
from helse_desktop.model.option_kinds import Name, Names, Switch, Value, Variables
from helse_desktop.service.core import Service
from helse_desktop.service.exports.settings import RUN_OPTIONS, Settings
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.labels import Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.option_controls import Control, make_control, show_value
from helse_desktop.ui.widgets.plain import plain_caption, restyle, set_tooltip

# These two belong to the request, not to the settings.
_ARGUMENTS = Option(
    "arguments",
    "Arguments",
    Names(Name(".*", "text"), phrases=True),
    section=Section.SCRIPT,
    hint="--input 'my data.csv'",
)
_REQUIREMENTS = Option("requirements", "Install the project's requirements.txt", Switch(), section=Section.SCRIPT)
_IN_THE_BARS = ("level", "language")  # The window has a control of its own for each.
_ROWS = (_ARGUMENTS, *(option for name, option in RUN_OPTIONS.items() if name not in _IN_THE_BARS), _REQUIREMENTS)
_RIGHT = (Section.LIMITS, Section.CHECKS, Section.CONTAINERS, Section.SERVERS)
# The options that are picked from a list, and what the list says when it is empty.
_PICKED = {
    "secret": "Add secrets in Settings",
    "env_secret": "Add secrets in Settings",
    "database": "Add databases in Settings",
    "tool": "Attach servers in Settings",
}


class PolicyEditor(Dialog):
    """Once accepted, `changes` holds the options that were edited. None goes back to the settings."""

    def __init__(
        self, parent: QWidget, settings: Settings, document: Document | None, names: Mapping[str, Sequence[str]]
    ) -> None:
        detail = (
            "Access that you give here is for this tab only. The other options hold for the project until you quit."
        )
        super().__init__(parent, "Run options", detail, width=960)
        self.changes: dict[str, object] = {}
        self.args = document.args if document else ()
        self.requirements = document is not None and document.requirements
        self._settings = settings
        self._names = names  # by option, what can be picked
        self._fields: dict[str, Control] = {}
        self._error = Banner(rounded=True)
        left = self._side([section for section in Section if section not in _RIGHT])
        self.add(row(left, self._side(_RIGHT), spacing=32))
        self.add(self._error)
        self._shown = {name: _read(field) for name, field in self._fields.items()}
        self.buttons.insertWidget(0, Button("Reset options", self._reset, kind="ghost", icon="undo"))
        self.add_button("Cancel")
        self.add_button("Use options", "use", kind="primary")
        self._fields[_ARGUMENTS.name].setFocus()

    def choose(self, choice: str | None) -> None:
        if choice != "use" or self._collect():
            super().choose(choice)

    def _reset(self) -> None:
        self.changes = {name: None for name in self._fields if name in RUN_OPTIONS}
        self.requirements = False
        self.choose("reset")

    def _collect(self) -> bool:
        changes: dict[str, object] = {}
        for name, field in self._fields.items():
            restyle(field, invalid=False)
            if (raw := _read(field)) == self._shown[name]:
                continue
            try:
                if name == _ARGUMENTS.name:
                    self.args = _words(str(raw), "The arguments")
                elif name == _REQUIREMENTS.name:
                    self.requirements = bool(raw)
                else:
                    changes[name] = _parsed(RUN_OPTIONS[name], raw)
            except InputError as error:
                restyle(field, invalid=True)
                field.setFocus()
                self._error.show_error(error)
                return False
        self.changes = changes
        return True

    def _side(self, sections: Sequence[Section]) -> QLayout:
        form = QFormLayout(horizontalSpacing=12, verticalSpacing=2)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for section in sections:
            if not (options := [option for option in _ROWS if option.section is section]):
                continue
            heading = SectionLabel(section.value)
            heading.setContentsMargins(0, 10, 0, 0)
            form.addRow(heading)
            for option in options:
                field = self._fields[option.name] = self._field(option)
                is_picked = option.name in _PICKED
                picker = [self._picker(option, field)] if is_picked and isinstance(field, QLineEdit) else []
                caption = Label("" if isinstance(field, QCheckBox) else option.label)
                caption.setMinimumHeight(22 if isinstance(field, QCheckBox) else 28)
                form.addRow(caption, row(field, *picker, spacing=2))
        return column(form, STRETCH)

    def _field(self, option: Option) -> Control:
        own: dict[str, Value] = {_ARGUMENTS.name: self.args, _REQUIREMENTS.name: self.requirements}
        field = make_control(option)
        show_value(field, option, own[option.name] if option.name in own else self._settings.values[option.name].value)
        set_tooltip(field, option.help)
        if isinstance(field, QCheckBox):
            field.setText(f"{option.label}: {option.hint}" if option.hint else option.label)
        elif isinstance(field, QLineEdit) and option.hint:
            field.setPlaceholderText(option.hint)
        return field

    def _picker(self, option: Option, field: QLineEdit) -> IconButton:
        def add(name: str) -> None:
            field.setText(", ".join(dict.fromkeys([*field.text().replace(",", " ").split(), name])))

        menu = QMenu(self)
        for name in self._names[option.name]:
            menu.addAction(plain_caption(name), partial(add, name))
        if not self._names[option.name]:
            menu.addAction(_PICKED[option.name]).setEnabled(False)
        button = IconButton(option.icon, f"Choose: {field.accessibleName()}")
        button.clicked.connect(lambda: menu.popup(button.mapToGlobal(button.rect().bottomLeft())))
        return button


async def names_to_pick(service: Service) -> dict[str, Sequence[str]]:
    from helse_desktop.service.exports.tools import grantable

    secrets = [entry.secret.name for entry in await service.secrets.entries()]
    setup = await service.tools.setup.read()
    return {"secret": secrets, "env_secret": secrets, "database": [*setup.databases], "tool": grantable(setup)}


def _read(field: Control) -> object:
    if isinstance(field, QCheckBox):
        return field.isChecked()
    return field.currentData() if isinstance(field, QComboBox) else field.text().strip()


def _words(text: str, what: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise InputError(f"{what} cannot be read: {str(error).lower()}.", "Quote them as in a shell.") from error


def _parsed(option: Option, raw: object) -> object:
    from helse_desktop.service.exports.network import normalise_entry

    if isinstance(option.kind, Names) and option.kind.phrases:
        words = _words(str(raw), f"The {option.label.lower()}")
        raw = words if isinstance(option.kind, Variables) else tuple(word.rstrip(",") for word in words)
    if raw in ("", ()):
        return () if isinstance(option.default, tuple) else None
    value = option.parse(raw, option.label)
    return tuple(map(normalise_entry, value)) if option.name == "allow_host" and isinstance(value, tuple) else value
