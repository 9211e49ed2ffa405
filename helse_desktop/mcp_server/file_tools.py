"""read_file, write_file, edit_file, list_files and search_files."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Iterable, Iterator

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, decode, format_size, printable
from helse_desktop.base.threads import cancellable
from helse_desktop.mcp_server.call import Call
from helse_desktop.mcp_server.context import Handler, ToolContext
from helse_desktop.mcp_server.replies import MAX_CHARACTERS, image_block
from helse_desktop.mcp_server.texts import Finder, finder_for, lines_from, matching_lines, replaced
from helse_desktop.service.exports.agents import MAX_WRITTEN_BYTES, AgentFiles, Glob
from helse_desktop.service.exports.reviews import EntryKind
from helse_desktop.service.exports.tools import Arguments, Tool, ToolResult, number_argument, takes, text_argument
from helse_desktop.service.exports.workspaces import MAX_SEARCHED_BYTES, FileInfo

_PATH = {"path": text_argument("From the top of the project or workspace, such as src/main.py.")}
_GLOB = {"glob": text_argument("Only files that match, such as *.py or src/**/*.{js,ts}.") | {"maxLength": 1000}}
_LINES = {"offset": number_argument("How many lines to skip.", 0), "limit": number_argument("The most lines.", 1)}
_PASSAGE = {
    "old": text_argument("The exact text to replace. It must occur once.") | {"minLength": 1},
    "new": text_argument("What to put in its place."),
}
_EVERYWHERE = {"replace_all": {"type": "boolean", "description": "Replace it wherever it occurs."}}
_PATTERN = {"pattern": text_argument("A regular expression. Begin with (?i) to ignore case.") | {"maxLength": 10_000}}

READ_FILE = Tool("read_file", "Read a text file, or look at an image.", takes(_PATH, _LINES), read_only=True)
WRITE_FILE = Tool(
    "write_file",
    "Create or replace a text file, with the folders above it.",
    takes(_PATH | {"content": text_argument("All that the file is to hold.")}),
)
EDIT_FILE = Tool("edit_file", "Replace one passage of a text file.", takes(_PATH | _PASSAGE, _EVERYWHERE))
LIST_FILES = Tool(
    "list_files",
    "List the files and folders below a folder, the nearest first.",
    takes({}, {"path": text_argument("The folder. The top one if left out.")} | _GLOB),
    read_only=True,
)
SEARCH_FILES = Tool("search_files", "Find lines in text files.", takes(_PATTERN, _GLOB), read_only=True)


@contextlib.asynccontextmanager
async def _files(context: ToolContext, call: Call) -> AsyncIterator[AgentFiles]:
    async with context.turn(call) as files:
        try:
            yield files
        except OSError as error:
            where = f" ({printable(str(error.filename)[:200])})" if error.filename else ""
            raise InputError(f"The system refused: {error.strerror}{where}.") from error


async def read_file(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    def work(files: AgentFiles) -> ToolResult:
        data = files.read(path := files.path(arguments["path"]))
        if not files.redactor.holds(data) and (image := image_block(data)):
            return ToolResult(f"An image of {format_size(len(data))}.", content=(image,), summary="An image")
        try:
            text = files.redactor.text(decode(data, "").text)
        except InputError as error:
            problem = f"{printable(path)} is neither text nor a small image."
            raise InputError(problem, "Use run_code to look into it.") from error
        limit = int(arguments["limit"]) if "limit" in arguments else None
        return ToolResult(lines_from(text, int(arguments.get("offset", 0)), limit), summary=format_size(len(data)))

    call.update(title=f"Read {arguments['path'][:200]}")
    async with _files(context, call) as files:
        return await asyncio.to_thread(work, files)


async def write_file(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    call.update(title=f"Write {arguments['path'][:200]}")
    data = arguments["content"].encode(errors="replace")
    async with _files(context, call) as files:
        path = await asyncio.to_thread(files.path, arguments["path"])
        call.add_output(arguments["content"])
        return await _write(context, call, files, path, data, "Wrote", format_size(len(data)), None)


async def edit_file(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    def work(files: AgentFiles) -> tuple[str, bytes, bytes, int]:
        before = files.read(path := files.path(arguments["path"]), MAX_WRITTEN_BYTES)
        if files.redactor.holds(before):  # Whether a guess is found would give it away.
            raise InputError(f"{printable(path)} holds a secret, so it cannot be edited.", "Write it anew.")
        return path, before, *replaced(before, path, old, new, everywhere=arguments.get("replace_all", False))

    call.update(title=f"Edit {arguments['path'][:200]}")
    old, new = arguments["old"], arguments["new"]
    async with _files(context, call) as files:
        path, before, after, places = await asyncio.to_thread(work, files)
        for sign, passage in (("-", old), ("+", new)):
            call.add_output("".join(f"{sign} {line}\n" for line in passage[:MAX_CHARACTERS].splitlines()))
        return await _write(context, call, files, path, after, "Edited", count(places, "place"), before)


async def list_files(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    def lines(files: AgentFiles, cancel: threading.Event) -> Iterator[str]:
        if (size_bytes := files.size_of_file(top := files.path(arguments.get("path", "")))) is not None:
            yield f"{printable(top)}  ({format_size(size_bytes)})"
        for info in files.listed(top):
            if cancel.is_set():
                return
            if glob is None or (not info.is_folder and glob.matches(info.path[len(top) :].lstrip("/"))):
                yield _described(files, info)

    glob = Glob(arguments["glob"]) if arguments.get("glob") else None
    call.update(title=" ".join(["List", arguments.get("path", "files")[:200], arguments.get("glob", "")[:200]]).strip())
    async with _files(context, call) as files:
        return await cancellable(lambda cancel: _listing(files, lines(files, cancel), "entry", "entries"))


async def search_files(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    def lines(files: AgentFiles, find: Finder, cancel: threading.Event) -> Iterator[str]:
        for info in files.listed(""):
            if cancel.is_set():
                return
            if info.kind is not EntryKind.FILE or (glob and not glob.matches(info.path)):
                continue
            if info.size_bytes > MAX_SEARCHED_BYTES:
                too_large.append(info.path)
                continue
            with contextlib.suppress(OSError, InputError):  # It is unreadable, or not text.
                text = files.redactor.text(decode(files.read(info.path), "").text)
                yield from (f"{printable(info.path)}:{number}:{line}" for number, line in matching_lines(text, find))

    def work(files: AgentFiles, cancel: threading.Event) -> ToolResult:
        found = _listing(files, lines(files, finder_for(arguments["pattern"]), cancel), "match", "matches")
        skipped = f"{count(len(too_large), 'file')} over {format_size(MAX_SEARCHED_BYTES)} went unsearched"
        return ToolResult(f"{found.text}\n[helse: {skipped}.]", summary=found.summary) if too_large else found

    too_large: list[str] = []
    glob = Glob(arguments["glob"]) if arguments.get("glob") else None
    call.update(title=f"Search for {arguments['pattern'][:200]}")
    async with _files(context, call) as files:
        return await cancellable(lambda cancel: work(files, cancel))


FILE_TOOLS: list[tuple[Tool, Handler]] = [
    (READ_FILE, read_file),
    (WRITE_FILE, write_file),
    (EDIT_FILE, edit_file),
    (LIST_FILES, list_files),
    (SEARCH_FILES, search_files),
]


async def _write(
    context: ToolContext,
    call: Call,
    files: AgentFiles,
    path: str,
    data: bytes,
    verb: str,
    extent: str,
    expected: bytes | None,
) -> ToolResult:
    context.edits += 1
    await asyncio.to_thread(files.require_room, path, data)
    title = f"{verb} {printable(path)}"
    written = await context.folder.write(path, data, title, expected)
    call.update(run_id=written.run_id, has_changes=bool(written.run_id))
    return ToolResult(f"{title} ({extent}). {written.note}".strip(), summary=f"{verb} {extent}")


def _described(files: AgentFiles, info: FileInfo) -> str:
    if info.is_folder:
        is_closed = info.path in files.dependencies
        return printable(f"{info.path}/") + ("  (only runs see into it)" if is_closed else "")
    return f"{printable(info.path)}  ({format_size(info.size_bytes) if info.kind is EntryKind.FILE else info.kind})"


def _listing(files: AgentFiles, lines: Iterable[str], noun: str, plural: str) -> ToolResult:
    kept, room = list[str](), MAX_CHARACTERS
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            shown = count(len(kept), noun, plural)
            text = "\n".join([*kept, f"[helse: cut after {shown}. Narrow it down with a glob.]"])
            return ToolResult(files.redactor.text(text), summary=f"More than {shown}")
        kept.append(line)
    return ToolResult(files.redactor.text("\n".join(kept)) or f"No {plural}.", summary=count(len(kept), noun, plural))
