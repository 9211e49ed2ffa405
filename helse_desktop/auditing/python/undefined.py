"""Names that Python code uses and that nothing in it defines. Where there is any doubt, it says nothing."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Container
from dataclasses import dataclass, field

from helse_desktop.auditing.python.names import bound_by
from helse_desktop.auditing.tables import words

# With those that `site` adds, and those of a newer Python.
_BUILT_IN = frozenset(vars(builtins)) | words(
    "exit quit help copyright credits license PythonFinalizationError ImportCycleError frozendict sentinel _"
)
_DEFINES_ANYTHING = words("globals locals vars exec execfile builtins __builtins__ __builtin__ NameError global_enum *")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass
class _Scope:
    outer: _Scope | None = None
    is_class: bool = False
    bound: set[str] = field(default_factory=set)

    def has(self, name: str) -> bool:
        scope: _Scope | None = self
        while scope and name not in scope.bound:
            scope = scope.outer
        return scope is not None


@dataclass
class NameUse:
    mentioned: set[str] = field(default_factory=set)  # every name that is read
    undefined: dict[str, int] = field(default_factory=dict)  # each with its first line


def name_use(tree: ast.Module, given: Container[str] = ()) -> NameUse:
    """`given` are defined before it runs."""
    top, found, may_define_anything = _Scope(), NameUse(), False
    # Whether a function's annotations are evaluated as it is defined.
    are_run = not any(getattr(statement, "module", "") == "__future__" for statement in tree.body[:3])
    uses: list[tuple[ast.Name, _Scope]] = []
    pending: list[tuple[ast.AST, _Scope]] = [(tree, top)]
    while pending:
        node, scope = pending.pop()
        if isinstance(node, ast.Name):
            may_define_anything |= node.id in _DEFINES_ANYTHING
            if isinstance(node.ctx, ast.Store):
                scope.bound.add(node.id)
            else:
                uses.append((node, scope))
            continue
        if isinstance(node, ast.Constant):
            continue
        scope.bound.update(names := bound_by(node))
        may_define_anything |= not _DEFINES_ANYTHING.isdisjoint(names)
        if isinstance(node, ast.Global):
            top.bound.update(node.names)
        elif isinstance(node, ast.MatchMapping) and node.rest:
            scope.bound.add(node.rest)
        inner = scope
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            # What is inside a class's methods does not see the names of its body.
            inner = _Scope(scope.outer if scope.is_class else scope, isinstance(node, ast.ClassDef))
        for name, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else (value,):
                if isinstance(child, ast.arguments):
                    given_names = (*child.posonlyargs, *child.args, child.vararg, *child.kwonlyargs, child.kwarg)
                    inner.bound.update(each.arg for each in given_names if each)
                    pending += [(default, scope) for default in (*child.defaults, *child.kw_defaults) if default]
                    pending += [
                        (each.annotation, scope) for each in given_names if each and each.annotation and are_run
                    ]
                elif name == "type_params":
                    top.bound.update(bound_by(child))
                elif (
                    isinstance(child, ast.AST) and name not in ("ctx", "annotation") and (are_run or name != "returns")
                ):
                    pending.append((child, inner if name == "body" else scope))
    for use, scope in sorted(uses, key=lambda each: each[0].lineno):
        found.mentioned.add(name := use.id)
        if not (may_define_anything or scope.has(name) or name in _BUILT_IN or name in given or name.startswith("__")):
            found.undefined.setdefault(name, use.lineno)
    return found
