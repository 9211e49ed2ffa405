"""Running TypeScript, with whatever the box has that can translate it."""

from __future__ import annotations

import re

from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.base import Box, Command
from helse_desktop.model.events import Stream
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.plan import Script
from helse_desktop.runs.runtimes.base import Placement
from helse_desktop.runs.runtimes.javascript import HOOK_HELPERS, MODULE_HOOK, JavaScript

_TYPESCRIPT_HOOK = "helse_typescript.cjs"
_TYPE_FLAGS = ("--experimental-transform-types", "--experimental-strip-types")
_NOT_ERASABLE = re.compile(r"\b(?:enum|namespace)\s+\w+\s*\{|[(,]\s*(?:public|private|protected|readonly)\s+\w")
_OTHER_RUNNERS = {"tsx": (), "bun": (), "deno": ("run", "--allow-all", "--quiet"), "ts-node": ("--transpile-only",)}


class TypeScript(JavaScript):
    module_extension, plain_extension = ".mts", ".ts"
    module_statements = ()  # `import` also works once it is translated to CommonJS.

    async def interpreter(self, script: Script, placement: Placement, box_files: BoxFiles) -> tuple[str, ...]:
        tools = box_files.box.tools
        node = tools.get("node")
        if node and "esbuild" in tools:
            for name in (HOOK_HELPERS, MODULE_HOOK, _TYPESCRIPT_HOOK):
                box_files.add_hook_file(name)
            if placement.as_module:
                return node, "--enable-source-maps", "--import", f"file://{box_files.hooks_folder}/{MODULE_HOOK}"
            return node, "--enable-source-maps", "--require", f"{box_files.hooks_folder}/{_TYPESCRIPT_HOOK}"
        other = next((name for name in _OTHER_RUNNERS if name in tools), None)
        if node and (flag := await _type_flag(box_files.box, node)):
            # Node 26 only strips types, which fails on an enum. tsx is Node with a translator.
            is_enough = flag == _TYPE_FLAGS[0] or (other != "tsx" and not _NOT_ERASABLE.search(script.code))
            if is_enough or not other:
                return node, flag, "--disable-warning=ExperimentalWarning"
        if other:
            return tools[other], *_OTHER_RUNNERS[other]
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
