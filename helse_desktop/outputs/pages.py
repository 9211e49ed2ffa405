"""HTML and Markdown from a run, rebuilt from a short list of tags. Nothing that could run or load is carried over."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass
from html.parser import HTMLParser

from helse_desktop.text import printable

MAX_ELEMENTS = 3000
MAX_TEXT_LENGTH = 150_000
MAX_PICTURES = 20
PICTURE_SCHEME = "picture"

_MAX_DEPTH = 40
_MAX_WORD_LENGTH = 200  # The time that Qt takes to wrap a word grows with the square of its length.
_MAX_TABLE_DEPTH = 2  # Laying out a table takes twice as long for each one around it.
_KEPT = {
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


@dataclass(frozen=True)
class Page:
    html: str  # each picture in it is `picture:N`
    untrusted_pictures: tuple[str, ...]  # what each one named
    is_cut: bool
    had_active_parts: bool

    @property
    def is_blank(self) -> bool:
        return not self.untrusted_pictures and not re.sub("<[^>]*>", "", self.html).strip()


def page_of_markdown(untrusted_text: str) -> Page:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = page_of_html(parser.render(untrusted_text[: 2 * MAX_TEXT_LENGTH]))
    is_cut = page.is_cut or len(untrusted_text) > 2 * MAX_TEXT_LENGTH
    return Page(page.html, page.untrusted_pictures, is_cut, page.had_active_parts)


def page_of_html(untrusted_text: str) -> Page:
    rebuilder = _Rebuilder()
    try:
        rebuilder.feed(untrusted_text)
    except (_FullError, AssertionError, ValueError):  # The parser raises these on some malformed declarations.
        rebuilder.is_cut = True
    return rebuilder.page()


class _FullError(Exception):
    pass


class _Rebuilder(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.is_cut = False
        self._pieces: list[str] = []
        self._pictures: list[str] = []
        self._open: list[str] = []
        self._unseen = ""
        self._had_active_parts = False
        self._elements = self._length = self._word_length = 0
        self._grid = _Grid()

    def page(self) -> Page:
        # Closing the parser on an unfinished tag can take quadratic time, so only a plain ending is taken.
        ending = (
            "" if self.is_cut or self._unseen or "<" in self.rawdata else _escaped(html.unescape(self.rawdata[:99]))
        )
        closing = "".join(f"</{tag}>" for tag in reversed(self._open))
        return Page(
            "".join(self._pieces) + ending + closing, tuple(self._pictures), self.is_cut, self._had_active_parts
        )

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._had_active_parts |= tag in _ACTIVE
        if self._unseen or tag in _UNSEEN:
            self._unseen = self._unseen or tag
            return
        tag, values = _RENAMED.get(tag, tag), {name: value or "" for name, value in attrs}
        if tag == "table" and "table" not in self._open:
            self._grid = _Grid(self._grid.cells)
        if tag in ("li", "td", "th", "tr", "p", "dt", "dd") and self._open[-1:] == [tag]:
            self.handle_endtag(tag)
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise _FullError
        if tag in ("br", "hr"):
            self._pieces.append(f"<{tag}>")
        elif tag == "img" and len(self._pictures) < MAX_PICTURES:
            picture = f'<img src="{PICTURE_SCHEME}:{len(self._pictures)}">'
            # Qt would draw a picture that follows a heading inside it.
            is_after_block = _BLOCK_END.search("".join(self._pieces[-2:])[-100:])
            self._pieces.append(f"<p>{picture}</p>" if is_after_block else picture)
            self._pictures.append(values.get("src", ""))
        elif tag in _KEPT and self._has_room_for(tag):
            self._pieces.append(f"<{tag}{self._grid.add(tag, values)}>")
            self._open.append(tag)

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
            self._pieces.append(self._breakable(data[: MAX_TEXT_LENGTH - self._length]))
            self._length += len(data)
            if self._length > MAX_TEXT_LENGTH:
                raise _FullError

    def _breakable(self, text: str) -> str:
        """Escaped, with an invisible place to wrap inside each long word. A word can go on across tags."""
        pieces = []
        for piece in re.findall(f"[ \t\n]+|[^ \t\n]{{1,{_MAX_WORD_LENGTH}}}", text):
            self._word_length = 0 if piece[0] in " \t\n" else self._word_length + len(piece)
            if self._word_length > _MAX_WORD_LENGTH:
                self._word_length = len(piece)
                pieces.append("\N{ZERO WIDTH SPACE}")
            pieces.append(_escaped(piece))
        return "".join(pieces)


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
