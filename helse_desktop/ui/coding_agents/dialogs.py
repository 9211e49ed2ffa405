"""Choosing a coding agent, and giving it a key."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.service.core import Service
from helse_desktop.service.exports.coding_agents import MissingKey, PresetInfo
from helse_desktop.ui.secrets.unlocking import with_key
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.forms import WorkingDialog, choice_box, text_field
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window

_ABOUT = "The agent works in a sandbox, on a copy of your project. Each turn is a step that you can review and rewind."


class Choice(NamedTuple):
    preset: PresetInfo
    args: tuple[str, ...]


async def choose_agent(parent: QWidget, service: Service) -> Choice | None:
    presets = {preset.name: preset for preset in await service.coding_agents.list()}
    dialog, chosen = WorkingDialog(parent, "Start a coding agent", _ABOUT, width=520), list[Choice]()
    usual = next((name for name, preset in presets.items() if preset.has_home), None)
    agents = choice_box("Agent", ((preset.label, name) for name, preset in presets.items()), usual)
    facts = Label(role=Role.MUTED, wrap=True, scale=SMALL)
    args = text_field("Arguments", "Arguments for the agent, if any")
    tasks = Tasks(dialog, dialog.problem.show_error)
    reset = Button("Reset its home…", lambda: tasks.start(forget()), kind="ghost")
    dialog.buttons.insertWidget(0, reset)

    def describe() -> None:
        preset = presets[agents.currentData()]
        facts.show_text(_facts(preset))
        reset.setVisible(preset.has_home)
        if preset.problem:
            dialog.problem.show_message(Tone.DANGER, preset.problem)
        else:
            dialog.problem.hide()

    async def forget() -> None:
        preset = presets[agents.currentData()]
        detail = "Its settings, sign-in and past conversations are deleted. Your project and its steps stay."
        if await confirm(dialog, f"Reset {preset.label}?", detail, "Reset", danger=True):
            await service.coding_agents.reset(preset.name)
            presets.update({each.name: each for each in await service.coding_agents.list()})
            describe()

    async def accept() -> bool:
        if (preset := presets[agents.currentData()]).problem:
            raise InputError(preset.problem)
        try:
            chosen.append(Choice(preset, tuple(shlex.split(args.text()))))
        except ValueError as error:
            raise InputError("The arguments have an unclosed quote, or end with a backslash.") from error
        return True

    agents.currentIndexChanged.connect(describe)
    describe()
    return chosen[0] if await dialog.ask("Start", accept, agents, facts, args, focus=agents) else None


async def ask_for_key(parent: QWidget, service: Service, label: str, missing: MissingKey) -> bool:
    """Returns whether the agent is to start."""
    detail = "Helse keeps the key, and adds it to the agent's requests outside the sandbox. The agent never sees it."
    dialog = WorkingDialog(parent, f"Give {label} a key", detail, width=520)
    names = choice_box("Key", ((f"{each.name}, for {', '.join(each.hosts)}", each) for each in missing.secrets))
    value = text_field("Value", "Paste the key", hidden=True)
    items: list[QWidget] = [names, value]
    if missing.sign_in:
        items.append(Label(for_window(missing.sign_in), Role.MUTED, wrap=True, selectable=True, scale=SMALL))
        dialog.buttons.insertWidget(0, Button("Start without a key", dialog.accept))

    async def save(*, launch_only: bool = False) -> bool:
        await service.secrets.save(missing.secrets[names.currentIndex()], value.text(), launch_only=launch_only)
        return True

    return await dialog.ask(
        "Save and start", lambda: with_key(dialog, service, save, lambda: save(launch_only=True)), *items, focus=value
    )


def _facts(preset: PresetInfo) -> str:
    facts = {"Installs": preset.packages, "Can contact": preset.hosts, "Uses the key": preset.secrets[:1]}
    return " ".join(f"{what} {', '.join(which)}." for what, which in facts.items() if which)
