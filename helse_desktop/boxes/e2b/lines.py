"""Bytes as lines of ASCII, since the SDK decodes a command's output as text. resources/box has the other end."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from helse_desktop.boxes.channel import garbled

GREETING = "helse-shim "
CHUNK_BYTES = 256 * 1024
_MAX_LINE_LENGTH = 2 * CHUNK_BYTES
_SAMPLE_BYTES = 16 * 1024
_IF_UNCONFINED = ("unconfined", "top")


@dataclass(frozen=True)
class Machine:
    processor: str
    memory_mb: int  # what is free of it
    unconfined: str = ""  # why the code has no namespaces of its own, if it has none
    top: str = ""  # the folder that then holds the box's folders


class Encoder:
    def __init__(self) -> None:
        self._packer = zlib.compressobj(1)
        self._sent = 0

    def encode(self, data: bytes) -> bytes:
        self._sent += 1
        sample = data[:: len(data) // _SAMPLE_BYTES + 1]
        if len(data) > _SAMPLE_BYTES and len(zlib.compress(sample, 1)) > 0.98 * len(sample):
            return b"%d %b plain\n" % (self._sent, base64.b64encode(data))  # Packing it would only take time.
        packed = self._packer.compress(data) + self._packer.flush(zlib.Z_SYNC_FLUSH)
        return b"%d %b\n" % (self._sent, base64.b64encode(packed))


class Decoder:
    def __init__(self) -> None:
        self.machine: Machine | None = None  # known once the shim has greeted
        self.received = 0  # how many of our lines the shim says it has
        self._unpacker = zlib.decompressobj()
        self._unfinished = ""

    def feed(self, untrusted_text: str) -> Iterator[bytes]:
        """Raises BoxLostError for what the shim would not have sent."""
        *lines, self._unfinished = (self._unfinished + untrusted_text).split("\n")
        if len(self._unfinished) > _MAX_LINE_LENGTH:
            raise garbled("an endless line")
        for line in filter(None, lines):
            try:
                if self.machine and line.startswith("#"):
                    self.received = int(line[1:])
                elif self.machine:
                    yield self._unpack(line)
                elif line.startswith(GREETING):  # Whatever comes before it is the template's login scripts.
                    facts = json.loads(line.removeprefix(GREETING))
                    processor, memory_mb = str(facts["machine"]), int(facts["memory_mb"])
                    self.machine = Machine(processor, memory_mb, *(str(facts.get(key, "")) for key in _IF_UNCONFINED))
            except (ValueError, TypeError, KeyError, OverflowError, RecursionError, zlib.error) as error:
                raise garbled("a malformed line") from error

    def _unpack(self, untrusted_line: str) -> bytes:
        data = self._unpacker.decompress(base64.b64decode(untrusted_line, validate=True), CHUNK_BYTES + 1)
        if len(data) > CHUNK_BYTES or self._unpacker.eof:
            raise ValueError("more than a line may hold")
        return data
