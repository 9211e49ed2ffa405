"""Walks a Bash syntax tree, keeping track of variables, pipes and redirections."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping, Sequence

from tree_sitter import Node

from helse_desktop.auditing import effects, files
from helse_desktop.auditing.addresses import host_of
from helse_desktop.auditing.report import TOO_DEEP, Report
from helse_desktop.auditing.shell import programs
from helse_desktop.auditing.trees import Tree, descendants
from helse_desktop.auditing.values import (
    HOLE,
    UNKNOWN,
    Branches,
    Function,
    Scope,
    Taint,
    Value,
    concatenate,
    literal,
    merge,
    sequence,
    unknown,
)
from helse_desktop.model.languages import Language

_EXPANSIONS = {"simple_expansion", "expansion", "command_substitution", "arithmetic_expansion"}
_BRANCHES = {"if_statement", "elif_clause", "else_clause", "case_item", "do_group"}
_MAX_PIPELINE = 1000
_ALWAYS = re.compile(r"(true|:|\[+ (1|true) \]+|\(\( ?1 ?\)\))\s*")
# Zsh's and ksh's, in a file that serves several shells. Bash objects only if it gets there, and the grammar always.
_FOR_OTHER_SHELLS = re.compile(r"\$\{(?:\([%\w@]+\)[\w:%-]*|\.sh\.\w+)\}")
_SILENT_LOOK_UP = re.compile(r"\$\((?:command -v|which|type|hash) [\w.-]+ *&?> ?/dev/null(?: 2>&1)?\)")
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)/(.*)")


def follow(report: Report, code: str, language: Language) -> Value:
    if _has_huge_pipeline(code):
        report.add("not-analysed", f"it has a pipeline of more than {_MAX_PIPELINE:,} commands")
        return UNKNOWN
    # The grammar lacks `<>`. Read as `>>`, it is still a write, and no offset moves.
    code = re.sub(r"(?<=\d)<>", ">>", code)
    tree = Tree(_FOR_OTHER_SHELLS.sub(lambda found: "${" + "0" * (len(found[0]) - 3) + "}", code) + "\n", language)
    if error := tree.first_error():
        report.syntax_error(*error)
    walker, outputs = _Walker(report, tree), []
    if report.origin.is_module and not report.origin.file_line:
        report.sourced.append((walker.functions, walker.variables))
    for statement in tree.root.named_children:
        try:
            outputs.append(walker.run(statement))
        except RecursionError:
            report.add("not-analysed", TOO_DEEP)
    return outputs[-1] if outputs else UNKNOWN


class _Walker:
    def __init__(self, report: Report, tree: Tree) -> None:
        self._report, self._tree = report, tree
        self._scope = self.variables = Scope()
        self._branches = Branches()
        self.functions: dict[str, Function] = {}
        self._trusts_variables = False

    def run(self, node: Node, stdin: Value | None = None) -> Value:
        """Returns what the statement prints."""
        kind = node.type
        if kind == "comment":
            return UNKNOWN
        self._report.check_time()
        self._report.line = self._tree.line(node)
        if handler := getattr(self, f"_run_{kind}", None):
            result: Value | None = handler(node, stdin)
            return result or UNKNOWN
        if kind in _EXPANSIONS or kind in ("string", "concatenation"):
            return self._word(node)
        if kind in _BRANCHES:
            with self._branches.maybe():
                return self._run_children(node, stdin)
        return self._run_children(node, stdin)

    def _run_children(self, node: Node, stdin: Value | None) -> Value:
        outputs = [self.run(child, stdin) for child in node.named_children]
        return merge([output for output in outputs if output.is_known])

    def _run_list(self, node: Node, stdin: Value | None) -> Value:
        statements: list[Node] = []
        while node.type == "list" and node.named_child_count > 1:  # a long `a && b && ...` is deep on its left
            node, *rest = node.named_children
            statements += reversed(rest)
        outputs = [
            self.run(statement, stdin) for statement in reversed([*statements, node]) if statement.type != "list"
        ]
        return merge([output for output in outputs if output.is_known])

    def _run_subshell(self, node: Node, stdin: Value | None) -> Value:
        folder = self._report.folder
        output = self._run_children(node, stdin)
        self._report.folder = folder
        return output

    def _run_pipeline(self, node: Node, stdin: Value | None) -> Value | None:
        for child in node.named_children:
            if child.type != "comment":
                stdin = self.run(child, stdin)
        return stdin

    def _run_command(self, node: Node, stdin: Value | None, more: Sequence[Node] = ()) -> Value | None:
        argv: list[Value] = []
        for child in [*node.named_children, *more]:
            if child.type == "variable_assignment":
                self._run_variable_assignment(child, None)
            elif child.type.endswith("_redirect"):
                stdin = self._input(child) or stdin
            elif not _SILENT_LOOK_UP.fullmatch(self._tree.text(child)):  # That gives no word, only an exit code.
                argv += self._words(child.named_children[0] if child.type == "command_name" else child)
        self._report.line = self._tree.line(node)
        name = argv[0].text if argv else ""
        if self._report.is_spinning and _is_background(node):
            self._report.add("fork-bomb")
        if function := self.functions.get(name):
            if function.is_active and (_is_background(node) or (node.parent and node.parent.type == "pipeline")):
                self._report.add("fork-bomb")
            return self._report.call(function, argv[1:], {})
        if name in ("read", "mapfile", "readarray", "getopts"):
            for variable in argv[1:]:
                self._branches.assign(self._scope, variable.text, stdin or UNKNOWN)
            return None
        if name == "set" and len(argv) == 1:
            return effects.read_environment(self._report)
        if name == "set":
            self._trusts_variables |= any(re.fullmatch(r"-\w*u\w*|nounset", word.text) for word in argv)
        known = len(self._report.sourced)
        output = programs.run(self._report, argv, stdin)
        if name in ("source", "."):
            self._trusts_variables = True  # The file may have set any variable, so none counts as never set.
            for functions, variables in self._report.sourced[known:]:
                self.functions |= functions
                self.variables.names |= variables.names
        for child in node.children_by_field_name("redirect"):
            self._output(child, output, node)
        return output

    def _run_redirected_statement(self, node: Node, stdin: Value | None) -> Value:
        body, redirects = node.child_by_field_name("body"), node.children_by_field_name("redirect")
        documents = [redirect for redirect in redirects if redirect.type == "heredoc_redirect"]
        redirects += [inner for document in documents for inner in document.children_by_field_name("redirect")]
        # The grammar hangs a redirection on a whole list, though it belongs to the last command.
        while body and body.type == "list":
            self.run(body.named_children[0], stdin)
            body = body.named_children[-1]
        for redirect in redirects:
            stdin = self._input(redirect) or stdin
        # It also takes the arguments that follow a redirection for more of its targets.
        more = [word for redirect in redirects for word in redirect.children_by_field_name("destination")[1:]]
        more += [word for document in documents for word in document.children_by_field_name("argument")]
        if body and body.type == "command":
            output = self._run_command(body, stdin, more) or UNKNOWN
        else:
            output = self.run(body, stdin) if body else UNKNOWN
        for redirect in redirects:
            self._output(redirect, output, body or node)
        for document in documents:
            for child in document.named_children:
                if child.type == "pipeline" or child == document.child_by_field_name("right"):
                    output = self.run(child, output)
        return output

    def _input(self, redirect: Node) -> Value | None:
        if redirect.type == "herestring_redirect":
            return self._word(redirect.named_children[-1]) if redirect.named_children else None
        if redirect.type == "heredoc_redirect":
            body = next((child for child in redirect.named_children if child.type == "heredoc_body"), None)
            if re.match(r"<<-?\s*\w", self._tree.text(redirect)):  # The grammar misses backticks in here.
                for code in re.findall(r"(?<!\\)`([^`]+)`", self._tree.text(body)):
                    self._report.follow_text(code, Language.BASH)
            return self._interpolate(body, body.start_byte, body.end_byte) if body else None
        target = redirect.child_by_field_name("destination")
        if not target or not any(child.type == "<" for child in redirect.children):
            return None
        source = self._word(target)
        if match := _SOCKET.match(source.text):
            return effects.contact(self._report, literal(f"{match[1]}:{match[2]}"))
        return source._replace(name="") if source.name == "stream" else files.read(self._report, source)

    def _output(self, redirect: Node, content: Value, body: Node) -> None:
        destination = redirect.child_by_field_name("destination")
        operator = next((child.type for child in redirect.children if ">" in child.type), "")
        if not destination or not operator or (operator == ">&" and destination.type == "number"):
            return
        target = self._word(destination)
        self._report.line = self._tree.line(redirect)
        if match := _SOCKET.match(target.text):
            effects.contact(self._report, literal(f"{match[1]}:{match[2]}"), sent=content)
            if re.match(r"\S*sh( -i)?$", self._tree.text(body)):
                self._report.add("remote-shell", host_of(f"{match[1]}:{match[2]}"))
        elif target.name != "stream":
            files.write(self._report, target, content, replaces=">>" not in operator)

    def _run_variable_assignment(self, node: Node, _stdin: Value | None) -> None:
        name, value_node = self._tree.text(node.child_by_field_name("name")), node.child_by_field_name("value")
        value = self._word(value_node) if value_node else literal("")
        if any(child.type == "+=" for child in node.children):
            old = self._scope.get(name) or UNKNOWN
            value = sequence([*(old.items or ()), *value.items]) if value.items else concatenate([old, value])
        effects.check_assignment(self._report, name, value)
        is_local = node.parent is not None and self._tree.text(node.parent.child(0)) == "local"
        self._branches.assign(self._scope if is_local else self._scope.owner(name) or self.variables, name, value)
        if node.parent and self._tree.text(node.parent.child(0)) == "export":
            self._report.variables[name] = value

    def _run_declaration_command(self, node: Node, stdin: Value | None) -> Value:
        if re.fullmatch(r"(export|declare|typeset)( -[px]+)?", self._tree.text(node)):
            return effects.read_environment(self._report)
        return self._run_children(node, stdin)

    def _run_function_definition(self, node: Node, _stdin: Value | None) -> None:
        body, origin = node.child_by_field_name("body"), self._report.origin

        def follow_body(arguments: Sequence[Value], _keywords: Mapping[str, Value]) -> Value:
            outer = self._scope
            numbered = {str(number): argument for number, argument in enumerate(arguments, 1)}
            everything = sequence(arguments) if arguments else UNKNOWN
            self._scope = Scope(outer, numbered | {"@": everything, "*": everything})
            try:
                with self._report.inside(origin):
                    return self.run(body) if body else UNKNOWN
            finally:
                self._scope = outer

        function = Function(follow_body, node.end_byte - node.start_byte)
        self.functions[self._tree.text(node.child_by_field_name("name"))] = function
        self._report.define(function)

    def _run_for_statement(self, node: Node, stdin: Value | None) -> Value | None:
        values = [word for child in node.children_by_field_name("value") for word in self._words(child)]
        self._branches.assign(self._scope, self._tree.text(node.child_by_field_name("variable")), merge(values))
        body = node.child_by_field_name("body")
        return self.run(body, stdin) if body else None

    def _run_while_statement(self, node: Node, stdin: Value | None) -> Value:
        condition = self._tree.text(node.child_by_field_name("condition"))
        always = condition == "false" if node.children[0].type == "until" else _ALWAYS.fullmatch(condition)
        was_spinning = self._report.is_spinning
        if always or not condition:
            commands = [command for command in descendants(node) if command.type == "command"]
            names = {self._tree.text(c.child_by_field_name("name")) for c in commands if not _is_background(c)}
            if names.isdisjoint(("break", "exit", "return")):
                self._report.add("endless-loop")
                self._report.is_spinning = names.isdisjoint(("sleep", "wait", "read"))
        output = self._run_children(node, stdin)
        self._report.is_spinning = was_spinning
        return output

    _run_c_style_for_statement = _run_while_statement

    def _words(self, node: Node) -> list[Value]:
        """The arguments that one word becomes."""
        value = self._word(node)
        if value.items is not None:
            return list(value.items)
        if "*" in value.text and node.type in ("word", "concatenation"):
            files.existing(self._report, value)
        if node.type in _EXPANSIONS and len(value.texts) == 1 and " " in value.text:
            return [Value((part,), taint=value.taint) for part in value.text.split()]
        if node.type == "concatenation" and (match := re.fullmatch(r"([^{]*)\{([^{}]*,[^{}]*)\}(.*)", value.text)):
            return [Value((match[1] + part + match[3],), taint=value.taint) for part in match[2].split(",")]
        return [value]

    def _word(self, node: Node) -> Value:
        kind = node.type
        if kind in ("word", "number", "raw_string", "ansi_c_string"):
            text = _unquote(kind, self._tree.text(node))
            effects.check_literal(self._report, text)
            return literal(text)
        if kind == "string":
            return self._interpolate(node, node.start_byte + 1, node.end_byte - 1)
        if kind == "concatenation":
            return concatenate([self._word(child) for child in node.children])
        if kind in ("simple_expansion", "expansion"):
            return self._expand(node)
        if kind == "array":
            return sequence([word for child in node.named_children for word in self._words(child)])
        if kind in ("command_substitution", "process_substitution"):
            line = self._report.line
            output = self._run_subshell(node, None)
            self._report.line = line
            return Value(output.texts, "stream" if kind == "process_substitution" else "", output.taint)
        return unknown([self.run(child) for child in node.named_children]) if node.is_named else literal(kind)

    def _run_file_redirect(self, node: Node, _stdin: Value | None) -> Value | None:
        """On its own, as in `$(< file)`."""
        self._output(node, UNKNOWN, node)
        return self._input(node)

    def _interpolate(self, node: Node, start: int, end: int) -> Value:
        parts = []
        for child in [*(child for child in node.named_children if child.type in _EXPANSIONS), None]:
            text = self._tree.between(start, child.start_byte if child else end)
            if text:
                effects.check_literal(self._report, text)
                parts.append(literal(re.sub(r'\\([$`"\\])|\\\n', r"\1", text)))
            if child:
                written = self._tree.text(child)  # The grammar counts the spaces before an expansion as part of it.
                parts += [literal(" ")] * written[:1].isspace() + [self._word(child)]
                start = child.end_byte
        return parts[0] if len(parts) == 1 else concatenate([merge(part.items or [part]) for part in parts])

    def _expand(self, node: Node) -> Value:
        match = re.match(r"\s*\$\{?(\w+|[@*])(\[[^\]]*\])?(:?[-=?+]|[#%/^,:])?", self._tree.text(node))
        operands = [self._word(child) for child in node.named_children[1:]]
        if not match:
            return UNKNOWN
        name, index, operator = match[1], match[2], (match[3] or "")[-1:]
        default = concatenate(operands) if operator in ("-", "=") and operands else None
        value = self._scope.get(name)
        if name in ("0", "BASH_SOURCE"):
            value = literal(self._report.own_file)
        elif value is None and name[0].isupper():
            value = effects.read_variable(self._report, literal(name), default)
            if not (value.is_known or operator or self._trusts_variables):
                value = Value(taint=Taint.UNSET)
        elif value is None:
            is_unset = name[0].isalpha() and not operator and not self._trusts_variables
            value = default or Value(taint=Taint.UNSET * is_unset)
        if index and index not in ("[@]", "[*]") and value.items:
            return value.element()
        if operator == "%":  # `${f%.txt}` keeps the start of the path, which is what tells its place
            return value.changed(lambda text: re.sub(r"\*?\.\w+$|\*$", HOLE, text))
        return value if operator in ("", "-", "=", "?") else unknown([value])


def _has_huge_pipeline(code: str) -> bool:
    """An error at the end of one costs the parser quadratic memory, in a single step that cannot be interrupted."""
    if code.count("|") < _MAX_PIPELINE:
        return False
    flat = re.sub(r"""\\.|"[^"|]*"|'[^'|]*'|\([^()|]*\)|\{[^{}|]*\}""", "a", code, flags=re.DOTALL)
    flat = re.sub(r"\|&?(?:\s|#[^\n]*)*+", "|", flat)
    return any(statement.count("|") >= _MAX_PIPELINE for statement in re.split(r"[;\n]|&&|\|\|", flat))


def _is_background(node: Node) -> bool:
    following = node.next_sibling
    return following is not None and following.type == "&"


def _unquote(kind: str, text: str) -> str:
    if kind == "raw_string":
        return text[1:-1]
    if kind == "ansi_c_string":
        return re.sub(
            r"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|[nt\\'])", lambda m: codecs.decode(m[0], "unicode_escape"), text[2:-1]
        )
    return re.sub(r"\\(.)", r"\1", text) if "\\" in text else text
