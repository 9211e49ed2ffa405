"""Walks Python statements: imports, assignments, functions, classes and loops."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Mapping, Sequence

from helse_desktop.auditing import effects
from helse_desktop.auditing.cells import without_prose
from helse_desktop.auditing.characters import check_characters
from helse_desktop.auditing.libraries import note_import
from helse_desktop.auditing.python.expressions import INSTANCE, Expressions
from helse_desktop.auditing.python.imports import import_module
from helse_desktop.auditing.python.library import ATTRIBUTES, qualified
from helse_desktop.auditing.python.parsing import Parsed, parse
from helse_desktop.auditing.python.undefined import name_use
from helse_desktop.auditing.report import MAX_LENGTH_FOR_NAMES, TOO_DEEP, Report
from helse_desktop.auditing.values import NOTHING, UNKNOWN, Function, Scope, Value, merge, record, sequence
from helse_desktop.model.languages import Language

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_EARLIER = "earlier cells"
_IN_A_NOTEBOOK = ("display", "get_ipython", "In", "Out")
_MAY_DEFINE_NAMES = re.compile(
    r"^\s*%(?!%?(?:matplotlib|pip|time|cd|env|writefile)\b)|import \*|exec\(|globals\(", re.M
)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_ENDING_CALLS = {"exit", "quit", "_exit", "abort", "next", "input"}  # the last two raise when their input ends
_WAITING_CALLS = {"sleep", "wait", "waitpid", "join", "communicate", "accept", "get", "recv"}


def follow(report: Report, code: str, _language: Language) -> Value:
    walker = _Walker(report)
    parsed = parse(code.strip() if report.origin.file_line else code)
    if report.is_in_a_program and len(code) <= MAX_LENGTH_FOR_NAMES:
        walker.check_names(parsed)
    _follow_parsed(report, walker, parsed)
    return Value(members=walker.module, name="module")


def follow_cells(report: Report, text: str, earlier: str) -> None:
    """`earlier` has run in the same interpreter. It says what the names mean, and is not reported again."""
    from helse_desktop.auditing.python.magics import as_python

    walker = _Walker(report)
    if earlier:
        with report.unreported(_EARLIER):
            _follow_parsed(report, walker, parse(as_python(earlier), compiles=False))
    code = as_python(text, earlier)
    check_characters(report, without_prose(text))
    parsed, both = parse(code, compiles=False), f"{earlier}\n{text}"
    if len(both) <= MAX_LENGTH_FOR_NAMES and not _MAY_DEFINE_NAMES.search(both):
        walker.check_names(parsed, {*re.findall(r"\w+", earlier), *_IN_A_NOTEBOOK, *re.findall(r"\b_i*\d*\b", text)})
    _follow_parsed(report, walker, parsed)


def _follow_parsed(report: Report, walker: _Walker, parsed: Parsed) -> None:
    if parsed.error:
        report.syntax_error(parsed.line, parsed.error.rstrip("."))
    elif parsed.is_newer:
        report.line = parsed.line
        report.add("newer-syntax")
    for statement in parsed.tree.body if parsed.tree else ():
        try:
            walker.block([statement])
        except RecursionError:
            report.add("not-analysed", TOO_DEEP)


class _Walker(Expressions):
    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.module = self.scope
        self._returned: list[Value] = []
        self._shared: set[str] = set()  # the names that the current function declares global
        self._class: Scope | None = None  # the class whose body is being walked
        self._loops = 0
        self._has_forked = False
        self._mentioned: set[str] | None = None  # the names that a program reads; another may read a module's

    def check_names(self, parsed: Parsed, given: Container[str] = ()) -> None:
        if parsed.tree and not parsed.error and not parsed.is_newer:
            use = name_use(parsed.tree, given)
            self._mentioned = use.mentioned
            self.report.undefined(use.undefined)

    def _is_used(self, names: Sequence[str]) -> bool:
        return self._mentioned is None or "*" in names or not self._mentioned.isdisjoint(names)

    def block(self, statements: Sequence[ast.stmt]) -> None:
        self.report.check_time()
        for statement in statements:
            self.report.line = statement.lineno
            self.visit(statement)

    def _maybe(self, statements: Sequence[ast.stmt]) -> None:
        if statements:
            with self.branches.maybe():
                self.block(statements)

    def bind(self, target: ast.AST, value: Value) -> None:
        if isinstance(target, ast.Name) and target.id in self._shared:
            self.report.activity += 1
            self.branches.assign(self.scope.owner(target.id) or self.module, target.id, value)
        else:
            super().bind(target, value)

    def _visit_expr(self, node: ast.Expr) -> None:
        value = self.visit(node.value) if not isinstance(node.value, ast.Constant) else UNKNOWN
        # With its result ignored, parent and child both go on to the next round.
        if value.name == "os.fork()":
            self._has_forked = True
            if self._loops:
                self.report.add("fork-bomb")
        elif self._has_forked and isinstance(node.value, ast.Call):
            function = (self.scope.get(_called(node.value)) or UNKNOWN).function
            if function and function.is_active:
                self.report.add("fork-bomb")

    def _visit_import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, top = import_module(self.report, alias.name), alias.name.partition(".")[0]
            if not module.members:
                note_import(self.report, alias.name, is_used=self._is_used([alias.asname or top]))
            if not alias.asname and top != alias.name:
                module = import_module(self.report, top) if module.members else Value(name=top)
            self.scope.names[alias.asname or top] = module

    def _visit_importfrom(self, node: ast.ImportFrom) -> None:
        module = import_module(self.report, node.module or "", [alias.name for alias in node.names], node.level)
        if module.name and not module.members:
            is_used = self._is_used([alias.asname or alias.name for alias in node.names])
            note_import(self.report, module.name, [alias.name for alias in node.names], is_used=is_used)
        for alias in node.names:
            if alias.name == "*":
                self.scope.names.update(module.members.names if module.members else {})
                self.starred.append(module.name)
            elif module.members or not module.name:
                self.scope.names[alias.asname or alias.name] = module.member(alias.name) or UNKNOWN
            else:
                name = qualified(module.name, alias.name)
                self.scope.names[alias.asname or alias.name] = ATTRIBUTES.get(name) or Value(name=name)

    def _visit_assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        if node.value is None:
            return
        value = self.visit(node.value)
        self.report.line = node.lineno
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if value.texts and isinstance(target, ast.Name) and isinstance(node.value, ast.Constant):
                effects.check_assignment(self.report, target.id, value)
            self.bind(target, value)

    _visit_annassign = _visit_assign

    def _visit_augassign(self, node: ast.AugAssign) -> None:
        self.bind(node.target, self.operate(self.visit(node.target), node.op, self.visit(node.value)))

    def _visit_global(self, node: ast.Global | ast.Nonlocal) -> None:
        self._shared.update(node.names)

    _visit_nonlocal = _visit_global

    def _visit_return(self, node: ast.Return) -> None:
        self._returned.append(self.visit(node.value) if node.value else NOTHING)

    def _visit_yield(self, node: ast.Yield) -> None:
        self._returned.append(sequence([self.visit(node.value) if node.value else UNKNOWN]))

    def _visit_if(self, node: ast.If) -> None:
        while True:  # a long `elif` chain is deep
            self.report.line = node.lineno
            self.visit(node.test)
            if "TYPE_CHECKING" in (getattr(node.test, "id", ""), getattr(node.test, "attr", "")):
                needed = dict(self.report.needs["packages"])  # What it imports need not be installed.
                self._maybe(node.body)
                self.report.needs["packages"] = needed
            elif not (self._is_imported and _is_main_guard(node.test)):
                self._maybe(node.body)
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                break
            node = node.orelse[0]
        self._maybe(node.orelse)

    @property
    def _is_imported(self) -> bool:
        return self.report.origin.is_module and self.report.origin.file not in self.report.started

    def _visit_try(self, node: ast.Try) -> None:
        self.block(node.body)
        for handler in node.handlers:
            if handler.type:
                self.visit(handler.type)
            self.scope.names[handler.name or ""] = UNKNOWN
            self._maybe(handler.body)
        self.block([*node.orelse, *node.finalbody])

    _visit_trystar = _visit_try

    def _visit_match_case(self, node: ast.match_case) -> None:
        if node.guard:
            self.visit(node.guard)
        self._maybe(node.body)

    def _visit_with(self, node: ast.With | ast.AsyncWith) -> None:
        for item in node.items:
            value = self.visit(item.context_expr)
            if item.optional_vars:
                self.bind(item.optional_vars, value)
        self.block(node.body)

    _visit_asyncwith = _visit_with

    def _visit_for(self, node: ast.For | ast.AsyncFor) -> None:
        source = self.visit(node.iter)
        is_environment = source.name == "os.environ"
        self.bind(node.target, effects.read_environment(self.report) if is_environment else source.element())
        self._loop(node, is_unbounded=source.name in ("itertools.count()", "itertools.cycle()"))

    _visit_asyncfor = _visit_for

    def _visit_while(self, node: ast.While) -> None:
        self.visit(node.test)
        is_always = isinstance(node.test, ast.Constant) and bool(node.test.value)
        self._loop(node, is_unbounded=is_always or self._is_stuck(node))

    def _is_stuck(self, node: ast.While) -> bool:
        """As in `while i < 10`, with the `i += 1` forgotten."""
        if not isinstance(node.test, ast.Compare):
            return False
        operands = [node.test.left, *node.test.comparators]
        if not all(
            isinstance(each, ast.Name | ast.Constant) and self.visit(each).constant is not None for each in operands
        ):
            return False
        compared = {operand.id for operand in operands if isinstance(operand, ast.Name)}
        return not any(
            (isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store) and inner.id in compared)
            or (_called(inner) not in ("", "print", "append"))  # anything else might change it, or wait for a thread to
            for inner, _ in _inside(node.body)
        )

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, *, is_unbounded: bool) -> None:
        was_spinning = self.report.is_spinning
        if is_unbounded and not _has_way_out(node.body):
            self.report.line = node.lineno
            self.report.add("endless-loop")
            self.report.is_spinning = not any(_called(inner) in _WAITING_CALLS for inner, _ in _inside(node.body))
        self._loops += 1
        self._maybe(node.body)
        self._loops -= 1
        self.report.is_spinning = was_spinning
        self._maybe(node.orelse)

    def _visit_classdef(self, node: ast.ClassDef) -> None:
        bases = [self.visit(base) for base in (*node.bases, *node.decorator_list, *node.keywords)]
        members = Scope(next((base.members for base in bases if base.members), None))
        outer, outer_class = self.scope, self._class
        self.scope, self._class = Scope(outer, members.names), members
        try:
            self.block(node.body)
        finally:
            self.scope, self._class = outer, outer_class
        self.scope.names[node.name] = Value(members=members)

    def _visit_functiondef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        decorators = {self.visit(decorator).name for decorator in node.decorator_list}
        owner = None if "staticmethod" in decorators else self._class
        self.scope.names[node.name] = self._define(node, owner, takes_options="click.option()" in decorators)

    _visit_asyncfunctiondef = _visit_functiondef

    def _visit_lambda(self, node: ast.Lambda) -> Value:
        return self._define(node, None)

    def _define(
        self,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda,
        owner: Scope | None,
        *,
        takes_options: bool = False,
    ) -> Value:
        signature, origin = node.args, self.report.origin
        # A method does not see the names of its class's body.
        enclosing = self.scope.parent if self._class and self.scope.names is self._class.names else self.scope
        names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        defaults = dict(zip(reversed(names), [self.visit(d) for d in reversed(signature.defaults)], strict=False))
        for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
            defaults[parameter.arg] = self.visit(default) if default else UNKNOWN
        if takes_options:
            defaults |= {name: self.report.options[name] for name in names if name in self.report.options}

        def follow_body(arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
            if owner:
                arguments = [keywords.get(INSTANCE) or Value(name=INSTANCE, members=owner), *arguments]
            bound = dict.fromkeys(names, UNKNOWN) | defaults | dict(zip(names, arguments, strict=False))
            bound |= {name: value for name, value in keywords.items() if name in bound}
            if signature.vararg:
                bound[signature.vararg.arg] = sequence(arguments[len(names) :] or [UNKNOWN])
            if signature.kwarg:
                bound[signature.kwarg.arg] = record(keywords)
            before = self.scope, self._returned, self._shared, self._class, self._loops
            self.scope, self._returned, self._shared, self._class = Scope(enclosing, bound), [], set(), None
            self._loops = 0
            try:
                with self.report.inside(origin):
                    if isinstance(node, ast.Lambda):
                        return self.visit(node.body)
                    self.block(node.body)
                    return merge(self._returned)
            finally:
                self.scope, self._returned, self._shared, self._class, self._loops = before

        lines = (node.end_lineno or node.lineno) - node.lineno + 1
        return self.report.define(Function(follow_body, 40 * lines))


def _is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq(), *_], [ast.Constant("__main__"), *_]):
            return True
    return False


def _inside(body: Sequence[ast.stmt]) -> Iterator[tuple[ast.AST, bool]]:
    """The nodes that run as part of `body`, each with whether it is in an inner loop."""
    pending: list[tuple[ast.AST, bool]] = [(statement, False) for statement in body]
    while pending:
        node, is_inner = pending.pop()
        yield node, is_inner
        if not isinstance(node, _DEFINITIONS):
            after = node.orelse if isinstance(node, _LOOPS) else ()
            for child in ast.iter_child_nodes(node):
                pending.append((child, is_inner or (isinstance(node, _LOOPS) and child not in after)))


def _called(node: ast.AST) -> str:
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""


def _has_way_out(body: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(node, ast.Return | ast.Raise | ast.Yield | ast.YieldFrom)
        or (isinstance(node, ast.Break) and not is_inner)
        or _called(node) in _ENDING_CALLS
        for node, is_inner in _inside(body)
    )
