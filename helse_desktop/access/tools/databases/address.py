"""Database URLs, in the forms that drivers, frameworks and hosting services print. No message here shows one."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode

from helse_desktop.access.hosts import bracketed, split_port
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable

_EXAMPLES = "Write it like postgresql://user@host/name, mysql://user@host/name or sqlite:///path/to/file.db."
_KINDS = {"sqlite3": "sqlite", "file": "sqlite", "postgres": "postgresql", "mariadb": "mysql"}
_PORTS = {"postgresql": 5432, "mysql": 3306}
_SCHEME = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]+)(?:\+\w+)?:(.*)", re.IGNORECASE | re.DOTALL)
# The password is all up to the last @ before the host, since people paste one without escaping it.
_SERVER = re.compile(
    r"//(?:(?P<user>[^:/?]*)(?::(?P<password>.*))?@)?(?P<host>[^@/?]*)(?:/(?P<name>[^?@]*))?(?:\?(?P<query>[^@]*))?"
)
_TLS_MODES = ("disable", "prefer", "require", "verify-ca", "verify-full")
_TLS_ALIASES = {"disabled": "disable", "preferred": "prefer", "required": "require", "verify-identity": "verify-full"}
_PARAMETER_ALIASES = {"ssl-mode": "sslmode", "ssl-ca": "sslrootcert", "unix-socket": "socket"}
_HARMLESS_PARAMETERS = ("charset", "application-name", "connect-timeout")


@dataclass(frozen=True)
class Address:
    kind: str
    database: str  # for SQLite, the file
    host: str = ""
    port: int = 0
    user: str = ""
    socket: str = ""
    tls: str = "prefer"
    certificates: str = ""  # a file of the authorities to trust, in place of the system's
    password: str = field(default="", repr=False)

    @property
    def place(self) -> str:
        return self.socket or f"{bracketed(self.host)}:{self.port}"

    @property
    def url(self) -> str:
        if self.kind == "sqlite":
            return f"sqlite:///{self.database}"
        given = {"socket": self.socket, "sslmode": self.tls != "prefer" and self.tls, "sslrootcert": self.certificates}
        query = urlencode({name: value for name, value in given.items() if value}, safe="/")
        server = f"{quote(self.user, safe='')}@{bracketed(self.host)}:{self.port}"
        return f"{self.kind}://{server}/{quote(self.database, safe='')}" + (f"?{query}" if query else "")


def stored_address(url: str) -> Address:
    """Read back what `Address.url` wrote."""
    return (
        Address("sqlite", url.removeprefix("sqlite:///")) if url.startswith("sqlite:") else parse_address(url, Path())
    )


def parse_address(given: str, folder: Path) -> Address:
    """A URL, or the path of an SQLite file. A relative path starts in `folder`. Raises InputError."""
    text = given.strip().removeprefix("\ufeff")
    text = text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
    if not text or len(text) > 4096 or re.search(r"[\0-\x1f\ud800-\udfff]|%00", text):
        raise InputError("The database's URL is empty, or is not one line of text.", _EXAMPLES)
    if not (url := _SCHEME.fullmatch(text)):
        if "=" in text or "@" in text:  # It may hold a password, which "no such file" would repeat.
            return _file([text], folder, quiet=True)
        return _file([text], folder)
    kind = _KINDS.get(url[1].lower(), url[1].lower())
    if kind == "sqlite":
        # Frameworks read sqlite:///a/b as a relative path, and people often mean /a/b.
        path = re.sub("^///?", "", url[2])
        spellings = [path, f"/{path}"]
        return _file([*spellings, *(unquote(each.partition("?")[0]) for each in spellings)], folder)
    if kind not in _PORTS:
        raise InputError(f'Helse cannot query a "{kind[:20]}" database.', _EXAMPLES)
    return _server(kind, url[2], folder)


def _file(spellings: list[str], folder: Path, *, quiet: bool = False) -> Address:
    for spelling in spellings:
        if os.path.isfile(path := folder / os.path.expanduser(spelling)):
            return Address("sqlite", os.path.realpath(path))
    problem = "That is neither a URL nor a file." if quiet else f"There is no file {printable(spellings[0][:200])}."
    raise InputError(problem, _EXAMPLES)


def _server(kind: str, rest: str, folder: Path) -> Address:
    try:
        if not (parts := _SERVER.fullmatch(rest)):
            raise ValueError("its parts cannot be told apart")
        host, port = split_port(parts["host"])
    except ValueError as error:
        raise InputError(f"The database's URL cannot be read: {error}.", _EXAMPLES) from error
    options = _options(parts["query"] or "")
    host = options.get("host") or unquote(host) or "localhost"
    socket = options.get("socket", "")
    if host.startswith("/"):
        host, socket = "localhost", host
    if not re.fullmatch(r"[\w.-]{1,253}|[0-9a-fA-F.]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*", host):
        raise InputError("The host in the database's URL is not a name or an address.", _EXAMPLES)
    if not (user := unquote(parts["user"] or "") or options.get("user", "")):
        raise InputError("The database's URL names no user.", _EXAMPLES)
    certificates = options.get("sslrootcert", "")
    tls = options.get("sslmode", "verify-full" if certificates else "prefer").lower().replace("_", "-")
    if (tls := _TLS_ALIASES.get(tls, tls)) not in _TLS_MODES:
        raise InputError("The URL's sslmode is not known.", f"Use one of {', '.join(_TLS_MODES)}.")
    return Address(
        kind,
        unquote(parts["name"] or ""),
        host,
        port or _PORTS[kind],
        user,
        socket,
        tls,
        os.path.abspath(folder / os.path.expanduser(certificates)) if certificates not in ("", "system") else "",
        unquote(parts["password"] or "") or options.get("password", ""),
    )


def _options(query: str) -> dict[str, str]:
    options = {}
    for given, value in parse_qsl(query):
        name = given.lower().replace("_", "-")
        name = _PARAMETER_ALIASES.get(name, name)
        if name not in ("host", "user", "password", "socket", "sslmode", "sslrootcert", *_HARMLESS_PARAMETERS):
            raise InputError(
                f'Helse does not know the URL\'s parameter "{printable(given[:40])}".',
                "Leave it out. Those that it knows are sslmode, sslrootcert and socket.",
            )
        options[name] = value
    return options
