"""The shell commands in a Makefile, and in the scripts of a package.json."""

from __future__ import annotations

import json
import posixpath
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping

from helse_desktop.auditing.values import HOLE

Commands = Iterator[tuple[int, str]]  # each with its line
_ASSIGNMENT = re.compile(r"\s*(?:export +|override +)?([\w.-]+)\s*([:?+!]{0,3})=\s*(.*)")
_RULE = re.compile(r"([^:=#\s][^:=#]*)::?([^;]*);?(.*)")
_REFERENCE = re.compile(r"\$(?:\(([^()$]*)\)|\{([^{}$]*)\}|([@<^*?]))")
_OWN_VARIABLES = {"CC": "cc", "CXX": "g++", "RM": "rm -f", "MAKE": "make", "AR": "ar", "CURDIR": "."}
_DOLLAR = "\ue001"  # stands for the shell's own while make's are expanded
_MAX_DEPTH, _MAX_REFERENCES, _MAX_LENGTH = 10, 100, 100_000


def reader_of(file: str) -> Callable[[str], Commands] | None:
    name = posixpath.basename(file).lower()
    if name in ("makefile", "gnumakefile") or name.endswith(".mk"):
        return _in_makefile
    return _in_package if name == "package.json" else None


def _in_package(text: str) -> Commands:
    try:
        scripts = dict(json.loads(text).get("scripts") or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        return  # npm would run nothing of it either.
    start = max(0, text.find('"scripts"'))
    for name, command in scripts.items():
        if isinstance(command, str):
            yield text.count("\n", 0, max(start, text.find(json.dumps(name), start))) + 1, command


def _in_makefile(text: str) -> Commands:
    variables, rule = dict(_OWN_VARIABLES), {"@": ""}
    waiting: list[tuple[int, str, dict[str, str]]] = []
    number = 1
    for whole in re.split(r"(?<!\\)\n", text):
        line = whole.replace("\\\n", " ").replace("$$", _DOLLAR)
        if line.startswith("\t") or (line.startswith(" ") and rule["@"] and not _ASSIGNMENT.match(line)):
            waiting.append((number, line, rule))
        elif assigned := _ASSIGNMENT.match(line):
            name, kind, value = assigned[1], assigned[2], assigned[3].partition("#")[0].strip()
            value = f"$(shell {value})" if kind == "!" else value.replace(f"$({name})", variables.get(name, HOLE), 1)
            value = f"{variables.get(name, '')} {value}".strip() if kind == "+" else value
            variables[name] = value[: _MAX_LENGTH + 1]
            waiting += [(number, f": {value}", {})] if "shell " in assigned[3] or kind == "!" else []
        elif (found := _RULE.match(line)) and "(shell " not in found[1]:
            target, needs = found[1].strip().replace("%", HOLE), found[2].replace("%", HOLE).split() or [HOLE]
            rule = {"@": target, "<": needs[0], "^": " ".join(needs), "?": " ".join(needs), "*": HOLE}
            waiting += [(number, found[3], rule)] if found[3] else []
        elif "shell " in line and not line.lstrip().startswith("#"):
            waiting.append((number, f": {line[line.find('$') :]}", {}))
        number += whole.count("\n") + 1
    for number, command, automatic in waiting:
        yield number, _expanded(command, ChainMap(automatic, variables)).lstrip("@+- \t")


def _expanded(command: str, variables: Mapping[str, str]) -> str:
    """Raises RecursionError if it grows without end."""

    def value_of(reference: re.Match[str]) -> str:
        inside = reference[1] or reference[2] or reference[3] or ""
        if inside.startswith("shell "):
            return f"`{inside[6:]}`"
        # One that the file does not set comes from the environment, as it would for the shell.
        unset = f"{_DOLLAR}\ue002{inside}\ue003" if re.fullmatch(r"\w+", inside) else HOLE
        return variables.get(inside, unset)

    for _ in range(_MAX_DEPTH):
        command = _REFERENCE.sub(value_of, command, count=_MAX_REFERENCES)
        if len(command) > _MAX_LENGTH:
            raise RecursionError
    return command.replace("$(shell ", "$(").translate({ord(_DOLLAR): "$", 0xE002: "{", 0xE003: "}"})
