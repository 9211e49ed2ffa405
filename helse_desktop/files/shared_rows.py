"""A step's change set repeats most rows of the step before. Stored in parts, by digest, those take no more room."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Sequence
from typing import Any

from helse_desktop.store.blobs import Blobs, digest_of

_USUAL_ROWS = 8  # in a part


def store_rows(rows: Sequence[Sequence[Any]], blobs: Blobs) -> list[str]:
    """Each row begins with its path, which alone decides whether a part ends there. So a new row alters one part."""
    ends = [at for at, row in enumerate(rows, 1) if zlib.crc32(os.fsencode(row[0])) % _USUAL_ROWS == 0]
    parts = [json.dumps(rows[start:end]).encode() for start, end in zip([0, *ends], [*ends, None], strict=True)]
    return [digest if blobs.has(digest := digest_of([part])) else blobs.put([part]) for part in parts]


def load_rows(digests: Sequence[str], blobs: Blobs) -> list[Any]:
    return [row for digest in digests for row in json.loads(blobs.read(digest))]
