"""The person's own settings file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.base.disk import replace_users_file
from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import locked
from helse_desktop.config import envfile
from helse_desktop.config.options import find_option
from helse_desktop.config.sources import Layer, RawSetting, SettingSource, from_file, read_settings_file
from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import format_value

_HEADING = "# Your settings for Helse, one NAME=value a line. `helse config` shows what is in force.\n"
_LOCK_TIMEOUT_S = 30


class UserFile:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.path = home.config / "settings.env"

    def read(self) -> Layer:
        return from_file(self.path, SettingSource.USER)

    def save(self, changes: Mapping[str, object]) -> None:
        """Set options, or unset those whose value is None. Nothing is written unless every value is valid."""
        lines: dict[str, str | None] = {}
        for name, raw in changes.items():
            option = find_option(name)
            text = None if raw is None else _text_to_save(option, raw)
            lines |= dict.fromkeys(option.spellings) | {option.variable: text}
        self._home.create()
        try:
            with locked(self.path.with_suffix(".lock"), timeout_s=_LOCK_TIMEOUT_S):
                before = read_settings_file(self.path)
                after = envfile.rewrite(before.text or _HEADING, lines)
                try:
                    data = before.encode(after)
                except UnicodeEncodeError:
                    data = after.encode()
                # The file may be a link into a repository of dotfiles, and has to stay one.
                replace_users_file(Path(os.path.realpath(self.path)), data, private=True)
        except OSError as error:
            raise HelseError(f"Your settings cannot be saved in {self.path}: {error.strerror or error}.") from error


def _text_to_save(option: Option, raw: object) -> str:
    if option.secret:
        raise InputError(
            f"Helse does not write {option.variable} to a plain file.",
            "Set it in the environment, or with `helse e2b key set`.",
        )
    if not option.variable:
        raise InputError(
            f"{option.name} cannot be saved as a setting.", f"Give {option.flag} to the run that needs it."
        )
    return format_value(RawSetting(option, raw, SettingSource.USER, option.label).parse())
