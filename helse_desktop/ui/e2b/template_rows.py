"""What the Images page lists of E2B: the account's templates, and those that could be built."""

from __future__ import annotations

from dataclasses import dataclass

from helse_desktop.base.text import format_size
from helse_desktop.service.e2b import TemplateOverview
from helse_desktop.service.exports.e2b import STOCK_TEMPLATE, Template
from helse_desktop.service.exports.images import ago
from helse_desktop.ui.theme.roles import Role

_STATES = {
    "ready": ("Ready", "success", Role.SUCCESS),
    "error": ("Failed", "failed", Role.DANGER),
    "": ("Not built", "circle", Role.FAINT),
}
_BUILDING = ("Building", "clock", Role.MUTED)


@dataclass(frozen=True)
class TemplateRow:
    name: str
    kind: str
    in_use: bool
    template: Template | None = None  # None for the stock one, and until it has been built
    image: str = ""  # the name by which this page can build it

    @property
    def state(self) -> tuple[str, str, Role]:
        """Its word, icon and colour."""
        state = self.template.state if self.template else "ready" if self.name == STOCK_TEMPLATE else ""
        return _STATES.get(state, _BUILDING)

    @property
    def is_ready(self) -> bool:
        return self.state is _STATES["ready"]

    @property
    def cells(self) -> tuple[str, ...]:
        found = self.template
        facts = (format_size(found.size_bytes), ago(found.created_at)) if found else ("", "")
        return self.name, self.kind, self.state[0], *facts


def rows_of(overview: TemplateOverview) -> list[TemplateRow]:
    """The stock template, what Helse can build, then the rest."""
    rest = {template.name: template for template in overview.templates}
    rows = [TemplateRow(STOCK_TEMPLATE, "E2B's stock", overview.in_use == STOCK_TEMPLATE)]
    for one in overview.buildable:
        in_use = one.template == overview.in_use
        rows.append(TemplateRow(one.template or one.image, one.label, in_use, rest.pop(one.template, None), one.image))
    for name, template in rest.items():
        kind = "Built by Helse" if template.made_by_helse else "External"
        rows.append(TemplateRow(name, kind, name == overview.in_use, template))
    return rows
