"""What a person asks for, and what they are shown before it runs."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import HelseError, RefusedError, UnavailableError
from helse_desktop.base.text import format_duration, normalise_newlines
from helse_desktop.boxes.base import Probe
from helse_desktop.boxes.images.need import ImageAction, ImageNeed
from helse_desktop.config.settings import Settings
from helse_desktop.model.agent_steps import Question
from helse_desktop.model.answers import Choices
from helse_desktop.model.events import Status
from helse_desktop.model.findings import Audit
from helse_desktop.model.languages import USUAL, Language
from helse_desktop.model.package_facts import PackageFacts, details_of, warnings_of
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.model.results import Lack, Origin, RunResult, blank_result
from helse_desktop.runs.commands import command_line

if TYPE_CHECKING:
    from helse_desktop.access.tools.grants import Granted
    from helse_desktop.auditing.answers.understanding import Understanding
    from helse_desktop.boxes.e2b.upload import Upload
    from helse_desktop.boxes.python.need import EnvironmentNeed
    from helse_desktop.files.workspaces.workspace import Workspace
    from helse_desktop.runs.coding_agents.presets import Preset
    from helse_desktop.runs.inputs import Inputs
    from helse_desktop.runs.steps import Base, Ticked

NO_TIME_LIMIT_S = 30 * 86400  # for what ends by itself when it is idle
_FILES = {
    Mount.REVIEW: "on a copy of {}",
    Mount.READ_ONLY: "on a read-only copy of {}",
    Mount.READ_WRITE: "on {} itself",
    Mount.NONE: "in an empty folder",
}


@dataclass(frozen=True)
class Request:
    code: str
    path: Path | None = None  # the file that the code came from; `code` is what runs, even if the file differs
    name: str = ""  # a file name for code that has no file
    project: Path | None = None
    args: tuple[str, ...] = ()
    options: Mapping[str, object] = field(default_factory=dict)  # keyed as in `config.options`
    trust_project: bool = False  # accept the project's own settings and Dockerfile
    origin: Origin = Origin.COMMAND_LINE
    agent: str = ""  # what the MCP client that asks calls itself, or the name of the coding agent that it runs
    preset: str = ""  # `code` starts the coding agent of this name, which brings its access, its home and its steps
    files: Path | None = None  # where the audit finds the project's files, if the run sees others than the project's
    requirements: bool = False  # install what the project's requirements.txt lists
    blocks: tuple[int, ...] | None = None  # which code blocks to run, when `code` is a chat answer
    workspace: str | None = None  # its name. Then `project` only says whose history lists the run
    deadline_s: float | None = None  # for the whole run, where the policy's limit is for its code
    encoding: str = "utf-8"  # of the file that `code` was read from
    each: str | None = None  # for a batch: a pattern of the project's files, each of which gets a run
    jobs: int | None = None  # how many of those go at once
    keeps_box: bool = False  # it runs in the box that is kept for its files, where commands take turns
    shares_copy: bool = False  # it runs on the copy that an agent's runs and edits share
    artifacts: Path | None = None  # the folder to save its outputs in
    apply: bool = False  # apply its changes if it ends well, held-back paths aside
    is_command: bool = False  # `code` is a line of Bash that a person typed, such as `pytest`
    joins_output: bool = False  # a command's stderr goes into its stdout, as with 2>&1, which keeps their order
    project_is_default: bool = False  # nobody named it: it is just the current folder
    here: Path | None = None  # where the person is. If that is in the project, the run starts there
    after: str | None = None  # the run whose pending changes it starts from: an id, the start of one, or "last"
    after_is_optional: bool = False  # if that step can no longer be built on, it starts from the project
    ticked: Ticked | None = None  # only these of them. The run is then a trial, which keeps nothing
    edits: Mapping[str, bytes | None] = field(default_factory=dict)  # files to write first, or with None to remove
    choices: Choices = field(default_factory=Choices)  # what to make of `code`, when it is a chat answer with files
    keeps_variables: bool = False  # it runs as a cell, in an interpreter that stays for later ones
    follows: str | None = None  # the run whose interpreter that is; without one it is a new interpreter
    may_follow: tuple[str, ...] = ()  # it follows the first of these runs that has set a name which it uses
    may_be_followed: bool = False  # if it is a pasted analysis, its interpreter stays in case a follow-up comes

    def stand_in(self) -> Request:
        """One that does nothing, on the same files and with no secret or package, to get a box ready for."""
        options = {**self.options, "language": USUAL, "secret": (), "env_secret": (), "with": ()}
        plain = replace(self, keeps_variables=False, follows=None, may_follow=())
        return replace(plain, code="pass", path=None, name="", options=options, is_command=False, choices=Choices())


@dataclass(frozen=True)
class Script:
    """The code as it will run."""

    code: str
    language: Language
    name: str
    path: Path | None = None
    sure: bool = True  # False when the language is a guess
    encoding: str = "utf-8"  # what turns `code` into the bytes that run
    is_command: bool = False
    folder: str = ""  # the one in the project that it starts in
    is_cell: bool = False  # IPython runs it, as one cell or as those that it marks
    notebook: str | None = None  # the text of the .ipynb file whose cells these are
    is_analysis: bool = False  # it has no file, and works with data in a way that a follow-up could build on
    follows: str | None = None  # the run whose variables it has
    earlier_cells: str = ""  # the code of that run, and of those before it
    earlier_packages: tuple[str, ...] = ()  # which its box has already
    names: tuple[str, ...] = ()  # those of theirs that made it a follow-up


@dataclass(frozen=True)
class Plan:
    request: Request
    script: Script
    project: Path | None
    settings: Settings
    policy: Policy  # with `auto` resolved, unless no level is available
    audit: Audit
    probe: Probe  # when it is not available, starting the plan ends in an error with its words
    image: ImageNeed | None = None
    notices: tuple[str, ...] = ()
    remembered_hosts: tuple[str, ...] = ()  # those that were allowed for this project before
    upload: Upload | None = None  # what would leave the machine, if these files have never been sent to the cloud
    workspace: Workspace | None = None  # then `project` is None
    granted: Granted | None = None  # the databases and tools that the policy names, if it names any
    batch: Inputs | None = None  # the files that `request.each` names
    lacks: tuple[Lack, ...] = ()  # for the person's eyes only; their words are among the notices
    python: EnvironmentNeed | None = None  # the project's Python environment, if the run gets one
    toolchains: tuple[str, ...] = ()  # the person's that a box with an image is to borrow, where they work
    base: Base | None = None  # what it starts from, if that is more than the project
    preset: Preset | None = None  # of the coding agent that it runs
    answer: Understanding | None = None  # if the code is a chat answer with files. `script` then runs on top of them
    way_back: str = ""  # how to take those files back, once they are written where no review follows
    packages: tuple[PackageFacts, ...] = ()  # what the index says, once the plan is to be put to a person

    @property
    def only_writes(self) -> bool:
        """Whether it is an answer's files, with nothing to run."""
        return self.answer is not None and self.answer.entry is None

    @property
    def shown_code(self) -> str:
        """What a person reads before they approve it."""
        return normalise_newlines(self.request.code) if self.answer else self.script.code

    @property
    def shown_audit(self) -> Audit:
        """With its findings at the lines of the request's code."""
        return self.answer.located(self.audit) if self.answer else self.audit

    @property
    def after(self) -> str | None:
        return self.base.step.id if self.base and self.base.step else None

    @property
    def installs(self) -> Mapping[str, str]:
        """What earlier steps installed."""
        return self.base.record.installs if self.base else {}

    @property
    def keeps_interpreter(self) -> bool:
        """Unasked, only a closed, local box on a copy is kept, and only if it holds no secret."""
        request, policy = self.request, self.policy
        if request.keeps_variables or self.script.follows:
            return True
        if not (request.may_be_followed and self.script.is_analysis):
            return False
        is_plain = not (self.workspace or request.keeps_box or request.ticked or request.each or self.secret_names)
        is_free = policy.is_closed and policy.mount is not Mount.READ_WRITE and not policy.level.traits.is_remote
        return is_plain and is_free

    @property
    def staged_project(self) -> Path | None:
        return None if self.policy.mount is Mount.NONE else self.project

    @property
    def script_home(self) -> Path | None:
        """The folder whose own scripts run where they are."""
        return self.workspace.root if self.workspace else self.staged_project

    @property
    def secret_names(self) -> tuple[str, ...]:
        """Every secret that has to be unlocked for it."""
        return (*self.policy.secrets, *self.policy.env_secrets, *(self.granted.secret_names if self.granted else ()))

    @cached_property
    def digest(self) -> str:
        """The terms of an approval. It changes with the code, the modules that it imports, and what it may do."""
        approved = [
            self.script.code,
            self.script.encoding,
            self.script.language,
            self.script.is_cell,
            str(self.project),
            self.request.args,
            self.policy.to_json(),
            self.image.digest if self.image else None,
            self.audit.to_json(),
            self.audit.modules,
            self.audit.allowed_hosts,
            sorted(self.probe.not_enforced),
            self.batch.files if self.batch else None,
            self.python.pins if self.python else None,
            self.base.digest if self.base else None,
            repr(self.preset),
        ]
        return hashlib.sha256(json.dumps(approved).encode()).hexdigest()

    @property
    def access(self) -> list[str]:
        """What approving it allows, beyond running in a closed box."""
        build = [self.image.summary] if self.image and self.image.action is not ImageAction.NONE else []
        build += [self.python.summary] if self.python and self.python.may_install else []
        return [
            *replace(self.policy, packages=self._new_packages).widened_access(),
            *([self.upload.summary] if self.upload else []),
            *build,
        ]

    @property
    def packages_to_install(self) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
        """Those that were asked for, and the pins of an environment that may be rebuilt."""
        pins = self.python.pins if self.python and self.python.may_install else ()
        return (self._new_packages, pins) if self._new_packages or pins else None

    @property
    def _new_packages(self) -> tuple[str, ...]:
        return tuple(name for name in self.policy.packages if name not in self.script.earlier_packages)

    @property
    def hosts_to_offer(self) -> list[str]:
        """Those that the audit found, and that would be refused as things stand."""
        if self.policy.network or not self.policy.level.traits.isolates:
            return []
        allowed = {*self.policy.allowed_hosts, *self.remembered_hosts}
        return (
            []
            if "*" in allowed
            else [host for host in self.audit.needs.hosts if "*" not in host and host not in allowed]
        )

    @property
    def needs_attention(self) -> bool:
        """Whether there is something to weigh. If not, a person who sees the audit approves by pressing Run."""
        return bool(self.access) or self.audit.needs_attention

    @property
    def obstacle(self) -> HelseError | None:
        """Why it cannot run, whoever approves it."""
        if self.audit.refusal:
            return RefusedError(self.audit.refusal)
        return None if self.probe.available else UnavailableError(self.probe.summary, self.probe.fix)

    @property
    def files_in_words(self) -> str:
        if self.workspace:
            return f"in the workspace {self.workspace.name}"
        place = _FILES[self.policy.mount].format(self.project.name) if self.project else "in an empty folder"
        return place + (self.base.in_words if self.base else "")

    @property
    def start_in_words(self) -> str:
        folder = f", starting in {self.policy.cwd}" if self.policy.cwd else ""
        variables = command_line([f"{name}={value}" for name, value in self.policy.set_variables.items()])
        return folder + (f", with {variables}" if variables else "")

    @property
    def question(self) -> Question:
        policy = self.policy
        time = "" if policy.timeout_s >= NO_TIME_LIMIT_S else f"{format_duration(policy.timeout_s)} and "
        limits = f"{time}{policy.memory_mb:,} MB"
        remembered = [f"Can contact {host}, which you allowed for this project" for host in self.remembered_hosts]
        gaps = [f"Not enforced: {gap}" for gap in self.probe.not_enforced.values()]
        place = self.files_in_words + self.start_in_words
        terms = f"{self.script.language.label} at the {policy.level.label} level, {place}, within {limits}."
        return Question(
            self.digest,
            f"It only writes files, {self.files_in_words}." if self.only_writes else terms,
            self.audit.summary,
            self.shown_audit.findings,
            (*self.access, *remembered),
            (*gaps, *self.probe.cautions, *warnings_of(self.packages)),
            (*self.notices, *details_of(self.packages)),
        )


def draft_result(plan: Plan, run_id: str) -> RunResult:
    """What history holds of a run until it ends."""
    return replace(
        blank_result(Status.RUNNING),
        id=run_id,
        project=str(plan.project) if plan.project else None,
        started_in=str(plan.request.project) if plan.workspace and plan.request.project else None,
        language=plan.script.language,
        findings=plan.audit.findings,
        not_enforced=tuple(plan.probe.not_enforced),
        code=plan.script.code,
        encoding=plan.script.encoding,
        name=plan.script.name,
        path=str(plan.script.path) if plan.script.path else None,
        args=plan.request.args,
        policy=plan.policy,
        origin=plan.request.origin,
        agent=plan.request.agent,
        is_command=plan.script.is_command,
        is_cell=plan.script.is_cell,
        follows=plan.script.follows,
        notices=plan.notices,
        after=plan.after,
        is_trial=plan.request.ticked is not None,
    )
