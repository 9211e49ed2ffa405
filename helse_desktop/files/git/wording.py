"""What the person is told when git in the box is not as it is outside."""

from __future__ import annotations

import re
from collections.abc import Iterator

from helse_desktop.base.text import printable, some_paths
from helse_desktop.files.git.locating import Location, read_small
from helse_desktop.files.git.settings import Settings
from helse_desktop.files.git.source import Source
from helse_desktop.model.policy import Git

NO_GIT = "Git is not installed on this machine, so the run has no git repository."
NO_MOUNT_POINT = (
    "The run has no git repository, because it works in the project itself, and the project has no .git of its own. "
    "Run it on a copy, or choose the repository's top folder as the project."
)
RENEWED = (
    "Your repository has changed, so the sandbox's was made anew. Commits made there are kept with the earlier runs."
)
_GRANT = "`--git history` gives a run all of it."


def unusable(folder: str, error: Exception) -> str:
    return f"The run has no git repository for {_name(folder)}, because {_reason(error)}."


def commits_left_behind(folder: str) -> str:
    return (
        f"The commits of the earlier step are not in this run's repository for {_name(folder)}, because yours has "
        "moved on or the run gets another part of its history. They are kept with that step, and its files are here."
    )


def commits_lost(folder: str, error: Exception) -> str:
    return f"Any commits in the sandbox's repository for {_name(folder)} were lost, because {_reason(error)}."


def unclaimed(folder: str) -> str:
    why = "its .git leads to a repository elsewhere that does not name it as its working folder"
    return f"The run has no git repository for {_name(folder)}, because {why}. {_GRANT}"


def shortcomings(
    folder: str, location: Location, settings: Settings, source: Source, asked: Git, *, for_agent: bool
) -> Iterator[str]:
    if source.real_head and not source.has_history and asked is not Git.BASELINE:
        if location.prefix:
            top = "its top folder" if for_agent else printable(str(location.top))
            why = f"it is only a part of its repository. Choose {top} as the project to give a run all of it."
        elif source.damage:
            why = f"the history cannot be read: {source.damage}."
        elif source.left_out:
            files = "" if for_agent else f" ({some_paths(source.left_out)})"
            why = f"the history holds left-out files{files}. `--git history` gives a run all of it, with those files."
        else:
            why = f"the history would be uploaded. {_GRANT}"
        yield f"Git sees one baseline commit in place of the history of {_name(folder)}, because {why}"
    if settings.is_partial:
        yield f"Git cannot fetch what is missing from {_name(folder)}, which is a partial clone."
    if re.search(rb"(?m)^[^#\n].*\sfilter=", read_small(location.top, ".gitattributes")):
        yield f"Git runs no filters in {_name(folder)}, such as LFS, so it takes their files as they are on disk."


def _name(folder: str) -> str:
    return f"the submodule {printable(folder[:-1])}" if folder else "the project"


def _reason(error: Exception) -> str:
    return f"it cannot be read ({error.strerror})" if isinstance(error, OSError) else str(error)
