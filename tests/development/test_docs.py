"""The docs point only at what exists."""

import re
import shlex
from pathlib import Path

import click

from helse_desktop.cli.main import helse
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
MANUAL = "\n".join(PAGES.values())
SOURCE = "".join(path.read_text("utf-8") for path in ROOT.glob("helse_desktop/**/*.py"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(page, ""))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_test_that_is_named_exists():
    existing = set(
        re.findall(r"def (test_\w+)", "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/*.py")))
    )
    named = set(re.findall(r"`(test_\w+)`", MANUAL))
    assert named and named - existing == set()


def test_the_readme_lists_every_page():
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in PAGES[ROOT / "README.md"]
    ] == []


def test_every_command_and_every_option_of_run_is_in_the_reference():
    reference, context = PAGES[ROOT / "docs/command-line.md"], click.Context(helse)
    options = [name for option in helse.get_command(context, "run").params for name in option.opts if name[:2] == "--"]
    wanted = [*(f"helse {command}" for command in helse.list_commands(context)), *options]
    assert [name for name in wanted if not re.search(rf"{name}\b", reference)] == []


def test_every_key_of_a_runs_json_is_in_the_reference():
    reference = PAGES[ROOT / "docs/command-line.md"].partition("## JSON")[2]
    assert [key for key in RunResult("id", Status.OK, "").to_json() if f"`{key}`" not in reference] == []


def unknown_words(words):
    """The subcommand or the options of a line of `helse` that the command line does not have."""
    command, context = helse, click.Context(helse)
    while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][\w-]*", words[0]):
        name, *words = words
        # After `helse agent`, any other word names an agent.
        if (command := command.get_command(context, name) or command.get_command(context, "NAME")) is None:
            return [name]
    known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}
    return [word for word in words if word.startswith("-") and word.strip("-") and word not in known]


def test_every_example_uses_commands_and_options_that_exist():
    blocks = "".join(re.findall(r"(?s)```sh\n(.*?)```", MANUAL))
    examples = re.findall(r"(?m)^helse (.*)", blocks) + re.findall(r"`helse ([^`(\[]*)`", MANUAL)
    found = {line: unknown_words(shlex.split(line.partition(" -- ")[0], comments=True)) for line in examples}
    assert len(found) > 50 and {line: words for line, words in found.items() if words} == {}


def test_every_button_and_variable_that_is_named_exists():
    bold = {" ".join(text.split()) for text in re.findall(r"\*\*([^*]+)\*\*", MANUAL)}
    labels = {text for text in bold if len(text.split()) <= 5 and not text.endswith(".")}
    assert [label for label in labels if not re.search(rf'"&?{re.escape(label)}\b', SOURCE)] == []
    elsewhere = set(re.findall(r"HELSE_(?!TEST_)[A-Z_]+", MANUAL.replace(PAGES[ROOT / "docs/settings.md"], "")))
    hooks = "".join(path.read_text("utf-8") for path in ROOT.glob("resources/box/*.py"))
    assert [name for name in elsewhere if name not in SOURCE + hooks + PAGES[ROOT / "docs/settings.md"]] == []


def test_every_source_file_that_is_named_exists():
    text = PAGES[ROOT / "docs/architecture.md"] + PAGES[ROOT / "docs/development.md"]
    named = re.findall(r"`(\.?[a-z]\w*/[\w./*-]*[\w*])`", text)
    tops = (ROOT, ROOT / "helse_desktop", ROOT / "tests")
    assert named and [path for path in named if not any(list(top.glob(path)) for top in tops)] == []
