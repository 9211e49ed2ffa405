"""What the Settings pages of tools share: a list of cards with a button that adds one, and the parts of their forms."""

from __future__ import annotations

from PySide6.QtWidgets import QFormLayout, QLayout, QLineEdit, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.model.option_kinds import Number
from helse_desktop.service.core import Service
from helse_desktop.service.exports.tools import Setup
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import Label
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import CardList, LivePage, page_heading


class CardsPage(LivePage):
    def __init__(self, service: Service, title: str, about: str, empty: EmptyState, add_label: str) -> None:
        super().__init__(service)
        self.add_button = Button(add_label, self._action(self.add), kind="primary", icon="plus")
        self._list = CardList(title, empty)
        self._arrange(page_heading(title, about, self.add_button, spacing=16), self.banner, self._list, grow=self._list)

    async def add(self) -> None:
        raise NotImplementedError

    def cards(self, setup: Setup) -> list[QWidget]:
        raise NotImplementedError

    async def _load(self) -> None:
        self._list.show_cards(self.cards(await self._service.tools.setup.read()))


def form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout(horizontalSpacing=12, verticalSpacing=8)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for label, field in rows:
        caption = Label(label)
        caption.setMinimumHeight(28)
        layout.addRow(caption, field)
    return layout


def number_in(field: QLineEdit, kind: Number) -> float:
    try:
        return kind.parse(field.text())
    except ValueError as error:
        field.setFocus()
        raise InputError(f"{field.accessibleName()} cannot be used.", str(error)) from error


SECONDS = Number("seconds", 0.001, 3600, {"s": 1, "min": 60}, whole=False)
