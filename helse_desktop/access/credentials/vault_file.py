"""The file that holds the encrypted secrets: its format, and changing it safely from several processes."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.envelope import MAX_SCRYPT_COST, Envelope
from helse_desktop.access.credentials.locks import Lock, LockedError, Obstacle
from helse_desktop.base.errors import HelseError, InputError, UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import locked
from helse_desktop.base.text import decode, printable
from helse_desktop.base.threads import abandon_if_set

FORMAT = 1

_TURN_TIMEOUT_S = 90  # another process may be waiting on the keyring's prompt


@dataclass(frozen=True)
class KeyRecord:
    """Where the master key comes from, and how to recognise it."""

    lock: Lock
    proof: str
    salt: str = ""  # hex; with `cost`, for a passphrase
    cost: int = 0


@dataclass
class Contents:
    key: KeyRecord | None = None
    envelopes: dict[str, Envelope] = field(default_factory=dict)


class VaultFile:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.path = home.state / "secrets.json"

    @contextlib.contextmanager
    def turn(self, cancel: threading.Event | None = None) -> Iterator[None]:
        """Keeps other threads and processes from changing the file or the master key."""
        self._home.create()
        lock = locked(
            self.path.with_suffix(".lock"), timeout_s=_TURN_TIMEOUT_S, while_waiting=lambda: abandon_if_set(cancel)
        )
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(lock)
            except TimeoutError as error:
                raise UnavailableError("Another Helse is busy with the secrets.", "Try again.") from error
            except OSError as error:
                raise self._unwritable(error) from error
            yield

    def read(self) -> Contents:
        try:
            stored = json.loads(decode(self.path.read_bytes(), self.path.name).text)
            if stored["format"] > FORMAT:
                raise UnavailableError(f"{self._shown} was written by a newer Helse.", "Update Helse to use it.")
            return _parse(stored)
        except FileNotFoundError:
            return Contents()
        except OSError as error:
            raise UnavailableError(f"{self._shown} cannot be read: {error.strerror}.") from error
        except (InputError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise LockedError(
                Obstacle.DAMAGED,
                f"The secrets file {self._shown} is damaged, and was left as it is.",
                "Restore it from a backup, or set it aside with `helse secret reset`.",
            ) from error

    def write(self, contents: Contents) -> None:
        """All or nothing, and on the disk before this returns. Call it during a `turn`."""
        stored = {
            "format": FORMAT,
            "key": asdict(contents.key) if contents.key else None,
            "secrets": [asdict(contents.envelopes[name]) for name in sorted(contents.envelopes)],
        }
        draft = self.path.with_suffix(".new")
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(json.dumps(stored, indent=1).encode())
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, self.path)
            _sync_folder(self.path.parent)
        except OSError as error:
            raise self._unwritable(error) from error

    def set_aside(self) -> Path | None:
        """Rename the file, if there is one, to a name that is free. Call it during a `turn`."""
        if not self.path.exists():
            return None
        number = 1
        while (aside := self.path.with_name(f"secrets.set-aside-{number}.json")).exists():
            number += 1
        try:
            return self.path.rename(aside)
        except OSError as error:
            raise self._unwritable(error) from error

    @property
    def _shown(self) -> str:
        return printable(str(self.path))

    def _unwritable(self, error: OSError) -> HelseError:
        return HelseError(f"{self._shown} cannot be written: {error.strerror}.", "Check the disk and the folder.")


def _parse(stored: Any) -> Contents:
    envelopes = [Envelope(**entry) for entry in stored["secrets"]]
    if not envelopes:
        return Contents()
    key = KeyRecord(**{**stored["key"], "lock": Lock(stored["key"]["lock"])})
    sealed = [key.proof, *(part for envelope in envelopes for part in (envelope.data_key, envelope.value))]
    if not all(isinstance(part, str) for part in sealed):
        raise TypeError("expected base64")
    if key.lock is Lock.PASSPHRASE and not (
        bytes.fromhex(key.salt) and isinstance(key.cost, int) and 1 <= key.cost <= MAX_SCRYPT_COST
    ):
        raise ValueError("unusable key derivation")
    return Contents(key, {Secret.from_json(envelope.label).name: envelope for envelope in envelopes})


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
