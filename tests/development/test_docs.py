"""The docs point only at what exists."""

import re
from pathlib import Path

import click

from helse_desktop.cli.main import helse

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}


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
    existing = set(re.findall(r"def (test_\w+)", "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))))
    named = set(re.findall(r"`(test_\w+)`", "".join(PAGES.values())))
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
