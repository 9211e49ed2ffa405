"""Cuts an answer into its blocks of code, each with the prose that leads up to it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from helse_desktop.auditing.answers.patches import REPLACE, SEARCH, starts_diff

PAGE = re.compile(r"\s*(?:<!--[^\n]*-->\s*)?<(?:!doctype html|html\b)", re.IGNORECASE)

_FENCE = re.compile(r"([ \t>]*(?:[-*] |\d+\. )?)(`{3,}|~{3,})([^`]*)$")
_THINKING = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>", re.IGNORECASE)
_DIFF_LINE = re.compile(r"[-+ @\\]|$|(diff|index|new|old|deleted|rename|copy|similarity|Binary|\*\*\*) ")
_MASK = "\ufdd0"  # No text has this character. In front of a fence, it hides that from the Markdown parser.


@dataclass(frozen=True)
class Fenced:
    line: int  # of its first line of code, from 1
    info: str
    content: str
    prose: tuple[str, ...] = ()  # the paragraphs since the block before; a heading starts with `# `
    is_thinking: bool = False
    following: str = ""  # the paragraph after it
    is_cut_off: bool = False  # the answer ends before its closing fence


@dataclass
class _Survey:
    """What CommonMark would get wrong."""

    lines: list[str]
    unfenced: list[Fenced] = field(default_factory=list)
    thinking: set[int] = field(default_factory=set)  # indexes of lines
    unclosed: int | None = None  # the index of a fence that nothing closes


def cut(text: str) -> tuple[list[Fenced], list[str]]:
    """The blocks, and all the paragraphs of prose, those of the model's reasoning aside."""
    if PAGE.match(text) and text.rstrip().endswith(">"):
        return [Fenced(1, "html", text.rstrip() + "\n")], []
    from markdown_it import MarkdownIt

    survey = _survey(text.replace(_MASK, "\ufffd").split("\n"))
    found: list[tuple[int, Fenced | str]] = [(block.line - 1, block) for block in survey.unfenced]
    # Without HTML blocks, a fence straight after `<details>` is still found.
    parser = MarkdownIt("commonmark", {"html": False}).disable(["inline", "code", "reference"])
    tokens = parser.parse("\n".join(survey.lines))
    for at, token in enumerate(tokens):
        if token.map and token.type == "fence":
            found.append((token.map[0], Fenced(token.map[0] + 2, token.info, token.content.replace(_MASK, ""))))
        elif token.map and token.type == "inline" and token.map[0] not in survey.thinking:
            found.append((token.map[0], "# " * (tokens[at - 1].type == "heading_open") + token.content))
    blocks, paragraphs, since = list[Fenced](), list[str](), 0
    for line, item in sorted(found, key=lambda entry: entry[0]):
        if isinstance(item, str):
            if blocks and since == len(paragraphs):
                blocks[-1] = replace(blocks[-1], following=item[:600])
            paragraphs.append(item)
        else:
            prose, since = tuple(paragraphs[since:]), len(paragraphs)
            blocks.append(Fenced(item.line, item.info, item.content, prose, line in survey.thinking))
    if blocks and survey.unclosed == blocks[-1].line - 2 and not blocks[-1].following:
        blocks[-1] = replace(blocks[-1], is_cut_off=True)
    return blocks, paragraphs


def _survey(lines: list[str]) -> _Survey:
    survey = _Survey(lines)
    at, thinks_since, may_be_thinking = 0, None, True
    while at < len(lines):
        line, end = lines[at], at + 1
        if fence := _FENCE.match(line):
            end, ends_thinking = _past_fence(lines, at, fence, is_thinking=thinks_since is not None)
            survey.unclosed = at if end > len(lines) else None
            if ends_thinking:
                survey.thinking.update(range(thinks_since or 0, end))
                thinks_since, may_be_thinking = None, False
        elif SEARCH.match(line) or starts_diff(lines, at):
            end = _past_search(lines, at) or end if SEARCH.match(line) else _past_diff(lines, at)
            survey.unfenced.append(Fenced(at + 1, "diff", "\n".join(lines[at:end]) + "\n"))
            lines[at:end] = [""] * (end - at)
        else:
            for tag in _THINKING.finditer(re.sub(r"`[^`]*`", "", line)):
                if not tag[1] and not tag.string[: tag.start()].strip():
                    thinks_since, lines[at] = at if thinks_since is None else thinks_since, ""
                # Some services leave the opening tag out.
                elif tag[1] and (thinks_since is not None or (may_be_thinking and line.strip() == tag[0])):
                    survey.thinking.update(range(thinks_since or 0, at))
                    thinks_since, may_be_thinking, lines[at] = None, False, tag.string[tag.end() :]
                    end = at if _FENCE.match(lines[at]) else end
        at = end
    survey.thinking.update(range(len(lines) if thinks_since is None else thinks_since, len(lines)))
    return survey


def _past_fence(lines: list[str], start: int, opening: re.Match[str], *, is_thinking: bool) -> tuple[int, bool]:
    """Where the block ends, and whether the reasoning ends with it. Masks the fences that are part of its content."""
    margin, marks, info = len(opening[1]), opening[2], opening[3].strip().lower()
    is_prose = re.match(r"(markdown|md|mdx)\b|.*\.md\b", info or "".join(lines[max(0, start - 2) : start]))
    is_diff = info.startswith(("diff", "patch"))
    at, depth, search_end = start + 1, 0, 0
    while at < len(lines):
        line = lines[at]
        if is_thinking and (tag := _THINKING.search(line)) and tag[1] and line.strip() in (tag[0], marks + tag[0]):
            lines[at] = " " * margin + marks
            return at + 1, True
        if at >= search_end and SEARCH.match(line):
            search_end = _past_search(lines, at)
        elif (fence := _FENCE.match(line)) and fence[2].startswith(marks):
            has_info, is_bare = bool(fence[3].strip()), not fence[1].strip(" \t>")
            is_inner = at < search_end or depth or (is_diff and len(fence[1]) == margin + 1)
            if is_bare and not has_info and not is_inner and len(fence[1]) < margin + 4:
                return at + 1, False
            if is_prose and at >= search_end and not is_diff:
                depth += 1 if has_info else -bool(depth)
            lines[at] = fence[1] + _MASK + line[len(fence[1]) :]
        at += 1
    return at + 1, False  # past the end


def _past_search(lines: Sequence[str], start: int) -> int:
    """0 for one that is cut off."""
    for at in range(start + 1, len(lines)):
        if REPLACE.match(lines[at]):
            return at + 1
        if SEARCH.match(lines[at]):
            break
    return 0


def _past_diff(lines: Sequence[str], start: int) -> int:
    for at in range(start + 1, len(lines)):
        is_a_list = not lines[at - 1] and lines[at].startswith("- ") and lines[at][2:3].isupper()
        if not _DIFF_LINE.match(lines[at]) or is_a_list:
            return at
    return len(lines)
