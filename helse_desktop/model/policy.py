"""What a run may do: its level, what it can reach, and its limits.

Each field of `Policy` is the one declaration of a run option. The flags, the settings, the Python API, the window's
forms and the safety checks are all made from these rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any

from helse_desktop.model.levels import AUTO_LEVELS, LEVELS
from helse_desktop.model.levels import Level as Level
from helse_desktop.model.option import FixedAt, Option, Section, Values, when_higher, when_it_adds, when_off, when_on
from helse_desktop.model.option_kinds import (
    Choice,
    Name,
    Names,
    Number,
    Ports,
    Switch,
    Value,
    Variables,
    megabytes,
    seconds,
)

DEFAULT_IMAGE = "helse-sandbox"


class Mount(StrEnum):
    REVIEW = "review"
    READ_ONLY = "read-only"
    READ_WRITE = "read-write"
    NONE = "none"


class Git(StrEnum):
    """What a box's private repository holds."""

    AUTO = "auto"
    HISTORY = "history"
    BASELINE = "baseline"
    NONE = "none"


class Mode(StrEnum):
    """When a person is asked before a run: always, or only when there is something to weigh."""

    STANDARD = "standard"
    AUTO = "auto"


def _level_access(policy: Policy) -> str:
    if not policy.level.traits.isolates:
        return "No isolation: the code can do anything that you can"
    whose = "workspace" if policy.workspace else "project"
    uploaded = f"The code and the {whose}'s files are uploaded to {policy.level.label}"
    return uploaded if policy.level.traits.is_remote else ""


def _level_loosens(value: str, base_value: str, otherwise: Values) -> bool:
    level, base = Level.named(value), Level.named(base_value)
    if level is base:
        return False
    if base is Level.AUTO:  # Someone who asked for a hardened runtime has agreed only to the levels that use one.
        agreed = tuple(each for each in AUTO_LEVELS if each.traits.has_image or otherwise["runtime"] is None)
    elif base in AUTO_LEVELS:  # Someone who asked for containers has not agreed to a jail.
        agreed = AUTO_LEVELS[: AUTO_LEVELS.index(base) + 1]
    else:  # Leaving a remote level brings the code onto this machine, and a level with no rank cannot be compared.
        agreed = () if base.traits.isolates or base.traits.is_remote else AUTO_LEVELS
    return any(each not in agreed for each in (AUTO_LEVELS if level is Level.AUTO else (level,)))


def _mount_loosens(value: str, base: str, _otherwise: Values) -> bool:
    by_reach = (Mount.NONE, Mount.READ_ONLY, Mount.REVIEW, Mount.READ_WRITE)
    return by_reach.index(Mount(value)) > by_reach.index(Mount(base))


def _variables_access(policy: Policy) -> str:
    names = policy.passed_variables
    return f"Can read your variable{'s' * (len(names) > 1)} {', '.join(names)}" if names else ""


def _git_loosens(value: str, base: str, _otherwise: Values) -> bool:
    by_reach = (Git.NONE, Git.BASELINE, Git.AUTO, Git.HISTORY)
    return by_reach.index(Git(value)) > by_reach.index(Git(base))


def _imports_loosen(value: tuple[str, ...], base: tuple[str, ...], _otherwise: Values) -> bool:
    """An empty list allows all."""
    return bool(base) and not (value and set(value) <= set(base))


_LEVEL = Choice(
    {
        Level.AUTO.value: ", or else ".join(level.label for level in AUTO_LEVELS),
        **{level.value: level.caption for level in LEVELS},
        **{variant: f"{level.label}: {variant}" for level in LEVELS for variant in level.traits.variants},
    },
    {"bubblewrap": "bwrap", **{alias: level.value for level in LEVELS for alias in level.traits.aliases}},
)
_MOUNT = Choice(
    {
        "review": "A copy, to review",
        "read-only": "A read-only copy",
        "read-write": "The project itself",
        "none": "None",
    },
    {"readonly": "read-only", "readwrite": "read-write"},
)
_GIT = Choice(
    {
        "auto": "Automatic",
        "history": "All history",
        "baseline": "One commit",
        "none": "None",
    }
)
_GIT_HISTORY = "Can read all of git's history, with any left-out files in it"
_MODULES = Names(
    Name(r"[^\W\d]\w*(\.\w+)*", "module names with commas between them, such as json,os.path"), repeatable=False
)
# Only the outline of a host. The gateway has the last word on what one is.
_HOSTS = Names(
    Name(
        r"(\*|(\*\.)?[^\s*/:@?#\"'=$\[\]]+|\[[0-9a-f:.]+\])(:[1-9]\d{0,4})?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*",
        "HOST or HOST:PORT, such as api.example.org, without https:// or a path",
        str.lower,
    )
)
_SECRETS = Names(Name(r"\w[\w.-]*", "the name of a secret, as `helse secret list` shows it"))
_DATABASES = Names(Name(r"\w[\w.-]*", "the name of a database, as `helse database list` shows it", str.lower))
_TOOLS = Names(Name(r"\w[\w.-]*", "the name of a tool, as `helse tool list` shows it"))
# A version range holds commas and spaces.
_PACKAGES = Names(Name(r"[^-].*", "a package's name, with a version if you like, such as pandas==2.2.3"), phrases=True)
IMAGE_NAME = Name(r"[A-Za-z0-9\[][A-Za-z0-9_.:/@\[\]-]*", "an image's name, such as python:3.12-slim")
_RUNTIME = Name(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "the name of a container runtime, such as runsc")
_FOLDER = Name(r".+", "a folder of the project, such as tests")
_VARIABLES = Variables(Name(r"[A-Za-z_][A-Za-z0-9_.-]*", "NAME=VALUE, or the name of a variable of yours"))
_PATHS = Names(Name(r".+", "the path of a file or folder, such as ~/data"), phrases=True)
_TEXT = Name(r".+", "some text")

_NO_ACCESS: dict[str, Any] = {"access": "", "starts_ahead": True}
_LIMIT = {**_NO_ACCESS, "loosens": when_higher, "section": Section.LIMITS}
_LIST_OF_GRANTS: dict[str, Any] = {"loosens": when_it_adds, "fixed_at": FixedAt.COMMAND}


@dataclass(frozen=True)
class Policy:
    """A field's name is its key in stored JSON, so it never changes."""

    # fmt: off
    level: Level = Option(
        "level", "Level", _LEVEL, "Where the code runs.", variables=("HELSE_SANDBOX_TYPE",), metavar="LEVEL",
        access=_level_access, icon="cloud", stays_closed=True, loosens=_level_loosens,
        starts_ahead=lambda level: level.traits.starts_ahead,
    ).field(Level.AUTO)
    # The variant of the level that was asked for, such as "bwrap".
    jail_tool: str | None = Option("", "Level", _TEXT, **_NO_ACCESS).field(None)
    mount: Mount = Option(
        "mount", "Project files", _MOUNT, "How the code gets your project's files.", metavar="MODE", noun="mount",
        access=lambda policy: "Writes straight to your project" if policy.mount is Mount.READ_WRITE else "",
        icon="folder", stays_closed=True, loosens=_mount_loosens,
        starts_ahead=lambda mount: mount is not Mount.READ_WRITE,
    ).field(Mount.REVIEW)
    git: Git = Option(
        "git", "Git", _GIT,
        "What the code's private repository holds. By default it has your history, unless that has a left-out file.",
        metavar="WHAT", noun="choice for git",
        access=lambda policy: _GIT_HISTORY if policy.git is Git.HISTORY else "",
        icon="eye", loosens=_git_loosens, starts_ahead=lambda git: git is not Git.HISTORY,
    ).field(Git.AUTO)
    timeout_s: float = Option(
        "timeout", "Time limit", seconds(0.001), "The run is ended after this long.", metavar="SECONDS",
        **_LIMIT, fixed_at=FixedAt.RUN,
    ).field(60)
    memory_mb: int = Option(
        "memory", "Memory limit", megabytes(16), "How much memory the whole run may use.",
        variables=("HELSE_MEMORY_MB",), metavar="MB", **_LIMIT,
    ).field(1024)
    processes: int = Option(
        "processes", "Process limit", Number("processes", 1, 1_000_000), "How many processes and threads may run.",
        metavar="N", **_LIMIT,
    ).field(512)
    disk_mb: int = Option(
        "disk", "Disk limit", megabytes(1), "How much the code may write to disk.",
        variables=("HELSE_DISK_MB",), metavar="MB", **_LIMIT,
    ).field(2048)
    max_output_mb: int = Option(
        "max_output", "Output limit", megabytes(1), "How much the code may print.",
        variables=("HELSE_MAX_OUTPUT_MB",), metavar="MB", **_LIMIT, fixed_at=FixedAt.COMMAND,
    ).field(1024)
    max_code_length: int = Option(
        "max_code_length", "Longest script", Number("characters", 1, 100_000_000),
        "A script with more characters is refused.", metavar="N", **_LIMIT, fixed_at=FixedAt.COMMAND,
    ).field(1_000_000)
    allowed_imports: tuple[str, ...] = Option(
        "allow_imports", "Allowed imports", _MODULES, "The only modules that Python code may import.",
        variables=("HELSE_ALLOWED_IMPORTS",), metavar="A,B", empty="All", section=Section.CHECKS,
        **_NO_ACCESS, loosens=_imports_loosen, fixed_at=FixedAt.COMMAND,
    ).field(())
    validation: bool = Option(
        "validation", "Audit warnings", Switch(), "Show the audit's warnings. Limits and allowed imports always hold.",
        section=Section.CHECKS, **_NO_ACCESS, loosens=when_off, fixed_at=FixedAt.COMMAND,
    ).field(True)
    observe: bool = Option(
        "observe", "Record activity", Switch(), "Record what the run opens and starts, and say what it lacked.",
        section=Section.CHECKS, noun="choice to record activity", **_NO_ACCESS, loosens=when_off,
    ).field(True)
    network: bool = Option(
        "network", "Direct network", Switch(), "Let the code use any host and protocol. Nothing is logged.",
        hint="any host, not logged", access="A direct network, which is not logged", icon="globe", loosens=when_on,
    ).field(False)
    allowed_hosts: tuple[str, ...] = Option(
        "allow_host", "Allowed hosts", _HOSTS, "Hosts that the code may reach through the gateway, which logs them.",
        variables=("HELSE_ALLOWED_HOSTS",), metavar="HOST[:PORT]", hint="api.example.org, *.example.com",
        access="Can contact {}", icon="globe", stays_closed=True, starts_ahead=True, **_LIST_OF_GRANTS,
    ).field(())
    secrets: tuple[str, ...] = Option(
        "secret", "Secrets", _SECRETS, "Secrets that the gateway adds to requests.",
        variables=(), hint="Added to requests, hidden from the code",
        access="Can use the secret {}, without seeing it", icon="key", stays_closed=True, **_LIST_OF_GRANTS,
    ).field(())
    env_secrets: tuple[str, ...] = Option(
        "env_secret", "Readable secrets", _SECRETS, "Secrets that are put where the code can read them.",
        variables=(), hint="Weaker: the code can read these", access="Can read the secret {}", icon="eye",
        **_LIST_OF_GRANTS, lingers="The last sandbox could still read the secret {}",
    ).field(())
    databases: tuple[str, ...] = Option(
        "database", "Databases", _DATABASES, "Databases that the code may query, read-only.",
        variables=("HELSE_DATABASES",), hint="Read-only, with import helse",
        access="Can read the database {}", icon="database", stays_closed=True, **_LIST_OF_GRANTS,
    ).field(())
    tools: tuple[str, ...] = Option(
        "tool", "Tools", _TOOLS, "Web tools, attached servers or single tools of a server that the code may call.",
        variables=("HELSE_TOOLS",), hint="They run outside the sandbox",
        access="Can call the tool {}, which runs outside the sandbox", icon="link", stays_closed=True,
        **_LIST_OF_GRANTS,
    ).field(())
    read: tuple[str, ...] = Option(
        "read", "Other files", _PATHS, "Files or folders that the code may read, each at its own path.",
        variables=(), metavar="PATH", hint="Read-only, such as ~/data", noun="list of other files",
        access="Can read {}", icon="folder", stays_closed=True, loosens=when_it_adds,
    ).field(())
    packages: tuple[str, ...] = Option(
        "with", "Packages", _PACKAGES, "Packages to install for the run.",
        variables=(), metavar="PACKAGE", hint="requests pandas==2.2.3", section=Section.SCRIPT,
        access="Installs the package {}", icon="package", stays_closed=True, **_LIST_OF_GRANTS,
    ).field(())
    cwd: str | None = Option(
        "cwd", "Start in", _FOLDER, "The folder of the project that the code starts in.", variables=(), metavar="DIR",
        empty="The project's top folder", **_NO_ACCESS, fixed_at=FixedAt.RUN,
    ).field(None)
    env: tuple[str, ...] = Option(
        "env", "Variables", _VARIABLES, "Set a variable, or give only its name to pass on yours.", variables=(),
        metavar="NAME[=VALUE]", hint="MODE=test, or MODE for your own value",
        access=_variables_access, icon="eye", **_LIST_OF_GRANTS,
        starts_ahead=lambda env: all("=" in item for item in env),
        lingers=lambda item: "" if "=" in item else f"The last sandbox could still read your variable {item}",
    ).field(())
    previews: tuple[str, ...] = Option(
        "preview", "Previewed ports", Ports(), "Make this port of the sandbox reachable from this machine only.",
        variables=(), metavar="PORT", hint="For your browser, such as 8000", section=Section.SERVERS, **_NO_ACCESS,
        loosens=when_it_adds, fixed_at=FixedAt.RUN,
    ).field(())
    image: str = Option(
        "image", "Image", IMAGE_NAME, "The Docker image. A project may have one of its own.",
        section=Section.CONTAINERS, **_NO_ACCESS,
    ).field(DEFAULT_IMAGE)
    runtime: str | None = Option(
        "runtime", "Container runtime", _RUNTIME, "The container runtime, such as gVisor's runsc.",
        empty="The engine's own", section=Section.CONTAINERS, noun="runtime", **_NO_ACCESS,
    ).field(None)
    keep: bool = Option(
        "keep", "Keep containers", Switch(), "Leave the container when the run ends, to inspect it.",
        variables=("HELSE_KEEP_CONTAINER",), section=Section.CONTAINERS, noun="choice to keep containers",
        access="", loosens=when_on,
    ).field(False)
    send_modules: bool = Option(
        "send_modules", "Send node_modules", Switch(), "Send node_modules to a remote engine or to E2B.",
        section=Section.CONTAINERS, noun="choice to send node_modules", icon="cloud", stays_closed=True,
        access="Sends node_modules along if the sandbox is on another machine", loosens=when_on,
    ).field(False)
    # The workspace that it works in, in place of a project.
    workspace: str | None = Option("", "Workspace", _TEXT, access="").field(None)
    # The project whose trusted .env has the E2B key, if one does.
    key_project: str | None = Option("", "E2B key", _TEXT, noun="E2B key", **_NO_ACCESS).field(None)
    # fmt: on

    @property
    def has_default_image(self) -> bool:
        """Whether a box is made from Helse's own image, whose contents are known."""
        return self.level.traits.has_local_image and self.image == DEFAULT_IMAGE

    @property
    def is_observed(self) -> bool:
        """Outside a box, the filter would forbid `sudo`, and break whatever outlived the run."""
        return self.observe and self.level.traits.isolates

    @property
    def set_variables(self) -> dict[str, str]:
        return dict(item.split("=", 1) for item in self.env if "=" in item)

    @property
    def passed_variables(self) -> tuple[str, ...]:
        """The names of the person's own that the run gets. Their values are never part of a policy."""
        return tuple(item for item in self.env if "=" not in item)

    @property
    def uses_gateway(self) -> bool:
        is_direct = self.network or not self.level.traits.isolates
        return bool(not is_direct or self.secrets or self.allowed_hosts)

    def rows(self) -> Iterator[tuple[Option, Value]]:
        return ((option, getattr(self, field)) for field, option in FIELDS.items())

    def grants(self) -> list[tuple[Option, str]]:
        """What this policy opens beyond a closed box around a copy: the option that does it, and the words for it."""
        return [(option, words) for option, value in self.rows() for words in option.grants(value, self)]

    def widened_access(self) -> list[str]:
        return [words for _, words in self.grants()]

    @property
    def is_closed(self) -> bool:
        """Whether the code is isolated, holds no key and has no unlogged way out."""
        return self.level.traits.isolates and all(option.stays_closed for option, _ in self.grants())

    @property
    def can_start_ahead(self) -> bool:
        """Whether a box may be opened for it before anyone has approved a run."""
        return all(option.allows_starting_ahead(value) for option, value in self.rows())

    @property
    def made_of(self) -> tuple[Value, ...]:
        """A box that was started ahead serves only a policy for which this is the same."""
        return tuple(value for option, value in self.rows() if option.fixed_at is not FixedAt.RUN)

    def why_new_box(self, wanted: Policy) -> str:
        """Why a box whose last command had this policy cannot run one with `wanted`. It is empty if the box can."""
        reasons = (option.why_new_box(getattr(self, field), getattr(wanted, field)) for field, option in FIELDS.items())
        return next(filter(None, reasons), "")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Policy:
        """Fields that `stored` lacks take their defaults, so a policy from an earlier version still opens."""
        values: dict[str, Any] = {}
        for field in fields(cls):
            value = stored.get(field.name, field.default)
            values[field.name] = type(field.default)(value) if isinstance(field.default, StrEnum | tuple) else value
        return cls(**values)


FIELDS: dict[str, Option] = {field.name: field.metadata[Option] for field in fields(Policy)}
