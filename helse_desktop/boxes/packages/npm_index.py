"""What the person's npm registry says of a package."""

from __future__ import annotations

import asyncio
import base64
import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from helse_desktop.boxes.packages.defaults import npm_default
from helse_desktop.boxes.packages.index_client import IndexClient, NoAnswerError
from helse_desktop.boxes.packages.index_pages import moment_of
from helse_desktop.boxes.packages.npm_ranges import is_in_range, release_of
from helse_desktop.boxes.packages.npm_sources import covers, npm_sources
from helse_desktop.model.package_facts import PackageFacts

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")


class NpmIndex:
    def __init__(self, environ: Mapping[str, str], project: Path | None) -> None:
        """Blocks."""
        self._sources = npm_sources(environ)
        self._main = self._sources.settings.get("registry") or npm_default(environ, project)
        self.client = IndexClient(self._sources)

    async def look_up(self, facts: PackageFacts) -> PackageFacts:
        settings = self._sources.settings
        registry = settings.get(f"{facts.name.partition('/')[0]}:registry") or self._main
        if not registry:
            raise NoAnswerError("is not named in your settings, and there is no npm here to ask")
        account, files = _account_for(registry, settings), _account_for(registry, self._sources.files)
        headers = {"Accept": "application/json"}  # The short form has no dates.
        try:
            if "_authToken" in account:
                headers["Authorization"] = f"Bearer {account['_authToken']}"
            elif "_auth" in account or "_password" in account:
                pair = f"{account.get('username')}:".encode() + base64.b64decode(account.get("_password", ""))
                headers["Authorization"] = f"Basic {account.get('_auth') or base64.b64encode(pair).decode()}"
            page = await self.client.get(
                f"{registry.rstrip('/')}/{facts.name.replace('/', '%2f')}",
                headers,
                verify=settings.get("strict-ssl") != "false",
                identity=b"\n".join(files.values()),
            )
            if page is None:
                return replace(facts, exists=False)
            return await asyncio.to_thread(facts_from, facts, page, settings)
        except ValueError:
            raise NoAnswerError("gave an answer that makes no sense") from None


def facts_from(facts: PackageFacts, untrusted_page: str, settings: Mapping[str, str]) -> PackageFacts:
    """Raises ValueError if the page is not a package's."""
    try:
        return _facts_from(facts, json.loads(untrusted_page.lstrip("\ufeff")), settings)
    except (KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise ValueError from error


def _facts_from(facts: PackageFacts, page: Any, settings: Mapping[str, str]) -> PackageFacts:
    if not (versions := page.get("versions") if "name" in page else page["versions"]):
        return replace(facts, exists=False)  # Its owner has withdrawn it, so the name may be free for anyone.
    dates = {version: moment for version in versions if (moment := moment_of(page.get("time", {}).get(version)))}
    first = min(filter(None, [moment_of(page.get("time", {}).get("created")), *dates.values()]), default=None)
    facts = replace(facts, exists=True, first_published=first)
    cutoff = moment_of(settings.get("before"))
    if days := float(settings.get("min-release-age", "0").replace("null", "0") or 0):
        cutoff = datetime.now(UTC) - timedelta(days=days)
    old_enough = [version for version in versions if not (cutoff and dates.get(version, cutoff) > cutoff)]
    wanted, tags = facts.requirement[len(facts.name) + 1 :], page.get("dist-tags", {})
    try:
        newest, chosen = (_choose(wanted, tags, among) for among in (list(versions), old_enough))
    except ValueError:
        return replace(facts, note="Helse cannot tell which version that is.")
    note = f"Your minimum age rules out version {_shown(newest)}." if newest and newest != chosen else ""
    if chosen is None:
        return replace(facts, has_no_version=True, note=note)
    about = versions[chosen]
    has_script = any(name in (about.get("scripts") or {}) for name in _INSTALL_SCRIPTS)
    runs_code = has_script or bool(about.get("hasInstallScript") or about.get("gypfile"))
    if runs_code and settings.get("ignore-scripts") == "true":
        runs_code, note = False, f"{note} Your settings skip its install script.".strip()
    return replace(facts, version=_shown(chosen), published=dates.get(chosen), runs_code=runs_code, note=note)


def _choose(wanted: str, tags: Mapping[str, str], versions: list[str]) -> str | None:
    """As npm does: the one that is tagged `latest` if it fits, and else the highest."""
    tagged = tags.get(wanted or "latest")
    if (exact := tagged or wanted) in versions:
        return exact
    text = f"<={tagged}" if tagged else wanted
    fitting = {each: release for each in versions if (release := release_of(each)) and is_in_range(release, text)}
    return tags["latest"] if tags.get("latest") in fitting else max(fitting, key=fitting.__getitem__, default=None)


def _account_for(registry: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of the longest address that covers `registry`."""
    entries = [(*key.rpartition(":")[::2], value) for key, value in settings.items() if key.startswith("//")]
    longest = max((prefix for prefix, _, _ in entries if covers(prefix, registry)), key=len, default=None)
    return {name: value for prefix, name, value in entries if prefix == longest}


def _shown(untrusted_version: str) -> str:
    return "".join(
        letter for letter in untrusted_version[:60] if letter.isascii() and (letter.isalnum() or letter in ".+-")
    )
