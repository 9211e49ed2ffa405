"""What the system says about a file, as an error that a person can act on."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable

_FIX = "Check the disk's free space and permissions; `helse prune` frees what Helse can spare."


@contextlib.contextmanager
def disk_errors(problem: str, fix: str = _FIX) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({printable(str(error.filename))})" if error.filename else ""
        raise HelseError(f"{problem}: {error.strerror}{where}.", fix) from error
