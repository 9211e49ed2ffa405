"""Changes that run or grant something later, outside any box, and so are applied only when chosen by name."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.env_files import is_env_template
from helse_desktop.base.text import some_paths
from helse_desktop.files.change_set import ChangeSet, FileChange, Ledger, Outcome, is_file
from helse_desktop.files.databases import main_file
from helse_desktop.files.exclusions import Exclusions, is_private_name

LEFT_OUT = "This path is left out of the copy that a run sees"
_WAITS = "Its contents may now exist only in "

# Each pattern matches whole parts of a path, at any depth, and covers all that lies below them.
_RULES = (
    (
        r"\.git|git~\d|\.hg|\.gitmodules|\.gitconfig|\.gitattributes|\.githooks|\.husky|\.pre-commit-config\.ya?ml"
        r"|\.?lefthook(-local)?\.(ya?ml|toml|json)",
        "Version control runs or obeys this file",
    ),
    (
        r"\.(github|gitea|forgejo)(/workflows|/actions|$)|\.gitlab-ci\.yml|\.circleci|\.buildkite|\.travis\.yml|\.ci"
        r"|\.drone\.yml|\.woodpecker(\.ya?ml)?|\.?appveyor\.yml|azure-pipelines\.ya?ml|bitbucket-pipelines\.yml"
        r"|jenkinsfile|cloudbuild\.ya?ml",
        "Continuous integration runs this file",
    ),
    (
        r"\.vscode|\.idea|\.zed|\.devcontainer(\.json)?|[^/]*\.code-workspace|\.exrc|\.nvim\.lua|\.dir-locals\.el"
        r"|\.dir-locals-2\.el|\.[ln]?vimrc|\.nvimrc|\.lazy\.lua|\.neoconf\.json|\.vim|\.helix|\.fleet|\.theia|\.run"
        r"|[^/]*\.sublime-project|\.replit|\.gitpod\.ya?ml|\.idx",
        "An editor may run commands from this file",
    ),
    (
        r"\.(claude|cursor|codex|gemini|opencode|windsurf|codeium|continue|cline|clinerules|roo|roomodes|kilocode|kiro"
        r"|amazonq|qwen|junie|trae|augment|factory|goose|crush|amp|agents?|openhands|copilot|devin|vibe|pi)"
        r"|\.?(mcp|opencode|crush|kilo)\.jsonc?|\.claude\.json|\.aider\.(conf|model\.settings)\.ya?ml|\.continuerc\.json"
        r"|\.github/(hooks|agents|copilot)",
        "A coding agent may run commands from this file",
    ),
    (r"sandbox\.dockerfile|\.helseignore", "This file decides what later runs can see and do"),
    (r"\.env[^/]*", "Helse and other programs take settings and secrets from this file"),
    (
        r"\.(bashrc|bash_profile|bash_login|profile|zshrc|zshenv|zprofile)|\.?mise\.toml|\.yarnrc(\.yml)?|\.pnpmfile\.cjs"
        r"|\.cargo(/config(\.toml)?|$)|(site|user)customize\.py",
        "A shell or a tool runs this file when it starts",
    ),
)
_PATTERNS = [(re.compile(rf"(?:^|/)(?:{pattern})(?:/|$)"), reason) for pattern, reason in _RULES]


def reason_for_name(path: str) -> str:
    """Why a path is held back whatever it holds, or "" when it is not."""
    if not path.isascii():  # macOS ignores invisible characters in a name.
        path = "".join(c for c in unicodedata.normalize("NFKC", path) if unicodedata.category(c) != "Cf")
    # Windows ignores trailing dots and spaces, and both ignore letter case.
    parts = [part.rstrip(". ") for part in path.casefold().split("/")]
    folded = "/".join("template" if is_env_template(part) else part for part in parts)
    for pattern, reason in _PATTERNS:
        if pattern.search(folded):
            return reason
    return "Keys and credentials are kept under this name" if any(map(is_private_name, parts)) else ""


def reason_for_path(path: str, exclusions: Exclusions, *, is_folder: bool = False) -> str:
    if reason := reason_for_name(path):
        return reason
    return LEFT_OUT if exclusions.covers(path, is_folder=is_folder) else ""


def hold_deletions(change_set: ChangeSet, left_out: Sequence[str]) -> ChangeSet:
    """`left_out` names new files that an apply passes over. The run may have packed what it deleted into those.

    A file that it moved to any held-back path must likewise stay where it is.
    """
    free = {change.name: change for change in change_set.changes if not change.held_back}
    moves = {leaving: arriving for leaving, arriving in change_set.moves.items() if leaving in free}
    waiting = {name for name, change in free.items() if _destroys(change)} if left_out else set()
    awaited = sorted({*(left_out if waiting else ()), *(name for name in moves.values() if name not in free)})
    if not awaited:
        return change_set
    stuck = {*awaited, *waiting}
    while more := {leaving for leaving, arriving in moves.items() if arriving in stuck} - stuck:
        stuck |= more
    # To apply one file of a database is to apply them all.
    databases = {main_file(free[name].source) for name in stuck & free.keys()} & change_set.databases.keys()
    stuck |= {name for name, change in free.items() if main_file(change.source) in databases}
    reason = f"{_WAITS}{some_paths(awaited)}, so it waits until that is applied"
    changes = (replace(c, held_back=c.held_back or reason) if c.name in stuck else c for c in change_set.changes)
    return replace(change_set, changes=tuple(changes), awaited=tuple(awaited))


def release_deletions(change_set: ChangeSet, ledger: Ledger) -> ChangeSet:
    """The set as it stands once the files that its deletions wait for are in the project."""
    outcomes = {ledger.settled.get(name) for name in change_set.awaited}
    if not outcomes or not outcomes <= {Outcome.APPLIED, Outcome.SAVED_COPY}:
        return change_set
    changes = (replace(c, held_back="") if c.held_back.startswith(_WAITS) else c for c in change_set.changes)
    return replace(change_set, changes=tuple(changes))


def _destroys(change: FileChange) -> bool:
    """Whether it deletes or empties a file, or puts a link in its place."""
    before, after = change.before, change.after
    is_gone = after is None or not is_file(after) or not after.size
    return before is not None and is_file(before) and before.size > 0 and is_gone


def reason_for_link(root: Path, path: str, target: str, exclusions: Exclusions) -> str:
    leaves = "This link leads out of the project"
    # Where `a/..` leads depends on whether `a` is a link, which another change may decide.
    steps = [part for part in target.replace("\\", "/").split("/") if part not in ("", ".")]
    climbs = steps.count("..")
    if os.path.isabs(target) or ".." in steps[climbs:] or climbs > path.count("/"):
        return leaves
    try:
        resolved = Path(os.path.realpath(root / path))
    except (OSError, RecursionError):
        return leaves
    if not resolved.is_relative_to(real_root := root.resolve()):
        return leaves
    inside = resolved.relative_to(real_root).as_posix()
    if inside != "." and (reason_for_path(inside, exclusions) or exclusions.covers(inside, is_folder=True)):
        return "This link leads to a path that is held back"
    return ""
