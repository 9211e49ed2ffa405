"""Showing a plan on the terminal, and asking about it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Protocol, TextIO, TypeVar

import click

from helse_desktop.base.text import format_size, normalise_newlines, printable
from helse_desktop.cli.common import TERMINAL, aloud, heeding_ctrl_c, say, say_first, warn
from helse_desktop.cli.packages import suggest_packages
from helse_desktop.cli.script_input import read_script
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.package_facts import details_of
from helse_desktop.service.core import Service
from helse_desktop.service.door import BeforeStart
from helse_desktop.service.exports.runs import Approval, ApprovalNeededError, Plan, Request, Unasked

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_COLOURS = {Severity.DANGER: "red", Severity.WARNING: "yellow", Severity.INFO: None}
_LISTED_UPLOADS = 10
_NOT_APPROVED = "The run was not approved. Approve it when asked, or add --yes."


class Start(Protocol[T_co]):
    def __call__(self, request: Request, approval: Approval, *, before: BeforeStart) -> Awaitable[T_co]: ...


@contextlib.contextmanager
def keyboard() -> Iterator[TextIO | None]:
    """Where a person's answers come from, even when stdin is a pipe; None when nobody is there."""
    with contextlib.ExitStack() as opened:
        source = None
        if sys.stderr.isatty():
            with contextlib.suppress(OSError):
                source = sys.stdin if sys.stdin and sys.stdin.isatty() else opened.enter_context(open(TERMINAL))
        yield source


def has_keyboard() -> bool:
    with keyboard() as answers:
        return answers is not None


async def once_approved(
    service: Service,
    request: Request,
    start: Start[T],
    *,
    yes: bool,
    question: str = "Run it?",
    is_shell: bool = False,
    read_again: Callable[[Request], Request] = lambda request: request,
) -> T:
    """Call `start`, asking on the terminal as often as the service wants an approval.

    A shell has no script to read. `read_again` gives the request as its file is after the person has answered.
    """
    usual = Unasked.TYPED if is_shell else Unasked.COMMAND if request.is_command else Unasked.BY_SETTINGS
    approval = Approval(Unasked.ALL if yes else usual)

    async def before(plan: Plan) -> None:
        if not approval.shown:
            await _show(service, plan, asks=False, can_ask=answers is not None, is_shell=is_shell)
        if plan.obstacle is None:
            await _unlock(service, plan)

    with keyboard() as answers:
        if answers and not yes:
            with aloud():
                await _offer_trust(service, await service.prepare(request), answers)
        while True:
            try:
                return await start(request, approval, before=before)
            except ApprovalNeededError as needed:
                if needed.has_changed:
                    warn(str(needed))
                with aloud():
                    await _show(service, needed.plan, asks=True, can_ask=answers is not None, is_shell=is_shell)
                if answers and _agrees(question, answers):
                    approval, request = approval.of(needed.plan), read_again(request)
                else:
                    approval = approval.denied(_NOT_APPROVED)


def as_saved_now(request: Request) -> Request:
    if request.path is None:
        return request
    code, _, encoding = read_script(str(request.path), None)
    return replace(request, code=code, encoding=encoding)


async def _show(service: Service, plan: Plan, *, asks: bool, can_ask: bool, is_shell: bool) -> None:
    for notice in plan.notices:
        warn(notice)
    if plan.settings.untrusted and not can_ask:
        warn("--trust-project accepts them.")
    if plan.obstacle:
        return
    await suggest_packages(service, plan)
    if asks and can_ask and plan.answer:
        _show_code("The answer", normalise_newlines(plan.request.code), plan.shown_audit.findings)
    elif asks and can_ask and not is_shell:
        _show_code(plan.script.name, plan.script.code, plan.audit.findings)
    _show_plan(plan, in_full=asks, is_shell=is_shell)
    for line in (*plan.batch.notices, plan.batch.summary) if plan.batch else ():
        say(line)


async def _unlock(service: Service, plan: Plan) -> None:
    if names := await service.secrets_for(plan):
        from helse_desktop.cli.secret_prompts import unlock_on_terminal

        await unlock_on_terminal(service, names)
    if plan.policy.level.traits.is_remote:
        from helse_desktop.cli.e2b import unlock_for

        await unlock_for(service, plan)


async def _offer_trust(service: Service, plan: Plan, answers: TextIO) -> None:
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


def _show_code(name: str, code: str, findings: tuple[Finding, ...]) -> None:
    marks = {finding.line: finding.severity for finding in sorted(findings, key=lambda found: found.severity.rank)}
    lines = code.removesuffix("\n").split("\n")
    say(f"{name}:")
    for number, line in enumerate(lines, 1):
        colour = _COLOURS[marks.get(number, Severity.INFO)]
        mark = click.style("!", fg=colour, bold=True) if colour else " "
        gutter = click.style(f"{number:>{len(str(len(lines)))}} |", dim=True)
        click.echo(f"{mark} {gutter} {printable(line)}", err=True)


def _show_plan(plan: Plan, *, in_full: bool, is_shell: bool = False) -> None:
    policy = plan.policy
    for finding in () if is_shell else plan.shown_audit.findings:
        if in_full or finding.severity is not Severity.INFO:
            say(f"{finding.severity.label}, line {finding.line}: {finding.message}", colour=_COLOURS[finding.severity])
    question = plan.question
    if in_full:
        place = plan.files_in_words + plan.start_in_words
        shell = f"A shell at the {policy.level.label} level, {place}, within {policy.memory_mb:,} MB."
        say(shell if is_shell else question.terms)
        for access in question.access:
            warn(f"{access.rstrip('.')}.")
        for line in details_of(plan.packages):
            say(line)
        for host in plan.hosts_to_offer:
            say(f"The code names {host}. You will be asked if it connects; --allow-host {host} allows it now.")
    elif not policy.level.traits.isolates:
        warn("No isolation: the code can do anything that you can.")
        return
    if plan.upload:
        if not in_full:
            warn(f"{plan.upload.summary}.")
        files = [f"{format_size(size):>10}  {printable(path)}" for path, size in plan.upload.files]
        say_first(files, _LISTED_UPLOADS, f"smaller ones, which `{plan.upload.command}` lists")
    for caution in question.cautions:
        warn(caution)


def _agrees(question: str, answers: TextIO) -> bool:
    try:
        with heeding_ctrl_c():
            click.echo(f"{question} [y/N] ", nl=False, err=True)
            return answers.readline().strip().lower() in ("y", "yes")
    except KeyboardInterrupt:
        click.echo(err=True)
        raise click.Abort from None
