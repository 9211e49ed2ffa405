"""A few of the person's programs, for a container. It has its own /usr, so what they need of this one is named too."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from helse_desktop.boxes.python.environment import Environment
from helse_desktop.boxes.python.installation import needs_of
from helse_desktop.boxes.python.mounts import mounts_for
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.boxes.user_tools.installations import credentials_in, parts_of
from helse_desktop.boxes.user_tools.programs import Search, add_java_settings, add_rustup, is_system, own_program

_SYSTEM_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))
_NODE = Path("/run/helse/node/bin/node")  # At its own place, it would hide the image's from the image's npm.


def find_commands(
    names: Iterable[str], environ: Mapping[str, str], home: Path, box_home: Path, private: Sequence[Path]
) -> UserTools:
    """Those that cannot be shown are not among its `commands`. Its `links` are to be mounts."""
    search = _SingleSearch(home, private)
    tools = search.tools
    for name in names:
        if program := own_program(name, environ):
            search.add_command(name, program)
    if tools.commands.keys() & {"java", "mvn"}:
        search.add_java(environ.get("JAVA_HOME", ""))
    if "rustup" in tools.commands:
        add_rustup(tools, environ, home, box_home)
    return tools


class _SingleSearch(Search):
    def add_command(self, name: str, program: Path) -> None:
        real = program.resolve()
        if self.is_private(program) or self.is_private(real):
            return
        if name == "node" and real.parent.parent in _SYSTEM_PREFIXES:
            self.tools.links[_NODE], self.tools.commands[name] = real, _NODE
        elif self._add_from_system(real) if is_system(real) else self._add_own(program, real):
            self.tools.commands[name] = real

    def add_java(self, java_home: str) -> None:
        add_java_settings(self.tools)
        self.tools.readable += [*Path("/usr/share").glob("java*"), *Path("/etc/ssl/certs").glob("java")]
        if os.path.isabs(java_home):
            real = Path(java_home).resolve()
            if self._add_from_system(real / "bin/java") if is_system(real) else self.add_installation(real):
                self.tools.variables["JAVA_HOME"] = str(real)

    def add_python(self, python: Path) -> list[Path]:
        mounts = mounts_for(Environment(python.parent.parent), None, self.home, self.private)
        self.tools.links |= {Path(place): source for place, source in mounts.items()}
        return needs_of(python, self.home)[0]

    def _add_own(self, program: Path, real: Path) -> bool:
        self.add_installation(program.parent.parent)  # as conda's, whose programs are links into it
        return self.show(real)

    def _add_from_system(self, program: Path) -> bool:
        prefix = program.parent.parent
        if "/lib/node_modules/" in str(program):
            return self.show(program)
        if prefix in _SYSTEM_PREFIXES or not parts_of(prefix, self.home):
            return False
        self.tools.readable += [prefix, *Path("/usr/share").glob(prefix.name)]  # Debian keeps half of Go there.
        self.tools.covers |= credentials_in(prefix)
        return True
