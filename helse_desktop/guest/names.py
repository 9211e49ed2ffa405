"""The name server of a box that has no network. It asks nobody: each name gets a stand-in address on the loopback."""

from __future__ import annotations

import struct

LOOPBACK = bytes((127, 0, 0, 1))
STAND_INS = bytes((127, 77))  # what each of their addresses starts with

_MAX_NAMES = 0xFFFF
_MAX_NAME_LENGTH = 253
_LETTERS = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789-_")
_HEADER = struct.Struct(">2sHHHHH")
_IS_ANSWER, _OPERATION, _WANTS_RECURSION, _OFFERS_RECURSION = 0x8000, 0x7800, 0x0100, 0x0080
_FOUND, _FAILED, _NO_SUCH_NAME, _REFUSED = 0, 2, 3, 5
_IPV4, _NAME_OF_ADDRESS, _IPV6 = 1, 12, 28
_INTERNET = 1
_THE_NAME_ASKED = b"\xc0\x0c"
_LIFE_S = 3600


class Names:
    def __init__(self) -> None:
        self._addresses: dict[str, bytes] = {}
        self._names: dict[bytes, str] = {}

    def name_of(self, address: bytes) -> str | None:
        return self._names.get(address)

    def answer(self, untrusted_query: bytes) -> bytes | None:
        """The reply to one DNS message, or None if it is not a question."""
        if len(untrusted_query) < _HEADER.size:
            return None
        number, flags, questions = _HEADER.unpack_from(untrusted_query)[:3]
        labels, at = [], _HEADER.size
        while at < len(untrusted_query) and 0 < untrusted_query[at] < 64:
            labels.append(untrusted_query[at + 1 : at + 1 + untrusted_query[at]].lower())
            at += 1 + untrusted_query[at]
        ending = untrusted_query[at : at + 5]
        if flags & (_IS_ANSWER | _OPERATION) or questions != 1 or len(ending) < 5 or ending[0]:
            return None
        kind = int.from_bytes(ending[1:3], "big")
        outcome, data = self._look_up(labels, kind)
        flags = _IS_ANSWER | _OFFERS_RECURSION | flags & _WANTS_RECURSION | outcome
        reply = _HEADER.pack(number, flags, 1, bool(data), 0, 0) + untrusted_query[_HEADER.size : at + 5]
        record = _THE_NAME_ASKED + struct.pack(">HHIH", kind, _INTERNET, _LIFE_S, len(data)) + data
        return reply + record if data else reply

    def _look_up(self, labels: list[bytes], kind: int) -> tuple[int, bytes]:
        if not labels or not _LETTERS.issuperset(b"".join(labels)):
            return _NO_SUCH_NAME, b""
        name = b".".join(labels).decode()
        if len(name) > _MAX_NAME_LENGTH or labels[-1] == b"invalid" or labels[-1].isdigit():
            return _NO_SUCH_NAME, b""
        if kind == _NAME_OF_ADDRESS:
            return _NO_SUCH_NAME, b""
        if kind == _IPV6:
            return _FOUND, b""
        if kind != _IPV4:  # To say that there is no such record could be untrue.
            return _REFUSED, b""
        if labels[-1] == b"localhost":
            return _FOUND, LOOPBACK
        if name not in self._addresses:
            if len(self._addresses) >= _MAX_NAMES:
                return _FAILED, b""
            address = STAND_INS + (len(self._addresses) + 1).to_bytes(2, "big")
            self._addresses[name], self._names[address] = address, name
        return _FOUND, self._addresses[name]
