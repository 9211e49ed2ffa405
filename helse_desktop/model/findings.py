"""What an audit reports."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from helse_desktop.base.text import count
from helse_desktop.model.languages import Language


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    DANGER = "danger"

    @property
    def label(self) -> str:
        return self.value.capitalize()

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    line: int  # always a line of the script: for a project module's finding, the line that imports it
    message: str  # `action`, then `outcome`
    action: str = ""  # what the code does
    outcome: str = ""  # what that comes to under the policy
    source: str = ""  # "helpers.py:12", when the code is in a project module


@dataclass(frozen=True)
class Needs:
    """In a path or a host, `*` stands for a part that is decided at run time."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()  # deleting is writing too
    hosts: tuple[str, ...] = ()  # HOST, or HOST:PORT when the port is neither 80 nor 443
    packages: tuple[str, ...] = ()  # as the installer knows them
    secrets: tuple[str, ...] = ()  # environment variables that look like keys
    programs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Want:
    """A path that the code reads or lists, as in `Needs`, or a variable that it reads."""

    name: str
    line: int = 0  # 0 when only a failure has told of it
    is_variable: bool = False


@dataclass(frozen=True)
class Audit:
    language: Language
    findings: tuple[Finding, ...] = ()
    needs: Needs = field(default_factory=Needs)
    refusal: str = ""  # why the policy forbids this code, if it does
    analysed: bool = True  # False when some of the code could not be read
    allowed_hosts: tuple[str, ...] = ()  # those that it was worded for, with remembered ones and the secrets' own
    validated: bool = True  # False when the policy turns the findings off
    modules: tuple[tuple[str, str], ...] = ()  # the project's files that it read too, each with a digest
    wants: tuple[Want, ...] = ()

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)

    @property
    def has_danger(self) -> bool:
        return any(finding.severity is Severity.DANGER for finding in self.findings)

    @property
    def needs_attention(self) -> bool:
        """Whether there is a warning or a danger for a person to weigh."""
        return any(finding.severity is not Severity.INFO for finding in self.findings)

    @property
    def summary(self) -> str:
        if not self.validated:
            return "Audit warnings are turned off"
        counts = ", ".join(
            count(number, severity, "info" if severity is Severity.INFO else "")
            for severity in reversed(Severity)
            if (number := self.count(severity))
        )
        if not self.analysed:
            return f"Not fully analysed: {counts}" if counts else "Not analysed"
        return counts or "No findings"

    def to_json(self) -> dict[str, Any]:
        """The public form, as `helse audit --json` prints it."""
        return {
            "language": self.language,
            "findings": [asdict(finding) for finding in self.findings],
            "needs": {kind: list(values) for kind, values in asdict(self.needs).items()},
            "refusal": self.refusal or None,
            "analysed": self.analysed,
        }
