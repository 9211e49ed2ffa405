"""Pygments' tokens as colour roles and text formats, for the editor, diffs and previews."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from pygments.token import Token, _TokenType
from PySide6.QtGui import QTextCharFormat, QTextLayout

from helse_desktop.model.languages import Language
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.roles import Role

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_ROLES = {
    Token.Comment: Role.SYNTAX_COMMENT,
    Token.Keyword: Role.SYNTAX_KEYWORD,
    Token.Keyword.Constant: Role.SYNTAX_NUMBER,
    Token.Keyword.Type: Role.SYNTAX_TYPE,
    Token.Operator: Role.SYNTAX_OPERATOR,
    Token.Operator.Word: Role.SYNTAX_KEYWORD,
    Token.String: Role.SYNTAX_STRING,
    Token.String.Escape: Role.SYNTAX_BUILTIN,
    Token.String.Interpol: Role.SYNTAX_BUILTIN,
    Token.Number: Role.SYNTAX_NUMBER,
    Token.Name.Attribute: Role.SYNTAX_TYPE,
    Token.Name.Builtin: Role.SYNTAX_BUILTIN,
    Token.Name.Class: Role.SYNTAX_TYPE,
    Token.Name.Decorator: Role.SYNTAX_TYPE,
    Token.Name.Exception: Role.SYNTAX_TYPE,
    Token.Name.Function: Role.SYNTAX_FUNCTION,
    Token.Name.Tag: Role.SYNTAX_FUNCTION,
    Token.Name.Variable: Role.SYNTAX_BUILTIN,
    Token.Generic.Heading: Role.SYNTAX_FUNCTION,
    Token.Generic.Subheading: Role.SYNTAX_FUNCTION,
    Token.Generic.Inserted: Role.SUCCESS,
    Token.Generic.Deleted: Role.DANGER,
}


class Span(NamedTuple):
    """A coloured part of one line, in the UTF-16 units that Qt counts."""

    start: int
    length: int
    role: Role


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text) + len(_ASTRAL.findall(text))


def find_lexer(name: str = "", language: Language | None = None) -> Lexer | None:
    """The lexer for `language`, or else for a file called `name`. The first call imports it, so prefer a thread."""
    from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
    from pygments.util import ClassNotFound

    name = PurePath(name).name
    try:
        if language is not None:
            return get_lexer_by_name(language.traits.lexer)
        if "dockerfile" in name.lower():
            return get_lexer_by_name("docker")
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return None


def spans_by_line(text: str, lexer: Lexer) -> Iterator[list[Span]]:
    """Yield the spans of each of `text.split("\\n")`, lazily. It touches no Qt object, so a thread may call it."""
    spans: list[Span] = []
    column = 0
    # `get_tokens` would strip blank lines and a byte-order mark, which moves every position after them.
    for _, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        role = token_role(token)
        for index, piece in enumerate(value.split("\n")):
            if index:
                yield spans
                spans, column = [], 0
            length = utf16_length(piece)
            if role and length:
                spans.append(Span(column, length, role))
            column += length


@cache
def token_role(token: _TokenType) -> Role | None:
    return _ROLES.get(token) or (token_role(token.parent) if token.parent else None)


def role_format(role: Role) -> QTextCharFormat:
    """The format of `role` in the current theme. It is shared, so copy it before changing it."""
    return _format(role, theme().is_dark)


def format_ranges(spans: list[Span]) -> list[QTextLayout.FormatRange]:
    ranges = []
    for span in spans:
        part = QTextLayout.FormatRange()
        part.start, part.length, part.format = span.start, span.length, role_format(span.role)
        ranges.append(part)
    return ranges


@cache
def _format(role: Role, _is_dark: bool) -> QTextCharFormat:
    text_format = QTextCharFormat()
    text_format.setForeground(color(role))
    return text_format
