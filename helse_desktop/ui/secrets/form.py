"""The form that adds or edits one secret."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import some_paths
from helse_desktop.service.exports.secrets import (
    PRESETS,
    OAuthClient,
    Secret,
    VaultEntry,
    from_preset,
    parse_header,
    split_list,
)
from helse_desktop.ui.secrets.unlocking import with_key
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button, Segmented
from helse_desktop.ui.widgets.dialogs import show_dialog
from helse_desktop.ui.widgets.forms import WorkingDialog, choice_box, text_field
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import STRETCH, row

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_KINDS = (("stored", "Stored value"), ("command", "Command"), ("oauth", "OAuth client"))
_BLANK = Secret("")
_LABEL_WIDTH = 92


async def add_secret(parent: QWidget, service: Service, name: str = "", hosts: Sequence[str] = ()) -> Secret | None:
    """Ask for a new secret and save it. A `name` that a preset uses chooses that preset. `hosts` are a script's."""
    form = SecretForm(parent, service, name=name)
    form.suggest_hosts(hosts)
    return form.saved if await show_dialog(form) else None


class SecretForm(WorkingDialog):
    def __init__(self, parent: QWidget, service: Service, editing: VaultEntry | None = None, *, name: str = "") -> None:
        super().__init__(parent, f"Edit {editing.secret.name}" if editing else "Add a secret", width=560)
        self.saved: Secret | None = None
        self._service = service
        self._editing = editing
        self._suggested, self._about_hosts = "", ""
        self._build_fields()
        self._lay_out()
        self.add_action("Save", self._save)
        if editing:
            self._fill(editing.secret)
            self._launch_only.setChecked(editing.launch_only)
            self._launch_only.setVisible(editing.launch_only)  # It would not take a saved secret off the disk.
        else:
            known = next((key for key, preset in PRESETS.items() if preset.secret.name == name), "")
            self._fill(from_preset(known) if known else Secret(name))
        self._show_rows()
        (self._hosts if editing else self._value if name else self._name).setFocus()

    def suggest_hosts(self, hosts: Sequence[str]) -> None:
        """A preset's hosts stay, since a script could name any. Of several, the one that fits the name is taken."""
        if self._hosts.text() or not (hosts := [host for host in hosts if "*" not in host]):
            return
        words = set(re.findall(r"[a-z0-9]{3,}", self._name.text().lower())) - {"api", "key", "token", "secret"}
        fitting = hosts if len(hosts) == 1 else [host for host in hosts if any(word in host for word in words)]
        if len(fitting) == 1:
            self._suggested = fitting[0]
            self._about_hosts = "This host comes from the script. Check that the secret belongs to it."
        else:
            self._about_hosts = f"The script contacts {some_paths(hosts)}. Enter the one that the secret is for."
        _put(self._hosts, self._suggested)
        self._show_rows()

    def _build_fields(self) -> None:
        self._preset = choice_box("Service", [("Other", ""), *((preset.label, key) for key, preset in PRESETS.items())])
        self._preset.activated.connect(self._use_preset)
        self._name = text_field("Name", "API_TOKEN")
        self._kind = Segmented("Source", _KINDS)
        self._kind.chosen.connect(self._use_kind)
        self._value = text_field("Value", hidden=True)
        self._command = text_field("Command", "gh auth token")
        self._command_hint = _hint("Helse runs this before each run, outside the sandbox, with your rights.")
        self._token_url = text_field("Token URL", "https://login.example.org/oauth/token")
        self._client_id = text_field("Client id")
        self._client_secret = text_field("Client secret", hidden=True)
        self._scope = text_field("Scope", "Optional")
        self._audience = text_field("Audience", "Optional")
        self._hosts = text_field("Hosts", "api.example.org, *.example.org:8443")
        self._hosts_hint = _hint()
        self._hosts.textChanged.connect(self._show_rows)
        self._header = text_field("Header", _BLANK.header_line)
        self._methods = text_field("Methods", "Empty for all, or a list such as GET, HEAD")
        self._paths = text_field("Paths", "Empty for all, or prefixes such as /v1/models")
        self._git_user = text_field("Git user", "The user name to send to git servers with the secret")
        self._lifetime = text_field("Lifetime", "Seconds, for a token that does not state its own")
        self._more = Button("More options", self._show_rows, kind="ghost", small=True)
        self._more.setCheckable(True)
        self._launch_only = QCheckBox("Keep for this launch only")

    def _lay_out(self) -> None:
        self._rows = QFormLayout()
        self._rows.setVerticalSpacing(8)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._rows.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
        for field in (
            *(self._preset, self._name, self._kind, self._value, self._command, self._command_hint),
            *(self._token_url, self._client_id, self._client_secret, self._scope, self._hosts, self._hosts_hint),
            *(self._header, self._methods, self._paths, self._git_user, self._audience, self._lifetime),
        ):
            label = Label("" if isinstance(field, Label) else field.accessibleName(), Role.MUTED)
            label.setMinimumSize(_LABEL_WIDTH, 0 if isinstance(field, Label) else 28)
            self._rows.addRow(label, field)
        self.add(self._rows)
        self.add(row(self._launch_only, STRETCH, self._more))

    def _show_rows(self) -> None:
        kind, more = self._kind.value(), self._more.isChecked()
        for fields, shown in (
            ((self._preset, self._name), not self._editing),
            ((self._value,), kind == "stored"),
            ((self._command, self._command_hint), kind == "command"),
            ((self._token_url, self._client_id, self._client_secret, self._scope), kind == "oauth"),
            ((self._header, self._methods, self._paths, self._git_user), more),
            ((self._audience,), more and kind == "oauth"),
            ((self._lifetime,), more and kind != "stored"),
        ):
            for field in fields:
                self._rows.setRowVisible(field, shown)
        self._more.set_icon("chevron-up" if more else "chevron-down")
        for field in (self._value, self._client_secret):
            field.setPlaceholderText("Leave empty to keep it" if self._has_value() else "Paste it here")
        self._hosts_hint.setText(
            "Helse adds the secret to requests for these hosts only. The code never sees it."
            if self._hosts.text().strip()
            else "Without a host, the code gets the secret as a variable, and can read it."
        )
        if self._about_hosts and self._hosts.text() == self._suggested:
            self._hosts_hint.setText(f"{self._about_hosts}\n{self._hosts_hint.text()}")

    def _fill(self, secret: Secret) -> None:
        self._fill_from_preset(secret)
        self._kind.set_value(secret.kind)
        client = secret.oauth or OAuthClient("", "")
        for field, text in (
            (self._command, secret.command),
            (self._token_url, client.token_url),
            (self._client_id, client.client_id),
            (self._scope, client.scope),
            (self._audience, client.audience),
            (self._methods, ", ".join(secret.methods)),
            (self._paths, " ".join(secret.path_prefixes)),
            (self._lifetime, str(secret.lifetime_s or "")),
        ):
            _put(field, text)
        self._more.setChecked(bool(secret.methods or secret.path_prefixes or secret.lifetime_s or client.audience))

    def _fill_from_preset(self, secret: Secret) -> None:
        self._preset.setCurrentIndex(max(0, self._preset.findData(secret.preset)))
        if not self._name.isModified():
            _put(self._name, secret.name)
        _put(self._hosts, ", ".join(secret.hosts))
        _put(self._header, secret.header_line)
        _put(self._git_user, secret.git_user)

    def _use_preset(self) -> None:
        key = self._preset.currentData()
        self._fill_from_preset(from_preset(key) if key else _BLANK)
        self._use_kind()

    def _use_kind(self) -> None:
        preset = PRESETS.get(self._preset.currentData())
        if not self._editing and not self._command.isModified():
            # One service's command must not stay behind to mint a token for another's hosts.
            _put(self._command, preset.command if preset else "")
        self._show_rows()

    def _has_value(self) -> bool:
        return bool(self._editing and self._editing.secret.kind == self._kind.value())

    def _described(self) -> Secret:
        header, template = parse_header(self._header.text().strip() or _BLANK.header_line)
        secret = Secret(
            self._name.text().strip(),
            hosts=tuple(split_list([self._hosts.text()])),
            header=header,
            template=template,
            methods=tuple(split_list([self._methods.text()])),
            path_prefixes=tuple(path.removesuffix(",") for path in self._paths.text().split()),
            git_user=self._git_user.text(),
            preset=self._preset.currentData(),
        )
        if self._kind.value() == "stored":
            return secret
        lifetime = self._lifetime.text().strip() or "0"
        if not lifetime.isdecimal() or len(lifetime) > 9:
            raise InputError("The lifetime is a whole number of seconds.")
        if self._kind.value() == "oauth":
            parts = (self._token_url, self._client_id, self._scope, self._audience)
            return replace(secret, oauth=OAuthClient(*(part.text() for part in parts)), lifetime_s=int(lifetime))
        if not self._command.text().strip():
            raise InputError("The command is empty.")
        return replace(secret, command=self._command.text(), lifetime_s=int(lifetime))

    async def _save(self) -> bool:
        secrets, secret = self._service.secrets, self._described()
        typed = (self._client_secret if secret.oauth else self._value).text()
        value = None if not typed and self._has_value() else typed
        launch_only = self._launch_only.isChecked()
        if not self._editing and any(entry.secret.name == secret.name for entry in await secrets.entries()):
            raise InputError(f"There is a secret {secret.name} already.", "Edit that one, or choose another name.")

        async def save(launch_only: bool) -> bool:
            self.saved = await secrets.save(secret, value, launch_only=launch_only)
            return True

        # Keeping the saved value takes the key, so only a new one can do without it.
        for_launch = None if value is None and secret.needs_value else lambda: save(True)
        return await with_key(self, self._service, lambda: save(launch_only), for_launch)


def _hint(text: str = "") -> Label:
    return Label(text, Role.MUTED, scale=SMALL)


def _put(field: QLineEdit, text: str) -> None:
    field.setText(text)
    field.setCursorPosition(0)
