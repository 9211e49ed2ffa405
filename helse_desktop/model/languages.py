"""The languages that Helse runs, and what is true of each. Other code asks for a trait and does not name a language."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

NPM_PREFIX = "npm:"  # marks an npm package among those of any language


class Installer(StrEnum):
    PIP = "pip"
    NPM = "npm"


@dataclass(frozen=True, kw_only=True)
class LanguageTraits:
    """Modules are given by name, since they are slow to import and most commands need none of them."""

    label: str
    extensions: tuple[str, ...]  # the usual one comes first
    aliases: tuple[str, ...] = ()  # other names that `--language` takes
    fence_labels: tuple[str, ...] = ()  # what else a chat answer may call a block of it
    programs: tuple[str, ...]  # those that a shebang may name, without their versions

    runtime: str  # the module of `runtimes` that places and starts a script, and reads its errors
    tools: tuple[str, ...]  # the programs that a box is searched for, so that the runtime can use them
    installer: Installer
    waits_ahead: bool = False  # its interpreter can be started before the script is known
    has_cells: bool = False  # IPython can run it as cells, and keep its variables
    guards_imports: bool = False  # the policy's allowed imports apply to it

    declares_encoding: bool = False  # a comment in its first two lines names the file's encoding
    reads_bytes: bool = False  # it does not decode its source, and takes a carriage return for data

    walker: str  # the module of the audit that follows its code
    grammar: tuple[str, str] | None = None  # a tree-sitter module, and the function in it that gives the grammar
    superset_of: Language | None = None

    lexer: str  # its name in Pygments
    comment_mark: str
    closes_by_dedent: bool = False
    takes_no_break_spaces: bool = False  # between words, as it does plain ones


class Language(StrEnum):
    PYTHON = "python"
    JAVASCRIPT = "javascript"
    TYPESCRIPT = "typescript"
    BASH = "bash"

    @property
    def traits(self) -> LanguageTraits:
        return _TRAITS[self]

    @property
    def label(self) -> str:
        return self.traits.label

    @property
    def extensions(self) -> tuple[str, ...]:
        return self.traits.extensions


_TRAITS = {
    Language.PYTHON: LanguageTraits(
        label="Python",
        extensions=(".py", ".pyw"),
        aliases=("py", "python3"),
        fence_labels=("py3", "pycon", "ipython"),
        programs=("python", "pypy", "uv", "ipython"),
        runtime="python",
        tools=("python3",),
        installer=Installer.PIP,
        waits_ahead=True,
        has_cells=True,
        guards_imports=True,
        declares_encoding=True,
        walker="python.walker",
        lexer="python",
        comment_mark="#",
        closes_by_dedent=True,
    ),
    Language.JAVASCRIPT: LanguageTraits(
        label="JavaScript",
        extensions=(".js", ".mjs", ".cjs"),
        aliases=("js", "node"),
        fence_labels=("nodejs", "mjs", "cjs"),
        programs=("node", "nodejs", "bun", "deno", "zx"),
        runtime="javascript",
        tools=("node", "npm", "npx"),
        installer=Installer.NPM,
        walker="javascript.walker",
        grammar=("tree_sitter_javascript", "language"),
        lexer="javascript",
        comment_mark="//",
        takes_no_break_spaces=True,
    ),
    Language.TYPESCRIPT: LanguageTraits(
        label="TypeScript",
        extensions=(".ts", ".mts", ".cts"),
        aliases=("ts",),
        programs=("ts-node", "tsx"),
        runtime="typescript",
        tools=("esbuild", "tsx", "bun", "deno", "ts-node"),
        installer=Installer.NPM,
        walker="javascript.walker",
        grammar=("tree_sitter_typescript", "language_typescript"),
        superset_of=Language.JAVASCRIPT,
        lexer="typescript",
        comment_mark="//",
        takes_no_break_spaces=True,
    ),
    Language.BASH: LanguageTraits(
        label="Bash",
        extensions=(".sh", ".bash"),
        aliases=("sh",),
        fence_labels=("shell", "zsh", "console", "terminal", "shell-session", "shellscript"),
        programs=("bash", "sh", "dash", "ash", "ksh", "zsh"),
        runtime="bash",
        tools=("bash",),
        installer=Installer.PIP,
        reads_bytes=True,
        walker="shell.walker",
        grammar=("tree_sitter_bash", "language"),
        lexer="bash",
        comment_mark="#",
    ),
}

TOOLS = tuple(tool for language in Language for tool in language.traits.tools)
SHELL = Language.BASH  # the language of a typed command
USUAL = Language.PYTHON  # the one that Helse prepares for before there is any code
