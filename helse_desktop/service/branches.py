"""A run's commits, and the branches that they can become."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable, shorten
from helse_desktop.base.threads import uncancellable
from helse_desktop.files.git.branch_notes import note_branch, read_branches
from helse_desktop.model.commit import Commit
from helse_desktop.model.policy import Git
from helse_desktop.model.results import RunResult
from helse_desktop.service.subservice import SubService

_SHORTEST_ID = 4


@dataclass(frozen=True)
class NewBranch:
    name: str
    tip: str
    commits: int
    was_moved: bool  # from a baseline to the real history
    left: tuple[Commit, ...]  # the run's commits that are still on no branch

    @property
    def summary(self) -> str:
        return f"The new branch {printable(self.name)} has the run's {count(self.commits, 'commit')}."

    @property
    def detail(self) -> str:
        sentences = ["Your files and your other branches are unchanged."]
        if self.was_moved:
            sentences.append("The run saw no history, so its commits were moved onto your history, and have new ids.")
        if self.left:
            newest = printable(shorten(self.left[-1].line, 70))
            sentences.append(f"Not on a branch yet: {count(len(self.left), 'other commit')}, up to {newest}.")
        return " ".join(sentences)

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "tip": self.tip, "commits": self.commits, "left": [each.id for each in self.left]}


class BranchService(SubService):
    async def create(self, run_id: str, name: str, commit: str | None = None) -> NewBranch:
        """A branch in the project's repository. It ends where the run did, or at its `commit`."""
        return await uncancellable(asyncio.to_thread(self._create, run_id, name.strip(), commit))

    def _create(self, run_id: str, name: str, commit: str | None) -> NewBranch:
        from helse_desktop.files.git.branching import make_branch

        result, stored = self._parts.history.get(run_id), self._parts.changes.commits_folder(run_id)
        if not result.commits or result.project is None:
            fix = "Its changed files can be applied without one." if result.changes else ""
            raise InputError(f"Run {run_id} has made no commits, so there is nothing to put on a branch.", fix)
        tip, was_granted = commit and _named(result, commit), result.policy.git is Git.HISTORY
        branch = make_branch(stored, Path(result.project), name, tip, may_be_unclaimed=was_granted)
        note_branch(stored, name, branch.commits)
        branches = read_branches(stored)
        left = tuple(each for each in result.commits if each.id not in branches)
        return NewBranch(name, branch.tip, len(branch.commits), branch.was_moved, left)


def _named(result: RunResult, start: str) -> str:
    start = start.strip().lower()
    found = [each.id for each in result.commits if each.id.startswith(start) and len(start) >= _SHORTEST_ID]
    if len(found) != 1:
        problem = f'"{printable(shorten(start, 70))}" does not name one commit of this run.'
        raise InputError(problem, f"`helse show {result.id}` lists them.")
    return found[0]
