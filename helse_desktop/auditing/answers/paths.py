"""Gives each block its path in the project: the answer's own name for it, completed from what else the answer shows."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Protocol

from helse_desktop.auditing.answers.blocks import Block, Role
from helse_desktop.auditing.answers.commands import start_in
from helse_desktop.auditing.answers.layout import read_tree
from helse_desktop.auditing.answers.names import Extent, Naming, extension_of, for_the_block_before, is_usual_folder
from helse_desktop.auditing.answers.reading import ChatAnswer
from helse_desktop.base.errors import InputError
from helse_desktop.model.languages import SHELL, Installer, Language

_TEMPLATE = re.compile(r"""render_template\(\s*["']([\w./-]+)["']|\{%-? *(?:extends|include) +["']([\w./-]+)["']""")
_STATIC = re.compile(r"""url_for\(\s*["']static["'],\s*filename\s*=\s*["']([\w./-]+)["']""")
_LINKED = re.compile(r"""<(?:script|link)\b[^<>]{0,300}?\b(?:src|href)=["'](?:\./|/)?(\w[\w./-]*\.(?:css|m?js))["']""")
_DEFINED = re.compile(r"(?m)^(?:async +)?(?:def|class) +(\w+)")
_IMPORTED = re.compile(r"(?m)^from +(\w+) +import +([\w, ]+)$")
_IN_A_BROWSER = re.compile(r"\b(?:document|window|localStorage)\.\w|\bnew Vue\b|\$\(|return \(?\s*<\w|\bchrome\.\w")


class ProjectFiles(Protocol):
    """The project as the answer's changes will find it."""

    def resolve(self, untrusted_path: str) -> str:
        """The path from the project's top. Raises InputError for one that an answer may not change."""

    def read(self, path: str) -> bytes | None:
        """None when there is no such file. Raises InputError for one that is too large, or no ordinary file."""

    def paths(self) -> Sequence[str]:
        """Its files, the nearest to the top first, as far as a quick look gets."""


def is_for_a_browser(code: str, language: Language | None) -> bool:
    return bool(language and language.traits.installer is Installer.NPM and _IN_A_BROWSER.search(code))


def shared_lines(old: bytes, new: str) -> float:
    """The share of the old file's lines that the new text has too."""
    lines = {line.strip() for line in old.decode(errors="replace").replace("\0", "").splitlines()} - {""}
    return len(lines & {line.strip() for line in new.split("\n")}) / len(lines) if lines else 1.0


def names_of(answer: ChatAnswer, files: ProjectFiles) -> dict[int, Naming]:
    """By the block's number."""
    blocks = [block for block in answer.blocks if block.role not in (Role.THINKING, Role.TREE)]
    found = {block.number: block.name for block in blocks if block.name}
    for block, following in pairwise(blocks):
        path = for_the_block_before(following.prose)
        if path and not block.name and not following.name and block.can_be(path, False):
            found[block.number] = Naming(path, Extent.FILE)
    drawn = _drawn(answer, [name.path for name in found.values()], files)
    used = list(dict.fromkeys(_used_by(blocks, found)))
    for block in blocks:
        if (name := found.get(block.number)) and block.role is not Role.PATCH:
            path = name.path.replace("\\", "/").removeprefix("./")
            longer = _ending_in(path, drawn) or _ending_in(path, used)
            path = longer[0] if len(longer) == 1 else _in_project(path, block, files)
            found[block.number] = name._replace(path=path)
    taken = {name.path for name in found.values()}
    for block, path in _named_by_code(blocks, found):
        if path not in taken and not _exists(path, files) and not _ending_in(path, drawn):
            found[block.number] = Naming(path, Extent.FILE)
            taken.add(path)
    for missing in (drawn, used, list(_started(answer)) if found else []):
        free = [path for path in missing if path not in taken and not _exists(path, files)]
        for block, path in _paired([block for block in blocks if block.number not in found], free):
            found[block.number] = Naming(path, Extent.FILE)
            taken.add(path)
    pages = [block for block in blocks if block.is_page and block.number not in found]
    programs = [block for block in answer.scripts if not is_for_a_browser(block.code, block.language)]
    programs = [block for block in programs if not block.is_a_command]
    if pages and not programs and not any(extension_of(path) in (".html", ".htm") for path in taken):
        page = max(pages, key=lambda block: len(block.text))
        found[page.number] = Naming(_page_name(page, files), Extent.ALL)
    return found


def top_folder(answer: ChatAnswer) -> str:
    """What the answer's drawing calls the project."""
    tops = {path.partition("/")[0] if "/" in path else "" for path in _trees(answer)}
    return tops.pop() if len(tops) == 1 else ""


def _trees(answer: ChatAnswer) -> list[str]:
    return next((read_tree(block.text) for block in reversed(answer.blocks) if block.role is Role.TREE), [])


def _drawn(answer: ChatAnswer, named: Sequence[str], files: ProjectFiles) -> list[str]:
    """The drawing's top folder is the project itself, unless the answer or the project treats it as one inside."""
    paths, top = _trees(answer), top_folder(answer)
    is_inside = is_usual_folder(top) or f"{top}/__init__.py" in paths
    if not top or is_inside or any(path.startswith(f"{top}/") for path in (*named, *files.paths())):
        return paths
    return [path.removeprefix(f"{top}/") for path in paths]


def _used_by(blocks: Sequence[Block], found: dict[int, Naming]) -> Iterator[str]:
    """The files that the answer's code loads, where it will look for them."""
    apps = [found[block.number].path for block in blocks if block.number in found and "Flask(" in block.text]
    home = posixpath.dirname(apps[0]) if apps else ""
    for block in blocks:
        yield from (posixpath.join(home, "templates", a or b) for a, b in _TEMPLATE.findall(block.text))
        yield from (posixpath.join(home, "static", name) for name in _STATIC.findall(block.text))
        if block.is_page:
            folder = posixpath.dirname(found[block.number].path) if block.number in found else ""
            folder = home if folder.endswith("templates") else folder
            yield from (posixpath.join(folder, name) for name in _LINKED.findall(block.text))


def _named_by_code(blocks: Sequence[Block], found: dict[int, Naming]) -> list[tuple[Block, str]]:
    """A block with no name is the module from which another imports just what it defines."""
    python = [block for block in blocks if "py" in block.extensions and block.language][:50]
    defined = {b.number: set(_DEFINED.findall(b.code)) for b in python if b.number not in found}
    named = {}
    for user in python:
        for module, listed in _IMPORTED.findall(user.code)[:50]:
            wanted = {name.split()[0] for name in listed.split(",") if name.strip()}
            fitting = [b for b in python if b is not user and wanted and wanted <= defined.get(b.number, set())]
            if len(fitting) == 1 and module not in sys.stdlib_module_names and _is_shown_in_use(fitting[0], user):
                named[fitting[0].number] = fitting[0], f"{module}.py"
    return list(named.values())


def _is_shown_in_use(module: Block, user: Block) -> bool:
    """Otherwise the import may be of a library that does the same."""
    return not re.search(r"(?i)\b(?:library|package|built-?in|alternative\w*|instead|pip)\b", module.prose + user.prose)


def _started(answer: ChatAnswer) -> Iterator[str]:
    commands = [command for block in answer.blocks if block.language is SHELL for command in start_in(block.code)]
    words = (word.removeprefix("./") for command in commands for word in command.split()[1:3])
    yield from dict.fromkeys(word for word in words if re.fullmatch(r"[\w/-]+\.(py|[cm]?[jt]s)", word))


def _paired(blocks: Sequence[Block], paths: Sequence[str]) -> Iterator[tuple[Block, str]]:
    """In order, for each kind of file of which there are as many names as blocks."""
    blocks = [block for block in blocks if block.role in (Role.SCRIPT, Role.OTHER) and block.text.strip()]
    for extension in dict.fromkeys(extension_of(path)[1:] for path in paths):
        wanted = [path for path in paths if extension_of(path)[1:] == extension and not path.endswith("__init__.py")]
        fitting = [block for block in blocks if _is_of_kind(block, extension, wanted)]
        if len(wanted) == len(fitting):
            yield from zip(fitting, wanted, strict=True)
            blocks = [block for block in blocks if block not in fitting]


def _is_of_kind(block: Block, extension: str, paths: Sequence[str]) -> bool:
    if all(path.endswith("requirements.txt") for path in paths):
        lines = [line for line in block.text.split("\n") if line.strip()]
        return "==" in block.text and all(re.fullmatch(r"[\w.\[\]-]+([<>=~]=?[\w.*]+,?)*", line) for line in lines)
    return extension in block.extensions and not block.is_a_command and not (extension == "json" and block.language)


def _ending_in(path: str, paths: Sequence[str]) -> list[str]:
    return [path] if path in paths else [other for other in paths if other.endswith(f"/{path}")]


def _in_project(path: str, block: Block, files: ProjectFiles) -> str:
    """A bare name means a file further down only if the block is clearly a version of that file."""
    if _exists(path, files):
        return path
    alike = [other for other in _ending_in(path, files.paths())[:20] if _is_version_of(block, other, files)]
    return alike[0] if len(alike) == 1 else path


def _page_name(page: Block, files: ProjectFiles) -> str:
    pages = [path for path in files.paths() if extension_of(path) == ".html"][:50]
    if len(alike := [path for path in pages if _is_version_of(page, path, files)]) == 1:
        return alike[0]
    names = ("index.html", "page.html", *(f"page-{number}.html" for number in range(2, 100)))
    return next((name for name in names if not _exists(name, files)), names[-1])


def _is_version_of(block: Block, path: str, files: ProjectFiles) -> bool:
    try:
        old = files.read(files.resolve(path))
    except InputError:
        return False
    # Any two pages share their bare tags.
    own = re.sub(rb"(?im)^\s*(</?\w+>|<!doctype.*|<html.*|<meta.*|\W*)\s*$", b"", old or b"")
    return bool(own.strip()) and shared_lines(own, block.text) >= 0.5


def _exists(path: str, files: ProjectFiles) -> bool:
    try:
        return files.read(files.resolve(path)) is not None
    except InputError:
        return True
