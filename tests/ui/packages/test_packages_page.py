import pytest

from helse_desktop.boxes.packages.science import SCIENCE
from helse_desktop.runs.plan import Request
from helse_desktop.ui.packages.page import PackagesPage
from helse_desktop.ui.packages.strip import PackagesStrip
from tests.support.package_servers import index, wheel  # noqa: F401
from tests.support.running import result_of
from tests.ui.driving import unnamed_controls


@pytest.fixture(autouse=True)
def server(helse_home, index):  # noqa: F811
    return index


@pytest.fixture
def page(ui, ui_service):
    return ui.show(PackagesPage(ui_service), 640, 480)


def test_one_click_installs_the_science_libraries(ui, ui_service, page, server):
    server.add(*map(wheel, SCIENCE))
    ui.screenshot(page, "packages-empty")
    assert unnamed_controls(page) == []

    ui.click(page, "Install the science libraries")
    ui.sees(page, "pandas 1.0")
    assert ui.wait(ui_service.packages.science(None))

    ui.click(page, "Remove the science libraries")
    ui.sees(page, "Freed")
    assert ui.wait(ui_service.packages.science(None)) is None


def test_an_install_shows_its_log_can_be_stopped_and_says_why_it_failed(ui, page, server):
    server.answering.clear()
    ui.click(page, "Install the science libraries")
    ui.until(lambda: "Installing with uv" in page.log.text())
    ui.click(page, "Stop")
    ui.sees(page, "Nothing was installed")

    server.answering.set()
    ui.click(page, "Install the science libraries")
    ui.sees(page, "No matching distribution found")
    assert page.log.isVisible()
    ui.screenshot(page, "packages-failed")


def test_a_missing_import_is_offered_and_its_set_can_be_removed(ui, ui_service, server, project):
    server.add(wheel("tiny"))
    (project / "requirements.txt").write_text("tiny\n")
    strip, asked = ui.show(PackagesStrip(ui_service), 800, 60), []
    strip.packages_requested.connect(asked.extend)

    def plan_with(packages):
        options = {"level": "host", "with": packages}
        return ui.wait(ui_service.prepare(Request("import tiny, json", project=project, options=options)))

    strip.show_plan(plan_with([]))
    ui.sees(strip, "Host does not seem to have tiny.")
    assert ui.button(strip, "Use requirements.txt")
    ui.screenshot(strip, "packages-strip")
    ui.click(strip, "Add to this run")
    assert (asked, server.seen) == (["tiny"], [])

    strip.show_plan(plan := plan_with(asked))
    ui.until(lambda: "tiny" not in ui.text(strip))
    assert ui.wait(result_of(ui_service, plan.request)).exit_code == 0
    page = ui.show(PackagesPage(ui_service), 640, 480)
    ui.sees(page, "1 package, used")
    ui.screenshot(page, "packages-kept")
    ui.click(page, "Remove tiny")
    ui.sees(page, "Nothing yet")
