"""Which of a script's imports a waiting interpreter may load ahead."""

from __future__ import annotations

import ast
import re
import sys

_SCIENCE = frozenset({"matplotlib", "numpy", "pandas", "scipy", "sklearn"})
_MENTION = re.compile("|".join(_SCIENCE))
_HEAD_LENGTH = 4000


def leading_science_imports(code: str) -> tuple[str, ...]:
    """The science modules that are imported before the script does anything that could bear on them."""
    head = code[:_HEAD_LENGTH]
    if not _MENTION.search(head):
        return ()
    modules: list[str] = []
    for statement in _leading_statements(head, is_whole=len(code) <= _HEAD_LENGTH):
        if isinstance(statement, ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            names = [statement.module]
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            continue
        else:
            break
        for name in names:
            top = name.partition(".")[0]
            if top in _SCIENCE:
                modules.append(name)
            elif top not in sys.stdlib_module_names:
                return tuple(dict.fromkeys(modules))
    return tuple(dict.fromkeys(modules))


def _leading_statements(head: str, *, is_whole: bool) -> list[ast.stmt]:
    """As many as parse. The rest may be cut off here, or still be being typed."""
    lines = head.split("\n") if is_whole else head.split("\n")[:-1]
    while lines:
        try:
            return ast.parse("\n".join(lines)).body
        except SyntaxError as error:
            del lines[min(error.lineno or 1, len(lines)) - 1 :]
        except (ValueError, RecursionError, MemoryError):
            break
    return []
