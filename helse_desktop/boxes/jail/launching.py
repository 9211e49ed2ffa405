"""What a jail has on this machine while it lives. Each piece is given back by the `clean_up` that it was made with."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.boxes.jail import root_limit
from helse_desktop.boxes.scratch import ScratchFolders


class Launcher:
    def __init__(self, home: Home, owner: Owner) -> None:
        self._scratch = ScratchFolders(home.cache / "boxes", "jail-", owner)
        self.root_limit = root_limit.RootLimit(f"helse-{home.id}-", owner)

    def make_scratch(self, clean_up: contextlib.ExitStack, *children: str) -> Path:
        return self._scratch.lend(clean_up, *children)

    def limit(self, tasks: int, clean_up: contextlib.ExitStack) -> list[str]:
        """What to put before the command, if it takes a cgroup to limit its processes."""
        if (group := self.root_limit.make(tasks)) is None:
            return []
        clean_up.callback(root_limit.remove, group)
        return root_limit.joining(group)

    def sweep(self) -> None:
        self._scratch.sweep()
        self.root_limit.sweep()


def zero_descriptor(clean_up: contextlib.ExitStack) -> int:
    """bubblewrap reads a setting's value from it, and then closes it."""
    zero, other_end = os.pipe()
    clean_up.callback(os.close, zero)
    os.write(other_end, b"0")
    os.close(other_end)
    return zero
