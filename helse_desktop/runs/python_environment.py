"""The project's Python environment in a run: choosing how the box gets it, and saying what it will lack."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable, some_paths
from helse_desktop.base.threads import briefly
from helse_desktop.boxes.images.need import ImageAction
from helse_desktop.boxes.packages.interpreters import top_dependencies
from helse_desktop.boxes.places import can_be_made
from helse_desktop.boxes.python.contents import read_contents
from helse_desktop.boxes.python.environment import (
    activated_folders,
    find_environment,
    is_plain_folder,
    nearest_below_top,
)
from helse_desktop.boxes.python.installation import environment_setting
from helse_desktop.boxes.python.need import COMMANDS, LIBRARY, EnvironmentNeed, Way
from helse_desktop.model.languages import Installer
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan


async def with_environment(parts: Parts, plan: Plan) -> Plan:
    need = None
    if plan.staged_project and plan.probe.available:
        with contextlib.suppress(OSError):  # Staging says what is wrong with a project that cannot be read.
            need = await briefly(_find, parts, plan, plan.staged_project)
    if need is None:
        return plan
    if plan.policy.level.traits.uses_host_tools and not os.path.isfile(need.environment.python):
        gone = f"The Python that {need.name} was made from is not on this machine, so the run goes without {need.name}."
        return replace(plan, notices=(*plan.notices, gone))
    has_image = plan.image and plan.image.action is ImageAction.NONE and not plan.image.untrusted
    if need.way is None and plan.image and has_image:
        with contextlib.suppress(HelseError, OSError):  # The run will meet the same trouble, and say so.
            need = await decided(parts, plan, need, plan.image.derived or plan.image.name)
    if need.way is Way.REBUILT:
        from helse_desktop.boxes.packages.cache import PackageCache

        key = await asyncio.to_thread(rebuild_key, parts, plan, need)
        need = replace(need, is_cached=PackageCache(parts.home).get(key) is not None)
    if plan.script.language.traits.installer is not Installer.PIP:
        return plan if need.may_install else replace(plan, python=need)  # It is not worth an install to such a script.
    return replace(plan, python=need, notices=(*plan.notices, *_notices(need, plan)))


async def decided(parts: Parts, plan: Plan, need: EnvironmentNeed, image: str) -> EnvironmentNeed:
    """With the first way that works in a local image."""
    from helse_desktop.boxes.python.mounts import is_linux_program
    from helse_desktop.boxes.python.trial import try_interpreter

    environment, home = need.environment, Path.home().resolve()
    image_id = await asyncio.to_thread(lambda: parts.engines.connect().image(image)["Id"])
    backend = await parts.levels.backend(plan.policy.level)
    trial = await try_interpreter(need, backend, plan.policy, image_id, home, parts.home.cache)
    # A Python that lies in the project is not started before the run is approved, so its kind has to do.
    works = trial.interpreter_works if need.interpreter else is_linux_program(environment.python)
    # Its scripts name the project by its real path. Whoever chooses an image chooses its Python.
    keeps_path = trial.shares_files and can_be_made(need.project, [str(home)])
    if works and keeps_path and trial.runs_our_programs and plan.policy.has_default_image:
        return replace(need, way=Way.AS_IT_IS)
    is_alike = environment.library and environment.library.parent.name == f"python{trial.image_version}"
    # Conda's compiled modules need the libraries beside them.
    return replace(
        need, way=Way.BORROWED if is_alike and trial.runs_our_programs and not environment.is_conda else Way.REBUILT
    )


def rebuild_key(parts: Parts, plan: Plan, need: EnvironmentNeed) -> str:
    from helse_desktop.boxes.packages.cache import key_of

    image, identity = plan.image, ""
    if image and plan.policy.level.traits.has_local_image:
        identity = (parts.engines.connect().find_image(image.name) or {}).get("Id", "")
    elif image:
        identity = f"{image.name} {image.digest}"
    return key_of("environment", plan.policy.level, identity, list(need.pins))


def borrowed_folders(need: EnvironmentNeed) -> dict[str, Path]:
    environment = need.environment
    folders = {LIBRARY: environment.library, COMMANDS: environment.python.parent}
    return {name: folder for name, folder in folders.items() if folder and is_plain_folder(folder, environment.prefix)}


def not_rebuilt(need: EnvironmentNeed, installed: Sequence[str]) -> Iterator[str]:
    """Sentences on what a rebuilt environment lacks. `installed` is as in `PackageSet`."""
    present = {re.sub(r"[_.]+", "-", each.partition(" ")[0]) for each in installed}
    lacks = f"The rebuilt {need.name} lacks"
    if failed := [pin for pin in need.pins if pin.partition("==")[0] not in present]:
        yield f"{lacks} {some_paths(failed, 20)}, which could not be installed for this level's Python."
    if others := need.contents.from_elsewhere:
        yield f"{lacks} {some_paths(others, 20)}, which came from a file or an address, and not from an index."
    if need.environment.is_conda:
        yield f"{lacks} conda's own programs and libraries. It has only the Python packages, from pip's index."
    if environment_setting(need.environment.prefix, "include-system-site-packages") == "true":
        yield f"{lacks} the packages of the Python that it was made from."


def _find(parts: Parts, plan: Plan, project: Path) -> EnvironmentNeed | None:
    traits, environ = plan.policy.level.traits, parts.environ
    if not activated_folders(project, environ) and (nearest := nearest_below_top(project, plan.policy.cwd or ".")):
        environ = nearest.activated_in(environ)
    if (environment := find_environment(project, top_dependencies(project, environ), environ)) is None:
        return None
    from helse_desktop.boxes.python.mounts import base_interpreter, find_uv, mounts_for

    need = EnvironmentNeed(environment, project, read_contents(environment, project))
    if traits.uses_host_tools:
        return replace(need, way=Way.AS_IT_IS)
    if environment.library is None:
        return None
    need = replace(need, pins=_pins(need))
    if not (traits.has_local_image and sys.platform == "linux" and parts.engines.connect().is_local):
        return replace(need, way=Way.REBUILT)
    need = replace(need, uv=find_uv(project, parts.environ))
    if not plan.policy.has_default_image:
        return need
    home = Path.home().resolve()
    mounts = mounts_for(environment, project, home, [home, *parts.home.folders])
    return replace(need, interpreter=base_interpreter(environment, project), mounts=mounts)


def _pins(need: EnvironmentNeed) -> tuple[str, ...]:
    """Never one with the name of the project itself. uv is among them if it made the environment, for `uv run`."""
    from helse_desktop.auditing.own_code import distribution_name

    pins = {pin.partition("==")[0]: pin for pin in need.contents.pins}
    pins.pop(distribution_name(need.project), None)
    uv = environment_setting(need.environment.prefix, "uv")
    if re.fullmatch(r"\d{1,4}(\.\d{1,4}){2}", uv, re.ASCII) and os.path.isfile(need.project / "uv.lock"):
        pins.setdefault("uv", f"uv=={uv}")
    return tuple(pins.values())


def _notices(need: EnvironmentNeed, plan: Plan) -> Iterator[str]:
    if plan.policy.level.traits.is_remote and need.may_install:
        yield f"The rebuild runs at {plan.policy.level.label}, which gets your pip settings and any password in them."
    if plan.policy.level.traits.isolates and need.way is not Way.REBUILT:
        for name, folder in need.contents.editable_outside.items():
            if not any(folder.is_relative_to(path) for path in plan.policy.read):
                place = printable(str(folder))
                yield f"{need.name} takes {name} from {place}, outside the project. To read it, add --read {place}."
