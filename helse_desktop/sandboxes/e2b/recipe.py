"""Turns a Dockerfile into one that E2B can build, and that gives the same box as it would under Docker."""

from __future__ import annotations

from dataclasses import dataclass

from helse_desktop.images import recipes
from helse_desktop.images.dockerfile import Dockerfile, DockerfileError
from helse_desktop.images.names import preset_of, shortest
from helse_desktop.sandboxes.e2b.link import ENVIRONMENT_FILE

# Helse starts its own command at every level. E2B would start a CMD as a service, and knows none of the others.
_UNUSED = ("CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "ONBUILD", "STOPSIGNAL", "VOLUME")
_SAVE_ENVIRONMENT = f"USER root\nRUN env -0 > {ENVIRONMENT_FILE}"


@dataclass(frozen=True)
class Recipe:
    text: str
    lines: tuple[int, ...]  # for each line of the text, the one that it had in the Dockerfile, or 0

    def original_line(self, number: int) -> int:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else 0


def recipe_of(dockerfile: Dockerfile) -> Recipe:
    stages = [step for step in dockerfile.instructions if step.keyword == "FROM"]
    if len(stages) > 1:
        raise DockerfileError(
            dockerfile.path, stages[1].line, "E2B cannot build a Dockerfile with several stages.", "Use a single FROM."
        )
    # No registry has a preset, so its steps take the place of the FROM that names it.
    preset = preset_of(shortest(dockerfile.bases[0]))
    base = recipes.read_dockerfile(preset.dockerfile).text.split("\n") if preset else []
    starts = {step.line: step.keyword for step in dockerfile.instructions}
    kept: list[tuple[str, int]] = []
    keyword = ""
    own = dockerfile.followed_by("").removesuffix("\n").split("\n")
    for number, line in enumerate(own, 1):
        keyword = starts.get(number, keyword)
        if keyword == "FROM" and base:
            kept += [(_continued(text, dockerfile.escape), 0) for text in base] if number in starts else []
        elif keyword not in _UNUSED:
            kept.append((line, number))
    text = "\n".join([*(line for line, _ in kept), _SAVE_ENVIRONMENT, ""])
    return Recipe(text, tuple(number for _, number in kept))


def _continued(line: str, escape: str) -> str:
    return line[:-1] + escape if line.endswith("\\") else line
