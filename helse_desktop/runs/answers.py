"""A request whose code is a chat answer with files or patches: they become a step, and its entry runs on top."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import shlex
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from helse_desktop.auditing.answers.changes import understand
from helse_desktop.auditing.answers.entry import Entry
from helse_desktop.auditing.answers.reading import ChatAnswer, read_answer
from helse_desktop.auditing.answers.understanding import Understanding
from helse_desktop.auditing.distributions import package_key
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, decode, normalise_newlines, printable, some_paths
from helse_desktop.base.threads import uncancellable
from helse_desktop.config.settings import Settings
from helse_desktop.files import records
from helse_desktop.files.errors import disk_errors
from helse_desktop.model.answers import AnswerError, Choices
from helse_desktop.model.findings import Audit
from helse_desktop.model.languages import USUAL
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.model.results import Origin
from helse_desktop.runs.answer_files import AnswerFiles
from helse_desktop.runs.commands import command_line
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, Request, Script
from helse_desktop.runs.script import read_script
from helse_desktop.runs.steps import Steps
from helse_desktop.runs.written_step import write_step

_RECORD = "answer.json"
_STEPS_LOOKED_BACK = 50
_NO_PROJECT = "There is no project, so its files can be tried but not applied. To keep them, {}."


class Taken(NamedTuple):
    request: Request  # with the answer's files as its edits
    script: Script
    notices: list[str]
    answer: Understanding | None  # None when it runs as one script


def take_answer(parts: Parts, request: Request, project: Path | None, settings: Settings) -> Taken:
    """Raises AnswerError if any of its changes is refused."""
    policy = settings.policy

    def as_one_script(*notices: str) -> Taken:
        script, about_script = read_script(request, settings.language, policy.max_code_length)
        return Taken(request, script, [*about_script, *notices], None)

    answer = read_answer(request.code, request.project)
    numbered = {block.number: block for block in answer.blocks}
    if request.blocks and all(number not in numbered or numbered[number].language for number in request.blocks):
        if request.choices:
            raise InputError("--block makes one script of an answer, so it cannot go with --save, --skip or --then.")
        return as_one_script()
    obstacle = _why_no_files(request, policy)
    understood, files = _understood(parts, request, answer, project, with_steps=not obstacle)
    if understood.is_script:
        return as_one_script(*(item.in_words for item in understood.items if item.path and item.remark))
    if obstacle:
        named = some_paths(list(dict.fromkeys(item.path for item in understood.items if item.path)))
        if request.choices or not answer.scripts:
            raise InputError(
                f"The answer has files or a patch, and {obstacle}.", "Run it once, on a copy of a project."
            )
        return as_one_script(f"The answer's files ({named}) are not written, because {obstacle}.")
    _refuse_problems(parts, request, project, understood)
    script, notices = _script_of(understood.entry, understood, files, project, policy.max_code_length)
    notices = [understood.summary, *understood.remarks, *notices]
    is_window = request.origin is Origin.WINDOW
    if project is None:
        notices.append(_NO_PROJECT.format("open a folder" if is_window else "name a folder with --project"))
    args = request.args or (understood.entry.args if understood.entry else ())
    if script.is_command and request.args:
        script, args = replace(script, code=f"{script.code} {command_line(request.args)}"), ()
    wanted = [shlex.quote(name) for name in understood.packages_for(script.language) if name not in policy.packages]
    if wanted and understood.entry and not is_window and not request.requirements:
        notices.append(f"The answer suggests packages. To install them, add: --with {' --with '.join(wanted)}")
    return Taken(replace(request, edits=understood.edits, args=args), script, notices, understood)


def understanding_of(parts: Parts, request: Request, project: Path | None, policy: Policy) -> Understanding:
    """For a person to look over, with what is refused among the rest."""
    answer = read_answer(request.code, request.project)
    obstacle = _why_no_files(request, policy)
    understood, _ = _understood(parts, request, answer, project, with_steps=not obstacle)
    return replace(understood, is_script=True) if obstacle and answer.scripts else understood


def with_suggestions(audit: Audit, request: Request) -> Audit:
    """For an answer that is one script: what it says to install is among its needs."""
    names = audit.needs.packages + read_answer(request.code, request.project).packages_for(audit.language)
    packages = tuple({package_key(name): name for name in names}.values())
    return replace(audit, needs=replace(audit.needs, packages=packages))


async def with_answer_stored(parts: Parts, plan: Plan) -> Plan:
    """Write the answer's files as a step of their own. The plan that is returned is the same run, after that step."""
    answer = plan.answer
    if answer is None or (answer.entry and not answer.edits):
        return plan
    title = f"Answer: {some_paths(list(answer.edits))}" if answer.edits else "Answer"
    step = await write_step(parts, replace(plan, policy=replace(plan.policy, mount=Mount.REVIEW)), title)

    def note() -> Plan:
        record = {"digest": _digest_of(plan.request), "command": answer.entry.command if answer.entry else ""}
        with disk_errors("The answer's step could not be stored"):
            records.write_record(parts.changes.folder_of(step.id) / _RECORD, record)
        said = replace(step, exit_code=0, message=f"Wrote {count(len(answer.edits), 'file')} of the answer.")
        parts.history.finish(replace(said, notices=(*plan.notices, *step.notices), findings=plan.audit.findings), ())
        request = replace(plan.request, after=step.id, edits={})
        return replace(plan, request=request, base=Steps(parts, plan.project).base(step.id, None, {}))

    return await uncancellable(asyncio.to_thread(note))


def _understood(
    parts: Parts, request: Request, answer: ChatAnswer, project: Path | None, *, with_steps: bool
) -> tuple[Understanding, AnswerFiles]:
    after = request.after if with_steps else None
    base = Steps(parts, project).base(after, None, {})
    files = AnswerFiles(project, base.changed, parts.home.folders)
    choices = request.choices
    if request.blocks:
        others = {block.number: "" for block in answer.blocks if block.number not in request.blocks}
        choices = Choices({**others, **choices.paths}, choices.command)
    digest, command = _last_answer(parts, base.step.id if base.step else None)
    understood = understand(answer, files, choices, command)
    return understood.as_stored() if digest == _digest_of(request) else understood, files


def _last_answer(parts: Parts, step: str | None) -> tuple[str, str]:
    """The digest and the command of the latest answer among this step and those before it."""
    with contextlib.suppress(InputError):  # A step has been deleted.
        for _ in range(_STEPS_LOOKED_BACK):
            if step is None:
                break
            if record := records.read_record(parts.changes.folder_of(step) / _RECORD):
                return record["digest"], record["command"]
            step = parts.history.summary(step).after
    return "", ""


def _digest_of(request: Request) -> str:
    terms = (normalise_newlines(request.code), sorted(request.choices.paths.items()), request.blocks or None)
    return hashlib.sha256(ascii(terms).encode()).hexdigest()


def _why_no_files(request: Request, policy: Policy) -> str:
    if policy.workspace:
        return "a workspace has no review for them"
    if policy.mount not in (Mount.REVIEW, Mount.READ_ONLY):
        return f"the mount is {policy.mount}"
    if request.each is not None:
        return "this is a batch"
    if request.shares_copy or request.keeps_box or request.ticked or request.origin is Origin.WORKFLOW:
        return "this kind of run takes one script"
    return ""


def _refuse_problems(parts: Parts, request: Request, project: Path | None, understood: Understanding) -> None:
    problems = understood.problems
    if not problems and (understood.entry or any(item.use.is_kept for item in understood.items)):
        return
    said = " ".join(item.in_words for item in problems[:5]) or " ".join(understood.remarks)
    if request.origin is Origin.WINDOW:
        fixes = ["Choose Correct above the editor to name its file or leave it out."]
    else:
        number = (problems or understood.items)[0].number
        fixes = [f"--save {number}=PATH names its file{f', and --skip {number} leaves it out' * bool(problems)}."]
        fixes += Steps(parts, project).about_pending() if request.after is None else ()
    if project is None and not request.after:
        fixes.append("There is no project for it to change.")
    raise AnswerError(f"Nothing of the answer was used. {said}", " ".join(fixes))


def _script_of(
    entry: Entry | None, understood: Understanding, files: AnswerFiles, project: Path | None, max_length: int
) -> tuple[Script, list[str]]:
    if entry is None:
        return Script("", USUAL, "answer"), []
    if not entry.path:
        name = f"script{entry.language.extensions[0]}"
        return read_script(Request(entry.code, name=name, is_command=entry.is_command), entry.language, max_length)
    data = understood.edits[entry.path] if entry.path in understood.edits else files.read(entry.path)
    if not data:
        raise InputError(f"{printable(entry.path)} is empty or gone, so it cannot run.", "Choose what else to run.")
    file, path = decode(data, printable(entry.path)), (project or Path()) / entry.path
    return read_script(Request(file.original, path=path, encoding=file.encoding), entry.language, max_length)
