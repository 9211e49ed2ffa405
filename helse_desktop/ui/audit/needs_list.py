"""What the code reads, writes, contacts and imports, each with the click that grants it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.model.findings import Needs
from helse_desktop.model.policy import Policy
from helse_desktop.service.exports.audit import GrantOffer, host_grant, package_grant, secret_grant
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, clear_layout, column, row

_FIRST_SHOWN, _MOST_SHOWN = 5, 100


class NeedsList(QWidget):
    host_requested = Signal(str)
    package_requested = Signal(str)
    secret_requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._rows = column(spacing=0, margins=(8, 0))
        self.setLayout(self._rows)
        self._shown: tuple[Needs, Policy] | None = None
        self._expanded: set[str] = set()
        self._installed: Sequence[str] = ()

    def show_needs(self, needs: Needs, policy: Policy) -> None:
        if (needs, policy) != self._shown:
            self._shown = needs, policy
            self._fill(needs, policy)

    def set_installed(self, packages: Sequence[str]) -> None:
        if packages != self._installed:
            self._installed = packages
            if self._shown:
                self._fill(*self._shown)

    def _fill(self, needs: Needs, policy: Policy) -> None:
        def package_standing(name: str) -> GrantOffer:
            grant = package_grant(name, policy)
            return GrantOffer("Installed") if grant.value and name in self._installed else grant

        clear_layout(self._rows)
        self._group("Contacts", "globe", needs.hosts, lambda name: host_grant(name, policy), self.host_requested.emit)
        self._group("Packages", "package", needs.packages, package_standing, self.package_requested.emit)
        self._group(
            "Secrets", "key", needs.secrets, lambda name: secret_grant(name, policy), self.secret_requested.emit
        )
        self._group("Writes or deletes", "edit", needs.writes)
        self._group("Reads", "file-text", needs.reads)
        self._group("Programs", "terminal", needs.programs)

    def _group(
        self,
        title: str,
        icon: str,
        names: Sequence[str],
        grant_of: Callable[[str], GrantOffer] = lambda _: GrantOffer(),
        request: Callable[[str], object] = lambda _: None,
    ) -> None:
        names = list(dict.fromkeys("*" if name[:1] == "*" and not name.strip("*/") else name for name in names))
        if not names:
            return
        self._rows.addSpacing(12)
        self._rows.addWidget(SectionLabel(title))
        self._rows.addSpacing(3)
        limit = _MOST_SHOWN if title in self._expanded else _FIRST_SHOWN
        for name in names[:limit]:
            self._rows.addWidget(_need_row(icon, name, grant_of(name), request))
        if len(names) > limit == _MOST_SHOWN:
            self._rows.addWidget(Label(f"And {len(names) - limit:,} more", Role.MUTED, scale=SMALL))
        elif len(names) > limit:
            more = Button(f"Show {len(names) - limit:,} more", lambda: self._expand(title), kind="link", small=True)
            self._rows.addWidget(more)

    def _expand(self, title: str) -> None:
        self._expanded.add(title)
        if self._shown:
            self._fill(*self._shown)


def _need_row(icon: str, name: str, grant: GrantOffer, request: Callable[[str], object]) -> QWidget:
    if name == "*":
        label = ElidedLabel("Chosen at run time", Role.MUTED)
    else:
        label = ElidedLabel(name, mono=True, mode=Qt.TextElideMode.ElideMiddle)
    line = row(IconLabel(icon, size=14), label, spacing=7, grow=label)
    if grant.value:
        button = Button(grant.label, lambda: request(grant.value), small=True, tooltip=grant.explanation)
        button.setAccessibleName(f"{grant.label} {label.text()}")
        line.addWidget(button)
    elif grant.label:
        line.addWidget(Label(grant.label, Role.MUTED, scale=SMALL))
    panel = Panel(line)
    panel.setFixedHeight(28 if grant.label else 22)
    return panel
