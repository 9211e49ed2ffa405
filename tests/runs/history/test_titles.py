"""The names of runs, and a report's figures."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.auditing.audit import audit_code
from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.events import Status
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Policy
from helse_desktop.model.titles import title_of_code
from helse_desktop.runs.history.listing import RunFilter
from tests.support.past_runs import record


@pytest.mark.parametrize(
    ("code", "title"),
    [
        ('# /// script\n# dependencies = []\n# ///\n"""\nSum the orders\n"""\nopen("a.csv")', "Sum the orders"),
        ("# pip install rich\r\n# === Sort photos ===\r\nx = 1", "Sort photos"),
        ("import pandas as pd\n# Load\npd.read_csv('a.csv').plot()", "Charts a.csv"),
        ("import os\nfor name in os.listdir():\n    os.rename(name, name.lower())", "Moves or renames files in the project"),
        ("def find_duplicates():\n    open('a.txt', 'w')", "Find duplicates"),
        ("open(input(), 'w')", "open(input(), 'w')"),
    ],
)  # fmt: skip
def test_code_is_named_by_what_it_says_or_else_by_what_it_does(code, title):
    assert title_of_code(code, audit_code(code, Language.PYTHON, Policy()).findings) == title


@given(st.text("#/*\"' =-\n\rab"))
def test_a_name_is_one_short_line(code):
    title = title_of_code(code * 40)
    assert "\n" not in title and len(title) <= 80 and bool(title) == bool(code.strip())


async def test_a_run_keeps_its_new_name_and_is_found_by_it(service, helse, project):
    run, history = record(service.parts.history, project), service.history
    assert helse.json("rename", "last", " Quarterly\n totals ")["title"] == "Quarterly totals"
    assert [each.id for each in await history.list(RunFilter(search="quarterly"))] == [run.id]
    assert (await history.get(run.id)).code == run.code
    with pytest.raises(InputError, match="at most 80"):
        await history.rename(run.id, "x" * 81)
    assert (await history.rename(run.id, "")).title == "print(1)"
    assert await history.list(RunFilter(search="quarterly")) == []
    with pytest.raises(RefusedError, match="still going"):
        await history.rename(record(service.parts.history, project, status=Status.RUNNING).id, "x")


async def test_an_export_shows_its_figures_and_replaces_no_other_picture(service, project, tmp_path):
    (stored := tmp_path / "stored").write_bytes(b"new")
    (project / "my report-figures").mkdir()
    (mine := project / "my report-figures/a](b).png").write_bytes(b"mine")
    outputs = Artifact("a](b).png", "image/png", str(stored)), Artifact("t.csv", "text/csv", str(stored))
    run = record(service.parts.history, project, artifacts=outputs)
    _, (figure,) = await service.history.export_to(run.id, project / "my report.md")
    assert (figure.read_bytes(), mine.read_bytes()) == (b"new", b"mine")
    link = (project / "my report.md").read_text().splitlines()[-1]
    assert link.startswith("![a  b") and "](my%20report-figures/a%5D%28b%29" in link and link.count("]") == 1
