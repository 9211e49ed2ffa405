"""Host: no isolation. The code gets the staged copy to work in and a clean environment, and nothing stops it."""

from __future__ import annotations

import asyncio
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Backend, Box, BoxPaths, BoxSpec, Probe
from helse_desktop.boxes.bootstrap import PYTHON_ARGUMENTS
from helse_desktop.boxes.child import ChildLink
from helse_desktop.boxes.python.need import environ_with
from helse_desktop.boxes.scratch import ScratchFolders
from helse_desktop.boxes.supervised import SupervisedBox, Traits
from helse_desktop.boxes.toolchain import SYSTEM_PATH, find_toolchain, link_commands, supervisor_python
from helse_desktop.files.tree import remove_tree
from helse_desktop.model.events import Emit
from helse_desktop.model.policy import Level, Mount, Policy


class HostBackend(Backend):
    level = Level.HOST

    def __init__(self, home: Home, environ: Mapping[str, str], owner: Owner) -> None:
        self._environ = environ
        # The system's temporary folder has a short path, which a Unix socket made under $TMPDIR needs.
        self._scratch = ScratchFolders(Path(tempfile.gettempdir()), f"helse-{home.id[:6]}-", owner)

    async def probe(self, policy: Policy, *, refresh: bool = False) -> Probe:
        if os.name == "nt":
            raise UnavailableError("The Host level does not work on Windows.", "Choose Docker, or use WSL.")
        supervisor_python()
        gaps = {"filesystem": "The code can read and change any of your files, the real project too."}
        if not policy.network:
            gaps["network"] = "The code can reach any network."
        if policy.mount is Mount.READ_ONLY:
            gaps["read_only"] = "The code can write to the copy. What it writes there is dropped."
        gaps["processes"] = "Helse only checks the process limit now and then, so a run can briefly exceed it."
        if sys.platform != "linux":
            gaps["processes"] = "The process limit is not enforced, and a process that detaches outlives the run."
            gaps["memory"] = "The memory limit is not enforced."
        return Probe(self.level, "No isolation", not_enforced=gaps)

    async def open(self, spec: BoxSpec, emit: Emit) -> Box:
        environ = environ_with(spec.python, self._environ)
        toolchain = await asyncio.to_thread(find_toolchain, spec.project, spec.folder.dependencies, environ)
        scratch = self._scratch.make("home", "tmp", "helse", "bin")
        link_commands(toolchain, scratch / "bin")
        path: list[Path | str] = [
            scratch / "bin",
            *toolchain.path,
            *(_in_copy(Path(entry), spec) for entry in self._environ.get("PATH", "").split(os.pathsep)),
            *SYSTEM_PATH,
        ]
        if spec.project and toolchain.environment:
            path.insert(0, spec.folder.root / toolchain.environment / "bin")
        env = {"PATH": os.pathsep.join(dict.fromkeys(str(entry) for entry in path if os.path.isabs(entry)))}
        paths = BoxPaths(str(spec.folder.root), str(scratch / "home"), str(scratch / "tmp"), str(scratch / "helse"))
        if spec.in_home:
            paths = paths.for_spec(spec)
            Path(paths.project).symlink_to(spec.folder.root)
        argv = [str(supervisor_python()), *PYTHON_ARGUMENTS]
        link = await ChildLink.start(argv, env, lambda: remove_tree(scratch))
        traits = Traits(
            paths=paths,
            attached={name: str(folder) for name, folder in spec.attachments.items()},
        )
        return await SupervisedBox.open(link, spec, traits)

    async def sweep(self) -> None:
        await uncancellable(asyncio.to_thread(self._scratch.sweep))


def _in_copy(folder: Path, spec: BoxSpec) -> Path:
    """The person may have activated the project's environment, whose real `pip` must not be found."""
    if spec.project and folder.is_relative_to(spec.project):
        return spec.folder.root / folder.relative_to(spec.project)
    return folder
