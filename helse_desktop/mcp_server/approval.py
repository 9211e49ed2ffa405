"""Asking the person about a run: in an open window if there is one, else through the client."""

from __future__ import annotations

import asyncio
import time

from helse_desktop.agents.steps import Answer, Question
from helse_desktop.errors import RefusedError
from helse_desktop.mcp_server.call import Call
from helse_desktop.mcp_server.ceiling import Ceiling
from helse_desktop.policy import Mount
from helse_desktop.runner.plan import Plan
from helse_desktop.service.core import Service
from helse_desktop.text import format_duration, printable

PATIENCE_S = 600
MAX_ELICITED_CODE = 20_000  # A client's dialog is no place to read more, and nobody should approve what is cut.
_LOOK_EVERY_S = 0.1
_DECLINED = "The person did not approve this run."
_ASK_THEM = "Ask them what they would like instead."


def needs_person(plan: Plan, ceiling: Ceiling) -> bool:
    if plan.audit.refusal or not plan.probe.available:  # Approval would not help.
        return False
    return bool(ceiling.beyond(plan)) or (plan.needs_approval and not ceiling.yes)


async def obtain_approval(service: Service, ceiling: Ceiling, call: Call, plan: Plan, about: str) -> None:
    """Raises RefusedError with the reason, unless the person approves. `about` names all that the run depends on."""
    question = question_of(plan)
    if not call.client.has_answer(about) and await _ask_in_window(service, call, question):
        return
    if ceiling.elicitation and call.client.can_ask and len(plan.script.code) <= MAX_ELICITED_CODE:
        call.update(message="Waiting for approval in the agent's own app")
        if not await call.client.ask(_as_text(question, plan), about):
            raise RefusedError(_DECLINED, _ASK_THEM)
        return
    way = "" if ceiling.elicitation and call.client.can_ask else ", and this client cannot be used to ask"
    other = f"add --with {ceiling.beyond(plan)[0]}" if ceiling.beyond(plan) else "add --yes"
    raise RefusedError(
        f"This run needs the person's approval, because {_why(plan, ceiling)}. Helse's window is not open{way}.",
        f"Ask them to open Helse Desktop and then try again, or to {printable(other)} to the server's options.",
    )


def question_of(plan: Plan) -> Question:
    policy = plan.policy
    files = f"in the workspace {policy.workspace}" if policy.workspace else "with no project"
    if plan.staged_project:
        files = f"on a {'read-only ' if policy.mount is Mount.READ_ONLY else ''}copy of {plan.staged_project.name}"
    limits = f"{format_duration(policy.timeout_s)} and {policy.memory_mb:,} MB"
    terms = f"{plan.script.language.label} at the {policy.level.label} level, {files}, within {limits}."
    remembered = [f"Can contact {host}, which you allowed for this project" for host in plan.remembered_hosts]
    cautions = [*(f"Not enforced: {gap}" for gap in plan.probe.not_enforced.values()), *plan.probe.cautions]
    audit, access = plan.audit, (*plan.access, *remembered)
    return Question(plan.digest, terms, audit.summary, audit.findings, access, (*cautions, *plan.notices))


async def _ask_in_window(service: Service, call: Call, question: Question) -> bool:
    """False when no window is open, or the last one closes meanwhile."""
    deadline = time.monotonic() + PATIENCE_S
    try:
        while await service.agents.is_attended():
            if call.step.question is None:
                call.update(question=question, message="Waiting for approval in Helse's window")
            if (answer := await service.agents.answer_to(call.step)) is Answer.APPROVE:
                return True
            if answer is not None:
                raise RefusedError(_DECLINED, _ASK_THEM)
            if time.monotonic() > deadline:
                problem = f"Nobody answered in Helse's window within {format_duration(PATIENCE_S)}."
                raise RefusedError(problem, "Tell the person that the run needs their approval, and try again.")
            await asyncio.sleep(_LOOK_EVERY_S)
        return False
    finally:
        call.update(question=None, message="")


def _why(plan: Plan, ceiling: Ceiling) -> str:
    if packages := ceiling.beyond(plan):
        return f"it installs {printable(', '.join(packages)[:300])}, which the server's options do not cover"
    if plan.audit.needs_attention:
        return f"the audit found {plan.audit.summary}"
    if plan.access:
        return f"of what it may do ({'; '.join(line.rstrip('.') for line in plan.access)})"
    return "Helse is set to ask before every run"


def _as_text(question: Question, plan: Plan) -> str:
    lines = ["Helse: run this code?", question.terms, *(f"{line.rstrip('.')}." for line in question.access)]
    lines += [f"{finding.severity.label}, line {finding.line}: {finding.message}" for finding in question.findings]
    # The margin keeps the code from passing for Helse's own words.
    code = [f"{number} | {line}" for number, line in enumerate(plan.script.code.removesuffix("\n").split("\n"), 1)]
    return "\n".join(map(printable, [*lines, *question.cautions, "", *code]))
