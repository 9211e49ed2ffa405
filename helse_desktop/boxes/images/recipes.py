"""What an image is built from: one of our presets, or a project's own sandbox.Dockerfile or devcontainer.json."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import InputError
from helse_desktop.base.home import Home
from helse_desktop.base.text import read_text_file
from helse_desktop.boxes.images.context import Context, select_context
from helse_desktop.boxes.images.devcontainer import find_devcontainer, is_devcontainer, read_devcontainer
from helse_desktop.boxes.images.dockerfile import MAX_FILE_BYTES, Dockerfile, parse_dockerfile
from helse_desktop.boxes.images.dockerignore import DockerIgnore, Parts
from helse_desktop.boxes.images.names import PRESETS, Preset, preset_of, project_image_name
from helse_desktop.files.exclusions import Exclusions

PROJECT_DOCKERFILE = "sandbox.Dockerfile"


def find_project_dockerfile(project: Path) -> Path | None:
    """In any letter case, as it would be found on macOS and Windows."""
    if (project / PROJECT_DOCKERFILE).is_file():
        return project / PROJECT_DOCKERFILE
    try:
        names = sorted(name for name in os.listdir(project) if name.lower() == PROJECT_DOCKERFILE.lower())
    except OSError:
        return None
    return next((project / name for name in names if (project / name).is_file()), None)


def find_definition(project: Path) -> Path | None:
    """The file that describes the project's own image."""
    return find_project_dockerfile(project) or find_devcontainer(project)


def read_text(path: Path) -> str:
    return read_text_file(path, MAX_FILE_BYTES).text


def read_dockerfile(path: Path) -> Dockerfile:
    return parse_dockerfile(read_text(path), path)


def preset_context(preset: Preset) -> Context:
    return Context(read_dockerfile(preset.dockerfile), {})


def preset_copied_to(path: Path) -> Preset | None:
    """An unchanged copy of a preset is that preset: it needs neither consent nor an image of its own."""
    try:
        text = read_text(path)
    except InputError:
        return None
    return next((preset for preset in PRESETS if read_text(preset.dockerfile) == text), None)


def project_context(definition: Path, project: Path, home: Home) -> Context:
    exclusions = Exclusions(project, home.folders)
    if not is_devcontainer(definition):
        return replace(context_in(project, read_dockerfile(definition), exclusions), definition=definition)
    found = read_devcontainer(definition, project, exclusions)
    context = context_in(found.context, found.dockerfile, exclusions, found.context.relative_to(project).parts)
    return replace(context, definition=definition, skipped=found.skipped)


def context_in(root: Path, dockerfile: Dockerfile, exclusions: Exclusions, above: Parts = ()) -> Context:
    """What a run may not see, a build may not copy. `above` is the path of `root` in the project."""
    candidates = (dockerfile.path.with_name(f"{dockerfile.path.name}.dockerignore"), root / ".dockerignore")
    rules = next((read_text(path) for path in candidates if path.is_file()), "")
    return select_context(dockerfile, DockerIgnore(rules), exclusions, root, above)


def origin_of(name: str, project: Path | None, home: Home) -> Context | Preset | None:
    """What makes the image of this name: the project's own files, a preset, or nothing that Helse has."""
    if project and name == project_image_name(project) and (path := find_definition(project)):
        return preset_copied_to(path) or project_context(path, project, home)
    return preset_of(name)


def create_project_dockerfile(project: Path) -> Path:
    """Give the project a Dockerfile to start from, unless it has one."""
    if existing := find_project_dockerfile(project):
        return existing
    path = project / PROJECT_DOCKERFILE
    try:
        with path.open("xb") as file:
            file.write(bundled("resources/images/project.Dockerfile").read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be created: {error.strerror}.") from error
    return path
