"""Reads a drawing of a project's folders."""

from __future__ import annotations

import re

from helse_desktop.auditing.answers.names import is_file_name

_ROW = re.compile(r"([\s│┃|├└┣┗─━`+\\*📁📂📄-]*)(/?[\w@.\[(][^\s#]*|/)(?:\s+(?:#|//|<-|←|\(|[-\u2013\u2014] ).*)?\s*")
_MOST_ROWS = 500


def read_tree(text: str) -> list[str]:
    """The paths of its files, with the top folder if it draws one. Nothing if the text is no tree."""
    lines = [line for line in text.split("\n") if line.strip(" \t│┃|.…├└─")]
    rows = [_ROW.fullmatch(line[:300]) for line in lines[:_MOST_ROWS]]
    entries = [(len(row[1].expandtabs(4)), row[2]) for row in rows if row]
    is_drawn = re.search(r"[├└┣┗]|[|`+]--", text) or any(name.endswith("/") or name[0] == "/" for _, name in entries)
    if len(entries) < max(2, len(lines)) or not is_drawn:
        return []
    paths, above = list[str](), list[tuple[int, str]]()
    for (depth, name), (next_depth, _) in zip(entries, [*entries[1:], (0, "")], strict=True):
        while above and above[-1][0] >= depth:
            above.pop()
        if next_depth > depth or name.endswith("/"):
            above.append((depth, name.strip("/")))
        elif is_file_name(name):
            paths.append("/".join(filter(None, [*(folder for _, folder in above), name.strip("/")])))
    return paths
