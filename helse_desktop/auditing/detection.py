"""Tells a script's language: by its extension, then its shebang, then its syntax."""

from __future__ import annotations

import ast
import builtins
import contextlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath

from helse_desktop.auditing import language_markers as signs
from helse_desktop.auditing.python.parsing import parse_exactly
from helse_desktop.auditing.wording import listing
from helse_desktop.base.text import normalise_newlines
from helse_desktop.model.languages import Language

_BY_LABEL = {language.label: language for language in Language}
_WE_RUN = f"Helse runs {listing(list(_BY_LABEL))}."
_SAMPLE_LINES, _SAMPLE_COLUMNS, _SAMPLE_LENGTH = 400, 240, 100_000
_EMBEDDED = re.compile(
    r"""(?P<heredoc><<-? ?['"]?(?P<end>[A-Za-z_]\w*)['"]?[^\n;]{0,200})\n.{0,20000}?^\t*(?P=end)$"""
    r'''|""".*?"""|\'\'\'.*?\'\'\'|^ */\*.*?\*/|`[^`]*`|(?<= -[ce] )(?:'[^']*'|"[^"]*")''',
    re.DOTALL | re.MULTILINE,
)
_NOTEBOOK_LINE = re.compile(r"(?m)^(?:\w+ *= *)?(?:%%?[a-z]{2}|!(?:\{|\$| ?pip|[a-z][\w-]*(?: [^&|=]|$)))")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""")
_COMMENT = re.compile(r"(?:^|\s)(?:#(?!include|define|pragma|import)|// ).*|^//.*")


@dataclass(frozen=True)
class Detection:
    language: Language | None  # None: not one that Helse runs, or it cannot tell
    sure: bool
    message: str = ""  # for the person, when `language` is None or a guess
    other: str = ""  # the name of the language that Helse does not run


def detect_language(code: str, name: str | None = None) -> Detection:
    code = normalise_newlines(code).removeprefix("\ufeff")
    extension = PurePath((name or "").strip()).suffix.lower()
    for language in Language:
        if extension in language.extensions:
            return Detection(language, sure=True)
    if extension == ".ipynb":
        return Detection(Language.PYTHON, sure=True)
    if extension in signs.OTHER_EXTENSIONS:
        return _other(signs.OTHER_EXTENSIONS[extension])
    if not code.strip():
        return Detection(None, sure=False, message="There is no code to run.")
    return _by_shebang(code) or _by_syntax(code)


def _other(label: str) -> Detection:
    return Detection(None, sure=True, message=f"This looks like {label}. {_WE_RUN}", other=label)


def _guess(language: Language) -> Detection:
    message = f"This may be {language.label}, but that is a guess. Choose the language if it is wrong."
    return Detection(language, sure=False, message=message)


def _by_shebang(code: str) -> Detection | None:
    first_line = code.lstrip()[:200].partition("\n")[0]
    if not first_line.startswith("#!"):
        return None
    programs = [word.rpartition("/")[2].lower().rstrip("0123456789.") for word in first_line[2:].split()]
    for program in programs:
        if label := signs.INTERPRETERS.get(program):
            if label == "JavaScript":
                return Detection(_javascript_or_typescript(code), sure=True)
            return Detection(_BY_LABEL[label], sure=True) if label in _BY_LABEL else _other(label)
    return None


def _by_syntax(code: str) -> Detection:
    try:
        found = _valid_as_python(code, tree := parse_exactly(code))
        while tree.body:  # Freeing a long tree at once would hold the interpreter's lock, and stall the window.
            tree.body.pop()
        if found:
            return found
    except (SyntaxError, RecursionError):
        if _NOTEBOOK_LINE.search(code) and _is_for_ipython(code):
            return Detection(Language.PYTHON, sure=True)
    scores = _scores(code)
    scores["JavaScript"] += scores.pop("TypeScript", 0)
    (label, best), (_, second) = [*scores.most_common(2), ("", 0)][:2]
    if not best:
        return Detection(None, sure=False, message=f"Helse cannot tell which language this is. {_WE_RUN}")
    if label not in _BY_LABEL:
        return _other(label)
    language = _javascript_or_typescript(code) if label == "JavaScript" else _BY_LABEL[label]
    return Detection(language, sure=True) if best >= 2 and best >= 2 * second else _guess(language)


def _is_for_ipython(code: str) -> bool:
    from helse_desktop.auditing.python.magics import as_python

    with contextlib.suppress(SyntaxError, RecursionError):
        return bool(parse_exactly(as_python(code)).body)
    return False


def _valid_as_python(code: str, tree: ast.Module) -> Detection | None:
    """`ls -la` and `console.log(1)` are valid Python too, so look at the names that nothing defines."""
    if not tree.body and _scores(code):  # To Python, `#include` is a comment.
        return None
    if telling := [each for each in tree.body if not isinstance(each, ast.Expr | ast.Assign | ast.AnnAssign)]:
        only_aliases = all(_is_typescript_alias(statement, code) for statement in telling)
        return Detection(Language.TYPESCRIPT if only_aliases else Language.PYTHON, sure=True)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    defined = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    used = {node.id for node in names} - defined
    if used & signs.JAVASCRIPT_GLOBALS and "print" not in used:
        return Detection(_javascript_or_typescript(code), sure=True)
    if code.lstrip().startswith(("{", "[")) and len(tree.body) == 1 and used <= {"true", "false", "null"}:
        return _other("JSON") if '"' in code else _guess(Language.PYTHON)
    lines = code.split("\n")
    if not defined and re.match(signs.PROGRAM_BY_PATH, code):
        return Detection(Language.BASH, sure=True)
    for statement in tree.body:
        start = re.match(r"([\w-]+)(?:\s*$| *[|<>;&]| +(-\w|--|/|\S))", lines[statement.lineno - 1])
        if isinstance(statement, ast.Expr) and start and start[1] not in defined:
            if start[1] in signs.COMMANDS and start[2] != "(":
                return Detection(Language.BASH, sure=True)
            if start[1] in used and (start[2] or "").startswith("-") and len(start[2]) == 2:
                return _guess(Language.BASH)
    if used & vars(builtins).keys() or not used:
        return Detection(Language.PYTHON, sure=True)
    if any(isinstance(node, ast.Call | ast.BinOp | ast.Assign) for node in ast.walk(tree)):
        return _guess(Language.PYTHON)
    return None


def _is_typescript_alias(statement: ast.stmt, code: str) -> bool:
    """From Python 3.12, `type A = { b: 1 };` is valid Python too."""
    if type(statement).__name__ != "TypeAlias":
        return False
    value = vars(statement)["value"]
    names = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
    if isinstance(value, ast.Dict | ast.Set) or names & {"string", "number", "boolean", "null", "undefined"}:
        return True
    return code.split("\n")[(statement.end_lineno or 1) - 1].rstrip().endswith(";")


def _scores(code: str) -> Counter[str]:
    start = "\n".join(code[:_SAMPLE_LENGTH].split("\n")[: 3 * _SAMPLE_LINES])
    sample = _EMBEDDED.sub(lambda match: match["heredoc"] or '""', start)
    scores: Counter[str] = Counter()
    for text in sample.split("\n")[:_SAMPLE_LINES]:
        line = _STRING.sub(lambda match: '"$x"' if "$" in match[0] else '""', text.strip()[:_SAMPLE_COLUMNS])
        line = _COMMENT.sub("", line).strip()
        if not line:
            continue
        for label, weight, pattern in signs.SYNTAX:
            if re.search(pattern, line):
                scores[label] += weight
        if _starts_a_command(line):
            scores["Bash"] += 2
    return scores


def _starts_a_command(line: str) -> bool:
    for part in re.split(r"&&|\|\|?|;", line.removeprefix("$ ")):
        word, _, rest = part.strip().partition(" ")
        word = word.removeprefix("\\").removeprefix("/usr").removeprefix("/bin/")
        is_code = re.match(r"[-+*/|&]?=|\(|[-+*:?%] |in |instanceof ", rest.lstrip()) or rest.endswith((",", "{"))
        if word in signs.COMMANDS and not is_code and (rest or not line.endswith((";", ",", ")"))):
            return True
    return False


def _javascript_or_typescript(code: str) -> Language:
    from helse_desktop.auditing.trees import Tree

    with contextlib.suppress(TimeoutError):
        for language in (Language.JAVASCRIPT, Language.TYPESCRIPT):
            if not Tree(code, language).root.has_error:
                return language
    return Language.TYPESCRIPT if _scores(code)["TypeScript"] else Language.JAVASCRIPT
