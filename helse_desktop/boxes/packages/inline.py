"""The packages that a Python script declares in a `# /// script` comment (PEP 723)."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.boxes.packages.requirements import python_requirement

_OPENING = re.compile(r"^# /// script[ \t]*$", re.MULTILINE)
_MAX_BLOCK_LENGTH = 100_000
_FIX = 'The block should hold a line like: # dependencies = ["pandas", "rich>=13"]'


@dataclass(frozen=True)
class InlineMetadata:
    dependencies: tuple[str, ...] = ()
    requires_python: str = ""

    def rules_out(self, version: str) -> bool:
        """Whether no release of that Python, given as "3.12", will do. A range that makes no sense rules out none."""
        from packaging.specifiers import SpecifierSet

        try:
            allowed = SpecifierSet(self.requires_python[:200])
            return "." in version and not any(allowed.contains(f"{version}.{patch}") for patch in range(40))
        except ValueError:
            return False


def read_inline_metadata(untrusted_code: str) -> InlineMetadata:
    openings = itertools.islice(_OPENING.finditer(untrusted_code), 10)
    blocks = [block for opening in openings if (block := _block_at(untrusted_code, opening.start()))]
    if not blocks:
        return InlineMetadata()
    if len(blocks) > 1:
        raise InputError(f"The script has a second `# /// script` block, on line {blocks[1][0]}.", "Keep only one.")
    import tomllib

    line, text = blocks[0]
    where = f"The `# /// script` block on line {line}"
    try:
        # Blank lines in front make the parser count lines as the script does.
        table = tomllib.loads("\n" * line + text)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise InputError(f"{where} is not valid TOML: {printable(str(error)[:200])}.", _FIX) from None
    dependencies, python = table.get("dependencies", []), table.get("requires-python", "")
    if not isinstance(dependencies, list) or not all(isinstance(each, str) for each in dependencies):
        raise InputError(f"{where} has `dependencies` that are not a list of strings.", _FIX)
    for dependency in dependencies:
        try:
            python_requirement(dependency)
        except InputError as error:
            raise InputError(f"{where}: {error.problem}", error.fix) from None
    return InlineMetadata(tuple(each.strip() for each in dependencies), python if isinstance(python, str) else "")


def _block_at(code: str, start: int) -> tuple[int, str] | None:
    """Its line number and its TOML. As the standard says, a block that is never closed is only a comment."""
    content: list[str] = []
    closed_at = None
    for line in code[start : start + _MAX_BLOCK_LENGTH].split("\n")[1:]:
        line = line.rstrip()
        if line != "#" and not line.startswith(("# ", "#\t")):
            break
        if line.startswith("# /// ") and closed_at is not None:
            break
        if line == "# ///":
            closed_at = len(content)
        content.append(line[2:])
    return None if closed_at is None else (code.count("\n", 0, start) + 1, "\n".join(content[:closed_at]))
