"""Turns the text of a request into the script that is audited and run."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from helse_desktop.auditing.detection import detect_language
from helse_desktop.auditing.notebooks import cells_text, is_notebook
from helse_desktop.auditing.source import reads_the_same, with_declared_encoding, with_line_ends
from helse_desktop.auditing.spaces import NO_BREAK, with_plain_spaces
from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.base.text import normalise_newlines
from helse_desktop.model.languages import SHELL, Language
from helse_desktop.runs.cells import as_cells_if_need_be
from helse_desktop.runs.commands import COMMAND_NAME
from helse_desktop.runs.plan import Request, Script

_ANSWER_EXTENSIONS = (".md", ".markdown", ".diff", ".patch")
_ANSWER_SIGNS = re.compile(r"```|~~~|\+\+\+ |diff --git |<<<<<<< |\*\*\* Begin|<(?i:html|!doctype)")


def read_script(request: Request, language: Language | None, max_length: int) -> tuple[Script, list[str]]:
    """The code as it will run, and anything that the person should know about how it was read."""
    name, path, notices = _name_of(request), request.path, []
    given = request
    if is_notebook(name) and not request.is_command:
        request, language = replace(request, code=cells_text(request.code, name), encoding="utf-8"), None
    if len(request.code) > max_length:
        raise RefusedError(
            f"The code is {len(request.code):,} characters long, and the limit is {max_length:,}.",
            "Raise it with --max-code-length.",
        )
    text = request.code.encode(errors="replace").decode().removeprefix("\ufeff")
    code, encoding = normalise_newlines(text), request.encoding
    if "\0" in code:
        raise InputError(f"{name or 'The code'} is binary data, not text.")
    if not code.strip():
        raise InputError(f"{name} is empty." if name else "There is no code to run.", "Give it something to run.")
    if request.is_command:
        name, language = COMMAND_NAME, SHELL
    if is_answer(request):
        from helse_desktop.auditing.answers.reading import read_answer

        answer = read_answer(code, request.project)
        code, found, packages = answer.script(request.blocks)
        text, encoding = code, "utf-8"
        language, name, path = language or found, "", None
        if len(answer.blocks) > 1 and not request.blocks:
            chosen = ", ".join(map(str, answer.suggested))
            notices.append(f"Of the answer's {len(answer.blocks)} blocks, this runs {chosen}. Choose with --block N.")
        if packages:
            notices.append(f"The answer suggests packages. To install them, add: --with {' --with '.join(packages)}")
    sure = True
    if language is None:
        detection = detect_language(code.replace(NO_BREAK, " "), name or None)
        if detection.language is None:
            raise InputError(detection.message)
        language, sure = detection.language, detection.sure
        notices += [] if sure else [detection.message]
    text, encoding = with_declared_encoding(text, encoding, language)
    code = with_line_ends(text, language)
    if (plain := with_plain_spaces(code, language)) != code:
        code = plain
        notices.append("The code has no-break spaces, as web pages give them. Outside strings, they count as spaces.")
    if encoding.startswith("utf"):
        encoding = "utf-8"
    if not reads_the_same(code, encoding, language):
        notices.append(f"{language.label} would not read the file's bytes as this text, so it runs as UTF-8.")
        encoding = "utf-8"
    name = name or f"script{language.extensions[0]}"
    script = Script(code, language, name, path, sure, encoding, request.is_command)
    script, about_cells = as_cells_if_need_be(given, script)
    return script, notices + about_cells


def check_runs_as_shown(request: Request, script: Script, about_answer: str) -> None:
    """An editor shows the request's text, and nothing else may run from there."""
    shown = request.code.removeprefix("\ufeff")
    if script.code.replace(NO_BREAK, " ") == shown.replace(NO_BREAK, " "):
        return
    if "\r" in shown and normalise_newlines(shown).split() == script.code.split():
        raise InputError(
            f"The code holds a carriage return, shown as a box, that would end a line in {script.language.label}.",
            "Delete it, or choose the right language.",
        )
    raise InputError("This is a chat answer, not a script.", about_answer)


def is_answer(request: Request) -> bool:
    """Whether its code is a chat answer."""
    if request.is_command or (name := _name_of(request)):
        return not request.is_command and name.lower().endswith(_ANSWER_EXTENSIONS)
    if not _ANSWER_SIGNS.search(request.code):
        return False
    from helse_desktop.auditing.answers.reading import is_chat_answer

    return is_chat_answer(request.code)


def _name_of(request: Request) -> str:
    return Path(request.name).name or (request.path.name if request.path else "")
