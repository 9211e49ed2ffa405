"""Markdown from a run, as HTML that can run and load nothing, and that Qt lays out quickly.

Only Markdown makes structure, which is always well formed and has no table in a table. HTML that is written into it
keeps its words, lines and pictures.
"""

from __future__ import annotations

import html
import re
from dataclasses import dataclass
from typing import Any

from helse_desktop.base.text import printable

PICTURE_SCHEME = "picture"
MAX_TEXT_LENGTH = 150_000
MAX_TAGS = 6000
MAX_PICTURES = 20
# nh3 reopens unclosed tags in each paragraph, which grows with the square. A longer piece is shown as it was written.
_MAX_TAGS_IN_A_PIECE = 200
_MAX_WORD_LENGTH = 200  # The time that Qt takes to wrap a word grows with the square of its length.
_MAX_STYLE_DEPTH = 8  # So does the time for emphasis within emphasis.
_LINES = {"p", "div", "li", "tr", "h1", "h2", "h3", "h4", "h5", "h6", "summary"}
_START = re.compile(rf"(?:[^<]*+<[^>]*+>){{0,{MAX_TAGS}}}[^<]*")
_TAGS = "(?:<[^>]*>)*+"  # A word can go on across them.
_WORD = re.compile(rf"(?:{_TAGS}(?:&\w+;|[^ \t\n<])){{1,{_MAX_WORD_LENGTH}}}((?={_TAGS}[^ \t\n<]))?|{_TAGS}")


@dataclass(frozen=True)
class HtmlPage:
    html: str  # each picture in it is `picture:N`
    untrusted_pictures: tuple[str, ...]  # what each one named
    is_cut: bool


def _style(token: Any) -> str:
    return f"<{'/' * (token.nesting < 0)}{token.tag}>" if token.level < _MAX_STYLE_DEPTH else ""


def page_of_markdown(untrusted_text: str) -> HtmlPage:
    import nh3
    from markdown_it import MarkdownIt

    pictures: list[str] = []
    is_cut = len(untrusted_text) > 2 * MAX_TEXT_LENGTH
    cleaner = nh3.Cleaner(
        tags={"br", "img", "td", "th", *_LINES}, attributes={"*": set(), "img": {"src"}}, url_schemes={"data", "https"}
    )

    def picture(untrusted_source: str) -> str:
        if len(pictures) == MAX_PICTURES:
            return ""
        pictures.append(untrusted_source)
        return f'<img src="{PICTURE_SCHEME}:{len(pictures) - 1}">'

    def flat(tag: re.Match[str]) -> str:
        if tag["name"] == "img":
            return picture(html.unescape(tag["source"] or ""))
        return "<br>" if tag["name"] == "br" or (tag["ends"] and tag["name"] in _LINES) else " "

    def written(untrusted_html: str) -> str:
        if untrusted_html.count("<") > _MAX_TAGS_IN_A_PIECE:
            return f"<code>{html.escape(untrusted_html)}</code>"
        return re.sub(r'<(?P<ends>/?)(?P<name>\w+)(?: src="(?P<source>[^"]*)")?>', flat, cleaner.clean(untrusted_html))

    def stop_when_full(state: Any, _line: int, end_line: int, _silent: bool) -> bool:
        """A table's short rows are filled up, so a few lines can make very many cells."""
        if is_full := len(state.tokens) > 2 * MAX_TAGS:
            state.line = end_line
        return is_full

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.block.ruler.before("table", "stop_when_full", stop_when_full)
    rules = {
        **{f"{name}_{side}": _style for name in ("em", "strong", "s") for side in ("open", "close")},
        "link_open": lambda _: "<u>",
        "link_close": lambda _: "</u>",
        "image": lambda token: picture(token.attrs["src"]),
        "html_inline": lambda token: written(token.content),
        "html_block": lambda token: f"<p>{written(token.content)}</p>",
    }
    for name, rule in rules.items():
        parser.add_render_rule(name, lambda _self, tokens, at, *_, rule=rule: rule(tokens[at]))
    whole = parser.render(untrusted_text[: 2 * MAX_TEXT_LENGTH])
    start = next(_START.finditer(whole[:MAX_TEXT_LENGTH]))[0]
    breakable = _WORD.sub(
        lambda word: word[0] + ("" if word[1] is None else "\N{ZERO WIDTH SPACE}"), printable(start, keep_newlines=True)
    )
    return HtmlPage(breakable, tuple(pictures), is_cut or len(start) < len(whole))
