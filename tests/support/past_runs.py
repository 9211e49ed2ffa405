"""Runs that are written straight into history, for tests that need many of them or awkward ones."""

import os
from datetime import UTC, datetime, timedelta

from helse_desktop.model.events import Status
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Level, Policy
from helse_desktop.model.results import RunResult


def past_run(project=None, *, level=Level.JAIL, days_ago=0, **fields):
    usual = {
        "id": os.urandom(4).hex(),
        "status": Status.OK,
        "started_at": (datetime.now(UTC) - timedelta(days=days_ago)).isoformat(timespec="seconds"),
        "project": str(project) if project else None,
        "language": Language.PYTHON,
        "name": "script.py",
        "code": "print(1)\n",
        "policy": Policy(level=level),
    }
    return RunResult(**usual | fields)


def record(history, project=None, **fields):
    result = past_run(project, **fields)
    history.finish(result, ())
    return result
