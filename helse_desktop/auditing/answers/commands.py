"""The commands that an answer quotes: those that install packages, and those that start its code."""

from __future__ import annotations

import re
import shlex
import textwrap

from helse_desktop.auditing.shell.network_commands import is_requirement, packages_named

_INSTALL = re.compile(
    r"(?:[!%]|sudo +)?(?:(?:python[\d.]*|py) +-m +)?(pip|uv|poetry|conda|npm|yarn|pnpm)[\d.]*"
    r" +(.*\b(?:install|add|i)\b.*)"
)
_SET_UP = re.compile(r"(python[\d.]* -m venv|(source|\.) \S*activate|npm init|conda (create|activate))\b")
_STARTS_SCRIPT = re.compile(
    r"(python[\d.]*|py|node|(npx )?(tsx|ts-node|tsc)|bash|sh|chmod \+x) +[\w./-]+\.(py|[cm]?[jt]s|sh)\b"
    r"|\./[\w.-]+$|\./[\w.-]+\.(sh|py)\b|(g\+\+|gcc|clang\+*|javac|rustc|go run) .*\.(c|cc|cpp|java|rs|go)\b"
)
_STARTS_PROJECT = re.compile(
    r"(\w+=\S* +)*((uv|poetry|pipenv) run |npx |bunx )?"
    r"((python[\d.]*|py) +(-u +)?(-m +(?!venv|pip|virtualenv|ensurepip)\w|\S+\.py\b)|(node|nodemon|tsx|ts-node|bun) +\S"
    r"|(bash|sh|ruby|php|perl|lua|Rscript) +\S+\.\w|flask +.*\brun\b|(streamlit|chainlit|deno|go|cargo|dotnet) +run\b"
    r"|(uvicorn|gunicorn|hypercorn|gradio|javac?|rustc|gcc|g\+\+|clang\+*) +\S|fastapi +(dev|run)\b|(go|cargo) +test\b"
    r"|(npm|yarn|pnpm) +(start|test|dev|run +\w)|(pytest|vite|vitest|jest|tsc|make)( |$)|\./[\w./-]+( |$)|\S+\.py( |$))"
)
_PREPARES = re.compile(r"cd +\S+$|export +\w+=\S+$|chmod +\+x ")
_PLACEHOLDER = re.compile(r"(?i)<[\w .-]+>|path/to/|\byour[_-]|\[[\w .-]+\]")


def only_installs_or_starts(code: str) -> tuple[bool, bool]:
    """Whether a block does nothing else, and whether it installs."""
    commands = _commands_in(code)
    is_only = all(_INSTALL.match(c) or _SET_UP.match(c) or _STARTS_SCRIPT.match(c) for c in commands)
    return bool(commands) and is_only, any(map(_INSTALL.match, commands))


def start_in(code: str) -> list[str]:
    """The commands that start something, after those that get ready for it. Nothing if none starts anything."""
    commands = [re.sub(r"\s+#.*", "", command)[:1000] for command in dict.fromkeys(_commands_in(code))]
    kept = [c for c in commands if _PREPARES.match(c) or (_STARTS_PROJECT.match(c) and not _INSTALL.match(c))]
    while kept and _PREPARES.match(kept[-1]):
        kept.pop()
    return kept


def has_placeholder(command: str) -> bool:
    return bool(_PLACEHOLDER.search(command))


def _commands_in(code: str) -> list[str]:
    lines = code.replace("\\\n", " ").split("\n")
    return [part.strip() for text in lines for part in text.split("&&") if text.strip()[:1] not in "#"]


def packages_in(line: str) -> list[tuple[bool, str]]:
    """Each package that the line installs, with whether it is from npm."""
    packages = []
    for command in re.split(r"&&|;", line[:1000]):
        if match := _INSTALL.match(command.strip()):
            try:
                named = packages_named(match[1], shlex.split(match[2], comments=True)) or []
            except ValueError:
                continue
            is_npm = match[1] in ("npm", "yarn", "pnpm")
            packages += [(is_npm, name) for name in named if is_requirement(name) and name not in ("pip", "npm")]
    return packages


def strip_prompts(text: str) -> str:
    """A terminal or interpreter session without its prompts and its output. Anything else is left as it is."""
    lines = textwrap.dedent(text).split("\n")
    first = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    kept: list[str] = []
    if first.startswith(">>> "):
        kept = [line[4:] for line in lines if line[:4].rstrip() in (">>>", "...")]
    elif first.startswith("$ "):
        document_end = None
        for line in lines:
            if document_end or (kept and kept[-1].endswith(("\\", "|", "&&"))):
                kept.append(line.removeprefix("> "))
                document_end = None if kept[-1].strip() == document_end else document_end
            elif line.startswith("$ ") or (line.startswith("> ") and kept and _is_open(kept)):
                kept.append(line[2:])
                document_end = match[1] if (match := re.search(r"(?<!<)<<-? ?['\"]?(\w+)", line)) else None
    return "\n".join(kept) + "\n" if kept else text


def _is_open(lines: list[str]) -> bool:
    """Whether the shell would show its second prompt: npm's output also starts with `> `."""
    text = "\n".join(lines[-50:])
    opened = len(re.findall(r"(?m)(?:^|[;\s])(?:for|while|until|if|case)\s|\{$", text))
    return opened > len(re.findall(r"(?m)(?:^|[;\s])(?:done|fi|esac|\})(?:$|[;\s])", text))
