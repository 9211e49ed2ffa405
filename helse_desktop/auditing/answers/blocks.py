"""Tells what one block of an answer is, and which file the answer says it is."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass, replace
from enum import StrEnum

from helse_desktop.auditing import language_markers as signs
from helse_desktop.auditing.answers import names
from helse_desktop.auditing.answers.commands import only_installs_or_starts, start_in, strip_prompts
from helse_desktop.auditing.answers.fences import PAGE, Fenced
from helse_desktop.auditing.answers.layout import read_tree
from helse_desktop.auditing.answers.names import Extent, Naming
from helse_desktop.auditing.answers.patches import is_patch
from helse_desktop.auditing.detection import Detection, detect_language
from helse_desktop.auditing.python.parsing import is_valid
from helse_desktop.base.text import printable
from helse_desktop.model.languages import SHELL, Language

_INTRODUCES_OUTPUT = re.compile(r"(?i)\b(outputs?|prints?|results?|you (should|will) (see|get))\b[^.]{0,40}:\W*$")
_BY_LABEL = {
    label: each for each in Language for label in (each.value, *each.traits.aliases, *each.traits.fence_labels)
}
_OTHER_LABELS = {name.lower(): name for name in ("C++", "Rust", "Ruby", "TOML", "PowerShell", "Kotlin", "Perl")}
_OTHER_LABELS |= {
    "csharp": "C#",
    "golang": "Go",
    "dockerfile": "a Dockerfile",
    "makefile": "a Makefile",
    "make": "a Makefile",
}
_PLAIN_LABELS = ("", "text", "txt", "plaintext", "plain")
_TEXT = "text or output"
_WEB_SCRIPTS = {"js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte", "json"}


class Role(StrEnum):
    SCRIPT = "script"
    INSTALL = "install"  # it only installs packages
    USAGE = "usage"  # it only shows how to start the script
    PATCH = "patch"
    TREE = "tree"  # a drawing of the project's folders
    THINKING = "thinking"  # a draft in the model's reasoning
    OTHER = "other"  # output, data, or a language that Helse does not run


@dataclass(frozen=True)
class Block:
    number: int  # from 1
    code: str  # without prompts
    language: Language | None
    role: Role
    description: str  # "Python", "Python (labelled scss)", "C++, which Helse does not run"
    line: int = 1  # the answer's line that `text` starts on
    text: str = ""  # as a file would hold it
    label: str = ""
    prose: str = ""  # the paragraph before it
    name: Naming | None = None
    is_cut_off: bool = False

    @property
    def is_patch(self) -> bool:
        return self.role is Role.PATCH

    @property
    def is_page(self) -> bool:
        return self.role is Role.OTHER and bool(PAGE.match(self.text))

    @property
    def is_a_command(self) -> bool:
        """Whether it is for typing into a shell, and not for saving."""
        if self.language is not SHELL or self.code.startswith("#!"):
            return False
        return self.role is not Role.SCRIPT or bool(start_in(self.code))

    @property
    def extensions(self) -> frozenset[str]:
        """Those that a file of its language has. None, if that is not known."""
        if self.is_page:
            return frozenset({"html", "htm"})
        labelled = frozenset[str]() if self.label in _PLAIN_LABELS else names.extensions_for(self.label)
        own = {extension[1:] for extension in self.language.extensions} if self.language else set()
        found = frozenset(own or labelled)
        return found | _WEB_SCRIPTS if found & _WEB_SCRIPTS - {"json"} else found

    def is_makefile(self, path: str) -> bool:
        return path.rpartition("/")[2] == "Makefile" and not self.is_patch and "\n\t" in self.text

    def can_be(self, path: str, stands_out: bool) -> bool:
        """Whether a name in the prose before it can be its own, and not that of a file which it reads or starts."""
        extension = names.extension_of(path)[1:]
        is_script_name = any(f".{extension}" in language.extensions for language in Language)
        if self.role is Role.PATCH:
            return extension not in ("patch", "diff")
        if extension in self.extensions:
            return stands_out or not self.is_a_command
        if self.is_makefile(path):
            return True
        if self.language is SHELL:  # The usual label for whatever has no better one.
            return stands_out and not is_script_name and not self.is_a_command
        if self.language and self.label in _BY_LABEL:
            return False
        if is_script_name:
            return stands_out and not self.extensions and not start_in(self.code)
        if stands_out or extension in names.extensions_for(self.label):
            return True
        return not (self.extensions and extension) and names.extent_of(self.prose, Extent.UNSAID) is not Extent.UNSAID


def read_block(number: int, fenced: Fenced) -> Block:
    label = re.split(r"[\s:,{}]+", fenced.info.strip().lower().lstrip("{."))[0]
    # A web page keeps indentation with no-break spaces, which no interpreter takes for spaces.
    text = re.sub(r"(?m)^[ \xa0]+", lambda indent: " " * len(indent[0]), fenced.content)
    prose = fenced.prose[-1][-600:] if fenced.prose else ""
    blank = Block(number, text, None, Role.OTHER, "", fenced.line, text, label, prose, None, fenced.is_cut_off)
    block = _classified(blank, names.in_label(fenced.info))
    if fenced.is_thinking:
        return replace(block, role=Role.THINKING, description="a draft in the model's reasoning")
    if block.role is Role.TREE:
        return block
    return _named(block, fenced)


def _classified(block: Block, labelled_name: str) -> Block:
    label, text = block.label, block.text
    if is_patch(label, text):
        return replace(block, role=Role.PATCH, description="a patch")
    if not labelled_name and read_tree(text):
        return replace(block, role=Role.TREE, description="the layout of the files")
    code = strip_prompts(text)
    code = textwrap.dedent(code) if code.lstrip("\n")[:1].isspace() else code
    block = replace(block, code=code)
    if not code.strip():
        return replace(block, description="empty")
    is_command, installs = only_installs_or_starts(code)
    if is_command and installs:
        return replace(block, language=SHELL, role=Role.INSTALL, description="an install command")
    if is_command:
        return replace(block, language=SHELL, role=Role.USAGE, description="a command to start the script")
    # A notebook's `!pip install` line is no Python, and has become a suggestion.
    bare = re.sub(r"(?m)^(?:[!%]pip[\d.]* install .*|%matplotlib .*)\n", "", code)
    if label == labelled_name.lower() != "makefile":
        label = names.extension_of(label)[1:]
    named, detection = _BY_LABEL.get(label), detect_language(bare)
    introduces_output = _INTRODUCES_OUTPUT.search(block.prose[-200:])
    is_output = label == "output" or (not named and introduces_output and not detection.sure)
    if language := None if is_output else _language(label, named, detection, bare):
        note = "" if language is named else f" (labelled {printable(label)})" if label else " (not labelled)"
        return replace(block, code=bare, language=language, role=Role.SCRIPT, description=language.label + note)
    other = _other_language(label) or detection.other
    if block.is_page:
        return replace(block, description="an HTML page")
    return replace(block, description=f"{other}, which Helse does not run" if other and not is_output else _TEXT)


def _named(block: Block, fenced: Fenced) -> Block:
    lines = block.text.split("\n", 2)
    first = lines[1] if lines[0].startswith("#!") and lines[1:] else lines[0]
    commented, _ = names.in_comment(first, block.label)
    if commented and block.role in (Role.INSTALL, Role.USAGE) and not block.can_be(commented, True):
        commented = ""
    told = names.in_prose(fenced.prose, block.label, block.can_be)
    if told and block.description == _TEXT and _INTRODUCES_OUTPUT.search(block.prose.replace(told.path, "")[-200:]):
        told = None
    if path := names.in_label(fenced.info) or commented:
        if path == block.label == "makefile":  # It names the language, and the file only if nothing else does.
            path = told.path if told else "Makefile"
        path = told.path if told and told.path.endswith(f"/{path}") else path
        told = Naming(path, names.extent_of(f"{block.prose} {first if commented else ''}", Extent.FILE))
    if told and told.extent is not Extent.ALL and names.says_the_rest_stays(f"{block.prose} {fenced.following}"):
        told = told._replace(extent=Extent.PART)
    if told and block.is_makefile(told.path):  # Its recipes make it look like a shell script.
        block = replace(block, language=None, role=Role.OTHER, description="a Makefile")
    return replace(block, name=told)


def _other_language(label: str) -> str:
    return _OTHER_LABELS.get(label) or signs.OTHER_EXTENSIONS.get(f".{label}", "")


def _language(label: str, named: Language | None, detection: Detection, code: str) -> Language | None:
    """The label stands unless the syntax clearly says otherwise."""
    found = detection.language if detection.sure else None
    # Output such as `42` or `[1, 2]` is valid Python, but does nothing.
    if found is Language.PYTHON and not re.search(r"\w\(|\w ?= ?\S|\bimport \w|:\n", code):
        found = None
    if named:
        if found and found is named.traits.superset_of:
            return named
        return found or (None if detection.other and not (named is Language.PYTHON and is_valid(code)) else named)
    if _other_language(label):
        # Other languages borrow JavaScript's and the shell's looks, but little else parses as Python.
        is_program = (
            found is Language.PYTHON and is_valid(code) and re.search(r"(?m)^(def|class|import|from|print)\b", code)
        )
        return found if is_program else None
    is_python = not found and detection.language is Language.PYTHON and re.search(r"\w\(", code) and is_valid(code)
    return Language.PYTHON if is_python else found
