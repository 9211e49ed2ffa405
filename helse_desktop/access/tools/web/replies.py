"""A reply's body as text, whatever it is encoded in."""

from __future__ import annotations

import codecs
import re

from helse_desktop.access.tools.web.client import Reply
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode, normalise_newlines

_BINARY_TYPES = re.compile(r"(image|audio|video|font)/(?!svg).*|application/(pdf|zip|gzip|wasm)")
_TEXT_TYPES = re.compile(r"^text/|json|xml|yaml|javascript")
_DECLARED = re.compile(rb"""<meta[^>]{0,200}charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ENCODINGS = re.compile(r"utf-?(8|16|32)\w*(-\w+)?|(iso|windows|cp|euc|gb|koi8|big5|shift|latin|us-ascii)[\w-]*")


def text_of(reply: Reply) -> str | None:
    """None when it is not text."""
    body, (media_type, charset) = reply.untrusted_body, reply.content_type
    if _BINARY_TYPES.fullmatch(media_type):
        return None
    if not charset and (declared := _DECLARED.search(body[:4096])):
        charset = declared[1].decode().lower()
    if not charset and not _TEXT_TYPES.search(media_type):  # Guessing an encoding could garble a binary file.
        text = body.decode(errors="replace")
        return text if "\0" not in text and text.encode() == body else None
    if not charset and reply.is_cut:  # The cut may have split a character.
        charset = "utf-8"
    if _ENCODINGS.fullmatch(charset) and not body.startswith(_MARKS):
        try:
            # As in a browser, Latin-1 means Windows' superset of it.
            text = body.decode("cp1252" if charset in ("iso-8859-1", "latin1") else charset, "replace")
        except LookupError:
            pass
        else:
            return None if "\0" in text else text
    try:
        return decode(body, "The reply").original
    except InputError:
        return None


def is_html(reply: Reply, text: str) -> bool:
    media_type = reply.content_type[0]
    return "html" in media_type or (not media_type and bool(re.match(r"\s*<(!doctype|html)", text, re.IGNORECASE)))


def page_text(reply: Reply) -> str:
    if (text := text_of(reply)) is None:
        raise InputError(
            f"That is not a page or text, but {reply.content_type[0][:80] or 'binary data'}.",
            "Download it with code in the sandbox, and read it there.",
        )
    return normalise_newlines(text)
