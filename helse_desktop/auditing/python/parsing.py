"""Parses Python without side effects, including syntax that is newer than the Python running Helse."""

from __future__ import annotations

import ast
import re
import threading
import warnings
from dataclasses import dataclass

from helse_desktop.auditing.python.newer_syntax import Rewritten, rewrite

_FILE_NAME = "<audited>"
_MAX_REPAIRS = 4
_MAX_REPAIRED_LENGTH = 100_000  # each repair parses everything again
_PIECE_LENGTH = 5000
_LIKELY_STATEMENT = re.compile(r"\n(?=[\w@])(?!else|elif|except|finally)")
_TOO_DEEP = re.compile("too many (nested|levels)")
# Two threads in `ast.parse` can corrupt each other's depth count: python/cpython#106905, fixed in 3.11.8.
_parsing = threading.Lock()


@dataclass(frozen=True)
class Parsed:
    tree: ast.Module | None  # after an error, what is left without the broken lines
    error: str = ""
    line: int = 1  # of the error, or of the first newer syntax
    is_newer: bool = False


def parse_exactly(code: str) -> ast.Module:
    """Raises SyntaxError, or RecursionError for code that is nested too deeply."""
    # The script's invalid escapes are not our warnings. `catch_warnings` would not be thread-safe.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    try:
        return _parse_in_pieces(code)
    except MemoryError as error:  # how the parser reports that its own stack is full
        raise RecursionError from error
    except ValueError as error:  # a null byte or a lone surrogate
        raise SyntaxError("it holds a character that Python cannot read") from error
    except SyntaxError as error:
        if _TOO_DEEP.search(error.msg):
            raise RecursionError from error
        raise


def _parse_in_pieces(code: str) -> ast.Module:
    """The parser holds the interpreter's lock, so one call on a long script would stall the window.

    A piece that parses by itself ends between two statements. One that does not is tried again with more text.
    """
    body: list[ast.stmt] = []
    start, length = 0, len(code) if "\r" in code else _PIECE_LENGTH
    while start < len(code):
        cut = _LIKELY_STATEMENT.search(code, start + length)
        end = cut.end() if cut else len(code)
        try:
            with _parsing:
                body += ast.parse("\n" * code.count("\n", 0, start) + code[start:end], _FILE_NAME).body
            start, length = end, _PIECE_LENGTH
        except SyntaxError:
            if cut is None:
                raise
            length = 2 * (end - start)
    return ast.Module(body, type_ignores=[])


def parse(code: str, *, compiles: bool = True) -> Parsed:
    """Raises RecursionError for code that is nested too deeply. Cells do not compile as one, and may `await`."""
    try:
        tree = parse_exactly(code)
    except SyntaxError as error:
        failure = error
    else:
        return _compiled(tree) if compiles and len(code) <= _MAX_REPAIRED_LENGTH else Parsed(tree)
    first_line = failure.lineno or 1
    older = rewrite(code)
    if older.code != code:
        try:
            return Parsed(_restore(older), line=first_line, is_newer=True)
        except SyntaxError as error:
            if (error.lineno or 1) > first_line:
                failure = error
    line = min(failure.lineno or 1, code.rstrip("\n").count("\n") + 1)
    return Parsed(_without_broken_lines(older, line), failure.msg, line)


def _compiled(tree: ast.Module) -> Parsed:
    """Some errors, such as `await` outside a function, get past the parser. Compiling runs nothing."""
    try:
        with _parsing:
            compile(tree, _FILE_NAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        return Parsed(tree, error.msg, error.lineno or 1)
    except (RecursionError, MemoryError, ValueError):
        pass  # The tree can still be walked.
    return Parsed(tree)


def is_valid(code: str) -> bool:
    try:
        return not parse(code).error
    except RecursionError:
        return False


def _restore(older: Rewritten) -> ast.Module:
    """Parse the rewritten code, and put each f-string's expressions back in place of their stand-ins."""
    tree = parse_exactly(older.code)
    for node in ast.walk(tree) if older.expressions else ():
        if isinstance(node, ast.FormattedValue) and isinstance(node.value, ast.Name):
            if node.value.id not in older.expressions:
                continue
            source, line = older.expressions[node.value.id]
            statements = _restore(rewrite("\n" * (line - 1) + f"({source}\n)")).body
            if isinstance(statements[0], ast.Expr):
                node.value = statements[0].value
    return tree


def _without_broken_lines(older: Rewritten, line: int) -> ast.Module | None:
    """Keeps the other findings on screen while a line is half typed."""
    lines = older.code.split("\n")
    for _ in range(_MAX_REPAIRS if len(older.code) <= _MAX_REPAIRED_LENGTH else 0):
        if line > len(lines):
            break
        indent = _indent_of(lines[line - 1])
        following = next((text for text in lines[line:] if text.strip()), "")
        lines[line - 1] = indent + ("if _:" if len(_indent_of(following)) > len(indent) else "pass")
        try:
            return _restore(Rewritten("\n".join(lines), older.expressions))
        except SyntaxError as error:
            line = error.lineno or 1
    return None


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
