"""The script that a command is given."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode, format_size, read_text_file
from helse_desktop.cli.common import current_folder, heeding_ctrl_c, project_of

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

MAX_SCRIPT_BYTES = 64 * 1024 * 1024

GivenScript = tuple[str, Path | None, str]


async def script_of_step(
    service: Service, file: str | None, project: Path | None, after: str | None
) -> GivenScript | None:
    """As `read_script`, for a file of the project that the earlier step has written."""
    if after is None or file in (None, "-") or (folder := project_of(service, project)) is None:
        return None
    path = current_folder() / str(file)
    if not (path := path.parent.resolve() / path.name).is_relative_to(folder):
        return None
    data = await service.steps.script(folder, after, path.relative_to(folder).as_posix(), MAX_SCRIPT_BYTES)
    return None if data is None else ((read := decode(data, str(file))).original, path, read.encoding)


@heeding_ctrl_c()
def read_script(file: str | None, code: str | None) -> GivenScript:
    """The text of `FILE | - | -c CODE`, its file if it has one, and its encoding."""
    if (file is None) == (code is None):
        raise click.UsageError("Give one script: a FILE, - for standard input, or -c CODE.")
    if file is None:
        return code or "", None, "utf-8"
    if file == "-":
        data = sys.stdin.buffer.read(MAX_SCRIPT_BYTES + 1) if sys.stdin else b""
        if len(data) > MAX_SCRIPT_BYTES:
            raise InputError(f"The input is too large: the limit is {format_size(MAX_SCRIPT_BYTES)}.")
        read = decode(data, "The input")
        return read.original, None, read.encoding
    read = read_text_file(Path(file), MAX_SCRIPT_BYTES)
    path = current_folder() / file
    place = path.parent.resolve() / path.name if path.is_file() else None  # A pipe has no place to run from.
    return read.original, place, read.encoding
