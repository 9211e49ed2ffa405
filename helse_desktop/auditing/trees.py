"""Parses JavaScript, TypeScript and Bash with tree-sitter. Importing it is slow, so Python scripts never do."""

from __future__ import annotations

import bisect
import functools
import importlib
import re
import time
from collections.abc import Container, Iterator

import tree_sitter
from tree_sitter import Node

from helse_desktop.model.languages import Language

MAX_PARSE_SECONDS = 3

_CHUNK_BYTES = 4096


@functools.cache
def _grammar(language: Language) -> tree_sitter.Language:
    assert language.traits.grammar
    module, function = language.traits.grammar
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


class Tree:
    """Raises TimeoutError for code that takes too long to parse."""

    def __init__(self, code: str, language: Language) -> None:
        self._source = code.encode(errors="replace")
        self._line_ends = [match.start() for match in re.finditer(b"\n", self._source)]
        # To Bash a carriage return is part of a word. Its grammar takes one for a space, and a # after it as a comment.
        source = self._source.replace(b"\r", b"%") if language.traits.reads_bytes else self._source
        # Recovering from some errors takes quadratic time. The parser can be stopped only when it reads by callback.
        deadline = time.thread_time() + MAX_PARSE_SECONDS
        try:
            tree = tree_sitter.Parser(_grammar(language)).parse(
                lambda offset, _: source[offset : offset + _CHUNK_BYTES],
                progress_callback=lambda *_: time.thread_time() > deadline,
            )
        except ValueError as error:
            raise TimeoutError from error
        self.root = tree.root_node

    def text(self, node: Node | None) -> str:
        return self.between(node.start_byte, node.end_byte) if node else ""

    def between(self, start_byte: int, end_byte: int) -> str:
        return self._source[start_byte:end_byte].decode(errors="replace")

    def line(self, node: Node) -> int:
        return bisect.bisect_left(self._line_ends, min(node.start_byte, len(self._source) - 1)) + 1

    def first_error(self) -> tuple[int, str] | None:
        """The line of the first thing that the grammar rejects, and what it is."""
        node = self.root
        if not node.has_error:
            return None
        while child := next((child for child in node.children if child.has_error), None):
            node = child
        if node.is_missing:
            return self.line(node), f"{node.type} is missing" if node.is_named else f"`{node.type}` is missing"
        return self.line(node), "something is unexpected or left open"


def descendants(node: Node, *, skip: Container[str] = ()) -> Iterator[Node]:
    """Every named node below `node`, but for what is inside those of a type in `skip`."""
    pending = [node]
    while pending:
        for child in pending.pop().named_children:
            yield child
            if child.type not in skip:
                pending.append(child)
