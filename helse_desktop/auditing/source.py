"""A script's text as its interpreter reads it, and the bytes that it is given.

The text is what a person and the audit read. A file's own bytes run only where the interpreter reads that same text.
"""

from __future__ import annotations

import contextlib
import io
import re
import tokenize
from dataclasses import replace

from helse_desktop.base.text import Decoded, normalise_newlines
from helse_desktop.model.languages import Language

_CODING = re.compile(r"\A((?:[^\n]*\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*)[-\w.]+")


def as_source(file: Decoded, language: Language | None) -> Decoded:
    text, encoding = with_declared_encoding(file.original, file.encoding, language)
    code = with_line_ends(text, language)
    newline = file.newline
    if "\r" in code:
        newline = "\r\n" if "\r\n" not in code and text.partition("\n")[0].endswith("\r") else "\n"
    return replace(file, text=code, original=text, encoding=encoding, newline=newline)


def with_declared_encoding(text: str, encoding: str, language: Language | None) -> tuple[str, str]:
    """Python source that is not Unicode names its encoding in a comment. Returns the text and its true encoding."""
    if language and language.traits.declares_encoding and not encoding.startswith("utf"):
        with contextlib.suppress(SyntaxError, LookupError, UnicodeError):
            data, declared = text.encode(encoding), _declared_encoding(normalise_newlines(text))
            if data.decode(declared).encode(declared) == data:
                return data.decode(declared), declared
    return text, encoding


def with_line_ends(text: str, language: Language | None) -> str:
    """Every line ends in a line feed. To Bash a carriage return is data, so it stays unless it is meant as an end."""
    if not (language and language.traits.reads_bytes) or (text.endswith("\r") and "\n" not in text):
        return normalise_newlines(text)
    if "\r\n" not in text or (text.count("\r\n") < text.count("\n") and _quotes_a_line_end(text)):
        return text
    return "\n".join(line.rstrip("\r") for line in text.split("\n"))


def reads_the_same(code: str, encoding: str, language: Language) -> bool:
    """Whether the interpreter, given the code in this encoding, finds nothing in it that a reader does not."""
    try:
        data = code.encode(encoding)
        if language.traits.declares_encoding:
            return data.decode(_declared_encoding(code)) == code
    except (SyntaxError, LookupError, UnicodeError):
        return False
    # Bash looks at single bytes. Node reads UTF-8, in which three letters of cp1252 can spell the end of a line.
    seen = data.decode("ascii" if language.traits.reads_bytes else "utf-8", "ignore")
    return seen in (code, code.encode("ascii", "ignore").decode())


def source_bytes(code: str, encoding: str, language: Language) -> bytes:
    if reads_the_same(code, encoding, language):
        return code.encode(encoding)
    return (_CODING.sub(r"\1utf-8", code) if language.traits.declares_encoding else code).encode()


def _declared_encoding(code: str) -> str:
    return tokenize.detect_encoding(io.BytesIO(code.encode()).readline)[0]


def _quotes_a_line_end(code: str) -> bool:
    from pygments.lexers.shell import BashLexer
    from pygments.token import String, is_token_subtype

    tokens = BashLexer().get_tokens_unprocessed(code)
    return any(is_token_subtype(kind, String) and "\r\n" in text for _, kind, text in tokens)
