"""Serves an install box the folders and `file:` indexes that the person's pip settings name.

Mounting them would show the box whatever else is there, and would break an index whose links lead to a folder beside
it. This way the box gets the pages, and only those archives that a page links to.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import html
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import url2pathname

from helse_desktop.boxes.packages.index_pages import JSON_PAGE, IndexFile, files_on
from helse_desktop.boxes.packages.pip_sources import ADDRESS_SETTINGS, MINIMUM_AGE, is_on, is_remote
from helse_desktop.boxes.packages.sources import in_home

ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_LINK = re.compile(r"""(\bhref\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
_PROJECT = re.compile(r"[a-z0-9][\w.-]*", re.ASCII | re.IGNORECASE)
_CHUNK_BYTES = 1 << 20
_LONG_AGO = "1980-01-01T00:00:00Z"


class LocalSources:
    def __init__(self, settings: Mapping[str, str], environ: Mapping[str, str]) -> None:
        self.prefix = f"/{os.urandom(12).hex()}/"  # On Host, any user of this machine can reach the port.
        self._settings = settings
        self._environ = environ
        self._sources = [
            (setting, address)
            for setting in ADDRESS_SETTINGS
            for address in settings.get(setting, "").split()
            if not is_remote(address)
        ]
        self._linked: dict[str, Path] = {}

    def __bool__(self) -> bool:
        return bool(self._sources)

    def settings_for(self, authority: str) -> dict[str, str]:
        """The settings, with each local place at the address under which the box gets it."""
        places = {source: f"http://{authority}{self.prefix}{self._sources.index(source)}/" for source in self._sources}
        settings = dict(self._settings)
        for name in settings.keys() & ADDRESS_SETTINGS:
            settings[name] = " ".join(places.get((name, address), address) for address in settings[name].split())
        return settings

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer one GET, and hang up."""

        def head(status: str, kind: str, size_bytes: int) -> None:
            lines = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {size_bytes}\r\nConnection: close"
            writer.write(f"{lines}\r\n\r\n".encode())

        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
            request = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
            asked = re.match(f"GET {self.prefix}([!-~]*) ", request)
            found = await asyncio.to_thread(self.find, asked[1]) if asked else None
            if isinstance(found, Path):
                with found.open("rb") as file:
                    head("200 OK", "application/octet-stream", os.fstat(file.fileno()).st_size)
                    while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
                        writer.write(chunk)
                        await writer.drain()
            else:
                page, kind = (found or "").encode(), "text/html; charset=utf-8"
                if found and MINIMUM_AGE in self._settings:
                    page, kind = _as_old_enough(found, as_json=JSON_PAGE in request)
                head("404 Not Found" if found is None else "200 OK", kind, len(page))
                writer.write(page)
                await writer.drain()

    def find(self, untrusted_path: str) -> str | Path | None:
        """Blocking. A page's text, or an archive."""
        first, _, rest = unquote(untrusted_path).strip("/").partition("/")
        if archive := self._linked.get(first):
            wanted = archive.with_name(f"{archive.name}.metadata") if rest.endswith(".metadata") else archive
            return wanted if os.path.isfile(wanted) else None
        numbered = {str(number): source for number, source in enumerate(self._sources)}
        if first not in numbered:
            return None
        setting, address = numbered[first]
        place = _path_of(address) if address.lower().startswith("file:") else in_home(address, self._environ)
        if setting == "find-links":
            return None if rest else self._page(place)
        if not _PROJECT.fullmatch(rest):
            return None
        return self._page(place / rest / "index.html") or self._page(place / rest)

    def files_of(self, name: str) -> list[IndexFile]:
        """Blocking. What the pages for a package link to, which may be other packages' files too."""
        files = []
        for number, (setting, _) in enumerate(self._sources):
            if setting == "find-links" or not is_on(self._settings, "no-index"):
                with contextlib.suppress(OSError, ValueError):
                    files += files_on(str(self.find(f"{number}/{'' if setting == 'find-links' else name}") or ""))
        return files

    def _page(self, place: Path) -> str | None:
        def rewrite(link: re.Match[str]) -> str:
            address = urljoin(place.as_uri(), html.unescape(link[2] or link[3] or link[4] or ""))
            if address.startswith("file:"):
                address = f"{self._link_to(_path_of(address))}#{urlsplit(address).fragment}".rstrip("#")
            return f'{link[1]}"{html.escape(address)}"'

        if os.path.isdir(place) or _is_archive(place):
            archives = filter(_is_archive, sorted(place.iterdir()) if place.is_dir() else [place])
            return "<!DOCTYPE html>" + "".join(f'<a href="{self._link_to(path)}">file</a>\n' for path in archives)
        return _LINK.sub(rewrite, place.read_text("utf-8", "replace")) if os.path.isfile(place) else None

    def _link_to(self, path: Path) -> str:
        key = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        if _is_archive(path):
            self._linked[key] = path
        return f"{self.prefix}{key}/{quote(os.fsencode(path.name))}"


def _as_old_enough(page: str, *, as_json: bool) -> tuple[bytes, str]:
    """No minimum age holds for a file on the person's disk. pip reads a date only from JSON."""
    if not as_json:
        return _LINK.sub(lambda link: f'{link[0]} data-upload-time="{_LONG_AGO}"', page).encode(), "text/html"
    files = [
        {"filename": file.name, "url": file.url, "hashes": {}, "upload-time": _LONG_AGO, "yanked": file.is_yanked}
        | {"requires-python": file.requires_python or None}
        for file in files_on(page)
    ]
    return json.dumps({"meta": {"api-version": "1.1"}, "files": files}).encode(), JSON_PAGE


def _path_of(file_url: str) -> Path:
    return Path(url2pathname(urlsplit(file_url).path))


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES)
