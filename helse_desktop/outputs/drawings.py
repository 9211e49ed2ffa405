"""An SVG file from a run, with everything taken out that could run, or load another file."""

from __future__ import annotations

from xml.etree import ElementTree

from helse_desktop.errors import InputError
from helse_desktop.text import decode, format_size

MAX_BYTES = 5 * 1024 * 1024

_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
_DROPPED = ("script", "foreignObject", "feImage", "filter", "metadata", "font-face-uri")
_INLINE = ("#", "data:image/png;base64,", "data:image/jpeg;base64,")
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
        links = [value for name, value in element.attrib.items() if _local(name) == "href"]
        element.attrib = {name: value for name, value in element.attrib.items() if "}" not in name and name != "href"}
        if links and links[0].startswith(_INLINE[1:] if element.tag == "image" else _INLINE):
            element.set("xlink:href", links[0])
        element[:] = [child for child in element if depth < _MAX_DEPTH and _is_kept(child)]
        unread += [(child, depth + 1) for child in element]
    root.attrib |= {"xmlns": _SVG, "xmlns:xlink": _XLINK}
    return ElementTree.tostring(root, encoding="unicode").encode()


def _is_kept(element: ElementTree.Element) -> bool:
    if _local(element.tag) == "image":
        return any(_local(name) == "href" and value.startswith(_INLINE[1:]) for name, value in element.attrib.items())
    return _local(element.tag) not in _DROPPED


def _local(name: str) -> str:
    return name.rpartition("}")[2]
