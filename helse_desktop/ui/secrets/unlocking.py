"""Getting at the master key, and the fall-backs when the keyring cannot give it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.service.exports.secrets import LockedError, Obstacle
from helse_desktop.ui.widgets.dialogs import choose
from helse_desktop.ui.widgets.forms import WorkingDialog, text_field
from helse_desktop.ui.widgets.wording import for_window

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_AGAIN, _LAUNCH, _PASSPHRASE = "again", "launch", "passphrase"


async def ensure_unlocked(parent: QWidget, service: Service, names: Iterable[str]) -> bool:
    """Before a run, ask for whatever its secrets need. False means that the person cancelled."""
    for name in dict.fromkeys(names):
        work, stand_in = partial(service.secrets.verified, name), partial(_ask_for_value, parent, service, name)
        if not await with_key(parent, service, work, stand_in):
            return False
    return True


async def with_key(
    parent: QWidget,
    service: Service,
    work: Callable[[], Awaitable[object]],
    for_launch: Callable[[], Awaitable[bool]] | None = None,
) -> bool:
    """Do `work`, helping past whatever keeps it from the master key. `for_launch` is the way that needs no key."""
    while True:
        try:
            await work()
        except LockedError as error:
            if error.obstacle is Obstacle.DAMAGED:
                raise
            obstacle = error
        else:
            return True
        if obstacle.obstacle is Obstacle.PASSPHRASE:
            choice = _AGAIN if await ask_passphrase(parent, service) else None
        else:
            choice = await _offer_ways_round(parent, obstacle, can_keep_for_launch=for_launch is not None)
        if choice == _LAUNCH and for_launch:
            return await for_launch()
        if choice is None or (choice == _PASSPHRASE and not await ask_new_passphrase(parent, service.secrets.unlock)):
            return False


async def ask_passphrase(parent: QWidget, service: Service) -> bool:
    dialog = WorkingDialog(parent, "Unlock your secrets", "They stay unlocked until you close Helse.")
    field = text_field("Passphrase", "Passphrase", hidden=True)

    async def unlock() -> bool:
        try:
            await service.secrets.unlock(field.text())
        except LockedError as error:
            field.selectAll()
            raise InputError(error.problem) from error  # Its fix is for the command line.
        return True

    return await dialog.ask("Unlock", unlock, field, focus=field)


async def ask_new_passphrase(parent: QWidget, use: Callable[[str], Awaitable[object]]) -> bool:
    dialog = WorkingDialog(
        parent, "Choose a passphrase", "Helse asks for it once in each launch. It cannot be recovered if you forget it."
    )
    first = text_field("New passphrase", "New passphrase", hidden=True)
    second = text_field("The same again", "The same again", hidden=True)

    async def accept() -> bool:
        if first.text() != second.text():
            raise InputError("The two passphrases differ.")
        await use(first.text())
        return True

    return await dialog.ask("Use passphrase", accept, first, second, focus=first)


async def _offer_ways_round(parent: QWidget, error: LockedError, *, can_keep_for_launch: bool) -> str | None:
    choices = {_LAUNCH: "This launch only"} if can_keep_for_launch else {}
    if error.obstacle is Obstacle.NO_STORE:
        detail = (
            f"{error.problem} It can encrypt this one with a passphrase, or keep it in memory until you close Helse."
        )
        choices = {_AGAIN: "Try again", **choices, _PASSPHRASE: "Use a passphrase"}
        return await choose(parent, "The keyring cannot be used", detail, choices)
    return await choose(
        parent, "Your secrets cannot be unlocked", for_window(str(error)), choices | {_AGAIN: "Try again"}
    )


async def _ask_for_value(parent: QWidget, service: Service, name: str) -> bool:
    # Without the key nothing vouches for the file, so its hosts are shown and its command is not run.
    secret = (await service.secrets.describe(name)).unminted()
    dialog = WorkingDialog(parent, f"{name}, for this launch only", f"{secret.reach}. The saved secret stays as it is.")
    field = text_field("Value", "Paste the key or token", hidden=True)

    async def keep() -> bool:
        await service.secrets.save(secret, field.text(), launch_only=True)
        return True

    return await dialog.ask("Use value", keep, field, focus=field)
