"""Changes that run or grant something later, outside any box, and so are applied only when chosen by name."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path

from helse_desktop.files.exclusions import Exclusions, is_private_name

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
    folded = "/".join(parts)
    for pattern, reason in _PATTERNS:
        if pattern.search(folded):
            return reason
    return "Keys and credentials are kept under this name" if any(map(is_private_name, parts)) else ""


def reason_for_path(path: str, exclusions: Exclusions, *, is_folder: bool = False) -> str:
    if reason := reason_for_name(path):
        return reason
    return "This path is left out of the copy that a run sees" if exclusions.covers(path, is_folder=is_folder) else ""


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
