"""Connecting to the engine, or saying why there is none."""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.text import printable
from helse_desktop.boxes.engine.endpoints import OLDEST_API, Endpoint, chosen_endpoint, usual_endpoints
from helse_desktop.boxes.engine.errors import lost_contact, reason_in, refusal

if TYPE_CHECKING:
    from helse_desktop.boxes.engine.calls import Caller
    from helse_desktop.boxes.engine.client import Client
    from helse_desktop.boxes.engine.transport import Dialer

_CALL_TIMEOUT_S = 120
_PING_TIMEOUT_S = 10
_SHARING_MACHINES = ("docker desktop", "docker-desktop", "colima", "orbstack", "rancher")


class Engine:
    """An engine that has answered. All of its calls block."""

    def __init__(self, dialer: Dialer, caller: Caller, version: Mapping[str, Any]) -> None:
        self.dialer = dialer
        self.url = dialer.endpoint.url
        self.source = dialer.endpoint.source
        self.version = str(version.get("Version", ""))
        self.is_podman = any("podman" in str(part.get("Name")).lower() for part in version.get("Components") or ())
        self.api_version = str(version["ApiVersion"])
        if _numbers(self.api_version) < _numbers(OLDEST_API):
            raise ValueError(f"No engine in use speaks version {self.api_version}.")
        self._caller = caller

    def close(self) -> None:
        self._caller.close()
        if "api" in vars(self):
            self.api.close()

    def ask(self, doing: str, method: str, path: str, body: Any = None, *, timeout_s: float = _CALL_TIMEOUT_S) -> Any:
        """One short request, and the JSON of its answer. `doing` completes "Docker could not ..."."""
        return self._read(doing, *self._request(doing, method, path, body, timeout_s))

    def find_image(self, name: str) -> dict[str, Any] | None:
        doing = f"look for the image {name}"
        status, answer = self._request(doing, "GET", f"/images/{quote(name, safe='/:@')}/json", None, _CALL_TIMEOUT_S)
        return None if status == 404 else dict(self._read(doing, status, answer))

    def image(self, name: str) -> dict[str, Any]:
        if (found := self.find_image(name)) is None:
            raise refusal(f"find the image {name}", "it has been removed")
        return found

    @cached_property
    def api(self) -> Client:
        """The SDK, for everything else."""
        return self.new_client()

    def new_client(self) -> Client:
        """A client of the caller's own, for long work that may have to be interrupted."""
        from helse_desktop.boxes.engine.client import Client

        return Client(self.dialer, self.api_version)

    @cached_property
    def info(self) -> dict[str, Any]:
        return dict(self.ask("describe itself", "GET", "/info"))

    @property
    def is_local(self) -> bool:
        """Whether this machine's folders can be bind-mounted."""
        return shares_our_files(self.dialer.endpoint, self.info, socket.gethostname())

    @property
    def is_rootless(self) -> bool:
        return "name=rootless" in self._security or self.info.get("Rootless") is True  # Podman 4.3 has only the second.

    @property
    def has_selinux(self) -> bool:
        return "name=selinux" in self._security

    @property
    def has_stock_filter(self) -> bool:
        """Whether it filters system calls as it does out of the box, and not as someone has chosen."""
        return any(f"name=seccomp,profile={name}" in self._security for name in ("builtin", "default"))

    def is_gvisor(self, runtime: str | None) -> bool:
        name = runtime or str(self.info.get("DefaultRuntime"))
        return "runsc" in f"{name} {(self.info.get('Runtimes') or {}).get(name, {}).get('path')}"

    @property
    def _security(self) -> Sequence[str]:
        return self.info.get("SecurityOptions") or ()

    @property
    def runtimes(self) -> tuple[str, ...]:
        """The container runtimes that can be chosen, such as gVisor's `runsc`."""
        return tuple(sorted(name for name in self.info.get("Runtimes") or () if not name.startswith("io.containerd.")))

    def answers(self) -> bool:
        try:
            return self._caller.request("GET", "/_ping", None, _PING_TIMEOUT_S)[0] == 200
        except OSError:
            return False

    def _request(self, doing: str, method: str, path: str, body: Any, timeout_s: float) -> tuple[int, bytes]:
        try:
            return self._caller.request(method, f"/v{self.api_version}{path}", body, timeout_s)
        except OSError as error:
            raise lost_contact(doing) from error

    def _read(self, doing: str, status: int, answer: bytes) -> Any:
        if status not in (*range(200, 300), 304):  # 304: it is in that state already.
            raise refusal(doing, reason_in(answer) or f"it answered with status {status}")
        try:
            return json.loads(answer or "{}")
        except ValueError as error:
            raise lost_contact(doing) from error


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
            if check and self._engine is not None and not self._engine.answers():
                self._forget()
            if self._engine is None:
                self._engine = self._find()
            return self._engine

    def close(self) -> None:
        with self._lock:
            self._forget()

    def _forget(self) -> None:
        if self._engine is not None:
            self._engine.close()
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


def user_of(image: Mapping[str, Any]) -> str:
    return str((image.get("Config") or {}).get("User") or "")


def shares_our_files(endpoint: Endpoint, info: Mapping[str, Any], hostname: str) -> bool:
    """A local socket is not enough: it may be forwarded from another machine, or mounted into our container."""
    if endpoint.scheme not in ("unix", "npipe"):
        return False
    if str(info.get("DockerRootDir")).startswith("/var/snap/"):  # A snap cannot see hidden folders or /tmp.
        return False
    machine = f"{info.get('Name')} {info.get('OperatingSystem')}".lower()
    return info.get("Name") == hostname or any(name in machine for name in _SHARING_MACHINES)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _open(endpoint: Endpoint, environ: Mapping[str, str], *, chosen: bool) -> Engine:
    from helse_desktop.boxes.engine.calls import Caller
    from helse_desktop.boxes.engine.transport import Dialer

    dialer = caller = None
    try:
        dialer = Dialer(endpoint, environ)
        caller = Caller(dialer)
        return Engine(dialer, caller, json.loads(caller.request("GET", "/version", None, _PING_TIMEOUT_S)[1]))
    except Exception as error:  # Whatever is at that address may answer anything.
        if caller:
            caller.close()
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
    if endpoint.scheme == "npipe" and isinstance(cause, FileNotFoundError):
        problem = "The `docker` command, through which Helse reaches Docker on Windows, is not on the PATH."
        return UnavailableError(problem, "Install Docker Desktop, or choose E2B.")
    # That command hangs up when there is no pipe.
    if endpoint.scheme == "npipe" or isinstance(cause, FileNotFoundError | ConnectionRefusedError):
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
