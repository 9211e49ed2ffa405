"""Where an engine may be: the one that the user chose, or else the usual places."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.text import printable

OLDEST_API = "1.24"
_CONTEXT_FIX = "List your contexts with `docker context ls`, and choose one with `docker context use NAME`."


@dataclass(frozen=True)
class Tls:
    folder: Path  # holds ca.pem, cert.pem and key.pem, each if it is needed
    verify: bool


@dataclass(frozen=True)
class Endpoint:
    url: str
    source: str  # how it was found, in words
    tls: Tls | None = None

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def socket_path(self) -> str:
        return self.url.partition("://")[2]

    @property
    def address(self) -> SplitResult:
        return urlsplit(self.url)


def chosen_endpoint(environ: Mapping[str, str]) -> Endpoint | None:
    """The engine named by DOCKER_HOST, DOCKER_CONTEXT or the current context, in that order."""
    config = Path(environ.get("DOCKER_CONFIG") or _home(environ) / ".docker")
    if host := environ.get("DOCKER_HOST", "").strip():
        verify = bool(environ.get("DOCKER_TLS_VERIFY")) or host.startswith("https://")
        certificates = Path(environ.get("DOCKER_CERT_PATH") or config)
        return _endpoint(
            host, "DOCKER_HOST", Tls(certificates, verify) if verify or environ.get("DOCKER_TLS") else None
        )
    name = environ.get("DOCKER_CONTEXT", "").strip() or _read_json(config / "config.json").get("currentContext")
    if not isinstance(name, str) or name in ("", "default"):
        return None
    return _context_endpoint(config / "contexts", name)


def usual_endpoints(environ: Mapping[str, str]) -> list[Endpoint]:
    if sys.platform == "win32":
        return [Endpoint("npipe:////./pipe/docker_engine", "Docker Desktop")]
    home = _home(environ)
    runtime = Path(environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}")
    sockets = [
        (Path("/var/run/docker.sock"), "the default socket"),
        (home / ".docker/run/docker.sock", "Docker Desktop"),
        (home / ".docker/desktop/docker.sock", "Docker Desktop"),
        (runtime / "docker.sock", "rootless Docker"),
        (home / ".colima/default/docker.sock", "colima"),
        (home / ".config/colima/default/docker.sock", "colima"),
        (home / ".orbstack/run/docker.sock", "OrbStack"),
        (home / ".rd/docker.sock", "Rancher Desktop"),
        (runtime / "podman/podman.sock", "Podman"),
        (home / ".local/share/containers/podman/machine/podman.sock", "Podman"),
        (Path("/run/podman/podman.sock"), "Podman"),
    ]
    return [Endpoint(f"unix://{path}", source) for path, source in sockets]


def _context_endpoint(contexts: Path, name: str) -> Endpoint:
    folder = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    source = f"the Docker context {printable(name)}"
    try:
        stored = _read_json(contexts / "meta" / folder / "meta.json")["Endpoints"]["docker"]
        host = str(stored["Host"])
    except (KeyError, TypeError) as error:
        raise UnavailableError(f"There is no Docker context named {printable(name)}.", _CONTEXT_FIX) from error
    certificates = contexts / "tls" / folder / "docker"
    unverified = bool(stored.get("SkipTLSVerify"))
    return _endpoint(host, source, Tls(certificates, not unverified) if certificates.is_dir() or unverified else None)


def _endpoint(given: str, source: str, tls: Tls | None) -> Endpoint:
    scheme, _, rest = given.partition("://") if "://" in given else ("tcp", "", given)
    scheme = "tcp" if scheme.lower() in ("http", "https") else scheme.lower()
    endpoint = Endpoint(f"{scheme}://{rest}", source, tls if scheme == "tcp" else None)
    try:
        if scheme in ("tcp", "ssh"):
            usable = bool(endpoint.address.hostname) and endpoint.address.port != 0 and not endpoint.address.password
        else:
            usable = scheme in ("unix", "npipe") and bool(rest)
    except ValueError:
        usable = False
    if not usable:
        raise UnavailableError(
            f"The address in {source} is not that of a Docker engine.",
            "Write it as unix:///PATH, tcp://HOST:PORT or ssh://USER@HOST.",
        )
    return endpoint


def _home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def _read_json(path: Path) -> dict[str, Any]:
    """Like Docker's own client, take a missing or broken file for an empty one."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
