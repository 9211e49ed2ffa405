"""Envelope encryption with AES-256-GCM: a value under a data key of its own, and that key under the master key."""

from __future__ import annotations

import base64
import json
import os
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

KEY_BYTES = 32
SCRYPT_COST = 17  # log2 of scrypt's N: 128 MB of memory for each guess
MAX_SCRYPT_COST = 20

_NONCE_BYTES = 12
_PROOF_CONTEXT = "helse master key"


class BrokenSealError(Exception):
    """The key is wrong, or what was sealed has been changed."""


@dataclass(frozen=True)
class Envelope:
    """`label` is in the clear, but neither part opens once it has been changed."""

    label: dict[str, Any]
    data_key: str
    value: str

    @classmethod
    def seal(cls, master_key: bytes, label: dict[str, Any], value: str) -> Envelope:
        data_key = new_key()
        return cls(
            label,
            _encrypt(master_key, data_key, ["data key", label]),
            _encrypt(data_key, value.encode(), ["value", label]),
        )

    def open(self, master_key: bytes) -> str:
        return _decrypt(self._data_key(master_key), self.value, ["value", self.label]).decode()

    def rewrapped(self, old_key: bytes, master_key: bytes) -> Envelope:
        return replace(self, data_key=_encrypt(master_key, self._data_key(old_key), ["data key", self.label]))

    def _data_key(self, master_key: bytes) -> bytes:
        return _decrypt(master_key, self.data_key, ["data key", self.label])


def new_key() -> bytes:
    return os.urandom(KEY_BYTES)


def derive_key(passphrase: str, salt: bytes, cost: int) -> bytes:
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    # Keyboards differ in whether they send "å" as one character or as two.
    typed = unicodedata.normalize("NFC", passphrase).encode("utf-8", "surrogatepass")
    return Scrypt(salt, KEY_BYTES, n=1 << cost, r=8, p=1).derive(typed)


def proof_of(master_key: bytes) -> str:
    """Something to keep beside the envelopes, which tells a wrong key from a changed envelope."""
    return _encrypt(master_key, b"", _PROOF_CONTEXT)


def proves(proof: str, master_key: bytes) -> bool:
    try:
        _decrypt(master_key, proof, _PROOF_CONTEXT)
    except BrokenSealError:
        return False
    return True


def _encrypt(key: bytes, plain: bytes, context: object) -> str:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(_NONCE_BYTES)
    return base64.b64encode(nonce + AESGCM(key).encrypt(nonce, plain, _canonical(context))).decode()


def _decrypt(key: bytes, sealed: str, context: object) -> bytes:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        data = base64.b64decode(sealed)
        return AESGCM(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], _canonical(context))
    except (InvalidTag, ValueError) as error:
        raise BrokenSealError from error


def _canonical(context: object) -> bytes:
    return json.dumps(context, sort_keys=True, separators=(",", ":")).encode()
