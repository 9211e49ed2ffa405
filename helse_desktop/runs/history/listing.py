"""What a list of runs shows, and how it is narrowed down."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from helse_desktop.base.text import shorten
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Level
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.model.titles import MAX_TITLE_LENGTH, title_of_code

WAITING_FOR_REVIEW = (ReviewState.PENDING, ReviewState.PARTLY_APPLIED)
WORTH_KEEPING = frozenset({*WAITING_FOR_REVIEW, ReviewState.APPLIED})  # there is something to apply or to undo


@dataclass(frozen=True)
class RunFilter:
    project: Path | None = None  # None: the runs of every project, and those that had none
    without_project: bool = False  # only the runs that had none
    search: str = ""
    level: Level | None = None
    status: Status | None = None
    pinned: bool = False
    pending: bool = False  # only runs whose changes wait for review
    workspace: str | None = None

    @classmethod
    def of_project(cls, project: Path | None) -> RunFilter:
        """The runs of `project`. For None, those that had no project."""
        return cls(project, without_project=project is None)


@dataclass(frozen=True)
class RunSummary:
    number: int  # grows with each run; the next page is the runs `before` the last one's
    id: str
    status: Status
    level: Level
    review: ReviewState
    pinned: bool
    project: str | None
    started_at: str
    name: str
    title: str
    message: str
    language: Language | None
    exit_code: int | None
    total_ms: int
    change_count: int
    origin: Origin = Origin.COMMAND_LINE
    workspace: str | None = None
    cwd: str | None = None
    after: str | None = None
    commit_count: int = 0

    @property
    def pending(self) -> bool:
        return self.review in WAITING_FOR_REVIEW

    @property
    def applied(self) -> bool:
        return self.review in (ReviewState.APPLIED, ReviewState.PARTLY_APPLIED)

    @property
    def may_have_changes(self) -> bool:
        return self.review is not ReviewState.NONE or self.status is Status.INTERRUPTED

    def to_json(self) -> dict[str, Any]:
        """The public form, as `helse history --json` prints it."""
        values = asdict(self) | {"applied": self.applied}
        del values["number"]
        return values


def title_of(result: RunResult) -> str:
    """A script with a file goes by its name. Pasted scripts all have the same name, so they go by what they do."""
    if result.given_title:
        return result.given_title
    if result.name and (result.path or ("." in result.name and not result.name.startswith("script."))):
        return result.name
    if result.agent and result.origin is not Origin.AGENT and result.code:  # Its command line says little.
        return f"Coding agent {result.agent}"
    if result.name == "shell" and not result.path:
        return "Shell"
    if result.is_command:
        return shorten(" ".join(result.code.split("\n")), MAX_TITLE_LENGTH)
    return title_of_code(result.code, result.findings) or result.name
