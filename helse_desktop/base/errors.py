"""The ways in which Helse can fail at its own job. A script that fails is a result, not one of these."""

from __future__ import annotations

from collections.abc import Iterable


class HelseError(Exception):
    """Something went wrong. `problem` says what, and `fix` says what to try."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}".strip())
        self.problem = problem
        self.fix = fix


class InputError(HelseError):
    """What the person gave (a file, a folder, a setting, a run id) cannot be used."""


class UnavailableError(HelseError):
    """Something that Helse relies on (a level, an engine, the keyring) is missing or does not answer."""


class RefusedError(HelseError):
    """The policy forbids it, or nobody approved it."""


class LimitError(HelseError):
    """A run wrote more than it may."""


class FixedLimitError(LimitError):
    """No option raises this limit."""


class ConflictError(HelseError):
    """Files changed on disk in the meantime, so nothing was written."""

    def __init__(self, problem: str, fix: str = "", *, paths: Iterable[str] = ()) -> None:
        super().__init__(problem, fix)
        self.paths = tuple(paths)
