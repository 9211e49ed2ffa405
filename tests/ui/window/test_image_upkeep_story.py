"""A project whose image comes from its dev container: consent, what it holds, its removal, and keeping a package."""

import json
import os
import uuid

import pytest

from helse_desktop.model.events import Status
from tests.support.images import engine, workshop
from tests.support.package_servers import index, wheel

__all__ = ["engine", "index", "workshop"]


@pytest.fixture
def ui_environ(index):
    return dict(os.environ)


def test_a_dev_container_is_chosen_read_removed_and_given_a_package(ui, desk, docker, workshop, project, index):
    settings = {"image": "helse-sandbox", "containerEnv": {"ID": uuid.uuid4().hex}, "postCreateCommand": "make"}
    (project / ".devcontainer.json").write_text(json.dumps(settings))
    index.add(wheel("tiny"))
    desk.launch(project).paste("if False:\n    import seaborn")
    desk.sees("does not use the project's devcontainer.json")
    script = desk.window.tabs.current
    desk.click("Images")
    page = desk.window.pages.images.docker
    ui.until(lambda: page.view.table.select(workshop.name))
    desk.click("Build", page)
    ui.sees(consent := ui.dialog(), "It skips postCreateCommand.")
    ui.screenshot(consent, "devcontainer-consent")
    ui.click(consent, "Approve and build")
    desk.sees("is ready", page)
    desk.shot("devcontainer-built")

    desk.window.tabs.select(script)
    desk.sees("Installed", desk.window.preflight.audit.needs)
    assert workshop.name in desk.window.status.where.text()
    ui.until(lambda: workshop.api.containers(filters={"ancestor": workshop.name}))  # the box that is started ahead
    desk.click("Images")
    desk.click("Remove image", page)
    ui.click(ui.dialog(), "Remove")
    ui.until(lambda: workshop.image_id() is None)

    desk.window.tabs.select(script)
    desk.window.controller.set_options({"with": ("tiny",)})
    assert desk.approve_and_run().status is Status.OK
    desk.shot("packages-to-keep")
    desk.click("Keep packages…")
    ui.screenshot(ui.dialog(), "keep-packages")
    ui.click(ui.dialog(), "Create")
    ui.until(lambda: desk.window.documents.current.path == project / "sandbox.Dockerfile")
    assert desk.edit.code().startswith("FROM helse-sandbox\nENV ID=") and desk.edit.code().endswith(" tiny\n")
