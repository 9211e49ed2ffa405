"""The named colours, each with its light and its dark value."""

from __future__ import annotations

from enum import Enum, StrEnum, auto, unique

from helse_desktop.model.events import Status
from helse_desktop.model.findings import Severity


@unique
class Role(Enum):
    # Surfaces
    WINDOW = "#f4f5f7", "#14161b"  # bars and side panels
    SURFACE = "#ffffff", "#1a1d23"  # editors, lists and inputs
    RAISED = "#ffffff", "#242830"  # menus, cards and buttons
    HOVER = "#e9ebef", "#2a2f39"
    SELECTED = "#e2e8fb", "#2b3550"  # a selected row
    SELECTION = "#c9d6fb", "#34436e"  # selected text
    BORDER = "#e1e4e9", "#2a2e37"
    BORDER_STRONG = "#c8cdd6", "#3c424e"

    # Text
    TEXT = "#1c2129", "#e3e6ec"
    MUTED = "#59626f", "#9aa3b2"
    FAINT = "#858d9a", "#6c7583"  # line numbers, placeholders and disabled text

    # Meaning. Each has a soft form to stand on.
    ACCENT = "#3b5bdb", "#8aa4ff"
    ACCENT_SOFT = "#e9eefd", "#222b47"
    ACCENT_FILL = "#3b5bdb", "#4666e5"
    ACCENT_FILL_HOVER = "#2f4cc4", "#5675f0"
    ON_ACCENT = "#ffffff", "#ffffff"
    SUCCESS = "#16753c", "#5fd08a"
    SUCCESS_SOFT = "#e4f5ea", "#1a2f25"
    INFO = "#1565b0", "#6db8f7"
    INFO_SOFT = "#e6f1fb", "#1a2a3b"
    WARNING = "#8f5a00", "#eab54e"
    WARNING_SOFT = "#fdf3dc", "#332a18"
    DANGER = "#c22a33", "#ff8585"
    DANGER_SOFT = "#fdebec", "#3a2025"
    DANGER_FILL = "#cf323b", "#cc3d46"

    # Code
    CURRENT_LINE = "#f5f7fa", "#21252d"
    MATCH = "#fdeaa5", "#574a1e"
    SYNTAX_KEYWORD = "#8a35c4", "#c9a0f7"
    SYNTAX_STRING = "#1d7a3e", "#9ad68f"
    SYNTAX_NUMBER = "#b0500a", "#f2ac73"
    SYNTAX_COMMENT = "#6b7482", "#808a9a"
    SYNTAX_FUNCTION = "#2453c9", "#85b3ff"
    SYNTAX_TYPE = "#926200", "#ecca7e"
    SYNTAX_BUILTIN = "#0a7285", "#67cfdc"
    SYNTAX_OPERATOR = "#59626f", "#a6b0c0"

    # Diffs: a whole line, and the words within it that changed
    DIFF_ADDED = "#e7f7ec", "#1b2e25"
    DIFF_ADDED_STRONG = "#b5e9c4", "#24573a"
    DIFF_REMOVED = "#fdeeef", "#342127"
    DIFF_REMOVED_STRONG = "#f9c5c9", "#692c35"
    DIFF_HUNK = "#eef2fc", "#20263a"

    @property
    def key(self) -> str:
        """Its name in the style sheet."""
        return self.name.lower()


# A terminal's sixteen colours, adjusted so that each can be read on SURFACE.
ANSI_COLORS: tuple[tuple[str, str], ...] = (
    ("#1c2129", "#6c7583"),
    ("#c22a33", "#ff8585"),
    ("#16753c", "#5fd08a"),
    ("#8f5a00", "#eab54e"),
    ("#2453c9", "#85b3ff"),
    ("#8a35c4", "#c9a0f7"),
    ("#0a7285", "#67cfdc"),
    ("#6b7482", "#cfd4dd"),
    ("#59626f", "#8891a0"),
    ("#d93a43", "#ffa3a3"),
    ("#1d8a49", "#8ae3ab"),
    ("#a36a00", "#f5d07f"),
    ("#3b6be6", "#a8c8ff"),
    ("#a04bdb", "#ddc0ff"),
    ("#0d879d", "#95e3ec"),
    ("#858d9a", "#ffffff"),
)


class Tone(StrEnum):
    """What a badge or a banner means. It comes with an icon, so colour never carries the meaning alone."""

    NEUTRAL = auto()
    ACCENT = auto()
    SUCCESS = auto()
    INFO = auto()
    WARNING = auto()
    DANGER = auto()

    @property
    def role(self) -> Role:
        return Role.MUTED if self is Tone.NEUTRAL else Role[self.name]

    @property
    def soft_role(self) -> Role:
        return Role.HOVER if self is Tone.NEUTRAL else Role[f"{self.name}_SOFT"]

    @property
    def icon_name(self) -> str:
        return "info" if self in (Tone.NEUTRAL, Tone.ACCENT) else self.value


def severity_tone(severity: Severity) -> Tone:
    return Tone(severity.value)


def status_tone(status: Status) -> Tone:
    match status:
        case Status.OK:
            return Tone.SUCCESS
        case Status.RUNNING:
            return Tone.ACCENT
        case Status.FAILED | Status.ERROR:
            return Tone.DANGER
        case Status.STOPPED | Status.INTERRUPTED:
            return Tone.NEUTRAL
        case _:
            return Tone.WARNING
