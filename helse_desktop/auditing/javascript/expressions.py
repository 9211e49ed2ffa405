"""Works out what is known of a JavaScript expression, and reports the calls in it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tree_sitter import Node

from helse_desktop.auditing import effects, places
from helse_desktop.auditing.calls import Call
from helse_desktop.auditing.javascript.library import ALIASES, ENVIRONMENT, FUNCTIONS, METHODS
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.trees import Tree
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

_MAX_NAME_LENGTH = 100
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_EACH_METHODS = {"forEach", "map", "flatMap", "filter", "some", "every", "find"}


class Expressions:
    """The `_visit_` method that is named for a node's type handles it."""

    def __init__(self, report: Report, tree: Tree) -> None:
        self.report, self.tree = report, tree
        self.scope = Scope()
        self.branches = Branches()

    def visit(self, node: Node | None) -> Value:
        if node is None:
            return UNKNOWN
        if visitor := getattr(self, f"_visit_{node.type}", None):
            return visitor(node) or UNKNOWN
        return unknown([self.visit(child) for child in node.named_children])

    def field(self, node: Node, name: str) -> Value:
        return self.visit(node.child_by_field_name(name))

    def key(self, node: Node | None) -> str:
        return self.tree.text(node) if node is None or "identifier" in node.type else self.visit(node).text

    def member(self, owner: Value, key: str) -> Value:
        if owner.members and (found := owner.members.get(key)) is not None:
            return found
        if owner.name == ENVIRONMENT:
            return effects.read_variable(self.report, literal(key))
        if owner.name in ("globalThis", "global", "window"):
            return Value(name=key)
        if owner.texts and key in ("name", "href", "pathname"):  # of a directory entry, or a URL
            return owner
        if owner.items and (key.isdecimal() or key == HOLE):
            return merge(owner.items[int(key[:9]) :][:1]) if key != HOLE else owner.element()
        if key == "default":
            return owner
        if not owner.name or len(owner.name) > _MAX_NAME_LENGTH:
            return unknown([owner])
        name = f"{owner.name}.{key}"
        return self._own_place(name) or Value(name=ALIASES.get(name, name), taint=owner.taint)

    def _own_place(self, name: str) -> Value | None:
        file = self.report.own_file
        if name in ("__filename", "import.meta.url", "import.meta.filename"):
            return literal(file)
        if name in ("__dirname", "import.meta.dirname"):
            return literal(places.parent(file))
        return literal("node") if name == "process.execPath" else None

    def _visit_identifier(self, node: Node) -> Value:
        name = self.tree.text(node)
        return self.scope.get(name) or self._own_place(name) or Value(name=name)

    _visit_shorthand_property_identifier = _visit_this = _visit_import = _visit_meta_property = _visit_identifier

    def _visit_member_expression(self, node: Node) -> Value:
        return self._access(node)[2]

    _visit_subscript_expression = _visit_member_expression

    def _access(self, node: Node) -> tuple[Value, str, Value]:
        owner = self.field(node, "object")
        index = node.child_by_field_name("index")
        key = self.visit(index).text if index else self.tree.text(node.child_by_field_name("property"))
        if owner.name == ENVIRONMENT:
            self.report.line = self.tree.line(node)
        return owner, key, self.member(owner, key)

    def _visit_string(self, node: Node) -> Value:
        parts, start = [], node.start_byte + 1
        substitutions = [child for child in node.named_children if child.type == "template_substitution"]
        for child in [*substitutions, None]:
            text = self.tree.between(start, child.start_byte if child else node.end_byte - 1)
            if len(text) >= 16:
                self.report.line = self.tree.line(node)
                effects.check_literal(self.report, text)
            parts.append(literal(_ESCAPE.sub(_unescape, text) if "\\" in text else text))
            if child:
                value = self._visit_parenthesized_expression(child)
                parts.append(UNKNOWN if value.constant in (0, 1) else value)  # most often a counter
                start = child.end_byte
        return concatenate(parts)

    _visit_template_string = _visit_string

    def _visit_number(self, node: Node) -> Value | None:
        try:
            return Value(constant=int(self.tree.text(node)[:18], 0))
        except ValueError:
            return None

    def _visit_true(self, _node: Node) -> Value:
        return Value(constant=True)

    def _visit_null(self, _node: Node) -> Value:
        return NOTHING

    _visit_undefined = _visit_false = _visit_null

    def _visit_comment(self, _node: Node) -> None:
        return None

    _visit_type_annotation = _visit_interface_declaration = _visit_type_alias_declaration = _visit_comment
    _visit_regex = _visit_type_arguments = _visit_ambient_declaration = _visit_comment

    def _visit_parenthesized_expression(self, node: Node) -> Value:
        values = [self.visit(child) for child in node.named_children if child.type != "comment"]
        return values[-1] if values else UNKNOWN

    _visit_await_expression = _visit_sequence_expression = _visit_non_null_expression = _visit_parenthesized_expression
    _visit_computed_property_name = _visit_type_assertion = _visit_parenthesized_expression

    def _visit_as_expression(self, node: Node) -> Value:
        return self.visit(node.named_child(0))

    _visit_satisfies_expression = _visit_as_expression

    def _visit_ternary_expression(self, node: Node) -> Value:
        self.field(node, "condition")
        return merge([self.field(node, "consequence"), self.field(node, "alternative")])

    def _visit_binary_expression(self, node: Node) -> Value:
        steps = [node]
        while (left := steps[-1].child_by_field_name("left")) and left.type == node.type:  # deep on its left
            steps.append(left)
        value = self.visit(left)
        for step in reversed(steps):
            operator, right = self.tree.text(step.child_by_field_name("operator")), self.field(step, "right")
            if operator == "+" and (value.texts or right.texts):
                value = concatenate([value, right])
            else:
                value = merge([value, right]) if operator in ("||", "??") else unknown([value, right])
        return value

    def _visit_array(self, node: Node) -> Value:
        return sequence(self._spread(node))

    def _spread(self, node: Node) -> list[Value]:
        values: list[Value] = []
        for child in node.named_children:
            if child.type == "spread_element":
                value = self.visit(child.named_child(0))
                values += [unknown([value])] if value.items is None else value.items
            elif child.type != "comment":
                values.append(self._whole(self.visit(child)))
        return values

    def _whole(self, value: Value) -> Value:
        return effects.read_environment(self.report) if value.name == ENVIRONMENT else value

    def _visit_object(self, node: Node) -> Value:
        members: dict[str, Value] = {}
        for child in node.named_children:
            if child.type == "pair":
                key, value = self.key(child.child_by_field_name("key")), self.field(child, "value")
                self.report.line = self.tree.line(child)
                effects.check_assignment(self.report, key, value)
                members[key] = value if key == "env" else self._whole(value)
            elif child.type == "spread_element":
                value = self.visit(child.named_child(0))
                members |= value.members.names if value.members else {HOLE: unknown([value])}
            elif child.type != "comment":
                members[self.key(child.child_by_field_name("name") or child)] = self.visit(child)
        return record(members)

    def _visit_call_expression(self, node: Node) -> Value:
        target = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        if target and target.type in ("member_expression", "subscript_expression"):
            receiver, method, callee = self._access(target)
        else:
            receiver, method, callee = UNKNOWN, "", self.visit(target)
        given = node.child_by_field_name("arguments")
        arguments = [] if not given else self._spread(given) if given.type == "arguments" else [self.visit(given)]
        self.report.line = self.tree.line(node)
        if method == "push" and target and receiver.items is not None:
            name = self.tree.text(target.child_by_field_name("object"))
            self.branches.assign(self.scope.owner(name) or self.scope, name, sequence([*receiver.items, *arguments]))
            return UNKNOWN
        if method in ("call", "apply") and (receiver.function or receiver.name in FUNCTIONS):
            rest = arguments[1:] if method == "call" else merge(arguments[1:2]).items or ()
            return self._apply(receiver, rest, UNKNOWN, "")
        return self._apply(callee, arguments, receiver, method)

    _visit_new_expression = _visit_call_expression

    def _apply(self, callee: Value, arguments: Sequence[Value], receiver: Value, method: str) -> Value:
        if callee.function:
            return self.report.call(callee.function, arguments, {})
        if callee.members and (constructor := callee.members.get("constructor")) and constructor.function:
            self.report.call(constructor.function, arguments, {})
        if callee.members:
            return callee
        result = None
        if handler := FUNCTIONS.get(callee.name) or METHODS.get(method):
            self.report.activity += 1
            options = {key: value for given in arguments if given.members for key, value in given.members.names.items()}
            result = Call(self.report, callee.name or method, receiver, arguments, options).make(handler)
        if result is None:
            is_object = 0 < len(callee.name) < _MAX_NAME_LENGTH
            result = Value(name=f"{callee.name}()" if is_object else "", taint=receiver.taint | taint_of(arguments))
        for callback in arguments if callee.name != "util.promisify" else ():
            if callback.function or (callback.name in FUNCTIONS and (method == "then" or method in _EACH_METHODS)):
                result = self._call_back(callback, receiver, method, result, is_node_style=callee.name[:3] == "fs.")
        return result

    def _call_back(self, callback: Value, receiver: Value, method: str, result: Value, *, is_node_style: bool) -> Value:
        if method == "then":
            return self._apply(callback, [receiver], UNKNOWN, "")
        if method in _EACH_METHODS:
            returned = self._apply(callback, [receiver.element()], UNKNOWN, "")
            return sequence([returned]) if method == "map" else result
        given = result if result.name == "response" or is_node_style else unknown([result])
        self._apply(callback, [UNKNOWN, given] if is_node_style else [given], UNKNOWN, "")
        return result


def _unescape(match: re.Match[str]) -> str:
    digits = match[1] or match[2] or match[3]
    return chr(int(digits, 16)) if digits else _ESCAPED_LETTERS.get(match[4], match[4])
