"""The Network tab, the question and the Settings page, in a real window."""

from PySide6.QtCore import Qt

from helse_desktop.access.gateway.refusals import DENIED, NOT_ALLOWED
from helse_desktop.model.events import Connection, HostAnswered, HostAsked, HostDecision, Notice, Status
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import RunResult
from helse_desktop.ui.network.grants_page import GrantsPage
from helse_desktop.ui.network.panel import NetworkPanel
from helse_desktop.ui.network.question import HostQuestion
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column
from tests.ui.driving import unnamed_controls

LONG_HOST = "api.example.org." + "a" * 60 + ".elsewhere.test"
CONNECTIONS = (
    Connection(1, "api.example.org", 443, True, "With the secret API", 2150, 48_300),
    Connection(2, "files.example.org", 443, True, "", 980, 18_400_000),
    Connection(3, "metrics.example.net", 443, False, NOT_ALLOWED),
    Connection(4, "169.254.169.254", 80, False, "A link-local or metadata address, which needs an entry of its own"),
    Connection(5, LONG_HOST, 443, False, DENIED),
)


def result_in(project, **fields):
    return RunResult("1", Status.OK, "2026-01-01T00:00:00+00:00", project=project and str(project), **fields)


def rows(panel):
    model = panel.table.model()
    return [[model.index(row, part).data() for part in range(model.columnCount())] for row in range(model.rowCount())]


def remembered(ui, service):
    return [grant.host for grant in ui.wait(service.network.grants())]


def test_a_live_connection_grows_in_its_own_row(ui, ui_service, project):
    panel = ui.show(NetworkPanel(ui_service), 760, 240)
    counts = []
    panel.begin(project, Policy())
    ui.sees(panel, "No connections")
    panel.count_changed.connect(counts.append)
    panel.add_events([Notice("other"), Connection(1, "::1", 443, True)])
    panel.add_events([Connection(1, "::1", 443, True, "<b>x</b>\x1b", 10, 2048)])
    assert rows(panel) == [["Allowed", "[::1]:443", "10 bytes", "2 kB", "<b>x</b>\\x1b"]]
    assert "&lt;b&gt;" in panel.table.model().index(0, 4).data(Qt.ItemDataRole.ToolTipRole)
    assert counts == [1]
    ui.sees(panel, "1 connection · 10 bytes sent · 2 kB received")


def test_a_blocked_host_of_a_past_run_is_allowed_with_one_click_and_undone(ui, ui_service, project):
    panel = ui.show(NetworkPanel(ui_service), 760, 240)
    panel.show_run(result_in(project, connections=CONNECTIONS))
    ui.screenshot(panel, "network-tab")
    ui.click(panel, "Allow this host")
    ui.sees(panel, "may now contact metrics.example.net:443")
    assert remembered(ui, ui_service) == ["metrics.example.net:443"]
    assert unnamed_controls(panel) == []
    undo = ui.button(panel, "Undo")
    ui.click(undo)
    ui.until(lambda: not undo.isVisible())
    assert remembered(ui, ui_service) == []


def test_an_inner_address_cannot_be_allowed_with_a_click(ui, ui_service, project):
    panel = ui.show(NetworkPanel(ui_service))
    panel.show_run(result_in(project, connections=CONNECTIONS))
    allow = ui.button(panel, "Allow this host")
    ui.press(panel.table, "Down")
    assert not allow.isEnabled()


def test_without_a_project_the_host_goes_to_the_next_run(ui, ui_service):
    panel, requested = ui.show(NetworkPanel(ui_service)), []
    panel.host_requested.connect(requested.append)
    panel.show_run(result_in(None, connections=CONNECTIONS))
    ui.click(panel, "Allow this host")
    assert (requested, remembered(ui, ui_service)) == (["metrics.example.net:443"], [])


def test_an_empty_list_does_not_claim_that_a_direct_network_was_unused(ui, ui_service, project):
    panel = ui.show(NetworkPanel(ui_service), 760, 240)
    panel.show_run(result_in(project, policy=Policy(network=True)))
    ui.sees(panel, "direct network, which is not logged")


def test_a_second_click_does_not_answer_the_next_question(ui):
    question, answers = HostQuestion(), []
    window = ui.show(Panel(column(question, STRETCH), "surface"), 760, 90)
    question.begin(lambda *answer: answers.append(answer), has_project=True)
    question.add_events([HostAsked("api.example.org", 443), HostAsked(LONG_HOST, 443)])
    once = ui.button(question, "Allow once")
    ui.screenshot(window, "network-question")
    ui.click(once)
    ui.click(once)
    assert answers == [("api.example.org", 443, HostDecision.ONCE)]
    ui.screenshot(window, "network-question-long")
    ui.click(question, "Deny")
    assert answers[1:] == [(LONG_HOST, 443, HostDecision.DENY)]
    assert question.isHidden()


def test_a_question_goes_away_when_it_is_answered_elsewhere_or_the_run_ends(ui):
    question = HostQuestion()
    ui.show(Panel(column(question)))
    question.begin(print, has_project=False)
    question.add_events([HostAsked("a.test", 443), HostAnswered("a.test", 443, HostDecision.DENY)])
    assert question.isHidden()
    question.add_events([HostAsked("host.helse.internal", 80)])
    ui.sees(question, "your own machine")
    assert "Always" not in ui.text(question)
    question.clear()
    assert question.isHidden()


def test_grants_are_added_revoked_and_restored_in_settings(ui, ui_service, project, tmp_path):
    page = GrantsPage(ui_service)
    page.set_project(project)
    window = ui.show(Panel(column(page), "window"), 640, 480)
    ui.sees(page, "No remembered hosts")
    ui.screenshot(window, "network-grants-empty")
    ui.wait(ui_service.network.allow(tmp_path / "<b>other", ["host.helse.internal:8000"]))
    ui.type(ui.field(page, "Host to allow"), "API.example.org:443, *.example.net\n")
    ui.click(page, "Revoke api.example.org:443 for project")
    ui.sees(page, "Revoked api.example.org:443")
    assert sorted(remembered(ui, ui_service)) == ["*.example.net", "host.helse.internal:8000"]
    ui.click(page, "Undo")
    ui.button(page, "Revoke api.example.org:443 for project")
    ui.until(lambda: len(remembered(ui, ui_service)) == 3)
    assert unnamed_controls(page) == []
    ui.screenshot(window, "network-grants")


def test_a_mistyped_host_is_explained_and_kept(ui, ui_service, project):
    page = ui.show(GrantsPage(ui_service))
    page.set_project(project)
    entry = ui.field(page, "Host to allow")
    ui.type(entry, "good.test bad.test:http\n")
    ui.sees(page, "a port is a number")
    assert (entry.text(), remembered(ui, ui_service)) == ("good.test bad.test:http", [])
