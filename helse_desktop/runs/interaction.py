"""What a script wants from the person, judged by its text. A person can overrule the guess."""

from __future__ import annotations

import re
from enum import IntEnum

from helse_desktop.runs.plan import Request


class Interaction(IntEnum):
    NONE = 0
    LINES = 1  # it reads its input
    TERMINAL = 2
    FULL_SCREEN = 3


_IMPORT = r"""(?:^[ \t]*(?:from|import(?:[ \t]+[\w.]+,)*)[ \t]+|(?:\bfrom|\bimport|\brequire\()[ \t]*['"]@?)"""
_COMMAND = r"(?:^|[;|&(])[ \t]*"
_SIGNS = {
    Interaction.FULL_SCREEN: rf"{_IMPORT}(?:curses|textual|urwid|blessed|npyscreen|asciimatics|ink)\b"
    rf"|{_COMMAND}(?:dialog|whiptail)[ \t]+-",
    Interaction.TERMINAL: rf"{_IMPORT}(?:rich|termios|tty|prompt_toolkit|questionary|inquirer|InquirerPy|enquirer"
    r"|colorama|termcolor|chalk|ora|clack|pwinput|readchar)\b"
    r"|\bgetpass[ \t]*\(|\bhide_input=True|\.setRawMode\(|/dev/tty\b|\bread(?:[ \t]+-\w+)*[ \t]+-\w*[sn]"
    rf"|{_COMMAND}stty[ \t]",
    Interaction.LINES: r"(?<![\w.])input\(|\b(?:sys|process)\.stdin\b|\b(?:click|typer)\.(?:prompt|confirm)\("
    rf"|{_COMMAND}read[ \t]+[-\w]",
}
_LOOKED_AT = 100_000  # characters
_NO_TERMINAL = re.compile(
    r"(?i)curses\.error|termios\.error|GetPassWarning|inappropriate ioctl|not a (?:tty|terminal)|/dev/tty\b"
    r"|setRawMode is not|raw mode is not supported"
)


def interaction_of(request: Request) -> Interaction:
    if request.keeps_variables:  # Its interpreter outlives the run, and so would lose its terminal.
        return Interaction.NONE
    if request.is_command:
        # When a terminal closes, what was started on it ends, and a workspace keeps what is left in the background.
        return Interaction.NONE if request.workspace else Interaction.TERMINAL
    code = request.code[:_LOOKED_AT]
    return next((kind for kind, signs in _SIGNS.items() if re.search(signs, code, re.MULTILINE)), Interaction.NONE)


def missed_a_terminal(untrusted_errors: str) -> bool:
    return bool(_NO_TERMINAL.search(untrusted_errors[-_LOOKED_AT:]))
