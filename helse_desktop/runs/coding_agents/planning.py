"""What a preset adds to a run's settings, which key it gets, and what the person has already agreed to."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import cast

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.presets import PRESETS as SECRET_PRESETS
from helse_desktop.base.errors import InputError
from helse_desktop.config.settings import Setting, Settings
from helse_desktop.config.sources import SettingSource
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.runs.approval import Approval
from helse_desktop.runs.coding_agents.home import KeptHomes
from helse_desktop.runs.coding_agents.presets import Preset, Presets
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import NO_TIME_LIMIT_S, Plan
from helse_desktop.store.keyvalue import KeyValues

_PROCESSES = 2048  # An agent has a few hundred threads of its own, and starts builds beside them.


@dataclass(frozen=True)
class MissingKey:
    secrets: tuple[Secret, ...]  # any one will do. Each is ready to be saved with a value
    sign_in: str  # how to do without; empty if the agent cannot
    is_first_start: bool
    problem: str
    fix: str


def keys_of(parts: Parts, preset: Preset, given: Collection[str]) -> tuple[str, ...]:
    """Those of its secrets that exist. One that the person has `given` as a readable secret stays just that."""
    stored = {entry.secret.name for entry in parts.vault.entries()} if preset.secrets else ()
    return tuple(name for name in preset.secrets if name in stored or name in given)


def missing_key(parts: Parts, preset: Preset, policy: Policy) -> MissingKey | None:
    given = (*policy.secrets, *policy.env_secrets, *policy.passed_variables)
    if not preset.secrets or keys_of(parts, preset, given):
        return None
    known = {each.secret.name: replace(each.secret, preset=key) for key, each in SECRET_PRESETS.items()}
    secrets = tuple(known.get(name, Secret(name, preset.hosts[:1])) for name in preset.secrets)
    first = secrets[0]
    how = f"--preset {first.preset}" if first.preset else f"--host {first.hosts[0] if first.hosts else 'HOST'}"
    return MissingKey(
        secrets,
        preset.sign_in and f"{preset.sign_in} Code that runs in its sandbox can then read that sign-in.",
        not KeptHomes(parts, preset.name).exist(),
        f"{preset.label} has no key, because Helse has no secret {' or '.join(preset.secrets)}.",
        f"Add one with `helse secret set {first.name} {how}`.",
    )


def with_preset(parts: Parts, name: str, settings: Settings) -> tuple[Settings, Preset, tuple[str, ...]]:
    """With notices. The preset's lists add to the person's, and a limit that someone has set stays."""
    preset, policy = Presets(parts.home).get(name), settings.policy
    missing, notices = missing_key(parts, preset, policy), []
    if missing and not (missing.sign_in or policy.secrets):
        raise InputError(missing.problem, missing.fix)
    if missing and missing.sign_in:
        notices.append(f"{missing.problem} {missing.fix} {missing.sign_in}")
    if policy.workspace or policy.mount is not Mount.REVIEW:
        notices.append(f"{preset.label} does not work on a copy of a project here, so its turns are not recorded.")
    if policy.level.traits.is_remote:
        notices.append(f"The home of {preset.label}, with any sign-in, is uploaded to {policy.level.label}.")
    readable = (*policy.env_secrets, *policy.passed_variables)
    lists = {
        "with": preset.packages,
        "secret": [key for key in keys_of(parts, preset, ()) if key not in readable],
        "allow_host": (*preset.hosts, *(preset.sign_in_hosts if missing or not preset.secrets else ())),
    }
    values = dict(settings.values)
    for option, added in lists.items():
        joined = tuple(dict.fromkeys((*cast("tuple[str, ...]", values[option].value), *added)))
        values[option] = replace(values[option], value=joined)
    for option, limit in {"timeout": NO_TIME_LIMIT_S, "memory": preset.memory, "processes": _PROCESSES}.items():
        if values[option].source is SettingSource.DEFAULT:
            values[option] = Setting(limit)
    return replace(settings, values=values), preset, tuple(notices)


class Agreed:
    """The access that each agent's preset asks for is approved once. What a run's options add is asked each time."""

    def __init__(self, parts: Parts) -> None:
        self._lines = KeyValues(parts.database, "coding-agent-access/1")
        self.forget = self._lines.delete

    def settle(self, plan: Plan, approval: Approval) -> Approval:
        """Blocks. Remembers what the person has just agreed to, and adds what they agreed to before."""
        preset = plan.preset
        assert preset
        hosts = (*preset.hosts, *preset.sign_in_hosts)
        own = set(Policy(packages=preset.packages, secrets=preset.secrets, allowed_hosts=hosts).widened_access())
        if approval.shown == plan.digest and not approval.denial:
            self._lines.update(preset.name, lambda old: sorted(own & {*old, *plan.access}), [])
        return replace(approval, access=approval.access | own.intersection(self._lines.get(preset.name, [])))
