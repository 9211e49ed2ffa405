"""Copying a run's outputs to a folder of the person's choice. Nothing there is overwritten, and no link is followed."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import printable
from helse_desktop.files.outputs.names import numbered, safe_path
from helse_desktop.model.artifact import Artifact


def check_destination(folder: Path) -> None:
    """Raise InputError now for a folder that saving would fail on, so that no run is wasted."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"{printable(str(existing))} is not a folder.", "Name a folder for the outputs.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"You cannot write to {printable(str(existing))}.", "Name another folder for the outputs.")


def save_all(artifacts: Iterable[Artifact], folder: Path) -> list[Path]:
    """Where each one now is. A name that is taken by another file gets a number."""
    saved = []
    for artifact in artifacts:
        source = stored_file(artifact)
        *parents, name = safe_path(artifact.name).split("/")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            place = folder
            for parent in parents:
                place = next(place / each for each in numbered(parent) if _is_real_folder(place / each))
            saved.append(next(place / each for each in numbered(name) if _copy_if_free(source, place / each)))
        except OSError as error:
            raise _not_saved(artifact, folder, error) from error
    return saved


def save_as(artifact: Artifact, target: Path) -> None:
    """To a file that the person named, and so may replace. It is replaced whole or not at all."""
    draft = target.with_name(f".helse-{os.urandom(4).hex()}")
    try:
        _copy_if_free(stored_file(artifact), draft)
        draft.replace(target)
    except OSError as error:
        if os.path.lexists(draft):
            draft.unlink()
        raise _not_saved(artifact, target.parent, error) from error


def stored_file(artifact: Artifact) -> Path:
    if not os.path.isfile(artifact.path):
        raise InputError(f"{printable(artifact.name)} is no longer stored.", "Run the script again.")
    return Path(artifact.path)


def _is_real_folder(path: Path) -> bool:
    """Makes it if the name is free."""
    try:
        path.mkdir()
    except FileExistsError:
        return path.is_dir() and not path.is_symlink()
    return True


def _copy_if_free(source: Path, target: Path) -> bool:
    """Whether `target` now holds the same bytes as `source`."""
    if os.path.lexists(target):
        is_plain = target.is_file() and not target.is_symlink() and os.access(target, os.R_OK)
        return is_plain and filecmp.cmp(source, target, shallow=False)
    try:
        with source.open("rb") as reading, target.open("xb") as writing:
            shutil.copyfileobj(reading, writing)
    except FileExistsError:
        return False
    except OSError:
        if os.path.lexists(target):
            target.unlink()
        raise
    return True


def _not_saved(artifact: Artifact, folder: Path, error: OSError) -> HelseError:
    return HelseError(
        f"{printable(artifact.name)} could not be saved in {printable(str(folder))}: {error.strerror}.",
        f"It is still at {printable(artifact.path)}.",
    )
