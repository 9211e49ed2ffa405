"""The audit of one script: walk it, then word what was found for the policy."""

from __future__ import annotations

import contextlib
import gc
import os
import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from helse_desktop.auditing.detection import detect_language
from helse_desktop.auditing.libraries import report_clients
from helse_desktop.auditing.own_code import without_own
from helse_desktop.auditing.project_view import Changed, ProjectView
from helse_desktop.auditing.real_places import RealPlaces
from helse_desktop.auditing.recipes import reader_of
from helse_desktop.auditing.report import TOO_DEEP, Report
from helse_desktop.auditing.rules import WORDINGS
from helse_desktop.auditing.source import with_line_ends
from helse_desktop.auditing.values import HOLE, literal
from helse_desktop.auditing.wording import action_of, listing, outcome_of
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.model.findings import Audit, Finding, Needs
from helse_desktop.model.languages import NPM_PREFIX, SHELL, Installer, Language
from helse_desktop.model.policy import Mount, Policy

MAX_LENGTH = 2_000_000


def audit_code(
    code: str,
    language: Language,
    policy: Policy,
    *,
    project: Path | None = None,
    path: Path | None = None,
    real: RealPlaces | None = None,
    changed: Mapping[str, Changed] | None = None,
    earlier_cells: str | None = None,
    written: Iterable[str] = (),
) -> Audit:
    """`path` is the script's file, which decides where its own imports are looked for.

    `changed` is what an earlier step has made of the project's files. With `earlier_cells`, the code is cells too,
    and runs in the interpreter that has run those. The scripts among the files that are `written` for it are read
    too, whether or not it brings them in.
    """
    code = with_line_ends(code, language).removeprefix("\ufeff")
    project = Path(os.path.realpath(project)) if project and policy.mount is not Mount.NONE else None
    view = ProjectView(project, changed or {}) if project or changed else None
    report = Report(view, _place_in_project(path, project) or posixpath.join(policy.cwd or "", "<script>"))
    report.start = report.folder = policy.cwd or "."
    report.variables = {name: literal(value) for name, value in policy.set_variables.items()}
    report.real = real or report.real
    report.in_workspace = bool(policy.workspace)
    scripts = {file: known for file in written if view and (known := _language_of(view, file))}
    report.started.update(scripts)
    refusal = ""
    if len(code) > policy.max_code_length:
        refusal = f"The code has {len(code):,} characters, and the limit is {policy.max_code_length:,}."
    if len(code) > (limit := min(MAX_LENGTH, policy.max_code_length)):
        report.add("not-analysed", f"it is longer than {limit:,} characters")
    else:
        _walk(report, code, language, earlier_cells, scripts)
    if language.traits.guards_imports and policy.allowed_imports:
        refusal = refusal or _refuse_imports(report, policy.allowed_imports)
    if language.traits.installer is Installer.NPM and "packages" in report.needs:
        report.needs["packages"] = {name.removeprefix(NPM_PREFIX): None for name in report.needs["packages"]}
    needs = Needs(**{kind: tuple(names) for kind, names in report.needs.items()})
    if language.traits.installer is Installer.PIP:
        needs = replace(needs, packages=without_own(needs.packages, project))
    return Audit(
        language,
        _findings(report, policy) if policy.validation else (),
        needs,
        refusal,
        analysed=not any(rule in ("not-analysed", "syntax-error") for *_, rule in report.found),
        allowed_hosts=policy.allowed_hosts,
        validated=policy.validation,
        modules=tuple(sorted(report.digests.items())),
        wants=tuple(report.wants),
    )


def _language_of(view: ProjectView, file: str) -> Language | None:
    """By its extension, or without one by its first line. A Makefile and a package.json hold commands for the shell."""
    if reader_of(file):
        return SHELL if view.is_file(file) else None
    if extension := posixpath.splitext(file)[1].lower():
        return next((each for each in Language if extension in each.extensions), None) if view.is_file(file) else None
    with contextlib.suppress(InputError):
        text = view.read_module(file)[0].text
        return detect_language(text).language if text.startswith("#!") else None
    return None


def _place_in_project(path: Path | None, project: Path | None) -> str:
    if path and not path.is_absolute() and project is None:
        return path.as_posix()
    if path and project and (real := Path(os.path.realpath(path.parent), path.name)).is_relative_to(project):
        return real.relative_to(project).as_posix()
    return ""


def _walk(
    report: Report, code: str, language: Language, earlier_cells: str | None, scripts: Mapping[str, Language]
) -> None:
    # A long script's tree is all live, and the collector's passes over it would double the time and stall the window.
    pauses_collector = len(code) > 50_000 and gc.isenabled()
    try:
        if pauses_collector:
            gc.disable()
        if earlier_cells is None:
            report.follow(code, language)
        else:
            from helse_desktop.auditing.python.walker import follow_cells

            follow_cells(report, code, earlier_cells)
        for file, known in scripts.items():
            report.line, report.folder = 1, report.start
            report.follow_module(file, known)
        report.follow_uncalled()
        report_clients(report)
    except TimeoutError:
        report.add("not-analysed", "it took too long, and the audit gave up")
    except RecursionError:
        report.add("not-analysed", TOO_DEEP)
    except Exception as error:  # The audit is advice: a fault of its own is a warning, and no reason to end the run.
        report.add("not-analysed", f"the audit met a fault of its own ({type(error).__name__})")
    finally:
        report.release()
        if pauses_collector:
            gc.enable()


def _findings(report: Report, policy: Policy) -> tuple[Finding, ...]:
    findings = []
    for (line, source, rule_id), found in report.found.items():
        rule, subjects = WORDINGS[rule_id], sorted(found, key=lambda subject: subject == HOLE)
        action, outcome = action_of(rule, subjects), outcome_of(rule, subjects, policy)
        if source := printable(source):
            action = f"In {source}: {action[0].lower()}{action[1:]}"
        findings.append(Finding(rule.id, rule.severity, line, f"{action} {outcome}".strip(), action, outcome, source))
    return tuple(sorted(findings, key=lambda finding: (finding.line, -finding.severity.rank)))


def _refuse_imports(report: Report, allowed: tuple[str, ...]) -> str:
    prefixes = tuple(f"{name.strip().lower()}." for name in (*allowed, "__future__", "__main__"))

    def is_allowed(module: str) -> bool:
        return f"{module.lower()}.".startswith(prefixes)

    refused = [
        f"{module} ({source or f'line {line}'})"
        for (module, members), (line, source) in sorted(report.imports.items(), key=lambda entry: entry[1])
        if not is_allowed(module) and not (members and all(is_allowed(f"{module}.{name}") for name in members))
    ]
    if not refused:
        return ""
    shown = refused if len(refused) <= 10 else [*refused[:10], f"{len(refused) - 10:,} more"]
    return printable(f"The code imports {listing(shown)}, but the allowed imports are only {listing(allowed)}.")
