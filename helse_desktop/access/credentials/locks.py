"""What guards the master key, and why it may be out of reach."""

from __future__ import annotations

from enum import StrEnum

from helse_desktop.base.errors import UnavailableError


class Lock(StrEnum):
    KEYRING = "keyring"
    PASSPHRASE = "passphrase"


class Obstacle(StrEnum):
    """Each has a different way forward, which a face offers."""

    NO_STORE = "no_store"  # nothing is saved yet and there is no keyring to use: choose a passphrase
    KEYRING = "keyring"  # the master key is in a keyring that is locked, absent or mute: unlock it and try again
    PASSPHRASE = "passphrase"  # none was given, or a wrong one
    KEY_LOST = "key_lost"  # the keyring answers, but without the key
    DAMAGED = "damaged"  # the file cannot be understood


class LockedError(UnavailableError):
    def __init__(self, obstacle: Obstacle, problem: str, fix: str = "") -> None:
        super().__init__(problem, fix)
        self.obstacle = obstacle
