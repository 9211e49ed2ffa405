"""What a run at the E2B level would send of a project or a workspace. Every method blocks."""

from __future__ import annotations

import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.home import Home
from helse_desktop.base.text import count, format_size
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.scanning import Signature, scan
from helse_desktop.files.survey import ProjectLimits, survey_project
from helse_desktop.store.consents import Consents
from helse_desktop.store.database import Database

_CONSENT_KIND = "e2b-upload"


@dataclass(frozen=True)
class Upload:
    files: tuple[tuple[str, int], ...]  # each path with its size in bytes, the largest first
    left_out: tuple[str, ...]
    workspace: str | None = None  # its name. Nothing in one is left out

    @property
    def size_bytes(self) -> int:
        return sum(size for _, size in self.files)

    @property
    def amount(self) -> str:
        return f"{count(len(self.files), 'file')} ({format_size(self.size_bytes)})"

    @property
    def kind(self) -> str:
        return "workspace" if self.workspace else "project"

    @property
    def advice(self) -> str:
        if self.workspace:
            return "The whole workspace is uploaded, so first remove any file that must stay here."
        git = (
            " Git's last commit of the files is uploaded too, unless you choose `--git none`."
            if ".git" in self.left_out
            else ""
        )
        return f"To leave a file out, name it in .helseignore.{git}"

    @property
    def command(self) -> str:
        """The one that lists it."""
        return f"helse e2b files -w {self.workspace}" if self.workspace else "helse e2b files"

    @property
    def summary(self) -> str:
        return f"This {self.kind}'s first upload: {self.amount} will leave this machine"

    def to_json(self) -> dict[str, object]:
        files = [{"path": path, "size_bytes": size} for path, size in self.files]
        return {"files": files, "size_bytes": self.size_bytes, "left_out": list(self.left_out)}


class Uploads:
    def __init__(self, home: Home, database: Database) -> None:
        self._home = home
        self._consents = Consents(database)

    def of(self, folder: Path, workspace: str | None = None) -> Upload:
        """`folder` is a project, or else the one that holds the files of `workspace`."""
        if workspace:
            return Upload(_by_size(scan(folder, enter=lambda *_: True, check=lambda _: None).found), (), workspace)
        survey = survey_project(folder, Exclusions(folder, self._home.folders), ProjectLimits(), lambda _: None)
        return Upload(_by_size(survey.files), tuple(sorted([*survey.left_out, *survey.dependencies])))

    def first_of(self, folder: Path, workspace: str | None = None) -> Upload | None:
        """None once it has been uploaded."""
        return None if self._consents.has(folder, _CONSENT_KIND, "") else self.of(folder, workspace)

    def note(self, folder: Path) -> None:
        self._consents.grant(folder, _CONSENT_KIND, "")


def _by_size(found: Mapping[str, Signature]) -> tuple[tuple[str, int], ...]:
    files = ((path, signature[1]) for path, signature in found.items() if not stat.S_ISDIR(signature[0]))
    return tuple(sorted(files, key=lambda file: (-file[1], file[0])))
