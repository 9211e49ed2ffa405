"""run_code, run_command and audit_code."""

from __future__ import annotations

import asyncio
import json
from dataclasses import replace

from helse_desktop.base.errors import HelseError, RefusedError
from helse_desktop.base.threads import uncancellable
from helse_desktop.mcp_server.approval import obtain_approval
from helse_desktop.mcp_server.call import Call
from helse_desktop.mcp_server.context import Handler, ToolContext
from helse_desktop.mcp_server.replies import MAX_LISTED, images_of, run_reply
from helse_desktop.model.answers import AnswerError
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Output, Progress, SetupOutput, Stage, StageStarted, Status
from helse_desktop.model.languages import SHELL, USUAL, Language
from helse_desktop.model.results import blank_result, result_of_error
from helse_desktop.service.exports.listing import title_of
from helse_desktop.service.exports.runs import Approval, ApprovalNeededError, Plan, Request, Run
from helse_desktop.service.exports.tools import Arguments, Tool, ToolResult, takes, text_argument

_MAX_NOTICES = 20
_RUN_AGAIN = "This call started a new interpreter: send the earlier code again if you need them."
_STAGE_WORDS = {
    Stage.PACKAGE: "Preparing",
    Stage.START: "Starting the sandbox",
    Stage.EXECUTE: "Running",
    Stage.COLLECT: "Looking for changes",
    Stage.REPORT: "Saving the result",
}


def _names(description: str) -> dict[str, object]:
    name = {"type": "string", "minLength": 1, "maxLength": 300}
    return {"type": "array", "items": name, "maxItems": 100, "description": description}


_CODE = {"code": text_argument("The whole program.")}
*_OTHERS, _LAST = Language
_LANGUAGE = {"language": text_argument(f"{', '.join(_OTHERS)} or {_LAST}. Detected if left out.")}
_TIMEOUT = {"timeout": {"type": "number", "exclusiveMinimum": 0, "description": "Seconds, up to the server's limit."}}
_SECRETS = {"secrets": _names("Which of the server's secrets this run may use. None if left out.")}
_PACKAGES = {"packages": _names("Packages to install for this run, such as pandas==2.2.3. The person is asked.")}
_AS_A_CELL = (
    "Run Python as a notebook cell, in one IPython that keeps its variables for later calls with this option. "
    "The value of its last expression is printed. Magics, ! lines and top-level await work."
)
_KEEP_VARIABLES = {"keep_variables": {"type": "boolean", "description": _AS_A_CELL}}

RUN_CODE = Tool(
    "run_code",
    "Run a program in a sandbox, among the files that the file tools see. Files last from call to call; variables do "
    "only with keep_variables. Print what you need to know. Figures and new image files come back as images. "
    "Markdown with several named files or patches also works: they are all written, and then its entry script runs.",
    takes(_CODE, _LANGUAGE | _TIMEOUT | _PACKAGES | _SECRETS | _KEEP_VARIABLES),
)
RUN_COMMAND = Tool(
    "run_command",
    "Run a Bash command in a sandbox, among the files that the file tools see. It gets no input.",
    takes({"command": text_argument("A command, or several lines of them.")}, _TIMEOUT | _SECRETS),
)
AUDIT_CODE = Tool(
    "audit_code",
    "Say what a program would read, write, contact and need, without running it. The audit is advice.",
    takes(_CODE, _LANGUAGE),
    read_only=True,
)


async def run_code(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    is_cell = bool(arguments.get("keep_variables"))
    language = arguments.get("language") or (USUAL if is_cell else None)
    request = context.limits.request(arguments["code"], agent=call.client.name, language=language)
    return await _run(context, call, replace(request, keeps_variables=is_cell), arguments)


async def run_command(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    request = context.limits.request(arguments["command"], agent=call.client.name, language=SHELL, name="command.sh")
    return await _run(context, call, request, arguments)


async def audit_code(context: ToolContext, call: Call, arguments: Arguments) -> ToolResult:
    request = context.limits.request(arguments["code"], language=arguments.get("language"))
    call.update(title=f"Audit: {_title(request)}")
    async with context.turn(call):
        audit = await context.service.audit(request)
    call.update(code=request.code, language=audit.language)
    answer = audit.to_json()
    answer["findings"] = answer["findings"][:MAX_LISTED]
    answer["needs"] = {kind: names[:MAX_LISTED] for kind, names in answer["needs"].items()}
    if max(len(audit.findings), *map(len, vars(audit.needs).values())) > MAX_LISTED:
        answer["notices"] = [f"Each list is cut to its first {MAX_LISTED} items."]
    return ToolResult(json.dumps(answer), answer, summary=audit.summary)


RUN_TOOLS: list[tuple[Tool, Handler]] = [(RUN_CODE, run_code), (RUN_COMMAND, run_command), (AUDIT_CODE, audit_code)]


async def _run(context: ToolContext, call: Call, request: Request, arguments: Arguments) -> ToolResult:
    call.update(title=_title(request))
    notices: list[str] = []
    try:
        wishes = arguments.get("timeout"), arguments.get("packages", ()), arguments.get("secrets", ())
        try:
            request, approval = await context.limits.granting(context.service, request, *wishes)
        except AnswerError:  # Its patch may fit once the files have caught up.
            async with context.turn(call):
                request, approval = await context.limits.granting(context.service, request, *wishes)
        # The turn is held while the person reads, so that the files which the audit saw are the ones that run.
        async with context.alone(call):
            if request.keeps_variables:
                request, approval, gone = await _after_last_cell(context, request, approval)
                notices += [f"{gone}, so earlier variables are gone. {_RUN_AGAIN}"] if gone else []
            run = await _start(context, call, request, approval)
            call.update(code=run.plan.shown_code, language=run.plan.script.language)
            try:
                await _see_through(context, run, call)
            finally:
                if request.keeps_variables and context.service.cells.has_run(run.id):
                    context.last_cell = run.id
        result = await run.wait()
        if call.is_stopped:
            notices.append("The person stopped this run.")
    except HelseError as error:
        result = replace(result_of_error(error), origin=request.origin, agent=request.agent)
    call.update(has_changes=result.review is ReviewState.PENDING)
    call.end(result.status, result.message)
    images, about_images = await asyncio.to_thread(images_of, result.artifacts) if result.artifacts else ([], [])
    return run_reply(result, [*notices, *result.notices[:_MAX_NOTICES], *about_images], images)


async def _after_last_cell(context: ToolContext, request: Request, approval: Approval) -> tuple[Request, Approval, str]:
    """The request for the connection's interpreter, or else for a new one, with why the last one cannot serve."""
    if context.last_cell is None:
        return request, approval, ""
    cells = context.service.cells
    plan = await context.service.prepare(replace(request, follows=context.last_cell))
    if gone := cells.why_gone(plan):
        return request, approval, gone
    installed = (await context.service.history.get(context.last_cell)).policy.packages  # The person has approved them.
    return (
        replace(request, follows=context.last_cell),
        replace(approval, packages=(*(approval.packages or ()), *installed)),
        "",
    )


async def _start(context: ToolContext, call: Call, request: Request, approval: Approval) -> Run:
    while True:
        try:
            run = await context.service.start(request, approval)
        except ApprovalNeededError as needed:
            approval = await _ask(context, call, needed.plan, approval)
        else:
            context.edits += not run.is_refused
            return run


async def _ask(context: ToolContext, call: Call, plan: Plan, approval: Approval) -> Approval:
    call.update(code=plan.shown_code, language=plan.script.language)
    try:
        await obtain_approval(context.service, context.limits, call, plan, f"{plan.digest} {context.edits}")
    except RefusedError as refusal:
        return approval.denied(str(refusal))
    return approval.of(plan)


async def _see_through(context: ToolContext, run: Run, call: Call) -> None:
    """On cancellation, the run is stopped, and what it has changed is stored before the next call begins."""
    call.on_stop = run.stop
    call.update(run_id=run.id)
    run.close_stdin()
    try:
        async for batch in run.follow():
            for event in batch:
                if isinstance(event, Output):
                    call.add_output(event.text)
                elif isinstance(event, SetupOutput):
                    call.add_output(event.untrusted_text)
                elif isinstance(event, StageStarted):
                    call.update(message=_STAGE_WORDS[event.stage])
                elif isinstance(event, Progress):
                    call.update(message=event.label)
    except asyncio.CancelledError:
        if not context.is_closing:  # Some clients give up on any call after a minute, and then repeat it.
            run.stop_after_set_up()
            call.update(message="Finishing the set-up of a call that the agent has cancelled")
            await _note_changes(run, call)
        raise
    finally:
        if not run.ended:
            run.stop()
            await uncancellable(_note_changes(run, call))


async def _note_changes(run: Run, call: Call) -> None:
    call.update(has_changes=(await run.wait()).review is ReviewState.PENDING)


def _title(request: Request) -> str:
    return title_of(replace(blank_result(Status.RUNNING), code=request.code))
