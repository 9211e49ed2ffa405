"""Turns a request into a plan: the settings in force, the language, the level and the audit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.access.gateway.allowlist import normalise_entry
from helse_desktop.auditing.audit import audit_code
from helse_desktop.base.errors import InputError, UnavailableError
from helse_desktop.base.threads import briefly
from helse_desktop.boxes.base import Probe
from helse_desktop.boxes.images.need import ImageNeed
from helse_desktop.config.options import options_of
from helse_desktop.config.settings import Settings
from helse_desktop.model.findings import Audit
from helse_desktop.model.policy import Level, Mount, Policy
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.runs.commands import with_time_for_a_command
from helse_desktop.runs.earlier_cells import following, language_by_names
from helse_desktop.runs.own_tools import with_own_tools
from helse_desktop.runs.packages import with_declared_packages
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, Request, Script
from helse_desktop.runs.projects import about_wider_project, checked_project
from helse_desktop.runs.python_environment import with_environment
from helse_desktop.runs.read_paths import about_read_paths, real_places, with_read_paths
from helse_desktop.runs.script import is_answer, read_script
from helse_desktop.runs.start_folder import with_start_folder
from helse_desktop.runs.starting_point import Base, base_of
from helse_desktop.runs.tools import grants_of
from helse_desktop.runs.variables import check_variables

if TYPE_CHECKING:
    from helse_desktop.auditing.answers.understanding import Understanding
    from helse_desktop.files.workspaces.workspace import Workspace
    from helse_desktop.runs.coding_agents.presets import Preset

_MAX_ARGUMENT_BYTES = 100_000


@dataclass(frozen=True)
class _Reading:
    project: Path | None
    settings: Settings
    script: Script
    notices: tuple[str, ...]
    workspace: Workspace | None
    files: Path | None
    base: Base | None
    preset: Preset | None
    request: Request  # with an answer's files as its edits
    answer: Understanding | None


class Planner:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def audit(self, request: Request) -> Audit:
        return self.explain(request)[0]

    def explain(self, request: Request) -> tuple[Audit, tuple[str, ...]]:
        """The audit, with its findings at the lines of the request's code, and how that code was read."""
        reading = self._read(request)
        audit = self._audit(reading, reading.settings.policy, self._remembered_hosts(reading.project))
        if reading.answer:
            audit = reading.answer.located(audit)
        elif is_answer(request):
            from helse_desktop.runs.answers import with_suggestions

            audit = with_suggestions(audit, request)
        return audit, reading.notices

    def understand(self, request: Request) -> Understanding:
        """What the chat answer in the request would change. A refused block is among the items, and raises nothing."""
        from helse_desktop.runs.answers import understanding_of

        project = request.project if request.workspace is None else None
        project = project and checked_project(project, self._parts.environ)
        settings = self._parts.configuration.resolve(project, request.options, trust_project=request.trust_project)
        return understanding_of(self._parts, request, project, replace(settings, workspace=request.workspace).policy)

    async def prepare(self, request: Request) -> Plan:
        reading, levels = await briefly(lambda: (self._read(request), self._parts.levels))
        probe = await levels.resolve(reading.settings.policy)
        plan = await briefly(self._plan, reading.request, reading, probe)
        return plan if plan.only_writes else await with_environment(self._parts, plan)

    def _read(self, request: Request) -> _Reading:
        workspace = None if request.workspace is None else self._parts.workspaces.get(request.workspace)
        project = None if workspace else request.project and checked_project(request.project, self._parts.environ)
        settings = self._parts.configuration.resolve(project, request.options, trust_project=request.trust_project)
        settings = replace(settings, workspace=workspace.name) if workspace else settings
        preset, about_agent = None, tuple[str, ...]()
        if request.preset:
            from helse_desktop.runs.coding_agents.planning import with_preset

            settings, preset, about_agent = with_preset(self._parts, request.preset, settings)
        elif request.is_command:
            settings = with_time_for_a_command(settings)
        settings = with_start_folder(settings, request, workspace.root if workspace else project)
        if any("\0" in argument or len(argument) > _MAX_ARGUMENT_BYTES for argument in request.args):
            raise InputError("An argument holds a zero byte, or is longer than 100,000 characters.")
        request, script, notices, answer = self._script(request, project, settings)
        script, settings = following(self._parts.history, request, script, settings)
        if answer and script.is_command:
            settings = with_time_for_a_command(settings)
        script = replace(script, folder=settings.policy.cwd or "")
        if request.project_is_default and project and settings.policy.mount is not Mount.NONE:
            notices += about_wider_project(project, self._parts.environ)
        if settings.policy.read:
            settings, about_paths = with_read_paths(self._parts, settings, request, project)
            notices += about_paths
        base, about_steps = base_of(self._parts, request, project, settings.policy)
        said = (*settings.notices, *notices, *about_steps, *about_agent)
        return _Reading(project, settings, script, said, workspace, request.files, base, preset, request, answer)

    def _script(
        self, request: Request, project: Path | None, settings: Settings
    ) -> tuple[Request, Script, list[str], Understanding | None]:
        if is_answer(request) and len(request.code) <= settings.policy.max_code_length:
            from helse_desktop.runs.answers import take_answer

            return take_answer(self._parts, request, project, settings)
        language = settings.language or language_by_names(self._parts.history, request)
        script, notices = read_script(request, language, settings.policy.max_code_length)
        if request.choices and request.origin is not Origin.WINDOW:
            raise InputError("This is a script, and only a chat answer has blocks to save or skip, or a command after.")
        return request, script, notices, None

    def _plan(self, request: Request, reading: _Reading, probe: Probe) -> Plan:
        policy = reading.settings.policy
        policy = replace(policy, level=probe.level, allowed_hosts=tuple(map(normalise_entry, policy.allowed_hosts)))
        listed = reading.answer.requirements if reading.answer and request.requirements else None
        policy, about_packages = with_declared_packages(
            replace(policy, packages=(*policy.packages, *(listed or ()))),
            reading.script,
            reading.project,
            self._parts.environ,
            requirements=request.requirements and listed is None,
            base=reading.base,
        )
        needs_box = not (reading.answer and reading.answer.entry is None)
        if policy.mount is Mount.READ_WRITE and reading.project is None:
            raise InputError("There is no project to write to.", "Choose a project, or run without writing to one.")
        self._check_secrets(policy)
        about_variables = check_variables(policy, reading.project, self._parts.environ)
        granted, about_tools = grants_of(self._parts, policy, reading.script)
        image = None
        if probe.available and needs_box:
            try:
                image = self._image(request, reading, probe.level)
                policy = replace(policy, image=image.name) if image else policy
            except UnavailableError as error:
                probe = Probe.failed(probe.level, error)
        upload = None
        if probe.available and needs_box and probe.level.traits.is_remote:
            if reading.workspace:
                upload = self._parts.cloud.uploads.first_of(reading.workspace.root, reading.workspace.name)
            elif reading.project and policy.mount is not Mount.NONE:
                upload = self._parts.cloud.uploads.first_of(reading.project)
        remembered = self._remembered_hosts(reading.project)
        audit = self._audit(reading, policy, remembered)
        notices = (*reading.notices, *about_read_paths(policy), *about_variables, *about_packages, *about_tools)
        plan = Plan(
            request,
            reading.script,
            reading.project,
            reading.settings,
            policy,
            audit,
            probe,
            image,
            (*notices, *(image.notices if image else ())),
            remembered,
            upload=upload,
            granted=granted,
            workspace=reading.workspace,
            base=reading.base,
            preset=reading.preset,
            answer=reading.answer,
        )
        plan = with_own_tools(plan, self._parts.environ)
        if audit.wants:
            from helse_desktop.runs.lacks import with_lacks

            plan = with_lacks(self._parts, plan)
        if request.each is None:
            return plan
        from helse_desktop.runs.inputs import as_batch

        return as_batch(plan, request.each, request.jobs, self._parts.home)

    def _audit(self, reading: _Reading, policy: Policy, remembered_hosts: tuple[str, ...]) -> Audit:
        script = reading.script
        hosts = [host for name in policy.secrets for host in self._parts.vault.describe(name).hosts]
        reach = replace(policy, allowed_hosts=(*policy.allowed_hosts, *remembered_hosts, *hosts))
        project = None if policy.mount is Mount.NONE else reading.project
        project = reading.workspace.root if reading.workspace else reading.files or project
        if project is None and policy.mount is Mount.REVIEW and not reading.base:
            reach = replace(reach, mount=Mount.NONE)
        real = real_places(policy, reading.project)
        changed = reading.base.changed if reading.base else None
        written = reading.answer.lines if reading.answer else reading.request.edits
        path = script.path
        if reading.answer and reading.answer.entry and reading.answer.entry.path and reading.files and project:
            path = project / reading.answer.entry.path
        audit = audit_code(
            script.code,
            script.language,
            reach,
            project=project,
            path=path,
            real=real,
            changed=changed,
            written=written,
            earlier_cells=script.earlier_cells if script.is_cell else None,
        )
        return reading.answer.added_to(audit) if reading.answer else audit

    def _remembered_hosts(self, project: Path | None) -> tuple[str, ...]:
        return tuple(self._parts.grants.hosts(project))

    def _image(self, request: Request, reading: _Reading, level: Level) -> ImageNeed | None:
        if (images := self._parts.images_at(level)) is None:
            return None
        need = images.need(reading.project, reading.settings, trusting=request.trust_project)
        if need.untrusted and request.trust_project and reading.project:
            images.trust(reading.project, need)
            return replace(need, untrusted=False)
        return need

    def _check_secrets(self, policy: Policy) -> None:
        for name in (*policy.secrets, *policy.env_secrets):
            if not self._parts.vault.describe(name).hosts and name in policy.secrets:
                raise InputError(
                    f"The secret {name} has no hosts, so the gateway would send it nowhere.",
                    f"Give it one with `helse secret set {name} --host HOST`, or use --env-secret.",
                )


def request_again(result: RunResult, changed: Mapping[str, object]) -> Request:
    options = {**options_of(result.policy), "language": result.language}
    if not result.level.traits.has_image:
        del options["image"]  # It was never chosen, so the project's own still may be.
    for name, value in changed.items():
        earlier = options.get(name)
        if isinstance(earlier, tuple) and isinstance(value, list | tuple):
            value = tuple(dict.fromkeys((*earlier, *value)))
        options[name] = value
    folder = options.pop("project", None) or result.project or result.started_in
    preset = "" if result.origin is Origin.AGENT else result.agent
    return Request(
        result.code,
        path=Path(result.path) if result.path else None,
        name=result.name,
        project=Path(str(folder)) if folder else None,
        workspace=result.workspace,
        args=result.args,
        options=options,
        origin=result.origin,
        agent=preset,
        preset=preset,
        encoding=result.encoding,
        is_command=result.is_command,
        after=result.after,
        after_is_optional=True,
    )
