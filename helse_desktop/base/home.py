"""Where Helse keeps its settings, state and caches."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.errors import HelseError

_APP_NAME = "helse-desktop"


@dataclass(frozen=True)
class Home:
    config: Path
    state: Path  # what cannot be made again: history, changes, secrets
    cache: Path  # what can: staged copies, installed packages

    @classmethod
    def locate(cls, environ: Mapping[str, str]) -> Home:
        if chosen := environ.get("HELSE_HOME", "").strip():
            return cls.under(Path(chosen).expanduser())
        import platformdirs

        folders = platformdirs.PlatformDirs(_APP_NAME, appauthor=False)
        return cls(folders.user_config_path, folders.user_data_path, folders.user_cache_path)

    @classmethod
    def under(cls, folder: Path) -> Home:
        folder = folder.resolve()
        return cls(folder / "config", folder / "state", folder / "cache")

    @property
    def folders(self) -> tuple[Path, Path, Path]:
        return self.config, self.state, self.cache

    @property
    def id(self) -> str:
        """Tells this home's containers and keyring entries from those of another."""
        return hashlib.sha256(os.fsencode(self.state)).hexdigest()[:12]

    def create(self) -> None:
        """Make the folders, private to the user."""
        for folder in self.folders:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise HelseError(
                    f"Helse cannot create its folder {folder}: {error.strerror}.",
                    "Set HELSE_HOME to a folder that you can write to.",
                ) from error
