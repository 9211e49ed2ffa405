import pytest
from PySide6.QtCore import Qt

from tests.support.folders import write
from tests.support.programs import needs

HELPER = """
cat '<b>notes.txt' .env ~/.ssh/id_rsa 2>/dev/null
curl -s {url}
echo started; read word
"""


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("me")))


def lines(view):
    model = view.list.model()
    return [model.index(row).data() for row in range(model.rowCount())]


@needs("curl")
def test_the_tab_fills_in_while_a_run_goes_on_and_puts_surprises_first(ui, home, at_jail, project, web):
    write(project, {"helper": HELPER.format(url=f"http://{web.entry}/"), "<b>notes.txt": "", ".env": "MODE=a\n"})
    desk = at_jail
    desk.paste("import os\nos.system('sh ' + 'repleh'[::-1])")
    desk.show_audit()
    run = desk.start(lambda: desk.click("Approve and run"))
    desk.click("Deny")
    desk.printed("started")
    desk.panel.show_page("Activity")
    view = desk.panel.activity.made

    ui.until(lambda: {"<b>notes.txt", f"{web.entry}, by curl (blocked)"} <= set(lines(view)))
    assert not run.ended
    assert lines(view)[1].startswith("cat tried to read ~/.ssh/id_rsa")
    assert view.list.model().index(1).data(Qt.ItemDataRole.AccessibleTextRole).startswith("Danger: ")
    assert "      cat '<b>notes.txt' .env " in "\n".join(lines(view))

    ui.wait(run.write(b"\n"))
    result = desk.finish()
    shown = lines(view)
    assert shown[2] == "cat looked for .env and did not get it: it is left out of every run."
    desk.shot("activity")

    desk.click_row(view.list, view.list.model().index(0))
    assert lines(view)[1].startswith("Programs it started")
    ui.type(view.filter, "NOTES")
    assert lines(view)[-2:] == ["Files it read  1", "<b>notes.txt"]
    desk.panel.replay(result)
    desk.panel.show_page("Activity")
    assert lines(view) == shown
