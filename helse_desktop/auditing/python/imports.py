"""What a Python import refers to: a module of the project, which is then audited too, or a library."""

from __future__ import annotations

from collections.abc import Sequence

from helse_desktop.auditing import places
from helse_desktop.auditing.distributions import distribution_of, is_standard
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.values import UNKNOWN, Scope, Value
from helse_desktop.model.languages import Language

# Python has loaded these before the script starts, so a project's file of the same name never stands in for one.
_PRELOADED = ("os", "sys", "time", "io", "abc", "codecs", "site", "stat", "builtins")


def import_module(report: Report, module: str, members: Sequence[str] = (), level: int = 0) -> Value:
    """Returns the innermost module of a dotted name."""
    folders = [places.parent(report.script), report.start, ".", "src"]
    if level:
        folders = [report.origin.file + "/.." * level]
    for folder in dict.fromkeys(folders):
        if found := _from_project(report, places.resolve(folder), module, members):
            return found
    if level:
        return UNKNOWN
    report.imports.setdefault((module, tuple(members)), report.position)
    for member in members if module.startswith(("google", "azure")) and members else [""]:
        if package := distribution_of(f"{module}.{member}".rstrip(".")):
            report.need("packages", package)
    return Value(name=module)


def _from_project(report: Report, path: str, module: str, members: Sequence[str]) -> Value | None:
    parts = module.split(".") if module else []
    if parts and parts[0] in _PRELOADED:
        return None
    found = None if parts else _load(report, path)
    for part in parts:
        path = places.resolve(part, path)
        inner = _load(report, path, may_be_plain_folder=not is_standard(module))
        if inner is None:
            return found
        if found and found.members:
            found.members.names[part] = inner
        found = inner
    for member in members:
        inner = _load(report, places.resolve(member, path)) if member != "*" else None
        if inner and found and found.members:
            found.members.names.setdefault(member, inner)
    return found


def _load(report: Report, path: str, *, may_be_plain_folder: bool = True) -> Value | None:
    for file in (places.resolve("__init__.py", path), f"{path}.py"):
        if report.has(file):
            return report.follow_module(file, Language.PYTHON)
    if not (may_be_plain_folder and report.project and report.has(path, folder=True)):
        return None
    # A folder of data called `yaml` does not make `import yaml` the project's own.
    has_code = any(report.project.holds(path, pattern) for pattern in ("*.py", "*/*.py"))
    return report.modules.setdefault(path, Value(members=Scope(), name="module")) if has_code else None
