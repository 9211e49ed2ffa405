"""The languages that Helse runs."""

from __future__ import annotations

from enum import StrEnum


class Language(StrEnum):
    PYTHON = "python"
    JAVASCRIPT = "javascript"
    TYPESCRIPT = "typescript"
    BASH = "bash"

    @property
    def label(self) -> str:
        return _LABELS[self]

    @property
    def extensions(self) -> tuple[str, ...]:
        """The usual one comes first."""
        return _EXTENSIONS[self]


_LABELS = {
    Language.PYTHON: "Python",
    Language.JAVASCRIPT: "JavaScript",
    Language.TYPESCRIPT: "TypeScript",
    Language.BASH: "Bash",
}
_EXTENSIONS = {
    Language.PYTHON: (".py", ".pyw"),
    Language.JAVASCRIPT: (".js", ".mjs", ".cjs"),
    Language.TYPESCRIPT: (".ts", ".mts", ".cts"),
    Language.BASH: (".sh", ".bash"),
}
