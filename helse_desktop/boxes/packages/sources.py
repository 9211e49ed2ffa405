"""What an install box is told about where packages come from, whichever installer it runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from helse_desktop.access.credentials.certificates import trusted_certificates
from helse_desktop.access.hosts import Target, normalise_host
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable, read_text_file

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_MAX_SETTINGS_BYTES = 4 * 1024 * 1024


@dataclass
class Sources:
    settings: dict[str, str] = field(default_factory=dict)  # the installer's own, by its names for them
    addresses: list[str] = field(default_factory=list)  # every index, registry and page of links, pip's defaults too
    proxies: dict[str, str] = field(default_factory=dict)  # as lower-case variables
    certificates: bytes = b""
    files: dict[str, bytes] = field(default_factory=dict)  # for the settings that name a file, by setting
    passwords: list[str] = field(default_factory=list)  # beyond those inside addresses

    def secret_values(self) -> dict[str, str]:
        values = list(self.passwords)
        for address in (*self.addresses, *self.proxies.values()):
            _, _, rest = address.rpartition("://")
            account, at, _ = rest.partition("/")[0].rpartition("@")
            if at:
                password = account.partition(":")[2] or account
                values += [password, unquote(password)]
        return {value: "password" for value in values if len(value) >= 4}


def targets_of(addresses: Iterable[str]) -> list[Target]:
    targets = []
    for address in addresses:
        try:
            parts = urlsplit(address if "://" in address else f"http://{address}")
            if parts.scheme in ("http", "https") and parts.hostname:
                port = parts.port or (443 if parts.scheme == "https" else 80)
                targets.append(Target(normalise_host(parts.hostname), port))
        except ValueError:
            continue  # The installer will say what is wrong with it.
    return targets


def proxies_of(environ: Mapping[str, str]) -> dict[str, str]:
    values = {name: (environ.get(name) or environ.get(name.upper(), "")).strip() for name in _PROXY_VARIABLES}
    return {name: value for name, value in values.items() if value}


def certificates_with(environ: Mapping[str, str], files: Iterable[str | None]) -> bytes:
    """This machine's authorities, and those in `files`, each a bundle or a hashed folder."""
    found = trusted_certificates(environ)
    for path in dict.fromkeys(in_home(file, environ) for file in files if file):
        if not path.exists():
            raise InputError(f"Your settings name the certificates {printable(str(path))}, which do not exist.")
        more = trusted_certificates({"SSL_CERT_DIR" if path.is_dir() else "SSL_CERT_FILE": str(path)})
        found += b"".join(block for block in _blocks(more) if block not in found)
    return found


def user_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or environ.get("USERPROFILE") or Path.home())


def in_home(path: str, environ: Mapping[str, str]) -> Path:
    return user_home(environ) / path[2:] if path.startswith("~/") else Path(path).absolute()


def settings_text(path: Path) -> str:
    return read_text_file(path, _MAX_SETTINGS_BYTES).text


def _blocks(pem: bytes) -> list[bytes]:
    return [b"-----BEGIN" + block for block in pem.split(b"-----BEGIN")[1:]]
