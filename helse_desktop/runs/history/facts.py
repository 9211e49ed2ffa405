"""A run in words, the same way in `helse show`, a report and a comparison."""

from __future__ import annotations

import re

from helse_desktop.base.terminal.codes import without_escapes
from helse_desktop.base.text import format_duration
from helse_desktop.model.activity import sections_of, summary_of
from helse_desktop.model.changes import Change, ReviewState
from helse_desktop.model.option_kinds import format_value
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import RunResult

REVIEW_WORDS = {
    ReviewState.NONE: "",
    ReviewState.PENDING: "not applied",
    ReviewState.PARTLY_APPLIED: "partly applied",
    ReviewState.APPLIED: "applied",
    ReviewState.DISCARDED: "discarded",
    ReviewState.SAVED: "saved in the workspace",
    ReviewState.OUTPUTS: "kept with the run",
    ReviewState.CARRIED: "carried on",
}
# The options that share a line of `facts_of`. Each of the others gets a line of its own.
_SUMMED_UP = {"level", "image", "mount", "network", "allow_host", "secret", "env_secret"}
_SUMMED_UP |= {"timeout", "memory", "processes", "disk", "max_output"}


def facts_of(result: RunResult) -> dict[str, str]:
    """Every run has the same labels. One that does not apply has an empty value."""
    policy = result.policy
    traits = policy.level.traits
    variant = policy.image if traits.has_local_image else policy.jail_tool if traits.variants else None
    total_ms = result.timings_ms.get("total", 0)
    return {
        "Status": result.status.label,
        "Origin": result.origin.label + (f" ({result.agent})" if result.agent else ""),
        "Exit code": "" if result.exit_code is None else str(result.exit_code),
        "Language": result.language.label if result.language else "",
        "Level": policy.level.label + (f" ({variant})" if variant else ""),
        "Project files": policy.mount.value,
        "After step": result.after or "",
        "Network": _network(policy),
        "Limits": f"{format_duration(policy.timeout_s)}, {policy.memory_mb:,} MB of memory, "
        f"{policy.processes:,} processes, {policy.disk_mb:,} MB of disk, {policy.max_output_mb:,} MB of output",
        "Not enforced": ", ".join(result.not_enforced),
        **_other_options(policy),
        "Secrets used": ", ".join((*policy.secrets, *policy.env_secrets)),
        "Arguments": " ".join(
            argument if re.fullmatch(r"\S+", argument) else repr(argument) for argument in result.args
        ),
        "Time": format_duration(total_ms / 1000) if total_ms else "",
        "Peak memory": f"{result.peak_memory_mb:,} MB" if result.peak_memory_mb else "",
    }


def describe_change(change: Change) -> str:
    path = f"{change.old_path} -> {change.path}" if change.old_path else change.path
    return f"{change.kind} {path}" + " (held back)" * change.held_back + " (ignored by git)" * change.ignored


def describe_findings(result: RunResult) -> list[str]:
    return [f"{finding.severity}, line {finding.line}: {finding.message}" for finding in result.findings]


def describe_connections(result: RunResult) -> list[str]:
    """One line for each host and verdict."""
    attempts = (f"{'allowed' if each.allowed else 'blocked'} {each.host}:{each.port}" for each in result.connections)
    return list(dict.fromkeys(attempts))


def describe_activity(result: RunResult) -> dict[str, list[str]]:
    """Sections by their titles. There are none for a run that never started, or is older than observing."""
    observed = result.observed
    if not observed.available:
        return {"Activity": [observed.reason]} if observed.reason and result.level.traits.isolates else {}
    sections = sections_of(observed, result.connections)
    lines = {title: [line.plain for line in section] for title, section in sections.items()}
    return {"Activity": [summary_of(observed)], **lines}


def describe_tool_calls(result: RunResult) -> list[str]:
    return [" ".join(f"{c.status} {c.tool} {c.summary} -> {c.detail}".split()) for c in result.tool_calls]


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def plain_output(untrusted_output: str) -> str:
    """Output as a terminal would have left it: no colour codes, and only the last state of a progress bar."""
    text = without_escapes(untrusted_output)
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def _other_options(policy: Policy) -> dict[str, str]:
    return {
        option.label: "" if value == option.default else format_value(value, ", ")
        for option, value in policy.rows()
        if option.name and option.name not in _SUMMED_UP
    }


def _network(policy: Policy) -> str:
    if not policy.level.traits.isolates:
        return "not restricted"
    if policy.network:
        return "direct"
    return f"only {', '.join(policy.allowed_hosts)}" if policy.allowed_hosts else "off"
