"""Everything that is known about one run, live or from history."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from helse_desktop.base.errors import HelseError, RefusedError
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.changes import Change, ReviewState
from helse_desktop.model.commit import Commit
from helse_desktop.model.events import Connection, Status, ToolCall
from helse_desktop.model.findings import Finding
from helse_desktop.model.languages import Language
from helse_desktop.model.observed import Observed
from helse_desktop.model.policy import Level, Policy

TIMING_KEYS = ("package", "start", "execute", "collect", "report", "total")


class Origin(StrEnum):
    WINDOW = "window"
    COMMAND_LINE = "command_line"
    PYTHON = "python"
    WORKFLOW = "workflow"
    AGENT = "agent"

    @property
    def label(self) -> str:
        return self.value.replace("_", " ").capitalize()


@dataclass(frozen=True)
class Remedy:
    """A next step: run again with `options` changed. A list adds to the one in force, and `project` names another."""

    label: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Lack:
    """Something that the code reads and this machine has, but that the run does not get."""

    subjects: tuple[str, ...]  # a path, or the names of variables
    problem: str
    advice: str
    remedies: tuple[Remedy, ...]
    lines: frozenset[int]  # of the script, where it is read

    @property
    def notice(self) -> str:
        return f"{self.problem} {self.advice}".strip()


@dataclass(frozen=True)
class RunResult:
    id: str
    status: Status
    started_at: str  # ISO 8601, UTC
    message: str = ""
    exit_code: int | None = None  # only when the program itself exited
    project: str | None = None
    language: Language | None = None
    stdout: str = ""
    stderr: str = ""
    truncated: bool = False
    findings: tuple[Finding, ...] = ()
    changes: tuple[Change, ...] = ()
    commits: tuple[Commit, ...] = ()  # those made in its private repository, the oldest first
    artifacts: tuple[Artifact, ...] = ()
    connections: tuple[Connection, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    not_enforced: tuple[str, ...] = ()
    peak_memory_mb: int = 0
    cpu_s: float = 0
    timings_ms: Mapping[str, int] = field(default_factory=dict)
    unforeseen: tuple[str, ...] = ()  # what it did that the audit did not expect
    observed: Observed = field(default_factory=Observed)
    remedies: tuple[Remedy, ...] = ()
    notices: tuple[str, ...] = ()  # Helse's own remarks: the plan's, then those made during the run
    review: ReviewState = ReviewState.NONE
    pinned: bool = False
    given_title: str = ""  # what a person has named it
    after: str | None = None  # the step that it went on from
    is_trial: bool = False  # it ran on some of that step's changes, and kept nothing
    started_in: str | None = None  # for a run in a workspace: the project whose history lists it

    # What it takes to run it again.
    code: str = ""
    name: str = ""  # the script's file name
    path: str | None = None  # the script's file, when it has one
    args: tuple[str, ...] = ()
    policy: Policy = field(default_factory=Policy)
    origin: Origin = Origin.COMMAND_LINE
    agent: str = ""  # what the MCP client that asked for it calls itself
    encoding: str = "utf-8"  # what turns `code` into the bytes that ran
    is_command: bool = False  # `code` is a command that a person typed
    is_cell: bool = False  # IPython ran it
    follows: str | None = None  # the run before it in the same interpreter, whose variables it had

    @property
    def level(self) -> Level:
        return self.policy.level

    @property
    def workspace(self) -> str | None:
        return self.policy.workspace

    @property
    def applied(self) -> bool:
        return self.review in (ReviewState.APPLIED, ReviewState.PARTLY_APPLIED)

    @property
    def can_be_applied_unseen(self) -> bool:
        """Whether `--apply` has something to do: the run ended well, and changed more than held-back paths."""
        has_plain_change = any(not change.held_back for change in self.changes)
        return self.status is Status.OK and self.review is ReviewState.PENDING and has_plain_change

    def to_text(self) -> str:
        """What `--format text` prints: stdout on success, else the status first and then the errors."""
        if self.status is Status.OK:
            return self.stdout
        says_so = self.status is Status.FAILED or self.message.startswith(self.status.label)
        status = self.message if says_so else f"{self.status.label}. {self.message}"
        parts = [status, self.stderr, f"Output:\n{self.stdout}" if self.stdout else ""]
        return "".join(part.removesuffix("\n") + "\n" for part in parts if part)

    def to_json(self) -> dict[str, Any]:
        """The public form, as `--json` prints it."""
        return {
            "id": self.id,
            "status": self.status,
            "exit_code": self.exit_code,
            "message": self.message,
            "project": self.project,
            "workspace": self.workspace,
            "after": self.after,
            "started_at": self.started_at,
            "applied": self.applied,
            "level": self.level,
            "language": self.language,
            "stdout": self.stdout,
            "stderr": self.stderr,
            "truncated": self.truncated,
            "findings": [asdict(finding) for finding in self.findings],
            "changes": [asdict(change) for change in self.changes],
            "commits": [asdict(commit) for commit in self.commits],
            "artifacts": [asdict(artifact) for artifact in self.artifacts],
            "connections": [asdict(connection) for connection in self.connections],
            "tool_calls": [asdict(call) for call in self.tool_calls],
            "not_enforced": list(self.not_enforced),
            "peak_memory_mb": self.peak_memory_mb,
            "cpu_s": self.cpu_s,
            "timings_ms": {key: self.timings_ms.get(key, 0) for key in TIMING_KEYS},
            "unforeseen": list(self.unforeseen),
            "observed": self.observed.to_json(),
            "remedies": [asdict(remedy) for remedy in self.remedies],
            "notices": list(self.notices),
            "review": self.review,
            "pinned": self.pinned,
            "name": self.name,
            "origin": self.origin,
            "agent": self.agent or None,
        }


def new_run_id() -> str:
    return os.urandom(6).hex()


def blank_result(status: Status, message: str = "") -> RunResult:
    started_at = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return RunResult(new_run_id(), status, started_at, message)


def status_of(error: HelseError) -> Status:
    return Status.REFUSED if isinstance(error, RefusedError) else Status.ERROR


def result_of_error(error: HelseError) -> RunResult:
    """For a face that answers with a result even when no run could be made."""
    return blank_result(status_of(error), str(error))
