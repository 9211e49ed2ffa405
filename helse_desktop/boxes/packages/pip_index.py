"""What the person's Python indexes say of a package, taken together as pip takes them."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from helse_desktop.boxes.packages.defaults import pip_defaults
from helse_desktop.boxes.packages.index_client import IndexClient, NoAnswerError
from helse_desktop.boxes.packages.index_pages import JSON_PAGE, IndexFile, files_on
from helse_desktop.boxes.packages.local_sources import ARCHIVES, LocalSources
from helse_desktop.boxes.packages.pip_sources import MINIMUM_AGE, is_on, is_remote, pip_sources
from helse_desktop.boxes.packages.sources import targets_of
from helse_desktop.boxes.packages.wheel_tags import Platform
from helse_desktop.model.package_facts import PackageFacts

_ACCEPT = {"Accept": f"{JSON_PAGE}, application/vnd.pypi.simple.v1+html; q=0.1, text/html; q=0.01"}
_MOST_PATCHES = 30


class PipIndex:
    def __init__(self, environ: Mapping[str, str], platform: Platform) -> None:
        """Blocks."""
        self._sources = pip_sources(environ)
        self._settings = self._sources.settings
        self._local = LocalSources(self._settings, environ)
        self._platform = platform
        self._main = self._settings.get("index-url") or next(iter(pip_defaults()), "")
        self.client = IndexClient(self._sources)

    async def look_up(self, facts: PackageFacts) -> PackageFacts:
        settings, requirement = self._settings, Requirement(facts.requirement)
        if requirement.url:
            is_wheel = requirement.url.partition("#")[0].endswith(".whl")
            return replace(facts, runs_code=not is_wheel, note="It comes from its own address, not from your index.")
        if not self._main:
            raise NoAnswerError("is not named in your settings")
        indexes = [self._main, *settings.get("extra-index-url", "").split()]
        pages = [f"{index.rstrip('/')}/{facts.name}/" for index in indexes if not is_on(settings, "no-index")]
        pages = list(filter(is_remote, [*pages, *settings.get("find-links", "").split()]))
        answers = await asyncio.gather(*map(self._files_at, pages))
        silence = next((answer for answer in answers if isinstance(answer, NoAnswerError)), None)
        remote = [file for answer in answers if isinstance(answer, list) for file in answer]
        found = await asyncio.to_thread(
            lambda: facts_from(facts, remote, self._local.files_of(facts.name), settings, self._platform)
        )
        if silence and (not found.exists or found.has_no_version):
            raise silence
        return replace(found, note=f"{found.note} One of your indexes {silence}.".strip()) if silence else found

    async def _files_at(self, url: str) -> list[IndexFile] | NoAnswerError:
        trusted = self._settings.get("trusted-host", "").lower().split()
        verify = not any(target.host in trusted or str(target) in trusted for target in targets_of([url]))
        try:
            page = await self.client.get(
                url, _ACCEPT, verify=verify, identity=self._sources.files.get("client-cert", b"")
            )
            return await asyncio.to_thread(files_on, page) if page else []
        except NoAnswerError as silence:
            return silence
        except ValueError:
            return NoAnswerError("gave an answer that makes no sense")


def facts_from(
    facts: PackageFacts,
    remote: Sequence[IndexFile],
    local: Sequence[IndexFile],
    settings: Mapping[str, str],
    platform: Platform,
) -> PackageFacts:
    wanted = Requirement(facts.requirement).specifier
    is_pinned = any(each.operator in ("==", "===") and "*" not in each.version for each in wanted)
    cutoff = datetime.fromisoformat(settings[MINIMUM_AGE]) if MINIMUM_AGE in settings else None
    takes_wheels, takes_sources = (
        not {":all:", facts.name} & set(map(canonicalize_name, settings.get(name, "").replace(",", " ").split()))
        for name in ("no-binary", "only-binary")
    )
    files = [(version, file) for file in (*remote, *local) if (version := _version_of(file.name, facts.name))]
    if not files:
        return replace(facts, exists=False)
    fitting = [
        (version, file)
        for version, file in files
        if (takes_wheels and platform.takes(file.name) if file.name.endswith(".whl") else takes_sources)
        and (is_pinned or not file.is_yanked)
        and any(_verdicts(file.requires_python, platform))
    ]
    old_enough = [
        (version, file)
        for version, file in fitting
        if not cutoff or (file.uploaded < cutoff if file.uploaded else file in local)
    ]
    if is_on(settings, "prefer-binary"):
        old_enough = [each for each in old_enough if each[1].name.endswith(".whl") and each[0] in wanted] or old_enough
    newest, chosen = (
        max(wanted.filter({version for version, _ in among}, is_on(settings, "pre") or None), default=None)
        for among in (fitting, old_enough)
    )
    own = [file for version, file in old_enough if version == chosen]
    notes = [f"Your minimum age rules out version {newest}."] if cutoff and newest != chosen else []
    if own and not any(all(_verdicts(file.requires_python, platform)) for file in own):
        needed = SpecifierSet(own[0].requires_python)
        notes.append(f"This version needs Python {needed}, which only some releases of {platform.python} are.")
    return replace(
        facts,
        exists=True,
        version=str(chosen) if chosen else None,
        first_published=min((file.uploaded for _, file in files if file.uploaded), default=None),
        published=min((file.uploaded for file in own if file.uploaded), default=None),
        runs_code=not any(file.name.endswith(".whl") for file in own) if own else None,
        has_no_version=chosen is None,
        note=" ".join(notes),
    )


def _version_of(file_name: str, name: str) -> Version | None:
    """None for the file of another package, which a page of links has too."""
    ending = next((ending for ending in ARCHIVES if file_name.lower().endswith(ending)), None)
    if ending is None or len(file_name) > 300:
        return None
    stem = file_name[: -len(ending)]
    owner, version = [*stem.split("-"), ""][:2] if ending == ".whl" else stem.rpartition("-")[::2]
    with contextlib.suppress(InvalidVersion):
        return Version(version) if canonicalize_name(owner) == name else None
    return None


@functools.lru_cache(maxsize=256)
def _verdicts(requires_python: str, platform: Platform) -> frozenset[bool]:
    """Whether it allows each release that the run's Python may be."""
    patches = range(_MOST_PATCHES) if platform.patch is None else [platform.patch]
    try:
        wanted = SpecifierSet(requires_python)
        return frozenset(f"{platform.python}.{patch}" in wanted for patch in patches)
    except ValueError:
        return frozenset([True])  # as pip has it
