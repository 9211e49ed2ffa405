"""Short ways to call libghostty-vt, the C library that pyghostty carries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyghostty import ffi, lib
from pyghostty._ffi import check, union_fn

# cffi cannot pass a union by value, so pyghostty calls such functions with a struct of the same layout. So do we.
ffi.cdef("typedef struct { GhosttyTerminalScrollViewportTag tag; intptr_t row; uint64_t _pad; } HelseScroll;")
scroll_viewport = union_fn("ghostty_terminal_scroll_viewport", "void(*)(GhosttyTerminal, HelseScroll)")
track = union_fn(
    "ghostty_terminal_grid_ref_track", "GhosttyResult(*)(GhosttyTerminal, GhosttyPointS, GhosttyTrackedGridRef*)"
)


def constant(name: str) -> int:
    return int(getattr(lib, f"GHOSTTY_{name}"))


def make(ctype: str, name: str) -> Any:
    """A new object of the library, which is freed with the last reference to it."""
    made = ffi.new(f"{ctype}*")
    check(getattr(lib, f"ghostty_{name}_new")(ffi.NULL, made), name)
    return ffi.gc(made[0], getattr(lib, f"ghostty_{name}_free"))


def encoded(call: Callable[[Any, int, Any], int], room: int = 256) -> bytes:
    """What `call(buffer, its length, length written)` writes."""
    buffer, length = ffi.new("char[]", room), ffi.new("size_t*")
    check(call(buffer, room, length), "encode")
    return bytes(ffi.buffer(buffer, length[0]))
