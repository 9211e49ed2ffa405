"""The settings in force for one project, and where each came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

from helse_desktop.base.errors import InputError
from helse_desktop.config.options import OPTIONS, policy_of
from helse_desktop.config.sources import SettingSource
from helse_desktop.model.languages import Language
from helse_desktop.model.option_kinds import Value
from helse_desktop.model.policy import Mode, Mount, Policy

HIDDEN = "(hidden)"


@dataclass(frozen=True)
class Setting:
    value: Value
    source: SettingSource = SettingSource.DEFAULT
    where: str = ""  # the variable and its file and line, when it has them


@dataclass(frozen=True)
class Retention:
    """How much history to keep. 0 is no limit."""

    runs: int = 0
    days: int = 0


def defaults() -> dict[str, Setting]:
    return {name: Setting(option.default) for name, option in OPTIONS.items()}


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Setting] = field(default_factory=defaults)  # a key's value is hidden here
    untrusted: tuple[str, ...] = ()  # the project's loosening lines, in words: ignored until there is consent
    trusted: tuple[str, ...] = ()  # those that are in force because there is
    project_digest: str = ""  # of the `.env` that these lines were read from
    notices: tuple[str, ...] = ()
    problems: Mapping[str, InputError] = field(default_factory=dict)  # by option; only `inspect` leaves any
    e2b_api_key: str | None = field(default=None, repr=False)
    key_project: str | None = None  # set when that key is the project's own
    workspace: str | None = None  # it takes the place of the project and its mount

    @cached_property
    def policy(self) -> Policy:
        policy = policy_of({name: setting.value for name, setting in self.values.items()})
        mount = Mount.REVIEW if self.workspace else policy.mount
        return replace(policy, mount=mount, workspace=self.workspace, key_project=self.key_project)

    @property
    def language(self) -> Language | None:
        """None means that it is to be detected."""
        name = str(self.values["language"].value)
        return None if name == "auto" else Language(name)

    @property
    def mode(self) -> Mode:
        return Mode(str(self.values["mode"].value))

    @property
    def build_network(self) -> str | None:
        return cast("str | None", self.values["build_network"].value)

    @property
    def registry_image(self) -> str | None:
        return cast("str | None", self.values["registry_image"].value)

    @property
    def idle_timeout_s(self) -> float:
        return cast("float", self.values["idle_timeout"].value)

    @property
    def theme(self) -> str:
        return str(self.values["theme"].value)

    @property
    def retention(self) -> Retention:
        return Retention(cast("int", self.values["history_runs"].value), cast("int", self.values["history_days"].value))

    def to_json(self) -> dict[str, Any]:
        """The public form, as `helse config --json` prints it."""
        shown: dict[str, Any] = {
            name: {"value": setting.value, "source": setting.source} for name, setting in self.values.items()
        }
        shown["level"]["value"] = self.policy.level
        tool = self.policy.jail_tool
        shown["jail_tool"] = {"value": tool, "source": self.values["level"].source if tool else SettingSource.DEFAULT}
        return shown
