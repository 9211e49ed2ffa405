from helse_desktop.model.events import Status
from helse_desktop.model.policy import Level
from helse_desktop.ui.history.compare_view import CompareView
from tests.support.past_runs import past_run
from tests.ui.driving import unnamed_controls

CODE = """import csv

# Sum the orders of each region
with open("orders.csv") as file:
    totals = {}
    for order in csv.DictReader(file):
        totals[order["region"]] += float(order["amount"])

print(totals)
"""


def test_two_runs_are_compared_part_by_part(ui, ui_service):
    older = past_run(
        code=CODE, stderr="KeyError: 'north'\n", status=Status.FAILED, exit_code=1, timings_ms={"total": 84}
    )
    fixed = CODE.replace("{}", "defaultdict(float)").replace("csv\n", "csv\nfrom collections import defaultdict\n")
    newer = past_run(code=fixed, stdout="<b>12.5\n", exit_code=0, level=Level.DOCKER, timings_ms={"total": 412})
    view = ui.show(CompareView(ui_service), 950, 600)
    view.show_runs(older, newer)
    ui.sees(view, "Docker (helse-sandbox)")
    ui.screenshot(view, "compare")
    tabs = ui.field(view, "What to compare")
    assert [tabs.tabText(position).replace("\N{MINUS SIGN}", "-") for position in range(4)] == [
        "Code  +2 -1",
        "Output  +1 -0",
        "Errors  +0 -1",
        "Files",
    ]
    ui.click(view, "Unified")
    view.next_hunk()
    view.next_hunk()
    ui.press(view.diff, "Ctrl+A")
    assert (tabs.currentIndex(), view.diff.selected_text()) == (1, "<b>12.5\n")
    tabs.setCurrentIndex(3)
    ui.sees(view, "Neither run has any")
    assert unnamed_controls(view) == []


def test_a_run_compared_with_itself_has_no_difference_to_go_to(ui, ui_service):
    view, result = ui.show(CompareView(ui_service)), past_run()
    view.show_runs(result, result)
    ui.sees(view, "The same in both runs")
    view.next_hunk()
    assert view.diff.rows == ()
