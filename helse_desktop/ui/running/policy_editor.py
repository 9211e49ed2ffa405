"""The dialog with every option of a run."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLayout, QLineEdit, QMenu, QWidget

from helse_desktop.config.options import OPTIONS
from helse_desktop.config.settings import Settings
from helse_desktop.errors import InputError
from helse_desktop.policy import Mount
from helse_desktop.service.core import Service
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.labels import Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.plain import plain_caption, restyle

_MOUNTS = {
    Mount.REVIEW: "A copy, to review afterwards",
    Mount.READ_ONLY: "A read-only copy",
    Mount.READ_WRITE: "The project itself, live",
    Mount.NONE: "None",
}
_ARGUMENTS, _REQUIREMENTS = "arguments", "requirements"  # These two belong to the request, not to the settings.
# Each row is an option, its label, and a hint for when it is empty.
_LEFT = {
    "This script": (
        (_ARGUMENTS, "Arguments", "--input 'my data.csv'"),
        ("with", "Packages", "requests pandas==2.2.3"),
        (_REQUIREMENTS, "Install the project's requirements.txt", ""),
    ),
    "Access": (
        ("mount", "Project files", ""),
        ("allow_host", "Allowed hosts", "api.example.org, *.example.com"),
        ("network", "Direct network: any host, not logged", ""),
        ("secret", "Secrets", "Added to requests, never seen"),
        ("env_secret", "Readable secrets", "Weaker: the code can read these"),
        ("database", "Databases", "Read-only, with import helse"),
        ("tool", "Tools", "They run outside the sandbox"),
    ),
    "Audit": (("allow_imports", "Allowed imports", "All"), ("validation", "Show warnings", "")),
}
_RIGHT = {
    "Limits": (
        ("timeout", "Time (seconds)", ""),
        ("memory", "Memory (MB)", ""),
        ("processes", "Processes", ""),
        ("disk", "Disk (MB)", ""),
        ("max_output", "Output (MB)", ""),
        ("max_code_length", "Script (characters)", ""),
    ),
    "Docker": (("image", "Image", ""), ("runtime", "Runtime", "Default"), ("keep", "Keep the container", "")),
}
# The options that are picked from a list: the button's icon, and what the list says when it is empty.
_PICKED = {
    "secret": ("key", "Add secrets in Settings"),
    "env_secret": ("key", "Add secrets in Settings"),
    "database": ("database", "Add databases in Settings"),
    "tool": ("link", "Attach servers in Settings"),
}
_Field = QLineEdit | QCheckBox | QComboBox


class PolicyEditor(Dialog):
    """Once accepted, `changes` holds the options that were edited. None goes back to the settings."""

    def __init__(
        self, parent: QWidget, settings: Settings, document: Document | None, names: Mapping[str, Sequence[str]]
    ) -> None:
        detail = "For this project, until the window closes. Lasting defaults are in Settings."
        super().__init__(parent, "Run options", detail, width=780)
        self.changes: dict[str, object] = {}
        self.args = document.args if document else ()
        self.requirements = document is not None and document.requirements
        self._settings = settings
        self._names = names  # by option, what can be picked
        self._fields: dict[str, _Field] = {}
        self._error = Banner(rounded=True)
        left = self._side(_LEFT)
        self.add(row(left, self._side(_RIGHT), spacing=32, grow=left))
        self.add(self._error)
        self._shown = {name: _read(field) for name, field in self._fields.items()}
        self.buttons.insertWidget(0, Button("Reset options", self._reset, kind="ghost", icon="undo"))
        self.add_button("Cancel")
        self.add_button("Use options", "use", kind="primary")
        self._fields[_ARGUMENTS].setFocus()

    def choose(self, choice: str | None) -> None:
        if choice != "use" or self._collect():
            super().choose(choice)

    def _reset(self) -> None:
        self.changes = {name: None for name in self._fields if name in OPTIONS}
        self.requirements = False
        self.choose("reset")

    def _collect(self) -> bool:
        changes: dict[str, object] = {}
        for name, field in self._fields.items():
            restyle(field, invalid=False)
            if (raw := _read(field)) == self._shown[name]:
                continue
            try:
                if name == _ARGUMENTS:
                    self.args = _words(str(raw), "The arguments")
                elif name == _REQUIREMENTS:
                    self.requirements = bool(raw)
                else:
                    changes[name] = _parsed(name, raw, field.accessibleName())
            except InputError as error:
                restyle(field, invalid=True)
                field.setFocus()
                self._error.show_error(error)
                return False
        self.changes = changes
        return True

    def _side(self, sections: Mapping[str, Sequence[tuple[str, str, str]]]) -> QLayout:
        form = QFormLayout(horizontalSpacing=12, verticalSpacing=7)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for title, rows in sections.items():
            heading = SectionLabel(title)
            heading.setContentsMargins(0, 10, 0, 0)
            form.addRow(heading)
            for name, label, hint in rows:
                field = self._fields[name] = self._field(name, label, hint)
                field.setAccessibleName(label)
                picker = [self._picker(name, field)] if isinstance(field, QLineEdit) and name in _PICKED else []
                caption = Label("" if isinstance(field, QCheckBox) else label)
                caption.setMinimumHeight(0 if isinstance(field, QCheckBox) else 28)
                form.addRow(caption, row(field, *picker, spacing=2))
        return column(form, STRETCH)

    def _field(self, name: str, label: str, hint: str) -> _Field:
        own = {_ARGUMENTS: self.args, _REQUIREMENTS: self.requirements}
        value = own[name] if name in own else self._settings.values[name].value
        if isinstance(value, bool):
            box = QCheckBox(label)
            box.setChecked(value)
            return box
        if name == "mount":
            choice = QComboBox()
            for mount, words in _MOUNTS.items():
                choice.addItem(words, mount.value)
            choice.setCurrentIndex(choice.findData(value))
            return choice
        if isinstance(value, tuple):
            text = shlex.join(value) if name in (_ARGUMENTS, "with") else ", ".join(value)
        else:
            text = "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)
        return QLineEdit(text, placeholderText=hint)

    def _picker(self, option: str, field: QLineEdit) -> IconButton:
        def add(name: str) -> None:
            field.setText(", ".join(dict.fromkeys([*field.text().replace(",", " ").split(), name])))

        menu = QMenu(self)
        icon, when_empty = _PICKED[option]
        for name in self._names[option]:
            menu.addAction(plain_caption(name), partial(add, name))
        if not self._names[option]:
            menu.addAction(when_empty).setEnabled(False)
        button = IconButton(icon, f"Choose: {field.accessibleName()}")
        button.clicked.connect(lambda: menu.popup(button.mapToGlobal(button.rect().bottomLeft())))
        return button


async def names_to_pick(service: Service) -> dict[str, Sequence[str]]:
    from helse_desktop.tools.grants import grantable

    secrets = [entry.secret.name for entry in await service.secrets.entries()]
    setup = await service.tools.setup.read()
    return {"secret": secrets, "env_secret": secrets, "database": [*setup.databases], "tool": grantable(setup)}


def _read(field: _Field) -> object:
    if isinstance(field, QCheckBox):
        return field.isChecked()
    return field.currentData() if isinstance(field, QComboBox) else field.text().strip()


def _words(text: str, what: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise InputError(f"{what} cannot be read: {str(error).lower()}.", "Quote them as in a shell.") from error


def _parsed(name: str, raw: object, label: str) -> object:
    from helse_desktop.gateway.allowlist import normalise_entry

    option = OPTIONS[name]
    if name == "with":
        raw = tuple(word.rstrip(",") for word in _words(str(raw), "The packages"))
    if raw in ("", ()):
        return () if isinstance(option.default, tuple) else None
    value = option.parse(raw, label)
    return tuple(map(normalise_entry, value)) if name == "allow_host" and isinstance(value, tuple) else value
