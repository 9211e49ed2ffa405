"""What the rows of today's options say, and that what is written by hand agrees with them."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from helse_desktop import api
from helse_desktop.base.bundled import bundled
from helse_desktop.config.options import OPTIONS, RUN_OPTIONS
from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import Name, Names, format_value
from helse_desktop.model.policy import FIELDS, Level, Mount, Policy

CLOSED = Policy(Level.JAIL)
# For one changed field: whether it is asked about, leaves the box closed, can start ahead, and suits a kept box.
CASES = [
    ("level", Level.DOCKER, "closed ahead"),
    ("level", Level.HOST, "asks"),
    ("level", Level.E2B, "asks closed"),
    ("level", Level.AUTO, "closed"),
    ("jail_tool", "bwrap", "closed ahead"),
    ("mount", Mount.READ_ONLY, "closed ahead"),
    ("mount", Mount.READ_WRITE, "asks closed"),
    ("timeout_s", 5, "closed ahead kept"),
    ("memory_mb", 64, "closed ahead"),
    ("processes", 8, "closed ahead"),
    ("disk_mb", 8, "closed ahead"),
    ("max_output_mb", 8, "closed ahead kept"),
    ("max_code_length", 8, "closed ahead kept"),
    ("allowed_imports", ("json",), "closed ahead kept"),
    ("validation", False, "closed ahead kept"),
    ("network", True, "asks"),
    ("allowed_hosts", ("a.example",), "asks closed ahead kept"),
    ("secrets", ("API",), "asks closed kept"),
    ("env_secrets", ("API",), "asks kept"),
    ("databases", ("shop",), "asks closed kept"),
    ("tools", ("fetch_url",), "asks closed kept"),
    ("packages", ("rich",), "asks closed kept"),
    ("image", "other", "closed ahead"),
    ("runtime", "runsc", "closed ahead"),
    ("keep", True, "closed"),
    ("workspace", "notes", "closed"),
    ("key_project", "/a", "closed ahead"),
]


@pytest.mark.parametrize(("field", "value", "expected"), CASES)
def test_each_row_says_what_it_opens_and_which_box_it_needs(field, value, expected):
    changed = replace(CLOSED, **{field: value})
    facts = {
        "asks": changed.widened_access(),
        "closed": changed.is_closed,
        "ahead": changed.can_start_ahead,
        "kept": not CLOSED.why_new_box(changed),
    }
    assert " ".join(word for word, holds in facts.items() if holds) == expected
    assert (changed.made_of == CLOSED.made_of) == (field == "timeout_s")
    assert Policy.from_json(json.loads(json.dumps(changed.to_json()))) == changed


def test_the_default_policy_opens_nothing():
    assert Policy().widened_access() == []


def test_a_kept_box_is_replaced_when_a_secret_that_it_could_read_is_withdrawn():
    had = replace(CLOSED, env_secrets=("A", "B"), secrets=("C",))
    assert had.why_new_box(replace(had, env_secrets=("A",))) == "The last sandbox could still read the secret B"
    assert had.why_new_box(replace(had, secrets=())) == ""


def test_emptying_a_list_that_was_not_empty_by_default_is_asked_about():
    option = Option("hide", "Hidden files", Names(Name(".+", "a path")), default=(".env",), access="Hides {}")
    assert option.grants((), CLOSED) == ["Hidden files: none"]


def test_no_two_options_share_a_name_a_label_or_a_variable():
    rows = [*OPTIONS.values()]
    assert all(OPTIONS[option.name] is option for option in FIELDS.values() if option.name)
    for words in ([row.label for row in rows], [variable for row in rows for variable in row.spellings]):
        assert len(words) == len(set(words))


def test_every_run_option_has_help_a_place_in_the_window_and_an_icon():
    for option in RUN_OPTIONS.values():
        assert option.help.endswith(".") and option.section and bundled(f"resources/icons/{option.icon}.svg").exists()


def test_the_python_api_takes_every_run_option_and_no_other(project):
    options = {"with_" if name == "with" else name: option.default for name, option in RUN_OPTIONS.items()}
    assert api.audit("print(1)", project=project, **api.Options(**options)).findings == ()
    with pytest.raises(TypeError, match="no option named time_out"):
        api.audit("print(1)", project=project, time_out=3)


@pytest.mark.parametrize("option", OPTIONS.values(), ids=OPTIONS)
def test_every_option_is_in_the_docs_with_its_variable_and_default(option):
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    if not option.variable:
        assert f"`{option.flag}`" in page
        return
    [(variables, default)] = re.findall(rf"(?m)^\| `{option.name}` \| (.*?) \| (.*?) \|", page)
    assert tuple(re.findall(r"`(\w+)`", variables)) == option.spellings
    assert default.replace(",", "").strip("`").removeprefix("empty: ") == (
        format_value(option.default) or option.empty.lower()
    )
