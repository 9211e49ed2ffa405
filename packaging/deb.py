"""A Debian package around the folder bundle."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

_HOME = Path("opt/helse-desktop")
_COMPLETIONS = {
    "bash": "usr/share/bash-completion/completions/helse",
    "zsh": "usr/share/zsh/vendor-completions/_helse",
    "fish": "usr/share/fish/vendor_completions.d/helse.fish",
}
_CONTROL = """\
Package: helse-desktop
Version: {version}
Architecture: {architecture}
Maintainer: {maintainer}
Installed-Size: {size_kb}
Depends: {libraries}, ca-certificates, python3 (>= 3.8)
Recommends: bubblewrap, fonts-dejavu-core
Suggests: docker.io | docker-ce | podman, gnome-keyring, nodejs
Section: devel
Priority: optional
Description: run code that an AI wrote, in isolation
 Helse Desktop shows what a script will do, runs it on a copy of your project
 in a jail, a container or a cloud machine, and shows what it changed as a
 diff to apply. It has a window, a command line and an MCP server.
"""
_PROFILE = "usr/share/helse-desktop/apparmor-profile"
# AppArmor before version 4 needs no profile, and would fail on this one at every boot.
_SCRIPTS = {
    "postinst": f"""\
if [ "$1" = configure ] && [ -d /etc/apparmor.d ] && apparmor_parser -QK /{_PROFILE} >/dev/null 2>&1; then
    cp /{_PROFILE} /etc/apparmor.d/helse-desktop
    apparmor_parser --replace /etc/apparmor.d/helse-desktop || true  # It cannot be loaded in a container.
fi
""",
    "postrm": """\
if [ "$1" != upgrade ] && [ -f /etc/apparmor.d/helse-desktop ]; then
    apparmor_parser --remove /etc/apparmor.d/helse-desktop >/dev/null 2>&1 || true
    rm /etc/apparmor.d/helse-desktop
fi
""",
}


def build(bundle: Path, version: str, work: Path, output: Path) -> Path:
    root = work / "debian" / "helse-desktop"  # where dpkg-shlibdeps expects a package's files
    shutil.rmtree(root.parent, ignore_errors=True)
    (root / "DEBIAN").mkdir(parents=True)
    shutil.copytree(bundle, root / _HOME, symlinks=True)
    _add_to_the_system(root)
    for name, script in _SCRIPTS.items():
        (root / "DEBIAN" / name).write_text(f"#!/bin/sh\nset -e\n{script}", encoding="utf-8")
        (root / "DEBIAN" / name).chmod(0o755)
    size_kb = _normalise(root)
    architecture = _ask("dpkg", "--print-architecture")
    control = _CONTROL.format(
        version=version,
        architecture=architecture,
        maintainer=os.environ.get("DEBEMAIL") or "The Helse Desktop contributors",
        size_kb=size_kb,
        libraries=_needed_libraries(root, work),
    )
    (root / "DEBIAN" / "control").write_text(control, encoding="utf-8")
    package = output / f"helse-desktop_{version}_{architecture}.deb"
    _ask("dpkg-deb", "--root-owner-group", "-Zxz", "-z2", "--build", root, package)
    return package


def _add_to_the_system(root: Path) -> None:
    inside = root / _HOME / "_internal"
    resources = inside / "helse_desktop/_bundled/resources"
    files = {
        _PROFILE: Path(__file__).with_name("apparmor-profile").read_text("utf-8"),
        "usr/share/applications/helse-desktop.desktop": (resources / "helse-desktop.desktop").read_text("utf-8"),
        "usr/share/icons/hicolor/scalable/apps/helse-desktop.svg": (resources / "icons/app.svg").read_text("utf-8"),
        "usr/share/doc/helse-desktop/copyright": (inside / "licences/helse-desktop/LICENSE").read_text("utf-8")
        + f"\nFor the software that comes with it, see /{_HOME}/_internal/licences/NOTICE.txt.\n",
        **{path: _ask(root / _HOME / "helse", "completion", shell) + "\n" for shell, path in _COMPLETIONS.items()},
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")
    (root / "usr/bin").mkdir()
    for name in ("helse", "helse-desktop"):
        (root / "usr/bin" / name).symlink_to("/" / _HOME / name)


def _normalise(root: Path) -> int:
    """Make everything readable by all, whatever the builder's umask, and return the size in kB."""
    size_kb = 0
    for path in (root, *root.rglob("*")):
        if not path.is_symlink():
            status = path.stat()
            path.chmod(0o755 if status.st_mode & 0o100 else 0o644)
            size_kb += -(-status.st_size // 1024) if path.is_file() else 1
    return size_kb


def _needed_libraries(root: Path, work: Path) -> str:
    """The packages that hold what the bundle links to. This fails if a library is neither in it nor on the system."""
    (root.parent / "control").write_text("Source: helse-desktop\n\nPackage: helse-desktop\nArchitecture: any\n")
    libraries = [path for path in root.rglob("*.so*") if not path.is_symlink() and _is_elf(path)]
    own_folders = sorted({f"-l{path.parent}" for path in libraries})
    command = ("dpkg-shlibdeps", "-O", "--warnings=0", "-xhelse-desktop", *own_folders, root / _HOME / "helse")
    return _ask(*command, *libraries, cwd=work).removeprefix("shlibs:Depends=")


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _ask(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
