"""The containers that runs were told to keep."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.boxes.engine import labels
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import engine_errors
from helse_desktop.boxes.images.names import shortest

_END_PATIENCE_S = 10


@dataclass(frozen=True)
class KeptContainer:
    id: str
    name: str
    run_id: str
    image: str
    created_at: datetime
    running: bool

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"created_at": self.created_at.isoformat()}


def kept_containers(engine: Engine, home_id: str) -> list[KeptContainer]:
    """This home's, newest first."""
    with engine_errors("list containers"):
        found = engine.api.containers(all=True, filters={"label": [f"{labels.HOME}={home_id}", f"{labels.KEEP}=1"]})
    return [
        KeptContainer(
            id=container["Id"][:12],
            name=(container.get("Names") or [""])[0].lstrip("/"),
            run_id=container["Labels"].get(labels.RUN, ""),
            image=shortest(container["Image"]),
            created_at=datetime.fromtimestamp(container["Created"], UTC),
            running=container["State"] == "running",
        )
        for container in sorted(found, key=lambda container: container["Created"], reverse=True)
    ]


def wait_for_own_boxes(engine: Engine, owner_id: str, image_ids: Collection[str]) -> None:
    """A box that this Helse has let go of takes a moment to end, and holds its image until then."""
    deadline = time.monotonic() + _END_PATIENCE_S
    while time.monotonic() < deadline:
        with engine_errors("list containers"):
            own = engine.api.containers(all=True, filters={"label": f"{labels.OWNER}={owner_id}"})
        images = [each["ImageID"].removeprefix("sha256:")[:12] for each in own if labels.KEEP not in each["Labels"]]
        if not any(image in image_ids for image in images):
            return
        time.sleep(0.1)


def remove_kept_container(engine: Engine, home_id: str, given: str) -> KeptContainer:
    """`given` is the container's name, or the start of its id or of its run's."""
    wanted = given.strip()
    matches = [
        kept
        for kept in kept_containers(engine, home_id)
        if wanted and (wanted == kept.name or kept.id.startswith(wanted[:12]) or kept.run_id.startswith(wanted))
    ]
    if len(matches) != 1:
        how_many = "Several kept containers match" if matches else "Helse has kept no container"
        raise InputError(f"{how_many} `{printable(wanted)}`.", "List them with `helse image containers`.")
    if matches[0].running:
        raise InputError(f"The container {matches[0].name} is still running.", "Stop its run first.")
    with engine_errors("remove the container"):
        engine.api.remove_container(matches[0].id, v=True)
    return matches[0]
