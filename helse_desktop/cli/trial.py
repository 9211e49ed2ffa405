"""`helse apply --test`."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from helse_desktop.base.text import printable
from helse_desktop.cli.approval import once_approved
from helse_desktop.cli.common import say
from helse_desktop.cli.live import LiveOutput
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.reviews import Resolution


async def run_tests(
    service: Service,
    run_id: str,
    command: str | None,
    paths: Collection[str] | None,
    hunks: Mapping[str, Collection[int]],
    on_conflict: Resolution | None,
    *,
    yes: bool,
    shows_output: bool,
) -> RunResult:
    """On just what the apply would write. A `command` that is given is remembered for the project."""
    if command is not None:
        await service.trials.remember(run_id, command)
    request = await service.trials.request(run_id, None, paths, hunks=hunks, on_conflict=on_conflict)
    say(f"Testing with: {printable(request.code)}")
    run = await once_approved(service, request, service.start, yes=yes, question="Run the tests?")
    return await LiveOutput(shows_output=shows_output).watch(run, forward_stdin=False)
