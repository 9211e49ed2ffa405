"""One tool call of an agent, as a person sees it. Most of its text comes from the agent or its code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from helse_desktop.model.events import Status
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.languages import Language


class Answer(StrEnum):
    APPROVE = "approve"
    DENY = "deny"
    STOP = "stop"


@dataclass(frozen=True)
class Question:
    """All that there is to weigh about a run, beside its code."""

    digest: str  # of the plan; an approval counts for no other
    terms: str  # its language, level, files and limits, in a sentence
    summary: str  # of the audit
    findings: tuple[Finding, ...] = ()
    access: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()  # what the level cannot promise
    notices: tuple[str, ...] = ()  # about how the code and the settings were read


@dataclass(frozen=True)
class Step:
    id: str  # they sort by when the steps began
    agent: str
    place: str  # the project's folder or the workspace, in words
    tool: str
    title: str
    started_at: str  # ISO 8601, UTC
    status: Status = Status.RUNNING
    message: str = ""  # what is going on, or how it ended
    code: str = ""
    language: Language | None = None
    output: str = ""  # the end of it
    run_id: str = ""  # its entry in history
    has_changes: bool = False  # that entry had some to review
    question: Question | None = None  # while it waits for the person

    @property
    def is_waiting(self) -> bool:
        return self.status is Status.RUNNING and self.question is not None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Step:
        question = None
        if asked := stored["question"]:
            findings = tuple(Finding(**each | {"severity": Severity(each["severity"])}) for each in asked["findings"])
            lists: dict[str, Any] = {name: tuple(asked.get(name, ())) for name in ("access", "cautions", "notices")}
            question = Question(**asked | lists | {"findings": findings})
        language = stored["language"] and Language(stored["language"])
        return cls(**{**stored, "status": Status(stored["status"]), "language": language, "question": question})
