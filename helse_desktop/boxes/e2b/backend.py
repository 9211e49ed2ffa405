"""E2B: a fresh micro-VM for each box, closed to the network in both directions."""

from __future__ import annotations

import asyncio
from dataclasses import astuple, replace
from pathlib import Path

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Backend, Box, BoxPaths, BoxSpec, Probe, on_failure
from helse_desktop.boxes.e2b.admission import Admission
from helse_desktop.boxes.e2b.cloud import Cloud
from helse_desktop.boxes.e2b.faults import quote
from helse_desktop.boxes.e2b.keys import NoKeyError
from helse_desktop.boxes.e2b.layout import folders_of, paths_of
from helse_desktop.boxes.e2b.lines import Machine
from helse_desktop.boxes.e2b.link import CloudLink
from helse_desktop.boxes.places import cannot_show, say_if_moved
from helse_desktop.boxes.python.in_box import python_links, set_up_python
from helse_desktop.boxes.seccomp import seccomp_program
from helse_desktop.boxes.sent_files import CAN_WRITE_WHAT_IS_READ
from helse_desktop.boxes.supervised import BOX_PATHS, SupervisedBox, Traits, say_what_stays
from helse_desktop.model.events import Emit, Notice, Progress
from helse_desktop.model.policy import DEFAULT_IMAGE, Level, Mount, Policy

STOCK_TEMPLATE = "code-interpreter-v1"
_SHORTEST_LIFE_S = 3600  # what the smallest plan allows a sandbox
_RESERVED_MB = 64  # for the supervisor, and for it to act before the kernel does
_UNCONFINED = (
    "This E2B template does not let Helse confine the code inside the sandbox ({}). The code can reach the template's "
    "own files and services, and so get round the memory, disk and process limits. E2B's firewall alone keeps the "
    "network closed."
)


class E2BBackend(Backend):
    level = Level.E2B

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._admission = Admission()

    async def probe(self, policy: Policy, *, refresh: bool = False) -> Probe:
        """Only `refresh` asks E2B, and then only whether the key is good."""
        project = Path(policy.key_project) if policy.key_project else None
        source = await asyncio.to_thread(self._cloud.keys.source, project)
        if not source:
            raise NoKeyError
        if policy.mount is Mount.READ_WRITE:
            raise UnavailableError(
                "A cloud sandbox cannot write your project live.", "Run it on a copy of the project."
            )
        if refresh:
            await (await self._cloud.account(project)).check()
        summary = f"E2B's cloud (key: {source})"
        return Probe(self.level, summary, not_enforced=_gaps(policy), cautions=_cautions(policy))

    async def open(self, spec: BoxSpec, emit: Emit) -> Box:
        policy, is_admitted = spec.policy, False
        template = STOCK_TEMPLATE if spec.image in ("", DEFAULT_IMAGE) else spec.image
        folders_of(spec)  # What cannot be shown is refused before anything is billed.
        emit(Progress("Starting a sandbox at E2B"))
        cloud_sandbox = await self._cloud.rent(policy.key_project, spec.run_id)

        async def give_back() -> None:
            try:
                if not await self._cloud.settle(cloud_sandbox):
                    emit(Notice("E2B did not confirm that the sandbox has ended. It expires within two minutes.", True))
            finally:
                if is_admitted:
                    self._admission.leave()

        link = CloudLink(cloud_sandbox, lambda: uncancellable(give_back()))
        async with on_failure(link.close):
            sandbox = await self._admission.admit(lambda: cloud_sandbox.create(template, network=policy.network), emit)
            is_admitted = True
            machine = await link.start(sandbox, spec)
            if machine.top and spec.shown:
                raise cannot_show(spec.shown[0].places[0])
        box = await SupervisedBox.open(link, _within(machine, spec, emit), _traits(spec, machine))
        async with on_failure(box.close):
            await self._furnish(box, spec, emit)
            await set_up_python(box, spec)
        return box

    async def sweep(self) -> None:
        await self._cloud.sweep()

    async def _furnish(self, box: SupervisedBox, spec: BoxSpec, emit: Emit) -> None:
        links = python_links(spec, box.paths)
        say_what_stays([path for path in spec.folder.dependencies if path not in links], spec, emit)
        say_if_moved(box.paths, spec, emit)
        await box.send_project(emit, links)
        if source := spec.folder.root if spec.in_home else spec.project:
            await asyncio.to_thread(self._cloud.uploads.note, source)
        await box.send_attachments(emit)


def _traits(spec: BoxSpec, machine: Machine) -> Traits:
    paths = BoxPaths(*(machine.top + path for path in astuple(BOX_PATHS)))
    return Traits(
        paths=paths.for_spec(spec) if machine.top else paths_of(spec),
        made_folders=() if machine.top else folders_of(spec),
        attached={name: f"{paths.support}/attached/{name}" for name in spec.attachments},
        seccomp=seccomp_program(machine.processor) or b"",
        own_user=not machine.unconfined,
        own_cgroup=True,  # It has none, but this also has the kernel kill the code before the supervisor.
        transfers=True,
        image_user="user",
        not_enforced={"confinement": _UNCONFINED.format(quote(machine.unconfined))} if machine.unconfined else {},
    )


def _within(machine: Machine, spec: BoxSpec, emit: Emit) -> BoxSpec:
    """A template fixes how much memory there is. Past that, the kernel would kill the code with no explanation."""
    room_mb = max(machine.memory_mb - _RESERVED_MB, _RESERVED_MB)
    if spec.policy.memory_mb <= room_mb:
        return spec
    emit(Notice(f"This E2B template has {room_mb:,} MB of memory free, so no more than that can be used."))
    return replace(spec, policy=replace(spec.policy, memory_mb=room_mb))


def _gaps(policy: Policy) -> dict[str, str]:
    gaps = {}
    if policy.mount is Mount.READ_ONLY:
        gaps["read_only"] = "The code can make its copy writable. What it writes there is dropped."
    if policy.read:
        gaps["read"] = CAN_WRITE_WHAT_IS_READ
    if policy.network:
        gaps["non_root"] = (
            "With a direct network, the code can reach the template's own services, such as a Jupyter server. "
            "Through them it may become root in the sandbox, where only the time and output limits hold."
        )
    return gaps


def _cautions(policy: Policy) -> tuple[str, ...]:
    cautions = []
    if policy.network:
        cautions.append("The direct network is E2B's: it reaches the internet, but not this machine or your LAN.")
    cautions += [f"The secret {name} goes to E2B, since the code can read it." for name in policy.env_secrets]
    cautions += [f"{path} is uploaded to E2B, without its left-out files." for path in policy.read]
    if policy.databases or policy.tools:
        cautions.append("What the code gets from your databases and tools goes to E2B. Their credentials do not.")
    if policy.packages:
        cautions.append("Packages are installed at E2B, which gets your pip or npm settings and any password in them.")
    if policy.timeout_s > _SHORTEST_LIFE_S:
        cautions.append("E2B ends a sandbox after one hour on its Hobby plan, whatever the time limit.")
    if policy.keep:
        cautions.append("A sandbox is billed while it lives, so --keep does not keep it.")
    return tuple(cautions)
