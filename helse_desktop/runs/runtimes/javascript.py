"""Running JavaScript with Node."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace

from helse_desktop.auditing.distributions import npm_package_of
from helse_desktop.base.errors import UnavailableError
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.plan import Script
from helse_desktop.runs.runtimes.base import Placement, Runtime
from helse_desktop.runs.working_files import WorkingFiles

MODULE_HOOK, HOOK_HELPERS = "helse_modules.mjs", "helse_hooks.cjs"

_ASKS_WHERE_IT_IS = re.compile(
    r"""__dirname|__filename|import\.meta|(?:from|require|import)\s*\(?\s*['"`]\.\.?[/'"`]"""
)
_MISSING_MODULE = re.compile(r"Cannot find (?:module|package) '([^'\n]{1,200})'")
_FUNCTIONS = ("function", "method_definition")  # parts of the names of the nodes that `await` may be inside


class JavaScript(Runtime):
    module_extension, plain_extension = ".mjs", ".cjs"
    module_statements: tuple[str, ...] = ("import_statement", "export_statement")

    def file_of(self, script: Script) -> Placement:
        as_module = self._is_module(script)
        stem, extension = posixpath.splitext(script.name)
        if extension not in script.language.extensions or script.path is None:
            # Node goes by the extension, and for a plain one by the project's package.json.
            extension = self.module_extension if as_module else self.plain_extension
        return replace(super().file_of(script), name=stem + extension, as_module=as_module)

    def needs_project_folder(self, script: Script, copy: WorkingFiles) -> bool:
        has_modules = "node_modules" in copy.dependencies or (copy.root / "node_modules").is_dir()
        return has_modules or bool(_ASKS_WHERE_IT_IS.search(script.code))

    async def interpreter(self, script: Script, placement: Placement, box_files: BoxFiles) -> tuple[str, ...]:
        if not (node := box_files.box.tools.get("node")):
            raise UnavailableError(
                "JavaScript needs Node.js, and this level has none.",
                "Install Node.js, or choose Docker with the helse-sandbox image.",
            )
        if not placement.as_module or placement.name.lower().endswith(".mjs"):
            return (node,)
        box_files.add_hook_file(HOOK_HELPERS)
        box_files.add_hook_file(MODULE_HOOK)
        return node, "--import", f"file://{box_files.hooks_folder}/{MODULE_HOOK}"

    def missing_package(self, untrusted_stderr: str) -> str | None:
        missing = _MISSING_MODULE.search(untrusted_stderr)
        return npm_package_of(missing[1]) if missing else None

    def _is_module(self, script: Script) -> bool:
        """Whether it can only run as an ES module."""
        if script.name.lower().endswith((".mjs", ".mts", ".cjs", ".cts")):
            return script.name[-3].lower() == "m"
        if not any(word in script.code for word in ("import", "export", "await")):
            return False
        from helse_desktop.auditing.trees import Tree

        unread = [(Tree(script.code, script.language).root, False)]
        while unread:
            node, in_function = unread.pop()
            if node.type in self.module_statements or (node.type == "await" and not in_function):
                return True
            if node.type == "meta_property" and (node.text or b"").startswith(b"import"):
                return True
            in_function = in_function or any(part in node.type for part in _FUNCTIONS)
            unread += [(child, in_function) for child in node.children]
        return False


RUNTIME = JavaScript()
