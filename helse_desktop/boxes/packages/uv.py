"""Installing with uv, which is several times faster than pip, wherever it can honour the person's pip settings."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.access.gateway.install_gateway import LOCAL_SOURCES
from helse_desktop.access.hosts import Scope, scope_of
from helse_desktop.base.bundled import bundled
from helse_desktop.boxes.packages.pip_sources import MINIMUM_AGE, addresses_in, is_on
from helse_desktop.boxes.packages.sources import targets_of


def lend_uv(folder: Path) -> Path | None:
    """Blocks. Makes `folder`, with Helse's own uv in it and nothing else."""
    try:
        if not (program := bundled("uv/uv")).is_file():
            from uv import find_uv_bin

            program = Path(find_uv_bin())
        folder.mkdir()
        shutil.copyfile(program, folder / "uv")
        for path in (folder, folder / "uv"):
            os.chmod(path, 0o755)
    except (ImportError, OSError):
        return None
    return folder


def uv_options(settings: Mapping[str, str]) -> list[str] | None:
    """pip's `settings` as uv's options, or None if uv would choose otherwise than pip.

    The addresses are not among them, since they may hold passwords, and anyone can read a command line.
    """
    if is_on(settings, "prefer-binary") or ("only-binary" in settings and "no-binary" in settings):
        return None
    others = targets_of(addresses_in({**settings, "index-url": ""}))
    if MINIMUM_AGE in settings and any(target != LOCAL_SOURCES for target in others):
        return None  # Where one index gives no dates, pip stops, and uv takes another index's package of that name.
    trusted = settings.get("trusted-host", "").lower().split()
    for target in targets_of(address for address in addresses_in(settings) if address.lower().startswith("http:")):
        if scope_of(target.host) is not Scope.LOOPBACK and target.host not in trusted and str(target) not in trusted:
            return None  # pip passes over such an index.
    options = ["--index-strategy=unsafe-best-match"]  # the best version on any index, as pip takes it
    options += [f"--trusted-host={host}" for host in trusted]
    for name in ("only-binary", "no-binary"):
        options += [f"--{name}={value}" for value in settings.get(name, "").replace(",", " ").split()]
    for name, flag in (("no-index", "--no-index"), ("pre", "--prerelease=allow")):
        options += [flag] if is_on(settings, name) else []
    return options + ([f"--exclude-newer={settings[MINIMUM_AGE]}"] if MINIMUM_AGE in settings else [])
