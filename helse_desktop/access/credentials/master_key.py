"""Finding, making and replacing the master key.

The keyring has one entry for it. During a rotation that entry holds the old key and the new one, and the file's
proof says which is in force, so there is no moment at which a crash would part the file from its key.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from helse_desktop.access.credentials import envelope
from helse_desktop.access.credentials.locks import Lock, LockedError, Obstacle
from helse_desktop.access.credentials.system_keyring import SystemKeyring
from helse_desktop.access.credentials.vault_file import KeyRecord

ENTRY = "master-key"


@dataclass(frozen=True)
class MasterKey:
    record: KeyRecord
    key: bytes = field(repr=False)


def recover(record: KeyRecord, keyring: SystemKeyring, passphrase: str, *, may_prompt: bool = True) -> MasterKey:
    """The key that `record` describes. Raises LockedError."""
    if record.lock is Lock.PASSPHRASE:
        return _recover_from_passphrase(record, passphrase)
    try:
        keys = _keys_in(keyring.get(ENTRY, may_prompt=may_prompt))
    except LockedError as error:
        raise LockedError(
            Obstacle.KEYRING, f"The key to your secrets is out of reach. {error.problem}", error.fix
        ) from error
    key = next((key for key in keys if envelope.proves(record.proof, key)), None)
    if key is None:
        raise LockedError(
            Obstacle.KEY_LOST,
            "The keyring no longer has the master key of your secrets, so they cannot be read. Nothing was deleted.",
            f"Restore its entry {keyring.entry_name(ENTRY)}, or move Helse's folder back if you moved it. "
            "To start again, run `helse secret reset`.",
        )
    if len(keys) > 1:  # a rotation was cut short
        with contextlib.suppress(LockedError):
            keyring.set(ENTRY, key.hex(), may_prompt=may_prompt)
    return MasterKey(record, key)


def create(keyring: SystemKeyring, passphrase: str) -> MasterKey:
    """A key for the first secret: from the keyring if that works, else from the passphrase."""
    try:
        # A key that is there already may belong to a file that was set aside, so it is never overwritten.
        keys = _keys_in(keyring.get(ENTRY, may_prompt=not passphrase))
        if not keys:
            keys = [envelope.new_key()]
            keyring.set(ENTRY, keys[0].hex())
    except LockedError as error:
        if passphrase:
            return _from_passphrase(passphrase)
        raise LockedError(
            Obstacle.NO_STORE,
            f"{error.problem} Helse never saves a secret as plain text.",
            "Use a passphrase instead: set HELSE_PASSPHRASE, or run `helse secret set` on a terminal to be asked for "
            "one. The window can also keep a secret for this launch only.",
        ) from error
    return _for_keyring(keys[0])


@contextlib.contextmanager
def replacing(old: MasterKey, lock: Lock, keyring: SystemKeyring, passphrase: str) -> Iterator[MasterKey]:
    """A new key, which the block must write into the file. The old one is dropped only when it has."""
    if lock is Lock.PASSPHRASE:
        yield _from_passphrase(passphrase)
        if old.record.lock is Lock.KEYRING:
            with contextlib.suppress(LockedError):  # It opens nothing any more.
                keyring.delete(ENTRY)
        return
    new = _for_keyring(envelope.new_key())
    keyring.set(ENTRY, f"{new.key.hex()} {old.key.hex()}")
    yield new
    with contextlib.suppress(LockedError):  # `recover` tidies up if this fails.
        keyring.set(ENTRY, new.key.hex())


def _recover_from_passphrase(record: KeyRecord, passphrase: str) -> MasterKey:
    if not passphrase:
        raise LockedError(
            Obstacle.PASSPHRASE,
            "Your secrets are locked with a passphrase.",
            "Set HELSE_PASSPHRASE, or enter it in the window or on a terminal.",
        )
    key = envelope.derive_key(passphrase, bytes.fromhex(record.salt), record.cost)
    if not envelope.proves(record.proof, key):
        raise LockedError(
            Obstacle.PASSPHRASE,
            "The passphrase is wrong. Nothing was changed.",
            "Try again, and check HELSE_PASSPHRASE if you set it. If it is forgotten, run `helse secret reset`.",
        )
    return MasterKey(record, key)


def _from_passphrase(passphrase: str) -> MasterKey:
    salt, cost = os.urandom(16), envelope.SCRYPT_COST
    key = envelope.derive_key(passphrase, salt, cost)
    return MasterKey(KeyRecord(Lock.PASSPHRASE, envelope.proof_of(key), salt.hex(), cost), key)


def _for_keyring(key: bytes) -> MasterKey:
    return MasterKey(KeyRecord(Lock.KEYRING, envelope.proof_of(key)), key)


def _keys_in(entry: str | None) -> list[bytes]:
    try:
        keys = [bytes.fromhex(word) for word in (entry or "").split()]
    except ValueError:
        return []
    return [key for key in keys if len(key) == envelope.KEY_BYTES]
