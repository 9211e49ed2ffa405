"""Reading a Dockerfile, far enough to know its steps, their lines, what it copies and what can build it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable

MAX_FILE_BYTES = 1 << 20
KEYWORDS = frozenset(
    {"ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL", "MAINTAINER"}
    | {"ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"}
)
_CLASSIC_FLAGS = {"RUN": (), "COPY": ("from", "chown"), "ADD": ("chown",)}
_DIRECTIVE = re.compile(r"\s*#\s*(syntax|escape|check)\s*=\s*(.*?)\s*", re.IGNORECASE)
_FLAG = re.compile(r"--([\w-]+)(?:=(\S*))?\s*")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_HEREDOC = re.compile(r"""\d*<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^${}]*))?\})")
_REMOTE = re.compile(r"[a-z][a-z0-9+]*://|git@")


class DockerfileError(InputError):
    """A Dockerfile cannot be built. `line` is where it fails, or 0."""

    def __init__(self, path: Path, line: int, problem: str, fix: str = "") -> None:
        super().__init__(f"{printable(path.name)}{f', line {line}' if line else ''}: {problem}", fix)
        self.path = path
        self.line = line


@dataclass(frozen=True)
class Instruction:
    keyword: str
    flags: tuple[tuple[str, str], ...]
    arguments: str
    line: int
    has_heredoc: bool = False

    @property
    def text(self) -> str:
        flags = (f"--{name}={value}" if value else f"--{name}" for name, value in self.flags)
        return " ".join([self.keyword, *flags, *self.arguments.split()])


@dataclass(frozen=True)
class CopySource:
    """A path or pattern that the build reads from its context."""

    pattern: str
    line: int


@dataclass(frozen=True)
class Dockerfile:
    path: Path
    text: str
    instructions: tuple[Instruction, ...]
    escape: str = "\\"

    @property
    def bases(self) -> list[str]:
        return [
            _expand(step.arguments.split()[0], variables) for step, variables in self._steps() if step.keyword == "FROM"
        ]

    @property
    def sources(self) -> list[CopySource]:
        sources = []
        for step, variables in self._steps():
            for pattern in _context_paths(step):
                expanded = _expand(pattern, variables)
                # A variable that the base image sets could name anything.
                sources.append(CopySource("." if "$" in expanded else expanded, step.line))
        return sources

    @property
    def buildkit_use(self) -> tuple[str, int] | None:
        """The first thing that only BuildKit understands, and its line."""
        for step in self.instructions:
            if step.has_heredoc:
                return f"A here-document in {step.keyword}", step.line
            for name, _ in step.flags:
                if step.keyword in _CLASSIC_FLAGS and name not in _CLASSIC_FLAGS[step.keyword]:
                    return f"{step.keyword} --{name}", step.line
            if step.keyword == "FROM" and any("PLATFORM" in value for _, value in step.flags):
                return "A platform variable in FROM", step.line
        return None

    def followed_by(self, instruction: str) -> str:
        """The text with one more instruction, which a continuation left open at the end must not swallow."""
        lines = self.text.split("\n")
        while _is_blank(lines[-1]):
            lines.pop()
        lines[-1] = lines[-1].rstrip().removesuffix(self.escape)
        return "\n".join([*lines, instruction, ""])

    def up_to(self, target: str) -> Dockerfile:
        """Without the stages after the one of that name."""
        stages = [step for step in self.instructions if step.keyword == "FROM"]
        names = ["".join(stage.arguments.lower().split()[2:3]) for stage in stages]
        if target.lower() not in names:
            others = printable(", ".join(filter(None, names))[:200]) or "none with a name"
            raise DockerfileError(self.path, 0, f"it has no stage {printable(target[:80])}.", f"It has {others}.")
        later = stages[names.index(target.lower()) + 1 :]
        lines = self.text.split("\n")
        return parse_dockerfile("\n".join([*lines[: later[0].line - 1], ""]), self.path) if later else self

    def with_arguments(self, assignments: Mapping[str, str]) -> Dockerfile:
        """With each build argument as the default of its ARG, given as `NAME="value"`. Every step keeps its line."""
        lines = self.text.split("\n")
        for step, end in zip(
            self.instructions, [*(s.line - 1 for s in self.instructions[1:]), len(lines)], strict=True
        ):
            words = _WORD.findall(step.arguments) if step.keyword == "ARG" else []
            if (given := [assignments.get(word.partition("=")[0], word) for word in words]) != words:
                rest = [line if _is_blank(line) else "" for line in lines[step.line : end]]
                lines[step.line - 1 : end] = [f"ARG {' '.join(given)}", *rest]
        return parse_dockerfile("\n".join(lines), self.path)

    def _steps(self) -> Iterator[tuple[Instruction, dict[str, str]]]:
        """Each instruction with the variables that it can see."""
        before_first_stage: dict[str, str] = {}
        variables = before_first_stage
        for step in self.instructions:
            yield step, before_first_stage if step.keyword == "FROM" else variables
            if step.keyword == "FROM":
                variables = {}
            elif step.keyword in ("ARG", "ENV"):
                words = _words(step.arguments)
                if step.keyword == "ENV" and "=" not in words[0]:
                    words = [f"{words[0]}={' '.join(words[1:])}"]
                for name, assigned, value in (word.partition("=") for word in words):
                    if assigned:
                        variables[name] = _expand(value, variables)
                    elif name in before_first_stage:
                        variables[name] = before_first_stage[name]


def parse_dockerfile(text: str, path: Path) -> Dockerfile:
    lines = text.split("\n")
    escape = _escape_character(lines)
    numbered = iter(enumerate(lines, 1))
    instructions = [
        _read_instruction(number, line, numbered, escape, path) for number, line in numbered if not _is_blank(line)
    ]
    first = next((step for step in instructions if step.keyword != "ARG"), None)
    if first is None or first.keyword != "FROM":
        raise DockerfileError(
            path,
            first.line if first else 0,
            f"{first.keyword} comes before any FROM." if first else "it has no FROM line.",
            "Start it with a base image, such as `FROM python:3.11-slim`.",
        )
    return Dockerfile(path, text, tuple(instructions), escape)


def _escape_character(lines: list[str]) -> str:
    for line in lines:
        directive = _DIRECTIVE.fullmatch(line)
        if not directive:
            break
        if directive[1].lower() == "escape" and directive[2] == "`":
            return "`"
    return "\\"


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _read_instruction(number: int, line: str, rest: Iterator[tuple[int, str]], escape: str, path: Path) -> Instruction:
    pieces = []
    while line.rstrip().endswith(escape):
        pieces.append(line.rstrip()[:-1])
        line = next((following for _, following in rest if not _is_blank(following)), "")
    written, arguments = [*"".join([*pieces, line]).split(maxsplit=1), "", ""][:2]
    keyword = written.upper()
    if keyword not in KEYWORDS:
        raise DockerfileError(path, number, f"`{printable(written[:40])}` is not an instruction.", _hint(keyword))
    flags, position = [], 0
    while flag := _FLAG.match(arguments, position):
        flags.append((flag[1], flag[2] or ""))
        position = flag.end()
    arguments = arguments[position:].strip()
    if not arguments and keyword not in ("CMD", "ENTRYPOINT"):
        raise DockerfileError(path, number, f"{keyword} has nothing after it.", "Complete the line, or remove it.")
    if keyword in ("COPY", "ADD") and len(_words(arguments)) < 2:
        raise DockerfileError(path, number, f"{keyword} needs a source and a destination.", f"Try `{keyword} FILE .`")
    words = _WORD.findall(arguments) if keyword in _CLASSIC_FLAGS else []
    heredocs = [heredoc for word in words if (heredoc := _HEREDOC.fullmatch(word))]
    for strips_tabs, _, end in (heredoc.groups() for heredoc in heredocs):
        if not any((body.lstrip("\t") if strips_tabs else body) == end for _, body in rest):
            raise DockerfileError(path, number, "its here-document never ends.", f"End it with a line `{end}`.")
    return Instruction(keyword, tuple(flags), arguments, number, bool(heredocs))


def _hint(keyword: str) -> str:
    import difflib

    if close := difflib.get_close_matches(keyword[:40], KEYWORDS, 1, 0.72):
        return f"Did you mean {close[0]}?"
    return "Put RUN before a command, or end the line above with a backslash to continue it."


def _words(arguments: str) -> list[str]:
    if arguments.startswith("["):
        try:
            return [str(word) for word in json.loads(arguments)] or [""]
        except (ValueError, RecursionError):
            pass
    return [re.sub(r"""(["'])(.*?)\1""", r"\2", word) for word in _WORD.findall(arguments)]


def _context_paths(step: Instruction) -> list[str]:
    if step.keyword in ("COPY", "ADD") and "from" not in dict(step.flags):
        return [word for word in _words(step.arguments)[:-1] if not word.startswith("<<") and not _REMOTE.match(word)]
    mounts = [
        dict(option.partition("=")[::2] for option in value.split(",")) for name, value in step.flags if name == "mount"
    ]
    return [
        mount.get("source") or mount.get("src") or "."
        for mount in mounts
        if mount.get("type", "bind") == "bind" and "from" not in mount
    ]


def _expand(text: str, variables: dict[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[2], match[0] if match[3] is None else match[3])

    # Variables that repeat one another double in length with every line.
    expanded = _VARIABLE.sub(value, text)
    return expanded if len(expanded) <= 4096 else "$"
