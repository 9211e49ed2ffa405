"""A project's own Dockerfile, from consent to figures drawn in its image."""

import os
import uuid
import venv

import pytest

from helse_desktop.boxes.packages.science import SCIENCE
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from tests.support.images import engine, workshop
from tests.support.package_servers import index, wheel
from tests.support.processes import running, unique_sleep

__all__ = ["engine", "index", "workshop"]

PLOTS = """\
import matplotlib.pyplot as plt
import pandas as pd
import tiny

print(open("/note").read().upper(), tiny.VERSION)
sales = pd.DataFrame({"coffee": [3, 5, 4, 8], "tea": [2, 2, 5, 6]})
sales.plot(title="Sales")
plt.show()
sales.plot.bar()
plt.show()
"""


@pytest.fixture
def ui_environ(index):
    return dict(os.environ)


def test_a_projects_dockerfile_is_built_and_a_script_with_one_more_package_plots_in_it(
    ui, desk, docker, workshop, project, index
):
    # A step that the engine has cached prints nothing.
    workshop.dockerfile(f"RUN echo built-$((6 * 7)) | tee /note # {uuid.uuid4()}", base="helse-sandbox")
    index.add(wheel("tiny"))
    desk.launch(project).paste(PLOTS)
    desk.sees("Installed", desk.window.preflight.audit)  # The base image has it.
    desk.shot("image-needed")
    desk.click("Approve and run")
    desk.click("Cancel", ui.dialog())
    desk.finish()
    assert desk.window.controller.run is None
    assert workshop.image_id() is None

    desk.click("Approve and run")
    consent = ui.dialog()
    assert "tee /note" in ui.field(consent, "Dockerfile").code()
    assert desk.run(lambda: ui.click(consent, "Approve and build")).status is Status.FAILED
    assert "built-42" in desk.console

    desk.click("Add the package tiny")
    desk.sees("This run needs your approval")
    desk.sees("Installs the package tiny", desk.window.preflight.access)
    assert index.downloads() == []
    result = desk.approve_and_run()
    assert result.status is Status.OK, desk.console
    assert result.stdout.split() == ["BUILT-42", "1.0"]
    assert (desk.panel.outputs.isVisible(), desk.panel.outputs.list.count()) == (True, 2)
    assert [artifact.name for artifact in result.artifacts] == ["figure-1.png", "figure-2.png"]
    desk.sees("640 \N{MULTIPLICATION SIGN} 480")
    assert workshop.name in desk.window.status.where.text()
    desk.shot("image-built")

    ui.wait(desk.window.documents.open(project / "sandbox.Dockerfile")).edit.appendPlainText("RUN echo edited")
    desk.click("Build")
    consent = ui.dialog()
    assert "RUN echo edited" in ui.field(consent, "Dockerfile").code()
    ui.click(consent, "Cancel")


def test_a_missing_package_is_offered_before_the_run_and_never_installed_unasked(at_jail, docker, index, project):
    desk = at_jail
    index.add(wheel("tiny"))
    (project / "node_modules/left-pad").mkdir(parents=True)
    desk.paste("const pad = require('left-pad');")
    desk.sees("Installed", desk.window.preflight.audit.needs)
    desk.paste("import tiny\nprint(tiny.VERSION)")
    for level in ("Docker", "Jail"):
        desk.choose_level(level)
        desk.sees(f"{level} does not seem to have tiny.")
    desk.shot("package-offered")
    desk.click("Add to this run")
    desk.sees("Installs the package tiny", desk.window.preflight.access)
    assert index.downloads() == []
    assert desk.approve_and_run().stdout == "1.0\n"


def test_one_click_in_the_editor_gives_the_jail_the_science_libraries(ui, at_jail, index, project):
    desk = at_jail
    venv.create(project / ".venv", symlinks=True)  # This machine's own Python may have them.
    index.add(*map(wheel, SCIENCE))
    desk.paste("import scipy\nprint(scipy.VERSION)")
    desk.click("Install the science libraries", desk.window.packages)
    ui.sees(settings := ui.dialog(), "pandas 1.0")
    ui.click(settings, "Close")
    desk.sees("Installed", desk.window.preflight.audit.needs)
    ui.until(lambda: "does not seem to have" not in desk.text())
    assert desk.run().stdout == "1.0\n"


def test_a_broken_dockerfile_opens_at_its_line(ui, desk, docker, workshop, project):
    path = workshop.dockerfile("RUN true", "COPY missing.txt .")
    desk.launch(project).paste("print(1)")
    desk.click("Open it")
    ui.until(lambda: desk.window.documents.current.path == path)
    assert desk.edit.line() == 3


def test_closing_the_window_during_a_build_ends_the_build(ui, desk, docker, workshop, project):
    sleep = unique_sleep()
    workshop.dockerfile(f"RUN {sleep}")
    desk.launch(project).paste("print(1)")
    desk.click("Approve and run")
    run = desk.start(lambda: ui.click(ui.dialog(), "Approve and build"))
    ui.until(lambda: running(sleep))
    ui.button(desk.window.top, "Cancel")
    desk.shot("preparing")
    desk.quit()
    ui.until(lambda: not running(sleep))
    assert workshop.image_id() is None
    service = Service(desk.environ)
    assert ui.wait(service.history.get(run.id)).status is Status.STOPPED
    ui.wait(service.close())


def test_closing_the_window_ends_a_build_that_the_images_page_began(ui, desk, docker, workshop, project):
    sleep = unique_sleep()
    workshop.dockerfile(f"RUN {sleep}")
    desk.launch(project).click("Images")
    desk.click("Build", desk.window.pages.images)
    ui.click(ui.dialog(), "Approve and build")
    ui.until(lambda: running(sleep))
    desk.quit()
    ui.until(lambda: not running(sleep))
    assert workshop.image_id() is None
