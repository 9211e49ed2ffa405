"""The user's secrets, saved or kept for this launch only. Every method blocks, and is safe from any thread.

Nothing here touches the keyring until a value is wanted. The methods that may wait for it take a `cancel` flag.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from helse_desktop.access.credentials import master_key
from helse_desktop.access.credentials.checks import checked_value
from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.envelope import BrokenSealError, Envelope
from helse_desktop.access.credentials.locks import Lock, LockedError, Obstacle
from helse_desktop.access.credentials.master_key import MasterKey
from helse_desktop.access.credentials.secret import BoundSecret
from helse_desktop.access.credentials.system_keyring import SystemKeyring
from helse_desktop.access.credentials.vault_file import Contents, VaultFile
from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.home import Home
from helse_desktop.base.text import printable

# The E2B key's entry in the keyring or, where there is none, in the file. No secret's name can hold a hyphen.
_E2B = Secret("e2b-key")
_MAX_KEYRING_CHARACTERS = 1280  # Windows' limit


@dataclass(frozen=True)
class Health:
    works: bool
    message: str
    fix: str = ""
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class VaultEntry:
    secret: Secret
    launch_only: bool = False

    def to_json(self) -> dict[str, object]:
        return {**self.secret.to_json(), "kind": self.secret.kind}


class Vault:
    def __init__(self, home: Home, environ: Mapping[str, str]) -> None:
        self._home = home
        self._environ = {name: value for name, value in environ.items() if name != "HELSE_PASSPHRASE"}
        self._passphrase = environ.get("HELSE_PASSPHRASE", "")
        self._file = VaultFile(home)
        self._master: MasterKey | None = None
        self._for_launch: dict[str, tuple[Secret, str]] = {}
        self.concealed: set[str] = set()  # those that an agent's code may read, and so may have left in its files
        self.given_to_code: dict[str, str] = {}  # value -> name, during this launch. A minted one is known only here

    # These need no key.

    def entries(self) -> list[VaultEntry]:
        found = {
            name: VaultEntry(Secret.from_json(sealed.label)) for name, sealed in self._file.read().envelopes.items()
        }
        found |= {name: VaultEntry(secret, launch_only=True) for name, (secret, _) in self._for_launch.copy().items()}
        return [found[name] for name in sorted(found, key=str.lower) if name != _E2B.name]

    def describe(self, name: str) -> Secret:
        """What the file says of a secret. Only `bind` finds out whether that has been tampered with."""
        if name != _E2B.name:
            if kept := self._for_launch.get(name):
                return kept[0]
            if sealed := self._file.read().envelopes.get(name):
                return Secret.from_json(sealed.label)
        raise self._unknown(name)

    def lock(self) -> Lock | None:
        """What guards the saved secrets, if there are any."""
        record = self._file.read().key
        return record.lock if record else None

    def remove(self, name: str, cancel: Event | None = None) -> None:
        """Of a saved secret and one that stands in for it during this launch, only the stand-in goes."""
        self.describe(name)
        if not self._for_launch.pop(name, None):
            self._discard(name, cancel)

    def reset(self, cancel: Event | None = None) -> Path | None:
        """Start again with no saved secrets. Returns where the old file now is."""
        with self._file.turn(cancel):
            return self._file.set_aside()

    # These need the master key, and raise LockedError when it is out of reach.

    def bind(self, name: str, cancel: Event | None = None, *, project: Path | None = None) -> BoundSecret:
        """A secret for one run. A command that mints it will not find its program in `project`."""
        self.describe(name)
        secret, value = self._open(name, cancel)
        if secret.kind == "stored":
            return BoundSecret(secret, value)
        from helse_desktop.access.credentials.minting import minter

        return BoundSecret(secret, minter(secret, value, self._environ, self._home.cache, project))

    def verified(self, name: str, cancel: Event | None = None) -> Secret:
        """Like `describe`, but certainly what the user saved."""
        self.describe(name)
        return self._open(name, cancel)[0]

    def save(
        self, secret: Secret, value: str | None, cancel: Event | None = None, *, launch_only: bool = False
    ) -> None:
        """Add or replace a secret. With None for `value`, it keeps the one that it has."""
        if value is None and secret.needs_value:
            before, value = self._open(secret.name, cancel)
            if before.kind != secret.kind:
                raise InputError(f"{secret.name} now gets its value in another way, so it needs a new one.")
        value = checked_value(secret, value or "") if secret.needs_value else ""
        if launch_only:
            self._for_launch[secret.name] = secret, value
            return
        with self._file.turn(cancel):
            contents = self._file.read()
            if contents.key:
                master = self._unlocked(contents, cancel)
            else:
                master = master_key.create(self._keyring(cancel), self._passphrase)
            sealed = Envelope.seal(master.key, secret.to_json(), value)
            self._file.write(Contents(master.record, contents.envelopes | {secret.name: sealed}))
            self._master = master
        self._for_launch.pop(secret.name, None)

    def unlock(self, passphrase: str | None = None, cancel: Event | None = None) -> None:
        """Fetch the master key for this launch. With nothing saved yet, `passphrase` is the one to fall back on."""
        if passphrase == "":
            raise InputError("The passphrase is empty.")
        with self._file.turn(cancel):
            contents = self._file.read()
            if passphrase and contents.key:
                self._master = master_key.recover(contents.key, self._keyring(cancel), passphrase)
            elif contents.key:
                self._unlocked(contents, cancel)
            self._passphrase = passphrase or self._passphrase

    def rotate(self, to: Lock | None = None, passphrase: str | None = None, cancel: Event | None = None) -> Lock:
        """Put every secret under a new master key, guarded as before unless `to` or `passphrase` says otherwise."""
        with self._file.turn(cancel):
            contents = self._file.read()
            if not contents.key:
                raise InputError("No secret is saved, so there is no master key to rotate.")
            old = self._unlocked(contents, cancel)
            lock = to or (Lock.PASSPHRASE if passphrase else old.record.lock)
            phrase = self._passphrase if passphrase is None else passphrase
            if lock is Lock.PASSPHRASE and not phrase:
                raise InputError("The new passphrase is empty.")
            for name, sealed in contents.envelopes.items():
                with _intact(name):
                    sealed.open(old.key)
            with master_key.replacing(old, lock, self._keyring(cancel), phrase) as new:
                moved = {name: sealed.rewrapped(old.key, new.key) for name, sealed in contents.envelopes.items()}
                self._file.write(Contents(new.record, moved))
                self._master, self._passphrase = new, phrase
            return lock

    def health(self, cancel: Event | None = None) -> Health:
        """Whether secrets can be saved and used now. This never brings up the keyring's prompt."""
        try:
            with self._file.turn(cancel):
                contents = self._file.read()
                if not contents.key:
                    return self._check_unused(cancel)
                lock = self._unlocked(contents, cancel, may_prompt=False).record.lock
        except HelseError as error:
            return Health(False, error.problem, error.fix, error.obstacle if isinstance(error, LockedError) else None)
        if lock is Lock.PASSPHRASE:
            return Health(True, "Secrets are encrypted with your passphrase.")
        return Health(True, "Secrets are encrypted, and their master key is in the system keyring.")

    def known_values(self, cancel: Event | None = None) -> dict[str, str]:
        """Value -> name for a `Redactor`, of whatever can be read without asking anyone or minting anything."""
        values = {value: name for name, (_, value) in self._for_launch.copy().items()}
        with contextlib.suppress(HelseError), self._file.turn(cancel):
            contents = self._file.read()
            for name, sealed in contents.envelopes.items():
                with contextlib.suppress(BrokenSealError):
                    values[sealed.open(self._unlocked(contents, cancel, may_prompt=False).key)] = name
        return {value: name for value, name in values.items() if value}

    def concealed_values(self) -> dict[str, str]:
        """Like `known_values`, for the `concealed` secrets, and with every value of theirs that code was given."""
        values = self.known_values() | self.given_to_code if self.concealed else {}
        return {value: name for value, name in values.items() if name in self.concealed}

    def e2b_key(self, cancel: Event | None = None) -> str | None:
        if _E2B.name in self._for_launch or _E2B.name in self._file.read().envelopes:
            return self._open(_E2B.name, cancel)[1]
        return self._keyring(cancel).get(_E2B.name)

    def set_e2b_key(self, key: str, cancel: Event | None = None, *, launch_only: bool = False) -> None:
        """Into the keyring; where that cannot be used, it has the fall-backs of any other secret."""
        key = checked_value(_E2B, key)
        if len(key) > _MAX_KEYRING_CHARACTERS:
            raise InputError(f"That is too long for an E2B key: the limit is {_MAX_KEYRING_CHARACTERS:,} characters.")
        if not launch_only:
            with contextlib.suppress(LockedError):
                self._keyring(cancel).set(_E2B.name, key, may_prompt=not self._passphrase)
                self._discard(_E2B.name, cancel)
                return
        self.save(_E2B, key, cancel, launch_only=launch_only)

    def delete_e2b_key(self, cancel: Event | None = None) -> None:
        was_elsewhere = self._discard(_E2B.name, cancel)
        try:
            self._keyring(cancel).delete(_E2B.name)
        except LockedError:
            if not was_elsewhere:
                raise

    def _check_unused(self, cancel: Event | None) -> Health:
        try:
            self._keyring(cancel).get(master_key.ENTRY, may_prompt=False)
        except LockedError as error:
            if self._passphrase:
                return Health(True, f"{error.problem} Secrets will be encrypted with your passphrase.")
            fix = f"{error.fix} Or save secrets with a passphrase (HELSE_PASSPHRASE)."
            return Health(False, error.problem, fix, Obstacle.NO_STORE)
        return Health(True, "The system keyring is ready to hold the master key of your secrets.")

    def _open(self, name: str, cancel: Event | None) -> tuple[Secret, str]:
        if kept := self._for_launch.get(name):
            return kept
        # Without a turn, a rotation could come between reading the file and fetching its key.
        with self._file.turn(cancel):
            contents = self._file.read()
            if not (sealed := contents.envelopes.get(name)):
                raise self._unknown(name)
            with _intact(name):
                return Secret.from_json(sealed.label), sealed.open(self._unlocked(contents, cancel).key)

    def _unlocked(self, contents: Contents, cancel: Event | None, *, may_prompt: bool = True) -> MasterKey:
        assert contents.key
        if not self._master or self._master.record != contents.key:
            keyring = self._keyring(cancel)
            self._master = master_key.recover(contents.key, keyring, self._passphrase, may_prompt=may_prompt)
        return self._master

    def _discard(self, name: str, cancel: Event | None) -> bool:
        was_kept = self._for_launch.pop(name, None) is not None
        with self._file.turn(cancel):
            contents = self._file.read()
            if contents.envelopes.pop(name, None) is None:
                return was_kept
            self._file.write(contents if contents.envelopes else Contents())
            return True

    def _keyring(self, cancel: Event | None) -> SystemKeyring:
        return SystemKeyring(self._home, self._environ, cancel)

    def _unknown(self, name: str) -> InputError:
        import difflib

        names = {entry.secret.name.lower(): entry.secret.name for entry in self.entries()}
        shown = printable(name[:80])
        similar = difflib.get_close_matches(shown.lower(), names, n=1, cutoff=0.8)
        fix = f"Did you mean {printable(names[similar[0]])}?" if similar else f"Add it with `helse secret set {shown}`."
        return InputError(f"There is no secret {shown}.", fix)


@contextlib.contextmanager
def _intact(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenSealError as error:
        raise InputError(
            f"The secret {printable(name)} was changed outside Helse, so it will not be used.",
            "Remove it, and then set it again.",
        ) from error
