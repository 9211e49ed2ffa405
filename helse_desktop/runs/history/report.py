"""A run as Markdown, to share or to hand back to the AI that wrote the code.

Everything in a run may have been chosen by the code. So text reaches the page only through `inline` or `block`,
which redact it first and then leave it no way to become markup.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import PurePath

from helse_desktop.access.credentials.redaction import Redactor, redact_patterns
from helse_desktop.auditing.source import with_line_ends
from helse_desktop.base.text import count, printable
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult
from helse_desktop.runs.history.facts import (
    REVIEW_WORDS,
    describe_activity,
    describe_change,
    describe_connections,
    describe_findings,
    describe_tool_calls,
    facts_of,
    plain_output,
)

# A chat has little room, and the end of the output is where the error is.
_BRIEF_CODE_LENGTH = 24_000
_BRIEF_OUTPUT_LENGTH = 6_000
_BRIEF_LINES = 30
_MARKUP = re.compile(r"[\\`*\[\]<>&~|#$]|(?<![^\W_])_|_(?![^\W_])")
# Some renderers stop counting a fence's length at 255.
_LONG_BACKTICKS = re.compile(r"`{201,}")


def write_report(result: RunResult, secrets: Mapping[str, str], *, for_ai: bool = False) -> str:
    """`secrets` maps known values to their names. `for_ai` makes it short enough to paste into a chat."""
    redactor = Redactor(lambda: secrets)
    page = _Page(lambda text: redact_patterns(redactor.text(text)), brief=for_ai)
    if for_ai:
        page.add("I ran this script with Helse. " + _request(result))
    else:
        # Helse's own title can be a line of the code, cut in the middle of a key, which could not be redacted.
        page.add(f"# Helse run {page.inline(result.id)}: {page.inline(result.given_title)}".removesuffix(": "))
    page.add(f"**{result.status.label}.** {page.inline(result.message)}".rstrip())

    facts = {"Script": result.name} | facts_of(result)
    del facts["Status"]
    if not for_ai:
        facts |= {"Project": PurePath(result.project or "").name, "Started": result.started_at}
    page.add("\n".join(f"- {label}: {page.inline(value)}" for label, value in facts.items() if value))

    page.block("Code", with_line_ends(result.code, result.language), _BRIEF_CODE_LENGTH, result.language or "text")
    page.block("Output", plain_output(result.stdout), _BRIEF_OUTPUT_LENGTH)
    page.block("Error output", plain_output(result.stderr), _BRIEF_OUTPUT_LENGTH)
    if result.truncated:
        page.add("The output was longer than Helse keeps, so its middle is missing.")
    page.lines("Findings", describe_findings(result))
    state = REVIEW_WORDS[result.review]
    page.lines(f"Changes ({state})" if state else "Changes", [describe_change(change) for change in result.changes])
    page.lines("Commits", [commit.line for commit in result.commits])
    page.lines("Connections", describe_connections(result))
    if not for_ai:  # A chat has little room, and what this machine has is for the person alone.
        for title, lines in describe_activity(result).items():
            page.lines(title, lines)
    page.lines("Tool calls", describe_tool_calls(result))
    page.lines("Figures and other outputs", [artifact.name for artifact in result.artifacts])
    page.lines("Not foreseen by the audit", list(result.unforeseen))
    page.lines("What might help", [remedy.label for remedy in result.remedies])
    return page.text()


def _request(result: RunResult) -> str:
    if result.status is Status.OK:
        return "Here is what happened."
    return "It did not succeed. Please find the cause below, and reply with the whole corrected script."


class _Page:
    def __init__(self, redact: Callable[[str], str], *, brief: bool) -> None:
        self._redact = redact
        self._brief = brief
        self._parts: list[str] = []

    def add(self, markdown: str) -> None:
        self._parts.append(markdown)

    def inline(self, untrusted_text: str) -> str:
        """For use after words of our own, on the same line."""
        return _MARKUP.sub(r"\\\g<0>", printable(self._redact(untrusted_text)))

    def block(self, heading: str, untrusted_text: str, brief_length: int, language: str = "text") -> None:
        if not untrusted_text.strip():
            return
        # Redacted before it is cut, since half of a key would no longer be recognised.
        text = self._redact(untrusted_text).rstrip("\n")
        text = printable(_shorten(text, brief_length) if self._brief else text, keep_newlines=True)
        text = _LONG_BACKTICKS.sub(lambda run: f"[{len(run[0]):,} backticks]", text)
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
        self.add(f"## {heading}\n\n{fence}{language}\n{text}\n{fence}")

    def lines(self, heading: str, untrusted_lines: list[str]) -> None:
        shown = untrusted_lines[:_BRIEF_LINES] if self._brief else untrusted_lines
        rest = [f"... and {len(untrusted_lines) - len(shown):,} more"] if len(shown) < len(untrusted_lines) else []
        self.block(heading, "\n".join([*(line.replace("\n", "\\n") for line in shown), *rest]), _BRIEF_OUTPUT_LENGTH)

    def text(self) -> str:
        return "\n\n".join(self._parts) + "\n"


def _shorten(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    head, tail = text[: length // 3], text[-(length * 2 // 3) :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    return f"{head}\n[... {count(len(text) - len(head) - len(tail), 'character')} left out ...]\n{tail}"
