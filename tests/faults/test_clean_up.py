"""A fault while a run is being cleared away costs neither its result nor its changes."""

import pkgutil

import pytest

from helse_desktop.base.errors import HelseError
from helse_desktop.model.events import Notice, Status


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("runs.access:Access.close", RuntimeError("injected")),
        ("runs.fresh_box:FreshBox._close", HelseError("injected")),
        ("runs.fresh_box:FreshBox.give_back", OSError("injected")),
        ("runs.project_copy:ProjectCopy.close", RuntimeError("injected")),
    ],
)
async def test_the_result_is_stored_with_a_warning_and_can_be_applied(
    run, service, project, jail, monkeypatch, step, error
):
    place, _, name = step.rpartition(".")
    owner = pkgutil.resolve_name(f"helse_desktop.{place}")
    real = getattr(owner, name)

    async def failing(*arguments):
        await real(*arguments)
        raise error

    monkeypatch.setattr(owner, name, failing)
    result = await run("echo made > made.txt; echo done", level=jail, language="bash")
    stored = await service.history.get(result.id)
    assert (stored.status, stored.stdout) == (Status.OK, "done\n")
    notices = [event for event in await service.history.events(result.id) if isinstance(event, Notice)]
    assert any(notice.warning and "injected" in notice.text for notice in notices)
    await service.reviews.apply(result.id)
    assert (project / "made.txt").read_text() == "made\n"
