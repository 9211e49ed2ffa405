"""The pieces of a seccomp filter."""

from __future__ import annotations

import struct

# The kernel's name for each architecture, and its column in a table of call numbers.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
CALL, ARCHITECTURE, FIRST_ARGUMENT, THIRD_ARGUMENT = 0, 4, 16, 32
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000


def when(test: int, value: int, steps: list[bytes]) -> list[bytes]:
    return [step(test, value, skip_if_not=len(steps)), *steps]


def step(code: int, value: int, *, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_so, skip_if_not, value)
