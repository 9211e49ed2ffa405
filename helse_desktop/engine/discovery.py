"""Connecting to the engine, or saying why there is none."""

from __future__ import annotations

import os
import shutil
import socket
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from helse_desktop.engine.endpoints import Endpoint, chosen_endpoint, usual_endpoints
from helse_desktop.engine.errors import engine_errors
from helse_desktop.errors import UnavailableError
from helse_desktop.text import printable

if TYPE_CHECKING:
    from helse_desktop.engine.client import Client
    from helse_desktop.engine.dialing import Dialer

_OLDEST_API = "1.24"
_PING_TIMEOUT_S = 10
_SHARING_MACHINES = ("docker desktop", "docker-desktop", "colima", "orbstack", "rancher")


class Engine:
    """An engine that has answered. All of its calls block."""

    def __init__(self, dialer: Dialer, version: Mapping[str, Any]) -> None:
        self.dialer = dialer
        self.url = dialer.endpoint.url
        self.source = dialer.endpoint.source
        self.version = str(version.get("Version", ""))
        self.is_podman = any("podman" in str(part.get("Name")).lower() for part in version.get("Components") or ())
        self._api_version = str(version["ApiVersion"])
        self.api = self.new_client()

    def new_client(self) -> Client:
        """A client of the caller's own, for long work that may have to be interrupted."""
        from helse_desktop.engine.client import Client

        return Client(self.dialer, self._api_version)

    @cached_property
    def info(self) -> dict[str, Any]:
        with engine_errors("describe itself"):
            return self.api.info()

    @property
    def is_local(self) -> bool:
        """Whether this machine's folders can be bind-mounted."""
        return shares_our_files(self.dialer.endpoint, self.info, socket.gethostname())

    @property
    def is_rootless(self) -> bool:
        return any("rootless" in option for option in self.info.get("SecurityOptions") or ())

    @property
    def runtimes(self) -> tuple[str, ...]:
        """The container runtimes that can be chosen, such as gVisor's `runsc`."""
        return tuple(sorted(name for name in self.info.get("Runtimes") or () if not name.startswith("io.containerd.")))


class Engines:
    def __init__(self, environ: Mapping[str, str], candidates: Sequence[Endpoint] | None = None) -> None:
        """`candidates` replaces the usual places, which are tried when the user has chosen no engine."""
        self._environ = environ
        self._candidates = candidates
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    def connect(self, *, check: bool = True) -> Engine:
        """The engine found before, while it answers. Without `check`, that is taken on trust."""
        with self._lock:
            if check and self._engine is not None and not _answers(self._engine):
                self._forget()
            if self._engine is None:
                self._engine = self._find()
            return self._engine

    def close(self) -> None:
        with self._lock:
            self._forget()

    def _forget(self) -> None:
        if self._engine is not None:
            self._engine.api.close()
            self._engine = None

    def _find(self) -> Engine:
        # Code must never run on another engine than the one that was chosen, so there is no falling through.
        if chosen := chosen_endpoint(self._environ):
            return _open(chosen, self._environ, chosen=True)
        failures = []
        for endpoint in usual_endpoints(self._environ) if self._candidates is None else self._candidates:
            if endpoint.scheme != "unix" or os.path.exists(endpoint.socket_path):
                try:
                    return _open(endpoint, self._environ, chosen=False)
                except UnavailableError as failure:
                    failures.append(failure)
        if failures:
            # An engine that runs but keeps us out says more than a socket that was left behind.
            raise max(failures, key=lambda failure: isinstance(failure.__cause__, PermissionError))
        raise _no_engine(self._environ)


def shares_our_files(endpoint: Endpoint, info: Mapping[str, Any], hostname: str) -> bool:
    """A local socket is not enough: it may be forwarded from another machine, or mounted into our container."""
    if endpoint.scheme not in ("unix", "npipe"):
        return False
    if str(info.get("DockerRootDir")).startswith("/var/snap/"):  # A snap cannot see hidden folders or /tmp.
        return False
    machine = f"{info.get('Name')} {info.get('OperatingSystem')}".lower()
    return info.get("Name") == hostname or any(name in machine for name in _SHARING_MACHINES)


def _answers(engine: Engine) -> bool:
    try:
        return engine.api.get(f"{engine.api.base_url}/_ping", timeout=_PING_TIMEOUT_S).ok
    except OSError:
        return False


def _open(endpoint: Endpoint, environ: Mapping[str, str], *, chosen: bool) -> Engine:
    from helse_desktop.engine.dialing import Dialer

    dialer = None
    try:
        dialer = Dialer(endpoint, environ)
        if endpoint.scheme == "unix":
            dialer.open().close()  # Fail before the SDK, which is slow to import, is needed.
        from helse_desktop.engine.client import Client

        with Client(dialer, _OLDEST_API, _PING_TIMEOUT_S) as client:
            return Engine(dialer, client.version(api_version=False))
    except Exception as error:  # Whatever is at that address may answer anything.
        cause = _root_cause(error)
        raise _unreachable(endpoint, cause, dialer.complaint if dialer else "", chosen=chosen) from cause


def _root_cause(error: BaseException) -> BaseException:
    """The system's own error, from under those that the HTTP libraries wrap around it."""
    inner: BaseException | None = error
    while inner is not None:
        if isinstance(inner, OSError) and not type(inner).__module__.startswith("requests"):
            return inner
        wrapped = (argument for argument in inner.args if isinstance(argument, BaseException))
        inner = inner.__cause__ or next(wrapped, inner.__context__)
    return error


def _unreachable(endpoint: Endpoint, cause: BaseException, complaint: str, *, chosen: bool) -> UnavailableError:
    import ssl

    where = f"{printable(endpoint.url)} ({endpoint.source})"
    other = f" Or point {endpoint.source} at another engine." if chosen else ""
    if endpoint.scheme == "ssh":
        reason = "ssh is not installed" if isinstance(cause, FileNotFoundError) else complaint or "it hung up"
        return UnavailableError(
            f"Docker at {where} cannot be reached: {printable(reason).rstrip('.')}.",
            f"Check that ssh gets in there without asking for a password, and that `docker info` works there.{other}",
        )
    if isinstance(cause, ssl.SSLError):
        return UnavailableError(
            f"No secure connection could be made to Docker at {where}: {cause.strerror or cause}.",
            f"Check ca.pem, cert.pem and key.pem in {endpoint.tls.folder if endpoint.tls else 'DOCKER_CERT_PATH'}.",
        )
    if isinstance(cause, PermissionError):
        return UnavailableError(
            f"Permission denied: you may not use Docker at {where}.",
            "Run `sudo usermod -aG docker $USER` and log in again, or use rootless Docker.",
        )
    if isinstance(cause, TimeoutError):
        return UnavailableError(f"Docker at {where} does not answer.", f"Restart it.{other}")
    if isinstance(cause, FileNotFoundError | ConnectionRefusedError):
        return UnavailableError(f"Docker is not running at {where}.", _how_to_start(endpoint.url) + other)
    if isinstance(cause, OSError) and cause.strerror:
        return UnavailableError(f"Docker at {where} cannot be reached: {cause.strerror}.", f"Check the address.{other}")
    return UnavailableError(
        f"What answers at {where} is not a Docker engine.",
        f"Check the address, and set DOCKER_TLS_VERIFY=1 if the engine uses TLS.{other}",
    )


def _no_engine(environ: Mapping[str, str]) -> UnavailableError:
    for program in ("docker", "colima", "podman"):
        if shutil.which(program, path=environ.get("PATH", os.defpath)):
            name = "Podman's socket" if program == "podman" else "Docker"
            return UnavailableError(f"{name} is not running.", _how_to_start(program))
    if sys.platform == "linux":
        fix = "Install Docker Engine (on Debian and Ubuntu: `sudo apt-get install docker.io`) or Podman."
    else:
        fix = "Install Docker Desktop, and start it."
    return UnavailableError("Docker is not installed.", fix)


def _how_to_start(hint: str) -> str:
    if "colima" in hint:
        return "Start it with `colima start`."
    if "podman" in hint:
        command = "systemctl --user enable --now podman.socket" if sys.platform == "linux" else "podman machine start"
        return f"Start it with `{command}`."
    if hint.startswith("tcp://"):
        return "Start it there."
    if sys.platform != "linux" or "desktop" in hint:
        return "Start Docker Desktop."
    return f"Start it with `{'systemctl --user' if '/run/user/' in hint else 'sudo systemctl'} start docker`."
