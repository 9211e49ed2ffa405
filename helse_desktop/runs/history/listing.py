"""What a list of runs shows, and how it is narrowed down."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from helse_desktop.base.text import shorten
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Level
from helse_desktop.model.results import Origin, RunResult

WAITING_FOR_REVIEW = (ReviewState.PENDING, ReviewState.PARTLY_APPLIED)
WORTH_KEEPING = frozenset({*WAITING_FOR_REVIEW, ReviewState.APPLIED})  # there is something to apply or to undo
_TITLE_LENGTH = 80
_TITLE_SEARCH_LENGTH = 4000
_SAYS_LITTLE = re.compile(r"#!|#.*coding[:=]|import\b|from \S+ import\b|set -|.*\brequire\(|['\"]use strict|\W*$")
_COMMENT = re.compile(r"""(?:#+|//+|/?\*+|"{3}|'{3}) *(\w.*?)(?: ?\*/|"{3}|'{3})?""")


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
    """A script with a file goes by its name. Pasted scripts all have the same name, so they go by a telling line."""
    if result.path and result.name:
        return result.name
    if result.is_command:
        return shorten(" ".join(result.code.split("\n")), _TITLE_LENGTH)
    lines = [line.strip() for line in result.code[:_TITLE_SEARCH_LENGTH].split("\n") if line.strip()]
    telling = next((line for line in lines if not _SAYS_LITTLE.match(line)), lines[0] if lines else result.name)
    if comment := _COMMENT.fullmatch(telling):
        telling = comment[1]
    return telling if len(telling) <= _TITLE_LENGTH else telling[: _TITLE_LENGTH - 1] + "…"
