"""Where a script is put in a box, and the command that starts it just as a person would."""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from helse_desktop.auditing.source import source_bytes
from helse_desktop.bundled import bundled
from helse_desktop.errors import UnavailableError
from helse_desktop.languages import Language
from helse_desktop.runner.node import is_module, node_interpreter
from helse_desktop.runner.plan import Plan, Script
from helse_desktop.runner.working_files import WorkingFiles
from helse_desktop.sandboxes.base import Box, Command

# A script that asks where it is expects to be among the project's files.
_JAVASCRIPT_ASKS = r"""__dirname|__filename|import\.meta|(?:from|require|import)\s*\(?\s*['"`]\.\.?[/'"`]"""
_ASKS_WHERE_IT_IS = {
    Language.PYTHON: r"__file__",
    Language.BASH: r"(?:dirname|realpath|readlink)[^\n]*\$\{?0|\$\{0%|BASH_SOURCE",
    Language.JAVASCRIPT: _JAVASCRIPT_ASKS,
    Language.TYPESCRIPT: _JAVASCRIPT_ASKS,
}
# As in `#!/bin/bash -eu`. Only the options of `set` that change how a script runs, and never what is run.
_SHELL_OPTIONS = re.compile(
    r"#![^\n]{0,100}?\b(?:ba)?sh((?:[ \t]+-[aefuvxCE]*(?:[aefuvxCE]|o[ \t]+pipefail))+)[ \t]*\r?\n"
)
# Variables that hold a list, with what separates its items.
_LISTS = {"PYTHONPATH": ":", "NODE_PATH": ":", "PATH": ":", "HELSE_HOOKS": " ", "NODE_OPTIONS": " "}


@dataclass(frozen=True)
class Placement:
    name: str
    data: bytes
    in_project: str | None  # its path there; None keeps it out of the project's listings
    as_module: bool = False


@dataclass
class Kit:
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

    def add_hook_file(self, name: str) -> None:
        self.files[f"{self.hooks_folder}/{name}"] = hook_file(name)

    def add_python_hook(self, module: str) -> None:
        """Have `install()` of resources/box/`module`.py called as every Python in the box starts."""
        self.add_hook_file(f"{module}.py")
        self.set({"HELSE_HOOKS": module})


def place_script(script: Script, project: Path | None, copy: WorkingFiles) -> Placement:
    placement = foresee_placement(script, project, copy)
    return replace(placement, in_project=placement.in_project and copy.place(placement.in_project, placement.data))


def foresee_placement(script: Script, project: Path | None, copy: WorkingFiles) -> Placement:
    """A project's own file runs where it is. Other code goes among the project's files only if it needs to."""
    code = script.code
    data = source_bytes(code, script.encoding, script.language)
    uses_node = script.language in (Language.JAVASCRIPT, Language.TYPESCRIPT)
    as_module = uses_node and is_module(script)
    stem, extension = posixpath.splitext(script.name)
    if uses_node and (extension not in script.language.extensions or script.path is None):
        # Node goes by the extension, and for a plain one by the project's package.json.
        plain = script.language is Language.TYPESCRIPT and not as_module
        extension = ".ts" if plain else script.language.extensions[1 if as_module else 2]
    name = stem + extension
    if project and script.path and script.path.is_relative_to(project) and name == script.name:
        return Placement(name, data, script.path.relative_to(project).as_posix(), as_module)
    has_modules = uses_node and ("node_modules" in copy.dependencies or (copy.root / "node_modules").is_dir())
    if not has_modules and not re.search(_ASKS_WHERE_IT_IS[script.language], code):
        return Placement(name, data, None, as_module)
    while (copy.root / name).exists():
        name = f"_{name}"
    return Placement(name, data, name, as_module)


async def command_for(plan: Plan, placement: Placement, kit: Kit) -> Command:
    """Also adds the script, and the hooks that every run has, to `kit`."""
    box, script = kit.box, plan.script
    own_folder = f"{box.paths.support}/script"
    if placement.in_project is None:
        file = f"{own_folder}/{placement.name}"
        kit.files |= {file: placement.data} if placement.data else {}
    else:
        file = f"./{placement.in_project}" if placement.in_project.startswith("-") else placement.in_project

    # Set for every language, since a shell script can start Python too.
    kit.set({"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"})
    kit.set({"TERM": "xterm-256color"})  # Without one, `clear` and `tput` fail, and end a script under `set -e`.
    if script.language is Language.PYTHON and placement.in_project is None:
        kit.set({"HELSE_IMPORT_ROOT": box.paths.project})
    kit.add_hook_file("sitecustomize.py")
    kit.set({"PYTHONPATH": kit.hooks_folder})
    if plan.policy.allowed_imports:
        kit.add_python_hook("helse_import_guard")
        allowed = ",".join(plan.policy.allowed_imports)
        kit.set({"HELSE_ALLOWED_IMPORTS": allowed, "HELSE_USER_CODE": f"{box.paths.project}:{own_folder}"})

    if script.language in (Language.PYTHON, Language.BASH):
        argv: tuple[str, ...] = (_tool(box, "python3" if script.language is Language.PYTHON else "bash"),)
        if script.language is Language.BASH and (shebang := _SHELL_OPTIONS.match(script.code)):
            argv += tuple(shebang[1].split())
    else:
        named = Script(script.code, script.language, placement.name)
        interpreter = await node_interpreter(box, named, kit.hooks_folder, as_module=placement.as_module)
        for name in interpreter.hooks:
            kit.add_hook_file(name)
        argv = interpreter.argv
    return Command([*argv, file, *plan.request.args], kit.env, timeout_s=plan.policy.timeout_s)


def _tool(box: Box, name: str) -> str:
    if name not in box.tools:
        raise UnavailableError(f"This level has no `{name}`.", "Install it, or choose an image that has it.")
    return box.tools[name]


@functools.cache
def hook_file(name: str) -> bytes:
    return bundled(f"resources/box/{name}").read_bytes()
