"""What a great many renames come to, in a sentence or two."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

from helse_desktop.base.text import count, shorten

_WORDS = re.compile(r"[^\W\d_]+|\d+|.", re.DOTALL)
_PATTERNS_NAMED = 3


def summary_of_renames(pairs: Iterable[tuple[str, str]]) -> str:
    """Each pair is an old path and its new one. The result quotes the run's own names."""
    total, folders, edits = 0, Counter[str](), Counter[str]()
    for old, new in pairs:
        total += 1
        (old_folder, old_name), (folder, name) = posixpath.split(old), posixpath.split(new)
        if folder != old_folder:
            folders[folder] += 1
        if name != old_name:
            edits[_edit(old_name, name)] += 1
    sentences = [f"{count(total, 'file')} renamed, with the same content."]
    if folders:
        only = shorten(next(iter(folders)), 60) or "the top of the project"
        sentences.append(
            f"{folders.total():,} moved to {only if len(folders) == 1 else count(len(folders), 'folder')}."
        )
    if edits:
        common = [(words, times) for words, times in edits.most_common(_PATTERNS_NAMED) if times * 10 > total]
        usual = [words if len(edits) == 1 else f"{words} in {times:,}" for words, times in common]
        sentences.append(f"{edits.total():,} got a new name{': ' * bool(usual)}{', '.join(usual)}.")
    return " ".join(sentences)


def _edit(old_name: str, new_name: str) -> str:
    if old_name.casefold() == new_name.casefold():
        return "only letter case changed"
    old, new = _WORDS.findall(old_name), _WORDS.findall(new_name)
    for end in (0, -1):
        while old and new and old[end] == new[end]:
            del old[end], new[end]
    before, after = (f'"{shorten("".join(words), 30)}"' for words in (old, new))
    return f"{before} became {after}" if old and new else f"{after} was added" if new else f"{before} was removed"
