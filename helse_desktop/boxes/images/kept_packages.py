"""Writing a run's packages into the project's sandbox.Dockerfile, so that later runs need not ask for them."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.text import Decoded, printable, read_text_file
from helse_desktop.boxes.images.dockerfile import MAX_FILE_BYTES, Dockerfile, parse_dockerfile
from helse_desktop.model.languages import Installer

NPM_FOLDER = "/opt/npm"
_COMMANDS = {
    # The variable lets pip install beside a distribution's own Python. An older pip ignores it.
    Installer.PIP: "RUN PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir {}",
    # `import` finds no global package, but it does look in every folder above the script.
    Installer.NPM: f"RUN npm install --prefix {NPM_FOLDER} {{}} && ln -sfn {NPM_FOLDER}/node_modules /node_modules",
}
_NPM_COMMANDS = f"ENV PATH=$PATH:{NPM_FOLDER}/node_modules/.bin"


@dataclass(frozen=True)
class Addition:
    path: Path
    before: Decoded | None  # None when the file is new
    text: str  # all that it will hold
    lines: tuple[str, ...]  # what is new in it; none if it names every package already


def plan_addition(path: Path, start: str, packages: Mapping[Installer, Sequence[str]]) -> Addition:
    """`start` is what the file begins with if it is new."""
    before = read_text_file(path, MAX_FILE_BYTES) if os.path.lexists(path) else None
    dockerfile = parse_dockerfile(before.text if before else start, path)
    lines = lines_for(packages, dockerfile)
    text = dockerfile.text
    if text.rstrip().endswith(dockerfile.escape):  # It would swallow the next line.
        text = dockerfile.followed_by("")
    text = text.rstrip("\n") + "\n\n" + "".join(f"{line}\n" for line in lines)
    return Addition(path, before, text, tuple(lines if before or not lines else text.splitlines()))


def lines_for(packages: Mapping[Installer, Sequence[str]], dockerfile: Dockerfile) -> list[str]:
    steps = dockerfile.instructions
    stage = steps[max(number for number, step in enumerate(steps) if step.keyword == "FROM") :]
    lines = []
    for installer, names in packages.items():
        if private := [name for name in names if "@" in name.partition("://")[2].partition("/")[0]]:
            package = printable(private[0].partition("@")[0].strip())
            raise InputError(f"The address of {package} holds a login, which does not belong in a Dockerfile.")
        there = {word for step in stage if f"{installer.value} install" in step.text for word in step.text.split()}
        if new := [quoted for name in names if (quoted := shlex.quote(name)) not in there]:
            lines.append(_COMMANDS[installer].format(" ".join(new)))
            lines += [_NPM_COMMANDS] if installer is Installer.NPM and _NPM_COMMANDS not in dockerfile.text else []
    user = next((step for step in reversed(stage) if step.keyword == "USER"), None)
    return ["USER root", *lines, user.text] if lines and user and user.arguments != "root" else lines


def write_addition(addition: Addition) -> None:
    path, before = Path(os.path.realpath(addition.path)), addition.before
    try:
        if before is None:
            with addition.path.open("xb") as file:
                file.write(addition.text.encode())
            return
        if read_text_file(path, MAX_FILE_BYTES) != before:
            raise ConflictError(f"{path.name} has just changed, so nothing was added.", "Try again.")
        descriptor, draft = tempfile.mkstemp(prefix=".helse-", dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(before.encode(addition.text))
            shutil.copymode(path, draft)
            os.replace(draft, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
