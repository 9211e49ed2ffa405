"""A command that the box does not have, and which image or level does."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.base.text import printable
from helse_desktop.boxes.user_tools.wanted import IN_DEFAULT_IMAGE
from helse_desktop.model.levels import LEVELS, Level
from helse_desktop.model.policy import DEFAULT_IMAGE, Policy
from helse_desktop.model.results import Lack, Origin, Remedy
from helse_desktop.runs.plan import Plan

_NAME = r"([\w+][\w.+-]{0,60})"
# As Bash, dash, env and make say it.
_NOT_FOUND = re.compile(
    rf"(?:: {_NAME}: command not found|: (?:\d+|exec): {_NAME}: not found"
    rf"|(?:env|make(?:\[\d+\])?): ['‘]?{_NAME}['’]?: No such file or directory)\r?$",  # noqa: RUF001
    re.MULTILINE,
)
# As Python and Node say it. Python says the same of any file, so only a well-known command counts.
_NOT_STARTED = re.compile(rf"No such file or directory: '{_NAME}'|spawn(?:Sync)? {_NAME} ENOENT")
# Debian's package for each, since every image of Helse's is Debian.
_PACKAGES = {
    **dict.fromkeys(("cargo", "rustc"), "cargo"),
    **dict.fromkeys(("go", "gofmt"), "golang-go"),
    **dict.fromkeys(("java", "javac", "jar"), "default-jdk-headless"),
    **dict.fromkeys(("ssh", "scp", "sftp"), "openssh-client"),
    "mvn": "maven default-jdk-headless",
    "psql": "postgresql-client",
    "mysql": "default-mysql-client",
    **{name: name for name in ("clang", "cmake", "ffmpeg", "gradle", "rsync", "ruby", "sqlite3", "wget")},
}


def missing_command(plan: Plan, untrusted_stderr: str, environ: Mapping[str, str]) -> tuple[Lack, ...]:
    """The first that the program complained of, for when no search for one was seen."""
    said = untrusted_stderr[-8000:]
    names = ["".join(groups) for groups in _NOT_FOUND.findall(said)]
    names += [
        name for groups in _NOT_STARTED.findall(said) if (name := "".join(groups)) in {*_PACKAGES, *IN_DEFAULT_IMAGE}
    ]
    return lack_of_command(plan, names[0], environ) if names else ()


def lack_of_command(plan: Plan, name: str, environ: Mapping[str, str]) -> tuple[Lack, ...]:
    """Empty if there is nothing to say about it."""
    policy = plan.policy
    if not policy.level.traits.isolates or not re.fullmatch(_NAME, name):
        return ()
    # What this machine has is for the person to know, and not for an agent.
    found = None if plan.request.origin is Origin.AGENT else shutil.which(name, path=environ.get("PATH", ""))
    program = Path(found) if found else None
    if program and (not program.is_absolute() or (plan.project and program.is_relative_to(plan.project))):
        program = None
    if policy.level.traits.has_image:
        return (_not_in_image(name, program, policy),)
    if program is None or program.parent.name == "shims" or program.is_relative_to("/usr"):
        return ()
    where = printable(str(program))
    text = (
        f"{where} is not in the sandbox, which gets installed toolchains and compiled programs, but not your scripts."
    )
    remedy = Remedy(f"Let it use {name}", {"read": [str(program)]})
    return (Lack((name,), text, f"To run it there, use --read {where}.", (remedy,), frozenset()),)


def level_with_own_tools() -> Level | None:
    """The isolated level that runs this machine's programs, if this system has one."""
    levels = (level for level in LEVELS if level.traits.isolates and level.traits.uses_host_tools)
    return next(levels) if sys.platform == "linux" else None


def _not_in_image(name: str, program: Path | None, policy: Policy) -> Lack:
    ways, remedies = [], []
    if name in IN_DEFAULT_IMAGE and policy.level.traits.has_local_image and policy.image != DEFAULT_IMAGE:
        ways.append(f"The image {DEFAULT_IMAGE} has it: use --image {DEFAULT_IMAGE}.")
        remedies.append(Remedy(f"Use the image {DEFAULT_IMAGE}", {"image": DEFAULT_IMAGE}))
    if program and (level := level_with_own_tools()):
        ways.append(f"This machine has it, and {level.label} runs your own tools: use --level {level.value}.")
        remedies.append(Remedy(f"Run in {level.label}", {"level": level.value}))
    if name in _PACKAGES:
        line = f"RUN apt-get update && apt-get install -y {_PACKAGES[name]}"
        ways.append(f"For an image that has it, put `{line}` in the project's sandbox.Dockerfile.")
    elif not remedies:
        ways.append(
            "If it is a program, add its package with --with, or install it in the project's sandbox.Dockerfile."
        )
    return Lack((name,), f"This sandbox's image has no command {name}.", " ".join(ways), tuple(remedies), frozenset())
