"""Asking a parser's process about a workbook or a PDF. To cancel the asking ends the process."""

from __future__ import annotations

import contextlib
import json
import os
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from helse_desktop.base.errors import InputError
from helse_desktop.base.launching import NO_CONSOLE, module_command
from helse_desktop.base.text import format_size, shorten
from helse_desktop.base.threads import cancellable
from helse_desktop.files.documents import confinement
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.outputs.tables import MAX_COLUMNS, MAX_ROWS, Table

T = TypeVar("T")

MAX_DOCUMENT_BYTES = 64 << 20
TOO_LARGE = f"Too large to show: the limit is {format_size(MAX_DOCUMENT_BYTES)}."
_TO_SHOW = {"rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": 250_000, "computed": True}
_TO_COMPARE = {"rows": 1 << 20, "columns": 500, "cells": 500_000, "computed": False}
_POLL_S = 0.02
_PASSED_ON = ("SYSTEMROOT", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: list[tuple[int, tuple[str, ...]]]  # those that hold anything, each with its number
    is_cut: bool = False

    def as_table(self) -> Table:
        """As a spreadsheet shows it, under letters and with its empty rows."""
        width, by_number = max((len(row) for _, row in self.rows), default=0), dict(self.rows)
        rows = (by_number.get(number, ()) for number in range(1, min(max(by_number, default=0), MAX_ROWS) + 1))
        return Table([*map(_letters, range(width))], [(*row, *[""] * (width - len(row))) for row in rows], self.is_cut)


@dataclass(frozen=True)
class PdfPage:
    pages: int  # in the whole file
    picture: bytes | None  # a bitmap that Helse itself has put together. None past the last page
    text: str = ""


async def read_workbook(untrusted_data: bytes, *, to_compare: bool = False) -> list[Sheet]:
    """Raises InputError with words for the person. `to_compare` reads further, and gives formulas as their text."""

    def sheets(answer: Mapping[str, Any], _: bytes) -> list[Sheet]:
        return [
            Sheet(str(each["name"]), [(int(n), tuple(map(str, row))) for n, row in each["rows"]], bool(each["is_cut"]))
            for each in answer["sheets"]
        ]

    return await _ask(_TO_COMPARE if to_compare else _TO_SHOW, untrusted_data, sheets, "a workbook")


async def read_pdf_page(untrusted_data: bytes, number: int) -> PdfPage:
    """Pages count from 0. Raises InputError with words for the person."""

    def page(answer: Mapping[str, Any], pixels: bytes) -> PdfPage:
        picture = _bitmap(answer["width"], answer["height"], pixels) if pixels else None
        return PdfPage(max(0, min(int(answer["pages"]), 10**7)), picture, str(answer.get("text", "")))

    return await _ask({"page": number}, untrusted_data, page, "a PDF")


async def _ask(request: object, data: bytes, convert: Callable[[Mapping[str, Any], bytes], T], what: str) -> T:
    def work(cancel: threading.Event) -> T:
        with disk_errors("It could not be opened"):
            line, _, pixels = _run_parser(json.dumps(request).encode() + b"\n" + data, cancel).partition(b"\n")
        try:
            answer = json.loads(line)
            if "problem" in answer:
                raise InputError(shorten(str(answer["problem"]), 200))
            return convert(answer, pixels)
        except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, struct.error) as error:
            cause = f"is damaged, or is not {what}" if line else "is damaged, or takes too much memory to read"
            raise InputError(f"This file {cause}.") from error

    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(TOO_LARGE)
    return await cancellable(work)


def _run_parser(question: bytes, cancel: threading.Event) -> bytes:
    """It gets none of the person's variables, and files in place of pipes, whose size the system can limit."""
    with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as answered, contextlib.ExitStack() as stack:
        asked.write(question)
        asked.seek(0)
        process = subprocess.Popen(
            module_command(f"{__package__}.parser"),
            stdin=asked,
            stdout=answered,
            stderr=subprocess.DEVNULL,
            # openpyxl imports NumPy if it is there, which would start threads.
            env={"OPENBLAS_NUM_THREADS": "1", **{name: os.environ[name] for name in _PASSED_ON if name in os.environ}},
            start_new_session=True,
            creationflags=NO_CONSOLE,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        started = time.monotonic()
        while process.poll() is None and not cancel.wait(_POLL_S):
            if time.monotonic() - started > confinement.PATIENCE_S:
                raise InputError(f"It is too large or too intricate to read within {confinement.PATIENCE_S} seconds.")
        answered.seek(0)
        return answered.read(confinement.MAX_ANSWER_BYTES)


def _bitmap(width: int, height: int, pixels: bytes) -> bytes:
    """A BMP file, which has four bytes to a pixel and its last row first."""
    if min(width, height) < 1 or len(pixels) != 4 * width * height:
        raise ValueError("The pixels do not fit the size.")
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + len(pixels), 54, 40, width, height, 1, 32)
    return b"".join([header, *(pixels[4 * width * row : 4 * width * (row + 1)] for row in reversed(range(height)))])


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)
