"""The person's npm settings: only those that say where packages come from, and never any of a project's."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from helse_desktop.boxes.packages.sources import (
    Sources,
    certificates_with,
    in_home,
    proxies_of,
    settings_text,
    user_home,
)

_PREFIX = "npm_config_"
_CARRIED = re.compile(r"(?:@[^:]+:)?registry|strict-ssl|ignore-scripts|before|min-release-age|fetch-[a-z-]+")
_ACCOUNT = re.compile(r"(//.*):(_authToken|_auth|_password|username|certfile|keyfile)")


def npm_sources(environ: Mapping[str, str]) -> Sources:
    names = (name for name in environ if name.lower().startswith(_PREFIX) and environ[name])
    variables = {_key(name[len(_PREFIX) :]): environ[name] for name in names}
    pairs = [pair for path in _files(environ, variables) for pair in _pairs(settings_text(path), environ)]
    found = dict(pairs) | variables
    settings = {key: value for key, value in found.items() if _CARRIED.fullmatch(key)}
    sources = Sources(settings, [value for key, value in settings.items() if key.endswith("registry")])
    for key, value in found.items():
        # The token for a registry that is not named here is most likely one for publishing.
        account = _ACCOUNT.fullmatch(key)
        if account and any(covers(account[1], address) for address in sources.addresses):
            if account[2].endswith("file"):
                sources.files[key] = settings_text(in_home(value, environ)).encode()
            else:
                settings[key] = value
                sources.passwords += [value] if account[2] != "username" else []
    own = {
        "http_proxy": found.get("proxy"),
        "https_proxy": found.get("https-proxy") or found.get("proxy"),
        "no_proxy": found.get("noproxy"),
    }
    sources.proxies = proxies_of(environ) | {name: value for name, value in own.items() if _is_set(value) and value}
    bundles = (found.get("cafile"), environ.get("NODE_EXTRA_CA_CERTS"))
    written = [value.replace("\\n", "\n") for key, value in pairs if key in ("ca", "ca[]") and _is_set(value)]
    sources.certificates = certificates_with(environ, filter(_is_set, bundles)) + "\n".join(written).encode()
    return sources


def npm_minimum_age(environ: Mapping[str, str]) -> str:
    """As the person wrote it."""
    settings = npm_sources(environ).settings
    return " ".join(settings[key] for key in ("before", "min-release-age") if key in settings)


def _is_set(value: str | None) -> bool:
    return value not in (None, "", "null", "false")


def _key(name: str) -> str:
    return name if name.startswith("//") else name.lower().replace("_", "-")


def covers(prefix: str, address: str) -> bool:
    return f"{address.partition(':')[2].rstrip('/')}/".startswith(f"{prefix.rstrip('/')}/")


def _files(environ: Mapping[str, str], variables: Mapping[str, str]) -> list[Path]:
    shared = variables.get("globalconfig", "")
    if not shared and (node := shutil.which("node", path=environ.get("PATH"))):
        shared = str(Path(variables.get("prefix") or Path(node).resolve().parent.parent, "etc/npmrc"))
    own = in_home(variables["userconfig"], environ) if "userconfig" in variables else user_home(environ) / ".npmrc"
    return [path for path in (Path(shared), own) if os.path.isfile(path)]


def _pairs(text: str, environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    def expand(words: str) -> str:
        return re.sub(r"\$\{(\w+)\??\}", lambda name: environ.get(name[1], ""), words)

    for line in text.split("\n"):
        key, equals, value = (part.strip() for part in line.partition("="))
        if equals and key and not key.startswith(("#", ";")):
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
            yield expand(key), expand(value[1:-1] if is_quoted else re.split("[;#]", value)[0].strip())
