"""Where a script is put in a box, and the command that starts it just as a person would."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from helse_desktop.base.bundled import bundled
from helse_desktop.boxes.base import Box, Command
from helse_desktop.boxes.supervised import BOX_PATHS
from helse_desktop.runs.cells import launcher_for
from helse_desktop.runs.hook_bytecode import compiled_hook
from helse_desktop.runs.plan import Plan, Script
from helse_desktop.runs.runtimes.base import Placement as Placement
from helse_desktop.runs.runtimes.base import required_tool, runtime_of
from helse_desktop.runs.working_files import WorkingFiles

_SECOND_NAME = re.compile(rf"(?<![\w/.~}})-]){BOX_PATHS.project}(?![\w.-])")
# Variables that hold a list, with what separates its items.
_LISTS = {"PYTHONPATH": ":", "NODE_PATH": ":", "PATH": ":", "HELSE_HOOKS": " ", "NODE_OPTIONS": " "}
JOINING = ("-c", 'exec "$@" 2>&1', "bash")  # what makes Bash run a command with one stream for output
_MAX_WORD_BYTES = 128 * 1024  # of one argument, on Linux


@dataclass
class BoxFiles:
    """What goes into a box ahead of a script. Each feature adds its own files and variables."""

    box: Box
    files: dict[str, bytes] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    @property
    def hooks_folder(self) -> str:
        return f"{self.box.paths.support}/hooks"

    def set(self, variables: Mapping[str, str]) -> None:
        """A variable that holds a list, such as PYTHONPATH, gets the new value in front of what it had."""
        for name, value in variables.items():
            earlier = self.env.get(name, self.box.environment.get(name)) if name in _LISTS else None
            self.env[name] = f"{value}{_LISTS[name]}{earlier}" if earlier else value

    def set_own(self, variables: Mapping[str, str]) -> None:
        """The person's, after all others. In a list, theirs take the place of the box's, and what Helse added stays."""
        for name, value in variables.items():
            items = [value]
            if separator := _LISTS.get(name):
                added = self.env.get(name, "").removesuffix(self.box.environment.get(name, "")).strip(separator)
                if name == "PYTHONPATH":  # Only the hooks have to be found ahead of the person's modules.
                    rest = [folder for folder in added.split(separator) if folder != self.hooks_folder]
                    items = [self.hooks_folder, value, *rest]
                else:
                    items = [added, value]
            self.env[name] = (separator or "").join(filter(None, items))

    def add_hook_file(self, name: str) -> None:
        self.files[f"{self.hooks_folder}/{name}"] = hook_file(name)

    def add_python_hook(self, module: str) -> None:
        """Have `install()` of resources/box/`module`.py called as every Python in the box starts."""
        self.add_python_module(module)
        self.set({"HELSE_HOOKS": module})

    def add_python_module(self, module: str) -> None:
        self.add_hook_file(f"{module}.py")
        name, bytecode = compiled_hook(module)
        self.files[f"{self.hooks_folder}/{name}"] = bytecode


def place_script(script: Script, project: Path | None, copy: WorkingFiles) -> Placement:
    placement = foresee_placement(script, project, copy)
    return replace(placement, in_project=placement.in_project and copy.place(placement.in_project, placement.data))


def foresee_placement(script: Script, project: Path | None, copy: WorkingFiles) -> Placement:
    """A project's own file runs where it is. Other code goes among the project's files only if it needs to."""
    runtime = runtime_of(script.language)
    file = runtime.file_of(script)
    if project and script.path and script.path.is_relative_to(project) and file.name == script.name:
        return replace(file, in_project=script.path.relative_to(project).as_posix())
    if script.path and not script.path.is_absolute():  # An earlier step made it, in a run with no project.
        return replace(file, in_project=script.path.as_posix())
    if not runtime.needs_project_folder(script, copy):
        return file
    name = file.name
    while (copy.root / script.folder / name).exists():
        name = f"_{name}"
    return replace(file, name=name, in_project=posixpath.join(script.folder, name))


async def command_for(plan: Plan, placement: Placement, box_files: BoxFiles) -> Command:
    """Also adds the script, and the hooks that every run has, to `box_files`."""
    box, script = box_files.box, plan.script
    own_folder = f"{box.paths.support}/script"
    if placement.in_project is None:
        file = f"{own_folder}/{placement.name}"
        box_files.files |= {file: placement.data} if placement.data else {}
    else:
        file = posixpath.relpath(f"/{placement.in_project}", f"/{plan.policy.cwd or ''}")
        file = f"./{file}" if file.startswith("-") else file

    # Set for every language, since a shell script can start Python too.
    box_files.set({"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"})
    box_files.set({"TERM": "xterm-256color"})  # Without one, `clear` and `tput` fail, and end a script under `set -e`.
    # With an empty home, npm would ask its registry about a newer npm on every run, for no reason of the person's.
    box_files.set({"npm_config_update_notifier": "false"})
    if "yarn" in plan.audit.needs.programs and not (plan.request.keeps_box or plan.workspace):
        # Yarn 1 would warn before every script that it finds no network device. A kept home may have its own file.
        box_files.files[f"{box.paths.home}/.yarnrc"] = b"--run.offline true\n"
    box_files.add_python_module("sitecustomize")
    box_files.set({"PYTHONPATH": box_files.hooks_folder})
    if plan.policy.is_observed:
        box_files.add_python_hook("helse_probing")
        box_files.add_python_hook("helse_signals")
    if plan.policy.allowed_imports:
        box_files.add_python_hook("helse_import_guard")
        folders = (box.paths.project, own_folder, *([BOX_PATHS.project] if plan.policy.level.traits.isolates else []))
        allowed = ",".join(plan.policy.allowed_imports)
        box_files.set({"HELSE_ALLOWED_IMPORTS": allowed, "HELSE_USER_CODE": "\n".join(folders)})

    argv = await runtime_of(script.language).interpreter(script, placement, box_files)
    argv += launcher_for(plan, box_files)
    if plan.request.joins_output:
        argv = (required_tool(box, "bash"), *JOINING, *argv)
    # With -c, Bash becomes the command, which then gets signals and the terminal as it does outside.
    source = ("-c", script.code, "bash") if script.is_command and len(placement.data) < _MAX_WORD_BYTES else (file,)
    top = _top_for(plan, box)
    if plan.policy.cwd or top != box.paths.project:
        folder = f"{top}/{plan.policy.cwd}" if plan.policy.cwd else top
        box_files.set({"PWD": folder} | ({"HELSE_IMPORT_ROOT": folder} if "HELSE_IMPORT_ROOT" in box_files.env else {}))
    return Command(
        [*argv, *source, *plan.request.args],
        box_files.env,
        lingers=plan.keeps_interpreter,
        observed=plan.policy.is_observed,
        timeout_s=plan.policy.timeout_s,
    )


def _top_for(plan: Plan, box: Box) -> str:
    """In a container /project is a second mount, and no file can be renamed from one mount to another.

    So code that uses that name starts there, where its relative paths are on the same mount.
    """
    has_two_mounts = plan.policy.level.traits.has_image and not box.transfers
    return BOX_PATHS.project if has_two_mounts and names_second_name(plan) else box.paths.project


def names_second_name(plan: Plan) -> bool:
    return not plan.workspace and _SECOND_NAME.search(plan.script.code) is not None


@functools.cache
def hook_file(name: str) -> bytes:
    return bundled(f"resources/box/{name}").read_bytes()
