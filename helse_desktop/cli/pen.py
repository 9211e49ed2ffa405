"""Passes a program's colours on to a terminal, but for those that would leave its text unreadable."""

from __future__ import annotations

import re
from functools import lru_cache

from helse_desktop.base.terminal.styles import PLAIN, Color, Style, restyled

_BYTE = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
# What every terminal reads alike. It leaves out 8, which conceals, and 10 to 20, which change the alphabet.
_ATTRIBUTE = re.compile(
    rf"""(?: (?P<kept> [345]8;5;{_BYTE} | [345]8;2(?:;{_BYTE}){{3}} | [345]8:5:{_BYTE} | [345]8:2:?(?::{_BYTE}){{3}}
                     | 4:[0-5] | 0?[0-79]? | 2[1-57-9] | [34][0-79] | 5[359] | (?:9|10)[0-7] )
           | 0*[345]8;.*  # After a colour that is malformed, terminals disagree on what the numbers mean.
           | [^;]* ) ;""",
    re.VERBOSE,
)
_LIKE = 64  # Colours whose red, green and blue all differ by less than this are too alike to read.


class Pen:
    """One for each terminal, since all the streams that reach it change the same colours."""

    def __init__(self) -> None:
        self._style = PLAIN
        self.is_used = False

    def change(self, parameters: str) -> str:
        """What to send in place of `ESC [ parameters m`."""
        self._style, codes = _change(self._style, parameters)
        self.is_used = True
        return codes

    def reset(self) -> str:
        self._style, self.is_used = PLAIN, False
        return "\x1b[0m"


@lru_cache(maxsize=1024)
def _change(before: Style, parameters: str) -> tuple[Style, str]:
    kept = [each["kept"] for each in _ATTRIBUTE.finditer(f"{parameters};") if each["kept"] is not None]
    style = before
    for attribute in kept:
        style = style if attribute.startswith(("58", "4:")) else restyled(style, attribute)
    codes = f"\x1b[{';'.join(kept)}m" if kept else ""
    if correction := _readable_foreground(style) or (_readable_foreground(before) and _code_of(style.foreground)):
        codes += f"\x1b[{correction}m"
    return style, codes


def _readable_foreground(style: Style) -> str:
    """The code of a colour to write in instead, if one is needed. The terminal's own may be dark or light."""
    if style.background is None:
        return "39" if style.foreground is not None and _could_be_default(style.foreground) else ""
    behind = _rgb(style.background)
    if style.foreground is None:
        is_hidden = _could_be_default(style.background)
    else:
        is_hidden = all(abs(one - other) < _LIKE for one, other in zip(_rgb(style.foreground), behind, strict=True))
    if not is_hidden:
        return ""
    return _code_of(16 if 0.299 * behind[0] + 0.587 * behind[1] + 0.114 * behind[2] > 128 else 231)


def _could_be_default(color: Color) -> bool:
    return max(_rgb(color)) < 80 or min(_rgb(color)) > 180


def _code_of(foreground: Color | None) -> str:
    if foreground is None:
        return "39"
    return f"38;5;{foreground}" if isinstance(foreground, int) else "38;2;{};{};{}".format(*foreground)


def _rgb(color: Color) -> tuple[int, ...]:
    """As xterm has them, roughly."""
    if not isinstance(color, int):
        return color
    if color == 8:
        return 127, 127, 127
    if color < 16:
        return tuple((255 if color > 8 else 205) * (color >> bit & 1) for bit in range(3))
    if color < 232:
        return tuple((0, 95, 135, 175, 215, 255)[(color - 16) // step % 6] for step in (36, 6, 1))
    return (8 + 10 * (color - 232),) * 3
