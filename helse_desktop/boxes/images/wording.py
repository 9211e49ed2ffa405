"""Phrases about images that the window and the command line share."""

from __future__ import annotations

from datetime import UTC, datetime

from helse_desktop.base.text import count, printable
from helse_desktop.boxes.images.need import ImageNeed

_FILES_NAMED = 8
_SETTINGS_NAMED = 20
_UNITS = (("year", 365 * 86_400), ("month", 30 * 86_400), ("day", 86_400), ("hour", 3600), ("minute", 60))


def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    seconds = int((datetime.now(UTC) - moment).total_seconds())
    return next((f"{count(seconds // size, unit)} ago" for unit, size in _UNITS if seconds >= size), "just now")


def skipped_settings(need: ImageNeed) -> str:
    if not need.skipped:
        return ""
    rest = f" and {len(need.skipped) - _SETTINGS_NAMED:,} more" if len(need.skipped) > _SETTINGS_NAMED else ""
    named = ", ".join(need.skipped[:_SETTINGS_NAMED]) + rest
    return f"Helse uses only the image, its build and the plain variables from devcontainer.json. It skips {named}."


def copied_files(need: ImageNeed) -> str:
    if not need.copied:
        return "It copies none of the project's files."
    named = ", ".join(printable(path) for path in need.copied[:_FILES_NAMED])
    rest = f" and {len(need.copied) - _FILES_NAMED:,} more" if len(need.copied) > _FILES_NAMED else ""
    return f"It copies {count(len(need.copied), 'file')} from the project: {named}{rest}."
