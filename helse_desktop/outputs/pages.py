"""HTML and Markdown from a run, rebuilt from a short list of tags. Nothing that could run or load is carried over."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass
from html.parser import HTMLParser

from helse_desktop.text import printable

MAX_ELEMENTS = 4000
MAX_TEXT_LENGTH = 150_000
MAX_PICTURES = 20
PICTURE_SCHEME = "picture"

_MAX_DEPTH = 40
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
        self._elements = self._length = 0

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
            self._pieces.append(f"<{tag}{_spans(values) if tag in ('td', 'th') else ''}>")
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
            self._pieces.append(_escaped(data[: MAX_TEXT_LENGTH - self._length]))
            self._length += len(data)
            if self._length > MAX_TEXT_LENGTH:
                raise _FullError


def _escaped(text: str) -> str:
    return html.escape(printable(text, keep_newlines=True))


def _spans(values: dict[str, str]) -> str:
    spans = ((name, values.get(name, "")) for name in ("colspan", "rowspan"))
    return "".join(f' {name}="{min(int(n), 20)}"' for name, n in spans if n.isascii() and n.isdigit() and len(n) < 5)
