"""Serves an install box the folders and `file:` indexes that the person's pip settings name.

Mounting them would show the box whatever else is there, and would break an index whose links lead to a folder beside
it. This way the box gets the pages, and only those archives that a page links to.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import html
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import url2pathname

from helse_desktop.boxes.packages.pip_sources import ADDRESS_SETTINGS, is_remote
from helse_desktop.boxes.packages.sources import in_home

_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_LINK = re.compile(r"""(\bhref\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)
_PROJECT = re.compile(r"[a-z0-9][\w.-]*", re.ASCII | re.IGNORECASE)
_CHUNK_BYTES = 1 << 20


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
        """The settings, with each local place at its address on the box's loopback."""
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
                page = (found or "").encode()
                head("404 Not Found" if found is None else "200 OK", "text/html; charset=utf-8", len(page))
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


def _path_of(file_url: str) -> Path:
    return Path(url2pathname(urlsplit(file_url).path))


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVES)
