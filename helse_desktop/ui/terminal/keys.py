"""Which keys are the terminal's, and the bytes that each one sends."""

from __future__ import annotations

import re
import string
import sys

from pyghostty import ffi, lib
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from helse_desktop.ui.terminal.emulator import Emulator
from helse_desktop.ui.terminal.native import constant, encoded, make

Key, _Modifier = Qt.Key, Qt.KeyboardModifier
_IS_MAC = sys.platform == "darwin"  # There Qt calls Command "Control", and Control "Meta".
_QT_CONTROL, _QT_COMMAND = (_Modifier.ControlModifier, _Modifier.MetaModifier)[:: -1 if _IS_MAC else 1]
SHIFT, CONTROL, ALT, COMMAND = 1, 2, 4, 8  # as the emulator numbers them
_MODIFIERS = {_Modifier.ShiftModifier: SHIFT, _QT_CONTROL: CONTROL, _Modifier.AltModifier: ALT, _QT_COMMAND: COMMAND}
_SIGNS = "BACKQUOTE BACKSLASH BRACKET_LEFT BRACKET_RIGHT COMMA EQUAL MINUS PERIOD QUOTE SEMICOLON SLASH SPACE"
_NAMES: dict[int, str] = {
    **{ord(letter): letter for letter in string.ascii_uppercase},
    **{ord(digit): f"DIGIT_{digit}" for digit in string.digits},
    **dict(zip(b"`\\[],=-.';/ ", _SIGNS.split(), strict=True)),
    **{Key.Key_F1 + number: f"F{number + 1}" for number in range(24)},
    **{Key[f"Key_{name}"]: f"ARROW_{name.upper()}" for name in ("Up", "Down", "Left", "Right")},
    **{Key[f"Key_{name}"]: name.upper() for name in ("Backspace", "Delete", "End", "Escape", "Home", "Insert", "Tab")},
    Key.Key_Backtab: "TAB",
    Key.Key_Return: "ENTER",
    Key.Key_Enter: "ENTER",
    Key.Key_PageUp: "PAGE_UP",
    Key.Key_PageDown: "PAGE_DOWN",
}
_OWN = {
    (CONTROL | SHIFT, Key.Key_C): "copy",
    (CONTROL | SHIFT, Key.Key_V): "paste",
    (CONTROL, Key.Key_Insert): "copy",
    (SHIFT, Key.Key_Insert): "paste",
    (COMMAND, Key.Key_C): "copy",
    (COMMAND, Key.Key_V): "paste",
    (COMMAND, Key.Key_A): "select_all",
    (SHIFT, Key.Key_PageUp): "page_up",
    (SHIFT, Key.Key_PageDown): "page_down",
}
_EXTENDED = re.compile(rb"\x1b\[(?:[\d;]+u|27;[\d;]+~)")
_WHEN_ENDED = {(CONTROL, Key.Key_C): "copy", (CONTROL, Key.Key_A): "select_all"}
_WINDOWS_WITH_CONTROL = (Key.Key_Return, Key.Key_Enter, Key.Key_PageUp, Key.Key_PageDown, *b".,`=0")


def modifiers_of(held: Qt.KeyboardModifier) -> int:
    return sum(bit for modifier, bit in _MODIFIERS.items() if held & modifier)


def own_action(event: QKeyEvent, *, is_live: bool) -> str:
    """The name of the view's method that a key stands for."""
    chord = modifiers_of(event.modifiers()), Key(event.key())
    return _OWN.get(chord, "" if is_live else _WHEN_ENDED.get(chord, ""))


def is_the_windows(event: QKeyEvent) -> bool:
    """A program gets every other key, so these are the way out of a terminal."""
    held, key = modifiers_of(event.modifiers()), event.key()
    if held & CONTROL and (key in _WINDOWS_WITH_CONTROL or (held & SHIFT and Key.Key_A <= key <= Key.Key_Z)):
        return True
    return bool(held & COMMAND) or key == Key.Key_F6


class Keyboard:
    def __init__(self) -> None:
        self._encoder = make("GhosttyKeyEncoder", "key_encoder")
        self._event = make("GhosttyKeyEvent", "key_event")

    def encode(self, emulator: Emulator, key: int, held: int = 0, text: str = "") -> bytes:
        """As the program has asked for keys to be sent."""
        data = self._encode(emulator, key, held, text)
        if emulator.wants_every_key or not _EXTENDED.fullmatch(data):
            return data
        # Ghostty tells Ctrl+[ from Escape, and Shift+Enter from Enter, unasked. An xterm does not.
        plain = bytes([key & 31]) if held & CONTROL and ord("@") <= key <= ord("_") else b""
        return b"\x1b" * bool(held & ALT) + (plain or self._encode(emulator, key, 0, text))

    def _encode(self, emulator: Emulator, key: int, held: int, text: str) -> bytes:
        is_text = bool(text) and text.isprintable()
        character = chr(key).lower()[0] if 0 < key < Key.Key_Escape else ""
        if not is_text and held & (CONTROL | ALT):
            # On a keyboard of another alphabet, only the control character tells which Latin letter is meant.
            character = chr(ord(text) + 96) if "\x01" <= text <= "\x1a" and not character.isascii() else character
            text = character.upper() if held & SHIFT else character
        elif not is_text and not character:
            text = ""
        data = ffi.new("char[]", raw := text.encode(errors="replace"))
        event, spent = self._event, held & (SHIFT | ALT if _IS_MAC else SHIFT) if is_text else 0
        lib.ghostty_key_event_set_action(event, constant("KEY_ACTION_PRESS"))
        lib.ghostty_key_event_set_key(event, constant(f"KEY_{_NAMES.get(key, 'UNIDENTIFIED')}"))
        lib.ghostty_key_event_set_mods(event, held)
        lib.ghostty_key_event_set_consumed_mods(event, spent)
        lib.ghostty_key_event_set_utf8(event, data, len(raw))
        lib.ghostty_key_event_set_unshifted_codepoint(event, ord(character) if character else 0)
        lib.ghostty_key_encoder_setopt_from_terminal(self._encoder, emulator.handle)
        return encoded(lambda *out: lib.ghostty_key_encoder_encode(self._encoder, event, *out), 256 + 8 * len(raw))
