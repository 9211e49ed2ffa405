"""A message in the window names a button, not a flag. These tests read every string in the source."""

import ast
import re
import tomllib
from pathlib import Path

import click
import pytest

import helse_desktop
from helse_desktop.base.bundled import bundled
from helse_desktop.cli.main import helse
from helse_desktop.model.policy import FIELDS
from helse_desktop.ui.widgets import wording
from helse_desktop.ui.widgets.wording import for_window

PACKAGE = Path(helse_desktop.__file__).parent
# The other faces, the notes for agents, and the tables of other programs' flags.
NOT_SHOWN = ("cli/", "mcp_server/", "guest/", "access/tools/guide.py", "auditing/shell/", "ui/widgets/wording.py")
# A string that starts in one of these ways may name a flag or a command, for the reason above it.
ALLOWED = (
    # Only the command line can cause these, or gets them.
    "--block makes one script of an answer",
    "--save x=PATH names its file",
    ", and --skip x leaves it out",
    "exec bash # helse shell",
    # The window cannot do this job, and says that the command line can.
    "Run it from a terminal with `helse run`",
    "To get them, run `helse diff x` in a terminal",
    "For the x, run `helse usage` in a terminal",
    # It stands under a command line, which the person edits.
    "To give the agent more, add options such as",
)
# Sentences whose flags are put together from a list, so that the source does not have them in one string.
JOINED = {
    "To give it that too, add: --project /a --cwd b": "To give it that too, open the repository as the project.",
    "To show it, read-only, add: --read /a --read '/b c'": (
        "To let the run read it, add it under “Other files” in Run options."
    ),
    "To pass them on, add: --env A --env B": "To pass them on, add them under “Variables” in Run options.",
    "To install them, add: --with a --with b": "To install them, enter a b under “Packages” in Run options.",
}


@pytest.fixture(scope="module")
def sources():
    paths = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    return {name: path.read_text(encoding="utf-8") for name, path in paths.items() if not name.startswith(NOT_SHOWN)}


@pytest.fixture(scope="module")
def messages(sources):
    """By their text, with x for each value that is filled in. Docstrings and command lines are not messages."""
    presets = (tomllib.loads(path.read_text(encoding="utf-8")) for path in bundled("resources/agents").glob("*.toml"))
    found = {preset["sign_in"]: preset["label"] for preset in presets if "sign_in" in preset}
    for name, source in sources.items():
        if re.search(r"--[a-z]|helse ", source):
            texts = filter(is_prose, strings_in(ast.parse(source)))
            # A command by itself is quoted where it is used.
            found |= {f"`{text}`" if text.startswith("helse ") else text: name for text in texts}
    return found


def strings_in(node):
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in children)
        children = [part for part in children if not isinstance(part, ast.Constant)]
    for child in children:
        yield from strings_in(child)


def is_prose(text):
    return " " in text and (text.rstrip().endswith((".", "?")) or re.search(r"(?<!\S)([A-Za-z']{2,},? ){2}", text))


def flags_of(command):
    yield from (flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[:2] == "--")
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from flags_of(command.get_command(context, name))


def test_no_message_names_a_flag_or_a_command_once_it_is_worded_for_the_window(messages):
    commands = helse.list_commands(click.Context(helse))
    flags = set(flags_of(helse)) - {"--help", "--version"}
    ours = re.compile(rf"(?<![\w-])(?:{'|'.join(flags)}|helse (?:{'|'.join(commands)}))(?![\w-])")
    left, allowed = {}, set()
    for text, name in messages.items():
        # The window's own strings are shown as they are. Another program's command line may have any flag.
        shown = re.sub(r"`(?!helse |--)[^`]*`", "`…`", text if name.startswith("ui/") else for_window(text))
        if ours.search(shown):
            allowed |= (starts := {start for start in ALLOWED if text.startswith(start)})
            left |= {} if starts else {shown: name}
    assert not left, "Give each a phrase in ui/widgets/wording.py:\n" + "\n".join(map(str, left.items()))
    assert allowed == set(ALLOWED)


@pytest.mark.parametrize(("said", "shown"), JOINED.items())
def test_a_list_of_flags_becomes_one_field(said, shown):
    assert for_window(said) == shown


def test_each_phrase_still_fits_a_message(messages):
    said = [*messages, *JOINED]
    assert [phrase for phrase in wording._PHRASES if not any(re.search(phrase, text) for text in said)] == []


def test_each_button_and_page_that_is_named_is_in_the_window(sources, messages):
    shown = "\n".join(for_window(text) for text in (*messages, *JOINED) if for_window(text) != text)
    named = {*re.findall("“([^”]+)”", shown), *re.findall(r"Settings > ([\w ]+)", "\n".join(wording._PLACES.values()))}
    window = "\n".join(text for name, text in sources.items() if name.startswith(("ui/", "model/policy.py")))
    assert {FIELDS["network"].label, "Disk usage"} < named
    assert [name for name in named if f'"{name}' not in window] == []


def test_the_window_words_an_errors_advice_wherever_it_shows_it(sources):
    """An empty state words its detail, which is its third argument, and an error that is raised is shown elsewhere."""
    in_empty_state = r"[\w.]+\.(show_message|_say|_show_empty)\((?!Tone)"

    def unworded(node):
        text = ast.unparse(node) if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.Raise) or re.match(rf"(map\()?for_window|{in_empty_state}", text):
            return
        if re.fullmatch(r"str\((\w+\.)?(error|problem)\)", text) or getattr(node, "attr", "") in ("fix", "cautions"):
            yield ast.unparse(node)
        for child in ast.iter_child_nodes(node):
            yield from unworded(child)

    window = {name: text for name, text in sources.items() if name.startswith("ui/")}
    trees = {name: ast.parse(text) for name, text in window.items() if re.search(r"\.fix|\.cautions|str\(", text)}
    assert {name: found for name, tree in trees.items() if (found := list(unworded(tree)))} == {}
