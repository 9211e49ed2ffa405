"""What would happen if Run were pressed now, and the same in words."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count, format_duration, format_size, printable, shorten
from helse_desktop.model.findings import Audit
from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import Value
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.service.exports.runs import NO_TIME_LIMIT_S, Plan
from helse_desktop.service.exports.settings import Settings
from helse_desktop.ui.running.grants import is_grant
from helse_desktop.ui.theme.roles import Role

if TYPE_CHECKING:
    from helse_desktop.service.exports.audit import Revision

_FILES = {
    Mount.REVIEW: "A copy of the project",
    Mount.READ_ONLY: "A read-only copy of the project",
    Mount.NONE: "An empty folder",
}
_OPEN_ON_HOST = ("level", "mount", "network", "allow_host")  # Its own rows say more than these grant.


@dataclass(frozen=True)
class RunPreview:
    settings: Settings = field(default_factory=Settings)
    plan: Plan | None = None
    audit: Audit | None = None  # it can come before the plan, while a level is still being probed
    problem: HelseError | None = None  # why there is no plan, unless there is simply no code
    revision: Revision | None = None  # how the code differs from what ran last in its tab
    open_hosts: tuple[str, ...] = ()  # with those that are remembered, and those of its secrets

    @property
    def policy(self) -> Policy:
        return self.plan.policy if self.plan else self.settings.policy

    @property
    def policy_with_open_hosts(self) -> Policy:
        return replace(self.policy, allowed_hosts=tuple(dict.fromkeys(self.policy.allowed_hosts + self.open_hosts)))


class Reach(NamedTuple):
    icon: str
    words: str
    role: Role = Role.MUTED
    without: tuple[str, Value] | None = None  # the option and the value that take this grant away


def reach_of(policy: Policy, *, has_project: bool, chosen: Settings | None = None) -> list[Reach]:
    """What the code can get at. Nothing here claims a protection for Host, which has none.

    A grant that comes from `chosen` says how to take it away.
    """
    policy = policy if has_project else replace(policy, mount=Mount.NONE)
    grants = [
        (option.name, Reach(option.icon, words, Role.WARNING, _without(option, words, policy, chosen)))
        for option, words in policy.grants()
    ]
    grants += [("cwd", Reach("folder-open", f"Starts in {policy.cwd}"))] if policy.cwd else []
    grants += [
        ("env", Reach("settings", shorten(f"Sets {printable(item)}", 120))) for item in policy.env if "=" in item
    ]
    if not policy.level.traits.isolates:
        return _host_reach(policy) + [reach for name, reach in grants if name not in _OPEN_ON_HOST]
    rows = [Reach("folder", _FILES[policy.mount])] if policy.mount in _FILES else []
    if policy.workspace:
        rows = [Reach("database", f"The workspace {policy.workspace}, saved after the run")]
    rows += [reach for _, reach in grants]
    if not policy.network and not policy.allowed_hosts:
        rows.append(Reach("globe", "No network until you allow a host"))
    if not policy.secrets and not policy.env_secrets and not policy.passed_variables:
        rows.append(Reach("key", "No credentials"))
    return rows


def _without(option: Option, words: str, policy: Policy, chosen: Settings | None) -> tuple[str, Value] | None:
    if (
        chosen is None
        or option.name not in chosen.values
        or not is_grant(option.name, chosen.values[option.name].value)
    ):
        return None
    if not isinstance(value := chosen.values[option.name].value, tuple):
        return option.name, option.default
    if callable(option.access):  # One line stands for all the items that grant anything.
        return option.name, tuple(item for item in value if not is_grant(option.name, (item,)))
    if option.name == "read":  # The plan has made its paths absolute.
        value = policy.read
    rest = tuple(item for item in value if option.grants((item,), policy) != [words])
    return (option.name, rest) if rest != value else None


def policy_summary(policy: Policy) -> str:
    if not policy.level.traits.isolates:
        network = "Network open"
    elif policy.network:
        network = "Network on"
    else:
        network = count(len(policy.allowed_hosts), "host") if policy.allowed_hosts else "Network off"
    mounts = {Mount.READ_ONLY: ["Read-only"], Mount.READ_WRITE: ["Live writes"], Mount.NONE: ["No files"]}
    is_endless = policy.timeout_s >= NO_TIME_LIMIT_S
    limits = [format_size(policy.memory_mb << 20), "No time limit" if is_endless else format_duration(policy.timeout_s)]
    grants = [
        count(len(names), noun) for names, noun in ((policy.databases, "database"), (policy.tools, "tool")) if names
    ]
    return "  ·  ".join([*mounts.get(policy.mount, []), network, *grants, *limits])


def _host_reach(policy: Policy) -> list[Reach]:
    if policy.mount is Mount.NONE:
        start = "an empty folder"
    else:
        start = "your project itself" if policy.mount is Mount.READ_WRITE else "a copy of the project"
    start = f"the workspace {policy.workspace}" if policy.workspace else start
    return [
        Reach("folder", f"All your files. It starts in {start}", Role.DANGER),
        Reach("globe", "Any network", Role.DANGER),
        Reach("key", "Any key that you can read", Role.DANGER),
    ]
