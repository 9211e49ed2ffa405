"""The person's pip settings: only those that say where packages come from, and never any of a project's."""

from __future__ import annotations

import configparser
import netrc
import os
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlsplit

from helse_desktop.base.errors import InputError
from helse_desktop.boxes.packages.defaults import pip_defaults
from helse_desktop.boxes.packages.minimum_age import cutoff_of
from helse_desktop.boxes.packages.sources import (
    Sources,
    certificates_with,
    in_home,
    proxies_of,
    settings_text,
    user_home,
)

ADDRESS_SETTINGS = ("index-url", "extra-index-url", "find-links")
MINIMUM_AGE = "uploaded-prior-to"

# Settings such as `user`, `target` and `require-virtualenv` would move or stop the install.
_CARRIED = (
    *ADDRESS_SETTINGS,
    *("no-index", "trusted-host", "proxy", "cert", "client-cert", "timeout", "retries"),
    *("pre", "only-binary", "no-binary", "prefer-binary", MINIMUM_AGE),
)
_SPELLINGS = {"default-timeout": "timeout", "pypi-url": "index-url"}


def pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """In pip's order: the environment wins over `[install]`, which wins over `[global]`."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _files(environ):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(settings_text(path))
        except configparser.Error as error:
            # The parser's own words would repeat the line, which may hold a password.
            line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
            raise InputError(f"Line {line} of your pip settings, {path}, cannot be read.", "Correct it.") from None
        for name in sections.keys() & parser.sections():
            sections[name] |= {_usual(key): value for key, value in parser.items(name)}
    variables = {_usual(name[4:]): value for name, value in environ.items() if name.startswith("PIP_")}
    uv = {"index-url": environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL", "")}
    layers = (uv, sections["global"], sections["install"], variables)
    return {key: value.strip() for layer in layers for key, value in layer.items() if key in _CARRIED and value.strip()}


def addresses_in(settings: Mapping[str, str]) -> list[str]:
    return [address for name in ADDRESS_SETTINGS for address in settings.get(name, "").split()]


def pip_sources(environ: Mapping[str, str]) -> Sources:
    settings, proxies = pip_settings(environ), proxies_of(environ)
    for name in settings.keys() & ADDRESS_SETTINGS:
        settings[name] = " ".join(_with_account(address, environ) for address in settings[name].split())
    if proxy := settings.pop("proxy", None):
        proxies |= {"http_proxy": proxy, "https_proxy": proxy}
    bundles = (settings.pop("cert", None), environ.get("REQUESTS_CA_BUNDLE"), environ.get("CURL_CA_BUNDLE"))
    files = {}
    if client := settings.pop("client-cert", None):
        files["client-cert"] = settings_text(in_home(client, environ)).encode()
    settings.pop(MINIMUM_AGE, None)
    if cutoff := cutoff_of(pip_minimum_age(environ)):
        settings[MINIMUM_AGE] = cutoff.isoformat(timespec="seconds")
    remote = [address for address in addresses_in(settings) if is_remote(address)]
    remote += pip_defaults()
    return Sources(settings, remote, proxies, certificates_with(environ, bundles), files)


def pip_minimum_age(environ: Mapping[str, str]) -> str:
    """As the person wrote it."""
    return pip_settings(environ).get(MINIMUM_AGE) or _minimum_age_for_uv(environ)


def is_on(settings: Mapping[str, str], name: str) -> bool:
    return settings.get(name, "").lower() in ("1", "y", "yes", "t", "true", "on")


def is_remote(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def _minimum_age_for_uv(environ: Mapping[str, str]) -> str:
    folder = environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME") or user_home(environ) / ".config"
    path = Path(environ.get("UV_CONFIG_FILE") or Path(folder, "uv/uv.toml"))
    if environ.get("UV_EXCLUDE_NEWER") or not os.path.isfile(path):
        return environ.get("UV_EXCLUDE_NEWER", "")
    try:
        settings = tomllib.loads(settings_text(path))
        return str(settings.get("pip", {}).get("exclude-newer", settings.get("exclude-newer", "")))
    except (tomllib.TOMLDecodeError, AttributeError):
        raise InputError(f"Your uv settings, {path}, cannot be read.", "Correct them.") from None


def _usual(key: str) -> str:
    key = key.lower().replace("_", "-").removeprefix("--")
    return _SPELLINGS.get(key, key)


def _files(environ: Mapping[str, str]) -> list[Path]:
    chosen = environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    home = user_home(environ)
    if sys.platform == "win32":
        system = [Path(environ.get("ALLUSERSPROFILE", "C:/ProgramData"), "pip/pip.ini")]
        own = [home / "pip/pip.ini", Path(environ.get("APPDATA") or home, "pip/pip.ini")]
    else:
        shared = (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
        system = [*(Path(folder, "pip/pip.conf") for folder in shared), Path("/etc/pip.conf")]
        own = [home / ".pip/pip.conf", Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf")]
        if sys.platform == "darwin":
            system.append(Path("/Library/Application Support/pip/pip.conf"))
            own.append(home / "Library/Application Support/pip/pip.conf")
    # A file that is named stands in for the user's own, as it does for pip.
    files = [*system, Path(chosen)] if chosen and os.path.isfile(chosen) else [*system, *own]
    return [path for path in files if os.path.isfile(path)]


def _with_account(address: str, environ: Mapping[str, str]) -> str:
    """Adds this one host's entry from .netrc, so that the rest of that file stays out of the box."""
    try:
        parts = urlsplit(address)
        if not is_remote(address) or parts.username is not None:
            return address
        accounts = netrc.netrc(environ.get("NETRC") or user_home(environ) / ".netrc").hosts
        login, _, password = accounts[parts.hostname or ""]
    except (OSError, ValueError, KeyError, netrc.NetrcParseError):
        return address
    return parts._replace(netloc=f"{quote(login, safe='')}:{quote(password or '', safe='')}@{parts.netloc}").geturl()
