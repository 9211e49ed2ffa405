"""The person's minimum age for a package, as the moment before which it must have been published."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta

from helse_desktop.base.errors import InputError
from helse_desktop.boxes.packages.requirements import quoted

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_ISO_DURATION = re.compile(r"p(?=.*\d)(?:\d+w)?(?:\d+d)?(?:t(?:\d+h)?(?:\d+m)?(?:\d+s)?)?", re.ASCII)
_SPOKEN = re.compile(r"(?:\d+ *(?:w|weeks?|d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)[, ]*)+(?:ago)?")


def cutoff_of(setting: str, now: datetime | None = None) -> datetime | None:
    """`setting` is a date, a time or a duration, as pip and uv write them. Raises InputError."""
    text = setting.strip().lower()
    if text in ("", "false"):
        return None
    try:
        if len(text) < 100 and (_ISO_DURATION.fullmatch(text) or _SPOKEN.fullmatch(text)):
            seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+) *([wdhms])", text))
            return (now or datetime.now(UTC)) - timedelta(seconds=seconds) if seconds else None
        return datetime.fromisoformat(text.upper()).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"Your minimum age for packages, {quoted(setting)}, is neither a date nor a duration.",
            "Write it like P7D or 2026-01-31.",
        ) from None
