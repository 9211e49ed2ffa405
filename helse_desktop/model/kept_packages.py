"""When a run's packages are worth offering for the project's image."""

from __future__ import annotations

from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult


def can_keep_packages(result: RunResult) -> bool:
    has_place = result.project is not None and result.level.traits.has_image
    return has_place and result.status is Status.OK and bool(result.policy.packages)
