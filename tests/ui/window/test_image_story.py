"""A project's own Dockerfile, from consent to a run in its image."""

from helse_desktop.events import Status
from helse_desktop.service.core import Service
from tests.support.images import engine, workshop
from tests.support.processes import running, unique_sleep

__all__ = ["engine", "workshop"]


def test_a_projects_dockerfile_is_approved_built_and_run_in(ui, desk, docker, workshop, project):
    workshop.dockerfile("RUN echo built-$((6 * 7)) | tee /note")
    desk.launch(project).paste("print(open('/note').read().upper())")
    desk.shot("image-needed")
    desk.click("Approve and run")
    desk.click("Cancel", ui.dialog())
    desk.finish()
    assert desk.window.controller.run is None
    assert workshop.image_id() is None

    desk.click("Approve and run")
    consent = ui.dialog()
    assert "tee /note" in ui.field(consent, "Dockerfile").code()
    assert desk.run(lambda: ui.click(consent, "Approve and build")).status is Status.OK
    assert "built-42" in desk.console
    assert "BUILT-42" in desk.console
    assert workshop.name in desk.window.status.where.text()
    desk.shot("image-built")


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
