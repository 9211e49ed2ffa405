"""What a person has agreed to, and so whether they must be asked before a plan runs. Every face goes by this."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum, auto

from helse_desktop.base.errors import RefusedError
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.package_facts import details_of, warnings_of
from helse_desktop.model.policy import Mode
from helse_desktop.runs.plan import Plan

CHANGED = "The code, a module that it imports or its access has changed since it was shown."
# What a command line is for. In a closed box, asking about these would only teach people to approve without reading.
_EVERYDAY = {
    "start-process",
    "dynamic-command",
    "listen",
    "kill-process",
    "move-file",
    "overwrite-file",
    "read-outside",
    "write-outside",
    "read-environment",
    "syntax-error",
}


class Unasked(Enum):
    """Which plans may start with no question."""

    NONE = auto()
    BY_SETTINGS = auto()  # none, or in auto mode those with nothing to weigh
    ON_SCREEN = auto()  # those with nothing to weigh: the person pressed Run beside the code and its audit
    TYPED = auto()  # those too whose only warnings are everyday ones: the person typed the command
    COMMAND = auto()  # all but a danger or widened access: the person typed the command, for a box of its own
    ALL = auto()  # the person approved ahead, as with --yes


@dataclass(frozen=True)
class Approval:
    unasked: Unasked = Unasked.BY_SETTINGS
    shown: str = ""  # the digest of the plan that the person has just agreed to; no other may then start
    earlier: frozenset[str] = frozenset()  # the digests of plans that they agreed to before
    access: frozenset[str] = frozenset()  # the lines of `Plan.access` that they agreed to for typed commands
    packages: tuple[str, ...] | None = None  # the only ones that go unasked, when someone else can name more
    denial: str = ""  # why the answer is no

    def of(self, plan: Plan) -> Approval:
        """The person was shown `plan`, and said yes."""
        return replace(self, shown=plan.digest)

    def denied(self, reason: str) -> Approval:
        """The person said no, or could not be asked. Starting with this puts the refusal into history."""
        return replace(self, denial=reason)

    def covers(self, plan: Plan) -> bool:
        if self.shown:
            return self.shown == plan.digest
        if plan.digest in self.earlier:
            return True
        if self.unasked is Unasked.NONE or self.other_packages(plan):
            return False
        if self.unasked is Unasked.BY_SETTINGS and plan.settings.mode is Mode.STANDARD:
            return False
        return self.unasked is Unasked.ALL or not self.concerns(plan)

    def concerns(self, plan: Plan) -> list[str]:
        """What there is to weigh, in sentences."""
        is_relaxed = self.unasked is Unasked.TYPED and plan.policy.is_closed
        findings = [finding for finding in plan.audit.findings if _is_a_concern(finding, is_relaxed=is_relaxed)]
        if self.unasked is Unasked.COMMAND:
            findings = [finding for finding in findings if finding.severity is Severity.DANGER]
        return [
            *(f"{line.rstrip('.')}." for line in plan.access if line not in self.access),
            *(f"{finding.severity.label}: {finding.message}" for finding in findings),
            *warnings_of(plan.packages),
            *details_of(plan.packages),
        ]

    def other_packages(self, plan: Plan) -> list[str]:
        return [] if self.packages is None else [name for name in plan.policy.packages if name not in self.packages]


APPROVED_AHEAD = Approval(Unasked.ALL)


class ApprovalNeededError(RefusedError):
    """Nothing has started. Show `plan` to the person, and try again with their answer."""

    def __init__(self, plan: Plan, *, has_changed: bool) -> None:
        if has_changed:
            super().__init__(CHANGED, "Read it again.")
        else:
            super().__init__("This run needs your approval.")
        self.plan = plan
        self.has_changed = has_changed


def _is_a_concern(finding: Finding, *, is_relaxed: bool) -> bool:
    if finding.severity is Severity.WARNING:
        return not (is_relaxed and finding.rule in _EVERYDAY)
    return finding.severity is Severity.DANGER
