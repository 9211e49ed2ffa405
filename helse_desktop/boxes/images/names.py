"""What images are called: the presets, a project's own, and any other that Docker would accept."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.model.policy import DEFAULT_IMAGE

PROJECT_IMAGE_PREFIX = "helse-project-"
DERIVED_IMAGE_PREFIX = "helse-python-"

_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?:(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])(?::\d+)?/)?{_COMPONENT}(?:/{_COMPONENT})*"
    r"(?::\w[\w.-]{0,127})?(?:@sha256:[0-9a-f]{64})?",
    re.ASCII,
)
_IMPLIED_REGISTRY = re.compile(r"^(?:docker\.io/(?:library/)?|localhost/(?=helse-))")  # The second is Podman's.


@dataclass(frozen=True)
class Preset:
    name: str
    image: str
    description: str
    file: str

    @property
    def dockerfile(self) -> Path:
        return bundled(self.file)


PRESETS = (
    Preset(
        "science",
        DEFAULT_IMAGE,
        "Python with pandas, Matplotlib, SciPy, requests, pytest and more; Node.js, compilers, git, jq and curl",
        "sandbox.Dockerfile",
    ),
    Preset("minimal", f"{DEFAULT_IMAGE}-minimal", "Python and Bash only", "resources/images/minimal.Dockerfile"),
    Preset(
        "browser",
        f"{DEFAULT_IMAGE}-browser",
        "Python with Playwright and a headless Chromium",
        "resources/images/browser.Dockerfile",
    ),
)


def image_name(given: str) -> str:
    """The checked, shortest spelling of a name, so that `helse-sandbox:latest` is `helse-sandbox`."""
    name = given.strip()
    if len(name) > 400 or not _REFERENCE.fullmatch(name):
        raise InputError(
            f"`{printable(name[:100])}` is not the name of an image.",
            "Write it in lower case, as NAME, NAME:TAG or REGISTRY/NAME:TAG.",
        )
    return shortest(name)


def shortest(name: str) -> str:
    return _IMPLIED_REGISTRY.sub("", name).removesuffix(":latest")


def image_or_preset_name(given: str) -> str:
    """Where a person picks an image, a preset's own name will do."""
    return next((preset.image for preset in PRESETS if preset.name == given.strip().lower()), None) or image_name(given)


def preset_of(image: str) -> Preset | None:
    return next((preset for preset in PRESETS if preset.image == image), None)


def project_image_name(project: Path) -> str:
    return PROJECT_IMAGE_PREFIX + _tag(project.name, os.fsencode(project))


def derived_image_name(image: str) -> str:
    return DERIVED_IMAGE_PREFIX + _tag(image.rpartition("/")[2], image.encode())


def _tag(title: str, identity: bytes) -> str:
    return "-".join([*re.findall(r"[a-z0-9]+", title.lower()[:40]), hashlib.sha256(identity).hexdigest()[:10]])
