"""`helse audit`: what a script will do, without running it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import printable
from helse_desktop.cli.answer_options import answer_options, take_answer_options
from helse_desktop.cli.common import json_option, pass_service, print_json, project_of, project_option, say
from helse_desktop.cli.options import after_option, code_option, given, run_options, trust_option
from helse_desktop.cli.script_input import read_script, script_of_step
from helse_desktop.model.findings import Audit, Severity

if TYPE_CHECKING:
    from helse_desktop.model.policy import Policy
    from helse_desktop.service.core import Service

_COLOURS = {Severity.INFO: "blue", Severity.WARNING: "yellow", Severity.DANGER: "red"}
_MAX_NEEDS = 12


@click.command()
@click.argument("file", required=False)
@code_option
@answer_options
@project_option
@after_option
@run_options()
@trust_option
@json_option
@pass_service
async def audit(
    service: Service,
    file: str | None,
    code: str | None,
    after: str | None,
    project: Path | None,
    trust_project: bool,
    as_json: bool,
    **options: object,
) -> int:
    """Say what a script will do, without running it.

    Exits 1 when there is a danger, or when the policy would refuse the script.
    """
    from helse_desktop.service.exports.runs import Request

    with_choices = take_answer_options(options)
    of_step = await script_of_step(service, file, project, after) if code is None else None
    text, path, encoding = of_step or read_script(file, code)
    folder, chosen = project_of(service, project), given(options)
    request = Request(text, path, project=folder, options=chosen, trust_project=trust_project, encoding=encoding)
    result, notices = await service.explain(with_choices(replace(request, after=after)))
    settings = await service.settings.resolve(folder, chosen, trust_project=trust_project)
    for notice in notices:
        say(notice)
    if as_json:
        print_json(result.to_json())
    else:
        for line in _report(result, settings.policy):
            click.echo(line)
    return int(result.has_danger or bool(result.refusal))


def _report(result: Audit, policy: Policy) -> Iterator[str]:
    yield click.style(f"{result.language.label}. {result.summary}.", bold=True)
    width = max((len(str(finding.line)) for finding in result.findings), default=0)
    if result.findings:
        yield ""
    for finding in result.findings:
        rule = click.style(f"[{finding.rule}]", dim=True)
        severity = click.style(f"{finding.severity:<7}", fg=_COLOURS[finding.severity], bold=True)
        yield f"  {severity}  line {finding.line:<{width}}  {finding.action} {rule}"
        if finding.outcome:
            yield " " * (width + 18) + click.style(finding.outcome, dim=True)
    if needs := [(kind, names) for kind, names in vars(result.needs).items() if names]:
        yield ""
    for kind, names in needs:
        shown = ["(chosen at run time)" if name == "*" else printable(name) for name in names[:_MAX_NEEDS]]
        more = f" and {len(names) - _MAX_NEEDS:,} more" if len(names) > _MAX_NEEDS else ""
        yield f"  {kind.capitalize():<9}{', '.join(shown)}{more}"
    if flags := _granting_options(result, policy):
        yield f"\nTo grant what it needs, run it with: {printable(shlex.join(flags))}"
    if result.refusal:
        yield click.style(f"\nIt would be refused. {result.refusal}", fg="red")
    elif result.validated and not result.needs_attention:
        yield click.style("\nThe audit is advice, and can miss things.", dim=True)


def _granting_options(result: Audit, policy: Policy) -> list[str]:
    from helse_desktop.service.exports.audit import host_grant, package_grant, secret_grant

    if result.has_danger:  # A ready-made way to let it through would be the wrong nudge.
        return []
    policy = replace(policy, allowed_hosts=result.allowed_hosts)
    grants = [("--allow-host", host_grant(name, policy)) for name in result.needs.hosts[:_MAX_NEEDS]]
    grants += [("--with", package_grant(name, policy)) for name in result.needs.packages[:_MAX_NEEDS]]
    grants += [("--secret", secret_grant(name, policy)) for name in result.needs.secrets[:_MAX_NEEDS]]
    return [word for flag, grant in grants if grant.value for word in (flag, grant.value)]
