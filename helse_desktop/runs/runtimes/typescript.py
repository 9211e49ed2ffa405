"""Running TypeScript, with whatever the box has that can translate it."""

from __future__ import annotations

from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.base import Box, Command
from helse_desktop.model.events import Stream
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.plan import Script
from helse_desktop.runs.runtimes.base import Placement
from helse_desktop.runs.runtimes.javascript import MODULE_HOOK, JavaScript

_TYPESCRIPT_HOOK = "helse_typescript.cjs"
_TYPE_FLAGS = ("--experimental-transform-types", "--experimental-strip-types")
_OTHER_RUNNERS = {"tsx": (), "bun": (), "deno": ("run", "--allow-all", "--quiet"), "ts-node": ("--transpile-only",)}


class TypeScript(JavaScript):
    module_extension, plain_extension = ".mts", ".ts"
    module_statements = ()  # `import` also works once it is translated to CommonJS.

    async def interpreter(self, script: Script, placement: Placement, box_files: BoxFiles) -> tuple[str, ...]:
        tools = box_files.box.tools
        node = tools.get("node")
        if node and "esbuild" in tools:
            box_files.add_hook_file(MODULE_HOOK)
            box_files.add_hook_file(_TYPESCRIPT_HOOK)
            if placement.as_module:
                return node, "--enable-source-maps", "--import", f"file://{box_files.hooks_folder}/{MODULE_HOOK}"
            return node, "--enable-source-maps", "--require", f"{box_files.hooks_folder}/{_TYPESCRIPT_HOOK}"
        if node and (flag := await _type_flag(box_files.box, node)):
            return node, flag, "--disable-warning=ExperimentalWarning"
        for name, arguments in _OTHER_RUNNERS.items():
            if name in tools:
                return tools[name], *arguments
        raise UnavailableError(
            "TypeScript needs Node.js 22.6 or later, esbuild, tsx, bun, deno or ts-node, and this level has none.",
            "Run `npm install -g esbuild`, or choose Docker with the helse-sandbox image. "
            "For E2B, `helse image build --level e2b` makes a template that has it.",
        )


RUNTIME = TypeScript()


async def _type_flag(box: Box, node: str) -> str | None:
    process = await box.spawn(Command([node, "--help"]))
    process.close_stdin()
    said = b""
    async for item in process.output():
        if isinstance(item, tuple) and item[0] is Stream.STDOUT:
            said = (said + item[1])[:200_000]
    return next((flag for flag in _TYPE_FLAGS if flag.removeprefix("--experimental").encode() in said), None)
