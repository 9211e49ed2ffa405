"""HTML and Markdown from a run, cleaned of everything that could run or load."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass

from helse_desktop.files.outputs.page_limits import MAX_TEXT_LENGTH, PICTURE_SCHEME, SHOWN_TAGS, Trimmer

_MAX_WORD_LENGTH = 200  # The time that Qt takes to wrap a word grows with the square of its length.
_TAGS = "(?:<[^>]*>)*+"  # A word can go on across them.
_WORD = re.compile(rf"(?:{_TAGS}(?:&\w+;|[^ \t\n<])){{1,{_MAX_WORD_LENGTH}}}((?={_TAGS}[^ \t\n<]))?|{_TAGS}")


@dataclass(frozen=True)
class HtmlPage:
    html: str  # each picture in it is `picture:N`
    untrusted_pictures: tuple[str, ...]  # what each one named
    is_cut: bool
    had_active_parts: bool

    @property
    def is_blank(self) -> bool:
        return not self.untrusted_pictures and not html.unescape(re.sub("<[^>]*>", "", self.html)).strip()


def page_of_markdown(untrusted_text: str) -> HtmlPage:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = page_of_html(parser.render(untrusted_text[: 2 * MAX_TEXT_LENGTH]))
    is_cut = page.is_cut or len(untrusted_text) > 2 * MAX_TEXT_LENGTH
    return HtmlPage(page.html, page.untrusted_pictures, is_cut, page.had_active_parts)


def page_of_html(untrusted_text: str) -> HtmlPage:
    import nh3

    trimmer = Trimmer()
    cleaned = nh3.clean(
        trimmer.trim(untrusted_text),
        tags={*SHOWN_TAGS, "br", "hr", "img"},
        attributes={"*": set(), "img": {"src"}, "td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}},
        url_schemes={PICTURE_SCHEME},
        url_relative="deny",
    )
    breakable = _WORD.sub(lambda word: word[0] + ("" if word[1] is None else "\N{ZERO WIDTH SPACE}"), cleaned)
    return HtmlPage(breakable, tuple(trimmer.pictures), trimmer.is_cut, trimmer.had_active_parts)
