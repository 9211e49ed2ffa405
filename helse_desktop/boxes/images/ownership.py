"""The labels that Helse stamps on what it builds, and how it knows them again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from helse_desktop.boxes.engine import labels
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import engine_errors

_FORMAT = "1"


@dataclass(frozen=True)
class Stamp:
    name: str
    digest: str
    project: Path | None = None

    @property
    def instruction(self) -> str:
        """Every label is set, even to nothing, so that none is inherited from a base that Helse built."""
        values = {
            labels.IMAGE_FORMAT: _FORMAT,
            labels.IMAGE_NAME: self.name,
            labels.IMAGE_DIGEST: self.digest,
            labels.IMAGE_PROJECT: quote(str(self.project or ""), errors="surrogateescape"),
        }
        return "LABEL " + " ".join(f'{label}="{value}"' for label, value in values.items())

    @classmethod
    def read(cls, image_labels: Mapping[str, str] | None) -> Stamp | None:
        if not image_labels or labels.IMAGE_FORMAT not in image_labels:
            return None
        project = unquote(image_labels.get(labels.IMAGE_PROJECT, ""), errors="surrogateescape")
        return cls(
            image_labels.get(labels.IMAGE_NAME, ""),
            image_labels.get(labels.IMAGE_DIGEST, ""),
            Path(project) if project else None,
        )


def stamp_of(image: Mapping[str, Any] | None) -> Stamp | None:
    return Stamp.read((image.get("Config") or {}).get("Labels")) if image else None


def was_stamped_last(engine: Engine, image_id: str) -> bool:
    """Someone's own image inherits our labels when it starts FROM one of ours, but its last step is then theirs."""
    import docker.errors

    with engine_errors("read an image's history"):
        try:
            history = engine.api.history(image_id)  # type: ignore[no-untyped-call]
        except docker.errors.NotFound:
            return False
    return bool(history) and labels.IMAGE_DIGEST in str(history[0].get("CreatedBy"))
