"""Which runs hold the only copy of a commit, so that retention must leave them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from helse_desktop.base.errors import HelseError
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.git.branch_notes import read_branches
from helse_desktop.model.changes import ReviewState
from helse_desktop.runs.history.history import History
from helse_desktop.runs.history.listing import RunSummary

_LATER_RUNS_READ = 3  # Commits go on from step to step, so the next run with any usually has them all.


def with_the_only_commits(runs: Iterable[RunSummary], history: History, changes: ChangeStore) -> set[str]:
    """A commit is safe once it is on a branch, or a later run has it too. To discard a run gives its commits up."""
    found = set()
    for run in filter(_wants_its_commits, runs):
        try:
            left = {commit.id for commit in history.get(run.id).commits}
            left -= read_branches(changes.commits_folder(run.id)).keys()
        except HelseError:  # Its records are damaged, or it has just been deleted.
            continue
        for later in filter(_wants_its_commits, history.next_with_commits(run, _LATER_RUNS_READ) if left else ()):
            with contextlib.suppress(HelseError):
                left -= {commit.id for commit in history.get(later.id).commits}
        if left:
            found.add(run.id)
    return found


def _wants_its_commits(run: RunSummary) -> bool:
    return bool(run.commit_count) and run.review is not ReviewState.DISCARDED
