"""The one place that builds the core. Each part is imported and made when first needed, so commands start fast."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar, assert_never

from helse_desktop.base.home import Home
from helse_desktop.base.owner import Owner
from helse_desktop.model.policy import Level

if TYPE_CHECKING:
    from helse_desktop.access.credentials.vault import Vault
    from helse_desktop.access.gateway.grants import Grants
    from helse_desktop.boxes.base import Backend
    from helse_desktop.boxes.e2b.cloud import Cloud
    from helse_desktop.boxes.e2b.templates import Templates
    from helse_desktop.boxes.engine.discovery import Engines
    from helse_desktop.boxes.images.manager import Images
    from helse_desktop.boxes.levels import Levels
    from helse_desktop.boxes.packages.checking import Checker
    from helse_desktop.config.configuration import Configuration
    from helse_desktop.files.change_store import ChangeStore
    from helse_desktop.files.copy_cache import CopyCache
    from helse_desktop.files.workspaces.catalog import Workspaces
    from helse_desktop.runs.history.history import History
    from helse_desktop.store.database import Database

T = TypeVar("T")


class _part(Generic[T]):
    """Like `cached_property`, but made only once even when two threads ask together."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make
        self._lock = threading.Lock()

    def __get__(self, parts: Parts, _: object) -> T:
        with self._lock:
            if self._make.__name__ not in vars(parts):
                vars(parts)[self._make.__name__] = self._make(parts)
        made: T = vars(parts)[self._make.__name__]
        return made


class Parts:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ

    def close(self) -> None:
        for name in ("engines", "database", "owner"):
            if name in vars(self):
                getattr(self, name).close()

    def images_at(self, level: Level) -> Images | Templates | None:
        """What provides the images of a level's boxes, if they are made from one."""
        providers: dict[Level, Callable[[], Images | Templates]] = {
            Level.DOCKER: lambda: self.images,
            Level.E2B: lambda: self.templates,
        }
        return providers[level]() if level.traits.has_image else None

    def _backend(self, level: Level) -> Backend:
        """Where each level's backend is registered. mypy reports a level that is missing."""
        match level:
            case Level.HOST:
                from helse_desktop.boxes.host import HostBackend

                return HostBackend(self.home, self.environ, self.owner)
            case Level.JAIL:
                from helse_desktop.boxes.jail.backend import JailBackend

                return JailBackend(self.home, self.environ, self.owner)
            case Level.DOCKER:
                from helse_desktop.boxes.docker.backend import DockerBackend

                return DockerBackend(self.home, self.environ, self.owner, lambda: self.engines)
            case Level.E2B:
                from helse_desktop.boxes.e2b.backend import E2BBackend

                return E2BBackend(self.cloud)
            case Level.AUTO:
                raise ValueError("`auto` has no backend: resolve it to a level first.")
        assert_never(level)

    @_part
    def home(self) -> Home:
        home = Home.locate(self.environ)
        home.create()
        return home

    @_part
    def owner(self) -> Owner:
        return Owner(self.home.state / "owners")

    @_part
    def database(self) -> Database:
        from helse_desktop.store.database import Database

        return Database(self.home)

    @_part
    def history(self) -> History:
        from helse_desktop.runs.history.history import History

        return History(self.database)

    @_part
    def changes(self) -> ChangeStore:
        from helse_desktop.files.change_store import ChangeStore

        return ChangeStore(self.home)

    @_part
    def copies(self) -> CopyCache:
        from helse_desktop.files.copy_cache import CopyCache

        return CopyCache(self.home)

    @_part
    def workspaces(self) -> Workspaces:
        from helse_desktop.files.workspaces.catalog import Workspaces

        return Workspaces(self.home, self.database, self.owner, lambda: self.vault)

    @_part
    def configuration(self) -> Configuration:
        from helse_desktop.config.configuration import Configuration

        return Configuration(self.home, self.environ, self.database)

    @_part
    def engines(self) -> Engines:
        from helse_desktop.boxes.engine.discovery import Engines

        return Engines(self.environ)

    @_part
    def images(self) -> Images:
        from helse_desktop.boxes.images.manager import Images

        return Images(self.home, self.environ, self.database, self.engines)

    @_part
    def vault(self) -> Vault:
        from helse_desktop.access.credentials.vault import Vault

        return Vault(self.home, self.environ)

    @_part
    def grants(self) -> Grants:
        from helse_desktop.access.gateway.grants import Grants

        return Grants(self.database)

    @_part
    def package_checker(self) -> Checker:
        from helse_desktop.boxes.packages.checking import Checker

        return Checker(self.environ)

    @_part
    def cloud(self) -> Cloud:
        from helse_desktop.boxes.e2b.cloud import Cloud

        return Cloud(self.home, self.environ, self.owner, self.database, self.configuration, lambda: self.vault)

    @_part
    def templates(self) -> Templates:
        from helse_desktop.boxes.e2b.templates import Templates

        return Templates(self.home, self.database, self.cloud, lambda: self.images)

    @_part
    def levels(self) -> Levels:
        from helse_desktop.boxes.levels import Levels

        return Levels(self._backend)
