"""What the page lists: the engine's images, and those that could be built."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from helse_desktop.service.exports.images import (
    DERIVED_IMAGE_PREFIX,
    PRESETS,
    PROJECT_IMAGE_PREFIX,
    ImageInfo,
    ImageState,
    preset_of,
)
from helse_desktop.service.images import Overview


@dataclass(frozen=True)
class Row:
    name: str
    kind: str
    description: str
    image: ImageInfo | None  # None until it has been built or pulled
    in_use: bool
    dockerfile: Path | None = None  # what this page can build it from
    is_editable: bool = False

    @property
    def state(self) -> str:
        if self.image is None:
            return "Not built" if self.dockerfile else "Missing"
        return "Ready" if self.image.state in (ImageState.CURRENT, ImageState.EXTERNAL) else self.image.state.label

    @property
    def wants_build(self) -> bool:
        return self.dockerfile is not None and (self.image is None or self.image.state is ImageState.OUT_OF_DATE)

    @property
    def can_pull(self) -> bool:
        return self.dockerfile is None and not self.can_remove and not self.name.startswith(PROJECT_IMAGE_PREFIX)

    @property
    def can_remove(self) -> bool:
        return self.image is not None and self.image.made_by_helse

    @property
    def can_be_chosen(self) -> bool:
        return not self.in_use and not (self.image and self.image.state is ImageState.LEFTOVER)


def rows_of(overview: Overview) -> list[Row]:
    """The project's own image, the presets, then the rest."""
    images = {image.name: image for image in overview.images}
    names = [overview.project_image, *(preset.image for preset in PRESETS), overview.in_use, *images]
    return [_row(name, images.get(name), overview) for name in dict.fromkeys(names) if name]


def _row(name: str, image: ImageInfo | None, overview: Overview) -> Row:
    in_use = name == overview.in_use
    if name == overview.project_image and overview.dockerfile:
        kind = "Dev container" if overview.has_devcontainer else "This project"
        description = f"From this project's {overview.dockerfile.name}"
        return Row(name, kind, description, image, in_use, overview.dockerfile, is_editable=True)
    if preset := preset_of(name):
        is_foreign = image and not image.made_by_helse
        description = "Not built by Helse, and used as it is" if is_foreign else preset.description
        return Row(name, f"{preset.name.capitalize()} preset", description, image, in_use, preset.dockerfile)
    if image and image.state is ImageState.LEFTOVER:
        return Row(name, "Earlier build", "Replaced by a newer build, or left by one that failed", image, in_use)
    if image and image.made_by_helse and name.startswith(DERIVED_IMAGE_PREFIX):
        return Row(name, "With Python", "Runs use it in place of an image that has no Python", image, in_use)
    if image and image.project:
        return Row(name, "Project", f"The image of {image.project}", image, in_use)
    return Row(name, "External", "Helse did not make it, and never removes it", image, in_use)
