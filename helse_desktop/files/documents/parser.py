"""The process that parses one file. It gets a line of JSON and the file, and answers with a line and any pixels."""

from __future__ import annotations

import json
import sys
from typing import Any

from helse_desktop.base.errors import InputError
from helse_desktop.files.documents.confinement import confine

_LONGEST_SIDE = 2000  # pixels
_MAX_PAGE_TEXT = 20_000


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    answer: dict[str, Any]
    pixels = b""
    if "page" in request:
        import pypdfium2  # noqa: F401  Loading a library may take calls that parsing must not make.
    else:
        from helse_desktop.files.documents.sheets import sheets_in
    try:
        confine()
        data = sys.stdin.buffer.read()
        answer, pixels = _page(data, **request) if "page" in request else ({"sheets": sheets_in(data, **request)}, b"")
    except InputError as error:
        answer = {"problem": error.problem}
    except MemoryError:
        answer = {"problem": "It takes too much memory to read."}
    except Exception:  # Each library has many ways to say that a file is damaged.
        answer = {}
    sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n" + pixels)
    sys.stdout.buffer.flush()


def _page(data: bytes, page: int) -> tuple[dict[str, Any], bytes]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise InputError("This PDF needs a password, so it cannot be shown.") from error
        raise
    if page >= len(document):
        return {"pages": len(document)}, b""
    document.init_forms()  # What was filled in is drawn too. This build of PDFium has no JavaScript.
    shown = document[page]
    scale = _LONGEST_SIDE / max(shown.get_size())
    bitmap = shown.render(scale=scale, prefer_bgrx=True, rev_byteorder=False)
    text = shown.get_textpage().get_text_bounded()[:_MAX_PAGE_TEXT]
    return {"pages": len(document), "width": bitmap.width, "height": bitmap.height, "text": text}, bytes(bitmap.buffer)
