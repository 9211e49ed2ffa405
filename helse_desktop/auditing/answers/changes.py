"""Turns an answer that names files, or holds a patch, into changes to a project and something to run on top."""

from __future__ import annotations

import contextlib
import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from helse_desktop.auditing.answers.blocks import Block, Role
from helse_desktop.auditing.answers.draft import Draft
from helse_desktop.auditing.answers.entry import (
    Entry,
    entry_for,
    entry_script,
    given_entry,
    names_brought_in,
    unnamed_script,
    web_app,
)
from helse_desktop.auditing.answers.names import Extent, Naming, in_comment
from helse_desktop.auditing.answers.pairs import pairs_in
from helse_desktop.auditing.answers.patches import read_patches
from helse_desktop.auditing.answers.paths import ProjectFiles, names_of, top_folder
from helse_desktop.auditing.answers.reading import ChatAnswer
from helse_desktop.auditing.answers.understanding import Item, Understanding, Use, own_modules
from helse_desktop.auditing.distributions import package_key
from helse_desktop.auditing.shell.network_commands import is_requirement
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, decode, printable
from helse_desktop.model.answers import Choices
from helse_desktop.model.languages import NPM_PREFIX, SHELL

_REQUIREMENTS = "requirements.txt"


def understand(answer: ChatAnswer, files: ProjectFiles, choices: Choices, earlier: str = "") -> Understanding:
    """`earlier` is the command of the answer that this one follows up."""
    for number in choices.paths:
        if not 1 <= number <= len(answer.blocks):
            raise InputError(f"There is no block {number}. {answer.overview()}")
    draft, names = Draft(files), names_of(answer, files)
    items: list[Item] = []
    pairs = {old.number: patch for old, patch in pairs_in(answer.blocks)}
    paired = {*pairs, *(patch.number for patch in pairs.values())}
    is_all_pairs = all(block.number in paired or block.is_a_command for block in answer.scripts)
    for block in answer.blocks:
        chosen = choices.paths.get(block.number)
        if items and items[-1].number == block.number:
            continue
        patch = pairs.get(block.number) if chosen != "" else None
        if patch and (both := _paired(draft, block, patch, names, choices, may_search=is_all_pairs)):
            items += both
            continue
        name = Naming(chosen, Extent.ALL) if chosen else names.get(block.number)
        if chosen == "":
            items.append(Item(block.number, Use.LEFT_OUT))
        elif block.role is Role.PATCH:
            items += _patched(draft, block, name, is_chosen=bool(chosen))
        elif name:
            items += draft.add_files(block, name, is_chosen=bool(chosen))
    items = [item if choices.paths.get(item.number) else _unless_cut_off(item, answer) for item in items]
    items = [_excused(item, items, answer) for item in items]
    rest = [block for block in answer.blocks if all(item.number != block.number for item in items)]
    sources = {path: _text_of(data) for path, data in draft.edits.items() if data is not None}
    entry = _entry(answer, rest, items, sources, files, choices, earlier)
    for block in rest:
        is_read = block.role in (Role.INSTALL, Role.TREE)
        use = Use.RUN if entry and block.number in entry.blocks else Use.READ if is_read else Use.LEFT_OUT
        items.append(Item(block.number, use))
    found = {path: files.read(path) for path in draft.edits}
    edits = {path: data for path, data in draft.edits.items() if data != found[path]}
    requirements = _requirements(sources[_REQUIREMENTS]) if _REQUIREMENTS in sources else None
    named = [*answer.python_packages, *(NPM_PREFIX + name for name in answer.npm_packages), *_declared(sources)]
    own = own_modules(sources)
    packages = {_key(name): name for name in named if package_key(name) not in own or name in (requirements or ())}
    return Understanding(
        answer,
        tuple(sorted(items, key=lambda item: item.number)),
        edits,
        draft.lines,
        entry,
        tuple(packages.values()),
        requirements,
        is_script=not choices and _is_one_script(answer, items),
        found={path: found[path] for path in edits},
    )


def _patched(draft: Draft, block: Block, name: Naming | None, *, is_chosen: bool) -> Iterator[Item]:
    try:
        patches = read_patches(block.text)
        if is_chosen and len(patches) > 1:
            raise InputError(f"It changes {count(len(patches), 'file')}, so it cannot be given one name.")
    except InputError as error:
        yield Item(block.number, Use.REFUSED, name.path if name else "", str(error))
        return
    for patch in patches:
        path = in_comment(patch.path, "")[0] or patch.path.strip("`*: ")
        if name and (is_chosen or not path):
            path = name.path
        if patch.hunks[:1] and in_comment(patch.hunks[0].lines[0].text, "")[0] and patch.hunks[0].lines[0].sign == " ":
            del patch.hunks[0].lines[0]  # It names the file, and need not be in it.
        yield draft.add_patch(block, replace(patch, path=path))


def _paired(
    draft: Draft, old: Block, patch: Block, names: Mapping[int, Naming], choices: Choices, *, may_search: bool
) -> list[Item]:
    """None, unless the two are a change to a file that is there. They may as well be about a script with no file."""
    if choices.paths.get(patch.number) == "":
        return [Item(old.number, Use.LEFT_OUT), Item(patch.number, Use.LEFT_OUT)]
    chosen = choices.paths.get(patch.number) or choices.paths.get(old.number)
    name = Naming(chosen, Extent.ALL) if chosen else names.get(old.number) or names.get(patch.number)
    if not (name or may_search):
        return []
    changed = list(_patched(draft, patch, name, is_chosen=bool(chosen)))
    if changed[0].use is Use.REFUSED and not (chosen or (name and draft.has(name.path))):
        return []
    return [Item(old.number, Use.READ), *changed]


def _unless_cut_off(item: Item, answer: ChatAnswer) -> Item:
    """An assistant that runs out of room stops in the middle of a block."""
    if not (answer.blocks[item.number - 1].is_cut_off and item.use in (Use.NEW, Use.REPLACED, Use.PATCHED)):
        return item
    problem = f"The answer ends in the middle of this block, so {printable(item.path)} may not be complete."
    if item.use is Use.REPLACED:
        return replace(item, use=Use.REFUSED, remark=f"{problem} Ask for the rest.")
    return replace(item, remark=problem)


def _excused(item: Item, items: Sequence[Item], answer: ChatAnswer) -> Item:
    """A block that only illustrates what the answer also gives in full does not hold up the rest."""
    if item.use is not Use.REFUSED:
        return item
    whole = [other for other in items if other.use in (Use.NEW, Use.REPLACED, Use.SAME) and other.path == item.path]
    if any(other.number > item.number and answer.blocks[other.number - 1].role is not Role.PATCH for other in whole):
        return replace(item, use=Use.LEFT_OUT, remark=f"A later block has all of {printable(item.path)}.")
    block = answer.blocks[item.number - 1]
    is_a_sketch = block.role is Role.PATCH and not item.path and not re.search(r"(?m)^(@@|<<<)", block.text)
    if is_a_sketch and any(other.language is not SHELL for other in answer.scripts):
        return replace(item, use=Use.LEFT_OUT)
    return item


def _is_one_script(answer: ChatAnswer, items: Sequence[Item]) -> bool:
    """A name alone makes no file of a script. A folder does, or a file of that name, or code that imports it."""
    placed = [item for item in items if item.path and item.use is not Use.LEFT_OUT]
    if any(item.use is Use.REFUSED for item in items):
        return False
    if not placed:
        return bool(answer.scripts) or not any(item.path for item in items)
    path, numbers = placed[0].path, {item.number for item in placed}
    if placed[0].use is not Use.NEW or "/" in path or any(item.path != path for item in placed):
        return False
    if any(answer.blocks[number - 1].role is not Role.SCRIPT for number in numbers):
        return False
    stem = posixpath.splitext(path)[0]
    return not any(stem in names_brought_in(block.code) for block in answer.scripts if block.number not in numbers)


def _entry(
    answer: ChatAnswer,
    rest: Sequence[Block],
    items: Sequence[Item],
    sources: Mapping[str, str],
    files: ProjectFiles,
    choices: Choices,
    earlier: str,
) -> Entry | None:
    def exists(path: str) -> bool:
        if path.endswith("/"):
            return any(other.startswith(path) for other in (*sources, *files.paths()))
        with contextlib.suppress(InputError):
            return (path := files.resolve(path)) in sources or files.read(path) is not None
        return False

    if choices.command is not None:
        return entry_for(choices.command.strip(), exists) if choices.command.strip() else None
    if given := given_entry(answer, rest, top_folder(answer), exists):
        return given
    new = [item.path for item in items if item.use is Use.NEW and item.path in sources]
    has_patch = any(block.role is Role.PATCH for block in answer.blocks)
    return (
        entry_script(sources, new)
        or (entry_for(earlier, exists) if earlier else None)
        or entry_script(sources, sources)
        or web_app(sources, new)
        or unnamed_script(rest, takes_shell=not has_patch and not any(map(_is_code, sources)))
    )


def _is_code(path: str) -> bool:
    return not path.endswith((".txt", ".csv", ".tsv", ".json", ".log", ".dat"))


def _text_of(data: bytes) -> str:
    with contextlib.suppress(InputError):
        return decode(data, "").text if data else ""
    return ""


def _requirements(text: str) -> tuple[str, ...]:
    lines = (re.sub(r"(^|\s)#.*|\s", "", line) for line in text.split("\n"))
    return tuple(filter(is_requirement, lines))


def _declared(sources: Mapping[str, str]) -> Iterator[str]:
    for path, text in sources.items():
        if posixpath.basename(path) == _REQUIREMENTS:
            yield from _requirements(text)
        elif posixpath.basename(path) == "package.json":
            with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
                manifest = json.loads(text)
                for name, version in (manifest.get("dependencies", {}) | manifest.get("devDependencies", {})).items():
                    pinned = f"{name}@{version}" if re.fullmatch(r"[~^]?\d[\w.-]*", version) else name
                    yield from [NPM_PREFIX + pinned] if is_requirement(name) else []


def _key(package: str) -> tuple[bool, str]:
    return package.startswith(NPM_PREFIX), package_key(package)
