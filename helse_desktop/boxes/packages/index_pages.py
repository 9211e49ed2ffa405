"""A Python index's page for one package, in either of its forms: HTML (PEP 503) or JSON (PEP 691)."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from html.parser import HTMLParser
from urllib.parse import unquote

JSON_PAGE = "application/vnd.pypi.simple.v1+json"


@dataclass(frozen=True)
class IndexFile:
    """All of it is the index's word."""

    name: str
    url: str
    uploaded: datetime | None = None
    requires_python: str = ""
    is_yanked: bool = False


def files_on(untrusted_page: str) -> list[IndexFile]:
    """Raises ValueError if it is no such page."""
    page = untrusted_page.lstrip("\ufeff \t\r\n")
    try:
        if page.startswith("{"):
            return [_from_json(each) for each in json.loads(page)["files"]]
        links = _Links()
        links.feed(page)
    except (KeyError, TypeError, AttributeError, RecursionError, AssertionError) as error:
        raise ValueError from error
    return links.files


def moment_of(untrusted_value: object) -> datetime | None:
    with contextlib.suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(str(untrusted_value))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _from_json(file: dict[str, object]) -> IndexFile:
    uploaded, needs = moment_of(file.get("upload-time")), str(file.get("requires-python") or "")
    return IndexFile(str(file["filename"]), str(file.get("url")), uploaded, needs, bool(file.get("yanked")))


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[IndexFile] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs)
        if tag == "a" and (url := link.get("href")):
            name = unquote(url.partition("#")[0].partition("?")[0].rpartition("/")[2])
            uploaded, needs = moment_of(link.get("data-upload-time")), link.get("data-requires-python") or ""
            self.files.append(IndexFile(name, url, uploaded, needs, "data-yanked" in link))
