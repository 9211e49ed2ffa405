"""One package as it is asked for: which installer it is for, and whether it is well formed."""

from __future__ import annotations

import re
from collections.abc import Iterable

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.model.languages import NPM_PREFIX, Installer, Language

MAX_PACKAGES = 1000
MAX_LENGTH = 1000

_NPM = re.compile(r"(?P<name>(?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:@[\w*^~<>=][\w .*^~<>=|+-]*)?", re.A | re.I)
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar", ".tar.bz2", ".zip")
_REMOTE = re.compile(r"(?:git\+)?https?://[!-~]+")


def by_installer(packages: Iterable[str], language: Language) -> dict[Installer, tuple[str, ...]]:
    """Each installer's packages, in one spelling and order, so that equal sets are equal. Raises InputError."""
    sets: dict[Installer, set[str]] = {}
    for package in packages:
        installer = Installer.NPM if package.startswith(NPM_PREFIX) else language.traits.installer
        spell = {Installer.PIP: python_requirement, Installer.NPM: npm_requirement}[installer]
        sets.setdefault(installer, set()).add(spell(package.removeprefix(NPM_PREFIX)))
    if sum(map(len, sets.values())) > MAX_PACKAGES:
        raise InputError(f"A run can have at most {MAX_PACKAGES:,} packages.", "Put them in an image instead.")
    return {installer: tuple(sorted(names)) for installer, names in sets.items()}


def python_requirement(untrusted_text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    text = untrusted_text.strip()
    example = "Write it like pandas, pandas==2.2.3 or 'rich[jupyter]>=13', one package at a time."
    if is_local_path(text):
        raise InputError(
            f"{quoted(text)} is a file or a folder, and the installer sees none of your files.",
            "Name the package, and point PIP_FIND_LINKS at the folder that holds its wheel.",
        )
    if _REMOTE.fullmatch(text):
        raise InputError(f"{quoted(text)} does not say which package it is.", "Write it as 'NAME @ URL'.")
    try:
        if len(text) > MAX_LENGTH or not text.isprintable() or not text.isascii():
            raise InvalidRequirement
        requirement = Requirement(text)
    except (InvalidRequirement, RecursionError, SyntaxError):
        raise InputError(f"{quoted(text)} is not a Python package.", example) from None
    if requirement.url and not _REMOTE.fullmatch(requirement.url):
        raise InputError(f"{quoted(text)} names an address that is not http, https or git+https.")
    requirement.name = canonicalize_name(requirement.name)
    requirement.extras = {canonicalize_name(extra) for extra in requirement.extras}
    return str(requirement)


def npm_requirement(untrusted_text: str) -> str:
    text = untrusted_text.strip()
    if len(text) > MAX_LENGTH or not _NPM.fullmatch(text) or text.endswith(_ARCHIVES):
        raise InputError(
            f"{quoted(text)} is not an npm package.",
            "Write it like lodash, lodash@4 or @scope/name@^1.2. Files, folders and addresses cannot be used.",
        )
    return text


def is_local_path(text: str) -> bool:
    if re.match(r"[./\\~]|[A-Za-z]:[\\/]|(?:[^@;]*@\s*)?(?:git\+)?file:", text):
        return True
    name = re.match(r"[^\s;@\[<>=!~]*", text)
    return bool(name and "://" not in name[0] and (name[0].lower().endswith(_ARCHIVES) or set(name[0]) & set("/\\")))


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)


def quoted(untrusted_text: str) -> str:
    text = without_credentials(untrusted_text[:MAX_LENGTH])
    return f'"{printable(text[:80])}{"..." if len(text) > 80 else ""}"'
