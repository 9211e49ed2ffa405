"""Long lists of names, written as text with spaces between them."""

from __future__ import annotations

from typing import TypeVar

_Meaning = TypeVar("_Meaning")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def by_word(*rows: tuple[str, _Meaning]) -> dict[str, _Meaning]:
    """Each row gives one meaning to all of its words."""
    return {word: meaning for text, meaning in rows for word in text.split()}
