"""Docker: a fresh container for each run, with no root, no capabilities, a read-only root and no network device."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from helse_desktop.base.errors import HelseError, UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.base.text import some_paths
from helse_desktop.base.threads import briefly, uncancellable
from helse_desktop.boxes.base import Backend, Box, BoxSpec, Folder, Probe, on_failure
from helse_desktop.boxes.confinement import orders_for
from helse_desktop.boxes.docker.borrowed_tools import BorrowedTools
from helse_desktop.boxes.docker.box import ContainerBox
from helse_desktop.boxes.docker.container import (
    TRANSFER_VOLUME,
    UNPRIVILEGED,
    Access,
    choose_access,
    container_config,
    container_mounts,
    linked_dependencies,
    own_ids,
)
from helse_desktop.boxes.docker.findings import Findings
from helse_desktop.boxes.docker.link import ContainerLink, end_container
from helse_desktop.boxes.docker.mount_paths import Mounts, check_unicode, with_plain_paths
from helse_desktop.boxes.engine import labels
from helse_desktop.boxes.engine.discovery import Engine, Engines, user_of
from helse_desktop.boxes.engine.errors import engine_errors
from helse_desktop.boxes.engine.head_start import take_container
from helse_desktop.boxes.places import check_shown, named_by, say_if_moved
from helse_desktop.boxes.python.in_box import python_links, replaced_folder, set_up_python
from helse_desktop.boxes.scratch import ScratchFolders, account_files
from helse_desktop.boxes.seccomp import seccomp_program
from helse_desktop.boxes.sent_files import CAN_WRITE_WHAT_IS_READ
from helse_desktop.boxes.supervised import SupervisedBox, Traits, say_what_stays
from helse_desktop.boxes.tunnels import OWN_NAMES, RESOLVER_SETTINGS
from helse_desktop.files.tree import remove_tree
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.policy import Level, Mount, Policy

_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}
_CANNOT_BIND = ("bind source path", "mounts denied", "statfs ")
_COPY_IS_WRITABLE = "The code can make its copy writable. What it writes there is dropped."


class _CannotBindError(HelseError):
    """The engine seemed to share our disk, and does not: it runs in a virtual machine, or as someone else."""


class _StaysRootError(HelseError):
    """A rootless engine's container may not make a user namespace."""


class DockerBackend(Backend):
    level = Level.DOCKER

    def __init__(self, home: Home, environ: Mapping[str, str], owner: Owner, engines: Callable[[], Engines]) -> None:
        self._home = home
        self._environ = environ
        self._owner = owner
        self._engines = engines
        self._scratch = ScratchFolders(home.cache / "boxes", "docker-", owner)
        self._binds_fail = self._stays_root = False

    async def probe(self, policy: Policy, *, refresh: bool = False) -> Probe:
        engine = await self._connect(check=True)
        _check(engine, policy)
        if refresh and await asyncio.to_thread(engine.find_image, policy.image) is not None:
            await self._try_a_container(policy)
        gaps = Findings(self._home.cache, engine, policy).read()
        if policy.mount is Mount.READ_ONLY and (self._stays_root or not self._can_bind(engine)):
            gaps["read_only"] = _COPY_IS_WRITABLE
        if policy.mount is Mount.READ_WRITE and own_ids() == UNPRIVILEGED:
            gaps["non_root"] = "To write your project, the code runs as its owner, who may be the container's root."
        if policy.mount is Mount.READ_WRITE and engine.has_selinux:
            gaps["selinux"] = "To write your project live, the container runs without SELinux's confinement."
        exposed = "The code can also reach your LAN, and services of this machine that listen beyond its loopback."
        summary = f"{'Podman' if engine.is_podman else 'Docker'} {engine.version} at {engine.url}"
        summary += ", with files transferred because of SELinux" if engine.has_selinux and engine.is_local else ""
        return Probe(self.level, summary, not_enforced=gaps, cautions=(exposed,) if policy.network else ())

    async def folder_owner(self, policy: Policy) -> tuple[int, int] | None:
        return UNPRIVILEGED if sys.platform != "win32" and os.geteuid() == 0 else None

    async def is_remote(self) -> bool:
        return not (await self._connect()).is_local

    async def open(self, spec: BoxSpec, emit: Emit) -> Box:
        engine = await self._connect()
        image = await asyncio.to_thread(engine.image, spec.image)
        check_shown(spec, _places_of(image))
        while True:
            access = self._access(engine, spec, image)
            try:
                if spec.toolchains and access.binds_project:
                    return await self._open_with_tools(engine, spec, access, image["Id"], emit)
                return await self._open(engine, spec, access, emit)
            except _StaysRootError:
                self._stays_root = True
            except _CannotBindError:
                if spec.policy.mount is Mount.READ_WRITE or not access.binds_others:
                    raise
                self._binds_fail = True

    async def sweep(self) -> None:
        await uncancellable(asyncio.to_thread(self._sweep))

    async def _connect(self, *, check: bool = False) -> Engine:
        """A run probes first, and only then is the engine asked whether it is still there."""
        return await briefly(lambda: self._engines().connect(check=check))

    def _can_bind(self, engine: Engine) -> bool:
        """SELinux keeps a container out of every folder that has not been relabelled for it."""
        return engine.is_local and not (engine.has_selinux or self._binds_fail)

    def _access(self, engine: Engine, spec: BoxSpec, image: dict[str, Any]) -> Access:
        can_bind, is_rootless = self._can_bind(engine), engine.is_rootless
        access = choose_access(
            spec, user_of(image), can_bind=can_bind, is_rootless=is_rootless, stays_root=self._stays_root
        )
        has_runc = not engine.is_podman and (spec.policy.runtime or engine.info.get("DefaultRuntime")) == "runc"
        access = replace(access, skips_networking=has_runc and access.binds_project and not spec.policy.network)
        return replace(access, in_use=_places_of(image), processor=_PROCESSORS.get(image.get("Architecture", ""), ""))

    async def _try_a_container(self, policy: Policy) -> None:
        """Every container tries its confinement as it starts, so this one has nothing else to do."""
        scratch = self._scratch.make("empty")
        try:
            (scratch / "empty").chmod(0o777)  # A container's user is not ours. The folder above keeps others out.
            spec = BoxSpec("probe", replace(policy, keep=False), Folder(scratch / "empty"), image=policy.image)
            await uncancellable((await self.open(spec, lambda _: None)).close())
        finally:
            remove_tree(scratch)

    async def _open_with_tools(self, engine: Engine, spec: BoxSpec, access: Access, image_id: str, emit: Emit) -> Box:
        from helse_desktop.boxes.docker.borrowing import Lender
        from helse_desktop.boxes.docker.root_downloads import readable_by

        async def open_box(closed: BoxSpec, tools: BorrowedTools) -> Box:
            return await self._open(engine, closed, replace(access, tools=tools), lambda _: None)

        lender = Lender(spec, access.paths(spec).home, self._environ, self._home)
        tools, held = await lender.tools_that_work(image_id, open_box), contextlib.ExitStack()
        async with on_failure(lambda: asyncio.to_thread(held.close)):
            if user := await self.folder_owner(spec.policy):
                tools = await readable_by(user, tools, lender.download_places, self._home, held, emit)
            return await self._open(engine, spec, replace(access, tools=tools), emit, held)

    async def _open(
        self, engine: Engine, spec: BoxSpec, access: Access, emit: Emit, held: contextlib.ExitStack | None = None
    ) -> Box:
        """`held` is closed once the container has gone."""
        names = {labels.HOME: self._home.id, labels.OWNER: self._owner.id, labels.RUN: spec.run_id}
        names |= {labels.KEEP: "1"} if spec.policy.keep else {}
        covers, mounts = self._make_covers(spec, access, engine)
        config = container_config(spec, access, names, mounts, engine)
        held = held or contextlib.ExitStack()
        held.callback(remove_tree, covers)
        link = ContainerLink(engine, config, held.close)
        try:
            take = partial(take_container, engine, config, covers)
            await link.start(access.own_volumes(spec), take if _may_start_ahead(engine, spec, access) else None)
        except HelseError as error:
            if any(sign in error.problem.lower() for sign in _CANNOT_BIND):
                raise _CannotBindError(
                    error.problem, "Run it on a copy of the project, which Helse can transfer."
                ) from error
            raise
        box = await ContainerBox.open(link, spec, _traits(spec, access))
        async with on_failure(box.close):
            if access.starts_as_root and "non_root" in box.not_enforced and spec.policy.mount is not Mount.READ_WRITE:
                raise _StaysRootError("The container's supervisor could not stop being root.")
            Findings(self._home.cache, engine, spec.policy).note(box.not_enforced)
            await _furnish(box, spec, access, emit)
            await access.tools.set_up(box)
            await set_up_python(box, spec)
        say_if_moved(box.paths, spec, emit)
        if not engine.is_local:
            say_what_stays([path for path in spec.folder.dependencies if path != replaced_folder(spec)], spec, emit)
        if spec.policy.keep:
            link.keep = True
            emit(Notice(f"The container {link.id[:12]} will be kept."))
        return box

    def _make_covers(self, spec: BoxSpec, access: Access, engine: Engine) -> tuple[Path, Mounts]:
        is_podman = engine.is_podman
        folders = {"empty": 0o755, "targets": 0o755, **({"tmp": 0o1777} if is_podman else {})}
        covers = self._scratch.make(*folders)
        for name, mode in folders.items():
            (covers / name).chmod(mode)
        uid, _, gid = access.user.partition(":")
        files = account_files(int(uid), int(gid), access.paths(spec).home) if access.binds_project else {}
        files |= {"resolv.conf": RESOLVER_SETTINGS} if is_podman or access.skips_networking else {}
        files |= {"hosts": OWN_NAMES} if access.skips_networking else {}
        files |= {"closed": ""} if access.starts_as_root else {}
        for name, text in {**files, "blank": ""}.items():
            (covers / name).write_bytes(text.encode())
            (covers / name).chmod(0 if name == "closed" else 0o644)
        try:
            wanted = container_mounts(spec, access, covers, is_podman=is_podman)
            if engine.is_gvisor(spec.policy.runtime):
                check_unicode(wanted)
            mounts, links = with_plain_paths(wanted, covers, is_podman=is_podman)
            for link, target in links.items():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)
            if is_podman and access.binds_project:
                _make_way(covers / "tmp", [access.paths(spec).home, *(mount["Target"] for mount in wanted)])
        except BaseException:
            remove_tree(covers)
            raise
        return covers, mounts

    def _sweep(self) -> None:
        with contextlib.suppress(HelseError), engine_errors():
            engine = self._engines().connect()
            for container in engine.api.containers(all=True, filters={"label": f"{labels.HOME}={self._home.id}"}):
                names = container["Labels"]
                if not self._owner.is_alive(names.get(labels.OWNER, "")):
                    end_container(engine, container["Id"], keep=labels.KEEP in names)
        self._scratch.sweep()


def _check(engine: Engine, policy: Policy) -> None:
    if engine.info.get("OSType", "linux") != "linux":
        raise UnavailableError("Docker is set to run Windows containers.", "Switch it to Linux containers.")
    if policy.runtime and policy.runtime not in engine.runtimes:
        raise UnavailableError(
            f"This engine has no runtime named {policy.runtime}.", f"It has: {', '.join(sorted(engine.runtimes))}."
        )
    if policy.runtime and engine.is_podman and policy.runtime != engine.info.get("DefaultRuntime"):
        raise UnavailableError(  # It accepts the field, and passes over it.
            f"Podman would run this with its usual runtime, and not with {policy.runtime}.",
            f'Set runtime = "{policy.runtime}" under [engine] in containers.conf, and restart its service.',
        )
    if policy.mount is Mount.READ_WRITE and not engine.is_local:
        raise UnavailableError(
            f"The engine at {engine.url} is remote, so it cannot write your project live.",
            "Run it on a copy of the project.",
        )


def _make_way(tmp: Path, targets: Iterable[str]) -> None:
    """The folders above mounts in /tmp. The engine would make them root's, and we could not remove them."""
    above = {folder for target in targets for folder in PurePosixPath(target).parents}
    for folder in sorted(folder for folder in above if str(folder).startswith("/tmp/")):
        (made := tmp / folder.relative_to("/tmp")).mkdir()
        made.chmod(0o755)


def _may_start_ahead(engine: Engine, spec: BoxSpec, access: Access) -> bool:
    """Bringing the copy up to date must be unable to take away a mount, so none may lie inside it."""
    is_local_docker = engine.dialer.endpoint.scheme == "unix" and not engine.is_podman
    has_inner_mounts = replaced_folder(spec) or any(spec.folder.dependency_mounts(spec.project))
    is_plain = access.binds_project and not (has_inner_mounts or spec.toolchains or spec.policy.keep)
    return is_local_docker and is_plain and spec.policy.has_default_image and spec.policy.can_start_ahead


def _places_of(image: dict[str, Any]) -> tuple[str, ...]:
    variables = (image.get("Config") or {}).get("Env") or ()
    user = user_of(image).partition(":")[0]
    home = [f"/home/{user}"] if user not in ("", "root") else []  # It may hold what `pip install --user` put there.
    return (*named_by(dict(variable.partition("=")[::2] for variable in variables)), *home)


def _traits(spec: BoxSpec, access: Access) -> Traits:
    environment = {}
    if zone := _time_zone():
        environment["TZ"] = zone
    traits = Traits(
        paths=access.paths(spec),
        environment=environment,
        attached={name: f"{access.attached}/{name}" for name in spec.attachments},
        seccomp=seccomp_program(access.processor, allows_debuggers=True) or b"",
        confinement=orders_for(spec.policy, has_filter=True, ids=own_ids() if access.starts_as_root else None),
        own_cgroup=True,
        made_folders=() if access.binds_project else (TRANSFER_VOLUME, *access.own_volumes(spec)),
    )
    if access.binds_project:
        return traits
    gaps = {"read": CAN_WRITE_WHAT_IS_READ} if spec.shown else {}
    gaps |= {"read_only": _COPY_IS_WRITABLE} if spec.policy.mount is Mount.READ_ONLY else {}
    return replace(traits, transfers=True, image_user=access.user.partition(":")[0], not_enforced=gaps)


def _time_zone() -> str:
    _, found, zone = os.path.realpath("/etc/localtime").partition("/zoneinfo/")
    return zone if found and not zone.endswith("UTC") else ""


async def _furnish(box: SupervisedBox, spec: BoxSpec, access: Access, emit: Emit) -> None:
    """Send whatever could not be mounted."""
    read_only = spec.policy.mount is Mount.READ_ONLY
    if not access.binds_project:
        links = linked_dependencies(spec, access)
        if too_large := [path for path in links if path in spec.folder.copies and path != replaced_folder(spec)]:
            reason = "this container gets its files by transfer, and that is too much to send for each run"
            emit(Notice(f"{some_paths(too_large)} is read-only in the sandbox, because {reason}."))
        await box.send_project(emit, links | python_links(spec, box.paths))
    elif not read_only and not box.can_write_project:
        raise _CannotBindError("The container cannot write to the project's folder.", "Check who owns it.")
    if not access.binds_others:
        await box.send_attachments(emit)
