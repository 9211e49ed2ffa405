import uuid

import pytest

from helse_desktop.boxes.engine import labels
from helse_desktop.ui.images.page import ImagesPage
from tests.support.images import BASE
from tests.ui.driving import unnamed_controls


@pytest.fixture
def open_page(ui, workshop, ui_service):
    def open_it():
        page = ImagesPage(ui_service, workshop.project)
        page.view.tabs.setCurrentWidget(page.view.log)  # The list of packages would start a container.
        ui.show(page, 950, 600)
        page.edits = []
        page.edit_requested.connect(lambda path, line: page.edits.append((path, line)))
        ui.until(page.view.table.selected)
        return page

    return open_it


def state_of(page, name):
    return next((row.state for row in page.view.table.rows if row.name == name), None)


def cells(table):
    items = map(table.topLevelItem, range(table.topLevelItemCount()))
    return [[item.text(column) for column in range(table.columnCount())] for item in items]


def approve_build(ui, page):
    ui.click(page, "Build")
    ui.click(ui.dialog(), "Approve and build")


def test_a_project_dockerfile_is_shown_approved_built_and_removed(ui, open_page, workshop):
    (workshop.project / "<b>notes.txt").write_text(uuid.uuid4().hex)
    workshop.dockerfile("# A tool \u202e", "COPY *.txt /opt/", "RUN echo building the tool")
    page = open_page()
    assert state_of(page, workshop.name) == "Not built"

    ui.click(page, "Build")
    dialog = ui.dialog()
    assert "# A tool \\u202e\nCOPY *.txt /opt/" in ui.field(dialog, "Dockerfile").toPlainText()
    ui.sees(dialog, "It copies 1 file from the project: <b>notes.txt.")
    assert unnamed_controls(dialog) == []
    ui.screenshot(dialog, "images-consent")
    ui.click(dialog, "Cancel")
    ui.until(lambda: not page.busy)
    assert workshop.image_id() is None

    approve_build(ui, page)
    ui.until(lambda: state_of(page, workshop.name) == "Ready")
    ui.until(lambda: "building the tool\n" in page.view.log.text())

    page.view.tabs.setCurrentWidget(page.view.packages)
    ui.field(page, "Packages")
    ui.screenshot(page, "images-page")
    ui.type(ui.field(page, "Filter packages"), "SETUPTOOLS")
    assert [cells(page.view.packages.table)[0][column] for column in (0, 2)] == ["setuptools", "Python"]
    assert unnamed_controls(page) == []

    (workshop.project / "<b>notes.txt").write_text("newer")
    ui.click(page, "Refresh")
    ui.until(lambda: state_of(page, workshop.name) == "Out of date")

    ui.click(page, "Remove image")
    ui.click(ui.dialog(), "Remove")
    ui.until(lambda: state_of(page, workshop.name) == "Not built")
    assert workshop.image_id() is None


def test_rebuilding_asks_before_it_replaces_an_image_built_by_hand(ui, open_page, workshop):
    workshop.dockerfile()
    workshop.names.append(theirs := workshop.image_id(workshop.by_hand(name=workshop.name)))
    page = open_page()
    ui.click(page, "Rebuild")
    ui.click(ui.dialog(), "Replace")
    ui.click(ui.until(lambda: ui.dialog() if "Approve" in ui.text(ui.dialog()) else None), "Approve and build")
    ui.sees(page, "is ready")
    assert workshop.image_id() != theirs == workshop.image_id(theirs)


def test_a_failed_build_leads_to_its_line(ui, open_page, workshop):
    path = workshop.dockerfile("", "# Tools", "RUN frobnicate --all")
    page = open_page()
    approve_build(ui, page)
    ui.sees(page, "frobnicate: not found")
    ui.click(page, "Go to line 4")
    assert ui.until(lambda: page.edits) == [(path, 4)]
    ui.screenshot(page, "images-failed")


def test_cancel_stops_a_build(ui, open_page, workshop):
    workshop.dockerfile("RUN echo $((6 * 7)) steps to go; sleep 300")
    page = open_page()
    approve_build(ui, page)
    ui.until(lambda: "42 steps to go" in page.view.log.text())
    ui.sees(page, "Step 2 of 3: RUN echo")
    ui.screenshot(page, "images-building")
    ui.click(page, "Cancel")
    ui.sees(page, "The image is as it was before.")
    assert workshop.image_id() is None
    ui.button(page, "Build")


def test_a_pulled_image_is_listed_and_one_without_python_can_be_chosen(ui, open_page, registry):
    name = registry.publish()
    page = open_page()
    ui.click(page, "Pull…")
    ui.type(ui.field(ui.dialog(), "Pull an image"), f" {name} \n")
    ui.sees(page, f"Pulled {name}.")
    ui.until(lambda: "has no Python" in page.view.log.text())
    ui.until(lambda: page.view.table.select(name))
    assert not page.view.remove.isVisible()
    ui.click(page, "Use for this project")
    ui.until(lambda: page.view.table.selected().in_use and page.view.table.selected().name == name)


def test_any_image_on_the_engine_can_be_chosen_for_the_project(ui, open_page, ui_service, workshop):
    page = open_page()
    assert state_of(page, BASE) is None
    ui.press(page.view.everything, "Space")
    ui.until(lambda: page.view.table.select(BASE))
    ui.click(page, "Use for this project")
    ui.until(lambda: page.view.table.selected().in_use)
    assert ui.wait(ui_service.images.need(workshop.project)).name == BASE


def test_a_new_dockerfile_opens_in_the_editor(ui, open_page, workshop):
    page = open_page()
    ui.click(page, "New Dockerfile")
    assert ui.until(lambda: page.edits) == [(workshop.project / "sandbox.Dockerfile", 1)]
    ui.until(lambda: state_of(page, workshop.name) == "Not built")


def test_kept_containers_are_listed_and_removed(ui, open_page, ui_service, workshop):
    marks = {labels.HOME: ui_service.parts.home.id, labels.KEEP: "1", labels.RUN: "a1b2c3"}
    container = workshop.container(labels=marks)
    page = open_page()
    page.view.tabs.setCurrentWidget(page.view.kept)
    assert cells(page.view.kept.table)[0][1:3] == ["a1b2c3", BASE]
    ui.screenshot(page, "images-kept")
    ui.click(page, "Remove container")
    ui.click(ui.dialog(), "Remove")
    ui.sees(page, "No containers are kept")
    assert workshop.api.containers(all=True, filters={"id": container}) == []


def test_a_runtime_that_the_engine_lacks_can_be_given_up(ui, open_page, ui_service):
    ui.wait(ui_service.settings.save({"runtime": "removed-since"}))
    runtime = ui.field(open_page(), "Container runtime")
    assert runtime.currentText() == "removed-since"
    ui.press(runtime, "Home")
    ui.until(lambda: ui.wait(ui_service.settings.own()).policy.runtime is None)


class TestWithoutAnEngine:
    @pytest.fixture
    def ui_environ(self, ui_environ, tmp_path):
        return ui_environ | {"DOCKER_HOST": f"unix://{tmp_path}/none"}

    def test_the_page_gives_the_reason_and_the_fix(self, ui, ui_service, project):
        page = ui.show(ImagesPage(ui_service, project))
        ui.sees(page, "Docker is not running")
        ui.sees(page, "Or point DOCKER_HOST at another engine.")
        ui.click(page, "Check again")
