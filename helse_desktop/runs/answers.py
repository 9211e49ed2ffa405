"""A request whose code is a chat answer with files or patches: they become a step, and its entry runs on top."""

from __future__ import annotations

import contextlib
import hashlib
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from helse_desktop.auditing.answers.changes import understand
from helse_desktop.auditing.answers.entry import Entry
from helse_desktop.auditing.answers.reading import ChatAnswer, read_answer
from helse_desktop.auditing.answers.understanding import Understanding
from helse_desktop.auditing.distributions import package_key
from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.text import decode, normalise_newlines, printable, some_paths
from helse_desktop.boxes.supervised import BOX_PATHS
from helse_desktop.config.settings import Settings
from helse_desktop.files import records
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.model.answers import AnswerError, Choices
from helse_desktop.model.findings import Audit
from helse_desktop.model.languages import USUAL
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.model.results import Origin
from helse_desktop.runs.answer_files import AnswerFiles
from helse_desktop.runs.history.listing import RunFilter
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, Request, Script
from helse_desktop.runs.script import read_script
from helse_desktop.runs.starting_point import check_can_follow
from helse_desktop.runs.steps import Steps

_RECORD = "answer.json"
_STEPS_LOOKED_BACK = 50
_NO_PROJECT = "There is no project, so its files can be tried but not applied. To keep them, {}."
_READ_ONLY = "The project is read-only on this server, so the answer's files cannot be written."
_ARGUMENTS = ' "$@"'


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
        return Taken(replace(request, edits={}), script, [*about_script, *notices], None)

    answer = read_answer(request.code, request.project)
    numbered = {block.number: block for block in answer.blocks}
    if request.blocks and all(number not in numbered or numbered[number].language for number in request.blocks):
        if request.choices:
            raise InputError("--block makes one script of an answer, so it cannot go with --save, --skip or --then.")
        return as_one_script()
    understood, files = _understood(parts, request, answer, project, policy)
    if understood.is_script:
        return as_one_script(*(item.in_words for item in understood.items if item.path and item.remark))
    _refuse_problems(parts, request, project, policy, understood)
    entry = understood.entry
    if understood.edits and request.shares_copy and policy.mount is Mount.READ_ONLY:
        if entry and [*understood.edits] == [entry.path] and len(answer.blocks) == len(answer.scripts) == 1:
            return as_one_script(f"The project is read-only, so {printable(entry.path)} runs but is not written.")
        understood = replace(understood, refusal=_READ_ONLY)
    home = parts.workspaces.get(policy.workspace).root if policy.workspace else _staged(project, policy)
    script, notices = _script_of(entry, request, understood, files, home, policy.max_code_length)
    args = request.args or (entry.args if entry else ())
    if entry and request.args:
        understood = replace(understood, entry=replace(entry, args=()))
        script = _taking_arguments(script)
    notices = [understood.summary, *understood.remarks, *notices]
    is_window, is_agent = request.origin is Origin.WINDOW, request.origin is Origin.AGENT
    if project is None and not policy.workspace and not is_agent:
        notices.append(_NO_PROJECT.format("open a folder" if is_window else "name a folder with --project"))
    elif understood.edits and policy.mount is Mount.READ_WRITE:
        notices.append("The mount is read-write, so its files go straight into your project, as a step you can undo.")
    elif policy.mount is Mount.NONE:
        notices.append("The mount is none, so its files are written to an empty folder, and cannot be applied.")
    wanted = [name for name in understood.packages_for(script.language) if name not in policy.packages]
    if wanted and entry and not is_window and not request.requirements:
        way = f"name them in `packages`: {', '.join(wanted)}"
        way = way if is_agent else f"add: --with {' --with '.join(map(shlex.quote, wanted))}"
        notices.append(f"The answer suggests packages. To install them, {way}")
    return Taken(replace(request, edits=understood.edits, args=args), script, notices, understood)


def understanding_of(parts: Parts, request: Request, project: Path | None, policy: Policy) -> Understanding:
    """For a person to look over, with what is refused among the rest."""
    return _understood(parts, request, read_answer(request.code, request.project), project, policy)[0]


def for_each_file(plan: Plan) -> Plan:
    """For a batch. Each file takes the place of the arguments that the answer gives as an example."""
    assert plan.answer
    if (entry := plan.answer.entry) is None:
        raise InputError("The answer has nothing to run, so it cannot be a batch.", "Add --then COMMAND.")
    if not entry.args:
        return replace(plan, script=_taking_arguments(plan.script))
    notice = f"Each run gets its file in place of the answer's arguments ({printable(shlex.join(entry.args))})."
    return replace(plan, request=replace(plan.request, args=()), notices=(*plan.notices, notice))


def with_suggestions(audit: Audit, request: Request) -> Audit:
    """For an answer that is one script: what it says to install is among its needs."""
    names = audit.needs.packages + read_answer(request.code, request.project).packages_for(audit.language)
    packages = tuple({package_key(name): name for name in names}.values())
    return replace(audit, needs=replace(audit.needs, packages=packages))


def require_same_files(parts: Parts, plan: Plan) -> None:
    """A passphrase can be asked for, and a workspace fetched, between placing an answer and writing it."""
    assert plan.answer
    files = _files_for(parts, replace(plan.request, after=plan.after), plan.project, plan.policy)[0]
    if changed := [path for path, data in plan.answer.found.items() if files.read(path) != data]:
        problem = f"{some_paths(changed)} has just changed, so nothing of the answer was written."
        raise ConflictError(problem, "Run it again.", paths=changed)


def note_answer(parts: Parts, plan: Plan, step: str) -> None:
    """For the answers that follow it up."""
    assert plan.answer
    command = plan.answer.entry.command if plan.answer.entry else ""
    record = {"digest": _digest_of(plan.request), "command": command, "paths": [*plan.answer.lines]}
    with disk_errors("The answer's step could not be stored"):
        records.write_record(parts.changes.folder_of(step) / _RECORD, record)


def _understood(
    parts: Parts, request: Request, answer: ChatAnswer, project: Path | None, policy: Policy
) -> tuple[Understanding, AnswerFiles]:
    files, step = _files_for(parts, request, project, policy)
    choices = request.choices
    if request.blocks:
        others = {block.number: "" for block in answer.blocks if block.number not in request.blocks}
        choices = Choices({**others, **choices.paths}, choices.command)
    if last := _answer_before(parts, step):
        understood = understand(answer, files, choices, last["command"])
        return understood.as_stored() if last["digest"] == _digest_of(request) else understood, files
    understood = understand(answer, files, choices)
    if understood.is_script or not (request.shares_copy or policy.workspace or policy.mount is Mount.READ_WRITE):
        return understood, files
    # These runs name no step to follow, so the answer that this one follows up is known by its files.
    related = (found for found in _recent_answers(parts, request, project) if understood.lines.keys() & found["paths"])
    command = next((found["command"] for found in related), "")
    return understand(answer, files, choices, command) if command else understood, files


def _files_for(parts: Parts, request: Request, project: Path | None, policy: Policy) -> tuple[AnswerFiles, str | None]:
    """Those that the run would have, and the step that it follows."""
    if request.after is not None:
        check_can_follow(parts, request, project, policy)
    if policy.workspace:
        tops = (f"{home}/workspace" for home in ("~", "$HOME", BOX_PATHS.home))
        return AnswerFiles(parts.workspaces.get(policy.workspace).root, {}, Exclusions(None), tops), None
    base, project = Steps(parts, project).base(request.after, request.ticked, {}), _staged(project, policy)
    names = (BOX_PATHS.project, *([project.as_posix()] if project else []))
    files = AnswerFiles(request.files or project, base.changed, Exclusions(project, parts.home.folders), names)
    return files, base.step.id if base.step else None


def _staged(project: Path | None, policy: Policy) -> Path | None:
    return None if policy.mount is Mount.NONE else project


def _answer_before(parts: Parts, step: str | None) -> dict[str, Any] | None:
    """The record of the latest answer among this step and those before it."""
    with contextlib.suppress(InputError):  # A step has been deleted.
        for _ in range(_STEPS_LOOKED_BACK):
            if step is None:
                break
            if record := records.read_record(parts.changes.folder_of(step) / _RECORD):
                return record
            step = parts.history.summary(step).after
    return None


def _recent_answers(parts: Parts, request: Request, project: Path | None) -> Iterator[dict[str, Any]]:
    """Their records, newest first. An agent and the person do not run each other's commands."""
    where = RunFilter.of_project(project) if request.workspace is None else RunFilter(workspace=request.workspace)
    for run in parts.history.page(where, limit=_STEPS_LOOKED_BACK):
        is_alike = (run.origin is Origin.AGENT) == (request.origin is Origin.AGENT)
        if is_alike and (record := records.read_record(parts.changes.folder_of(run.id) / _RECORD)):
            yield {"paths": (), **record}


def _digest_of(request: Request) -> str:
    terms = (normalise_newlines(request.code), sorted(request.choices.paths.items()), request.blocks or None)
    return hashlib.sha256(ascii(terms).encode()).hexdigest()


def _refuse_problems(
    parts: Parts, request: Request, project: Path | None, policy: Policy, understood: Understanding
) -> None:
    problems = understood.problems
    if not problems and (understood.entry or any(item.use.is_kept for item in understood.items)):
        return
    said = " ".join(item.in_words for item in problems[:5]) or " ".join(understood.remarks)
    if request.origin is Origin.WINDOW:
        fixes = ["Choose Correct above the editor to name its file or leave it out."]
    elif request.origin is Origin.AGENT:
        fixes = ["Correct that block and send it all again, or use write_file and edit_file."]
    else:
        number = (problems or understood.items)[0].number
        fixes = [f"--save {number}=PATH names its file{f', and --skip {number} leaves it out' * bool(problems)}."]
        could_follow = (
            request.after is None and not policy.workspace and policy.mount in (Mount.REVIEW, Mount.READ_ONLY)
        )
        fixes += Steps(parts, project).about_pending() if could_follow else ()
    if not (_staged(project, policy) or request.after or policy.workspace or request.files):
        fixes.append(
            "The mount is none, so its folder is empty." if project else "There is no project for it to change."
        )
    raise AnswerError(f"Nothing of the answer was used. {said}", " ".join(fixes))


def _script_of(
    entry: Entry | None, asked: Request, understood: Understanding, files: AnswerFiles, home: Path | None, most: int
) -> tuple[Script, list[str]]:
    if entry is None:
        return Script("", USUAL, "answer"), []
    request = Request(entry.code, name=f"script{entry.language.extensions[0]}", is_command=entry.is_command)
    if entry.path:
        data = understood.edits[entry.path] if entry.path in understood.edits else files.read(entry.path)
        if not data:
            raise InputError(f"{printable(entry.path)} is empty or gone, so it cannot run.", "Choose what else to run.")
        file = decode(data, printable(entry.path))
        request = Request(file.original, path=(home or Path()) / entry.path, encoding=file.encoding)
    return read_script(replace(request, keeps_variables=asked.keeps_variables), entry.language, most)


def _taking_arguments(script: Script) -> Script:
    is_deaf = script.is_command and not script.code.endswith(_ARGUMENTS)
    return replace(script, code=script.code.rstrip() + _ARGUMENTS) if is_deaf else script
