"""Has every Python in a box find its packages in the right order, with the project's own code first."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.files.exclusions import HOOKS_POINTER
from helse_desktop.model.languages import NPM_PREFIX
from helse_desktop.model.policy import Mount
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.plan import Plan

# Helse's hooks are found through PYTHONPATH, which a command such as `PYTHONPATH=src pytest` replaces.
_KEEPS_HOOKS = """#!/bin/sh
hooks={hooks}
case ":$PYTHONPATH:" in *":$hooks:"*) ;; *) export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}$hooks" ;; esac
exec {program} "$@"
"""
_MAX_COMMANDS = 300
# The same for a Python that is named by its path. A line of a .pth file that starts with `import` is run.
_FINDS_HOOKS = (
    b"import os, sys; hooks = os.environ.get('HELSE_HOOKS_FOLDER'); "
    b"sys.path[:0] = [hooks] if hooks and hooks not in sys.path else []\n"
)


def own_code_variables(plan: Plan) -> dict[str, str]:
    """Blocking. The names of the project's own modules and distributions, for the hook."""
    from helse_desktop.auditing.own_code import published_modules

    modules = published_modules(plan.staged_project) if plan.staged_project else {}
    variables = {
        "HELSE_OWN_MODULES": [f"{name}={folder}" for name, folder in modules.items() if name.isidentifier()],
        "HELSE_OWN_PACKAGES": [package.name for package in plan.python.contents.own] if plan.python else [],
    }
    return {name: "\n".join(lines) for name, lines in variables.items() if lines}


def order_packages(
    box_files: BoxFiles, plan: Plan, first: Sequence[str], spare: Sequence[str], own_code: Mapping[str, str]
) -> None:
    """`first` are the box's folders that come before the project's environment, and `spare` those that come after."""
    box, need, has_image = box_files.box, plan.python, plan.policy.level.traits.has_image
    is_moved = bool(need and need.contents.own and str(need.project) != box.paths.project)
    if need:
        _name_environment(box_files, plan)
    if not (first or spare or is_moved or (has_image and (need or own_code))):
        return
    box_files.add_python_hook("helse_packages")
    box_files.set({"HELSE_PACKAGES": "\n".join(first), "HELSE_SPARE_PACKAGES": "\n".join(spare), **own_code})
    if plan.preset and any(not name.startswith(NPM_PREFIX) for name in plan.preset.packages):
        box_files.set({"HELSE_PACKAGES_FOR_ONE": "1"})
    if plan.staged_project:
        box_files.set({"HELSE_OWN_CODE": box.paths.project, **({"HELSE_HAS_IMAGE": "1"} if has_image else {})})
    if is_moved:
        box_files.set({"HELSE_REAL_PROJECT": str(plan.staged_project)})
    if first and "python3" in box.tools:
        _keep_hooks(box_files, plan)


async def keep_hooks_in_environment(box_files: BoxFiles, plan: Plan) -> None:
    """After `order_packages`. It writes to the box's own copy of the project's environment, if there is one."""
    box, need = box_files.box, plan.python
    is_the_real_one = plan.policy.mount is Mount.READ_WRITE and not plan.policy.level.traits.isolates
    if not (need and box_files.env.get("HELSE_PACKAGES")) or is_the_real_one:
        return
    if prefix := box.environment.get("HELSE_ENVIRONMENT"):
        library = f"{prefix}/lib/python{box.environment['HELSE_ENVIRONMENT_VERSION']}/site-packages"
    elif need.environment.in_project and (real := need.environment.library):
        library = f"{box.paths.project}/{real.relative_to(need.project).as_posix()}"
    else:
        return
    box_files.set({"HELSE_HOOKS_FOLDER": box_files.hooks_folder})
    with contextlib.suppress(HelseError):  # It may be read-only.
        await box.put({f"{library}/{HOOKS_POINTER}": _FINDS_HOOKS})


def _name_environment(box_files: BoxFiles, plan: Plan) -> None:
    assert plan.python
    environment, known = plan.python.environment, box_files.box.environment
    if environment.in_project and not plan.policy.network:
        # A copy's files look new to uv, so it would build the project again, for which it needs the network.
        box_files.set({"UV_NO_SYNC": "1"})
    if plan.script.is_command and "HELSE_IMAGE_PACKAGES" in known:
        box_files.set({"HELSE_IMAGE_PACKAGES": ""})  # Tests must not pass on a package that the project lacks.
    if plan.policy.level.traits.uses_host_tools:
        name = environment.variable
        prefix = f"{box_files.box.paths.project}/{environment.in_project}" if environment.in_project else None
        box_files.set({} if name in known else {name: prefix or str(environment.prefix)})


def _starts_python(command: Path) -> bool:
    with contextlib.suppress(OSError):
        if command.is_file() and os.access(command, os.X_OK):
            with command.open("rb") as file:
                start = file.read(1000)
            return command.name.startswith("python") or (start.startswith(b"#!") and b"python" in start)
    return False


def _keep_hooks(box_files: BoxFiles, plan: Plan) -> None:
    """Put a script ahead of Python, and of the environment's commands, that names the hooks again."""
    box, folder = box_files.box, f"{box_files.box.paths.support}/python/bin"
    programs = dict.fromkeys(("python", "python3"), box.tools["python3"])
    if need := plan.python:
        environment, names = need.environment, list[str]()
        prefix = f"{box.paths.project}/{environment.in_project}" if environment.in_project else environment.prefix
        prefix = box.environment.get("HELSE_ENVIRONMENT", prefix)
        with contextlib.suppress(OSError):
            names = sorted(os.listdir(environment.python.parent))
        runnable = (name for name in names if name.isascii() and _starts_python(environment.python.parent / name))
        chosen = [name for name in runnable if not name.startswith("pip")][:_MAX_COMMANDS]  # A session has its own.
        programs = {name: f"{prefix}/bin/{name}" for name in chosen} | programs
    for name, program in programs.items():
        script = _KEEPS_HOOKS.format(hooks=shlex.quote(box_files.hooks_folder), program=shlex.quote(program))
        box_files.files[f"{folder}/{name}"] = os.fsencode(script)
    box_files.set({"PATH": folder})
