"""Reading the folder that resources/box/helse_figures.py filled. The script could write there too."""

from __future__ import annotations

import os
import re
import stat
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.base.text import printable
from helse_desktop.files.outputs.keeping import Candidate

MAX_FIGURES = 200

_PNG = b"\x89PNG\r\n\x1a\n"
_FONT_LIST = re.compile(r"fontlist-[\w.+]{1,40}\.json", re.ASCII)
_MAX_TEXT_BYTES = 8 * 1024 * 1024
_MAX_PROBLEMS = 3
# The ending of a file's name there, with the name of its output.
_NAMES = {
    **{ending: f"figure-{{}}.{ending}" for ending in ("png", "jpg", "gif", "webp", "svg")},
    "chart.html": "chart-{}.html",
    "page.html": "page-{}.html",
    "md": "text-{}.md",
    "csv": "table-{}.csv",
    "first-5000-rows.csv": "table-{}-first-5000-rows.csv",
}
_NO_GLYPHS = (
    "A figure has characters that its font lacks, so they are drawn as boxes. For Chinese, Japanese or Korean, use "
    "Docker with a helse-sandbox image that is up to date. Otherwise name a font that has them in Matplotlib's "
    "font.family."
)


@dataclass
class Drawn:
    figures: list[Candidate] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    font_lists: dict[str, bytes] = field(default_factory=dict)


def read_figures(untrusted_folder: Path, script_name: str) -> Drawn:
    sizes = {}
    for entry in sorted(untrusted_folder.iterdir()):
        status = entry.lstat()
        if stat.S_ISREG(status.st_mode) and os.access(entry, os.R_OK):
            sizes[entry.name] = status.st_size

    def start_of(name: str, size_bytes: int = _MAX_TEXT_BYTES) -> bytes:
        if name not in sizes:
            return b""
        with (untrusted_folder / name).open("rb") as file:
            return file.read(size_bytes)

    drawn = Drawn()
    shown = [name for name in sizes if name.partition(".")[2] in _NAMES]
    shown = [name for name in shown if not name.endswith(".png") or start_of(name, len(_PNG)) == _PNG]
    numbers = Counter[str]()
    for name in shown[:MAX_FIGURES]:
        stem, _, ending = name.partition(".")
        numbers[kind := _NAMES[ending].partition("-")[0]] += 1
        read, words = (untrusted_folder / name).read_bytes, start_of(f"{stem}.words")
        drawn.figures.append(Candidate(_NAMES[ending].format(numbers[kind]), sizes[name], read, words))
    if len(shown) > MAX_FIGURES:
        drawn.notices.append(f"Only the first {MAX_FIGURES} figures were kept.")
    for name in [name for name in sizes if name.endswith(".ipynb")][:1]:
        executed = f"{os.path.splitext(script_name)[0]}.executed.ipynb"
        drawn.figures.append(Candidate(executed, sizes[name], (untrusted_folder / name).read_bytes))
    if any(name.endswith(".glyphs") for name in sizes):
        drawn.notices.append(_NO_GLYPHS)
    for name in [name for name in sizes if name.endswith(".problem")][:_MAX_PROBLEMS]:
        drawn.notices.append(f"A figure could not be drawn. {start_of(name).decode(errors='replace')}")
    lists = [name for name in sizes if _FONT_LIST.fullmatch(name) and sizes[name] <= _MAX_TEXT_BYTES]
    drawn.font_lists = {name: start_of(name) for name in lists[:2]}
    return drawn


def as_one_line(untrusted_notice: str) -> str:
    return printable(" ".join(untrusted_notice.split())[:400])
