"""Puts a finding into words: what the code does, then what that comes to under the policy."""

from __future__ import annotations

import re
from collections.abc import Sequence

from helse_desktop.access.credentials.patterns import redact_patterns
from helse_desktop.access.hosts import USER_LOOPBACK
from helse_desktop.auditing.addresses import is_allowed, is_loopback, is_private
from helse_desktop.auditing.rules import Reach, Rule
from helse_desktop.auditing.values import HOLE
from helse_desktop.base.text import format_duration, printable
from helse_desktop.model.policy import Mount, Policy

_MAX_SUBJECTS, _MAX_SUBJECT_LENGTH = 4, 90

_OWN_FILES_ONLY = "Will be blocked: the code sees only the sandbox's files, not yours."
# In a sandbox, then on Host.
_BY_ISOLATION = {
    Reach.OUTSIDE_READ: (_OWN_FILES_ONLY, "Will really read it."),
    Reach.OUTSIDE_WRITE: (_OWN_FILES_ONLY, "Will really write there, with no undo."),
    Reach.OUTSIDE_DELETE: (_OWN_FILES_ONLY, "Will really delete, with no undo."),
    Reach.OUTSIDE_MOVE: (_OWN_FILES_ONLY, "Will really move it, with no undo."),
    Reach.TEMPORARY: ("That folder is thrown away after the run.", "This is not part of the review."),
    Reach.LEFT_OUT: (
        "Will be blocked: such files are left out of the sandbox.",
        "The copy leaves this file out, but on Host the code can read the original.",
    ),
    Reach.CODE: ("That stays inside the sandbox.", "That will really run, and can do anything that you can."),
    Reach.SYSTEM: (
        "Will be blocked from your machine: it acts only on the sandbox.",
        "Will really act on your machine.",
    ),
    Reach.PROCESSES: ("The limit of {processes} processes will stop it.", "It can really freeze your machine."),
    Reach.SCREEN: (
        "The sandbox has no screen, so no window will open. Ask for a version that saves a picture or is a web page.",
        "On Linux it has no screen, unless you pass your DISPLAY variable to it.",
    ),
    Reach.TIME: ("It will be stopped after {timeout}.", "It will be stopped after {timeout}."),
}
_BY_MOUNT = {
    Mount.REVIEW: "Affects only the copy, until you apply.",
    Mount.READ_ONLY: "Will be blocked: the project is read-only.",
    Mount.READ_WRITE: "Will really {verb} in your project. Undo can restore it.",
    Mount.NONE: "Affects only an empty folder, whose files are kept as outputs.",
}


def action_of(rule: Rule, subjects: Sequence[str]) -> str:
    shown = [_named(rule, subject) for subject in subjects[:_MAX_SUBJECTS]]
    if len(subjects) > _MAX_SUBJECTS:
        shown.append(f"{len(subjects) - _MAX_SUBJECTS:,} more")
    return rule.action.format(listing(shown)) + "."


def listing(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def outcome_of(rule: Rule, subjects: Sequence[str], policy: Policy) -> str:
    on_host = not policy.level.traits.isolates
    match rule.reach:
        case Reach.TEXT:
            return rule.reason
        case Reach.PROJECT_READ:
            return "The run starts in an empty folder, so that file is not there." if policy.mount is Mount.NONE else ""
        case Reach.PROJECT_WRITE | Reach.PROJECT_DELETE:
            return _in_project("delete" if rule.reach is Reach.PROJECT_DELETE else "write", policy)
        case Reach.OUTSIDE_DELETE if not on_host and (rule.id == "delete-unset" or {"/", "/*"} & set(subjects)):
            return f"The code sees only the sandbox, which includes the project. {_in_project('delete', policy)}"
        case Reach.ENVIRONMENT:
            return _in_environment(rule, subjects, policy)
        case Reach.NETWORK:
            return _on_network([HOLE] if rule.id in ("destructive-remote", "network-library") else subjects, policy)
        case Reach.PORT:
            is_open = on_host or policy.network
            return "It can really be reached from outside the run." if is_open else "Only Helse's preview can reach it."
        case Reach.INSTALL if on_host:
            return "Will really install on your machine."
        case Reach.INSTALL if _has_network(policy):
            return "It can install only inside the sandbox."
        case Reach.INSTALL if policy.workspace:
            return "Will be blocked, unless you allow the hosts that it downloads from."
        case Reach.INSTALL:
            return "Will be blocked: the network is off. Add packages to the run instead."
        case Reach.GIT if any("push" in subject for subject in subjects):
            return "It can really change the server." if _has_network(policy) else _on_network([HOLE], policy)
        case Reach.GIT:
            return "Nothing on Host guards your repositories." if on_host else "The sandbox has a private copy of .git."
        case Reach.DATABASE if on_host:
            return "Will really destroy it, in any database that it can reach."
        case Reach.DATABASE:
            server = "can really lose it" if _has_network(policy) else "is out of reach"
            return f"A database server {server}. In a project file: {_in_project('delete', policy).lower()}"
    if rule.id == "download-and-run" and not _has_network(policy):
        return "The download will be blocked, unless you allow its host."
    return _BY_ISOLATION[rule.reach][on_host].format(
        processes=f"{policy.processes:,}", timeout=format_duration(policy.timeout_s)
    )


def _named(rule: Rule, subject: str) -> str:
    known = subject.lstrip(HOLE)
    if known != subject and rule.unknown.startswith("a file") and re.fullmatch(r"\.\w{1,10}", known):
        return f"a {known} file"
    return _show(subject) if subject.strip(HOLE) else rule.unknown


def _show(subject: str) -> str:
    text = redact_patterns(subject[:2000])
    text = text if len(text) <= _MAX_SUBJECT_LENGTH else text[:_MAX_SUBJECT_LENGTH] + "…" + "`" * text.endswith("`")
    return printable(text.replace(HOLE, "…"))


def _has_network(policy: Policy) -> bool:
    return not policy.level.traits.isolates or policy.network or bool(policy.allowed_hosts or policy.secrets)


def _in_project(verb: str, policy: Policy) -> str:
    if policy.workspace:
        return f"Will really {verb} in the workspace. A rollback can restore it."
    if not policy.level.traits.isolates and policy.mount is not Mount.READ_WRITE:
        start = "an empty folder" if policy.mount is Mount.NONE else "a copy"
        return f"Will really {verb}. The code starts in {start}, but on {policy.level.label} it can leave that folder."
    return _BY_MOUNT[policy.mount].format(verb=verb)


def _in_environment(rule: Rule, names: Sequence[str], policy: Policy) -> str:
    readable = (*policy.env_secrets, *policy.passed_variables)
    if rule.id == "read-environment":
        given = printable(listing(readable))
        return f"The code will really see {given}." if given else "None of your variables is passed to the script."
    if all(name in readable for name in names):
        return "The code will really see the value."
    if all(name in readable + policy.secrets for name in names):
        return "The code gets a placeholder, and Helse adds the real value to its requests."
    if seen := [name for name in names if name in readable]:
        return f"The code will really see {printable(listing(seen))}, and not the rest."
    if any(HOLE in name for name in names):
        return "Your environment variables are not passed to the script."
    return (
        f"Your {_show(names[0])} is not passed to the script."
        if len(names) == 1
        else "Your values for these variables are not passed to the script."
    )


def _on_network(hosts: Sequence[str], policy: Policy) -> str:
    if not policy.level.traits.isolates:
        return f"Can really connect: nothing on {policy.level.label} blocks it."
    if policy.network:
        return "Will really connect, and is not logged."
    if all(is_loopback(host) for host in hosts):
        return f"That is the sandbox itself. Your own machine is {USER_LOOPBACK}."
    blocked = [host for host in hosts if not is_loopback(host) and not is_allowed(host, policy.allowed_hosts)]
    if not blocked and policy.runtime and policy.level.traits.has_local_image:
        return f"You allowed it, but under {printable(policy.runtime)} it may connect only if it uses the proxy."
    if not blocked and policy.secrets and any(":" in host for host in hosts):
        return "You allowed it, so it can connect. A host that has a secret takes only HTTP and HTTPS."
    if not blocked:
        return "Will really connect: you allowed it."
    if all(HOLE in host for host in blocked) and _has_network(policy):
        return "Will be blocked, unless it is an allowed host."
    if len(blocked) < len(hosts):
        return f"Only {listing([_show(host) for host in blocked[:_MAX_SUBJECTS]])} will be blocked."
    if all(host.startswith(USER_LOOPBACK) for host in blocked):
        return "That is your own machine. Will be blocked, unless you allow it."
    if all(is_private(host) for host in blocked):
        return "Will be blocked: a private address has to be allowed by name."
    return "Will be blocked, unless you allow the host."
