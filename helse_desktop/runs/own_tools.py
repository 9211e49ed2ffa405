"""The person's tools in a run whose box has an image: which it asks for, and what to say when they fall short."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import replace

from helse_desktop.model.languages import NPM_PREFIX, Installer
from helse_desktop.model.results import Lack, Remedy
from helse_desktop.runs.plan import Plan

_DOWNLOADS = re.compile(r"/(\.cargo/(?:registry|git)|go/pkg/mod|\.m2/(?:repository|wrapper)|\.cache/node/corepack)/")
_LIBRARY = re.compile(r"(lib[\w.+-]{1,60}): cannot open shared object file")


def with_own_tools(plan: Plan, environ: Mapping[str, str]) -> Plan:
    """Whoever chooses an image chooses its tools. A box that is kept may be given any command later."""
    programs, is_javascript = plan.audit.needs.programs, plan.script.language.traits.installer is Installer.NPM
    may_start_one = programs or is_javascript or plan.request.keeps_box
    if not (may_start_one and plan.policy.has_default_image and sys.platform == "linux") or plan.workspace:
        return plan
    from helse_desktop.boxes.user_tools.wanted import wanted_tools

    names = wanted_tools(programs, plan.staged_project, environ)
    # What --with installs is built for the image's Node.
    has_npm_packages = any(is_javascript or package.startswith(NPM_PREFIX) for package in plan.policy.packages)
    return replace(plan, toolchains=tuple(name for name in names if name != "node" or not has_npm_packages))


def lacks_of_own_tools(plan: Plan, *untrusted_outputs: str) -> tuple[Lack, ...]:
    from helse_desktop.runs.missing_commands import level_with_own_tools

    said, level = "\n".join(output[-8000:] for output in untrusted_outputs), level_with_own_tools()
    if not plan.toolchains or level is None:
        return ()
    if "read-only file system" in said.lower() and (found := _DOWNLOADS.search(said)):
        text = f"Your ~/{found[1]} is read-only in a container, so a build cannot add a dependency there."
    elif found := _LIBRARY.search(said):
        text = f"Your tools run here with the image's libraries, and the image has no {found[1]}."
    else:
        return ()
    remedy = Remedy(f"Run in {level.label}", {"level": level.value})
    return (Lack((found[1],), text, f"To run it in {level.label}, use --level {level.value}.", (remedy,), frozenset()),)
