"""The window fits a screen of 1280x720, whatever the desktop's font."""

import pytest
from PySide6.QtCore import QRect
from PySide6.QtGui import QFontDatabase

from helse_desktop.ui.theme import fonts
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.notices import Banner, EmptyState


@pytest.fixture(params=["ours", "wide and large"])
def font(request, ui, qapp):
    """The second is as wide as a typewriter's, and a quarter larger."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "ours":
            wide = fonts.mono_font()
            patch.setattr(QFontDatabase, "systemFont", lambda _: type(wide)(wide))
            patch.setattr(fonts, "_POINTS", fonts._POINTS * 1.25)
        qapp.setFont(fonts.ui_font())
        yield request.param
    qapp.setFont(fonts.ui_font())


def test_every_page_and_dialog_fits(font, ui, desk, tmp_path):
    (project := tmp_path / "quarterly-reports-for-the-northern-region").mkdir()
    (project / "notes.txt").write_text("one\n")
    desk.environ.update(HELSE_SANDBOX_TYPE="host", HELSE_ALLOWED_HOSTS="a.test,b.test", HELSE_TIMEOUT="100")
    window = desk.launch(project).window
    too_large = {}

    def look_at(name):
        ui.qtbot.wait(300)  # Pages load, and layouts settle, in later turns of the loop.
        desk.shot(f"small-{font.split()[0]}-{name}")
        needed = window.minimumSizeHint()
        if needed.width() > 1280 or needed.height() > 660 or window.size().toTuple() != (1280, 720):
            too_large[name] = needed.toTuple(), window.size().toTuple()
            window.resize(1280, 720)

    desk.paste("open('notes.txt', 'a').write('two')\nopen('table.csv', 'w').write('a,b')")
    look_at("script")
    result = desk.approve_and_run()
    (project / "notes.txt").write_text("A conflict\n")
    for position in range(desk.panel.tabs.count()):
        desk.panel.tabs.setCurrentIndex(position)
        look_at(desk.panel.tabs.tabText(position).split()[0])
    pages = {
        "past": lambda: window.results.open_past(result),
        "review": lambda: window.results.open_review(result.id),
        "comparison": lambda: window.pages.open_comparison(result, result),
        "images": window.pages.open_images,
        "agents": window.agents.open,
    }
    for name, show in pages.items():
        show()
        look_at(name)
        window.tabs.select(window.tabs.documents[0])
        look_at(f"after-{name}")
    for name in ("settings", "policy", "palette"):
        window.action[name].trigger()
        dialog = ui.dialog()
        ui.qtbot.wait(300)
        ui.screenshot(dialog, f"small-{font.split()[0]}-{name}")
        if not QRect(0, 0, 1280, 690).contains(dialog.rect()):
            too_large[name] = dialog.size().toTuple()
        dialog.reject()
    assert not too_large, str(too_large)


def test_an_empty_state_that_has_been_wide_can_be_narrow_again(ui):
    empty = ui.show(EmptyState("diff", "No changes"))
    needed = empty.minimumSizeHint().width()
    empty.resize(1200, 400)
    ui.qtbot.wait(1)
    assert (empty.width(), empty.minimumSizeHint().width()) == (1200, needed)


def test_a_banners_buttons_go_below_its_words_only_when_it_is_narrow(ui):
    banner = Banner()
    banner.show_message(Tone.INFO, "Jail does not seem to have pandas.")
    buttons = [banner.add_button("Install the libraries", print) for _ in range(3)]
    ui.show(banner, 1200, 120)
    ui.until(lambda: buttons[0].x() > banner.title.geometry().right())
    banner.resize(sum(button.width() for button in buttons) + 200, 120)
    ui.until(lambda: buttons[0].y() > banner.title.geometry().bottom())


def test_a_dialog_is_only_as_tall_as_its_words(ui):
    dialog = Dialog(None, "Apply?", "Helse applies the runs that succeeded. " * 6)
    assert dialog.sizeHint().toTuple() == (460, dialog.heightForWidth(460))


def test_a_file_that_is_no_script_opens_without_the_audit_and_find_keeps_its_room(ui, desk, project):
    (project / "sandbox.Dockerfile").write_text("FROM python:3.11-slim\n")
    window = desk.launch(project / "sandbox.Dockerfile").window
    ui.until(lambda: window.controller.preview.problem)
    desk.settle()
    assert window.preflight.isHidden()
    window.action["enlarge"].trigger()
    window.action["replace"].trigger()
    bar = window.documents.current.find_bar
    ui.until(lambda: bar.height() >= bar.sizeHint().height() and window.upper.height() > 130)
