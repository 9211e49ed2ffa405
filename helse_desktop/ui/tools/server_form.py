"""Attaching an MCP server, or changing one. It is saved once it has answered."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.service.core import Service
from helse_desktop.service.exports.tools import Server, variables_of
from helse_desktop.ui.secrets.unlocking import with_key
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.tools.page import SECONDS, form, number_in
from helse_desktop.ui.widgets.buttons import Segmented
from helse_desktop.ui.widgets.forms import WorkingDialog, choice_box, text_field
from helse_desktop.ui.widgets.layout import STRETCH, row


class ServerForm(WorkingDialog):
    def __init__(self, parent: QWidget, service: Service, server: Server | None, secrets: Sequence[str]) -> None:
        detail = "A command runs on your machine, outside any sandbox. Save its credentials under Secrets first."
        super().__init__(parent, f"Edit {server.name}" if server else "Attach an MCP server", detail, width=600)
        self.saved: Server | None = None
        self._service = service
        self._is_new = server is None
        self._server = shown = server or Server("")
        self._kind = Segmented("Kind of server", (("command", "stdio"), ("url", "HTTP")))
        self._name = text_field("Name", "tracker", text=shown.name)
        self._command = text_field("Command", "npx -y some-mcp-server", text=shlex.join(shown.command))
        self._env = text_field("Variables", "REGION=eu", text=_lines(shown.env))
        self._env_secrets = text_field("Secrets", "SECRET, or VARIABLE=SECRET", text=_lines(shown.env_secrets))
        self._url = text_field("URL", "https://mcp.example.org/mcp", text=shown.url)
        self._timeout = text_field("Time limit", text=f"{shown.timeout_s:g}")
        names = dict.fromkeys(("", *secrets, shown.secret))
        self._secret = choice_box("Secret to send", [(name or "None", name) for name in names], shown.secret)
        self._form = form(
            ("Name", self._name),
            ("Transport", row(self._kind, STRETCH)),
            ("Command", self._command),
            ("Variables", self._env),
            ("Secrets", self._env_secrets),
            ("URL", self._url),
            ("Secret to send", self._secret),
            ("Time limit (seconds)", self._timeout),
        )
        self.add(self._form)
        self.add_action("Connect", self._connect)
        self._name.setEnabled(self._is_new)
        self._kind.set_value("url" if shown.url else "command")
        self._kind.chosen.connect(lambda _: self._show_kind())
        self._show_kind()
        self._name.setFocus()

    def _show_kind(self) -> None:
        for field in (self._command, self._env, self._env_secrets, self._url, self._secret):
            self._form.setRowVisible(field, (field in (self._url, self._secret)) == (self._kind.value() == "url"))

    def _given(self) -> Server:
        timeout_s = number_in(self._timeout, SECONDS)
        server = Server(self._name.text(), timeout_s=timeout_s, tools=self._server.tools, chosen=self._server.chosen)
        if self._kind.value() == "url":
            return replace(server, url=self._url.text().strip(), secret=self._secret.currentData())
        env_secrets = variables_of((word.rstrip(",") for word in _words(self._env_secrets)), of_secrets=True)
        return replace(
            server, command=_words(self._command), env=variables_of(_words(self._env)), env_secrets=env_secrets
        )

    async def _connect(self) -> bool:
        setup, given = self._service.tools.setup, self._given()
        if self._is_new and (name := given.name.strip().lower()) in (await setup.read()).servers:
            raise InputError(f"There is a server {name} already.", "Choose another name, or edit that one.")

        async def save() -> None:
            self.problem.show_message(Tone.NEUTRAL, "Waiting for the server…")
            self.saved = await setup.look_at(given, Path.home())
            await setup.save_server(self.saved)

        is_done = await with_key(self, self._service, save)
        self.problem.hide()
        return is_done


def _lines(variables: Mapping[str, str]) -> str:
    return shlex.join(f"{name}={value}" for name, value in variables.items())


def _words(field: QLineEdit) -> tuple[str, ...]:
    words = shlex.shlex(field.text(), posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if sys.platform == "win32" else "\\"
    try:
        return tuple(words)
    except ValueError as error:
        field.setFocus()
        raise InputError(
            f"{field.accessibleName()} cannot be read: {str(error).lower()}.", "Quote it as in a shell."
        ) from error
