"""The main jobs, from end to end, through the real window on real levels."""

import pytest

from helse_desktop.model.events import Status
from tests.support.folders import contents
from tests.support.levels import require_level

REWRITE = '''\
"""Move every report to ISO dates."""

import re
import shutil
from pathlib import Path

AMERICAN = re.compile(r"(\\d\\d)/(\\d\\d)/(\\d{4})")

for path in sorted(Path("reports").glob("*.csv")):
    text = AMERICAN.sub(r"\\3-\\1-\\2", path.read_text())
    path.write_text(text)
    print(f"\\033[32mfixed\\033[0m {path}")

input("Clear the cache too? ")
shutil.rmtree("cache")
'''


def fill_with_reports(project):
    for folder in ("reports", "cache"):
        (project / folder).mkdir()
    for day in range(1, 31):
        (project / f"reports/day-{day:02}.csv").write_text(f"date,item,amount\n06/{day:02}/2025,coffee,{day * 3}\n")
    (project / "cache/totals.json").write_text("{}\n")
    (project / "README.md").write_text("# Sales\n")


@pytest.mark.parametrize(("level", "label"), [("bwrap", "Jail"), ("docker", "Docker")])
def test_a_pasted_script_is_audited_run_reviewed_applied_undone_and_found_again(ui, desk, project, level, label):
    require_level(level)
    fill_with_reports(project)
    original = contents(project)
    desk.launch(project).paste(REWRITE)
    desk.choose_level(label)
    desk.sees("Deletes", desk.window.preflight)
    assert desk.edit.severity_at(15) is not None
    desk.shot("audit")

    desk.start("Ctrl+Shift+Return")
    desk.printed("fixed reports/day-30.csv\nClear the cache too? ")
    desk.sees("of 60 s", desk.panel)
    desk.shot("running")
    ui.type(ui.field(desk.window, "Input for the program"), "yes\n")
    result = desk.finish()
    assert (result.status, result.level.label) == (Status.OK, label)
    desk.sees("your project is unchanged", desk.window.status)
    assert all(
        f"{stage} " in desk.text(desk.panel.stages) for stage in ("Prepare", "Start", "Execute", "Collect", "Report")
    )
    desk.shot("ended")

    desk.click("Review")
    review = ui.until(lambda: desk.window.results.review)
    ui.until(lambda: review.can_apply and review.pages.page)
    assert sum(item.change.path.startswith("reports/") for item in review.review.items) == 30
    assert contents(project) == original
    desk.shot("review")

    desk.press("Ctrl+Shift+A")
    desk.sees("changes applied", desk.window.status)
    assert (project / "reports/day-30.csv").read_text().endswith("2025-06-30,coffee,90\n")
    assert not (project / "cache").exists()
    ui.button(review, "Undo")
    desk.shot("applied")
    desk.click("Undo", review)
    desk.sees("your project is unchanged", desk.window.status)
    assert contents(project) == original

    desk.restart()
    desk.sees("31 pending changes")
    desk.click("Runs")
    runs = desk.window.runs
    assert [run.id for run in ui.until(lambda: runs.runs)] == [result.id]
    desk.click_row(runs.view, runs.view.model().index(0, 0))
    ui.until(lambda: desk.edit.isReadOnly())
    desk.printed("fixed reports/day-01.csv")
    assert desk.edit.code() == REWRITE
    desk.shot("past-run")


ANSWER = """\
Sure! First look at the file:

```console
$ head -n 3 notes.txt
line 1
```

Then run this:

```
from pathlib import Path

lines = Path("notes.txt").read_text().splitlines(keepends=True)
lines[0], lines[-1] = "first\\n", "last\\n"
Path("notes.txt").write_text("".join(lines))
```

That changes both ends.
"""


def test_a_chat_answer_is_pasted_run_accepted_in_part_and_undone(ui, at_jail, project):
    desk, notes = at_jail, project / "notes.txt"
    original = "".join(f"line {number}\n" for number in range(1, 41))
    notes.write_text(original)
    desk.paste(ANSWER)
    picker = ui.dialog()
    ui.screenshot(picker, "window-picker")
    ui.click(picker, "Use this code")
    ui.until(lambda: desk.edit.code().startswith("from pathlib"))
    desk.sees("Overwrites notes.txt", desk.window.preflight)
    assert desk.approve_and_run().status is Status.OK

    desk.press("Ctrl+Shift+D")
    review = ui.until(lambda: desk.window.results.review)
    ui.until(lambda: review.pages.page)
    while review.pages.diff.current_hunk != 2:
        desk.press("F8")
    ui.press(review.pages.diff, "Space")
    desk.shot("hunks")
    desk.press("Ctrl+Shift+A")
    desk.sees("some changes applied", desk.window.status)
    assert notes.read_text() == original.replace("line 1\n", "first\n")
    desk.click("Undo", review)
    desk.sees("your project is unchanged", desk.window.status)
    assert notes.read_text() == original


def test_an_edit_made_since_the_run_is_a_conflict_and_an_open_file_follows_the_apply(ui, at_jail, project):
    desk, notes = at_jail, project / "notes.txt"
    notes.write_text("old\n")
    desk.paste("open('notes.txt', 'w').write('from the run\\n')")
    desk.approve_and_run()
    desk.window.tasks.start(desk.window.documents.open(notes))
    ui.until(lambda: desk.edit.code() == "old\n")
    desk.paste("mine\n")
    desk.press("Ctrl+S")
    ui.until(lambda: not desk.window.documents.current.is_unsaved)
    document = desk.window.documents.current
    desk.press("Ctrl+PgUp")
    desk.click("Review")
    ui.button(desk.window, "Keep mine")
    desk.shot("conflict")
    desk.press("Ctrl+Shift+A")
    assert notes.read_text() == "mine\n"
    desk.click("Use the run's")
    ui.until(lambda: document.edit.code() == "from the run\n")
    assert not document.is_unsaved
