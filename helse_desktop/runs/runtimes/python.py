"""Running Python."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.auditing.distributions import distribution_of, package_key
from helse_desktop.base.text import printable
from helse_desktop.model.policy import Policy
from helse_desktop.runs.cells import order_of
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.plan import Plan, Script
from helse_desktop.runs.runtimes.base import Placement, Runtime, required_tool
from helse_desktop.runs.working_files import WorkingFiles

_MISSING_MODULE = re.compile(r"^ModuleNotFoundError: No module named '([\w.]+)'", re.MULTILINE)


class Python(Runtime):
    def file_of(self, script: Script) -> Placement:
        return Placement(f"{script.name}.cells", order_of(script)) if script.is_cell else super().file_of(script)

    def needs_project_folder(self, script: Script, copy: WorkingFiles) -> bool:
        return "__file__" in script.code and not script.is_cell

    async def interpreter(self, script: Script, placement: Placement, box_files: BoxFiles) -> tuple[str, ...]:
        if placement.in_project is None:
            box_files.set({"HELSE_IMPORT_ROOT": box_files.box.paths.project})
        return (required_tool(box_files.box, "python3"),)

    def declared_packages(
        self, script: Script, policy: Policy, project: Path | None, environ: Mapping[str, str]
    ) -> tuple[list[str], list[str]]:
        if "# /// script" not in script.code:
            return [], []
        from helse_desktop.boxes.packages.inline import read_inline_metadata

        declared, notices = read_inline_metadata(script.code), []
        if declared.requires_python:
            from helse_desktop.boxes.packages.interpreters import python_version

            version = python_version(policy, project, environ)
            if declared.rules_out(version):
                wanted = printable(declared.requires_python[:200])
                notices.append(f"The script asks for Python {wanted}, and {policy.level.label} has {version}.")
        return list(declared.dependencies), notices

    def missing_package(self, untrusted_stderr: str) -> str | None:
        module = missing_module(untrusted_stderr)
        return distribution_of(module) if module else None

    def is_own_module(self, plan: Plan, package: str) -> bool:
        from helse_desktop.auditing.own_code import without_own

        contents = plan.python.contents if plan.python else None
        if contents and package_key(package) in (*(own.name for own in contents.own), *contents.from_elsewhere):
            return True
        if not without_own([package], plan.project):
            return True
        if not re.fullmatch(r"[\w-]{1,100}", package):
            return False
        module = package.replace("-", "_")
        if plan.base and any(
            module in path.removesuffix(".py").split("/") for path in plan.base.changed if path.endswith(".py")
        ):
            return True
        is_its_package = package_key(distribution_of(module) or "") == package_key(package)
        return is_its_package and folder_of_module(plan, module) is not None


RUNTIME = Python()


def missing_module(untrusted_stderr: str) -> str:
    """The last one that Python did not find, or ""."""
    found: list[str] = _MISSING_MODULE.findall(untrusted_stderr)
    return found[-1] if found else ""


def folder_of_module(plan: Plan, module: str) -> Path | None:
    """The folder that holds it: the script's, or the project."""
    folders = (plan.script.path and plan.script.path.parent, plan.project)
    names = (f"{module}.py", f"{module}/__init__.py")
    return next((f for f in folders if f and any(os.path.isfile(f / name) for name in names)), None)
