"""Running pip or npm in an install box, and fetching what it installed."""

from __future__ import annotations

import asyncio
import importlib.util
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.base import Backend
from helse_desktop.boxes.packages.install_box import InstallBox, Site, install_box, install_spec
from helse_desktop.boxes.packages.interpreters import Interpreter
from helse_desktop.boxes.packages.local_sources import LocalSources
from helse_desktop.boxes.packages.npm_sources import npm_sources
from helse_desktop.boxes.packages.pip_sources import pip_sources
from helse_desktop.model.events import Emit


@dataclass(frozen=True)
class Job:
    backend: Backend
    site: Site
    interpreter: Interpreter
    requirements: Sequence[str]
    environ: Mapping[str, str]
    draft: Path  # a scratch folder; the result goes to `files` in it
    emit: Emit
    base: Path | None = None  # an installed set that the run will also have


async def install_with_pip(job: Job) -> None:
    sources = await asyncio.to_thread(pip_sources, job.environ)
    local = LocalSources(sources.settings, job.environ)
    attachments = {name: path for name, path in (("pip", _own_pip()), ("base", job.base)) if path}
    spec = install_spec(job.site, job.draft, attachments, job.interpreter.program)
    async with install_box(job.backend, spec, job.requirements, sources, job.emit, local) as installing:
        box = installing.box
        script = f"{box.paths.support}/helse_pip.py"
        await box.put({script: bundled("resources/box/helse_pip.py").read_bytes()})
        settings = {
            "retries": "2",
            **installing.settings,
            **await _put_files(installing, sources.files),
            "cert": installing.certificates,
        }
        order = {
            "requirements": list(job.requirements),
            "output": installing.output,
            "spare_pip": box.attached.get("pip"),
            "base": box.attached.get("base"),
            # An image never changes under its id. What a person's own Python holds can change any day.
            "builds_on_interpreter": not job.site.is_local,
            "python_version": job.interpreter.version,
        }
        await box.put({f"{script}.json": json.dumps(order).encode()})
        env = {f"PIP_{name.upper().replace('-', '_')}": value for name, value in settings.items()}
        await installing.run([_tool(installing, "python3"), script, f"{script}.json"], env)
        await installing.fetch(job.draft / "files")


async def install_with_npm(job: Job) -> None:
    sources = await asyncio.to_thread(npm_sources, job.environ)
    spec = install_spec(job.site, job.draft, {}, None)
    async with install_box(job.backend, spec, job.requirements, sources, job.emit) as installing:
        box, npm = installing.box, _tool(installing, "npm")
        settings_file = f"{box.paths.support}/npmrc"
        settings = {"fetch-retries": "1", **sources.settings, **await _put_files(installing, sources.files)}
        lines = "".join(f"{name}={json.dumps(value)}\n" for name, value in settings.items())
        await box.put({settings_file: lines.encode(), f"{installing.output}/package.json": b'{"private": true}'})
        env = {
            "npm_config_userconfig": settings_file,
            "npm_config_globalconfig": f"{settings_file}.none",
            "npm_config_cache": f"{box.paths.tmp}/npm-cache",
            "npm_config_update_notifier": "false",
            "NODE_EXTRA_CA_CERTS": installing.certificates,
        }
        options = ("--prefix", installing.output, "--no-audit", "--no-fund", "--loglevel=http")
        await installing.run([npm, "install", *options, "--ignore-scripts", "--", *job.requirements], env)
        if sources.settings.get("ignore-scripts") != "true":
            # The packages' own scripts run only now, when the registry's credentials have left the box.
            await box.put({settings_file: b""})
            await _put_files(installing, dict.fromkeys(sources.files, b""))
            await installing.run([npm, "rebuild", *options], env)
        await installing.fetch(job.draft / "files")


async def _put_files(installing: InstallBox, files: Mapping[str, bytes]) -> dict[str, str]:
    """Returns each setting with its file's place in the box."""
    places = {name: f"{installing.box.paths.support}/setting-{number}" for number, name in enumerate(files)}
    await installing.box.put({places[name]: data for name, data in files.items()})
    return places


def _tool(installing: InstallBox, name: str) -> str:
    if name not in installing.box.tools:
        raise UnavailableError(
            f"Installing these packages needs `{name}`, and this level has none.",
            "Install it, or choose Docker with the helse-sandbox image.",
        )
    return installing.box.tools[name]


def _own_pip() -> Path | None:
    """Helse's own copy of pip, for a Python that has none."""
    spec = importlib.util.find_spec("pip")
    return Path(spec.origin).resolve().parent if spec and spec.origin and Path(spec.origin).is_file() else None
