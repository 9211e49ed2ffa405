"""Checking and tidying what a person gives for a secret. Each function returns the tidy form or raises InputError."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import urlsplit

from helse_desktop.access.credentials.definition import VALUE_MARK, OAuthClient, Secret
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size, printable

MAX_VALUE_BYTES = 64 * 1024

_MAX_NAME_LENGTH = 64
# A secret's name becomes a variable in the box, where these already steer the program or the gateway.
_TAKEN_NAMES = re.compile(
    r"PATH|HOME|USER|SHELL|PWD|LANG|TERM|TMPDIR|IFS|BASH_ENV|(HELSE|LD|LC)_\w*|PYTHON(PATH|HOME|STARTUP|UNBUFFERED)"
    r"|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS)|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|GIT_SSL_CAINFO",
    re.IGNORECASE,
)
_HEADER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_FRAMING_HEADERS = ("host", "connection", "content-length", "transfer-encoding", "upgrade", "te", "expect")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def checked_name(name: str) -> str:
    name = name.strip()
    if "=" in name:
        raise InputError("Give only the secret's name.", "Its value comes from a prompt or standard input.")
    if len(name) > _MAX_NAME_LENGTH or not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        raise InputError(
            f'"{_shown(name)}" cannot name a secret, which becomes an environment variable.'
            if name
            else "The secret needs a name.",
            f"Use up to {_MAX_NAME_LENGTH} letters, digits and underscores, with no digit first, such as API_TOKEN.",
        )
    if _TAKEN_NAMES.fullmatch(name):
        raise InputError(f"The variable {name} already has a meaning in a run.", "Choose another name.")
    return name


def checked_value(secret: Secret, value: str) -> str:
    """No message here shows the value."""
    value = value.removeprefix("\ufeff").strip()
    if not value:
        raise InputError(f"The value of {secret.name} is empty.")
    if re.search("[\0\ud800-\udfff]", value):
        raise InputError(f"The value of {secret.name} is not text.", "Encode it first, for instance as base64.")
    if len(value.encode()) > MAX_VALUE_BYTES:
        raise InputError(f"The value of {secret.name} is too long: the limit is {format_size(MAX_VALUE_BYTES)}.")
    if secret.hosts and secret.kind == "stored" and not fits_header(secret.header_value(value)):
        raise InputError(
            f"The value of {secret.name} holds a line break or another character that a header cannot carry.",
            "Paste only the key, or give it no hosts and use it with --env-secret.",
        )
    return value


def fits_header(text: str) -> bool:
    return text.isascii() and text.isprintable()


def parse_header(line: str) -> tuple[str, str]:
    """The name and the template in `X-Api-Key`, `Authorization: token` or `Cookie: session={value}`."""
    name, _, template = (part.strip() for part in line.partition(":"))
    if not _HEADER_NAME.fullmatch(name) or not fits_header(template) or len(template) > 500:
        raise InputError(
            "That is not a header.",
            f"Write its name, such as X-Api-Key, or a line such as 'Authorization: token {VALUE_MARK}'.",
        )
    if name.lower() in _FRAMING_HEADERS or name.lower().startswith("proxy-"):
        raise InputError(f"The header {name} belongs to the connection, so it cannot carry a secret.")
    template = re.sub(r"\{\s*(value)?\s*\}", VALUE_MARK, template, flags=re.IGNORECASE)
    if VALUE_MARK in template:
        return name, template
    # Anything longer than a scheme may be the value itself, which must not be saved in the clear.
    if not re.fullmatch("[A-Za-z-]{0,16}", template):
        raise InputError(f"The header does not say where the value goes. Write {VALUE_MARK} there, not the value.")
    return name, f"{template} {VALUE_MARK}".strip()


def checked_secret(secret: Secret) -> Secret:
    """All but the hosts, whose grammar is the gateway's."""
    header, template = parse_header(secret.header_line)
    command = secret.command.strip()
    if command and secret.oauth:
        raise InputError("A secret comes from a command or from OAuth, not from both.")
    if "\0" in command or len(command) > 4096:
        raise InputError("The command is too long, or is not text.", "Put it in a script, and name that.")
    if not re.fullmatch(r"[!-9;-~]{0,200}", git_user := secret.git_user.strip()):
        raise InputError("The user name for git cannot hold a space, a colon or a character outside ASCII.")
    if not secret.hosts and (secret.methods or secret.path_prefixes):
        raise InputError("Methods and paths narrow a secret's hosts, and this one has none.", "Give it a host.")
    if secret.lifetime_s < 0 or (secret.lifetime_s and secret.kind == "stored"):
        raise InputError("A lifetime is a number of seconds, for a token from a command or from OAuth.")
    return replace(
        secret,
        name=checked_name(secret.name),
        header=header,
        template=template,
        methods=tuple(dict.fromkeys(map(_checked_method, split_list(secret.methods)))),
        path_prefixes=tuple(dict.fromkeys(_checked_path(path) for path in secret.path_prefixes if path.strip())),
        git_user=git_user,
        command=command,
        oauth=_checked_client(secret.oauth) if secret.oauth else None,
    )


def split_list(items: Iterable[str]) -> list[str]:
    """People part the items of a list by commas, spaces or lines."""
    return [word for item in items for word in item.replace(",", " ").split()]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _checked_method(method: str) -> str:
    if method.upper() not in _METHODS:
        raise InputError(
            f'"{_shown(method)}" is not a method that a secret can go with.', f"Use {', '.join(_METHODS)}."
        )
    return method.upper()


def _checked_path(path: str) -> str:
    prefix = path.strip().removesuffix("*")
    if not re.fullmatch(r"/[!-~]{0,1000}", prefix) or re.search(r"[?#*\\]|//|/\.\.?(/|$)", prefix):
        raise InputError(
            f'"{_shown(path)}" is not the start of a path.',
            "Write it like /v1/models, with no host, query or wildcard.",
        )
    return prefix


def _checked_client(client: OAuthClient) -> OAuthClient:
    client = OAuthClient(
        *(part.strip() for part in (client.token_url, client.client_id, client.scope, client.audience))
    )
    if not (client.token_url and client.client_id):
        raise InputError("OAuth needs both a token URL and a client id.")
    try:
        url = urlsplit(client.token_url)
        usable = bool(re.fullmatch("[!-~]+", client.token_url) and url.hostname and url.port != 0)
    except ValueError:
        usable = False
    if not usable or url.scheme not in ("http", "https") or "@" in url.netloc:
        raise InputError("The token URL cannot be used.", "Write it like https://login.example.com/oauth/token.")
    if url.scheme == "http" and not is_loopback(url.hostname or ""):
        raise InputError("The token URL must start with https://, since the client's secret is sent to it.")
    if not (client.client_id + client.scope + client.audience).isprintable():
        raise InputError("The client id, the scope and the audience must each be one line of text.")
    return client


def _shown(text: str) -> str:
    return printable(text[:80])
