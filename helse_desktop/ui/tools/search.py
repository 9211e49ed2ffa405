"""The Web search page of Settings."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QWidget

from helse_desktop.service.core import Service
from helse_desktop.service.exports.tools import BRAVE_URL, LABELS, Provider, Setup
from helse_desktop.ui.secrets.unlocking import ensure_unlocked, with_key
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.tools.page import CardsPage, form
from helse_desktop.ui.tools.query import CALLER
from helse_desktop.ui.widgets.buttons import Button, IconButton, Segmented
from helse_desktop.ui.widgets.dialogs import confirm, show_dialog
from helse_desktop.ui.widgets.forms import WorkingDialog, text_field
from helse_desktop.ui.widgets.layout import STRETCH, row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import card

_TRIAL_QUERY = "weather"


class SearchPage(CardsPage):
    def __init__(self, service: Service) -> None:
        about = "Choose where searches go. You can allow searching under Agents, or with web_search in Run options."
        empty = EmptyState("search", "No provider yet", "Use a SearXNG instance, or a key for Brave Search.")
        super().__init__(service, "Web search", about, empty, "Choose provider")

    async def add(self, provider: Provider | None = None) -> None:
        await show_dialog(ProviderForm(self, self._service, provider))

    def cards(self, setup: Setup) -> list[QWidget]:
        self.add_button.setVisible(setup.search is None)
        if (provider := setup.search) is None:
            return []
        buttons = (
            Button("Try a search", self._action(self._try, provider), small=True),
            IconButton("edit", "Edit the provider", self._action(self.add, provider)),
            IconButton("trash", "Remove the provider", self._action(self._remove, provider)),
        )
        lines = [provider.url, *([f"Its key is the secret {provider.secret}"] if provider.secret else [])]
        return [card("search", provider.label, (), lines, buttons)]

    async def _try(self, provider: Provider) -> None:
        if await ensure_unlocked(self, self._service, filter(None, [provider.secret])):
            self.banner.show_message(Tone.NEUTRAL, "Searching…")
            result = await self._service.tools.search(_TRIAL_QUERY, caller=CALLER)
            self.banner.show_message(Tone.SUCCESS, f'{provider.label} gave {result.summary} for "{_TRIAL_QUERY}".')

    async def _remove(self, provider: Provider) -> None:
        detail = "Nothing can search until you choose another." + (" Its key is forgotten." if provider.secret else "")
        if await confirm(self, f"Remove {provider.label}?", detail, "Remove", danger=True):
            await self._service.tools.setup.remove_search()


class ProviderForm(WorkingDialog):
    def __init__(self, parent: QWidget, service: Service, provider: Provider | None) -> None:
        super().__init__(parent, "Choose a search provider", "The provider sees every query.", width=520)
        self._service = service
        self._provider = provider
        self._kind = Segmented("Provider", LABELS.items())
        self._url = text_field("URL")
        self._key = text_field("API key", "Unchanged" if provider and provider.secret else "Paste the key", hidden=True)
        self._form = form(("Provider", row(self._kind, STRETCH)), ("URL", self._url), ("API key", self._key))
        self.add(self._form)
        self.add_action("Save", self._save)
        self._kind.set_value(provider.kind if provider else "searxng")
        self._kind.chosen.connect(lambda _: self._show_kind())
        self._show_kind()
        self._url.setFocus()

    def _show_kind(self) -> None:
        kind, provider = self._kind.value(), self._provider
        self._form.setRowVisible(self._key, kind == "brave")
        self._url.setPlaceholderText(BRAVE_URL if kind == "brave" else "http://localhost:8888")
        self._url.setText(provider.url if provider and provider.kind == kind else "")

    async def _save(self) -> bool:
        save = partial(self._service.tools.setup.set_search, self._kind.value(), self._url.text(), self._key.text())
        return await with_key(self, self._service, save)
