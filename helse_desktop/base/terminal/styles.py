"""The colours and weights that a program asks a terminal for."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

Color = int | tuple[int, int, int]  # one of the 256 numbered colours, or red, green and blue


class Style(NamedTuple):
    foreground: Color | None = None
    background: Color | None = None
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False
    inverse: bool = False
    struck: bool = False  # only the terminal of the window draws this
    typed: bool = False  # what the person sent to stdin; no code turns this on


PLAIN = Style()
TYPED = Style(typed=True)

_SWITCHES: dict[int, dict[str, bool | None]] = {
    1: {"bold": True},
    2: {"dim": True},
    3: {"italic": True},
    4: {"underline": True},
    7: {"inverse": True},
    22: {"bold": False, "dim": False},
    23: {"italic": False},
    24: {"underline": False},
    27: {"inverse": False},
    39: {"foreground": None},
    49: {"background": None},
}


@lru_cache(maxsize=1024)
def restyled(style: Style, parameters: str) -> Style:
    """`style` after the code `ESC [ parameters m`."""
    fields = parameters.replace("::", ":").replace(":", ";").split(";")
    numbers = iter(int(field) if field.isdigit() else 0 for field in fields)
    for number in numbers:
        if number == 0:
            style = PLAIN
        elif number in _SWITCHES:
            style = style._replace(**_SWITCHES[number])  # type: ignore[arg-type]
        elif 30 <= number <= 38 or 90 <= number <= 97 or 40 <= number <= 48 or 100 <= number <= 107:
            chosen: Color = number % 10 + (8 if number >= 90 else 0)
            if number in (38, 48):
                if next(numbers, 0) == 2:
                    chosen = (next(numbers, 0) % 256, next(numbers, 0) % 256, next(numbers, 0) % 256)
                else:
                    chosen = next(numbers, 0) % 256
            is_text = number // 10 in (3, 9)
            style = style._replace(foreground=chosen) if is_text else style._replace(background=chosen)
    return style
