"""Coding agents that run inside a box. They start through the door, like any run."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.model.policy import Policy
from helse_desktop.runs.coding_agents.home import KeptHomes
from helse_desktop.runs.coding_agents.planning import Agreed, MissingKey, missing_key
from helse_desktop.runs.coding_agents.presets import Presets, is_agent_name
from helse_desktop.runs.commands import command_line
from helse_desktop.runs.plan import Request
from helse_desktop.service.subservice import SubService, in_thread


@dataclass(frozen=True)
class PresetInfo:
    name: str
    label: str
    path: str
    is_own: bool  # the person wrote it
    has_home: bool
    problem: str = ""  # why it cannot be used
    command: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The public form, as `helse agent list --json` prints it."""
        return asdict(self)


class CodingAgentService(SubService):
    """A `place` is a request with no code, which has the project and the person's options."""

    @in_thread
    def list(self) -> builtins.list[PresetInfo]:
        presets, found = Presets(self._parts.home), []
        for name, path in presets.paths().items():
            has_home = is_agent_name(name) and KeptHomes(self._parts, name).exist()
            info = PresetInfo(printable(name), printable(name), str(path), path.parent == presets.folder, has_home)
            try:
                preset = presets.get(name)
                shown = {key: getattr(preset, key) for key in ("label", "command", "packages", "secrets", "hosts")}
                found.append(replace(info, **shown))
            except InputError as error:
                found.append(replace(info, problem=str(error)))
        return found

    @in_thread
    def missing_key(self, name: str, place: Request) -> MissingKey | None:
        return missing_key(self._parts, Presets(self._parts.home).get(name), self._policy(place))

    @in_thread
    def request(self, name: str, args: Sequence[str], place: Request) -> Request:
        """Ask for it after a missing key has been saved, since the command can depend on that."""
        preset = Presets(self._parts.home).get(name)
        has_key = preset.secrets and not missing_key(self._parts, preset, self._policy(place))
        words = (*preset.command, *(preset.key_arguments if has_key else ()), *args)
        return replace(place, code=command_line(words), is_command=True, agent=preset.name, preset=preset.name)

    @in_thread
    def reset(self, name: str) -> bool:
        """Delete its home, and forget its approval. Returns whether it had a home. Its preset may be gone or broken."""
        name, presets = name.strip().lower(), Presets(self._parts.home)
        if not (is_agent_name(name) and (name in presets.paths() or KeptHomes(self._parts, name).exist())):
            presets.get(name)
        had_home = KeptHomes(self._parts, name).reset()
        Agreed(self._parts).forget(name)
        return had_home

    def _policy(self, place: Request) -> Policy:
        return self._parts.configuration.resolve(None, place.options).policy
