"""Names that JavaScript uses and that nothing in it defines. Where there is any doubt, it says nothing."""

from __future__ import annotations

import re

from helse_desktop.auditing.tables import words
from helse_desktop.auditing.trees import Tree, descendants

# Those of Node and of test runners. A name such as `Map` or `Deno` is never reported.
_GLOBALS = words(
    "arguments atob btoa clearImmediate clearInterval clearTimeout console crypto decodeURI decodeURIComponent"
    " encodeURI encodeURIComponent escape exports fetch isFinite isNaN localStorage module navigator parseFloat"
    " parseInt performance process queueMicrotask require sessionStorage setImmediate setInterval setTimeout"
    " structuredClone undefined unescape gc JSON URL describe it test expect before after beforeAll afterAll"
    " beforeEach afterEach jest vi"
)
_DEFINES_ANYTHING = words("eval global globalThis ReferenceError")
_READERS = words(
    "member_expression subscript_expression call_expression new_expression arguments binary_expression"
    " template_substitution return_statement await_expression"
)
_REPORTED = re.compile(r"[a-z]\w*|[A-Z][A-Z0-9_]+")


def undefined_names(tree: Tree) -> dict[str, int]:
    """Each with its first line. A name counts only if every mention of it is a plain use."""
    used: dict[str, int] = {}
    otherwise: set[str] = set()
    for parent in (tree.root, *descendants(tree.root)):
        for node in parent.named_children:
            if node.type == "identifier" and parent.type in _READERS:
                name, line = tree.text(node), tree.line(node)
                used[name] = min(line, used.get(name, line))
            elif node.type in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
                otherwise.add(tree.text(node))
            elif node.type == "with_statement":
                return {}
    known = otherwise | _GLOBALS
    if _DEFINES_ANYTHING & {*used, *otherwise}:
        return {}
    return {name: line for name, line in used.items() if name not in known and _REPORTED.fullmatch(name)}
