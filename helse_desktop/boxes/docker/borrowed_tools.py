"""The person's tools in a container on this machine: what is mounted, covered and set for them."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from helse_desktop.boxes.base import Box

COMMANDS = "/run/helse/bin"


@dataclass(frozen=True)
class BorrowedTools:
    commands: dict[str, str] = field(default_factory=dict)  # each with where its program is in the box
    variables: dict[str, str] = field(default_factory=dict)
    # The rest is by its place in the box.
    mounts: dict[str, Path] = field(default_factory=dict)
    covers: dict[str, bytes | None] = field(default_factory=dict)  # what stands in for a file, or None for a folder
    files: dict[str, bytes] = field(default_factory=dict)

    def make_sources(self, scratch: Path) -> dict[str, Path]:
        """Every mount, by its place. `scratch` holds a folder called `empty`."""
        if not self.commands:
            return {}
        sources = {**self.mounts, COMMANDS: scratch / "bin"}
        sources[COMMANDS].mkdir()
        sources[COMMANDS].chmod(0o755)
        for name, program in self.commands.items():
            os.symlink(program, sources[COMMANDS] / name)
        for number, (place, content) in enumerate(self.covers.items()):
            sources[place] = scratch / ("empty" if content is None else f"cover-{number}")
            if content is not None:
                sources[place].write_bytes(content)
                sources[place].chmod(0o644)
        return sources

    def folders_above(self, *tops: str) -> list[str]:
        """Those from one of `tops` down to a mount. The engine would make them root's, and tools write in them."""
        above = {str(folder) for place in self.mounts for folder in PurePosixPath(place).parents}
        return sorted(folder for folder in above if f"{folder}/".startswith(tuple(f"{top}/" for top in tops)))

    async def set_up(self, box: Box) -> None:
        """Changes the box's `environment` and `tools`."""
        if self.files:
            await box.put(self.files)
        if self.commands:
            path = f"{COMMANDS}:{box.environment.get('PATH', '')}"
            box.environment = {**box.environment, **self.variables, "PATH": path}
            box.tools = {name: self.commands.get(name, program) for name, program in box.tools.items()}
