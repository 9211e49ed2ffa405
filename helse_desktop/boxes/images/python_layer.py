"""The supervisor needs Python. An image that has none gets it from its own package manager, in a derived image."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from helse_desktop.base.bundled import bundled
from helse_desktop.boxes.engine.discovery import user_of
from helse_desktop.boxes.images.context import Context
from helse_desktop.boxes.images.dockerfile import parse_dockerfile


def with_python(image: Mapping[str, Any]) -> Context:
    """`image` is as the engine describes it. The recipe names it by its id, so a newer one changes the digest."""
    lines = bundled("resources/images/add-python.sh").read_text("utf-8").splitlines()
    script = "\n".join(line for line in lines if not line.startswith("#"))
    steps = [f"FROM {image['Id']}", "USER 0", f"RUN {json.dumps(['/bin/sh', '-ec', script])}"]
    steps += [f"USER {user}"] if (user := "".join(user_of(image).split())) else []
    return Context(parse_dockerfile("\n".join([*steps, ""]), Path("Adding Python")), {})
