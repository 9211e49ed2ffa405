"""A look at the project before a run: what to stage, what to leave out, and whether it is too large."""

from __future__ import annotations

import os
import stat
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size, printable
from helse_desktop.files.exclusions import (
    BYTECODE_FOLDER,
    IGNORE_FILE,
    Exclusions,
    is_dependency_folder,
    is_private_name,
)
from helse_desktop.files.scanning import Scan, Signature, Stamp, scan


@dataclass(frozen=True)
class ProjectLimits:
    max_files: int = 500_000
    max_bytes: int = 10 << 30
    max_dependency_bytes: int | None = None  # of a dependency folder that has not been copied before


@dataclass
class Survey:
    exclusions: Exclusions
    files: dict[str, Signature] = field(default_factory=dict)
    size_bytes: int = 0
    dependencies: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # by rule, or because it is a special file
    unreachable: list[str] = field(default_factory=list)  # unreadable, or too deep
    folders: dict[str, Stamp] = field(default_factory=dict)


def survey_project(project: Path, exclusions: Exclusions, limits: ProjectLimits, tick: Callable[[int], None]) -> Survey:
    survey = Survey(exclusions)

    def enter(path: str, name: str) -> bool:
        if name == BYTECODE_FOLDER:
            return False
        if not exclusions.names_folder(path):
            # A virtual environment is often called `.env`.
            if is_dependency_folder(project, path, name) and name.lower() != ".git":
                survey.dependencies.append(path)
                return False
            if not is_private_name(name):
                return True
        return False

    def check(so_far: Scan) -> None:
        tick(len(so_far.found))
        if len(so_far.found) + len(so_far.passed_over) > limits.max_files:
            raise _too_large(f"more than {limits.max_files:,} files", dict.fromkeys(so_far.found, 1))

    try:
        listing = scan(project, enter=enter, admit=exclusions.admits_file, check=check)
    except OSError as error:
        problem = f"The project folder {printable(str(project))} cannot be read: {error.strerror}."
        raise InputError(problem, "Choose another folder.") from error
    survey.files, survey.folders = listing.found, listing.stamps
    survey.unreachable = listing.unreadable + listing.too_deep
    hidden = set(listing.passed_over).difference(survey.dependencies)
    survey.left_out = sorted(path for path in hidden if path.rpartition("/")[2] != BYTECODE_FOLDER) + listing.special
    _leave_out_link_targets(project, survey)
    survey.size_bytes = sum(map(itemgetter(1), survey.files.values()))
    if survey.size_bytes > limits.max_bytes:
        sizes = {path: signature[1] for path, signature in survey.files.items()}
        raise _too_large(f"{format_size(survey.size_bytes)}, more than {format_size(limits.max_bytes)}", sizes)
    return survey


def _leave_out_link_targets(project: Path, survey: Survey) -> None:
    """When `.env` is a link to `config/local`, the secrets are in that file."""
    for path in list(survey.left_out):
        if is_private_name(path.rpartition("/")[2]) and (project / path).is_symlink():
            target = Path(os.path.realpath(project / path))
            inside = target.relative_to(project).as_posix() if target.is_relative_to(project) else ""
            if inside in survey.files and stat.S_ISREG(survey.files[inside][0]):
                del survey.files[inside]
                survey.left_out.append(inside)
                survey.exclusions.add(inside)


def _too_large(amount: str, weights: Mapping[str, int]) -> InputError:
    totals: Counter[str] = Counter()
    for path, weight in weights.items():
        totals[path.partition("/")[0]] += weight
    heaviest = [name for name, total in totals.most_common(1) if total > 1]
    example = f" (such as {printable(heaviest[0])})" if heaviest else ""
    return InputError(
        f"The project is too large to copy for a run: it holds {amount}, which is the limit.",
        f"Choose a smaller folder, list what the script does not need in {IGNORE_FILE}{example}, or use --mount none.",
    )
