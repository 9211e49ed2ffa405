"""Cuts a page down to what can be cleaned and laid out quickly.

This comes before nh3, which has no limits: it turns 6 kB of unclosed tags into 2 MB, growing with the square.
"""

from __future__ import annotations

import html
import re
from html.parser import HTMLParser

from helse_desktop.base.text import printable

MAX_ELEMENTS = 3000
MAX_TEXT_LENGTH = 150_000
MAX_PICTURES = 20
PICTURE_SCHEME = "picture"

_MAX_DEPTH = 40
_MAX_TABLE_DEPTH = 2  # Laying out a table takes twice as long for each one around it.
SHOWN_TAGS = {
    *("h1", "h2", "h3", "h4", "h5", "h6", "p", "div", "blockquote", "pre", "code", "ul", "ol", "li", "dl", "dt", "dd"),
    *("table", "thead", "tbody", "tfoot", "tr", "th", "td", "caption"),
    *("b", "strong", "i", "em", "u", "s", "sub", "sup", "small", "kbd"),
}
_RENAMED = {"a": "u", "del": "s"} | dict.fromkeys(
    ("section", "article", "header", "footer", "main", "nav", "figure", "figcaption", "details", "summary"), "div"
)
_BLOCK_END = re.compile(r"</(?:h\d|p|div|ul|ol|pre)>\s*$")
_UNSEEN = ("script", "style", "title", "template", "svg", "iframe", "object", "select")
_ACTIVE = ("script", "iframe", "object", "embed", "canvas", "video", "audio", "svg")


class _FullError(Exception):
    pass


class Trimmer(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.is_cut = False
        self._pieces: list[str] = []
        self.pictures: list[str] = []
        self._open: list[str] = []
        self._unseen = ""
        self.had_active_parts = False
        self._elements = self._length = 0
        self._grid = _Grid()

    def trim(self, untrusted_text: str) -> str:
        try:
            self.feed(untrusted_text)
        except (_FullError, AssertionError, ValueError):  # The parser raises these on some malformed declarations.
            self.is_cut = True
        # Closing the parser on an unfinished tag can take quadratic time, so only a plain ending is taken.
        if not (self.is_cut or self._unseen or "<" in self.rawdata):
            self._pieces.append(_escaped(html.unescape(self.rawdata[:99])))
        return "".join(self._pieces)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.had_active_parts |= tag in _ACTIVE
        if self._unseen or tag in _UNSEEN:
            self._unseen = self._unseen or tag
            return
        tag, values = _RENAMED.get(tag, tag), {name: value or "" for name, value in attrs}
        if tag == "table" and "table" not in self._open:
            self._grid = _Grid(self._grid.cells)
        if tag in ("li", "td", "th", "tr", "p", "dt", "dd") and self._open[-1:] == [tag]:
            self.handle_endtag(tag)
        if tag in ("td", "th") and self._innermost("table", "thead", "tbody", "tfoot", "caption", "tr") != "tr":
            self.handle_starttag("tr", [])  # The cleaner would add this row, so it has to count.
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise _FullError
        if tag in ("br", "hr"):
            self._pieces.append(f"<{tag}>")
        elif tag == "img" and len(self.pictures) < MAX_PICTURES:
            picture = f'<img src="{PICTURE_SCHEME}:{len(self.pictures)}">'
            # Qt would draw a picture that follows a heading inside it.
            is_after_block = _BLOCK_END.search("".join(self._pieces[-2:])[-100:])
            self._pieces.append(f"<p>{picture}</p>" if is_after_block else picture)
            self.pictures.append(values.get("src", ""))
        elif tag in SHOWN_TAGS and self._has_room_for(tag):
            self._pieces.append(f"<{tag}{self._grid.add(tag, values)}>")
            self._open.append(tag)

    def _innermost(self, *tags: str) -> str:
        return next((tag for tag in reversed(self._open) if tag in tags), "")

    def _has_room_for(self, tag: str) -> bool:
        return len(self._open) < _MAX_DEPTH and (tag != "table" or self._open.count("table") < _MAX_TABLE_DEPTH)

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            self._unseen = "" if tag == self._unseen else self._unseen
        elif (tag := _RENAMED.get(tag, tag)) in self._open:
            while (last := self._open.pop()) != tag:
                self._pieces.append(f"</{last}>")
            self._pieces.append(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._pieces.append(_escaped(data[: MAX_TEXT_LENGTH - self._length]))
            self._length += len(data)
            if self._length > MAX_TEXT_LENGTH:
                raise _FullError


class _Grid:
    """Bounds a table by rows times columns. Qt makes every cell, also those that spans and short rows only imply."""

    def __init__(self, earlier_cells: int = 0) -> None:
        self.cells = self._earlier_cells = earlier_cells
        self._rows = self._widest = 0
        self._columns: list[int] = []  # for each one in this row, how many rows it still covers

    def add(self, tag: str, values: dict[str, str]) -> str:
        """Returns the attributes that the tag keeps."""
        if tag == "tr":
            self._rows += 1
            self._columns = [rows - 1 for rows in self._columns if rows > 1]
        spans = {name: _span(values.get(name, "")) for name in ("colspan", "rowspan")} if tag in ("td", "th") else {}
        self._columns += [spans["rowspan"]] * spans["colspan"] if spans else []
        self._widest = max(self._widest, len(self._columns))
        self.cells = self._earlier_cells + (self._rows + max(self._columns, default=0)) * self._widest
        if self.cells > MAX_ELEMENTS:
            raise _FullError
        return "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)


def _escaped(text: str) -> str:
    return html.escape(printable(text, keep_newlines=True))


def _span(text: str) -> int:
    return max(1, min(int(text), 50)) if re.fullmatch("[0-9]{1,4}", text) else 1
