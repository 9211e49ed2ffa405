"""Offers to send node_modules to a box on another machine."""

from __future__ import annotations

from helse_desktop.boxes.base import Box
from helse_desktop.files.dependency_copies import is_sendable
from helse_desktop.model.results import Remedy
from helse_desktop.runs.node_version import starts_node
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.working_files import WorkingFiles


async def offer_to_send_modules(parts: Parts, plan: Plan, box: Box, files: WorkingFiles) -> tuple[Remedy, ...]:
    has_some = box.transfers and any(map(is_sendable, files.dependencies))
    if not has_some or plan.policy.send_modules or not starts_node(plan.script):
        return ()
    backend = await parts.levels.backend(plan.policy.level)
    return (Remedy("Send node_modules", {"send_modules": True}),) if await backend.is_remote() else ()
