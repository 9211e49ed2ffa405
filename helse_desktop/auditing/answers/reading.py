"""Finds the blocks of a chat answer, and joins those that make one script."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from helse_desktop.auditing.answers.blocks import Block, Role, read_block
from helse_desktop.auditing.answers.commands import packages_in
from helse_desktop.auditing.answers.fences import PAGE, cut
from helse_desktop.auditing.detection import detect_language
from helse_desktop.auditing.own_code import without_own
from helse_desktop.auditing.python.parsing import is_valid
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, normalise_newlines
from helse_desktop.model.languages import SHELL, Installer, Language

MAX_LENGTH = 2_000_000
MAX_BLOCKS = 500
EXTENSIONS = (".md", ".markdown", ".diff", ".patch")

_FENCE = re.compile(
    r"^[ \t>]*(?:[-*] |\d+\. )?(```|~~~)|^(?:diff --git |--- .+\n\+\+\+ |\*\*\* Begin Patch|<{7} SEARCH)", re.MULTILINE
)


class AnswerScript(NamedTuple):
    code: str
    language: Language
    packages: tuple[str, ...]  # suggestions, which nothing installs unasked


@dataclass(frozen=True)
class ChatAnswer:
    blocks: tuple[Block, ...]
    python_packages: tuple[str, ...] = ()
    npm_packages: tuple[str, ...] = ()
    quoted: tuple[str, ...] = ()  # what its prose has between backticks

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
    if not name and PAGE.match(text):
        return True
    fence = _FENCE.search(text)
    if not fence or text.startswith("#!") or any(suffix in language.extensions for language in Language):
        return False
    before = text[: fence.start()]
    is_in_a_template = not fence[1] and before.count("`") % 2
    if (
        is_in_a_template
        or before.count('"""') % 2
        or before.count("'''") % 2
        or before.count("/*") > before.count("*/")
        or "<<" in before
    ):
        return not detect_language(before).language
    return True


def read_answer(text: str, project: Path | None = None) -> ChatAnswer:
    """It suggests no package that has a name of `project`'s own."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"The answer is too long: the limit is {MAX_LENGTH:,} characters.")
    found, paragraphs = cut(normalise_newlines(text).removeprefix("\ufeff"))
    if len(found) > MAX_BLOCKS:
        raise InputError(f"The answer has {len(found):,} blocks of code, and the limit is {MAX_BLOCKS}.")
    blocks = tuple(read_block(number, fenced) for number, fenced in enumerate(found, 1))
    quoted = [span for paragraph in paragraphs for span in re.findall(r"`([^`\n]+)`", paragraph)]
    lines = [line for block in blocks if block.role is not Role.THINKING for line in block.text.split("\n")]
    commands = [*quoted, *(line.strip().lstrip("#/$ ") for line in lines)]
    named = [package for command in commands for package in packages_in(command)]
    python, npm = (tuple(dict.fromkeys(name for is_npm, name in named if is_npm is kind)) for kind in (False, True))
    return ChatAnswer(blocks, without_own(python, project), npm, tuple(quoted))


def _definitions(code: str) -> set[str]:
    return set(re.findall(r"(?m)^(?:export )?(?:async )?(?:def|class|function|const|let) (\w+)", code))
