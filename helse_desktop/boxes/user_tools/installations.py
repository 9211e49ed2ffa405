"""Which folders make up an installed toolchain. Only the parts named here are shown, never the folder above them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

_COMPILER = ("bin", "lib", "lib64", "libexec", "include", "share")


@dataclass(frozen=True)
class _Shape:
    marks: tuple[str, ...]  # all of them are there
    parts: tuple[str, ...]


_SHAPES = (
    _Shape(("conda-meta", "bin"), (*_COMPILER, "go", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu")),
    _Shape(("Cellar", "opt"), ("bin", "Cellar", "opt", "lib", "share")),
    _Shape(("pkg/tool", "src/runtime"), ("bin", "pkg", "src", "lib", "misc", "VERSION", "go.env")),
    _Shape(("release", "bin/java"), ("bin", "lib", "conf", "jre", "jmods", "include", "release")),
    _Shape(("bin/m2.conf", "boot"), ("bin", "boot", "lib", "conf/logging")),
    _Shape(("bin/gradle", "lib/plugins"), ("bin", "lib")),
    _Shape(("bin/rustup", "env"), ("bin",)),
    _Shape(("bin/rustc", "lib/rustlib"), _COMPILER),
    _Shape(("bin/clang", "lib/clang"), _COMPILER),
    _Shape(("bin", "lib/gcc", "libexec/gcc"), _COMPILER),
    _Shape(("bin/cmake", "bin/ctest", "share"), ("bin", "share")),
    _Shape(("bin/node", "include/node"), ("lib/node_modules", "include/node")),
)
_OF_SDKMAN = ("bin", "lib", "libexec")
_OF_PNPM = (".tools", "global", "nodejs")
_JAVA_PASSWORDS = ("conf/management/jmxremote.password", "jre/lib/management/jmxremote.password")
_CREDENTIAL = re.compile(rb"(?i)://[^/\s]*@|auth|password|token|key")


def parts_of(prefix: Path, home: Path) -> list[Path]:
    """Nothing unless `prefix`, a real path, has the shape of an installation."""
    if home.is_relative_to(prefix) or prefix == home / ".local":  # These hold far more than one.
        return []
    shapes = (shape for shape in _SHAPES if all(os.access(f"{prefix}/{mark}", os.F_OK) for mark in shape.marks))
    names = next((shape.parts for shape in shapes), ())
    if not names and prefix.parts[-4:-2] == (".sdkman", "candidates"):
        names = _OF_SDKMAN
    return within(prefix, names)


def pnpm_parts(folder: Path) -> list[Path]:
    return within(folder, _OF_PNPM) if folder.name == "pnpm" else []


def within(prefix: Path, names: tuple[str, ...]) -> list[Path]:
    """Those that are there. One that is a link could lead anywhere, so it must stay below `prefix`."""
    present = (name for name in names if os.path.exists(f"{prefix}/{name}"))
    return [prefix / name for name in present if _stays_below(str(prefix), name)]


def _stays_below(prefix: str, name: str) -> bool:
    is_plain = "/" not in name and not os.path.islink(f"{prefix}/{name}")
    return is_plain or os.path.realpath(f"{prefix}/{name}").startswith(f"{prefix}/")


def credentials_in(prefix: Path) -> dict[Path, bytes]:
    """The files of an installation where its owner may have put credentials, each with a harmless content."""
    covers = {**dict.fromkeys(_JAVA_PASSWORDS, b""), "conf/settings.xml": b"<settings/>\n"}
    found = {prefix / name: content for name, content in covers.items() if os.path.isfile(f"{prefix}/{name}")}
    # These also hold what their tool cannot do without.
    for name in ("go.env", "go/go.env", "etc/npmrc", "lib/node_modules/npm/npmrc"):
        lines = read_start(f"{prefix}/{name}").splitlines(keepends=True)
        kept = [line for line in lines if not _CREDENTIAL.search(line)]
        if kept != lines:
            found[prefix / name] = b"".join(kept)
    return found


def read_start(path: Path | str, size_bytes: int = 1 << 20) -> bytes:
    try:
        if os.path.isfile(path):
            with open(path, "rb", buffering=0) as file:
                return file.read(size_bytes)
    except OSError:
        pass
    return b""
