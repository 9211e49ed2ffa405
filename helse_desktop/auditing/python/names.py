"""Which names a piece of Python sets, and which it expects to be there already."""

from __future__ import annotations

import ast
import builtins
import contextlib
from dataclasses import dataclass, field

from helse_desktop.auditing.python.parsing import parse

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (*_FUNCTIONS, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BUILT_IN = frozenset(vars(builtins)) - {"display", "get_ipython", "_"}


@dataclass
class Names:
    bound: set[str] = field(default_factory=set)  # at its top level
    used: set[str] = field(default_factory=set)  # before it has set them, as `df` in `df = df.dropna()`


def names_in(code: str) -> Names:
    names, in_functions = Names(), set[str]()
    with contextlib.suppress(RecursionError):
        if tree := parse(code, compiles=False).tree:
            _follow(tree, names, in_functions)
    names.used = (names.used | (in_functions - names.bound)) - _BUILT_IN
    return names


def _follow(node: ast.AST, names: Names, in_functions: set[str]) -> None:
    """In the order in which Python gets to its parts."""
    if isinstance(node, _SCOPES):
        inner = list(ast.walk(node))
        own = {name for each in inner for name in bound_by(each)}
        free = {each.id for each in inner if isinstance(each, ast.Name)} - own
        (in_functions if isinstance(node, _FUNCTIONS) else names.used).update(free - names.bound)
    elif isinstance(node, ast.Name):
        names.used |= set() if isinstance(node.ctx, ast.Store) else {node.id} - names.bound
    else:
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.used |= {node.target.id} - names.bound
        names.bound.update(bound_by(node))
        is_value_first = isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr)
        first = getattr(node, "value" if is_value_first else "iter", None)
        for child in sorted(ast.iter_child_nodes(node), key=lambda child: child is not first):
            _follow(child, names, in_functions)
    names.bound.update(bound_by(node))


def bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id] if isinstance(node.ctx, ast.Store) else []
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    name = node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)
    return [name] if isinstance(name, str) else []
