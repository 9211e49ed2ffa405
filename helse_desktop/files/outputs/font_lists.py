"""Matplotlib's list of fonts, kept between runs so that only the first one has to make it.

A box wrote it, so it goes back only to boxes of the same project and the same make-up.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Mapping

from helse_desktop.base.home import Home


class FontLists:
    def __init__(self, home: Home, *identity: object) -> None:
        self._folder = home.cache / "fonts" / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]

    def read(self) -> dict[str, bytes]:
        try:
            return {path.name: path.read_bytes() for path in self._folder.glob("*.json")}
        except OSError:
            return {}

    def write(self, lists: Mapping[str, bytes]) -> None:
        with contextlib.suppress(OSError):  # The next run makes the list again.
            for earlier in list(self._folder.glob("*.json"))[1:] if lists else ():
                earlier.unlink()
            for name, data in lists.items():
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft = self._folder / os.urandom(8).hex()
                draft.write_bytes(data)
                draft.replace(self._folder / name)


def prune_font_lists(home: Home) -> int:
    freed = 0
    with contextlib.suppress(OSError):
        freed = sum(path.stat().st_size for path in (home.cache / "fonts").glob("*/*"))
    shutil.rmtree(home.cache / "fonts", ignore_errors=True)
    return freed
