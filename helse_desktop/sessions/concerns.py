"""What a person is asked about before a command that they typed."""

from __future__ import annotations

from collections.abc import Container

from helse_desktop.auditing.findings import Severity
from helse_desktop.runner.plan import Plan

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


def concerns_of(plan: Plan, approved_access: Container[str]) -> list[str]:
    """Access is approved once, until it changes. A finding is about one command."""
    policy = plan.policy
    is_closed = policy.level.traits.isolates and not (policy.network or policy.env_secrets)
    findings = [
        f"{finding.severity.label}: {finding.message}"
        for finding in plan.audit.findings
        if finding.severity is Severity.DANGER
        or (finding.severity is Severity.WARNING and not (is_closed and finding.rule in _EVERYDAY))
    ]
    return [*(f"{each.rstrip('.')}." for each in plan.access if each not in approved_access), *findings]
