"""Guessing the command that runs a project's tests."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode

# Given a file's name at the top of the project, its first bytes.
Reader = Callable[[str], bytes]

_NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_PYTEST_FILES = {"pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py"}
_PYTHON_TEST = re.compile(r"(?:tests?/(?:[^/]+/)?)?(?:test_[^/]*|[^/]*_test)\.py")
# The first file that a project has decides.
_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "gradlew": "./gradlew test",
    "build.gradle": "gradle test",
    "build.gradle.kts": "gradle test",
    "build.sbt": "sbt test",
    "deno.json": "deno test",
    "mix.exs": "mix test",
    "Package.swift": "swift test",
    "build.zig": "zig build test",
    ".rspec": "bundle exec rspec",
    "phpunit.xml": "vendor/bin/phpunit",
    "phpunit.xml.dist": "vendor/bin/phpunit",
}


def guess_test_command(paths: Collection[str], read: Reader) -> str:
    """`paths` are the project's files, at least those at its top and in `test` or `tests`. "" when nothing fits."""

    def text(name: str) -> str:
        try:
            return decode(read(name), name).text if name in paths else ""
        except InputError:
            return ""

    return next(_candidates(paths, text), "")


def _candidates(paths: Collection[str], text: Callable[[str], str]) -> Iterator[str]:
    """A language's own runner comes before `make`, whose recipes often install things first."""
    if _PYTEST_FILES.intersection(paths) or any(
        re.search(r"(?m)^\[(tool[.:])?pytest", text(n)) for n in _PYTEST_SETTINGS
    ):
        yield "python -m pytest"
    if "manage.py" in paths:
        yield "python manage.py test"
    yield from (command for name, command in _BY_FILE.items() if name in paths)
    package = _package(text("package.json"))
    script = scripts.get("test") if isinstance(scripts := package.get("scripts"), dict) else None
    if script and "no test specified" not in str(script):  # That is what `npm init` writes.
        named = str(package.get("packageManager", "")).partition("@")[0]
        runner = next((runner for lock, runner in _NODE_RUNNERS.items() if lock in paths), "npm")
        yield f"{named if named in ('pnpm', 'yarn') else runner} test"
    if any(map(_PYTHON_TEST.fullmatch, paths)):
        yield "python -m pytest"
    if any(path.endswith((".sln", ".slnx", ".csproj")) and "/" not in path for path in paths):
        yield "dotnet test"
    makefile = text("GNUmakefile") or text("makefile") or text("Makefile")
    yield from (f"make {target}" for target in ("test", "check") if re.search(rf"(?m)^{target}\s*:(?!=)", makefile))
    if package.get("workspaces") and _NODE_RUNNERS.keys().isdisjoint(paths):
        yield "npm test --workspaces --if-present"


def _package(text: str) -> dict[str, object]:
    try:
        package = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return package if isinstance(package, dict) else {}
