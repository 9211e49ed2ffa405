"""Which requests get a secret's header."""

from __future__ import annotations

import base64
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.credentials.secret import BoundSecret, values_of
from helse_desktop.access.gateway.allowlist import ANY_HOST, is_allowed, parse_entry
from helse_desktop.access.gateway.destinations import Destination
from helse_desktop.access.gateway.peer import Headers, has_body, without
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.hosts import Scope, Target, scope_of
from helse_desktop.base.errors import HelseError
from helse_desktop.model.events import Emit, Notice

_MAX_DECODINGS = 3
# With these, some frameworks act on another method, path or host than the request line shows.
_METHOD_OVERRIDES = frozenset({b"x-http-method-override", b"x-http-method", b"x-method-override"})
_PATH_OVERRIDES = frozenset({b"x-original-url", b"x-original-uri", b"x-rewrite-url", b"x-forwarded-uri"})
_HOST_OVERRIDES = (b"x-forwarded-host", b"x-host", b"x-original-host", b"forwarded")
_METHOD_PARAMETER = re.compile(r"(?:^|[&;])_method=", re.IGNORECASE)
_GIT_PATH = re.compile(r"/info/refs\?service=git-|/git-(?:upload|receive)-pack$|/info/lfs/")
_GIT_USER = b"x-access-token"
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")


@dataclass(frozen=True)
class Injected:
    headers: Headers
    secrets: Sequence[BoundSecret]
    note: str  # for the list of connections
    may_retry_as_basic: bool = False


def is_under(untrusted_path: str, prefixes: Sequence[str]) -> bool:
    """Whether every server would agree that the path lies under one of the prefixes, by whole segments."""
    path = untrusted_path.partition("?")[0]
    if _may_climb(path):
        return False
    path = _usual_escapes(path)
    return any(
        path == prefix or path.startswith(prefix.removesuffix("/") + "/") for prefix in map(_usual_escapes, prefixes)
    )


def why_withheld(secret: BoundSecret, origin: Destination, method: str, path: str, headers: Headers) -> str:
    """Why a request to one of the secret's hosts goes without it, or "" when it gets it."""
    names = {name.lower().replace(b"_", b"-") for name, _ in headers}
    if not origin.uses_tls and scope_of(origin.target.host) is not Scope.LOOPBACK:
        return "plain HTTP"
    if secret.methods:
        overridden = names & _METHOD_OVERRIDES or _METHOD_PARAMETER.search(unquote(path.partition("?")[2]))
        if overridden or method not in secret.methods:
            return "not one of its methods"
    if secret.path_prefixes and (names & _PATH_OVERRIDES or not is_under(path, secret.path_prefixes)):
        return "not one of its paths"
    return ""


class Injector:
    def __init__(self, secrets: Sequence[BoundSecret], emit: Emit) -> None:
        self._secrets = secrets
        self._hosts = [[e for e in map(parse_entry, secret.hosts) if e.host != ANY_HOST] for secret in secrets]
        self._emit = emit
        self._basic_git_hosts: set[Target] = set()
        self._told: set[str] = set()

    def secrets_for(self, target: Target) -> list[BoundSecret]:
        return [secret for secret, hosts in zip(self._secrets, self._hosts, strict=True) if is_allowed(hosts, target)]

    def redactor(self) -> Redactor:
        return Redactor(lambda: values_of(self._secrets))

    async def inject(self, origin: Destination, method: str, path: str, headers: Headers) -> Injected:
        """For a request to a host that has a secret."""
        chosen: dict[str, BoundSecret] = {}
        withheld = []
        # Where two secrets would fill the same header, the program chooses by the placeholder that it sends.
        for secret in sorted(self.secrets_for(origin.target), key=lambda secret: not _is_named(secret, headers)):
            if reason := why_withheld(secret, origin, method, path, headers):
                withheld.append((secret, reason))
            else:
                chosen.setdefault(secret.header.lower(), secret)
        if not chosen:
            secret, reason = withheld[0]
            note = f"Without the secret {secret.name}: {reason}"
            self._tell_once(note, f"A request to {origin.target} went without the secret {secret.name}: {reason}.")
            return Injected(headers, (), note)
        headers = without(headers, *(name.encode() for name in chosen), *_HOST_OVERRIDES)
        may_retry = False
        for name, secret in chosen.items():
            value = await self._value(secret, path)
            if name == "authorization" and value.lower().startswith(b"bearer ") and _GIT_PATH.search(path):
                if origin.target in self._basic_git_hosts:
                    value = b"Basic " + base64.b64encode(_GIT_USER + b":" + value[len(b"bearer ") :])
                else:
                    may_retry = method == "GET" and not has_body(headers)
            headers.append((secret.header.encode(), value))
        names = ", ".join(secret.name for secret in chosen.values())
        return Injected(headers, tuple(chosen.values()), f"With the secret {names}", may_retry)

    def use_basic_for_git(self, target: Target) -> None:
        """Most git hosts take a token only as a password, although their APIs take it as a bearer token."""
        self._basic_git_hosts.add(target)

    async def _value(self, secret: BoundSecret, path: str) -> bytes:
        try:
            return (await secret.header_value(path)).strip().encode()
        except HelseError as error:
            # A minting command's own words may hold anything, so they go to the person and not into the box.
            self._tell_once(secret.name, str(error))
            raise RefusalError(502, f"The secret {secret.name} is not available, so nothing was sent.") from error

    def _tell_once(self, subject: str, text: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            self._emit(Notice(text, warning=True))


def _is_named(secret: BoundSecret, headers: Headers) -> bool:
    placeholder = re.compile(re.escape(secret.placeholder.encode()) + rb"\b")
    return any(placeholder.search(value) for _, value in headers)


def _may_climb(path: str) -> bool:
    """Servers differ in how often they decode a path and in what they take for a separator, so assume the worst."""
    for _ in range(_MAX_DECODINGS):
        path = unquote(path)
    if unquote(path) != path or not path.isprintable() or "\ufffd" in path or re.search("%u[0-9a-f]{4}", path, re.I):
        return True
    segments = re.split(r"[/\\]", unicodedata.normalize("NFKC", path))
    return any(re.match(r"\.[. ]*(?:$|[;?#])", segment) for segment in segments)


def _usual_escapes(path: str) -> str:
    """Spell a path as RFC 3986 normalises it. An escaped slash stays escaped."""

    def respell(escape: re.Match[str]) -> str:
        character = chr(int(escape[1], 16))
        return character if _UNRESERVED.fullmatch(character) else escape[0].upper()

    return re.sub(r"%([0-9A-Fa-f]{2})", respell, quote(path, safe="/%!$&'()*+,;=:@"))
