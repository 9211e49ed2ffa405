"""What an audit reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from helse_desktop.languages import Language


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    DANGER = "danger"


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    line: int
    message: str  # what the code does, then what that comes to at the chosen level


@dataclass(frozen=True)
class Needs:
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Audit:
    language: Language
    findings: tuple[Finding, ...] = ()
    needs: Needs = field(default_factory=Needs)
    refusal: str = ""  # why the policy forbids this code, if it does
