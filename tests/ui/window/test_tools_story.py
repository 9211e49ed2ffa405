"""Setting up a database, a search provider and a server in the real window, and a run that uses one."""

import shlex
import sys

from PySide6.QtWidgets import QCheckBox

from tests.support.attached import NOTES
from tests.support.databases import Sqlite
from tests.support.web import Web
from tests.ui.driving import unnamed_controls


def settings_page(desk, title):
    desk.window.pages.open_settings()
    settings = desk.window.pages.settings
    settings.show_page(title)
    return settings


def fill(desk, dialog, fields):
    for name, text in fields.items():
        desk.ui.field(dialog, name).setText(text)
    assert unnamed_controls(dialog) == []


def test_a_database_is_added_queried_granted_to_a_run_and_its_calls_are_listed(at_jail, tmp_path):
    desk, ui, shop = at_jail, at_jail.ui, Sqlite(tmp_path / "shop.db")
    settings = settings_page(desk, "Databases")
    desk.sees("No databases yet", settings)
    desk.click("Add database", settings)
    form = desk.ui.dialog("Add a database")
    fill(desk, form, {"Name": "Shop", "URL": str(tmp_path / "nope.db")})
    desk.click("Connect and save", form)
    desk.sees("There is no file", form)
    ui.screenshot(form, "tools-database-form")
    fill(desk, form, {"URL": str(shop.path)})
    desk.click("Connect and save", form)
    desk.sees("Read-only", settings)
    ui.screenshot(settings, "tools-databases")

    desk.click("Query shop", settings)
    query = desk.ui.dialog("Query shop")
    query.sql.setPlainText("DELETE FROM orders")
    desk.click("Run query", query)
    desk.sees("DELETE is not allowed", query)
    query.sql.setPlainText("SELECT name, total, '<b>x</b>' AS note FROM orders JOIN customers c ON c.id = customer")
    desk.click("Run query", query)
    desk.sees("2 rows", query)
    assert [query.rows.model().index(0, column).data() for column in range(3)] == ["Åse", "12.5", "<b>x</b>"]
    ui.until(lambda: query.tables.topLevelItemCount() == 4)
    query.tables.topLevelItem(0).setExpanded(True)
    ui.screenshot(query, "tools-query")
    query.sql.setPlainText("SELECT CAST(x'636166e9' AS text) AS old")
    desk.click("Run query", query)
    desk.sees("Some text is not UTF-8", query)
    assert query.rows.model().index(0, 0).data() == "café"
    ui.screenshot(query, "tools-query-notice")
    desk.click("Close", query)
    settings.show_page("Tool log")
    log = ui.until(lambda: settings._pages.currentWidget().calls.table)
    ui.until(lambda: log.topLevelItemCount() == 4)
    ui.screenshot(settings, "tools-log")
    desk.click("Close", settings)

    desk.paste(
        "import helse\nprint(helse.query('shop', 'SELECT count(*) FROM orders').rows)\nhelse.query('shop', 'DROP TABLE orders')"
    )
    desk.set_options({"Databases": "shop"})
    desk.sees("Can read the database shop")
    result = desk.approve_and_run()
    assert result.stdout == "[[2]]\n"
    for _ in ("live", "from history"):
        desk.panel.show_page("Tools")
        table = desk.panel.calls.table
        assert [table.topLevelItem(row).text(0) for row in range(table.topLevelItemCount())] == ["OK", "Failed"]
        desk.click_row(table, table.model().index(1, 0))
        assert "read-only" in desk.panel.calls.whole.toPlainText()
        desk.shot("tool-calls")
        desk.panel.replay(ui.wait(desk.window.service.history.get(result.id)))


def test_a_search_provider_is_tried_and_a_servers_tools_are_chosen(desk, project):
    ui, web = desk.ui, Web()
    web.fallback = lambda request: request.reply(b'{"results": [{"url": "https://own.test/"}]}')
    try:
        settings = settings_page(desk.launch(project), "Web search")
        desk.click("Choose provider", settings)
        form = desk.ui.dialog("Choose a search provider")
        desk.click("Brave Search", form)
        fill(desk, form, {"URL": web.url})
        desk.click("Save", form)
        desk.sees("needs an API key", form)
        ui.screenshot(form, "tools-provider-form")
        desk.click("SearXNG", form)
        fill(desk, form, {"URL": web.url})
        desk.click("Save", form)
        desk.click("Try a search", settings)
        desk.sees("SearXNG gave 1 result", settings)
        ui.screenshot(settings, "tools-search")
    finally:
        web.stop()

    settings.show_page("Attached servers")
    desk.click("Attach server", settings)
    form = desk.ui.dialog("Attach an MCP server")
    fill(desk, form, {"Name": "notes", "Command": shlex.join([sys.executable, str(NOTES)])})
    ui.screenshot(form, "tools-server-form")
    desk.click("Connect", form)
    chooser = desk.ui.dialog("The tools of notes")
    desk.sees("Erase every note.", chooser)
    chooser.findChildren(QCheckBox)[0].click()
    ui.screenshot(chooser, "tools-chooser")
    desk.click("Offer these", chooser)
    desk.sees("1 of 6 tools", settings)
    ui.screenshot(settings, "tools-servers")
    assert ui.wait(desk.window.service.tools.setup.server("notes")).chosen == ("add",)
    desk.click("Close", settings)
    desk.click("Run options")
    ui.screenshot(desk.ui.dialog("Run options"), "tools-run-options")
    desk.click("Cancel", desk.ui.dialog("Run options"))
