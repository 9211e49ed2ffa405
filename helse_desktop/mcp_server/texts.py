"""Reading a part of a text file, searching one, and changing a passage of one without disturbing the rest."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, decode, format_size, normalise_newlines, printable
from helse_desktop.mcp_server.replies import MAX_CHARACTERS
from helse_desktop.service.exports.agents import MAX_WRITTEN_BYTES

_EXCERPT_LENGTH = 300

Finder = Callable[[str], int | None]  # where in a text the first match begins


def lines_from(text: str, offset: int, limit: int | None) -> str:
    """Whole lines, as far as a reply holds them. What is left out is said at the end."""
    total = text.count("\n") + (not text.endswith("\n") and bool(text))
    if offset and offset >= total:
        raise InputError(f"The file has {count(total, 'line')}, so there is nothing after {offset:,}.")
    start = 0
    for _ in range(offset):
        start = text.index("\n", start) + 1
    *lines, rest = text[start : start + MAX_CHARACTERS].split("\n")
    is_last_whole = bool(rest) and start + MAX_CHARACTERS >= len(text)
    shown = [*(f"{line}\n" for line in lines), *([rest] if is_last_whole else [])][:limit]
    if not shown and rest:
        cut = f"line {offset + 1} is cut after {MAX_CHARACTERS:,} characters. Use run_command for the rest of it"
        return f"{rest}\n[helse: {cut}{f', and offset={offset + 1} for the next' if offset + 1 < total else ''}.]"
    end = offset + len(shown)
    more = f"[helse: cut after line {end} of {total}. Go on with offset={end}.]" if end < total else ""
    return "".join(shown) + more


def replaced(data: bytes, path: str, old: str, new: str, *, everywhere: bool) -> tuple[bytes, int]:
    """The new bytes, and the number of places. The file keeps its encoding, its mark and its line ends."""
    form = decode(data, printable(path))
    old, new = normalise_newlines(old), normalise_newlines(new)
    if old == new:
        raise InputError("`old` and `new` are the same, so there is nothing to change.")
    if (places := form.text.count(old)) == 0:
        spacing = " It has the same words with other spacing." if _squeezed(old) in _squeezed(form.text) else ""
        raise InputError(
            f"{printable(path)} does not hold `old`.{spacing}", "Read it again, and copy the text exactly."
        )
    if places > 1 and not everywhere:
        fix = "Add lines from around the place that you mean, or set replace_all."
        raise InputError(f"{printable(path)} holds `old` {places:,} times.", fix)
    if (least_bytes := len(form.text) + places * (len(new) - len(old))) > MAX_WRITTEN_BYTES:
        problem = f"That edit would grow {printable(path)} to {format_size(least_bytes)}"
        raise InputError(
            f"{problem}, and a file tool writes at most {format_size(MAX_WRITTEN_BYTES)}.", "Have a program do it."
        )
    text, replacement = data[len(form.mark) :].decode(form.encoding), new.replace("\n", form.newline)
    if text == form.text.replace("\n", form.newline):
        text = text.replace(old.replace("\n", form.newline), replacement)
    else:  # Its line ends are mixed. A pattern copes with that, but is slow to compile when it is long.
        pattern = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, old.split("\n")))
        text = re.sub(pattern, lambda _: replacement, text)
    try:
        return form.mark + text.encode(form.encoding), places
    except UnicodeEncodeError as error:
        problem = f"{printable(path)} is saved as {form.encoding}, which has no {error.object[error.start]!a}."
        raise InputError(problem, "Use write_file, which saves UTF-8.") from error


def finder_for(untrusted_pattern: str) -> Finder:
    """RE2 takes linear time, so no pattern can hold up the server."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        pattern = re2.compile(f"(?m){untrusted_pattern}", options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InputError(
            f"The pattern is not a usable regular expression ({printable(reason.replace('(?m)', '')[:200])}).",
            "Put a backslash before ( [ { * + ? to mean it literally. There is no lookaround or backreference.",
        ) from error
    return lambda text: found.start() if (found := pattern.search(text)) else None


def matching_lines(text: str, find: Finder) -> Iterator[tuple[int, str]]:
    """Each with its number, and shortened around its first match."""
    if not text or find(text) is None:
        return
    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
        if (at := find(line)) is not None:
            start = max(0, at - _EXCERPT_LENGTH // 3) if len(line) > _EXCERPT_LENGTH else 0
            end = start + _EXCERPT_LENGTH
            yield number, f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"


def _squeezed(text: str) -> str:
    return "".join(text.split()) or "\0"
