"""The images that concern Helse: listing them, and removing those that it made."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import HelseError, InputError, RefusedError
from helse_desktop.base.home import Home
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import engine_errors
from helse_desktop.boxes.images import recipes
from helse_desktop.boxes.images.names import DERIVED_IMAGE_PREFIX, preset_of, project_image_name, shortest
from helse_desktop.boxes.images.ownership import Stamp, was_stamped_last
from helse_desktop.boxes.images.records import ImageRecords

UNUSED_AFTER = timedelta(days=30)
_SHORT_ID = slice(len("sha256:"), len("sha256:") + 12)


class ImageState(StrEnum):
    CURRENT = "current"
    OUT_OF_DATE = "out_of_date"  # its Dockerfile, or a file that it copies, has changed since
    ORPHANED = "orphaned"  # its project no longer has a Dockerfile
    LEFTOVER = "leftover"  # without a name: replaced by a newer build, or left by one that failed
    EXTERNAL = "external"  # Helse did not build it

    @property
    def label(self) -> str:
        return self.value.replace("_", " ").capitalize()


@dataclass(frozen=True)
class ImageInfo:
    name: str  # its short id, when it has no name
    id: str
    state: ImageState
    size_bytes: int
    created_at: datetime
    last_used_at: datetime | None = None
    project: Path | None = None  # whose Dockerfile it was built from

    @property
    def made_by_helse(self) -> bool:
        return self.state is not ImageState.EXTERNAL

    def to_json(self) -> dict[str, Any]:
        preset = preset_of(self.name)
        return {
            "name": self.name,
            "id": self.id,
            "state": self.state,
            "out_of_date": self.state is ImageState.OUT_OF_DATE,
            "made_by_helse": self.made_by_helse,
            "size_bytes": self.size_bytes,
            "created_at": self.created_at.isoformat(),
            "last_used_at": self.last_used_at.isoformat() if self.last_used_at else None,
            "project": str(self.project) if self.project else None,
            "preset": preset.name if preset else None,
        }


@dataclass(frozen=True)
class Pruned:
    removed: tuple[ImageInfo, ...]
    in_use: tuple[ImageInfo, ...]  # left, because a container or another image needs them
    freed_bytes: int


def is_prunable(image: ImageInfo, now: datetime, *, everything: bool = False) -> bool:
    """Presets take minutes to build and serve every project, so they go only when everything does."""
    if not image.made_by_helse:
        return False
    if everything or image.state in (ImageState.LEFTOVER, ImageState.ORPHANED):
        return True
    idle = now - max(image.created_at, image.last_used_at or image.created_at)
    return (image.project is not None or image.name.startswith(DERIVED_IMAGE_PREFIX)) and idle > UNUSED_AFTER


class Catalog:
    def __init__(self, engine: Engine, records: ImageRecords, home: Home) -> None:
        self._home = home
        self._engine = engine
        self._records = records

    def images(self, *, everything: bool = False, including: Iterable[str] = ()) -> list[ImageInfo]:
        """Those that Helse made, pulled, used or was told to use; with `everything`, all that have a name."""
        uses, layers = self._records.last_uses(), self._records.layers()
        known = {*uses, *self._records.chosen_images(), *including}
        with engine_errors("list images"):
            summaries = self._engine.api.images()
        found = [
            image
            for summary in summaries
            for image in self._describe(summary, uses, layers)
            if image.made_by_helse or everything or image.name in known or preset_of(image.name)
        ]
        return sorted(
            found, key=lambda image: (image.state is ImageState.LEFTOVER, not image.made_by_helse, image.name)
        )

    def find(self, name: str) -> ImageInfo:
        """By its name, or the start of its id."""
        images = self.images(everything=True)
        matches = [image for image in images if image.name == name]
        if not matches and (inspected := self._engine.find_image(name)):
            matches = [image for image in images if image.id == inspected["Id"][_SHORT_ID]]
            if not matches:
                raise _not_ours(name)
        if not matches:
            raise InputError(f"There is no image {name}.", "List the images with `helse image list --all`.")
        return matches[0]

    def removable(self, name: str) -> ImageInfo:
        image = self.find(name)
        if not image.made_by_helse:
            raise _not_ours(name)
        return image

    def remove(self, image: ImageInfo) -> None:
        if not self._try_to_remove(image):
            raise HelseError(
                f"The image {image.name} is in use by a container or another image, so it was not removed.",
                "Let its runs end, and remove those listed by `helse image containers`. Another window or an MCP "
                "server keeps a box ready for five minutes after it was last used.",
            )

    def prunable(self, *, everything: bool = False) -> list[ImageInfo]:
        now, chosen = datetime.now(UTC), set() if everything else self._records.chosen_images()
        return [
            image
            for image in self.images()
            if is_prunable(image, now, everything=everything) and image.name not in chosen
        ]

    def prune(self, images: Iterable[ImageInfo]) -> Pruned:
        before_bytes = self._used_bytes()
        removed: list[ImageInfo] = []
        in_use: list[ImageInfo] = []
        # Newest first: an image cannot go before those that are built on it.
        for image in sorted(images, key=lambda image: image.created_at, reverse=True):
            (removed if self._try_to_remove(image) else in_use).append(image)
        with engine_errors("list images"):
            remaining = {image_id[_SHORT_ID] for image_id in self._engine.api.images(all=True, quiet=True)}
        self._records.forget_layers(self._records.layers() - remaining)
        return Pruned(tuple(removed), tuple(in_use), max(0, before_bytes - self._used_bytes()))

    def _describe(
        self, summary: Mapping[str, Any], uses: Mapping[str, datetime | None], layers: set[str]
    ) -> list[ImageInfo]:
        """One entry for each of its names."""
        short_id, stamp = summary["Id"][_SHORT_ID], Stamp.read(summary.get("Labels"))
        if stamp and not was_stamped_last(self._engine, summary["Id"]):
            stamp = None
        facts = (summary["Size"], datetime.fromtimestamp(summary["Created"], UTC))
        names = [shortest(tag) for tag in summary.get("RepoTags") or () if tag != "<none>:<none>"]
        if not names and (stamp or short_id in layers):
            return [ImageInfo(short_id, short_id, ImageState.LEFTOVER, *facts, None, stamp.project if stamp else None)]
        return [
            ImageInfo(name, short_id, self._state(stamp), *facts, uses.get(name), stamp.project)
            if stamp and stamp.name == name
            else ImageInfo(name, short_id, ImageState.EXTERNAL, *facts, uses.get(name))
            for name in names
        ]

    def _state(self, stamp: Stamp) -> ImageState:
        if stamp.name.startswith(DERIVED_IMAGE_PREFIX):  # The run that needs it sees whether its base has changed.
            return ImageState.CURRENT
        if preset := preset_of(stamp.name):
            digest = recipes.preset_context(preset).digest()
        elif stamp.project and stamp.name == project_image_name(stamp.project):
            path = recipes.find_definition(stamp.project)
            if path is None:
                return ImageState.ORPHANED
            try:
                digest = self._records.digest(recipes.project_context(path, stamp.project, self._home))
            except InputError:  # It could be built once, so it has changed.
                return ImageState.OUT_OF_DATE
        else:
            return ImageState.EXTERNAL
        return ImageState.CURRENT if digest == stamp.digest else ImageState.OUT_OF_DATE

    def _try_to_remove(self, image: ImageInfo) -> bool:
        import docker.errors

        with engine_errors(f"remove the image {image.name}"), contextlib.suppress(docker.errors.NotFound):
            # While a person was being asked, the name may have passed to another image, or a leftover been given one.
            now = self._engine.find_image(image.name)
            if now and (now["Id"][_SHORT_ID] != image.id or (image.state is ImageState.LEFTOVER and now["RepoTags"])):
                return False
            try:
                self._engine.api.remove_image(image.name)
            except docker.errors.APIError as error:
                if error.status_code == 409:
                    return False
                raise
        self._records.forget_use(image.name)
        return True

    def _used_bytes(self) -> int:
        """Images share layers, so their sizes cannot simply be added up."""
        with engine_errors("measure its images"):
            api = self._engine.api
            answer = api.get(f"{api.base_url}/v{api.api_version}/system/df?type=image", timeout=api.timeout)
            usage = answer.json() if answer.ok else {}
        return int(usage.get("LayersSize") or (usage.get("ImageUsage") or {}).get("TotalSize") or 0)


def _not_ours(name: str) -> RefusedError:
    return RefusedError(f"Helse did not make the image {name}, so it leaves it alone.", f"Use `docker rmi {name}`.")
