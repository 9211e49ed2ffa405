"""How JavaScript and TypeScript are started, with whatever the box has."""

from __future__ import annotations

from dataclasses import dataclass

from helse_desktop.errors import UnavailableError
from helse_desktop.events import Stream
from helse_desktop.languages import Language
from helse_desktop.runner.plan import Script
from helse_desktop.sandboxes.base import Box, Command

_MODULE_HOOK = "helse_modules.mjs"
_TYPESCRIPT_HOOK = "helse_typescript.cjs"
_FUNCTIONS = ("function", "method_definition")  # parts of the names of the nodes that `await` may be inside
_TYPE_FLAGS = ("--experimental-transform-types", "--experimental-strip-types")
_OTHER_RUNNERS = {"tsx": (), "bun": (), "deno": ("run", "--allow-all", "--quiet"), "ts-node": ("--transpile-only",)}


@dataclass(frozen=True)
class Interpreter:
    argv: tuple[str, ...]  # the script follows
    hooks: tuple[str, ...] = ()  # files of resources/box that it needs


def is_module(script: Script) -> bool:
    """Whether it can only run as an ES module. TypeScript's `import` also works once translated to CommonJS."""
    if script.name.lower().endswith((".mjs", ".mts", ".cjs", ".cts")):
        return script.name[-3].lower() == "m"
    if not any(word in script.code for word in ("import", "export", "await")):
        return False
    from helse_desktop.auditing.trees import Tree

    root = Tree(script.code, script.language).root
    statements = ("import_statement", "export_statement") if script.language is Language.JAVASCRIPT else ()
    unread = [(root, False)]
    while unread:
        node, in_function = unread.pop()
        if node.type in statements or (node.type == "await" and not in_function):
            return True
        if node.type == "meta_property" and (node.text or b"").startswith(b"import"):
            return True
        in_function = in_function or any(part in node.type for part in _FUNCTIONS)
        unread += [(child, in_function) for child in node.children]
    return False


async def node_interpreter(box: Box, script: Script, hooks_folder: str, *, as_module: bool) -> Interpreter:
    node = box.tools.get("node")
    module_flags = ("--import", f"file://{hooks_folder}/{_MODULE_HOOK}")
    if script.language is Language.JAVASCRIPT:
        if not node:
            raise UnavailableError(
                "JavaScript needs Node.js, and this level has none.",
                "Install Node.js, or choose Docker with the helse-sandbox image.",
            )
        needs_hook = as_module and not script.name.lower().endswith(".mjs")
        return Interpreter((node, *module_flags), (_MODULE_HOOK,)) if needs_hook else Interpreter((node,))
    if node and "esbuild" in box.tools:
        flags = module_flags if as_module else ("--require", f"{hooks_folder}/{_TYPESCRIPT_HOOK}")
        return Interpreter((node, "--enable-source-maps", *flags), (_MODULE_HOOK, _TYPESCRIPT_HOOK))
    if node and (flag := await _type_flag(box, node)):
        return Interpreter((node, flag, "--disable-warning=ExperimentalWarning"))
    for name, arguments in _OTHER_RUNNERS.items():
        if name in box.tools:
            return Interpreter((box.tools[name], *arguments))
    raise UnavailableError(
        "TypeScript needs Node.js 22.6 or later, esbuild, tsx, bun, deno or ts-node, and this level has none.",
        "Run `npm install -g esbuild`, or choose Docker with the helse-sandbox image. "
        "For E2B, `helse image build --level e2b` makes a template that has it.",
    )


async def _type_flag(box: Box, node: str) -> str | None:
    process = await box.spawn(Command([node, "--help"]))
    process.close_stdin()
    said = b""
    async for item in process.output():
        if isinstance(item, tuple) and item[0] is Stream.STDOUT:
            said = (said + item[1])[:200_000]
    return next((flag for flag in _TYPE_FLAGS if flag.removeprefix("--experimental").encode() in said), None)
