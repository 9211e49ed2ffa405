"""The table of settings. The command line, the files and the window all draw on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from helse_desktop.config.values import Choice, Kind, Name, Names, Number, Switch, Value
from helse_desktop.errors import InputError
from helse_desktop.languages import Language
from helse_desktop.policy import Level, Mode, Mount, Policy
from helse_desktop.text import printable

JAIL_TOOLS = ("nsjail", "bwrap")
_QUOTED_LENGTH = 80


@dataclass(frozen=True)
class Option:
    name: str
    variables: tuple[str, ...]  # in the environment and in files; the first is the usual spelling
    label: str
    kind: Kind
    default: Value
    from_project: bool = True
    secret: bool = False

    @property
    def variable(self) -> str:
        return self.variables[0] if self.variables else ""

    def parse(self, raw: object, where: str = "") -> Value:
        """`where` names the value's source, for the error."""
        try:
            return self.kind.parse(raw)
        except ValueError as error:
            text = ", ".join(map(str, raw)) if isinstance(raw, list | tuple) else str(raw)
            shown = printable(text[:_QUOTED_LENGTH]) + ("..." if len(text) > _QUOTED_LENGTH else "")
            problem = "is not valid" if self.secret else f'cannot be "{shown}"'
            raise InputError(f"{where or '--' + self.name.replace('_', '-')} {problem}.", str(error)) from None


def _units(**factors: float) -> dict[str, float]:
    return {spelling: factor for spellings, factor in factors.items() for spelling in spellings.split("_")}


def _megabytes(least: int) -> Number:
    return Number("MB", least, 1 << 24, _units(m_mb_mib=1, g_gb_gib=1024))


def _seconds(least: float) -> Number:
    suffixes = _units(ms=0.001, s_sec_secs_second_seconds=1, m_min_mins_minute_minutes=60, h_hour_hours=3600)
    return Number("seconds", least, 30 * 86400, suffixes, whole=False)


_LEVEL = Choice((*map(str, Level), *JAIL_TOOLS), {"local": "host", "bubblewrap": "bwrap"})
_LANGUAGE = Choice(
    ("auto", *map(str, Language)),
    {"py": "python", "python3": "python", "js": "javascript", "node": "javascript", "ts": "typescript", "sh": "bash"},
)
_MOUNT = Choice(tuple(map(str, Mount)), {"readonly": "read-only", "readwrite": "read-write"})
_MODULES = Names(Name(r"[^\W\d]\w*(\.\w+)*", "module names with commas between them, such as json,os.path"))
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
# A version range holds commas and spaces, so only a line end separates two packages.
_PACKAGES = Names(Name(r"[^-].*", "a package's name, with a version if you like, such as pandas==2.2.3"), r"\n")
_IMAGE = Name(r"[A-Za-z0-9\[][A-Za-z0-9_.:/@\[\]-]*", "an image's name, such as python:3.12-slim")
_RUNTIME = Name(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "the name of a container runtime, such as runsc")
_NETWORK = Name(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "the name of a Docker network, such as host")
_KEY = Name(r"[!-~]+", "the key as E2B shows it, with no spaces")
_CLOSED = Policy()


def _option(name: str, variables: str, label: str, kind: Kind, default: Value = None, **flags: bool) -> Option:
    return Option(name, tuple(variables.split()), label, kind, default, **flags)


def _personal(name: str, variables: str, label: str, kind: Kind, default: Value = None) -> Option:
    return _option(name, variables, label, kind, default, from_project=False)


_TABLE = (
    _option("level", "HELSE_SANDBOX_TYPE", "Level", _LEVEL, _CLOSED.level.value),
    _option("language", "HELSE_LANGUAGE", "Language", _LANGUAGE, "auto"),
    _option("mount", "HELSE_MOUNT", "Project files", _MOUNT, _CLOSED.mount.value),
    _option("timeout", "HELSE_TIMEOUT", "Time limit", _seconds(0.001), _CLOSED.timeout_s),
    _option("memory", "HELSE_MEMORY_MB", "Memory limit", _megabytes(16), _CLOSED.memory_mb),
    _option("processes", "HELSE_PROCESSES", "Process limit", Number("processes", 1, 1_000_000), _CLOSED.processes),
    _option("disk", "HELSE_DISK_MB", "Disk limit", _megabytes(1), _CLOSED.disk_mb),
    _option("max_output", "HELSE_MAX_OUTPUT_MB", "Output limit", _megabytes(1), _CLOSED.max_output_mb),
    _option(
        "max_code_length",
        "HELSE_MAX_CODE_LENGTH",
        "Longest script",
        Number("characters", 1, 100_000_000),
        _CLOSED.max_code_length,
    ),
    _option("allow_imports", "HELSE_ALLOWED_IMPORTS", "Allowed imports", _MODULES, ()),
    _option("validation", "HELSE_VALIDATION", "Audit warnings", Switch(), _CLOSED.validation),
    _option("network", "HELSE_NETWORK", "Direct network", Switch(), _CLOSED.network),
    _option("allow_host", "HELSE_ALLOWED_HOSTS", "Allowed hosts", _HOSTS, ()),
    _option("secret", "", "Secrets", _SECRETS, ()),
    _option("env_secret", "", "Secrets that the code can read", _SECRETS, ()),
    _option("database", "HELSE_DATABASES", "Databases", _DATABASES, ()),
    _option("tool", "HELSE_TOOLS", "Tools", _TOOLS, ()),
    _option("with", "", "Packages", _PACKAGES, ()),
    _option("image", "HELSE_IMAGE", "Image", _IMAGE, _CLOSED.image),
    _option("runtime", "HELSE_RUNTIME", "Container runtime", _RUNTIME),
    _option("keep", "HELSE_KEEP_CONTAINER", "Keep containers", Switch(), _CLOSED.keep),
    _option("e2b_api_key", "E2B_API_KEY E2_API_KEY", "E2B key", _KEY, secret=True),
    _personal("mode", "HELSE_MODE", "Ask before a run", Choice(tuple(map(str, Mode))), Mode.STANDARD.value),
    _personal("build_network", "HELSE_BUILD_NETWORK", "Network for builds", _NETWORK),
    _personal("registry_image", "HELSE_REGISTRY_IMAGE", "Registry image", _IMAGE),
    _personal("idle_timeout", "HELSE_IDLE_TIMEOUT", "Idle limit", _seconds(0.001), 900),
    _personal("history_runs", "HELSE_HISTORY_RUNS", "Runs to keep", Number("runs", 0, 100_000_000), 10_000),
    _personal("history_days", "HELSE_HISTORY_DAYS", "Days to keep", Number("days", 0, 36_500, _units(d_days=1)), 0),
    _personal("theme", "HELSE_THEME", "Theme", Choice(("system", "light", "dark"), {"auto": "system"}), "system"),
)
OPTIONS = {option.name: option for option in _TABLE}
BY_VARIABLE = {variable: option for option in _TABLE for variable in option.variables}

_POLICY_FIELDS = {
    "mount": "mount",
    "timeout": "timeout_s",
    "memory": "memory_mb",
    "processes": "processes",
    "disk": "disk_mb",
    "max_output": "max_output_mb",
    "max_code_length": "max_code_length",
    "allow_imports": "allowed_imports",
    "validation": "validation",
    "network": "network",
    "allow_host": "allowed_hosts",
    "secret": "secrets",
    "env_secret": "env_secrets",
    "database": "databases",
    "tool": "tools",
    "with": "packages",
    "image": "image",
    "runtime": "runtime",
    "keep": "keep",
}


def find_option(name: str) -> Option:
    """By its name or its variable, in any letter case, with dashes or underscores."""
    key = name.strip().lstrip("-").replace("-", "_")
    if option := OPTIONS.get(key.lower()) or BY_VARIABLE.get(key.upper()):
        return option
    guess = similar_name(key.lower(), OPTIONS) or similar_name(key.upper(), BY_VARIABLE)
    fix = f"Did you mean {guess}?" if guess else "`helse config` lists them."
    raise InputError(f'There is no setting "{printable(name[:_QUOTED_LENGTH])}".', fix)


def similar_name(name: str, known: Mapping[str, Option]) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(name[:_QUOTED_LENGTH], known, n=1, cutoff=0.75)), None)


def parse_option(name: str, raw: object) -> Value:
    return find_option(name).parse(raw)


def policy_of(values: Mapping[str, Value]) -> Policy:
    """`values` holds every option, already parsed."""
    fields: dict[str, Any] = {field: values[name] for name, field in _POLICY_FIELDS.items()}
    fields["mount"] = Mount(fields["mount"])
    level = str(values["level"])
    if level in JAIL_TOOLS:
        return Policy(level=Level.JAIL, jail_tool=level, **fields)
    return Policy(level=Level(level), **fields)


def options_of(policy: Policy) -> dict[str, object]:
    """The options that give this policy again, whatever the settings are by then."""
    options = {name: getattr(policy, field) for name, field in _POLICY_FIELDS.items()}
    level = policy.jail_tool if policy.level is Level.JAIL and policy.jail_tool else policy.level.value
    return {"level": level, **options, "mount": policy.mount.value, "runtime": policy.runtime or ""}
