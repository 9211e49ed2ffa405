import os

import pytest

from helse_desktop.config.options import OPTIONS
from helse_desktop.ui.settings.dialog import SettingsDialog
from helse_desktop.ui.settings.fields import SettingRow
from helse_desktop.ui.theme.current import theme
from helse_desktop.ui.widgets.labels import Label
from tests.support.past_runs import record
from tests.ui.driving import unnamed_controls


@pytest.fixture
def ui_environ():
    return dict(os.environ, HELSE_DISK_MB="300")


@pytest.fixture
def dialog(ui, ui_service, project):
    widget = SettingsDialog(ui_service)
    widget.set_project(project)
    ui.show(widget, 860, 620)
    ui.sees(widget, "Changes are saved at once")
    return widget


@pytest.fixture
def saved(ui_service):
    path = ui_service.settings.path
    return lambda: path.read_text() if path.exists() else ""


def retype(ui, field, text):
    field.selectAll()
    ui.type(field, text)


def test_every_setting_that_can_be_saved_has_a_named_control(ui, dialog):
    shown = {row.option.name for row in dialog.findChildren(SettingRow)}
    assert {name for name, option in OPTIONS.items() if option.variable} - shown == {"e2b_api_key", "idle_timeout"}
    assert unnamed_controls(dialog) == []
    for title in ("General", "Runs", "Limits", "Docker"):
        dialog.show_page(title)
        ui.screenshot(dialog, f"settings-{title.lower()}")


def test_a_change_is_saved_at_once_and_can_be_reset(ui, dialog, saved):
    changes = []
    dialog.changed.connect(lambda: changes.append(saved()))
    dialog.show_page("Limits")
    field = ui.field(dialog, "Time limit")
    retype(ui, field, "2 min\n")
    ui.sees(dialog, "Your setting")
    assert (field.text(), dialog.isVisible()) == ("120", True)
    assert "HELSE_TIMEOUT=120" in changes[0]
    ui.click(dialog, "Reset time limit")
    ui.until(lambda: field.text() == "60")
    assert "HELSE_TIMEOUT" not in saved()


def test_text_still_being_typed_is_saved_on_closing(ui, dialog, saved):
    dialog.show_page("Runs")
    ui.click(ui.field(dialog, "Audit warnings"))
    ui.type(ui.field(dialog, "Allowed imports"), "json, re")
    ui.click(dialog, "Close")
    ui.until(lambda: "HELSE_VALIDATION=off\nHELSE_ALLOWED_IMPORTS=json,re" in saved())


def test_nonsense_is_explained_in_place_and_not_saved(ui, dialog, saved):
    dialog.show_page("Limits")
    field = ui.field(dialog, "Memory limit")
    retype(ui, field, "<b>lots\n")
    ui.sees(dialog, 'Not saved. Memory limit cannot be "<b>lots".')
    ui.screenshot(dialog, "settings-rejected")
    assert (field.text(), saved()) == ("<b>lots", "")
    retype(ui, field, "512\n")
    ui.until(lambda: "Not saved" not in ui.text(dialog))
    assert "HELSE_MEMORY_MB=512" in saved()


def test_an_overridden_or_broken_value_names_its_source(ui, ui_service, dialog, project):
    (project / ".env").write_text("\nHELSE_TIMEOUT=5\n")
    ui_service.settings.path.write_text("HELSE_PROCESSES=many\n")
    dialog.show_page("Limits")
    dialog.refresh()
    ui.sees(dialog, f"Helse uses 5, from HELSE_TIMEOUT in {project}/.env, line 2.")
    ui.sees(dialog, "Helse uses 300, from HELSE_DISK_MB in the environment.")
    ui.sees(dialog, 'line 1, cannot be "many"')
    ui.click(dialog, "Reset process limit")
    ui.until(lambda: '"many"' not in ui.text(dialog))


def test_the_theme_changes_at_once_and_is_remembered(ui, ui_service, dialog):
    ui.press(ui.field(dialog, "Theme"), "End")
    ui.until(lambda: theme().is_dark)
    assert ui.wait(ui_service.settings.theme()) == "dark"


def test_a_project_is_trusted_and_distrusted(ui, ui_service, dialog, project):
    (project / ".env").write_text("HELSE_NETWORK=on\nHELSE_TIMEOUT=600\n")
    dialog.refresh()
    ui.sees(dialog, "HELSE_NETWORK=on")
    ui.screenshot(dialog, "settings-trust")
    ui.click(dialog, "Trust project")
    ui.sees(dialog, "You trust these lines")
    assert ui.wait(ui_service.settings.resolve(project)).policy.network
    ui.click(dialog, "Stop trusting")
    ui.sees(dialog, "Helse ignores these lines")
    assert not ui.wait(ui_service.settings.resolve(project)).policy.network


def test_freeing_space_applies_the_limit_and_says_what_it_kept(ui, ui_service, dialog, saved):
    for pinned in (True, False, False):
        record(ui_service.parts.history, pinned=pinned)
    retype(ui, ui.field(dialog, "Runs to keep"), "1\n")
    ui.until(saved)
    ui.click(dialog, "Free space now")
    ui.sees(dialog, "Deleted 1 run")
    ui.sees(dialog, "Kept beyond the limit: 1 pinned.")


def test_another_panel_can_be_added_as_a_page(ui, dialog):
    dialog.add_page("Secrets", "key", Label("Another page"))
    dialog.show_page("Secrets")
    ui.sees(dialog, "Another page")
