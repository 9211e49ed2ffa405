"""Jail: Linux namespaces and a seccomp filter, built by bubblewrap or nsjail. It needs no daemon."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.base.errors import HelseError, UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Backend, Box, BoxSpec, Folder, Probe
from helse_desktop.boxes.bootstrap import PYTHON_ARGUMENTS
from helse_desktop.boxes.child import ChildLink
from helse_desktop.boxes.confinement import most_tasks, orders_for
from helse_desktop.boxes.head_start import HEAD_START
from helse_desktop.boxes.jail.head_start import described, has_just_worked, take_jail
from helse_desktop.boxes.jail.launching import Launcher, zero_descriptor
from helse_desktop.boxes.jail.layout import COMMANDS, jail_layout
from helse_desktop.boxes.jail.tool_mounts import WRITTEN, make_folders, say_if_read_only
from helse_desktop.boxes.jail.tools import BOX_USER, FIRST_OPEN_PORT, Jail, bwrap_arguments, nsjail_config
from helse_desktop.boxes.places import real_paths, say_if_moved
from helse_desktop.boxes.python.need import environ_with
from helse_desktop.boxes.scratch import account_files
from helse_desktop.boxes.seccomp import seccomp_program
from helse_desktop.boxes.supervised import ATTACHED, BOX_PATHS, SupervisedBox, Traits
from helse_desktop.boxes.toolchain import SYSTEM_PATH, Toolchain, find_toolchain, link_commands, supervisor_python
from helse_desktop.boxes.tunnels import OWN_NAMES, RESOLVER_SETTINGS
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.boxes.user_tools.search import find_user_tools
from helse_desktop.model.events import Emit
from helse_desktop.model.policy import Level, Policy

_TOOL_NAMES = {"bwrap": "bubblewrap", "nsjail": "nsjail"}
_INSTALL = "Install bubblewrap: `sudo apt install bubblewrap`, or the same with dnf or pacman."
_ALLOW_NAMESPACES = (
    "This system does not let it make user namespaces. On Ubuntu 24.04 and later, give it an AppArmor profile that "
    "allows `userns` (the manual's page on levels has one); elsewhere, see `sysctl user.max_user_namespaces`. "
    "Or choose Docker."
)
_NEEDS_LINUX = ("The Jail level needs Linux.", "Choose Docker.")
_MACHINE = ""  # Linux's name for the processor; empty on any other system
if sys.platform == "linux":
    _MACHINE = os.uname().machine


def _own_ids() -> tuple[int, int]:
    if sys.platform != "linux":
        raise UnavailableError(*_NEEDS_LINUX)
    return os.geteuid(), os.getegid()


@dataclass(frozen=True)
class _Tool:
    name: str
    program: str
    can_size: bool = False
    opens_low_ports: bool = False

    @property
    def has_all_options(self) -> bool:
        return self.can_size and self.opens_low_ports


def _descriptors(tool: _Tool, policy: Policy, clean_up: contextlib.ExitStack) -> list[int]:
    """Those that the tool is started with."""
    return [] if policy.network or not tool.opens_low_ports else [zero_descriptor(clean_up)]


class JailBackend(Backend):
    level = Level.JAIL

    def __init__(self, home: Home, environ: Mapping[str, str], owner: Owner) -> None:
        self._home = home
        self._environ = environ
        self._launcher = Launcher(home, owner)
        self._tried: dict[str, _Tool | HelseError] = {}
        self._can_overlay: dict[tuple[object, ...], bool] = {}

    async def probe(self, policy: Policy, *, refresh: bool = False) -> Probe:
        if refresh:
            self._tried.clear()
        tool = await self._choose(policy)
        gaps = {}
        if not seccomp_program(_MACHINE):
            gaps["seccomp"] = f"Helse has no system-call filter for this processor ({_MACHINE})."
        if self._launcher.root_limit.is_missing:
            gaps["processes"] = "As root without cgroups, a run can briefly exceed its process limit."
        exposed = "The code shares this machine's network: your loopback, your LAN and your desktop's abstract sockets."
        summary = f"{_TOOL_NAMES[tool.name]} ({tool.program})"
        return Probe(self.level, summary, not_enforced=gaps, cautions=(exposed,) if policy.network else ())

    async def open(self, spec: BoxSpec, emit: Emit) -> Box:
        tool = await self._choose(spec.policy)
        toolchain = await uncancellable(asyncio.to_thread(self._find_tools, tool, spec))
        say_if_read_only(toolchain.others, emit)
        paths = real_paths(spec)
        say_if_moved(paths, spec, emit)
        clean_up, tasks = contextlib.ExitStack(), most_tasks(spec.policy)
        with contextlib.ExitStack() as on_failure:
            on_failure.push(clean_up)
            scratch = self._make_scratch(toolchain, paths.home, clean_up)
            fds = _descriptors(tool, spec.policy, clean_up)
            jail = self._jail(spec, toolchain, scratch, [str(supervisor_python()), *PYTHON_ARGUMENTS])
            argv, ahead = _command(tool, jail, scratch, fds), None
            if HEAD_START.is_for(spec.run_id) and tool.name == "bwrap" and _may_start_ahead(spec, toolchain, jail):
                tries = tool.program if tool.has_all_options else ""
                recipe = {**described(argv, jail.layout, scratch), "tasks": tasks, "tries": tries}
                ahead = await uncancellable(asyncio.to_thread(take_jail, recipe))
            if ahead:
                clean_up.callback(ahead.close)
            else:
                argv = [*self._launcher.limit(tasks, clean_up), *argv]
            on_failure.pop_all()
        link = await (
            ChildLink.to(ahead.child, clean_up.close) if ahead else ChildLink.start(argv, {}, clean_up.close, fds)
        )
        traits = Traits(
            paths=paths,
            environment=toolchain.others.variables,
            made_folders=(WRITTEN,) if toolchain.others.downloads else (),
            attached={name: f"{ATTACHED}/{name}" for name in spec.attachments},
            seccomp=seccomp_program(_MACHINE) or b"",
            confinement=orders_for(spec.policy, own_user=True, has_hidden_limit=self._launcher.root_limit.is_used),
            own_user=True,
            is_loaded=bool(ahead),
        )
        return await SupervisedBox.open(link, spec, traits)

    async def sweep(self) -> None:
        await uncancellable(asyncio.to_thread(self._launcher.sweep))

    async def _choose(self, policy: Policy) -> _Tool:
        if not _MACHINE:
            raise UnavailableError(*_NEEDS_LINUX)
        errors = []
        for name in [policy.jail_tool] if policy.jail_tool else _TOOL_NAMES:
            if program := shutil.which(name, path=self._environ.get("PATH")):
                if program not in self._tried:
                    self._tried[program] = await uncancellable(asyncio.to_thread(self._try, name, program))
                if isinstance(outcome := self._tried[program], _Tool):
                    return outcome
                errors.append(outcome)
        if errors:
            raise errors[0]
        if policy.jail_tool == "nsjail":
            raise UnavailableError("nsjail is not on PATH.", "Install it, or choose `jail` to use bubblewrap.")
        missing = "bubblewrap is not" if policy.jail_tool else "Neither bubblewrap nor nsjail is"
        raise UnavailableError(f"{missing} installed.", _INSTALL)

    def _try(self, name: str, program: str) -> _Tool | HelseError:
        """Only building a real jail shows whether the system allows one."""
        tool = _Tool(name, program, can_size=name == "bwrap", opens_low_ports=name == "bwrap")
        if has_just_worked(program):
            return tool
        while True:
            try:
                complaint = self._complaint(tool, Toolchain())
            except UnavailableError as error:
                return error
            if not complaint:
                return tool
            if tool.can_size and "--size" in complaint:
                tool = replace(tool, can_size=False)
            elif tool.opens_low_ports and FIRST_OPEN_PORT in complaint:
                tool = replace(tool, opens_low_ports=False)
            else:
                break
        is_forbidden = any(sign in complaint.lower() for sign in ("permi", "namespace", "no space left"))
        fix = _ALLOW_NAMESPACES if is_forbidden else "Reinstall it, or choose Docker."
        return UnavailableError(f"{_TOOL_NAMES[name]} cannot make a jail here ({complaint}).", fix)

    def _complaint(self, tool: _Tool, toolchain: Toolchain) -> str:
        """What the tool says against building such a jail, if anything."""
        with contextlib.ExitStack() as clean_up:
            scratch = self._make_scratch(toolchain, BOX_PATHS.home, clean_up)
            spec = BoxSpec("probe", Policy(), Folder(scratch / "empty"))
            fds = _descriptors(tool, spec.policy, clean_up)
            argv = _command(tool, self._jail(spec, toolchain, scratch, ["/bin/sh", "-c", ":"]), scratch, fds)
            try:
                trial = subprocess.run(
                    argv, env={}, stdin=subprocess.DEVNULL, capture_output=True, pass_fds=fds, timeout=20, check=False
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                problem = f"{tool.program} does not run: {getattr(error, 'strerror', 'it hangs')}."
                raise UnavailableError(problem, _INSTALL) from error
        said = " ".join(trial.stderr.decode(errors="replace").split())[:300]
        return (said or f"exit {trial.returncode}") if trial.returncode else ""

    def _find_tools(self, tool: _Tool, spec: BoxSpec) -> Toolchain:
        toolchain = find_toolchain(spec.project, spec.folder.dependencies, environ_with(spec.python, self._environ))
        toolchain.others = others = find_user_tools(spec, self._environ, self._home.folders)
        if others.downloads:  # An overlay depends on the tool's version, the kernel, and both file systems.
            key = tool, *others.downloads.values()
            if key not in self._can_overlay:
                trial = Toolchain(others=UserTools(downloads=others.downloads))
                self._can_overlay[key] = not self._complaint(tool, trial)
            others.can_overlay = self._can_overlay[key]
        return toolchain

    def _make_scratch(self, toolchain: Toolchain, home: str, clean_up: contextlib.ExitStack) -> Path:
        scratch = self._launcher.make_scratch(clean_up, "tmp", "home", "helse", "bin", "empty")
        network = {"hosts": OWN_NAMES, "resolv.conf": RESOLVER_SETTINGS}
        for name, text in {**account_files(BOX_USER, BOX_USER, home), **network, "blank": ""}.items():
            (scratch / name).write_bytes(os.fsencode(text))
        link_commands(toolchain, scratch / "bin")
        make_folders(toolchain.others, scratch)
        return scratch

    def _jail(self, spec: BoxSpec, toolchain: Toolchain, scratch: Path, argv: list[str]) -> Jail:
        user_home = Path(self._environ.get("HOME") or Path.home()).resolve()
        private = [user_home, *self._home.folders, *([spec.project] if spec.project else [])]
        project = real_paths(spec).project
        project = BOX_PATHS.project if ":" in project else project  # PATH cannot hold a colon.
        own_bin = [f"{project}/{toolchain.environment}/bin"] if toolchain.environment else []
        others = toolchain.others
        path = [*own_bin, COMMANDS, *toolchain.path, *others.path, *SYSTEM_PATH, *others.last_path]
        return Jail(
            layout=jail_layout(spec, toolchain, scratch, private),
            argv=argv,
            path=":".join(dict.fromkeys(map(str, path))),
            network=spec.policy.network,
            shared_memory_bytes=spec.policy.memory_mb << 20,
        )


def _may_start_ahead(spec: BoxSpec, toolchain: Toolchain, jail: Jail) -> bool:
    """Such a jail is built on the copy as the last run left it, with any links, so no mount may lie inside that."""
    inside = f"{real_paths(spec).project}/"
    has_inner_mounts = any(entry.target.startswith(inside) for entry in jail.layout)
    return spec.policy.can_start_ahead and not (has_inner_mounts or spec.shown or toolchain.others.downloads)


def _command(tool: _Tool, jail: Jail, scratch: Path, fds: Sequence[int]) -> list[str]:
    if tool.name == "bwrap":
        return [tool.program, *bwrap_arguments(jail, can_size=tool.can_size, zero_fd=fds[0] if fds else None)]
    (scratch / "nsjail.cfg").write_text(nsjail_config(jail, *_own_ids()))
    return [tool.program, "--config", str(scratch / "nsjail.cfg")]
