"""Which sections of the settings are on which page."""

from __future__ import annotations

from dataclasses import dataclass

from helse_desktop.model.option import Option, Section
from helse_desktop.service.exports.settings import OPTIONS


@dataclass(frozen=True)
class Page:
    title: str
    icon: str
    sections: tuple[Section, ...]

    @property
    def groups(self) -> dict[str, list[Option]]:
        """The options that can be saved, by heading."""
        groups = {
            section.value: [option for option in OPTIONS.values() if option.section is section and option.variable]
            for section in self.sections
        }
        return {heading: options for heading, options in groups.items() if options}


PAGES = (
    Page("General", "settings", (Section.APPEARANCE, Section.HISTORY)),
    Page("Runs", "play", (Section.ACCESS, Section.CHECKS, Section.SCRIPT)),
    Page("Limits", "cpu", (Section.LIMITS,)),
    Page("Docker", "container", (Section.CONTAINERS, Section.BUILDING)),
)
