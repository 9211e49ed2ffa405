"""Sets the project's environment up in a box that has an image, once the box is open."""

from __future__ import annotations

import asyncio
import json
import os
import posixpath
from pathlib import Path

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.boxes.base import Box, BoxPaths, BoxSpec, Command
from helse_desktop.boxes.docker.mount_paths import is_plain
from helse_desktop.boxes.python.contents import own_files
from helse_desktop.boxes.python.need import COMMANDS, LIBRARY, EnvironmentNeed
from helse_desktop.model.events import Stream

_UV = "/run/helse/uv/uv"
_MAKER = "helse_environment.py"
_TIME_LIMIT_S = 60
# The image's own would run with the image's packages in place of the project's.
_IMAGE_COMMANDS = {"pytest": "pytest", "ipython": "IPython"}
_AS_MODULE = '#!/bin/sh\nexec python -m {} "$@"\n'
_DESCRIBE = """
import sys
print("%d.%d%s" % (*sys.version_info[:2], "t" if "t" in sys.abiflags else ""))
print(*(path for path in sys.path if path.endswith(("site-packages", "dist-packages"))), sep="\\n")
"""


def replaced_folder(spec: BoxSpec) -> str | None:
    """The dependency folder whose place is taken by an environment that the box makes."""
    folder = spec.python.environment.in_project if spec.python and LIBRARY in spec.attachments else None
    # It is named in the options of a mount.
    return folder if folder in spec.folder.dependencies and is_plain(f"{spec.project}/{folder}") else None


def python_links(spec: BoxSpec, paths: BoxPaths) -> dict[str, str]:
    """For a project that is sent to its box: that folder, with where it leads."""
    return {folder: _own_place(paths)} if (folder := replaced_folder(spec)) else {}


def python_mounts(spec: BoxSpec) -> dict[str, Path]:
    """What a container on this machine sees of it, read-only, by place."""
    if (need := spec.python) is None:
        return dict(spec.mounts)
    taken = {place for shown in spec.shown for place in shown.places}
    own = {place: source for place, source in need.mounts.items() if LIBRARY not in spec.attachments}
    return {place: own[place] for place in own if place not in taken} | ({_UV: need.uv} if need.uv else {})


async def set_up_python(box: Box, spec: BoxSpec) -> None:
    """Changes the box's `environment` and `tools`."""
    if (need := spec.python) is None or "python3" not in box.tools:
        return
    environment, is_made = need.environment, LIBRARY in spec.attachments
    if replaced_folder(spec) if is_made else environment.in_project:
        prefix = f"{box.paths.project}/{environment.in_project}"
    else:
        prefix = _own_place(box.paths) if is_made else str(environment.prefix)
    if is_made:
        await _make(box, need, prefix)
    version, *image_libraries = (await _run_python(box, need, "-c", _DESCRIBE)).split("\n")
    if environment.version != version and not is_made:
        image_libraries = []  # They serve only a Python of their own version.
    path = [f"{prefix}/bin", *([posixpath.dirname(_UV)] if need.uv else []), box.environment.get("PATH", "")]
    lacking = [name for name in _IMAGE_COMMANDS if not os.path.lexists(environment.python.with_name(name))]
    if lacking and spec.policy.has_default_image:
        path.insert(1, folder := f"{box.paths.support}/environment/bin")
        await box.put({f"{folder}/{name}": _AS_MODULE.format(_IMAGE_COMMANDS[name]).encode() for name in lacking})
    box.environment = {
        **box.environment,
        "VIRTUAL_ENV" if is_made else environment.variable: prefix,
        "PATH": ":".join(filter(None, path)),
        "HELSE_ENVIRONMENT": prefix,
        "HELSE_ENVIRONMENT_VERSION": version[:10] if is_made else environment.version,
        "HELSE_IMAGE_PACKAGES": "\n".join(image_libraries),
    }
    has_usual_name = is_made or os.path.lexists(environment.python.with_name("python3"))
    box.tools = {**box.tools, "python3": f"{prefix}/bin/{'python3' if has_usual_name else 'python'}"}


def other_version(box: Box, need: EnvironmentNeed | None) -> str:
    """What to tell each run in a box whose Python is not the one that the environment was made with."""
    version = box.environment.get("HELSE_ENVIRONMENT_VERSION")
    if need is None or version is None or need.environment.version in ("", version):
        return ""
    made_with = need.environment.version
    return f"{need.name} was made with Python {made_with}, and here it has the image's {printable(version)}."


def _own_place(paths: BoxPaths) -> str:
    return f"{paths.tmp}/.helse/environment"


async def _make(box: Box, need: EnvironmentNeed, prefix: str) -> None:
    files = await asyncio.to_thread(own_files, need.environment, need.project, need.contents)
    library = box.attached[LIBRARY]
    order = {
        "prefix": prefix,
        "library": library,
        "commands": box.attached.get(COMMANDS, f"{library}/bin"),
        "files": {path: data.decode("utf-8", "surrogateescape") for path, data in files.items()},
        "real_project": str(need.project),
        "project": box.paths.project,
    }
    maker = f"{box.paths.support}/{_MAKER}"
    await box.put({maker: bundled(f"resources/box/{_MAKER}").read_bytes(), f"{maker}.json": json.dumps(order).encode()})
    await _run_python(box, need, maker, f"{maker}.json")


async def _run_python(box: Box, need: EnvironmentNeed, *arguments: str) -> str:
    """What the image's Python prints. It is isolated, so it imports nothing from the project."""
    process = await box.spawn(Command([box.tools["python3"], "-I", "-B", *arguments], timeout_s=_TIME_LIMIT_S))
    process.close_stdin()
    untrusted_said = dict.fromkeys(Stream, b"")
    async for item in process.output():
        if isinstance(item, tuple):
            untrusted_said[item[0]] = (untrusted_said[item[0]] + item[1])[-4096:]
    if (await process.wait()).code:
        reason = untrusted_said[Stream.STDERR].decode(errors="replace").strip().rpartition("\n")[2]
        raise HelseError(
            f"The image's Python could not set up {need.name}: {printable(reason[:300])}.",
            "Choose an image whose Python has the venv module, or list the environment's folder in .helseignore.",
        )
    return untrusted_said[Stream.STDOUT].decode(errors="replace").strip()
