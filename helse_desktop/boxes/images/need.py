"""What has to happen before a run can have its image."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class ImageAction(StrEnum):
    NONE = "none"
    BUILD = "build"
    PULL = "pull"


@dataclass(frozen=True)
class ImageNeed:
    name: str
    action: ImageAction = ImageAction.NONE
    summary: str = ""  # the action in words, for whoever approves it
    dockerfile: str = ""  # the text that the image is, or would be, built from
    untrusted: bool = False  # it comes from the project's own Dockerfile, which has no consent yet
    digest: str = ""  # of the Dockerfile and the files that it copies
    project: Path | None = None  # whose Dockerfile it is; None for a preset
    path: Path | None = None  # where the Dockerfile is, or the devcontainer.json that it is made from
    copied: tuple[str, ...] = ()  # the project's files that go into the build
    source: str = ""  # what would be pulled
    image_id: str = ""  # of the image that has this name now, if any
    skipped: tuple[str, ...] = ()  # what that devcontainer.json asks for, and does not get
    derived: str = ""  # for an image without Python, the one that adds it and that is started in its place
    notices: tuple[str, ...] = ()
    is_current: bool = False  # a preset that is, or will be, built from this release's Dockerfile
