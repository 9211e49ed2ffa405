"""Respells the syntax of Python 3.12 to 3.15 as 3.11, line for line, so that it can be audited like any other."""

from __future__ import annotations

import re
from dataclasses import dataclass

_PARAMETERS = r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])++\]"
_TYPE_PARAMETERS = re.compile(rf"^([ \t]*+(?:async +)?(?:def|class) +\w+) *({_PARAMETERS})", re.MULTILINE)
_TYPE_ALIAS = re.compile(rf"^([ \t]*+)type +(\w+) *({_PARAMETERS})?(?= *=)", re.MULTILINE)
_BARE_EXCEPTIONS = re.compile(r"^([ \t]*+except\*? +)([\w.]+(?: *, *[\w.]+)+) *:", re.MULTILINE)
_LAZY_IMPORT = re.compile(r"^([ \t]*+)lazy +(?=import |from )", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r"""#[^\n]*|(?:\b(?P<prefix>[rRbBuUfFtT]{1,2}))?(?P<quote>'''|\"\"\"|'|")""")
_FORMAT_SUFFIX = re.compile(r"(?:=\s*)?(?:![rsa]\s*)?$")


@dataclass(frozen=True)
class Rewritten:
    code: str
    expressions: dict[str, tuple[str, int]]  # an f-string's stand-in name -> its expression and line


class _UnclosedError(Exception):
    """A string never ends, which is an error in any version."""


def rewrite(code: str) -> Rewritten:
    def continued(match: re.Match[str]) -> str:
        return " \\\n" * match[0].count("\n")

    code = _TYPE_PARAMETERS.sub(lambda match: match[1] + continued(match), code)
    code = _TYPE_ALIAS.sub(lambda match: match[1] + match[2] + continued(match), code)
    code = _BARE_EXCEPTIONS.sub(r"\1(\2):", code)
    code = _LAZY_IMPORT.sub(r"\1", code)
    expressions: dict[str, tuple[str, int]] = {}
    pieces, position, line = [], 0, 1
    while match := _STRING_OR_COMMENT.search(code, position):
        try:
            end, fields = _scan_string(code, match) if match["quote"] else (match.end(), [])
        except _UnclosedError:
            break
        pieces.append(code[position : match.start()])
        line += pieces[-1].count("\n")
        if _is_formatted(match):
            pieces.append(_respell(code, match, end, fields, line, expressions))
        else:
            pieces.append(code[match.start() : end])
        line += code.count("\n", match.start(), end)
        position = end
    return Rewritten("".join(pieces) + code[position:], expressions)


def _is_formatted(opening: re.Match[str]) -> bool:
    return any(letter in "fFtT" for letter in opening["prefix"] or "")


def _respell(
    code: str,
    opening: re.Match[str],
    end: int,
    fields: list[tuple[int, int, int]],
    line: int,
    expressions: dict[str, tuple[str, int]],
) -> str:
    pieces, position = ["f", opening["quote"]], opening.end()
    is_raw = "r" in opening["prefix"].lower()
    for start, expression_end, field_end in [*fields, (end, end, end)]:
        literal = code[position:start]
        pieces.append(re.sub(r"\\(?!['\"\n])", r"\\\\", literal) if is_raw else literal)
        if start < end:
            name = f"_helse_field_{len(expressions)}"
            source = _FORMAT_SUFFIX.sub("", code[start + 1 : expression_end].rstrip(" "), count=1)
            expressions[name] = (source, line + code.count("\n", opening.start(), start))
            pieces.append(f"{{{name}}}" + "\\\n" * code.count("\n", start, field_end))
        position = field_end
    return "".join(pieces)


def _scan_string(code: str, opening: re.Match[str]) -> tuple[int, list[tuple[int, int, int]]]:
    """Where the string ends, and for each `{field}`: its start, the end of its expression, and its end."""
    quote, position, fields = opening["quote"], opening.end(), []
    is_formatted = _is_formatted(opening)
    while not code.startswith(quote, position):
        character = code[position : position + 1]
        if not character or (character == "\n" and len(quote) == 1):
            raise _UnclosedError
        if code.startswith("\\N{", position):
            position += 3
        elif character == "\\":
            position += 1 if code.startswith("{", position + 1) else 2
        elif is_formatted and code.startswith("{{", position):
            position += 2
        elif is_formatted and character == "{":
            expression_end, field_end = _scan_field(code, position + 1)
            fields.append((position, expression_end, field_end))
            position = field_end
        else:
            position += 1
    return position + len(quote), fields


def _scan_field(code: str, position: int) -> tuple[int, int]:
    depth, expression_end = 0, 0
    while position < len(code):
        character = code[position]
        if not expression_end and (inner := _STRING_OR_COMMENT.match(code, position)):
            position = _scan_string(code, inner)[0] if inner["quote"] else inner.end()
            continue
        if character == "}" and not depth:
            return expression_end or position, position + 1
        if character == ":" and not depth:
            expression_end = expression_end or position
        depth += (character in "([{") - (character in ")]}")
        position += 1
    raise _UnclosedError
