"""The environment variables that a person gives a run: those that `--env` sets, and their own that it passes on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.config.sources import project_variables
from helse_desktop.model.policy import Policy

_ALWAYS_PASSED = ("TZ",)
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
# The others of their kind can run code, or replace the standard library, before the import guard starts.
_BEFORE_THE_GUARD = ("PYTHON", "_PYTHON", "__PYVENV", "LD_", "DYLD_")
_HARMLESS = {f"PYTHON{name}" for name in ("PATH", "HASHSEED", "UNBUFFERED", "IOENCODING", "UTF8", "DONTWRITEBYTECODE")}


def check_variables(policy: Policy, project: Path | None, environ: Mapping[str, str]) -> list[str]:
    """Returns notices. Raises InputError for a variable that would undo something that Helse has promised."""
    for name in (*policy.set_variables, *policy.passed_variables):
        for problem, fix in _objections(name, policy):
            raise InputError(f"--env cannot give the run {name}, {problem}.", fix)
    passed = passed_values(policy, project, environ)
    notices = [
        f"{name} is passed on from the project's .env, since it is not set in your environment."
        if name in passed
        else f"{name} is not set in your environment, so the run does not get it."
        for name in policy.passed_variables
        if name not in environ
    ]
    for name in keys_among(policy.set_variables).values():
        notices.append(
            f"{name} looks like a key, and history keeps a value that is written out. `--env {name}` passes on your "
            "own without keeping it."
        )
    return notices


def passed_values(policy: Policy, project: Path | None, environ: Mapping[str, str]) -> dict[str, str]:
    """As dotenv libraries have it, the environment comes first and then the project's `.env`. Never store these."""
    is_lacking = any(name not in environ for name in policy.passed_variables)
    known = {**dict(project_variables(project) if project and is_lacking else ()), **environ}
    return {name: known[name] for name in policy.passed_variables if name in known}


def variables_for(policy: Policy, passed: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    return {**{name: environ[name] for name in _ALWAYS_PASSED if name in environ}, **passed, **policy.set_variables}


def keys_among(variables: Mapping[str, str]) -> dict[str, str]:
    """Value -> name, for those whose name or shape is that of a key or a password."""
    if not variables:
        return {}
    from helse_desktop.access.credentials.patterns import likely_secrets, redact_patterns

    shaped = {value: name for name, value in variables.items() if redact_patterns(value) != value}
    return shaped | likely_secrets(variables.items())


def can_be_given(name: str, policy: Policy) -> bool:
    return name.isascii() and name.isidentifier() and not any(_objections(name, policy))


def _objections(name: str, policy: Policy) -> Iterator[tuple[str, str]]:
    if name.upper().startswith("HELSE_"):
        yield "since Helse steers the sandbox with names that start with HELSE_", "Use another name."
    if name == "PWD":
        yield "which names the folder that it starts in", "Use --cwd."
    if name in (*policy.secrets, *policy.env_secrets):
        yield "which is also the name of one of its secrets", "Give one or the other."
    if name.lower() in _PROXIES and policy.uses_gateway:
        yield "since its connections go through Helse's gateway", "The gateway uses your own proxy, if you have one."
    if policy.allowed_imports and name not in _HARMLESS and (name.startswith(_BEFORE_THE_GUARD) or name == "HOME"):
        yield "which could load code before the allowed imports are checked", "Leave out one of the two options."
