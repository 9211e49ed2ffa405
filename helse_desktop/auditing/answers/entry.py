"""Chooses what runs on top of an answer's files: the command that it gives, or else its entry script."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from helse_desktop.auditing.answers.blocks import Block, Role
from helse_desktop.auditing.answers.commands import has_placeholder, start_in
from helse_desktop.auditing.answers.names import extension_of
from helse_desktop.auditing.answers.paths import is_for_a_browser
from helse_desktop.auditing.answers.reading import ChatAnswer
from helse_desktop.base.text import printable, shorten
from helse_desktop.model.languages import SHELL, Language

_USUAL_NAMES = ("main", "__main__", "run", "app", "server", "index", "cli", "start")
_NO_ENTRY = re.compile(
    r"(^|/)(tests?/|test_|conftest|setup(\.py|[A-Z])|manage\.py|__init__)|[._](test|spec|config|setup)\.\w+$"
)
_COMES_FIRST = re.compile(r"init|migrat|seed|setup|create|build|generate|register|train|^(javac|rustc|gcc|g\+\+|tsc)\b")
_HAS_A_MAIN = re.compile(r"(?m)^if +(__name__ *==|\(require\.main)")
_ACTS = re.compile(
    r"(?m)^(?:(?:await )?(?!super|describe|test|it\b)[\w.$]+\(|(?:for|while|with|try)\b|\(async\b)(?<!\.register\()"
)


@dataclass(frozen=True)
class Entry:
    """A command, a file of the project with its arguments, or blocks that have no name."""

    code: str = ""  # unless it is a file
    language: Language = SHELL
    path: str = ""
    args: tuple[str, ...] = ()
    is_command: bool = False
    blocks: tuple[int, ...] = ()  # those that it comes from

    @property
    def command(self) -> str:
        """As a person would type it. Blocks with no name have none."""
        if self.path:
            return shlex.join([_program_of(self.language), self.path, *self.args])
        return self.code if self.is_command else ""

    @property
    def in_words(self) -> str:
        if self.command:
            return f"`{printable(shorten(self.command, 200))}`"
        return f"block{'s' * (len(self.blocks) > 1)} {', '.join(map(str, self.blocks))}"


def _program_of(language: Language) -> str:
    """Its versioned name where it has one, since not every system has a plain `python`."""
    program = language.traits.programs[0]
    return next((tool for tool in language.traits.tools if tool.startswith(program)), program)


def language_of(path: str) -> Language | None:
    return next((language for language in Language if extension_of(path) in language.extensions), None)


def names_brought_in(code: str) -> set[str]:
    """Every word of its import lines, and so the stem of each file that it imports."""
    lines = re.findall(r"(?m)(?:^[ \t]*(?:from|import|source|\.) |require\(|src=).{0,200}", code)
    return set(re.findall(r"[\w-]+", " ".join(lines)))


def entry_for(command: str, exists: Callable[[str], bool]) -> Entry:
    """A command that only starts one script is that script, which gets its language's hooks and packages."""
    words = command.split() if re.fullmatch(r"[\w./=:, -]+", command) else []
    if words[:1] and words[0].startswith("./"):
        words.insert(0, "")
    program, path = [*words, "", ""][0].rstrip("0123456789."), posixpath.normpath([*words, "", ""][1])
    language = language_of(path)
    if language and program in ("", language.traits.programs[0], *language.traits.aliases) and exists(path):
        return Entry(language=language, path=path, args=tuple(words[2:]))
    return Entry(command, is_command=True)


def given_entry(answer: ChatAnswer, blocks: Sequence[Block], top: str, exists: Callable[[str], bool]) -> Entry | None:
    """The answer's first command. If that only prepares for the next, as a migration does, then both."""
    chosen: list[Entry] = []
    for entry in _given_commands(answer, blocks, top, exists):
        if chosen and not (entry.blocks and _COMES_FIRST.search(chosen[-1].command.rpartition("&& ")[2])):
            break
        chosen.append(entry)
    if len(chosen) < 2:
        return next(iter(chosen), None)
    line = " && ".join(f"({each.command})" if each.command.startswith("cd ") else each.command for each in chosen)
    return Entry(line, is_command=True, blocks=tuple(number for each in chosen for number in each.blocks))


def _given_commands(
    answer: ChatAnswer, blocks: Sequence[Block], top: str, exists: Callable[[str], bool]
) -> Iterator[Entry]:
    """Those that can run as they stand. `top` is the answer's name for the project, which needs no `cd`."""
    in_blocks = [(start_in(block.code), (block.number,)) for block in blocks if _may_hold_commands(block)]
    in_prose = [(start_in(span), ()) for span in answer.quoted if " " in span]
    for commands, numbers in (*in_blocks, *in_prose):
        folder, kept = "", []
        for command in commands:
            if command.startswith("cd "):
                target = posixpath.normpath(posixpath.join(folder, command[3:].strip()))
                if target != "." and not exists(f"{target}/"):
                    continue
                folder = target
            kept.append(re.sub(r"^\./(\S+\.sh)\b", r"bash \1", re.sub(r"^py(thon)? ", "python3 ", command)))
        line = " && ".join(kept).replace(f" {top}/", " ") if top and not exists(f"{top}/") else " && ".join(kept)
        scripts = [word for word in line.split() if language_of(word) and "=" not in word]
        if line and not has_placeholder(line) and all(exists(posixpath.join(folder, word)) for word in scripts[:1]):
            yield replace(entry_for(line, exists), blocks=numbers)


def entry_script(sources: Mapping[str, str], among: Collection[str]) -> Entry | None:
    """Of the files `among` those in `sources`, the one that does something and that no other brings in."""
    brought_in = {path: names_brought_in(code) for path, code in sources.items()}
    uses, ranked = Counter(name for names in brought_in.values() for name in names), []
    for path in among:
        language, text = language_of(path), sources[path]
        stem = posixpath.splitext(posixpath.basename(path))[0]
        if not language or _NO_ENTRY.search(path) or is_for_a_browser(text, language):
            continue
        is_used = uses[stem] > (stem in brought_in[path])
        has_a_main = bool(_HAS_A_MAIN.search(text))
        if has_a_main or (not is_used and (language is SHELL or _ACTS.search(text))):
            usual = _USUAL_NAMES.index(stem) if stem in _USUAL_NAMES else len(_USUAL_NAMES)
            ranked.append(((is_used, usual, language is SHELL, not has_a_main, path.count("/")), path, language))
    if not ranked:
        return None
    _, path, language = min(ranked, key=lambda entry: entry[0])
    if re.search(r"(?m)^import streamlit\b", sources[path]):
        return Entry(shlex.join(["streamlit", "run", path]), is_command=True)
    return Entry(language=language, path=path)


def web_app(sources: Mapping[str, str], among: Collection[str]) -> Entry | None:
    """One that leaves it to its framework's command to start it."""
    for path in among:
        made = re.search(r"(?m)^(\w+) *= *(Flask|FastAPI)\(", sources[path])
        if made and re.fullmatch(r"[\w/]+\.py", path) and not _NO_ENTRY.search(path):
            app = f"{path[:-3].replace('/', '.')}:{made[1]}"
            command = f"flask --app {app} run" if made[2] == "Flask" else f"uvicorn {app}"
            return Entry(f"python3 -m {command}", is_command=True)
    return None


def unnamed_script(blocks: Sequence[Block], *, takes_shell: bool) -> Entry | None:
    scripts = [
        block for block in blocks if block.role is Role.SCRIPT and not is_for_a_browser(block.code, block.language)
    ]
    rest = ChatAnswer(tuple(block for block in scripts if takes_shell or block.language is not SHELL))
    chosen = [block for block in rest.blocks if block.number in rest.suggested]
    if not chosen or not chosen[0].language:
        return None
    return Entry("\n".join(block.code for block in chosen), chosen[0].language, blocks=tuple(rest.suggested))


def _may_hold_commands(block: Block) -> bool:
    is_plain = block.role is Role.OTHER and not block.extensions and block.code.count("\n") <= 5
    return block.role is not Role.THINKING and (block.language is SHELL or is_plain)
