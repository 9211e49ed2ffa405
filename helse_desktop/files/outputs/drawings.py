"""An SVG file from a run, with everything taken out that could run, or load another file."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode, format_size

MAX_BYTES = 5 * 1024 * 1024

_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
_DROPPED = ("script", "foreignObject", "feImage", "filter", "metadata", "font-face-uri")
# Qt goes by a picture's first bytes, so those are checked too: another SVG in here would not have been cleaned.
_INLINE_PICTURE = re.compile(r"data:image/(?:png|jpeg);base64,\s*(?:iVBORw0KGg|/9j/)[\w+/=\s]*", re.ASCII)
_MAX_DEPTH = 100


def plain_svg(untrusted_data: bytes) -> bytes:
    if len(untrusted_data) > MAX_BYTES:
        raise InputError(f"Too large to show: the limit for a drawing is {format_size(MAX_BYTES)}.")
    damaged = InputError("This file is damaged, or is not an image that can be shown.")
    text = decode(untrusted_data, "This").text.lstrip()
    if "<!ENTITY" in text:  # A few lines of them can expand to gigabytes.
        raise damaged
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError):
        raise damaged from None
    unread = [(root, 0)]
    while unread:
        element, depth = unread.pop()
        element.tag = _local(element.tag)
        link = _link_of(element)
        element.attrib = {name: value for name, value in element.attrib.items() if "}" not in name and name != "href"}
        if link:
            element.set("xlink:href", link)
        element[:] = [child for child in element if depth < _MAX_DEPTH and _is_kept(child)]
        unread += [(child, depth + 1) for child in element]
    root.attrib |= {"xmlns": _SVG, "xmlns:xlink": _XLINK}
    return ElementTree.tostring(root, encoding="unicode").encode()


def _is_kept(element: ElementTree.Element) -> bool:
    return bool(_link_of(element)) if _local(element.tag) == "image" else _local(element.tag) not in _DROPPED


def _link_of(element: ElementTree.Element) -> str:
    """What it refers to, if that is inside the drawing."""
    link = next((value for name, value in element.attrib.items() if _local(name) == "href"), "")
    is_inside = _INLINE_PICTURE.fullmatch(link) if _local(element.tag) == "image" else link.startswith("#")
    return link if is_inside else ""


def _local(name: str) -> str:
    return name.rpartition("}")[2]
