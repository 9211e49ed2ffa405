"""A run's remedies as buttons on its ending. Those that would crowd out its words go into a menu."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from helse_desktop.model.results import Remedy
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.plain import plain_caption

_ROOM_FOR_TWO = 50  # characters


def add_remedies(banner: Banner, remedies: Sequence[Remedy], choose: Callable[[Remedy], object]) -> None:
    shown = 2 if len(remedies) == 2 and sum(len(remedy.label) for remedy in remedies) <= _ROOM_FOR_TWO else 1
    for remedy in remedies[:shown]:
        banner.add_button(remedy.label, partial(choose, remedy))
    if remedies[shown:]:
        button = banner.add_button(
            "More", lambda: menu.popup(button.mapToGlobal(button.rect().bottomLeft())), icon="chevron-down"
        )
        button.setAccessibleName("More remedies")
        menu = QMenu(button)
        for remedy in remedies[shown:]:
            menu.addAction(plain_caption(remedy.label), partial(choose, remedy))
