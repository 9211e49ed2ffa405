"""Walks JavaScript and TypeScript statements: imports, declarations, functions, classes and loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tree_sitter import Node

from helse_desktop.auditing import effects
from helse_desktop.auditing.javascript.expressions import Expressions
from helse_desktop.auditing.javascript.library import ENVIRONMENT, import_module
from helse_desktop.auditing.javascript.undefined import undefined_names
from helse_desktop.auditing.report import MAX_LENGTH_FOR_NAMES, TOO_DEEP, Report
from helse_desktop.auditing.trees import Tree, descendants
from helse_desktop.auditing.values import UNKNOWN, Function, Scope, Value, concatenate, merge, record, sequence, unknown
from helse_desktop.model.languages import Language

_DECLARED_FUNCTIONS = {"function_declaration", "generator_function_declaration"}
_FUNCTIONS = {*_DECLARED_FUNCTIONS, "function_expression", "generator_function", "arrow_function", "method_definition"}
_BREAKABLE = {"for_statement", "for_in_statement", "while_statement", "do_statement", "switch_statement"}
_WAYS_OUT = {"return_statement", "throw_statement", "yield_expression"}


def follow(report: Report, code: str, language: Language) -> Value:
    tree = Tree(code, language)
    if error := tree.first_error():
        report.syntax_error(*error)
    elif report.is_in_a_program and len(code) <= MAX_LENGTH_FOR_NAMES:
        report.undefined(undefined_names(tree))
    walker = _Walker(report, tree)
    exports = record({})
    module = record({"exports": exports})
    walker.scope.names |= {"exports": exports, "module": module._replace(name="module")}
    for statement in walker.in_running_order(tree.root):
        try:
            walker.statement(statement)
        except RecursionError:
            report.add("not-analysed", TOO_DEEP)
    # What ES modules export is among their top-level names.
    exported = module.member("exports") or exports
    if exported is not exports:
        return exported
    return record(walker.scope.names | (exports.members.names if exports.members else {}))


class _Walker(Expressions):
    def __init__(self, report: Report, tree: Tree) -> None:
        super().__init__(report, tree)
        self._returned: list[Value] = []

    def in_running_order(self, block: Node) -> list[Node]:
        """Imports and function declarations take effect before anything else in their block."""
        return sorted(
            block.named_children, key=lambda node: node.type not in {*_DECLARED_FUNCTIONS, "import_statement"}
        )

    def statement(self, node: Node) -> None:
        self.report.line = self.tree.line(node)
        self.visit(node)

    def _visit_statement_block(self, node: Node) -> None:
        self.report.check_time()
        outer, self.scope = self.scope, Scope(self.scope)
        try:
            with self.branches.maybe():
                for statement in self.in_running_order(node):
                    self.statement(statement)
        finally:
            self.scope = outer

    def _visit_if_statement(self, node: Node) -> None:
        following: Node | None = node
        while following and following.type == "if_statement":  # a long `else if` chain is deep
            self.field(following, "condition")
            with self.branches.maybe():
                self.field(following, "consequence")
            otherwise = following.child_by_field_name("alternative")
            following = otherwise.named_children[-1] if otherwise and otherwise.named_children else None
        with self.branches.maybe():
            self.visit(following)

    def _bind(self, pattern: Node | None, value: Value, scope: Scope | None) -> None:
        """With no `scope`, this assigns to names where they were declared."""
        if pattern is None:
            return
        kind = pattern.type
        if kind in ("identifier", "shorthand_property_identifier_pattern"):
            name = self.tree.text(pattern)
            self.branches.assign(scope or self.scope.owner(name) or self.scope, name, value)
        elif kind in ("assignment_pattern", "object_assignment_pattern", "required_parameter", "optional_parameter"):
            default = pattern.child_by_field_name("right") or pattern.child_by_field_name("value")
            inner = pattern.child_by_field_name("left") or pattern.child_by_field_name("pattern")
            fallback = self.visit(default)
            self._bind(inner, value if value.is_known or not default else merge([fallback, value]), scope)
        elif kind == "object_pattern":
            for child in pattern.named_children:
                if child.type not in ("comment", "rest_pattern"):
                    key = self.key(child.child_by_field_name("key") or child.child_by_field_name("left") or child)
                    inner = child.child_by_field_name("value") if child.type == "pair_pattern" else child
                    self._bind(inner, self.member(value, key), scope)
        elif kind == "array_pattern":
            for place, child in enumerate(pattern.named_children):
                self._bind(child, merge((value.items or [unknown([value])])[place : place + 1]), scope)
        elif kind == "rest_pattern":
            self._bind(pattern.named_child(0), value, scope)
        elif kind in ("member_expression", "subscript_expression"):
            owner, index = self.field(pattern, "object"), pattern.child_by_field_name("index")
            key = self.visit(index).text if index else self.key(pattern.child_by_field_name("property"))
            effects.check_assignment(self.report, key, value)
            if owner.name == ENVIRONMENT:
                self.report.variables[key] = value
            elif owner.members:
                self.report.activity += value.is_known
                self.branches.assign(owner.members, key, value)

    def _visit_variable_declarator(self, node: Node) -> None:
        name, given = node.child_by_field_name("name"), node.child_by_field_name("value")
        value = self.visit(given) if given else self._visit_null(node)
        self.report.line = self.tree.line(node)
        if given and given.type in ("string", "template_string"):
            effects.check_assignment(self.report, self.tree.text(name), value)
        # A `var` outlives its block.
        is_var = node.parent is not None and node.parent.type == "variable_declaration"
        function_scope = (self.scope.owner("arguments") or self.scope.owner("exports")) if is_var else None
        self._bind(name, value, function_scope or self.scope)

    def _visit_assignment_expression(self, node: Node) -> Value:
        value = self.field(node, "right")
        self._bind(node.child_by_field_name("left"), value, None)
        return value

    def _visit_augmented_assignment_expression(self, node: Node) -> None:
        parts = [self.field(node, "left"), self.field(node, "right")]
        value = concatenate(parts) if any(part.texts for part in parts) else unknown(parts)
        self._bind(node.child_by_field_name("left"), value, None)

    def _visit_import_statement(self, node: Node) -> None:
        clause = next((child for child in node.named_children if child.type.endswith("_clause")), None)
        source = node.child_by_field_name("source") or (clause.child_by_field_name("source") if clause else None)
        if any(child.type == "type" for child in node.children):
            return
        module = import_module(self.report, self.visit(source))
        for child in descendants(clause, skip=("import_specifier", "string")) if clause else ():
            if child.type == "import_specifier":
                name = child.child_by_field_name("name")
                self._bind(child.child_by_field_name("alias") or name, self.member(module, self.key(name)), self.scope)
            elif child.type == "identifier":
                self._bind(child, module if child.parent != clause else self.member(module, "default"), self.scope)

    def _visit_export_statement(self, node: Node) -> None:
        if source := node.child_by_field_name("source"):
            import_module(self.report, self.visit(source))
            return
        value = merge([self.visit(child) for child in node.named_children])
        if any(child.type == "default" for child in node.children):
            self.scope.names["default"] = value

    def _visit_return_statement(self, node: Node) -> None:
        self._returned += [self.visit(child) for child in node.named_children if child.type != "comment"]

    def _visit_catch_clause(self, node: Node) -> None:
        self._bind(node.child_by_field_name("parameter"), UNKNOWN, self.scope)
        self.field(node, "body")

    def _visit_for_in_statement(self, node: Node) -> None:
        source = self.field(node, "right")
        element = effects.read_environment(self.report) if source.name == ENVIRONMENT else source.element()
        outer, self.scope = self.scope, Scope(self.scope)
        try:
            self._bind(node.child_by_field_name("left"), element, self.scope)
            self.field(node, "body")
        finally:
            self.scope = outer

    def _visit_while_statement(self, node: Node) -> None:
        condition = self.tree.text(node.child_by_field_name("condition")).strip("(); ")
        was_spinning = self.report.is_spinning
        if condition in ("", "true", "1") and not self._has_way_out(node):
            self.report.line = self.tree.line(node)
            self.report.add("endless-loop")
            self.report.is_spinning = all(inner.type != "await_expression" for inner in descendants(node))
        for child in node.named_children:
            self.visit(child)
        self.report.is_spinning = was_spinning

    _visit_do_statement = _visit_for_statement = _visit_while_statement

    def _has_way_out(self, loop: Node) -> bool:
        return any(node.type == "break_statement" for node in descendants(loop, skip=_FUNCTIONS | _BREAKABLE)) or any(
            node.type in _WAYS_OUT
            or (node.type == "break_statement" and node.named_child_count > 0)
            or (node.type == "property_identifier" and self.tree.text(node) == "exit")
            for node in descendants(loop, skip=_FUNCTIONS)
        )

    def _visit_class_declaration(self, node: Node) -> Value:
        members, body = Scope(), node.child_by_field_name("body")
        value, outer = Value(members=members), self.scope
        self.scope = Scope(outer, {"this": value})
        try:
            for child in node.named_children:
                if child.type == "class_heritage":
                    members.parent = merge([self.visit(base) for base in child.named_children]).members
            for child in body.named_children if body else ():
                name = self.key(child.child_by_field_name("name") or child.child_by_field_name("property"))
                members.names[name] = self.field(child, "value") if "field" in child.type else self.visit(child)
                effects.check_assignment(self.report, name, members.names[name])
        finally:
            self.scope = outer
        self.scope.names[self.tree.text(node.child_by_field_name("name"))] = value
        return value

    _visit_class = _visit_abstract_class_declaration = _visit_class_declaration

    def _keep_as_property(self, parameter: Node, value: Value) -> None:
        """TypeScript's `constructor(private base: string)`."""
        if any(child.type in ("accessibility_modifier", "readonly") for child in parameter.children):
            members = (self.scope.get("this") or UNKNOWN).members or Scope()
            members.names[self.tree.text(parameter.child_by_field_name("pattern"))] = value

    def _visit_arrow_function(self, node: Node) -> Value:
        enclosing, origin, body = self.scope, self.report.origin, node.child_by_field_name("body")
        listed = node.child_by_field_name("parameters")
        parameters = listed.named_children if listed else node.children_by_field_name("parameter")

        def follow_body(arguments: Sequence[Value], _keywords: Mapping[str, Value]) -> Value:
            before = self.scope, self._returned
            self.scope, self._returned = Scope(enclosing, {"arguments": UNKNOWN}), []
            try:
                with self.report.inside(origin):
                    for index, parameter in enumerate(child for child in parameters if child.type != "comment"):
                        is_rest = self.tree.text(parameter).startswith("...")
                        rest = arguments[index:] or [UNKNOWN]
                        self._bind(parameter, sequence(rest) if is_rest else rest[0], self.scope)
                        self._keep_as_property(parameter, rest[0])
                    value = self.visit(body)
                    return merge(self._returned) if self._returned else value
            finally:
                self.scope, self._returned = before

        value = self.report.define(Function(follow_body, node.end_byte - node.start_byte))
        if node.type in _DECLARED_FUNCTIONS:
            self.scope.names[self.tree.text(node.child_by_field_name("name"))] = value
        return value

    _visit_function_declaration = _visit_generator_function_declaration = _visit_arrow_function
    _visit_function_expression = _visit_generator_function = _visit_method_definition = _visit_arrow_function
