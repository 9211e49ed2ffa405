"""The paths that a git index lists. Git is not run for this, since a repository's settings can name programs."""

from __future__ import annotations

import struct
from collections.abc import Iterator

_STAT_BYTES = 40
_HAS_MORE_FLAGS = 0x4000
_MAX_NAME_BYTES = 0xFFF  # The length field stops counting here.


def paths_in_index(untrusted_data: bytes) -> set[bytes]:
    """Raises ValueError for a damaged index. A sparse one lists whole folders, with a `/` at the end."""
    for hash_bytes in (20, 32):  # The file does not say whether it uses SHA-1 or SHA-256, and only one fits.
        try:
            return set(_names(untrusted_data, hash_bytes))
        except (ValueError, IndexError, struct.error):
            continue
    raise ValueError("not a git index of version 2, 3 or 4")


def _names(data: bytes, hash_bytes: int) -> Iterator[bytes]:
    signature, version, total = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    at, name = 12, b""
    for _ in range(total):
        entry, at = at, at + _STAT_BYTES + hash_bytes
        flags = data[at] << 8 | data[at + 1]
        at += 4 if flags & _HAS_MORE_FLAGS else 2
        shared = b""
        if version == 4:  # Each name says how much to take off the end of the one before.
            dropped = data[at] & 0x7F
            while data[at] & 0x80 and dropped <= len(name):
                at += 1
                dropped = (dropped + 1) << 7 | data[at] & 0x7F
            shared, at = name[: max(0, len(name) - dropped)], at + 1
        end = data.index(0, at)
        name = shared + data[at:end]
        if len(name) != flags & _MAX_NAME_BYTES:
            raise ValueError
        at = end + 1 if version == 4 else entry + (end - entry + 8 & ~7)
        yield name
    while at < len(data) - hash_bytes:  # the extensions
        at += 8 + struct.unpack_from(">I", data, at + 4)[0]
    if at != len(data) - hash_bytes:
        raise ValueError
