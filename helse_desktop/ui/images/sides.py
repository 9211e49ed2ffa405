"""The Images tab: Docker's images, or E2B's templates."""

from __future__ import annotations

from pathlib import Path

from helse_desktop.model.policy import DEFAULT_IMAGE, Level
from helse_desktop.service.core import Service
from helse_desktop.ui.e2b.templates import TemplatesView
from helse_desktop.ui.images.page import ImagesPage
from helse_desktop.ui.widgets.buttons import Segmented
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, stack


class ImageSides(Panel):
    def __init__(self, service: Service) -> None:
        super().__init__(kind="surface")
        self.docker, self.e2b = ImagesPage(service), TemplatesView(service)
        self._switch = Segmented("Whose images", [(Level.DOCKER, "Docker images"), (Level.E2B, "E2B templates")])
        self._switch.chosen.connect(self.show_side)
        self._sides = stack(self.docker, self.e2b)
        self.setLayout(column(row(self._switch, STRETCH, margins=(14, 8, 12, 0)), self._sides, spacing=0))

    def set_project(self, project: Path | None) -> None:
        self.docker.set_project(project)
        self.e2b.set_project(project)

    def build_default(self) -> None:
        self.show_side(Level.DOCKER)
        self.docker.build(DEFAULT_IMAGE)

    def show_side(self, level: str) -> None:
        self._switch.set_value(Level.E2B if level == Level.E2B else Level.DOCKER)
        self._sides.setCurrentWidget(self.e2b if level == Level.E2B else self.docker)
