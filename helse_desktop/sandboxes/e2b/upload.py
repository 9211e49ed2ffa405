"""What a run at the E2B level would send of a project. Every method blocks."""

from __future__ import annotations

import stat
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.survey import ProjectLimits, survey_project
from helse_desktop.home import Home
from helse_desktop.store.consents import Consents
from helse_desktop.store.database import Database
from helse_desktop.text import count, format_size

_CONSENT_KIND = "e2b-upload"


@dataclass(frozen=True)
class Upload:
    files: tuple[tuple[str, int], ...]  # each path with its size in bytes, the largest first
    left_out: tuple[str, ...]

    @property
    def size_bytes(self) -> int:
        return sum(size for _, size in self.files)

    @property
    def amount(self) -> str:
        return f"{count(len(self.files), 'file')} ({format_size(self.size_bytes)})"

    @property
    def summary(self) -> str:
        return f"This project's first upload: {self.amount} will leave this machine"

    def to_json(self) -> dict[str, object]:
        files = [{"path": path, "size_bytes": size} for path, size in self.files]
        return {"files": files, "size_bytes": self.size_bytes, "left_out": list(self.left_out)}


class Uploads:
    def __init__(self, home: Home, database: Database) -> None:
        self._home = home
        self._consents = Consents(database)

    def of(self, project: Path) -> Upload:
        survey = survey_project(project, Exclusions(project, self._home.folders), ProjectLimits(), lambda _: None)
        files = [(path, signature[1]) for path, signature in survey.files.items() if not stat.S_ISDIR(signature[0])]
        files.sort(key=lambda file: (-file[1], file[0]))
        return Upload(tuple(files), tuple(sorted([*survey.left_out, *survey.dependencies])))

    def first_of(self, project: Path) -> Upload | None:
        """None once the project has been uploaded."""
        return None if self._consents.has(project, _CONSENT_KIND, "") else self.of(project)

    def note(self, project: Path) -> None:
        self._consents.grant(project, _CONSENT_KIND, "")
