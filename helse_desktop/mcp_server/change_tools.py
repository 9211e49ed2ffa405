"""show_changes."""

from __future__ import annotations

import asyncio

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable
from helse_desktop.mcp_server.call import Call
from helse_desktop.mcp_server.context import Handler, ToolContext
from helse_desktop.mcp_server.replies import MAX_CHARACTERS
from helse_desktop.service.exports.tools import Arguments, Tool, ToolResult, takes, text_argument

SHOW_CHANGES = Tool(
    "show_changes",
    "Show all the changes that wait for the person's review, as a patch.",
    takes({}, {"path": text_argument("Only this file, or those below this folder.")}),
    read_only=True,
)


async def show_changes(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    call.update(title="Show the changes")
    if context.limits.workspace:
        raise InputError("A workspace saves every change at once, so none is pending.", "Use git there to compare.")
    async with context.turn(call) as files:
        path = await asyncio.to_thread(files.path, arguments.get("path", ""))
        patch, number = await context.service.steps.pending_patch(context.folder.step, path)
        text = files.redactor.text(patch.decode(errors="replace"))
    if not number:
        return ToolResult(f"No change is pending{f' in {printable(path)}' if path else ''}.", summary="No changes")
    if len(text) > MAX_CHARACTERS:
        text = f"{text[:MAX_CHARACTERS]}\n[helse: the patch of {count(number, 'change')} was cut here. Give a `path`.]"
    return ToolResult(text, summary=count(number, "change"))


CHANGE_TOOLS: list[tuple[Tool, Handler]] = [(SHOW_CHANGES, show_changes)]
