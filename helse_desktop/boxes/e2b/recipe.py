"""Turns a Dockerfile into one that E2B can build, and that gives the same box as it would under Docker.

E2B forgets ENV after the build, does not let one ENV see another, and runs every step in a login shell, which resets
PATH. So each variable is also written to a login script, which later steps and Helse's own command all read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from helse_desktop.boxes.images import recipes
from helse_desktop.boxes.images.dockerfile import Dockerfile, DockerfileError
from helse_desktop.boxes.images.names import preset_of, shortest

# Helse starts its own command at every level. E2B would start a CMD as a service, and knows none of the others.
_UNUSED = ("CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "ONBUILD", "STOPSIGNAL", "VOLUME")
_SCRIPT = "/etc/profile.d/zz-helse.sh"
# A shell's own entry in /proc still has the base image's variables. Any USER must be able to add to the script.
_BEGIN = (
    f"RUN mkdir -p /etc/profile.d && grep -zvE '^(HOME|USER|LOGNAME|PWD|SHLVL|_|E2B_[A-Z_]*)=' /proc/$$/environ"
    f" | while read -rd '' entry; do printf 'export %q\\n' \"$entry\"; done > {_SCRIPT} && chmod 666 {_SCRIPT}"
)
_END = ("USER root", f"RUN chmod 644 {_SCRIPT}")
_WORD = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{[^{}]*\}|\S)+""")
_PIECE = re.compile(r"""\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)"|([^\\'"]+|.)""")


@dataclass(frozen=True)
class Recipe:
    text: str
    lines: tuple[int, ...]  # for each line of the text, the one that it had in the Dockerfile, or 0

    def original_line(self, number: int) -> int:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else 0


def recipe_of(dockerfile: Dockerfile) -> Recipe:
    lines = [*_lines_of(dockerfile), *((line, 0) for line in _END)]
    return Recipe("".join(f"{line}\n" for line, _ in lines), tuple(number for _, number in lines))


def _lines_of(dockerfile: Dockerfile) -> Iterator[tuple[str, int]]:
    steps = dockerfile.instructions
    stages = [step for step in steps if step.keyword == "FROM"]
    if len(stages) > 1:
        raise DockerfileError(
            dockerfile.path, stages[1].line, "E2B cannot build a Dockerfile with several stages.", "Use a single FROM."
        )
    written = [(line, number) for number, line in enumerate(dockerfile.followed_by("").rstrip("\n").split("\n"), 1)]
    yield from written[: steps[0].line - 1]  # Its directives are there.
    for step, end in zip(steps, [*(step.line - 1 for step in steps[1:]), len(written)], strict=True):
        # No registry has a preset, so its steps take the place of the FROM that names it.
        if step.keyword == "FROM" and (preset := preset_of(shortest(dockerfile.bases[0]))):
            for line, _ in _lines_of(recipes.read_dockerfile(preset.dockerfile)):
                yield line[:-1] + dockerfile.escape if line.endswith("\\") else line, 0
            continue
        if step.keyword == "ENV":
            yield f"RUN printf 'export %q\\n' {' '.join(_assignments(step.arguments))} >> {_SCRIPT}", step.line
        if step.keyword not in _UNUSED:
            yield from written[step.line - 1 : end]
        if step.keyword == "FROM":
            yield _BEGIN, 0


def _assignments(arguments: str) -> list[str]:
    """Each as one word of Bash, in which variables are expanded and no command is run."""
    words = _WORD.findall(arguments)
    if "=" not in words[0]:  # The older form: ENV NAME and its value.
        words = [f"{words[0]}={arguments.removeprefix(words[0]).strip()}"]
    return ['"' + "".join(map(_quoted, _PIECE.finditer(word))) + '"' for word in words]


def _quoted(piece: re.Match[str]) -> str:
    escaped, literal, in_quotes, bare = piece.groups()
    if (text := escaped or literal) is not None:
        return re.sub(r'[\\"`$]', r"\\\g<0>", text)
    # What is escaped already stays so. A `$` stays live only before a name.
    special = r'\\[\\"$]|([\\"`]|\$(?!\{?[A-Za-z_]))'
    return re.sub(special, lambda found: f"\\{found[1]}" if found[1] else found[0], in_quotes or bare or "")
