import asyncio
import threading

import pytest
from PySide6.QtGui import QTextDocumentFragment
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QRadioButton, QSpinBox, QWidget

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import InputError
from helse_desktop.model.languages import Language
from helse_desktop.ui.theme.current import Appearance, color, theme
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.theme.syntax import Span, find_lexer, spans_by_line
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.buttons import Button, IconButton, Segmented
from helse_desktop.ui.widgets.deferred import Deferred
from helse_desktop.ui.widgets.labels import Badge, ElidedLabel, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.tasks import Tasks
from tests.ui.driving import unnamed_controls

ICONS = sorted(path.stem for path in bundled("resources/icons").glob("*.svg") if path.stem != "app")


def contrast(first, second):
    def luminance(name):
        channels = [int(name[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    low, high = sorted((luminance(first), luminance(second)))
    return high / low


@pytest.mark.parametrize("dark", [False, True])
def test_text_has_enough_contrast(dark):
    pairs = [(tone.role, tone.soft_role) for tone in Tone]
    pairs += [(role, Role.SURFACE) for role in Role if role.key.startswith("syntax")]
    pairs += [(Role.MUTED, Role.WINDOW), (Role.ON_ACCENT, Role.ACCENT_FILL), (Role.ON_ACCENT, Role.DANGER_FILL)]
    assert [pair for pair in pairs if contrast(*(role.value[dark] for role in pair)) < 4.5] == []


def test_every_icon_draws_in_the_colour_of_the_current_theme_at_double_size(ui):
    for appearance in (Appearance.DARK, Appearance.LIGHT):
        theme().set_appearance(appearance)
        for name in ICONS:
            image = icon(name, Role.DANGER).pixmap(32, 32).toImage()
            pixels = {image.pixelColor(x, y).rgba() for x in range(32) for y in range(32)}
            assert color(Role.DANGER).rgba() in pixels, name


def test_markup_in_a_name_stays_text(ui):
    name = "<b>x</b> &y"
    label, button = ElidedLabel(name), Button(name)
    assert label.sizeHint().width() >= label.fontMetrics().horizontalAdvance(name)
    assert QTextDocumentFragment.fromHtml(label.toolTip()).toPlainText() == name
    assert button.shortcut().isEmpty()
    assert Label("a\u202eb").text() == "a\\u202eb"


def test_spans_count_utf16_units_and_carry_a_string_across_lines():
    lines = list(spans_by_line('\n"\U0001f600" or """a\nb"""', find_lexer(language=Language.PYTHON)))
    assert len(lines) == 3
    assert Span(5, 2, Role.SYNTAX_KEYWORD) in lines[1]
    assert {span.role for span in lines[2]} == {Role.SYNTAX_STRING}


def test_other_tasks_go_on_while_a_dialog_waits(ui):
    answer = asyncio.ensure_future(dialogs.confirm(ui.show(QWidget()), "Delete it?", "It is gone for good.", "Delete"))
    dialog = ui.dialog()
    assert ui.wait(asyncio.to_thread(sum, [1, 2])) == 3
    ui.screenshot(dialog, "kit-dialog")
    ui.click(dialog, "Delete")
    assert ui.wait(answer) is True


def test_garbage_is_collected_on_the_windows_thread_even_when_a_worker_makes_it(ui):
    threads = []

    class Cycle:
        def __del__(self):
            threads.append(threading.current_thread())

    def litter():
        for _ in range(20_000):
            cycle = Cycle()
            cycle.itself = cycle

    ui.wait(asyncio.to_thread(litter))
    assert set(ui.until(lambda: threads)) == {threading.main_thread()}


def test_a_task_ends_with_its_widget(ui):
    widget = QWidget()
    task = Tasks(widget).start(asyncio.sleep(600))
    widget.deleteLater()
    ui.until(task.cancelled)


def test_an_error_reaches_the_nearest_ancestor_that_shows_errors(ui):
    async def fail():
        raise InputError("No such thing.")

    window, errors = QWidget(), []
    Tasks(window, errors.append)
    Tasks(QWidget(window)).start(fail())
    assert ui.until(lambda: errors)[0].problem == "No such thing."


def test_a_deferred_panel_is_made_once_when_it_is_first_shown(ui):
    place = Deferred(lambda: Button("Late"))
    window = Panel(column(place))
    place.hide()
    ui.show(window)
    assert place.made is None
    place.show()
    assert ui.button(window, "Late") is place.get()


def test_the_kit_is_usable_and_named(ui):
    views, banner, chosen = Segmented("View", [("one", "Unified"), ("two", "Side by side")]), Banner(closable=True), []
    views.chosen.connect(chosen.append)
    banner.show_message(Tone.SUCCESS, "Applied 3 files.", "Undo stays in history.")
    banner.add_button("Undo", banner.hide, icon="undo")
    fields = [QLineEdit("text"), QSpinBox(), QComboBox(), QCheckBox("Check"), QRadioButton("Radio")]
    for field in fields:
        field.setAccessibleName("Field")
    fields[3].setChecked(True)
    buttons = [Button(kind, kind=kind, icon="play") for kind in ("default", "primary", "danger", "ghost", "link")]
    kit = column(
        SectionLabel("The kit"),
        row(*buttons, IconButton("trash", "Delete"), views, STRETCH),
        row(*(Badge(tone, tone) for tone in Tone), *fields),
        *(row(*(IconLabel(name, size=24) for name in ICONS[at : at + 24]), STRETCH) for at in range(0, len(ICONS), 24)),
        banner,
        EmptyState("history", "No runs yet", "Each run is kept here, with its output and its changes."),
        margins=16,
    )
    panel = ui.show(Panel(kit, "window"))
    ui.screenshot(panel, "kit")
    ui.click(panel, "Side by side")
    ui.click(panel, "Undo")
    assert (chosen, views.value(), banner.isVisible()) == (["two"], "two", False)
    assert unnamed_controls(panel) == []
