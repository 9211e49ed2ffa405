"""The wire format between Helse and the supervisor, used by both ends.

A frame is a kind, a number and a length, then that many bytes. The number names a request or a stream. A stream's
sender may have at most `WINDOW_BYTES` in flight, and the receiver hands credit back as it gets rid of them, so one
stalled stream never holds up another and neither end's memory grows.
"""

from __future__ import annotations

import struct

REQUEST = 1  # to the box: JSON, a zero byte, then any data
REPLY = 2  # from the box: JSON; number 0 is its greeting
DATA = 3
END = 4  # the sender has no more data
CREDIT = 5
RESET = 6  # the stream is dead in both directions
ACCEPTED = 7  # from the box: a new stream, for a connection to its listening port
USAGE = 8
EXITED = 9
DIALLED = 10  # from the box: a new stream, for a program that waits to be connected to HOST:PORT

CHUNK_BYTES = 128 * 1024
WINDOW_BYTES = 512 * 1024
MAX_CONNECTIONS = 420  # More than the gateway serves, so that it gets to refuse the rest in words.
FIRST_CONNECTION = 1 << 31  # The host numbers its streams below this.
NAME_SERVER = "127.0.0.1"  # where resolvers ask when no file says otherwise

_HEADER = struct.Struct(">BII")
COUNT = struct.Struct(">I")


class FrameError(Exception):
    """The other end broke the format."""


def encode(kind: int, number: int, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, number, len(payload)) + payload


class Decoder:
    def __init__(self, max_payload_bytes: int) -> None:
        self._max_payload_bytes = max_payload_bytes
        self._buffer = bytearray()

    def feed(self, untrusted_data: bytes) -> list[tuple[int, int, bytes]]:
        """The frames that are now whole, each as its kind, number and payload."""
        self._buffer += untrusted_data
        frames = []
        start = 0
        with memoryview(self._buffer) as view:
            while len(view) - start >= _HEADER.size:
                kind, number, length = _HEADER.unpack_from(view, start)
                if not REQUEST <= kind <= DIALLED or length > self._max_payload_bytes:
                    raise FrameError(f"a frame of kind {kind} and length {length}")
                end = start + _HEADER.size + length
                if end > len(view):
                    break
                frames.append((kind, number, bytes(view[start + _HEADER.size : end])))
                start = end
        del self._buffer[:start]
        return frames
