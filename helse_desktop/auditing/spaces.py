"""Web pages and mail turn spaces into no-break ones, which look the same and which Python and Bash refuse."""

from __future__ import annotations

from helse_desktop.model.languages import Language

NO_BREAK = "\xa0"


def with_plain_spaces(code: str, language: Language) -> str:
    """The code as it reads. Strings and comments keep their no-break spaces, and JavaScript takes them anywhere."""
    if NO_BREAK not in code or language.traits.takes_no_break_spaces:
        return code
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, String, is_token_subtype

    characters = list(code)
    lexer = get_lexer_by_name(language.traits.lexer)
    for start, kind, text in lexer.get_tokens_unprocessed(code.replace(NO_BREAK, " ")):
        if not (is_token_subtype(kind, String) or is_token_subtype(kind, Comment)):
            characters[start : start + len(text)] = text
    return "".join(characters)
