"""Which of the person's tools a run may need. Each costs a container some mounts, so it gets no others."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.boxes.user_tools.downloads import names_near_the_top
from helse_desktop.boxes.user_tools.programs import is_system, own_program

IN_DEFAULT_IMAGE = frozenset(
    ("bc", "cc", "curl", "esbuild", "g++", "gcc", "git", "jq", "make", "node", "npm", "npx", "unzip", "zip")
)
_NAME = re.compile(r"\w[\w.+-]{0,60}", re.ASCII)
_MAX_OTHERS = 8


@dataclass(frozen=True)
class Kit:
    """Commands that are borrowed together. The first gives it its name."""

    commands: tuple[str, ...]
    check: str  # a line for the shell, which succeeds where they work
    build_files: tuple[str, ...] = ()
    downloads: str = ""  # the folder of the home under which its dependencies are
    needs: str = ""  # an earlier kit


_RUST = ("cargo", "rustc", "rustdoc", "rustfmt", "rustup", "cargo-fmt", "cargo-clippy", "clippy-driver")
_JAVA = ("java", "javac", "jar", "javadoc", "javap", "jshell", "keytool")
_COREPACK = ".cache/node/corepack"
NODE = Kit(("node", "npm", "npx", "corepack"), "node --version && npm --version", ("package.json",))
KITS = {
    kit.commands[0]: kit
    for kit in (
        NODE,
        Kit(("pnpm", "pnpx"), "pnpm --version", ("pnpm-lock.yaml",), _COREPACK, needs="node"),
        Kit(("yarn", "yarnpkg"), "yarn --version", ("yarn.lock",), _COREPACK, needs="node"),
        Kit(("poetry",), "poetry --version", ("poetry.lock",)),
        Kit(_RUST, "cargo --version && rustc --version", ("Cargo.toml",), ".cargo"),
        Kit(("go", "gofmt"), "go list errors", ("go.mod", "go.work"), "go"),
        Kit(_JAVA, "java -version", ("pom.xml", "build.gradle", "build.gradle.kts")),
        Kit(("mvn",), "mvn --version", ("pom.xml",), ".m2", needs="java"),
    )
}


def kit_of(name: str) -> Kit:
    """Any other program is borrowed if the image has none of that name, and it starts: 126 and up mean it did not."""
    return KITS.get(name) or Kit(
        (name,), f'! PATH="${{PATH#*:}}" command -v {name} && {{ {name} --version; [ $? -lt 126 ]; }}'
    )


def wanted_tools(programs: Iterable[str], project: Path | None, environ: Mapping[str, str]) -> tuple[str, ...]:
    """The kits for the project's build files and for the `programs` that the code names, if this machine has them."""
    named = dict.fromkeys(filter(_NAME.fullmatch, programs))
    files = names_near_the_top(project) if project else set()
    # The image has a Node. Only a project has packages that were installed for the person's.
    is_named = {name: kit is not NODE and not named.keys().isdisjoint(kit.commands) for name, kit in KITS.items()}
    names = {name for name, kit in KITS.items() if is_named[name] or not files.isdisjoint(kit.build_files)}
    names |= {KITS[name].needs for name in names}
    known = IN_DEFAULT_IMAGE.union(*(kit.commands for kit in KITS.values()))
    others = [
        name
        for name in named
        if name not in known and (program := own_program(name, environ)) and not is_system(program.resolve())
    ]
    return (*(name for name in KITS if name in names and own_program(name, environ)), *sorted(others[:_MAX_OTHERS]))
