"""What git in a box needs besides its private repository, and what the person is told about it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

from helse_desktop.base.text import count, printable, shorten
from helse_desktop.files.git.places import enclosing_top
from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.model.commit import Commit
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.policy import Git, Mount
from helse_desktop.model.results import Remedy
from helse_desktop.runs.launch import BoxFiles, hook_file
from helse_desktop.runs.plan import Plan

_NAMED = 3


def set_up_git(plan: Plan, copy: StagedCopy, box_files: BoxFiles, emit: Emit) -> tuple[Remedy, ...]:
    """Returns what would give code that uses git the history which it lacks."""
    box, traits, is_live = box_files.box, plan.policy.level.traits, plan.policy.mount is Mount.READ_WRITE
    if not (traits.isolates or is_live) and enclosing_top(copy.root.parent):
        # Git would climb from the copy to a repository that holds Helse's cache, such as one of the home folder.
        box_files.set({"GIT_CEILING_DIRECTORIES": str(copy.root.parent)})
    if (repositories := copy.repositories) is None:
        return ()
    from helse_desktop.files.git.settings import config_text

    notices, folder = repositories.all_notices(), f"{box.paths.support}/git"
    if repositories.given:
        # In a box, the files' owner may be nobody that git knows.
        settings = [("include.path", "/etc/gitconfig"), ("safe.directory", "*"), *repositories.personal_settings]
        box_files.files[f"{folder}/config"] = config_text(settings)
        box_files.set({"GIT_CONFIG_SYSTEM": f"{folder}/config"})
    if "git" not in box.tools and repositories.given:
        where = f"The image {plan.policy.image}" if traits.has_image else "The sandbox"
        fix = "Choose an image that has it, such as helse-sandbox." if traits.has_image else ""
        notices.append(f"{where} has no git, so the run cannot use the project's repository. {fix}".strip())
    elif "git" in box.tools and is_live and not traits.isolates:
        box_files.files[f"{folder}/bin/git"] = hook_file("helse_git.bash")
        box_files.files[f"{folder}/places.bash"] = _places(box.tools["git"], repositories.stand_ins())
        # Git itself looks into submodules, and must not refresh their real indexes.
        box_files.set({"PATH": f"{folder}/bin", "GIT_OPTIONAL_LOCKS": "0"})
    uses_git = bool(re.search(r"\bgit\b", plan.script.code))
    for notice in notices:
        emit(Notice(notice, warning=uses_git))
    can_grant = uses_git and any("--git history" in notice for notice in notices)
    return (Remedy("Give the run all of git's history", {"git": Git.HISTORY.value}),) if can_grant else ()


def about_commits(commits: Sequence[Commit]) -> Notice:
    newest = "; ".join(printable(shorten(commit.line, 70)) for commit in commits[-_NAMED:])
    made = f"The sandbox's repository has {count(len(commits), 'commit')} that yours lacks"
    return Notice(
        f"{made} ({'...; ' * (len(commits) > _NAMED)}{newest}). They are kept with the run, and can be put on a branch."
    )


def _places(real_git: str, stand_ins: Sequence[tuple[str, str, str]]) -> bytes:
    cases = "".join(
        "{}) export GIT_DIR={} GIT_WORK_TREE={} ;;\n".format(*map(shlex.quote, paths)) for paths in stand_ins
    )
    return os.fsencode(f"real_git={shlex.quote(real_git)}\nuse_private() {{ case $1 in\n{cases}esac; }}\n")
