"""The main jobs, from end to end, through the real window on real levels."""

import pytest

from helse_desktop.events import Status
from tests.support.levels import require_level

REWRITE = '''\
"""Move every report to ISO dates."""

import re
import shutil
from pathlib import Path

AMERICAN = re.compile(r"(\\d\\d)/(\\d\\d)/(\\d{4})")

for path in sorted(Path("reports").glob("*.csv")):
    text, fixed = AMERICAN.subn(r"\\3-\\1-\\2", path.read_text())
    path.write_text(text)
    print(f"\\033[32mfixed\\033[0m {path}: {fixed} dates")

input("Clear the cache too? ")
shutil.rmtree("cache")
'''


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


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

    desk.start("Ctrl+Shift+Return" if desk.window.preflight.approve.isVisible() else "Ctrl+Return")
    desk.printed("fixed reports/day-30.csv: 1 dates\nClear the cache too? ")
    desk.sees("of 60 s", desk.panel)
    desk.shot("running")
    ui.type(ui.field(desk.window, "Input for the program"), "yes\n")
    result = desk.finish()
    assert (result.status, result.level.label) == (Status.OK, label)
    desk.sees("your project is unchanged", desk.window.status)
    assert all(
        f"{stage} " in desk.text(desk.panel.stages) for stage in ("Package", "Start", "Execute", "Collect", "Report")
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
    desk.sees("that you have not applied")
    desk.click("Runs")
    runs = desk.window.runs
    assert [run.id for run in ui.until(lambda: runs.runs)] == [result.id]
    desk.click_row(runs.view, runs.view.model().index(0, 0))
    ui.until(lambda: desk.edit.isReadOnly())
    desk.printed("fixed reports/day-01.csv")
    assert desk.edit.code() == REWRITE
    desk.shot("past-run")
