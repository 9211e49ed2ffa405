"""What the person's own index says of a package that is to be installed, and what of that is worth a warning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from helse_desktop.base.text import count
from helse_desktop.model.languages import Installer

NEW_NAME_DAYS = 30
_MAX_DESCRIBED, _MAX_WARNINGS = 10, 20


@dataclass(frozen=True)
class PackageFacts:
    """None stands for what the index cannot say."""

    name: str
    installer: Installer
    requirement: str
    exists: bool | None = None
    version: str | None = None  # the one that would be installed
    first_published: datetime | None = None
    published: datetime | None = None  # of that version
    runs_code: bool | None = None  # while it is installed; its dependencies are not looked at
    resembles: str | None = None
    has_no_version: bool = False  # none fits what was asked for, and the person's settings
    note: str = ""  # a sentence on what is not known, or on what the settings rule out

    @property
    def warnings(self) -> tuple[str, ...]:
        found = []
        if self.exists is False:
            found.append(f"Your index has no package named {self.name}. Models sometimes invent names.")
        if self.resembles:
            found.append(
                f"{self.name} looks like the well-known package {self.resembles}, but it is a different package."
            )
        if self.has_no_version:
            found.append(f"No version of {self.name} on your index fits.")
        if self.first_published and _days_since(self.first_published) < NEW_NAME_DAYS:
            found.append(f"The name {self.name} is new: it was first published {_ago(self.first_published)}.")
        return tuple(found)

    @property
    def title(self) -> str:
        return f"{self.name} {self.version or ''}".strip()

    @property
    def details(self) -> str:
        """All but the warnings, in sentences."""
        said = []
        if self.first_published:
            this = f", and this version {_ago(self.published)}" if self.published else ""
            said.append(f"First published {_ago(self.first_published)}{this}.")
        elif self.exists:
            said.append("It is on your index, which gives no dates.")
        if self.runs_code is not None:
            said.append("Installing runs its code." if self.runs_code else "Installing runs none of its code.")
        return " ".join([*said, self.note]).strip()

    def to_json(self) -> dict[str, object]:
        first, this = (moment and moment.isoformat() for moment in (self.first_published, self.published))
        return {
            "name": self.name,
            "installer": self.installer,
            "requirement": self.requirement,
            "exists": self.exists,
            "version": self.version,
            "first_published": first,
            "published": this,
            "runs_code": self.runs_code,
            "resembles": self.resembles,
            "warnings": list(self.warnings),
            "note": self.note,
        }


def warnings_of(packages: Sequence[PackageFacts]) -> list[str]:
    found = [warning for package in packages for warning in package.warnings]
    more = len(found) - _MAX_WARNINGS
    return found[:_MAX_WARNINGS] + [f"Packages have {count(more, 'more warning')}."] * (more > 0)


def details_of(packages: Sequence[PackageFacts]) -> list[str]:
    """A line for each of a few packages, or totals for many."""
    if len(packages) <= _MAX_DESCRIBED:
        return [f"{package.title}: {package.details}" for package in packages if package.details]
    known = sum(package.exists is True for package in packages)
    said = [f"Your index has {known:,} of the {len(packages):,} packages."]
    if unknown := sum(package.exists is None for package in packages):
        said.append(f"It could not say for {unknown:,}.")
    if running := [package.name for package in packages if package.runs_code]:
        more = len(running) - _MAX_DESCRIBED
        said.append(
            f"Installing runs the code of {', '.join(running[:_MAX_DESCRIBED])}{f' and {more:,} more' * (more > 0)}."
        )
    return [" ".join(said)]


def _days_since(moment: datetime) -> int:
    return max(0, (datetime.now(UTC) - moment).days)


def _ago(moment: datetime) -> str:
    days = _days_since(moment)
    for unit, length in (("year", 365), ("month", 30), ("day", 1)):
        if days >= (2 * length if length > 1 else 1):
            return f"{count(days // length, unit)} ago"
    return "less than a day ago"
