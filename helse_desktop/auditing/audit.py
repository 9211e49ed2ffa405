"""The audit of one script."""

from __future__ import annotations

from pathlib import Path

from helse_desktop.auditing.findings import Audit, Finding, Severity
from helse_desktop.auditing.python.parsing import parse
from helse_desktop.languages import Language
from helse_desktop.policy import Policy


def audit_code(
    code: str, language: Language, policy: Policy, *, project: Path | None = None, path: Path | None = None
) -> Audit:
    if language is Language.PYTHON:
        parsed = parse(code)
        error = (parsed.line, parsed.error) if parsed.error else None
    else:
        from helse_desktop.auditing.trees import Tree

        error = Tree(code, language).first_error()
    if error and policy.validation:
        finding = Finding("syntax-error", Severity.WARNING, error[0], f"Has a syntax error: {error[1]}.")
        return Audit(language, (finding,), analysed=False)
    return Audit(language, validated=policy.validation)
