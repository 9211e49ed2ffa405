"""Says when an image gives a Node project another major version of Node than this machine would."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.boxes.base import Box
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.results import Origin, Remedy
from helse_desktop.runs.plan import Plan, Script

_HEADER = "include/node/node_version.h"  # Reading it is far quicker than starting Node.
_MAJOR = re.compile(r"#define NODE_MAJOR_VERSION (\d{1,3})\b")
_STARTS_NODE = re.compile(r"\b(node|npm|npx|pnpm|yarn|node_modules)\b")


def starts_node(script: Script) -> bool:
    return "node" in script.language.traits.tools or _STARTS_NODE.search(script.code) is not None


async def compare_node(plan: Plan, box: Box, environ: Mapping[str, str], emit: Emit) -> tuple[Remedy, ...]:
    """An agent is not told what this machine has, and a kept box would say it for every command."""
    request, script = plan.request, plan.script
    if not plan.policy.level.traits.has_image or request.origin is Origin.AGENT or request.keeps_box:
        return ()
    is_node_project = starts_node(script) and plan.project and os.path.isfile(plan.project / "package.json")
    if not (is_node_project and "node" in box.tools):
        return ()
    own = _own_version(environ)
    if not own:
        return ()
    header = posixpath.join(posixpath.dirname(posixpath.dirname(box.tools["node"])), _HEADER)
    in_box = _MAJOR.search((await box.survey(header)).untrusted_note)
    if not in_box or in_box[1] == own:
        return ()
    from helse_desktop.runs.missing_commands import level_with_own_tools

    level = level_with_own_tools()
    advice = (
        f"--level {level.value} uses yours." if level else "The project's sandbox.Dockerfile can install your version."
    )
    emit(Notice(f"This image has Node {in_box[1]} and you have Node {own}, so results can differ. {advice}"))
    return (Remedy(f"Run in {level.label}", {"level": level.value}),) if level else ()


def _own_version(environ: Mapping[str, str]) -> str:
    node = shutil.which("node", path=environ.get("PATH", ""))
    try:
        found = node and _MAJOR.search((Path(node).resolve().parent.parent / _HEADER).read_text(errors="replace"))
    except OSError:
        return ""
    return found[1] if found else ""
