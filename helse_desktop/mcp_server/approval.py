"""Asking the person about a run: in an open window if there is one, else through the client."""

from __future__ import annotations

import asyncio
import time

from helse_desktop.base.errors import RefusedError
from helse_desktop.base.text import format_duration, printable
from helse_desktop.mcp_server.call import Call
from helse_desktop.mcp_server.limits import ServerLimits
from helse_desktop.model.agent_steps import Answer, Question
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Plan

PATIENCE_S = 600
MAX_ELICITED_CODE = 20_000  # A client's dialog is no place to read more, and nobody should approve what is cut.
_LOOK_EVERY_S = 0.1
_DECLINED = "The person did not approve this run."
_ASK_THEM = "Ask them what they would like instead."


async def obtain_approval(service: Service, limits: ServerLimits, call: Call, plan: Plan, about: str) -> None:
    """Raises RefusedError with the reason, unless the person approves. `about` names all that the run depends on."""
    question, packages = plan.question, limits.approval(plan.script.language).other_packages(plan)
    if not call.client.has_answer(about) and await _ask_in_window(service, call, question):
        return
    if limits.elicitation and call.client.can_ask and len(plan.shown_code) <= MAX_ELICITED_CODE:
        call.update(message="Waiting for approval in the agent's own app")
        if not await call.client.ask(_as_text(question, plan), about):
            raise RefusedError(_DECLINED, _ASK_THEM)
        return
    way = "" if limits.elicitation and call.client.can_ask else ", and this client cannot be used to ask"
    other = f"add --with {packages[0]}" if packages else "add --yes"
    raise RefusedError(
        f"This run needs the person's approval, because {_why(plan, packages)}. Helse's window is not open{way}.",
        f"Ask them to open Helse Desktop and then try again, or to {printable(other)} to the server's options.",
    )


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


def _why(plan: Plan, packages: list[str]) -> str:
    if packages:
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
    code = [f"{number} | {line}" for number, line in enumerate(plan.shown_code.removesuffix("\n").split("\n"), 1)]
    return "\n".join(map(printable, [*lines, *question.cautions, *question.notices, "", *code]))
