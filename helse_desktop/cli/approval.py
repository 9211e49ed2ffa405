"""Showing a plan on the terminal, and asking about it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import TextIO

import click

from helse_desktop.auditing.findings import Finding, Severity
from helse_desktop.cli.common import TERMINAL, heeding_ctrl_c, say, warn
from helse_desktop.cli.packages import suggest_packages
from helse_desktop.policy import Level, Mount
from helse_desktop.runner.plan import Plan, Request
from helse_desktop.service.core import Service
from helse_desktop.text import format_duration, format_size, printable

_COLOURS = {Severity.DANGER: "red", Severity.WARNING: "yellow", Severity.INFO: None}
_LISTED_UPLOADS = 10
_FILES = {
    Mount.REVIEW: "on a copy of the project",
    Mount.READ_ONLY: "on a read-only copy of the project",
    Mount.READ_WRITE: "on the project itself",
}


@contextlib.contextmanager
def keyboard() -> Iterator[TextIO | None]:
    """Where a person's answers come from, even when stdin is a pipe; None when nobody is there."""
    with contextlib.ExitStack() as opened:
        source = None
        if sys.stderr.isatty():
            with contextlib.suppress(OSError):
                source = sys.stdin if sys.stdin and sys.stdin.isatty() else opened.enter_context(open(TERMINAL))
        yield source


async def approve(
    service: Service,
    request: Request,
    *,
    yes: bool,
    introduce: Callable[[Plan], Awaitable[list[str]]] | None = None,
    question: str = "Run it?",
    is_shell: bool = False,
) -> tuple[Plan, str | None]:
    """The plan, and its digest if it was approved. `introduce` gives more lines to read before the question.

    A shell has no script to read, so it is asked about only when it has more access than a closed box.
    """
    plan = await service.prepare(request)
    with keyboard() as answers:
        if answers and not yes:
            plan = await _offer_trust(service, plan, answers)
        for notice in plan.notices:
            warn(notice)
        if plan.settings.untrusted and not answers:
            warn("--trust-project accepts them.")
        introduction = await introduce(plan) if introduce else []
        if plan.audit.refusal or not plan.probe.available:
            return plan, None
        await suggest_packages(service, plan)
        yes = yes or (is_shell and not plan.access)
        asks = plan.needs_approval and not yes
        if asks and answers and not is_shell:
            _show_code(plan.script.name, plan.script.code, plan.audit.findings)
        _show_plan(plan, in_full=asks, is_shell=is_shell)
        for line in introduction:
            say(line)
        approved = yes or bool(asks and answers and _agrees(question, answers))
    bucket_keys = await service.workspaces.secrets_of(plan.workspace.name) if plan.workspace else ()
    if names := (*plan.secret_names, *bucket_keys):
        from helse_desktop.cli.secret_prompts import unlock_on_terminal

        if approved:
            await unlock_on_terminal(service, names)
    if approved and plan.policy.level is Level.E2B:
        from helse_desktop.cli.e2b import unlock_for

        await unlock_for(service, plan)
    return plan, plan.digest if approved else None


async def _offer_trust(service: Service, plan: Plan, answers: TextIO) -> Plan:
    if plan.project and plan.settings.untrusted:
        warn("The project's .env asks for more than your own settings allow:")
        for line in plan.settings.untrusted:
            say(f"  {line}")
        if _agrees("Trust these settings?", answers):
            await service.settings.trust_project(plan.project, plan.settings.project_digest)
            plan = await service.prepare(plan.request)
    if plan.image and plan.image.untrusted:
        _show_code(str(plan.image.path), plan.image.dockerfile, ())
        warn("This is the project's own Dockerfile. Building it runs its commands with the network on.")
        if _agrees("Trust it?", answers):
            await service.images.trust(plan.image)
            plan = await service.prepare(plan.request)
    return plan


def _show_code(name: str, code: str, findings: tuple[Finding, ...]) -> None:
    marks = {finding.line: finding.severity for finding in sorted(findings, key=lambda found: found.severity.rank)}
    lines = code.removesuffix("\n").split("\n")
    say(f"{name}:")
    for number, line in enumerate(lines, 1):
        colour = _COLOURS[marks.get(number, Severity.INFO)]
        mark = click.style("!", fg=colour, bold=True) if colour else " "
        gutter = click.style(f"{number:>{len(str(len(lines)))}} |", dim=True)
        click.echo(f"{mark} {gutter} {printable(line)}", err=True)


def files_in_words(plan: Plan) -> str:
    if plan.workspace:
        return f"in the workspace {plan.workspace.name}"
    return _FILES[plan.policy.mount] if plan.staged_project else "in an empty folder"


def _show_plan(plan: Plan, *, in_full: bool, is_shell: bool = False) -> None:
    policy = plan.policy
    for finding in () if is_shell else plan.audit.findings:
        if in_full or finding.severity is not Severity.INFO:
            say(f"{finding.severity.label}, line {finding.line}: {finding.message}", colour=_COLOURS[finding.severity])
    if in_full:
        files, memory = files_in_words(plan), f"{policy.memory_mb} MB"
        limits = memory if is_shell else f"{format_duration(policy.timeout_s)} and {memory}"
        say(f"{plan.script.language.label} at the {policy.level.label} level, {files}, within {limits}.")
        for access in plan.access:
            warn(f"{access.rstrip('.')}.")
        for host in plan.hosts_to_offer:
            say(f"The code names {host}. You will be asked if it connects; --allow-host {host} allows it now.")
        for host in plan.remembered_hosts:
            say(f"Can contact {host}, which you allowed for this project.")
    elif policy.level is Level.HOST:
        warn("No isolation: the code can do anything that you can.")
        return
    if plan.upload:
        if not in_full:
            warn(f"{plan.upload.summary}.")
        for path, size in plan.upload.files[:_LISTED_UPLOADS]:
            say(f"  {format_size(size):>10}  {printable(path)}")
        if len(plan.upload.files) > _LISTED_UPLOADS:
            say(f"  and {len(plan.upload.files) - _LISTED_UPLOADS:,} smaller ones, which `{plan.upload.command}` lists")
    for gap in plan.probe.not_enforced.values():
        warn(f"Not enforced: {gap}")
    for caution in plan.probe.cautions:
        warn(caution)


def _agrees(question: str, answers: TextIO) -> bool:
    try:
        with heeding_ctrl_c():
            click.echo(f"{question} [y/N] ", nl=False, err=True)
            return answers.readline().strip().lower() in ("y", "yes")
    except KeyboardInterrupt:
        click.echo(err=True)
        raise click.Abort from None
