"""Somewhere in a kept box for pip and npm to install into, since its system folders are read-only or the person's."""

from __future__ import annotations

from helse_desktop.boxes.base import Box, Command
from helse_desktop.model.events import Emit, Notice
from helse_desktop.runs.launch import BoxFiles, hook_file

_MAKER = "helse_installs.py"


async def make_room_for_installs(box: Box, emit: Emit) -> None:
    """Changes the box's `environment` and `tools`."""
    folder = f"{box.paths.tmp}/.helse"  # In a container, the home folder counts as memory and this one does not.
    box_files = BoxFiles(box)
    box_files.set({"npm_config_prefix": f"{folder}/npm", "npm_config_cache": f"{folder}/npm-cache"})
    box_files.set({"PATH": f"{folder}/npm/bin", "NODE_PATH": f"{folder}/npm/lib/node_modules"})
    box_files.set({"PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"})
    if "python3" in box.tools:
        maker, environment = f"{box.paths.support}/{_MAKER}", f"{folder}/python"
        await box.put({maker: hook_file(_MAKER)})
        process = await box.spawn(Command([box.tools["python3"], "-B", maker, environment]))
        process.close_stdin()
        if (await process.wait()).code == 0:
            box_files.set({"PATH": f"{environment}/bin", "VIRTUAL_ENV": environment})
            box.tools = {**box.tools, "python3": f"{environment}/bin/python3"}
        else:
            emit(
                Notice("This Python could not make a virtual environment, so pip has nowhere to install.", warning=True)
            )
            box_files.set({"PIP_REQUIRE_VIRTUALENV": "1"})
    box.environment = {**box.environment, **box_files.env}
