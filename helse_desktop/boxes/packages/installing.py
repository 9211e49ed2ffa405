"""Running uv, pip or npm in an install box, and fetching what it installed."""

from __future__ import annotations

import asyncio
import json
import sys

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.packages.defaults import ASK_FOR_REGISTRY, npm_default, own_pip, registry_in
from helse_desktop.boxes.packages.install_box import Job, install_box
from helse_desktop.boxes.packages.local_sources import LocalSources
from helse_desktop.boxes.packages.npm_sources import npm_sources
from helse_desktop.boxes.packages.pip_sources import pip_sources
from helse_desktop.boxes.packages.uv import lend_uv, uv_options


async def install_with_pip(job: Job) -> None:
    sources = await asyncio.to_thread(pip_sources, job.environ)
    local = LocalSources(sources.settings, job.environ)
    can_run_uv = job.site.is_local or (sys.platform == "linux" and not await job.backend.is_remote())
    uv = await uncancellable(asyncio.to_thread(lend_uv, job.draft / "uv")) if can_run_uv else None
    attachments = {name: path for name, path in (("pip", own_pip()), ("uv", uv), ("base", job.base)) if path}
    async with install_box(job, sources, attachments, local) as installing:
        box = installing.box
        script = f"{box.paths.support}/helse_pip.py"
        await box.put({script: bundled("resources/box/helse_pip.py").read_bytes()})
        settings = {
            "retries": "2",
            **installing.settings,
            **await installing.put_files(sources.files),
            "cert": installing.certificates,
        }
        order = {
            "requirements": list(job.requirements),
            "scratch": installing.scratch,
            "output": installing.output,
            "spare_pip": box.attached.get("pip"),
            "uv": f"{box.attached['uv']}/uv" if uv else None,
            "uv_options": uv_options(settings),
            "base": box.attached.get("base"),
            # An image never changes under its id. What a person's own Python holds can change any day.
            "builds_on_interpreter": not (job.site.is_local or job.site.python),
            "is_rebuild": job.is_rebuild,
            "python_version": job.interpreter.version,
        }
        await box.put({f"{script}.json": json.dumps(order).encode()})
        env = {f"PIP_{name.upper().replace('-', '_')}": value for name, value in settings.items()}
        shown = None if job.site.is_local else job.interpreter.program
        await installing.run([str(shown or installing.tool("python3")), script, f"{script}.json"], env)


async def install_with_npm(job: Job) -> None:
    sources = await asyncio.to_thread(npm_sources, job.environ)
    async with install_box(job, sources, {}) as installing:
        box, npm = installing.box, installing.tool("npm")
        settings_file = f"{box.paths.support}/npmrc"
        settings = {"fetch-retries": "1", **sources.settings, **await installing.put_files(sources.files)}
        lines = "".join(f"{name}={json.dumps(value)}\n" for name, value in settings.items())
        await box.put({settings_file: lines.encode(), f"{installing.output}/package.json": b'{"private": true}'})
        env = {
            "npm_config_userconfig": settings_file,
            "npm_config_globalconfig": f"{settings_file}.none",
            "npm_config_cache": f"{box.paths.tmp}/npm-cache",
            "npm_config_update_notifier": "false",
            "NODE_EXTRA_CA_CERTS": installing.certificates,
        }
        if "registry" not in settings:  # No package's code has run yet, so the box's word is npm's own.
            default = await asyncio.to_thread(npm_default, job.environ, job.site.project)
            installing.allow_index(default or registry_in(await installing.run([npm, *ASK_FOR_REGISTRY], env)))
        options = ("--prefix", installing.output, "--no-audit", "--no-fund", "--loglevel=http")
        await installing.run([npm, "install", *options, "--ignore-scripts", "--", *job.requirements], env)
        if sources.settings.get("ignore-scripts") != "true":
            # The packages' own scripts run only now, when the registry's credentials have left the box.
            await box.put({settings_file: b""})
            await installing.put_files(dict.fromkeys(sources.files, b""))
            try:
                await installing.run([npm, "rebuild", *options], env)
            except HelseError:
                # Only an install lets an optional package fail to build. All that it needs is in npm's cache by now.
                await installing.run(["rm", "-rf", f"{installing.output}/node_modules"], {})
                await installing.run([npm, "ci", *options, "--offline"], env)
