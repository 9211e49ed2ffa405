"""Works out what is known of a Python expression, and reports the calls in it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from helse_desktop.auditing import effects, places
from helse_desktop.auditing.calls import Call
from helse_desktop.auditing.python.hidden_needs import note_call
from helse_desktop.auditing.python.library import ATTRIBUTES, ENVIRONMENT, FUNCTIONS, qualified
from helse_desktop.auditing.python.methods import METHODS, as_path, fill, path_attribute
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.values import (
    HOLE,
    NOTHING,
    UNKNOWN,
    Branches,
    Scope,
    Value,
    concatenate,
    literal,
    merge,
    record,
    sequence,
    taint_of,
    unknown,
)

INSTANCE = "instance"
_MAX_NAME_LENGTH = 100


class Expressions:
    """The `_visit_` method that is named for a node's type handles it."""

    _visitors: ClassVar[dict[type, Callable[[Any, Any], Value | None]]] = {}

    def __init__(self, report: Report) -> None:
        self.report = report
        self.scope = Scope()
        self.branches = Branches()
        self.starred: list[str] = []  # the libraries of `from x import *`

    def visit(self, node: ast.AST) -> Value:
        kind = type(node)
        if kind not in self._visitors:
            self._visitors[kind] = getattr(type(self), f"_visit_{kind.__name__.lower()}", Expressions._visit_other)
        return self._visitors[kind](self, node) or UNKNOWN

    def bind(self, target: ast.AST, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.branches.assign(self.scope, target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            fits = value.items is not None and len(value.items) == len(target.elts)
            for index, element in enumerate(target.elts):
                self.bind(element, value.items[index] if fits and value.items else unknown([value]))
        elif isinstance(target, ast.Attribute | ast.Subscript):
            owner = self.visit(target.value)
            key = target.attr if isinstance(target, ast.Attribute) else self.visit(target.slice).text
            effects.check_assignment(self.report, key, value)
            if owner.name == ENVIRONMENT:
                self.report.variables[key] = value
            elif owner.members and HOLE not in key:
                self.report.activity += value.is_known
                self.branches.assign(owner.members, key, value)
            if value.taint & ~owner.taint and isinstance(target.value, ast.Name) and owner.name != INSTANCE:
                self.bind(target.value, owner._replace(taint=owner.taint | value.taint))
        elif isinstance(target, ast.Starred):
            self.bind(target.value, unknown([value]))

    def elements(self, node: ast.expr) -> Value:
        value = self.visit(node)
        return effects.read_environment(self.report) if value.name == ENVIRONMENT else value.element()

    def _visit_other(self, node: ast.AST) -> Value:
        return unknown([self.visit(child) for child in ast.iter_child_nodes(node) if child._fields])

    def _visit_constant(self, node: ast.Constant) -> Value:
        value = node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
        if isinstance(value, str):
            if len(value) >= 16:
                self.report.line = node.lineno
                effects.check_literal(self.report, value)
            return Value((value,))
        if isinstance(value, int) and value.bit_length() < 64:
            return Value(constant=value)
        return NOTHING if value is None else UNKNOWN

    def _visit_name(self, node: ast.Name) -> Value:
        if (value := self.scope.get(node.id)) is not None:
            return value
        if node.id == "__file__":
            return literal(self.report.own_file)
        for module in self.starred:
            if (name := f"{module}.{node.id}") in FUNCTIONS or name in (ENVIRONMENT, "os.path"):
                return Value(name=name)
        return Value(name=node.id)

    def _visit_attribute(self, node: ast.Attribute) -> Value:
        return self._attribute(self.visit(node.value), node.attr)

    def _attribute(self, owner: Value, attribute: str) -> Value:
        if owner.members and (member := owner.members.get(attribute)) is not None:
            return member
        if (owner.texts or owner.name == "path") and (found := path_attribute(owner, attribute)):
            return found
        if not owner.name or owner.name in ("path", INSTANCE) or len(owner.name) > _MAX_NAME_LENGTH:
            return unknown([owner])
        name = qualified(owner.name, attribute)
        return ATTRIBUTES.get(name) or Value(name=name, taint=owner.taint)

    def _visit_subscript(self, node: ast.Subscript) -> Value:
        owner, key = self.visit(node.value), self.visit(node.slice)
        if owner.name == ENVIRONMENT:
            self.report.line = node.lineno
            return effects.read_variable(self.report, key)
        if owner.name == "sys.modules" and key.texts:
            return Value(name=key.text)
        if owner.name.endswith(("__builtins__", ".__dict__")) and key.texts:
            return self._attribute(Value(name=owner.name.removesuffix(".__dict__")), key.text)
        if isinstance(node.slice, ast.Slice):
            is_reversed = isinstance(node.slice.step, ast.UnaryOp) and owner.texts
            return owner.changed(lambda text: text[::-1]) if is_reversed else owner if owner.items else unknown([owner])
        if owner.items:
            index = key.constant
            return owner.items[index] if index is not None and 0 <= index < len(owner.items) else owner.element()
        if owner.members and owner.name != INSTANCE:
            return owner.member(key.text) or merge([*owner.members.names.values()][:24] * (HOLE in key.text))
        return owner if owner.name.startswith("connection") else unknown([owner])

    def _visit_joinedstr(self, node: ast.JoinedStr) -> Value:
        return concatenate([self.visit(part) for part in node.values])

    def _visit_formattedvalue(self, node: ast.FormattedValue) -> Value:
        value = self.visit(node.value)
        if value.name == ENVIRONMENT:
            return effects.read_environment(self.report)
        if node.format_spec:
            return unknown([value, self.visit(node.format_spec)])
        # A small number is most often a counter, whose first value would mislead. A larger one may be a port.
        return UNKNOWN if value.constant in (0, 1) else value

    def _visit_binop(self, node: ast.BinOp) -> Value:
        steps, left = [], node
        while isinstance(left.left, ast.BinOp):  # a long `a + b + ...` is deep on its left
            steps.append(left)
            left = left.left
        value = self.visit(left.left)
        for step in [left, *reversed(steps)]:
            value = self.operate(value, step.op, self.visit(step.right))
        return value

    def operate(self, left: Value, operator: ast.operator, right: Value) -> Value:
        if isinstance(operator, ast.Add):
            if left.items is not None or right.items is not None:
                return sequence(
                    [item for side in (left, right) for item in ([side] if side.items is None else side.items)]
                )
            if left.texts or right.texts:
                return concatenate([left, right])
        elif isinstance(operator, ast.Div) and ("path" in (left.name, right.name) or right.texts):
            return as_path(places.joined([left, right]))
        elif isinstance(operator, ast.Mod) and left.texts:
            return fill(left, list(right.items or [right]), right, percent=True)
        elif isinstance(operator, ast.BitOr) and (left.texts or right.texts):  # the flags of `os.open`
            return merge([left, right])
        return unknown([left, right])

    def _visit_boolop(self, node: ast.BoolOp) -> Value:
        return merge([self.visit(value) for value in node.values])

    def _visit_ifexp(self, node: ast.IfExp) -> Value:
        self.visit(node.test)
        return merge([self.visit(node.body), self.visit(node.orelse)])

    def _visit_compare(self, node: ast.Compare) -> None:
        for operand in (node.left, *node.comparators):
            self.visit(operand)

    def _visit_await(self, node: ast.Await) -> Value:
        return self.visit(node.value)

    def _visit_namedexpr(self, node: ast.NamedExpr) -> Value:
        value = self.visit(node.value)
        self.bind(node.target, value)
        return value

    def _visit_list(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        return sequence(self._spread(node.elts))

    _visit_tuple = _visit_set = _visit_list

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                value = self.visit(node.value)
                values += [unknown([value])] if value.items is None else value.items
            else:
                values.append(self.visit(node))
        return values

    def _visit_dict(self, node: ast.Dict) -> Value:
        members: dict[str, Value] = {}
        for key_node, value_node in zip(node.keys, node.values, strict=True):
            key, value = self.visit(key_node).text if key_node else HOLE, self.visit(value_node)
            self.report.line = value_node.lineno
            if key_node and value.name == ENVIRONMENT:
                value = effects.read_environment(self.report)
            effects.check_assignment(self.report, key, value)
            members |= value.members.names if value.members and not key_node else {key: value}
        return record(members)

    def _visit_listcomp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        outer, self.scope = self.scope, Scope(self.scope)
        try:
            for generator in node.generators:
                self.bind(generator.target, self.elements(generator.iter))
                for condition in generator.ifs:
                    self.visit(condition)
            if isinstance(node, ast.DictComp):
                return unknown([self.visit(node.key), self.visit(node.value)])
            return sequence([self.visit(node.elt)])
        finally:
            self.scope = outer

    _visit_setcomp = _visit_generatorexp = _visit_dictcomp = _visit_listcomp

    def _visit_call(self, node: ast.Call) -> Value:
        receiver, method = UNKNOWN, ""
        if isinstance(node.func, ast.Attribute):
            receiver, method = self.visit(node.func.value), node.func.attr
            callee = self._attribute(receiver, method)
        else:
            callee = self.visit(node.func)
        arguments, keywords = self._spread(node.args), {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            if keyword.arg:
                self.report.line = keyword.lineno
                effects.check_assignment(self.report, keyword.arg, value)
                keywords[keyword.arg] = value
            elif value.members:
                keywords |= value.members.names
        self.report.line = node.lineno
        if method in ("append", "add", "extend") and receiver.items is not None and arguments:
            added = arguments[0].items or [unknown(arguments)] if method == "extend" else arguments[:1]
            self.bind(node.func.value, sequence([*receiver.items, *added]))  # type: ignore[attr-defined]
            return UNKNOWN
        if callee.function and receiver.name == INSTANCE:
            keywords[INSTANCE] = receiver
        result = self.apply(callee, arguments, keywords, receiver, method)
        if method == "connect" and result.name == "connection":  # a socket now has its address
            self.bind(node.func.value, result)  # type: ignore[attr-defined]
        return result

    def apply(
        self,
        callee: Value,
        arguments: Sequence[Value],
        keywords: Mapping[str, Value],
        receiver: Value = UNKNOWN,
        method: str = "",
    ) -> Value:
        report = self.report
        if callee.function:
            return report.call(callee.function, arguments, keywords)
        if callee.members and not callee.name:  # a class of the script's
            instance = Value(name=INSTANCE, members=callee.members)
            if initialiser := callee.members.get("__init__"):
                self.apply(initialiser._replace(members=None), arguments, {**keywords, INSTANCE: instance})
            else:
                callee.members.names.update(keywords)
            return instance
        if any(value.name == ENVIRONMENT for value in (*arguments, *keywords.values())):
            arguments = [self._pass_environment(value, "") for value in arguments]
            keywords = {name: self._pass_environment(value, name) for name, value in keywords.items()}
        if receiver.name == "pathlib.Path" and arguments and callee.name not in FUNCTIONS:  # Path.unlink(path)
            receiver, *arguments = arguments
        note_call(report, callee.name, method, arguments, keywords)
        handler = FUNCTIONS.get(callee.name) or METHODS.get(method)
        if handler:
            report.activity += 1
            if (result := Call(report, callee.name or method, receiver, arguments, keywords).make(handler)) is not None:
                return result
        elif (later := keywords.get("target") or (arguments[0] if arguments else None)) and (
            later.function or later.name in FUNCTIONS
        ):
            self._call_later(later, callee.name or method, arguments, keywords)
        taint = receiver.taint | taint_of(arguments) | taint_of(keywords.values())
        is_object = "." in callee.name and len(callee.name) < _MAX_NAME_LENGTH
        return Value(name=f"{callee.name}()" if is_object else "", taint=taint)

    def _pass_environment(self, value: Value, keyword: str) -> Value:
        """Handing the environment to a child process is ordinary. Handing it to anything else reads it all."""
        return effects.read_environment(self.report) if value.name == ENVIRONMENT and keyword != "env" else value

    def _call_later(self, later: Value, name: str, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> None:
        """As in `map(os.remove, paths)`, `pool.submit(work, path)` and `Thread(target=work, args=...)`."""
        name = name.rpartition(".")[2]
        if "target" in keywords:
            self.apply(later, keywords.get("args", UNKNOWN).items or (), {})
        elif name in ("map", "imap", "imap_unordered", "filter"):
            self.apply(later, [argument.element() for argument in arguments[1:]], {})
        elif name in ("submit", "partial", "register", "to_thread", "callback"):
            self.apply(later, arguments[1:], keywords)
