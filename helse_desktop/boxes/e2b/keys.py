"""Where the E2B key comes from: the environment, a trusted `.env`, or the vault. Every method blocks."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from helse_desktop.access.credentials.vault import Vault
from helse_desktop.base.disk import replace_users_file
from helse_desktop.base.errors import InputError, UnavailableError
from helse_desktop.base.text import normalise_newlines
from helse_desktop.boxes.e2b.faults import HOW_TO_SET_A_KEY
from helse_desktop.config import envfile
from helse_desktop.config.configuration import Configuration
from helse_desktop.config.sources import read_settings_file
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues

VARIABLES = ("E2B_API_KEY", "E2_API_KEY")  # in order of precedence
SAVED, FOR_LAUNCH = "saved in Helse", "kept until Helse quits"
_MAX_KEY_LENGTH = 1000


class NoKeyError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("There is no E2B key.", HOW_TO_SET_A_KEY)


@dataclass(frozen=True)
class KeyInFile:
    path: Path
    key: str = field(repr=False)


class Keys:
    def __init__(self, configuration: Configuration, database: Database, vault: Callable[[], Vault]) -> None:
        self._configuration = configuration
        self._vault = vault
        # Asking the keyring can make it prompt, so whether it has a key is noted here.
        self._notes = KeyValues(database, "e2b_key/1")
        self._for_launch = False
        self._opened: tuple[str, str] | None = None  # the note, and the key that it stood for

    @property
    def is_saved(self) -> bool:
        return self._for_launch or bool(self._notes.get("saved"))

    def source(self, project: Path | None) -> str:
        """Where the key in force is, in words; empty when there is none."""
        settings = self._configuration.inspect(project, {})
        if problem := settings.problems.get("e2b_api_key"):
            raise problem
        if settings.e2b_api_key:
            return settings.values["e2b_api_key"].where
        return FOR_LAUNCH if self._for_launch else SAVED if self.is_saved else ""

    def get(self, project: Path | None, cancel: Event | None = None) -> str:
        if not self.source(project):
            raise NoKeyError
        if key := self._configuration.inspect(project, {}).e2b_api_key:
            return key
        note = self._notes.get("saved", "")
        if not self._opened or self._opened[0] != note:
            if not (key := self._vault().e2b_key(cancel)):
                raise UnavailableError("The saved E2B key is no longer in the keyring.", HOW_TO_SET_A_KEY)
            self._opened = note, key
        return self._opened[1]

    def save(self, key: str, cancel: Event | None = None, *, launch_only: bool = False) -> None:
        self._vault().set_e2b_key(key, cancel, launch_only=launch_only)
        self._opened, self._for_launch = None, launch_only
        if not launch_only:
            self._notes.set("saved", os.urandom(8).hex())  # A new note tells other processes to read it again.

    def delete(self, cancel: Event | None = None) -> bool:
        """Returns whether there was one."""
        if not self.is_saved:
            return False
        self._vault().delete_e2b_key(cancel)
        self._opened, self._for_launch = None, False
        self._notes.delete("saved")
        return True

    def in_file(self, project: Path | None) -> KeyInFile | None:
        """A key that lies in plain text, in the project's `.env` or the user's settings."""
        for path in (*([project / ".env"] if project else []), self._configuration.user_file.path):
            try:
                values = {line.name: line.value for line in envfile.parse(read_settings_file(path).text)}
                if value := next(filter(None, map(values.get, VARIABLES)), None):
                    return KeyInFile(path, tidy_key(value))
            except InputError:
                continue
        return None


def tidy_key(pasted: str) -> str:
    """People paste a key with spaces around it, in quotes, or as the whole line of a `.env`."""
    text = pasted[: 2 * _MAX_KEY_LENGTH].strip("\ufeff\u200b\u00a0 \t\r\n")
    assigned = [line.value for line in envfile.parse(normalise_newlines(text)) if line.name in VARIABLES]
    key = (assigned[0] or "" if assigned else text).strip("\"'")
    if not key:
        raise InputError("The key is empty.", "Copy it from E2B's dashboard.")
    if not re.fullmatch(rf"[!-~]{{1,{_MAX_KEY_LENGTH}}}", key):
        raise InputError("That is not an E2B key, which is one word that starts with `e2b_`.", "Copy it again.")
    return key


def remove_from_file(found: KeyInFile) -> None:
    """Only the lines that hold this very key go. The file keeps its encoding, line ends and mode."""
    path = found.path.resolve()
    content = read_settings_file(path)
    text = content.text
    for line in reversed(list(envfile.parse(text))):
        if line.name in VARIABLES and (line.value or "").strip() == found.key:
            text = text[: line.start] + text[line.end + 1 :]
    try:
        replace_users_file(path, content.encode(text))
    except OSError as error:
        raise InputError(
            f"The key is saved, but could not be taken out of {found.path}: {error.strerror}.", "Delete its line."
        ) from error
