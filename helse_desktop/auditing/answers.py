"""Turns a chat answer into a script: finds its fenced blocks, and tells what each of them is."""

from __future__ import annotations

import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from helse_desktop.auditing import language_markers as signs
from helse_desktop.auditing.detection import Detection, detect_language
from helse_desktop.auditing.own_code import without_own
from helse_desktop.auditing.python.parsing import is_valid
from helse_desktop.auditing.shell.network_commands import is_requirement, packages_named
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, normalise_newlines, printable
from helse_desktop.model.languages import SHELL, Installer, Language

MAX_LENGTH = 2_000_000
EXTENSIONS = (".md", ".markdown")

_FENCE = re.compile(r"^[ \t>]*(?:[-*] |\d+\. )?(```|~~~)", re.MULTILINE)
_INSTALL = re.compile(
    r"(?:[!%]|sudo +)?(?:(?:python[\d.]*|py) +-m +)?(pip|uv|poetry|conda|npm|yarn|pnpm)[\d.]*"
    r" +(.*\b(?:install|add|i)\b.*)"
)
_SET_UP = re.compile(r"(python[\d.]* -m venv|(source|\.) \S*activate|npm init|conda (create|activate))\b")
_STARTS_SCRIPT = re.compile(
    r"(python[\d.]*|py|node|(npx )?(tsx|ts-node|tsc)|bash|sh|chmod \+x) +[\w./-]+\.(py|[cm]?[jt]s|sh)\b"
    r"|\./[\w.-]+$|\./[\w.-]+\.(sh|py)\b|(g\+\+|gcc|clang\+*|javac|rustc|go run) .*\.(c|cc|cpp|java|rs|go)\b"
)
_INTRODUCES_OUTPUT = re.compile(r"(?i)\b(outputs?|prints?|results?|you (should|will) (see|get))\b[^.]{0,40}:\W*$")
_BY_LABEL = {
    label: each for each in Language for label in (each.value, *each.traits.aliases, *each.traits.fence_labels)
}
_OTHER_LABELS = {name.lower(): name for name in ("C++", "Rust", "Ruby", "TOML", "PowerShell", "Kotlin", "Perl")}
_OTHER_LABELS |= {"csharp": "C#", "golang": "Go", "dockerfile": "a Dockerfile"}


class Role(StrEnum):
    SCRIPT = "script"
    INSTALL = "install"  # it only installs packages
    USAGE = "usage"  # it only shows how to start the script
    OTHER = "other"  # output, data, or a language that Helse does not run


class AnswerScript(NamedTuple):
    code: str
    language: Language
    packages: tuple[str, ...]  # suggestions, which nothing installs unasked


@dataclass(frozen=True)
class Block:
    number: int  # from 1
    code: str  # without prompts
    language: Language | None
    role: Role
    description: str  # "Python", "Python (labelled scss)", "C++, which Helse does not run"


@dataclass(frozen=True)
class ChatAnswer:
    blocks: tuple[Block, ...]
    python_packages: tuple[str, ...] = ()
    npm_packages: tuple[str, ...] = ()

    @property
    def scripts(self) -> list[Block]:
        return [block for block in self.blocks if block.role is Role.SCRIPT]

    @property
    def is_simple(self) -> bool:
        """Whether there is nothing for a person to choose."""
        return len(self.scripts) == 1 and not (self.python_packages or self.npm_packages)

    @property
    def suggested(self) -> list[int]:
        """The longest script, with the blocks of its language that go with it, but not other versions of it."""
        if not self.scripts:
            return []
        main = max(self.scripts, key=lambda block: (block.language is not SHELL, len(block.code)))
        if main.language is SHELL:  # Shell blocks are often alternatives, or a clean-up for later.
            return [main.number]
        chosen, defined = [main.number], _definitions(main.code)
        for block in self.scripts:
            is_whole = main.language is not Language.PYTHON or is_valid(block.code)
            names = _definitions(block.code)
            if block is not main and block.language is main.language and is_whole and not names & defined:
                chosen.append(block.number)
                defined |= names
        return sorted(chosen)

    def packages_for(self, language: Language) -> tuple[str, ...]:
        by_installer = {Installer.PIP: self.python_packages, Installer.NPM: self.npm_packages}
        return by_installer.get(language.traits.installer, ())

    def script(self, numbers: Sequence[int] | None = None) -> AnswerScript:
        """Join the blocks with these numbers, or else the suggested ones."""
        numbers = numbers or self.suggested
        if not self.blocks:
            raise InputError("The answer has no fenced code block.", "Give the code itself instead.")
        if not numbers:
            raise InputError(f"The answer has no script that Helse can run. {self.overview()}")
        for number in numbers:
            if not 1 <= number <= len(self.blocks):
                raise InputError(f"There is no block {number}. {self.overview()}")
            if self.blocks[number - 1].language is None:
                raise InputError(f"Block {number} is {self.blocks[number - 1].description}.", "Choose another one.")
        chosen = [self.blocks[number - 1] for number in numbers]
        languages = {block.language for block in chosen if block.language}
        languages -= {language.traits.superset_of for language in languages}
        if len(languages) > 1:
            labels = " and ".join(sorted(language.label for language in languages))
            raise InputError(f"{labels} blocks cannot be joined.", "Choose blocks of one language.")
        language = languages.pop()
        return AnswerScript("\n".join(block.code for block in chosen), language, self.packages_for(language))

    def overview(self) -> str:
        listed = "; ".join(f"{block.number}: {block.description}" for block in self.blocks[:12])
        return f"It has {count(len(self.blocks), 'block')} ({listed})."


def is_chat_answer(text: str, name: str | None = None) -> bool:
    """A script that merely holds a fence, in a string or a here-document, is not one."""
    suffix = "." + (name or "").strip().rpartition(".")[2].lower()
    if suffix in EXTENSIONS:
        return True
    text = normalise_newlines(text).removeprefix("\ufeff")
    fence = _FENCE.search(text)
    if not fence or text.startswith("#!") or any(suffix in language.extensions for language in Language):
        return False
    before = text[: fence.start()]
    if before.count('"""') % 2 or before.count("'''") % 2 or before.count("/*") > before.count("*/") or "<<" in before:
        return not detect_language(before).language
    return True


def read_answer(text: str, project: Path | None = None) -> ChatAnswer:
    """It suggests no package that has a name of `project`'s own."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"The answer is too long: the limit is {MAX_LENGTH:,} characters.")
    from markdown_it import MarkdownIt

    text = normalise_newlines(text).removeprefix("\ufeff")
    blocks: list[Block] = []
    commands, introduction = [], ""
    # Without HTML blocks, a fence straight after `<details>` or `<think>` is still found.
    for token in MarkdownIt("commonmark", {"html": False}).disable(["inline", "code"]).parse(text):
        if token.type == "inline":
            introduction = token.content[-200:]
            commands += re.findall(r"`([^`\n]+)`", token.content)
        elif token.type == "fence":
            blocks.append(_block(len(blocks) + 1, token.info, token.content, introduction))
            commands += [line.strip().lstrip("#/$ ") for line in token.content.split("\n")]
            introduction = ""
    found = [package for command in commands for package in _packages_in(command)]
    python, npm = (tuple(dict.fromkeys(name for is_npm, name in found if is_npm is kind)) for kind in (False, True))
    return ChatAnswer(tuple(blocks), without_own(python, project), npm)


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


def _block(number: int, info: str, content: str, introduction: str) -> Block:
    label = re.split(r"[\s:,{}]+", info.strip().lower().lstrip("{."))[0]
    # A web page keeps indentation with no-break spaces, which no interpreter takes for spaces.
    code = strip_prompts(re.sub(r"(?m)^[ \xa0]+", lambda indent: " " * len(indent[0]), content))
    code = textwrap.dedent(code) if code.lstrip("\n")[:1].isspace() else code
    # A notebook's `!pip install` line is no Python, and has become a suggestion.
    bare = re.sub(r"(?m)^(?:[!%]pip[\d.]* install .*|%matplotlib .*)\n", "", code)
    commands = [part.strip() for text in code.split("\n") for part in text.split("&&") if text.strip()[:1] not in "#"]
    named = _BY_LABEL.get(label)

    def block(language: Language | None, role: Role, description: str) -> Block:
        return Block(number, bare if role is Role.SCRIPT else code, language, role, description)

    if not code.strip():
        return block(None, Role.OTHER, "empty")
    if commands and all(_INSTALL.match(c) or _SET_UP.match(c) or _STARTS_SCRIPT.match(c) for c in commands):
        if any(_INSTALL.match(command) for command in commands):
            return block(SHELL, Role.INSTALL, "an install command")
        return block(SHELL, Role.USAGE, "a command to start the script")
    detection = detect_language(bare)
    is_output = label == "output" or (not named and _INTRODUCES_OUTPUT.search(introduction) and not detection.sure)
    language = None if is_output else _language(label, named, detection, bare)
    if language:
        note = "" if language is named else f" (labelled {printable(label)})" if label else " (not labelled)"
        return block(language, Role.SCRIPT, language.label + note)
    other = _other_language(label) or detection.other
    return block(
        None, Role.OTHER, f"{other}, which Helse does not run" if other and not is_output else "text or output"
    )


def _other_language(label: str) -> str:
    return _OTHER_LABELS.get(label) or signs.OTHER_EXTENSIONS.get(f".{label}", "")


def _language(label: str, named: Language | None, detection: Detection, code: str) -> Language | None:
    """The label stands unless the syntax clearly says otherwise."""
    found = detection.language if detection.sure else None
    # Output such as `42` or `[1, 2]` is valid Python, but does nothing.
    if found is Language.PYTHON and not re.search(r"\w\(|\w ?= ?\S|\bimport \w|:\n", code):
        found = None
    if named:
        if found and found is named.traits.superset_of:
            return named
        return found or (None if detection.other and not (named is Language.PYTHON and is_valid(code)) else named)
    if _other_language(label):
        # Other languages borrow JavaScript's and the shell's looks, but little else parses as Python.
        is_program = (
            found is Language.PYTHON and is_valid(code) and re.search(r"(?m)^(def|class|import|from|print)\b", code)
        )
        return found if is_program else None
    is_python = not found and detection.language is Language.PYTHON and re.search(r"\w\(", code) and is_valid(code)
    return Language.PYTHON if is_python else found


def _packages_in(line: str) -> list[tuple[bool, str]]:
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


def _definitions(code: str) -> set[str]:
    return set(re.findall(r"(?m)^(?:export )?(?:async )?(?:def|class|function|const|let) (\w+)", code))
